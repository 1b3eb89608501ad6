"""A race within a budget, by sequential halving (Karnin, Koren and Somekh, 2013).

Rounds get equal shares of the money, and the field is halved between them. Who is in is decided afresh for each
round, from all the grades and the share of the budget that is spent, so a larger budget lets a contestant back.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import fmean

from botwell.engine.policies import question_supply as supply
from botwell.engine.policies.base import with_round
from botwell.engine.policies.contenders import contenders, is_decided
from botwell.engine.policies.costs import Costs
from botwell.engine.policies.grader_choice import choose_graders
from botwell.engine.watcher import Watcher
from botwell.errors import InputError
from botwell.record import Contestant, Key, Message, Question, Run, Settings, Setup
from botwell.record.prices import dollars
from botwell.running.assignments import check_design, with_audits, with_work
from botwell.running.estimate import estimate
from botwell.wording import counted, listed

_LEAST_FIRST, _USUAL_FIRST, _MOST_FIRST = 2, 3, 8  # questions of the first round
_MOST_ROUNDS = 4  # each ends with its slowest reply, so more would cost minutes
_GROWTH = 3  # a round asks at most so many times the questions before it, to leave room for an early end
_FINALISTS = 3
_KEPT_BACK = 0.04  # of the budget: for the worst cases of the last calls, and the explanations
_WORTH_A_ROUND = 0.05  # of the budget
_STAND_IN = Question("", (Message("user", "." * 600),))  # prices a first round whose questions are unwritten


class Race:
    defaults = Settings(policy="race", budget=1.0, graders_per_essay=2, explain=True, choose_graders=True)

    def first_round(self, run: Run) -> Setup:
        setup = run.setup
        check_design([c.writer for c in setup.contestants], setup.graders, setup.settings.graders_per_essay)
        domains = tuple(supply.in_racing_order(domain, setup.settings.seed or 0) for domain in setup.domains)
        setup = replace(setup, domains=domains)
        _check_first_round_is_affordable(Run(setup, run.calls))
        return self.next_round(Run(setup, run.calls), (), Watcher())

    def next_round(self, run: Run, failed: Collection[str], watcher: Watcher) -> Setup:
        setup = supply.with_written(run)
        run = Run(setup, run.calls)
        costs, budget = _costs(run), setup.settings.budget or 0.0
        rounds = min(_MOST_ROUNDS, max(2, math.ceil(math.log2(len(setup.contestants)))))
        past = min(rounds - 1, round(rounds * costs.spent / budget)) if budget else 0
        money = budget * (1 - _KEPT_BACK) - costs.spent
        field = [contestant for contestant in setup.contestants if contestant.model not in failed]
        graders, asked = choose_graders(costs, failed), len(setup.assignments)
        if asked:
            from botwell.analysis.results import analyse  # slow to load, and not needed before the first call

            results = analyse(run)
            if is_decided(results):
                return _ended(setup, "the decision is made", costs, watcher)
            is_ample = _price_of_question(costs, field, graders) * supply.still_to_come(setup) <= money
            most = len(field) if is_ample else max(2, math.ceil(len(setup.contestants) / 2 ** max(1, past)))
            names = contenders(results, {c.name for c in setup.contestants if c not in field}, most)
            field = [contestant for contestant in field if contestant.name in names]
            is_final = len(field) <= _FINALISTS or past == rounds - 1
            unfit = {*failed, *(grader.grader for grader in results.graders if grader.doubt)}
            best_first = [costs.plan.contestants[s.model].writer for s in results.ranking.standings]
            graders = choose_graders(costs, unfit, field if is_final else (), best_first)
            if not results.caveats.grades or len(field) < 2 or set(graders) <= set(failed):
                return _ended(setup, "too few models work", costs, watcher)
        price = _price_of_question(costs, field, graders)
        affordable = math.floor(money / price) if price else supply.still_to_come(setup)
        if asked and (affordable < 1 or money < _WORTH_A_ROUND * budget):
            return _ended(setup, "its budget is spent", costs, watcher)
        share = round(affordable / (rounds - past)) if price else affordable
        wanted = (
            min(max(1, share), _GROWTH * asked)
            if asked
            else max(_LEAST_FIRST, min(max(share, _USUAL_FIRST), _MOST_FIRST, affordable))
        )
        questions = supply.at_hand(setup)[:wanted]
        if (
            len(questions) < min(wanted, _LEAST_FIRST)
            and (writing := supply.with_writing(setup, 4 * wanted, graders)) != setup
        ):
            writers = dict.fromkeys(job.model for job in writing.other_jobs[len(setup.other_jobs) :])
            return with_round(writing, f"Questions are written by {listed(writers)}.", (), ())
        if not questions:
            return _ended(
                setup,
                "every question has been asked" if asked else "no usable question was written",
                costs,
                watcher,
            )
        setup = _with_questions(setup, questions, field, graders)
        # The next round's questions are written during this one, which saves a wait.
        setup = supply.with_writing(
            setup, min(2 * (affordable - len(questions)), _GROWTH * len(setup.assignments)), graders
        )
        who = (
            f"all {len(field)} contestants"
            if len(field) == len(setup.contestants)
            else listed((c.name for c in field), 12)
        )
        number = counted(len(questions), "more question" if asked else "question")
        reason = f"{number} for {who}, graded by {listed(graders)}."
        watcher.say(f"{_spending(costs)}. Next: {reason}")
        return with_round(setup, reason, [contestant.name for contestant in field], graders)

    def within_budget(self, run: Run) -> Setup:
        """Takes back the answers that were never asked for, so that the rest of the money grades the others.

        Where there are none, it takes back the reviews too. A race that has no grade yet has stopped early.
        """
        setup, tried = run.setup, {replace(call.key, essay="") for call in run.calls}
        if not any(call.letter for call in run.calls):
            return setup
        contestants = {contestant.name: contestant for contestant in setup.contestants}
        kept = {
            question: {
                name: panel
                for name, panel in panels.items()
                if contestants[name].answer_key(question) in tried
            }
            for question, panels in setup.assignments.items()
        }
        if kept == setup.assignments:
            for question, panels in kept.items():
                for name, panel in list(panels.items()):
                    panels[name] = tuple(
                        grader for grader in panel if Key("review", grader, question, name) in tried
                    )
                    answer = next(
                        call
                        for call in reversed(run.calls)
                        if call.key == contestants[name].answer_key(question)
                    )
                    if not panels[name] and answer.error is None and answer.passed is not False:
                        del panels[name]
        assignments = {question: panels for question, panels in kept.items() if len(panels) > 1}
        others = tuple(job for job in setup.other_jobs if job in tried)
        return supply.without_unassigned(replace(setup, assignments=assignments, other_jobs=others))

    def widened(self, run: Run, questions: int | str | None, watcher: Watcher) -> Setup:
        """A newcomer answers the first round's questions, and races on from there."""
        setup = run.setup
        if questions:
            setup = replace(
                setup,
                settings=replace(
                    setup.settings, most_questions=questions if isinstance(questions, int) else None
                ),
            )
        raced = {name for panels in setup.assignments.values() for name in panels}
        first = next((each for each in setup.rounds if each.contestants), None)
        if first is None or not (new := [c for c in setup.contestants if c.name not in raced]):
            return setup
        setup = with_work(
            setup, list(setup.assignments)[: max(first.questions, _MOST_FIRST)], new, first.graders
        )
        names = [contestant.name for contestant in new]
        return with_round(
            setup, f"{listed(names)} joined.", [*setup.rounds[-1].contestants, *names], first.graders
        )


def _costs(run: Run) -> Costs:
    if run.setup.assignments:
        return Costs(run)
    domain, *others = run.setup.domains
    sample = replace(domain, questions=domain.spare_questions[:1] or (_STAND_IN,))
    return Costs(Run(replace(run.setup, domains=(sample, *others)), run.calls))


def _price_of_question(costs: Costs, field: Sequence[Contestant], graders: Sequence[str]) -> float:
    reviews = min(len(graders), costs.plan.setup.settings.graders_per_essay or len(graders))
    return sum(map(costs.answer, field)) + len(field) * reviews * fmean(map(costs.review, graders))


def _with_questions(
    setup: Setup, questions: Sequence[Question], field: Sequence[Contestant], graders: Sequence[str]
) -> Setup:
    """Loads are evened within the round, so that a grader who joins late does not get all of it."""
    alone = replace(supply.with_asked(setup, questions), assignments={})
    alone = with_work(alone, [question.id for question in questions], field, graders, shared=True)
    return with_audits(replace(alone, assignments=setup.assignments | alone.assignments))


def _check_first_round_is_affordable(run: Run) -> None:
    setup, costs = run.setup, _costs(run)
    sample = costs.plan.setup
    one = _with_questions(sample, sample.domains[0].questions, setup.contestants, choose_graders(costs, ()))
    left = estimate(Run(one, run.calls))
    questions = min(_LEAST_FIRST, supply.still_to_come(setup))
    least = math.ceil(100 * (questions * left.known_cost[1] + left.dearest_call)) / 100
    if (setup.settings.budget or 0.0) < least:
        raise InputError(
            f"A first round of {counted(questions, 'question')} for {len(setup.contestants)} contestants "
            f"needs more than {dollars(setup.settings.budget)}. "
            f"Give --budget {least:g} or more, or name fewer or cheaper models."
        )


def _spending(costs: Costs) -> str:
    return f"{dollars(costs.spent)} of {dollars(costs.plan.setup.settings.budget, rough=True)} is spent"


def _ended(setup: Setup, why: str, costs: Costs, watcher: Watcher) -> Setup:
    reason, last = f"The race ended, since {why}.", setup.rounds[-1]
    if last.reason == reason:
        return setup
    watcher.say(f"{_spending(costs)}. {reason}")
    return with_round(setup, reason, last.contestants, ())
