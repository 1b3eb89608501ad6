"""From a spec to the domains and questions of a run."""

import filecmp
import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from botwell.analysis.quotients.schemes import SCHEMES
from botwell.datasets import prompts
from botwell.datasets.checks import CheckReader
from botwell.datasets.domains import all_domains, find_domains, load_domain
from botwell.datasets.prompts import PromptFile, prompts_from_rows, read_prompts
from botwell.datasets.rubric import graded_by
from botwell.datasets.text import MEGABYTE, read_text
from botwell.engine.option_values import AnswersSource
from botwell.engine.spec import RunSpec
from botwell.engine.stored import open_run
from botwell.errors import InputError
from botwell.files import builtin_folder
from botwell.imports.imported import as_id
from botwell.jobs.kinds.asking import asked
from botwell.policies import POLICIES
from botwell.record import Domain, Question, Setup
from botwell.scheduler.progress import ProgressReporter

DEFAULT_DOMAIN = "pol_sci_1"
# In a checkout, a user's own domains lie in the same folder as these.
_BUILT_IN = ("comp_sci_1", "comp_sci_2", "companion_1", "companion_2", "math_1", "pol_sci_1", "pol_sci_2")
_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".yaml", ".yml", ".txt", ".xlsx", ".parquet")
_RUBRIC_BYTES = 100_000
_BE_BRIEF = "For this run, ignore any length given above: answer in one paragraph of under 80 words."


def chosen_domains(
    spec: RunSpec, reporter: ProgressReporter, *, keep_rows: bool = False, stored: Sequence[Domain] = ()
) -> tuple[Domain, ...]:
    """Returns the domains that the spec names and those in `stored`, with their rubric and the questions to ask."""
    _refuse_unused_options(spec)
    loaded = all_domains() if spec.all_domains else [load_domain(name) for name in spec.domain]
    own = [*stored, *_own_domains(spec, reporter, keep_rows=keep_rows, are_needed=not (loaded or stored))]
    if not (loaded or own):
        loaded = [load_domain(DEFAULT_DOMAIN)]
    named = {domain.id: with_check(_marked_public(domain), spec.check) for domain in loaded}
    domains = with_rubric([*named.values(), *own], spec.rubric)
    for extra in SCHEMES[spec.quotient or "classic"].extra_domains:
        if extra not in (domain.id for domain in domains):
            named[extra] = replace(_marked_public(load_domain(extra)), empathy_only=True)
            domains.append(named[extra])
    names = [name for d in domains for name in (f"domain {d.id}", *(q.id for q in d.all_questions))]
    if len(set(names)) < len(names):
        raise InputError(
            "Your prompts share their file's name, or an id, with a domain of this run. Rename it."
        )
    return tuple(
        POLICIES[spec.policy].prepare_domain(
            _with_all_spare(d, spec), spec.questions or (1 if d.id in named else "all"), reporter
        )
        for d in domains
    )


def _marked_public(domain: Domain) -> Domain:
    is_shipped = find_domains()[domain.id].parent.samefile(builtin_folder() / "domains")
    return replace(domain, is_public=is_shipped and domain.id in _BUILT_IN)


def first_request(setup: Setup) -> str:
    """Shows how the first question was read. It is empty where models have yet to write the questions."""
    question = next((question for domain in setup.domains for question in domain.all_questions), None)
    if question is None or not (question.content and setup.contestants):
        return ""
    contestant = next((c for c in setup.contestants if c.model), setup.contestants[0])
    return prompts.first_request(question, asked(setup.settings, contestant, question))


def _refuse_unused_options(spec: RunSpec) -> None:
    if spec.template and spec.prompts is None:
        raise InputError("--template is filled from the rows of --prompts. Name that file too.")
    if (spec.turns or spec.attach or spec.column or spec.where) and spec.prompts is None and not spec.answers:
        raise InputError(
            "--turns, --attach, --column and --where say how to read --prompts. Name that file too."
        )
    if spec.replace_system and not spec.system:
        raise InputError("--replace-system needs the new system prompt. Name its file with --system.")


def reading_of(spec: RunSpec, answers: AnswersSource | None = None) -> dict[str, Any]:
    """Returns the options for reading the prompts, or one file of answers. `--where` is for the prompts' file."""
    is_apart = answers is not None and spec.prompts is not None and not _holds_prompts(spec, answers)
    return {
        "columns": spec.column,
        "where": () if is_apart else spec.where,
        "template": None if is_apart else template_text(spec),
        "checks": spec.check,
        "all_turns": spec.turns == "all",
        "attach": spec.attach,
        "beside_answers": bool(spec.answers) and spec.prompts is not None,
    }


def template_text(spec: RunSpec) -> str | None:
    return read_text(spec.template, MEGABYTE).strip() if isinstance(spec.template, Path) else spec.template


def _holds_prompts(spec: RunSpec, answers: AnswersSource) -> bool:
    """Tells whether a file of answers is the prompts' own file, or a copy of it."""
    if not (isinstance(spec.prompts, Path) and spec.prompts.is_file() and answers.path.is_file()):
        return False
    return filecmp.cmp(spec.prompts, answers.path, shallow=False)


def _own_domains(
    spec: RunSpec, reporter: ProgressReporter, *, keep_rows: bool, are_needed: bool
) -> list[Domain]:
    """Returns the domain of the user's prompts or, if one is needed, that of their supplied answers or their task."""
    reading = reading_of(spec) | {"keep_rows": keep_rows}
    if spec.prompts is not None and not isinstance(spec.prompts, Path):
        return [_domain(Path("prompts"), prompts_from_rows(spec.prompts, **reading), spec, reporter)]
    # A file of both prompts and answers is read as one of answers, so that its replies do not become references.
    both = [source for source in spec.answers if _holds_prompts(spec, source)]
    if spec.prompts and not both:
        return [_domain(spec.prompts, read_prompts(spec.prompts, **reading), spec, reporter)]
    if not (both or are_needed):
        return []
    if not spec.answers:
        return _to_be_written(spec)
    source = min(both or spec.answers, key=lambda source: source.is_run)  # A file comes before a run.
    if source.is_run:
        return [with_check(domain, spec.check) for domain in asked_in(open_run(source.path).setup)]
    from botwell.datasets.answers import questions_in  # It is slow to load.

    path = spec.prompts or source.path
    return [_domain(path, questions_in(path, source.rows, **reading), spec, reporter)]


def _to_be_written(spec: RunSpec) -> list[Domain]:
    if spec.writes_questions:
        task = spec.task or ""
        if " " not in task and task.lower().endswith(_SUFFIXES):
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


def _domain(path: Path, file: PromptFile, spec: RunSpec, reporter: ProgressReporter) -> Domain:
    reporter.say(file.description)
    for warning in file.warnings:
        reporter.warn(warning)
    questions = file.questions
    systems = {question.system_messages for question in questions}
    # A log's one system message is the prompt in use today, which --system is meant to replace.
    if spec.system and any(systems) and (spec.replace_system or (file.is_log and len(systems) == 1)):
        noun = "messages" if len(systems) > 1 else "message"
        reporter.say(f"--system takes the place of the system {noun} in {path}.")
        questions = tuple(question.without_system for question in questions)
    return graded_by(
        Domain(as_id(path.stem), path.name, "Your own prompts.", questions=questions, is_own=True)
    )


def asked_in(setup: Setup) -> list[Domain]:
    """Returns a stored run's domains with the questions that it asked, in the wording that its contestants got."""
    domains = setup.main_domains
    if not all(question.content for domain in domains for question in domain.questions):
        raise InputError("That run does not hold its prompts. Name them with --prompts or --domain.")
    return [
        replace(d, questions=tuple(replace(q, approved_messages=()) for q in d.originals), spare_questions=())
        for d in domains
    ]


def with_rubric(domains: list[Domain], given: Path | str | None) -> list[Domain]:
    if not given:
        return domains
    rubric = read_text(given, _RUBRIC_BYTES) if isinstance(given, Path) else given
    if not rubric.strip():
        raise InputError(f"{given} is empty. Write what a good answer does, or leave --rubric out.")
    return [replace(graded_by(domain, rubric), is_public=False) for domain in domains]


def with_check(domain: Domain, checks: tuple[str, ...]) -> Domain:
    if not checks:
        return domain
    reader = CheckReader(checks)
    checked = (replace(q, check=reader.of_question(replace(q, id=q.original_id))) for q in domain.questions)
    return replace(domain, questions=tuple(checked))


def _with_all_spare(domain: Domain, spec: RunSpec) -> Domain:
    """Makes every question a spare one, for the policy to choose from. The demo's models are asked to be brief."""
    is_brief = spec.is_demo and not (spec.answers or spec.prompts)
    return replace(
        domain, questions=(), spare_questions=tuple(_brief(q) if is_brief else q for q in domain.questions)
    )


def _brief(question: Question) -> Question:
    last = (
        replace(message, content=f"{message.content}\n\n{_BE_BRIEF}") for message in question.messages[-1:]
    )
    return replace(question, messages=(*question.messages[:-1], *last))
