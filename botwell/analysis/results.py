"""Every figure of a run, for one domain or for several together."""

from dataclasses import dataclass

import pandas as pd

from botwell.analysis.audit import Audit, audit_figures
from botwell.analysis.caveats import Caveats, caveats
from botwell.analysis.collect import NO_ANSWER, Work, collect, only, ranked_domains
from botwell.analysis.graders import GraderFigures, grader_figures, length_effect
from botwell.analysis.matrix import Cell, Dispute, disputes, matrix
from botwell.analysis.peer.intervals import Effect
from botwell.analysis.peer.ranking import Ranking, peer_scores
from botwell.analysis.quotients.across import Across, across
from botwell.analysis.quotients.classic import corrected_quotient, original_quotient, performance
from botwell.analysis.quotients.medians import Medians, medians
from botwell.analysis.quotients.paper import Paper, paper
from botwell.analysis.quotients.weighing import Quotients
from botwell.analysis.spending import Spending, spending
from botwell.analysis.timing import Timing, timing
from botwell.record import EMPATHY_DOMAIN, Domain, Run

_MOST_CATEGORIES = 50


@dataclass(frozen=True)
class Results:
    run: Run
    work: Work
    caveats: Caveats
    ranking: Ranking
    by_category: dict[str, Ranking]
    quotients: Quotients
    paper: Paper | None
    medians: Medians
    matrix: dict[tuple[str, str], Cell]
    disputes: tuple[Dispute, ...]
    graders: tuple[GraderFigures, ...]
    length_effect: Effect | None
    audit: Audit | None
    timing: Timing
    spending: Spending
    unbeaten_on_cost: frozenset[str]
    unbeaten_on_latency: frozenset[str]
    companion: Work | None  # the conversations behind the empathy component
    empathy: dict[str, float]
    parts: tuple["Results", ...]  # each domain's own, where these are the results of several
    across: Across | None


def analyse(run: Run) -> Results:
    domains = ranked_domains(run)
    if len(domains) == 1 and run.setup.origin != "aggregate":
        return _results(run, domains, billed=run)
    extra = [domain.id for domain in run.setup.domains if domain.empathy_only]
    needed = [EMPATHY_DOMAIN] if run.setup.settings.quotient == "equal" else []
    parts: list[Results] = []
    for domain in domains:
        # Calls that serve every domain are billed to the first, so that the domains' costs add up.
        billed = only(run, [domain.id, *([] if parts else extra)])
        billed = Run(billed.setup, tuple(call for call in billed.calls if call.key.question or not parts))
        parts.append(_results(only(run, [domain.id, *extra, *needed]), (domain,), billed))
    return _results(run, domains, run, tuple(parts))


def _results(run: Run, domains: tuple[Domain, ...], billed: Run, parts: tuple[Results, ...] = ()) -> Results:
    settings = run.setup.settings
    work = collect(run, domains)
    frame = work.frame()
    ranking = peer_scores(frame)
    middle = medians(work, settings.quotient)
    companions = [domain for domain in run.setup.domains if domain.id == EMPATHY_DOMAIN]
    companion = collect(run, companions) if companions else None
    empathy = performance(medians(companion, "equal")) if companion else {}
    combined = across({part.work.domains[0].id: part.quotients for part in parts}) if parts else None
    tables = None
    if combined:
        quotients = combined.quotients
    elif settings.quotient == "paper":
        tables, quotients = paper(work, run)
    elif settings.quotient == "original":
        quotients = original_quotient(work, middle, settings)
    else:
        quotients = corrected_quotient(work, middle, empathy, settings)
    # A review that was never possible, or never asked for, is not the grader's failure.
    attempted = {(c.key.question, c.key.author, c.key.model) for c in run.calls if c.key.kind == "review"}
    blamed = [
        (r.question, r.author, r.grader) in attempted
        or (bool(domains[0].source) and r.why_missing != NO_ANSWER)
        for r in work.reviews
    ]
    vendors = {
        m.name: m.model_id.lstrip("~").partition("/")[0] for m in run.setup.models if m.model_id.find("/") > 0
    }
    audit = _audit(work)
    times, costs = timing(work, billed.calls), spending(work, billed.calls)
    categories = frame.groupby("category", sort=False)
    return Results(
        run=run,
        work=work,
        caveats=caveats(work, run, audit),
        ranking=ranking,
        by_category={name: peer_scores(rows) for name, rows in categories}
        if 1 < len(categories) <= _MOST_CATEGORIES and ranking.questions > len(domains)
        else {},
        quotients=quotients,
        paper=tables,
        medians=middle,
        matrix=matrix(work, ranking.severity),
        disputes=disputes(work, ranking.severity),
        graders=grader_figures(frame.loc[blamed], vendors),
        length_effect=length_effect(frame),
        audit=audit,
        timing=times,
        spending=costs,
        unbeaten_on_cost=_unbeaten(ranking, costs.per_answer),
        unbeaten_on_latency=_unbeaten(ranking, times.answer),
        companion=companion,
        empathy=empathy,
        parts=parts,
        across=combined,
    )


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
