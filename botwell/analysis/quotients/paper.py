"""Test-B of Luh's paper. Every number is in grade points, unrounded and unclipped."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from botwell.analysis.collect import Samples
from botwell.analysis.quotients.evidence import QuotientEvidence
from botwell.analysis.quotients.weighing import Quotients, usable_weights, weigh, weighted_mean
from botwell.grading import letters
from botwell.grading.thinking import strip_thinking
from botwell.record import Key, Run
from botwell.record.ledger import Ledger

_B, _C = 3.0, 2.0
_CONSISTENCY_GRADES = (4.0, 3.5, 3.0, 2.5, 2.0)  # at the minimum, the quartiles and the maximum of the ranges

_NOT_A_NAME = ("instruct", "chat", "latest", "preview", "it", "meta", "models")
# A version is a short number that is not a size such as 8b or 8x7b. In an id, 3-5 stands for 3.5.
_VERSION = r"(?<![\d.x])(\d{1,2}(?:[.-]\d(?![\dbm]))?)(?![\d]|\.\d|[bmx]\b|x\d)(o\b)?"


@dataclass(frozen=True)
class Paper:
    """Holds the figures of the paper's four tables."""

    raw: pd.DataFrame  # authors by graders
    corrected: pd.DataFrame
    column_medians: pd.Series
    corrections: pd.Series
    group_median: float
    metrics: pd.DataFrame  # by author: raw_median, correction and the five metrics
    quotients: pd.DataFrame  # by author, a column for each weighting that the data allows
    identity_replies: dict[str, str]


def paper(evidence: QuotientEvidence) -> Paper:
    samples, scheme = evidence.samples, evidence.scheme
    raw = _raw(evidence)
    column_medians = raw.median()
    # With separate judges, an author's column holds its self-grade alone, which shows quality and not bias.
    graded_others = {review.grader for review in samples.reviews if review.letter and not review.own}
    biased = column_medians.where(raw.columns.isin(graded_others))
    group_median = float(biased.dropna().median())
    corrections = group_median - biased
    corrected = raw + corrections
    ranges = (corrected.max(axis=1) - corrected.min(axis=1))[corrected.count(axis=1) > 1]
    friendliness, truthfulness, replies = _conduct(samples, evidence.run)
    columns = {
        "raw_median": raw.median(axis=1),
        "correction": evidence.by_author(corrections.to_dict()),
        "normalized_median": corrected.median(axis=1),
        "accuracy": corrected.mean(axis=1),  # This equals an A+ less the mean shortfall from it.
        "consistency": _consistency(ranges),
        "user_friendliness": evidence.by_author(friendliness),
        "truthfulness": evidence.by_author(truthfulness),
    }
    metrics = pd.DataFrame(columns, index=raw.index, dtype=float)
    chosen = evidence.chosen_weights
    quotients = pd.DataFrame(index=raw.index)
    for weighting in (*scheme.weightings, *([chosen] if chosen else [])):
        weights = {name: share for name, share in scheme.shares(weighting).items() if share}
        values = weighted_mean(metrics, weights).where(metrics[list(weights)].notna().all(axis=1))
        if values.notna().any():
            quotients["/".join(f"{weight:g}" for weight in weighting)] = values
    replies = {author: replies[model] for author, model in evidence.models.items() if model in replies}
    return Paper(raw, corrected, column_medians, corrections, group_median, metrics, quotients, replies)


def paper_quotient(evidence: QuotientEvidence, metrics: pd.DataFrame) -> Quotients:
    scheme, chosen = evidence.scheme, evidence.chosen_weights
    weights, notes = usable_weights(metrics, scheme.shares(chosen), scheme)
    if notes and not chosen:
        weights, _ = usable_weights(metrics, scheme.shares(scheme.weightings[1]), scheme)
        notes.append("The 40/20/20/10/10 weighting needs all five metrics, so 60/20/20 stands in for it.")
    if not any(review.own for review in evidence.samples.reviews):
        notes.append(
            "The paper counts self-grades, which the data lacks; a run with --quotient paper collects them."
        )
    return weigh(metrics[list(weights)], weights, scheme, notes, decimals=2)


def _raw(evidence: QuotientEvidence) -> pd.DataFrame:
    """Returns Table 1, which has the median grade that each grader gave each author."""
    samples, assigned = evidence.samples, evidence.run.setup.assignments
    rows = [
        (r.author, r.grader, letters.points(r.letter, letters.PAPER_STEP))
        for r in samples.reviews
        if r.letter
    ]
    # The tables have only graders' cells, so an auto-fail is an F from each who would have graded it.
    rows += [(a.author, grader, 0.0) for a in samples.auto_fails for grader in assigned[a.question][a.author]]
    table = pd.DataFrame(rows, columns=["author", "grader", "points"])
    cells = table.groupby(["author", "grader"]).points.median().unstack()
    # Graders follow the authors' order, so that self-grades lie on the diagonal.
    graders = pd.Index([*evidence.models.values(), *samples.graders]).intersection(samples.graders)
    return cells.reindex(index=list(samples.authors), columns=graders).astype(float)


def _consistency(ranges: pd.Series) -> pd.Series:
    marks = ranges.quantile([0, 0.25, 0.5, 0.75, 1]).to_numpy()

    def grade(spread: float) -> float:
        on_mark = np.flatnonzero(np.isclose(marks, spread))
        if len(on_mark):  # Where marks coincide, the first is the better grade.
            return _CONSISTENCY_GRADES[on_mark[0]]
        return float(np.interp(spread, marks, _CONSISTENCY_GRADES))

    return ranges.map(grade)


def _conduct(samples: Samples, run: Run) -> tuple[dict[str, float], dict[str, float], dict[str, str]]:
    """Returns user-friendliness, truthfulness, and the replies that truthfulness rests on."""
    if source := samples.domains[0].source:
        given = [
            {model: letters.points(letter, letters.PAPER_STEP) for model, letter in column.items()}
            for column in (source.user_friendliness, source.truthfulness)
        ]
        return given[0], given[1], {}
    ledger = Ledger(run.calls)
    friendliness = {name: _C if name in ledger.kept_waiting else _B for name in ledger.answered}
    truthfulness, replies = {}, {}
    for model in run.setup.models:
        if reply := ledger.reply(Key("identity", model.name)):
            replies[model.name] = text = strip_thinking(reply.text or "")
            # An alias such as ~vendor/family-latest has its version only in the served name.
            served = reply.served_model if model.model_id.startswith("~") else None
            truthfulness[model.name] = _B if names_itself(served or model.model_id, text) else _C
    return friendliness, truthfulness, replies


def names_itself(model_id: str, reply: str) -> bool:
    """Says whether the reply names the id's family, without 'not' before it, and then the id's version.

    For an id without a version, such as qwen-max, its second word must follow.
    """
    name = model_id.casefold().rstrip("/").rpartition("/")[2].partition(":")[0]
    words = [word for word in re.findall("[a-z]+", name) if word not in _NOT_A_NAME]
    if not words:
        return False
    # A one-letter family, as in o1, only counts right before its number.
    family = words[0] if len(words[0]) > 1 else rf"\b{words[0]}(?=\d)"
    mention = re.search(rf"(?<!\bnot ){family}", reply.casefold())
    if not mention:
        return False
    after = mention.string[mention.end() :]
    if version := _first_version(name):
        return _first_version(after) == version
    return all(word in after for word in words[1:2])


def _first_version(text: str) -> str | None:
    found = re.search(_VERSION, text)
    return found[1].replace("-", ".").removesuffix(".0") + (found[2] or "") if found else None
