"""`regrade`: a new run that grades a stored one's answers again."""

import time
from collections.abc import Sequence
from dataclasses import replace

from botwell.analysis.collect import NOT_ASKED, Answer, collect, ranked_domains
from botwell.engine.contestants import with_baseline, with_graders
from botwell.engine.execute import Conclusion, launch_derived
from botwell.engine.questions import with_check, with_rubric
from botwell.engine.sources import (
    as_stored,
    check_servers,
    derive_run,
    digests_of,
    inherited_sources,
    paths_in,
    resolver_for_run,
)
from botwell.engine.spec import RunSpec
from botwell.engine.stored import chosen_folder, open_run
from botwell.engine.supplied import carried_over, replies_of
from botwell.errors import InputError
from botwell.record import Call, Run, Setup
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import counted

# These kinds of call do not carry over as they are.
_REDONE = ("essay", "review", "audit", "explain", "verify")


def regrade_run(spec: RunSpec, reporter: ProgressReporter) -> Conclusion:
    path = chosen_folder(spec)
    run = open_run(path)
    old = run.setup
    if not path.is_dir() or any(domain.source for domain in old.domains):
        raise InputError(
            f"{path} is not a folder with a run's own prompts and answers. To grade imported answers, start a run "
            "with --answers and --prompts."
        )
    spec = replace(spec, tools=spec.tools if spec.check_functions else None)
    resolver = resolver_for_run(old, spec, reporter)
    samples = collect(run, old.domains)
    answers = [a for a in samples.answers if not (old.settings.is_race and a.why_missing == NOT_ASKED)]
    if not (whole := sum(not answer.why_missing for answer in answers)):
        raise InputError(f"{path} holds no answer to grade. Finish it with `botwell resume` first.")
    reporter.say(f"{path}: {counted(whole, 'answer')} to grade again.")

    setup = _derived(run, {answer.author for answer in answers}, path.resolve().name, spec)
    left_out = {c.name: samples.absent[c.writer] for c in old.contestants if c.writer in samples.absent}
    setup, calls = _with_old_work(setup, run, [*answers, *samples.second_tries.values()], spec)
    setup = with_graders(replace(setup, left_out=left_out), run, old.models_by_name, spec, resolver)
    check_servers(setup.models, spec, only_keyed=True)
    return launch_derived(Run(with_baseline(setup, spec.baseline), calls), spec, resolver, reporter)


def _derived(run: Run, authors: set[str], folder: str, spec: RunSpec) -> Setup:
    """Returns a setup with the old questions and contestants, under the spec's rubric and checks."""
    old = run.setup
    checked = [with_check(replace(domain, spare_questions=()), spec.check) for domain in ranked_domains(run)]
    domains = with_rubric(checked, spec.rubric)
    blank = derive_run(old, [*domains, *(domain for domain in old.domains if domain.empathy_only)], spec)
    # An app's code is not run, so its answers stand as a file's would.
    contestants = (replace(c, model=None, file=folder) if c.model in old.apps else c for c in old.contestants)
    return replace(
        blank.with_settings(policy="regrade"),
        contestants=tuple(contestant for contestant in contestants if contestant.name in authors),
        sources=_sources(old, spec),
        ratings=old.ratings,
        commands=old.commands,
        digests=old.digests,
        file_digests=old.file_digests | digests_of(paths_in(spec.rubric)),
        changed=old.changed,
        untested=old.untested,
    )


def _sources(old: Setup, spec: RunSpec) -> dict[str, tuple[str, ...]]:
    """Keeps the old run's sources, so that a gate against this run asks and checks as the old one did."""
    sources = inherited_sources(old, ["check"])
    # The old checks' results carry over, so they go under a name that does not ask for their code again.
    if "check" in old.sources:
        sources["earlier check"] = old.sources["check"]
    if any(domain.spare_questions for domain in old.domains):
        sources["questions"] = (str(old.question_count),)
    if spec.rubric:
        sources["rubric"] = tuple(map(as_stored, paths_in(spec.rubric)))
    return sources


def _with_old_work(
    setup: Setup, old: Run, answers: Sequence[Answer], spec: RunSpec
) -> tuple[Setup, tuple[Call, ...]]:
    """Takes over all but the old run's grading: the jobs, their calls and the models that made them."""
    questions = {"", *(question.id for question in setup.questions)}  # Some calls belong to no question.
    dropped = set(_REDONE)
    if spec.no_notes:
        dropped.add("notes")
    if spec.check:
        dropped.add("check")
    replies = (call for call in old.calls if not call.error and call.key.question in questions)
    calls = [carried_over(call) for call in replies if call.key.kind not in dropped]
    replied = {call.key.job for call in calls}
    jobs = [job for job in old.setup.jobs if job in replied and job.kind in ("notes", "opening", "identity")]
    for answer in answers:
        contestant = setup.contestants_by_name[answer.author]
        jobs.append(contestant.answer_job(answer.question))
        for step, call in enumerate(replies_of(answer)):
            # The time of sending shows that the model took part, even if it now fails as a grader.
            is_sent = contestant.model and not call.error
            sent_at = (answer.replies[step].sent_at or time.time()) if is_sent else None
            calls.append(replace(call, key=jobs[-1].key(step), sent_at=sent_at))
    used = {*(job.model for job in jobs), *(call.model for call in calls), setup.settings.user_model}
    models = tuple(m for m in old.setup.models if m.name in used and m.name not in old.setup.apps)
    return replace(setup, models=models, jobs=tuple(jobs)), tuple(calls)
