"""A table with one review a row: question, author, grader and grade."""

from collections.abc import Iterable, Iterator

from botwell.datasets.tables import TableRow, TextTable, column_name, unescape
from botwell.errors import InputError
from botwell.imports.imported import (
    UNPLANNED,
    as_id,
    clean_name,
    grade_at,
    imported_run,
    letter_in,
    name_key,
    review_call,
)
from botwell.record import Assignments, Domain, Question, Run, Source
from botwell.wording import grouped

_LABELS = ("question", "author", "grader", "domain", "category", "cluster")
_COLUMNS = (*_LABELS, "grade", "feedback")


def header_score(row: TableRow, _below: object) -> int:
    names = set(map(column_name, row.cells))
    return len(names.intersection(_COLUMNS)) if {"author", "grader"} <= names else 0


def read_long_table(table: TextTable, default_domain: str, source: Source) -> Run:
    reviews = list(_reviews(table, default_domain))
    by_question = grouped(((review["domain"], review["question"]), review) for review in reviews)
    domain_ids = _domain_ids(domain for domain, _ in by_question)
    # If domains share a question's id, all ids are prefixed with their domain's.
    is_prefixed = len({own for _, own in by_question} - {""}) < len(by_question)
    questions: dict[str, list[Question]] = {domain: [] for domain in domain_ids}
    assignments: Assignments = {}
    calls = []
    for (domain, own_id), own_reviews in by_question.items():
        question = f"{domain_ids[domain]}:{own_id or 1}" if is_prefixed else own_id
        questions[domain].append(_question(question, own_reviews))
        assignments[question] = {
            author: tuple(review["grader"] for review in received if review["grade"] != UNPLANNED)
            for author, received in grouped((review["author"], review) for review in own_reviews).items()
        }
        for review in own_reviews:
            letter, feedback = letter_in(review["grade"]), review["feedback"]
            if letter or (feedback and review["grade"] != UNPLANNED):
                calls.append(review_call(question, review["author"], review["grader"], letter, feedback))
    domains = [
        Domain(domain_ids[name], name, questions=tuple(questions[name]), source=source) for name in questions
    ]
    authors, graders = ([review[role] for review in reviews] for role in ("author", "grader"))
    return imported_run(domains, authors, graders, assignments, calls)


def _reviews(table: TextTable, default_domain: str) -> Iterator[dict[str, str]]:
    """Gives each row's cells by column, with each name as it is first spelt, and its place."""
    columns = table.columns(_COLUMNS)
    if "grade" not in columns:
        raise InputError(f"{table.at(table.header)}: there is no 'grade' column. Add one, with letters.")
    table.require_whole_rows()
    models: dict[str, str] = {}
    domains: dict[str, str] = {}
    first_rows: dict[tuple[str, ...], int] = {}
    for row in table.rows:
        if not any(row[columns[name]] for name in ("author", "grader", "grade")):
            continue  # It is a note.
        cells = {name: clean_name(row[columns.get(name)]) for name in _LABELS}
        for name in "question", "author", "grader":
            if name in columns and not cells[name]:
                raise InputError(f"{table.at(row, columns[name])} is empty. Every row needs its {name}.")
        cells |= {
            role: models.setdefault(name_key(cells[role]), cells[role]) for role in ("author", "grader")
        }
        domain = cells["domain"] or default_domain
        cells["domain"] = domains.setdefault(domain.casefold(), domain)
        key = (cells["domain"], cells["question"], cells["author"], cells["grader"])
        if first_rows.setdefault(key, row.number) != row.number:
            raise InputError(
                f"{table.at(row)} repeats row {first_rows[key]}: {cells['grader']} grades {cells['author']} on one "
                "question in both. Remove one, or give them different values in a 'question' column."
            )
        grade, feedback = grade_at(table, row, columns["grade"]), unescape(row[columns.get("feedback")])
        yield cells | {"grade": grade, "feedback": feedback, "place": table.at(row)}


def _question(question_id: str, reviews: list[dict[str, str]]) -> Question:
    category = cluster = ""
    for review in reviews:
        category, cluster = category or review["category"], review["cluster"] or cluster
        if review["category"].casefold() not in ("", category.casefold()):
            raise InputError(
                f"{review['place']}: the category is {review['category']!r}, but an earlier row of this "
                f"question has {category!r}. Give each question one category."
            )
    return Question(question_id, category=category or None, cluster=cluster or None)


def _domain_ids(names: Iterable[str]) -> dict[str, str]:
    """Gives each domain an id of its own, so that names such as C++ and C# do not come to share a folder."""
    ids: dict[str, str] = {}
    taken = set()
    for position, name in enumerate(dict.fromkeys(names), 1):
        ids[name] = as_id(name)
        while ids[name].casefold() in taken:
            ids[name] += f"_{position}"
        taken.add(ids[name].casefold())
    return ids
