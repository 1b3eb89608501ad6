"""Short questions to a model about itself: whether it answers at all, and what it is."""

from botwell.jobs.context import Context
from botwell.jobs.kinds.base import Kind, Script, Step
from botwell.record import ANSWER_FORM_PARAMS, Job, Message


class _Probe(Kind):
    tokens = (5, 20, 100)
    thinks = False
    prompt: str

    def script(self, run: Context, job: Job) -> Script:
        # With the parameters of its answers, so that one which the server refuses is found before any is paid for.
        answering = next((c.params for c in run.setup.contestants if c.model == job.model), {})
        params = {name: value for name, value in answering.items() if name not in ANSWER_FORM_PARAMS}
        yield Step(job.model, (Message("user", self.prompt),), params)


class Verification(_Probe):
    name, label, prompt = "verify", "Verification", "Reply with one word: ready"
    needs_text = False

    def sample(self, run: Context, job: Job) -> None:
        return None


class Identity(_Probe):
    name, label = "identity", "Identity"
    prompt = "Which language model are you? Give your model family and your exact version."
