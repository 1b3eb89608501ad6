"""Several runs as one, each domain keeping its own grades."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from itertools import count

from botwell.record import Domain, Question, Run, Settings


def merge(runs: Sequence[Run]) -> Run:
    """Models are matched by name. A domain or a question whose id is taken gets a number after it."""
    merged = runs[0]
    for run in runs[1:]:
        merged = _join(merged, run)
    return Run(merged.setup, tuple(replace(call, number=n) for n, call in enumerate(merged.calls, 1)))


def _join(first: Run, second: Run) -> Run:
    a, b = first.setup, second.setup
    domains = list(a.domains)
    new_ids: dict[str, str] = {}
    calls = dict.fromkeys(first.calls)  # folders of one run share its verification calls
    earlier = {_identity(d, q): q.repeats or q.id for d in a.domains for q in d.questions}
    for domain in b.domains:
        asked = {question.id for question in domain.questions}
        is_copy = all(call in calls for call in second.calls if call.key.question in asked)
        # One set of conversations is all that empathy needs.
        if (is_copy or domain.empathy_only) and any(other.id == domain.id for other in domains):
            continue
        questions = [replace(q, repeats=earlier.get(_identity(domain, q))) for q in domain.questions]
        domains.append(_renamed(replace(domain, questions=tuple(questions)), domains, new_ids))
    for call in second.calls:
        if not call.key.question or call.key.question in new_ids:
            calls[replace(call, key=replace(call.key, question=new_ids.get(call.key.question, "")))] = None
    models = tuple({model.name: model for model in (*a.models, *b.models)}.values())
    shared = (a.settings.quotient, a.settings.weights) == (b.settings.quotient, b.settings.weights)
    setup = replace(
        a,
        models=models,
        contestants=tuple({each.name: each for each in a.contestants + b.contestants}.values()),
        graders=tuple(dict.fromkeys(a.graders + b.graders)),
        domains=tuple(domains),
        assignments=a.assignments
        | {new_ids[q]: answers for q, answers in b.assignments.items() if q in new_ids},
        settings=a.settings if shared else Settings(),
        audits={},
        left_out={
            name: why
            for name, why in (a.left_out | b.left_out).items()
            if all(m.name != name for m in models)
        },
        stopped=a.stopped or b.stopped,
    )
    return Run(setup, tuple(calls))


def _identity(domain: Domain, question: Question) -> Hashable:
    """Equal for two askings of one question, which must not count as two questions' worth of evidence."""
    if question.messages:
        return question.messages
    if domain.source and domain.source.timestamp:  # the original tool has one question to a domain
        return question.repeats or question.id
    return domain.source and domain.source.digest, question.id


def _renamed(domain: Domain, others: list[Domain], new_ids: dict[str, str]) -> Domain:
    domain_id = _unused(domain.id, {other.id for other in others})
    taken = {question.id for other in others for question in other.questions}
    for question in domain.questions:
        new_ids[question.id] = _unused(question.id, taken)
        taken.add(new_ids[question.id])
    return replace(
        domain,
        id=domain_id,
        name=domain.name if domain_id == domain.id else f"{domain.name} ({domain_id.rpartition('-')[2]})",
        questions=tuple(replace(question, id=new_ids[question.id]) for question in domain.questions),
        spare_questions=(),
    )


def _unused(name: str, taken: Collection[str]) -> str:
    return next(f"{name}-{n}" for n in count(2) if f"{name}-{n}" not in taken) if name in taken else name
