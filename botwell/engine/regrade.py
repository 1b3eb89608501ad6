"""`regrade`: a new run that grades a stored one's answers again."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from botwell.analysis.collect import NOT_ASKED, Answer, collect
from botwell.engine.contestants import find_contestant
from botwell.engine.derived import derive_run, launch_derived, resolver_beside, with_graders
from botwell.engine.execute import DryRun, Finished
from botwell.engine.option_values import AnswersSource
from botwell.engine.publish import check_output
from botwell.engine.questions import chosen_domains
from botwell.engine.sources import as_stored, check_keyed_servers
from botwell.engine.spec import RunSpec
from botwell.engine.stored import open_run
from botwell.engine.supplied import handed_over
from botwell.errors import InputError
from botwell.record import Call, Contestant, Domain, Failure, Run, Setup
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import counted

# The kinds of call that do not carry over as they are.
_REDONE = ("essay", "review", "audit", "explain", "verify")
# A regrade runs none of the old code, and is no gate, so it does not record these options of the old run.
_NOT_KEPT = ("app", "tools", "check", "check functions", "junit", "summary")


def regrade(path: Path, spec: RunSpec, reporter: ProgressReporter) -> DryRun | Finished:
    check_output(spec.output)
    old = open_run(path)
    if not path.is_dir() or any(domain.source for domain in old.setup.domains):
        raise InputError(
            f"{path} is not a folder with a run's own prompts and answers. To grade imported answers, start a run "
            "with --answers and --prompts."
        )
    # A config file may say what to ask and who answers, which is settled here.
    spec = replace(spec, models=(), app=(), tools=spec.tools if spec.check_functions else None)
    resolver = resolver_beside(old.setup, spec, reporter)
    samples = collect(old, old.setup.domains)
    answers = [a for a in samples.answers if not (old.setup.settings.is_race and a.why_missing == NOT_ASKED)]
    if not (whole := sum(not answer.why_missing for answer in answers)):
        raise InputError(f"{path} holds no answer to grade. Finish it with `botwell resume` first.")
    reporter.say(f"{path}: {counted(whole, 'answer')} to grade again.")

    asking = RunSpec(answers=(AnswersSource(None, path),), rubric=spec.rubric, check=spec.check)
    domains = [
        _with_copies(domain, old.setup)
        for domain in chosen_domains(asking, reporter, tools=old.setup.settings.tools)
    ]
    domains += [domain for domain in old.setup.domains if domain.empathy_only]
    blank = replace(
        derive_run(old.setup.settings, domains, spec, "regrade"),
        contestants=_contestants(old.setup, answers, path.resolve().name),
        left_out={
            c.name: samples.absent[c.writer] for c in old.setup.contestants if c.writer in samples.absent
        },
        ratings=old.setup.ratings,
        commands=old.setup.commands,
        digests=old.setup.digests,
        sources=_sources(old.setup, spec),
        file_digests=old.setup.file_digests,
        template=old.setup.template,
        changed=old.setup.changed,
        untested=old.setup.untested,
    )
    answered = _with_old_work(blank, old, [*answers, *samples.second_tries.values()], spec)
    setup = _with_baseline(with_graders(answered.setup, old, spec, resolver), spec)
    check_keyed_servers(setup.models, spec)
    return launch_derived(setup, answered.calls, spec, resolver, reporter)


def _sources(old: Setup, spec: RunSpec) -> dict[str, tuple[str, ...]]:
    """Keeps the files behind the answers, so that a gate against this run reads them again."""
    kept = {option: words for option, words in old.sources.items() if option not in _NOT_KEPT}
    return kept | ({"rubric": (as_stored(spec.rubric),)} if isinstance(spec.rubric, Path) else {})


def _with_copies(domain: Domain, old: Setup) -> Domain:
    """Gives the domain back the old run's repeats and second tries, each with its question's new check."""
    checks = {question.id: question.check for question in domain.questions}
    asked = (question for before in old.domains for question in before.questions)
    return replace(
        domain,
        questions=tuple(replace(q, check=checks[id_]) for q in asked if (id_ := q.copy_of or q.id) in checks),
    )


def _contestants(old: Setup, answers: Sequence[Answer], folder: str) -> tuple[Contestant, ...]:
    """Returns those who answered. An app's code is not run, so its answers stand as a file's would."""
    authors = {answer.author for answer in answers}
    return tuple(
        replace(contestant, model=None, file=folder) if contestant.model in old.apps else contestant
        for contestant in old.contestants
        if contestant.name in authors
    )


def _with_baseline(setup: Setup, spec: RunSpec) -> Setup:
    baseline = find_contestant(setup, spec.baseline) if spec.baseline else setup.settings.baseline
    settings = replace(setup.settings, baseline=baseline if baseline in setup.authors else None)
    return replace(setup, settings=settings)


def _with_old_work(setup: Setup, old: Run, answers: Sequence[Answer], spec: RunSpec) -> Run:
    """Takes over all but the old run's grading: the jobs, their calls and the models that made them."""
    questions = {question.id: question for question in setup.questions}
    contestants = {contestant.name: contestant for contestant in setup.contestants}
    dropped = {*_REDONE, *(["notes"] if spec.no_notes else []), *(["check"] if spec.check else [])}
    calls = [
        handed_over(call)
        for call in old.calls
        if call.key.kind not in dropped
        and not call.error
        and (call.key.question in questions or not call.key.question)
    ]
    replied = {call.key.job for call in calls}
    jobs = [job for job in old.setup.jobs if job in replied and job.kind in ("notes", "opening", "identity")]
    for answer in answers:
        contestant = contestants[answer.author]
        jobs.append(contestant.answer_job(answer.question))
        calls += _replies(answer, contestant)
    used = {*(job.model for job in jobs), *(call.model for call in calls), setup.settings.user_model}
    models = tuple(m for m in old.setup.models if m.name in used and m.name not in old.setup.apps)
    return Run(replace(setup, models=models, jobs=tuple(jobs)), tuple(calls))


def _replies(answer: Answer, contestant: Contestant) -> list[Call]:
    key = contestant.answer_job(answer.question).key()
    if answer.failure or answer.why_missing:
        failure = answer.failure or Failure("rejected", f"the first run lacks it: {answer.why_missing}")
        return [
            Call(key, error=replace(failure, final=False), phase="answer", supplied=True, had_most_room=True)
        ]
    # The time of sending shows that the model took part, even if it now fails as a grader.
    return [
        replace(handed_over(reply), sent_at=(reply.sent_at or time.time()) if contestant.model else None)
        for reply in answer.replies
    ]
