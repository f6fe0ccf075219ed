"""Find the values in a sentence, and the one that it states as its result."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from prm_verifiers.math.notation import BRACED, FOREIGN_WORD, FUNCTIONS
from prm_verifiers.math.spoken import in_digits, in_symbols
from prm_verifiers.math.units import SCALES, UNIT_WORDS, conversion, read_unit

# A dollar sign before a number and a word is money.
MATH = (
    r"\$\$.{1,2000}?\$\$|\\\[.{1,2000}?\\\]|\\\(.{1,2000}?\\\)|\\begin\{(?P<env>\w+\*?)\}.{1,2000}?\\end\{(?P=env)\}"
    r"|(?<![\\\d])\$(?!\d[\d,.]*\**[\s,.]+(?!\\)[a-zA-Z]{2,}\b)(?:\\.|[^$\n\\]){1,2000}+\$(?!\d)"
)
_SENTENCE_END = re.compile(
    rf"{MATH}|\b(?:[ap]\.m|e\.g|i\.e|sq|Mrs?|Ms|Dr|approx)\.|(?P<end>(?:[.?]|(?<![\d)}}])!)[*\"']*(?=\s|$)|[。！？।]|\n)",
    re.S,
)
_NOT_PROSE = rf"(?:{FUNCTIONS}|sqrt|cbrt|pi|infinity)\b(?! [a-z]{{2}})"
_SHORT_WORDS = "is|be|to|of|or|at|in|on|as|if|it|so|we|he|us"
_WORD = re.compile(
    rf"""{MATH} | \\[a-zA-Z]+(?:\s*{BRACED})* | [ap]\.m\.?
    | (?P<word>
        (?<![\w^])(?!{_NOT_PROSE})
        (?: \d+-[a-z]{{3,}}                                # 4-digit
          | [A-Z]&[A-Z]s?
          | (?!xyz|abc)[A-Za-z]{{3,}}(?![\d^_])
          | (?i:{_SHORT_WORDS})
          | [A-Za-z]{{2}}(?![\d^_(]|\s*[+^=]|\s*[-*/]\s*\w\b)  # but not the ab of ab + c
          | [aAI](?=[ ][a-z]{{2}}(?<!or)(?<!is)) | I(?=') | [aA](?=[ ]\**(?:\\?\$)?\d)
        )(?:['’-][a-z]{{2,}}|['’][a-z])*\b
        | {FOREIGN_WORD}
    )""",
    re.S | re.X,
)
# The 2 of "is 2 more than Ann's" is not what the verb states, and that of "2 more than 10" is only working.
_COMPARISON = re.compile(
    r"(?:\w+ )?(?:(?:more|less|fewer|greater) than|times (?:the|as|that))\b"
    r"(?P<working> (?:\$?\d|twice|half|\w+ times))?"
)
_QUALIFIER = re.compile(
    r"(?:or (?:more|less|fewer|greater|higher|lower|above|below|so)|squared|cubed|factorial)\b|以[上下]"
    f"|{'|'.join(scale for scale in SCALES if not scale.isascii())}"
)
_OPERATOR = re.compile(r"\s*(?:[=+×÷]|[-*/x]\s+\$?[\d(])")
_EDGES = " \t\r\n*_`\"'“”.,;:，。：；।"
_ALTERNATIVE = re.compile(r"(?:\bor(?: (?:maybe|possibly|perhaps|else|about|approximately))?|或者?)$")
_ADDITION = re.compile(r"(?:[a-z]+ )?and|和")
_CONSEQUENCE = re.compile(r"\b(?:so|then|therefore|thus|hence|giving|leaving|making)\b|所以|因此")
_STATES = re.compile(
    r"(?:\b(?:is|are|was|were|be|equals?|equal to|gets?|gives?(?: us)?|obtain|yields?|total of|simplifies to|"
    r"evaluates to|comes to|answer|(?:leaves?|leaving|left|ends? up)(?: \w+)? with)"
    r"(?: (?:indeed|exactly|just|only|simply|therefore|thus|still|also"
    r"|approximately|about))*"
    r"|[是为得剩]|剩下|等于)$"
)
_CIRCUMSTANCE = re.compile(
    r"\b(?:in|over|for|after|before|during|within|per|each|every|on|at|by|from|with|when|if|of|the|all|than|step|"
    r"between|into|among|since|because|as|where|given|adding|subtracting|multiplying|dividing)$"
)
_DENIAL = re.compile(
    r"(?:\b(?:not|never|cannot|neither|nor)|n['’]t)(?: (?:be|equal|to|exactly|have|get))*$|\b(?:at least"
    r"|at most|more than|"
    r"less than|greater than|fewer than|between|except|but|instead of|rather than)$|不是|不等于|不为|\bне$"
)
_CITATION = re.compile(
    r"\b(?:(?:shown|seen|found|computed|calculated|derived|stated|as) (?:above )?in|from|see|using|by) "
    r"(?:step|equation|part|case|figure|table|lemma)$"
)
_PLACE = re.compile(r"(?:at|when|with|using|substituting) \W*[a-z] ?=")
_RIVAL = re.compile(
    r"\brounds? (?:up|down) to$|\b(?:and|while|whereas) (?:the |his |her )?"
    r"(?!total|sum|answer|result|(?:s?he|they|it|that|this|there|so|thus|hence)\b)[\w'’]+ (?:is|are)$"
)
_REASON = re.compile(r"\b(?:because|since)\b")
_WINNER = re.compile(r"(?:\w+, )?([A-Z][a-z]+)(?<!It)(?<!That)(?<!This) (?:is|was) the (?:\w+est|most|least|winner)\b")
_NAMED = re.compile(r"(?:(?<=\boption )\(?[A-E]\b\)?|(?<=has )no (?:real )?solutions?)(?=[.*]*$)")
_ASIDE = re.compile(
    r"(?<!and )\b(?:which|because|since|when|where|occur\w*|achieved|attained|"
    r"reached|obtained|corresponding|with equality|assuming|given|if)\b"
)


class Value(NamedTuple):
    options: tuple[str, ...]  # several when joined by "or"
    before: str  # the words since the last value, in lower case
    bold: bool

    @property
    def text(self) -> str:
        return " or ".join(self.options)

    @property
    def is_stated(self) -> bool:
        return bool(_STATES.search(self.before)) or "=" in self.text


class Result(NamedTuple):
    answers: tuple[str, ...] = ()
    ambiguous: bool = False  # the wording does not single one out; otherwise they are offered together

    @property
    def final_numbers(self) -> set[str]:
        """Those of each answer's last side, so not those of its working."""
        return numbers(" ".join(answer.rpartition("=")[2] for answer in self.answers))


def either(first: Sequence[str], second: Sequence[str]) -> Result:
    """It is unclear which is meant. The answers of each may together be one of several parts."""
    return Result(tuple(dict.fromkeys((*first, *second, ", ".join(first), ", ".join(second)))), ambiguous=True)


def sentences(text: str) -> list[str]:
    """A line that ends with a colon or a verb runs on into what it announces."""
    found, start = [], 0
    for match in _SENTENCE_END.finditer(text):
        sentence = text[start : match.end()]
        if match["end"] and not re.search(r"(?:[:：]|\bis|\bare|^\s*\d+\.)[\s*]*\Z", sentence[-40:]):
            found.append(sentence)
            start = match.end()
    return [sentence.strip() for sentence in (*found, text[start:]) if sentence.strip(_EDGES + "-#")]


@lru_cache(1024)  # a problem's rollouts often end alike
def values(sentence: str) -> Sequence[Value]:
    """The stretches between words, with their units. Values joined by "and" or "or" become one."""
    sentence = re.sub(r"负(?=\s*\d)", "-", sentence)
    words = [match for match in _WORD.finditer(sentence) if match["word"]]
    found: list[Value] = []
    before: list[str] = []
    start = 0
    for word in [*words, None]:
        end = word.start() if word else len(sentence)
        raw = sentence[start:end]
        if text := _trimmed(raw):
            unit = "" if raw.rstrip("* ")[-1] in ",.;:(/" else _unit(sentence[end : end + 60])
            text += f"\\text{{ {unit}}}" if unit else ""
            lead = " ".join(before).lower()
            if comparison := _COMPARISON.match(sentence, end):
                lead += " not" if comparison["working"] else " than"
            follows_a_unit = unit and lead in UNIT_WORDS and raw.strip().isdigit()
            is_finer = follows_a_unit and (conversion(read_unit(lead), read_unit(unit)) or 0) > 1
            if found and _ALTERNATIVE.search(lead) and len(before) < 6:
                found[-1] = found[-1]._replace(options=(*found[-1].options, text))
            elif found and (_ADDITION.fullmatch(lead) or (len(before) == 1 and (raw[0] == "," or is_finer))):
                found[-1] = found[-1]._replace(options=(f"{found[-1].text}, {text}",))
            else:
                if found and len(before) < 4 and _OPERATOR.match(raw):  # 3 red + 4 blue = 7 is one calculation
                    lead = found.pop().before
                    text = "=" + text.rpartition("=")[2] if "=" in text else "… " + text
                position = start + len(raw) - len(raw.lstrip(_EDGES))
                found.append(Value((text,), lead, sentence.count("**", 0, position) % 2 == 1))
            before = []
        if word:
            before.append(word[0])
            start = word.end()
    return found


def result_of(sentence: str, problem: str) -> Result:
    """A number word is read where the digits beside it only repeat the problem."""
    given = numbers(problem)
    found = values(in_symbols(sentence, problem))
    result = _chosen(found, given)
    is_settled = any(value.is_stated for value in found) or not numbers(" ".join(result.answers)) <= given
    if is_settled or (spelt := in_digits(sentence)) == sentence:
        return result
    other = _chosen(values(in_symbols(spelt, problem)), numbers(in_digits(problem)))
    if not found:
        return other
    is_news = not numbers(" ".join(other.answers)) <= numbers(in_digits(problem)) | {"1"}  # "one" is often a pronoun
    return either(result.answers, other.answers) if is_news else result


def numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+(?:\.\d+)?", text.replace(",", "")))


def _chosen(found: Sequence[Value], given: set[str]) -> Result:
    consequences = [i for i, value in enumerate(found) if _CONSEQUENCE.search(value.before)]
    if consequences and any(value.is_stated for value in found[consequences[-1] :]):
        found = found[consequences[-1] :]
    found = [value for value in found if not (_DENIAL.search(value.before) or _CITATION.search(value.before))]
    candidates = found
    stated = [i for i, value in enumerate(found) if value.is_stated and not _ASIDE.search(value.before)]
    if stated:  # what follows "which" or "when" only comments on the result
        asides = [i for i, value in enumerate(found) if i > stated[0] and _ASIDE.search(value.before)]
        found = found[: asides[0]] if asides else found
    preferences: tuple[Callable[[Value], object], ...] = (
        lambda value: value.bold,
        lambda value: re.search(r"\d|\\pi", value.text) or value.is_stated,
        lambda value: value.is_stated,
        lambda value: value.is_stated or not _CIRCUMSTANCE.search(value.before),
        lambda value: value.is_stated or re.sub(r"\\text.*|[^\d.]", "", value.text) not in given,
    )
    for prefers in preferences:
        found = [value for value in found if prefers(value)] or found
    texts = tuple(dict.fromkeys(value.text for value in found))
    if len(texts) > 1 and not found[-1].is_stated:
        return Result(texts, ambiguous=True)
    rivals = tuple(dict.fromkeys(value.text for value in candidates))
    if len(rivals) > 1 and _is_contested(found[-1], candidates, given):
        return Result(rivals, ambiguous=True)
    return Result(found[-1].options if found else ())


def _is_contested(chosen: Value, found: Sequence[Value], given: set[str]) -> bool:
    """A "when x = 2" or a "because" may only comment on the result, and a later rounding or clause may be it."""
    is_place = _PLACE.match(f"{chosen.before.rpartition(' ')[2]} {chosen.text}")
    has_sequel = any(
        _CONSEQUENCE.search(value.before) and not numbers(value.text) <= given | numbers(chosen.text)
        for value in found[found.index(chosen) + 1 :]
    )
    is_reason = _REASON.search(chosen.before) and chosen is not found[0]
    return not chosen.bold and bool(is_place or has_sequel or is_reason or _RIVAL.search(found[-1].before))


def stated_words(sentence: str) -> str:
    """The words or the option that a sentence gives, without the reason for them."""
    sentence = sentence.replace("**", "")
    if (named := _NAMED.search(sentence)) and not re.search(
        r"n['’]t\b|\b(?:not|or|and|because|since|unlike|than|[Yy]es|No)\b", sentence
    ):
        return named[0]
    claim = re.split(r",? \(?(?:because|since|which|as)\b", sentence)[0].strip()
    if re.match(r"\W*(?:(?i:yes|no)\b|[A-J][.):])", claim):
        return claim
    if (winner := _WINNER.match(claim)) and not re.search(r"\b(?:is|was)\b", claim[winner.end() :]):
        return winner[1]
    return re.split(r"\b(?:is|are|be|was)\b:?(?! not\b)", claim)[-1].strip()


def _trimmed(raw: str) -> str:
    text = re.sub(r"(?<![\w)])\*\*|\*\*(?![\w(])", "", raw).rstrip(_EDGES + "(-–—/+")
    text = re.sub(r"^(?:[\s*_`\"'“”,;:，。：；)]|\.(?!\d)|[-–—] )+", "", text)
    text = re.sub(r"(?<=[\d$%]) \([^()]*\)?$|(?<=\\\)) \([^()]*\)?$", "", text)  # 42 (6 × 7)
    text = re.sub(r"^\((?=[^()\]]*$)", "", text)  # an aside that closes after its next word
    if text.count(")") > text.count("(") + text.count("[") and not text.endswith("\\)"):
        text = text.removesuffix(")")
    return text if re.search(r"[^\W_]|∞|∅", text) else ""


def _unit(following: str) -> str:
    """Or the words that change a number's meaning, as "or more" does."""
    if qualifier := _QUALIFIER.match(following):
        return qualifier[0]
    kept: list[str] = []
    for word in re.sub(r"[^A-Za-z /].*", "", following, flags=re.S).replace("/", " per ").split():
        known = word.lower() in UNIT_WORDS or word.lower() in (*SCALES, "square", "cubic", "am", "pm")
        if word == "in" or not (known or (kept and word in ("per", "squared", "cubed"))):
            break
        kept.append(word)
    return " ".join(kept)
