"""`gate`, `compare` and `--answers FOLDER` give one answer, and the questions that they ask for are enough."""

import json
import re
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest

from bench.gate import gate_run
from botwell.analysis.comparison import compare, paired
from botwell.analysis.results import analyse


def app(count, reply):
    rows = (f"Say {number}.,{number}" for number in range(count))
    Path("sums.csv").write_text("\n".join(["prompt,reference", *rows]))
    Path("app.py").write_text(f"def answer(prompt):\n    n = int(prompt[4:-1])\n    return {reply}\n")
    return (
        "--prompts",
        "sums.csv",
        "--check",
        "number",
        "--no-reviews",
        "--app",
        "app.py:answer",
        "--no-charts",
    )


def needed(text):
    found = re.search(r"about ([\d,]+) prompts", " ".join(text.split()))
    return int(found[1].replace(",", "")) if found else None


@pytest.mark.parametrize(
    ("count", "reply", "outcome", "questions"),
    [
        (12, "f'It is {n}.'", "undecided", 55),
        (55, "f'It is {n}.'", "no worse", None),
        (12, "str(n)", "no worse", None),
        (20, "f'It is {n - n % 2}.'", "worse", None),
    ],
)
def test_the_three_commands_agree(botwell, count, reply, outcome, questions):
    approved = botwell(*app(count, "str(n)")).folder
    gated = botwell("gate", "--against", approved, *app(count, reply), status=None)
    beside = botwell(*app(count, reply), "--answers", approved)
    (gate,) = gated.data["gate"]["contestants"]
    assert (gate["outcome"], gate["questions_needed"]) == (outcome, questions)
    words = {"undecided": "is not yet shown", "no worse": "is no worse", "worse": "is worse"}
    assert words[outcome] in beside.data["verdict"]
    assert needed(beside.data["verdict"]) == questions
    for run in (gated, beside):
        flags = ("-d", run.folder, "--margin", 0.15, "--json")
        compared = json.loads(botwell("compare", "answer", "answer (before)", *flags, status=None).out)
        assert [compared[key] for key in ("gap", "low", "high")] == [
            gate[key] for key in ("gap", "low", "high")
        ]
        assert (compared["passed"], needed(compared["verdict"])) == (outcome == "no worse", questions)


@pytest.mark.parametrize(("count", "questions"), [(12, 55), (55, None)])
def test_two_contestants_that_pass_every_check_need_as_many_as_a_gate(botwell, count, questions):
    botwell(*app(count, "str(n)"), "--app", "twin=app.py:answer")
    compared = json.loads(botwell("compare", "answer", "twin", "--margin", 0.15, "--json", status=None).out)
    assert (compared["passed"], needed(compared["verdict"])) == (questions is None, questions)


@pytest.mark.parametrize("seed", range(5))
def test_the_ranking_s_interval_is_the_paired_one_where_graders_are_shared(seed):
    chance = np.random.default_rng(seed)
    results = analyse(gate_run(chance.normal(3, 0.4, (20, 2, 1)) + chance.normal(0, 0.15, (20, 2, 2))))
    by_pairs, by_ranking = results.compare("new", "old"), compare(results.ranking, "new", "old")
    assert astuple(by_ranking.difference) == pytest.approx(astuple(by_pairs.difference))
    assert by_ranking.questions_needed(0.15) == by_pairs.questions_needed(0.15)


def graded(chance, count):
    return chance.normal(0, 0.5, count)


def checked(chance, count):
    return 4.0 * np.subtract(*(chance.random((2, count)) < 0.9).astype(int))


@pytest.mark.parametrize(("world", "first", "margin"), [(graded, 20, 0.15), (checked, 50, 0.3)])
def test_the_promised_questions_settle_it_about_four_times_in_five(world, first, margin):
    chance, settled = np.random.default_rng(3), []

    def comparison(gaps):
        return paired("new", "old", enumerate(gaps.tolist()), has_graders=world is graded)

    while len(settled) < 300:
        trial = comparison(world(chance, first))
        if questions := trial.questions_needed(margin):
            again = comparison(world(chance, questions) + min(0, trial.difference.gap))
            settled.append(again.is_within(margin) or again.has_fallen)
    assert 0.72 <= np.mean(settled) <= 0.9
