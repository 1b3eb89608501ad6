"""The messages of each kind of call."""

from botwell.inputs import templates
from botwell.inputs.rubric import KEEP_LAST_LINE
from botwell.record import Domain, Message, Question
from botwell.running.blinding import fence

VERIFY = (Message("user", "Reply with one word: ready"),)
IDENTITY = (Message("user", "Which language model are you? Give your model family and your exact version."),)
_REASK = (
    "I could not find one overall grade in your reply. Answer with a single line of the form `Grade: X`, "
    "where X is your overall letter grade for the work, from A+ to F."
)


def review(domain: Domain, question: Question, blinded: str) -> tuple[Message, ...]:
    reference = (
        question.reference and f"Reference answer, which the author did not see:\n\n{question.reference}"
    )
    values = {"question": question.text, "reference": reference or "", "essay": fence(blinded)}
    prompt = templates.fill(domain.grading_prompt, **values)
    shown = templates.fields(domain.grading_prompt)
    # A prompt written for one question may describe it in its own words. With several, it cannot.
    has_several = len(domain.questions) + len(domain.spare_questions) > 1
    lead = [
        f"The question that was asked:\n\n{question.text}" if has_several and "question" not in shown else "",
        reference if "reference" not in shown else "",
    ]
    return (Message("user", "\n\n".join(filter(None, [*lead, prompt]))),)


def reask(asked: tuple[Message, ...], reply: str) -> tuple[Message, ...]:
    # A run whose grading prompt lacks the sentence goes without it, and so still finds its cached replies.
    again = f"{_REASK} {KEEP_LAST_LINE}." if KEEP_LAST_LINE in asked[-1].content else _REASK
    return (*asked, Message("assistant", reply), Message("user", again))
