"""Who takes part in the next round of a race: those who could still be its answer, and their graders."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from botwell.grading.letters import points
from botwell.policies.base import Progress
from botwell.policies.extras import strongest_first
from botwell.policies.questions import still_to_come
from botwell.policies.round_budget import ENOUGH_ANSWERS, RoundBudget
from botwell.policies.unfinished import failing_graders, user_is_failing
from botwell.record import Contestant, Run, Setup
from botwell.record.rounds import Departure

if TYPE_CHECKING:
    from botwell.analysis.recommendation import Recommendation
    from botwell.analysis.results import Results

_NO_CHANCE = 0.03
# A race looks several times, so it asks more than the 95% and 80% that reports do: of the leader's being the best,
# and of the choice's being within the margin.
_SURE, _SURELY_CLOSE = 0.99, 0.95
_FINALISTS = 3


class Lineup:
    """Describes the first round, in which everyone takes part who has not failed."""

    def __init__(self, run: Run, progress: Progress) -> None:
        self.run, self.setup = run, run.setup
        self.budget = RoundBudget(run, progress.durations)
        self.given_up = progress.failed
        self.failed = progress.failed | failing_graders(run)

    @cached_property
    def out(self) -> dict[str, Departure]:
        """Says why, for each contestant that cannot go on, however well it scores."""
        return {c.name: "failed" for c in self.setup.contestants if c.model in self.given_up}

    @cached_property
    def able(self) -> list[Contestant]:
        return [contestant for contestant in self.setup.contestants if contestant.name not in self.out]

    @cached_property
    def contenders(self) -> list[Contestant]:
        return self.able

    @cached_property
    def graders(self) -> tuple[str, ...]:
        return self.budget.graders(self.failed)

    @cached_property
    def strongest(self) -> list[str]:
        return strongest_first(self.setup, self.failed)

    @cached_property
    def round_size(self) -> int:
        return self.budget.round_size(self.contenders, self.graders)


class RankedLineup(Lineup):
    """Describes a later round. Its field is chosen afresh from all the grades, so whoever has left can come back."""

    @cached_property
    def results(self) -> "Results":
        from botwell.analysis.results import (
            analyse,
        )  # It is slow to load, and not needed before the first call.

        return analyse(self.run)

    @cached_property
    def ranked(self) -> list[str]:
        return [row.model for row in self.results.ranking.standings]

    @cached_property
    def has_no_user(self) -> bool:
        return self.setup.settings.user_model in self.given_up or user_is_failing(
            self.budget.plan, self.run.calls
        )

    @cached_property
    def out(self) -> dict[str, Departure]:
        out = super().out
        if self.ranked and not self.has_no_user:
            out.update((name, "failed") for name in self.results.ranking.lacking if name not in self.ranked)
        out.update((name, "over_limit") for name in self._clearly_over)
        return out

    @cached_property
    def _clearly_over(self) -> frozenset[str]:
        return frozenset(name for name, breach in self.results.breaches.items() if breach.is_clear)

    @cached_property
    def _odds(self) -> "Recommendation":
        """Gives the chances among all who may yet be within the limits, where the verdict counts only those who are.

        It goes by the user's ratings as soon as there are any, since the verdict may come to follow them.
        """
        from botwell.analysis.recommendation import recommend

        terms = self.results.terms
        barred = terms.barred.difference(self.results.breaches) | self._clearly_over
        return recommend(self.results.by_ratings.ranking, replace(terms, barred=barred))

    @cached_property
    def _bargains(self) -> list[str]:
        """Lists those that may be good enough, and cost less than any that probably is. The likeliest come first."""
        advice, costs, chances = self.results.by_ratings, self.results.terms.costs, self._odds.chances
        enough = (*advice.good_enough, *list(chances)[:1])
        to_beat = min((costs[name] for name in enough if name in costs), default=0.0)
        within = {
            name: advice.chance_within_margin[name] for name in chances if costs.get(name, to_beat) < to_beat
        }
        return sorted((name for name in within if within[name] >= _NO_CHANCE), key=lambda name: -within[name])

    @property
    def is_decided(self) -> bool:
        """Says whether more questions are unlikely to change the leader, the best value or the recommendation."""
        advice, leader = self.results.by_ratings, self._odds.front_runner or ""
        if advice.action == "none_good_enough":
            return all(row.high is not None and row.high < points("C-") for row in advice.ranking.main_group)
        is_clear = self._odds.chances.get(leader, 0.0) >= _SURE and leader not in self.results.terms.barred
        is_safe = advice.chance_close >= _SURELY_CLOSE or not advice.choice
        return bool(advice.leader) and is_clear and is_safe and not (advice.rival or self._bargains)

    @cached_property
    def choice(self) -> str | None:
        """Returns the contestant that the race would recommend now."""
        choice = self.results.recommendation.choice
        return None if choice in self.out else choice

    @cached_property
    def answered(self) -> Counter[str]:
        answers = self.setup.jobs_of("essay")
        return Counter(job.author for job in answers if job.question not in self.setup.copies)

    @cached_property
    def shortfall(self) -> int:
        """Counts the answers that the choice lacks to be trusted, as far as the race has questions for them."""
        most = min(ENOUGH_ANSWERS, self.setup.question_count + still_to_come(self.setup))
        return max(0, most - self.answered[self.choice]) if self.choice else 0

    @cached_property
    def _wanted(self) -> list[Contestant]:
        """Lists the choice, the baseline, the likeliest best and a few possible best values, the most needed first."""
        able = {contestant.name: contestant for contestant in self.able}
        chances = {name: chance for name, chance in self._odds.chances.items() if name in able}
        if not chances:
            return self.able
        is_ample = self.budget.questions(self.able, self.budget.graders(self.failed)) >= still_to_come(
            self.setup
        )
        places = len(able) if is_ample or newcomers(self.setup) else self.budget.places
        likeliest = [name for place, name in enumerate(chances) if place < 2 or chances[name] >= _NO_CHANCE]
        bargains = [name for name in self._bargains if name in able][: max(1, places // 2)]
        advice = self.results.by_ratings
        names = (self.choice, advice.terms.baseline, *likeliest[:places], advice.best_value, *bargains)
        return [able[name] for name in dict.fromkeys(names) if name and name in able]

    @cached_property
    def graders(self) -> tuple[str, ...]:
        if not self.results.has_graders:
            return ()
        is_final = len(self._wanted) <= _FINALISTS or self.budget.rounds_left == 1
        return self.budget.graders(self.failed, self.results.grader_doubts, self._wanted if is_final else ())

    @property
    def lacks_graders(self) -> bool:
        """Says whether further answers would get no grades that count."""
        is_ungraded = any(set(self.graders) <= {contestant.writer} for contestant in self.contenders)
        return self.results.has_graders and (is_ungraded or bool(self.results.untrusted))

    @property
    def _is_settled(self) -> bool:
        return self.is_decided or len(self.able) < 2

    @cached_property
    def _is_confirming(self) -> bool:
        """Says whether this may be the last round, and so must bring the choice to enough answers."""
        return bool(self.shortfall) and (self.budget.rounds_left == 1 or self._is_settled)

    @cached_property
    def contenders(self) -> list[Contestant]:
        """Returns those wanted. To afford the choice its answers, those with the least chance for their price go."""
        kept, chances = list(self._wanted), self._odds.chances
        while self._is_confirming and kept[2:] and self.budget.in_time(kept, self.graders) < self.shortfall:
            kept.remove(
                min(
                    kept[2:],
                    key=lambda c: chances.get(c.name, 0.0) / (self.budget.price([c], self.graders) or 1),
                )
            )
        if (
            len(kept) == 1 and self.shortfall
        ):  # Its answers need others beside them, so one over a limit stays.
            over = (c for c in self.setup.contestants if self.out.get(c.name) == "over_limit")
            kept += sorted(over, key=lambda c: self.budget.answer_costs[c.name])[:1]
        return [contestant for contestant in self.setup.contestants if contestant in kept]

    @cached_property
    def round_size(self) -> int:
        if not self._is_confirming:
            return super().round_size
        to_confirm = round(min(self.shortfall, self.budget.in_time(self.contenders, self.graders)))
        return max(to_confirm, 1 if self._is_settled else super().round_size)

    @cached_property
    def strongest(self) -> list[str]:
        return strongest_first(self.setup, self.failed, self.ranked)

    @cached_property
    def arrears(self) -> dict[str, list[str]]:
        """Gives the questions that each contender is to catch up on, which cost only its own answers.

        One that fell behind and came back takes new questions while there are any, since a round of its own costs time.
        """
        setup, names = self.setup, {contestant.name for contestant in self.contenders}
        late = {name for past in setup.rounds if past.action == "join" for name in past.names}
        late |= {name for past in setup.rounds for name, why in past.left.items() if why != "behind"}
        if (
            self.choice
            and self._is_confirming
            and self.answered[self.choice] + self.shortfall <= setup.question_count
        ):
            late.add(self.choice)
        due = newcomers(setup) or (late if still_to_come(setup) else names)
        asked = {question: panels for question, panels in setup.assignments.items() if names & panels.keys()}
        lacking = {
            c.name: [q for q in asked if c.name not in asked[q]] for c in self.contenders if c.name in due
        }
        return {name: questions for name, questions in lacking.items() if questions}

    @cached_property
    def affordable(self) -> float:
        """Counts the questions that the money should pay for, for those who would be asked next."""
        catching_up = [contestant for contestant in self.contenders if contestant.name in self.arrears]
        return self.budget.questions(catching_up or self.contenders, self.graders)

    @property
    def staying(self) -> tuple[str, ...]:
        """Lists who is in while no new question is asked: whoever answered the last, and contenders who were in."""
        level, before = [*self.setup.assignments.values()][-1], racing(self.setup)
        return tuple(
            c.name for c in self.able if c.name in level or (c.name in before and c in self.contenders)
        )


def racing(setup: Setup) -> tuple[str, ...]:
    """Returns the contestants that were in the race at its last round."""
    return next((past.contestants for past in reversed(setup.rounds) if past.contestants), ())


def newcomers(setup: Setup) -> set[str]:
    """Returns those who were added to a finished race, until it has ended again. It pays for no one else meanwhile."""
    names: set[str] = set()
    for past in reversed(setup.rounds):
        if past.action == "end":
            return names
        if past.action in ("ask", "extend"):
            break
        if past.action == "join":
            names.update(past.names)
    return set()
