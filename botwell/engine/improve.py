"""`improve`: writes a better system prompt for one model, and tests it on questions that the writer never saw."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from botwell.engine.execute import Conclusion, launch
from botwell.engine.prepare import prepare
from botwell.engine.resolver import ModelResolver
from botwell.engine.sources import server_flags
from botwell.engine.spec import RunSpec, as_flag
from botwell.errors import InputError
from botwell.models.efforts import grading_effort, grading_without_thinking, thinks_past_limit
from botwell.policies.extras import strongest_first
from botwell.policies.holdout import fingerprint
from botwell.record import Model, Run, Setup
from botwell.scheduler.progress import ProgressReporter
from botwell.store.folders import open_folder, result_folders
from botwell.wording import listed

_FOR_THE_RACE = (
    "prompts", "template", "column", "where", "turns", "attach", "effort", "local", "tools", "user_model",
    "max_turns", "rubric", "no_reviews", "judges", "privacy", "max_tokens", "max_latency", "max_first_token",
    "max_cost", "volume",
)  # fmt: skip


def improve(spec: RunSpec, reporter: ProgressReporter) -> Conclusion:
    resolver = ModelResolver(spec, reporter)
    return launch(prepare_search(spec, reporter, resolver), spec, resolver, reporter)


def prepare_search(spec: RunSpec, reporter: ProgressReporter, resolver: ModelResolver) -> Run:
    """Returns the run with its questions split, and the user's prompt assigned to the first fold."""
    if spec.prompts is None or not (spec.models and spec.judges):
        raise InputError(
            "improve needs your questions, the model that answers them, and judges, of whom the strongest writes the "
            "new prompts. Give --prompts FILE --system FILE --models NAME --judges NAME..."
        )
    run = prepare(replace(spec, policy="improve", baseline=None, repeat=None), reporter, resolver)
    setup, search = run.setup, run.setup.search
    assert search
    judges = {model.name for model in resolver.named(spec.judges, setup.models)}
    if not (writers := tuple(name for name in strongest_first(setup) if name in judges)):
        raise InputError("None of the judges is available to write a prompt. Name others with --judges.")
    if used_before := tuple(_earlier_proofs(setup, spec.into)):
        reporter.warn(
            f"Some of the held-out questions were already used to test a prompt, in {listed(used_before)}. "
            "Each further test on them is one more chance of a lucky pass, so bring new questions if you can."
        )
    search = replace(
        search,
        most_repeats=spec.repeat or search.most_repeats,
        writers=writers,
        used_before=used_before,
        race_flags=(*_question_flags(spec), *_contestant_flags(setup, spec, resolver)),
    )
    models = tuple(
        _with_limited_thinking(model, reporter) if model.name in judges else model for model in setup.models
    )
    return Run(replace(setup, models=models, search=search), run.calls)


def _with_limited_thinking(judge: Model, reporter: ProgressReporter) -> Model:
    """Turns off thinking that has no limit. A budget lets such calls go only one at a time, which takes too long."""
    if not (thinks_past_limit(judge) and "none" in judge.efforts and grading_effort(judge, "low")):
        return judge
    reporter.say(f"{judge.name} grades without thinking, since no token limit would bound it.")
    return grading_without_thinking(judge)


def _earlier_proofs(setup: Setup, into: Path) -> Iterator[str]:
    """Yields the runs in the results folder that tested a prompt on any of today's held-out questions."""

    def held_out(run: Setup) -> set[object]:
        """A new template rewords every question, so those that it makes are also known by their file and id."""
        ids = set(run.search.held_out if run.search else ())
        rows = {(run.domains[0].id, id_) for id_ in ids if run.template}
        return {*rows, *(fingerprint(question) for question in run.questions if question.id in ids)}

    today = held_out(setup)
    for path in result_folders(into):
        with suppress(InputError, OSError):  # A folder that cannot be read is no reason to stop.
            earlier = folder.setup() if (folder := open_folder(path)) else None
            if earlier and earlier.search and earlier.search.finalist and today & held_out(earlier):
                yield path.name


def _question_flags(spec: RunSpec) -> Iterator[str]:
    """Yields the flags that give a race the same work, grading and limits. Text from Python gets a placeholder."""
    if spec.task:
        yield spec.task
    for name in _FOR_THE_RACE:
        value = getattr(spec, name)
        if not value or (name == "judges" and spec.no_reviews):
            continue
        yield as_flag(name)
        if name in ("prompts", "template", "rubric") and not isinstance(value, Path):
            yield f"{name.upper()}_FILE"
        elif value is not True:
            items = value if isinstance(value, tuple) else [value]
            yield from ("=".join(item) if isinstance(item, tuple) else str(item) for item in items)
    functions = {
        f"function: {check.name}": check.place or "FILE.py:FUNCTION" for check in spec.check_functions
    }
    for check in spec.check:
        yield from ("--check", functions.get(check, check))
    yield from server_flags(spec)


def _contestant_flags(setup: Setup, spec: RunSpec, resolver: ModelResolver) -> list[str]:
    """Returns the race's contestants. Its baseline is --baseline, else the logged replies, else the original prompt."""
    original = setup.contestants[0]
    today = resolver.named([spec.baseline], setup.models)[0].name if spec.baseline else original.writer
    flags = ["--replace-system"] if spec.replace_system else []
    flags += ["--models", *dict.fromkeys([original.writer, today])]
    has_logged_replies = isinstance(spec.prompts, Path) and any(
        q.reference_is_logged for q in setup.questions
    )
    if has_logged_replies and not spec.baseline:
        return [*flags, "--answers", f"today={spec.prompts}", "--baseline", "today"]
    return [*flags, "--baseline", "+".join(filter(None, [today, "original", original.effort]))]
