"""The last number in a text, however its digits are grouped, and whether two numbers agree."""

import re
from collections import deque
from dataclasses import dataclass
from fractions import Fraction

_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")
_LATEX_SIGNS = {"{,}": ",", "\\,": " ", "\\!": "", "\\$": "$", "−": "-", "–": "-"}
_NUMBER = re.compile(
    r"""
    (?P<minus> (?<![0-9A-Za-z)%-]) -[$€£¥]? )?  # not the dash of 3-5
    (?P<digits>
        [1-9]\d{0,2} (?:,\d\d){0,6} (?P<group>[,.'’ \u00a0\u2009\u202f]) \d{3} (?:(?P=group)\d{3}){0,20}
            (?:(?!(?P=group))[.,]\d+)? (?!\d)
      | (?P<list> \d+ (?:,\d+){2,} )  # such as 2,3,5
      | \d+ (?:[.,]\d+)?
      | (?<![\w.]) \.\d+
    )
    (?: /(?P<divisor>0*[1-9]\d*)
      | (?:[eE] | \s?(?:[x×*·]|\\times|\\cdot)\s?10\^[{(]?) (?P<power>[-+]?\d{1,3})(?!\d) )?
    | (?<=[A-Za-z}])\^\{?-?\d  # the power of a unit, as in m^2, is passed over
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Number:
    value: Fraction
    slack: Fraction  # how far it may have been rounded

    def agrees_with(self, other: "Number") -> bool:
        # Floating point makes 0.30000000000000004 of 0.3.
        noise = 0 if self.value.denominator == other.value.denominator == 1 else abs(self.value) / 10**14
        return abs(self.value - other.value) <= max(self.slack, other.slack, noise)


def last_number(text: str) -> list[Number]:
    """Its readings, the English one first: 1,234 is a thousand and more, or little more than one."""
    text = _LATEX_FRACTION.sub(r"\1/\2", text)
    for sign, plain in _LATEX_SIGNS.items():
        text = text.replace(sign, plain)
    last = deque((match for match in _NUMBER.finditer(text) if match["digits"]), maxlen=1)
    return _numbers(last[0]) if last else []


def only_number(text: str) -> list[Number]:
    """The readings of a text that is a number and nothing else."""
    match = _NUMBER.fullmatch(text)
    return _numbers(match) if match and match["digits"] and not match["list"] else []


def _numbers(match: re.Match[str]) -> list[Number]:
    try:
        return [_number(match, *parts) for parts in _readings(match)]
    except ValueError:  # thousands of digits
        return []


def _readings(match: re.Match[str]) -> list[tuple[str, str]]:
    """The digits before and after the decimal sign."""
    parts, group = re.split(r"\D", match["digits"]), match["group"]
    whole, decimal = ("".join(parts), ""), ("".join(parts[:-1]), parts[-1])
    if not group:
        return [decimal if len(parts) == 2 else (parts[-1], "")]
    if match["digits"][-len(parts[-1]) - 1] != group:
        return [decimal]
    return {",": [whole, decimal], ".": [decimal, whole]}.get(group, [whole]) if len(parts) == 2 else [whole]


def _number(match: re.Match[str], whole: str, decimals: str) -> Number:
    digits = int(whole + decimals)
    unit = Fraction(10) ** (int(match["power"] or 0) - len(decimals)) / int(match["divisor"] or 1)
    # A whole number is exact, and a single digit, as in 0.5, is too coarse to stand for anything else.
    slack = unit / 2 if decimals and digits >= 10 else Fraction(0)
    return Number((-digits if match["minus"] else digits) * unit, slack)
