"""Runs one of our scripts as a process that answers requests, for work that no thread could be stopped in.

The script writes the line "ready". It then answers each line of JSON with one, and ends itself if that takes too long.
"""

import atexit
import json
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any


class Worker:
    """The process starts when it is first needed, and again after it has ended."""

    def __init__(self, script: Path, failure: str, arguments: Callable[[], list[str]] = list) -> None:
        self._script, self._failure, self._arguments = script, failure, arguments
        self._process: Any = None
        self._lock = threading.RLock()
        atexit.register(self.close)

    def start(self) -> None:
        """Raises OSError, with the words of `failure`, if the script does not get ready."""
        with self._lock:
            if self._process and self._process.poll() is None:
                return
            self.close()
            self._process = subprocess.Popen(
                # With -P, our modules cannot hide a library's.
                [sys.executable, "-P", self._script, *self._arguments()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                start_new_session=True,  # Otherwise Ctrl-C would fail the answer in hand.
            )
            if self._line() != "ready\n":
                self.close()
                raise OSError(self._failure)

    def ask(self, *request: Any) -> Any:
        """Returns None if the process ends before it replies."""
        with self._lock:
            self.start()
            return json.loads(self._line(json.dumps(request) + "\n") or "null")

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(OSError):
                process.communicate()

    def _line(self, request: str = "") -> str:
        reply = ""
        try:
            self._process.stdin.write(request)
            self._process.stdin.flush()
            reply = str(self._process.stdout.readline())
        finally:
            if not reply:  # After an interruption too, or the next request would get this one's reply.
                self.close()
        return reply
