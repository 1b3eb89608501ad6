"""What a run cost. A cost that is not known is counted as unknown, never as zero."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from math import fsum
from statistics import fmean
from typing import TypeVar

from botwell.analysis.collect import Samples, sum_if_known
from botwell.analysis.timing import known
from botwell.record import Call
from botwell.record.setup import TOOLS_MODEL
from botwell.wording import grouped

_PHASES = ("essay", "user", "grading", "empathy", "search", "notes", "questions", "other")
_PHASE_OF_KIND = {
    "rewrite": "search",
    "notes": "notes",
    "write": "questions",
    "facts": "questions",
    "document": "questions",
}
_PAID_BY_QUESTION = ("essay", "user", "grading", "notes")
_Number = TypeVar("_Number", int, float)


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
        """Says how reliable the cost is, by its least reliable part."""
        if self.cost is None:
            return "unknown"
        doubts = {"flat": self.flat, "incomplete": self.unknown, "estimate": self.estimated}
        return next((name for name, calls in doubts.items() if calls), "billed")


@dataclass(frozen=True)
class Spending:
    """Holds a run's whole bill, and its parts."""

    total: Bill
    phases: dict[str, Bill]
    # The key is the phase, and the contestant that answered or the model that was called.
    by_model: dict[tuple[str, str], Bill]
    by_review: dict[tuple[str, str], Bill]  # by grader and author
    failed: Bill
    possibly_billed: int
    possibly_billed_at_most: float | None
    # These are what a user would pay later, so a reused or supplied answer counts at its first cost.
    per_answer: dict[str, float]
    per_question: float | None


def bill(calls: Sequence[Call]) -> Bill:
    paid = [call for call in calls if not call.cached]
    reused = [call for call in calls if call.cached]
    unknown = sum(call.cost is None for call in paid)
    cost = fsum(call.cost for call in paid if call.cost)
    # That a failed call was free says nothing of what the others cost.
    is_any_known = any(call.cost or (call.cost == 0 and not call.error) for call in paid)
    return Bill(
        calls=len(calls),
        cost=cost if is_any_known or not unknown else None,
        unknown=unknown,
        estimated=sum(call.cost_source == "estimate" for call in paid),
        flat=sum(call.cost_source == "flat" for call in paid),
        input_tokens=_sum_known(call.input_tokens for call in calls),
        output_tokens=_sum_known(call.output_tokens for call in calls),
        seconds=_sum_known(call.latency for call in calls),
        reused=len(reused),
        reused_cost=_sum_known(call.cost for call in reused),
    )


def spending(samples: Samples, calls: Sequence[Call], searched: Collection[str] = ()) -> Spending:
    """Adds up the bill. `searched` are the questions on which `improve` sought a better prompt."""
    # A supplied answer's cost was its owner's, and the user's own tools have none.
    calls = [call for call in calls if not call.supplied and call.model != TOOLS_MODEL.name]
    own = {question.id for domain in samples.domains for question in domain.all_questions}
    own |= {answer.question for answer in samples.second_tries.values()}
    phased = [("search" if call.key.question in searched else _phase(call, own), call) for call in calls]
    phases = {name: bill([call for phase, call in phased if phase == name]) for name in _PHASES}
    if any(domain.source for domain in samples.domains):  # An import's silence on a phase is not a cost of 0.
        phases = {name: part if part.calls else replace(part, cost=None) for name, part in phases.items()}
    by_model = grouped(((phase, call.billed_to), call) for phase, call in phased)
    by_review = grouped(((c.key.model, c.key.author), c) for phase, c in phased if phase == "grading")
    worst_cases = [call.worst_case for call in calls if call.possibly_billed]
    answer_costs = known((answer.author, answer.cost) for answer in samples.answers)
    return Spending(
        total=bill(calls),
        phases=phases,
        by_model={name: bill(members) for name, members in by_model.items()},
        by_review={name: bill(members) for name, members in by_review.items()},
        failed=bill([call for call in calls if call.error]),
        possibly_billed=len(worst_cases),
        possibly_billed_at_most=sum_if_known(worst_cases),
        per_answer={author: fmean(costs) for author, costs in answer_costs.items()},
        per_question=_per_question([c for phase, c in phased if phase in _PAID_BY_QUESTION and not c.error]),
    )


def _phase(call: Call, own_questions: set[str]) -> str:
    """Returns the line of the bill that a call goes on. Questions of another domain serve the empathy component."""
    if call.key.kind == "opening" or (call.other_model and call.key.kind == "essay"):
        return "user"
    if call.phase == "other" or call.other_model:
        return _PHASE_OF_KIND.get(call.key.kind, "other")
    if call.key.question not in own_questions:
        return "empathy"
    return "essay" if call.phase == "answer" else "grading"


def _per_question(calls: list[Call]) -> float | None:
    """Returns None unless the real cost of every call is known."""
    costs = [call.cost for call in calls if call.cost is not None and call.cost_source != "flat"]
    return fsum(costs) / len({call.key.question for call in calls}) if 0 < len(costs) == len(calls) else None


def _sum_known(values: Iterable[_Number | None]) -> _Number | None:
    given = [value for value in values if value is not None]
    return sum(given) if given else None
