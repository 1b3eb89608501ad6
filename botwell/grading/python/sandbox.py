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


def run_tests(suite: str, answer: str, _question: str) -> CheckResult:
    """Raises ImportError for a module that the sandbox lacks, since the code may yet be right."""
    start, names, tests = split_suite(suite)
    _start()
    try:
        outcome, reason = _RUNNER.call(SECONDS, "run", FUEL, code_blocks(answer, names), start, tests)
    except (CodeError, TimeoutError):
        outcome, reason = "failed", "it runs out of time"
    if outcome == "unmarked":
        raise ImportError(reason)
    return CheckResult(outcome == "passed", reason)


def code_blocks(answer: str, names: list[str]) -> list[str]:
    """Returns the blocks of Python with the program last: the last that defines one of `names`, or else the first."""
    answer = answer.replace("\r\n", "\n")
    blocks = [code for _, language, code in _FENCED.findall(answer) if language.lower() in _LANGUAGES]
    blocks = [textwrap.dedent(code) for code in blocks or [answer]]
    name = f"(?:{'|'.join(names)})"
    # An assignment counts only where no block has a definition, since an example of use may reuse the name.
    defining = (
        at
        for form in (rf"^(?:async def|def|class) {name}\b", rf"^{name} *[:=]")
        for at in reversed(range(len(blocks)))
        if re.search(form, blocks[at], re.MULTILINE)
    )
    blocks.append(blocks.pop(next(defining, 0)))
    return blocks
