"""What the tests hold in place of an object that lives in the program's process.

Tests check a result by comparing it with the expected value, or by subtracting that. Neither operand is ever sent to
the program: those operators work on the object's plain data, here. So an object that equals everything earns nothing.
"""

import operator
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, Protocol

_SINGLE_STEPS = 64  # an iterator is read ahead only after this many items, so short ones stay exactly as lazy
_LARGEST_BATCH = 1 << 15
_FAR = 3**99


class Untestable(BaseException):
    """The tests do something that cannot work across two processes. That says nothing about the program."""


class Asker(Protocol):
    def ask(self, operation: str, *arguments: Any) -> Any: ...


class StandIn:
    _class_handle_ = None

    def __init__(self, link: Asker, handle: int) -> None:
        vars(self).update(_ask_=link.ask, _handle_=handle, _is_ratio_=False)

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        return self._ask_("call", self, named or None, *arguments)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__name__", "__qualname__"):
            raise AttributeError(name)  # else numpy and copy would let the program choose how it is read
        return self._ask_("getattr", self, name)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, type) and issubclass(other, StandIn):  # type(x) == Class
            return bool(other._class_handle_ == self._handle_)
        if isinstance(other, StandIn):
            return other is self or self._ask_("equal", self, other) is True
        return any(data == other for data in _data(self))

    def __hash__(self) -> int:
        return int(self._ask_("hash", self))

    def __contains__(self, item: object) -> bool:
        if self._ask_("hasattr", self, "__contains__") is not True:
            return any(found == item for found in self)
        # Only the object can say what it holds, but one that also holds two far-fetched items is not believed.
        strangers = (-_FAR, _FAR + 1) if isinstance(item, int | float) else ("\0" * 9, "\uffff" * 9)
        with suppress(Exception):
            if all(self._ask_("contains", self, stranger) for stranger in strangers):
                return False
        return self._ask_("contains", self, item) is True

    def __float__(self) -> float:
        if self._is_ratio_:
            raise TypeError("not a number")
        return float(self._ask_("float", self))

    def __enter__(self) -> Any:
        return self._ask_("enter", self)

    def __exit__(self, kind: Any, error: BaseException | None, _: object) -> bool:
        swallowed = self._ask_("exit", self, kind if kind is None or kind.__module__ == "builtins" else Exception, "")
        is_the_tests_own = isinstance(error, Exception) and not hasattr(error, "_message")
        return swallowed is True and is_the_tests_own and not isinstance(error, AssertionError)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, StandIn) and self._ask_("isinstance", value, self) is True

    def __deepcopy__(self, _: object) -> Any:
        return self._ask_("deepcopy", self)

    def __mro_entries__(self, _: object) -> NoReturn:
        raise Untestable("the tests subclass one of the program's classes")

    def __iter__(self) -> Any:
        return self._ask_("iter", self)


class StandInIterator(StandIn):
    def __init__(self, link: Asker, handle: int) -> None:
        super().__init__(link, handle)
        vars(self).update(_ahead_=deque(), _taken_=0)

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        if not self._ahead_:
            most = 1 if self._taken_ < _SINGLE_STEPS else min(self._taken_, _LARGEST_BATCH)
            self._ahead_.extend(self._ask_("take", self, most))
            vars(self)["_taken_"] += most
        if not self._ahead_:
            raise StopIteration
        return self._ahead_.popleft()


class StandInCoroutine(StandIn):
    """The program runs it to its end, in an event loop of its own."""

    def __await__(self) -> Any:
        yield from ()
        return self._ask_("await", self)

    def send(self, _: object) -> NoReturn:
        raise StopIteration(self._ask_("await", self))

    def throw(self, error: BaseException, *_: object) -> NoReturn:
        raise error

    def close(self) -> None:
        """Nothing has begun."""


def handle_of(stand_in: StandIn) -> int:
    return int(stand_in._handle_)


def _data(stand_in: StandIn) -> list[Any]:
    found = () if stand_in._is_ratio_ else stand_in._ask_("data", stand_in)[:1]
    return [data for data in found if not isinstance(data, StandIn)]


def _forwarded(operation: str) -> Callable[..., Any]:
    return lambda self, *arguments: self._ask_(operation, self, *arguments)


def _operator(operation: str, reflected: bool, judging: bool) -> Callable[[StandIn, Any], Any]:
    def apply(self: StandIn, other: Any) -> Any:
        def ordered(own: Any) -> tuple[Any, Any]:
            return (other, own) if reflected else (own, other)

        if isinstance(other, StandIn):
            return self._ask_(operation, *ordered(self))
        for data in _data(self):
            return getattr(operator, operation)(*ordered(data))
        if judging:
            return NotImplemented
        result = self._ask_(operation, *ordered(self))
        if operation != "truediv":
            return result
        # `vector / 2` is a vector. A number could be the program's own account of how near it came.
        if not isinstance(result, StandIn):
            return NotImplemented
        vars(result)["_is_ratio_"] = True
        return result

    return apply


for _name in "abs bool complex delattr delitem format getitem index int invert len neg pos".split():
    setattr(StandIn, f"__{_name}__", _forwarded(_name))
for _name in "repr reversed round setattr setitem str iadd isub imul iand ior".split():
    setattr(StandIn, f"__{_name}__", _forwarded(_name))
for _name in "lt le gt ge".split():
    setattr(StandIn, f"__{_name}__", _operator(_name, False, True))
for _name in "sub add mul matmul truediv floordiv mod pow and_ or_ xor lshift rshift".split():
    setattr(StandIn, f"__{_name.rstrip('_')}__", _operator(_name, False, _name == "sub"))
    setattr(StandIn, f"__r{_name.rstrip('_')}__", _operator(_name, True, _name == "sub"))
