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
_parts: Any = json.encoder
_encode = _parts.c_make_encoder(None, None, _parts.encode_basestring_ascii, None, ":", ",", False, False, True)
_decode = vars(json.JSONDecoder())["scan_once"]


def json_line(value: Any) -> bytes:
    return ("".join(_encode(value, 0)) + "\n").encode()


def _is_scalar(value: Any) -> bool:
    return type(value) in (str, int, float)


class LinkBroken(BaseException):
    """The other side ended, or sent something unreadable. Tests that catch `Exception` do not catch it."""


class Link(Codec):
    """Either side may make a request while it answers one: that is how a program calls a test's function."""

    # The tester leads. The program's requests may come by the thousand, so they bring only their own values up to date.
    leads = False

    def __init__(self, numbers: Iterable[int]) -> None:
        super().__init__(numbers)
        self._incoming = self._outgoing = -1
        self._lent: dict[int, Any] = {}

    def answer(self, operation: str, arguments: list[Any]) -> Any:
        raise NotImplementedError

    def request(self, operation: str, *arguments: Any, keep: list[int] | None = None) -> Any:
        self.send(operation, arguments, keep, self.leads)
        while True:
            kind, values = self.receive()
            if kind == "return":
                return values[0]
            if kind == "raise":
                raise self.rebuild_error(*values)
            self.reply(kind, values)

    def reply(self, operation: str, arguments: list[Any]) -> None:
        try:
            result = self.answer(operation, arguments)
        except LinkBroken:
            raise
        except BaseException as error:
            arguments = list(error.args) if all(map(_is_scalar, error.args)) else [str(error)]
            attributes = {name: value for name, value in vars(error).items() if self.may_tell(value)}
            self.send("raise", [self.class_of(error), str(error), tuple(arguments), attributes])
        else:
            self.send("return", [result, *arguments] if self.leads else [result], None, not self.leads)

    def class_of(self, error: BaseException) -> type:
        return type(error)

    def may_tell(self, attribute: Any) -> bool:
        return True

    def rebuild_error(self, kind: Any, message: Any, arguments: Any, attributes: Any) -> BaseException:
        try:
            error: BaseException = kind(*arguments)
        except TypeError:  # some errors demand particular arguments
            error = kind.__new__(kind, *arguments)
        vars(error).update({name: value for name, value in attributes.items() if name[:1] != "_"}, _message=message)
        return error

    def handle_of(self, value: Any) -> int:
        self._lent[id(value)] = value
        return id(value)

    def lent(self, handle: int) -> Any:
        return self._lent[handle]

    def send(self, kind: str, values: Iterable[Any], keep: list[int] | None = None, everything: bool = True) -> None:
        if keep is not None:
            self.keep_only(keep)
        data = json_line([kind, keep, *self.pack(values, everything)])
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
