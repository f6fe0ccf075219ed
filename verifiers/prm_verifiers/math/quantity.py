"""Peel what is not mathematics off a normalised answer: units, counted things, thousands commas, asides."""

import re
from typing import NamedTuple

from prm_verifiers.math.notation import CIRCULAR
from prm_verifiers.math.units import SCALES, Unit, conversion, read_unit

_CURRENCY = re.compile(r"[¤€£¥] ?")
_CONJUNCTION = re.compile(r"[ ,;]*‹(or|and)›[ ,]*(?=[^ ‹]|‹\w›)", re.I)
_WORD = r"‹[^›]*›"
_TRAILING_UNIT = re.compile(
    rf"(?<=[^ ‹›=(,∨+*/^_{{-]) ?\(?((?:[%°¢] ?[CF]?|{_WORD})(?:[ ./*-]*+{_WORD}|\.| ?\^ ?\{{?-?[123]\}}?"
    rf"|/[a-z]\b)*+)\)?"
    r" ?(?=$|[,∨≈=])"
)
_TWO_UNITS = re.compile(rf"(\d+) ?({_WORD}),? ?(?:‹and› )?([\d.]+) ?({_WORD})")  # 1 hour 30 minutes
_PROGRESSION = re.compile(r"(?:^|(?<=[{(]))(?:-?\d{1,9}, ?){2,4}(?:…|\.\.\.),? ?-?\d{1,9}(?= ?(?:$|\\\}|\)))")
_LONGEST_PROGRESSION = 200
_SCALE = re.compile(rf"(\d[\d.]*|\}}) ?‹({'|'.join(SCALES)})(?:[sаи]|ов)?(?:›|(?<=[万亿億만])([^›]+›))", re.I)
# After a number these change what it says, so they are not a unit to ignore.
QUALIFIERS = re.compile(
    r"\b(?:or|not|no|n't|maybe|perhaps|possibly|wrong|incorrect|least|most|than|factorial|plus|minus|pi|root|power|"
    r"halves|half|thirds?|fourths?|fifths?|tenths?|hundredths?|negative|below|\w+llion)\b|^(?:squared|cubed)$|以上|以下",
    re.I,
)
_THOUSANDS = re.compile(r"[(\[]|\\\{|[)\]]|\\\}|(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)")
_ASIDE = re.compile(
    r",? ?\(?‹for› ‹(?:all|any|every)› (?:‹\w+› ){0,2}[a-z](?:, ?[a-z])*(?: ?∈ ?(?:\(-∞,∞\)"
    r"|\\mathbb\s*\{?\w\}?(?:\^\S+)?))?\)?"
    r"|,? ?\(?(?:‹where› [a-z](?:(?:,| ‹and›) [a-z])* ‹(?:is|are)›(?: a| an| ‹\w+›){0,3} ‹(?:constant|prime"
    r"|integer|number)s?›"
    r"|‹for› ‹(?:some|any)›(?: ‹\w+›){0,2} [a-z](?: ?∈[^,‹]*)?)\)?$"
    r"|(?<=[^ ,(])(?:[, ]+\(?|\()[kn] ?∈ ?(?:\\mathbb\s*)?\{?‹?[NZ]›?\}?(?:[_^]\{?[*+]\}?)?\)?$"
    r"|^‹(?:approximately|about|exactly)› |^[=≈] ?|(?<=\d)\^?\{?‹?(?:st|nd|rd|th)›?\}?$",
    re.I,
)


class Quantity(NamedTuple):
    text: str
    unit: Unit | None
    larger_unit: Unit | None = None  # the hour of 1 hour 30 minutes


def read_quantity(text: str, thousands: bool = True) -> Quantity:
    """With `thousands` off, 1,234 is a list of two numbers."""
    if text.isdigit():
        return Quantity(text, None)
    text = _PROGRESSION.sub(_written_out, _ASIDE.sub("", text))
    if two := _TWO_UNITS.fullmatch(text):
        large, small = read_unit(two[2]), read_unit(two[4])
        if (factor := conversion(large, small)) and factor > 1:
            return Quantity(f"{two[1]}*({factor})+{two[3]}", small, large)
    text = _CONJUNCTION.sub(lambda match: "∨" if match[1].lower() == "or" else ", ", text).replace(";", ", ")
    if thousands:
        text = _join_thousands(text)
    text = _SCALE.sub(lambda m: f"{m[1]}*{SCALES[m[2].lower()]}" + (f"‹{m[3]}" if m[3] else ""), text)
    currency = _CURRENCY.search(text)
    text = _CURRENCY.sub("", text)
    found = [match for match in _TRAILING_UNIT.finditer(text) if _is_unit(match)]
    if len({_unit_or_word(match[1]) for match in found}) > 1:  # "2 wins, 1 loss": the words tell the numbers apart
        return Quantity(text, None)
    for match in reversed(found):
        text = text[: match.start()] + text[match.end() :]
    return Quantity(text.strip(), read_unit(currency[0]) if currency else read_unit(found[0][1]) if found else None)


def _written_out(match: re.Match[str]) -> str:
    """1, 3, …, 9 in full, if its steps are even."""
    *given, last = map(int, re.findall(r"-?\d+", match[0]))
    terms = range(given[0], last + 1, max(1, given[1] - given[0]))
    fits = len(terms) <= _LONGEST_PROGRESSION and list(terms[: len(given)]) == given and terms[-1] == last
    return ", ".join(map(str, terms)) if fits else match[0]


def _unit_or_word(text: str) -> Unit | str:
    return read_unit(text) or re.sub(r"s?›|\W", "", text)


def _is_unit(match: re.Match[str]) -> bool:
    item = re.split("[,∨=≈]", match.string[: match.start()])[-1]
    in_an_angle = match[1][0] == "°" and re.search(rf"\\(?:{CIRCULAR})", item)
    balanced = match[0].count("(") == match[0].count(")")
    words = re.sub("[‹›]", "", match[1])
    return balanced and not in_an_angle and not words.startswith("and ") and not QUALIFIERS.search(words)


def _join_thousands(text: str) -> str:
    """Within brackets a comma separates, as in the interval (2,100)."""
    depth = 0

    def join(match: re.Match[str]) -> str:
        nonlocal depth
        depth += (match[0][-1] in "([{") - (match[0][-1] in ")]}")
        return match[0] if depth else match[0].replace(",", "")

    return _THOUSANDS.sub(join, text)
