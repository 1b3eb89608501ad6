"""A race within a budget, which is a variant of sequential halving.

Rounds get equal shares of the money, and the field shrinks between them. `Race.next_round` is the whole of it.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from botwell.jobs.assignments import assign_jobs, check_graders, with_audits
from botwell.policies import questions as supply
from botwell.policies.base import Progress, with_round
from botwell.policies.extras import with_notes
from botwell.policies.lineup import Lineup, RankedLineup, newcomers, racing
from botwell.policies.round_budget import (
    ENOUGH_ANSWERS,
    FEWEST_IN_TIME,
    GROWTH,
    LEAST_FIRST,
    MOST_FIRST,
    RoundBudget,
    check_first_round,
    with_affordable_thinking,
)
from botwell.policies.unfinished import failing_graders, owed_answers, trimmed, with_substitutes
from botwell.record import Domain, Job, Round, Run, Settings, Setup
from botwell.record.rounds import Action, Ending
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import dollars

_SHORT_FEEDBACK = (
    "Take the room that you need for any working that is asked for below. "
    "Keep the feedback that follows it under 150 words, whatever length is asked for."
)


class Race:
    defaults = Settings(
        policy="race",
        budget=1.0,
        graders_per_essay=2,
        explain=True,
        choose_graders=True,
        notes=True,
        grading_effort="low",
    )
    follows_ranking = True

    def opening(self, domain: Domain, questions: int | str, reporter: ProgressReporter) -> Domain:
        return replace(domain, grading_prompt=f"{_SHORT_FEEDBACK}\n\n{domain.grading_prompt}")

    def first_round(self, run: Run) -> Setup:
        setup = run.setup
        check_graders(setup)
        domains = tuple(supply.in_racing_order(domain, setup.settings.seed or 0) for domain in setup.domains)
        run = with_affordable_thinking(Run(replace(setup, domains=domains), run.calls))
        check_first_round(run)
        return self.next_round(run, Progress(), ProgressReporter())

    def next_round(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        """Replaces failed graders, or else ends the race, or lets latecomers catch up, or asks new questions."""
        is_just_resumed = len(progress.durations) <= 1
        if run.setup.rounds and run.setup.rounds[-1].ending and not is_just_resumed:
            return run.setup
        run = Run(supply.with_written(run), run.calls)
        if not run.setup.assignments:
            return _ask(Lineup(run, progress), reporter)
        lineup = RankedLineup(run, progress)
        if replaced := _replace_graders(lineup):
            return replaced
        if ending := _ending(lineup):
            return _record(run.setup, Round("end", lineup.staying, ending=ending), lineup, reporter)
        if lineup.arrears:
            return _catch_up(lineup, reporter)
        return _ask(lineup, reporter)

    def within_budget(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        """Ends the race with the work that is done. Where that would leave a contestant out, it has stopped early."""
        lineup = Lineup(run, progress)
        owed = owed_answers(lineup.budget.plan, progress.unfinished)
        setup = supply.without_unassigned(trimmed(run, progress.unfinished, owed))
        if setup == run.setup or not setup.assignments or _raced(setup) != _raced(run.setup):
            return run.setup
        ending = Round(
            "end", tuple(name for name in racing(setup) if name not in lineup.out), ending="budget"
        )
        return _record(setup, ending, lineup, reporter, owed)

    def widened(self, run: Run, questions: int | str | None, reporter: ProgressReporter) -> Setup:
        """A newcomer answers the first questions, and catches up on the rest for as long as it could be the answer."""
        setup = run.setup
        if questions:
            most = questions if isinstance(questions, int) else None
            setup = replace(setup, settings=replace(setup.settings, most_questions=most))
        new = [contestant for contestant in setup.contestants if contestant.name not in _raced(setup)]
        if not (racing(setup) and new):
            return setup
        if questions:
            setup = with_round(setup, Round("extend", racing(setup)))
        asked, failed = list(setup.assignments)[: MOST_FIRST * setup.settings.repeat], failing_graders(run)
        graders = RoundBudget(Run(setup, run.calls)).graders(failed, finalists=new)
        names = tuple(contestant.name for contestant in new)
        setup = _with_late_answers(setup, dict.fromkeys(names, asked), graders, failed)
        return with_round(setup, Round("join", racing(setup) + names, names=names))

    def outlook(self, run: Run, assigned: str, calls: int) -> str:
        setup, limit = run.setup, dollars(run.setup.settings.budget, rough=True)
        if any(not call.supplied for call in run.calls):
            later = f"If its decision is still open, the race goes on, up to {limit} in all."
            return f"{assigned} {later}" if calls else later
        return (
            f"Round {len(setup.rounds)}: {setup.rounds[-1].reason(len(setup.contestants))} {assigned} Later rounds go "
            f"to those who could still be the answer, and the race spends at most {limit} in all."
        )


def _raced(setup: Setup) -> set[str]:
    return {job.author for job in setup.jobs_of("essay")}


def _is_spent(setup: Setup) -> bool:
    """Returns whether the race has already ended for want of money, at today's budget."""
    return any(last.ending == "budget" and last.budget == setup.settings.budget for last in setup.rounds[-1:])


def _replace_graders(lineup: RankedLineup) -> Setup | None:
    setup, failed = lineup.setup, lineup.failed
    doubted = {*lineup.results.left_out, *lineup.results.ranking.graders.at_odds}
    graders = lineup.budget.graders(failed, doubted)
    if _is_spent(setup) or (wider := with_substitutes(lineup.run, failed, doubted, graders)) == setup:
        return None
    names = tuple(sorted(failed.union(doubted).intersection(setup.graders)))
    return with_round(wider, Round("replace_graders", racing(setup), graders=graders, names=names))


def _ending(lineup: RankedLineup) -> Ending | None:
    """Returns the first reason to end that holds."""
    setup, is_level = lineup.setup, not lineup.arrears
    if _is_spent(setup):
        return "budget"
    # The clock waits for a choice that lacks answers, where it has very few or the money would buy the rest.
    is_unconfirmed = lineup.shortfall and (
        setup.question_count < FEWEST_IN_TIME or lineup.round_size >= lineup.shortfall
    )
    may_time_out = is_level and not (is_unconfirmed or setup.settings.most_questions)
    reasons: dict[Ending, bool] = {
        "limits": len(lineup.able) < 2 and "over_limit" in lineup.out.values() and not lineup.shortfall,
        "decided": lineup.is_decided and not lineup.shortfall,
        "no_user": lineup.has_no_user,
        "no_graders": lineup.lacks_graders,
        "too_few": not lineup.ranked or len(lineup.contenders) < 2,
        "all_asked": is_level and not supply.still_to_come(setup),
        "caught_up": is_level and bool(newcomers(setup)),
        "budget": lineup.affordable < 1,
        "time": may_time_out and lineup.budget.rounds_of_time < 1,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _catch_up(lineup: RankedLineup, reporter: ProgressReporter) -> Setup:
    repeat = lineup.setup.settings.repeat
    due = {
        name: questions[: int(min(GROWTH * lineup.answered[name], lineup.affordable)) * repeat]
        for name, questions in lineup.arrears.items()
    }
    setup = _with_late_answers(
        lineup.setup, due, lineup.graders, lineup.failed.union(lineup.results.grader_doubts)
    )
    staying = tuple(name for name in setup.authors if name in lineup.staying or name in due)
    return _record(setup, Round("catch_up", staying, names=tuple(due)), lineup, reporter)


def _with_late_answers(
    setup: Setup, due: dict[str, list[str]], graders: Sequence[str], unfit: Collection[str]
) -> Setup:
    """Sends late answers to the graders of their rivals' answers, and to the given ones where more are needed."""
    for contestant in setup.contestants:
        if questions := due.get(contestant.name):
            rivals = (
                name
                for question in questions
                for panel in setup.assignments[question].values()
                for name in panel
            )
            able = [*(name for name in rivals if name in setup.graders and name not in unfit), *graders]
            setup = assign_jobs(setup, questions, [contestant], list(dict.fromkeys(able)), shared=True)
    return setup


def _ask(lineup: Lineup, reporter: ProgressReporter) -> Setup:
    """Puts new questions to the contenders, or first has some written."""
    setup, calls, graders = lineup.setup, lineup.run.calls, lineup.graders
    questions = supply.at_hand(setup)[: lineup.round_size]
    if len(questions) < min(lineup.round_size, LEAST_FIRST) and (writing := _write(lineup)):
        return writing
    if not questions:
        ending = Round("end", racing(setup), ending="all_asked" if setup.assignments else "no_questions")
        return _record(setup, ending, lineup, reporter)
    setup = supply.with_asked(setup, questions).with_repeats()
    ids = [question.id for new in questions for question in new.repeated(setup.settings.repeat)]
    # The round is assigned as if nothing else were, so that a grader who joins late does not get all of it.
    alone = assign_jobs(replace(setup, jobs=()), ids, lineup.contenders, graders, shared=True)
    setup = with_notes(Run(with_audits(setup.with_jobs(alone.jobs)), calls), lineup.strongest)
    setup = _with_next_written(setup, lineup, len(questions))
    names = tuple(contestant.name for contestant in lineup.contenders)
    return _record(
        setup, Round("ask", names, graders=graders, new_questions=len(questions)), lineup, reporter
    )


def _with_next_written(setup: Setup, lineup: Lineup, asking: int) -> Setup:
    """Has the next round's questions written during this one, which saves a wait. Its field will be smaller."""
    asked, left = setup.question_count, lineup.budget.questions(lineup.contenders, lineup.graders) - asking
    wanted = max(ENOUGH_ANSWERS - asked, min(2 * left, GROWTH * asked))
    return supply.with_writing(Run(setup, lineup.run.calls), int(wanted), lineup.strongest)


def _write(lineup: Lineup) -> Setup | None:
    """Returns None where no more questions can be written."""
    setup = supply.with_writing(lineup.run, (1 + GROWTH) * lineup.round_size, lineup.strongest)
    if not (jobs := setup.jobs[len(lineup.setup.jobs) :]):
        return None
    action: Action = "write_facts" if jobs[-1].kind == "facts" else "write_questions"
    return with_round(setup, Round(action, names=tuple(dict.fromkeys(job.model for job in jobs))))


def _record(
    setup: Setup, new: Round, lineup: Lineup, reporter: ProgressReporter, owed: Collection[Job] | None = None
) -> Setup:
    """Stores a round, with who leaves or returns and what has failed so far, and says it. No ending is stored twice."""
    before, plan = racing(setup), lineup.budget.plan
    left = {name: lineup.out.get(name, "behind") for name in before if name not in new.contestants}
    gone = {name for past in setup.rounds for name in past.contestants}.difference(before)
    returned = tuple(name for name in new.contestants if name in gone)
    is_repeat = new.ending and new.ending == setup.rounds[-1].ending and not returned
    if is_repeat and (new.ending != "budget" or _is_spent(setup)):
        return setup
    jobs = set(setup.jobs)
    answers = [job for job in plan.setup.jobs_of("essay") if job in jobs and plan.is_done(job)]
    answers = [job for job in answers if job.question not in setup.copies]
    new = replace(
        new,
        left=left,
        returned=returned,
        answered={name: sum(job.author == name for job in answers) for name in (*left, *returned)},
        owed=tuple(job for job in (owed_answers(plan) if owed is None else owed) if job in jobs),
    )
    setup = with_round(setup, new)
    reporter.say(
        f"{lineup.budget}. {'' if new.ending else 'Next: '}{setup.rounds[-1].reason(len(setup.contestants))}"
    )
    return setup
