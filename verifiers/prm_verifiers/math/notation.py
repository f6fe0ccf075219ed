"""Rewrite the many ways of typing an answer into one notation.

Afterwards signs are single Unicode characters, layout is gone, and each word stands in ‹ ›, which keeps it
apart from a product of variables.
"""

import re
import unicodedata

from prm_verifiers.math.units import UNIT_WORDS

BRACED = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
CIRCULAR = "sin|cos|tan|cot|sec|csc"
FUNCTIONS = f"arcsin|arccos|arctan|arccot|sinh|cosh|tanh|{CIRCULAR}|exp|log|ln|lg|max|min|gcd|lcm|cis|conj|det"
# Chinese, Japanese, Korean, Thai, Telugu, Bengali, Devanagari, Arabic and Cyrillic, without their digits.
_SCRIPTS = (
    "\u4e00-\u9fff\u3041-\u30fc\uac00-\ud7a3\u0e01-\u0e4e\u0c00-\u0c63"
    "\u0980-\u09e3\u0900-\u0963\u0621-\u0652\u0400-\u04ff"
)
_ACCENTED = "À-ÖØ-öø-ɏ\u1e00-\u1eff"
FOREIGN_WORD = f"[{_SCRIPTS}]+|(?<![a-zA-Z])[a-zA-Z]*+[{_ACCENTED}][a-zA-Z{_ACCENTED}]*"

_GREEK = "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_SIGNS = {
    "": "left right big Big bigg Bigg bigl bigr Bigl Bigr biggl biggr displaystyle textstyle rm bf it limits "
    "large Large small angle triangle vec overrightarrow boxed fbox",
    " ": "quad qquad space enspace thinspace",
    "*": "cdot times ast",
    "/": "div",
    "±": "pm",
    "∓": "mp",
    "≤": "le leq leqslant",
    "≥": "ge geq geqslant",
    "<": "lt",
    ">": "gt",
    "≠": "ne neq",
    "≈": "approx",
    "=": "equiv",
    "∈": "in",
    "∪": "cup",
    "∩": "cap",
    "∖": "setminus backslash smallsetminus",
    "∞": "infty",
    "∅": "emptyset varnothing",
    "°": "circ degree",
    "|": "vert lvert rvert mid",
    "(": "langle",
    ")": "rangle",
    "[": "lbrack",
    "]": "rbrack",
    "\\{": "lbrace",
    "\\}": "rbrace",
    "⌊": "lfloor",
    "⌋": "rfloor",
    "⌈": "lceil",
    "⌉": "rceil",
    "…": "ldots cdots dots",
    "l": "ell",
    "φ": "varphi",
    "ε": "varepsilon",
    "£": "pounds",
    "€": "euro",
    " ‹or› ": "lor vee",
    " ‹and› ": "land wedge",
    "\\frac ": "dfrac tfrac cfrac",
    "\\binom ": "dbinom tbinom",
}
_COMMANDS = {name: sign for sign, names in _SIGNS.items() for name in names.split()}
for _name in _GREEK.split():
    _COMMANDS[_name] = unicodedata.lookup(f"GREEK SMALL LETTER {_name.replace('lambda', 'lamda').upper()}")
    _COMMANDS[_name.title()] = _COMMANDS[_name].upper()

_CHARACTERS = str.maketrans(
    dict(zip("−–—‐×·⋅∙∗÷⁄∕⩽⩾≦≧、。º˚~⟨⟩", "----*****///≤≥≤≥,.°° ()", strict=True))
    | {"√": "\\sqrt ", "∛": "\\root{3}", "∜": "\\root{4}", "ℝ": "\\mathbb{R}", "\u200b": "", "‹": "<", "›": ">"}
    # What is left of \frac, \boxed, \text or \right after passing through a JSON or Python string.
    | {"\f": "\\f", "\b": "\\b"}
)
_SUPERSCRIPTS = re.compile("[⁰¹²³⁴-⁹⁺⁻ⁿ]+")
_SUBSCRIPTS = re.compile("[₀-₉]+")
_CIRCLED = re.compile("([①-⑨])[ ,，、]*")  # they number statements, so ①③ is not 13
# (1)(3) names statements, where (3)(2) is a product.
_STATEMENTS = re.compile("".join(rf"(?:\({n}\) ?)?" for n in range(1, 5)))
_PAIR_WITH_SEMICOLON = re.compile(r" *(?:\\left)?[(\[][^;()]*;[^;()]*[)\]] *")
_DECIMAL_COMMA = re.compile(r"(?<=\d)(?:,|\{,\})(?=\d)")
_VULGAR = re.compile("[¼-¾⅐-⅞]")
_TEXT = re.compile(rf"\\(?:text(?:bf|it|rm|sf|tt|normal|up)?|mbox|hbox|mathrm|operatorname|emph)\s*({BRACED})")
_STYLE = re.compile(rf"\\(?:math(?:bf|it|sf|tt)|boldsymbol|bm|underline|boxed|fbox)\s*({BRACED})")
_LETTERS = re.compile(
    rf"\\(?:begin|end|mathbb)\s*\{{\w+\*?\}}|\\[a-zA-Z]+|‹[^›]*›|{FOREIGN_WORD}|[a-zA-Z]+(?:'[a-z]+)?"
)
_FUNCTION = re.compile(f"{FUNCTIONS}|sqrt")
_BARE_NAMES = {"pi": "π", "inf": "∞", "infinity": "∞", "oo": "∞", "cbrt": "\\root{3}"}
_SHORT_WORDS = {"or", "no", "is", "to", "of", "if", "yes", "true", "false"}
_CONJUNCTIONS = {"或": "or", "或者": "or", "和": "and", "且": "and", "与": "and"}
_PLAIN = r"[\d.,]+(?:[eE][-+]?\d+| *(?:[*x]|\\times|\\cdot) *10\^\{?[-+]?\d+\}?)?"  # a number that a unit may follow

_LAYOUT = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\t(?=ext|imes|frac|an\b|heta)", r"\\t"),
        (r"\r(?=ight)", r"\\r"),
        (r"^\\\\(?=[a-z]{2})", r"\\"),
        (r"\\\\(?:\[[\d.]+\w\w\])?", " ⏎ "),
        (r"\\\$", "¤"),
        (r"^\$(?=\s*-?[\d.][^$]*$)", "¤"),
        (r"\*\*(?=.*\*\*)(?<![\w)]\*\*)(.+?)\*\*", r"\1"),
        (r"\$|\\[()\[\]]|`|\\(?:left|right)\.|\\(?:color|textcolor|hspace|phantom|tag)\*?\{[^{}]*\}", " "),
        (r"\\(?:begin|end)\{(?:align|aligned|equation|gather|gathered|cases)\*?\}", " "),
        (r"(?<=\d)(?:\{,\}|,\s*\\!|\\,|\\ )\s*(?=\d{3}(?!\d))", ""),
        (r"(?<![_^])\{([:.=])\}", r"\1"),
        (r"^ *0x([\dA-Fa-f]+) *$", r"\\text{\1}_{16}"),
        (r"\bnp\.(?=[a-z]{2})", ""),
        (r"(?:(\\(?:operatorname|mathrm|text) ?\{)|\\|\b)(arc)?tg\b(?(1)\})", r"\\\2tan "),
        (r"(?:(\\(?:operatorname|mathrm|text) ?\{)|\\|\b)(arc)?ctg\b(?(1)\})", r"\\\2cot "),
        (r"^ *0b([01]+) *$", r"\1_2"),
        (r"\\[bx]?cancel" + BRACED, " "),
        (r"\\[,;:> ]|\\$", " "),
        (rf"^( *-?{_PLAIN}) +(k?(?:[NJWV]|Pa)|K|[kMG]?Hz) *$", r"\1\\text{ \2}"),
        (r"\\!|\\(?=\d)", ""),
        (r"\\%", "%"),
        (r"\\angle(?=[A-Z])", ""),
    ]
]
_SHORTHAND = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\^\s*(?:°|\{\s*(?:°|o)\s*\})", "°"),
        (r"\*\*", "^"),
        (r"(\d+)° ?([\d.]+) ?(?:'|′|\^\{?\\prime\}?)(?: ?([\d.]+) ?(?:''|′′|\"))?", r"(\1+\2/60+0\3/3600)°"),
        (r"(?<=\d)([eE])\{([+-]\d+)\}", r"\1\2"),
        (r"(?:\{\}|^)\^\{?(\d+)\}? ?/ ?_\{?(\d+)\}?", r"\\frac{\1}{\2}"),
        (r"^(?!C\(\d+, ?\d+\))[A-Z]'? ?(?=\([^()]+,[^()]+\)$)", ""),  # the point A(1, 2)
        (r"^‹负› ", "-"),
        (r"^(\d+),? ?(?:‹with› (?:‹?a›? )?)?‹?(?:[Rr]emainder|[Rr])›? ?(?:‹of› )?(\d+)$", r"(\1, \2)"),
        (r"(?<=\d)(?: [xX] (?=\d)|[xX](?=10\^))", "*"),
        (r"^\]([^\[\]]+)", r"(\1"),
        (r"\[$", ")"),
        (r"\bC(?:_\{?(\d+)\}?\^(?:\{(\d+)\}|(\d))|\((\d+), ?(\d+)\))", r"\\binom{\1\4}{\2\3\5}"),
        (r"<=", "≤"),
        (r">=", "≥"),
        (r"\+/-", "±"),
        (r"\\mathbb\s*\{?R\}?|^(?:‹all› )?(?:‹the› )?(?:‹reals›|‹real› ‹numbers›)", "(-∞,∞)"),
        (r"^(\(-∞,∞\).{,2}‹except›.*?),? ‹(?:and|or)› (?:[a-z] ?= ?)?", r"\1, "),
        (r"^\(-∞,∞\),? ‹except›(?: ‹for›)? (?:[a-z] ?= ?)?([^‹=]+)$", r"(-∞,∞)∖\\{\1\\}"),
        (r"(?<=[)\]])\s*U\s*(?=[(\[])", "∪"),
        (r"\\(frac|binom)\s*(\d)\s*(\d)", r"\\\1{\2}{\3}"),
        (r"\\log\s*_\s*(\d+(?=[\s(])|\d)", r"\\log_{\1}"),
        (r"\\sqrt\s*\[([^\[\]]+)\]", r"\\root{\1}"),
        (r"\{([^{}]+)\\over(?![a-z])([^{}]+)\}|^([^{}]+)\\over(?![a-z])([^{}]+)$", r"\\frac{\1\3}{\2\4}"),
        (r"\{([^{}]+)\\choose([^{}]+)\}|^([^{}]+)\\choose([^{}]+)$", r"\\binom{\1\3}{\2\4}"),
        (r"(?<![\d.^_/])(\d+) +(\d+) ?/ ?(\d+)(?![\d.^])", r"\1\\frac{\2}{\3}"),
        (r"(?:(?<=^\d)|(?<=^\d\d)|(?<=[^\d^_.]\d)|(?<=[^\d^_.]\d\d)|(?<=\d{3})) (?=\d{3}(?!\d))", ""),
        (r"\\dot\s*\{?(\d)\}?(?:(\d*)\\dot\s*\{?(\d)\}?)?", r"\\overline{\1\2\3}"),
        (r"\\(?:bar|overline)\s*(?:\{(\d+)\}|(\d))", r"\\overline{\1\2}"),
        (r"\\overline\s*\{([A-Z]{2})\}", r"\1"),
        (r"\\(?:bar|overline)\s*\{([^{}]*[\d+-] ?i[^{}]*|[zw])\}", r"\\conj(\1)"),
        (r"\\begin\{vmatrix\}(.*?)\\end\{vmatrix\}", r"\\det\\begin{pmatrix}\1\\end{pmatrix}"),
        (r"[(\[]?\s*\\begin\{array\}\s*\{[lcr| ]*\}|[(\[]\s*\\begin\{matrix\}|\\begin\{[pbB]?(?:small)?matrix\}", "⟦"),
        (r"(?:⏎\s*)?(?:\\end\{(?:array|matrix)\}\s*[)\]]?|\\end\{[pbB]?(?:small)?matrix\})", "⟧"),
    ]
]


def normalise(text: str) -> str:
    if not text.isascii():
        text = _SUPERSCRIPTS.sub(lambda match: "^{" + match[0] + "}", text)
        text = _SUBSCRIPTS.sub(lambda match: "_{" + match[0] + "}", text)
        text = _CIRCLED.sub(r"\1, ", text)
        text = _VULGAR.sub(lambda match: "\\frac{" + _plain(match[0]).replace("/", "}{") + "}", text)
    text = _plain(text).strip(" \n")
    if text.isdigit():
        return text
    for pattern, replacement in _LAYOUT:
        text = pattern.sub(replacement, text)
    if _PAIR_WITH_SEMICOLON.fullmatch(text):
        text = _DECIMAL_COMMA.sub(".", text)
    for _ in range(3):  # styles nest
        text = _TEXT.sub(_text, _STYLE.sub(lambda match: match[1][1:-1], text))
    text = " ".join(_LETTERS.sub(_letters, text).split())
    for pattern, replacement in _SHORTHAND:
        text = pattern.sub(replacement, text)
    text = text.lstrip(" ,;:⏎").rstrip(" .,;:⏎")
    if "⟦" not in text:
        text = re.sub(r"[ ,]*⏎ *", ", ", text.replace("&", ""))
    while re.fullmatch(BRACED, text) and "," not in text:
        text = text[1:-1].strip()
    return re.sub(r"\) ?\(", "),(", text) if _STATEMENTS.fullmatch(text) else text


def literal(text: str) -> str:
    """Normalised text, reduced to what must match for two answers to be written alike."""
    return re.sub(r"[‹›]|(?<!\d) | (?!\d)", "", re.sub(r"([_^])\{(\w)\}", r"\1\2", text))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text.translate(_CHARACTERS)).translate(_CHARACTERS)


def _text(match: re.Match[str]) -> str:
    """In \\text every run of letters is a word, but for upright constants, functions and digits past 9."""
    content = match[1][1:-1]
    if content in ("e", "i") or re.fullmatch(r"(?=.*\d)[\dA-F]+", content):
        return content

    def word(letters: re.Match[str]) -> str:
        run = letters[0]
        is_function = _FUNCTION.fullmatch(content) and content not in UNIT_WORDS
        return run if run[0] in "\\‹" or is_function or not run.isascii() or run == "infinity" else f"‹{run}›"

    return _LETTERS.sub(word, content)


def _letters(match: re.Match[str]) -> str:
    run = match[0]
    if run[0] == "\\":
        return _COMMANDS.get(run[1:], run)
    if run[0] == "‹":
        return run
    if not run.isascii():
        return f" ‹{_CONJUNCTIONS.get(run, run)}› "
    before, after = match.string[: match.start()].rstrip(), match.string[match.end() :]
    if (
        run.lower() in UNIT_WORDS
        and (before[-1:].isdigit() or (before.endswith("π") and run.endswith("m")))
        and re.match(r"\s*(?:$|[.,/]|\^\{?[23]\}?\s*$|[a-z]{2})", after)
    ):
        # One letter is a unit only after a plain number and a space: "7 m", but not "7m" or "n + 7 m".
        alone = re.fullmatch(rf"(?:[^a-zA-Z]*= *)?-?{_PLAIN} +", match.string[: match.start()])
        if len(run) > 1 or alone:
            return f"‹{run}›"
    if _FUNCTION.fullmatch(run):
        return f"\\{run} "
    if run.lower() in _BARE_NAMES:
        return _BARE_NAMES[run.lower()]
    return f"‹{run}›" if run.lower() in _SHORT_WORDS or _is_wordlike(run) else run


def _is_wordlike(run: str) -> bool:
    """Words have vowels. Variables that are multiplied are capitals, or neighbours in the alphabet."""
    letters = run.lower()
    neighbours = len(set(letters)) == len(letters) and ord(max(letters)) - ord(min(letters)) <= len(letters)
    return len(run) > 2 and run[1:].islower() and bool(re.search("[aeiouy]", letters)) and not neighbours
