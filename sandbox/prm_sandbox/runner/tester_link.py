"""The tester's side of the link. It trusts nothing that the program says, and lends it only calls and iteration."""

import sys
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from io import BytesIO, StringIO
from itertools import count
from types import BuiltinFunctionType, GeneratorType
from typing import Any

from prm_sandbox.runner.link import Link, LinkBroken
from prm_sandbox.runner.stand_in import StandIn, StandInCoroutine, StandInIterator, Untestable, handle_of
from prm_sandbox.runner.values import base_value

TESTS_MODULE = "__main__"
_KEPT_CONTAINERS = 64
_STAND_INS = {"": StandIn, "iterator": StandInIterator, "coroutine": StandInCoroutine}


class TesterLink(Link):
    leads = True

    def __init__(
        self, incoming: int, outgoing: int, namespace: Mapping[str, Any], on_message: Callable[[], None]
    ) -> None:
        super().__init__(count())
        self._incoming, self._outgoing = incoming, outgoing
        self.broken: LinkBroken | None = None
        self.used = False  # whether the tests have asked the program for anything
        self.last_result: tuple[Any, ...] = ()
        self.last_error: BaseException | None = None
        self.expects_stop_iteration = False
        self._namespace, self._on_message = namespace, on_message
        self._kinds: dict[int, type] = {}
        self._classes: tuple[str, ...] = ()
        self._stand_ins: dict[int, Any] = {}
        self._errors: dict[int, type] = {}
        self._has_objects = False
        self._depth = 0
        self._stdout = sys.stdout
        self.lent_kinds.add(StandIn)

    def wait_for_program(self) -> list[Any]:
        """Its entry points, in order; None for one that is not a function or a class."""
        try:
            offered = self.receive()[1]
        except LinkBroken as error:
            self.broken = error
            raise
        self._has_objects = False
        return offered

    def receive(self) -> tuple[str, list[Any]]:
        self._on_message()
        return super().receive()

    def share_classes(self, names: tuple[str, ...]) -> None:
        self._classes = names
        try:
            self.request("classes", *names)
        except BaseException:
            self.broken = LinkBroken()
            raise self.broken from None

    def ask(self, operation: str, *arguments: Any) -> Any:
        if self.broken:
            raise self.broken
        self.used = True
        # An object may hold on to a list that the tests hold too. The entry points are taken not to.
        keep = None if self._depth else list(self.shared)[-_KEPT_CONTAINERS:] if self._has_objects else []
        self._depth += 1
        try:
            if operation == "call" and sys.stdout is not self._stdout:
                result, printed = self.request("capture", *arguments, keep=keep)
                sys.stdout.write(printed)
            else:
                result = self.request(operation, *arguments, keep=keep)
        except LinkBroken as error:
            self.broken = error
            raise
        finally:
            self._depth -= 1
        if operation == "call":
            self.last_result = (result,)
        return result

    def answer(self, operation: str, arguments: list[Any]) -> Any:
        target, *rest = arguments
        if id(target) not in self._lent or operation not in ("call", "next", "method"):
            raise LinkBroken("the program asked the tests for something that they did not give it")
        if operation != "method":
            return next(target) if operation == "next" else target(*rest[0], **rest[1] or {})
        if type(target) not in (StringIO, BytesIO) or rest[0].startswith("_"):
            raise AttributeError(rest[0])
        return getattr(target, rest[0])

    def class_of(self, error: BaseException) -> type:
        return next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")

    def may_tell(self, attribute: Any) -> bool:
        return False

    def rebuild_error(self, kind: Any, message: Any, arguments: Any, attributes: Any) -> BaseException:
        is_error = isinstance(kind, type) and issubclass(kind, BaseException)
        if not (is_error and (type(message), type(arguments), type(attributes)) == (str, tuple, dict)):
            return LinkBroken("an error could not be read")
        # From inside `map` or `all`, this would end the tests' loop as if every round had passed.
        if issubclass(kind, StopIteration) and not self.expects_stop_iteration:
            kind, arguments = RuntimeError, ("StopIteration",)
        self.last_error = super().rebuild_error(kind, message, arguments, attributes)
        return self.last_error

    def is_common(self, kind: type) -> bool:
        return kind.__module__ == TESTS_MODULE

    def class_named(self, name: str) -> Any:
        known = (type(entry[0]) for entry in self.shared.values())
        kind = self._namespace.get(name) if name in self._classes else next(k for k in known if k.__name__ == name)
        if not (isinstance(kind, type) and self.is_common(kind)):
            raise TypeError(name)
        return kind

    def lend(self, value: Any) -> list[Any]:
        if isinstance(value, StandIn):
            return ["yours", handle_of(value)]
        if isinstance(value, BuiltinFunctionType | type) and _is_importable(value):
            return ["global", value.__module__, value.__name__]
        if callable(value) or isinstance(value, Iterator) or type(value) is object:
            return ["mine", self.handle_of(value)]
        if (base := base_value(value)) is not NotImplemented:
            return [*self._form(base)]
        raise Untestable(f"the tests hand the program a {type(value).__name__}, which cannot cross between processes")

    def borrow(self, tag: str, *parts: Any) -> Any:
        if tag == "yours":
            return self.lent(parts[0])
        if tag == "error":
            return self._error_class(*parts)
        handle, shape, kind = parts
        if handle not in self._stand_ins:
            self._stand_ins[handle] = (self._stand_in_class(shape, *kind) if kind else StandIn)(self, handle)
        self._has_objects = True
        return self._stand_ins[handle]

    def _stand_in_class(self, shape: str, handle: int, name: str) -> type:
        """One for each of the program's classes, so that `type(x)` has its name and equals it."""
        if handle not in self._kinds:
            posing = {"__class__": GeneratorType} if (shape, name) == ("iterator", "generator") else {}
            self._kinds[handle] = type(name, (_STAND_INS[shape],), {"_class_handle_": handle, **posing})
            self.lent_kinds.add(self._kinds[handle])
        return self._kinds[handle]

    def _error_class(self, handle: int, name: str, base_form: list[Any]) -> type:
        if handle not in self._errors:
            [base] = self._values([base_form])
            if not issubclass(base, BaseException):
                raise TypeError(name)
            own = self._namespace.get(name) if name in self._classes else None
            self._errors[handle] = own or _library_error(name) or type(name, (base,), {"__str__": _message})
        return self._errors[handle]


def _message(error: BaseException) -> str:
    return str(vars(error).get("_message", ""))


def _is_importable(value: Any) -> bool:
    module = value.__module__
    return module not in (None, TESTS_MODULE) and getattr(sys.modules.get(module), value.__name__, None) is value


def _library_error(name: str) -> Any:
    """The library errors that tests commonly expect by class."""
    modules = {"JSONDecodeError": "json", "StatisticsError": "statistics", "InvalidOperation": "decimal"}
    return getattr(import_module(modules[name]), name) if name in modules else None
