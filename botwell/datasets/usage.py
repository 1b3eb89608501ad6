"""The cost and the latency that a file gives beside each answer."""

import re

from botwell.datasets.rows import Entry, Rows
from botwell.errors import InputError
from botwell.grading.maths import as_number
from botwell.wording import excerpt

# Each name has what one of its units is in dollars or seconds.
COSTS = {"cost": 1.0, "cost usd": 1.0}
LATENCIES = {"latency": 1.0, "latency s": 1.0, "latency seconds": 1.0, "latency ms": 1e-3, "latencyms": 1e-3}
_DECIMAL_COMMA = re.compile(r"\b0,\d|,(?:\d\d?|\d{4,})(?![\d.,])")
_MOST = 10**12
_UNKNOWN = ("", "n/a", "#n/a", "na", "nan", "null", "none", "unknown", "-", "–", "—", "?")


def read_usage(rows: Rows) -> list[tuple[float | None, float | None]]:
    """Returns each row's cost in US dollars, and its latency in seconds."""
    cost, latency = rows.first(COSTS), rows.first(LATENCIES)
    commas = any(
        _DECIMAL_COMMA.search(entry.text(name)) for entry in rows.entries for name in (cost, latency)
    )
    return [(_amount(entry, cost, commas), _amount(entry, latency, commas)) for entry in rows.entries]


def _amount(entry: Entry, column: str | None, decimal_commas: bool) -> float | None:
    typed = entry.text(column)
    if column is None or typed.casefold() in _UNKNOWN:
        return None
    digits, unit = typed.strip("$ \xa0"), (COSTS | LATENCIES)[column]
    is_ambiguous = False
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        # 1,234 could be either of two numbers. So could 1.234 ms, since few replies are as quick as that.
        is_ambiguous = not decimal_commas and ("," in digits or (unit < 1 and digits[1] == "."))
        digits = digits.replace(".", "").replace(",", ".") if decimal_commas else digits
    number = as_number(digits) if re.fullmatch(r"[\d.][\d., eE+-]{0,39}", digits) else None
    if not number or is_ambiguous or number.value > _MOST:
        raise InputError(
            f"{entry.place}: the {column} is {excerpt(typed)}. Write a plain number from 0 up, such as 0.25, "
            "with costs in US dollars and latencies in seconds, or leave it empty if it is unknown."
        )
    return float(number.value) * unit
