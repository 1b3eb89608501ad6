"""Whether a budget is enough to start a race, and what would make it so."""

import math
import shlex
from dataclasses import replace

from botwell.errors import InputError
from botwell.policies.field import choose_graders
from botwell.policies.questions import still_to_come
from botwell.policies.round_budget import ENOUGH_QUESTIONS, LEAST_FIRST, RoundBudget
from botwell.record import Run
from botwell.wording import counted, dollars

_THINKING_SURCHARGE = 1.1  # on a question's price


def with_affordable_thinking(run: Run) -> Run:
    """Graders think a little, unless the race would then be short of questions that it could have had."""
    setup = run.setup
    without = Run(replace(setup, settings=replace(setup.settings, grading_effort="none")), run.calls)
    thinking, plain = RoundBudget(run, ()), RoundBudget(without, ())
    lineup = setup.contestants, choose_graders(thinking)
    is_ample = thinking.questions(*lineup) >= min(still_to_come(setup), ENOUGH_QUESTIONS)
    return (
        run if is_ample or thinking.price(*lineup) <= _THINKING_SURCHARGE * plain.price(*lineup) else without
    )


def check_first_round(run: Run) -> None:
    setup, budget = run.setup, run.setup.settings.budget or 0.0
    questions = min(LEAST_FIRST, still_to_come(setup))
    if budget >= (least := _least_budget(run, questions)):
        return
    fewer = _affordable_models(run, questions)
    instead = f"race fewer: --models {shlex.join(fewer)}" if fewer else "name cheaper models."
    raise InputError(
        f"A first round of {counted(questions, 'question')} for {len(setup.contestants)} contestants "
        f"needs more than {dollars(budget)}. Give --budget {least:g} or more, or {instead}"
    )


def _least_budget(run: Run, questions: int) -> float:
    round_budget = RoundBudget(run, ())
    return (
        math.ceil(100 * round_budget.needed(questions, run.setup.contestants, choose_graders(round_budget)))
        / 100
    )


def _affordable_models(run: Run, questions: int) -> list[str]:
    """The largest field of the cheapest, and the baseline, that the budget can start. Empty where there is none."""
    setup, costs = run.setup, RoundBudget(run, ()).answer_costs
    cheapest = sorted(setup.contestants, key=lambda c: (c.name != setup.settings.baseline, costs[c.name]))
    models = list(dict.fromkeys(c.model for c in cheapest if c.model and c.model not in setup.apps))
    peers_grade = setup.settings.choose_graders
    for size in range(len(models) - 1, 2 if peers_grade else 1, -1):
        dropped = models[size:]
        smaller = replace(
            setup,
            contestants=tuple(c for c in setup.contestants if c.model not in dropped),
            graders=tuple(name for name in setup.graders if not (peers_grade and name in dropped)),
        )
        if _least_budget(Run(smaller, run.calls), questions) <= (setup.settings.budget or 0.0):
            return models[:size]
    return []
