"""Several runs as one, each domain keeping its own grades."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from itertools import count
from typing import TypeVar

from botwell.errors import InputError
from botwell.record import (
    DEFAULT_MARGIN,
    Call,
    Citations,
    Contestant,
    Domain,
    Job,
    Key,
    Question,
    Run,
    Settings,
)

_JobOrKey = TypeVar("_JobOrKey", Job, Key)


def merge(runs: Sequence[Run]) -> Run:
    """Contestants are matched by name. A domain or a question whose id is taken gets a number after it."""
    merged = runs[0]
    for run in runs[1:]:
        merged = _join(merged, run)
    return Run(merged.setup, tuple(replace(call, number=n) for n, call in enumerate(merged.calls, 1)))


def _join(first: Run, second: Run) -> Run:
    a, b = first.setup, second.setup
    if a.settings.reviews != b.settings.reviews:
        raise InputError("A run made with --no-reviews cannot be merged with one that graders reviewed.")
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
    new_ids[""] = ""  # for work that is about no one question
    for call in second.calls:
        if call.key.question in new_ids:
            calls[_moved_call(call, new_ids)] = None
    moved = (_moved(job, new_ids) for job in b.jobs if job.question in new_ids)
    jobs = dict.fromkeys(job for job in (*a.jobs, *moved) if job.kind != "audit")
    models = {model.name: model for model in a.models + b.models}
    contestants = {entrant.name: entrant for entrant in a.contestants + b.contestants}
    contestants |= {entrant.name: entrant for entrant in a.contestants + b.contestants if entrant.model}
    setup = replace(
        a,
        models=tuple(models.values()),
        contestants=tuple(contestants.values()),
        graders=tuple(dict.fromkeys(a.graders + b.graders)),
        domains=tuple(domains),
        jobs=tuple(_under(contestants, job) for job in jobs),
        settings=_settings(a.settings, b.settings),
        left_out={
            name: why for name, why in (a.left_out | b.left_out).items() if name not in models | contestants
        },
        stop=a.stop or b.stop,
        ratings=a.ratings
        + tuple(replace(r, question=new_ids[r.question]) for r in b.ratings if r.question in new_ids),
        rounds=a.rounds + tuple(past for past in b.rounds if past not in a.rounds),
    )
    return Run(setup, tuple(replace(call, key=_under(contestants, call.key)) for call in calls))


def _moved_call(call: Call, new_ids: dict[str, str]) -> Call:
    if isinstance(call.assessment, Citations):
        cited = {number: new_ids.get(id_, id_) for number, id_ in call.assessment.questions.items()}
        call = replace(call, assessment=Citations(cited))
    return replace(call, key=_moved(call.key, new_ids))


def _moved(key: _JobOrKey, new_ids: dict[str, str]) -> _JobOrKey:
    return replace(key, question=new_ids[key.question])


def _under(contestants: dict[str, Contestant], key: _JobOrKey) -> _JobOrKey:
    """One name may be a model's in one run and a file's in another, but its answers are found by one key."""
    if key.kind == "essay" and key.author in contestants:
        return replace(key, model=contestants[key.author].answer_job(key.question).model)
    return key


def _settings(a: Settings, b: Settings) -> Settings:
    """A race is judged leniently for what it never asked, so the whole is one only if both are."""
    return replace(
        a if (a.quotient, a.weights) == (b.quotient, b.weights) else Settings(),
        policy=a.policy if a.policy == b.policy else Settings().policy,
        reviews=a.reviews,
        skips_unchanged=False,
        baseline=a.baseline or b.baseline,
        margin=min({a.margin, b.margin} - {DEFAULT_MARGIN}, default=DEFAULT_MARGIN),
    )


def _identity(domain: Domain, question: Question) -> Hashable:
    """Equal for two askings of one question, which must not count as two questions' worth of evidence."""
    if question.content:
        return question.content
    if domain.source and domain.source.timestamp:  # the original tool has one question to a domain
        return question.repeats or question.id
    return domain.source and domain.source.digest, question.id


def _renamed(domain: Domain, others: list[Domain], new_ids: dict[str, str]) -> Domain:
    domain_id = _unused(domain.id, {other.id for other in others})
    taken = {question.id for other in others for question in other.all_questions}
    for question in domain.all_questions:  # a race may have paid for a spare one
        new_ids[question.id] = _unused(question.id, taken)
        taken.add(new_ids[question.id])
    return replace(
        domain,
        id=domain_id,
        name=domain.name if domain_id == domain.id else f"{domain.name} ({domain_id.rpartition('-')[2]})",
        questions=tuple(replace(question, id=new_ids[question.id]) for question in domain.questions),
        spare_questions=tuple(replace(q, id=new_ids[q.id]) for q in domain.spare_questions),
    )


def _unused(name: str, taken: Collection[str]) -> str:
    return next(f"{name}-{n}" for n in count(2) if f"{name}-{n}" not in taken) if name in taken else name
