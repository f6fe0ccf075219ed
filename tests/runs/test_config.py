import subprocess
import sys
import tomllib

import pytest

from prm_factory.cli import main
from prm_factory.cli.arguments import parse_arguments


def test_a_run_saves_the_flags_that_repeat_it(run, server, tmp_path):
    run.write([{"Aufgabe": "Q?", "answer": 42}])
    awkward = "--field", "problem=Aufgabe", "--instruction=-x\n\x1b", "--separator", r"\n\n"
    assert run("--k", 4, *awkward, "--soft-pairs") == 0
    saved, records = run.out / "settings.toml", run.records
    assert server.url not in saved.read_text()
    run.out = tmp_path / "again"
    again = ["rollout", "--config", str(saved), "--engine", server.url, "--out", str(run.out)]
    assert main(again) == 0
    assert run.records == records
    assert tomllib.loads((run.out / "settings.toml").read_text()) == tomllib.loads(saved.read_text())
    assert main([*again, "--k", "6"]) == 0
    assert tomllib.loads((run.out / "settings.toml").read_text())["k"] == 6


def test_lists_and_switches(run, tmp_path):
    assert run("--k", 0, "--n", 8) == 0
    (file := tmp_path / "c.toml").write_text('by-aspect = false\ncap = ["1", "math=2"]\nlength_ratio = [0.1, 9]')
    assert main(["curate", str(run.out), "--config", str(file), "--out", str(tmp_path / "out")]) == 0
    assert len((tmp_path / "out/pairs.jsonl").read_text().splitlines()) == 2


@pytest.mark.parametrize(
    ("text", "message"), [("kk = 1", "'kk' is not"), ("k = -1", "at least 0"), ("k = ", "cannot read")]
)
def test_a_bad_file_is_named(run, tmp_path, capsys, text, message):
    (file := tmp_path / "c.toml").write_text(text)
    with pytest.raises(SystemExit, match="2"):
        run("--config", file)
    assert message in capsys.readouterr().err


def test_the_saved_file_follows_a_regrade_and_keeps_what_the_user_added(run):
    assert run("--k", 2) == 0
    (saved := run.out / "settings.toml").write_text("# For the paper.\nbatch-size = 7\n" + saved.read_text())
    assert main(["regrade", str(run.out), "--rule", "any"]) == 0
    assert tomllib.loads(saved.read_text()).items() >= {"rule": "any", "batch-size": 7, "tasks": str(run.tasks)}.items()
    assert saved.read_text().startswith("# For the paper.\n")


def test_a_typed_flag_wins_under_another_of_its_names(tmp_path):
    (file := tmp_path / "c.toml").write_text('judge = ["filed"]')
    assert parse_arguments(["judge", "pairs.jsonl", "--config", str(file), "--model", "typed"]).judges == ["typed"]


def test_a_run_keeps_its_pairing_flags(run):
    run.write([{"problem": "?", "answer": 0, "responses": [f"The answer is {n}." for n in range(5)]}])
    assert run("--k", 0, "--max-pairs", 1) == run("--k", 0) == main(["regrade", str(run.out)]) == 0
    assert main(["export", str(run.out), "--format", "dpo"]) == 0
    assert len(run.rows("pairs")) == len(run.rows("exports/dpo/train")) == 1


def test_reading_the_flags_loads_no_verifier_or_array_library():
    script = "import sys, prm_factory.cli.arguments; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"prm_verifiers", "numpy", "torch"}.isdisjoint(loaded)
