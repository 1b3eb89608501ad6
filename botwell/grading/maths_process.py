"""Compares formulas with Math-Verify, in a process that ends itself when one takes too long.

The library's own limit needs the main thread, and nothing can stop a thread that works out 9^9^9^9.
"""

import atexit
import faulthandler
import json
import re
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

SECONDS = 5.0
ROUNDING = 1e-5  # A decimal may differ from the true value by this share.


class Comparer:
    """The process starts when it is first needed, and again after it ran out of time."""

    def __init__(self) -> None:
        self._process: Any = None
        self._lock = threading.RLock()
        atexit.register(self.close)

    def start(self) -> None:
        """Raises OSError if Math-Verify is missing."""
        with self._lock:
            if self._process and self._process.poll() is None:
                return
            self.close()
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__],  # With -P, our modules cannot hide a library's.
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                start_new_session=True,  # or Ctrl-C would fail the answer in hand
            )
            if self._process.stdout.readline() != "ready\n":
                self.close()
                raise OSError("Math-Verify does not start. Install it: pip install math-verify")

    def are_equal(self, right: str, given: str) -> bool:
        """A formula that runs out of time equals nothing."""
        with self._lock:
            self.start()
            reply = ""
            try:
                self._process.stdin.write(json.dumps([right, given, SECONDS]) + "\n")
                self._process.stdin.flush()
                reply = str(self._process.stdout.readline())
            finally:
                if not reply:  # after an interruption too, or the next formula would get this one's reply
                    self.close()
            return reply == "True\n"

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(OSError):
                process.communicate()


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
        replies.write(f"{are_equal(right, given)}\n")
        faulthandler.cancel_dump_traceback_later()
        replies.flush()


if __name__ == "__main__":
    _serve()
