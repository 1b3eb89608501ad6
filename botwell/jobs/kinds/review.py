"""A grader's review of an answer, or of a spoiled copy that tests the grader."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from botwell.datasets import templates
from botwell.datasets.rubric import KEEP_LAST_LINE
from botwell.grading import letters
from botwell.grading.reader import read_grade
from botwell.grading.thinking import strip_thinking
from botwell.jobs.blinding import fence
from botwell.jobs.kinds.base import Job, Kind, Messages
from botwell.jobs.kinds.damage import DAMAGES
from botwell.record import Call, Domain, Key, Message, Phase, Question, answer_hash

if TYPE_CHECKING:
    from botwell.jobs.plan import Plan

_ASK_AGAIN = (
    "I could not find one overall grade in your reply. Answer with a single line of the form `Grade: X`, "
    "where X is your overall letter grade for the work, from A+ to F."
)


class Review(Kind):
    name, label, tokens = "review", "Reviews", (300, 550, 1100)
    phase: Phase = "grading"
    follow_ups = ("reask",)
    wants_grade = True

    def waits_for(self, plan: "Plan", job: Job) -> Sequence[Job]:
        return (plan.answer_job(job),)

    def shown(self, plan: "Plan", job: Job) -> str:
        answer = plan.answer(plan.answer_job(job))
        return (answer.blinded or answer.text or "") if answer else ""

    def messages(self, plan: "Plan", job: Job) -> Messages:
        prompt = _prompt(plan.domains[job.question], plan.questions[job.question], self.shown(plan, job))
        return (Message("user", prompt),)

    def calls(self, plan: "Plan", job: Job) -> Iterator[tuple[Key, Messages]]:
        answer = plan.answer(plan.answer_job(job))
        if answer is None or answer.passed is False:  # its F needs no review
            return
        key, messages = replace(job, essay=answer_hash(answer.text)), self.messages(plan, job)
        yield key, messages
        review = plan.ledger.reply(key)
        if review and not review.letter:
            # A run whose grading prompt lacks the sentence goes without it, and so finds its cached replies.
            again = (
                f"{_ASK_AGAIN} {KEEP_LAST_LINE}." if KEEP_LAST_LINE in messages[-1].content else _ASK_AGAIN
            )
            said = Message("assistant", strip_thinking(review.text or ""))
            yield replace(key, kind="reask"), (*messages, said, Message("user", again))

    def params(self, plan: "Plan", job: Job) -> dict[str, Any]:
        return plan.models[job.model].grading_params

    def read(self, plan: "Plan", job: Job, reply: Call) -> Call:
        letter = read_grade(reply.text or "", self.shown(plan, job))
        return replace(reply, letter=letter, points=letters.points(letter) if letter else None)

    def sample(self, plan: "Plan", job: Job) -> tuple[int, object] | None:
        # Old answers with cached grades, beside new answers with today's, would show a grader's drift as a change.
        if plan.has_earlier_answers:
            return None
        author = plan.contestants[job.author]
        source = plan.models[author.model].model_id if author.model else author.name
        return plan.model_copy[job.model], (
            source,
            plan.contestant_copy[job.author],
            *filter(None, [author.system]),
        )


class Audit(Review):
    name, label, phase = "audit", "Audit", "other"

    def shown(self, plan: "Plan", job: Job) -> str:
        return DAMAGES[job.damage](super().shown(plan, job))


def _prompt(domain: Domain, question: Question, answer: str) -> str:
    reference = (
        question.reference and f"Reference answer, which the author did not see:\n\n{question.reference}"
    )
    values = {"question": question.text, "reference": reference or "", "essay": fence(answer)}
    prompt = templates.fill(domain.grading_prompt, **values)
    shown = templates.fields(domain.grading_prompt)
    # A prompt written for one question may describe it in its own words. With several, it cannot.
    has_several = len(domain.questions) + len(domain.spare_questions) > 1
    lead = [
        f"The question that was asked:\n\n{question.text}" if has_several and "question" not in shown else "",
        reference if "reference" not in shown else "",
    ]
    return "\n\n".join(filter(None, [*lead, prompt]))
