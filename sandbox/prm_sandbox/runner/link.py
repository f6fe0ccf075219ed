"""Requests and replies between a program and its tester, as JSON lines over two pipes."""

import json
import os
from collections.abc import Iterable
from typing import Any

from prm_sandbox.runner.values import Codec

_LONGEST_MESSAGE = 64 << 20
_CHUNK = 1 << 16
# Bound now, so that a program that patches these modules does not disturb its own replies.
_read, _write = os.read, os.write
# The library's own parts, without the layers that it builds anew for every call.
_encode = json.encoder.c_make_encoder(
    None, None, json.encoder.encode_basestring_ascii, None, ":", ",", False, False, True
)  # type: ignore[attr-defined]
_decode = json.JSONDecoder().scan_once  # type: ignore[attr-defined]


def json_line(value: Any) -> bytes:
    return ("".join(_encode(value, 0)) + "\n").encode()


class LinkBroken(BaseException):
    """The other side ended, or sent something unreadable. Tests that catch `Exception` do not catch it."""


class Link(Codec):
    """Either side may make a request while it answers one: that is how a program calls a test's function."""

    def __init__(self, numbers: Iterable[int]) -> None:
        super().__init__(numbers)
        self._incoming = self._outgoing = -1
        self._lent: dict[int, Any] = {}

    def answer(self, operation: str, arguments: list[Any]) -> Any:
        raise NotImplementedError

    def request(self, operation: str, *arguments: Any, keep: list[int] | None = None) -> Any:
        self.send(operation, arguments, keep)
        while True:
            kind, values = self.receive()
            if kind == "return":
                return values[0]
            if kind == "raise":
                raise self.rebuild_error(operation, *values)
            self.reply(kind, values)

    def reply(self, operation: str, arguments: list[Any]) -> None:
        try:
            result = self.answer(operation, arguments)
        except LinkBroken:
            raise
        except BaseException as error:
            plain = all(type(part) in (str, int, float) for part in error.args)
            self.send("raise", [self.class_of(error), str(error), error.args if plain else (str(error),)])
        else:
            self.send("return", [result])

    def class_of(self, error: BaseException) -> type:
        return type(error)

    def rebuild_error(self, operation: str, kind: Any, message: Any, arguments: Any) -> BaseException:
        try:
            error: BaseException = kind(*arguments)
        except TypeError:  # some built-in errors demand particular arguments
            error = kind.__new__(kind, message)
        return error

    def handle_of(self, value: Any) -> int:
        self._lent[id(value)] = value
        return id(value)

    def lent(self, handle: int) -> Any:
        return self._lent[handle]

    def send(self, kind: str, values: Iterable[Any], keep: list[int] | None = None) -> None:
        if keep is not None:
            self.keep_only(keep)
        data = json_line([kind, keep, *self.pack(values)])
        try:
            while data:
                data = data[_write(self._outgoing, data) :]
        except OSError:
            raise LinkBroken from None

    def receive(self) -> tuple[str, list[Any]]:
        line = _read(self._incoming, _CHUNK)
        if line[-1:] != b"\n":
            line = self._whole_line(line)
        try:
            [kind, keep, forms, table], _ = _decode(line.decode(), 0)
            if keep is not None:
                self.keep_only(keep)
            return kind, self.unpack(forms, table)
        except Exception as error:
            raise LinkBroken(f"a value could not be read ({type(error).__name__})") from None

    def _whole_line(self, chunk: bytes) -> bytes:
        line = bytearray(chunk)
        while chunk and not chunk.endswith(b"\n"):
            line += (chunk := _read(self._incoming, _CHUNK))
            if len(line) > _LONGEST_MESSAGE:
                raise LinkBroken(f"a value is larger than {_LONGEST_MESSAGE >> 20} MB")
        if not chunk:
            raise LinkBroken
        return bytes(line)
