"""Find the answer that a response commits to. The reference's value plays no part in this."""

import re
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from prm_verifiers.fences import after_thinking
from prm_verifiers.math import prose
from prm_verifiers.math.afterthoughts import RETRACTION, reconsidered
from prm_verifiers.math.boxes import Box, find_boxes, last_group, since_last_correction, without_denied
from prm_verifiers.math.closing import closing_result
from prm_verifiers.math.prose import Result
from prm_verifiers.math.spoken import in_symbols
from prm_verifiers.math.tidying import tidied

_MOST_MARKERS = 8
_WINDOW = 3000  # characters that are read after a marker
_MARKER = re.compile(
    r"""(?P<tag><answer>)
    | (?P<json>["'](?:final[_ ]?)?answer["']\s*:\s*)
    | (?P<hashes>\#\#\#\#[ \t]*+(?=[-−$\\\d(.]|[^\n]{1,40}\s*\Z)
        (?!\d+[.)][ ]+[*A-Z]|[\d.]+[ ]+[*A-Z][^\n]*\n|[^\n]{0,12}answer)  # not a Markdown heading
        | (?<=\n)A:(?=[^\n]+\s*\Z))
    | answers?(?:[ ]to[ ][^.\n]{1,60}?)?[*_]*(?:,?[ ](?:therefore|then|thus),?)?
      (?:[ ](?:is|are|(?:would|should|must|will)[ ]be|equals)\b(?!n)[*_ ]*:?|[ ]?[:：=]
        |(?:(?<=final[ ]answer)|(?<=\#[ ]answer))[*_ ]*\n)
    | (?:(?:actually|wait|no,|sorry|oops|correction)[,:]?[ ](?:it[ ]is|it's|(?:it|that)[ ]should[ ]be|make[ ]that)
        | \bI[ ]meant? | it(?:[ ]is|'s)[ ]actually | correction:
      )(?=[ ][-$\\\d])
    | the[ ](?:correct|right)[ ](?:value|result|total|count|option|choice)[ ]is\b
    | 答案?[*]*(?:应该?|就)?[是为：:】][：:]?|故选[：:]?""",
    re.I | re.M | re.X,
)
# Every marker holds one of these, and they are much quicker to look for.
_CUES = (
    "answer",
    "####",
    "\na:",
    "答",
    "故选",
    "actually",
    "wait",
    "sorry",
    "oops",
    "i mean",
    "correct",
    "the right ",
    "no, ",
)
_JSON_VALUE = re.compile(r""""((?:[^"\\]|\\.)*+)"|'([^'\n]*)'|\[([^\n{}]*)\]|(-?[\d.][\d.eE+-]*)\s*[,}]""", re.S)
_SUPPOSING = re.compile(
    r"(?:\b(?:if|whether|suppose|assuming|wrong|incorrect)|(?:not|n['’]t) (?:think|sure|believe))\b[^.,:\n]{0,20}\Z"
    r"|\b(?:check|verify)(?:ing)? (?:our|the|this|my) \Z",
    re.I,
)
_ANNOUNCES = re.compile(r"\b(?:is|are|be|equals|final)\b|[是为]", re.I)
_CONDITION = re.compile(r"\b(?:if|had|otherwise|without)\b[^.\n]*\Z", re.I)
_COMMENT = re.compile(
    r"\W*(?:(?:indeed|also|thus|therefore) )?(?:correct|right|unique|valid|verified|confirmed|consistent|reasonable|"
    r"given|shown|boxed|in|an?|the same|as|based|rounded|expressed|simplified|already|independent|positive)\b",
    re.I,
)
_NUMBERED_WORKING = re.compile(r"\s*1\. (?=[^\n]*[a-z]{3}).*\n2\. ", re.S)
_BARE_NUMBER = re.compile(r" *+(-?[0-9]++)\.?\s*+")
_NEXT_QUESTION = re.compile(r"\n(?:(?:Question|Problem|Q|Human|User):|\[Question\])")


class Commitment(NamedTuple):
    """Answers offered together all have to be right. Of `ambiguous` ones, it is unclear which is meant."""

    answers: Sequence[str]
    ambiguous: bool = False
    parts: Sequence[str] = ()  # boxes that may each hold one part of the answer
    closed: bool = False  # by a brace, tag or quote, so that it cannot have been cut short
    after: str = ""  # the text that follows it


def find_commitment(
    response: str, problem: str = "", finished: bool | None = None, words: bool = False
) -> Commitment | None:
    """`words` says that the answer is expected to be words. `finished` is None when it is not known."""
    if (text := after_thinking(response)) is None:
        return None
    text, finished = tidied(text, finished)
    if not ((question := _NEXT_QUESTION.search("\n" + text)) and (own := question.string[: question.start()]).strip()):
        return _committed(text, problem, finished, words)
    # A base model answers, and goes on to invent the next question. Without a marker it may yet be at work.
    first = _committed(own, problem, None, words)
    if first and _marked(own, problem, words)[0]:
        return first
    last = _committed(text, problem, finished, words)
    return Commitment(*prose.either(first.answers, last.answers)) if first and last else first or last


def _committed(text: str, problem: str, finished: bool | None, words: bool) -> Commitment | None:
    marked, commitment = _marked(text, problem, words)
    if commitment:
        if not commitment.after:
            return commitment
        said = Result(tuple(commitment.answers), commitment.ambiguous)
        result = reconsidered(said, commitment.after, problem, finished, words)
        if result.answers[: len(said.answers)] == said.answers:  # they still stand, perhaps beside others
            return commitment._replace(answers=result.answers, ambiguous=result.ambiguous)
    elif marked or finished is False:
        return None
    else:
        result = closing_result(text, problem, bool(finished), words)
    return Commitment(*result) if result.answers else None


def _marked(text: str, problem: str, words: bool) -> tuple[bool, Commitment | None]:
    """Whether the text has a marker, and what the last one holds. A marker can also take an answer back."""
    boxes = find_boxes(text)
    tail = text[boxes[-1].end :] if boxes else text
    for marker in _last_markers(tail):
        decides, commitment = _after_marker(tail, marker, problem, words, overrides=bool(boxes))
        if decides:
            return True, commitment
    if boxes and boxes[-1].content is None:
        return True, None
    return bool(boxes), _boxed(text, without_denied(text, boxes))


def _last_markers(text: str) -> list[re.Match[str]]:
    """Last first. A phrase within an answer tag, or elsewhere in the JSON object, does not override it."""
    start = max(text.rfind('"answer":'), text.rfind("<answer>"))  # nothing before one of these matters
    if start < 0:
        lowered = text.lower()
        cues = [found for cue in _CUES if (found := lowered.find(cue)) >= 0]
        if not cues:
            return []
        # Lower-casing can lengthen a text, and a marker can start a few characters before its cue.
        start = max(0, min(cues) - 20 - len(lowered) + len(text))
    markers = deque(_MARKER.finditer(text, start), _MOST_MARKERS)
    end = text.rfind("</answer>")
    if any(marker["json"] for marker in markers):
        end = max(end, text.rfind("}"))
    return [marker for marker in reversed(markers) if marker["tag"] or marker["json"] or marker.start() > end]


def _boxed(text: str, boxes: list[Box]) -> Commitment | None:
    if not boxes:
        return None
    parts, after = since_last_correction(text, boxes), text[boxes[-1].end :][:_WINDOW]
    return Commitment(last_group(text, boxes), parts=parts, closed=True, after=after)


def _after_marker(
    text: str, marker: re.Match[str], problem: str, words: bool, overrides: bool
) -> tuple[bool, Commitment | None]:
    rest = text[marker.end() :][:_WINDOW]
    if marker["tag"] or marker["json"]:
        content = _tag_content(rest) if marker["tag"] else _json_content(rest)
        marked, inner = (
            _marked(content, problem, words) if marker["tag"] and "<answer>" not in content else (False, None)
        )
        commitment = inner if marked else Commitment([content]) if content else None
        return True, commitment and commitment._replace(closed=True)
    if not marker["hashes"] and _SUPPOSING.search(text, max(0, marker.start() - 40), marker.start()):
        return False, None
    if marker[0].endswith(("option is", "choice is")) and (overrides or not words):
        return False, None
    if overrides and "would" in marker[0] and _CONDITION.search(text, max(0, marker.start() - 200), marker.start()):
        return False, None
    if not words and (bare := _BARE_NUMBER.fullmatch(rest)):  # most responses end so
        return True, Commitment([bare[1]])
    rest = re.sub(r"^\*+(?=\s)", "", rest)  # the end of a bold marker
    if _NUMBERED_WORKING.match(rest):
        return False, None
    number = re.match(r"\s*(\d+\.)\s", rest)  # elsewhere that would open an item of a list
    sentence = number[1] if number else next(iter(prose.sentences(rest)), "")
    if not sentence:
        return not overrides and not rest.strip(), None
    if sentence.endswith("?"):
        return False, None
    after = rest[rest.index(sentence) + len(sentence) :]
    if "!" in sentence and not re.search(r"\d!|factorial", text[: marker.start()]):  # it would be in the working too
        sentence = re.sub(r"(?<=\d)!\**$", "", sentence)
    sentence = sentence if words else in_symbols(sentence, problem)
    found, goes_on = prose.values(sentence), re.search(r"\d", after)
    if len(found) == 1 and RETRACTION.match(sentence.partition(" but ")[2]):
        return True, None
    if found and not words and not found[0].before:
        result = Result(found[0].options)
    elif re.match(r"\W*(?:(?:\w+ly )?not\b|n['’]t\b|不)", sentence):
        if overrides and not found:
            return False, None
        result = Result(tuple(value.text for value in found[1:2] if re.search(r"\b(?:but|is|it['’]s)$", value.before)))
    elif words and not (overrides and _COMMENT.match(sentence)):
        result = Result((prose.stated_words(sentence),))
    elif overrides and not (found and re.fullmatch("actually|really|instead|in fact|either", found[0].before)):
        return False, None
    elif goes_on and not _ANNOUNCES.search(text, max(0, marker.start() - 8), marker.end()):
        # "Answer:" often opens the whole working.
        return False, None
    elif not (result := prose.result_of(sentence, problem)).answers:
        return (False, None) if _COMMENT.match(sentence) or goes_on else (True, Commitment([sentence]))
    return True, Commitment(*result, after=after) if result.answers else None


def _tag_content(rest: str) -> str:
    content, closed, _ = rest.partition("</answer>")
    return content.strip() if closed else ""


def _json_content(rest: str) -> str:
    """Read leniently, since models put raw LaTeX and line breaks into JSON strings."""
    match = _JSON_VALUE.match(rest)
    if not match:
        return ""
    content = match[match.lastindex or 0]
    content = re.sub(r'\\u([0-9a-fA-F]{4})|\\([\\"])|\\n(?![a-z])', _unescaped, content)
    return (content.replace('"', "") if match[3] else content).strip()


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else escape[2] or " "
