"""Shows a text's LaTeX as MathML, which browsers render with no script and no font to fetch."""

import html
import re
from contextlib import suppress
from functools import lru_cache
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import Markup, escape

# A lone dollar opens a formula only as Pandoc has it, so that "$2 each, or $18" stays money.
_FORMULA = re.compile(
    r"\$\$(.{1,600}?)\$\$|\\\[(.{1,600}?)\\\]|\\\((.{1,600}?)\\\)|(?<![\\\w])\$(?![\s$])([^$\n]{1,300}?)(?<![\s\\])\$(?![\d<])",
    re.S,
)
_TAGS = frozenset("math mi mn mo mtext mspace mrow mfrac msqrt mroot mstyle msub msup msubsup munder mover".split())
_TAGS |= {"munderover", "mtable", "mtr", "mtd", "menclose"}
_ATTRIBUTES = frozenset("mathvariant stretchy accent linethickness displaystyle".split())


def with_formulas(text: str) -> Markup:
    parts, end = [], 0
    for found in _FORMULA.finditer(text):
        parts += [text[end : found.start()], _mathml(found[found.lastindex or 0]) or found[0]]
        end = found.end()
    return Markup().join([*parts, text[end:]])


@lru_cache(4096)
def _mathml(latex: str) -> Markup | None:
    with suppress(Exception):  # the converter has no common base for what bad LaTeX raises
        return _written(convert_to_element(latex))
    return None


def _written(element: Element) -> Markup:
    """Only known tags and attributes, and all text escaped: LaTeX can also make links and styles."""
    tag = element.tag if element.tag in _TAGS else "mrow"
    attributes = Markup().join(Markup(' {}="{}"').format(*item) for item in element.items() if item[0] in _ATTRIBUTES)
    inside = escape(html.unescape(element.text or "")) + Markup().join(map(_written, element))
    return Markup("<{0}{1}>{2}</{0}>").format(tag, attributes, inside)
