"""A race within a budget, a variant of sequential halving.

Rounds get equal shares of the money, and the field shrinks between them. Who is in is decided afresh for each round,
from all the grades and the share of the budget that is spent, so a contestant that has left can come back.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from botwell.errors import InputError
from botwell.jobs.assignments import check_design, with_audits, with_work
from botwell.policies import question_supply as supply
from botwell.policies.base import Progress, with_round
from botwell.policies.contenders import contenders, is_decided
from botwell.policies.costs import Costs
from botwell.policies.grader_choice import choose_graders, with_stand_ins
from botwell.policies.purse import GROWTH, LEAST_FIRST, MOST_FIRST, Purse
from botwell.policies.taking_back import taken_back
from botwell.record import Contestant, Message, Question, Run, Settings, Setup
from botwell.record.prices import dollars
from botwell.scheduler.estimate import estimate
from botwell.scheduler.watcher import Watcher
from botwell.wording import counted, listed

_FINALISTS = 3
_STAND_IN = Question("", (Message("user", "." * 600),))  # prices a first round whose questions are unwritten


class Race:
    defaults = Settings(policy="race", budget=1.0, graders_per_essay=2, explain=True, choose_graders=True)

    def first_round(self, run: Run) -> Setup:
        setup = run.setup
        check_design([c.writer for c in setup.contestants], setup.graders, setup.settings.graders_per_essay)
        domains = tuple(supply.in_racing_order(domain, setup.settings.seed or 0) for domain in setup.domains)
        setup = replace(setup, domains=domains)
        _check_first_round_is_affordable(Run(setup, run.calls))
        return self.next_round(Run(setup, run.calls), Progress(), Watcher())

    def next_round(self, run: Run, progress: Progress, watcher: Watcher) -> Setup:
        if run.setup.rounds and _out_of_money(run.setup) in run.setup.rounds[-1].reason:
            return run.setup
        run = Run(supply.with_written(run), run.calls)
        setup, costs = run.setup, _costs(run)
        purse = Purse(costs, progress.durations)
        field = [contestant for contestant in setup.contestants if contestant.model not in progress.failed]
        graders = choose_graders(costs, progress.failed)
        if (wider := with_stand_ins(run, progress.failed, graders)) != setup:
            reason = f"Other graders stand in for {listed(sorted(progress.failed))}."
            return with_round(wider, reason, setup.rounds[-1].contestants, graders)
        if setup.assignments:
            from botwell.analysis.results import analyse  # slow to load, and not needed before the first call

            results = analyse(run)
            is_ample = purse.affords(field, graders) >= supply.still_to_come(setup)
            field = contenders(results, field, len(field) if is_ample else purse.places)
            finalists = field if len(field) <= _FINALISTS or purse.rounds_left == 1 else []
            unfit = progress.failed | results.doubted_graders
            best_first = [
                costs.plan.contestants[standing.model].writer for standing in results.ranking.standings
            ]
            graders = choose_graders(costs, unfit, finalists, best_first)
            endings = {
                "the decision is made": is_decided(results),
                "too few models work": not results.ranking.standings
                or len(field) < 2
                or set(graders) <= progress.failed,
                "every question has been asked": not supply.still_to_come(setup),
                _out_of_money(setup): purse.affords(field, graders) < 1,
                "its time is up; `resume` would spend the rest": purse.is_out_of_time,
            }
            if why := next((why for why, is_so in endings.items() if is_so), None):
                return _ended(setup, why, purse, watcher)
        return _with_next_questions(setup, field, graders, purse, watcher)

    def within_budget(self, run: Run, progress: Progress, watcher: Watcher) -> Setup:
        """Ends the race with the work that is done. Where that would leave a contestant out, it has stopped early."""
        setup = taken_back(run, progress.unfinished)
        if setup == run.setup or not setup.assignments or _raced(setup) != _raced(run.setup):
            return run.setup
        asked = len(setup.assignments)
        setup = replace(
            setup, rounds=tuple(replace(r, questions=min(r.questions, asked)) for r in setup.rounds)
        )
        return _ended(setup, _out_of_money(setup), Purse(Costs(run), progress.durations), watcher)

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
        first = next((each for each in setup.rounds if each.contestants), None)
        if first is None or not (new := [c for c in setup.contestants if c.name not in _raced(setup)]):
            return setup
        setup = with_work(
            setup, list(setup.assignments)[: max(first.questions, MOST_FIRST)], new, first.graders
        )
        names = [contestant.name for contestant in new]
        return with_round(
            setup, f"{listed(names)} joined.", [*setup.rounds[-1].contestants, *names], first.graders
        )


def _raced(setup: Setup) -> set[str]:
    return {name for panels in setup.assignments.values() for name in panels}


def _out_of_money(setup: Setup) -> str:
    """It names the sum, so that the ending holds until a resume gives another."""
    return f"its budget of {dollars(setup.settings.budget, rough=True)} is spent"


def _costs(run: Run) -> Costs:
    if run.setup.assignments:
        return Costs(run)
    domain, *others = run.setup.domains
    sample = replace(domain, questions=domain.spare_questions[:1] or (_STAND_IN,))
    return Costs(Run(replace(run.setup, domains=(sample, *others)), run.calls))


def _with_next_questions(
    setup: Setup, field: list[Contestant], graders: list[str], purse: Purse, watcher: Watcher
) -> Setup:
    asked = len(setup.assignments)
    wanted = purse.round_size(field, graders, asked)
    questions = supply.at_hand(setup)[:wanted]
    writing = supply.with_writing(setup, (1 + GROWTH) * wanted, graders)
    if len(questions) < min(wanted, LEAST_FIRST) and writing != setup:
        writers = dict.fromkeys(job.model for job in writing.other_jobs[len(setup.other_jobs) :])
        return with_round(writing, f"Questions are written by {listed(writers)}.", (), ())
    if not questions:
        return _ended(setup, "the models wrote no usable question", purse, watcher)
    setup = _with_questions(setup, questions, field, graders)
    # The next round's questions are written during this one, which saves a wait.
    ahead = min(2 * (purse.affords(field, graders) - len(questions)), GROWTH * len(setup.assignments))
    setup = supply.with_writing(setup, int(ahead), graders)
    names = [contestant.name for contestant in field]
    who = f"all {len(names)} contestants" if len(names) == len(setup.contestants) else listed(names, 12)
    number = counted(len(questions), "more question" if asked else "question")
    reason = f"{number} for {who}, graded by {listed(graders)}."
    watcher.say(f"{purse}. Next: {reason}")
    return with_round(setup, reason, names, graders)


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
    questions = min(LEAST_FIRST, supply.still_to_come(setup))
    least = math.ceil(100 * (questions * left.known_cost[1] + left.dearest_call)) / 100
    if (setup.settings.budget or 0.0) < least:
        raise InputError(
            f"A first round of {counted(questions, 'question')} for {len(setup.contestants)} contestants "
            f"needs more than {dollars(setup.settings.budget)}. "
            f"Give --budget {least:g} or more, or name fewer or cheaper models."
        )


def _ended(setup: Setup, why: str, purse: Purse, watcher: Watcher) -> Setup:
    reason, last = f"The race ended, since {why}.", setup.rounds[-1]
    if last.reason == reason:
        return setup
    watcher.say(f"{purse}. {reason}")
    return with_round(setup, reason, last.contestants, ())
