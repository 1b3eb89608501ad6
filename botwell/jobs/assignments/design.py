"""The design of who grades what: even loads, and each question's answers connected through their graders."""

import math
import random
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from botwell.record import Assignments

_LINKING_ROUNDS = 2  # the fewest graders an answer that can connect a question

_Panels = dict[str, list[str]]  # author: its answer's graders


def assign(
    existing: Assignments,
    questions: Sequence[str],
    authors: Sequence[str],
    graders: Sequence[str],
    *,
    per_answer: int | None,
    self_grading: bool,
    seed: int,
    absent: Collection[str] = (),
    shared: bool = False,
) -> Assignments:
    """Only ever extends `existing`. An answer that has an absent grader gets another as well.

    Answers are compared within their question, so they share its graders, whose severity then cancels.
    Where there are too few questions to give every grader a turn, graders are spread over the answers instead,
    unless they must be `shared`.
    """
    design = _Design(
        existing, [name for name in graders if name not in absent], per_answer or len(graders), seed
    )
    shares_graders = shared or bool(
        per_answer and per_answer < len(design.graders) <= per_answer * len(questions)
    )
    present = [author for author in authors if author not in absent]
    work = {
        question: {author: list(panel) for author, panel in existing.get(question, {}).items()}
        for question in questions
    }
    # Shares come first: with no load yet, models that join together would grade only each other.
    for panels in work.values():
        design.give_share(panels, [name for name in present if name in design.graders and name not in panels])
    for panels in work.values():
        is_new = not panels
        panels |= {author: [] for author in authors if author not in panels}
        if shares_graders:
            design.share(panels, [author for author in authors if author not in absent or panels[author]])
        elif is_new and set(present) == set(design.graders):
            design.deal_round_the_table(panels)
        else:
            design.top_up(panels, present)
            # An absent author may have written its answer, but nothing may depend on that.
            design.top_up(panels, [author for author in authors if author in absent and panels[author]])
        for author in present:
            if self_grading and author not in panels[author]:
                panels[author].append(author)
    return existing | {
        question: {author: tuple(panel) for author, panel in panels.items()}
        for question, panels in work.items()
    }


class _Design:
    def __init__(self, existing: Assignments, graders: list[str], per_answer: int, seed: int) -> None:
        self._chance = random.Random(f"{seed} {len(existing)}")
        # Their seats at a round table.
        self.graders = random.Random(seed).sample(sorted(graders), len(graders))
        self._seat = {name: seat for seat, name in enumerate(self.graders)}
        self._per_answer = per_answer
        self._loads: Counter[str] = Counter()
        self._turns: Counter[tuple[int, str]] = Counter()  # how often a grader came first, second...
        self._meetings: Counter[tuple[str, str]] = Counter()
        self._distances: Counter[int] = Counter()  # how often graders sat that many seats after the author
        for answers in existing.values():
            for author, panel in answers.items():
                for turn, grader in enumerate(name for name in panel if name != author):
                    self._count(author, grader, turn)

    def share(self, panels: _Panels, authors: list[str]) -> None:
        """Each answer takes the first of one line of graders, passing over its own author."""
        here = Counter(name for author, panel in panels.items() for name in panel if name != author)
        line = sorted(
            self._chance.sample(self.graders, len(self.graders)),
            key=lambda name: (-here[name], self._loads[name]),
        )
        line[: self._per_answer] = sorted(line[: self._per_answer], key=lambda name: self._turns[0, name])
        for author in authors:
            wanted = self._per_answer - sum(name != author and name in self._seat for name in panels[author])
            for name in [name for name in line if name not in (author, *panels[author])][: max(0, wanted)]:
                self._add(panels, author, name)

    def deal_round_the_table(self, panels: _Panels) -> None:
        """Each answer goes to those a few fixed distances from its author, so every round is exactly even."""
        seats = len(self.graders)
        order = sorted(self._chance.sample(range(1, seats), seats - 1), key=self._distances.__getitem__)
        # Two distances link all the seats if their difference shares no factor with the number of seats.
        linking = [distance for distance in order[1:] if math.gcd(distance - order[0], seats) == 1]
        for distance in list(dict.fromkeys(order[:1] + linking[:1] + order))[: self._per_answer]:
            for seat, author in enumerate(self.graders):
                self._add(panels, author, self.graders[(seat + distance) % seats])

    def top_up(self, panels: _Panels, authors: list[str]) -> None:
        """Fills the answers' panels a round at a time, since a tight budget pays for the early rounds only."""
        peers = {a: [name for name in panels[a] if name != a and name in self._seat] for a in authors}
        is_sparse = self._per_answer < len(self.graders)  # else all are linked in the end
        components = _components(peers.values()) if is_sparse else None
        dealt = []
        for turn in range(min(self._per_answer, len(self.graders))):
            for author in self._chance.sample(authors, len(authors)):
                own = peers[author]
                if len(own) != turn or not (free := self._free(author, own)):
                    continue
                linking = [
                    name
                    for name in free
                    if own and components and name in components and not components.connected(name, own[0])
                ]
                own.append(self._least_burdened(linking or free, author, turn))
                self._count(author, own[-1], turn)
                if components is not None:
                    _join(components, own)
                dealt.append((author, turn))
        for author, turn in reversed(dealt) if is_sparse else ():
            self._relieve(peers, author, turn)
        for author, turn in dealt:
            panels[author].append(peers[author][turn])

    def _relieve(self, peers: _Panels, author: str, turn: int) -> None:
        """Hands a review to a grader with less to do, since the last answers of a round had little choice."""
        own, busy = peers[author], peers[author][turn]
        idle = [name for name in self._free(author, own) if self._loads[name] < self._loads[busy] - 1]
        for name in sorted(idle, key=self._loads.__getitem__):
            own[turn] = name
            if _is_linked(peers) and (turn >= _LINKING_ROUNDS or _is_linked(peers, _LINKING_ROUNDS)):
                self._count(author, busy, turn, -1)
                self._count(author, name, turn)
                return
        own[turn] = busy

    def _free(self, author: str, panel: list[str]) -> list[str]:
        taken = {author, *panel}
        return [name for name in self.graders if name not in taken]

    def _least_burdened(self, graders: list[str], author: str, turn: int) -> str:
        if self._per_answer < len(self.graders):  # else the loads are fixed, and only the order is open
            least = min(self._loads[name] for name in graders)
            graders = [name for name in graders if self._loads[name] == least]
            return min(graders, key=lambda name: self._turns[turn, name] + self._meetings[author, name])
        return min(graders, key=lambda name: self._turns[turn, name])

    def give_share(self, panels: _Panels, newcomers: list[str]) -> None:
        """A model that joins later grades as many answers as the others did, on top of their graders."""
        for grader in newcomers:
            free = [author for author, panel in panels.items() if grader not in panel]
            free.sort(
                key=lambda name: (len(panels[name]), self._meetings[name, grader], self._chance.random())
            )
            for author in free[: self._per_answer]:
                self._add(panels, author, grader)

    def _add(self, panels: _Panels, author: str, grader: str) -> None:
        self._count(author, grader, len(panels[author]))
        panels[author].append(grader)

    def _count(self, author: str, grader: str, turn: int, change: int = 1) -> None:
        self._loads[grader] += change
        self._turns[turn, grader] += change
        self._meetings[author, grader] += change
        if author in self._seat and grader in self._seat:
            self._distances[(self._seat[grader] - self._seat[author]) % len(self._seat)] += change


def _is_linked(panels: _Panels, rounds: int | None = None) -> bool:
    return bool(_components(panel[:rounds] for panel in panels.values()).n_subsets <= 1)


def _components(panels: Iterable[list[str]]) -> Any:
    """The sets of graders that chains of shared answers link."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to load, and most runs do without it

    components = DisjointSet()
    for panel in panels:
        _join(components, panel)
    return components


def _join(components: Any, graders: list[str]) -> None:
    for name in graders:
        components.add(name)
        components.merge(graders[0], name)
