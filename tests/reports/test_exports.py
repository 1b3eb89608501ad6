"""What users and models wrote stays text in every file, and our own files import again."""

import csv
import io
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from openpyxl import load_workbook

import botwell as package
from botwell.files import distinct_names
from botwell.reports.document import Table, Verbatim
from botwell.reports.formats import markdown, one_line
from tests.driver import write_panel

NAMES = ["=1+1", "@SUM(A1)|x", "<img src=x onerror=alert(1)>", "-é $a$ [x](javascript:alert(1))"]
HOSTILE = (
    "=cmd()\n\n<script>alert(1)</script> ![i](//127.0.0.1:9/i) [go](javascript:alert(1))\n```\n\x1b[2J\x00"
)
PARSER = MarkdownIt("commonmark").enable("table")
PARSER.validateLink = lambda url: True  # as the most trusting viewer would
PIECES = st.sampled_from([*"<>![]()`~*_|\\&#:\n =", "```", "<b>", "javascript:", "&lt;", "a", "    "])
TEXTS = st.lists(PIECES, max_size=25).map("".join)


def token_types(text):
    return {token.type for block in PARSER.parse(text) for token in (block, *(block.children or ()))}


@pytest.fixture
def hostile_run(botwell, server):
    write_panel(
        *({"name": name, "model_id": model["id"]} for name, model in zip(NAMES, server.catalog, strict=False))
    )
    server.script = lambda asked: server.answer(asked, f"{HOSTILE}\n```\n{server.text(asked)}")
    return botwell("--quotient", "paper")


def test_markdown_holds_no_html_image_or_link(hostile_run):
    files = list(hostile_run.folder.rglob("*.md"))
    assert len(files) > 10
    assert "\x1b" not in hostile_run.out
    for file in files:
        assert not token_types(file.read_text(encoding="utf-8")) & {
            "html_block",
            "html_inline",
            "image",
            "link_open",
        }


def test_no_csv_cell_begins_like_a_formula(hostile_run):
    for file in hostile_run.folder.rglob("*.csv"):
        cells = [
            cell for row in csv.reader(io.StringIO(file.read_text(encoding="utf-8-sig"))) for cell in row
        ]
        assert "'=1+1" in cells
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@")) and cell.strip("-.0123456789")]


def test_the_workbook_has_numbers_frozen_headers_and_no_formula(hostile_run):
    book = load_workbook(hostile_run.folder / "results.xlsx")
    assert {"Leaderboard", "Matrix", "Graders", "Reviews", "Costs"} <= set(book.sheetnames)
    assert all(sheet.freeze_panes == "B2" for sheet in book)
    assert not [cell for sheet in book for row in sheet.iter_rows() for cell in row if cell.data_type == "f"]
    best = dict(zip(*list(book["Leaderboard"].values)[:2], strict=True))
    assert (best["Model"], best["Peer score"]) == (
        "=1+1",
        pytest.approx(hostile_run.data["ranking"][0]["score"]),
    )


@pytest.mark.parametrize("name", ["reviews.csv", "grades_table.csv", "results.xlsx", "full_results.json"])
def test_our_own_files_import_again(botwell, hostile_run, name):
    again = botwell("import", shutil.copy(hostile_run.folder / name, "."))
    assert again.grades == hostile_run.grades
    assert len(again.grades) == 16
    untimed = [[row | {"latency_p95": None} for row in run.data["ranking"]] for run in (again, hostile_run)]
    assert untimed[0] == untimed[1]


@pytest.mark.parametrize(
    "stored", sorted(Path(__file__).parents[1].glob("stored/v?")), ids=lambda path: path.name
)
def test_what_each_release_stored_still_opens_and_resumes(botwell, server, stored):
    """A run of three models that ran out of credit after four reviews."""
    shutil.copytree(stored, ".", dirs_exist_ok=True)
    (folder,) = Path("results").iterdir()
    assert package.load_run(folder).points.count() == 4
    assert "Entries: 7" in botwell("cache", "stats").out
    assert "zenith/alder" in botwell("--list-models").out
    assert "Fixture" in botwell("--list-domains").out
    assert len(botwell("resume").grades) == 6
    assert len(server.asked) == 2


def test_a_newer_format_is_refused_by_name(botwell):
    Path("results/20990101-000000-x").mkdir(parents=True)
    Path("results/20990101-000000-x/run.json").write_text('{"format_version": 99}')
    assert "Upgrade botwell" in botwell("report", status=2).said


@settings(derandomize=True, deadline=None)
@given(TEXTS)
def test_a_table_cell_reads_back_as_its_text(text):
    cells = [
        token
        for token in PARSER.parse(markdown([Table(["a", "b"], [[text, "end"]])]))
        if token.type == "inline"
    ]
    assert ["".join(part.content for part in cell.children) for cell in cells] == [
        "a",
        "b",
        one_line(text),
        "end",
    ]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TEXTS, TEXTS)
def test_two_replies_cannot_combine_into_markup(first, second):
    found = token_types(markdown([Verbatim(first), Verbatim(second)]))
    assert not found & {"html_block", "html_inline", "image", "link_open"}


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text('aA./\\:* -2CON"é', max_size=6), unique=True))
def test_file_names_are_distinct_and_valid_on_windows(texts):
    names = distinct_names(texts).values()
    assert len({name.casefold() for name in names}) == len(texts)
    assert all(
        name and name[-1] not in " ." and not set(name) & set('/\\:*"') and name != "CON" for name in names
    )
