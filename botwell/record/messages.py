"""What models are sent, and what they say. These fields are part of the file format."""

import base64
import hashlib
import json
import mimetypes
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from botwell.files import safe_name
from botwell.loose_json import clean, dig

PDF = "application/pdf"


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: str  # as the model wrote them, which need not be JSON
    id: str = ""
    opaque: dict[str, Any] = field(default_factory=dict, hash=False)  # a vendor's fields, to send back unread


@dataclass(frozen=True)
class Tool:
    name: str
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=dict, hash=False)  # a JSON schema
    strict: bool = False  # the server is to hold the arguments to that schema

    @cached_property
    def size(self) -> int:
        """Returns the size of its definition in bytes."""
        return len(json.dumps(self.as_chat(), ensure_ascii=False).encode())

    def as_chat(self) -> dict[str, Any]:
        schema = self.parameters or {"type": "object", "properties": {}}
        function = {"name": self.name, "description": self.description, "parameters": schema}
        return {"type": "function", "function": function | ({"strict": True} if self.strict else {})}


@dataclass(frozen=True)
class ToolChoice:
    """Says whether a model may, must or must not call a tool."""

    mode: Literal["auto", "none", "required"]
    name: str = ""  # with "required", the one tool that it must call

    def as_chat(self) -> str | dict[str, Any]:
        return {"type": "function", "function": {"name": self.name}} if self.name else self.mode

    @property
    def instruction(self) -> str:
        """Returns the same demand in words, for a grader."""
        called = f"the tool {self.name}" if self.name else "a tool"
        return {
            "auto": "",
            "none": "The reply must call no tool.",
            "required": f"The reply must call {called}.",
        }[self.mode]


@dataclass(frozen=True)
class OutputSchema:
    """Describes the JSON that a reply must be."""

    schema: dict[str, Any] | None = field(default=None, hash=False)  # None stands for any JSON object
    name: str = "answer"
    strict: bool = False  # the server is to enforce it

    def as_chat(self) -> dict[str, Any]:
        if self.schema is None:
            return {"type": "json_object"}
        strict = {"strict": True} if self.strict else {}
        return {"type": "json_schema", "json_schema": {"name": self.name, "schema": self.schema} | strict}

    @property
    def instruction(self) -> str:
        """Returns the same demand in words, for a grader or for a server that cannot be given a schema."""
        if self.schema is None:
            return "The reply must be one JSON object, and nothing else."
        schema = json.dumps(self.schema, ensure_ascii=False)
        return f"The reply must be JSON that fits this schema, and nothing else:\n\n{schema}"


@dataclass(frozen=True)
class Attachment:
    """An attachment is an image or a PDF. It goes by the hash of its bytes, which the record never holds."""

    digest: str  # SHA-256
    media_type: str
    name: str = ""
    width: int = 0  # of an image, in pixels
    height: int = 0
    pages: int = 0  # of a PDF
    text_bytes: int = 0  # of the text in a PDF
    # The user's file or bytes, and later the run's own copy. It is never stored.
    source: Path | bytes | None = field(default=None, compare=False, repr=False, metadata={"exclude": True})

    @property
    def is_image(self) -> bool:
        return self.media_type != PDF

    @property
    def stored_as(self) -> str:
        """Returns the path of a run's own copy, from its folder."""
        return f"attachments/{safe_name(self.digest + (mimetypes.guess_extension(self.media_type) or ''))}"

    def read(self) -> bytes:
        """Raises OSError where the bytes are gone or are others, so that no run can be made to send another file."""
        content = self.source.read_bytes() if isinstance(self.source, Path) else self.source or b""
        if hashlib.sha256(content).hexdigest() != self.digest:
            raise OSError(f"the attachment {self.name or self.digest} is missing, or has changed")
        return content

    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.read()).decode()}"

    def as_part(self, url: str) -> dict[str, Any]:
        if self.is_image:
            return {"type": "image_url", "image_url": {"url": url}}
        # Its own name could give the answer away.
        return {"type": "file", "file": {"filename": f"{self.digest[:8]}.pdf", "file_data": url}}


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
        """Returns the content, followed by each call of a tool as `name(arguments)`."""
        calls = (f"{call.name}({call.arguments})" for call in self.tool_calls)
        return "\n\n".join(filter(None, [self.content, *calls]))

    @cached_property
    def size(self) -> int:
        """Returns the size of its text in bytes."""
        return len(self.text.encode())

    def as_chat(self, url: Callable[[Attachment], str] = Attachment.data_url) -> dict[str, Any]:
        """Returns it in OpenAI's form, which apps, chat templates and exports use too."""
        chat: dict[str, Any] = {"role": self.role, "content": self.content, **self.opaque}
        if self.attachments:
            text = [{"type": "text", "text": self.content}] if self.content else []
            chat["content"] = text + [part.as_part(url(part)) for part in self.attachments]
        if self.tool_calls:
            chat["content"] = self.content or None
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
    """Reads a message's `tool_calls`, as servers and logs write them."""
    calls = []
    for call in value if isinstance(value, list) else ():
        tool = dig(call, "function") or dig(call, "custom")
        arguments = dig(tool, "arguments") or dig(tool, "input") or ""
        written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        if (name := clean(dig(tool, "name"))) is not None:
            opaque = {"extra_content": call["extra_content"]} if "extra_content" in call else {}  # Gemini's
            calls.append(ToolCall(name, clean(written) or "", clean(dig(call, "id")) or "", opaque))
    return tuple(calls)
