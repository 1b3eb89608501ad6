"""Writes every derived file of a results folder. One that fails costs none of the others."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from botwell.analysis.collect import Work
from botwell.analysis.quotients.across import Across
from botwell.analysis.results import Results
from botwell.files import distinct_names
from botwell.record import EMPATHY_DOMAIN
from botwell.reports import costs, json_results, narrative, sections, tables, verdict
from botwell.reports.answer_files import essay_documents
from botwell.reports.charts import classic, peers
from botwell.reports.charts.table_image import table_image
from botwell.reports.document import Block, Field, Heading
from botwell.reports.formats import csv_text, markdown, plain_text
from botwell.reports.page.build import page
from botwell.reports.paper_tables import paper_tables
from botwell.reports.provenance import started
from botwell.reports.workbook import write_workbook
from botwell.store.folders import FULL_RESULTS_FILE

AGGREGATE_FILE = "aggregate_boswell_quotient.json"
PAGE_FILE = "report.html"

_Chart = Callable[[Results, Path], None]
_PEER_CHARTS: dict[str, _Chart] = {
    "leaderboard": peers.leaderboard,
    "heat_map": peers.heat_map,
    "quality_against_cost": peers.quality_against_cost,
}
_DOMAIN_CHARTS: dict[str, _Chart] = {
    "grading_bias": classic.grading_bias,
    "grade_distribution": classic.grade_distribution,
    "essay_generation_time": classic.essay_generation_time,
    "average_grading_time": classic.average_grading_time,
    "cost_breakdown": classic.cost_breakdown,
    "boswell_quotient": classic.boswell_quotient,
    "boswell_quotient_components": classic.quotient_components,
}
_AGGREGATE_CHARTS: dict[str, _Chart] = {
    "aggregate_boswell_quotient": classic.boswell_quotient,
    "domain_comparison": classic.domain_comparison,
    "aggregate_component_breakdown": classic.quotient_components,
}


class _Folder:
    def __init__(self, results: Results, path: Path, charts: bool) -> None:
        self._with_charts = charts
        self.results = results
        self.path = path
        self.failures: list[str] = []

    def file(self, name: str, write: Callable[[Path], object]) -> None:
        """Written under another name first, so that a full disk leaves no half of a file."""
        if name.endswith(".png") and not self._with_charts:
            return
        target = self.path / name
        draft = target.with_name(f".draft{target.suffix}")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            write(draft)
            draft.replace(target)
        except Exception as error:
            self.failures.append(f"{target}: {error or type(error).__name__}")
            if draft.is_file():
                draft.unlink()

    def text(self, name: str, content: Callable[[], str]) -> None:
        self.file(name, lambda path: path.write_text(content(), encoding="utf-8", newline=""))

    def report(self, name: str, title: str, body: Callable[[], Iterable[Block]]) -> None:
        results = self.results
        render = plain_text if name.endswith(".txt") else markdown
        about = [Field("Domain", verdict.title(results)), Field("Run timestamp", started(results))]
        self.text(name, lambda: render([Heading(title, 1), *verdict.banner(results), *about, *body()]))

    def charts(self, charts: dict[str, _Chart]) -> None:
        for name, draw in charts.items():
            self.file(f"charts/{name}.png", partial(draw, self.results))

    def answers(self, work: Work, folder: str) -> dict[str, str]:
        names = distinct_names(work.authors)
        files = {}
        for author, blocks in essay_documents(work).items():
            files[author] = f"{folder}/{names[author]}.md"
            self.text(files[author], partial(markdown, blocks))
        return {author: (self.path / name).as_posix() for author, name in files.items()}

    def shared_files(self) -> None:
        results = self.results
        self.text(PAGE_FILE, lambda: page(results))
        self.text("reviews.csv", lambda: csv_text(tables.reviews_table(results)))
        self.report("summary_report.md", "Boswell Test Summary", lambda: sections.ranking(results))
        self.report("cost_report.md", "Boswell Test Cost Report", lambda: costs.cost_report(results))
        self.file("results.xlsx", partial(write_workbook, results))
        self.charts(_PEER_CHARTS)


def write_domain(results: Results, path: Path, analysis_seconds: float, *, charts: bool) -> list[str]:
    """Returns the files that could not be written, each with its reason."""
    began = time.perf_counter()
    folder = _Folder(results, path, charts)
    essay_files = folder.answers(results.work, "essays")
    if results.scoring.companion and results.scoring.companion.domains[0].empathy_only:
        folder.answers(results.scoring.companion, f"essays/{EMPATHY_DOMAIN}")
    folder.shared_files()
    folder.text("grades_table.csv", lambda: csv_text(tables.grade_table(results)))
    legend = "Rows are authors and columns are graders. With several questions, a cell is their median."
    for ending in ("md", "txt"):
        folder.report(f"grades_table.{ending}", "Grades", lambda: [tables.grade_table(results), legend])
        folder.report(f"grading_bias.{ending}", "Grading Bias", lambda: [tables.bias_table(results)])
    folder.report("boswell_quotient.md", "Boswell Quotient", lambda: sections.quotient(results))
    folder.report("boswell_report.md", "Boswell Test Report", lambda: narrative.boswell_report(results))
    _write_paper(folder)
    folder.charts(_DOMAIN_CHARTS)
    steps = results.timing.phases | {
        "analysis": analysis_seconds,
        "file_generation": time.perf_counter() - began,
    }
    folder.file("charts/time_breakdown.png", partial(classic.time_breakdown, results, steps))
    folder.report(
        "timing_report.md", "Boswell Test Timing Report", lambda: costs.timing_report(results, steps)
    )
    full = json_results.full_results(results, steps, path.as_posix(), essay_files)
    folder.text(FULL_RESULTS_FILE, lambda: json_results.as_json(full))
    folder.text("grades.json", lambda: json_results.as_json(json_results.grades_subset(full)))
    return folder.failures


def write_aggregate(
    results: Results, across: Across, path: Path, sources: list[str], *, charts: bool
) -> list[str]:
    folder = _Folder(results, path, charts)
    folder.text(
        AGGREGATE_FILE, lambda: json_results.as_json(json_results.aggregate_results(results, across, sources))
    )
    folder.report(
        "aggregate_boswell_report.md",
        "Aggregate Boswell Report",
        lambda: narrative.aggregate_report(results, across),
    )
    folder.shared_files()
    folder.charts(_AGGREGATE_CHARTS)
    return folder.failures


def _write_paper(folder: _Folder) -> None:
    # Tables from an earlier scoring would contradict the files beside them.
    for stale in folder.path.glob("paper/table[1-4].*"):
        stale.unlink()
    for source in paper_tables(folder.results):
        stem = f"paper/{source.file}"
        folder.report(f"{stem}.md", source.title, partial(list[Block], [source.table, source.caption]))
        folder.text(f"{stem}.csv", partial(csv_text, source.table))
        folder.file(f"{stem}.png", partial(table_image, folder.results, source))
