"""Each author's essays, with the feedback that they got."""

from collections import defaultdict

from botwell.analysis.collect import Answer, Review, Samples
from botwell.record import Call
from botwell.reports.document import Block, Field, Heading, Verbatim

_RULE = Verbatim("---")


def essay_documents(samples: Samples) -> dict[str, list[Block]]:
    """For each author who has an essay on record."""
    questions = {question.id: question for domain in samples.domains for question in domain.questions}
    reviews = defaultdict(list)
    for review in samples.reviews:
        reviews[review.question, review.author].append(review)
    documents: dict[str, list[Block]] = {
        answer.author: [Heading(f"Essay by {answer.author}", 1)] for answer in samples.answers if answer.call
    }
    for answer in samples.answers:
        blocks = documents.get(answer.author, [])
        if len(questions) > 1:
            asked = Verbatim(questions[answer.question].text)
            blocks += [Heading(f"Question {answer.question}", 1), asked, _RULE]
        if answer.call is None:
            why = answer.why_missing or answer.auto_fail or "the source does not have it"
            blocks += [Field("No answer", why), *_by_rule(answer), _RULE]
            continue
        blocks += [*_text(answer.text, answer.call), _RULE, Heading("Grading Feedback", 1), *_by_rule(answer)]
        for review in reviews[answer.question, answer.author]:
            blocks += _feedback(review)
    return documents


def _by_rule(answer: Answer) -> list[Block]:
    if answer.passed_alone:
        return [Field("Letter Grade", "A, by rule and with no review: passed its check")]
    if not answer.auto_fail:
        return []
    grade = Field("Letter Grade", f"F, by rule and with no review: {answer.auto_fail}")
    cause = answer.failure or (answer.call and answer.call.tool_fault)
    return [grade, Field("Cause", str(cause))] if cause else [grade]


def _feedback(review: Review) -> list[Block]:
    grade: list[Block] = [Field("No grade", review.why_missing or "")]
    if review.letter:
        grade = [Field("Letter Grade", review.letter), Field("Numeric Grade", str(review.points))]
    return [Heading(f"Graded by: {review.grader}"), *_text(review.feedback, review.call), *grade, _RULE]


def _text(text: str, call: Call | None) -> list[Block]:
    if call and call.cut_off:
        return [Field("Cut off", "this reply ended before it was complete."), Verbatim(text)]
    return [Verbatim(text)]
