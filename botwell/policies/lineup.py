"""Who takes part in the next round of a race: the contestants that could still be recommended, and their graders.

Throughout, the leader is the contestant that is likeliest to be the best. The choice is the one that would be
recommended now, which may be a cheaper one.
"""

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
# A race is decided at these chances that the leader is the best, and that the choice is within the margin. Reports
# ask for 95% and 80%, but a race looks several times, and so must ask for more.
_SURELY_BEST, _SURELY_CLOSE = 0.99, 0.95
_FINALISTS = 3  # In a field as small as this, no contender grades.


class Lineup:
    """Describes the first round, in which everyone takes part who has not failed."""

    def __init__(self, run: Run, progress: Progress) -> None:
        self.run, self.setup = run, run.setup
        self.budget = RoundBudget(run, progress.durations)
        self.given_up = progress.failed  # No call goes to these models any more.
        self.unreliable = progress.failed | failing_graders(run)  # These models are not to grade or write.

    @cached_property
    def excluded(self) -> dict[str, Departure]:
        """Says why, for each contestant that cannot go on, however well it scores."""
        return {c.name: "failed" for c in self.setup.contestants if c.model in self.given_up}

    @cached_property
    def eligible(self) -> list[Contestant]:
        """Lists the contestants that could go on."""
        return [contestant for contestant in self.setup.contestants if contestant.name not in self.excluded]

    @cached_property
    def contenders(self) -> list[Contestant]:
        """Lists the contestants that are to answer the round's questions."""
        return self.eligible

    @cached_property
    def graders(self) -> tuple[str, ...]:
        return self.budget.choose_graders(self.unreliable)

    @cached_property
    def strongest(self) -> list[str]:
        """Lists the models that may write questions and notes, the strongest first."""
        return strongest_first(self.setup, self.unreliable)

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
    def user_has_failed(self) -> bool:
        """Says whether the model that plays the simulated user has failed."""
        is_given_up = self.setup.settings.user_model in self.given_up
        return is_given_up or user_is_failing(self.budget.plan, self.run.calls)

    @cached_property
    def excluded(self) -> dict[str, Departure]:
        out = super().excluded
        if self.ranked and not self.user_has_failed:
            out.update((name, "failed") for name in self.results.ranking.lacking if name not in self.ranked)
        out.update((name, "over_limit") for name in self._clearly_over)
        return out

    @cached_property
    def _clearly_over(self) -> frozenset[str]:
        return frozenset(name for name, breach in self.results.breaches.items() if breach.is_clear)

    @cached_property
    def _chances(self) -> dict[str, float]:
        """Gives each contestant's chance of being the best, highest first.

        Unlike the verdict, this includes those who are over a limit but may yet come within it, and it follows the
        user's ratings as soon as there are any. Either may decide the verdict later.
        """
        from botwell.analysis.recommendation import recommend

        terms = self.results.terms
        barred = terms.barred.difference(self.results.breaches) | self._clearly_over
        return recommend(self.results.by_ratings.ranking, replace(terms, barred=barred)).chances

    @cached_property
    def _cheaper_rivals(self) -> list[str]:
        """Lists the contestants that could still become the best value, the likeliest first."""
        advice, costs = self.results.by_ratings, self.results.terms.costs
        good_enough = (*advice.good_enough, *list(self._chances)[:1])
        to_beat = min((costs[name] for name in good_enough if name in costs), default=0.0)
        cheaper = (name for name in self._chances if name in costs and costs[name] < to_beat)
        close = advice.chance_within_margin
        return sorted((name for name in cheaper if close[name] >= _NO_CHANCE), key=lambda name: -close[name])

    @property
    def is_decided(self) -> bool:
        """Says whether more questions are unlikely to change the leader, the best value or the recommendation."""
        advice, leader = self.results.by_ratings, next(iter(self._chances), "")
        if advice.action == "none_good_enough":
            return all(row.high is not None and row.high < points("C-") for row in advice.ranking.main_group)
        is_clear = self._chances.get(leader, 0.0) >= _SURELY_BEST and leader not in self.results.terms.barred
        is_safe = advice.chance_close >= _SURELY_CLOSE or not advice.choice
        return bool(advice.leader) and is_clear and is_safe and not (advice.rival or self._cheaper_rivals)

    @cached_property
    def choice(self) -> str | None:
        """Returns the contestant that the race would recommend now."""
        choice = self.results.recommendation.choice
        return None if choice in self.excluded else choice

    @cached_property
    def answered(self) -> Counter[str]:
        """Counts the questions that each contestant has been asked."""
        answers = self.setup.jobs_of("essay")
        return Counter(job.author for job in answers if job.question not in self.setup.copies)

    @cached_property
    def answers_needed(self) -> int:
        """Counts the further answers that the choice needs, as far as the race has questions for them."""
        most = min(ENOUGH_ANSWERS, self.setup.question_count + questions_left(self.setup))
        return max(0, most - self.answered[self.choice]) if self.choice else 0

    @cached_property
    def _wanted(self) -> list[Contestant]:
        """Lists the choice, the baseline, the likeliest best and a few possible best values, the most needed first."""
        able = {contestant.name: contestant for contestant in self.eligible}
        chances = {name: chance for name, chance in self._chances.items() if name in able}
        if not chances:
            return self.eligible
        # The field is cut by number only where the money cannot put all the remaining questions to all.
        affordable = self.budget.affordable_questions(
            self.eligible, self.budget.choose_graders(self.unreliable)
        )
        is_ample = affordable >= questions_left(self.setup) or newcomers(self.setup)
        places = len(able) if is_ample else self.budget.max_contenders
        likeliest = [name for place, name in enumerate(chances) if place < 2 or chances[name] >= _NO_CHANCE]
        bargains = [name for name in self._cheaper_rivals if name in able][: max(1, places // 2)]
        advice = self.results.by_ratings
        names = (self.choice, advice.terms.baseline, *likeliest[:places], advice.best_value, *bargains)
        return [able[name] for name in dict.fromkeys(names) if name and name in able]

    @cached_property
    def graders(self) -> tuple[str, ...]:
        if not self.results.has_graders:
            return ()
        is_final = len(self._wanted) <= _FINALISTS or self.budget.rounds_left == 1
        return self.budget.choose_graders(
            self.unreliable, self.results.grader_doubts, self._wanted if is_final else ()
        )

    @property
    def lacks_graders(self) -> bool:
        """Says whether further answers would get no grades that count."""
        is_ungraded = any(set(self.graders) <= {contestant.writer} for contestant in self.contenders)
        return self.results.has_graders and (is_ungraded or bool(self.results.untrusted))

    @property
    def _is_settled(self) -> bool:
        """Says whether the race would end, but for any answers that the choice still needs."""
        return self.is_decided or len(self.eligible) < 2

    @cached_property
    def _is_confirming(self) -> bool:
        """Says whether this may be the last round, and so must bring the choice to enough answers."""
        return bool(self.answers_needed) and (self.budget.rounds_left == 1 or self._is_settled)

    @cached_property
    def contenders(self) -> list[Contestant]:
        """Lists the contestants of the next round, which may be fewer than those wanted."""

        def chance_per_dollar(contestant: Contestant) -> float:
            cost = self.budget.question_cost([contestant], self.graders)
            return self._chances.get(contestant.name, 0.0) / (cost or 1)

        # In what may be the last round, contenders are dropped until the money covers the choice's answers.
        kept = list(self._wanted)
        while self._is_confirming and len(kept) > 2:
            if self.budget.questions_in_time(kept, self.graders) >= self.answers_needed:
                break
            kept.remove(min(kept[2:], key=chance_per_dollar))
        if len(kept) == 1 and self.answers_needed:
            # Grades compare only beside a rival's, so the cheapest of those over a limit stays.
            over = (c for c in self.setup.contestants if c.name in self._clearly_over)
            kept += sorted(over, key=lambda contestant: self.budget.answer_costs[contestant.name])[:1]
        return [contestant for contestant in self.setup.contestants if contestant in kept]

    @cached_property
    def round_size(self) -> int:
        if not self._is_confirming:
            return super().round_size
        to_confirm = round(
            min(self.answers_needed, self.budget.questions_in_time(self.contenders, self.graders))
        )
        return max(to_confirm, 1 if self._is_settled else super().round_size)

    @cached_property
    def strongest(self) -> list[str]:
        return strongest_first(self.setup, self.unreliable, self.ranked)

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
        # Questions that no contender has answered are not worth catching up on.
        asked = {question: panels for question, panels in setup.assignments.items() if names & panels.keys()}
        lacking = {
            c.name: [q for q in asked if c.name not in asked[q]] for c in self.contenders if c.name in due
        }
        return {name: questions for name, questions in lacking.items() if questions}

    @cached_property
    def affordable_questions(self) -> float:
        """Counts the questions that the money should pay for, for those who would be asked next."""
        catching_up = [c for c in self.contenders if c.name in self.missed_questions]
        return self.budget.affordable_questions(catching_up or self.contenders, self.graders)

    @property
    def staying(self) -> tuple[str, ...]:
        """Lists who stays in when no new question is asked: those who answered the last, and contenders still in."""
        latest, before = [*self.setup.assignments.values()][-1], self.setup.still_racing
        return tuple(
            c.name for c in self.eligible if c.name in latest or (c.name in before and c in self.contenders)
        )


def newcomers(setup: Setup) -> set[str]:
    """Returns the contestants that were added to a finished race. Until it ends again, only they are asked."""
    names: set[str] = set()
    for past in reversed(setup.rounds):
        if past.action == "end":
            return names
        if past.action in ("ask", "extend"):
            break
        if past.action == "join":
            names.update(past.names)
    return set()
