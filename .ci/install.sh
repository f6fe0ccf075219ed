#!/usr/bin/env bash
# Installs the tree as a user would, from a wheel and from a git URL, in clean environments outside the checkout,
# under the oldest and the newest Python that it supports.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
git init --quiet source
git -C source --work-tree "$checkout" add --all
git -C source -c user.name=ci -c user.email=ci@localhost commit --quiet --message "The tree"
url="git+file://localhost$folder/source"  # older pips need the host

check_base() {
    "$1/bin/python" -I - << 'END'
import json, re, subprocess, sys
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from urllib.request import Request, urlopen

assert not find_spec("torch")
assert all((files(name) / "py.typed").is_file() for name in ("prm_factory", "prm_tasks", "prm_verifiers", "prm_sandbox"))
command, local = Path(sys.executable).with_name("prm-factory"), ["--sandbox", "local"]
deep = "from functools import cache\n@cache\ndef f(n): return n and f(n - 1) + 1"
rows = [
    {"problem": "Half of one?", "answer": "1/2", "response": "The answer is 0.5."},
    {"text": "Write f.", "test_list": ["assert f(50_000) == 50_000"], "response": f"```python\n{deep}\n```"},
]
Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
verdicts = subprocess.check_output([command, "verify", "--tasks", "rows.jsonl", *local]).splitlines()
assert [json.loads(line)["passed"] for line in verdicts] == [True, True]
with subprocess.Popen([command, "serve", "--port", "0", *local], stderr=subprocess.PIPE, text=True) as server:
    try:
        address = re.search(r"http://[^\s,]+", server.stderr.readline())[0]
        body = json.dumps({"code": "print(6 * 7)", "language": "python"}).encode()
        reply = json.load(urlopen(Request(f"{address}/run_code", body, {"Content-Type": "application/json"})))
        assert reply["run_result"]["stdout"] == "42\n"
    finally:
        server.terminate()
END
}

new_environment() {
    micromamba create --quiet --yes --prefix "$folder/python$2" --channel conda-forge "python=$2"
    "python$2/bin/python3" -m venv "$1"
}

new_environment wheel 3.12
wheel/bin/pip wheel --quiet --no-deps --wheel-dir dist "$url"
wheel/bin/pip install --quiet --no-compile dist/*.whl
check_base wheel

new_environment git 3.15
git/bin/pip install --quiet --no-compile "prm-factory @ $url"
check_base git

git/bin/pip install --quiet --no-compile "prm-factory[torch] @ $url"
git/bin/prm-factory rollout --model HuggingFaceTB/SmolLM2-135M-Instruct --k 2 --max-tokens 64 --sandbox local
test -s runs/starter/prm.jsonl -a -s runs/starter/report.html
echo "The installed package works."
