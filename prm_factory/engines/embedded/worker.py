"""Steps a decoder for as long as it has work, whatever the engine's owner is busy with.

The worker is sent a `Setup`, and answers with its batch size and the model's positions. From then on it is sent
`Orders`, and sends the samples that have ended, by their request's number. An exception is its last message.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from multiprocessing.connection import Connection, Pipe
from typing import NamedTuple

from prm_factory.engines.base import Request
from prm_factory.engines.embedded.jobs import Decode, Decoder, Job
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import EngineError, FactoryError

Orders = list[tuple[int, Request | None]]  # None drops the request of that number


class Setup(NamedTuple):
    model: str
    decode: Decode
    options: EngineOptions


class Line:
    """One end of a pipe. Sending never waits for the other end to read."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._sender = connection, ThreadPoolExecutor(1, "sender")
        self.receive, self.has_news, self.fileno = connection.recv, connection.poll, connection.fileno

    def send(self, message: object) -> None:
        """If the other end is gone, the next `receive` says so."""
        self._sender.submit(self._connection.send_bytes, pickle.dumps(message))

    def close(self) -> None:
        self._sender.shutdown()
        self._connection.close()


def in_a_thread(setup: Setup) -> tuple[Line, Callable[[], object]]:
    """The line to the worker, and a call that waits for its end once that line is closed.

    Even loading runs on this thread. A second thread using torch would start a second OpenMP team, and with more
    threads than cores OpenMP sleeps between operations instead of spinning.
    """
    ours, theirs = map(Line, Pipe())
    thread = threading.Thread(target=_serve, args=(theirs, setup), name="decoder", daemon=True)
    thread.start()
    return ours, thread.join


def in_a_process(setup: Setup) -> tuple[Line, Callable[[], object]]:
    """Likewise. A GPU needs Python every few milliseconds, and would idle while verification holds the interpreter."""
    ours, theirs = Pipe()
    with theirs:  # A session of its own keeps Ctrl-C from it. The pipe closes however this process ends.
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import main; main({theirs.fileno()})"],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,
        )
    (line := Line(ours)).send(setup)

    def end() -> None:
        process.kill()
        process.wait()

    return line, end


def main(descriptor: int) -> None:
    gc.set_threshold(100_000)  # a step makes many small objects and no cycles
    line = Line(Connection(descriptor))
    with suppress(EOFError, OSError):
        _serve(line, line.receive())


def _serve(line: Line, setup: Setup) -> None:
    with closing(line):
        try:
            from prm_factory.engines.embedded.decoders import load_decoder

            decoder, *sizes = load_decoder(setup.model, setup.options)
        except (FactoryError, ModuleNotFoundError) as error:
            return line.send(error)
        except Exception as error:  # such as running out of memory
            return line.send(EngineError(f"cannot start {setup.model!r}: {error}"))
        line.send(sizes)
        try:
            _decode(line, decoder, setup.decode)
        except Exception as error:  # whatever it is, an owner who is still there must hear of it
            line.send(EngineError(f"the torch engine failed: {error!r}"))


def _decode(line: Line, decoder: Decoder, decode: Decode) -> None:
    jobs: dict[int, Job] = {}
    while True:
        while not decoder.busy or line.has_news():
            for number, request in line.receive():
                if request:
                    jobs[number] = Job(request, decode, number)
                    decoder.add(jobs[number])
                else:
                    jobs.pop(number).cancelled = True
        ended = defaultdict(list)
        for job, completion in decoder.step():
            ended[job.number].append(completion)
        if ended:
            line.send(ended)
