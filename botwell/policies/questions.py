"""The questions that a race has yet to ask: the user's in a fair order, or those that its models write."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace

from botwell.jobs.kinds.questions import QUESTIONS_A_CALL, is_near_duplicate, written_prompts
from botwell.ordering import in_turn
from botwell.record import Domain, Job, Message, Question, Run, Setup
from botwell.record.ledger import Ledger

_MOST_WRITTEN = 100  # where the user sets no limit, and the models may cost nothing
_WRITERS_AT_LEAST = 3
_TRIES_A_PROMPT = 3  # writers that yield little or nothing are not asked for ever


def in_racing_order(domain: Domain, seed: int) -> Domain:
    """Shuffled, and spread so that any first few have each category in about its share."""
    chance, groups = random.Random(seed), dict[str | None, list[Question]]()
    for question in chance.sample(domain.spare_questions, len(domain.spare_questions)):
        groups.setdefault(question.category, []).append(question)
    places = {
        q.id: (number / len(group), chance.random())
        for group in groups.values()
        for number, q in enumerate(group)
    }
    return replace(domain, spare_questions=tuple(sorted(domain.spare_questions, key=lambda q: places[q.id])))


def at_hand(setup: Setup) -> list[Question]:
    """Those not yet asked, with the domains taking turns."""
    most = setup.settings.most_questions
    return in_turn(d.spare_questions[: most and max(0, most - len(d.questions))] for d in setup.domains)


def still_to_come(setup: Setup) -> int:
    """How many more the race could ask, counting those that may yet be written."""
    return max(len(at_hand(setup)), _most_written(setup) - len(setup.assignments) if _may_write(setup) else 0)


def with_asked(setup: Setup, questions: Sequence[Question]) -> Setup:
    ids = {question.id for question in questions}
    return _with_split(setup, ids | {q.id for domain in setup.domains for q in domain.questions})


def without_unassigned(setup: Setup) -> Setup:
    """A question that nobody is to answer goes back among the spare ones."""
    return _with_split(setup, set(setup.assignments))


def with_writing(setup: Setup, wanted: int, writers: Sequence[str]) -> Setup:
    """Assigns enough writing that this many questions should be at hand."""
    lacking = min(wanted, still_to_come(setup)) - len(at_hand(setup))
    if lacking <= 0 or not writers or not _may_write(setup):
        return setup
    made = len(setup.jobs_of("write"))
    calls = max(math.ceil(1.2 * lacking / QUESTIONS_A_CALL), 1 if made else _WRITERS_AT_LEAST)
    jobs = [Job("write", writers[part % len(writers)], part=part) for part in range(made, made + calls)]
    return setup.with_jobs(jobs)


def with_written(run: Run) -> Setup:
    """Takes in what the models have written, less what is unusable or has been had before."""
    setup, ledger = run.setup, Ledger(run.calls)
    if not setup.settings.writes_questions:
        return setup
    domain, *others = setup.domains
    replies = filter(None, map(ledger.reply, setup.jobs_of("write")))
    batches = [
        [(reply.key.model, text) for text in written_prompts(reply.text or "", reply.cut_off)]
        for reply in replies
    ]
    for part, batch in enumerate(batches):  # each goes from easy to hard, and so would the race
        random.Random(f"{setup.settings.seed} {part}").shuffle(batch)
    known = list(domain.all_questions)
    for writer, text in in_turn(batches):
        if not is_near_duplicate(text, (question.text for question in known)):
            known.append(Question(f"q{len(known) + 1}", (Message("user", text),), written_by=writer))
    return replace(
        setup, domains=(replace(domain, spare_questions=tuple(known[len(domain.questions) :])), *others)
    )


def _most_written(setup: Setup) -> int:
    return setup.settings.most_questions or _MOST_WRITTEN


def _may_write(setup: Setup) -> bool:
    had = len(setup.domains[0].all_questions)
    tries = (len(setup.jobs_of("write")) - 2 * _WRITERS_AT_LEAST) * QUESTIONS_A_CALL
    return setup.settings.writes_questions and tries < _TRIES_A_PROMPT * had


def _with_split(setup: Setup, asked: set[str]) -> Setup:
    domains = tuple(
        replace(
            domain,
            questions=tuple(q for q in domain.all_questions if q.id in asked),
            spare_questions=tuple(q for q in domain.all_questions if q.id not in asked),
        )
        for domain in setup.domains
    )
    return replace(setup, domains=domains)
