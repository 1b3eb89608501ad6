"""Merges several runs into one, in which each domain keeps its own grades."""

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
from botwell.record.ratings import Rating

_OfQuestion = TypeVar("_OfQuestion", Job, Key, Rating)
_JobOrKey = TypeVar("_JobOrKey", Job, Key)


def merge(runs: Sequence[Run]) -> Run:
    """Joins runs, whose contestants are matched by name. A domain or a question whose id is taken gets a number."""
    merged = runs[0]
    for run in runs[1:]:
        merged = _join(merged, run)
    return merged


def _join(first: Run, second: Run) -> Run:
    a, b = first.setup, second.setup
    if a.settings.reviews != b.settings.reviews:
        raise InputError("A run made with --no-reviews cannot be merged with one that graders reviewed.")
    domains, new_ids = _joined_domains(first, second)
    moved_calls = (_moved_call(call, new_ids) for call in second.calls if call.key.question in new_ids)
    # The folders of one run share its verification calls.
    calls = dict.fromkeys([*first.calls, *moved_calls])
    moved_jobs = (_moved(job, new_ids) for job in b.jobs if job.question in new_ids)
    jobs = dict.fromkeys(job for job in (*a.jobs, *moved_jobs) if job.kind != "audit")
    moved_ratings = (_moved(rating, new_ids) for rating in b.ratings if rating.question in new_ids)
    models = {model.name: model for model in a.models + b.models}
    contestants = {contestant.name: contestant for contestant in a.contestants + b.contestants}
    contestants |= {
        contestant.name: contestant for contestant in a.contestants + b.contestants if contestant.model
    }
    left_out = {
        name: why for name, why in (a.left_out | b.left_out).items() if name not in models | contestants
    }
    setup = replace(
        a,
        models=tuple(models.values()),
        contestants=tuple(contestants.values()),
        graders=tuple(dict.fromkeys(a.graders + b.graders)),
        domains=tuple(domains),
        jobs=tuple(_with_answering_model(contestants, job) for job in jobs),
        settings=_settings(a.settings, b.settings),
        left_out=left_out,
        stop=a.stop or b.stop,
        ratings=(*a.ratings, *moved_ratings),
        rounds=a.rounds + tuple(past for past in b.rounds if past not in a.rounds),
    )
    return Run(
        setup, tuple(replace(call, key=_with_answering_model(contestants, call.key)) for call in calls)
    )


def _joined_domains(first: Run, second: Run) -> tuple[list[Domain], dict[str, str]]:
    """Returns the domains of both runs, and the new id of each question of the second that is kept."""
    domains, known_calls = list(first.setup.domains), set(first.calls)
    earlier = {_identity(domain, q): q.repeats or q.id for domain in domains for q in domain.questions}
    new_ids = {"": ""}  # Some work is about no one question.
    for domain in second.setup.domains:
        asked = {question.id for question in domain.questions}
        is_copy = all(call in known_calls for call in second.calls if call.key.question in asked)
        # One set of conversations is all that empathy needs.
        if not ((is_copy or domain.empathy_only) and any(other.id == domain.id for other in domains)):
            questions = tuple(replace(q, repeats=earlier.get(_identity(domain, q))) for q in domain.questions)
            domains.append(_renamed(replace(domain, questions=questions), domains, new_ids))
    return domains, new_ids


def _moved_call(call: Call, new_ids: dict[str, str]) -> Call:
    if isinstance(call.assessment, Citations):
        cited = {number: new_ids.get(id_, id_) for number, id_ in call.assessment.questions.items()}
        call = replace(call, assessment=Citations(cited))
    return replace(call, key=_moved(call.key, new_ids))


def _moved(item: _OfQuestion, new_ids: dict[str, str]) -> _OfQuestion:
    return replace(item, question=new_ids[item.question])


def _with_answering_model(contestants: dict[str, Contestant], key: _JobOrKey) -> _JobOrKey:
    """Gives all of a contestant's answers one key, though it was a model in one run and a file in another."""
    if key.kind == "essay" and key.author in contestants:
        return replace(key, model=contestants[key.author].answer_job(key.question).model)
    return key


def _settings(a: Settings, b: Settings) -> Settings:
    """Joins settings. A race is judged leniently for what it never asked, so the whole is one only if both are."""
    return replace(
        a if (a.quotient, a.weights) == (b.quotient, b.weights) else Settings(),
        policy=a.policy if a.policy == b.policy else Settings().policy,
        reviews=a.reviews,
        skips_unchanged=False,
        baseline=a.baseline or b.baseline,
        margin=min({a.margin, b.margin} - {DEFAULT_MARGIN}, default=DEFAULT_MARGIN),
    )


def _identity(domain: Domain, question: Question) -> Hashable:
    """Returns a value that two askings of one question share, since they are not two questions' worth of evidence."""
    if question.content:
        return question.content
    if domain.source and domain.source.timestamp:  # The original tool has one question to a domain.
        return question.repeats or question.id
    return domain.source and domain.source.digest, question.id


def _renamed(domain: Domain, others: list[Domain], new_ids: dict[str, str]) -> Domain:
    domain_id = _unused(domain.id, {other.id for other in others})
    taken = {question.id for other in others for question in other.all_questions}
    for question in domain.all_questions:  # A race may have paid for a spare one.
        new_ids[question.id] = _unused(question.id, taken)
        taken.add(new_ids[question.id])
    return replace(
        domain,
        id=domain_id,
        name=domain.name if domain_id == domain.id else f"{domain.name} ({domain_id.rpartition('-')[2]})",
        questions=tuple(_with_new_ids(question, new_ids) for question in domain.questions),
        spare_questions=tuple(_with_new_ids(question, new_ids) for question in domain.spare_questions),
    )


def _with_new_ids(question: Question, new_ids: dict[str, str]) -> Question:
    """Changes a question's id, and the ids of the others that it refers to. One asked before stays in its cluster."""

    def new(old: str | None) -> str | None:
        return old and new_ids.get(old, old)

    return replace(
        question,
        id=new_ids[question.id],
        copy_of=new(question.copy_of),
        retries=new(question.retries),
        cluster=question.cluster if question.repeats else new(question.cluster),
    )


def _unused(name: str, taken: Collection[str]) -> str:
    return next(f"{name}-{n}" for n in count(2) if f"{name}-{n}" not in taken) if name in taken else name
