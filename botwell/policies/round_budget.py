"""What one more question of a race should cost, and how much of its money and time the next round may take."""

import math
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean, median

from botwell.errors import InputError
from botwell.jobs.kinds.conversation import openings
from botwell.jobs.plan import Plan
from botwell.models import prices
from botwell.models.efforts import effort_up_to
from botwell.policies.extras import SHARE_OF_BUDGET, WRITERS, money_for_notes, needs_notes, strongest_first
from botwell.policies.questions import questions_left
from botwell.policies.unfinished import money_owed
from botwell.record import Call, Contestant, Job, Message, Question, Run, Setup
from botwell.record.ledger import Ledger
from botwell.scheduler.forecast import affordable, expected_cost, worst_case
from botwell.wording import counted, dollars, grouped

FIRST_ROUND_MIN, _FIRST_ROUND_USUAL, FIRST_ROUND_MAX = 2, 3, 8  # These are numbers of questions.
ENOUGH_ANSWERS = 20  # The recommended contestant should have this many, to show any habit of bad answers.
MAX_GROWTH = 3  # A round asks at most this many times the questions before it, so that a race can end early.
_ROUNDS = 5  # The money is shared out as if over this many rounds.
_MIN_BATCHES = 2.0  # A round always has time for this many batches of calls.
_KEPT_BACK = 0.02  # This share is for the last calls' worst cases, and for the summaries of reviews.
# A dollar has five minutes, less the summaries, the reports and a round that is slower than the rest.
_SECONDS_PER_DOLLAR = 255
_MAX_PRICE_RATIO = 3  # A grader may cost this many times as much as the third cheapest.
# A race with fewer questions than this is too short. The clock then waits, and graders do not think, to save money.
MIN_QUESTIONS = 12
# Models that the tool chose think at medium effort if the budget covers this many questions for all.
_FEWEST_AT_MEDIUM = 8
# The most expensive of those models are dropped until the budget covers this many for the rest.
_FEWEST_FOR_ALL = 4
_UNWRITTEN = Question("", (Message("user", "." * 600),))  # It is about as long as those that models write.
_TYPICAL = "\0typical"  # No real question has this id.


class RoundBudget:
    """Forecasts what the next round would cost, on a question of typical length."""

    def __init__(self, run: Run, durations: Sequence[float] = ()) -> None:
        """`durations` are the seconds of the rounds so far, since the race was last started."""
        self.setup, self._run = run.setup, run
        self.plan = Plan(_with_typical_question(run.setup), Ledger(run.calls))
        self._spent = sum(map(prices.charge, run.calls))
        self._unconfirmed = sum(prices.charge(call) for call in run.calls if call.possibly_billed)
        self._budget = run.setup.settings.budget or 0.0
        seconds = _SECONDS_PER_DOLLAR * max(1.0, self._budget) - sum(durations)
        # This many more rounds would fit into the time, at the pace of the slower of the last two.
        self.rounds_in_time = seconds / max(durations[-2:]) if any(durations[-2:]) else math.inf
        self._share_spent = min(1.0, self._spent / self._budget) if self._budget else 0.0
        # Each round ends with its slowest reply, so slow models get fewer and larger rounds.
        self.rounds_left = max(1, int(min(_ROUNDS * (1 - self._share_spent) + 0.5, self.rounds_in_time)))

    def __str__(self) -> str:
        spent = f"{dollars(self._spent)} of {dollars(self._budget, rough=True)} is spent"
        if self._unconfirmed:
            return f"{spent}, counting {dollars(self._unconfirmed)} that may not have been billed"
        return spent

    @cached_property
    def _money_left(self) -> float:
        """Returns what new work may cost, once all that is assigned has been tried."""
        return self._budget * (1 - _KEPT_BACK) - self._spent - money_owed(self.plan)

    @property
    def max_contenders(self) -> int:
        """Says how many may stay: half of the field after one round's share of the money, a third after two."""
        rounds_past = max(1.0, _ROUNDS * self._share_spent)
        return max(2, math.ceil(len(self.setup.contestants) / (1 + rounds_past) - 0.2))

    @cached_property
    def answer_costs(self) -> dict[str, float]:
        """Returns the expected cost of each contestant's answer. A supplied answer costs nothing."""
        field = self.setup.contestants
        return {c.name: expected_cost(self.plan, c.answer_job(_TYPICAL)) if c.model else 0.0 for c in field}

    @cached_property
    def _review_costs(self) -> dict[str, float]:
        return {
            grader: fmean(
                expected_cost(self.plan, Job("review", grader, _TYPICAL, name)) for name in self.setup.authors
            )
            for grader in self.setup.graders
        }

    @cached_property
    def _notes_cost(self) -> float:
        """Returns the cost of one question's notes, while their allowance lasts."""
        if not needs_notes(self.setup, self.plan.questions[_TYPICAL]):
            return 0.0
        jobs = [Job("notes", name, _TYPICAL) for name in strongest_first(self.setup)[:WRITERS]]
        covered = affordable(self.plan, jobs, money_for_notes(self._run, self.plan))
        return sum(expected_cost(self.plan, job) for job in covered) / len(jobs)

    @cached_property
    def _opening_cost(self) -> float:
        jobs = openings(self.setup.settings.user_model, self.plan.questions[_TYPICAL])
        return sum(expected_cost(self.plan, job) for job in jobs)

    def question_cost(self, field: Sequence[Contestant], graders: Sequence[str]) -> float:
        """Returns the expected cost of one question's answers and reviews."""
        per_answer = min(len(graders), self.setup.settings.graders_per_essay or len(graders))
        reviews = per_answer * fmean(self._review_costs[name] for name in graders) if graders else 0.0
        once = self._opening_cost + sum(self.answer_costs[contestant.name] + reviews for contestant in field)
        return once * self.setup.settings.repeat

    def affordable_questions(self, field: Sequence[Contestant], graders: Sequence[str]) -> float:
        """Returns how many more questions the money is expected to pay for, with notes for as long as those last."""
        price, money = self.question_cost(field, graders), max(0.0, self._money_left)
        if not price:
            return math.inf
        for_notes = money_for_notes(self._run, self.plan) if self._notes_cost else 0.0
        return max(money // (price + self._notes_cost), (money - for_notes) // price)

    def round_size(self, field: Sequence[Contestant], graders: Sequence[str]) -> int:
        """Returns how many questions the round should ask, so that it takes an equal share of the money left."""
        affordable, asked = self.affordable_questions(field, graders), self.setup.question_count
        share = affordable / self.rounds_left
        if not asked:
            return max(
                FIRST_ROUND_MIN, round(min(max(share, _FIRST_ROUND_USUAL), FIRST_ROUND_MAX, affordable))
            )
        return max(1, round(min(share, MAX_GROWTH * asked, self.questions_in_time(field, graders))))

    def questions_in_time(self, field: Sequence[Contestant], graders: Sequence[str]) -> float:
        """Returns how many questions a round can pay for without running late.

        The budget reserves each call's worst case while it runs, so the calls go in batches. Each batch spends only a
        share of the money left, and there is time for only a few batches.
        """
        reserved = sum(self._worst_cases(field))
        expected = sum(self.answer_costs[contestant.name] for contestant in field)
        share = min(1.0, expected / reserved) if reserved else 1.0
        batches = max(_MIN_BATCHES, self.rounds_in_time / self.rounds_left)
        return self.affordable_questions(field, graders) * (1 - math.pow(1 - share, batches))

    def _worst_cases(self, field: Sequence[Contestant]) -> list[float]:
        return [
            worst_case(self.plan, contestant.answer_job(_TYPICAL)) for contestant in field if contestant.model
        ]

    def choose_graders(
        self,
        failed: Collection[str] = (),
        doubted: Collection[str] = (),
        finalists: Sequence[Contestant] = (),
    ) -> tuple[str, ...]:
        """Chooses among the graders that work. It avoids the doubted and then the finalists, if enough remain."""
        setup = self.setup
        able = [name for name in setup.graders if name not in failed]
        # One is to spare, for the answers that a grader wrote itself.
        enough = min(len(able), (setup.settings.graders_per_essay or len(able)) + 1)
        writers = {contestant.writer for contestant in finalists or setup.contestants}
        for unwanted in (doubted, {contestant.writer for contestant in finalists}):
            others = [name for name in able if name not in unwanted]
            needed = enough - 1 if writers.isdisjoint(others) else enough
            if len(others) >= max(1, needed):
                able = others
        return self._cheap_and_varied(able, enough) if able and setup.settings.choose_graders else tuple(able)

    def _cheap_and_varied(self, graders: list[str], enough: int) -> tuple[str, ...]:
        """Returns the cheaper half and the cheapest of each of several makers, and more if those are not enough."""
        price = self._review_costs
        graders = sorted(graders, key=price.__getitem__)
        ceiling = min(median(price[name] for name in graders), _MAX_PRICE_RATIO * price[graders[:3][-1]])
        cheap = [name for name in graders if price[name] <= ceiling]
        by_maker = grouped((self.plan.models[name].maker, name) for name in graders)
        varied = [names[0] for names in by_maker.values()][:enough]
        chosen = dict.fromkeys([*cheap, *varied])
        return tuple(dict.fromkeys([*chosen, *graders]))[: max(enough, len(chosen))]

    def needed_to_start(self, questions: int) -> float:
        """Returns the least budget, in whole cents, that puts so many questions to the whole field."""
        setup, graders = self.setup, self.choose_graders()
        field, questions = setup.contestants, min(questions, questions_left(setup))
        reviews = [worst_case(self.plan, Job("review", name, _TYPICAL, field[0].name)) for name in graders]
        needed = questions * self.question_cost(field, graders) + max(
            self._worst_cases(field) + reviews, default=0.0
        )
        if setup.settings.writes_questions:
            writing = min(
                worst_case(self.plan, Job("write", model.name)) for model in setup.models if not model.is_code
            )
            needed = max(needed / (1 - SHARE_OF_BUDGET), (1 + WRITERS) * writing / SHARE_OF_BUDGET)
        return math.ceil(100 * needed) / 100


def _with_typical_question(setup: Setup) -> Setup:
    """Adds the question that forecasts are made on: a copy of the one nearest to the mean length."""
    questions = [(domain, question) for domain in setup.domains for question in domain.all_questions]
    questions = questions or [(setup.domains[0], _UNWRITTEN)]
    mean = fmean(len(question.text) for _, question in questions)
    domain, typical = min(questions, key=lambda pair: abs(len(pair[1].text) - mean))
    sample = replace(domain, questions=(replace(typical, id=_TYPICAL),))
    return replace(setup, domains=(*setup.domains, sample))


def _can_start(setup: Setup, calls: tuple[Call, ...], questions: int) -> bool:
    """Says whether the budget can put so many questions to the whole field."""
    return RoundBudget(Run(setup, calls)).needed_to_start(questions) <= (setup.settings.budget or 0.0)


def with_affordable_thinking(run: Run) -> Run:
    """Turns the graders' thinking off where the budget would otherwise buy too few questions."""
    setup, budget = run.setup, RoundBudget(run)
    if budget.affordable_questions(setup.contestants, budget.choose_graders()) >= min(
        questions_left(setup), MIN_QUESTIONS
    ):
        return run
    return Run(setup.with_settings(grading_effort="none"), run.calls)


def fit_to_budget(run: Run, chosen: Collection[str]) -> Setup:
    """Makes the models that the tool chose fit the budget: by a lower effort, and then by dropping the costliest."""
    setup = _with_effort_at_most(run.setup, chosen, "medium")
    if not _can_start(setup, run.calls, _FEWEST_AT_MEDIUM):
        setup = _with_effort_at_most(run.setup, chosen, "low")
    lowered = Run(setup, run.calls)
    fewer = (
        _affordable_field(lowered, chosen, _FEWEST_FOR_ALL)
        or _affordable_field(lowered, chosen, FIRST_ROUND_MIN)
        or setup
    )
    dropped = {c.model for c in setup.contestants} - {c.model for c in fewer.contestants}
    needed = {*fewer.graders, fewer.settings.user_model}
    return replace(
        fewer,
        models=tuple(model for model in fewer.models if model.name not in dropped - needed),
        unaffordable=tuple(model.name for model in setup.models if model.name in dropped),
    )


def _with_effort_at_most(setup: Setup, models: Collection[str], effort: str) -> Setup:
    """Lowers the effort of these models' answers, unless the user has named efforts."""
    efforts = {model.name: effort_up_to(model, effort) for model in setup.models if model.name in models}
    lowered = (replace(c, effort=efforts.get(c.model or "", c.effort)) for c in setup.contestants)
    return setup if setup.settings.efforts else replace(setup, contestants=tuple(lowered))


def _affordable_field(run: Run, optional: Collection[str], questions: int) -> Setup | None:
    """Drops the most expensive of the optional models until the budget can put so many questions to the rest.

    Returns None where too few would be left.
    """
    setup, costs = run.setup, RoundBudget(run).answer_costs
    costliest_first = sorted(setup.contestants, key=lambda contestant: -costs[contestant.name])
    dropping = iter(dict.fromkeys(c.model for c in costliest_first if c.model in optional))
    peers_grade = setup.settings.choose_graders
    while not _can_start(setup, run.calls, questions):
        name = next(dropping, None)
        staying = tuple(contestant for contestant in setup.contestants if contestant.model != name)
        graders = tuple(grader for grader in setup.graders if not (peers_grade and grader == name))
        if name is None or len(staying) < 2 or (peers_grade and len(graders) < min(3, len(setup.graders))):
            return None
        setup = replace(setup, contestants=staying, graders=graders)
    return setup


def check_first_round(run: Run) -> None:
    """Refuses a budget that cannot start the race, and names the budget or the smaller field that would."""
    setup, budget = run.setup, run.setup.settings.budget or 0.0
    if budget >= (least := RoundBudget(run).needed_to_start(FIRST_ROUND_MIN)):
        return
    needed = {*setup.apps, *(c.model for c in setup.contestants if c.name == setup.settings.baseline)}
    instead = "name cheaper models."
    if fewer := _affordable_field(run, {model.name for model in setup.models} - needed, FIRST_ROUND_MIN):
        models = dict.fromkeys(c.model for c in fewer.contestants if c.model and c.model not in setup.apps)
        instead = f"race fewer: --models {shlex.join(models)}"
    raise InputError(
        f"A first round of {counted(min(FIRST_ROUND_MIN, questions_left(setup)), 'question')} for "
        f"{len(setup.contestants)} contestants needs more than {dollars(budget)}. "
        f"Give --budget {least:g} or more, or {instead}"
    )
