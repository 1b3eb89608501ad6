"""How much of a race's money and time the next round may take."""

import math
from collections.abc import Sequence
from statistics import fmean

from botwell.policies.costs import Costs
from botwell.record import Contestant
from botwell.record.prices import dollars

LEAST_FIRST, _USUAL_FIRST, MOST_FIRST = 2, 3, 8  # questions of the first round
GROWTH = 3  # a round asks at most so many times the questions before it, to leave room for an early end
_ROUNDS = 5
_KEPT_BACK = 0.02  # of the budget: for the worst cases of the last calls, and the explanations
_WORTH_A_ROUND, _WORTH_A_WAIT = 0.04, 0.4  # of the budget
_SECONDS = 250  # five minutes a dollar, less the explanations, the reports and a round that is slower than the others
_ENOUGH_QUESTIONS = 12


class Purse:
    def __init__(self, costs: Costs, durations: Sequence[float]) -> None:
        """`durations` are the seconds of the rounds so far, since the race was last started."""
        self._costs = costs
        self._budget = costs.plan.setup.settings.budget or 0.0
        self._money = self._budget * (1 - _KEPT_BACK) - costs.spent
        seconds = _SECONDS * max(1.0, self._budget) - sum(durations)
        self._rounds_of_time = seconds / max(durations[-2:]) if any(durations[-2:]) else math.inf
        self._share_spent = min(1.0, costs.spent / self._budget) if self._budget else 0.0
        # Each round ends with its slowest reply, so slow models get fewer and larger rounds.
        self.rounds_left = max(1, int(min(_ROUNDS * (1 - self._share_spent) + 0.5, self._rounds_of_time)))

    def __str__(self) -> str:
        held = f", counting {dollars(self._costs.unconfirmed)} that may not have been billed" * bool(
            self._costs.unconfirmed
        )
        return f"{dollars(self._costs.spent)} of {dollars(self._budget, rough=True)} is spent{held}"

    @property
    def places(self) -> int:
        """Half of the field after the first round's share of the money, a third after the second's, and so on."""
        rounds_past = max(1.0, _ROUNDS * self._share_spent)
        return max(2, math.ceil(len(self._costs.plan.contestants) / (1 + rounds_past) - 0.2))

    @property
    def is_out_of_time(self) -> bool:
        """Time ends no race that has little to show, nor one whose user has said how many questions to ask."""
        setup = self._costs.plan.setup
        has_enough = self._money < _WORTH_A_WAIT * self._budget or len(setup.assignments) >= _ENOUGH_QUESTIONS
        return self._rounds_of_time < 1 and has_enough and not setup.settings.most_questions

    def affords(self, field: Sequence[Contestant], graders: Sequence[str]) -> float:
        """How many more questions the money is expected to pay for."""
        price = self._price(field, graders)
        if not price:
            return math.inf
        return self._money // price if self._money >= _WORTH_A_ROUND * self._budget else 0

    def round_size(self, field: Sequence[Contestant], graders: Sequence[str], asked: int) -> int:
        affordable = self.affords(field, graders)
        share = affordable / self.rounds_left
        if not asked:
            return max(LEAST_FIRST, round(min(max(share, _USUAL_FIRST), MOST_FIRST, affordable)))
        # The budget holds back each call's worst case, so calls take turns. Each spends a part of what is left.
        held = sum(map(self._costs.held_for, field))
        part = min(1.0, sum(map(self._costs.answer, field)) / held) if held else 1.0
        turns = max(1.0, self._rounds_of_time / self.rounds_left)
        in_time = affordable * (1 - (1 - part) ** turns)
        return max(1, round(min(share, GROWTH * asked, in_time)))

    def _price(self, field: Sequence[Contestant], graders: Sequence[str]) -> float:
        """Of one question."""
        per_answer = min(len(graders), self._costs.plan.setup.settings.graders_per_essay or len(graders))
        return sum(map(self._costs.answer, field)) + len(field) * per_answer * fmean(
            map(self._costs.review, graders)
        )
