"""Which of OpenRouter's hosts gave a contestant's answers. Hosts of one model differ in quality."""

from collections import Counter
from collections.abc import Iterable

from botwell.analysis.collect import Answer
from botwell.record import Setup
from botwell.wording import grouped


def replies_by_host(answers: Iterable[Answer]) -> dict[str, Counter[str]]:
    replies = ((answer.author, reply) for answer in answers for reply in answer.replies)
    hosts = grouped(
        (author, reply.host) for author, reply in replies if reply.host and reply.is_contestants_reply
    )
    return {author: Counter(names) for author, names in hosts.items()}


def host_changes(setup: Setup, hosts: dict[str, Counter[str]]) -> dict[str, tuple[str, list[str]]]:
    """For each model that other hosts have served today, gives its earlier answers' usual host, and those others."""
    writers, changes = {contestant.name: contestant.writer for contestant in setup.contestants}, {}
    for old, new in setup.previous.items():
        if old in hosts and writers[old] == writers[new]:
            ((usual, _),) = hosts[old].most_common(1)
            if others := [host for host in hosts.get(new, ()) if host != usual]:
                changes[new] = usual, others
    return changes
