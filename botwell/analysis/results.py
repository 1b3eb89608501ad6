"""Every figure of a run, for one domain or for several together."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from botwell.analysis.audit import Audit, audit_of
from botwell.analysis.caveats import Caveats, caveats, untrusted
from botwell.analysis.collect import NO_ANSWER, Forfeit, Work, answers_due, collect, only, ranked_domains
from botwell.analysis.decision import Comparison, Decision, compare, decide
from botwell.analysis.digests import Digest, digests
from botwell.analysis.disputes import Settled, settled
from botwell.analysis.graders import GraderFigures, grader_figures
from botwell.analysis.matrix import Cell, Dispute, disputes, matrix
from botwell.analysis.notes import Notes, notes_of, own_notes_effect
from botwell.analysis.peer.diagnostics import grader_doubts, length_effect, own_question_effect
from botwell.analysis.peer.ranking import Ranking, peer_scores
from botwell.analysis.peer.uncertainty import Effect
from botwell.analysis.quotients.scoring import Scoring, domains_needed
from botwell.analysis.spending import Spending, spending
from botwell.analysis.timing import Timing, timing
from botwell.grading import letters
from botwell.record import Call, Domain, Run
from botwell.wording import grouped

_MOST_CATEGORIES = 50


@dataclass(frozen=True)
class PassRate:
    passed: int
    checked: int

    @property
    def share(self) -> float:
        return self.passed / self.checked


@dataclass(frozen=True)
class PoorAnswers:
    questions: tuple[str, ...]  # on which it scored below C
    scored: int  # all its answers that have a score


@dataclass(frozen=True, eq=False)
class Results:
    """Each figure is computed when it is first asked for."""

    run: Run
    domains: tuple[Domain, ...]
    billed: tuple[Call, ...]  # the calls whose cost and time count here
    parts: tuple["Results", ...] = ()  # each domain's own, where these are the results of several

    @cached_property
    def work(self) -> Work:
        return collect(self.run, self.domains)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.work.frame()

    @cached_property
    def caveats(self) -> Caveats:
        return caveats(self.work, self.run, self.audit, self.graders)

    @cached_property
    def untrusted(self) -> str | None:
        return untrusted(self.work, self.audit)

    @cached_property
    def ranking(self) -> Ranking:
        return peer_scores(self.frame, answers_due(self.work, self.run.setup))

    @cached_property
    def decision(self) -> Decision:
        settings = self.run.setup.settings
        costs = self.spending.per_answer
        return decide(self.ranking, costs, settings.baseline, settings.margin, self.untrusted)

    def compare(self, a: str, b: str) -> Comparison:
        return compare(self.ranking, a, b, self.untrusted)

    @cached_property
    def forfeits(self) -> dict[str, Counter[Forfeit]]:
        """How many answers of each kind count as an F, for the contestants that have any."""
        counts: dict[str, Counter[Forfeit]] = {}
        for answer in self.work.answers:
            if answer.forfeit:
                counts.setdefault(answer.author, Counter())[answer.forfeit] += 1
        return counts

    @cached_property
    def pass_rates(self) -> dict[str, PassRate]:
        """On the questions that have a check. A refusal does not pass, and a missing answer does not count."""
        checked = {asked.id for domain in self.domains for asked in domain.questions if asked.check}
        settled = [a for a in self.work.answers if a.question in checked and not a.why_missing]
        passed = Counter(answer.author for answer in settled if not answer.forfeit)
        tried = Counter(answer.author for answer in settled)
        return {name: PassRate(passed[name], tried[name]) for name in self.work.authors if tried[name]}

    @cached_property
    def poor_answers(self) -> dict[str, PoorAnswers]:
        """For the contestants that have any score. It goes by the nearest letter, which is what reports show."""
        found = {}
        scores = self.ranking.answer_scores
        for name, asked in grouped((author, question) for question, author in scores).items():
            shown = {
                question: letters.nearest_letter(scores[question, name], split=False) for question in asked
            }
            poor = (question for question in asked if letters.points(shown[question]) < letters.points("C"))
            found[name] = PoorAnswers(tuple(poor), len(asked))
        return found

    @property
    def has_poor_answers(self) -> bool:
        return any(each.questions for each in self.poor_answers.values())

    @property
    def is_race(self) -> bool:
        return self.run.setup.settings.is_race

    @cached_property
    def left_after(self) -> dict[str, int]:
        """For those who are out of a race, how many questions it had asked when they last took part."""
        rounds = [each for each in self.run.setup.rounds if each.contestants and self.is_race]
        last = {
            name: each.questions for each in rounds for name in each.contestants if name in self.work.authors
        }
        return {name: asked for name, asked in last.items() if name not in rounds[-1].contestants}

    @cached_property
    def by_category(self) -> dict[str, Ranking]:
        categories = self.frame.groupby("category", sort=False)
        if 1 < len(categories) <= _MOST_CATEGORIES and self.ranking.questions > len(self.domains):
            return {name: peer_scores(rows) for name, rows in categories}
        return {}

    @cached_property
    def scoring(self) -> Scoring:
        return Scoring(self.run, self.work, tuple(part.scoring for part in self.parts))

    @cached_property
    def matrix(self) -> dict[tuple[str, str], Cell]:
        return matrix(self.work, self.ranking.severity)

    @cached_property
    def disputes(self) -> tuple[Dispute, ...]:
        return disputes(self.work, self.ranking.severity)

    @cached_property
    def graders(self) -> tuple[GraderFigures, ...]:
        # A review that was never possible, or never asked for, is not the grader's failure.
        calls = self.run.calls
        attempted = {(c.key.question, c.key.author, c.key.model) for c in calls if c.phase == "grading"}
        blamed = [
            (r.question, r.author, r.grader) in attempted
            or (bool(self.domains[0].source) and r.why_missing != NO_ANSWER)
            for r in self.work.reviews
        ]
        vendors = {model.name: vendor for model in self.run.setup.models if (vendor := model.maker)}
        vendors |= {c.name: vendors[c.writer] for c in self.run.setup.contestants if c.writer in vendors}
        return grader_figures(
            self.frame[: len(blamed)].loc[blamed], self.ranking.answers, vendors, self._lost_disputes
        )

    @cached_property
    def settled(self) -> Settled:
        return settled(self.work, self.run.setup)

    @property
    def _lost_disputes(self) -> dict[str, str] | None:
        return self.settled.doubts if self.run.setup.settings.settles_disputes else None

    @cached_property
    def doubted_graders(self) -> frozenset[str]:
        return frozenset(
            grader_doubts(self.ranking.answers, self._lost_disputes) if self.ranking.answers else ()
        )

    @cached_property
    def length_effect(self) -> Effect | None:
        return length_effect(self.ranking, self.frame)

    @cached_property
    def own_question_effect(self) -> Effect | None:
        """How many grade points better contestants do on questions that their own model wrote."""
        contestants = self.run.setup.contestants
        written = [asked for domain in self.domains for asked in domain.questions if asked.written_by]
        own = {(asked.id, c.name) for asked in written for c in contestants if c.model == asked.written_by}
        return own_question_effect(self.ranking, own)

    @cached_property
    def notes(self) -> dict[str, Notes]:
        return notes_of(self.run, self.domains)

    @cached_property
    def notes_writers(self) -> Counter[str]:
        """How many of the questions that were asked have notes by each model."""
        asked = (notes for question, notes in self.notes.items() if question in self.work.clusters)
        return Counter(notes.writer for notes in asked if notes.writer)

    @cached_property
    def own_notes_effect(self) -> Effect | None:
        return own_notes_effect(self.notes, self.work, self.frame, self.run.setup)

    @property
    def dropped_questions(self) -> int:
        return sum(domain.dropped_questions for domain in self.domains)

    @cached_property
    def audit(self) -> Audit | None:
        return audit_of(self.run)

    @cached_property
    def digests(self) -> dict[str, Digest]:
        return digests(self.run, self.work)

    @cached_property
    def timing(self) -> Timing:
        return timing(self.work, self.billed)

    @cached_property
    def spending(self) -> Spending:
        return spending(self.work, self.billed)

    @cached_property
    def unbeaten_on_cost(self) -> frozenset[str]:
        return _unbeaten(self.ranking, self.spending.per_answer)

    @cached_property
    def unbeaten_on_latency(self) -> frozenset[str]:
        return _unbeaten(self.ranking, self.timing.answer)


def analyse(run: Run) -> Results:
    domains = ranked_domains(run)
    if len(domains) == 1 and run.setup.origin != "aggregate":
        return Results(run, domains, _calls_for(run, [domain.id for domain in run.setup.domains]))
    extra = [domain.id for domain in run.setup.domains if domain.empathy_only]
    parts: list[Results] = []
    for domain in domains:
        # Calls that serve every domain are billed to the first, so that the domains' costs add up.
        calls = _calls_for(run, [domain.id, *([] if parts else extra)])
        billed = tuple(call for call in calls if call.key.question or not parts)
        parts.append(Results(only(run, [domain.id, *extra, *domains_needed(run)]), (domain,), billed))
    return Results(run, domains, run.calls, tuple(parts))


def _calls_for(run: Run, domain_ids: list[str]) -> tuple[Call, ...]:
    """Those about the questions of these domains, or about no question. A race may have paid for a spare one."""
    domains = (domain for domain in run.setup.domains if domain.id in domain_ids)
    asked = {"", *(q.id for domain in domains for q in domain.all_questions)}
    return tuple(call for call in run.calls if call.key.question in asked)


def _unbeaten(ranking: Ranking, burden: dict[str, float]) -> frozenset[str]:
    """The models that no other matches on both score and burden while bettering one."""
    points = {
        s.model: (s.score, burden[s.model]) for s in ranking.standings if s.group == 1 and s.model in burden
    }
    return frozenset(
        model
        for model, own in points.items()
        if not any(other != own and other[0] >= own[0] and other[1] <= own[1] for other in points.values())
    )
