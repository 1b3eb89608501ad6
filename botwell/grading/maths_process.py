"""Compares formulas with Math-Verify, in a process that ends itself when one takes too long.

The library's own limit needs the main thread, and nothing can stop a thread that works out 9^9^9^9.
"""

import faulthandler
import json
import re
import sys
from contextlib import suppress
from typing import Any

SECONDS = 5.0
ROUNDING = 1e-5  # A decimal may differ from the true value by this share.


def _are_close(right: Any, given: Any) -> bool:
    """The library rounds to six places, which makes every tiny number equal to zero."""
    right, given = (getattr(formula, "rhs", formula) for formula in (right, given))
    with suppress(TypeError, ValueError, OverflowError):  # They are not both numbers.
        size = max(abs(complex(right)), abs(complex(given)))
        return size > 0.01 or abs(complex(right) - complex(given)) <= ROUNDING * size
    return True


def _serve() -> None:
    from latex2sympy2_extended import NormalizationConfig
    from math_verify import LatexExtractionConfig, parse, verify
    from sympy.parsing import sympy_parser

    # SymPy reads any text that it is handed by running it as Python, so only a numeral or a lone name may get there.
    read_as_python = sympy_parser.parse_expr

    def read_atom(text: str, *arguments: Any, **options: Any) -> Any:
        if not re.fullmatch(r"[\d.eE/+-]+|\w+", text):
            raise ValueError("more than a numeral or a name")
        return read_as_python(text, *arguments, **options)

    sympy_parser.parse_expr = read_atom
    # The library's units include single letters, which would make 4t equal to 4.
    tidying = NormalizationConfig(basic_latex=True, units=False, malformed_operators=True, nits=True)
    latex = [LatexExtractionConfig(normalization_config=tidying)]

    def are_equal(*formulas: str) -> bool:
        right, given = (parse(f"$${formula}$$", latex, parsing_timeout=0) for formula in formulas)
        is_equal = verify(right, given, allow_set_relation_comp=True, timeout_seconds=None)
        return bool(is_equal and _are_close(right[0], given[0]))

    replies, sys.stdout = sys.stdout, sys.stderr
    if not are_equal(r"\frac{(x+1)^2}{2}", "0.5x^2 + x + 0.5"):  # the first is slow, so it is not timed
        return
    replies.write("ready\n")
    replies.flush()
    for line in sys.stdin:
        right, given, seconds = json.loads(line)
        faulthandler.dump_traceback_later(seconds, exit=True)  # its timer needs no turn of the interpreter
        replies.write(json.dumps(are_equal(right, given)) + "\n")
        faulthandler.cancel_dump_traceback_later()
        replies.flush()


if __name__ == "__main__":
    _serve()
