"""Loads and runs the user's own Python, which may raise anything, or never return."""

import os
import re
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from types import ModuleType
from typing import Any

from botwell.errors import InputError

_SECRET_NAME = re.compile("(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SHORTEST_SECRET = 8
_LONGEST_ERROR = 400
_numbers = count()


class Worker:
    """Runs jobs in turn on one thread, as a database's connection needs. It never holds up an exit."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((job, future))
        return future

    def close(self) -> None:
        self._jobs.put(None)

    def _work(self) -> None:
        for job, future in iter(self._jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except BaseException as error:
                    future.set_exception(error)


def load(path: Path) -> ModuleType:
    """Loads a file as a new module each time. It can import the files beside it."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the name and the working folder.")
    module = ModuleType(f"botwell_user_{next(_numbers)}")
    module.__file__ = str(path.resolve())
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.insert(0, folder)
    sys.modules[module.__name__] = module  # dataclasses and type hints look for it there
    try:
        exec(compile(path.read_bytes(), module.__file__, "exec", dont_inherit=True), vars(module))
    except BaseException as error:
        raise InputError(f"{path} cannot be loaded: {described(error)}") from None
    return module


def described(error: BaseException) -> str:
    text = " ".join(traceback.format_exception_only(error)[-1].split())
    return without_secrets(re.sub(r"botwell_user_\d+\.", "", text))[:_LONGEST_ERROR]


def without_secrets(text: str) -> str:
    """Replaces each secret of the environment by its variable's name."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, f"${name}")
    return text
