"""Several runs as one, each domain keeping its own grades."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from itertools import count

from botwell.record import DEFAULT_MARGIN, Call, Contestant, Domain, Key, Question, Run, Settings


def merge(runs: Sequence[Run]) -> Run:
    """Contestants are matched by name. A domain or a question whose id is taken gets a number after it."""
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
    new_ids[""] = ""  # for work that is about no one question
    for call in second.calls:
        if call.key.question in new_ids:
            cites = {number: new_ids.get(question, question) for number, question in call.cites.items()}
            calls[replace(call, key=_moved(call.key, new_ids), cites=cites)] = None
    jobs = (_moved(job, new_ids) for job in b.other_jobs if job.question in new_ids)
    models = {model.name: model for model in a.models + b.models}
    contestants = {each.name: each for each in a.contestants + b.contestants}
    contestants |= {each.name: each for each in a.contestants + b.contestants if each.model}
    setup = replace(
        a,
        models=tuple(models.values()),
        contestants=tuple(contestants.values()),
        graders=tuple(dict.fromkeys(a.graders + b.graders)),
        domains=tuple(domains),
        assignments=a.assignments
        | {new_ids[q]: answers for q, answers in b.assignments.items() if q in new_ids},
        settings=_settings(a.settings, b.settings),
        audits={},
        left_out={
            name: why for name, why in (a.left_out | b.left_out).items() if name not in models | contestants
        },
        stopped=a.stopped or b.stopped,
        rounds=a.rounds + tuple(each for each in b.rounds if each not in a.rounds),
        other_jobs=tuple(dict.fromkeys((*a.other_jobs, *jobs))),
    )
    return Run(setup, tuple(_under(contestants.get(call.key.author), call) for call in calls))


def _moved(key: Key, new_ids: dict[str, str]) -> Key:
    return replace(key, question=new_ids[key.question])


def _under(contestant: Contestant | None, call: Call) -> Call:
    """One name may be a model's in one run and a file's in another, but its answers are found by one key."""
    if contestant and call.key.kind == "essay":
        return replace(call, key=contestant.answer_key(call.key.question))
    return call


def _settings(a: Settings, b: Settings) -> Settings:
    """A race is judged leniently for what it never asked, so the whole is one only if both are."""
    return replace(
        a if (a.quotient, a.weights) == (b.quotient, b.weights) else Settings(),
        policy=a.policy if a.policy == b.policy else Settings().policy,
        baseline=a.baseline or b.baseline,
        margin=min({a.margin, b.margin} - {DEFAULT_MARGIN}, default=DEFAULT_MARGIN),
    )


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
