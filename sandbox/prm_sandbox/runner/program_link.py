"""The program's side of the link: it does to the program's objects what the tests ask. Nothing here is trusted."""

import _thread
import operator
import re
import sys
from collections import UserList, UserString
from collections.abc import Iterator, Mapping, Set
from contextlib import redirect_stdout, suppress
from importlib import import_module
from io import StringIO
from itertools import count, islice
from types import CoroutineType, FunctionType, TracebackType
from typing import Any

from prm_sandbox.runner.link import Link, LinkBroken
from prm_sandbox.runner.values import base_value

_OWN = re.compile("_[a-z]+_")  # the methods below that are operations
_BUILT_IN = (abs, bool, complex, float, format, hash, int, isinstance, iter, len, repr, reversed, round, str)
_OPERATIONS: dict[str, Any] = {
    **vars(operator),
    **{
        function.__name__: function for function in (*_BUILT_IN, getattr, hasattr, setattr, delattr, issubclass, divmod)
    },
}


def without_own_frames(error: BaseException) -> BaseException:
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename.startswith("<prm_sandbox"):
        trace = trace.tb_next
    return error.with_traceback(trace)


def print_error(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """Without `traceback`, Python prints in C. That module takes 40 ms to load, and seconds for a deep recursion."""
    if isinstance(error, SyntaxError | MemoryError | BaseExceptionGroup):  # C leaves parts of these out
        sys.__excepthook__(kind, error, trace)
        return
    loaded = sys.modules.get("traceback")
    sys.modules["traceback"] = None  # type: ignore[assignment]
    try:
        sys.__excepthook__(kind, error, trace)
    finally:
        if loaded:
            sys.modules["traceback"] = loaded
        else:
            del sys.modules["traceback"]


class ProgramLink(Link):
    def __init__(self) -> None:
        super().__init__(count(-1, -1))
        self._namespace: dict[str, Any] = {}
        self._operations = _OPERATIONS | {name[1:-1]: getattr(self, name) for name in dir(self) if _OWN.fullmatch(name)}
        self._common: dict[str, type | None] = {}
        self._borrowed: dict[int, _Borrowed] = {}
        self._turn = _thread.RLock()  # the program's threads may call a test's function at once

    def serve(self, incoming: int, outgoing: int, namespace: dict[str, Any], entry_points: tuple[str, ...]) -> None:
        self._incoming, self._outgoing, self._namespace = incoming, outgoing, namespace
        try:
            self.send("ready", [found if callable(found := namespace.get(name)) else None for name in entry_points])
            while True:
                self.reply(*self.receive())
        except LinkBroken:
            return

    def answer(self, operation: str, arguments: list[Any]) -> Any:
        return self._operations[operation](*arguments)

    def is_common(self, kind: type) -> bool:
        return kind.__name__ in self._common

    def class_named(self, name: str) -> Any:
        found = self._namespace.get(name)
        kind = found if isinstance(found, type) else self._common.get(name) or type(name, (), {})
        self._common[name] = kind
        return kind

    def lend(self, value: Any) -> list[Any]:
        if type(value) is FunctionType:
            return ["mine", self.handle_of(value), "", None]
        if isinstance(value, _Borrowed):
            return ["yours", value.handle]
        if isinstance(value, type) and issubclass(value, BaseException):
            base = value.__base__ if issubclass(value.__bases__[0], BaseException) else Exception
            return ["error", id(value), value.__name__, self._form(base)]
        shape = "coroutine" if isinstance(value, CoroutineType) else "iterator" if isinstance(value, Iterator) else ""
        return ["mine", self.handle_of(value), shape, [self.handle_of(type(value)), type(value).__name__]]

    def borrow(self, tag: str, *parts: Any) -> Any:
        if tag == "yours":
            return self.lent(parts[0])
        if tag == "global":
            return getattr(import_module(parts[0]), parts[1])
        return self._borrowed.setdefault(parts[0], _Borrowed(self, parts[0]))

    def call_back(self, operation: str, *arguments: Any) -> Any:
        with self._turn:
            return self.request(operation, *arguments)

    def _classes_(self, *names: str) -> None:
        self._common.update(dict.fromkeys(names))

    def _name_(self, name: str) -> Any:
        if name not in self._namespace:
            raise NameError(f"name {name!r} is not defined")
        return self._namespace[name]

    def _call_(self, function: Any, named: dict[str, Any] | None, *arguments: Any) -> Any:
        try:
            return function(*arguments, **named) if named else function(*arguments)
        except Exception as error:
            print_error(type(error), without_own_frames(error), error.__traceback__)
            raise

    def _capture_(self, *call: Any) -> tuple[Any, str]:
        with redirect_stdout(StringIO()) as printed:
            return self._call_(*call), printed.getvalue()

    def _deepcopy_(self, value: Any) -> Any:
        return import_module("copy").deepcopy(value)

    def _take_(self, iterator: Any, most: int) -> tuple[Any, ...]:
        return tuple(islice(iterator, most))

    def _await_(self, coroutine: Any) -> Any:
        if "asyncio" in sys.modules:
            return sys.modules["asyncio"].run(coroutine)
        try:
            while True:
                coroutine.send(None)
        except StopIteration as end:
            return end.value

    def _enter_(self, manager: Any) -> Any:
        return manager.__enter__()

    def _exit_(self, manager: Any, kind: Any, message: str) -> Any:
        return manager.__exit__(kind, kind and kind(message), None)

    def _data_(self, value: Any) -> tuple[Any, ...]:
        """The plain value that an object stands for, if it has one."""
        if isinstance(value, UserList | UserString):
            return (value.data,)
        if isinstance(value, Mapping | Set):
            return (dict(value) if isinstance(value, Mapping) else set(value),)
        return () if (base := base_value(value)) is NotImplemented else (base,)

    def _equal_(self, left: Any, right: Any) -> bool:
        """Two of the program's objects are equal when it says so, unless it says that of strangers too."""
        for one, other in (left, right), (right, left):
            for stranger in (object(), _scrambled(other)):
                with suppress(Exception):
                    if one == stranger:
                        return False
        return bool(left == right)

    def _seed_(self, *arguments: Any) -> None:
        import_module("random").seed(*arguments)


def _scrambled(value: Any) -> Any:
    """An instance of the same class in which every attribute differs."""
    with suppress(Exception):
        if names := list(vars(value)):
            twin = object.__new__(type(value))
            vars(twin).update({name: object() for name in names})
            return twin
    return object()


class _Borrowed:
    """A function, iterator or file in memory, of the tests."""

    def __init__(self, link: ProgramLink, handle: int) -> None:
        self._link, self.handle = link, handle
        self.__name__ = self.__qualname__ = "function"

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self._link.call_back("call", self, arguments, named or None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._link.call_back("method", self, name)

    def __iter__(self) -> "_Borrowed":
        return self

    def __next__(self) -> Any:
        return self._link.call_back("next", self)
