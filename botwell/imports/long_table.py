"""A table with one review a row: question, author, grader and grade."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from botwell.datasets.tables import Row, TextTable, column_name, unescape
from botwell.errors import InputError
from botwell.imports.imported import as_id, imported_run
from botwell.imports.sheet_cells import SheetGrade, clean, grade_at, name_key, review_call
from botwell.record import Assignments, Domain, Question, Run, Source
from botwell.wording import grouped

_REQUIRED = ("author", "grader", "grade")
_COLUMNS = (*_REQUIRED, "question", "domain", "category", "cluster", "feedback")


@dataclass(frozen=True)
class _Line:
    row: Row
    domain: str
    question: str
    category: str
    cluster: str
    author: str
    grader: str
    grade: str | SheetGrade
    feedback: str


def header_score(row: Row, _below: Sequence[Row]) -> int:
    names = set(map(column_name, row.cells))
    return len(names.intersection(_COLUMNS)) if {"author", "grader"} <= names else 0


def read_long_table(table: TextTable, default_domain: str, source: Source) -> Run:
    lines = list(_lines(table, default_domain))
    domain_ids = _domain_ids(lines)
    questions = _questions(table, lines, domain_ids)
    rows: dict[tuple[str, str, str], int] = {}
    panels: dict[str, dict[str, list[str]]] = {question.id: {} for question in questions.values()}
    calls = []
    for line in lines:
        question = questions[line.domain, line.question].id
        first = rows.setdefault((question, line.author, line.grader), line.row.number)
        if first != line.row.number:
            raise InputError(
                f"{table.at(line.row)} repeats row {first}: {line.grader} grades {line.author} on question "
                f"{question} in both. Remove one, or give them different values in a 'question' column."
            )
        panel = panels[question].setdefault(line.author, [])
        if line.grade is not SheetGrade.UNPLANNED:
            panel.append(line.grader)
            letter = line.grade if isinstance(line.grade, str) else None
            if letter or line.feedback:
                calls.append(review_call(question, line.author, line.grader, letter, line.feedback))

    asked = grouped((domain, question) for (domain, _), question in questions.items())
    domains = [Domain(domain_ids[name], name, questions=tuple(asked[name]), source=source) for name in asked]
    assignments: Assignments = {
        question: {author: tuple(panel) for author, panel in answers.items()}
        for question, answers in panels.items()
    }
    authors, graders = (line.author for line in lines), (line.grader for line in lines)
    return imported_run(domains, authors, graders, assignments, calls)


def _lines(table: TextTable, default_domain: str) -> Iterator[_Line]:
    columns = table.columns(_COLUMNS)
    if "grade" not in columns:
        raise InputError(f"{table.at(table.header)}: there is no 'grade' column. Add one, with letters.")
    models: dict[str, str] = {}
    domains: dict[str, str] = {}
    for row in table.whole_rows():
        if not any(row[columns[name]] for name in _REQUIRED):
            continue  # a note
        labels = {name: clean(row[columns[name]]) for name in columns if name not in ("grade", "feedback")}
        for name in ("question", "author", "grader"):
            if labels.get(name) == "":
                raise InputError(f"{table.at(row, columns[name])} is empty. Every row needs its {name}.")
        author = models.setdefault(name_key(labels["author"]), labels["author"])
        grader = models.setdefault(name_key(labels["grader"]), labels["grader"])
        domain = labels.get("domain") or default_domain
        yield _Line(
            row,
            domains.setdefault(domain.casefold(), domain),
            labels.get("question", ""),
            labels.get("category", ""),
            labels.get("cluster", ""),
            author,
            grader,
            grade_at(table, row, columns["grade"], author),
            unescape(row[columns.get("feedback")]),
        )


def _domain_ids(lines: Sequence[_Line]) -> dict[str, str]:
    """Names such as C++ and C# must not come to share a folder."""
    ids: dict[str, str] = {}
    taken: set[str] = set()
    for position, name in enumerate(dict.fromkeys(line.domain for line in lines), 1):
        ids[name] = as_id(name)
        while ids[name].casefold() in taken:
            ids[name] += f"_{position}"
        taken.add(ids[name].casefold())
    return ids


def _questions(
    table: TextTable, lines: Sequence[_Line], ids: dict[str, str]
) -> dict[tuple[str, str], Question]:
    """Keys them by domain and the table's own id. If domains share an id, all are prefixed with their domain's."""
    categories: dict[tuple[str, str], str] = {}
    for line in lines:
        category = categories.get((line.domain, line.question)) or line.category
        if line.category and line.category.casefold() != category.casefold():
            raise InputError(
                f"{table.at(line.row)}: the category is {line.category!r}, but an earlier row of this "
                f"question has {category!r}. Give each question one category."
            )
        categories[line.domain, line.question] = category
    clusters = {(line.domain, line.question): line.cluster for line in lines if line.cluster}
    prefixed = any(not own or uses > 1 for own, uses in Counter(own for _, own in categories).items())
    return {
        (domain, own): Question(
            f"{ids[domain]}:{own or 1}" if prefixed else own,
            category=category or None,
            cluster=clusters.get((domain, own)),
        )
        for (domain, own), category in categories.items()
    }
