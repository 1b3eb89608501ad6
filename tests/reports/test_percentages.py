"""Where checks alone decide, every report gives percentages, and the JSON's scores stay in grade points."""

import re
from pathlib import Path

import openpyxl
import pytest

import botwell as package

FLAGS = ("--prompts", "in.csv", "--check", "equals: yes", "--no-reviews")
IN_POINTS = re.compile(r"Quotient|Median Grade|grade points|\d points|A- to A|\b3\.[68]0\b")


def write_answers(file, **failures):
    rows = (
        f"{n},{name},{'no' if n < wrong else 'yes'}\n" for name, wrong in failures.items() for n in range(40)
    )
    Path(file).write_text("id,author,answer\n" + "".join(rows))


@pytest.fixture
def run(botwell):
    Path("in.csv").write_text("id,prompt\n" + "".join(f"{n},Is {n} a number?\n" for n in range(40)))
    write_answers("a.csv", q=2, r=4)
    return botwell(*FLAGS, "--answers", "a.csv", "--baseline", "r", "--quotient", "classic")


def test_no_report_speaks_of_points_or_a_quotient(run):
    page = re.sub(r"(?s)<(script|style|template)\b.*?</\1>|<[^>]*>", " ", run.read("report.html"))
    texts = [
        run.out,
        page,
        *(file.read_text() for file in run.folder.glob("*_report.md") if "cost" not in file.name),
    ]
    assert [IN_POINTS.findall(text) for text in texts] == [[], [], []]
    assert all("90%" in text for text in texts)
    assert "3.75 percentage points" in page


def test_the_json_keeps_grade_points_and_has_no_medians(run):
    assert [row["score"] for row in run.data["ranking"]] == pytest.approx([3.8, 3.6])
    assert run.data["summary"] == run.data["boswell_quotient"]["model_scores"] == {}


def test_the_workbook_holds_shares(run):
    headers, first, _ = openpyxl.load_workbook(run.folder / "results.xlsx")["Leaderboard"].values
    assert first[headers.index("Pass rate")] == pytest.approx(0.95)


def test_compare_takes_grade_points_and_speaks_of_percentage_points(botwell, run):
    said = botwell("compare", "r", "q", "--margin", 1).said
    assert "-5.00 percentage points" in said
    assert "25 percentage points" in said


def test_a_gate_speaks_of_percentage_points(botwell, run):
    write_answers("b.csv", q=22, r=4)
    files = ("--junit", "gate.xml", "--summary", "gate.md")
    gate = botwell("gate", "--against", run.folder, "--answers", "b.csv", *files, status=4)
    for text in (gate.said, Path("gate.xml").read_text(), Path("gate.md").read_text()):
        assert "-50.0 percentage points" in text
        assert not IN_POINTS.search(text)


def test_rate_names_the_columns_that_another_tools_export_lacks(botwell, run):
    Path("votes.jsonl").write_text('{"question_id": 0, "model_a": "q", "model_b": "r", "winner": "model_b"}')
    assert "--column left=NAME" in botwell("rate", "votes.jsonl", status=2).said


def test_rate_is_refused_and_stores_nothing(botwell, run):
    Path("labels.csv").write_text("id,author,label\n0,q,good\n1,r,bad\n")
    before = run.read("run.json")
    assert "Checks alone decide" in botwell("rate", "labels.csv", status=2).said
    assert run.read("run.json") == before


def test_a_notebook_shows_the_verdict_and_the_leaderboard_as_text(run):
    write_answers("a.csv", **{"<i>q": 2, "r": 30})
    result = package.run(
        prompts="in.csv", answers="a.csv", check="equals: yes", no_reviews=True, no_charts=True
    )
    (show,) = (getattr(result, name) for name in dir(result) if name.endswith("repr_html_"))
    assert "Use &lt;i&gt;q" in show()
    assert "95%</td>" in show()
    assert "<i>" not in show()


def test_several_domains_have_no_quotient_either(botwell):
    domains = ("--domain", "pol_sci_1", "pol_sci_2")
    run = botwell(*domains, "--models", "alder", "birch", "--check", "regex: .", "--no-reviews")
    assert not run.data["aggregated_data"]["model_scores"]
    assert not list(run.folder.rglob("*boswell_*.md"))
    assert "100%" in run.out


@pytest.mark.parametrize("scheme", ["original", "paper"])
def test_no_scheme_gives_a_quotient_in_a_later_report(botwell, run, scheme):
    botwell("report", "--quotient", scheme)
    assert not run.data["boswell_quotient"]["model_scores"]
