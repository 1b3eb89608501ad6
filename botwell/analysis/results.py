"""Every figure of a run, for one domain or for several together."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from botwell.analysis.audit import Audit, audit_figures
from botwell.analysis.caveats import Caveats, caveats
from botwell.analysis.collect import NO_ANSWER, Work, collect, only, ranked_domains
from botwell.analysis.digests import Digest, digests
from botwell.analysis.graders import GraderFigures, grader_figures, length_effect
from botwell.analysis.matrix import Cell, Dispute, disputes, matrix
from botwell.analysis.peer.intervals import Effect
from botwell.analysis.peer.ranking import Ranking, peer_scores
from botwell.analysis.quotients.scoring import Scoring, domains_needed
from botwell.analysis.spending import Spending, spending
from botwell.analysis.timing import Timing, timing
from botwell.record import Call, Domain, Run

_MOST_CATEGORIES = 50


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
        return caveats(self.work, self.run, self.audit)

    @cached_property
    def ranking(self) -> Ranking:
        return peer_scores(self.frame)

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
        ids = {model.name: model.model_id for model in self.run.setup.models}
        vendors = {name: id_.lstrip("~").partition("/")[0] for name, id_ in ids.items() if id_.find("/") > 0}
        return grader_figures(self.frame.loc[blamed], vendors)

    @cached_property
    def length_effect(self) -> Effect | None:
        return length_effect(self.frame)

    @cached_property
    def audit(self) -> Audit | None:
        return _audit(self.work)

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
        return Results(run, domains, run.calls)
    extra = [domain.id for domain in run.setup.domains if domain.empathy_only]
    parts: list[Results] = []
    for domain in domains:
        # Calls that serve every domain are billed to the first, so that the domains' costs add up.
        calls = only(run, [domain.id, *([] if parts else extra)]).calls
        billed = tuple(call for call in calls if call.key.question or not parts)
        parts.append(Results(only(run, [domain.id, *extra, *domains_needed(run)]), (domain,), billed))
    return Results(run, domains, run.calls, tuple(parts))


def _audit(work: Work) -> Audit | None:
    if not work.audits:
        return None
    original = {(r.question, r.author, r.grader): r.points for r in work.reviews}
    rows = [
        (r.grader, (r.question, r.author), r.damage, original.get((r.question, r.author, r.grader)), r.points)
        for r in work.audits
    ]
    pairs = pd.DataFrame(rows, columns=["grader", "essay", "damage", "original", "copy"])
    return audit_figures(pairs.astype({"original": float, "copy": float}))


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
