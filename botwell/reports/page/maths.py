"""Finds the formulas in a text and turns them into MathML. One that would lose a character stays as typed."""

import html
import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element

# Code comes first, so that nothing inside it is taken for a formula. Single dollars follow Pandoc's rule, made
# stricter, so that prices and shell variables stay text. With spaces inside them, they need a sign of maths.
_CODE_OR_FORMULA = re.compile(
    r"""
      ^[ \t]*(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+) .*? (?:^[ \t]*(?P=fence)|\Z)
    | (?<!`) (?P<ticks>`++) [^\n]{1,1000}? (?P=ticks)
    | (?<!\\) (?:
          \$\$ (?P<dollars>[^$`]{1,2000}+) \$\$
        | \\\[ (?P<brackets>(?:[^\\`]|\\[^\[\]`]){1,2000}+) \\\]
        | \\\( (?P<parentheses>(?:[^\\`]|\\[^()`]){1,1000}+) \\\)
        | (?<![0-9A-Za-z$]) \$ (?![\s.,;)]) (?P<dollar>(?:[^$\n`\\]|\\[^\n]){1,300}+)
          (?<![\s("'/]) \$ (?![0-9A-Za-z_{(])
        | (?<![0-9A-Za-z$]) (?<!\d[ ]) \$ (?=[ ] (?:[A-Za-z][ ]\$ | [^$\n]{0,300}[\\^_=(]))
          (?P<padded>[^$\n`]{3,300}+) (?<=[ ]) \$ (?![0-9A-Za-z_{(])
    )
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_COMMAND = re.compile(
    r"\\(?:begin\{array\}\{[^}]*\}|(?:begin|end|color|textcolor|hspace)\{[^}]*\}|[A-Za-z]+)"
)
# These define macros, whose expansion has no bound, or hide what they are given.
_REFUSED = re.compile(r"\\(?:[a-z]*(?:command|environment|phantom|def)|let|DeclareMathOperator)\b")
# The attributes that are kept: no link, style or colour.
_DRAWING = re.compile(
    "accent(under)?|columnalign|display(style)?|fence|form|linebreak|linethickness|[lr]space|mathvariant"
    "|m(ax|in)size|movablelimits|notation|stretchy|width"
)

# A string, or a formula as {"source": ..., "mathml": [tag, attributes, text or children]}.
Part = str | dict[str, Any]


def with_formulas(text: str) -> list[Part]:
    """The strings and the formulas' sources, joined, are the text exactly."""
    parts: list[Part] = []
    start = 0
    for found in _CODE_OR_FORMULA.finditer(text) if "$" in text or "\\" in text else ():
        block = found["dollars"] or found["brackets"]
        inline = found["parentheses"] or found["dollar"] or found["padded"]
        if (latex := block or inline) and (mathml := _mathml(latex, "block" if block else "inline")):
            parts += [text[start : found.start()], {"source": found[0], "mathml": mathml}]
            start = found.end()
    return [*parts, text[start:]]


@lru_cache(maxsize=10_000)
def _mathml(latex: str, display: str) -> list[Any] | None:
    from latex2mathml.converter import convert_to_element

    if _REFUSED.search(latex):
        return None
    # A model that writes 50% means no comment, and the converter knows `aligned` only by its other name.
    spelt = re.sub(r"(?<!\\)%", r"\\%", latex).replace("{aligned}", "{align*}")
    try:
        root = convert_to_element(spelt, display=display)
        tree = _tree(root)
    except Exception:  # its errors have no common base
        return None
    shown = html.unescape("".join(root.itertext()))
    is_whole = "\\" not in shown and not _characters(_COMMAND.sub("", latex)) - _characters(shown)
    return tree if is_whole and shown.strip() else None


def _tree(element: Element) -> list[Any]:
    attributes = {name: value for name, value in element.items() if _DRAWING.fullmatch(name)}
    return [element.tag, attributes, list(map(_tree, element)) or html.unescape(element.text or "")]


def _characters(text: str) -> Counter[str]:
    return Counter(filter(str.isalnum, unicodedata.normalize("NFKC", text)))
