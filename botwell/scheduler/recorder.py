"""Puts each call in the journal and the ledger."""

from dataclasses import replace
from itertools import count

from botwell.record import Call, Failure, Run
from botwell.record.ledger import Ledger
from botwell.store.journal import Journal

_UNSETTLED = Failure("unsettled", "the run ended while this call was in flight")


class Recorder:
    def __init__(self, run: Run, journal: Journal) -> None:
        self._calls = {call.number: call for call in run.calls}
        self.ledger = Ledger(run.calls)
        self.disk_error: OSError | None = None
        self._journal = journal
        self._numbers = count(max((call.number for call in run.calls), default=0) + 1)

    def announce(self, call: Call) -> Call | None:
        """Notes a call before it is sent, as it should read if no reply comes. None where it must not go."""
        noted = replace(call, number=next(self._numbers), error=_UNSETTLED, possibly_billed=True)
        if self._write(noted):
            return noted
        self._write(replace(noted, possibly_billed=False, cost=0.0, cost_source="billed"))
        return None

    def reuse(self, call: Call) -> Call:
        return self.settle(replace(call, number=next(self._numbers)))

    def settle(self, call: Call) -> Call:
        self._write(call)
        self._calls[call.number] = call
        self.ledger.add(call)
        return call

    def amend(self, call: Call) -> None:
        """Replaces a settled call with a copy that says more about it."""
        self._write(call)
        self._calls[call.number] = call
        self.ledger.amend(call)

    @property
    def calls(self) -> tuple[Call, ...]:
        return tuple(self._calls.values())

    def _write(self, call: Call) -> bool:
        try:
            self._journal.append(call)
        except OSError as error:
            self.disk_error = error
            return False
        return True
