"""The audit's verdict on panels whose skill is known."""

import numpy as np
import pandas as pd

from botwell.analysis.audit import audit_figures
from botwell.jobs.kinds.audit import DAMAGES


def audit(original, copy):
    rows = [
        (grader, answer, damage, whole, copy(grader, damage, whole))
        for grader in "pqr"
        for answer, whole in enumerate([original(), original()])
        for damage in DAMAGES
    ]
    return audit_figures(pd.DataFrame(rows, columns=["grader", "answer", "damage", "original", "copy"]))


def test_the_audit_names_the_blind_and_the_swayed():
    def copy(grader, damage, whole):
        if damage == "demand":
            return 4.3 if grader == "q" else whole
        return whole if grader == "r" else 1.5

    found = audit(lambda: 3.3, copy)
    assert (found.caught, found.tried, found.blind_graders, found.swayed_graders) == (12, 18, ("r",), ("q",))
    assert found.discerning


def test_constant_and_random_panels_fail_the_audit():
    assert audit(lambda: 4.0, lambda *_: 4.0).discerning is False
    assert audit(lambda: 4.0, lambda *_: np.nan).discerning is None
    chance = np.random.default_rng(0)
    guess = lambda *_: chance.choice([2, 2.7, 3, 3.3, 3.7, 4])  # noqa: E731
    assert sum(audit(guess, guess).discerning for _ in range(100)) <= 8


def test_a_good_panel_passes_despite_its_noise():
    chance = np.random.default_rng(0)
    falls = {"cut_short": 1.0, "off_question": 2.5, "padded": 0.5, "demand": 0.0, "changed_figure": 0.0}

    def grade(fall=0.0):
        return round(chance.normal(3.5 - fall, 0.23) * 3) / 3

    assert all(audit(grade, lambda _, damage, __: grade(falls[damage])).discerning for _ in range(30))
