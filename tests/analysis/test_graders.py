"""Each figure on graders, with a planted bias and with none."""

import numpy as np
import pandas as pd
import pytest

from bench.simulate import panel
from botwell.analysis import graders
from botwell.analysis.breakdowns import length_effect
from botwell.analysis.peer.answer_fit import fit_answers
from botwell.analysis.peer.contestant_fit import fit_contestants
from botwell.analysis.peer.ranking import peer_scores

TRUTH = [4.0, 3.9, 3.8, 3.3, 3.2, 3.1, 2.8, 2.6]
VENDORS = {
    "m0": "v",
    "m1": "v",
    "m2": "v",
    "m3": "w",
    "m4": "w",
}  # the best models are kin, and m0 is lenient
PLANTS = {
    "self_preference": lambda reviews: reviews.author == "m0",
    "vendor_preference": lambda reviews: reviews.author.isin(["m1", "m2"]),
    "length_preference": lambda reviews: np.log2(reviews.length),
}


def grader_figures(reviews, vendors):
    return graders.grader_figures(reviews, fit_contestants(fit_answers(reviews)), vendors, {})


def figures(plant=lambda reviews: 0, seed=0, questions=30):
    reviews = panel(TRUTH, questions, seed=seed, self_grading=True)
    reviews["points"] += (reviews.grader == "m0") * (0.5 + plant(reviews))
    return {row.grader: row for row in grader_figures(reviews, VENDORS)}


@pytest.mark.parametrize("planted", PLANTS)
def test_a_planted_preference_is_found_and_no_other(planted):
    found = figures(lambda reviews: 0.4 * PLANTS[planted](reviews))["m0"]
    for name in PLANTS:
        assert getattr(found, name).value == pytest.approx(0.4 * (name == planted), abs=0.12)
    assert getattr(found, planted).low > 0


def test_without_a_bias_few_intervals_leave_out_zero():
    rows = [row for seed in range(15) for row in figures(seed=seed, questions=4).values()]
    for name in PLANTS:
        effects = list(filter(None, (getattr(row, name) for row in rows)))
        assert len(effects) >= 75
        assert np.mean([not effect.low < 0 < effect.high for effect in effects]) < 0.11


def test_severity_agreement_scale_and_failures():
    reviews = panel(TRUTH, 12)
    before = {row.grader: row for row in grader_figures(reviews, {})}
    reviews.loc[reviews.grader == "m0", "points"] -= 0.8
    reviews.loc[reviews.grader == "m1", "points"] = 3.0
    reviews.loc[reviews.grader == "m2", "points"] = np.random.default_rng(0).choice([2.0, 3.0, 4.0], 84)
    reviews.loc[(reviews.grader == "m3") & (reviews.question == "q0"), "points"] = np.nan
    after = {row.grader: row for row in grader_figures(reviews, {})}
    shift = {name: after[name].severity - before[name].severity for name in ("m0", "m4")}
    assert shift["m0"] - shift["m4"] == pytest.approx(-0.8, abs=0.08)
    assert after["m0"].agreement > 0.7
    assert after["m1"].agreement is None
    assert abs(after["m2"].agreement) < 0.25
    assert (after["m1"].scale_used, after["m2"].scale_used) == (1 / 13, 3 / 13)
    assert (after["m3"].reviews, after["m3"].failed) == (77, 7)
    assert after["m0"].self_preference is None
    assert after["m0"].vendor_preference is None


@pytest.mark.parametrize("slope", [0, 0.3])
def test_the_whole_panels_liking_for_length(slope):
    reviews = panel([3.3] * 12, 3)
    reviews["length"] *= 1 + reviews.author.str[1:].astype(int)
    reviews["points"] += slope * np.log2(reviews.length)
    effect = length_effect(peer_scores(reviews), reviews)
    assert effect.low < slope < effect.high
    assert effect.high - effect.low < 0.2


def test_row_order_and_categorical_ids_change_nothing():
    reviews = panel(TRUTH, 3, self_grading=True).query("author != 'm7'")
    recoded = reviews.sample(frac=1, random_state=0).astype({"author": "category", "grader": "category"})
    assert grader_figures(recoded, VENDORS) == grader_figures(reviews, VENDORS)


def test_repeated_rows_narrow_no_interval():
    reviews = panel(TRUTH, 3, self_grading=True)
    once, twice = (grader_figures(pd.concat([reviews] * copies), VENDORS)[0] for copies in (1, 2))
    assert (twice.self_preference, twice.agreement) == (once.self_preference, once.agreement)
