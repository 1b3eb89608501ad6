"""Decides which files a results folder gets, and writes them. A file that fails costs none of the others."""

import hashlib
import shlex
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from botwell.analysis.collect import NO_ANSWER, Samples
from botwell.analysis.results import Results
from botwell.files import distinct_names, write_whole
from botwell.record import EMPATHY_DOMAIN
from botwell.reports import classic, exports, improvement, json_files, verdict
from botwell.reports.document import Block, Command, Field, Heading
from botwell.reports.formats import csv_text, markdown, plain_text
from botwell.reports.page.build import page
from botwell.reports.sections import costs, graders, overview, quotient
from botwell.reports.sections.paper_tables import paper_tables
from botwell.reports.sections.provenance import started
from botwell.reports.workbook import workbook
from botwell.store.folders import FULL_RESULTS_FILE

AGGREGATE_FILE = "aggregate_boswell_quotient.json"
PAGE_FILE = "report.html"
_LEADERBOARD_CHART, _COST_CHART = "charts/leaderboard.png", "charts/quality_against_cost.png"
_PROMPTS_CHECKSUM = ".prompts.sha256"


def write_reports(
    results: Results,
    path: Path,
    *,
    charts: bool,
    analysis_seconds: float = 0.0,
    budget: float | None = None,
    sources: Sequence[str] = (),
) -> list[str]:
    """Writes the reports, and returns the files that could not be written, each with its reason.

    `budget` is a total that would finish a stopped run, and `sources` are the folders of an aggregate's domains.
    """
    writer = _Writer(results, path, analysis_seconds, to_continue(results, path, budget))
    # A folder that already has the classic reports keeps them, and they are brought up to date with the rest.
    wants_classic = (
        results.shows_quotient or results.run.setup.origin == "import" or any(path.glob("*boswell_report.md"))
    )
    is_classic = wants_classic and results.has_graders
    # These are not always written again, and old copies could contradict the new verdict.
    writer.remove("paper/table[1-4].*", _LEADERBOARD_CHART, _COST_CHART, improvement.IMPROVED_FILE)
    if not results.has_graders:
        writer.remove("*boswell_*.md", "grades_table.*", "grading_bias.*", "charts/*.png")
    _write_main_reports(writer, is_classic)
    if is_classic:
        _write_classic_reports(writer)
    if charts:
        _write_charts(writer, is_classic)
    if is_classic and not results.parts:
        writer.report(
            "timing_report.md",
            "Boswell Test Timing Report",
            lambda: costs.timing_report(results, writer.steps()),
        )
    _write_json(writer, sources)
    return writer.failures


def to_continue(results: Results, folder: Path, budget: float | None = None) -> str | None:
    """Returns the command that resumes the run, or None if no call is left that a resume could make."""
    setup, samples = results.run.setup, results.samples
    if setup.origin != "run" or not results.caveats.missing:
        return None
    supplied = {c.name for c in setup.contestants if not c.model or setup.settings.policy == "regrade"}
    lacks_answers = any(
        a.broke_check or (a.why_missing and a.author not in supplied) for a in samples.answers
    )
    lacks_reviews = any(review.call is None and review.why_missing != NO_ANSWER for review in samples.reviews)
    has_failed_model = samples.absent.keys() - setup.left_out.keys()
    is_unfinished = setup.stop or (results.improvement and not results.improvement.is_finished)
    if not (is_unfinished or lacks_answers or lacks_reviews or has_failed_model):
        return None
    return setup.resume_command(folder, budget=budget)


def _from_inside(folder: Path, command: str) -> str:
    """Returns the command as run from `folder`. It goes back to the working folder, where its paths and keys are."""
    here, there = Path.cwd().resolve(), folder.resolve()
    back = Path(*[".."] * len(there.relative_to(here).parts)) if there.is_relative_to(here) else here
    return f"cd {shlex.quote(back.as_posix())} && {command}"


class _Writer:
    """Writes the files of one folder, and collects the failures."""

    def __init__(self, results: Results, path: Path, analysis_seconds: float, command: str | None) -> None:
        self.results = results
        self.path = path
        self.command = command
        self.command_from_inside = inside = command and _from_inside(path, command)
        self.next_step = [Command("To continue, from this file's folder", inside)] if inside else []
        self.failures: list[str] = []
        self.essay_files: dict[str, str] = {}
        self._analysis_seconds = analysis_seconds
        self._began = time.perf_counter()

    def steps(self) -> costs.Steps:
        """Returns the seconds of each step of the run, with those spent on files so far."""
        ours = {"analysis": self._analysis_seconds, "file_generation": time.perf_counter() - self._began}
        return self.results.timing.phases | ours

    def remove(self, *patterns: str) -> None:
        for file in [file for pattern in patterns for file in self.path.glob(pattern)]:
            with suppress(OSError):  # Writing to the same folder will report the fault.
                file.unlink()

    def file(self, name: str, content: Callable[[], str | bytes]) -> None:
        target = self.path / name
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_whole(target, content(), durable=False)
        except Exception as error:
            self.failures.append(f"{target}: {error or type(error).__name__}")

    def report(self, name: str, title: str, body: Callable[[], Iterable[Block]]) -> None:
        """Writes a Markdown or text report, which opens with what is missing or doubtful."""
        results = self.results
        render = partial(plain_text, ruled=True) if name.endswith(".txt") else markdown
        about = [Field("Domain", verdict.title(results)), Field("Run timestamp", started(results))]
        top = [Heading(title, 1), *verdict.banner(results), *self.next_step, *about]
        self.file(name, lambda: render([*top, *body()]))


def _write_main_reports(writer: _Writer, is_classic: bool) -> None:
    results = writer.results
    writer.file(PAGE_FILE, lambda: page(results, writer.command_from_inside))
    writer.report("summary_report.md", "Boswell Test Summary", lambda: overview.summary(results))
    writer.report("cost_report.md", "Boswell Test Cost Report", lambda: costs.cost_report(results))
    writer.file("results.xlsx", lambda: workbook(results, writer.command_from_inside))
    writer.file("reviews.csv", lambda: csv_text(exports.reviews_table(results)))
    writer.file("answers.csv", lambda: csv_text(exports.answers_table(results)))
    # The table's medians say nothing true of checks alone, nor of a gate, which grades only what changed.
    has_medians = results.has_graders and results.has_leaderboard
    if not results.parts and (has_medians or is_classic):
        writer.file("grades_table.csv", lambda: csv_text(graders.grade_table(results)))
    _write_prompts(writer)
    for name, text in improvement.files(results).items():
        writer.file(name, text.encode)


def _write_prompts(writer: _Writer) -> None:
    """The user is invited to edit prompts.csv, so it is replaced only while it is as a run wrote it."""
    table, file = exports.prompts_table(writer.results), writer.path / "prompts.csv"
    if not table.rows:
        return
    content = csv_text(table).encode()
    if _is_edited(file, content):
        writer.file("prompts-unedited.csv", lambda: content)
    else:
        writer.file(file.name, lambda: content)
        writer.file(_PROMPTS_CHECKSUM, lambda: _checksum(content))


def _is_edited(file: Path, unedited: bytes) -> bool:
    try:
        kept = file.read_bytes()
        return kept != unedited and _checksum(kept) != file.with_name(_PROMPTS_CHECKSUM).read_bytes()
    except OSError:
        return file.exists()


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def _write_classic_reports(writer: _Writer) -> None:
    results = writer.results
    if across := results.scoring.across:
        body = partial(classic.aggregate_report, results, across)
        writer.report("aggregate_boswell_report.md", "Aggregate Boswell Report", body)
        return
    writer.essay_files = _write_essays(writer, results.samples, "essays")
    if (companion := results.scoring.companion) and companion.domains[0].empathy_only:
        _write_essays(writer, companion, f"essays/{EMPATHY_DOMAIN}")
    legend = "Rows are authors and columns are graders. With several questions, a cell is their median."
    for suffix in ("md", "txt"):
        writer.report(f"grades_table.{suffix}", "Grades", lambda: [graders.grade_table(results), legend])
        writer.report(f"grading_bias.{suffix}", "Grading Bias", lambda: [graders.bias_table(results)])
    writer.report("boswell_quotient.md", "Boswell Quotient", lambda: quotient.section(results))
    writer.report("boswell_report.md", "Boswell Test Report", lambda: classic.boswell_report(results))
    for paper in paper_tables(results):
        blocks: list[Block] = [paper.table, paper.caption]
        writer.report(f"paper/{paper.file}.md", paper.title, blocks.copy)
        writer.file(f"paper/{paper.file}.csv", partial(csv_text, paper.table))


def _write_essays(writer: _Writer, samples: Samples, folder: str) -> dict[str, str]:
    """Writes a file for each author, and returns their paths."""
    names, paths = distinct_names(samples.authors), {}
    for author, (heading, *blocks) in classic.essay_documents(samples).items():
        name = f"{folder}/{names[author]}.md"
        writer.file(name, partial(markdown, [heading, *writer.next_step, *blocks]))
        paths[author] = (writer.path / name).as_posix()
    return paths


def _write_charts(writer: _Writer, is_classic: bool) -> None:
    from botwell.reports import charts  # This is slow to import.

    results = writer.results
    drawn: dict[str, charts.Draw] = {
        _LEADERBOARD_CHART: partial(charts.scores, results),
        _COST_CHART: partial(charts.quality_against_cost, results),
    }
    if is_classic:
        drawn |= charts.of_the_classic_test(results, writer.steps)
    for name, draw in drawn.items():
        writer.file(name, partial(charts.png, draw, results, writer.command))


def _write_json(writer: _Writer, sources: Sequence[str]) -> None:
    results, encode = writer.results, partial(json_files.as_json, to_continue=writer.command)
    if across := results.scoring.across:
        writer.file(AGGREGATE_FILE, lambda: encode(json_files.aggregate_results(results, across, sources)))
        return
    full = cache(lambda: json_files.full_results(results, writer.steps(), writer.path, writer.essay_files))
    writer.file(FULL_RESULTS_FILE, lambda: encode(full()))
    writer.file("grades.json", lambda: encode(json_files.grades_subset(full())))
