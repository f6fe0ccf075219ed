#!/usr/bin/env bash
# From problems to a process reward model and best-of-n, small enough for a CPU.
# Usage: gsm8k_prm.sh GSM8K_JSONL PROCESSBENCH_JSONL FOLDER. Run it again to resume.
set -euo pipefail
gsm8k=$(realpath "$1") processbench=$(realpath "$2")
mkdir -p "$3" && cd "$3"

model=HuggingFaceTB/SmolLM2-360M-Instruct
rollout() {
    python -m prm_factory rollout --model $model --temperature 0.5 --max-tokens 320 --max-steps 6 \
        --instruction 'Show the calculation in two or three short lines, then end with "The answer is:" and the number.' "$@"
}

# The 300 problems with the shortest solutions, none of them in ProcessBench. One in five is held out.
python - "$gsm8k" "$processbench" <<'END'
import json, sys
from pathlib import Path
problems, labelled = (Path(name).read_text().splitlines(True) for name in sys.argv[1:])
taken = {" ".join(json.loads(line)["problem"].split()) for line in labelled}
free = [line for line in problems if " ".join(json.loads(line)["question"].split()) not in taken]
easy = sorted(free, key=lambda line: len(json.loads(line)["answer"]))[:300]
Path("train.jsonl").write_text("".join(line for number, line in enumerate(easy) if number % 5))
Path("held_out.jsonl").write_text("".join(easy[::5]))
Path("processbench_gsm8k.jsonl").write_text("".join(line for line in labelled if json.loads(line)["id"].startswith("gsm8k")))
END

# Steps can be labelled only on problems that the model sometimes solves.
rollout --tasks train.jsonl --k 0 --n 4 --out train
python - <<'END'
import json
solved = {row["problem"] for row in map(json.loads, open("train/prm.jsonl")) if row["passed"]}
open("solvable.jsonl", "w").writelines(line for line in open("train.jsonl") if json.loads(line)["question"] in solved)
END
rollout --tasks solvable.jsonl --budget adaptive --k 32 --n 4 --out labels

python -m prm_factory train labels --model $model --lora --epochs 2 --out prm
python -m prm_factory evaluate processbench_gsm8k.jsonl --prm prm > evaluation.json

rollout --tasks held_out.jsonl --k 0 --n 8 --out held_out
python -m prm_factory score held_out --prm prm --out scores
