"""Chinese numerals below ten thousand, rewritten in digits. 万 and 亿 are read with the other scales."""

import re

_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"两": 2}
_PLACES = {"十": 10, "百": 100, "千": 1000}
_DIGIT, _ANY = f"[{''.join(_DIGITS)}]", f"[{''.join(_DIGITS | _PLACES)}]"
_WHOLE = f"(?={_DIGIT}|十)(?:{_DIGIT}千零?)?+(?:{_DIGIT}百零?)?+(?:{_DIGIT}?十)?+{_DIGIT}?+(?!{_ANY})"
_NUMERAL = re.compile(f"(?:({_WHOLE})分之)?({_WHOLE})")
# Elsewhere these characters are mostly parts of words, and 一 is "a".
_STATED = re.compile(
    rf"(?:^|(?<=[是为有得剩下于：]))(?!一(?![十百千万亿])\w){_NUMERAL.pattern}(?![点又]|[边角]形|分之)"
)


def lone_numeral_in_digits(text: str) -> str:
    return _in_digits(match) if (match := _NUMERAL.fullmatch(text)) else text


def stated_numerals_in_digits(sentence: str) -> str:
    return sentence if sentence.isascii() else _STATED.sub(_in_digits, sentence)


def _in_digits(match: re.Match[str]) -> str:
    return "/".join(str(_value(part)) for part in reversed(match.groups()) if part)


def _value(numeral: str) -> int:
    total, digit, scale = 0, 0, 1
    for character in numeral:
        if place := _PLACES.get(character):
            total, digit, scale = total + (digit or 1) * place, 0, place // 10  # 三百五 is 350
        else:
            digit, scale = _DIGITS[character], 1 if character == "零" else scale
    return total + digit * scale
