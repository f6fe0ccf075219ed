"""Numbers and arithmetic that are said in words, rewritten in symbols."""

import re

from prm_verifiers.math.chinese import stated_numerals_in_digits
from prm_verifiers.math.forms import NUMBER_WORDS

_PARTS = "third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_DENOMINATORS = {word: value for value, word in enumerate(_PARTS.split(), 3)}
_DENOMINATORS |= {"half": 2, "halve": 2, "quarter": 4, "hundredth": 100, "thousandth": 1000}
_PART = "|".join(_DENOMINATORS)
_SMALL = "|".join(NUMBER_WORDS)
_BELOW_100 = rf"(?:{_SMALL})(?:(?<=ty)[ -](?:{_SMALL}))?\b"
_BELOW_1000 = rf"{_BELOW_100}(?: hundred\b(?: (?:and )?{_BELOW_100})?)?"
_WHOLE = rf"{_BELOW_1000}(?: thousand\b(?:,? (?:and )?{_BELOW_1000})?)?"
_WHOLE_IN_WORDS = re.compile(rf"(?<!the )(?<![\w-]){_WHOLE}(?! of|-(?!{_PART})| hundred| thousand)", re.I)
_MIXED = re.compile(rf"(?<![\d.])(\d{{1,9}}) and (an?|\d\d?|{_SMALL})[ -]({_PART})s?\b")
# Three quarters may be coins, and 20 fifth graders are 20.
_FRACTION = re.compile(rf"(?<![\d.])(\d{{1,3}})(?:-|(?! quarters?\b(?! of)) )({_PART})(?:s\b|\b(?!-| (?!of\b)\w))")
_OPERAND = r"(?:\d|\\?pi\b|π|\\?sqrt)"
_OPERATIONS = [
    (re.compile(pattern, re.I), replacement)
    for pattern, replacement in [
        (r"(?:the )?square root of (\d++(?:\.\d+)?+)(?![/^]|,\d)", r"\\sqrt{\1}"),
        (r"(?:\bnegative|(?<=\bis )minus) (?=\d|infinity|\\?pi\b)", "-"),
        (r"all real numbers (?:except|other than) (?:for )?(?:x ?= ?)?(-?\d+)(?=[.*]*$)", r"(-∞,∞)∖\\{\1\\}"),
        (r"(?<![\d.-])(?=[\d.]+ ?(?:degrees?|°)[ a-z]{0,11} below zero)", "-"),
        (r"(?<=\d) times (?=\\?pi\b|π|\\sqrt)", ""),
        (rf"(?<=[\d}}]) divided by (?={_OPERAND})", "/"),
        (rf"(?<=[\d}}]) over (?={_OPERAND}[^ ]*$)", "/"),
    ]
]
_CUE = re.compile(rf"{_PART}|root of|\d times|divided by| over |negative|minus|below zero|all real")
_RATIO = re.compile(r"(?<!from )(?<![\d.,])(\d+) to (\d+)(?=[.*]*$)")
_SHARE = re.compile(r"(?<![\d.,])(\d+) (?:out of|in) (\d+)(?=[.*]*$| chance)")


def in_symbols(sentence: str, problem: str = "") -> str:
    """Both "2 to 3" and "5 out of 36" are one number only where the talk is of ratios or chances."""
    if _CUE.search(sentence):
        sentence = _MIXED.sub(lambda m: f"{m[1]} {_value(m[2])}/{_DENOMINATORS[m[3]]}", sentence)
        sentence = _FRACTION.sub(lambda m: f"{m[1]}/{_DENOMINATORS[m[2]]}", sentence)
        for pattern, replacement in _OPERATIONS:
            sentence = pattern.sub(replacement, sentence)
    if _RATIO.search(sentence) and re.search(r"\b(?:ratio|odds)\b", f"{problem} {sentence}"):
        return _RATIO.sub(r"\1:\2", sentence)
    if _SHARE.search(sentence) and re.search("probability|chance|fraction", f"{problem} {sentence}"):
        return _SHARE.sub(r"\1/\2", sentence)
    return sentence


def in_digits(sentence: str) -> str:
    return _WHOLE_IN_WORDS.sub(lambda match: str(_value(match[0])), stated_numerals_in_digits(sentence))


def _value(number: str) -> int:
    if number.isdigit():
        return int(number)
    total = 0
    for word in re.findall("[a-z]+", number.lower()):
        if word == "hundred":
            total += total % 1000 * 99
        elif word == "thousand":
            total *= 1000
        else:
            total += 1 if word in ("a", "an") else NUMBER_WORDS.get(word, 0)
    return total
