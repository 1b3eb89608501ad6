"""Limits on the time and the cost of an answer."""

import random

import pytest

from botwell.analysis.limits import is_surely_fast, over_limits
from botwell.analysis.results import analyse
from tests.made_runs import asking, made_run


def breach(field, values, **limits):
    asked = asking(*map(str, range(len(values))))
    run = made_run(
        asked, ["p"], lambda q, _: {"text": q, field: values[int(q) - 1]}, lambda *_: "A", **limits
    )
    return over_limits(analyse(run).samples, run.setup.settings).get("p")


@pytest.mark.parametrize(
    ("seconds", "value", "is_clear"),
    [([1] * 18 + [5] * 2, 5, False), ([5] * 4, 5, True), ([5], 5, False), ([None] * 9, None, False)],
)
def test_the_percentile_breaks_the_limit_whatever_the_mean(seconds, value, is_clear):
    found = breach("latency", seconds, max_latency=2)
    assert (found.limit, found.value, found.is_clear) == ("latency", value, is_clear)


def test_one_slow_answer_in_twenty_is_allowed():
    assert breach("latency", [1] * 19 + [50], max_latency=2) is None


@pytest.mark.parametrize(
    ("costs", "is_clear"),
    [([0.005, 0.0051, 0.0049, 0.005], True), ([0.001, 0.001, 0.001, 0.02], False), ([None] * 4, False)],
)
def test_a_cost_over_the_limit_or_unknown_is_a_breach(costs, is_clear):
    assert breach("cost", costs, max_cost=2).is_clear is is_clear


def test_a_cost_at_the_limit_is_within_it():
    assert breach("cost", [0.0007] * 3, max_cost=0.7) is None


def test_without_limits_nothing_unknown_is_a_breach():
    assert breach("cost", [None] * 3) is None


def test_one_at_the_limit_is_seldom_clearly_over():
    chance = random.Random(0)
    found = [breach("latency", [chance.random() for _ in range(20)], max_latency=0.95) for _ in range(100)]
    assert sum(bool(each and each.is_clear) for each in found) <= 3


def test_few_fast_answers_leave_the_percentile_unsure():
    assert [is_surely_fast([1] * count, 2) for count in (0, 58, 59)] == [False, False, True]
