"""Reads the number or formula that a text gives as its final answer, and compares two of them by value."""

import functools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from botwell.errors import InputError
from botwell.grading.final_answer import LONGEST, announced, boxed, without_layout
from botwell.runners import CodeError, Runner

SECONDS = 5.0  # Math-Verify has so long for one comparison.
ROUNDING = 1e-5  # A decimal may differ from the true value by this share.

_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_NAMES = "sqrt|pi|sin|cos|tan|log|ln|exp"
_SIGNS = str.maketrans(
    {
        "π": r"\pi ",
        "∞": r"\infty ",
        "×": r"\times ",
        "·": r"\cdot ",
        "÷": r"\div ",
        "±": r"\pm ",
        "∪": r"\cup ",
        "≤": r"\le ",
        "≥": r"\ge ",
        "°": "",
    }
)

# A comma before three digits groups them, and a single point is always the decimal sign.
_NUMBER = re.compile(
    rf"""(?P<minus>-\ ?)? (?:(?P<mixed>\d+)\ (?=\d+/))?
    (?: (?P<grouped>[1-9]\d{{0,2}}
            (?: (?:,\d\d)*(?:,\d{{3}})+ | (?:[\ ']\d{{3}})+ | (?:\.\d{{3}}){{2,}} | \.\d{{3}}(?=,\d) ))
      | (?P<whole>\d+|(?=\.\d)) )
    (?:[.,](?P<decimals>\d+))?
    (?: /(?P<divisor>[1-9]\d*) | (?:[eE]|\ ?(?:[x×*·]|\\times|\\cdot)\ ?10\^)\{{?(?P<tens>[-+]?\d{{1,3}})\}}? )?
    \ ?(?P<scale>%|percent|{"|".join(_SCALES)})?""",
    re.X | re.I,
)
_LATEX_FRACTION = re.compile(r" ?\\[dt]?frac ?(?:\{(-?\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d))")
# In a sentence, a formula is set between LaTeX's delimiters, or else is a run of signs that holds no word.
_OPERATOR = r"[-+*/^×·÷=<>≈±≤≥]"
_FORMULA = re.compile(
    rf"""\$(?!\s)(?P<inline>(?:(?!\b[a-z]{{3,}}\ )[^$]|\\[a-z]+){{1,200}}+)(?<!\s)\$(?!\d)
    | \\\((?P<marked>.{{1,200}}?)\\\)
    | (?: \\[a-zA-Z]+ | [(\[][-\d./∞]++(?:,\ ?[-\d./∞]++)++[)\]] | [\d(){{}}%√π∞°] | {_OPERATOR} | [.,:'](?=\d)
        | (?<![A-Za-zÀ-ɏ'])(?:{_NAMES}|[a-z])(?![A-Za-zÀ-ɏ']) | [$€£¥](?=-?\d)
        | (?<={_OPERATOR})\  | \ (?={_OPERATOR}\ |\\[a-z]) | (?<=\d)\ (?:or\ |and\ )?(?=\d)
        | (?<=\d)\ (?i:%|percent|[ap]\.?m\b|{"|".join(_SCALES)}) )++""",
    re.X,
)
_PROSE = re.compile(r"\n|: |\*\*|(?<![\\a-zA-Z])[^\W\d_]{2,}+,? [\w$\\(-]|[^\W\x00-\u03ff]")
_UNIT = re.compile(
    rf"""(?:(?<=[\d}})π%])|(?<=\\pi)|(?<=illion)) (?: \ ?[°€£¥$][CF]? | \ \([a-z].*
      | (?:[\ /]|(?=[ckm][mgl]\b)) (?!(?:{_NAMES}|[abcxyz]{{2,3}}|percent|{"|".join(_SCALES)})\b)
        (?:[^\W\d_]{{2,}}+|[mgshLNJWVK]\b) (?:\^\{{?\d\}}?)? ){{1,6}}$""",
    re.X,
)
# Before an equals sign, these make an inequality, a list or an equation in unknowns, which is no number.
_RELATION = re.compile(r"[<>!]|, ?[a-z]|^\d*[a-z](?:\^\d)? ?[-+]|^\d+[a-z] ?$")
_TIME_OR_DATE = re.compile(r"0?(\d\d?:\d\d|\d{4}-\d\d-\d\d) ?(?:([ap])\.?m)?", re.I)


@dataclass(frozen=True)
class WrittenNumber:
    value: Fraction
    slack: Fraction  # This is how far it may have been rounded.
    is_percentage: bool

    def agrees_with(self, other: "WrittenNumber", *, rounded: bool) -> bool:
        """A percentage agrees with both its figure and its share, so 20% is 20 and 0.2."""
        shares = [Fraction(1, 100) if number.is_percentage else 1 for number in (self, other)]
        for own, others in ((1, 1), shares):
            size, slack = abs(self.value * own), max(self.slack * own, other.slack * others)
            # Floating point makes 0.30000000000000004 of 0.3.
            noise = 0 if self.value.denominator == other.value.denominator == 1 else size / 10**14
            allowed = slack if rounded else min(slack, size * Fraction(ROUNDING))
            if abs(self.value * own - other.value * others) <= max(allowed, noise):
                return True
        return False


def final_formula(text: str) -> str:
    """Returns the final answer without its unit. It is empty where the text has no number or formula."""
    text = without_layout(text)
    formula = next(filter(None, _candidates(text)), "")[:LONGEST]
    formula = re.sub(r"^\([A-E]\) |\\[()\[\]]|[$€£¥]", "", formula).rstrip(" .").lstrip()
    return formula if _TIME_OR_DATE.fullmatch(formula) else _UNIT.sub("", formula).strip()


def as_number(formula: str) -> WrittenNumber | None:
    """Returns the one reading of a formula that is a number, or a sum or a name that equals one."""
    formula = _LATEX_FRACTION.sub(lambda part: f" {part[1] or part[2]}/{part[3] or part[4]}", formula)
    left, _, last = formula.rpartition("=")
    found = _NUMBER.fullmatch(last.strip())
    if not found or _RELATION.search(left):
        return None
    decimals, scale = found["decimals"] or "", (found["scale"] or "").lower()
    digits = int("".join(filter(str.isdecimal, found["grouped"] or found["whole"])) + decimals)
    unit = Fraction(10) ** (int(found["tens"] or 0) - len(decimals)) / int(found["divisor"] or 1)
    size = _SCALES.get(scale, 1)
    value = (digits * unit + int(found["mixed"] or 0)) * size
    # A whole number is exact, and a single digit, as in 0.5, is too coarse to stand for anything else.
    slack = unit * size / 2 if decimals and digits >= 10 else Fraction(0)
    return WrittenNumber(-value if found["minus"] else value, slack, scale in ("%", "percent"))


@functools.lru_cache(maxsize=1024)  # Contestants often agree.
def same_value(right: str, given: str, *, rounded: bool = False) -> bool:
    """Compares two final formulas. In `1/3 ≈ 0.33`, either side will do."""
    rights, givens = (formula.replace(r"\approx", "≈").split("≈")[-2:] for formula in (right, given))
    return any(_are_equal(one.strip(), other.strip(), rounded) for one in rights for other in givens)


def _candidates(text: str) -> Iterator[str]:
    """Yields what is boxed, what is announced, the text if it is no prose, and then each line's last formula."""
    yield boxed(text)
    for line in announced(text):
        opening = _FORMULA.match(line)
        formula = (opening and _trimmed(opening)) or ("" if _PROSE.search(line) else line)
        # What follows "Answer:" may be the working: a numbered list of steps, or a first sum.
        is_step = line.startswith("1. ") and "\n2. " in text
        if not is_step and not (formula[:1].isdigit() and "=" in formula):
            yield formula
    if not _PROSE.search(text):
        yield text
    for line in reversed(text.splitlines()):
        # What is bold comes first, unless it is a heading or a sum goes on after it.
        parts = line[-LONGEST:].split("**")
        bold = [] if "=" in parts[-1] else [part for part in parts[1:-1:2] if not part.endswith(":")]
        for part in (*reversed(bold), "".join(parts)):
            yield from map(_trimmed, reversed(list(_FORMULA.finditer(part))))


def _trimmed(found: re.Match[str]) -> str:
    """Removes what belongs to the sentence around a formula. A unit's power, as in cm^2, is no formula."""
    formula = found["inline"] or found["marked"] or found[0]
    formula = formula.rstrip(" -*/(<>=").lstrip(" */>),:'").removeprefix("- ")
    if formula.count("(") + formula.count("[") != formula.count(")") + formula.count("]"):
        formula = formula.strip("()")
    if formula.count("{") < formula.count("}"):
        formula = formula.rstrip("}")
    has_value = re.search(r"[\d√π∞]|pi|[a-z] ?[-+/=] ?[a-z]", formula)
    return formula if has_value and not formula.startswith("^") else ""


def _are_equal(right: str, given: str, rounded: bool) -> bool:
    if not right or not given:
        return False
    if _spelling(right) == _spelling(given):
        return True
    if moment := _TIME_OR_DATE.fullmatch(right):  # As a ratio, 12:00 would equal 1:00.
        other = _TIME_OR_DATE.match(given)
        if not other or other[1] != moment[1]:
            return False
        return not (moment[2] and other[2]) or moment[2].lower() == other[2].lower()  # These are a.m. or p.m.
    # For the check math, a reference such as 2,3 lists two roots, and is no decimal.
    is_list = not rounded and re.fullmatch(r"-?[1-9]\d*,(?!\d{3}\b)\d+", right)
    wanted, numbers = as_number(right), [as_number(form) for form in given.split(" or ")]
    if wanted and all(numbers) and not is_list:
        return all(number and wanted.agrees_with(number, rounded=rounded) for number in numbers)
    start_math_verify()
    with suppress(CodeError, TimeoutError):
        return bool(_RUNNER.call(SECONDS, "are_equal", _as_latex(right), _as_latex(given)))
    return False  # A formula that runs out of time or memory equals nothing.


def _spelling(formula: str) -> str:
    spelling = formula.replace(" ", "").casefold()
    return spelling.strip("()") if len(spelling) == 3 else spelling


def _as_latex(formula: str) -> str:
    formula = re.sub(r"(?:√|(?<!\\)sqrt) ?(?:\(([^()]*)\)|(\d+|[a-z]))", r"\\sqrt{\1\2}", formula)
    formula = re.sub(rf"(?<![\\a-z])({_NAMES})(?![a-z])", r"\\\1 ", formula)
    formula = re.sub(r"\^(-?\d+)", r"^{\1}", formula)
    # A comma groups thousands, except in a point or an interval.
    formula = re.sub(r"(?<=\d),(?=\d{3}(?!\d)(?![^(\[]*[)\]]))", "", formula)
    return formula.translate(_SIGNS)


class MathVerify:
    """Compares formulas in a process of its own, which is ended when one takes too long.

    The library's own limit needs the main thread, and nothing can stop a thread that works out 9^9^9^9.
    """

    def __init__(self) -> None:
        from latex2sympy2_extended import NormalizationConfig
        from math_verify import LatexExtractionConfig
        from sympy.parsing import sympy_parser

        # SymPy reads any text that it is handed by running it as Python, so only a numeral or a name may get there.
        read_as_python = sympy_parser.parse_expr

        def read_atom(text: str, *arguments: Any, **options: Any) -> Any:
            if not re.fullmatch(r"[\d.eE/+-]+|\w+", text):
                raise ValueError("more than a numeral or a name")
            return read_as_python(text, *arguments, **options)

        sympy_parser.parse_expr = read_atom
        # The library's units include single letters, which would make 4t equal to 4.
        tidying = NormalizationConfig(basic_latex=True, units=False, malformed_operators=True, nits=True)
        self._latex = [LatexExtractionConfig(normalization_config=tidying)]
        # The first comparison is slow, so it is made before any is timed.
        if not self.are_equal(r"\frac{(x+1)^2}{2}", "0.5x^2 + x + 0.5"):
            raise ImportError("Math-Verify cannot read LaTeX")

    def are_equal(self, *formulas: str) -> bool:
        from math_verify import parse, verify

        right, given = (parse(f"$${formula}$$", self._latex, parsing_timeout=0) for formula in formulas)
        is_equal = verify(right, given, allow_set_relation_comp=True, timeout_seconds=None)
        return bool(is_equal and _are_close(right[0], given[0]))


_RUNNER = Runner(MathVerify, quiet=True)


def start_math_verify() -> None:
    try:
        _RUNNER.start()
    except (CodeError, TimeoutError):
        raise InputError("Math-Verify does not start. Install it: pip install math-verify.") from None


def _are_close(right: Any, given: Any) -> bool:
    """The library rounds to six places, which makes every tiny number equal to zero."""
    right, given = (getattr(formula, "rhs", formula) for formula in (right, given))
    with suppress(TypeError, ValueError, OverflowError):  # They are not both numbers.
        size = max(abs(complex(right)), abs(complex(given)))
        return size > 0.01 or abs(complex(right) - complex(given)) <= ROUNDING * size
    return True
