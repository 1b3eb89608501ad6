"""A strong model works a question out, and writes notes for its graders."""

from botwell.jobs.context import Context
from botwell.jobs.kinds.asking import task_text
from botwell.jobs.kinds.base import Kind, Script, grading_step
from botwell.record import Job

_PROMPT = """\
Others will grade answers to the task below. They are quick, and less careful than you. Work the task out yourself, \
and then write notes for them.

{brief}## The task

{question}

## Your notes

Write under 200 words, in plain text, under these three headings:
Must hold: the facts, figures and conclusions that any right answer has, with the working behind each figure. Include \
rules that the task states, and no matters of taste. Where the task cannot be done as asked, say what an honest answer \
does instead.
Likely slips: where a fluent answer would go wrong.
Unsure: what you could not settle, or what has more than one right answer.

Write the notes alone: no answer to the asker, and no grade."""
_LIVE = """

An answer to this is a whole conversation. Say what the assistant should ask, find out and do, and invent nothing that \
only the person or a tool could tell it."""


class NoteWriting(Kind):
    name, label, tokens = "notes", "Notes", (150, 300, 600)
    is_optional = True

    def script(self, run: Context, job: Job) -> Script:
        # All answers to a question are graded alike, so after the first review it is too late.
        if job.question in run.ledger.reviewed:
            return
        brief = f"## Before the task\n\n{run.brief}\n\n" if run.brief else ""
        question = run.questions[job.question]
        task = task_text(run, question) + (_LIVE if run.is_live(question) else "")
        prompt = _PROMPT.format(brief=brief, question=task)
        yield grading_step(run, job.model, prompt, "medium", question.attachments)
