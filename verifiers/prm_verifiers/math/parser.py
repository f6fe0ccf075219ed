"""Normalised notation to a tree. Nothing is evaluated, so parsing takes time linear in the text."""

import re
from decimal import Decimal
from fractions import Fraction
from typing import Any

from lark import Lark, LarkError, Token, Transformer, v_args

from prm_verifiers.math.notation import FUNCTIONS
from prm_verifiers.math.tree import Node, negated, number, quotient, symbols

_GRAMMAR = rf"""
?start: items | items ("∨" items)+ -> either
?items: statement | statement ("," statement)+ -> listing
?statement: sets | sets (RELATION sets)+ -> relation
?sets: ratio | sets SET_OPERATOR ratio -> set_operation
?ratio: sum | sum (":" sum)+ -> proportion
?sum: term | term (SIGN term)+ -> addition
?term: signed | term "*" signed -> product | term "/" signed -> division
?signed: run | SIGN signed -> sign
run: factor+
?factor: postfix | postfix "^" exponent -> power
?exponent: atom | atom "^" exponent -> power | SIGN exponent -> sign
?postfix: atom | postfix POSTFIX -> suffixed
?atom: NUMBER -> numeral
    | NAME -> name
    | FUNCTION ("_" atom)? -> function
    | "{{" start "}}" -> group
    | OPEN start CLOSE -> brackets
    | "\\{{" start? "\\}}" -> set
    | "\\{{" statement "∣" start "\\}}" -> where
    | "\\frac" atom atom -> fraction
    | "\\binom" atom atom -> binomial
    | "\\sqrt" atom -> square_root
    | "\\root" atom atom -> root
    | FENCE sum /[⌋⌉⦄]/ -> fenced
    | "⟦" row ("⏎" row)* "⟧" -> matrix
row: sum ("&" sum)*

NUMBER: /\d*\.\d*\\overline\{{\d+\}}|(?![2-9]e[+-][12]\b)\d+(\.\d+)?[eE][+-]?\d+|\d*\.\d+|\d+/
NAME: /‹[^›]*›|[∞∅]|[a-zA-Zα-ωΑ-Ω]'*(_(\{{[^{{}}]*\}}|\w))?/
FUNCTION: /\\({FUNCTIONS})/
RELATION: /[=<>≤≥≠≈∈]/
SET_OPERATOR: /[∪∩∖]/
SIGN: /[-+±∓]/
POSTFIX: /!!|[!°%]/
OPEN: /[(\[]/
CLOSE: /[)\]]/
FENCE: /[⌊⌈⦃]/
%ignore " "
"""
_SET_BUILDER = re.compile(r"(\\\{\s*[a-zA-Z]\s*(?:∈\s*\(-∞,∞\)\s*)?)[|:]")
_FENCES = {"⌊": "floor", "⌈": "ceil", "⦃": "abs"}
_LARGEST_DETERMINANT = 4


class Unreadable(ValueError):
    pass


def parse(text: str) -> Node:
    try:
        tree: Any = _PARSER.parse(_pair_bars(_SET_BUILDER.sub(r"\1∣", text)))
    except LarkError:
        raise Unreadable(text) from None
    return _settled(tree)


def _pair_bars(text: str) -> str:
    """A bar closes an open one when it follows a value."""
    pieces = text.split("|")
    result, depth = pieces[0], 0
    for piece in pieces[1:]:
        closes = depth and not result.rstrip().endswith(tuple("+-*/^(,{⦃"))
        depth += -1 if closes else 1
        result += ("⦄" if closes else "⦃") + piece
    return result


def _settled(node: Node) -> Node:
    """Drop the marks that only `run` needs."""
    if node[0] == "function":
        raise Unreadable(f"{node[1]} has no argument")
    if node[0] in ("parenthesised", "proper"):
        return _settled(node[1])
    return tuple(_settled(part) if isinstance(part, tuple) else part for part in node)


def _is_whole(node: Node) -> bool:
    return bool(node[0] == "num" and node[1].denominator == 1 and node[1] >= 0)


def _without_power(node: Node) -> tuple[Node, Node | None]:
    return (node[1], node[2]) if node[0] == "pow" else (node, None)


def _is_enclosed(node: Node) -> bool:
    return _without_power(node)[0][0] in ("parenthesised", "brackets")


def _product(factors: list[Node]) -> Node:
    return factors[0] if len(factors) == 1 else ("mul", *factors)


def _apply(function: Node, argument: Node) -> Node:
    """`function` may carry a power, as in sin²x, and so may an argument in parentheses, as in sin(x)²."""
    (_, name, *base), power = _without_power(function)
    argument, outer_power = _without_power(argument) if _is_enclosed(argument) else (argument, None)
    if power == number(-1) and f"arc{name}" in FUNCTIONS.split("|"):
        name, power = f"arc{name}", None
    result: Node = ("fn", name, *(argument[2:] if argument[0] == "brackets" else [argument]), *base)
    if name == "det":
        result = _determinant([row[1:] for row in argument[1:]] if argument[0] == "matrix" else [])
    for exponent in filter(None, (power, outer_power)):
        result = ("pow", result, exponent)
    return result


def _determinant(rows: list[Node]) -> Node:
    if not 0 < len(rows) <= _LARGEST_DETERMINANT or any(len(row) != len(rows) for row in rows):
        raise Unreadable("not a small square matrix")
    minors = ([row[:i] + row[i + 1 :] for row in rows[1:]] for i in range(len(rows)))
    terms = (("mul", number((-1) ** i), rows[0][i], _determinant(minor)) for i, minor in enumerate(minors))
    return ("add", *terms) if rows[1:] else rows[0][0]


@v_args(inline=True)
class _Builder(Transformer[Token, Node]):
    def either(self, *lists: Node) -> Node:
        return "or", *lists

    def listing(self, *items: Node) -> Node:
        return "list", *items

    def relation(self, *parts: Any) -> Node:
        if parts[1:2] == ("=",) and len(parts) == 3 and parts[2][0] == "sym" and not symbols(_settled(parts[0])):
            parts = parts[::-1]  # 7 = x
        return "relation", "".join(parts[1::2]), *parts[::2]

    def set_operation(self, left: Node, operator: Token, right: Node) -> Node:
        return str(operator), left, right

    def proportion(self, *terms: Node) -> Node:
        return "ratio", *terms

    def addition(self, first: Node, *rest: Any) -> Node:
        return "add", first, *map(self.sign, rest[::2], rest[1::2])

    def product(self, left: Node, right: Node) -> Node:
        return "mul", left, right

    def division(self, top: Node, bottom: Node) -> Node:
        if top[0] == "num" and bottom[0] == "mul" and bottom[1][0] == "num":  # 3/4π is three quarters of π
            return "mul", quotient(top, bottom[1]), *bottom[2:]
        return quotient(top, bottom)

    def sign(self, sign: Token, value: Node) -> Node:
        return value if sign == "+" else negated(value) if sign == "-" else (str(sign), value)

    def run(self, *factors: Node) -> Node:
        """Factors side by side: a product, but for mixed numbers, functions and names such as f(x)."""
        done: list[Node] = []
        rest = list(factors)
        while rest:
            factor = rest.pop(0)
            if _without_power(factor)[0][0] == "function" and rest:
                functions = [i for i, later in enumerate(rest) if _without_power(later)[0][0] == "function"]
                count = 1 if _is_enclosed(rest[0]) else functions[0] if functions and functions[0] else len(rest)
                factor, rest = _apply(factor, self.run(*rest[:count])), rest[count:]
            elif _is_whole(factor) and rest and rest[0][0] == "proper":
                factor = ("add", factor, rest.pop(0))
            elif factor[0] == "num" and rest and rest[0][0] == "num":
                raise Unreadable("two numbers in a row")
            elif factor[0] == "sym" and rest and (call := _call_name(factor[1], rest[0])):
                factor, rest = ("sym", call), rest[1:]
            done.append(factor)
        return _product(done)

    def power(self, base: Node, exponent: Node) -> Node:
        if base[0] in ("matrix", "brackets") and exponent == ("sym", "T"):
            rows = [row[1:] for row in base[1:]] if base[0] == "matrix" else [base[2:]]
            return "matrix", *(("row", *column) for column in zip(*rows, strict=False))
        return "pow", base, exponent

    def suffixed(self, value: Node, suffix: Token) -> Node:
        return quotient(value, number(100)) if suffix == "%" else ("fn", str(suffix), value)

    def numeral(self, token: Token) -> Node:
        head, _, repeating = token.rstrip("}").partition("\\overline{")
        mantissa, _, exponent = head.lower().partition("e")
        value = Fraction(Decimal("0" + mantissa))
        if repeating:
            value += Fraction(int(repeating), (10 ** len(repeating) - 1) * 10 ** len(head.partition(".")[2]))
        return ("mul", number(value), ("pow", number(10), number(int(exponent)))) if exponent else number(value)

    def name(self, token: Token) -> Node:
        if token == "∅":
            return ("set",)
        name = re.sub("[{} ]", "", token)
        return ("const", name) if name in ("π", "e", "i", "∞") else ("sym", name)

    def function(self, token: Token, *base: Node) -> Node:
        return "function", token[1:], *base

    def group(self, content: Node) -> Node:
        return ("set", *content[1:]) if content[0] == "list" else content

    def brackets(self, opening: Token, content: Node, closing: Token) -> Node:
        if content[0] != "list":
            return "parenthesised", content
        if opening == "[" and all(item[:2] == ("brackets", "[]") for item in content[1:]):
            return "matrix", *(("row", *item[2:]) for item in content[1:])
        return "brackets", opening + closing, *content[1:]

    def set(self, *content: Node) -> Node:
        return ("set", *content[0][1:]) if content and content[0][0] == "list" else ("set", *content)

    def where(self, variable: Node, condition: Node) -> Node:
        return "where", variable, condition

    def fraction(self, top: Node, bottom: Node) -> Node:
        proper = _is_whole(top) and _is_whole(bottom) and top[1] < bottom[1]
        return ("proper", quotient(top, bottom)) if proper else quotient(top, bottom)

    def binomial(self, top: Node, bottom: Node) -> Node:
        return "fn", "binom", top, bottom

    def square_root(self, value: Node) -> Node:
        return self.root(number(2), value)

    def root(self, degree: Node, value: Node) -> Node:
        return "pow", value, ("pow", degree, number(-1))

    def fenced(self, opening: Token, value: Node, _: Token) -> Node:
        return "fn", _FENCES[opening], value

    def matrix(self, *rows: Node) -> Node:
        return "matrix", *rows

    def row(self, *cells: Node) -> Node:
        return "row", *cells


def _call_name(name: str, after: Node) -> str | None:
    """p(x), f(2) and P(x, y) are names, where x(2) and n(n + 1) are products."""
    if after[0] == "brackets":
        return f"{name}({after[2:]!r})"
    kind, argument = after[1][:2] if after[0] == "parenthesised" and len(after[1]) > 1 else ("", "")
    is_call = (kind == "sym" and argument != name) or (kind == "num" and (name in "fgh" or name.isupper()))
    return f"{name}({argument})" if is_call else None


_PARSER = Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder(), maybe_placeholders=False)
