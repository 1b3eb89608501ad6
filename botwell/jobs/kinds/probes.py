"""Short questions to a model about itself: whether it answers at all, and what it is."""

from dataclasses import replace

from botwell.jobs.context import Context
from botwell.jobs.kinds.base import Kind, Script, Step
from botwell.record import ANSWER_FORM_PARAMS, Contestant, Job, Message


class _Probe(Kind):
    tokens = (5, 20, 100)
    thinks = False
    prompt: str

    def script(self, run: Context, job: Job) -> Script:
        # With the parameters of its answers, so that one which the server refuses is found before any is paid for.
        answering = next((c for c in run.setup.contestants if c.model == job.model), Contestant(job.model))
        params = {name: value for name, value in answering.params.items() if name not in ANSWER_FORM_PARAMS}
        yield Step(job.model, (Message("user", self.prompt),), params, answering.effort)


class Verification(_Probe):
    name, label, prompt = "verify", "Verification", "Reply with one word: ready"
    needs_text = False

    def script(self, run: Context, job: Job) -> Script:
        """Where no catalogue says what a model takes, this finds out before any answer is paid for."""
        step = next(super().script(run, job))
        answers = any(contestant.model == job.model for contestant in run.setup.contestants)
        sees_questions = answers or job.model in run.setup.graders
        if run.setup.needs and sees_questions and run.models[job.model].takes is None and not job.part:
            questions = run.setup.questions
            attached = (file for question in questions for file in question.attachments)
            largest_first = sorted(
                attached, key=lambda file: (file.pages, file.width * file.height), reverse=True
            )
            samples = tuple({file.is_image: file for file in largest_first}.values())
            step = replace(step, messages=(replace(step.messages[0], attachments=samples),))
            tools = next(filter(None, map(run.tools, questions)), ())
            if tools and answers:
                step = replace(step, tools=tools[:1])
        yield step

    def sample(self, run: Context, job: Job) -> None:
        return None


class Identity(_Probe):
    name, label = "identity", "Identity"
    prompt = "Which language model are you? Give your model family and your exact version."
