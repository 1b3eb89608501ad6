"""A grader's review of an answer. One that gives no grade is asked for it once more."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from botwell.datasets import templates
from botwell.datasets.rubric import KEEP_LAST_LINE
from botwell.grading import letters
from botwell.grading.reader import read_grade
from botwell.grading.thinking import strip_thinking, whole_text
from botwell.jobs.blinding import fence
from botwell.jobs.context import Context
from botwell.jobs.kinds.answer import Answer
from botwell.jobs.kinds.base import Kind, Script, grading_step
from botwell.record import Call, Job, Message, Phase, Question, answer_hash

_ASK_AGAIN = (
    "I could not find one overall grade in your reply. Answer with a single line of the form `Grade: X`, "
    "where X is your overall letter grade for the work, from A+ to F."
)
_NOTES = (
    "## Notes for graders\n\nThese are not the answer under review, whose author did not see them. They can be wrong: "
    "where they differ from the answer, work out which is right."
)


class Review(Kind):
    name, label, tokens, later_tokens = "review", "Reviews", (300, 550, 1100), (5, 10, 50)
    phase: Phase = "grading"
    most_steps = 2
    wants_grade = True

    def waits_for(self, run: Context, job: Job) -> Sequence[Job]:
        answer, notes = run.answer_job(job.question, job.author), run.notes_jobs.get(job.question)
        return (answer, notes) if notes else (answer,)

    def script(self, run: Context, job: Job) -> Script:
        answer = run.answer(job.question, job.author)
        if answer and answer.passed is False:  # its F needs no review
            return
        prompt = _prompt(run, job, self.shown(run, job))
        first = replace(
            grading_step(run, job.model, prompt),
            answer_hash=answer_hash(answer.message.text if answer else None),
        )
        review = yield first
        if not review.letter:
            # A run whose grading prompt lacks the sentence goes without it, and so finds its cached replies.
            again = f"{_ASK_AGAIN} {KEEP_LAST_LINE}." if KEEP_LAST_LINE in prompt else _ASK_AGAIN
            said = Message("assistant", strip_thinking(review.message.text))
            yield replace(first, messages=(*first.messages, said, Message("user", again)))

    def shown(self, run: Context, job: Job) -> str:
        """The answer as graders see it. Empty until it is written."""
        answer = run.answer(job.question, job.author)
        if answer is None:
            return ""
        if answer.blinded is None and not answer.unread:  # format 1 did not store that copy
            answer = Answer().read(run, answer.key, answer)
            run.ledger.amend(answer)
        return answer.blinded or answer.message.text

    def read(self, run: Context, job: Job, reply: Call) -> Call:
        letter = read_grade(reply.message.text, self.shown(run, job))
        return replace(reply, letter=letter, points=letters.points(letter) if letter else None)

    def sample(self, run: Context, job: Job) -> tuple[int, object] | None:
        # Old answers with cached grades, beside new answers with today's, would show a grader's drift as a change.
        if run.has_earlier_answers:
            return None
        author = run.contestants[job.author]
        source = run.models[author.model].model_id if author.model else author.name
        subject = source, run.contestant_copy[job.author], *filter(None, [author.system])
        return run.model_copy[job.model], subject


def _prompt(run: Context, job: Job, answer: str) -> str:
    domain, question = run.domains[job.question], run.questions[job.question]
    guidance = "\n\n".join(_guidance(run, question))
    values = {"question": question.text, "reference": guidance, "essay": fence(answer)}
    shown = templates.fields(domain.grading_prompt)
    # A prompt written for one question may describe it in its own words. With several, it cannot.
    has_several = len(domain.all_questions) > 1
    parts = [
        run.brief and f"Whoever answered was first told this:\n\n{run.brief}",
        f"The question that was asked:\n\n{question.text}" if has_several and "question" not in shown else "",
        guidance if "reference" not in shown else "",
        templates.fill(domain.grading_prompt, **values),
    ]
    return "\n\n".join(filter(None, parts))


def _guidance(run: Context, question: Question) -> Iterator[str]:
    if question.reference:
        yield f"{run.domains[question.id].reference_label}\n\n{question.reference}"
    written = run.notes_jobs.get(question.id)
    if notes := question.notes or (written and whole_text(run.ledger.reply(written))):
        yield f"{_NOTES}\n\n{notes}"
