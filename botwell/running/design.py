"""Who grades what: equal loads, pairs that meet about equally often, and each question's essays connected."""

import math
import random
from collections import Counter
from collections.abc import Collection, Sequence

from botwell.errors import InputError
from botwell.record import Assignments
from botwell.wording import listed

_AUDITED_ESSAYS = 2

_Panels = dict[str, list[str]]  # author: its essay's graders


def check_design(authors: Sequence[str], graders: Sequence[str], per_essay: int | None) -> None:
    if ungraded := [author for author in authors if set(graders) <= {author}]:
        raise InputError(f"No one but itself would grade {listed(ungraded)}. Name another judge.")
    if per_essay == 1 and any(len(set(graders) - {author}) > 1 for author in authors):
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
    per_essay: int | None,
    self_grading: bool,
    seed: int,
    absent: Collection[str] = (),
) -> Assignments:
    """Only ever extends `existing`. An essay that has an absent grader gets another as well."""
    design = _Design(
        existing, [name for name in graders if name not in absent], per_essay or len(graders), seed
    )
    present = [author for author in authors if author not in absent]
    assignments = {}
    for question in questions:
        before = existing.get(question, {})
        panels = {author: list(before.get(author, ())) for author in authors}
        if not before and set(present) == set(design.graders):
            design.deal_round_the_table(panels)
        else:
            design.top_up(panels, present)
            newcomers = [author for author in present if before and author not in before]
            design.give_share(panels, [name for name in newcomers if name in design.graders])
        for author in present:
            if self_grading and author not in panels[author]:
                panels[author].append(author)
        assignments[question] = {author: tuple(panel) for author, panel in panels.items()}
    return assignments


class _Design:
    def __init__(self, existing: Assignments, graders: list[str], per_essay: int, seed: int) -> None:
        self._chance = random.Random(f"{seed} {len(existing)}")
        self.graders = random.Random(seed).sample(
            sorted(graders), len(graders)
        )  # their seats at a round table
        self._seat = {name: seat for seat, name in enumerate(self.graders)}
        self._per_essay = per_essay
        self._loads: Counter[str] = Counter()
        self._meetings: Counter[tuple[str, str]] = Counter()
        self._distances: Counter[int] = Counter()  # how often graders sat that many seats after the author
        for essays in existing.values():
            for author, panel in essays.items():
                for grader in set(panel) - {author}:
                    self._count(author, grader)

    def deal_round_the_table(self, panels: _Panels) -> None:
        """Each essay goes to those a few fixed distances from its author, so every round is exactly even."""
        seats = len(self.graders)
        order = sorted(self._chance.sample(range(1, seats), seats - 1), key=self._distances.__getitem__)
        # Two distances link all the seats if their difference shares no factor with the number of seats.
        linking = [distance for distance in order[1:] if math.gcd(distance - order[0], seats) == 1]
        for distance in list(dict.fromkeys(order[:1] + linking[:1] + order))[: self._per_essay]:
            for seat, author in enumerate(self.graders):
                self._add(panels, author, self.graders[(seat + distance) % seats])

    def top_up(self, panels: _Panels, authors: list[str]) -> None:
        """The least burdened graders fill each essay's panel."""
        at_work = {grader for author, panel in panels.items() for grader in panel if grader != author}
        for author in authors:
            panel = panels[author]
            wanted = self._per_essay - sum(grader in self._seat and grader != author for grader in panel)
            if wanted <= 0:
                continue
            free = [grader for grader in self.graders if grader != author and grader not in panel]
            free.sort(
                key=lambda name: (self._loads[name], self._meetings[author, name], self._chance.random())
            )
            # A grader who already has an essay of this question links the new one to the rest.
            link = [] if panel else [grader for grader in free if grader in at_work][:1]
            for grader in list(dict.fromkeys(link + free))[:wanted]:
                self._add(panels, author, grader)
                at_work.add(grader)

    def give_share(self, panels: _Panels, newcomers: list[str]) -> None:
        """A model that joins later grades as many essays as the others did, on top of their graders."""
        for grader in newcomers:
            has = sum(grader in panel for panel in panels.values())
            free = [author for author, panel in panels.items() if author != grader and grader not in panel]
            free.sort(
                key=lambda name: (len(panels[name]), self._meetings[name, grader], self._chance.random())
            )
            for author in free[: max(0, self._per_essay - has)]:
                self._add(panels, author, grader)

    def _add(self, panels: _Panels, author: str, grader: str) -> None:
        panels[author].append(grader)
        self._count(author, grader)

    def _count(self, author: str, grader: str) -> None:
        self._loads[grader] += 1
        self._meetings[author, grader] += 1
        if author in self._seat and grader in self._seat:
            self._distances[(self._seat[grader] - self._seat[author]) % len(self._seat)] += 1


def pick_audits(
    existing: dict[str, tuple[tuple[str, str], ...]], assignments: Assignments, graders: Sequence[str]
) -> dict[str, tuple[tuple[str, str], ...]]:
    """For each grader, the first essays of others that it is to grade, since it needs their real grades too."""
    audits = {}
    for grader in graders:
        picked = dict.fromkeys(existing.get(grader, ()))
        for question, essays in assignments.items():
            turns = [(panel.index(grader), author) for author, panel in essays.items() if grader in panel]
            picked |= dict.fromkeys((question, author) for _, author in sorted(turns) if author != grader)
            if len(picked) >= _AUDITED_ESSAYS:
                break
        audits[grader] = tuple(picked)[:_AUDITED_ESSAYS]
    return audits
