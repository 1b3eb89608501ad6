"""The formula that a text gives as its answer, and whether two formulas have the same value."""

import functools
import re
from fractions import Fraction

from botwell.grading.final_answer import Passage, passages, without_markup
from botwell.grading.maths_process import Comparer
from botwell.grading.numbers import only_number

COMPARER = Comparer()
_ROUNDING = Fraction(1, 10**5)

_NAMES = "sqrt|pi|sin|cos|tan|log|ln|exp"
_PRODUCT = r"(?!by\s\w)[abcxyz]{2,3}|mn|pq|uv"  # of variables, and no word
_FORMULA = re.compile(
    rf"""(?:
        \\(?:begin|end|mathbb|operatorname)\{{\w+\}} | \\[a-zA-Z]+ | \\. | [.:;](?=[\d\\])
      | (?<=\d\ )(?:[AaPp]\.?[Mm]\b|percent|thousand|million|billion)
      | (?<![a-zA-ZÀ-ɏ']) (?:{_NAMES}|{_PRODUCT}|[a-zA-Z]) (?![a-zA-ZÀ-ɏ'])
      | (?<=[\d+^{{]) [a-z]{{2,3}}\b | \b[a-z]{{2,3}}(?=\ ?[+^}}])
      | (?:(?<=[\d}})],\ )|(?<=[\d}})]\ )) (?:and|or) (?=\ (?:[-\d\\(]|[a-z]\ ?=))
      | [-+*/^_=<>≤≥≠≈±×·÷()\[\]{{}}|&!%°,√∞∪α-ω\d\ ]
    )++""",
    re.VERBOSE,
)
_HAS_MATHS = re.compile(r"[\d\\√∞π]|\bpi\b|[a-z] ?[-+/^=] ?[a-z]")
_UNIT = re.compile(
    rf"(?:(?<=[\d}})π])|(?<=\\pi))(?: ?°[CF]?|(?:(?: |(?=(?:[ckm][mgl]|ft|st|[nr]d|th)\b))"
    rf"(?!(?:{_NAMES}|{_PRODUCT}|percent|thousand|[mb]illion)\b)"
    r"(?:[^\W\d_]{2,}+|[mgshLNJWVK€£¥]\b)\.?(?:/[a-z]+)?(?:\^\{?\d\}?)?){1,6})$"
)
_TIME = re.compile(r"(?<![\d:])0?(\d\d?):(\d\d)(?![\d:]) ?(?:([ap])\.?m)?", re.I)
_AS_LATEX = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"√ ?(\d+|[a-z])", r"\\sqrt{\1}"),
        (r"(?:√|(?<!\\)sqrt) ?\(((?:[^()]|\([^()]*\))*)\)", r"\\sqrt{\1}"),
        (rf"(?<![\\a-z])({_NAMES})(?![a-z])", r"\\\1 "),
        (r"\^(-?\d+)", r"^{\1}"),
        (r"\b(\d+) (\d+)/(\d+)", r"\1\\frac{\2}{\3}"),
        (r"(?<=\d),(?=\d{3}(?!\d)(?![^(\[]*[)\]]))", ""),  # thousands, outside a point or an interval
    )
]
_SIGNS = {"π": "pi", "∞": "infty", "×": "times", "·": "cdot", "÷": "div", "±": "pm", "∪": "cup"}
_SIGNS |= {"≤": "le", "≥": "ge", "≠": "ne", "θ": "theta"}


def _final_formula(text: str) -> str:
    """A text without one, such as `even`, stands for itself."""
    return next(filter(None, map(_formula_in, passages(text))), without_markup(text).replace("**", ""))


def same_value(expected: str, answer: str) -> bool:
    """In `1/3 ≈ 0.33`, either side will do."""
    rights, givens = (re.split(r"≈|\\approx", _final_formula(text))[-2:] for text in (expected, answer))
    return any(_are_equal(_bare(right), _bare(given)) for right in rights for given in givens)


def _formula_in(passage: Passage) -> str | None:
    text = passage.text
    if passage.answer_at == "whole":
        return text
    if passage.answer_at == "start":
        opening = _FORMULA.match(text)
        if opening and _HAS_MATHS.search(opening[0]):
            return _trimmed(opening[0])
        return text if re.fullmatch(r"[^\W\d]+\.?", text) else None
    found = [run for run in _FORMULA.findall(text) if _HAS_MATHS.search(run)]
    # Neither a unit nor a name, as in "12 cm^2" and "25 is the area of \triangle ABC", is the answer.
    with_digits = [run for run in found if re.search(r"(?<!\^)\d|[a-z]\^", run) and not run.startswith("^")]
    return _trimmed((with_digits or found)[-1]) if found else None


def _trimmed(run: str) -> str:
    """Without what belongs to the sentence around it."""
    run = re.sub(r"^[ ,!*)]+|(?: \(.*|,? [aAI] |[ ,*/(!-]*)$(?<![)\]])", "", run).strip(" ,")
    if run.endswith(")") and not re.search(r"[(\[]", run):
        return run[:-1]
    return run


def _bare(formula: str) -> str:
    """Without a unit, a currency or the letter of its option."""
    formula = re.sub(r"^(?:\([A-E]\) |[€£¥])", "", formula.strip().rstrip(" .€£¥"))
    return formula if _TIME.fullmatch(formula) else _UNIT.sub("", formula).strip()


@functools.lru_cache(maxsize=1024)  # contestants often agree
def _are_equal(right: str, given: str) -> bool:
    if not right or not given or len(given) > 1000:
        return False
    if _spelling(right) == _spelling(given):
        return True
    if re.fullmatch(r"\d{4}-\d\d-\d\d", right):  # a date is no subtraction
        return False
    if time := _TIME.fullmatch(right):  # as a ratio, 12:00 would equal 1:00
        other = _TIME.match(given)
        halves = {half.lower() for half in (time[3], other and other[3]) if half}
        return bool(other and other.group(1, 2) == time.group(1, 2) and len(halves) < 2)
    is_list = re.fullmatch(r"-?[1-9]\d*,(?!\d{3}\b)\d+", right)
    if not is_list and (wanted := only_number(right)):
        forms = [only_number(form.rpartition("=")[2].strip()) for form in re.split(r" or |, ", given)]
        if all(forms):
            return all(any(wanted[0].agrees_with(each, most=_ROUNDING) for each in form) for form in forms)
    return COMPARER.are_equal(_as_latex(right), _as_latex(given))


def _spelling(formula: str) -> str:
    return re.sub(r"^\((\w)\)$", r"\1", formula.replace(" ", "").casefold())


def _as_latex(formula: str) -> str:
    for pattern, replacement in _AS_LATEX:
        formula = pattern.sub(replacement, formula)
    return formula.translate({ord(sign): f"\\{name} " for sign, name in _SIGNS.items()}).replace("°", "")
