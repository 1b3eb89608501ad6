"""What a run tells the outside: how far it is, and why it stopped."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, Protocol

from botwell.record import Call, Failure

Cause = Literal["interrupt", "budget", "spent", "wait", "bad_key", "disk", "too_few", "outage", "faults"]

_CAUSES: dict[Cause, str] = {
    "interrupt": "it was interrupted",
    "budget": "what is left of the budget does not cover the next call's worst case{}",
    "spent": "credit or a cap ran out at {}",
    "wait": "the server asked for a wait of {}",
    "bad_key": "the key was refused for {}",
    "disk": "the journal cannot be written ({}), so calls in flight may be paid for again",
    "too_few": "fewer than two models and a grader passed verification",
    "outage": "the server is not answering: {}",
    "faults": "most grades were lost to faults that may pass, such as: {}",
}


@dataclass(frozen=True)
class Stop:
    """Why a run ended before its work did."""

    cause: Cause
    detail: str = ""

    def __str__(self) -> str:
        return _CAUSES[self.cause].format(self.detail)


class Watcher(Protocol):
    def planned(self, jobs: Counter[str]) -> None: ...
    def finished(self, kind: str, *, obtained: bool) -> None: ...
    def called(self, call: Call) -> None: ...
    def gave_up(self, model: str, failure: Failure) -> None: ...
    def outage(self, server: str, failure: Failure, seconds: float) -> None: ...
