"""What a run's policy decided, and why the run stopped. The sentences are made from the fields, and never read back."""

from dataclasses import dataclass, field
from typing import Literal

from botwell.record.calls import Job
from botwell.wording import counted, dollars, listed

RoundAction = Literal[
    "ask_all", "extend", "replace_graders", "write_facts", "write_questions",
    "ask", "join", "catch_up", "end",
]  # fmt: skip
Ending = Literal[
    "decided", "too_few", "all_asked", "budget", "time", "no_questions", "no_user", "no_graders", "limits", "caught_up"
]  # fmt: skip
Departure = Literal["failed", "behind", "over_limit"]
Cause = Literal[
    "interrupt", "budget", "default_cap", "spent", "wait", "bad_key", "disk", "too_few", "outage", "faults", "app"
]  # fmt: skip

_ENDINGS: dict[Ending, str] = {
    "decided": "the decision is made",
    "too_few": "too few models work",
    "no_graders": "too few graders give grades; `resume` tries them again",
    "limits": "fewer than two contestants are within the limits",
    "caught_up": "those who joined have nothing more to catch up on; `resume` would ask new questions",
    "all_asked": "every question has been asked",
    "budget": "its budget of {} is spent",
    "time": "its time is up; `resume` would spend the rest",
    "no_questions": "the models wrote no usable question",
    "no_user": "the model that plays the user has failed",
}
CAUSES: dict[Cause, str] = {
    "interrupt": "it was interrupted",
    "budget": "what is left of the budget does not cover the next call's worst case{}",
    "default_cap": "it would pass {}, which takes --budget or --yes",
    "spent": "credit or a cap ran out at {}",
    "wait": "the server asked for a wait of {}",
    "bad_key": "the key was refused for {}",
    "disk": "the journal cannot be written ({}), so calls in flight may be paid for again",
    "too_few": "fewer than two models and a grader passed verification",
    "outage": "the server is not answering: {}",
    "faults": "most grades were lost to faults that may pass, such as: {}",
    "app": "the first calls of the app {}",
}
_PLAIN_DETAILS = {
    "default_cap": "the cap of a run without a budget",
    "spent": "a server",
    "wait": "many minutes",
    "bad_key": "a model",
    "disk": "a fault of the disk",
    "app": "all failed",
}


@dataclass(frozen=True)
class Stop:
    """Says why a run ended before its work did."""

    cause: Cause
    detail: str = ""

    def __str__(self) -> str:
        return CAUSES[self.cause].format(self.detail)

    @property
    def in_brief(self) -> str:
        """Gives the cause without the detail, which may quote a server or an app."""
        text = CAUSES[self.cause].format(_PLAIN_DETAILS.get(self.cause, ""))
        return text.removesuffix(", such as: ").rstrip(": ")


@dataclass(frozen=True)
class Round:
    """A round is one decision to assign more work, or to end a race."""

    action: RoundAction
    contestants: tuple[str, ...] = ()  # those still being asked
    questions: int = 0  # how many the run has asked once this round is done
    graders: tuple[str, ...] = ()
    new_questions: int = 0
    names: tuple[str, ...] = ()  # the graders replaced, the writers, the newcomers or those who catch up
    left: dict[str, Departure] = field(default_factory=dict)  # those who took part until now
    returned: tuple[str, ...] = ()  # those who had left, and take part again
    answered: dict[str, int] = field(default_factory=dict)  # by each of those, until then
    owed: tuple[Job, ...] = ()  # the answers that failures have left without a score. They stay on the plan
    ending: Ending | None = None
    budget: float | None = None  # at the time
    wording: str = ""  # of an older format's round that today's fields cannot describe

    def reason(self, contestants: int) -> str:
        """Returns the round as a sentence. `contestants` is the size of the whole field."""
        if self.wording:
            return self.wording
        if self.ending:
            return f"The race ended, since {_ENDINGS[self.ending].format(dollars(self.budget, rough=True))}."
        if self.action == "ask":
            noun = "more question" if self.questions > self.new_questions else "question"
            who = listed(self.contestants, 12)
            if len(self.contestants) == contestants:
                who = f"all {contestants} contestants"
            graded = f", graded by {listed(self.graders)}" if self.graders else ""
            return f"{counted(self.new_questions, noun)} for {who}{graded}."
        return {
            "ask_all": "Every contestant answers every question.",
            "extend": "Models or questions were added.",
            "replace_graders": f"Other graders stand in for {listed(self.names)}.",
            "write_facts": f"A sheet of facts for the questions is written by {listed(self.names)}.",
            "write_questions": f"Questions are written by {listed(self.names)}.",
            "join": f"{listed(self.names)} joined.",
            "catch_up": f"Catching up on the others' questions: {listed(self.names)}.",
        }[self.action]
