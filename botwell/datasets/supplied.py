"""Answers that were written elsewhere, each matched to its question."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from botwell.datasets.answer_rows import AnswerRow, read_answer_rows
from botwell.datasets.prompts import CheckReader, PromptFile, prompts_in
from botwell.datasets.rows import Entry
from botwell.errors import InputError
from botwell.record import Message, Question
from botwell.wording import counted, listed


@dataclass(frozen=True)
class SuppliedAnswer:
    author: str
    question: str  # its id
    text: str
    cost: float | None  # US dollars
    latency: float | None  # seconds


@dataclass(frozen=True)
class AnswersFile:
    answers: tuple[SuppliedAnswer, ...]
    description: str
    warnings: list[str]


class _Index:
    """Finds the questions that a row may be the answer to."""

    def __init__(self, questions: Iterable[Question]) -> None:
        self.by_id = {question.id: question for question in questions}
        self._by_text: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._by_last: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for question in self.by_id.values():
            self._by_text[_wording(question.messages)].append(question.id)
            self._by_last[_wording(question.messages[-1:])].append(question.id)

    def with_text(self, row: AnswerRow) -> list[str]:
        """A log often lacks the system message that the prompts have, or has one of its own."""
        if not row.messages:
            return []
        spoken = _wording([message for message in row.messages if message.role != "system"])
        whole = self._by_text.get(_wording(row.messages))
        return whole or self._by_text.get(spoken) or self._by_last.get(spoken, [])

    def matches(self, row: AnswerRow) -> list[str]:
        by_text = self.with_text(row)
        # A number may be no more than a row's position, in a file that has since been sorted or added to.
        doubtful = row.id.isdecimal() and row.messages and row.id not in by_text
        return [row.id] if row.id in self.by_id and not doubtful else by_text


def read_answers(
    path: Path, name: str | None, questions: Iterable[Question], *, suffix: str = ""
) -> AnswersFile:
    """An author is the row's own, else `name`, else the file's stem, and is followed by `suffix`."""
    index = _Index(questions)
    file = read_answer_rows(path, index.by_id)
    _refuse_other_numbering(file.answers, index)
    matched: dict[tuple[str, str], AnswerRow] = {}
    unmatched, empty, reworded = [], [], []
    for row in file.answers:
        found = index.matches(row)
        if len(found) > 1:
            raise InputError(
                f"{row.place} matches {counted(len(found), 'question')} ({listed(found)}), which have the "
                "same prompt. Give the answers an 'id' column."
            )
        if not found:
            unmatched.append(row)
        elif not row.text.strip():
            empty.append(row)
        else:
            author = (row.author or name or path.stem) + suffix
            first = matched.setdefault((author, found[0]), row)
            if first is not row:
                raise InputError(
                    f"{row.place} answers question {found[0]} for {author}, as {_places([first])} does. "
                    "Remove one, or tell them apart in an 'author' column."
                )
            if row.messages and found[0] not in index.with_text(row):
                reworded.append(row)
    if not matched:
        raise InputError(
            f"No answer in {path} matches a question. Give each its question's id (such as "
            f"{listed(map(repr, list(index.by_id)[:3]))}) or its exact prompt. Where an id is a number, "
            f"a prompt beside it must agree too. {file.rows.found}"
        )
    answers = tuple(SuppliedAnswer(*key, row.text, row.cost, row.latency) for key, row in matched.items())
    doubts = {
        "Left out, since no question has its id or prompt": unmatched,
        "Left out, since the answer is empty": empty,
        "Matched by id, though the prompt is not the question's": reworded,
    }
    warnings = [f"{path}: {doubt}: {_places(rows)}." for doubt, rows in doubts.items() if rows]
    authors = list(dict.fromkeys(answer.author for answer in answers))
    warnings += [warning for author in authors for warning in _doubts_about(author, answers, index)]
    by_id = sum(row.id == question for (_, question), row in matched.items())
    how = "id" if by_id == len(matched) else "id or prompt" if by_id else "prompt"
    origin = f"{counted(len(answers), 'answer')} by {listed(authors)}, from {file.origin}, matched by {how}."
    return AnswersFile(answers, " ".join([f"{path}: {origin}", *file.notes]), warnings)


def questions_in(path: Path, *, check: str | None = None) -> PromptFile:
    """The questions of an answers file that has its prompts, each once."""
    file = read_answer_rows(path)
    if not any(row.messages for row in file.answers):
        raise InputError(
            f"{path} has no prompts. {file.rows.found} Add a 'prompt' column, or name the questions with "
            "--prompts."
        )
    distinct: dict[tuple[str, tuple[str, ...]], Entry] = {}
    for row, entry in zip(file.answers, file.prompts.entries, strict=True):
        distinct.setdefault((row.id, _wording(row.messages)), entry)
    rows = replace(file.prompts, entries=tuple(distinct.values()))
    return prompts_in(rows, None, CheckReader(check, path.parent), with_answers=True)


def _wording(messages: Sequence[Message]) -> tuple[str, ...]:
    return tuple(" ".join(unicodedata.normalize("NFC", message.content).split()) for message in messages)


def _refuse_other_numbering(rows: Sequence[AnswerRow], index: _Index) -> None:
    """Counted from 0 against questions counted from 1, every answer would go to the wrong question."""
    for row in rows:
        if row.id == "0" and not row.messages and "0" not in index.by_id and "1" in index.by_id:
            raise InputError(
                f"{row.place} has the id 0, but the questions are numbered from 1. Give the answers their "
                "questions' ids, or a 'prompt' column."
            )


def _doubts_about(author: str, answers: Sequence[SuppliedAnswer], index: _Index) -> list[str]:
    own = {answer.question: answer.text.strip() for answer in answers if answer.author == author}
    doubts = []
    if missing := [question for question in index.by_id if question not in own]:
        doubts.append(f"{author} has no answer to {counted(len(missing), 'question')}: {listed(missing)}.")
    if all(text == index.by_id[question].reference for question, text in own.items()):
        doubts.append(
            f"Each answer by {author} is also its question's reference, which graders take to be right. "
            "If the prompts and the answers are one file, leave --prompts out."
        )
    return doubts


def _places(rows: Iterable[AnswerRow]) -> str:
    return listed(re.sub(r".*, ", "", row.place) + f" ({row.label})" for row in rows)
