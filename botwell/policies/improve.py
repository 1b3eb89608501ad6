"""`improve`: searches for a better system prompt on half of the questions, and tests one finalist on the other half.

The search alternates two stages. In a trial, prompts answer one fold of the working half. Then a model rewrites the
winner, and is shown its worst answers. The proof compares the last winner with the user's prompt on the held-out half.

Each choice follows from the record alone, so a run that is killed resumes to the same result. None depends on a
held-out grade, so the one test keeps its error rate.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from botwell.errors import InputError
from botwell.grading.rewrites import NO_PROMPT
from botwell.jobs.assignments import assign_jobs, with_audits
from botwell.jobs.kinds.rewrite import APPROACHES, read_rewrite
from botwell.jobs.plan import Plan
from botwell.models import prices
from botwell.policies.base import Progress
from botwell.policies.classic import Classic
from botwell.policies.extras import strongest_first, with_notes
from botwell.policies.holdout import with_split
from botwell.record import Call, Job, Rewrite, Run, Settings, Setup, Trial
from botwell.record.ledger import Ledger
from botwell.scheduler.forecast import expected_cost
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import dollars, grouped, listed

_FEWEST_IN_TRIAL, _FEWEST_IN_PROOF = 10, 20
_EXAMPLES = 10  # The writer sees this many of a prompt's worst answers.
_USUAL_ROUNDS = 2
# These are the most of the budget that one trial may take, and the most that is set aside for the proof.
_TRIAL_SHARE, _PROOF_SHARE = 0.125, 0.55
# Of the money left, the proof's first answers may take the first share, and with its repeats the second. The rest is
# for the worst cases that the budget holds back, without which the last calls would go one at a time.
_FIRST_ANSWERS_SHARE, _REPEATS_SHARE = 0.8, 0.55
_QUICK_ROUND_SECONDS = 100  # With slower rounds, a third one would take the run past ten minutes.


class Improve(Classic):
    """Takes the search from stage to stage: trying and writing in turn, then proving, then ended."""

    defaults = Settings(policy="improve", budget=2.0, graders_per_essay=1, grading_effort="low")
    follows_ranking = True

    def first_round(self, run: Run) -> Setup:
        """Splits the questions, and tries the user's prompt on the first fold."""
        setup = _with_original_prompt(run.setup)
        if setup.settings.reviews and not _split_graders(setup, ())[0]:
            raise InputError("A model cannot grade its own answers. Name other models with --judges.")
        setup = with_split(setup.with_settings(baseline=setup.authors[0]))
        # A judge that is needed only for the proof should be known to work before the search is paid for.
        verified = [model.name for model in setup.models if Plan(setup, Ledger()).needs_verifying(model.name)]
        setup = setup.with_jobs(Job("verify", name) for name in verified)
        setup = with_notes(Run(setup, run.calls), strongest_first(setup))
        return _Planner(Run(setup, run.calls)).with_trial(setup.authors)

    def next_round(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        planner = _Planner(run, progress.failed)
        if progress.failed and (replaced := planner.with_other_graders()) != run.setup:
            return replaced
        if planner.search.stage in ("proving", "ended"):
            return _with_search(run.setup, stage="ended")
        setup = planner.after_trial() if planner.search.stage == "trying" else planner.after_rewrites()
        if setup.search and setup.search.finalist:
            reporter.say(f"Testing {setup.search.finalist} against your prompt on the held-out questions.")
        return setup

    def after_budget_stop(self, run: Run, progress: Progress, reporter: ProgressReporter) -> Setup:
        """Ends a proof that has run out of money on the questions that it finished, if they are enough.

        Where calls were lost to a kill, the run stops instead, so that more money gives the result that was planned.
        """
        search, cut = _Planner(run).search, {job.question for job in progress.unfinished}
        finished = set(search.held_out).intersection(run.setup.assignments) - cut
        if search.stage != "proving" or len(finished) < _FEWEST_IN_PROOF or any(map(_is_lost, run.calls)):
            return run.setup
        jobs = tuple(job for job in run.setup.jobs if job.question not in cut)
        return _with_search(replace(run.setup, jobs=jobs), stage="ended")

    def extend(self, run: Run, questions: int | str | None, reporter: ProgressReporter) -> Setup:
        raise InputError(
            "A run of `improve` keeps its model and its split of the questions. Start a new one."
        )

    def describe_plan(self, run: Run, assigned: str, calls: int) -> str:
        planner = _Planner(run)
        search = planner.search
        if search.stage in ("proving", "ended"):
            return assigned
        searching, proving = (
            f", graded by {listed(names)}" if names else "" for names in _split_graders(run.setup, ())
        )
        most = planner.proof_size(planner.budget * _PROOF_SHARE / _FIRST_ANSWERS_SHARE)
        size = (
            f"{most:,}" if most == len(search.held_out) else f"about {most:,} of the {len(search.held_out):,}"
        )
        return (
            f"For the next step: {assigned}\nThen {search.writers[0]} writes new prompts, which are tried on the "
            f"working half of the questions{searching}. The best is tested against yours on {size} held-out "
            f"questions{proving}. The whole run keeps within {dollars(planner.budget, rough=True)}."
        )


def _with_original_prompt(setup: Setup) -> Setup:
    """Gives the contestant the prompt to improve. Without --system, that is the one that all the questions carry."""
    if len(setup.contestants) != 1:
        raise InputError(
            f"improve works on one model's prompt, and this run has {listed(setup.authors)}. "
            "Give one name to --models, and one file to --system."
        )
    (original,) = setup.contestants
    if original.system or original.label:
        return setup
    logged = {"\n\n".join(m.content for m in q.system_messages) for q in setup.questions}
    if len(logged) > 1 or not (prompt := logged.pop()):
        raise InputError(
            "The prompts do not share one system message. Give the prompt to improve with --system FILE, which "
            "may be empty, and add --replace-system if it is to take the place of theirs."
        )
    bare = setup.with_questions(lambda question: question.without_system)
    return replace(bare, contestants=(replace(original, system=prompt),))


def _split_graders(setup: Setup, failed: Collection[str]) -> tuple[list[str], list[str]]:
    """Returns the graders of the search, who are the cheapest third, and those of the proof, who are the others."""
    models, author = setup.models_by_name, setup.contestants[0].writer
    able = [
        name
        for name in reversed(strongest_first(setup, failed))
        if name in setup.graders and not setup.are_one_model(name, author)
    ]
    able.sort(key=lambda name: prices.listed_cost(models[name], 2_000, 1_000) or 0.0)
    searching = able[: max(1, len(able) // 3)]
    working = setup.search.working if setup.search else ()
    used = {*searching, *(job.model for job in setup.jobs_of("review") if job.question in working)}
    fresh = [name for name in able if not any(setup.are_one_model(name, other) for other in used)]
    return searching, fresh or able


def _with_search(setup: Setup, **changes: Any) -> Setup:
    assert setup.search
    return replace(setup, search=replace(setup.search, **changes))


def _is_lost(call: Call) -> bool:
    """Says whether the call was in flight when the run was killed."""
    return bool(call.error and call.error.kind == "unsettled")


class _Planner:
    """Assigns the next stage, within the money that is left."""

    def __init__(self, run: Run, failed: Collection[str] = ()) -> None:
        assert run.setup.search
        self.run, self.setup, self.search = run, run.setup, run.setup.search
        self.failed, self.ledger = failed, Ledger(run.calls)
        self.original = run.setup.authors[0]
        self.searching, self.proving = _split_graders(run.setup, failed)
        self.budget = run.setup.settings.budget or 0.0
        # The cap counts the calls that a kill lost, but the plan must not depend on them.
        self.money = self.budget - sum(prices.charge(call) for call in run.calls if not _is_lost(call))

    def after_trial(self) -> Setup:
        """Has the trial's winner rewritten, or sends it to the proof. Without a winner, the run cannot go on."""
        from botwell.analysis.improvement import trial_result  # It is slow to load.

        result = trial_result(self.run, self.search.trials[-1])
        if not result.winner:
            return self.setup
        return self._rewrite_or_finish(result.winner, result.worst[:_EXAMPLES])

    def after_rewrites(self) -> Setup:
        """Tries the new prompts that keep the rules, beside their parent if that is a rewrite too."""
        setup, last = self._with_candidates(), self.search.rewrites[-1]
        planner = _Planner(Run(setup, self.run.calls), self.failed)
        if candidates := setup.authors[len(self.setup.authors) :]:
            return planner.with_trial(
                candidates if last.parent == self.original else (last.parent, *candidates)
            )
        return planner._rewrite_or_finish(last.parent, last.examples)

    def with_trial(self, names: Sequence[str]) -> Setup:
        """Has these prompts answer the next fold."""
        trial = Trial(tuple(names), self._next_questions())
        setup = self._assigned(self.setup, trial.questions, names, self.searching)
        return _with_search(with_audits(setup), stage="trying", trials=(*self.search.trials, trial))

    def with_other_graders(self) -> Setup:
        """Gives the answers of the present stage other graders, in place of any that have failed."""
        if self.search.stage == "writing" or not self.searching:
            return self.setup
        if self.search.finalist:
            asked = [question for question in self.setup.assignments if question not in self.search.working]
            return self._assigned(self.setup, asked, [self.original, self.search.finalist], self.proving)
        trial = self.search.trials[-1]
        return self._assigned(self.setup, trial.questions, trial.contestants, self.searching)

    def proof_size(self, money: float) -> int:
        """Returns how many held-out questions the proof asks once, when so much money is left."""
        affordable = _affordable_count(_FIRST_ANSWERS_SHARE * money, 2 * self._answer_cost(self.proving))
        return min(len(self.search.held_out), max(_FEWEST_IN_PROOF, affordable))

    def _rewrite_or_finish(self, parent: str, examples: Sequence[str]) -> Setup:
        """Asks for a round of rewrites where one is due and can be paid for. Otherwise the search is over."""
        rounds, silent = self._rounds_so_far()
        writers = [name for name in self.search.writers if name not in (*self.failed, *silent)]
        if examples and writers:
            parts = range(len(self.search.rewrites), len(self.search.rewrites) + len(APPROACHES))
            rewrites = (*self.search.rewrites, *(Rewrite(parent, tuple(examples)) for _ in parts))
            setup = _with_search(self.setup, stage="writing", rewrites=rewrites)
            setup = setup.with_jobs(Job("rewrite", writers[0], part=part) for part in parts)
            if not rounds or self._is_round_due(rounds, self._cost(setup)):
                return setup
        if parent != self.original:
            return self._with_proof(parent)
        # Where no writer gave a prompt, nothing was learnt, so the search stays unfinished.
        return self.setup if examples and not rounds else _with_search(self.setup, stage="ended")

    def _rounds_so_far(self) -> tuple[int, list[str]]:
        """Counts the rounds that gave any prompt, and names the writers of the others, who failed or refused."""
        jobs, rounds, silent = self.setup.jobs_of("rewrite"), 0, []
        for start in range(0, len(jobs), len(APPROACHES)):
            batch = self.search.rewrites[start : start + len(APPROACHES)]
            if any(rewrite.contestant or rewrite.dropped not in ("", NO_PROMPT) for rewrite in batch):
                rounds += 1
            else:
                silent.append(jobs[start].model)
        return rounds, silent

    def _is_round_due(self, rounds: int, writing: float) -> bool:
        """Says whether to rewrite again, given the rounds so far and the cost of the writing.

        The usual rounds must leave enough money for the proof. One extra round is allowed if rounds are quick, and if
        the money left would still pay for every repeat of the proof.
        """
        trial = (len(APPROACHES) + 1) * len(self._next_questions()) * self._answer_cost(self.searching)
        left = self.money - writing - trial
        proof = 2 * len(self.search.held_out) * self._answer_cost(self.proving)
        if rounds < _USUAL_ROUNDS:
            return left >= min(proof / _FIRST_ANSWERS_SHARE, _PROOF_SHARE * self.budget)
        seconds = grouped((call.key.kind, call.latency or 0.0) for call in self.run.calls if not call.error)
        is_quick = sum(map(max, seconds.values())) <= _QUICK_ROUND_SECONDS
        return (
            rounds == _USUAL_ROUNDS and is_quick and _REPEATS_SHARE * left >= proof * self.search.most_repeats
        )

    def _with_candidates(self) -> Setup:
        """Reads the writers' replies. Each prompt that keeps the rules becomes a contestant."""
        plan, rewrites, contestants = Plan(self.setup, self.ledger), [], list(self.setup.contestants)
        for job, rewrite in zip(self.setup.jobs_of("rewrite"), self.search.rewrites, strict=True):
            replies = self.ledger.replies(job.key())
            if rewrite.contestant or rewrite.dropped or not replies:
                rewrites.append(rewrite)
                continue
            prompt, why = read_rewrite(plan, job, replies[-1])
            if why or any(prompt == contestant.system for contestant in contestants):
                rewrites.append(replace(rewrite, dropped=why or "it is the same as an earlier prompt"))
                continue
            first, label = contestants[0], f"rewrite-{job.part + 1}"
            name = f"{first.name}+{label}"
            contestants.append(replace(first, name=name, system=prompt, parent=first.name, label=label))
            rewrites.append(replace(rewrite, contestant=name))
        return _with_search(replace(self.setup, contestants=tuple(contestants)), rewrites=tuple(rewrites))

    def _with_proof(self, finalist: str) -> Setup:
        """Has both prompts answer the held-out questions that the money covers. Spare money buys repeats."""
        by_id = {question.id: question for question in self.setup.questions}
        first = [by_id[id_] for id_ in self.search.held_out[: self.proof_size(self.money)]]
        copies = (copy for question in first for copy in question.repeated(self.search.most_repeats)[1:])
        spare = max(
            0,
            _affordable_count(_REPEATS_SHARE * self.money, 2 * self._answer_cost(self.proving)) - len(first),
        )
        repeats = sorted(copies, key=lambda copy: copy.repeat)[:spare]
        (domain,) = self.setup.domains
        setup = replace(self.setup, domains=(replace(domain, questions=(*domain.questions, *repeats)),))
        asked = [question.id for question in (*first, *repeats)]
        setup = self._assigned(setup, asked, [self.original, finalist], self.proving)
        return _with_search(with_audits(setup), stage="proving", finalist=finalist)

    def _next_questions(self) -> tuple[str, ...]:
        """Returns the next trial's. The folds take turns, so no prompt is tried on what it was written from."""
        fold = self.search.folds[len(self.search.trials) % len(self.search.folds)]
        cost = (len(APPROACHES) + 1) * self._answer_cost(self.searching)
        return fold[: max(_FEWEST_IN_TRIAL, _affordable_count(_TRIAL_SHARE * self.budget, cost))]

    def _assigned(
        self, setup: Setup, questions: Sequence[str], names: Sequence[str], graders: list[str]
    ) -> Setup:
        """Assigns answers and reviews. The graders take the questions in turn, and grade all the answers to one."""
        contestants = [contestant for contestant in setup.contestants if contestant.name in names]
        return assign_jobs(setup, questions, contestants, graders, self.failed, shared=True)

    def _answer_cost(self, graders: list[str]) -> float:
        """Forecasts the cost of one answer with its reviews, on held-out questions, which have no answers yet."""
        sample = self.search.held_out[: 4 * max(3, len(graders))]
        return self._cost(self._assigned(self.setup, sample, [self.original], graders)) / len(sample)

    def _cost(self, wider: Setup) -> float:
        """Forecasts the cost of the jobs that `wider` adds."""
        plan = Plan(wider, self.ledger)
        return sum(expected_cost(plan, job) for job in wider.jobs[len(self.setup.jobs) :])


def _affordable_count(money: float, price: float) -> int:
    """Returns how many of a thing the money buys, which is any number where it is free."""
    return math.floor(money / price) if price else 10**9
