"""A race within a budget, a variant of sequential halving.

Rounds get equal shares of the money, and the field shrinks between them. Who is in is decided afresh for each round,
from all the grades and the share of the budget that is spent, so a contestant that has left can come back.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from botwell.jobs.assignments import assign_jobs, check_graders, with_audits
from botwell.policies import questions as supply
from botwell.policies.base import Progress, with_round
from botwell.policies.catching_up import arrears, newcomers, with_late_answers
from botwell.policies.failures import failing_graders, owed_answers, user_is_failing, with_substitutes
from botwell.policies.field import arbitrations, choose_graders, clearly_over, contenders, is_decided
from botwell.policies.first_round import check_first_round, with_affordable_thinking
from botwell.policies.round_budget import GROWTH, LEAST_FIRST, MOST_FIRST, RoundBudget
from botwell.policies.trimming import trimmed
from botwell.policies.writers import strongest_first, with_notes
from botwell.record import Contestant, Domain, Job, Question, Round, Run, Settings, Setup
from botwell.record.rounds import Action, Departure, Ending
from botwell.scheduler.forecast import affordable
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import dollars

_FINALISTS = 3
_SHORT_FEEDBACK = "Keep your working and your feedback together under 150 words, whatever is asked below."


@dataclass(frozen=True)
class _Lineup:
    """Who takes part in the next round."""

    field: list[Contestant]
    graders: tuple[str, ...]
    strongest: list[str]  # all the models that work, strongest first
    out: dict[str, Departure]  # those who cannot, however well they score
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
        last = run.setup.rounds[-1] if run.setup.rounds else None
        if last and last.ending and len(progress.durations) > 1:  # only a resume opens it again
            return run.setup
        run = Run(supply.with_written(run), run.calls)
        setup, round_budget = run.setup, RoundBudget(run, progress.durations)
        failed = progress.failed | failing_graders(run)
        graders = choose_graders(round_budget, failed)
        if not _is_spent(setup) and (wider := with_substitutes(run, failed, graders)) != setup:
            names = tuple(sorted(failed.intersection(setup.graders)))
            return with_round(wider, Round("replace_graders", _racing(setup), graders=graders, names=names))
        if setup.assignments:
            return _after_results(run, progress.failed, failed, round_budget, reporter)
        out = _failed(setup, progress.failed)
        field = [contestant for contestant in setup.contestants if contestant.name not in out]
        lineup = _Lineup(field, graders, strongest_first(setup, failed), out)
        return _with_next_questions(run, lineup, round_budget, reporter)

    def within_budget(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        """Ends the race with the work that is done. Where that would leave a contestant out, it has stopped early."""
        round_budget = RoundBudget(run, progress.durations)
        owed = owed_answers(round_budget.plan, progress.unfinished)
        setup = trimmed(run, progress.unfinished, owed)
        if setup == run.setup or not setup.assignments or _raced(setup) != _raced(run.setup):
            return run.setup
        out = _failed(setup, progress.failed)
        ending = Round("end", tuple(name for name in _racing(setup) if name not in out), ending="budget")
        return _with_decision(setup, ending, out, round_budget, reporter, owed)

    def widened(self, run: Run, questions: int | str | None, reporter: ProgressReporter) -> Setup:
        """A newcomer answers the first questions, and catches up on the rest for as long as it could be the answer."""
        setup = run.setup
        if questions:
            most = questions if isinstance(questions, int) else None
            setup = replace(setup, settings=replace(setup.settings, most_questions=most))
        first = next((each for each in setup.rounds if each.contestants), None)
        if first is None or not (new := [c for c in setup.contestants if c.name not in _raced(setup)]):
            return setup
        if questions:
            setup = with_round(setup, Round("extend", _racing(setup)))
        asked, failed = list(setup.assignments)[:MOST_FIRST], failing_graders(run)
        graders = choose_graders(RoundBudget(Run(setup, run.calls), ()), failed, finalists=new)
        names = tuple(contestant.name for contestant in new)
        setup = with_late_answers(setup, dict.fromkeys(names, asked), graders, failed)
        return with_round(setup, Round("join", _racing(setup) + names, names=names))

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


def _racing(setup: Setup) -> tuple[str, ...]:
    return next((each.contestants for each in reversed(setup.rounds) if each.contestants), ())


def _failed(setup: Setup, models: Collection[str]) -> dict[str, Departure]:
    return {contestant.name: "failed" for contestant in setup.contestants if contestant.model in models}


def _is_spent(setup: Setup) -> bool:
    return any(r.ending == "budget" and r.budget == setup.settings.budget for r in setup.rounds[-1:])


def _after_results(
    run: Run,
    given_up: frozenset[str],
    failed: frozenset[str],
    round_budget: RoundBudget,
    reporter: ProgressReporter,
) -> Setup:
    """A round to catch up, one of new questions, or the end."""
    from botwell.analysis.results import analyse  # slow to load, and not needed before the first call

    setup, results, joined = run.setup, analyse(run), newcomers(run.setup)
    ranked = [standing.model for standing in results.ranking.standings]
    has_no_user = setup.settings.user_model in given_up or user_is_failing(round_budget.plan, run.calls)
    unscored = (name for name in results.ranking.lacking if ranked and name not in ranked and not has_no_user)
    out = _failed(setup, given_up)
    out.update((name, "failed") for name in unscored)
    out.update((name, "over_limit") for name in clearly_over(results))
    able = [contestant for contestant in setup.contestants if contestant.name not in out]
    is_ample = round_budget.questions(able, choose_graders(round_budget, failed)) >= supply.still_to_come(
        setup
    )
    field = contenders(results, able, len(able) if is_ample or joined else round_budget.places)
    finalists = field if len(field) <= _FINALISTS or round_budget.rounds_left == 1 else []
    graders = choose_graders(round_budget, failed, results.doubted_graders, finalists)
    strongest, late = strongest_first(setup, failed, ranked), arrears(setup, field)
    disputes = arbitrations(results, strongest) if setup.settings.settles_disputes else []
    disputes = [job for job in disputes if job.author not in out and (not joined or job.author in joined)]
    affordable_questions = round_budget.questions([c for c in field if c.name in late] or field, graders)
    endings: dict[Ending, bool] = {
        "budget": _is_spent(setup),
        "limits": len(able) < 2 and "over_limit" in out.values(),
        "decided": is_decided(results),
        "no_user": has_no_user,
        "no_graders": setup.settings.reviews
        and any(set(graders) <= {contestant.writer} for contestant in field),
        "too_few": not ranked or len(field) < 2,
        "all_asked": not late and not supply.still_to_come(setup),
        "caught_up": not late and bool(joined),
        "time": round_budget.is_out_of_time and not late and affordable_questions >= 1,
    }
    ending = next(
        (name for name, is_so in endings.items() if is_so), "budget" if affordable_questions < 1 else None
    )
    if not ending and not late:
        return _with_next_questions(
            run, _Lineup(field, graders, strongest, out, tuple(disputes)), round_budget, reporter
        )
    staying = _staying(setup, field, out)
    if not ending:
        had = Counter(job.author for job in setup.jobs_of("essay"))
        due = {name: late[name][: int(min(GROWTH * had[name], affordable_questions))] for name in late}
        names = tuple(due)
        catching_up = Round("catch_up", tuple(n for n in setup.authors if n in staying + names), names=names)
        wider = with_late_answers(setup, due, graders, failed | results.doubted_graders)
        return _with_decision(wider, catching_up, out, round_budget, reporter)
    if not _is_spent(setup) and (last_ones := affordable(round_budget.plan, disputes, round_budget.money)):
        return with_round(
            setup.with_jobs(last_ones), Round("settle", _racing(setup), arbitrations=tuple(last_ones))
        )
    return _with_decision(setup, Round("end", staying, ending=ending), out, round_budget, reporter)


def _staying(setup: Setup, field: Sequence[Contestant], out: Collection[str]) -> tuple[str, ...]:
    """Who is in the race while no new question is asked: whoever has answered the last, and contenders who were in."""
    level, racing = [*setup.assignments.values()][-1], _racing(setup)
    return tuple(
        c.name
        for c in setup.contestants
        if c.name not in out and (c.name in level or (c.name in racing and c in field))
    )


def _with_next_questions(
    run: Run, lineup: _Lineup, round_budget: RoundBudget, reporter: ProgressReporter
) -> Setup:
    setup, field, graders = run.setup, lineup.field, lineup.graders
    wanted = round_budget.round_size(field, graders)
    questions = supply.at_hand(setup)[:wanted]
    if len(questions) < min(wanted, LEAST_FIRST):
        writing = supply.with_writing(run, (1 + GROWTH) * wanted, lineup.strongest)
        if writers := dict.fromkeys(job.model for job in writing.jobs[len(setup.jobs) :]):
            action: Action = "write_facts" if writing.jobs[-1].kind == "facts" else "write_questions"
            return with_round(writing, Round(action, names=tuple(writers)))
    if not questions:
        ending = Round("end", _racing(setup), ending="all_asked" if setup.assignments else "no_questions")
        return _with_decision(setup, ending, {}, round_budget, reporter)
    setup = _with_questions(setup, questions, field, graders).with_jobs(lineup.arbitrations)
    # The next round's questions are written during this one, which saves a wait.
    ahead = min(
        2 * (round_budget.questions(field, graders) - len(questions)), GROWTH * len(setup.assignments)
    )
    setup = supply.with_writing(Run(setup, run.calls), int(ahead), lineup.strongest)
    if setup.settings.notes:
        setup = with_notes(Run(setup, run.calls), lineup.strongest)
    names = tuple(contestant.name for contestant in field)
    asking = Round(
        "ask", names, graders=graders, new_questions=len(questions), arbitrations=lineup.arbitrations
    )
    return _with_decision(setup, asking, lineup.out, round_budget, reporter)


def _with_questions(
    setup: Setup, questions: Sequence[Question], field: Sequence[Contestant], graders: Sequence[str]
) -> Setup:
    """Loads are evened within the round, so that a grader who joins late does not get all of it."""
    setup = supply.with_asked(setup, questions)
    alone = assign_jobs(
        replace(setup, jobs=()), [question.id for question in questions], field, graders, shared=True
    )
    return with_audits(setup.with_jobs(alone.jobs))


def _with_decision(
    setup: Setup,
    decided: Round,
    out: Mapping[str, Departure],
    round_budget: RoundBudget,
    reporter: ProgressReporter,
    owed: Collection[Job] | None = None,
) -> Setup:
    """Stores a round, with who leaves or returns and what has failed so far, and says it. No ending is stored twice."""
    before, plan = _racing(setup), round_budget.plan
    left = {name: out.get(name, "behind") for name in before if name not in decided.contestants}
    gone = {name for each in setup.rounds for name in each.contestants}.difference(before)
    returned = tuple(name for name in decided.contestants if name in gone)
    is_same = decided.ending and decided.ending == setup.rounds[-1].ending and not returned
    if is_same and (decided.ending != "budget" or _is_spent(setup)):
        return setup
    jobs = set(setup.jobs)
    answers = [job for job in plan.setup.jobs_of("essay") if job in jobs and plan.is_done(job)]
    decided = replace(
        decided,
        left=left,
        returned=returned,
        answered={name: sum(job.author == name for job in answers) for name in (*left, *returned)},
        owed=tuple(job for job in (owed_answers(plan) if owed is None else owed) if job in jobs),
    )
    setup = with_round(setup, decided)
    reporter.say(
        f"{round_budget}. {'' if decided.ending else 'Next: '}{setup.rounds[-1].reason(len(setup.contestants))}"
    )
    return setup
