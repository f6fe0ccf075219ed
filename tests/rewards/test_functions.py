"""The reward functions, called as their trainers call them."""

import asyncio
import json
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from statistics import fmean, stdev

import numpy
import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

from prm_factory.preferences.groups import advantages, pass_at_k
from prm_factory.rewards import Unchecked
from prm_factory.rewards.openrlhf import response_in
from prm_factory.rewards.references import reference_text
from prm_factory.rewards.trl import Reward, reward
from prm_factory.rewards.verl import compute_score
from prm_sandbox import SandboxError
from prm_sandbox.pool import Pool
from prm_tasks import TaskError, parse_task
from support import WALLS, fenced, serving, working

STUB = 'def f(x):\n    """Double."""\n'
# A row, a right response and a wrong one.
KINDS = {
    "math": ({"answer": "1/2"}, "\\boxed{0.5}", "\\boxed{2}"),
    "asserts": ({"test_list": ["assert f(2) == 4", "assert f(3) == 6"]}, "f = lambda x: 2 * x", "f = lambda x: x * x"),
    "stub": (
        {"prompt": STUB, "entry_point": "f", "test": "def check(g): assert g(2) == 4"},
        "    return 4",
        "    pass",
    ),
    "sql": ({"schema": "CREATE TABLE t (a)", "query": "SELECT 1"}, fenced("SELECT 2 - 1", "sql"), "SELECT 1"),
    "schema": ({"json_schema": {"type": "array"}}, "[]", "{}"),
}
UNDECIDED = "x" * 1_000_001


@pytest.fixture(autouse=True)
def _local(monkeypatch):
    monkeypatch.setenv("PRM_SANDBOX", working(WALLS["local"]).wall)


@pytest.fixture(scope="module")
def url():
    with serving(token="secret", package="prm_factory") as service:
        yield service.url.replace("://", "://prm:secret@")


def call(function, row, completions, **more):
    columns = {name: [value] * len(completions) for name, value in row.items()}
    prompts = columns.pop("prompt", [[{"role": "user", "content": "?"}]] * len(completions))
    return function(prompts=prompts, completions=completions, trainer_state=object(), **columns, **more)


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_here_and_through_the_service(kind, remote, url, monkeypatch):
    monkeypatch.setenv("PRM_REWARD_URL", url if remote else "")
    row, right, wrong = KINDS[kind]
    truth = reference_text(parse_task(row))
    as_messages = [[{"role": "assistant", "content": text, "reasoning_content": right}] for text in (wrong, right)]
    assert call(reward, row, [right, wrong, right]) == [1, 0, 1]
    assert call(reward, {"task": truth}, as_messages) == [0, 1]
    passed, failed = (compute_score("any", text, truth, {}, reward_router_address=None) for text in (right, wrong))
    assert (passed["score"], passed["acc"], failed["score"], failed["acc"]) == (1, 1, 0, 0)
    assert passed.keys() == failed.keys()


@pytest.mark.parametrize(
    ("truth", "right"),
    [
        ("18", "The answer is 18."),
        (18, "The answer is 18."),
        ("[1, 2]", "\\boxed{[1, 2]}"),
        (["1", "2"], "\\boxed{1, 2}"),
        ('{"inputs": ["1"], "outputs": ["1"]}', "print(input())"),
        ({"inputs": numpy.array(["1", "2"]), "outputs": numpy.array(["1", "2"])}, "print(input())"),
        ('[{"input": "1", "output": "1"}]', "print(input())"),
        (["assert f(1) == 1"], "f = abs"),
        ("assert f(1) == 1", "f = abs"),
        ('{"id": 1, "test_list": ["assert f(1) == 1"]}', "f = abs"),
    ],
)
def test_a_trainers_own_ground_truth_needs_no_conversion(truth, right):
    assert [compute_score("any", response, truth, None)["score"] for response in (right, "No.")] == [1, 0]


def test_a_stub_inside_a_chat_prompt_is_still_given():
    row = KINDS["stub"][0] | {"prompt": [{"role": "user", "content": f"Complete:\n```python\nimport math\n{STUB}```"}]}
    assert call(reward, row, ["def f(x): return math.sqrt(8 * x)", "    return 4"]) == [1, 1]


def test_a_thought_that_the_prompt_opened_must_be_closed():
    row, right, _ = KINDS["math"]
    completions = [right, f"Hm.</think>{right}"]
    assert call(reward, row | {"prompt": "Half? <think>\n"}, completions) == [0, 1]
    assert call(Reward(thinking=True), row, completions) == [0, 1]
    assert [compute_score("", text, "1/2", thinking=True)["score"] for text in completions] == [0, 1]


def test_a_batch_of_tasks_without_their_databases_fails_loudly():
    with pytest.raises(Unchecked, match="databases"):
        reward(["?", "!"], ["", ""], db_id=["a", "b"], query=["SELECT 1"] * 2)


def test_the_pass_fraction_is_an_option():
    row, _, half_right = KINDS["asserts"]
    assert call(Reward(partial=True), row, [half_right]) == [0.5]
    found = compute_score("", half_right, reference_text(parse_task(row)), {}, partial=True)
    assert (found["score"], found["acc"]) == (0.5, 0)


def test_the_overlong_penalty_is_dapos():
    from trl.rewards import get_soft_overlong_punishment

    row, right, _ = KINDS["math"]
    ids = [[0] * length for length in (1, 80, 85, 100, 130)]
    found = call(Reward(max_length=100, overlong_buffer=20), row, [right] * 5, completion_ids=ids)
    assert found == [1 + penalty for penalty in get_soft_overlong_punishment(100, 20)(ids)]
    with pytest.raises(ValueError, match="both"):
        Reward(max_length=100)


def test_what_cannot_be_checked_is_not_scored_as_wrong():
    class Trainer:
        reward_funcs = (reward, len)

        def log(self, name, value):
            self.logged = name, value

    row, right, wrong = KINDS["math"]
    assert call(reward, row, [right, UNDECIDED, wrong]) == [1, None, 0]
    assert call(reward, row, [right, UNDECIDED, wrong, right, right], log_metric=(beside := Trainer()).log)[1] == 0.75
    assert beside.logged == ("unchecked", 0.2)
    assert call(reward, {"answer": ""}, [right, wrong], log_metric=beside.log) == [None, None]
    with pytest.raises(Unchecked, match="unchecked_score"):
        compute_score("", UNDECIDED, "1", {})
    assert compute_score("", UNDECIDED, "1", {}, unchecked_score=0.5).keys() == compute_score("", "", "1", {}).keys()


def test_a_failing_sandbox_is_retried_and_then_fails_loudly(monkeypatch):
    row, right, _ = KINDS["asserts"]
    real, failures = Pool.run, [1]

    def run(*arguments):
        if failures and failures.pop():
            raise SandboxError("out of order")
        return real(*arguments)

    monkeypatch.setattr(Pool, "run", run)
    assert call(reward, row, [right]) == [1]
    failures += [1, 1]
    with pytest.raises(Unchecked, match="out of order"):
        call(reward, row, [right])


def test_columns_that_hold_no_check_are_named():
    with pytest.raises(TaskError, match=r"columns.*'topic'"):
        call(reward, {"topic": "sums"}, ["1"])


def _both(function):
    row, right, wrong = KINDS["asserts"]
    return call(function, row, [right, wrong])


def test_from_threads_forks_and_event_loops():
    async def in_a_loop():
        return _both(reward)

    functions = [pickle.loads(pickle.dumps(function)) for function in (reward, Reward())] * 4
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(_both, functions)) == [[1, 0]] * 8
    with multiprocessing.get_context("fork").Pool(2) as processes:
        assert processes.map(_both, functions) == [[1, 0]] * 8
    assert asyncio.run(in_a_loop()) == [1, 0]
    assert pickle.loads(pickle.dumps(compute_score)) is compute_score


def test_no_trainer_and_no_torch_is_imported():
    script = "import sys, prm_factory.rewards.trl, prm_factory.rewards.verl; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "prm_factory.rewards.verl" in modules and {"torch", "trl", "verl", "transformers"}.isdisjoint(modules)


def test_the_verify_route(url):
    row, right, wrong = KINDS["asserts"]
    tasks = [row | {"id": "a", "responses": [right, wrong]}, {"answer": "2", "response": "\\boxed{2}"}]
    verdicts = requests.post(f"{url}/verify", json={"tasks": tasks}).json()["verdicts"]
    assert [(v["id"], v["response_idx"], v["reward"]) for v in verdicts] == [("a", 0, 1), ("a", 1, 0), ("1", 0, 1)]
    reply = requests.post(f"{url}/verify", json={"tasks": [row]})
    assert (reply.status_code, "tasks[0]: field 'response'" in reply.text) == (422, True)
    tasks[0]["time_limit"] = {"seconds": "999"}
    verdicts = requests.post(f"{url}/verify", json={"tasks": tasks}).json()["verdicts"]
    assert [v["passed"] for v in verdicts] == [None, None, True] and "at most 60 seconds" in verdicts[0]["detail"]
    assert requests.post(url.replace("secret", "guess") + "/verify", json={"tasks": tasks}).status_code == 401
    assert requests.post(f"{url}/run_code", json={"code": "", "language": "python"}).json()["status"] == "Success"
    assert 'prm_verdicts_total{status="passed"}' in requests.get(f"{url}/metrics").text


def test_openrlhfs_protocol(url):
    prompt = "<|im_start|>user\nAs in \\boxed{7}. What is 3 + 4?<|im_end|>\n<|im_start|>assistant\n"

    def ask(query, label="7"):
        return requests.post(f"{url}/get_reward", json={"query": [query], "prompts": [prompt], "labels": [label]})

    assert ask(f"{prompt}\\boxed{{7}}<|im_end|>").json() == {"rewards": 1.0, "scores": 1.0, "extra_logs": {}}
    assert ask(f"{prompt}I do not know.<|im_end|>").json()["rewards"] == 0
    assert ask(f"<s> {prompt}I do not know.</s>").json()["rewards"] == 0
    assert ask(f"{prompt}[]<|im_end|>\n<|endoftext|>", json.dumps({"kind": "schema", "json_schema": {}})).json()[
        "rewards"
    ]
    assert [ask("Another prompt. \\boxed{7}").status_code, ask(f"{prompt}7", "").status_code] == [422, 503]


_WORDS = st.text("ab \n").map(lambda text: f"x{text}x")


@given(_WORDS, _WORDS, st.sampled_from(["", "<s>", "<|bos|> "]))
def test_the_prompt_is_never_part_of_the_response(prompt, response, start):
    assert response_in(f"{start}{prompt}{response}<|im_end|>\n", prompt) == response


@given(st.lists(st.booleans(), min_size=1, max_size=8), st.data())
def test_pass_at_k_is_the_mean_over_all_draws(passed, data):
    k = data.draw(st.integers(1, len(passed)))
    assert pass_at_k(len(passed), sum(passed), k) == pytest.approx(fmean(map(any, combinations(passed, k))))


@given(st.lists(st.sampled_from([0.0, 1.0]), min_size=2))
def test_advantages_are_standardised(rewards):
    found = advantages(rewards)
    assert (fmean(found), stdev(found)) == pytest.approx((0, len(set(rewards)) - 1))
