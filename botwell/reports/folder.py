"""Writes every derived file of a results folder. One that fails costs none of the others."""

import hashlib
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from botwell.analysis.collect import Samples
from botwell.analysis.quotients.across import Across
from botwell.analysis.results import Results
from botwell.files import distinct_names, write_whole
from botwell.record import EMPATHY_DOMAIN
from botwell.reports import commands, exports, verdict
from botwell.reports.classic import narrative
from botwell.reports.classic.answer_files import essay_documents
from botwell.reports.classic.paper_tables import paper_tables
from botwell.reports.classic.workbook import workbook
from botwell.reports.document import Block, Command, Field, Heading
from botwell.reports.formats import csv_text, markdown, plain_text
from botwell.reports.json import files as json_files
from botwell.reports.json.figures import Data
from botwell.reports.page.build import page
from botwell.reports.sections import costs, grader_tables, passages
from botwell.reports.sections.provenance import started
from botwell.store.folders import FULL_RESULTS_FILE

AGGREGATE_FILE = "aggregate_boswell_quotient.json"
PAGE_FILE = "report.html"
_PROMPTS_CHECKSUM = ".prompts.sha256"


class _Folder:
    def __init__(self, results: Results, path: Path, budget: float | None) -> None:
        self.results = results
        self.path = path
        self.command = commands.to_continue(results, path, budget)
        self.resume = self.command and commands.from_folder(self.command, path)
        self.next_step: list[Block] = (
            [Command("To continue, from this file's folder", self.resume)] if self.resume else []
        )
        self.failures: list[str] = []

    def file(self, name: str, content: Callable[[], str | bytes]) -> None:
        target = self.path / name
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_whole(target, content(), durable=False)
        except Exception as error:
            self.failures.append(f"{target}: {error or type(error).__name__}")

    def json(self, name: str, data: Callable[[], Data]) -> None:
        self.file(name, lambda: json_files.as_json(data() | {"to_continue": self.command}))

    def report(self, name: str, title: str, body: Callable[[], Iterable[Block]]) -> None:
        results = self.results
        render = partial(plain_text, ruled=True) if name.endswith(".txt") else markdown
        about = [Field("Domain", verdict.title(results)), Field("Run timestamp", started(results))]
        self.file(
            name,
            lambda: render([Heading(title, 1), *verdict.banner(results), *self.next_step, *about, *body()]),
        )

    def pictures(self, steps: Callable[[], costs.Steps] = dict) -> None:
        from botwell.reports import charts  # slow to import

        drawn = charts.of_quality_and_price(self.results) | charts.of_the_classic_test(self.results, steps)
        for name, draw in drawn.items():
            self.file(name, partial(charts.png, draw, self.results, self.command))

    def answers(self, samples: Samples, folder: str) -> dict[str, str]:
        names = distinct_names(samples.authors)
        files = {}
        for author, (heading, *blocks) in essay_documents(samples).items():
            files[author] = f"{folder}/{names[author]}.md"
            self.file(files[author], partial(markdown, [heading, *self.next_step, *blocks]))
        return {author: (self.path / name).as_posix() for author, name in files.items()}

    def prompts(self) -> None:
        """The user is invited to edit this file, so it is replaced only while it is as a run wrote it."""
        table, file = exports.prompts_table(self.results), self.path / "prompts.csv"
        if not table.rows:
            return
        text = csv_text(table)
        # Release 1.1 wrote fewer columns, and no checksum.
        ours = [text, csv_text(table.without("reference", "check", "grading_notes"))]
        if _is_edited(file, ours):
            self.file("prompts-unedited.csv", lambda: text)
        else:
            self.file(file.name, lambda: text)
            self.file(_PROMPTS_CHECKSUM, lambda: _checksum(text.encode()))

    def shared_files(self) -> None:
        results = self.results
        self.file(PAGE_FILE, lambda: page(results, self.resume))
        self.file("reviews.csv", lambda: csv_text(exports.reviews_table(results).without("feedback")))
        self.file("answers.csv", lambda: csv_text(exports.answers_table(results)))
        self.prompts()
        self.report("summary_report.md", "Boswell Test Summary", lambda: passages.ranking(results))
        self.report("cost_report.md", "Boswell Test Cost Report", lambda: costs.cost_report(results))
        self.file("results.xlsx", lambda: workbook(results, self.resume))


def _is_edited(prompts: Path, ours: list[str]) -> bool:
    try:
        kept = prompts.read_bytes()
        is_ours = any(kept == text.encode() for text in ours)
        return not is_ours and _checksum(kept) != prompts.with_name(_PROMPTS_CHECKSUM).read_bytes()
    except OSError:
        return prompts.exists()


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def write_domain(
    results: Results, path: Path, analysis_seconds: float, *, charts: bool, budget: float | None = None
) -> list[str]:
    """Returns the files that could not be written, each with its reason. `budget` would finish a stopped run."""
    began = time.perf_counter()
    folder = _Folder(results, path, budget)
    essay_files = folder.answers(results.samples, "essays")
    if results.scoring.companion and results.scoring.companion.domains[0].empathy_only:
        folder.answers(results.scoring.companion, f"essays/{EMPATHY_DOMAIN}")
    folder.shared_files()
    folder.file("grades_table.csv", lambda: csv_text(grader_tables.grade_table(results)))
    legend = "Rows are authors and columns are graders. With several questions, a cell is their median."
    for ending in ("md", "txt"):
        folder.report(
            f"grades_table.{ending}", "Grades", lambda: [grader_tables.grade_table(results), legend]
        )
        folder.report(f"grading_bias.{ending}", "Grading Bias", lambda: [grader_tables.bias_table(results)])
    folder.report("boswell_quotient.md", "Boswell Quotient", lambda: passages.quotient(results))
    folder.report("boswell_report.md", "Boswell Test Report", lambda: narrative.boswell_report(results))
    _write_paper(folder)

    def steps_so_far() -> costs.Steps:
        ours = {"analysis": analysis_seconds, "file_generation": time.perf_counter() - began}
        return results.timing.phases | ours

    if charts:
        folder.pictures(steps_so_far)
    steps = steps_so_far()
    folder.report(
        "timing_report.md", "Boswell Test Timing Report", lambda: costs.timing_report(results, steps)
    )
    full = json_files.full_results(results, steps, path.as_posix(), essay_files)
    folder.json(FULL_RESULTS_FILE, lambda: full)
    folder.json("grades.json", lambda: json_files.grades_subset(full))
    return folder.failures


def write_aggregate(
    results: Results, across: Across, path: Path, sources: list[str], *, charts: bool, budget: float | None
) -> list[str]:
    folder = _Folder(results, path, budget)
    folder.json(AGGREGATE_FILE, lambda: json_files.aggregate_results(results, across, sources))
    folder.report(
        "aggregate_boswell_report.md",
        "Aggregate Boswell Report",
        lambda: narrative.aggregate_report(results, across),
    )
    folder.shared_files()
    if charts:
        folder.pictures()
    return folder.failures


def _write_paper(folder: _Folder) -> None:
    # Tables from an earlier scoring would contradict the files beside them.
    for stale in folder.path.glob("paper/table[1-4].*"):
        stale.unlink()
    for source in paper_tables(folder.results):
        stem = f"paper/{source.file}"
        folder.report(f"{stem}.md", source.title, partial(list[Block], [source.table, source.caption]))
        folder.file(f"{stem}.csv", partial(csv_text, source.table))
