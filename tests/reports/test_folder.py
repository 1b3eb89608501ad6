"""Which files a run's folder gets."""

import csv
import io
from pathlib import Path

import pytest

from tests.driver import THREE

NEEDED = {
    *("run.json", "journal.jsonl", "report.html", "summary_report.md", "cost_report.md", "results.xlsx"),
    *("full_results.json", "grades.json", "answers.csv", "reviews.csv", "grades_table.csv"),
}
CHARTS = {"charts/leaderboard.png", "charts/quality_against_cost.png"}
CLASSIC = {
    *("boswell_report.md", "boswell_quotient.md", "timing_report.md", "grades_table.md", "grades_table.txt"),
    *("grading_bias.md", "grading_bias.txt", "essays/alder.md", "essays/birch.md", "essays/cedar.md"),
}


def files(run):
    return {file.relative_to(run.folder).as_posix() for file in run.folder.rglob("[!.]*.*")} - {"run.lock"}


@pytest.fixture
def own(botwell):
    Path("asks.csv").write_text("prompt\n" + "".join(f"Explain task {n}.\n" for n in range(6)))
    return lambda *flags, **options: botwell(*THREE, "--prompts", "asks.csv", *flags, **options)


def test_own_prompts_get_only_the_files_that_a_user_needs(own):
    assert files(own(charts=True)) == NEEDED | CHARTS


def test_no_report_on_own_prompts_shows_the_quotient_or_names_a_file_that_is_not_there(own):
    run = own()
    for name in ("report.html", "summary_report.md", "cost_report.md"):
        assert "Boswell Quotient" not in run.read(name)
    assert run.data["essay_files"] == {}


def test_a_domain_gets_the_classic_reports(botwell):
    assert files(botwell(*THREE)) == NEEDED | CLASSIC


def test_a_named_quotient_brings_the_classic_reports_back(botwell, own):
    assert files(own("--quotient", "classic")) == NEEDED | CLASSIC
    assert files(botwell("report", "--directory", own().folder, "--quotient", "classic")) == NEEDED | CLASSIC


def test_checks_alone_get_no_table_of_median_grades(own):
    assert files(own("--check", "contains: quality", "--no-reviews")) == NEEDED - {"grades_table.csv"}


def test_a_new_verdict_leaves_no_file_with_the_old_one(botwell, own):
    first = own(charts=True)
    botwell("report", "--quotient", "classic")
    old = first.data["verdict"]
    limited = botwell("report", "--max-cost", 0.000001)
    assert limited.data["verdict"] != old
    assert limited.data["verdict"] in limited.read("boswell_report.md")
    assert files(limited) == NEEDED | CLASSIC


def test_the_reviews_have_their_feedback(botwell, server):
    server.script = lambda asked: (
        asked.kind == "review" and server.answer(asked, "=Thin,\nbut fair.\nGrade: B")
    )
    rows = csv.DictReader(io.StringIO(botwell(*THREE).read("reviews.csv")))
    assert [row["feedback"] for row in rows] == ["'=Thin,\nbut fair.\nGrade: B"] * 6
