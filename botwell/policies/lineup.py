"""Who takes part in the next round of a race: those who could still be its answer, and their graders."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from botwell.grading.letters import points
from botwell.policies.base import Progress
from botwell.policies.extras import strongest_first
from botwell.policies.questions import questions_left
from botwell.policies.round_budget import ENOUGH_ANSWERS, RoundBudget
from botwell.policies.unfinished import failing_graders, user_is_failing
from botwell.record import Contestant, Run, Setup
from botwell.record.rounds import Departure

if TYPE_CHECKING:
    from botwell.analysis.results import Results

_NO_CHANCE = 0.03  # Below this, a contestant is not worth further questions.
# These are the chances at which the leader is taken to be the best, and the choice to be within the margin. Reports
# ask for 95% and 80%, but a race looks several times, and so must ask for more.
_SURE, _SURELY_CLOSE = 0.99, 0.95
_FINALISTS = 3  # In a field as small as this, no contender grades.


class Lineup:
    """Describes the first round, in which everyone takes part who has not failed."""

    def __init__(self, run: Run, progress: Progress) -> None:
        self.run, self.setup = run, run.setup
        self.budget = RoundBudget(run, progress.durations)
        self.given_up = progress.failed  # No call goes to these models any more.
        self.failed = progress.failed | failing_graders(run)  # These models are not to grade or write.

    @cached_property
    def out(self) -> dict[str, Departure]:
        """Says why, for each contestant that cannot go on, however well it scores."""
        return {c.name: "failed" for c in self.setup.contestants if c.model in self.given_up}

    @cached_property
    def able(self) -> list[Contestant]:
        """Lists the contestants that could go on."""
        return [contestant for contestant in self.setup.contestants if contestant.name not in self.out]

    @cached_property
    def contenders(self) -> list[Contestant]:
        """Lists the contestants that are to answer the round's questions."""
        return self.able

    @cached_property
    def graders(self) -> tuple[str, ...]:
        return self.budget.graders(self.failed)

    @cached_property
    def strongest(self) -> list[str]:
        """Lists the models that may write questions and notes, the strongest first."""
        return strongest_first(self.setup, self.failed)

    @cached_property
    def round_size(self) -> int:
        """Counts the questions that the round is to ask."""
        return self.budget.round_size(self.contenders, self.graders)


class RankedLineup(Lineup):
    """Describes a later round. Its field is chosen afresh from all the grades, so whoever has left can come back."""

    @cached_property
    def results(self) -> "Results":
        # It is slow to load, and not needed before the first call.
        from botwell.analysis.results import analyse

        return analyse(self.run)

    @cached_property
    def ranked(self) -> list[str]:
        return [row.model for row in self.results.ranking.standings]

    @cached_property
    def has_no_user(self) -> bool:
        """Says whether the model that plays the simulated user has failed."""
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
    def _chances(self) -> dict[str, float]:
        """Gives the chances of being the best, highest first, among all who may yet be within the limits.

        The verdict counts only those who are within them now. These chances also go by the user's ratings as soon as
        there are any, since the verdict may come to follow those.
        """
        from botwell.analysis.recommendation import recommend

        terms = self.results.terms
        barred = terms.barred.difference(self.results.breaches) | self._clearly_over
        return recommend(self.results.by_ratings.ranking, replace(terms, barred=barred)).chances

    @cached_property
    def _bargains(self) -> list[str]:
        """Lists those that may be good enough, and cost less than any that probably is. The likeliest come first."""
        advice, costs, chances = self.results.by_ratings, self.results.terms.costs, self._chances
        enough = (*advice.good_enough, *list(chances)[:1])
        to_beat = min((costs[name] for name in enough if name in costs), default=0.0)
        within = {
            name: advice.chance_within_margin[name] for name in chances if costs.get(name, to_beat) < to_beat
        }
        return sorted((name for name in within if within[name] >= _NO_CHANCE), key=lambda name: -within[name])

    @property
    def is_decided(self) -> bool:
        """Says whether more questions are unlikely to change the leader, the best value or the recommendation."""
        advice, leader = self.results.by_ratings, next(iter(self._chances), "")
        if advice.action == "none_good_enough":
            return all(row.high is not None and row.high < points("C-") for row in advice.ranking.main_group)
        is_clear = self._chances.get(leader, 0.0) >= _SURE and leader not in self.results.terms.barred
        is_safe = advice.chance_close >= _SURELY_CLOSE or not advice.choice
        return bool(advice.leader) and is_clear and is_safe and not (advice.rival or self._bargains)

    @cached_property
    def choice(self) -> str | None:
        """Returns the contestant that the race would recommend now."""
        choice = self.results.recommendation.choice
        return None if choice in self.out else choice

    @cached_property
    def answered(self) -> Counter[str]:
        """Counts the questions that each contestant has been asked."""
        answers = self.setup.jobs_of("essay")
        return Counter(job.author for job in answers if job.question not in self.setup.copies)

    @cached_property
    def answers_needed(self) -> int:
        """Counts the answers that the choice lacks to be trusted, as far as the race has questions for them."""
        most = min(ENOUGH_ANSWERS, self.setup.question_count + questions_left(self.setup))
        return max(0, most - self.answered[self.choice]) if self.choice else 0

    @cached_property
    def _wanted(self) -> list[Contestant]:
        """Lists the choice, the baseline, the likeliest best and a few possible best values, the most needed first."""
        able = {contestant.name: contestant for contestant in self.able}
        chances = {name: chance for name, chance in self._chances.items() if name in able}
        if not chances:
            return self.able
        # The field is cut by number only where the money cannot put all the remaining questions to all.
        affordable = self.budget.questions(self.able, self.budget.graders(self.failed))
        is_ample = affordable >= questions_left(self.setup) or newcomers(self.setup)
        places = len(able) if is_ample else self.budget.places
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
        return bool(self.answers_needed) and (self.budget.rounds_left == 1 or self._is_settled)

    @cached_property
    def contenders(self) -> list[Contestant]:
        """Lists those wanted. To afford the choice its answers, those with the least chance for their price go."""

        def promise(contestant: Contestant) -> float:
            return self._chances.get(contestant.name, 0.0) / (
                self.budget.price([contestant], self.graders) or 1
            )

        kept = list(self._wanted)
        while (
            self._is_confirming and kept[2:] and self.budget.in_time(kept, self.graders) < self.answers_needed
        ):
            kept.remove(min(kept[2:], key=promise))
        if len(kept) == 1 and self.answers_needed:
            # Its answers need others beside them, so the cheapest of those over a limit stays.
            over = (c for c in self.setup.contestants if c.name in self._clearly_over)
            kept += sorted(over, key=lambda contestant: self.budget.answer_costs[contestant.name])[:1]
        return [contestant for contestant in self.setup.contestants if contestant in kept]

    @cached_property
    def round_size(self) -> int:
        if not self._is_confirming:
            return super().round_size
        to_confirm = round(min(self.answers_needed, self.budget.in_time(self.contenders, self.graders)))
        return max(to_confirm, 1 if self._is_settled else super().round_size)

    @cached_property
    def strongest(self) -> list[str]:
        return strongest_first(self.setup, self.failed, self.ranked)

    @cached_property
    def missed_questions(self) -> dict[str, list[str]]:
        """Gives the questions that each contender is to catch up on, which cost only its own answers.

        One that fell behind and came back takes new questions while there are any, since a round of its own costs time.
        """
        setup, names = self.setup, {contestant.name for contestant in self.contenders}
        late = {name for past in setup.rounds if past.action == "join" for name in past.names}
        late |= {name for past in setup.rounds for name, why in past.left.items() if why != "behind"}
        # The choice may get the answers that it needs from questions that its rivals have had already.
        if self.choice and self._is_confirming:
            missed = setup.question_count - self.answered[self.choice]
            if self.answers_needed <= missed:
                late.add(self.choice)
        due = newcomers(setup) or (late if questions_left(setup) else names)
        asked = {question: panels for question, panels in setup.assignments.items() if names & panels.keys()}
        lacking = {
            c.name: [q for q in asked if c.name not in asked[q]] for c in self.contenders if c.name in due
        }
        return {name: questions for name, questions in lacking.items() if questions}

    @cached_property
    def affordable(self) -> float:
        """Counts the questions that the money should pay for, for those who would be asked next."""
        catching_up = [
            contestant for contestant in self.contenders if contestant.name in self.missed_questions
        ]
        return self.budget.questions(catching_up or self.contenders, self.graders)

    @property
    def staying(self) -> tuple[str, ...]:
        """Lists who stays in when no new question is asked: those who answered the last, and contenders still in."""
        latest, before = [*self.setup.assignments.values()][-1], racing(self.setup)
        return tuple(
            c.name for c in self.able if c.name in latest or (c.name in before and c in self.contenders)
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
