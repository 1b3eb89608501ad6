"""The questions that a race has yet to ask: the user's in a fair order, or those that its models write."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from botwell.jobs.context import Context
from botwell.jobs.kinds.questions import (
    QUESTIONS_A_CALL,
    SeenTexts,
    document_for,
    facts_sheet,
    is_usable,
    written_prompts,
)
from botwell.jobs.plan import Plan
from botwell.ordering import across_clusters, in_turn
from botwell.policies.extras import WRITERS, allowance_left
from botwell.record import Domain, Job, Message, Question, Run, Setup
from botwell.record.ledger import Ledger
from botwell.scheduler.forecast import worst_case
from botwell.wording import grouped

_MOST_WRITTEN = 100  # This holds where the user sets no limit, since the models may cost nothing.
# Writers that yield little or nothing are not asked for ever.
_FIRST_CALLS, _TRIES_PER_QUESTION = 6, 3


def in_racing_order(domain: Domain, seed: int) -> Domain:
    """Shuffles the questions so that any first few have each category in its share, and no conversation twice.

    A question's copies come last, since they count as one with it.
    """
    chance, questions = random.Random(seed), domain.spare_questions
    groups = grouped((question.category, question) for question in chance.sample(questions, len(questions)))
    # Each category's questions are spaced evenly between 0 and 1, and ties are broken at random.
    places = {
        q.id: (number / len(group), chance.random())
        for group in groups.values()
        for number, q in enumerate(group)
    }
    spread = sorted(questions, key=lambda q: places[q.id])
    copies = grouped((question.content, question) for question in spread).values()
    layers = (across_clusters(filter(None, layer)) for layer in zip_longest(*copies))
    return replace(domain, spare_questions=tuple(chain.from_iterable(layers)))


def unasked_questions(setup: Setup) -> list[Question]:
    """Returns the questions not yet asked, with the domains taking turns."""
    most = setup.settings.most_questions
    return in_turn(
        [q for q in d.spare_questions if not q.copy_of][: max(0, most - len(d.originals)) if most else most]
        for d in setup.domains
    )


def questions_left(setup: Setup) -> int:
    """Returns how many more the race could ask, counting those that may yet be written."""
    writable = (setup.settings.most_questions or _MOST_WRITTEN) - setup.question_count
    return max(len(unasked_questions(setup)), writable if _may_write(setup) else 0)


def with_asked(setup: Setup, questions: Sequence[Question]) -> Setup:
    ids = {question.id for question in questions}
    return _with_split(setup, ids | {q.id for domain in setup.domains for q in domain.questions})


def without_unassigned(setup: Setup) -> Setup:
    """Puts each question that nobody is to answer back among the spare ones."""
    return _with_split(setup, set(setup.assignments))


def with_writing_jobs(run: Run, wanted: int, strongest: Sequence[str]) -> Setup:
    """Has questions written until `wanted` are waiting to be asked. A sheet of facts comes first, if one is due."""
    setup = run.setup
    lacking = min(wanted, questions_left(setup)) - len(unasked_questions(setup))
    if lacking <= 0 or not _may_write(setup):
        return setup
    plan, made = Plan(setup, Ledger(run.calls)), len(setup.jobs_of("write"))
    money = allowance_left(run, plan)
    kinds = ("document", "write") if facts_sheet(plan).needs_documents else ("write",)
    # The writers are the strongest models for which the money would cover a call each.
    costs = {name: sum(worst_case(plan, Job(kind, name, part=made)) for kind in kinds) for name in strongest}
    writers = [name for name in strongest if WRITERS * costs[name] <= max(money, 0)][:WRITERS]
    if not writers:
        return setup
    if setup.settings.role and not setup.jobs_of("facts"):
        return setup.with_jobs([Job("facts", writers[0])])
    # A fifth more is asked for, since some of what the models write is dropped.
    calls = max(math.ceil(1.2 * lacking / QUESTIONS_A_CALL), 1 if made else WRITERS)
    jobs = []
    for part in range(made, made + calls):
        writer = writers[part % len(writers)]
        if costs[writer] and costs[writer] > money:
            break
        money -= costs[writer]
        jobs += [Job(kind, writer, part=part) for kind in kinds]
    return setup.with_jobs(jobs)


def with_written_questions(run: Run) -> Setup:
    """Adds the questions that the models have written, without duplicates and unusable ones."""
    setup = run.setup
    if not setup.settings.writes_questions:
        return setup
    (domain, *others), context = setup.domains, Context(setup, Ledger(run.calls))
    batches = [_written_by(job, context) for job in setup.jobs_of("write")]
    known, seen = {q.messages: q for q in domain.all_questions if not q.copy_of}, SeenTexts()
    # Those that were taken in before come first, so that they keep their ids.
    written = sorted(in_turn(batches), key=lambda pair: pair[1].messages not in known)
    for text, question in written:
        if is_usable(text) and seen.add(text):
            known.setdefault(question.messages, replace(question, id=f"q{len(known) + 1}"))
    spare = (
        *list(known.values())[len(domain.originals) :],
        *(q for q in domain.spare_questions if q.copy_of),
    )
    domain = replace(domain, spare_questions=spare, dropped_questions=len(written) - len(known))
    return replace(setup, domains=(domain, *others))


def _written_by(job: Job, context: Context) -> list[tuple[str, Question]]:
    """Returns each prompt that a job wrote, beside the question that it makes with the facts and the document."""
    reply = context.ledger.reply(job.key())
    sheet, document = facts_sheet(context).text, document_for(context, job)
    prompts = written_prompts(reply.text or "", reply.cut_off) if reply else []
    # Models write them in order, from easy to hard.
    random.Random(f"{context.setup.settings.seed} {job.part}").shuffle(prompts)
    lead = (Message("system", sheet),) if sheet else ()
    return [
        (text, Question("", (*lead, Message("user", f"{text}\n\n{document}".strip())), written_by=job.model))
        for text in prompts
    ]


def _may_write(setup: Setup) -> bool:
    """Says whether models write the questions, and have yielded enough so far to be asked for more."""
    usable = sum(not question.copy_of for question in setup.domains[0].all_questions)
    tries = (len(setup.jobs_of("write")) - _FIRST_CALLS) * QUESTIONS_A_CALL
    return setup.settings.writes_questions and tries < _TRIES_PER_QUESTION * usable


def _with_split(setup: Setup, asked: set[str]) -> Setup:
    """Makes these the questions that are asked, and all others the spare ones."""
    domains = tuple(
        replace(
            domain,
            questions=tuple(q for q in domain.all_questions if q.id in asked),
            spare_questions=tuple(q for q in domain.all_questions if q.id not in asked),
        )
        for domain in setup.domains
    )
    return replace(setup, domains=domains)
