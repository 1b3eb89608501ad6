"""Splits a run's questions into a working half and a held-out half, with no conversation in both."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from botwell.errors import InputError
from botwell.ordering import across_clusters
from botwell.record import Question, Search, Setup
from botwell.wording import counted, grouped

_FEWEST_QUESTIONS, _FEWEST_CLUSTERS = 40, 20
# A user's text of fewer characters may be a greeting that opens any conversation, so it does not identify one.
_SHORTEST_SPECIFIC = 30


def fingerprint(question: Question) -> str:
    """Identifies a question in any file and under any id."""
    content = "\0".join([question.text, *(attachment.digest for attachment in question.attachments)])
    return hashlib.sha256(content.encode(errors="replace")).hexdigest()


def with_split(setup: Setup) -> Setup:
    """Splits the clusters into two working folds and a held-out half.

    They are ordered by a hash of their text and the seed, so the order of the file plays no part.
    """

    def place(question: Question) -> bytes:
        return hashlib.sha256(f"{setup.settings.seed or 0} {fingerprint(question)}".encode()).digest()

    def ids(part: list[list[Question]]) -> tuple[str, ...]:
        return tuple(question.id for question in across_clusters(q for cluster in part for q in cluster))

    (domain,) = setup.domains
    questions = _clustered(domain.questions)
    clusters = list(grouped((q.cluster or (q.id,), q) for q in sorted(questions, key=place)).values())
    distinct = len({question.content for question in questions})
    if distinct < _FEWEST_QUESTIONS or len(clusters) < _FEWEST_CLUSTERS:
        groups = f" in {counted(len(clusters), 'conversation')}" if len(clusters) < distinct else ""
        raise InputError(
            f"A proof needs at least {_FEWEST_QUESTIONS} different questions, from at least {_FEWEST_CLUSTERS} "
            f"conversations, and there are {distinct}{groups}. Add more to --prompts: 100 is a good number."
        )
    working, held_out = clusters[: len(clusters) // 2], clusters[len(clusters) // 2 :]
    search = Search((ids(working[::2]), ids(working[1::2])), ids(held_out))
    return replace(setup, domains=(replace(domain, questions=questions),), search=search)


def _clustered(questions: Sequence[Question]) -> tuple[Question, ...]:
    """Puts copies of a question into one cluster, and likewise the requests that a log holds for one chat.

    In such a log, each later request begins with all the messages of an earlier one.
    """
    from scipy.cluster.hierarchy import DisjointSet  # It is slow to load.

    def prefix_hashes(question: Question) -> list[int]:
        return list(accumulate(question.messages, lambda before, message: hash((before, message)), initial=0))

    def is_specific(question: Question) -> bool:
        return sum(len(m.text) for m in question.messages if m.role == "user") >= _SHORTEST_SPECIFIC

    joined, first = DisjointSet(question.id for question in questions), dict[object, str]()
    by_hash = {prefix_hashes(question)[-1]: question.id for question in questions if is_specific(question)}
    for question in questions:
        twin = first.setdefault(question.cluster or question.content, question.id)
        earlier = (by_hash[prefix] for prefix in prefix_hashes(question) if prefix in by_hash)
        for other in (twin, *earlier):
            joined.merge(question.id, other)
    return tuple(replace(q, cluster=joined[q.id]) if len(joined.subset(q.id)) > 1 else q for q in questions)
