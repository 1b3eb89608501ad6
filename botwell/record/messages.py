"""What models are sent, and what they say. These fields are part of the file format."""

import json
from dataclasses import dataclass, field
from typing import Any

from botwell.loose_json import clean, dig


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: str  # as the model wrote them, which need not be JSON
    id: str = ""
    opaque: dict[str, Any] = field(default_factory=dict, hash=False)  # a vendor's fields, to send back unread


@dataclass(frozen=True)
class Attachment:
    """An image or a PDF. It is named by its hash, so that the record never holds its bytes."""

    digest: str
    media_type: str
    name: str = ""


@dataclass(frozen=True)
class Message:
    role: str
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""  # of the call that a tool's result answers
    attachments: tuple[Attachment, ...] = ()
    opaque: dict[str, Any] = field(default_factory=dict, hash=False)  # a vendor's fields, to send back unread

    @property
    def text(self) -> str:
        """For a reader: the content, then each call of a tool as `name(arguments)`."""
        calls = (f"{call.name}({call.arguments})" for call in self.tool_calls)
        return "\n\n".join(filter(None, [self.content, *calls]))

    def as_chat(self) -> dict[str, Any]:
        """In OpenAI's form. Plain text is a role and a content alone, on which the cache's keys rest."""
        chat: dict[str, Any] = {"role": self.role, "content": self.content, **self.opaque}
        if self.tool_calls:
            chat["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                | call.opaque
                for call in self.tool_calls
            ]
        if self.tool_call_id:
            chat["tool_call_id"] = self.tool_call_id
        return chat


def tool_calls_in(value: Any) -> tuple[ToolCall, ...]:
    """From a message's `tool_calls`, as servers and logs write them."""
    calls = []
    for call in value if isinstance(value, list) else ():
        tool = dig(call, "function") or dig(call, "custom")
        arguments = dig(tool, "arguments") or dig(tool, "input") or ""
        written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        if (name := clean(dig(tool, "name"))) is not None:
            opaque = {"extra_content": call["extra_content"]} if "extra_content" in call else {}  # Gemini's
            calls.append(ToolCall(name, clean(written) or "", clean(dig(call, "id")) or "", opaque))
    return tuple(calls)
