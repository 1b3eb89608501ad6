"""Loads the user's own Python, and finds out how to call it."""

import ast
import gc
import hashlib
import inspect
import os
import sys
import sysconfig
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, chdir, contextmanager, nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import product
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from botwell.errors import InputError, did_you_mean
from botwell.masking import described
from botwell.runners import CodeError, Runner
from botwell.wording import listed

Function = Callable[..., Any]
_SECONDS_TO_DESCRIBE = 600
_LIBRARIES = ("site-packages", "dist-packages", sysconfig.get_path("stdlib") + os.sep)


@dataclass(frozen=True)
class Code:
    """Names a file of the user's, a function in one, or a function that was passed from Python."""

    path: Path | None
    function: Function | str = ""
    files: dict[str, str] = field(default_factory=dict)  # the hash of each, when it was first loaded

    def described_by(self, runner: Runner) -> list[Any]:
        """Loads the code for the first time, pins its files, and returns the rest of what its `describe` gives."""
        try:
            files, *description = runner.call(_SECONDS_TO_DESCRIBE, "describe")
        except (CodeError, TimeoutError) as error:
            raise InputError(f"{self.path or 'The function'} cannot be loaded: {error}") from None
        self.files.update(files)
        return list(description)

    @property
    def digest(self) -> str:
        """Gives a hash that changes with the code, but not with the folder that it is in."""
        if isinstance(self.function, str):
            return _hash(repr([self.function, *sorted(self.files.values())]).encode())
        with suppress(OSError, TypeError):
            return _hash(inspect.getsource(self.function).encode())
        return _hash(getattr(self.function, "__qualname__", type(self.function).__name__).encode())


class Copy:
    """Holds one copy of the user's files. While it is active, `import` finds this copy of the modules beside them."""

    def __init__(self) -> None:
        self._modules: dict[str, Any] = {}
        self._folders: tuple[str, ...] = ()
        self._foreign: set[str] = set()  # the names of modules that are known not to be the user's
        self._working_folder = Path.cwd()

    @contextmanager
    def active(self, *, may_move: bool = False) -> Iterator[None]:
        """Puts this copy's modules and working folder in place. A change of folder lasts only if it `may_move`."""
        others = self._take_modules()
        sys.modules.update(self._modules)
        try:
            with chdir(self._working_folder):
                yield
                if may_move:
                    self._working_folder = Path.cwd()
        finally:
            self._modules = self._take_modules()
            sys.modules.update(others)

    def activate_for_good(self) -> Callable[[], AbstractContextManager[None]]:
        """Puts this copy's modules in place for good. Returns a context manager for its working folder."""
        sys.modules.update(self._modules)
        return partial(chdir, self._working_folder) if self._folders else nullcontext

    def load(self, code: Code) -> ModuleType:
        """Runs the file in this copy, unless it is loaded already."""
        path = code.path
        assert path
        if not path.is_file():
            raise InputError(f"{path} does not exist. Check the name and the working folder.")
        if changed := [file for file, known in code.files.items() if _hash(Path(file).read_bytes()) != known]:
            raise InputError(f"{listed(changed)} changed during the run. Restore it, and resume.")
        self._folders += (str(path.parent).rstrip(os.sep) + os.sep,)
        self._foreign.clear()
        if str(path.parent) not in sys.path:
            sys.path.insert(0, str(path.parent))
        with self.active(may_move=True):
            loaded = (module for module in self._modules.values() if _file(module) == str(path))
            return next(loaded, None) or _executed(path)

    def function(self, code: Code) -> Function:
        if not isinstance(code.function, str):
            return code.function
        module = self.load(code)
        found: Function | None = getattr(module, code.function, None)
        if callable(found):
            return found
        raise InputError(
            f"{code.path} has no function {code.function!r}.{did_you_mean(code.function, vars(module))}"
        )

    def files(self) -> dict[str, str]:
        """Returns the hash of each file that is loaded, or that an import inside a function may load later."""
        paths = [Path(_file(module)) for module in self._modules.values()]
        hashes: dict[str, str] = {}
        while paths:
            if str(path := paths.pop()) not in hashes and path.is_file():
                hashes[str(path)] = _hash(path.read_bytes())
                paths += _imported_by(path, self._folders)
        return hashes

    def free(self) -> None:
        """Closes what the modules hold at once, even where a library's cache still refers to their functions."""
        while self._modules:
            vars(self._modules.popitem()[1]).clear()
        gc.collect()

    def _take_modules(self) -> dict[str, Any]:
        """Takes the user's modules out of `sys.modules`."""
        if not self._folders:
            return {}
        unknown = set(sys.modules) - self._foreign
        own = {name for name in unknown if _is_own(name, _file(sys.modules.get(name)), self._folders)}
        self._foreign |= unknown - own
        return {name: sys.modules.pop(name) for name in own}


def _file(module: Any) -> str:
    """Returns a module's file, or the folder of a package that has none. It wakes no lazy module."""
    names = getattr(module, "__dict__", {})
    with suppress(Exception):
        return str(names.get("__file__") or next(iter(names["__path__"])) + os.sep)
    return ""


def _imported_by(path: Path, folders: Sequence[str]) -> Iterator[Path]:
    """Yields each path in these folders that one of the file's import statements could mean."""
    with suppress(SyntaxError, ValueError, IndexError):  # A broken module fails when it is imported.
        for node in ast.walk(ast.parse(path.read_bytes())):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            package, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            roots = [str(path.parents[level - 1])] if level else folders
            for root, alias in product(roots, node.names):
                place = Path(root)
                for part in filter(None, f"{package}.{alias.name}".split(".")):
                    place /= part
                    yield from (place.with_suffix(".py"), place / "__init__.py")


def _is_own(name: str, file: str, folders: tuple[str, ...]) -> bool:
    """Tells whether a module is the user's Python in or below these folders, and not an installed library."""
    is_botwell = name.partition(".")[0] in ("botwell", "boswell_test", "__main__")
    is_python = file.endswith((".py", os.sep))
    return (
        is_python
        and file.startswith(folders)
        and not (is_botwell or any(part in file for part in _LIBRARIES))
    )


def _executed(path: Path) -> ModuleType:
    is_taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names
    module = ModuleType(f"user_{path.stem}" if is_taken else path.stem)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses and type hints look for it there.
    try:
        exec(_compiled(path.read_bytes(), str(path)), vars(module))
    except BaseException as error:
        raise InputError(f"{path} cannot be loaded: {described(error)}") from None
    return module


@lru_cache(maxsize=8)
def _compiled(source: bytes, file: str) -> CodeType:
    return compile(source, file, "exec", dont_inherit=True, optimize=0)  # A check may rest on `assert`.


def _hash(source: bytes) -> str:
    return hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()[:16]


class LoadedFunction:
    """Holds a function of the user's in its runner, and calls it with the arguments that it names."""

    def __init__(self, code: Code, title: str, offered: Sequence[str], into: Copy | None = None) -> None:
        """The function may take any of the `offered` arguments. It is loaded `into` a copy, or into one of its own."""
        self._copy = into or Copy()
        self.function = self._copy.function(code)
        self._parameters = _parameters(self.function, title, offered)
        self.arguments = list(self._parameters.values())
        self._in_place = self._copy.active if into else self._copy.activate_for_good()
        self._shares_loop = not (code.path or into)  # Such a function is called from several threads.

    def describe(self) -> tuple[dict[str, str], list[str], bool]:
        """Returns its files, the arguments that it takes, and whether it is async."""
        is_async = any(map(inspect.iscoroutinefunction, (self.function, type(self.function).__call__)))
        return self._copy.files(), self.arguments, is_async

    def timed_call(self, values: dict[str, Any], **uncopied: Any) -> tuple[Any, float]:
        """Calls it with copies of the values that it names. Returns its result, and the seconds that it took."""
        values = deepcopy({name: values[name] for name in self.arguments if name in values}) | uncopied
        with self._in_place():
            started = time.perf_counter()
            result = self.function(
                **{parameter: values[name] for parameter, name in self._parameters.items()}
            )
            seconds = time.perf_counter() - started
            if inspect.isawaitable(result):
                result, seconds = _run(_timed(result, seconds), shared=self._shares_loop)
        return result, seconds


def _parameters(function: Function, title: str, offered: Sequence[str]) -> dict[str, str]:
    """Maps each parameter to the offered argument that it names. If none does, the first gets the first."""
    try:
        signature = inspect.signature(function)
        names = [
            name
            for name, parameter in signature.parameters.items()
            if parameter.kind != parameter.VAR_KEYWORD
        ]
        found = {name: name for name in names if name in offered} or dict.fromkeys(names[:1], offered[0])
        signature.bind(**found)
        if not found:
            raise TypeError("it names no argument")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{title} cannot be called: {error}. It may take, by name, any of {listed(offered)}."
        ) from None
    return found


def awaited(result: Any) -> Any:
    """Waits for what a function returned, if it is async."""
    return _run(_timed(result, 0))[0] if inspect.isawaitable(result) else result


async def _timed(result: Awaitable[Any], before: float) -> tuple[Any, float]:
    """Starts the clock once the loop takes the call up, since other calls may block it until then."""
    started = time.perf_counter()
    try:
        return await result, before + time.perf_counter() - started
    except SystemExit as error:  # It would end the loop.
        raise RuntimeError(described(error)) from None


def _run(coroutine: Any, *, shared: bool = False) -> Any:
    """Runs a coroutine on this thread's event loop, or on the one that threads share."""
    import asyncio  # It is slow to import.

    if shared:
        return asyncio.run_coroutine_threadsafe(coroutine, _loop(None)).result()
    return _loop(threading.get_ident()).run_until_complete(coroutine)


@cache
def _loop(thread: int | None) -> Any:
    """Keeps each loop, since a client is bound to the one on which it was first used."""
    import asyncio

    loop = asyncio.new_event_loop()
    if thread is None:
        threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
