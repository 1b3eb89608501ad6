"""Short questions to a model about itself: whether it answers at all, and what it is."""

from typing import TYPE_CHECKING, Any

from botwell.jobs.kinds.base import Job, Kind, Messages
from botwell.record import ANSWER_FORM_PARAMS, Message

if TYPE_CHECKING:
    from botwell.jobs.plan import Plan


class _Probe(Kind):
    tokens = (5, 20, 100)
    thinks = False

    def params(self, plan: "Plan", job: Job) -> dict[str, Any]:
        """Those of its answers, so that one which the server refuses is found before answers are paid for."""
        params = next((c.params for c in plan.setup.contestants if c.model == job.model), {})
        return {name: value for name, value in params.items() if name not in ANSWER_FORM_PARAMS}


class Verification(_Probe):
    name, label = "verify", "Verification"
    needs_text = False

    def messages(self, plan: "Plan", job: Job) -> Messages:
        return (Message("user", "Reply with one word: ready"),)

    def sample(self, plan: "Plan", job: Job) -> None:
        return None


class Identity(_Probe):
    name, label = "identity", "Identity"

    def messages(self, plan: "Plan", job: Job) -> Messages:
        asked = "Which language model are you? Give your model family and your exact version."
        return (Message("user", asked),)
