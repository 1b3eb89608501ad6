"""The append-only record of a run's calls: one JSON object a line."""

import os
import time
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from botwell.record import Call
from botwell.record.migrations import current_call
from botwell.store.codec import CALL, call_json, refuse_newer

_SECONDS_BETWEEN_SYNCS = 1.0


def read_journal(path: Path) -> tuple[Call, ...]:
    """Each call in its last state. A torn or damaged line is passed over, so its work counts as not done."""
    calls: dict[int, Call] = {}
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            try:
                call = CALL.validate_json(line, extra="forbid")
            except ValidationError as error:
                refuse_newer(error, path)
            else:
                calls[call.number] = call
    return tuple(map(current_call, calls.values()))


class Journal:
    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b", buffering=0)
        self._unwritten = b"\n" if self._ends_mid_line() else b""
        self._synced_at = time.monotonic()

    def _ends_mid_line(self) -> bool:
        self._file.seek(max(0, self._file.seek(0, os.SEEK_END) - 1))
        return self._file.read(1) not in (b"", b"\n")

    def append(self, call: Call) -> None:
        """Raises OSError where the disk is full. The line is then kept, and tried again with the next."""
        self._unwritten += call_json(call) + b"\n"
        self._write()
        # A written line already survives a kill. Syncing guards against a power cut, and is slow.
        if time.monotonic() - self._synced_at > _SECONDS_BETWEEN_SYNCS:
            os.fsync(self._file.fileno())
            self._synced_at = time.monotonic()

    def _write(self) -> None:
        while self._unwritten:
            self._unwritten = self._unwritten[self._file.write(self._unwritten) :]

    def close(self) -> None:
        # `append` has already reported a full disk; this is the last chance for what it held back.
        with self._file, suppress(OSError):
            self._write()
            os.fsync(self._file.fileno())
