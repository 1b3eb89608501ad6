"""A gate's result: whether every contestant is no worse than it was in an approved run."""

from collections.abc import Sequence
from dataclasses import dataclass

from botwell.analysis.changes import Change, Outcome
from botwell.record import Run


@dataclass(frozen=True)
class GateResult:
    checks: Sequence[Change]  # one for each of today's contestants, the gravest first
    run: Run
    host_changes: dict[
        str, tuple[str, list[str]]
    ]  # by contestant: the approved host, and the others of today
    has_graders: bool

    @property
    def margin(self) -> float:
        return self.run.setup.settings.margin

    @property
    def outcome(self) -> Outcome:
        return self.checks[0].outcome if self.checks else "undecided"

    @property
    def is_all_the_same(self) -> bool:
        """Says whether it passed with every answer as it was in the approved run."""
        return self.outcome == "no worse" and not any(check.pairs or check.unmatched for check in self.checks)
