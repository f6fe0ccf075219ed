"""Values as JSON, for the way between a program and its tester.

Reading builds plain data only, whatever the text says. Containers that can change travel in a numbered table, which
keeps cycles and identity, and lets a change made on one side be repeated in place on the other.
"""

import builtins
import re
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Iterable
from enum import Enum
from functools import cache
from importlib import import_module
from itertools import chain
from types import FunctionType
from typing import Any, NamedTuple

_SCALARS = frozenset([type(None), bool, int, float, str])
_BUILT_IN = {name: thing for name, thing in vars(builtins).items() if isinstance(thing, type)}
_COMMON = {list: "list", tuple: "tuple", dict: "dict", int: "long"}
_MANY = 20_000
_LONG = 1 << 256
_DTYPE = re.compile(r"[<>|][biufcUSO]\d{0,4}")


class _Fixed(NamedTuple):
    """A type whose values cannot change."""

    parts: Callable[[Any], Iterable[Any]]
    build: Callable[..., Any]


class _Changing(NamedTuple):
    shape: Callable[[Any], Iterable[Any]]
    create: Callable[..., Any]
    content: Callable[[Any], Iterable[Any]]
    fill: Callable[[Any, list[Any]], object]


def _maker(module: str, *names: str) -> Callable[..., Any]:
    def make(*parts: Any) -> Any:
        thing = import_module(module)
        for name in names:
            thing = getattr(thing, name)
        return thing(*parts)  # type: ignore[operator]

    return make


def _nothing(_: object) -> tuple[()]:
    return ()


def _pairs(mapping: Any) -> Iterable[Any]:
    return chain.from_iterable(mapping.items())


def _refill(add: str) -> Callable[[Any, list[Any]], object]:
    return lambda container, items: (container.clear(), getattr(container, add)(items))


def _refill_set(container: set[Any], items: list[Any]) -> None:
    """A set's order depends on how it was filled, and some tests depend on that order."""
    for attempt in (items, items[::-1], set(items), items):
        container.clear()
        container.update(attempt)
        if list(container) == items:
            return


def _refill_mapping(mapping: Any, items: list[Any]) -> None:
    mapping.clear()
    for key, value in zip(items[::2], items[1::2], strict=True):
        mapping[key] = value


def _refill_array(array: Any, items: list[Any]) -> None:
    array[:] = type(array)(array.typecode, items)


def _refill_ndarray(array: Any, items: list[Any]) -> None:
    for index, item in enumerate(items) if array.dtype.hasobject else [(slice(None), items)]:
        array.flat[index] = item


def _ndarray(dtype: str, *shape: int) -> Any:
    return import_module("numpy").zeros(shape, dtype if _DTYPE.fullmatch(dtype) else object)


@cache
def _named_tuple(name: str, *fields: str) -> Any:
    return namedtuple(name, fields, rename=True)


_FIXED = {
    "tuple": _Fixed(iter, lambda *items: items),
    "frozenset": _Fixed(iter, lambda *items: frozenset(items)),
    "bytes": _Fixed(lambda value: [value.hex()], bytes.fromhex),
    "complex": _Fixed(lambda value: [value.real, value.imag], complex),
    "range": _Fixed(lambda value: [value.start, value.stop, value.step], range),
    "slice": _Fixed(lambda value: [value.start, value.stop, value.step], slice),
    "dict_keys": _Fixed(iter, lambda *keys: dict.fromkeys(keys).keys()),
    "dict_values": _Fixed(iter, lambda *values: dict(enumerate(values)).values()),
    "dict_items": _Fixed(iter, lambda *items: dict(items).items()),
    "decimal.Decimal": _Fixed(lambda value: [str(value)], _maker("decimal", "Decimal")),
    "fractions.Fraction": _Fixed(lambda value: value.as_integer_ratio(), _maker("fractions", "Fraction")),
    "datetime.timedelta": _Fixed(lambda t: [t.days, t.seconds, t.microseconds], _maker("datetime", "timedelta")),
    **{
        f"datetime.{name}": _Fixed(lambda value: [value.isoformat()], _maker("datetime", name, "fromisoformat"))
        for name in ("date", "time", "datetime")
    },
    "uuid.UUID": _Fixed(lambda value: [str(value)], _maker("uuid", "UUID")),
    "pathlib.PosixPath": _Fixed(lambda value: [str(value)], _maker("pathlib", "Path")),
    "re.Pattern": _Fixed(lambda value: [value.pattern, value.flags], re.compile),
    "long": _Fixed(lambda value: [hex(value)], lambda digits: int(digits, 16)),
    "built-in": _Fixed(lambda value: [value.__name__], _BUILT_IN.__getitem__),
    "named": _Fixed(
        lambda value: [(type(value).__name__, *value._fields), *value],
        lambda names, *items: _named_tuple(*names)(*items),
    ),
}
_CHANGING = {
    "list": _Changing(_nothing, list, iter, _refill("extend")),
    "set": _Changing(_nothing, set, iter, _refill_set),
    "bytearray": _Changing(_nothing, bytearray, iter, _refill("extend")),
    "dict": _Changing(_nothing, dict, _pairs, _refill_mapping),
    "collections.Counter": _Changing(_nothing, Counter, _pairs, _refill_mapping),
    "collections.OrderedDict": _Changing(_nothing, OrderedDict, _pairs, _refill_mapping),
    "collections.defaultdict": _Changing(lambda value: [value.default_factory], defaultdict, _pairs, _refill_mapping),
    "collections.deque": _Changing(lambda value: [(), value.maxlen], deque, iter, _refill("extend")),
    "array.array": _Changing(lambda value: [value.typecode], _maker("array", "array"), iter, _refill_array),
    "numpy.ndarray": _Changing(
        lambda value: [value.dtype.str, *value.shape], _ndarray, lambda value: value.ravel().tolist(), _refill_ndarray
    ),
}


def _attributes(instance: Any) -> Iterable[Any]:
    state = object.__getstate__(instance) or {}
    return _pairs({**(state[0] or {}), **state[1]} if isinstance(state, tuple) else state)


def _set_attributes(instance: Any, items: list[Any]) -> None:
    getattr(instance, "__dict__", {}).clear()
    for name, value in zip(items[::2], items[1::2], strict=True):
        if not name.startswith("__"):
            object.__setattr__(instance, name, value)


def _type_name(kind: type) -> str:
    module = kind.__module__.partition(".")[0]
    return kind.__name__ if module == "builtins" else f"{module}.{kind.__name__}"


_BASES: dict[type, Callable[[Any], Any]] = {
    **{kind: getattr(kind, f"__{kind.__name__}__") for kind in (int, float, str, complex)},
    **{kind: kind for kind in (bytes, tuple, list, frozenset, set, deque, Counter, OrderedDict, dict)},
}


def base_value(value: Any) -> Any:
    """The data in an instance of a built-in type's subclass, without the subclass's methods; else NotImplemented."""
    for kind, exact in _BASES.items():
        if isinstance(value, kind):
            return exact(value)
    return NotImplemented


class Codec:
    """One side's half. What is not data goes through `lend` and `borrow`, in which the two sides differ."""

    def __init__(self, numbers: Iterable[int]) -> None:
        self._new_numbers = iter(numbers)
        self.shared: dict[int, list[Any]] = {}  # the container, its kind, and its content as the other side has it
        self._numbers: dict[int, int] = {}  # by id
        self._unsent: list[int] = []
        self._seen: set[int] | None = None
        self.lent_kinds: set[type] = {FunctionType}  # known not to be data, which spares them the search below
        instance = _Changing(
            lambda value: [type(value).__name__],
            lambda name: object.__new__(self.class_named(name)),
            _attributes,
            _set_attributes,
        )
        self._changing = {**_CHANGING, "instance": instance}

    def lend(self, value: Any) -> list[Any]:
        raise NotImplementedError

    def borrow(self, tag: str, *parts: Any) -> Any:
        raise NotImplementedError

    def is_common(self, kind: type) -> bool:
        """Whether this class is one of the task's, which both sides know, so that its instances are data."""
        raise NotImplementedError

    def class_named(self, name: str) -> Any:
        raise NotImplementedError

    def keep_only(self, numbers: list[int]) -> None:
        kept = [(number, self.shared[number]) for number in numbers if number in self.shared] if numbers else ()
        self.shared.clear()
        self._numbers.clear()
        for number, entry in kept:
            self.shared[number], self._numbers[id(entry[0])] = entry, number

    def pack(self, values: Iterable[Any], everything: bool = True) -> list[Any]:
        """The values, and each container that is new or has changed: of all those shared, or of those in the values."""
        self._unsent = list(self.shared) if everything else []
        self._seen = None if everything else set()
        forms, table = self._forms(values), []
        for number in self._unsent:  # which grows meanwhile
            container, name, known = entry = self.shared[number]
            kind = self._changing[name]
            entry[2] = content = self._forms(kind.content(container))
            if content != known or list(map(type, content)) != list(map(type, known)):  # 1 == 1.0 == True
                table.append([number, name, self._forms(kind.shape(container)), content])
        return [forms, table]

    def unpack(self, forms: list[Any], table: list[Any]) -> list[Any]:
        for number, name, shape, _ in table:
            if number not in self.shared:
                self._share(self._changing[name].create(*self._values(shape)), name, number)
        # Instances go first, since a set or a dict may hash them.
        for number, _, _, content in sorted(table, key=lambda row: row[1] != "instance") if table[1:] else table:
            entry = self.shared[number]
            entry[2] = content
            self._changing[entry[1]].fill(entry[0], self._values(content))
        return self._values(forms)

    def _forms(self, values: Iterable[Any]) -> list[Any]:
        items = list(values)
        if _SCALARS.issuperset(map(type, items)) and not (len(items) == 1 and type(items[0]) is int):
            return items
        return list(map(self._row if len(items) > _MANY else self._form, items))

    def _row(self, value: Any) -> Any:
        """In a very long list, numbering each flat row would take longer than making them did."""
        if type(value) in (list, tuple) and id(value) not in self._numbers and _SCALARS.issuperset(map(type, value)):
            return ["row" if type(value) is list else "tuple", *value]
        return self._form(value)

    def _form(self, value: Any) -> Any:
        kind = type(value)
        if kind in _SCALARS and (kind is not int or -_LONG < value < _LONG):
            return value
        if (number := self._numbers.get(id(value))) is not None:
            if self._seen is not None and number not in self._seen:
                self._seen.add(number)
                self._unsent.append(number)
            return ["@", number]
        if kind in self.lent_kinds:
            return self.lend(value)
        name = _COMMON.get(kind) or _type_name(kind)
        return self._form_as(name, value) if name in _FIXED or name in _CHANGING else self._unlisted(name, value)

    def _unlisted(self, name: str, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, Enum):
            return ["member", kind.__name__, value.name] if self.is_common(kind) else self.lend(value)
        if name.startswith("numpy.") and hasattr(value, "item"):
            return self._form(import_module("numpy").asarray(value) if value.shape else value.item())
        if kind is type and _BUILT_IN.get(value.__name__) is value:
            return self._form_as("built-in", value)
        if (base := base_value(value)) is NotImplemented:
            return self._form_as("instance", value) if self.is_common(kind) else self.lend(value)
        methods = (key for key, item in vars(kind).items() if key[0] != "_" and callable(item))
        if type(base) not in _SCALARS and kind.__module__ == "__main__" and any(methods):
            return self.lend(value)
        return self._form_as("named", value) if hasattr(value, "_fields") else self._form(base)

    def _form_as(self, name: str, value: Any) -> Any:
        if name in _FIXED:
            return [name, *self._forms(_FIXED[name].parts(value))]
        self._share(value, name, number := next(self._new_numbers))
        self._unsent.append(number)
        return ["@", number]

    def _share(self, container: Any, name: str, number: int) -> None:
        self.shared[number] = [container, name, None]
        self._numbers[id(container)] = number

    def _values(self, forms: list[Any]) -> list[Any]:
        if _SCALARS.issuperset(map(type, forms)):
            return forms
        return [form if type(form) in _SCALARS else self._value(*form) for form in forms]

    def _value(self, tag: str, *parts: Any) -> Any:
        if tag == "@":
            return self.shared[parts[0]][0]
        if tag == "row":
            return self._values(list(parts))
        if tag == "member":
            return self.class_named(parts[0]).__members__[parts[1]]
        if tag in _FIXED:
            return _FIXED[tag].build(*self._values(list(parts)))
        return self.borrow(tag, *parts)
