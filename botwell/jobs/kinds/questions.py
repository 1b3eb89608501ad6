"""Models write the test prompts for a task: first a sheet of facts, then any long documents, then the prompts."""

from collections.abc import Sequence

from botwell.jobs.context import Context
from botwell.jobs.kinds.base import Kind, Script, grading_step
from botwell.jobs.written import LONG_DOCUMENTS, document_for, facts_sheet
from botwell.record import Job

QUESTIONS_A_CALL = 5
_EFFORT = "low"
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
_WORK = "We are choosing a language model for this work:\n\n{task}\n\n"
_FACTS = f"""\
Invent the sheet of facts that a model doing this work would be given: whatever it must know and cannot guess, such as \
prices, rules, dates, a schema or a house style. Every model under test gets this sheet before each prompt. Make it \
specific and consistent, with exact figures and a few exceptions that are easy to overlook. Each rule must have one \
reading only. Say what the model may decide or do itself. Keep it under 250 words, in plain text, and in the language \
of the work.

Reply with the sheet alone. If each request of this work comes with a long text, such as a contract, a report or a \
transcript, add this last line, in English:
{LONG_DOCUMENTS}"""
_SHEET = "The model is given this sheet of facts before each prompt:\n\n{sheet}\n\n"
_DOCUMENT = """\
Invent one long text of the sort that a user of this work would bring, of 900 to 1,300 words, in the language of the \
work. It is number {number} of several, so choose a subject that the others are unlikely to have. Give it exact names, \
dates and figures, and some details that are easy to miss. Use no placeholders. Reply with the text alone."""
_ABOUT_DOCUMENT = "This text is attached to each prompt, below it, so do not repeat it:\n\n{document}\n\n"
_PROMPTS = """\
Write {count} test prompts for it. Each is one message, exactly as a real user of this work would send it to the \
model, in the language that such a user would write in.
- {seen} So invent specific details, such as amounts, dates, rules, tables or texts, and write them into the \
prompt itself. Use no placeholders.
- They go from easy to hard, and the last is hard enough that a weak model would get it wrong.
- They differ in subject. Lean toward {leaning}.
- Each can be answered well in under 400 words, and within any tighter limit that the work sets.{taken}

Do not answer them. Reply with a JSON array of {count} strings, and nothing else."""
_SEES_PROMPT = (
    "The model will see nothing but the prompt: no account, database, price list, attachment or "
    "earlier message."
)
_SEES_SHEET = (
    "Most should turn on the facts above, without giving the answer away. Beyond those, the model will see nothing "
    "but the prompt: no account, database or earlier message."
)


class _Writing(Kind):
    is_optional = True

    def sample(self, run: Context, job: Job) -> tuple[int, object]:
        return run.model_copy[job.model], job.part

    def opening(self, run: Context) -> str:
        sheet = facts_sheet(run).text
        return _WORK.format(task=run.setup.settings.task) + (_SHEET.format(sheet=sheet) if sheet else "")


class FactsWriting(_Writing):
    name, label, tokens = "facts", "Facts", (200, 400, 800)

    def script(self, run: Context, job: Job) -> Script:
        yield grading_step(run, job.model, _WORK.format(task=run.setup.settings.task) + _FACTS, _EFFORT)


class DocumentWriting(_Writing):
    name, label, tokens = "document", "Documents", (1000, 1700, 2600)

    def script(self, run: Context, job: Job) -> Script:
        yield grading_step(run, job.model, self.opening(run) + _DOCUMENT.format(number=job.part + 1), _EFFORT)


class QuestionWriting(_Writing):
    name, label, tokens = "write", "Questions", (300, 700, 1500)

    def waits_for(self, run: Context, job: Job) -> Sequence[Job]:
        return [other for other in run.setup.jobs_of("document") if other.part == job.part]

    def script(self, run: Context, job: Job) -> Script:
        asked = [" ".join(q.messages[-1].content.split())[:_SHOWN_LENGTH] for q in run.questions.values()]
        taken = "\n  ".join(
            [
                "\n- We already have prompts that begin like these; write about other things:",
                *asked[-_MOST_SHOWN:],
            ]
        )
        document = document_for(run, job)
        opening = self.opening(run) + (_ABOUT_DOCUMENT.format(document=document) if document else "")
        prompt = _PROMPTS.format(
            count=QUESTIONS_A_CALL,
            seen=_SEES_SHEET if facts_sheet(run).text else _SEES_PROMPT,
            leaning=_LEANINGS[job.part % len(_LEANINGS)],
            taken=taken if asked else "",
        )
        yield grading_step(run, job.model, opening + prompt, _EFFORT)
