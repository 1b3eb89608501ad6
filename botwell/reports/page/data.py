"""What the page's scripts read: one part for the grades and questions, and one for each image and question's answers.

Contestants and questions are given by position, since a name could be any string. So are the questions' messages
and tools, which the turns of a logged conversation repeat.
"""

import base64
import gzip
import hashlib
import json
from collections.abc import Hashable, Iterable, Iterator
from typing import TypeVar

from botwell.analysis.breakdowns import records
from botwell.analysis.collect import NO_ANSWER, Answer
from botwell.analysis.graders import corrected
from botwell.analysis.ratings.features import text_hashes
from botwell.analysis.ratings.pairs import telling_pairs
from botwell.analysis.results import Results
from botwell.datasets.attachments import thumbnail
from botwell.grading import letters
from botwell.grading.tool_calls import expected_calls
from botwell.record import Check, Question
from botwell.reports.page import cells
from botwell.reports.page.maths import with_formulas
from botwell.reports.page.texts import Json, answer_texts, review_texts, turn
from botwell.reports.sections import leaderboard, provenance
from botwell.wording import grouped

_Item = TypeVar("_Item", bound=Hashable)


class PageData:
    def __init__(self, results: Results) -> None:
        self._results, samples = results, results.samples
        self.contestants, self.graders = leaderboard.board_order(results), leaderboard.grader_order(results)
        self.questions, self.gate, self.has_graders = samples.questions, results.gate, results.has_graders
        self.has_texts = any(answer.call for answer in samples.answers)
        self._scores = results.ranking.answer_scores
        # In a gate, a contestant's old and new answers open side by side.
        previous = results.run.setup.previous
        self._counterparts = previous | {today: earlier for earlier, today in previous.items()}
        self._answers = {answer.id: answer for answer in samples.answers}
        self._reviews = grouped((r.answer_id, r) for r in samples.reviews if r.why_missing != NO_ANSWER)
        asked = self.questions.values()
        self._messages = _places(message for question in asked for message in question.messages)
        self._tools = _places(tool for question in asked for tool in results.run.setup.tools_for(question))
        self.pairs = self._pairs()

    def grades(self) -> str:
        return _packed(self._run())

    def texts(self) -> Iterator[str]:
        for question in self.questions:
            yield _packed([answer and self._texts(answer) for answer in self._answers_to(question)])

    def images(self) -> Iterator[tuple[str, str]]:
        """Yields each digest, with the image's data URL. One whose file is gone is left out."""
        files = {file.digest: file for message in self._messages for file in message.attachments}
        for digest, attachment in files.items():
            if small := thumbnail(attachment):
                kind = "png" if small.startswith(b"\x89PNG") else "jpeg"
                yield digest, f"data:image/{kind};base64,{base64.b64encode(small).decode()}"

    def _answers_to(self, question: str) -> list[Answer | None]:
        return [self._answers.get((question, name)) for name in self.contestants]

    def _run(self) -> Json:
        poor = self._results.poor_answers
        # An import may not record a question's prompt, and its domain's name then stands for it.
        starts = [
            start or domain.name
            for domain in self._results.samples.domains
            for start in cells.starts(domain.questions)
        ]
        return {
            "contestants": self.contestants,
            "graders": self.graders,
            "questions": list(map(self._question, self.questions.values(), starts)),
            "matrix": [
                [self._cell(author, grader) for grader in self.graders] for author in self.contestants
            ],
            "has_graders": self.has_graders,
            "role": provenance.role(self._results),
            "poor": [poor[name].questions if name in poor else () for name in self.contestants],
            "pair": [self.contestants.index(name) for name in self._first_compared()],
            "counterparts": [self._counterparts.get(name) for name in self.contestants],
            "order": "losses" if self.gate else "asked",
            "messages": list(map(turn, self._messages)),
            "tools": [tool.as_chat()["function"] for tool in self._tools],
            "spot_check": {
                "pairs": self.pairs,
                # Local files can share one storage, so the user's choices are filed under what they were shown.
                "key": f"botwell {hashlib.sha256(ascii(self.pairs).encode()).hexdigest()[:16]}",
            },
            **vars(records(self._scores, self.contestants, self._results.ranking)),
        }

    def _first_compared(self) -> list[str]:
        """Returns the recommended contestant and its rival or, in a gate, the worst one's new and old answers."""
        advice = self._results.recommendation
        wanted = [advice.choice, advice.terms.baseline, advice.rival, *advice.scores, *self.contestants]
        for change in reversed(self.gate.checks if self.gate else ()):
            wanted = [change.name, self._counterparts.get(change.name), *wanted]
        return [name for name in dict.fromkeys(wanted) if name in self.contestants][:2]

    def _question(self, question: Question, start: str) -> Json:
        notes = self._results.notes.get(question.id)
        return {
            "id": question.id,
            "copy_of": question.copy_of,
            "start": start,
            "category": question.category,
            "detail": cells.detail(question),
            "turns": [self._messages[message] for message in question.messages],
            "tools": [self._tools[tool] for tool in self._results.run.setup.tools_for(question)],
            "later": list(map(with_formulas, question.later_turns)),
            "person": list(map(with_formulas, question.simulated_user)),
            "reference": with_formulas(question.reference) if question.reference else None,
            "is_logged": question.reference_is_logged,
            "checks": list(map(_check, question.checks)),
            "notes": notes and {"text": with_formulas(notes.text), "writer": notes.writer},
            "writer": question.written_by,
            "answers": [answer and self._grades(answer) for answer in self._answers_to(question.id)],
        }

    def _grades(self, answer: Answer) -> Json:
        score = self._scores.get(answer.id)
        reviews = [
            {
                "grader": review.grader,
                "own": review.own,
                "raw": _grade(review.points, review.letter),
                "corrected": _grade(corrected(review.points, review.grader, self._results.ranking.severity)),
            }
            for review in self._reviews.get(answer.id, ())
        ]
        grade = _grade(score, None if self.has_graders else "pass")
        return {"grade": grade, "mark": self._mark(answer), "reviews": reviews}

    def _mark(self, answer: Answer) -> str | None:
        """Returns what an answer's cell says in place of a letter, if anything."""
        if answer.auto_fail:
            return "over limit" if answer.auto_fail == "overthought" else answer.auto_fail
        if self._scores.get(answer.id) is not None:
            return None
        if answer.id in self._results.samples.unchanged:
            return "unchanged"
        return "no answer" if answer.why_missing else "no grade"

    def _cell(self, author: str, grader: str) -> Json | None:
        if (cell := self._results.matrix.get((author, grader))) is None:
            return None
        return {"raw": _grade(cell.points, cell.letter), "corrected": _grade(cell.corrected)}

    def _pairs(self) -> list[Json]:
        """Chooses the spot-check's pairs. An F by rule is not the panel's opinion, so it is left out."""
        results, hashes = self._results, text_hashes(self._results.samples)
        readable = {key for key in hashes if self._answers[key].text and not self._answers[key].auto_fail}
        if not (results.has_leaderboard and readable and self.graders):
            return []
        pairs = telling_pairs(results.ranking, results.counted, texts=hashes)
        question_at, contestant_at = _places(self.questions), _places(self.contestants)
        return [
            {
                "question": question_at[question],
                "left": contestant_at[left],
                "right": contestant_at[right],
                "hashes": [hashes[question, left], hashes[question, right]],
            }
            for question, left, right in (map(str, pair) for pair in pairs)
            if {(question, left), (question, right)} <= readable
        ]

    def _texts(self, answer: Answer) -> Json:
        reviews = list(map(review_texts, self._reviews.get(answer.id, ())))
        return answer_texts(answer, self.questions[answer.question]) | {"reviews": reviews}


def _places(items: Iterable[_Item]) -> dict[_Item, int]:
    return {item: place for place, item in enumerate(dict.fromkeys(items))}


def _check(check: Check) -> Json:
    """Describes a check. The tool calls that it expects are included, unless an argument may have several values."""
    shown: Json = {"kind": check.kind, "expected": [check.expected, *check.alternatives]}
    if check.kind == "tool-call":
        calls = expected_calls(check.expected)
        if not any(call.has_choices for call in calls):
            shown["calls"] = [
                {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
                for call in calls
            ]
    return shown


def _grade(points: float | None, letter: str | None = None) -> Json | None:
    if points is None:
        return None
    return {"letter": letter or letters.nearest_letter(points, split=False), "points": round(points, 3)}


def _packed(value: object) -> str:
    """Returns gzipped JSON in base64, which cannot end the element that holds it."""
    # Half of a surrogate pair has no UTF-8, and its backslash form is valid JSON.
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
    return base64.b64encode(gzip.compress(text, compresslevel=5, mtime=0)).decode()
