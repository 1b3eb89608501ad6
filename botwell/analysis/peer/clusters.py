"""Questions that are not independent evidence, such as copies of one prompt, pooled into one question each."""

from dataclasses import replace

import numpy as np
import pandas as pd

from botwell.analysis.collect import BY_RULE
from botwell.analysis.peer.answer_fit import AnswerFit, fit_answers
from botwell.analysis.peer.contestant_fit import lay_out
from botwell.analysis.peer.least_squares import Codes, Floats

_PASSES = 30


def pooled(answers: AnswerFit) -> AnswerFit:
    """Returns the fit with one answer for each cluster and contestant, and one grade of it from each grader.

    Each grade is moved from its own answer's quality to the contestant's level in the cluster, and each grader's
    are averaged. Their noise is then measured afresh, so it falls only as far as the grades were independent:
    exact copies give the figures of the originals alone.
    """
    if answers.clusters is None:
        return answers
    clusters = answers.clusters[answers.question]
    unit, _ = pd.factorize(pd.factorize(clusters)[0] * len(answers.authors) + answers.author)
    level = _levels(answers.quality, unit, lay_out(answers).block)
    answer, grader = answers.pairs
    auto_failed = np.flatnonzero(np.bincount(unit, answers.reviews)[unit] == 0)
    rows = np.concatenate([answer, auto_failed])
    grades = {
        "question": clusters[rows],
        "author": [answers.authors[author] for author in answers.author[rows]],
        "grader": [answers.graders[number] for number in grader] + [BY_RULE] * len(auto_failed),
        "points": level[rows] + np.pad(answers.grades - answers.quality[answer], (0, len(auto_failed))),
    }
    fit = fit_answers(pd.DataFrame(grades), answers.step)
    assert fit
    return replace(fit, in_letters=answers.in_letters)


def _levels(quality: Floats, unit: Codes, block: Codes) -> Floats:
    """Fits quality = level[unit] + difficulty[block] by backfitting, so that missing a hard question is no gain.

    Where nothing shows the difficulties to differ, as when no contestant answered two copies, they stay equal.
    """
    difficulty = np.zeros(len(quality))
    for _ in range(_PASSES):
        level = (np.bincount(unit, quality - difficulty) / np.bincount(unit))[unit]
        difficulty = (np.bincount(block, quality - level) / np.bincount(block))[block]
    return level
