"""A race within a budget, which is a variant of sequential halving.

Every contestant answers a few questions. The rest of the money goes, round by round, to those who could still be
recommended. `Race.next_round` makes each decision. It learns who takes part from the `Lineup`, and what the round may
cost from the `RoundBudget`.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from botwell.jobs.assignments import assign_jobs, check_graders, with_audits
from botwell.policies.base import Progress, with_round
from botwell.policies.extras import with_notes
from botwell.policies.lineup import Lineup, RankedLineup, newcomers
from botwell.policies.questions import (
    in_racing_order,
    questions_left,
    unasked_questions,
    with_asked,
    with_writing_jobs,
    with_written_questions,
    without_unassigned,
)
from botwell.policies.round_budget import (
    ENOUGH_ANSWERS,
    FIRST_ROUND_MAX,
    FIRST_ROUND_MIN,
    MAX_GROWTH,
    MIN_QUESTIONS,
    RoundBudget,
    check_first_round,
    with_affordable_thinking,
)
from botwell.policies.unfinished import (
    failing_graders,
    graders_of,
    owed_answers,
    with_substitutes,
    without_unaffordable_work,
)
from botwell.record import Domain, Job, Question, Round, Run, Settings, Setup
from botwell.record.rounds import Ending, RoundAction
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import dollars

_SHORT_FEEDBACK = (
    "Take the room that you need for any working that is asked for below. "
    "Keep the feedback that follows it under 150 words, whatever length is asked for."
)


class Race:
    """Finds the best model, and the cheapest that is good enough, with as few calls as it can."""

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

    def prepare_domain(self, domain: Domain, questions: int | str, reporter: ProgressReporter) -> Domain:
        return replace(domain, grading_prompt=f"{_SHORT_FEEDBACK}\n\n{domain.grading_prompt}")

    def first_round(self, run: Run) -> Setup:
        setup = run.setup
        check_graders(setup)
        domains = tuple(in_racing_order(domain, setup.settings.seed or 0) for domain in setup.domains)
        run = with_affordable_thinking(Run(replace(setup, domains=domains), run.calls))
        check_first_round(run)
        return self.next_round(run, Progress(), ProgressReporter())

    def next_round(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        """Returns the setup with the race's next step added, once all the work so far has been tried.

        The engine runs the new jobs and calls this again, until the setup comes back unchanged.
        """
        if _has_ended(run.setup, progress):
            return run.setup
        # Where models write the questions, those that they wrote in the last round can now be asked.
        run = Run(with_written_questions(run), run.calls)
        if not run.setup.assignments:
            # Nothing is known of anyone yet, so everyone answers the first questions.
            return _ask_new_questions(Lineup(run, progress), reporter)

        # All the grades so far are ranked. The contenders are those who could still be recommended.
        lineup = RankedLineup(run, progress)
        # Nothing is decided on grades that are missing or in doubt, so other graders step in first.
        if with_other_graders := _replace_graders(lineup):
            return with_other_graders
        # The race ends once the decision is made, or the questions, the money or the time run out.
        if ending := _reason_to_end(lineup):
            return _record_round(run.setup, Round("end", lineup.staying, ending=ending), lineup, reporter)
        # A contender that joined late, or came back after a failure, first answers the questions that it missed.
        if lineup.missed_questions:
            return _catch_up(lineup, reporter)
        # Otherwise the contenders get new questions. Everyone else drops out by not being asked.
        return _ask_new_questions(lineup, reporter)

    def after_budget_stop(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        """Ends the race with the work that is done. Where that would leave a contestant out, it has stopped early."""
        lineup = Lineup(run, progress)
        owed = owed_answers(lineup.budget.plan, progress.unfinished)
        setup = without_unassigned(without_unaffordable_work(run, progress.unfinished, owed))
        if setup == run.setup or not setup.assignments or _asked_so_far(setup) != _asked_so_far(run.setup):
            return run.setup
        staying = tuple(name for name in setup.still_racing if name not in lineup.excluded)
        return _record_round(setup, Round("end", staying, ending="budget"), lineup, reporter, owed)

    def extend(self, run: Run, questions: int | str | None, reporter: ProgressReporter) -> Setup:
        """Has a newcomer answer the first questions. It catches up on the rest while it could be recommended."""
        setup = run.setup
        if questions:
            most = questions if isinstance(questions, int) else None
            setup = setup.with_settings(most_questions=most)
        new = [contestant for contestant in setup.contestants if contestant.name not in _asked_so_far(setup)]
        if not (setup.still_racing and new):
            return setup
        if questions:
            setup = with_round(setup, Round("extend", setup.still_racing))
        asked, failed = (
            list(setup.assignments)[: FIRST_ROUND_MAX * setup.settings.repeat],
            failing_graders(run),
        )
        graders = RoundBudget(Run(setup, run.calls)).choose_graders(failed, finalists=new)
        names = tuple(contestant.name for contestant in new)
        setup = _with_late_answers(setup, dict.fromkeys(names, asked), graders, failed)
        return with_round(setup, Round("join", setup.still_racing + names, names=names))

    def describe_plan(self, run: Run, assigned: str, calls: int) -> str:
        setup, limit = run.setup, dollars(run.setup.settings.budget, rough=True)
        if any(not call.supplied for call in run.calls):
            later = f"If its decision is still open, the race goes on, up to {limit} in all."
            return f"{assigned} {later}" if calls else later
        return (
            f"Round {len(setup.rounds)}: {setup.rounds[-1].reason(len(setup.contestants))} {assigned} Later rounds go "
            f"to those who could still be the answer, and the race spends at most {limit} in all."
        )


def _has_ended(setup: Setup, progress: Progress) -> bool:
    """Says whether the race has ended in this execution. After a resume, an earlier ending is decided afresh."""
    is_just_resumed = len(progress.durations) <= 1
    return bool(setup.rounds and setup.rounds[-1].ending) and not is_just_resumed


def _asked_so_far(setup: Setup) -> set[str]:
    """Returns the contestants that have been asked anything."""
    return {job.author for job in setup.jobs_of("essay")}


def _has_ended_on_budget(setup: Setup) -> bool:
    """Returns whether the race has already ended for want of money, at today's budget."""
    return any(last.ending == "budget" and last.budget == setup.settings.budget for last in setup.rounds[-1:])


def _replace_graders(lineup: RankedLineup) -> Setup | None:
    """Assigns further reviews where a grader has failed or is in doubt. It returns None where none is needed."""
    setup, failed = lineup.setup, lineup.unreliable
    doubted = {*lineup.results.left_out, *lineup.results.ranking.graders.at_odds}
    graders = lineup.budget.choose_graders(failed, doubted)
    if (
        _has_ended_on_budget(setup)
        or (wider := with_substitutes(lineup.run, failed, doubted, graders)) == setup
    ):
        return None
    names = tuple(sorted(failed.union(doubted).intersection(setup.graders)))
    return with_round(wider, Round("replace_graders", setup.still_racing, graders=graders, names=names))


def _reason_to_end(lineup: RankedLineup) -> Ending | None:
    """Returns the first reason to end that holds, or None if the race goes on."""
    setup = lineup.setup
    # A race that has its result still goes on until the recommended contestant has enough answers.
    is_confirmed, is_caught_up = not lineup.answers_needed, not lineup.missed_questions
    if _has_ended_on_budget(setup):
        return "budget"
    reasons: dict[Ending, bool] = {
        # The race has its result.
        "limits": is_confirmed and len(lineup.eligible) < 2 and "over_limit" in lineup.excluded.values(),
        "decided": is_confirmed and lineup.is_decided,
        # Too many models have failed for it to go on.
        "no_user": lineup.user_has_failed,
        "no_graders": lineup.lacks_graders,
        "too_few": not lineup.ranked or len(lineup.contenders) < 2,
        # It has nothing more to ask, or no money or time to ask it.
        "all_asked": is_caught_up and not questions_left(setup),
        "caught_up": is_caught_up and bool(newcomers(setup)),
        "budget": lineup.affordable_questions < 1,
        "time": is_caught_up and _is_out_of_time(lineup),
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _is_out_of_time(lineup: RankedLineup) -> bool:
    """Says whether the clock ends the race. It never does where the user has set the number of questions."""
    setup, needed = lineup.setup, lineup.answers_needed
    # The clock waits for a choice that lacks answers, if the race is still short or one more round would do.
    if needed and (setup.question_count < MIN_QUESTIONS or lineup.round_size >= needed):
        return False
    return lineup.budget.rounds_in_time < 1 and not setup.settings.most_questions


def _catch_up(lineup: RankedLineup, reporter: ProgressReporter) -> Setup:
    """Asks contenders some of the questions that they missed, as far as the money goes."""
    repeat = lineup.setup.settings.repeat
    due = {
        name: questions[: int(min(MAX_GROWTH * lineup.answered[name], lineup.affordable_questions)) * repeat]
        for name, questions in lineup.missed_questions.items()
    }
    unfit = lineup.unreliable.union(lineup.results.grader_doubts)
    setup = _with_late_answers(lineup.setup, due, lineup.graders, unfit)
    staying = tuple(name for name in setup.authors if name in lineup.staying or name in due)
    return _record_round(setup, Round("catch_up", staying, names=tuple(due)), lineup, reporter)


def _with_late_answers(
    setup: Setup, due: dict[str, list[str]], graders: Sequence[str], unfit: Collection[str]
) -> Setup:
    """Sends late answers to the graders of their rivals' answers, and to the given ones where more are needed."""
    for contestant in setup.contestants:
        if questions := due.get(contestant.name):
            usual = [name for name in graders_of(setup, questions) if name not in unfit]
            panel = list(dict.fromkeys([*usual, *graders]))
            setup = assign_jobs(setup, questions, [contestant], panel, shared=True)
    return setup


def _ask_new_questions(lineup: Lineup, reporter: ProgressReporter) -> Setup:
    """Puts new questions to the contenders, or first has some written."""
    setup = lineup.setup
    questions = unasked_questions(setup)[: lineup.round_size]
    if len(questions) < min(lineup.round_size, FIRST_ROUND_MIN) and (writing := _write_questions(lineup)):
        return writing
    if not questions:
        ending = Round("end", setup.still_racing, ending="all_asked" if setup.assignments else "no_questions")
        return _record_round(setup, ending, lineup, reporter)
    setup = _with_next_written(_with_round_jobs(lineup, questions), lineup, len(questions))
    names = tuple(contestant.name for contestant in lineup.contenders)
    asking = Round("ask", names, graders=lineup.graders, new_questions=len(questions))
    return _record_round(setup, asking, lineup, reporter)


def _with_round_jobs(lineup: Lineup, questions: Sequence[Question]) -> Setup:
    """Assigns the contenders' answers to these questions, with their reviews, audits and notes for the graders."""
    setup = with_asked(lineup.setup, questions).with_repeats()
    ids = [question.id for new in questions for question in new.repeated(setup.settings.repeat)]
    # The round is assigned as if nothing else were, so that a grader who joins late does not get all of it.
    alone = assign_jobs(replace(setup, jobs=()), ids, lineup.contenders, lineup.graders, shared=True)
    return with_notes(Run(with_audits(setup.with_jobs(alone.jobs)), lineup.run.calls), lineup.strongest)


def _with_next_written(setup: Setup, lineup: Lineup, asking: int) -> Setup:
    """Has the next round's questions written during this one, which saves a wait."""
    # The next field will be smaller, so the money left may buy twice as many questions as it would for this one.
    asked, left = (
        setup.question_count,
        lineup.budget.affordable_questions(lineup.contenders, lineup.graders) - asking,
    )
    wanted = max(ENOUGH_ANSWERS - asked, min(2 * left, MAX_GROWTH * asked))
    return with_writing_jobs(Run(setup, lineup.run.calls), int(wanted), lineup.strongest)


def _write_questions(lineup: Lineup) -> Setup | None:
    """Gives a round to writing questions. It returns None where no more can be written."""
    setup = with_writing_jobs(lineup.run, (1 + MAX_GROWTH) * lineup.round_size, lineup.strongest)
    if not (jobs := setup.jobs[len(lineup.setup.jobs) :]):
        return None
    action: RoundAction = "write_facts" if jobs[-1].kind == "facts" else "write_questions"
    return with_round(setup, Round(action, names=tuple(dict.fromkeys(job.model for job in jobs))))


def _record_round(
    setup: Setup, new: Round, lineup: Lineup, reporter: ProgressReporter, owed: Collection[Job] | None = None
) -> Setup:
    """Adds a round to the setup, with who leaves or returns and what has failed so far, and tells the user."""
    before, plan, jobs = setup.still_racing, lineup.budget.plan, set(setup.jobs)
    left = {name: lineup.excluded.get(name, "behind") for name in before if name not in new.contestants}
    gone = {name for past in setup.rounds for name in past.contestants}.difference(before)
    returned = tuple(name for name in new.contestants if name in gone)
    # A resume that ends for the same reason adds no second ending, unless it has spent a new budget.
    is_repeat = new.ending and new.ending == setup.rounds[-1].ending and not returned
    if is_repeat and (new.ending != "budget" or _has_ended_on_budget(setup)):
        return setup
    answers = (job for job in plan.setup.jobs_of("essay") if job in jobs and job.question not in setup.copies)
    answered = Counter(job.author for job in answers if plan.is_done(job))
    new = replace(
        new,
        left=left,
        returned=returned,
        answered={name: answered[name] for name in (*left, *returned)},
        owed=tuple(job for job in (owed_answers(plan) if owed is None else owed) if job in jobs),
    )
    setup = with_round(setup, new)
    reason = setup.rounds[-1].reason(len(setup.contestants))
    reporter.say(f"{lineup.budget}. {'' if new.ending else 'Next: '}{reason}")
    return setup
