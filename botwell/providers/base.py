"""What every provider takes and gives back."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from botwell.models import prices
from botwell.record import (
    SERVER_ENDINGS,
    Attachment,
    Call,
    Failure,
    FailureKind,
    Key,
    Message,
    Model,
    OutputSchema,
    Privacy,
    Question,
    Tool,
    ToolChoice,
    Turn,
)

BYTES_PER_TOKEN = 4  # of usual prose
_LEAST_CACHED_BYTES = 4_096  # about 1,024 tokens, below which few vendors keep anything
_TOKENS_OF_TOOL_USE = 700  # the instructions that a vendor adds beside the tools

Range = tuple[float, ...]  # low, expected and high
PrefixEnd = tuple[int, int]  # in a request: the number of a message, and an offset in its content


@dataclass(frozen=True)
class Outcome:
    call: Call
    retry_after: float | None = None  # seconds that the server asked us to wait


@dataclass(frozen=True)
class Request:
    """Describes one call, with all that a provider, the budget and the forecast need to know of it."""

    key: Key
    model: Model
    messages: tuple[Message, ...]
    max_tokens: int
    timeout: float
    params: dict[str, Any] = field(default_factory=dict)  # the user's own fields, which are sent as they are
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice | None = None
    output_schema: OutputSchema | None = None
    effort: str | None = None  # of reasoning; None leaves it to `params`, and then to the model
    question: Question | None = None  # for a check or a tool, the question that is being answered
    needs_text: bool = True  # False where any sign of life will do
    wants_grade: bool = False
    capped: bool = False  # no provider may charge above the price that `worst_case` assumes
    privacy: Privacy = "no-training"
    host: str | None = None  # the one to try first, by the name that its replies give
    unbounded_tokens: int = 0  # to allow for in all, where thinking does not count toward `max_tokens`
    usual_tokens: Range = (0, 0, 0)  # of its reply, without thinking
    times: Range = (1, 1, 1)  # how many calls it stands for in a forecast
    turn: Turn | None = None
    shared_until: tuple[PrefixEnd, ...] = ()  # where the openings end that other requests repeat
    stream: bool = False  # so that its first token can be timed

    @property
    def other_model(self) -> str | None:
        """Names the model that is called, or gives None for the job's own model in its own role."""
        is_partner = self.turn is not None and self.turn.role in ("user", "tool")
        return self.model.name if is_partner or self.model.name != self.key.model else None

    @property
    def chat(self) -> list[dict[str, Any]]:
        return [message.as_chat() for message in self.messages]

    @cached_property
    def attachments(self) -> list[Attachment]:
        return [attachment for message in self.messages for attachment in message.attachments]

    @property
    def asked(self) -> str:
        return "\n\n".join(message.content for message in self.messages)

    @property
    def offers_tools(self) -> bool:
        return bool(self.tools or self.params.get("tools"))

    @cached_property
    def schema_bytes(self) -> int:
        """Gives the size of the tools' definitions and of the output schema."""
        own = [self.output_schema and self.output_schema.schema, not self.tools and self.params.get("tools")]
        sizes = (len(json.dumps(schema, ensure_ascii=False).encode()) for schema in own if schema)
        return sum(sizes) + sum(tool.size for tool in self.tools)

    @property
    def cacheable_prefixes(self) -> list[PrefixEnd]:
        """Lists the places in `shared_until` whose openings are long enough for a vendor's prompt cache."""

        def size(place: PrefixEnd) -> int:
            return self.schema_bytes + sum(message.size for message in self.messages[: place[0]]) + place[1]

        return [place for place in self.shared_until if place[1] and size(place) >= _LEAST_CACHED_BYTES]

    @cached_property
    def prompt_bytes(self) -> int:
        """Gives the size of its text and its schemas. Attachments are counted in tokens."""
        return self.schema_bytes + sum(message.size for message in self.messages)

    @property
    def attached_tokens(self) -> int:
        return sum(prices.attachment_tokens(self.model, attachment)[0] for attachment in self.attachments)

    @property
    def most_input(self) -> int:
        """Gives the most tokens that it can be billed as. No tokenizer makes more than a token of a byte."""
        attached = sum(prices.attachment_tokens(self.model, attachment)[1] for attachment in self.attachments)
        return self.prompt_bytes + attached + (_TOKENS_OF_TOOL_USE if self.schema_bytes else 0)

    @property
    def most_output(self) -> int:
        return max(self.max_tokens, self.unbounded_tokens)

    def limited(self, max_tokens: int, unbounded_tokens: int = 0) -> "Request":
        """Returns a copy with these limits. Unlike `replace`, it keeps the sizes that have been measured."""
        limited = object.__new__(Request)
        vars(limited).update(vars(self), max_tokens=max_tokens, unbounded_tokens=unbounded_tokens)
        return limited

    def worst_case(self, extra_bytes: int = 0) -> float | None:
        """Returns the most that it can cost, or None where the price is unknown."""
        if self.model.is_code:
            return 0.0
        return prices.worst_case(self.model, self.most_input + extra_bytes, self.most_output)

    def failed(self, kind: FailureKind, reason: object) -> Outcome:
        return Outcome(Call(self.key, error=Failure(kind, str(reason))))


def billed(call: Call, cost: float) -> Call:
    """Returns the call with a cost that is certain."""
    return call.changed(cost=cost, cost_source="billed")


def ended_by_server(request: Request, call: Call) -> bool:
    """Tells whether something other than the request's token limit ended a reply that was cut off."""
    was_lowered = (call.max_tokens or request.max_tokens) < request.max_tokens
    return was_lowered or call.finish_reason in SERVER_ENDINGS


def overthought(request: Request) -> Failure:
    return Failure("overthought", f"reasoning used up all {request.max_tokens:,} tokens; raise --max-tokens")


@dataclass(frozen=True)
class Traits:
    """Says how a run must treat the models of one sort of provider."""

    # Reasoning comes out of the limit, so it is generous. The second is for a reply that was cut off.
    token_limits: tuple[int, int] = (8_000, 16_000)
    tokens_to_verify: int = 2_048  # Some reasoning models refuse a limit below their least thinking budget.
    first_calls_at_once: int = 16  # for each model; more follow as replies come


class Provider(Protocol):
    def ask(self, request: Request) -> Outcome:
        """Makes one attempt. A failure is returned, not raised."""

    def close(self) -> None:
        """Frees its connections, processes or memory. It can still be called afterwards."""
