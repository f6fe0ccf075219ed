"""Helpers that several test modules share."""

import asyncio
import json
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from textwrap import dedent

import psutil
import pytest

from prm_sandbox import SandboxOptions, SandboxUnavailable, open_sandbox

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHARED = Path(__file__).parents[2] / "shared"
WALLS = {
    "local": SandboxOptions("local", 2),
    "local-without-namespaces": SandboxOptions("local", 2, namespaces=False),
    "docker": SandboxOptions("docker", 2),
    "gvisor": SandboxOptions("gvisor", 2),
}


@cache
def _why_not(options):
    try:
        open_sandbox(options).close()
    except SandboxUnavailable as error:
        return str(error)


def working(options):
    """Skips the test if this wall cannot be built here, unless all of them must be."""
    if reason := _why_not(options):
        (pytest.fail if os.environ.get("PRM_TEST_ALL_WALLS") else pytest.skip)(reason)
    return options


@contextmanager
def serving(*flags, token="", package="prm_sandbox"):
    working(WALLS["local"])
    environment = os.environ | {"PRM_SANDBOX_TOKEN": token}
    command = [sys.executable, "-m", package, "serve", "--port", "0", "--sandbox", "local", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            process.url = re.search(r"http://\S+", process.stderr.readline())[0]
            yield process
        finally:
            process.terminate()
            assert (process.stderr.read(), process.wait()) == ("", 0)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def fenced(code, language="python"):
    return f"```{language}\n{dedent(code).strip()}\n```"


def shared_file(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs ../shared/{name}")
    return SHARED / name


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_jsonl(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


async def collect(engine, *requests):
    """Each request's completions, in the order of their samples."""
    results = [[] for _ in requests]
    await asyncio.gather(*(engine.generate(r, found.extend) for r, found in zip(requests, results, strict=True)))
    return [sorted(found, key=lambda completion: completion.sample) for found in results]


def slipping_policy(prompt, random):
    """Three steps and an answer. A step may slip, and after a slip the answer is wrong."""
    so_far = prompt.rpartition("assistant\n")[2]
    steps = ["I slip here." if random.random() < 0.2 else "This is sound." for _ in range(3 - so_far.count("\n\n"))]
    text = "".join(f"{step}\n\n" for step in steps)
    return text + f"The answer is {7 if 'slip' in so_far + text else 42}.", "stop"


def tagged(question, tag):
    return question.partition(f"<{tag}>\n")[2].partition(f"\n</{tag}>")[0]


def judge_by(merit):
    """A judge who compares, or rates, by a function of a response's text."""

    def reply(question):
        if "<response>" in question:
            return f"Considered.\n[[{merit(tagged(question, 'response'))}]]"
        first, second = (merit(tagged(question, f"response_{side}")) for side in "ab")
        return f"Considered.\n[[{'A' if first > second else 'B' if second > first else 'C'}]]"

    return reply


class ScriptedServer(ThreadingHTTPServer):
    """A completions server on loopback, for faults and exact statistics.

    `policy` writes the completions, and `judges` each model's chat replies.
    `intercept` may answer a request itself with (status, body).
    """

    request_queue_size = 256

    def __init__(self, codec):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.codec = codec
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.policy = slipping_policy
        self.judges = {}
        self.asked = []
        self.intercept = lambda body: None
        self.answered = []
        self.authorizations = set()
        self._tokenizer_lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients are killed on purpose."""

    def complete(self, body):
        if "messages" in body:
            self.asked.append(body)
            reply = self.judges[body["model"]](body["messages"][-1]["content"])
            text, reason = reply if isinstance(reply, tuple) else (reply, "stop")
            return 200, {"choices": [{"message": {"content": text}, "finish_reason": reason}]}
        with self._tokenizer_lock:
            prompt = self.codec.decode(body["prompt"])
            ends = [self.policy(prompt, Random(body["seed"] + index)) for index in range(body["n"])]
            choices = [
                {"index": index, "text": text, "token_ids": self.codec.encode(text), "finish_reason": reason}
                for index, (text, reason) in enumerate(ends)
            ]
            self.answered.append(body)
        return 200, {"choices": choices}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._reply(200, {"data": [{"id": MODEL, "max_model_len": 2048}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.authorizations.add(self.headers["Authorization"])
        self._reply(*(self.server.intercept(body) or self.server.complete(body)))

    def _reply(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
