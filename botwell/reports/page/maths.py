"""Finds the formulas in a text and turns them into MathML.

Only what is known to be drawn rightly is typeset. The rest stays as typed, which is ugly but never wrong.
"""

import html
import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element

# Code comes first, so that nothing inside it is taken for a formula. Single dollars follow Pandoc's rule, made
# stricter, so that prices and shell variables stay text. With spaces inside them, they need a sign of maths.
# A bracket straight after a quote, a slash or a word belongs to a regular expression.
_CODE_OR_FORMULA = re.compile(
    r"""
      ^[ \t]*(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+) .*? (?:^[ \t]*(?P=fence)|\Z)
    | (?<!`) (?P<ticks>`++) [^\n]{1,1000}? (?P=ticks)
    | \${3,}+ | (?<=\|) \$++ (?=\|) | (?<=\|[ ]) \$++ (?=[ ]+\||[ ]*$)  # a rating, or a table's cell
    | (?<![\\0-9A-Za-z$]) (?:
          \$\$ (?P<dollars>[^$`]{1,2000}+) \$\$ (?![0-9$])
        | (?<!['"/^]) \\\[ (?=\s|[^\]\n]{0,300}(?:[=^+<>]|\\[a-z])) (?P<brackets>(?:[^\\`]|\\[^\[\]`]){1,2000}+) \\\]
        | (?<!['"/^]) \\\( (?P<parentheses>(?:[^\\`]|\\[^()`]){1,1000}+) \\\) (?!\\[0-9{+?|])
        | \$ (?![\s.,;)]) (?P<dollar>(?:[^$\n`\\]|\\[^\n]){1,300}+) (?<![\s("'/]) \$ (?![0-9A-Za-z_{($])
        | (?<!\d[ ]) \$ (?=[ ] (?:[A-Za-z][ ]\$ | [^$\n]{0,300}[\\^_=(]))
          (?P<padded>[^$\n`]{3,300}+) (?<=[ ]) \$ (?![0-9A-Za-z_{($])
    )
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_SYMBOLS = """
    alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi pi rho sigma tau
    upsilon phi varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega ell hbar infty partial nabla
    times cdot div pm mp ast star circ bullet oplus ominus otimes cup cap wedge vee land lor neg lnot
    le leq ge geq ne neq lt gt ll gg approx sim simeq cong equiv propto parallel perp mid nmid in notin ni
    subset subseteq supset supseteq emptyset varnothing forall exists therefore because angle triangle prime top
    to rightarrow leftarrow leftrightarrow Rightarrow Leftarrow Leftrightarrow longrightarrow Longrightarrow
    implies iff mapsto uparrow downarrow rightleftharpoons dots ldots cdots vdots ddots quad qquad
    langle rangle lfloor rfloor lceil rceil lvert rvert left right big Big bigg Bigg displaystyle limits
    sum prod int iint oint bigcup bigcap lim min max sup inf det gcd deg dim ker Pr bmod mod
    log ln exp sin cos tan cot sec csc arcsin arccos arctan sinh cosh tanh
"""
_WITH_ARGUMENT = (
    "frac dfrac tfrac binom sqrt boxed pmod overline vec mathrm mathbf mathit mathbb mathcal boldsymbol"
)
_KNOWN = re.compile(
    rf"""(?:
      \\(?:text|textbf|textit|textrm)\{{ [^{{}}\\$]* \}}
    | (?:\\mathrm|\\operatorname|_)\{{ ~?[A-Za-z]+ \}}
    | \\(?:bar|hat|tilde|dot|ddot) (?=\{{(?:\w|\\[A-Za-z]+)\}} | [ ][A-Za-z])  # they cover one letter only
    | \\(?:begin|end)\{{ (?:[pbv]?matrix|cases|align\*) \}} | \\begin\{{array\}}\{{[lcr]+\}} | \\end\{{array\}}
    | \\(?:{"|".join(_SYMBOLS.split())}) (?![A-Za-z])
    | \\(?:{"|".join(_WITH_ARGUMENT.split())}) (?=[ ]*\{{ | [ ][A-Za-z](?![A-Za-z]))
    | \\[dt]?frac[ ]?\d\d(?![\d.]) | \\sqrt (?=\[ | [ ]?\d(?![\d.]))
    | \\[{{}}|,;:!%$#_ ] | \\\\(?!\[)
    | [_^] (?=[ ]*(?:[{{\\*'] | \d(?!\.?\d) | [A-Za-z](?![a-z]) | [-+](?![\w(\\])))  # not 2^10 or e^-x
    | (?![A-Za-z][a-z]{{2}} | [a-z]{{2}}[ ]+\w) [A-Za-z]  # not words, whose spaces would go
    | \d(?!\s+\d)  # nor 2 1/4
    | (?:(?<=[A-Za-z_^}}\]]) | (?<=[a-z][ ])) \{{ | \{{,\}} | \}}(?!\d\d)  # nor a set's braces, which would go too
    | [-+*/=<>()\[\]|,.;:!?'&\s°±×÷·\u0391-\u03c9\u2190-\u22ff]
    )++""",
    re.VERBOSE,
)
# This finds text that is only signs, or that ends in one, as a pattern or the text between two prices does.
_UNFINISHED = re.compile(r"\A\W*\Z|(?<![\^_])[-+*/:(]\s*\Z|\s\|\s*\Z")
_COMMAND = re.compile(r"\\(?:begin\{array\}\{[^}]*\}|(?:begin|end)\{[^}]*\}|[A-Za-z]+)")
_CHILDREN = {
    **dict.fromkeys(("mfrac", "mroot", "msub", "msup", "munder", "mover"), 2),
    **dict.fromkeys(("msubsup", "munderover"), 3),
}
# Only these attributes are kept, so a formula can have no link, style or colour.
_DRAWING = re.compile(
    "accent(under)?|columnalign|display(style)?|fence|form|linethickness|[lr]space|mathvariant"
    "|m(ax|in)size|movablelimits|notation|stretchy|width"
)

# A part is a string, or a formula as {"source": ..., "mathml": [tag, attributes, text or children] or None}.
Part = str | dict[str, Any]


def with_formulas(text: str) -> list[Part]:
    """Splits a text into strings and formulas. The strings and the formulas' sources join to the text exactly."""
    if "$" not in text and "\\" not in text:  # Most texts have neither, and skip the search.
        return [text]
    parts: list[Part] = []
    start = 0
    for found in _CODE_OR_FORMULA.finditer(text):
        block = found["dollars"] or found["brackets"]
        latex = block or found["parentheses"] or found["dollar"] or found["padded"]
        if not latex:
            continue
        mathml = _mathml(latex, "block" if block else "inline")
        if mathml or "\\" in latex:  # LaTeX that is not typeset must not be read as Markdown either.
            parts += [text[start : found.start()], {"source": found[0], "mathml": mathml}]
            start = found.end()
    return [*parts, text[start:]]


@lru_cache(maxsize=10_000)
def _mathml(latex: str, display: str) -> list[Any] | None:
    from latex2mathml.converter import convert_to_element

    # A model that writes 50% means no comment, and the converter knows `aligned` only by its other name.
    spelt = re.sub(r"(?<!\\)%", r"\\%", latex).replace("{aligned}", "{align*}")
    if not _KNOWN.fullmatch(spelt) or _UNFINISHED.search(spelt) or spelt.count("{") != spelt.count("}"):
        return None
    try:
        root = convert_to_element(spelt, display=display)
        tree = _tree(root)
    except Exception:  # The converter's errors have no common base.
        return None
    shown = html.unescape("".join(root.itertext()))
    is_whole = not _characters(_COMMAND.sub("", latex)) - _characters(shown)
    return tree if is_whole and shown.strip() and all(map(_is_drawn, root.iter())) else None


def _is_drawn(element: Element) -> bool:
    """Says whether browsers draw this rightly. They draw no line break outside a table, and few named alphabets."""
    text = html.unescape(element.text or "")
    return (
        len(element) == _CHILDREN.get(element.tag, len(element))
        and "linebreak" not in element.attrib
        and element.get("mathvariant", "normal") in ("normal", "italic", "bold", "bold-italic")
        and "\\" not in text
        and text != "&"
    )


def _tree(element: Element) -> list[Any]:
    attributes = {name: value for name, value in element.items() if _DRAWING.fullmatch(name)}
    return [element.tag, attributes, list(map(_tree, element)) or html.unescape(element.text or "")]


def _characters(text: str) -> Counter[str]:
    return Counter(filter(str.isalnum, unicodedata.normalize("NFKC", text)))
