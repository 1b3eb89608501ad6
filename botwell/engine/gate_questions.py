"""A gate's questions: today's prompts, to be graded and checked as the approved run's were."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from botwell.analysis.notes import notes_of
from botwell.engine.questions import chosen_domains, template_text
from botwell.engine.spec import RunSpec
from botwell.engine.supplied import earlier_ids
from botwell.engine.user_code import UserCode
from botwell.errors import InputError
from botwell.record import Domain, Question, Run, Setup
from botwell.record.setup import Untested
from botwell.scheduler.progress import ProgressReporter


def gate_domains(
    approved: Run, spec: RunSpec, code: UserCode, reporter: ProgressReporter, *, are_reread: bool
) -> list[Domain]:
    """Returns the spec's prompts, or else the stored ones. With `are_reread`, the approved run named their file."""
    old = approved.setup
    sources = [source for source in spec.answers if source.is_run or spec.prompts is not None]
    asking = replace(spec, answers=tuple(sources), quotient=None)
    today = chosen_domains(asking, reporter, keep_rows=code.reads_rows, tools=code.tools)
    domains = _with_approved_wording(today, asking, old)
    if are_reread:
        domains = _same_selection(domains, old, spec)
    asked = {question.content: question for question in reversed(old.questions)}
    notes = notes_of(approved, old.domains)

    def as_before(question: Question) -> Question:
        if (before := asked.get(question.as_approved.content)) is None:
            return question
        kept = notes.get(before.id)
        text = kept.text if kept and not (kept.writer and spec.no_notes) else None
        check = before.check if before.reference == question.reference else None
        return replace(question, notes=question.notes or text, check=question.check or check)

    return [_mapped(d if spec.rubric else _graded_as_before(d, old.domains), as_before) for d in domains]


def untested_questions(domains: Sequence[Domain], old: Setup, spec: RunSpec) -> Untested:
    """Counts the approved questions that are not asked today. With --questions, only so many are due."""
    approved = {q.id: q for domain in old.domains if not domain.empathy_only for q in domain.originals}
    tested = len(earlier_ids(approved, [question for domain in domains for question in domain.originals]))
    due = min(len(approved), spec.questions) if isinstance(spec.questions, int) else len(approved)
    is_named = spec.prompts is not None or spec.domain or spec.all_domains
    return Untested(
        questions=len(approved) - tested,
        lacks_most=2 * tested < due,
        has_stored_questions=not is_named and any(domain.is_own for domain in domains),
    )


def _mapped(domain: Domain, change: Callable[[Question], Question]) -> Domain:
    asked, spare = tuple(map(change, domain.questions)), tuple(map(change, domain.spare_questions))
    return replace(domain, questions=asked, spare_questions=spare)


def _with_approved_wording(domains: Sequence[Domain], spec: RunSpec, old: Setup) -> list[Domain]:
    """Has graders get a question in its approved wording, where its template or its row has reworded it.

    Under a broken wording, they would take the sound old answer to be the wrong one.
    """
    # An older run kept only what its template made. If all of that has changed, rows are paired by their place.
    lacks_template = old.template is None and "template" in old.sources
    under_old_template = {} if lacks_template else _by_old_template(spec, old)
    today = [under_old_template.get(q.id, q) for domain in domains for q in domain.all_questions]
    asked = {question.id: question for domain in old.domains for question in domain.originals}
    ids = earlier_ids(asked, today) or (earlier_ids(asked, today, by_place=True) if lacks_template else {})
    # Of the rest, a row is the same one where only its system message differs.
    taken = set(ids.values())
    ids |= earlier_ids(
        {id_: _without_system(question) for id_, question in asked.items() if id_ not in taken},
        [_without_system(question) for question in today if question.id not in ids],
    )

    def worded(question: Question) -> Question:
        messages = asked[ids[question.id]].messages if question.id in ids else ()
        return replace(question, approved_messages=() if messages == question.messages else messages)

    return [_mapped(domain, worded) for domain in domains]


def _without_system(question: Question) -> Question:
    return replace(question, messages=tuple(m for m in question.messages if m.role != "system"))


def _by_old_template(spec: RunSpec, old: Setup) -> dict[str, Question]:
    """Where the template has changed, returns by id what the approved one makes of today's rows."""
    if spec.prompts is not None and template_text(spec) != old.template:
        with suppress(InputError):  # Today's file may lack a column that the old template took.
            domains = chosen_domains(replace(spec, template=old.template), ProgressReporter())
            return {question.id: question for domain in domains for question in domain.all_questions}
    return {}


def _same_selection(domains: Sequence[Domain], old: Setup, spec: RunSpec) -> list[Domain]:
    """Of a file that is read again, asks no more than the approved run did, where that left some out."""
    others = [
        replace(domain, questions=domain.originals, spare_questions=())
        for domain in old.domains
        if not (domain.is_own or domain.empathy_only)
    ]
    if spec.questions or not asked_only_some(old):
        return [*others, *domains]
    asked = {question.id: question for domain in old.domains for question in domain.originals}
    known = earlier_ids(asked, [question for domain in domains for question in domain.questions])
    return [*others, *(replace(d, questions=tuple(q for q in d.questions if q.id in known)) for d in domains)]


def asked_only_some(setup: Setup) -> bool:
    return "questions" in setup.sources or any(d.spare_questions for d in setup.domains if d.is_own)


def _graded_as_before(domain: Domain, old: Sequence[Domain]) -> Domain:
    """Gives the domain its old rubric, also where the prompts file has been renamed."""
    alike = [d for d in old if d.id == domain.id] or [d for d in old if d.is_own and domain.is_own]
    if not alike or alike[0].source:
        return replace(domain, source=None)
    return replace(domain, grading_prompt=alike[0].grading_prompt, reference_label=alike[0].reference_label)
