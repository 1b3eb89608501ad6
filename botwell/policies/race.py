"""A race within a budget, a variant of sequential halving.

Rounds get equal shares of the money, and the field shrinks between them. Who is in is decided afresh for each round,
from all the grades and the share of the budget that is spent, so a contestant that has left can come back.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from botwell.errors import InputError
from botwell.jobs.assignments import check_design, with_audits, with_work
from botwell.policies import questions as supply
from botwell.policies.allowance import ENOUGH_QUESTIONS, GROWTH, LEAST_FIRST, MOST_FIRST, Allowance
from botwell.policies.base import Progress, with_round
from botwell.policies.field import arbitrations, choose_graders, contenders, is_decided, with_substitutes
from botwell.policies.writers import strongest_first, with_notes
from botwell.record import Contestant, Domain, Job, Question, Round, Run, Settings, Setup
from botwell.record.rounds import Action, Departure, Ending
from botwell.scheduler.forecast import affordable
from botwell.scheduler.watcher import Watcher
from botwell.wording import counted, dollars

_FINALISTS = 3
_SHORT_FEEDBACK = "Keep your working and your feedback together under 150 words, whatever is asked below."
_THINKING_SURCHARGE = 1.1  # on a question's price


@dataclass(frozen=True)
class _Lineup:
    """Who takes part in the next round."""

    field: list[Contestant]
    graders: tuple[str, ...]
    strongest: list[str]  # all the models that work, strongest first
    failed: frozenset[str]
    arbitrations: tuple[Job, ...] = ()


class Race:
    defaults = Settings(
        policy="race",
        budget=1.0,
        graders_per_essay=2,
        explain=True,
        choose_graders=True,
        briefs=True,
        notes=True,
        settles_disputes=True,
        grading_effort="low",
    )
    follows_ranking = True

    def opening(self, domain: Domain, questions: int | str, watcher: Watcher) -> Domain:
        return replace(domain, grading_prompt=f"{_SHORT_FEEDBACK}\n\n{domain.grading_prompt}")

    def first_round(self, run: Run) -> Setup:
        setup = run.setup
        check_design([c.writer for c in setup.contestants], setup.graders, setup.settings.graders_per_essay)
        domains = tuple(supply.in_racing_order(domain, setup.settings.seed or 0) for domain in setup.domains)
        run = _with_affordable_thinking(Run(replace(setup, domains=domains), run.calls))
        _check_first_round_is_affordable(run)
        return self.next_round(run, Progress(), Watcher())

    def next_round(self, run: Run, progress: Progress, watcher: Watcher) -> Setup:
        last = run.setup.rounds[-1] if run.setup.rounds else None
        if last and last.ending == "budget" and last.budget == run.setup.settings.budget:
            return run.setup
        run = Run(supply.with_written(run), run.calls)
        setup, allowance = run.setup, Allowance(run, progress.durations)
        field = [contestant for contestant in setup.contestants if contestant.model not in progress.failed]
        graders = choose_graders(allowance, progress.failed)
        if last and (wider := with_substitutes(run, progress.failed, graders)) != setup:
            failed = tuple(sorted(progress.failed))
            return with_round(
                wider, Round("replace_graders", last.contestants, graders=graders, names=failed)
            )
        if not setup.assignments:
            lineup = _Lineup(field, graders, strongest_first(setup, progress.failed), progress.failed)
            return _with_next_questions(run, lineup, allowance, watcher)
        from botwell.analysis.results import analyse  # slow to load, and not needed before the first call

        results = analyse(run)
        ranked = [standing.model for standing in results.ranking.standings]
        is_ample = allowance.questions(field, graders) >= supply.still_to_come(setup)
        field = contenders(results, field, len(field) if is_ample else allowance.places)
        finalists = field if len(field) <= _FINALISTS or allowance.rounds_left == 1 else []
        graders = choose_graders(allowance, progress.failed | results.doubted_graders, finalists)
        strongest = strongest_first(setup, progress.failed, ranked)
        disputes = arbitrations(results, strongest) if setup.settings.settles_disputes else []
        endings: dict[Ending, bool] = {
            "decided": is_decided(results),
            "too_few": not ranked or len(field) < 2 or progress.failed.issuperset(graders),
            "all_asked": not supply.still_to_come(setup),
            "budget": allowance.questions(field, graders) < 1,
            "time": allowance.is_out_of_time,
        }
        ending = next((ending for ending, is_so in endings.items() if is_so), None)
        if ending is None:
            lineup = _Lineup(field, graders, strongest, progress.failed, tuple(disputes))
            return _with_next_questions(run, lineup, allowance, watcher)
        if last_ones := affordable(allowance.plan, disputes, allowance.money):
            settling = Round("settle", setup.rounds[-1].contestants, arbitrations=tuple(last_ones))
            return with_round(setup.with_jobs(last_ones), settling)
        return _ended(setup, ending, allowance, watcher)

    def within_budget(self, run: Run, progress: Progress, watcher: Watcher) -> Setup:
        """Ends the race with the work that is done. Where that would leave a contestant out, it has stopped early."""
        setup = _trimmed(run, progress.unfinished)
        if setup == run.setup or not setup.assignments or _raced(setup) != _raced(run.setup):
            return run.setup
        asked = len(setup.assignments)
        setup = replace(
            setup, rounds=tuple(replace(r, questions=min(r.questions, asked)) for r in setup.rounds)
        )
        return _ended(setup, "budget", Allowance(run, progress.durations), watcher)

    def widened(self, run: Run, questions: int | str | None, watcher: Watcher) -> Setup:
        """A newcomer answers the first round's questions, and races on from there."""
        setup = run.setup
        if questions:
            most = questions if isinstance(questions, int) else None
            setup = replace(setup, settings=replace(setup.settings, most_questions=most))
        first = next((each for each in setup.rounds if each.contestants), None)
        if first is None or not (new := [c for c in setup.contestants if c.name not in _raced(setup)]):
            return setup
        setup = with_work(
            setup, list(setup.assignments)[: max(first.questions, MOST_FIRST)], new, first.graders
        )
        names = tuple(contestant.name for contestant in new)
        return with_round(
            setup, Round("join", setup.rounds[-1].contestants + names, graders=first.graders, names=names)
        )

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


def _with_affordable_thinking(run: Run) -> Run:
    """Graders think a little, unless the race would then be short of questions that it could have had."""
    setup = run.setup
    without = Run(replace(setup, settings=replace(setup.settings, grading_effort="none")), run.calls)
    thinking, plain = Allowance(run, ()), Allowance(without, ())
    lineup = setup.contestants, choose_graders(thinking, ())
    is_ample = thinking.questions(*lineup) >= min(supply.still_to_come(setup), ENOUGH_QUESTIONS)
    return (
        run if is_ample or thinking.price(*lineup) <= _THINKING_SURCHARGE * plain.price(*lineup) else without
    )


def _with_next_questions(run: Run, lineup: _Lineup, allowance: Allowance, watcher: Watcher) -> Setup:
    setup, field, graders = run.setup, lineup.field, lineup.graders
    wanted = allowance.round_size(field, graders)
    questions = supply.at_hand(setup)[:wanted]
    if len(questions) < min(wanted, LEAST_FIRST):
        writing = supply.with_writing(run, (1 + GROWTH) * wanted, lineup.strongest)
        if writers := dict.fromkeys(job.model for job in writing.jobs[len(setup.jobs) :]):
            action: Action = "write_facts" if writing.jobs[-1].kind == "facts" else "write_questions"
            return with_round(writing, Round(action, names=tuple(writers)))
    if not questions:
        return _ended(setup, "all_asked" if setup.assignments else "no_questions", allowance, watcher)
    setup = _with_questions(setup, questions, field, graders).with_jobs(lineup.arbitrations)
    # The next round's questions are written during this one, which saves a wait.
    ahead = min(2 * (allowance.questions(field, graders) - len(questions)), GROWTH * len(setup.assignments))
    setup = supply.with_writing(Run(setup, run.calls), int(ahead), lineup.strongest)
    if setup.settings.notes:
        setup = with_notes(Run(setup, run.calls), lineup.strongest)
    before = next((each.contestants for each in reversed(setup.rounds) if each.contestants), ())
    left: dict[str, Departure] = {
        c.name: "failed" if c.model in lineup.failed else "behind"
        for c in setup.contestants
        if c.name in before and c not in field
    }
    names = tuple(contestant.name for contestant in field)
    asking = Round(
        "ask",
        names,
        graders=graders,
        new_questions=len(questions),
        left=left,
        arbitrations=lineup.arbitrations,
    )
    setup = with_round(setup, asking)
    watcher.say(f"{allowance}. Next: {setup.rounds[-1].reason(len(setup.contestants))}")
    return setup


def _with_questions(
    setup: Setup, questions: Sequence[Question], field: Sequence[Contestant], graders: Sequence[str]
) -> Setup:
    """Loads are evened within the round, so that a grader who joins late does not get all of it."""
    setup = supply.with_asked(setup, questions)
    alone = with_work(
        replace(setup, jobs=()), [question.id for question in questions], field, graders, shared=True
    )
    return with_audits(setup.with_jobs(alone.jobs))


def _trimmed(run: Run, unfinished: Collection[Job]) -> Setup:
    """Without the work that the budget cannot pay for, so that what remains is whole.

    The answers go first, so that the rest of the money grades the others. Once none is left, the reviews go.
    A job that has failed stays, or a contestant's failures could vanish from the result.
    """
    failed = {call.key.job for call in run.calls if call.error and call.error.final}
    unpaid = {job for job in unfinished if job not in failed or not job.author}
    if any(job.kind == "essay" for job in unpaid):
        unpaid = {job for job in unpaid if job.kind == "essay" or not job.author}
    jobs = [job for job in run.setup.jobs if job not in unpaid]
    answered = {(job.question, job.author) for job in jobs if job.kind == "essay"}
    graded = answered & {(job.question, job.author) for job in jobs if job.kind == "review"}
    answers = Counter(question for question, _ in graded)
    whole = {answer for answer in graded if answers[answer[0]] > 1}  # one answer alone compares no one
    kept = tuple(
        job for job in jobs if not job.author or not job.question or (job.question, job.author) in whole
    )
    # A dispute whose review goes is open again.
    rounds = tuple(
        replace(r, arbitrations=tuple(j for j in r.arbitrations if j in kept)) for r in run.setup.rounds
    )
    return supply.without_unassigned(replace(run.setup, jobs=kept, rounds=rounds))


def _check_first_round_is_affordable(run: Run) -> None:
    setup, allowance = run.setup, Allowance(run, ())
    questions = min(LEAST_FIRST, supply.still_to_come(setup))
    needed = allowance.needed(questions, setup.contestants, choose_graders(allowance, ()))
    if (setup.settings.budget or 0.0) < (least := math.ceil(100 * needed) / 100):
        raise InputError(
            f"A first round of {counted(questions, 'question')} for {len(setup.contestants)} contestants "
            f"needs more than {dollars(setup.settings.budget)}. "
            f"Give --budget {least:g} or more, or name fewer or cheaper models."
        )


def _ended(setup: Setup, ending: Ending, allowance: Allowance, watcher: Watcher) -> Setup:
    last = setup.rounds[-1]
    ended = with_round(setup, Round("end", last.contestants, ending=ending))
    if last.ending == ending and (ending != "budget" or last.budget == setup.settings.budget):
        return setup
    watcher.say(f"{allowance}. {ended.rounds[-1].reason(len(setup.contestants))}")
    return ended
