"""What the reports say of poor answers, notes, disputes and changed figures, and how prompts.csv goes round."""

import csv
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

from botwell.analysis.results import analyse
from botwell.datasets.prompts import read_prompts
from botwell.grading import letters
from botwell.jobs.assignments import with_audits
from botwell.jobs.kinds.audit import DAMAGES
from botwell.record import Call, Check, Key, Message, Run, role_for
from botwell.reports import classic, verdict
from botwell.reports.document import Place
from botwell.reports.folder import write_reports
from botwell.reports.formats import markdown
from botwell.reports.json_files import shared_keys
from botwell.reports.sections import leaderboard, provenance
from botwell.store.folders import open_folder
from tests.driver import FOUR, THREE
from tests.made_runs import asking, made_run

TASK = "We answer billing questions"
GRADES = {"ash": "A A A- A", "elm": "A D C A", "fir": "B C- ? B", "box": "? ? ? ?"}


def graded():
    """Fir's first answer fails its check. No grade can be read in a review that ends with a question mark."""
    return made_run(
        asking("Add", "Sort", "Count", "Name"),
        GRADES,
        lambda q, name: {"text": f"Answer {q} {name}", "passed": (q, name) != ("1", "fir")},
        lambda q, name, judge: f"Grade: {GRADES[name].split()[int(q) - 1]}",
    )


def with_notes(run, *writers, text="Must hold: 42.", **fields):
    """They take turns."""
    calls = [
        Call(Key("notes", writers[n % len(writers)], question.id), 10_000 + n, text=text, **fields)
        for n, question in enumerate(run.setup.domains[0].questions)
    ]
    return Run(run.setup, (*run.calls, *calls))


def changed(run, **fields):
    return Run(replace(run.setup, **fields), run.calls)


def with_questions(run, **fields):
    (domain,) = run.setup.domains
    return changed(
        run, domains=(replace(domain, questions=tuple(replace(q, **fields) for q in domain.questions)),)
    )


def test_the_leaderboard_counts_poor_answers_and_failed_checks_but_no_unknown_grade():
    board = leaderboard.figures(analyse(graded())).table(Place.SUMMARY)
    at = board.headers.index("Poor answers")
    assert {row[1]: row[at].value for row in board.rows} == {"ash": 0, "elm": 1, "fir": 2, "box": None}


def test_the_json_counts_poor_answers():
    ranking = shared_keys(analyse(graded()))["ranking"]
    assert {each["model"]: each["poor_answers"] for each in ranking} == {"ash": 0, "elm": 1, "fir": 2}


def test_the_verdict_counts_poor_answers_among_those_with_a_score():
    assert "with 2 poor answers in 3" in verdict.glance.key_figures(analyse(graded()), "fir")[0].note


@pytest.mark.browser
def test_a_count_leads_to_the_poor_answers_worst_first(show):
    page = show(graded())
    page.locator(".board tr", has_text="fir").get_by_role("link").click()
    expect(page.locator("#reader .start")).to_have_text(["Add", "Sort"])
    page.locator("#reader a").last.click()
    expect(page.locator(".answer .prose").first).to_have_text("Answer 2 fir")


@pytest.mark.browser
@pytest.mark.parametrize(
    ("run", "words"),
    [
        (with_notes(graded(), "elm", text="<b>42</b>"), "<b>42</b> Model-written by elm"),
        (with_questions(graded(), notes="Mine."), "Mine. Given with the questions."),
        (
            with_questions(graded(), check=Check("is-json", also=(Check("contains", "x", ("y",)),))),
            "contains x or y",
        ),
        (changed(graded(), settings=replace(graded().setup.settings, role=role_for(TASK), task=TASK)), TASK),
    ],
)
def test_the_reader_shows_what_came_with_a_question(show, run, words):
    expect(show(run, "#view=answers&q=2").locator(".asked")).to_contain_text(words, use_inner_text=True)


def test_notes_that_were_cut_off_are_not_reported():
    assert analyse(with_notes(graded(), "elm", finish_reason="length")).notes == {}


def noisy(seed, gain, writers=("ash", "elm")):
    chance, level = random.Random(seed), {"ash": 3.3, "elm": 3.0, "fir": 2.6, "box": 2.8}
    quality = {
        (str(n + 1), name): level[name]
        + chance.gauss(0, 0.3)
        + (gain if name == writers[n % len(writers)] else 0)
        for n in range(12)
        for name in level
    }
    run = made_run(
        asking(*(f"Task {n}" for n in range(12))),
        level,
        lambda q, name: f"Answer {q} {name}",
        lambda q, name, judge: letters.nearest_letter(quality[q, name] + chance.gauss(0, 0.2), split=False),
    )
    return analyse(with_notes(run, *writers))


@pytest.mark.parametrize("gain", [0, 0.4])
def test_the_interval_of_a_writer_s_gain_covers_the_truth(gain):
    effects = [noisy(seed, gain).own_notes_effect for seed in range(40)]
    assert sum(effect.low <= gain <= effect.high for effect in effects) >= 35


@pytest.mark.parametrize(
    ("gain", "writers", "words", "is_in_front"),
    [
        (0.6, ("ash", "elm"), "Writers do better on their own notes: +0.", True),
        (0, ("ash", "elm"), "are not shown to do better", False),
        (0.6, ("ash",), "cannot be measured", False),
    ],
)
def test_only_a_gain_that_is_shown_stands_on_the_first_screen(gain, writers, words, is_in_front):
    results = noisy(0, gain, writers)
    places = [words in " ".join(lines) for lines in (verdict.details(results), provenance.sources(results))]
    assert places == [is_in_front, not is_in_front]


def test_the_report_names_lenient_and_strict_graders():
    given = {"oak": "A", "pine": "B", "yew": "C"}
    run = made_run(asking("Add"), ["ash", "elm"], lambda q, name: name, lambda q, name, judge: given[judge])
    report = markdown(classic.boswell_report(analyse(run)))
    assert re.findall(r"(\w+) against the median grade: (\w+)", report) == [
        ("Lenient", "oak"),
        ("Strict", "yew"),
    ]


def test_dropped_prompts_are_counted():
    run = graded()
    run = changed(run, domains=(replace(run.setup.domains[0], dropped_questions=3),))
    assert "3 written prompts" in " ".join(provenance.sources(analyse(run)))


@pytest.fixture
def picked(botwell):
    return botwell("pick", TASK, *FOUR, "--questions", 4, "--no-explain")


@pytest.mark.parametrize(
    "words",
    ["Models wrote notes for the graders of 4 of 4", "The sheet of facts, invented by", "These facts are by"],
)
def test_the_page_says_who_wrote_what(picked, words):
    assert words in picked.read("report.html")


@pytest.mark.parametrize("index", [None, 50])
def test_the_index_is_credited_only_where_it_chose(botwell, server, index):
    server.catalog[0] |= {"benchmarks": {"artificial_analysis": {"intelligence_index": index}}}
    report = botwell(*THREE, "--notes").read("summary_report.md")
    assert ("Artificial Analysis" in report) == bool(index)


def test_notes_and_questions_are_billed_under_their_own_headings(picked):
    run = open_folder(picked.folder).read()
    phases = analyse(run).spending.phases
    kinds = [call.key.kind for call in run.calls]
    assert [phases[name].calls for name in ("notes", "questions", "other")] == [
        kinds.count("notes"),
        kinds.count("facts") + kinds.count("write"),
        kinds.count("verify"),
    ]


@pytest.fixture
def given_back(botwell, server, picked):
    rows = list(csv.reader(picked.read("prompts.csv").splitlines(keepends=True)))[:5]
    rows[1][-1] = "My own correction."
    with Path("edited.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    server.asked.clear()
    botwell("pick", TASK, *FOUR, "--prompts", "edited.csv", "--no-explain", "--no-cache")
    return server


def test_corrected_notes_reach_the_graders(given_back):
    assert any("My own correction." in asked.prompt for asked in given_back.calls("review"))


def test_notes_that_are_given_back_are_not_bought_again(given_back):
    assert given_back.calls("notes") == []


def test_all_that_a_question_holds_goes_round(tmp_path):
    run = with_questions(
        graded(),
        messages=(Message("system", "Fees are 3%."), Message("user", "=A1?")),
        reference="-5",
        check=Check("number", "-5", also=(Check("icontains", "eur", ("€",)),)),
    )
    write_reports(analyse(with_notes(run, "elm", text="- Must hold:\n42")), tmp_path, charts=False)
    questions = with_questions(run, notes="- Must hold:\n42").setup.domains[0].questions
    assert read_prompts(tmp_path / "prompts.csv").questions == questions


def rewritten(folder, edit):
    """prompts.csv after that edit, and again once the run has gained notes."""
    run, file = with_questions(graded(), written_by="elm"), folder / "prompts.csv"
    write_reports(analyse(run), folder, charts=False)
    file.write_bytes(edited := edit(file.read_bytes()))
    write_reports(analyse(with_notes(run, "elm")), folder, charts=False)
    return edited, file.read_bytes()


@pytest.mark.parametrize(
    "edit", [lambda text: text.replace(b"Sort", b"Mine"), lambda text: text[: text.index(b"4,Name")]]
)
def test_edits_outlive_new_reports(tmp_path, edit):
    edited, after = rewritten(tmp_path, edit)
    assert after == edited


def test_an_unedited_file_gains_later_notes(tmp_path):
    assert b"Must hold" in rewritten(tmp_path, bytes)[1]


@pytest.mark.parametrize(
    ("answer", "copy"),
    [
        ("3 and 4 make 7.", "3 and 4 make 4."),
        ("It costs $1,250.50 [2].\n\n2. Pay in UTF-8", "It costs $4,250.50 [2].\n\n2. Pay in UTF-8"),
        ("答案是４２元", "答案是７２元"),
        ("## Step 1: Think\n1) Use h2", "## Step 1: Think\n1) Use h2"),
    ],
)
def test_the_last_real_figure_is_changed(answer, copy):
    assert DAMAGES["changed_figure"](answer) == copy


def test_an_answer_without_a_figure_gets_no_such_copy(botwell, server):
    server.script = lambda asked: (
        asked.kind == "essay" and server.answer(asked, f"Words by {asked.name[::-1]}.")
    )
    data = botwell(*THREE, "--audit").data
    assert (len(server.calls("review")), data["partial"]) == (6 + 3 * 8, False)


def test_a_changed_figure_has_its_own_rows_and_no_part_in_the_result(botwell):
    audit = botwell(*THREE, "--audit").data["audit"]
    tried = sum(row["tried"] for row in audit["rows"] if row["damage"] == "changed_figure")
    assert (tried, audit["caught"], audit["tried"]) == (6, 18, 18)


def test_an_audit_that_has_begun_keeps_its_damages():
    setup = with_audits(replace(graded().setup, settings=replace(graded().setup.settings, audit=True)))
    older = replace(setup, jobs=tuple(job for job in setup.jobs if job.damage != "changed_figure"))
    assert with_audits(older) == older
