"""Numbers as much of Europe and South America writes them: 1.250,5 for 1,250.5."""

import re

_NUMBER = re.compile(r"(?<![\d.,])(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:(?:,|\{,\})\d+)?(?![.,]?\d)")
_NEVER_ENGLISH = re.compile(r"\{,\}(?!\d{3}(?!\d))|\.\d{3}[.,]\d|\d,\d\d\W*€|^\D*0,\d\d")
_WORD = re.compile(r"(?<![\\\w])[a-zà-öø-ɏ\u0400-\u04ff]{3,}", re.I)
_ENGLISH = re.compile(r"\b(?:the|is|are|of|and|to|has|have|we|it|he|she|each|answer|total|therefore|thus)\b", re.I)
_ENDING, _FEWEST_WORDS = 1000, 3  # characters and words, to tell a language by


def in_english_notation(answer: str) -> str:
    """Only a lone number is rewritten, since elsewhere a comma may separate."""
    numbers = [] if answer.isdigit() else _NUMBER.findall(answer)
    if len(numbers) != 1 or re.search(r"(?<!\\)[(\[]", answer):
        return answer
    return answer.replace(numbers[0], re.sub(r"\{?,\}?", ".", numbers[0].replace(".", "")))


def is_continental(answer: str, response: str) -> bool:
    """By the answer's form, or by the language of the response's ending."""
    text = response[-_ENDING:]
    return bool(_NEVER_ENGLISH.search(answer)) or (
        not _ENGLISH.search(text) and len(_WORD.findall(text)) >= _FEWEST_WORDS
    )
