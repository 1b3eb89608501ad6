"""What the page's scripts read: the grades in one part, and each question's texts in a part of their own.

Contestants, graders and questions are given by position, since a name could be any string.
"""

import base64
import gzip
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from botwell.analysis import questions
from botwell.analysis.collect import NO_ANSWER, Answer, Review, how_cut
from botwell.analysis.matrix import corrected
from botwell.analysis.results import Results
from botwell.grading import letters
from botwell.record import Call, Check, Domain, Job, Question
from botwell.reports.page import cells
from botwell.reports.page.maths import with_formulas
from botwell.reports.sections import provenance, tables
from botwell.wording import sentence

# What a cell says in place of a letter, and what the reader says of it.
_FORFEITS = {
    "refused": ("refused", "The model refused to answer, which counts as an F."),
    "overthought": ("over limit", "The model thought past its token limit, which counts as an F."),
    "failed check": ("failed check", "This answer failed its check, which counts as an F."),
    "empty": ("empty", "This answer is empty, which counts as an F."),
    "crashed": ("crashed", "The app raised an exception, which counts as an F."),
    "bad tool call": ("bad tool call", "This answer calls a tool wrongly, which counts as an F."),
}

Json = dict[str, Any]


class PageData:
    def __init__(self, results: Results) -> None:
        self._results = results
        self.contestants, self.graders = tables.board_order(results), tables.grader_order(results)
        self.questions = {q.id: (q, domain) for domain in results.work.domains for q in domain.questions}
        self._scores = results.ranking.answer_scores
        ranked = [standing.model for standing in results.ranking.main_group]
        spot_checks = {
            "surest": questions.surest_pairs(results.work, self._scores, ranked),
            "top": questions.rival_pairs(results.work, self._scores, ranked[:2]),
        }
        self.spot_checks = {name: pairs for name, pairs in spot_checks.items() if pairs}
        self.has_texts = any(answer.call for answer in results.work.answers)
        self._grader_at = {name: place for place, name in enumerate(self.graders)}
        self._answers = {(answer.question, answer.author): answer for answer in results.work.answers}
        self._reviews: dict[tuple[str, str], list[Review]] = defaultdict(list)
        for review in results.work.reviews:
            self._reviews[review.question, review.author].append(review)

    def grades(self) -> str:
        return _packed(self._run())

    def texts(self) -> Iterator[str]:
        for question in self.questions:
            yield _packed([answer and self._texts(answer) for answer in self._answers_to(question)])

    def _answers_to(self, question: str) -> list[Answer | None]:
        return [self._answers.get((question, name)) for name in self.contestants]

    def _run(self) -> Json:
        baseline, poor = self._results.decision.baseline, self._results.poor_answers
        rivals = sorted(self.contestants[1:], key=lambda name: name != baseline)
        asked = self.questions.values()
        starts = cells.starts([question for question, _ in asked])
        return {
            "contestants": self.contestants,
            "graders": self.graders,
            "questions": [self._question(*each, start) for each, start in zip(asked, starts, strict=True)],
            "matrix": [
                [self._cell(author, grader) for grader in self.graders] for author in self.contestants
            ],
            "role": provenance.role(self._results),
            "poor": [poor[name].questions if name in poor else () for name in self.contestants],
            "pair": [0, self.contestants.index(rivals[0]) if rivals else 0],
            "spot_checks": [self._spot_check(name) for name in self.spot_checks],
            **vars(questions.records(self._scores, self.contestants, self._results.ranking)),
        }

    def _question(self, question: Question, domain: Domain, start: str) -> Json:
        checks = (question.check, *question.check.also) if question.check else ()
        notes = self._results.notes.get(question.id)
        return {
            "id": question.id,
            "start": start or domain.name,
            "category": question.category,
            "turns": [{"role": turn.role, "text": with_formulas(turn.content)} for turn in question.messages],
            "reference": with_formulas(question.reference) if question.reference else None,
            "checks": list(map(_check_text, checks)),
            "notes": notes and {"text": with_formulas(notes.text), "writer": notes.writer},
            "writer": question.written_by,
            "answers": [answer and self._grades(answer) for answer in self._answers_to(question.id)],
        }

    def _grades(self, answer: Answer) -> Json:
        score = self._scores.get((answer.question, answer.author))
        lack = None if score is not None else "no answer" if answer.why_missing else "no grade"
        mark = _FORFEITS[answer.forfeit][0] if answer.forfeit else lack
        settling = self._results.settled.reviews
        reviews = [
            {
                "grader": self._grader_at[review.grader],
                "own": review.own,
                "settles": Job("review", review.grader, review.question, review.author) in settling,
                "raw": _grade(review.points, review.letter),
                "corrected": _grade(corrected(review.points, review.grader, self._results.ranking.severity)),
            }
            for review in self._reviews[answer.question, answer.author]
            if review.why_missing != NO_ANSWER
        ]
        return {"grade": _grade(score), "mark": mark, "reviews": reviews}

    def _cell(self, author: str, grader: str) -> Json | None:
        if (cell := self._results.matrix.get((author, grader))) is None:
            return None
        return {"raw": _grade(cell.points, cell.letter), "corrected": _grade(cell.corrected)}

    def _spot_check(self, name: str) -> Json:
        number = {question: place for place, question in enumerate(self.questions)}
        pairs = self.spot_checks[name]
        shown = [(p, *(self._answers[p.question, side].text for side in (p.left, p.right))) for p in pairs]
        return {
            "name": name,
            # Local files can share one storage, so the user's choices are filed under what they were shown.
            "key": f"botwell {hashlib.sha256(ascii(shown).encode()).hexdigest()[:16]}",
            "pairs": [
                {
                    "question": number[pair.question],
                    "left": self.contestants.index(pair.left),
                    "right": self.contestants.index(pair.right),
                    "panel": pair.panel,
                }
                for pair in pairs
            ],
        }

    def _texts(self, answer: Answer) -> Json:
        reviews = self._reviews[answer.question, answer.author]
        texts: Json = {"reviews": {self._grader_at[r.grader]: _review_text(r) for r in reviews}}
        notes = [_FORFEITS[answer.forfeit][1]] if answer.forfeit else []
        if not (call := answer.call):
            why = answer.why_missing or (None if notes else "the source does not hold it")
            return texts | {"notes": [*notes, sentence(f"No answer: {why}")] if why else notes}
        if call.blinded:
            notes.append("Graders saw a copy from which clues to the author were taken out.")
        seen = None if call.blinded is None else call.blinded or call.message.text
        return texts | {
            "text": with_formulas(answer.text),
            "exact": None if call.message.text == answer.text else call.message.text,
            "blinded": "" if seen == answer.text else seen and with_formulas(seen),  # None: not on record
            "notes": notes + _cut_off(call),
        }


def _check_text(check: Check) -> str:
    return ": ".join(filter(None, [check.kind, " or ".join([check.expected, *check.alternatives])]))


def _review_text(review: Review) -> Json:
    notes = [sentence(f"No grade: {review.why_missing}")] if review.why_missing else []
    text = with_formulas(review.feedback) if review.feedback else None
    return {"text": text, "notes": notes + _cut_off(review.call)}


def _cut_off(call: Call | None) -> list[str]:
    return [f"{how.capitalize()}."] if (how := how_cut(call)) else []


def _grade(points: float | None, letter: str | None = None) -> Json | None:
    if points is None:
        return None
    return {"letter": letter or letters.nearest_letter(points, split=False), "points": round(points, 3)}


def _packed(value: object) -> str:
    """Gzipped JSON in base64, which cannot end the element that holds it."""
    # Half of a surrogate pair has no UTF-8, and its backslash form is valid JSON.
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
    return base64.b64encode(gzip.compress(text, compresslevel=6, mtime=0)).decode()
