"""A gate's result: whether every contestant is no worse than it was in an approved run."""

from dataclasses import dataclass

from botwell.analysis.changes import Change, Outcome, change_of
from botwell.analysis.results import Results


@dataclass(frozen=True)
class GateResult:
    checks: tuple[Change, ...]  # the gravest first
    margin: float

    @property
    def outcome(self) -> Outcome:
        return self.checks[0].outcome if self.checks else "undecided"


def gate_result(results: Results) -> GateResult:
    """A contestant that the approved run lacks is checked too, and is undecided."""
    setup = results.run.setup
    held = {*setup.previous, *setup.previous.values()}
    newcomers = (
        change_of(name, "", setup, results.samples, results.counted, results.untrusted)
        for name in setup.authors
        if name not in held
    )
    checks = sorted([*results.changes, *newcomers], key=lambda change: change.gravity)
    return GateResult(tuple(checks), setup.settings.margin)
