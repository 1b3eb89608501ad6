"""From a spec to the domains and questions of a run."""

import re
import shlex
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

from botwell.analysis.quotients.schemes import SCHEMES
from botwell.datasets.domains import all_domains, load_domain
from botwell.datasets.prompts import CheckReader, PromptFile, prompts_from_rows, read_prompts
from botwell.datasets.rubric import graded_by
from botwell.datasets.text import MEGABYTE, read_text
from botwell.engine.spec import RunSpec
from botwell.engine.stored import open_run
from botwell.errors import InputError
from botwell.imports.imported import as_id
from botwell.policies import POLICIES
from botwell.record import Domain, Question
from botwell.scheduler.progress import ProgressReporter

DEFAULT_DOMAIN = "pol_sci_1"
_FILE_NAME = re.compile(r"\S+\.(csv|tsv|jsonl?|ya?ml|txt|xlsx)", re.IGNORECASE)
_RUBRIC_BYTES = 100_000
_BE_BRIEF = "For this run, ignore any length given above: answer in one paragraph of under 80 words."


def chosen_domains(
    spec: RunSpec, reporter: ProgressReporter, *, keep_rows: bool = False
) -> tuple[Domain, ...]:
    if spec.template and spec.prompts is None:
        raise InputError("--template is filled from the rows of --prompts. Name that file too.")
    if (spec.turns or spec.attach) and spec.prompts is None and not spec.answers:
        raise InputError("--turns and --attach say how to read --prompts. Name that file too.")
    loaded = all_domains() if spec.all_domains else map(load_domain, spec.domain)
    named = list({domain.id: domain for domain in loaded}.values())
    own = _own_domains(spec, reporter, keep_rows=keep_rows, are_needed=not named)
    if not named and not own:
        named = [load_domain(DEFAULT_DOMAIN)]
    wanted = [(_with_check(d, spec.check), spec.questions or 1) for d in named] + [
        (d, spec.questions or "all") for d in own
    ]
    if spec.rubric:
        if not (rubric := read_text(spec.rubric, _RUBRIC_BYTES)).strip():
            raise InputError(f"{spec.rubric} is empty. Write what a good answer does, or leave --rubric out.")
        wanted = [(graded_by(domain, rubric), number) for domain, number in wanted]
    for extra in SCHEMES[spec.quotient or "classic"].extra_domains:
        if extra not in [domain.id for domain, _ in wanted]:
            wanted.append((replace(load_domain(extra), empathy_only=True), spec.questions or 1))
    names = [name for d, _ in wanted for name in (f"domain {d.id}", *(q.id for q in d.all_questions))]
    if len(set(names)) < len(names):
        raise InputError(
            "Your prompts share their file's name, or an id, with a domain of this run. Rename it."
        )
    if checked := [question for domain, _ in wanted for question in domain.questions if question.check]:
        from botwell.grading.checks import misfits  # slow to load

        for warning in misfits(checked):
            reporter.warn(warning)
    policy = POLICIES[spec.policy]
    return tuple(policy.opening(_unasked(d, spec), n, reporter) for d, n in wanted)


def _own_domains(
    spec: RunSpec, reporter: ProgressReporter, *, keep_rows: bool, are_needed: bool
) -> list[Domain]:
    """From the prompts. Where no questions are named at all: from supplied answers, or yet to be written."""
    template = read_text(spec.template, MEGABYTE).strip() if spec.template else None
    reading: dict[str, Any] = {
        "check": spec.check,
        "all_turns": spec.turns == "all",
        "attach": spec.attach,
        "keep_rows": keep_rows,
    }
    if isinstance(spec.prompts, Path):
        file = read_prompts(spec.prompts, template=template, **reading)
        if spec.prompts.resolve() in {source.path.resolve() for source in spec.answers}:
            file = replace(file, questions=tuple(map(_without_logged_reply, file.questions)))
        return [_domain(spec.prompts, file, reporter)]
    if spec.prompts is not None:
        return [
            _domain(Path("prompts"), prompts_from_rows(spec.prompts, template=template, **reading), reporter)
        ]
    if not are_needed:
        return []
    if spec.answers:
        source = min(spec.answers, key=lambda each: each.is_run)
        if source.is_run:
            return [_with_check(domain, spec.check) for domain in _asked_in(source.path)]
        from botwell.datasets.answers import questions_in  # slow to load

        return [_domain(source.path, questions_in(source.path, given=source.rows, **reading), reporter)]
    if spec.writes_questions:
        if _FILE_NAME.fullmatch(task := spec.task or ""):  # models would write prompts about its name
            raise InputError(
                f"{task} looks like a file, not a task. Give it as: pick --prompts {shlex.quote(task)}"
            )
        if spec.check:
            raise InputError(
                "--check needs your own --prompts: those that models write have no right answers."
            )
        name = textwrap.shorten(task, 100, placeholder="...")
        return [graded_by(Domain("pick", name, "Prompts that models wrote for this task.", is_own=True))]
    if spec.policy == "race":
        raise InputError(
            'Say what the work is before any flags, as in pick "We answer billing questions", or give --prompts FILE.'
        )
    if spec.task:
        raise InputError("Only pick has models write prompts for a task. Use pick, or give --prompts.")
    return []


def _without_logged_reply(question: Question) -> Question:
    """Where the logged replies compete, they cannot be references too."""
    return (
        replace(question, reference=None, reference_is_logged=False)
        if question.reference_is_logged
        else question
    )


def _domain(path: Path, file: PromptFile, reporter: ProgressReporter) -> Domain:
    reporter.say(file.description)
    domain = Domain(as_id(path.stem), path.name, "Your own prompts.", questions=file.questions, is_own=True)
    return graded_by(replace(domain, unsent_columns=file.unsent_columns))


def _asked_in(folder: Path) -> list[Domain]:
    domains = [domain for domain in open_run(folder).setup.domains if not domain.empathy_only]
    if not all(question.content for domain in domains for question in domain.questions):
        raise InputError(f"{folder} does not hold its prompts. Name them with --prompts or --domain.")
    return [replace(domain, spare_questions=()) for domain in domains]


def _with_check(domain: Domain, check: str | None) -> Domain:
    if check is None:
        return domain
    read = CheckReader(check)
    checked = (
        replace(q, check=read(f"Question {q.id}", "", filter(None, [q.reference]))) for q in domain.questions
    )
    return replace(domain, questions=tuple(checked))


def _unasked(domain: Domain, spec: RunSpec) -> Domain:
    def brief(question: Question) -> Question:
        if not question.messages:
            return question
        *earlier, last = question.messages
        return replace(question, messages=(*earlier, replace(last, content=f"{last.content}\n\n{_BE_BRIEF}")))

    questions = tuple(map(brief, domain.questions)) if spec.is_demo and not spec.answers else domain.questions
    return replace(domain, questions=(), spare_questions=questions)
