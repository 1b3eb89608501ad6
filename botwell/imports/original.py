"""A run of the original tool, from the JSON that any of its versions wrote."""

import re
from dataclasses import replace
from pathlib import Path

from botwell.errors import InputError
from botwell.grading import letters
from botwell.grading.reader import read_imported_grade
from botwell.imports.imported import MAX_MODELS, as_id, domain_of_folders, imported_run, source_of
from botwell.imports.original_json import OriginalResults, Usage, load_results
from botwell.record import TIME_FORMAT, Call, Domain, Key, Question, Run, Stored, answer_hash

FILE_NAMES = ("full_results.json", "grades.json", "partial_results.json")  # fullest first


def results_file(path: Path) -> Path:
    """Returns the file itself, or the fullest results in a folder."""
    if not path.is_dir():
        return path
    for name in FILE_NAMES:
        if (path / name).is_file():
            return path / name
    raise InputError(f"{path} holds none of {', '.join(FILE_NAMES)}. Name the folder of one run.")


def read_original(path: Path, *, reread: bool = False) -> Run:
    """With `reread`, letters come from the feedback. The file's own stay in `Call.stored`."""
    path = results_file(path)
    results = load_results(path)
    graded = (author for cells in results.grades.values() for author in cells)
    authors = list(
        dict.fromkeys([*results.essays, *(results.summary or ()), *graded, *results.cost.essay_costs])
    )
    graders = list(dict.fromkeys([*authors, *results.grades]))
    if not authors:
        raise InputError(f"{path} holds no essays and no grades. Name a run's full_results.json.")
    if len(graders) > MAX_MODELS:
        raise InputError(f"{path} has more than the limit of {MAX_MODELS:,} models.")

    domain = _domain(results, path)
    question = domain.questions[0].id
    self_grading = any(grader in cells for grader, cells in results.grades.items())
    panels = {author: tuple(g for g in graders if self_grading or g != author) for author in authors}
    # grades.json has no essays, but still their costs.
    calls = [_answer(results, question, author) for author in results.essays | results.cost.essay_costs]
    calls += [
        _review(results, question, author, grader, reread)
        for grader, cells in results.grades.items()
        for author in cells
    ]
    absent = (name for name in results.selected_models if name not in graders)
    left_out = dict.fromkeys(absent, "it was selected, but wrote no essay")
    return imported_run(
        [domain], authors, graders, {question: panels}, calls, started=_timestamp(results), left_out=left_out
    )


def _timestamp(results: OriginalResults) -> str | None:
    return results.run_timestamp.strftime(TIME_FORMAT) if results.run_timestamp else None


def _domain(results: OriginalResults, path: Path) -> Domain:
    # Paths inside the file come first, since its folder may have been renamed.
    paths = [*results.essay_files.values(), results.results_dir or "", path.absolute().parent.name]
    folders = (folder for text in paths for folder in re.split(r"[/\\]", text))
    domain_id = domain_of_folders(folders) or as_id(results.domain.name.lower() or path.stem)
    source = replace(
        source_of(path),
        timestamp=_timestamp(results),
        weights=results.boswell_quotient.component_weights,
        step=_step(results),
        empathy=results.empathy.scores,
        step_durations=results.timing.step_durations,
    )
    return Domain(
        domain_id,
        results.domain.name or domain_id,
        results.domain.description,
        questions=(Question(f"{domain_id}:1"),),
        source=source,
    )


def _step(results: OriginalResults) -> float | None:
    """Finds what a sign is worth, from a signed grade, or else from the top of the scale that performance used."""
    signs = [
        abs(cell.numeric_grade - round(cell.numeric_grade))
        for cells in results.grades.values()
        for cell in cells.values()
        if cell.numeric_grade and cell.grade in letters.LETTERS and len(cell.grade) == 2
    ]
    for model, score in (results.boswell_quotient.model_scores or {}).items():
        summary = (results.summary or {}).get(model)
        median = summary.median_numeric if summary else None
        if median and (performance := score.components.get("performance")):
            signs.append(100 * median / performance - letters.points("A"))
    return min(letters.STEP, letters.PAPER_STEP, key=lambda step: abs(step - signs[0])) if signs else None


def _answer(results: OriginalResults, question: str, author: str) -> Call:
    return _call(
        Key("essay", author, question, author),
        results.essays.get(author),
        results.cost.essay_costs.get(author),
        Stored(seconds=results.timing.model_timing.essay.get(author)),
    )


def _review(results: OriginalResults, question: str, author: str, grader: str, reread: bool) -> Call:
    cell = results.grades[grader][author]
    letter = letters.parse_letter(cell.grade or "")
    if reread and cell.feedback:
        letter = read_imported_grade(cell.feedback)
    seconds = results.timing.model_timing.grading.get(grader, {}).get(author)
    call = _call(
        Key("review", grader, question, author, answer_hash(results.essays.get(author))),
        cell.feedback or "",
        cell.cost_info or results.cost.grading_costs.get(grader, {}).get(author),
        Stored(cell.grade, cell.numeric_grade, seconds),
    )
    return replace(call, assessment=letters.grade(letter))


def _call(key: Key, text: str | None, usage: Usage | None, stored: Stored) -> Call:
    usage = usage or Usage()
    # The original wrote zeros where a server reported no usage.
    known = not (usage.input_tokens == usage.output_tokens == 0)
    cost = usage.total_cost if known else None
    return Call(
        key,
        text=text,
        input_tokens=usage.input_tokens if known else None,
        output_tokens=usage.output_tokens if known else None,
        # A timing can be shorter than the request's own duration only where it timed a cache read.
        latency=max(filter(None, (stored.seconds, usage.duration)), default=None),
        cost=cost,
        cost_source="unknown" if cost is None else "flat",
        stored=stored,
    )
