"""The number that a text gives as its answer, however it is written, and whether two numbers agree."""

import re
from dataclasses import dataclass
from fractions import Fraction

from botwell.grading.final_answer import Passage, passages, plain

_SCALES = {
    **dict.fromkeys(("%", "percent", "per cent", "prozent"), Fraction(1, 100)),
    **{name: Fraction(1000**power) for power, name in enumerate(("thousand", "million", "billion"), 1)},
}
_LATEX_FRACTION = re.compile(r"(?:(?<=\d)( ?))?\\[dtc]?frac ?(\{ ?-?[\d.,]+ ?\}|\d) ?(\{ ?[\d,]+ ?\}|\d)")
_NUMBER = re.compile(
    rf"""
    (?P<minus> (?<![0-9A-Za-z)%-]) -[$€£¥]? )?  # not the dash of 3-5
    (?: (?P<mixed>\d{{1,9}}) \  (?=[1-9]\d?/[1-9]) )?  # 2 1/4
    (?P<digits>
        [1-9]\d{{0,2}} (?:,\d\d){{0,6}} (?P<group>[,.'\ ]) \d{{3}} (?:(?P=group)\d{{3}}){{0,20}}
            (?:(?!(?P=group))[.,]\d+)? (?!\d)
      | (?P<list> \d+ (?:,\d+){{2,}} )  # such as 2,3,5
      | \d+ (?:[.,]\d+)?
      | (?<![\w.]) \.\d+
    )
    (?: /(?P<divisor>0*[1-9]\d*)
      | (?:[eE] | \ ?(?:[x×*·]|\\times|\\cdot)\ ?10\^[{{(]?) (?P<tens>[-+]?\d{{1,3}})(?!\d) [}})]?
      | (?<!\d{{20}})\^(?P<power>-?\d{{1,3}}(?!\d|\.\d) | \{{-?\d{{1,3}}\}} | \(-?\d{{1,3}}\)) )?
    (?: \ ?(?P<scale>(?i:{"|".join(map(re.escape, _SCALES))})) )?
    | (?<=[A-Za-z])[\^_]\{{?-?\d  # the power of a unit, as in m^2, is passed over
    """,
    re.VERBOSE,
)
# What makes a number only a part of a formula, a point or a time of day.
_OPERAND = r"(?:\d|\b[a-z]\b|[)}π])"
_BOUND_BEFORE = re.compile(
    rf"(?:{_OPERAND} ?(?:[+×/^]|\\times|\\cdot)|\d(?:\*| \* | - |:$|_|-\d+-)|\b[a-z] ?[-<>]|[±≤≥]|\\(?:pm|[lg]eq?)"
    r"|\\?(?:sqrt|log|ln|sin|cos|tan)"
    r"(?:\[\d\])?|√|\\[dtc]?frac|\}(?=\{)|[(\[]-?[\d./]+,) ?[{(]?$"
)
_BOUND_AFTER = re.compile(
    r" ?(?:\\?(?:sqrt|pi\b|[dtc]?frac)|[π√^]|\}\{)|[:_]\{?\d|[xyzi]\b"
    r"|[a-z]? ?(?:[-+*×/]|\\times|\\cdot|\\div|\\pm|x |to ) ?[\d(\\√]"
)
_LIST = re.compile(r"(?:(?:,| and|, and) -?[\d./]+)+\.?$")
_OPENING = re.compile(r"[ (*€£¥₹]*(?:(?:[^\W\d]\w* ?=|\\approx|[A-Z]{3}|Rs\.?) ?)?")
_EQUALS = re.compile(r"[=≈]|\\approx")


@dataclass(frozen=True)
class Number:
    value: Fraction
    slack: Fraction  # how far it may have been rounded
    scale: Fraction | None = None  # of "%" or "million", which the other number may take for granted

    def agrees_with(self, other: "Number", *, most: Fraction | None = None) -> bool:
        """`most` is the largest share by which either may have been rounded."""
        scales = [(self.scale or 1, other.scale or 1)]
        if not (self.scale and other.scale):
            scales.append((1, 1))
        for own, others in scales:
            a, b = self.value * own, other.value * others
            slack = max(self.slack * own, other.slack * others)
            # Floating point makes 0.30000000000000004 of 0.3.
            noise = 0 if a.denominator == b.denominator == 1 else abs(a) / 10**14
            if abs(a - b) <= max(min(slack, abs(a) * most) if most else slack, noise):
                return True
        return False


def final_number(text: str) -> list[Number] | None:
    """Its readings, the English one first: 1,234 is a thousand and more, or little more than one.

    There is no reading where the final answer is more than a number, and None where the text has no number.
    """
    return next((found for found in map(_number_in, passages(text)) if found is not None), None)


def only_number(text: str) -> list[Number]:
    """The readings of a text that is a number and nothing else."""
    match = _NUMBER.fullmatch(_without_latex(plain(text)))
    return _numbers(match) if match and match["digits"] and not match["list"] else []


def _without_latex(text: str) -> str:
    def fraction(found: re.Match[str]) -> str:
        gap = "" if found[1] is None else " "
        return f"{gap}{found[2].strip('{ }')}/{found[3].strip('{ }').replace(',', '')}"

    return re.sub(r"(^|= ?)- (?=\d)", r"\1-", _LATEX_FRACTION.sub(fraction, text))


def _number_in(passage: Passage) -> list[Number] | None:
    text = _without_latex(passage.text)
    found = [match for match in _NUMBER.finditer(text) if match["digits"]]
    if not found:
        return None
    first, last = found[0], found[-1]
    opens = _OPENING.fullmatch(text, 0, first.start())
    if passage.answer_at == "end" or (passage.answer_at == "whole" and (not opens or _EQUALS.search(text))):
        return _alone(last)
    if not opens:
        return None
    if not _alone(first):  # perhaps a sum, whose result comes later
        return None if _EQUALS.search(text, first.end()) else []
    if first["list"] or _LIST.match(text, first.end()):
        return []
    if len(found) > 1 and text[first.end() : found[1].start()] in (" or ", ", or "):
        return [one for one in _alone(first) if any(map(one.agrees_with, _numbers(found[1])))]
    return _alone(first)


def _alone(match: re.Match[str]) -> list[Number]:
    before = match.string[max(0, match.start() - 30) : match.start()]
    is_bound = _BOUND_BEFORE.search(before) or _BOUND_AFTER.match(match.string, match.end())
    return [] if is_bound else _numbers(match)


def _numbers(match: re.Match[str]) -> list[Number]:
    try:
        return [_number(match, *parts) for parts in _readings(match)]
    except (ValueError, ZeroDivisionError):  # thousands of digits, or 0^-1
        return []


def _readings(match: re.Match[str]) -> list[tuple[str, str]]:
    """The digits before and after the decimal sign."""
    parts, group = re.split(r"\D", match["digits"]), match["group"]
    whole, decimal = ("".join(parts), ""), ("".join(parts[:-1]), parts[-1])
    if not group:
        return [decimal if len(parts) == 2 else (parts[-1], "")]
    if match["digits"][-len(parts[-1]) - 1] != group:
        return [decimal]
    if len(parts) == 2 and group in ",.":
        return [whole, decimal] if group == "," else [decimal, whole]
    return [whole]


def _number(match: re.Match[str], whole: str, decimals: str) -> Number:
    digits = int(whole + decimals)
    unit = Fraction(10) ** (int(match["tens"] or 0) - len(decimals)) / int(match["divisor"] or 1)
    value = digits * unit + int(match["mixed"] or 0)
    # A whole number is exact, and a single digit, as in 0.5, is too coarse to stand for anything else.
    slack = unit / 2 if decimals and digits >= 10 else Fraction(0)
    if match["power"]:
        value, slack = value ** int(match["power"].strip("{}()")), Fraction(0)
    return Number(-value if match["minus"] else value, slack, _SCALES.get((match["scale"] or "").lower()))
