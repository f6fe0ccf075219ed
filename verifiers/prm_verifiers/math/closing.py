"""The answer of a response that has no marker, taken from its closing sentence."""

import re

from prm_verifiers.math import prose
from prm_verifiers.math.prose import Result

_WINDOW = 3000  # characters at the end of a response
_LONGEST_BARE_ANSWER = 200
_PLAN = (
    r"^\W*(?:next|let['’]?s|let us|let me|suppose|assume|try|check)\b"
    r"|\bwe (?:still |now |first |then )?(?:need|have) to\b"
    r"|^\W*(?:now|then|first),? (?:we )?(?:add|subtract|multiply|divide|substitute|compute|find)\b(?!.*(?:=|\bget))"
)
_DOUBT = (
    r"^\W*(?:wait|hmm)\b|\?\W*$|\b(?:not sure|(?:not|\w+n['’]t) (?:think|believe)|(?:might|could|may) be"
    r"|maybe|perhaps|possibly|so far|if the answer)\b"
)
_REFUSAL = (
    r"^\W*(?:please|sorry)\b|\b(?:cannot be (?:determined|found|solved|computed|calculated)|(?:unable|impossible) to"
    r"|not (?:enough|sufficient) information|(?:do not|don['’]t) (?:know|have enough)"
    r"|(?:can['’]?t|I cannot|I won['’]t) (?:be sure|determine|solve|provide|help|answer|assist|tell|say)"
    r"|(?:is|are) (?:wrong|incorrect|impossible)|contradiction)\b"
)
_NO_CONCLUSION = re.compile(f"{_PLAN}|{_DOUBT}|{_REFUSAL}", re.I)
_PLEASANTRY = re.compile(
    r"\W*(?:i hope|hope (?:this|that)|let me know|feel free|this (?:completes|concludes)|done\b|q\.?e\.?d"
    r"|(?:i(?:['’]m| am) \d+ ?% (?:sure|certain|confident)|confidence\W+\d+ ?%)[^\d]*$)",
    re.I,
)
_FOOTNOTE = re.compile(r"\W*(?:(?:quick |double-)?check|verification|note|to (?:verify|check|confirm))\**:", re.I)
_OBJECTION = re.compile(r"\b(?:not|contradict\w*|impossible|error|mistake|wrong)\b")
_REMARK = re.compile(f"(?:This|That|These) (?!.*{_OBJECTION.pattern})")
_OUTCOME = re.compile(
    r"\w+ (?:\w+ )?(?:leaves?|makes?(?! sense)|brings?|means?|results? in|totals?|adds? up|amounts? to|costs?)\b"
)
_EXPLANATION = re.compile(r"\s*([^\n]{1,200})\n\W*(?:explanation|reason(?:ing)?|here['’]s (?:how|why))\**:", re.I)
_ITEM_NUMBER = re.compile(r"^\d\d?[.)] +(?=\**[A-Z])")
_LOOKS_FINISHED = re.compile(r"(?:(?<!\.)[.!。！]|\\[\])]|\$|\*\*|\\end\{\w+\*?\})[\s*\"')]*\Z")


def closing_result(text: str, problem: str, finished: bool, words: bool) -> Result:
    """Unless the text is known to be `finished`, it has to look so."""
    ending = [sentence for sentence in prose.sentences(text[-_WINDOW:]) if not _PLEASANTRY.match(sentence)]
    while len(ending) > 1 and _FOOTNOTE.match(ending[-1]) and not _OBJECTION.search(ending[-1]):
        ending.pop()
    ending = ending[-2:]
    if not ending or _NO_CONCLUSION.search(last := ending[-1]):
        return Result()
    last = _ITEM_NUMBER.sub("", last)
    found = prose.values(last)
    alone = len(ending) == 1 and len(last) < _LONGEST_BARE_ANSWER
    bare = alone and (len(last.split()) <= 2 if words else len(found) == 1 and not found[0].before)
    if not (finished or bare or _LOOKS_FINISHED.search(text[-40:])):
        return Result()
    if words:
        return Result((prose.stated_words(last),))
    result = prose.result_of(last, problem)
    if _states_a_value(last):
        return result
    if opening := _explained(text, problem):
        return opening
    if _REMARK.match(last) and _states_a_value(ending[0]) and not _NO_CONCLUSION.search(ending[0]):
        earlier = prose.result_of(ending[0], problem)
        is_news = not prose.numbers(" ".join(result.answers)) <= prose.numbers(problem) and not _repeats(last, earlier)
        return prose.either(earlier.answers, result.answers) if is_news and _OUTCOME.match(last) else earlier
    return result


def _states_a_value(sentence: str) -> bool:
    return any(value.is_stated for value in prose.values(sentence))


def _explained(text: str, problem: str) -> Result | None:
    """An answer that opens the text, ahead of its explanation."""
    opening = _EXPLANATION.match(text)
    if not opening or _NO_CONCLUSION.search(opening[1]):
        return None
    result = prose.result_of(opening[1], problem)
    return result if len(result.answers) == 1 and len(prose.values(opening[1])) == 1 else None


def _repeats(sentence: str, result: Result) -> bool:
    return bool(result.final_numbers & prose.numbers(sentence))
