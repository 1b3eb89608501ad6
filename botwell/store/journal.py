"""The append-only record of a run's calls, one JSON object a line.

A line with a key is a whole call, and replaces any earlier line of its number. A line without one adds an assessment.
"""

import os
import time
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from botwell.record import Call, Failure, Run
from botwell.record.ledger import Ledger
from botwell.store.codec import DAMAGE, call_json, read_calls, refuse_newer

_SECONDS_BETWEEN_SYNCS = 1.0
_UNSETTLED = Failure("unsettled", "the run ended while this call was in flight")


def read_journal(path: Path) -> tuple[Call, ...]:
    """Returns each call in its last state. A torn or damaged line is passed over, so its work counts as not done."""
    states: dict[int, dict[str, Any]] = {}
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(*DAMAGE):
                fields = from_json(line)
                number = fields.get("number", 0)
                states[number] = fields if "key" in fields else states[number] | fields
    calls = []
    for state in states.values():
        try:
            calls += read_calls(state)
        except DAMAGE as error:
            refuse_newer(error, path)
    return tuple(calls)


class Journal:
    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b", buffering=0)
        # A kill may have left half a line, which must not swallow the next.
        self._file.seek(max(0, self._file.seek(0, os.SEEK_END) - 1))
        self._unwritten = b"" if self._file.read(1) in (b"", b"\n") else b"\n"
        self._synced_at = time.monotonic()

    def append(self, line: bytes) -> None:
        """Writes a line. On a full disk it raises OSError, and keeps the line to try again with the next."""
        self._unwritten += line + b"\n"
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


class Recorder:
    """Writes each call to the journal, and keeps the ledger in step with it."""

    def __init__(self, run: Run, journal: Journal) -> None:
        self._calls = {call.number: call for call in run.calls}
        self.ledger = Ledger(run.calls)
        self.disk_error: OSError | None = None
        self._journal = journal
        self._numbers = count(max((call.number for call in run.calls), default=0) + 1)

    def announce(self, call: Call) -> Call | None:
        """Notes a call before it is sent, as it should read if no reply comes. Returns None if it must not go."""
        noted = call.changed(
            number=next(self._numbers), error=_UNSETTLED, possibly_billed=True, assessment=None
        )
        if self._write(call_json(noted)):
            return noted
        self._write(call_json(replace(noted, possibly_billed=False, cost=0.0, cost_source="billed")))
        return None

    def reuse(self, call: Call) -> Call:
        return self.settle(call.changed(number=next(self._numbers)))

    def settle(self, call: Call) -> Call:
        self._write(call_json(call))
        self._calls[call.number] = call
        self.ledger.add(call)
        return call

    def amend(self, call: Call, line: bytes | None = None) -> None:
        """Replaces a settled call with a copy that says more about it. `line` may hold just what is new."""
        self._write(line or call_json(call))
        self._calls[call.number] = call
        self.ledger.amend(call)

    def assess(self, call: Call) -> None:
        """Adds the assessment of a reply that was saved unread."""
        self.amend(call, to_json({"number": call.number, "assessment": call.assessment}))

    @property
    def calls(self) -> tuple[Call, ...]:
        return tuple(self._calls.values())

    def _write(self, line: bytes) -> bool:
        try:
            self._journal.append(line)
        except OSError as error:
            self.disk_error = error
            return False
        return True
