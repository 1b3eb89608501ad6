"""Takes the code from an answer, and has the sandbox run it."""

import hashlib
import re
import textwrap
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from botwell.errors import InputError
from botwell.files import cache_folder
from botwell.grading.python.suites import split_suite
from botwell.record import CheckResult
from botwell.runners import CodeError, Runner

# Fuel counts instructions, so a busy machine gives the same result. This is about three seconds of native Python.
FUEL = 150 * 10**9
SECONDS = 30.0  # This stops a program that sleeps. One that computes runs out of fuel sooner.
_HOST, _GUEST = (Path(__file__).with_name(name) for name in ("host.py", "guest.py"))
_FENCED = re.compile(r"^ *(`{3,}|~{3,}) *([^\s`]*)[^\n`]*\n(.*?)(?:\1 *$|\Z)", re.MULTILINE | re.DOTALL)
_LANGUAGES = ("", "py", "python", "python3")
# After its header, a stub has only comments or a docstring, and perhaps `...` or `pass`.
_STUB = r'''[^#\n]*:\s*+(?:(?:#.*|"""[^"]*+""")\s*+)*+(?:\.\.\.|pass\b|^\S|\Z)'''


def built_file() -> Path:
    """Returns where the sandbox is kept for these versions of its parts. Raises InputError if one is missing."""
    try:
        versions = [metadata.version(name) for name in ("wasmtime", "componentize-py")]
    except metadata.PackageNotFoundError:
        raise InputError(
            "The check python runs code in a sandbox, which is the extra `sandbox`. "
            "Install it with: pip install wasmtime componentize-py"
        ) from None
    digest = hashlib.sha256(_HOST.read_bytes() + _GUEST.read_bytes() + repr(versions).encode()).hexdigest()
    return cache_folder() / f"sandbox-{digest[:16]}.bin"


def _host() -> object:
    from botwell.grading.python.host import Host  # Only the sandbox's process needs the extra.

    return Host(built_file())


_RUNNER = Runner(_host, quiet=True)


def _start() -> None:
    try:
        _RUNNER.start()
    except (CodeError, TimeoutError):
        raise InputError(
            "The sandbox could not be built. Make room for 60 MB in the cache's folder, or upgrade it with: "
            "pip install -U wasmtime componentize-py"
        ) from None


def prepare(say: Callable[[str], None], *, build: bool = True) -> None:
    """Starts the sandbox, and builds it the first time. Raises InputError if it cannot, or is not installed."""
    is_built = built_file().exists()
    if not build:
        return
    if not is_built:
        say("Building the sandbox for Python. This is done once, and takes about half a minute.")
    _start()


def run_tests(suite: str, answer: str) -> CheckResult:
    """Raises ImportError for a module that the sandbox lacks, since the code may yet be right."""
    start, names, tests = split_suite(suite)
    blocks = _code_blocks(answer)
    versions = _defining(blocks, names)
    blocks.append(blocks.pop(versions[-1] if versions else 0))  # The sandbox takes the last as the program.
    _start()
    try:
        outcome, reason = _RUNNER.call(SECONDS, "run", FUEL, blocks, start, tests)
    except (CodeError, TimeoutError):
        outcome, reason = "failed", "it runs out of time"
    if outcome == "unmarked":
        raise ImportError(reason)
    if len(versions) > len(names):
        reason += f" (the last of its {len(versions)} versions was run)"
    return CheckResult(outcome == "passed", reason)


def _code_blocks(answer: str) -> list[str]:
    """Returns the fenced blocks of Python, or else the whole answer."""
    answer = answer.replace("\r\n", "\n")
    blocks = [code for _, language, code in _FENCED.findall(answer) if language.lower() in _LANGUAGES]
    return [textwrap.dedent(code) for code in blocks or [answer]]


def _defining(blocks: list[str], names: list[str]) -> list[int]:
    """Returns the places of the blocks that define one of the names. A stub, as in an example of use, does not."""
    name = f"(?:{'|'.join(names)})"
    # An assignment counts only where no block has a definition, since an example of use may reuse the name.
    for form in (rf"^(?:async def|def|class) {name}\b(?!{_STUB})", rf"^{name} *[:=]"):
        if places := [place for place, code in enumerate(blocks) if re.search(form, code, re.M)]:
            return places
    return []
