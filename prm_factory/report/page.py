"""Renders a report. Every text is escaped, and the page may load nothing and run only its own script."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from prm_factory.files import REPORT, Record, replacing
from prm_factory.report.formulas import with_formulas
from prm_factory.stats import Share
from prm_tasks.conversations import said

_LONGEST_TEXT = 3000
_BYTES_FOR_CARDS = 2 << 20  # in each list


class Chart(NamedTuple):
    title: str
    bars: Mapping[str, float]
    style: str = "{:,.0f}"
    whole: float | None = None  # a full bar; the largest by default


class Listing(NamedTuple):
    title: str
    card: str  # the macro that shows a row
    rows: Sequence[Record]
    total: int


class Page(NamedTuple):
    title: str
    figures: Mapping[str, str]
    warnings: Sequence[str]
    charts: Sequence[Chart]
    listings: Sequence[Listing]


def write_page(page: Page, folder: Path) -> None:
    templates = Environment(loader=PackageLoader("prm_factory.report"), autoescape=True, trim_blocks=True)
    templates.filters |= {"shown": _shown, "said": said}
    templates.globals["interval"] = lambda count, of: Share(count, of).interval
    cards = templates.get_template("cards.html").module
    listings = [
        (found, _within_budget(getattr(cards, found.card), found.rows)) for found in page.listings if found.total
    ]
    style, script = (
        Path(__file__).with_name("templates").joinpath(n).read_text("utf-8") for n in ("page.css", "page.js")
    )
    text = templates.get_template("page.html").render(
        page=page,
        listings=listings,
        style=Markup(style),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    with replacing(folder / REPORT) as file:
        file.write(text)


def _within_budget(card: Any, rows: Sequence[Record]) -> list[Markup]:
    """Taken in random order, so that a sample cut short is still a fair one."""
    cards, left = {}, _BYTES_FOR_CARDS
    for place in Random(0).sample(range(len(rows)), len(rows)):
        if (left := left - len((made := card(rows[place])).encode(errors="backslashreplace"))) < 0:
            break
        cards[place] = made
    return [cards[place] for place in sorted(cards)]


def _shown(text: object, is_math: bool = False) -> str:
    whole = str(text).strip("\n")
    clipped = whole if len(whole) <= _LONGEST_TEXT else f"{whole[:_LONGEST_TEXT]}… ({len(whole):,} characters)"
    return with_formulas(clipped) if is_math else clipped
