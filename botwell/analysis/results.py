"""Every figure of a run, for one domain or for several together."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import mode
from typing import Any

import pandas as pd

from botwell.analysis.audit import Audit, Trust, audit_of, trust
from botwell.analysis.breakdowns import (
    Alone,
    alone,
    by_category,
    length_effect,
    own_question_effect,
    weak_categories,
)
from botwell.analysis.caveats import Caveats, caveats
from botwell.analysis.changes import Change, Evidence, GateResult, changes
from botwell.analysis.checks import (
    Confusion,
    PassRate,
    confusions,
    field_accuracy,
    pass_rates,
    passed_every_time,
    unmarked,
)
from botwell.analysis.collect import (
    NO_ANSWER,
    Samples,
    answers_due,
    collect,
    only_domains,
    ranked_domains,
)
from botwell.analysis.comparison import Comparison, compare
from botwell.analysis.graders import Dispute, GraderFigures, MatrixCell, disputes, grader_figures, matrix
from botwell.analysis.improvement import Improvement, improvement
from botwell.analysis.limits import Breach, over_limits
from botwell.analysis.notes import Notes, ReviewSummary, notes_of, own_notes_effect, review_summaries
from botwell.analysis.peer.ranking import Ranking, peer_scores, without_graders
from botwell.analysis.peer.uncertainty import Effect
from botwell.analysis.quotients.schemes import SCHEMES
from botwell.analysis.quotients.scoring import Scoring
from botwell.analysis.ratings.features import current_opinions
from botwell.analysis.ratings.standard import Standard, users_standard
from botwell.analysis.recommendation import Recommendation, Terms, is_poor, recommend
from botwell.analysis.spending import Spending, spending
from botwell.analysis.timing import Timing, timing
from botwell.record import Call, Domain, Run
from botwell.wording import grouped, listed


@dataclass(frozen=True)
class PoorAnswers:
    questions: tuple[str, ...]  # on which it scored below C
    scored: int  # all its answers that have a score


@dataclass(frozen=True, eq=False)
class Results:
    """Gives every figure that a report or a policy reads. Each is computed when it is first asked for."""

    run: Run
    domains: tuple[Domain, ...]
    billed: tuple[Call, ...]  # the calls whose cost and time count here
    parts: tuple["Results", ...] = ()  # each domain's own, where these are the results of several

    @cached_property
    def _collected(self) -> Samples:
        return collect(self.run, self.domains)

    @cached_property
    def trust(self) -> Trust:
        return trust(self._collected, self.audit)

    @cached_property
    def samples(self) -> Samples:
        """Returns the answers and reviews. Where no grader can be trusted and the checks decide, a pass is an A."""
        samples = self._collected
        if not self.trust.checks_decide:
            return samples
        marked = (
            replace(answer, passed_alone=not (answer.auto_fail or answer.why_missing))
            for answer in samples.answers
        )
        return replace(samples, answers=tuple(marked))

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Returns every review, whether its grade counts or not."""
        return self.samples.frame()

    @cached_property
    def counted(self) -> pd.DataFrame:
        """Returns the reviews that the ranking rests on."""
        return self.frame[~self.frame.grader.isin(self.left_out)]

    @cached_property
    def ranking(self) -> Ranking:
        due = answers_due(self.samples, self.run.setup)
        ranking = peer_scores(*without_graders(self.frame, due, self.trust.left_out))
        unchecked = unmarked(self.samples, self.run.setup.settings.margin)
        return replace(ranking, lacking=unchecked | ranking.lacking)

    @property
    def left_out(self) -> dict[str, str]:
        """Says why, for each grader whose grades do not count."""
        return self.trust.left_out | self.ranking.graders.left_out

    @property
    def grader_doubts(self) -> dict[str, str]:
        """Says why, for each grader that is left out or in doubt."""
        return self.ranking.graders.doubted | self.left_out

    @cached_property
    def untrusted(self) -> str | None:
        """Says why no ranking should be read from the grades, if that is so."""
        if names := self.ranking.graders.contradictory:
            return f"{listed(names)} order the answers in opposite ways, so no ranking can be trusted. Add a judge."
        return self.trust.untrusted

    @cached_property
    def caveats(self) -> Caveats:
        return caveats(self.samples, self.run, self.audit, self.trust, self.ranking)

    @cached_property
    def alone(self) -> Alone | None:
        return alone(self.samples, self.ranking) if len(self.run.setup.contestants) == 1 else None

    @cached_property
    def breaches(self) -> dict[str, Breach]:
        """Returns who is over a limit. An earlier run's answers are no candidates, so no limit concerns them."""
        over = over_limits(self.samples, self.run.setup.settings)
        return {name: breach for name, breach in over.items() if name not in self._stored}

    @cached_property
    def _stored(self) -> frozenset[str]:
        """Returns the contestants that hold an earlier run's answers."""
        return frozenset(c.name for c in self.run.setup.contestants if c.written_by)

    @cached_property
    def terms(self) -> Terms:
        settings, barred = self.run.setup.settings, self._stored.union(self.breaches)
        return Terms(self.spending.per_answer, settings.baseline, settings.margin, self.untrusted, barred)

    @cached_property
    def recommendation(self) -> Recommendation:
        """Returns the verdict. It follows the user's ratings where they differ from the panel's grades."""
        if self.improvement:
            return replace(self.by_panel, withheld=None, choice=self.improvement.choice, rival=None)
        if not self.has_leaderboard:
            return replace(self.by_panel, action="withheld", withheld="unranked", choice=None, rival=None)
        return self.by_ratings if self.standard and self.standard.differs else self.by_panel

    @cached_property
    def by_panel(self) -> Recommendation:
        return recommend(self.ranking, self.terms)

    @cached_property
    def by_ratings(self) -> Recommendation:
        """Follows the user's ratings, or the panel where there are none that can be used."""
        return recommend(self.standard.ranking, self.terms) if self.standard else self.by_panel

    @property
    def decision(self) -> dict[str, Any]:
        """Returns the JSON's `decision`: what to do, beside the panel's own figures."""
        return {
            "recommended": self.recommendation.choice,
            "leader": self.by_panel.leader,
            "shortlist": list(self.ranking.shortlist),
            "best_value": self.by_panel.best_value,
            "switch_to": self.recommendation.switch_to,
            "baseline": self.terms.baseline,
            "margin": self.terms.margin,
            "chance_within_margin": self.by_panel.chance_within_margin,
        }

    @cached_property
    def hosts(self) -> dict[str, Counter[str]]:
        """Counts each contestant's replies by host, where OpenRouter named one."""
        replies = (reply for answer in self.samples.answers for reply in answer.replies)
        hosts = grouped((r.key.author, r.host) for r in replies if r.host and r.is_contestants_reply)
        return {author: Counter(names) for author, names in hosts.items()}

    @cached_property
    def weak_categories(self) -> dict[str, Comparison]:
        """Compares the recommended contestant with the best of each category in which it is clearly much worse."""
        advice = self.recommendation
        return weak_categories(self.counted, advice.choice, advice.scores) if advice.choice else {}

    @cached_property
    def not_compared(self) -> dict[str, str]:
        """Gives the usual cause for each contestant that has no answer at all."""
        samples = self.samples
        causes = {
            c.name: samples.absent[c.writer] for c in self.run.setup.contestants if c.writer in samples.absent
        }
        causes |= dict.fromkeys(self.run.setup.unaffordable, "it would cost too much for this --budget")
        for name, answers in samples.by_author.items():
            if all(answer.why_missing for answer in answers):
                causes[name] = mode(str(answer.why_missing) for answer in answers)
        return causes

    @cached_property
    def standard(self) -> Standard | None:
        """Returns the user's own standard, where they have rated any of these answers."""
        opinions, lapsed = current_opinions(self.run.setup.ratings, self.samples)
        if not (opinions or lapsed):
            return None
        standard = users_standard(self.ranking, self.counted, opinions)
        return replace(standard, unusable=standard.unusable + lapsed)

    @cached_property
    def newcomers(self) -> tuple[str, ...]:
        """Returns the contestants that were last added to the run."""
        seen: set[str] = set()
        latest: tuple[str, ...] = ()
        for past in self.run.setup.rounds:
            added = tuple(name for name in past.contestants if name not in seen)
            if seen and added and past.action in ("join", "extend"):
                latest = added
            seen.update(added)
        return tuple(name for name in latest if name in self.samples.authors)

    @cached_property
    def recommendation_without_newcomers(self) -> Recommendation:
        terms = replace(self.terms, barred=self.terms.barred.union(self.newcomers))
        return recommend(self.recommendation.ranking, terms)

    @cached_property
    def changes(self) -> list[Change]:
        """Compares each contestant with its own answers of an earlier run, where this run holds any."""
        return changes(self.run.setup.previous.items(), self._evidence)

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self.run.setup, self.samples, self.counted, self.untrusted, self.audit, self.breaches)

    @cached_property
    def gate(self) -> GateResult | None:
        """Returns None unless the run is a gate's. A contestant that the approved run lacks has no earlier name."""
        setup = self.run.setup
        if not setup.settings.skips_unchanged:
            return None
        earlier = {today: name for name, today in setup.previous.items()}
        pairs = [(earlier.get(name, ""), name) for name in setup.authors if name not in self._stored]
        return GateResult(changes(pairs, self._evidence), self.run, self.hosts, self.has_graders)

    @cached_property
    def improvement(self) -> Improvement | None:
        search = self.run.setup.search
        return improvement(search, self._evidence) if search else None

    @property
    def has_leaderboard(self) -> bool:
        """Says whether the scores rank anyone. Where only some answers are graded, they rest on an untypical part."""
        return not (self.run.setup.settings.skips_unchanged or self.run.setup.search)

    @property
    def has_graders(self) -> bool:
        """Returns whether any grades count. Without them, checks alone decide."""
        return self.run.setup.settings.reviews and not self.trust.checks_decide

    @property
    def shows_quotient(self) -> bool:
        """Returns whether the Quotient belongs in front. On a user's own prompts it does only when asked for."""
        is_own = all(domain.is_own for domain in self.domains)
        return (self.run.setup.settings.quotient_asked or not is_own) and self.has_graders

    @cached_property
    def unit(self) -> str:
        """Returns what a contestant's price and time are given for."""
        questions = self.samples.questions.values()
        return "conversation" if any(q.later_turns or q.simulated_user for q in questions) else "answer"

    def compare(self, a: str, b: str) -> Comparison:
        """Compares any two. A contestant is compared with its own earlier answers as in a gate."""
        if self.improvement and (proof := self.improvement.comparison) and {a, b} == {proof.a, proof.b}:
            return proof if a == proof.a else proof.reversed()
        for change in self.changes:
            comparison = change.comparison
            if (comparison.a, comparison.b) == (a, b):
                return comparison
            if (comparison.b, comparison.a) == (a, b):
                # Today's failures do not count against the earlier answers.
                obstacle = None if change.obstacle == "failed" else comparison.obstacle
                return replace(comparison.reversed(), obstacle=obstacle)
        return compare(self.ranking, a, b, self.untrusted)

    @cached_property
    def pass_rates(self) -> dict[str, PassRate]:
        return pass_rates(self.samples)

    @cached_property
    def passed_every_time(self) -> dict[str, PassRate]:
        """Counts the questions passed in every repeat. Supplied answers are left out, as one may stand for all."""
        asked = {contestant.name for contestant in self.run.setup.contestants if contestant.model}
        return {name: rate for name, rate in passed_every_time(self.samples).items() if name in asked}

    @cached_property
    def confusions(self) -> dict[str, Confusion]:
        return confusions(self.samples)

    @cached_property
    def field_accuracy(self) -> dict[str, dict[str, PassRate]]:
        return field_accuracy(self.samples)

    @cached_property
    def poor_answers(self) -> dict[str, PoorAnswers]:
        """Lists the poor answers of each contestant that has any score."""
        found = {}
        scores = self.ranking.answer_scores
        for name, asked in grouped((author, question) for question, author in scores).items():
            poor = (question for question in asked if is_poor(scores[question, name]))
            found[name] = PoorAnswers(tuple(poor), len(asked))
        return found

    @property
    def is_race(self) -> bool:
        return self.run.setup.settings.is_race

    @cached_property
    def left_after(self) -> dict[str, int]:
        """Counts the questions that each contestant answered before it left the race."""
        setup = self.run.setup
        raced = (name for past in setup.rounds if self.is_race for name in past.contestants)
        gone = (name for name in raced if name not in setup.still_racing)
        answers = self.samples.by_author
        return {
            name: sum(not answer.why_missing for answer in answers[name]) for name in gone if name in answers
        }

    @cached_property
    def by_category(self) -> dict[str, Ranking]:
        return by_category(self.counted) if self.ranking.questions > len(self.domains) else {}

    @cached_property
    def scoring(self) -> Scoring:
        """Returns the medians and the Quotient, which are empty where checks alone decide."""
        samples = self.samples if self.has_graders else replace(self.samples, answers=(), reviews=())
        return Scoring(self.run, samples, tuple(part.scoring for part in self.parts))

    @cached_property
    def matrix(self) -> dict[tuple[str, str], MatrixCell]:
        return matrix(self.samples, self.ranking.severity)

    @cached_property
    def disputes(self) -> tuple[Dispute, ...]:
        return disputes(self.samples, self.ranking.severity)

    @cached_property
    def graders(self) -> tuple[GraderFigures, ...]:
        # A review that was never possible, or never asked for, is not the grader's failure.
        calls = self.run.calls
        attempted = {(c.key.question, c.key.author, c.key.model) for c in calls if c.phase == "grading"}
        blamed = [
            (r.question, r.author, r.grader) in attempted
            or (bool(self.domains[0].source) and r.why_missing != NO_ANSWER)
            for r in self.samples.reviews
        ]
        vendors = {model.name: vendor for model in self.run.setup.models if (vendor := model.maker)}
        vendors |= {c.name: vendors[c.writer] for c in self.run.setup.contestants if c.writer in vendors}
        # The frame's later rows are the grades by rule, which have no grader.
        reviews = self.frame[: len(blamed)].loc[blamed]
        return grader_figures(reviews, self.ranking.fit, vendors, self.grader_doubts)

    @cached_property
    def length_effect(self) -> Effect | None:
        return length_effect(self.ranking, self.frame)

    @cached_property
    def own_question_effect(self) -> Effect | None:
        """Returns how many grade points better contestants do on questions that their own model wrote."""
        contestants = self.run.setup.contestants
        written = [asked for asked in self.samples.questions.values() if asked.written_by]
        own = {(asked.id, c.name) for asked in written for c in contestants if c.model == asked.written_by}
        return own_question_effect(self.ranking, own)

    @cached_property
    def notes(self) -> dict[str, Notes]:
        return notes_of(self.run, self.domains)

    @cached_property
    def notes_writers(self) -> Counter[str]:
        """Returns how many of the questions that were asked have notes by each model."""
        asked = (notes for question, notes in self.notes.items() if question in self.samples.questions)
        return Counter(notes.writer for notes in asked if notes.writer)

    @cached_property
    def own_notes_effect(self) -> Effect | None:
        return own_notes_effect(self.notes, self.samples, self.counted, self.run.setup)

    @property
    def dropped_questions(self) -> int:
        return sum(domain.dropped_questions for domain in self.domains)

    @cached_property
    def audit(self) -> Audit | None:
        return audit_of(self.run)

    @cached_property
    def review_summaries(self) -> dict[str, ReviewSummary]:
        return review_summaries(self.run, self.samples)

    @cached_property
    def timing(self) -> Timing:
        return timing(self.samples, self.billed, streamed=self.run.setup.settings.stream)

    @cached_property
    def spending(self) -> Spending:
        search = self.run.setup.search
        return spending(self.samples, self.billed, search.working if search else ())


def analyse(run: Run) -> Results:
    """Returns a run's results. Where it has several domains, each one's own results are among their `parts`."""
    domains = ranked_domains(run)
    if len(domains) == 1 and run.setup.origin != "aggregate":
        return Results(run, domains, _calls_for(run, [domain.id for domain in run.setup.domains]))
    extra = [domain.id for domain in run.setup.domains if domain.empathy_only]
    parts: list[Results] = []
    for domain in domains:
        # Calls that serve every domain are billed to the first, so that the domains' costs add up.
        calls = _calls_for(run, [domain.id, *([] if parts else extra)])
        billed = tuple(call for call in calls if call.key.question or not parts)
        part = only_domains(run, [domain.id, *extra, *SCHEMES[run.setup.settings.quotient].extra_domains])
        parts.append(Results(part, (domain,), billed))
    return Results(run, domains, run.calls, tuple(parts))


def _calls_for(run: Run, domain_ids: list[str]) -> tuple[Call, ...]:
    """Returns the calls about these domains' questions, spare ones included, or about no question."""
    domains = (domain for domain in run.setup.domains if domain.id in domain_ids)
    asked = {"", *(q.id for domain in domains for q in domain.all_questions)}
    return tuple(call for call in run.calls if call.key.question in asked)
