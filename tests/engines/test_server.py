"""The URL engine against servers that misbehave."""

import asyncio
import threading
import time

import pytest

from prm_factory.engines import endpoint
from prm_factory.engines.base import Request, Sampling
from prm_factory.engines.choice import start_engine
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import EngineError, UnusablePrompt
from support import MODEL, collect


@pytest.fixture
def draw(server, codec, monkeypatch):
    monkeypatch.setattr(endpoint, "_BACK_OFF", lambda state: 0)

    async def run(count, top_k=0, **options):
        engine = await start_engine(MODEL, codec, EngineOptions(server.url, **options))
        request = Request((1, 2, 3), {i: 1000 * i for i in range(count)}, Sampling(0.7, 0.9, top_k, 50))
        try:
            [completions] = await collect(engine, request)
        finally:
            await engine.close()
        assert [completion.sample for completion in completions] == list(range(count))
        return completions

    return lambda *args, **options: asyncio.run(run(*args, **options))


def edited(server, change):
    def intercept(body):
        status, reply = server.complete(body)
        return status, {"choices": change(reply["choices"])}

    return intercept


def test_every_sampling_field_is_sent(server, draw):
    draw(2)
    [body] = server.answered
    expected = {"temperature": 0.7, "top_p": 0.9, "top_k": -1, "min_p": 0, "max_tokens": 50, "repetition_penalty": 1}
    assert body.items() >= {**expected, "presence_penalty": 0, "frequency_penalty": 0, "prompt": [1, 2, 3]}.items()


def test_n_is_split_until_the_server_takes_it(server, draw):
    server.intercept = lambda body: (400, {"error": "n is larger than the slots"}) if body["n"] > 5 else None
    draw(150)
    assert sum(body["n"] for body in server.answered) == 150
    assert len({body["seed"] for body in server.answered}) == len(server.answered)


def test_a_server_that_ignores_n_is_asked_again(server, draw):
    server.intercept = edited(server, lambda choices: choices[:1])
    draw(5)
    assert len({body["seed"] for body in server.answered}) == 5


def test_an_aborted_choice_is_drawn_again(server, draw):
    server.intercept = edited(server, lambda c: [c[0], *({**x, "finish_reason": "abort"} for x in c[1:2]), *c[2:]])
    assert all(completion.finished for completion in draw(4))
    assert [body["n"] for body in server.answered] == [4, 1]


def test_text_alone_is_enough(server, draw, codec):
    server.intercept = edited(server, lambda choices: [{"text": " Hi.", "finish_reason": "length"}])
    [completion] = draw(1)
    assert (codec.decode(completion.tokens), completion.finished) == (" Hi.", False)


def test_passing_faults_are_retried(server, draw):
    faults = [(503, {}), (429, {}), (200, "<html>"), (200, {"choices": []})]
    server.intercept = lambda body: faults.pop() if faults else None
    draw(3)
    assert len(server.answered) == 1


def test_fields_that_a_strict_server_rejects_are_dropped_unless_they_matter(server, draw):
    server.intercept = lambda body: (400, {"error": "Unrecognized argument: top_k"}) if "top_k" in body else None
    draw(4)
    assert [body["n"] for body in server.answered] == [4]
    with pytest.raises(EngineError, match="top_k"):
        draw(1, top_k=20)


def test_a_context_overflow_is_told_apart(server, draw):
    server.intercept = lambda body: (400, {"error": "This model's maximum context length is 2 tokens"})
    with pytest.raises(UnusablePrompt):
        draw(8)


def test_another_tokenizer_is_noticed(server, draw):
    server.intercept = edited(server, lambda choices: [{**choice, "token_ids": [900, 901]} for choice in choices])
    with pytest.raises(EngineError, match="--tokenizer"):
        draw(1)


def test_the_key_is_sent_but_never_shown(server, draw, monkeypatch):
    monkeypatch.setenv("PRM_FACTORY_API_KEY", "made-up-key")
    server.intercept = lambda body: (401, {"error": "made-up-key is not valid"})
    with pytest.raises(EngineError, match="401") as failure:
        draw(4)
    assert server.authorizations == {"Bearer made-up-key"}
    assert "made-up-key" not in str(failure.value)


def test_concurrency_is_bounded(server, draw):
    slots, overflows = threading.Semaphore(2), []

    def intercept(body):
        overflows.append(not slots.acquire(blocking=False))
        time.sleep(0.02)
        slots.release()

    server.intercept = intercept
    draw(64 * 6, concurrency=2)
    assert overflows == [False] * 6
