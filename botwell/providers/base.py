"""What every provider takes and gives back."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from botwell.record import Call, Key, Message, Model, prices

PROMPT_CUT = (
    "The server counted far fewer prompt tokens than were sent, so the model probably saw "
    "only part of the essay or prompt; raise the server's context length"
)


@dataclass(frozen=True)
class Request:
    key: Key
    model: Model
    messages: tuple[Message, ...]
    max_tokens: int
    timeout: float
    params: dict[str, Any] = field(default_factory=dict)  # further fields of the request's body
    needs_text: bool = True  # False where any sign of life will do
    wants_grade: bool = False
    capped: bool = False  # no provider may charge above the price that `worst_case` assumes

    @property
    def chat(self) -> list[dict[str, str]]:
        return [{"role": message.role, "content": message.content} for message in self.messages]

    @property
    def asked(self) -> str:
        return "\n\n".join(message.content for message in self.messages)

    @property
    def prompt_bytes(self) -> int:
        return sum(len(message.content.encode()) for message in self.messages)

    def worst_case(self, extra_bytes: int = 0) -> float | None:
        return prices.worst_case(self.model, self.prompt_bytes + extra_bytes, self.max_tokens)


@dataclass(frozen=True)
class Outcome:
    call: Call
    retry_after: float | None = None  # seconds that the server asked us to wait


class Provider(Protocol):
    def ask(self, request: Request) -> Outcome:
        """One attempt. A failure is returned, not raised."""
