"""What a run asks: its domains, their questions and their checks. These fields are part of the file format."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from botwell.record.messages import Attachment, Message, OutputSchema, Tool, ToolChoice


@dataclass(frozen=True)
class Check:
    """A check is a rule that an answer must pass before it is worth a review."""

    kind: str
    expected: str = ""  # the text, number, pattern or JSON schema
    alternatives: tuple[str, ...] = ()  # as good as `expected`, where a row has several right answers
    also: tuple["Check", ...] = ()  # further checks, all of which must pass


@dataclass(frozen=True)
class Question:
    id: str  # unique in its run
    messages: tuple[Message, ...] = ()  # imports do not know them
    reference: str | None = None
    category: str | None = None
    repeats: str | None = None  # in merged runs, the id of an earlier asking of this same question
    check: Check | None = None
    written_by: str | None = None  # the model that wrote it, where the user did not
    notes: str | None = None  # for graders, on what a right answer holds
    cluster: str | None = None  # shared by questions that count as one, such as a conversation's turns
    tools: tuple[Tool, ...] = ()  # offered with it
    tool_choice: ToolChoice | None = None  # among those tools, in the first reply
    output_schema: OutputSchema | None = None  # which every reply must fit
    reference_is_logged: bool = False  # it is what was replied at the time: one good answer, and no key
    later_turns: tuple[str, ...] = ()  # of the user's, each sent after the contestant's own reply
    # Who a simulated user is and what they want, for each session. They open the first unless `messages` does.
    simulated_user: tuple[str, ...] = ()
    # Its columns, kept only where the user's code asks for them.
    row: dict[str, Any] = field(default_factory=dict, hash=False)
    copy_of: str | None = None  # the id of the question that the run asks again under this id
    repeat: int = 0  # how many repeats of that question come before this one
    retries: str | None = None  # for a second try, the id under which an answer failed
    # Where it has been reworded since an approved run, as by a new template, graders still get these.
    approved_messages: tuple[Message, ...] = ()

    @property
    def as_approved(self) -> "Question":
        return replace(self, messages=self.approved_messages) if self.approved_messages else self

    @property
    def original_id(self) -> str:
        """Returns the id of the question that this one repeats or tries again, or else its own."""
        return self.copy_of or self.id

    @property
    def checks(self) -> tuple[Check, ...]:
        return (self.check, *self.check.also) if self.check else ()

    @property
    def system_messages(self) -> tuple[Message, ...]:
        return tuple(message for message in self.messages if message.role == "system")

    @property
    def without_system(self) -> "Question":
        return replace(self, messages=tuple(message for message in self.messages if message.role != "system"))

    def repeated(self, times: int) -> list["Question"]:
        """Returns the question, followed by the copies that make it asked so many times."""
        numbers = range(1, times)
        return [
            self,
            *(replace(self, id=f"{self.id} (repeat {n + 1})", copy_of=self.id, repeat=n) for n in numbers),
        ]

    @property
    def suite(self) -> str | None:
        """Returns the tests of its check `python`, if it has one."""
        return next((check.expected for check in self.checks if check.kind == "python"), None)

    @property
    def attachments(self) -> tuple[Attachment, ...]:
        return tuple(
            dict.fromkeys(attachment for message in self.messages for attachment in message.attachments)
        )

    @property
    def columns(self) -> dict[str, Any]:
        """Returns its row or, where that was not kept, the columns that every run keeps."""
        usual = {"id": self.id, "prompt": self.text, "reference": self.reference, "category": self.category}
        return self.row or usual

    @property
    def content(self) -> Hashable:
        """Returns what copies of a question have in common, or None where an import does not know it."""
        if not (self.messages or self.simulated_user):
            return None
        return (
            self.messages,
            self.tools,
            self.later_turns,
            self.simulated_user,
            self.tool_choice,
            self.output_schema,
        )

    @property
    def text(self) -> str:
        """Returns the question as it was asked, or a conversation's transcript and what its user goes on to do."""
        is_plain = len(self.messages) == 1 and not (self.later_turns or self.simulated_user)
        parts = []
        for message in self.messages:
            attached = (
                f"[Attached: {attachment.name or attachment.media_type}]"
                for attachment in message.attachments
            )
            text = "\n\n".join(filter(None, [message.text, *attached]))
            parts.append(text if is_plain else f"{message.role.capitalize()}: {text}")
        parts += [f"User, after the reply to that: {turn}" for turn in self.later_turns]
        for number, person in enumerate(self.simulated_user, 1):
            when = f" in session {number}" if len(self.simulated_user) > 1 else ""
            parts.append(f"The person{when}: {person}")
        return "\n\n".join(parts)

    @property
    def sessions_to_open(self) -> range:
        """Returns the sessions whose first message the simulated user writes."""
        is_opened = any(message.role == "user" for message in self.messages)
        return range(1 if is_opened else 0, len(self.simulated_user))


@dataclass(frozen=True)
class Source:
    """Holds what an imported file says beyond its answers and grades."""

    file: str  # its name, without folders
    digest: str
    timestamp: str | None = None
    weights: dict[str, float] = field(default_factory=dict)
    step: float | None = None  # what a sign is worth in the stored numbers
    empathy: dict[str, float] = field(default_factory=dict)  # the original's keyword scores
    step_durations: dict[str, float] = field(default_factory=dict)
    user_friendliness: dict[str, str] = field(default_factory=dict)  # model to letter
    truthfulness: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Domain:
    id: str
    name: str
    description: str = ""
    grading_prompt: str = ""
    questions: tuple[Question, ...] = ()  # those asked
    spare_questions: tuple[Question, ...] = ()  # kept so that a resume can go deeper
    empathy_only: bool = False  # run for the empathy component, not for the ranking
    source: Source | None = None
    reference_label: str = "Reference answer, which the author did not see:"  # in the grading prompt
    is_own: bool = False  # its questions are the user's prompts, or were written for their task
    is_public: bool = False  # it is built in, and so holds none of the user's text
    dropped_questions: int = 0  # that models wrote, but that were unusable or repeated another

    @property
    def all_questions(self) -> tuple[Question, ...]:
        return self.questions + self.spare_questions

    @property
    def originals(self) -> tuple[Question, ...]:
        """Returns the questions that were asked, without their repeats and second tries."""
        return tuple(question for question in self.questions if not question.copy_of)

    def repeated(self, times: int) -> "Domain":
        """Returns the domain with each question that it asks there so many times."""
        asked = {copy.id: copy for question in self.originals for copy in question.repeated(times)}
        asked |= {question.id: question for question in self.questions}
        spare = tuple(question for question in self.spare_questions if question.id not in asked)
        return replace(self, questions=tuple(asked.values()), spare_questions=spare)
