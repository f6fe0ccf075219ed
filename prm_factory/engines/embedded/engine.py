"""The event loop's side of the `torch` engine: sends requests to the worker, and hands out what comes back."""

import asyncio
import gc
from itertools import count
from typing import Any

from prm_factory.engines.base import Completion, Deliver, Engine, Request
from prm_factory.engines.codec import Codec
from prm_factory.engines.embedded.worker import Orders, Setup, in_a_process, in_a_thread
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import EngineError


class TorchEngine(Engine):
    def __init__(self, model: str, codec: Codec, options: EngineOptions) -> None:
        self._loop = asyncio.get_running_loop()
        start = in_a_process if options.own_process else in_a_thread
        self._line, self._end_worker = start(Setup(model, codec.decode, options))
        try:
            self.capacity, positions = self._receive()
        except BaseException:
            self._hang_up()
            raise
        limit = positions or codec.context_length
        self.context_length = min(limit, options.context_length or limit)
        self._numbers = count()
        self._orders: Orders = []
        self._inboxes: dict[int, asyncio.Queue[list[Completion] | EngineError]] = {}
        self._failure: EngineError | None = None
        self._loop.add_reader(self._line, self._hand_out)

    async def generate(self, request: Request, deliver: Deliver) -> None:
        if self._failure:
            raise self._failure
        number, remaining = next(self._numbers), len(request.seeds)
        inbox = self._inboxes[number] = asyncio.Queue()
        self._order(number, request)
        try:
            while remaining:
                if isinstance(news := await inbox.get(), EngineError):
                    raise news
                deliver(news)
                remaining -= len(news)
        finally:
            self._order(number, None)
            del self._inboxes[number]

    async def close(self) -> None:
        self._fail(EngineError("the torch engine is closed"))
        self._hang_up()
        gc.collect()  # a judge may be next to need the memory

    def _order(self, number: int, request: Request | None) -> None:
        """The orders of one turn go together, so that a solution's prefixes are filled as one."""
        if not self._orders:
            self._loop.call_soon(self._send_orders)
        self._orders.append((number, request))

    def _send_orders(self) -> None:
        orders, self._orders = self._orders, []
        if not self._failure:
            self._line.send(orders)

    def _receive(self) -> Any:
        try:
            message = self._line.receive()
        except (EOFError, OSError):
            raise EngineError("the torch engine's process has died, perhaps for want of memory") from None
        if isinstance(message, Exception):
            raise message
        return message

    def _hand_out(self) -> None:
        try:
            while self._line.has_news():
                for number, completions in self._receive().items():
                    if inbox := self._inboxes.get(number):
                        inbox.put_nowait(completions)
        except EngineError as error:
            self._fail(error)

    def _fail(self, error: EngineError) -> None:
        if not self._failure:
            self._failure = error
            self._loop.remove_reader(self._line)
            for inbox in self._inboxes.values():
                inbox.put_nowait(error)

    def _hang_up(self) -> None:
        self._line.close()
        self._end_worker()
