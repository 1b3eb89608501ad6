"""Splits essays' qualities into a score for each model and a difficulty for each question."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from botwell.analysis.peer.answer_fit import AnswerFit, Floats, centred_inverse


@dataclass(frozen=True)
class ModelFit:
    models: list[Any]
    component: NDArray[Any]  # models can be compared where this is the same
    scores: Floats
    covariance: Floats  # of the scores' distances from their component's mean
    freedom: int  # behind the covariance; 0 where it is unknown
    spans_questions: bool  # whether the covariance includes how essays vary from question to question


def fit_models(fit: AnswerFit) -> ModelFit:
    answers = fit.answers
    model, models = pd.factorize(answers.author, sort=True)
    # Essays compare directly only if they answer one question and a chain of graders links them.
    block = answers.groupby(["question", "circle"], observed=True).ngroup().to_numpy()
    wrote, lies_in = _indicator(model), _indicator(block)
    meetings = wrote.T @ lies_in
    components, component = connected_components(meetings @ meetings.T, directed=False)
    quality = answers.quality.to_numpy(float)

    def solve(weights: Floats) -> tuple[Floats, Floats, Any, Floats]:
        """Model effects, block effects, the map from qualities to the normal equations, and their inverse."""
        weighted = sparse.diags_array(weights)
        block_means = sparse.diags_array(1 / np.bincount(block, weights)) @ lies_in.T @ weighted
        within = wrote.T @ weighted - (wrote.T @ weighted @ lies_in) @ block_means
        inverse = centred_inverse((within @ wrote).toarray(), component)
        effects = inverse @ (within @ quality)
        return effects, block_means @ (quality - effects[model]), within, inverse

    # How one model's essays vary is pooled over all models, or a few questions would decide nothing.
    error = fit.noise / answers.reviews.to_numpy(float)
    freedom = len(answers) - (block.max() + 1) - (len(models) - components)
    between = 0.0
    if freedom:
        effects, levels, _, _ = solve(np.ones(len(answers)))
        residuals = quality - effects[model] - levels[block]
        between = max(0.0, residuals @ residuals / freedom - error.mean())

    variance = between + error
    effects, levels, within, inverse = solve(variance.mean() / variance)
    through_severity = inverse @ (within @ fit.shares).toarray()
    covariance = variance.mean() * inverse + through_severity @ fit.severity_covariance @ through_severity.T
    level = pd.Series(levels[block]).groupby(component[model]).mean().to_numpy()
    scores = effects + level[component]
    return ModelFit(list(models), component, scores, covariance, int(freedom or fit.freedom), bool(freedom))


def _indicator(codes: NDArray[Any]) -> Any:
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
