"""A model writes test prompts for a task that the user described."""

from botwell.jobs.context import Context
from botwell.jobs.kinds.base import Kind, Script, grading_step
from botwell.record import Job

QUESTIONS_A_CALL = 5
_MOST_SHOWN = 30
_SHOWN_LENGTH = 120
# Writers that get the same request write much the same, so each call leans another way.
_LEANINGS = (
    "the most common everyday requests",
    "requests that come with material to work on, such as a message, a record, figures or code",
    "awkward cases: a mistaken premise, a missing fact or demands that conflict",
    "requests that take several steps or exact reasoning",
    "requests with firm limits on form, length or tone",
    "rare but important cases, in which a wrong answer would be costly",
)
_PROMPT = """\
We are choosing a language model for this work:

{task}

Write {count} test prompts for it. Each is one message, exactly as a real user of this work would send it to the \
model, in the language that such a user would write in.
- The model will see nothing but the prompt: no account, database, price list, attachment or earlier message. So \
invent specific details, such as amounts, dates, rules, tables or texts, and write them into the prompt itself. Use no \
placeholders.
- They go from easy to hard, and the last is hard enough that a weak model would get it wrong.
- They differ in subject. Lean toward {leaning}.
- Each can be answered well in under 400 words.{taken}

Do not answer them. Reply with a JSON array of {count} strings, and nothing else."""


class QuestionWriting(Kind):
    name, label, tokens = "write", "Questions", (300, 700, 1500)

    def script(self, run: Context, job: Job) -> Script:
        asked = [" ".join(q.text.split())[:_SHOWN_LENGTH] for q in run.questions.values()][-_MOST_SHOWN:]
        taken = "\n  ".join(
            ["\n- We already have prompts that begin like these; write about other things:", *asked]
        )
        prompt = _PROMPT.format(
            task=run.setup.settings.task,
            count=QUESTIONS_A_CALL,
            leaning=_LEANINGS[job.part % len(_LEANINGS)],
            taken=taken if asked else "",
        )
        yield grading_step(run, job.model, prompt)

    def sample(self, run: Context, job: Job) -> tuple[int, object]:
        return run.model_copy[job.model], job.part
