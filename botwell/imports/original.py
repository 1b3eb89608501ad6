"""A run of the original tool, from the JSON that any of its versions wrote."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

from pydantic import AliasPath, BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError

from botwell.datasets.text import MEGABYTE, parse_json, read_text
from botwell.errors import InputError
from botwell.grading import letters
from botwell.grading.reader import read_imported_grade
from botwell.imports.imported import MAX_MODELS, as_id, domain_of_folders, imported_run, source_of
from botwell.loose_json import amount, dig
from botwell.record import TIME_FORMAT, Call, Domain, Key, Question, Run, Stored, answer_hash

MAX_BYTES = 100 * MEGABYTE
FILE_NAMES = ("full_results.json", "grades.json", "partial_results.json")  # fullest first

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _at(*path: str, default: str | None = None) -> Any:
    """Declares a field that lies deeper in the JSON. Its default is an empty dict, unless a text is given."""
    return Field({} if default is None else default, validation_alias=AliasPath(*path))


class _Usage(BaseModel):
    input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None
    total_cost: _Amount | None = None
    duration: _Amount | None = None


class _GradeEntry(BaseModel):
    grade: str | None
    numeric_grade: Annotated[_Amount, Field(le=letters.TOP)] | None = None
    feedback: str | None = None
    cost_info: _Usage | None = None


class _OriginalResults(BaseModel):
    name: str = _at("domain", "name", default="")
    description: str = _at("domain", "description", default="")
    run_timestamp: datetime | None = None
    essays: dict[str, str | None] = {}
    essay_files: dict[str, str] = {}
    results_dir: str = ""
    selected_models: list[str] = []
    grades: dict[str, dict[str, _GradeEntry]] = {}  # by grader, then author
    essay_costs: dict[str, _Usage] = _at("cost", "essay_costs")
    grading_costs: dict[str, dict[str, _Usage]] = _at("cost", "grading_costs")
    step_durations: dict[str, _Amount] = _at("timing", "step_durations")
    essay_seconds: dict[str, _Amount] = _at("timing", "model_timing", "essay")
    grading_seconds: dict[str, dict[str, _Amount]] = _at("timing", "model_timing", "grading")
    weights: dict[str, _Amount] = _at("boswell_quotient", "component_weights")
    empathy: dict[str, FiniteFloat] = _at("empathy", "scores")
    # These are worked out again from the grades, and forks write them in their own ways.
    summary: Any = None
    boswell_quotient: Any = None


def results_file(path: Path) -> Path:
    """Returns the file itself, or the fullest results in a folder."""
    if not path.is_dir():
        return path
    for name in FILE_NAMES:
        if (path / name).is_file():
            return path / name
    raise InputError(f"{path} holds none of {', '.join(FILE_NAMES)}. Name the folder of one run.")


def read_original(path: Path, *, reread: bool = False) -> Run:
    """Reads a run. With `reread`, letters come from the feedback, and the file's own stay in `Call.stored`."""
    path = results_file(path)
    results = _load(path)
    summed_up = results.summary if isinstance(results.summary, dict) else ()
    graded = (author for entries in results.grades.values() for author in entries)
    authors = dict.fromkeys([*results.essays, *summed_up, *graded, *results.essay_costs])
    graders = dict.fromkeys([*authors, *results.grades])
    if not authors:
        raise InputError(f"{path} holds no essays and no grades. Name a run's full_results.json.")
    if len(graders) > MAX_MODELS:
        raise InputError(f"{path} has more than the limit of {MAX_MODELS:,} models.")

    started = results.run_timestamp.strftime(TIME_FORMAT) if results.run_timestamp else None
    domain = _domain(results, path, started)
    question = domain.questions[0].id
    self_grading = any(grader in entries for grader, entries in results.grades.items())
    panels = {author: tuple(name for name in graders if self_grading or name != author) for author in authors}
    calls = [
        _call(
            Key("essay", author, question, author),
            results.essays.get(author),
            results.essay_costs.get(author),
            Stored(seconds=results.essay_seconds.get(author)),
        )
        for author in results.essays
        | results.essay_costs  # grades.json has no essays, but still their costs.
    ]
    for grader, entries in results.grades.items():
        calls += [_review(results, question, author, grader, reread) for author in entries]
    left_out = {
        name: "it was selected, but wrote no essay" for name in results.selected_models if name not in graders
    }
    return imported_run(
        [domain], authors, graders, {question: panels}, calls, started=started, left_out=left_out
    )


def _load(path: Path) -> _OriginalResults:
    data = parse_json(read_text(path, MAX_BYTES), path)
    if not isinstance(data, dict):
        raise InputError(f"{path} is not the results of a run. Name a run's full_results.json.")
    if "aggregated_data" in data:
        raise InputError(f"{path} is an aggregate, which holds no grades. Import the runs that it sums up.")
    try:
        return _OriginalResults.model_validate({key: data[key] for key in data if data[key] is not None})
    except ValidationError as error:
        first = error.errors()[0]
        problem = "Input should be an object" if first["type"] == "model_type" else first["msg"]
        raise InputError(
            f"{path}, at {' > '.join(map(str, first['loc']))}: {problem}. Correct it there."
        ) from None


def _domain(results: _OriginalResults, path: Path, started: str | None) -> Domain:
    # Paths inside the file come first, since its folder may have been renamed. They may have either slash.
    paths = [*results.essay_files.values(), results.results_dir, path.absolute().parent.name]
    folders = (folder for text in paths for folder in PureWindowsPath(text).parts)
    domain_id = domain_of_folders(folders) or as_id(results.name.lower() or path.stem)
    source = replace(
        source_of(path),
        timestamp=started,
        weights=results.weights,
        step=_step(results),
        empathy=results.empathy,
        step_durations=results.step_durations,
    )
    questions = (Question(f"{domain_id}:1"),)
    return Domain(
        domain_id, results.name or domain_id, results.description, questions=questions, source=source
    )


def _step(results: _OriginalResults) -> float | None:
    """Finds what a plus or minus is worth, from a signed grade or else from the top of the performance scale."""
    signs = [
        abs(entry.numeric_grade - round(entry.numeric_grade))
        for entries in results.grades.values()
        for entry in entries.values()
        if entry.numeric_grade and entry.grade in letters.LETTERS and len(entry.grade) == 2
    ]
    for model in results.essays:
        median = amount(dig(results.summary, model, "median_numeric"))
        performance = amount(
            dig(results.boswell_quotient, "model_scores", model, "components", "performance")
        )
        if median and performance:
            signs.append(100 * median / performance - letters.points("A"))
    return min(letters.STEP, letters.PAPER_STEP, key=lambda step: abs(step - signs[0])) if signs else None


def _review(results: _OriginalResults, question: str, author: str, grader: str, reread: bool) -> Call:
    entry = results.grades[grader][author]
    is_reread = reread and entry.feedback
    letter = (
        read_imported_grade(entry.feedback or "") if is_reread else letters.parse_letter(entry.grade or "")
    )
    call = _call(
        Key("review", grader, question, author, answer_hash(results.essays.get(author))),
        entry.feedback or "",
        entry.cost_info or dig(results.grading_costs, grader, author),
        Stored(entry.grade, entry.numeric_grade, dig(results.grading_seconds, grader, author)),
    )
    return replace(call, assessment=letters.grade(letter))


def _call(key: Key, text: str | None, usage: _Usage | None, stored: Stored) -> Call:
    usage = usage or _Usage()
    # The original wrote zeros where a server reported no usage.
    if usage.input_tokens == usage.output_tokens == 0:
        usage = _Usage(duration=usage.duration)
    return Call(
        key,
        text=text,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        # A timing can be shorter than the request's own duration only where it timed a cache read.
        latency=max(filter(None, (stored.seconds, usage.duration)), default=None),
        cost=usage.total_cost,
        cost_source="unknown" if usage.total_cost is None else "flat",
        stored=stored,
    )
