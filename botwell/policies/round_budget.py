"""What one more question of a race should cost, and how much of its money and time the next round may take."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean

from botwell.jobs.kinds.simulated_user import openings
from botwell.jobs.plan import Plan
from botwell.models import prices
from botwell.policies.failures import money_owed
from botwell.policies.writers import SHARE_OF_BUDGET, WRITERS, money_for_notes, needs_notes, strongest_first
from botwell.record import Contestant, Job, Message, Question, Run, Setup
from botwell.record.ledger import Ledger
from botwell.scheduler.forecast import affordable, expected_cost, worst_case
from botwell.wording import dollars

LEAST_FIRST, _USUAL_FIRST, MOST_FIRST = 2, 3, 8  # questions of the first round
GROWTH = 3  # a round asks at most so many times the questions before it, to leave room for an early end
_ROUNDS = 5
_KEPT_BACK = 0.02  # of the budget: for the worst cases of the last calls, and the explanations
_SECONDS = 250  # five minutes a dollar, less the explanations, the reports and a round that is slower than the others
ENOUGH_QUESTIONS = 12
_UNWRITTEN = Question("", (Message("user", "." * 600),))  # about as long as those that models write
_TYPICAL = "\0typical"  # an id that no question has


class RoundBudget:
    def __init__(self, run: Run, durations: Sequence[float]) -> None:
        """`durations` are the seconds of the rounds so far, since the race was last started."""
        self.setup, self._run = run.setup, run
        self.plan = Plan(_with_typical_question(run.setup), Ledger(run.calls))
        self._spent = sum(map(prices.charge, run.calls))
        self._unconfirmed = sum(prices.charge(call) for call in run.calls if call.possibly_billed)
        self._budget = run.setup.settings.budget or 0.0
        seconds = _SECONDS * max(1.0, self._budget) - sum(durations)
        self._rounds_of_time = seconds / max(durations[-2:]) if any(durations[-2:]) else math.inf
        self._share_spent = min(1.0, self._spent / self._budget) if self._budget else 0.0
        # Each round ends with its slowest reply, so slow models get fewer and larger rounds.
        self.rounds_left = max(1, int(min(_ROUNDS * (1 - self._share_spent) + 0.5, self._rounds_of_time)))

    def __str__(self) -> str:
        spent = f"{dollars(self._spent)} of {dollars(self._budget, rough=True)} is spent"
        if self._unconfirmed:
            return f"{spent}, counting {dollars(self._unconfirmed)} that may not have been billed"
        return spent

    @cached_property
    def money(self) -> float:
        """For new work, once all that is assigned has been tried."""
        return self._budget * (1 - _KEPT_BACK) - self._spent - money_owed(self.plan)

    @cached_property
    def answer_costs(self) -> dict[str, float]:
        return {
            c.name: expected_cost(self.plan, c.answer_key(_TYPICAL)) if c.model else 0.0
            for c in self.setup.contestants
        }

    @cached_property
    def review_costs(self) -> dict[str, float]:
        return {
            grader: fmean(
                expected_cost(self.plan, Job("review", grader, _TYPICAL, name)) for name in self.setup.authors
            )
            for grader in self.setup.graders
        }

    @cached_property
    def _notes_cost(self) -> float:
        """Of one question's notes, while their share of the budget lasts."""
        if not needs_notes(self.setup, self.plan.questions[_TYPICAL]):
            return 0.0
        jobs = [Job("notes", name, _TYPICAL) for name in strongest_first(self.setup)[:WRITERS]]
        covered = affordable(self.plan, jobs, money_for_notes(self._run, self.plan))
        return sum(expected_cost(self.plan, job) for job in covered) / len(jobs)

    @cached_property
    def _opening_cost(self) -> float:
        user = self.setup.settings.user_model
        return sum(
            expected_cost(self.plan, job) for job in openings(user, self.plan.questions[_TYPICAL]) if user
        )

    @property
    def places(self) -> int:
        """Half of the field after the first round's share of the money, a third after the second's, and so on."""
        rounds_past = max(1.0, _ROUNDS * self._share_spent)
        return max(2, math.ceil(len(self.setup.contestants) / (1 + rounds_past) - 0.2))

    @property
    def is_out_of_time(self) -> bool:
        """Time ends no race that has little to show, nor one whose user has said how many questions to ask."""
        setup = self.setup
        has_enough = len(setup.assignments) >= ENOUGH_QUESTIONS
        return self._rounds_of_time < 1 and has_enough and not setup.settings.most_questions

    def needed(self, questions: int, field: Sequence[Contestant], graders: Sequence[str]) -> float:
        """The money for so many questions, with enough over to hold back the most expensive call."""
        reviews = [worst_case(self.plan, Job("review", name, _TYPICAL, field[0].name)) for name in graders]
        rounds = questions * (self.price(field, graders) - self._notes_cost) + max(
            self._held(field) + reviews, default=0.0
        )
        if not self.setup.settings.writes_questions:
            return rounds
        writing = (1 + WRITERS) * min(
            worst_case(self.plan, Job("write", model.name))
            for model in self.setup.models
            if not model.is_code
        )
        return max(rounds / (1 - SHARE_OF_BUDGET), writing / SHARE_OF_BUDGET)

    def questions(self, field: Sequence[Contestant], graders: Sequence[str]) -> float:
        """How many more the money is expected to pay for."""
        price = self.price(field, graders)
        if not price:
            return math.inf
        return max(0.0, self.money // price)

    def round_size(self, field: Sequence[Contestant], graders: Sequence[str]) -> int:
        affordable, asked = self.questions(field, graders), len(self.setup.assignments)
        share = affordable / self.rounds_left
        if not asked:
            return max(LEAST_FIRST, round(min(max(share, _USUAL_FIRST), MOST_FIRST, affordable)))
        # The budget holds back each call's worst case, so calls take turns. Each spends a part of what is left.
        held = sum(self._held(field))
        part = min(1.0, sum(self.answer_costs[c.name] for c in field) / held) if held else 1.0
        turns = max(1.0, self._rounds_of_time / self.rounds_left)
        in_time = affordable * (1 - (1 - part) ** turns)
        return max(1, round(min(share, GROWTH * asked, in_time)))

    def _held(self, field: Sequence[Contestant]) -> list[float]:
        return [worst_case(self.plan, c.answer_key(_TYPICAL)) for c in field if c.model]

    def price(self, field: Sequence[Contestant], graders: Sequence[str]) -> float:
        """Of one question."""
        per_answer = min(len(graders), self.setup.settings.graders_per_essay or len(graders))
        reviews = per_answer * fmean(self.review_costs[name] for name in graders) if graders else 0.0
        return (
            self._notes_cost
            + self._opening_cost
            + sum(self.answer_costs[contestant.name] + reviews for contestant in field)
        )


def _with_typical_question(setup: Setup) -> Setup:
    """The setup that forecasts are made on. It has one more question: a copy of that nearest to the mean length."""
    questions = [(domain, question) for domain in setup.domains for question in domain.all_questions]
    questions = questions or [(setup.domains[0], _UNWRITTEN)]
    mean = fmean(len(question.text) for _, question in questions)
    domain, typical = min(questions, key=lambda pair: abs(len(pair[1].text) - mean))
    sample = replace(domain, questions=(replace(typical, id=_TYPICAL),))
    return replace(setup, domains=(*setup.domains, sample))
