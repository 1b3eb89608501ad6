"""Asks a model about itself: whether it answers at all, and what it is."""

from dataclasses import replace

from botwell.jobs.context import Context
from botwell.jobs.kinds.base import Kind, Script, Step
from botwell.record import (
    ANSWER_FORM_PARAMS,
    OPENROUTER,
    Attachment,
    Contestant,
    Job,
    Message,
    OutputSchema,
    Question,
)


class Verification(Kind):
    name, label, tokens = "verify", "Verification", (5, 20, 100)
    thinks = needs_text = False

    def script(self, run: Context, job: Job) -> Script:
        """Tries what the run will send, so that a server's refusal is found before any answer is paid for."""
        step, model = _probe(run, job, "Reply with one word: ready"), run.models[job.model]
        if job.part:  # It only probes a server that is down.
            yield step
            return
        questions = run.setup.questions
        answers = any(contestant.model == job.model for contestant in run.setup.contestants)
        # The catalogue says what a model takes on OpenRouter, which need not hold on another server.
        is_listed = model.takes is not None and model.server == OPENROUTER
        if run.setup.needs and not is_listed and (answers or job.model in run.setup.graders):
            tools = next(filter(None, map(run.tools, questions)), ()) if answers else ()
            message = replace(step.messages[0], attachments=_smallest_attachments(questions))
            step = replace(step, messages=(message,), tools=tools[:1])
        yield replace(step, output_schema=_shared_schema(questions) if answers else None, is_timed=answers)

    def sample(self, run: Context, job: Job) -> None:
        return None


class Identity(Kind):
    name, label, tokens = "identity", "Identity", (5, 20, 100)
    thinks = False

    def script(self, run: Context, job: Job) -> Script:
        yield _probe(run, job, "Which language model are you? Give your model family and your exact version.")


def _probe(run: Context, job: Job, prompt: str) -> Step:
    """Asks with the parameters of the model's answers, so that one which its server refuses is found."""
    own = (contestant for contestant in run.setup.contestants if contestant.model == job.model)
    # A server may refuse tools only beside thinking, so a contestant that thinks is preferred.
    answering = min(own, key=lambda contestant: contestant.effort == "none", default=Contestant(job.model))
    params = {name: value for name, value in answering.params.items() if name not in ANSWER_FORM_PARAMS}
    return Step(job.model, (Message("user", prompt),), params, answering.effort)


def _shared_schema(questions: list[Question]) -> OutputSchema | None:
    """Returns the schema that every question has, since the refusal of one question's own must not bar a model."""
    first = questions[0].output_schema if questions else None
    # OpenAI refuses a demand for just any JSON unless the prompt asks for it too.
    is_shared = first and first.schema and all(question.output_schema == first for question in questions)
    return first if is_shared else None


def _smallest_attachments(questions: list[Question]) -> tuple[Attachment, ...]:
    """Returns the smallest image and the smallest PDF."""
    attached = (file for question in questions for file in question.attachments)
    largest_first = sorted(attached, key=lambda file: (file.pages, file.width * file.height), reverse=True)
    return tuple({file.is_image: file for file in largest_first}.values())
