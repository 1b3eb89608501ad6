"""Who grades in a round of a race."""

from collections.abc import Collection, Sequence
from statistics import median

from botwell.jobs.assignments import with_work
from botwell.policies.allowance import Allowance
from botwell.record import Contestant, Run, Setup

_VENDORS = 3
_DEARER_AT_MOST = 3  # times the third cheapest
_STRONG_GRADERS = 2


def choose_graders(
    allowance: Allowance,
    unfit: Collection[str],
    finalists: Sequence[Contestant] = (),
    best_first: Sequence[str] = (),
) -> tuple[str, ...]:
    """Cheap graders of several vendors. A final has strong ones too, and keeps its finalists from grading.

    Each wish is dropped where too few graders would be left for it.
    """
    setup = allowance.setup
    enough = min(len(setup.graders), (setup.settings.graders_per_essay or len(setup.graders)) + 1)
    able = list(setup.graders)
    writers = {contestant.writer for contestant in finalists or setup.contestants}
    for unwanted in (unfit, {contestant.writer for contestant in finalists}):
        others = [name for name in able if name not in unwanted]
        # `enough` has one to spare, for the answers that a grader wrote itself.
        needed = enough - 1 if writers.isdisjoint(others) else enough
        if len(others) >= max(1, needed):
            able = others
    if not setup.settings.choose_graders:
        return tuple(able)
    chosen = _cheap(allowance, able, enough)
    # A review by a strong grader may cost as much as a finalist's answer, but no more.
    affordable = max((allowance.answer_costs[c.name] for c in finalists), default=-1.0)
    strong = [name for name in best_first if name in able and allowance.review_costs[name] <= affordable]
    return tuple(dict.fromkeys([*chosen, *strong[:_STRONG_GRADERS]]))


def with_substitutes(run: Run, failed: Collection[str], graders: Sequence[str]) -> Setup:
    """Answers that are paid for get other graders where theirs failed. A contestant without grades would drop out."""
    setup, graded = run.setup, {(call.key.model, call.key.question) for call in run.calls if call.letter}
    for question, panels in run.setup.assignments.items():
        own = [name for panel in panels.values() for name in panel if name in setup.graders]
        if any(name in failed and (name, question) not in graded for name in own):
            authors = [contestant for contestant in setup.contestants if contestant.name in panels]
            setup = with_work(
                setup, [question], authors, [*dict.fromkeys([*own, *graders])], failed, shared=True
            )
    return setup


def _cheap(allowance: Allowance, able: list[str], enough: int) -> list[str]:
    price = {name: allowance.review_costs[name] for name in able}
    by_price = sorted(able, key=price.__getitem__)
    ceiling = min(median(price.values()), _DEARER_AT_MOST * price[by_price[:3][-1]]) * 1.1
    chosen: list[str] = []
    for name in by_price:
        vendors = {allowance.plan.models[other].maker for other in chosen}
        adds_vendor = len(vendors) < _VENDORS and allowance.plan.models[name].maker not in vendors
        if price[name] <= ceiling or adds_vendor:
            chosen.append(name)
    return list(dict.fromkeys([*chosen, *by_price]))[: max(enough, len(chosen))]
