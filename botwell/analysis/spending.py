"""What a run cost. A cost that is not known is counted as unknown, never as zero."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import fsum
from statistics import fmean
from typing import TypeVar

from botwell.analysis.collect import Samples
from botwell.record import Call
from botwell.record.setup import TOOLS_MODEL

_PHASES = ("essay", "user", "grading", "empathy", "notes", "questions", "other")
_PHASE_OF_KIND = {"notes": "notes", "write": "questions", "facts": "questions", "document": "questions"}
_Group = TypeVar("_Group", bound=Hashable)


@dataclass(frozen=True)
class Bill:
    """Sums up some calls."""

    calls: int
    cost: float | None  # of the calls whose cost is known; None where that is none of them
    unknown: int  # calls of unknown cost
    estimated: int
    flat: int  # calls priced at the original tool's one rate
    input_tokens: int | None
    output_tokens: int | None
    seconds: float | None
    reused: int
    reused_cost: float | None  # what the replies from the cache first cost

    @property
    def tokens(self) -> int | None:
        return None if self.input_tokens is None else self.input_tokens + (self.output_tokens or 0)

    @property
    def basis(self) -> str:
        """Returns the weakest ground on which any part of the cost stands."""
        if self.cost is None:
            return "unknown"
        doubts = {"flat": self.flat, "incomplete": self.unknown, "estimate": self.estimated}
        return next((name for name, calls in doubts.items() if calls), "billed")


@dataclass(frozen=True)
class Spending:
    total: Bill
    phases: dict[str, Bill]
    # By phase, and the contestant that answered or the model that was called.
    by_model: dict[tuple[str, str], Bill]
    by_review: dict[tuple[str, str], Bill]  # by grader and author
    failed: Bill
    possibly_billed: int
    possibly_billed_at_most: float | None
    # What a user would pay later: a reused or supplied answer counts at its first cost.
    per_answer: dict[str, float]
    per_question: float | None


def bill(calls: Sequence[Call]) -> Bill:
    paid = [call for call in calls if not call.cached]
    reused = [call for call in calls if call.cached]
    unknown = sum(call.cost is None for call in paid)
    cost = fsum(call.cost for call in paid if call.cost)
    return Bill(
        calls=len(calls),
        cost=None if unknown and not any(c.cost or (c.cost == 0 and not c.error) for c in paid) else cost,
        unknown=unknown,
        estimated=sum(call.cost_source == "estimate" for call in paid),
        flat=sum(call.cost_source == "flat" for call in paid),
        input_tokens=_whole(_sum_known(call.input_tokens for call in calls)),
        output_tokens=_whole(_sum_known(call.output_tokens for call in calls)),
        seconds=_sum_known(call.latency for call in calls),
        reused=len(reused),
        reused_cost=_sum_known(call.cost for call in reused),
    )


def spending(samples: Samples, calls: Sequence[Call]) -> Spending:
    # A supplied answer's cost was its owner's, and the user's own tools have none.
    calls = [call for call in calls if not call.supplied and call.model != TOOLS_MODEL.name]
    own = {question.id for domain in samples.domains for question in domain.all_questions}
    own |= {answer.question for answer in samples.second_tries.values()}

    def phase(call: Call) -> str:
        if call.key.kind == "opening" or (call.other_model and call.key.kind == "essay"):
            return "user"
        if call.phase == "other" or call.other_model:
            return _PHASE_OF_KIND.get(call.key.kind, "other")
        if call.key.question not in own:
            return "empathy"
        return "essay" if call.phase == "answer" else "grading"

    doubtful = [call for call in calls if call.possibly_billed]
    worst_cases = [call.worst_case for call in doubtful]
    for_questions = [
        call for call in calls if phase(call) in ("essay", "user", "grading", "notes") and call.error is None
    ]
    costs = [call.cost for call in for_questions if call.cost is not None and call.cost_source != "flat"]
    questions = len({call.key.question for call in for_questions})
    answer_costs = defaultdict(list)
    for answer in samples.answers:
        if answer.cost is not None:
            answer_costs[answer.author].append(answer.cost)
    phases = {name: bill([c for c in calls if phase(c) == name]) for name in _PHASES}
    if any(domain.source for domain in samples.domains):  # an import's silence on a phase is not a cost of 0
        phases = {name: part if part.calls else replace(part, cost=None) for name, part in phases.items()}
    return Spending(
        total=bill(calls),
        phases=phases,
        by_model=_bills(calls, lambda call: (phase(call), call.billed_to)),
        by_review=_bills((c for c in calls if phase(c) == "grading"), lambda c: (c.key.model, c.key.author)),
        failed=bill([call for call in calls if call.error]),
        possibly_billed=len(doubtful),
        possibly_billed_at_most=None if None in worst_cases else _sum_known(worst_cases),
        per_answer={author: fmean(own_costs) for author, own_costs in answer_costs.items()},
        per_question=fsum(costs) / questions if costs and len(costs) == len(for_questions) else None,
    )


def _bills(calls: Iterable[Call], group: Callable[[Call], _Group]) -> dict[_Group, Bill]:
    groups = defaultdict(list)
    for call in calls:
        groups[group(call)].append(call)
    return {name: bill(members) for name, members in groups.items()}


def _sum_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fsum(known) if known else None


def _whole(value: float | None) -> int | None:
    return None if value is None else round(value)
