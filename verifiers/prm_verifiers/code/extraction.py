"""Finds the program in a response."""

import re
import sys
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise, takewhile
from textwrap import indent

from prm_verifiers.code import assembly
from prm_verifiers.code.asides import asides_in, is_correction, is_in_doubt, is_optional
from prm_verifiers.code.syntax import flush_left, parsed
from prm_verifiers.code.unfenced import before_prose, unfenced_blocks
from prm_verifiers.fences import Block, after_thinking, fenced_blocks, lead_of

_PYTHON = re.compile(r"py(?:thon)?[\d.]*|pypy3?")
_PLAIN, _DIFFS = ("", "code"), ("diff", "patch")
_READS = re.compile(r"\binput\b|\bstdin\b|\bopen\(0|\bread\(0|\bfileinput\b")
_WRITES = re.compile(r"\bprint\b|\bstdout\b|\bwrite\(")
_COMMENT = re.compile(r"(?m)^[ \t]*+#.*")
_RETURNS = re.compile(r"(?m)^[ \t]*+(?:return|yield)\b")
_IN_PLACE_OF_THAT = re.compile(r"\W*(?:with|to|by)(?: this| the following)?\W*", re.I)
_MOST_BLOCKS = 32


def find_programs(response: str, entry_points: tuple[str, ...], stub: str) -> list[str]:
    """The last program that the response offers, and the one before it too if either may be meant.

    Without entry points the task reads stdin. `stub` is a function's head, which the response may only continue.
    """
    text = after_thinking(response.replace("\r\n", "\n").replace("\r", "\n"))
    if text is None:
        return []
    if stub and not _definition_of(entry_points).search(text) and (whole := _continued(stub, text)):
        return [whole]
    blocks = [
        replace(block, text=block.text if block.language in _DIFFS else flush_left(block.text))
        for block in fenced_blocks(text, ('"""', "'''"))[-_MOST_BLOCKS:]
        if (_PYTHON.fullmatch(block.language) or block.language in _PLAIN + _DIFFS) and block.text.strip()
    ]
    if all(block.language in _DIFFS for block in blocks):
        blocks = unfenced_blocks(text)
    programs = _offered(blocks, entry_points, text) if blocks[1:] else [block.text for block in blocks]
    if not stub:
        return programs
    return [
        code if _definition_of(entry_points).search(code) else _continued(stub, code, fenced=True) or code
        for code in programs
    ]


def _offered(blocks: list[Block], entry_points: tuple[str, ...], text: str) -> list[str]:
    asides = asides_in(blocks)
    shown = partial(_signs_in, [_definition_of(entry_points)] if entry_points else [_READS, _WRITES])
    named = (re.findall(r"\b(\w+)\.py\b", block.lead[-80:] + block.text[:80]) for block in blocks)
    own_modules = set(chain(*named)) - sys.stdlib_module_names

    def standing(block: Block) -> tuple[bool, bool]:
        return block not in asides and not assembly.is_method(block.text), block.language not in _PLAIN

    def assembled(main: Block, end: int | None = None) -> str:
        following = blocks[blocks.index(main) : end]
        code = (
            main.text
            if entry_points
            else _script(main, [block for block in blocks[:end] if block not in asides or block is main])
        )
        code = assembly.without_imports_of(_patched(code, following, asides), own_modules)
        lenders = [block.text for block in usable if block is not main and not assembly.is_method(block.text)]
        return assembly.completed(code, lenders, entry_points)

    usable = sorted((block for block in blocks if block.language not in _DIFFS), key=standing)
    *others, main = sorted(usable, key=shown)
    rivals = [block for block in others if all(shown(block)) and standing(block) == standing(main)]
    if rivals and is_in_doubt(main, lead_of(text.rpartition("```")[2])):
        return [assembled(main), assembled(rivals[-1], blocks.index(main))]
    return [assembled(main)]


def _signs_in(signs: list[re.Pattern[str]], block: Block) -> list[bool]:
    return [bool(sign.search(_COMMENT.sub("", block.text))) for sign in signs]


def _script(main: Block, blocks: list[Block]) -> str:
    """With the blocks before it that read its input, and those after it if it cannot print anything yet."""
    blocks = [block for block in blocks if block is main or (block.language == main.language and parsed(block.text))]
    place, shown = blocks.index(main), partial(_signs_in, [_READS, _WRITES])
    silent = [*takewhile(lambda block: not shown(block)[1], reversed(blocks[:place]))]
    reads_for_it = any(shown(block)[0] and assembly.builds_on(main.text, block.text) for block in silent)
    goes_on = shown(main) == [True, False] or assembly.only_defines(main.text)
    first = place - len(silent) if reads_for_it else place
    end = len(blocks) if goes_on else place + 1
    return "\n".join(block.text for block in blocks[first:end])


def _patched(code: str, blocks: list[Block], asides: set[Block]) -> str:
    """With the changes that the blocks after the first make to it."""
    for before, block in pairwise(blocks):
        if block.language in _DIFFS:
            code = assembly.with_diff(code, block.text)
        elif _IN_PLACE_OF_THAT.fullmatch(block.lead) and not is_optional(before):
            code = assembly.with_lines(code, before.text, block.text)
    return assembly.with_definitions(
        code, [block.text for block in blocks[1:] if is_correction(block) and block not in asides]
    )


def _definition_of(names: tuple[str, ...]) -> re.Pattern[str]:
    choice = "|".join(map(re.escape, names))
    assigned = rf"^(?:{choice})[ \t]*=(?!=)(?:[ \t]*lambda|(?!.*\b(?:{choice})\b))"  # but not `area = area(2)`
    return re.compile(rf"\b(?:def|class)[ \t]+(?:{choice})\b|{assigned}", re.MULTILINE)


def _continued(stub: str, text: str, fenced: bool = False) -> str | None:
    body = text.partition("```")[0].strip("\n")
    if not body.strip():
        return None
    if body[0] in " \t":
        if "```" in text and not _RETURNS.search(body):
            return None
        whole = f"{stub.rstrip()}\n{body}\n"
        if parsed(whole) or parsed(whole := before_prose(whole)):
            return whole
        last_function = whole.rfind("\ndef ", len(stub))  # a base model runs on into others until it is stopped
        return whole if last_function < 0 else whole[:last_function]
    is_other_function = re.match(r"(?:def|class) ", body) and "\nreturn " not in body
    if _RETURNS.search(body) and (fenced or "```" not in text) and not is_other_function:
        # Either all of it was written flush left, or only its first line lost its margin.
        for shifted in indent(body, "    "), f"    {body}":
            if parsed(whole := f"{stub.rstrip()}\n{shifted}\n"):
                return whole
    return None
