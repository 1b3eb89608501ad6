"""Who grades what: equal loads, pairs that meet about equally often, and each question's essays connected."""

import math
import random
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from botwell.errors import InputError
from botwell.record import Assignments
from botwell.wording import listed

_AUDITED_ANSWERS = 2
_LINKING_ROUNDS = 2  # the fewest graders an essay that can connect a question

_Panels = dict[str, list[str]]  # author: its essay's graders


def check_design(authors: Sequence[str], graders: Sequence[str], per_answer: int | None) -> None:
    if ungraded := [author for author in authors if set(graders) <= {author}]:
        raise InputError(f"No one but itself would grade {listed(ungraded)}. Name another judge.")
    if per_answer == 1 and any(len(set(graders) - {author}) > 1 for author in authors):
        raise InputError(
            "With --graders 1, an essay's quality cannot be told from its grader's severity. "
            "Use --graders 2 or more, or one judge for all."
        )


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
) -> Assignments:
    """Only ever extends `existing`. An essay that has an absent grader gets another as well."""
    design = _Design(
        existing, [name for name in graders if name not in absent], per_answer or len(graders), seed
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
        if is_new and set(present) == set(design.graders):
            design.deal_round_the_table(panels)
        else:
            design.top_up(panels, present)
            # An absent author may have written its essay, but nothing may depend on that.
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

    def deal_round_the_table(self, panels: _Panels) -> None:
        """Each essay goes to those a few fixed distances from its author, so every round is exactly even."""
        seats = len(self.graders)
        order = sorted(self._chance.sample(range(1, seats), seats - 1), key=self._distances.__getitem__)
        # Two distances link all the seats if their difference shares no factor with the number of seats.
        linking = [distance for distance in order[1:] if math.gcd(distance - order[0], seats) == 1]
        for distance in list(dict.fromkeys(order[:1] + linking[:1] + order))[: self._per_answer]:
            for seat, author in enumerate(self.graders):
                self._add(panels, author, self.graders[(seat + distance) % seats])

    def top_up(self, panels: _Panels, authors: list[str]) -> None:
        """Fills the essays' panels a round at a time, since a tight budget pays for the early rounds only."""
        peers = {a: [name for name in panels[a] if name != a and name in self._seat] for a in authors}
        components = _components(peers.values())
        dealt = []
        for turn in range(min(self._per_answer, len(self.graders))):
            for author in self._chance.sample(authors, len(authors)):
                own = peers[author]
                if len(own) != turn or not (free := self._free(author, own)):
                    continue
                linking = [
                    name for name in free if own and name in components and name not in components[own[0]]
                ]
                own.append(self._least_burdened(linking or free, author, turn))
                self._count(author, own[-1], turn)
                _join(components, [own[0], own[-1]])
                dealt.append((author, turn))
        for author, turn in reversed(dealt):
            self._relieve(peers, author, turn)
        for author, turn in dealt:
            panels[author].append(peers[author][turn])

    def _relieve(self, peers: _Panels, author: str, turn: int) -> None:
        """Hands a review to a grader with less to do, since the last essays of a round had little choice."""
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
        """A model that joins later grades as many essays as the others did, on top of their graders."""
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
    components = _components(panel[:rounds] for panel in panels.values())
    return all(len(component) == len(components) for component in components.values())


def _components(panels: Iterable[list[str]]) -> dict[str, set[str]]:
    """For each grader, those that a chain of shared essays links it to."""
    components: dict[str, set[str]] = {}
    for panel in panels:
        _join(components, panel)
    return components


def _join(components: dict[str, set[str]], graders: list[str]) -> None:
    if graders and not components.get(graders[0], set()).issuperset(graders):
        component = set(graders).union(*(components.get(name, ()) for name in graders))
        components |= dict.fromkeys(component, component)


def pick_audits(
    existing: dict[str, tuple[tuple[str, str], ...]], assignments: Assignments, graders: Sequence[str]
) -> dict[str, tuple[tuple[str, str], ...]]:
    """For each grader, the first essays of others that it is to grade, since it needs their real grades too."""
    audits = {}
    for grader in graders:
        picked = list(existing.get(grader, ()))
        spare: list[tuple[str, str]] = []  # of authors already picked, since two styles test more than one
        for question, answers in assignments.items():
            if len(picked) >= _AUDITED_ANSWERS:
                break
            turns = [(panel.index(grader), author) for author, panel in answers.items() if grader in panel]
            for _, author in sorted(turns):
                if author != grader:
                    (spare if any(author == name for _, name in picked) else picked).append(
                        (question, author)
                    )
        audits[grader] = tuple(dict.fromkeys(picked + spare))[:_AUDITED_ANSWERS]
    return audits
