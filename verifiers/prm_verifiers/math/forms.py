"""Answers that are not expressions: choices, clock times, dates, numerals in a base, and words.

Each comparison takes normalised text, and gives None when the answers are not of its form.
"""

import re

from prm_verifiers.math.limits import Undecidable
from prm_verifiers.math.notation import literal

_LETTER = r"‹?([A-Ja-j])›?"
_CHOICE = re.compile(rf"(?:‹(?:option|choice|letter)› ?)?(?:[(\[] ?{_LETTER} ?[)\]]|{_LETTER}(?:$|[.:)]))(.*)", re.I)
_CHOICE_LABEL = re.compile(r"^\( ?‹?([A-E])›? ?\):? ?(?=[^ ,‹(*/^=+]|‹(?!or›|and›))|^‹?([A-E])›?[.)] (?=\S)")
_MORE_CHOICES = re.compile(r"\( ?‹?[A-J]›? ?\)|(?:,|‹or›|‹and›|/) ?‹?[A-J]›?(?![\w‹])")
_CLOCK = re.compile(r"([012]?\d)(?::([0-5]\d))?(?:([ap])\.?m)?")
_TH = "(?: ?(?:st|nd|rd|th))?"
_DATE = re.compile(
    rf"(?:(?P<before>\d\d?){_TH} ?(?:of )?)?(?P<month>Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec)"
    rf"(?:r?uary|ch|il|[ey]|ust|(?:tem|o|em)ber|t)?\.?(?(before)| ?(?P<after>\d\d?){_TH})(?:,? (?P<year>\d{{4}}))?"
)
_NTH = re.compile(rf"([0-9]{{1,2}})[{{^]*{_TH}}}?")
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split()
_BASED = re.compile(r"\(?(-?[\dA-Z][\dA-Za-z]*(?:\.[\dA-Z]+)?)\)?(?:_\{?\(?(\d+|[a-z]{3,})\)?\}?|\(?base(\d+)\)?)")
_WORDS = re.compile(r"(?:‹[^›]*›|[ .,'\"!?-]|\b[A-Z]{2,}\b|\b[aA]n?\b(?= ‹))+")
_SYNONYMS = {"true": "yes", "affirmative": "yes", "false": "no", "是": "yes", "否": "no"} | dict.fromkeys(
    ("no solution", "no solutions", "no real solution", "no real solutions", "empty set", "无解"), "none"
)
_SYNONYMS |= dict.fromkeys(("does not exist", "limit does not exist"), "dne")
_QUADRANTS = [
    re.compile(rf"\b(?:{names})\b", re.I) for names in ("first|i|1", "second|ii|2", "third|iii|3", "fourth|iv|4")
]
_SMALL_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: value for value, word in enumerate(_SMALL_NUMBERS.split())}
NUMBER_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}


def is_choice(reference: str) -> bool:
    return bool(re.fullmatch(r"[A-E]|\([A-Ja-j]\)", literal(reference)))


def letter_of(text: str) -> str:
    """The option's letter that the text opens with, if any."""
    choice = _CHOICE.fullmatch(text)
    return (choice[1] or choice[2]).upper() if choice else ""


def without_choice_label(text: str) -> str:
    """(D) 48 as 48."""
    return _CHOICE_LABEL.sub("", text)


def same_choice(reference: str, answer: str) -> bool | None:
    label = _CHOICE_LABEL.match(reference)
    if (
        label
        and not _MORE_CHOICES.search(reference, label.end())
        and (bare := _CHOICE.fullmatch(answer))
        and not bare[3]
    ):
        return (label[1] or label[2]) == letter_of(answer)
    if not is_choice(reference):
        expected, given = (re.sub(r"and|[,;()]", "", literal(text)) for text in (reference, answer))
        several = re.fullmatch("(?=..)A?B?C?D?E?", expected) and re.fullmatch("[A-E]+", given)
        # Run together on both sides, the letters may be an ordering or a polygon's name.
        return sorted(given) == list(expected) if several and re.search("[,(]|and", reference + answer) else None
    if choice := _CHOICE.fullmatch(answer):
        return not _MORE_CHOICES.search(choice[3]) and letter_of(answer) == letter_of(reference)
    if not re.search("[A-Za-z]", re.sub(r"\\[a-z]+|‹[a-z]+›", "", answer)) and re.search(r"\d", answer):
        raise Undecidable("the reference is an option's letter, and the answer is a value")
    return False


def same_clock_time(reference: str, answer: str) -> bool | None:
    texts = [literal(text).lower().replace("o'clock", ":00") for text in (reference, answer)]
    first, second = map(_CLOCK.fullmatch, texts)
    if not (first and second and (first[2] or first[3]) and (second[2] or second[3])):
        return None

    def halves(time: re.Match[str]) -> set[bool]:
        return {time[3] == "p"} if time[3] else {True} if int(time[1]) > 12 else {True, False}

    if not (first[3] or second[3]) and int(first[1]) != int(second[1]):
        return False
    same_dial = int(first[1]) % 12 == int(second[1]) % 12 and (first[2] or "00") == (second[2] or "00")
    return same_dial and bool(halves(first) & halves(second))


def same_date(reference: str, answer: str) -> bool | None:
    """A year counts where both give one."""
    first, second = (_DATE.fullmatch(re.sub(r"[‹›^{}]", "", text)) for text in (reference, answer))
    if not (first and second):
        return None
    days = {(date["month"][:3].lower(), int(date["before"] or date["after"])) for date in (first, second)}
    return len(days) == 1 and len({first["year"], second["year"]} - {None}) < 2


def same_place(reference: str, answer: str) -> bool | None:
    """ "Third" against 3."""
    for number, words in (reference, answer), (answer, reference):
        if (digits := _NTH.fullmatch(literal(number))) and (
            word := (words_of(words) or "").removesuffix(" place")
        ) in _ORDINALS:
            return int(digits[1]) == _ORDINALS.index(word) + 1
    return None


def same_numeral(reference: str, answer: str) -> bool | None:
    """The digits must match, and the bases too where both are given."""
    texts = literal(reference), literal(answer)
    matches = [_BASED.fullmatch(text) if re.match(r"[(-]*(\d|[A-F][\dA-F])", text) else None for text in texts]
    if not any(matches):
        return None
    digits = {(match[1] if match else text).upper().lstrip("0") for match, text in zip(matches, texts, strict=True)}
    bases = {str(NUMBER_WORDS.get(base, base)) for match in matches if match for base in [match[2] or match[3]]}
    return len(digits) == 1 and len(bases) == 1 if all(matches) or "=" not in answer else None


def same_quadrant(reference: str, answer: str) -> bool | None:
    if "uadrant" not in reference + answer or re.search(r"[(=]|\b(?:not|or)\b", f"{reference} {answer}"):
        return None
    expected, given = ([bool(name.search(text)) for name in _QUADRANTS] for text in (reference, answer))
    return expected == given if any(expected) and any(given) else None


def words_of(text: str) -> str | None:
    """The words in a standard spelling, if there is nothing else."""
    if literal(text) in ("∅", "\\{\\}"):
        return "none"
    if not _WORDS.fullmatch(text):
        return None
    words = re.findall(r"[^\W_]+", text.casefold())
    phrase = " ".join(words[1:] if len(words) > 1 and words[0] in ("a", "an", "the") else words)
    return _SYNONYMS.get(phrase, phrase)


def yes_or_no(text: str) -> str | None:
    """The word that a reply such as "No, there is none" opens with."""
    opening = re.match(
        r"‹(yes|no|true|false|affirmative)›(?:$| ‹such›| ?[,.;:!-](?! ?‹(?:or|and|yes|no)›))", text, re.I
    )
    return opening and words_of(f"‹{opening[1]}›")


def spell_in_digits(text: str) -> str:
    """ "Forty-two apples" as "42 apples"."""
    match = re.match(r"(‹(?:negative|minus)› )?‹([a-z]+)›(?:[ -]‹([a-z]+)›)?", text, re.I)
    if not match or (value := NUMBER_WORDS.get(match[2].lower())) is None:
        return re.sub(r"^‹(?:negative|minus)› ?(?=\d)", "-", text)
    ones = NUMBER_WORDS.get((match[3] or "").lower(), 0)
    value, end = (value + ones, match.end()) if value >= 20 and 0 < ones < 10 else (value, match.end(2) + 1)
    return f"{'-' if match[1] else ''}{value}{text[end:]}"
