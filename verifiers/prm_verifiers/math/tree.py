"""Parsed answers: nested tuples that start with their kind, so they hash and compare as they are.

Scalars:  ("num", Fraction)  ("sym", name)  ("const", "π" | "e" | "i" | "∞")  ("add", *terms)  ("mul", *factors)
          ("pow", base, exponent)  ("±", x)  ("∓", x)  ("fn", name, *arguments)
Others:   ("list", *items)  ("or", *items)  ("set", *items)  ("ratio", *terms)  ("matrix", *("row", *cells))
          ("brackets", "(]", *items)  ("relation", operators, *sides)  ("∪" | "∩" | "∖", left, right)
          ("where", variable, condition)
"""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

Node = tuple[Any, ...]

SCALAR_KINDS = frozenset({"num", "sym", "const", "add", "mul", "pow", "fn"})
INFINITY: Node = ("const", "∞")
E: Node = ("const", "e")
PI: Node = ("const", "π")


def number(value: int | Fraction) -> Node:
    return "num", Fraction(value)


def negated(node: Node) -> Node:
    return number(-node[1]) if node[0] == "num" else ("mul", number(-1), node)


def difference(left: Node, right: Node) -> Node:
    return "add", left, negated(right)


def quotient(top: Node, bottom: Node) -> Node:
    return "mul", top, ("pow", bottom, number(-1))


def children(node: Node) -> Node:
    return () if node[0] in ("num", "sym", "const") else node[2:] if node[0] in _TAGGED else node[1:]


def with_children(node: Node, new: list[Node]) -> Node:
    return (*node[: len(node) - len(new)], *new)


def walk(node: Node) -> Iterator[Node]:
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += children(node)


def symbols(*nodes: Node) -> set[str]:
    return {part[1] for node in nodes for part in walk(node) if part[0] == "sym"}


def renamed(node: Node, names: Mapping[str, str]) -> Node:
    if node[0] == "sym":
        return "sym", names.get(node[1], node[1])
    return with_children(node, [renamed(child, names) for child in children(node)])


def primed(node: Node) -> Node:
    """The same expression at another point: each variable gives way to a new one."""
    return renamed(node, {name: name + "′" for name in symbols(node)})


def is_scalar(node: Node) -> bool:
    return all(part[0] in SCALAR_KINDS for part in walk(node))


_TAGGED = ("fn", "brackets", "relation")
