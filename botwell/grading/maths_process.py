"""Compares formulas with Math-Verify, in a process that is ended when one takes too long.

The library's own limit needs the main thread, and nothing can stop a thread that works out 9^9^9^9.
"""

import re
from contextlib import suppress
from typing import Any

from botwell.errors import InputError
from botwell.runners import CodeError, Runner

SECONDS = 5.0
ROUNDING = 1e-5  # A decimal may differ from the true value by this share.


def _are_close(right: Any, given: Any) -> bool:
    """The library rounds to six places, which makes every tiny number equal to zero."""
    right, given = (getattr(formula, "rhs", formula) for formula in (right, given))
    with suppress(TypeError, ValueError, OverflowError):  # They are not both numbers.
        size = max(abs(complex(right)), abs(complex(given)))
        return size > 0.01 or abs(complex(right) - complex(given)) <= ROUNDING * size
    return True


class Formulas:
    """This lives in the process, since it changes SymPy."""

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


_RUNNER = Runner(Formulas, quiet=True)


def start() -> None:
    try:
        _RUNNER.start()
    except (CodeError, TimeoutError):
        raise InputError("Math-Verify does not start. Install it: pip install math-verify.") from None


def are_equal(right: str, given: str) -> bool:
    """A formula that runs out of time or memory equals nothing."""
    start()
    with suppress(CodeError, TimeoutError):
        return bool(_RUNNER.call(SECONDS, "are_equal", right, given))
    return False
