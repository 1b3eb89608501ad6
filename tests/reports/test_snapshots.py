"""One snapshot of each report. To accept a change, run these with UPDATE_SNAPSHOTS=1 and read the diff."""

import html
import json
import os
import re
from pathlib import Path

import pytest
from openpyxl import load_workbook

from botwell.analysis.results import analyse
from botwell.reports import console
from botwell.reports.folder import write_reports
from tests.reports.test_report_files import race, run_with_auto_fails

SNAPSHOTS = Path(__file__).with_name("snapshots")


def page_text(file):
    body = re.search("<body>(.*)<dialog", file.read_text(encoding="utf-8"), re.DOTALL)[1]
    lines = (" ".join(line.split()) for line in re.sub("<[^>]*>", " ", body).splitlines())
    return html.unescape("".join(f"{line}\n" for line in lines if line))


def workbook_text(file):
    """Returns the first rows of each sheet."""
    rows = ((sheet.title, row) for sheet in load_workbook(file) for row in list(sheet.values)[:7])
    return "".join(
        f"{title}: {[round(cell, 2) if isinstance(cell, float) else cell for cell in row]}\n"
        for title, row in rows
    )


def json_keys(file):
    """Returns the keys at the top, and those of an entry of the ranking and of the contestants."""
    data = json.loads(file.read_bytes())
    parts = {"": data, "ranking[].": data["ranking"][0], "contestants.q.": data["contestants"]["q"]}
    return "".join(f"{prefix}{key}\n" for prefix, part in parts.items() for key in sorted(part))


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("reports")
    for name, run in {"classic": run_with_auto_fails(), "race": race()}.items():
        results = analyse(run)
        assert write_reports(results, root / name, charts=False) == []
        said = console.summary(results, Path(name), Path("report.html"))
        (root / name / "console.txt").write_text(said, encoding="utf-8")
    return root


@pytest.mark.parametrize(
    "name",
    [
        *("race/console.txt", "race/summary_report.md", "race/report.html", "race/results.xlsx"),
        *("race/full_results.json", "classic/boswell_report.md", "classic/cost_report.md"),
        *("classic/grades_table.txt", "classic/grading_bias.txt", "classic/essays/q.md"),
    ],
)
def test_a_report_matches_its_snapshot(folders, name):
    file, snapshot = folders / name, SNAPSHOTS / f"{Path(name).name.removesuffix('.txt')}.txt"
    read = {".html": page_text, ".xlsx": workbook_text, ".json": json_keys}.get(file.suffix)
    text = read(file) if read else file.read_text(encoding="utf-8")
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(text, encoding="utf-8")
    assert text == snapshot.read_text(encoding="utf-8"), (
        "If this is meant, run again with UPDATE_SNAPSHOTS=1."
    )
