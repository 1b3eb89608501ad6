"""What a gate judges apart from the mean grade, and the files that it leaves for CI."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from bench.gate import checked, gate_run, shares
from botwell.analysis.results import analyse
from tests.standin import error

JUDGES = ("--judges", "cedar", "damson")
APP = ("--app", "app.py:answer")
FILES = ("--junit", "gate.xml", "--summary", "gate.md")
GATE = ("gate", "--against", "approved", *APP, *FILES)
GRADED = 'f"# An answer\\n\\nIts quality is {%s} by design. That concludes it.\\n\\nThe answer is {%s}."'
SLIPS = [("--repeat", "x"), ("--repeats", "2"), ("--models",), ("stray",), ("--config", "absent.toml")]
# The app keeps what it has been asked in files, so that it can fail on a first try alone.
SOURCE = """
import pathlib, time

def is_first(n):
    seen = pathlib.Path(f"seen-{n}")
    return not seen.exists() and not seen.touch()

def crash():
    raise ValueError("a customer's secret")

def answer(prompt):
    n = int(prompt.split()[-1][:-1])
    return %s
"""


def app(reply):
    Path("app.py").write_text(SOURCE % reply)


def sums(count):
    rows = (f"q{n},Say the private number {n}.,{n}" for n in range(count))
    Path("sums.csv").write_text("\n".join(["id,prompt,reference", *rows]))


@pytest.fixture
def approve(botwell):
    def approve(count, reply="str(n)", flags=("--no-reviews",)):
        sums(count)
        app(reply)
        botwell("--prompts", "sums.csv", "--check", "number", *APP, *flags)
        botwell("approve")

    return approve


def published():
    return Path("gate.xml").read_text(), Path("gate.md").read_text()


def result(gated):
    return gated.data["gate"]["contestants"][0]


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("crash() if n == 70 else str(n)", 4),
        ("crash() if n == 70 else f'It is {n}.'", 4),
        ("str(n + (n == 70))", 4),
        ("'' if n == 70 else str(n)", 4),
        ("crash() if n == 70 and is_first(n) else str(n)", 0),
        ("str(n + (n == 70 and is_first(n)))", 0),
        ("f'It is {n + (n == 70)}.'", 0),
    ],
)
def test_one_new_failure_in_a_hundred(botwell, approve, reply, status):
    approve(100)
    app(reply)
    assert result(botwell(*GATE, status=status))["newly_failed"] == ["q70"]


def test_a_crash_that_was_approved_is_not_new(botwell, approve):
    approve(6, "crash() if n == 4 else str(n)")
    assert result(botwell(*GATE))["unchanged"] == 6


@pytest.mark.parametrize(("failing", "status"), [(8, 4), (4, 5)])
def test_better_grades_do_not_offset_failed_checks(botwell, approve, failing, status):
    approve(50, GRADED % (2.0, "n"), JUDGES)
    app(GRADED % (4.0, f"n + (n < {failing})"))
    assert result(botwell(*GATE, status=status))["low"] > 0


def test_new_prompts_that_fail_do_not_pass(botwell, approve):
    approve(10, "str(min(n, 11))")
    sums(12)
    botwell(*GATE)
    sums(20)
    botwell(*GATE, status=5)


def test_the_other_commands_agree_on_a_hard_failure(botwell, approve):
    approve(100)
    app("crash() if n == 70 else str(n)")
    botwell(*GATE, status=4)
    botwell("compare", "answer", "answer (before)", "--margin", 1, status=4)
    assert result(botwell("regrade", status=4))["crashed"] == ["q70"]
    beside = botwell("--answers", "approved", *APP, "--no-reviews")
    assert beside.data["verdict"].startswith("answer is worse")


def test_a_regrade_keeps_the_second_try_that_cleared_a_crash(botwell, approve):
    approve(100)
    app("crash() if n == 70 and is_first(n) else str(n)")
    botwell(*GATE)
    botwell("regrade")


def test_limits_are_enforced(botwell, approve):
    approve(3)
    botwell(*GATE, "--max-latency", 30)
    botwell(*GATE, "--max-cost", 1, status=5)
    app("time.sleep(0.05) or str(n)")
    botwell(*GATE, "--max-latency", 0.02, status=4)
    assert all("over the limit" in text for text in published())


def test_a_judge_that_gives_one_grade_to_all_cannot_pass_a_release(botwell, server, approve):
    approve(12, GRADED % (4.0, "n"), JUDGES)
    app(GRADED % (0.0, "n"))
    server.script = lambda asked: server.answer(asked, "Grade: A") if asked.kind == "review" else None
    botwell(*GATE, status=5)
    assert all("audit" in text for text in published())


def test_judges_that_see_no_change_pass_it_once_they_are_audited(botwell, server, approve):
    approve(12, GRADED % (4.0, "n"), JUDGES)
    app(GRADED % (4.01, "n"))
    is_whole = re.compile(r"concludes it.\s+The answer is \d+.\n(?!\n# An)").search
    server.script = lambda asked: server.answer(asked, f"Grade: {'A' if is_whole(asked.prompt) else 'D'}")
    server.asked.clear()
    botwell(*GATE)
    assert len(server.calls("review")) == 2 * (2 * 12 + 3 * 4)


def test_one_changed_answer_is_enough_to_audit_a_judge_that_overlooks_padding(botwell, server, approve):
    approve(12, GRADED % (4.0, "n"), JUDGES[:2])
    app(GRADED % ("4.01 if n == 3 else 4.0", "n"))
    server.script = lambda asked: server.answer(
        asked, f"Grade: {'A' if 'concludes it' in asked.prompt else 'D'}"
    )
    assert result(botwell(*GATE))["changed"] == 1


def test_an_improvement_is_called_one(botwell, approve):
    approve(12, GRADED % (2.0, "n"), JUDGES)
    app(GRADED % (3.5, "n"))
    assert result(botwell(*GATE))["improved"]
    assert all("is better" in text for text in published())


def test_an_unchanged_model_that_fails_at_random_is_seldom_called_worse():
    """It takes the benchmark's own number of runs, since a few dozen cannot tell 4% from 5%."""
    assert shares(checked(10, 1), 0)["worse"] <= 0.05


def test_the_repeat_that_is_named_settles_it_about_four_times_in_five():
    chance, settled = np.random.default_rng(5), []

    def outcome(repeat, drop=0.0):
        points = chance.normal(3, 0.4, (20 * repeat, 2, 1)).repeat(2, axis=2) + np.array([[0], [drop]])
        return analyse(gate_run(points, repeat)).gate.checks[0]

    while len(settled) < 25:
        if repeat := (first := outcome(1)).repeat_needed:
            settled.append(outcome(repeat, min(0, first.comparison.difference.gap)).outcome != "undecided")
    assert np.mean(settled) >= 0.7


def test_the_gate_inherits_the_repeat(botwell, approve):
    approve(4, flags=("--no-reviews", "--repeat", 3))
    assert result(botwell(*GATE))["unchanged"] == 12


def test_the_files_hold_counts_ids_and_links_and_no_text(botwell, approve):
    approve(30)
    app("crash() if n == 29 else f'A wrong answer: {n + (n > 8)}'")
    page = botwell(*GATE, status=4).folder / "report.html"
    assert 'href="#view=answers&amp;q=q10&amp;' in page.read_text()
    for text in published():
        assert re.search(r"\b21 .*fell", text)
        assert f"{page}#view=answers" in text
        assert not re.search("private|wrong answer|secret|ValueError", text)


def test_a_server_s_words_are_not_published(botwell, server):
    botwell("--models", "alder", *JUDGES)
    botwell("approve")
    server.script = lambda asked: error(400, "cannot take this private text")
    botwell("gate", "--against", "approved", *FILES, status=5)
    for text in published():
        assert "error 400" in text
        assert "private" not in text


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (SOURCE % "crash()", ()),
        ("raise ValueError('a secret')", ()),
        *((SOURCE % "str(n)", slip) for slip in SLIPS),
    ],
)
def test_an_error_replaces_last_night_s_pass(botwell, approve, source, flags):
    approve(5)
    botwell(*GATE)
    Path("app.py").write_text(source)
    botwell(*GATE, *flags, status=2)
    assert ElementTree.parse("gate.xml").getroot().get("errors") == "1"
    assert published()[1].startswith("### Not passed")
    assert "secret" not in "".join(published())


@pytest.mark.parametrize(("line", "flags"), [("budget = true", ()), ("", ("--budgit", 1))])
def test_an_error_replaces_the_pass_in_a_file_that_the_config_names(botwell, approve, line, flags):
    approve(1)
    botwell(*GATE)
    Path("gate.toml").write_text(f"against = 'approved'\njunit = 'gate.xml'\n{line}")
    botwell("gate", "--config", "gate.toml", *APP, *flags, status=2)
    assert ElementTree.parse("gate.xml").getroot().get("errors") == "1"


def test_no_old_pass_stands_while_a_gate_runs(botwell, approve):
    approve(1)
    botwell(*GATE)
    app("str(n + ('Passed' in pathlib.Path('gate.md').read_text()))")
    botwell(*GATE)


@pytest.fixture
def stopped(botwell, approve):
    approve(12, GRADED % (3.0, "n"), JUDGES)
    app(GRADED % (3.5, "n"))
    return botwell(*GATE, "--budget", 0.01, "--max-tokens", 900, status=3).folder


def test_a_resume_writes_the_files_again_unasked(botwell, stopped):
    assert all("budget" in text for text in published())
    botwell("resume", *APP, "--budget", 5)
    assert published()[1].startswith("### Passed")
    assert "<failure" not in published()[0]


@pytest.mark.parametrize("change", [lambda: app("crash()"), lambda: sums(13)])
def test_a_resume_is_refused_once_what_it_tests_has_changed(botwell, stopped, change):
    change()
    botwell("resume", *APP, "--budget", 5, status=2)
    assert published()[1].startswith("### Not passed")


def test_a_resume_replaces_no_file_that_is_not_a_gate_s(botwell, stopped):
    data = json.loads((stopped / "run.json").read_text())
    data["sources"] |= {"summary": ["README.md"], "junit": ["conftest.py"]}
    (stopped / "run.json").write_text(json.dumps(data))
    Path("README.md").write_text("Mine.")
    botwell("resume", *APP, "--budget", 5)
    assert (Path("README.md").read_text(), Path("conftest.py").exists()) == ("Mine.", False)


def test_mended_answers_do_not_offset_failures_that_repeat(botwell, approve):
    approve(30, "str(n + (n < 10))")
    app("str(n + (n == 20))")
    assert result(botwell(*GATE, status=4))["newly_failed"] == ["q20"]
    botwell("regrade", status=4)


def test_supplied_answers_that_flip_both_ways_are_not_called_repeatable(botwell, approve):
    approve(10, "str(n + (n == 1))")
    Path("today.csv").write_text("\n".join(["id,answer", *(f"q{n},{n + (n == 2)}" for n in range(10))]))
    botwell("gate", "--against", "approved", "--answers", "today.csv", status=5)


@pytest.mark.parametrize(
    ("left", "flags", "status"),
    [(6, (), 0), (5, (), 5), (5, ("--questions", "all"), 5), (12, ("--questions", 2), 0)],
)
def test_the_loss_of_most_approved_questions_does_not_pass(botwell, approve, left, flags, status):
    approve(12)
    sums(left)
    untested = botwell(*GATE, *flags, status=status).data["gate"]["untested_questions"]
    assert untested == (10 if 2 in flags else 12 - left)
    assert all(f"not test {untested} questions" in text for text in published())


def test_the_files_say_that_stored_questions_served(botwell, approve):
    approve(3)
    Path("sums.csv").unlink()
    botwell(*GATE)
    assert all("stored questions" in text for text in published())


def test_the_files_name_an_approved_contestant_that_was_not_tested(botwell):
    botwell("--models", "alder", "birch", *JUDGES)
    botwell("approve")
    botwell("gate", "--against", "approved", "--models", "alder", *FILES)
    assert all("not test birch" in text for text in published())
