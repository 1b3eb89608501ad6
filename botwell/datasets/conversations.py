"""Lists of messages, as the vendors and the chat data sets write them."""

from typing import Any

from botwell.datasets.values import as_text, unpacked
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Message
from botwell.wording import excerpt

_ROLES = {"system": "system", "user": "user", "assistant": "assistant"} | {
    "developer": "system",
    "human": "user",
    "gpt": "assistant",
    "model": "assistant",
    "ai": "assistant",
}
_ROLE_KEYS = ("role", "from")
_CONTENT_KEYS = ("content", "value", "parts", "tool_calls")


def turns_in(value: Any) -> list[Any] | None:
    """The messages that a value holds. None for text, even where that is some other JSON."""
    if isinstance(value, list):
        return value
    turns = unpacked(value)
    if isinstance(turns, list) and turns and all(_first(turn, _CONTENT_KEYS) for turn in turns):
        return turns if all(_first(turn, _ROLE_KEYS) for turn in turns) else None
    return None


def read_messages(turns: list[Any], place: str) -> list[Message]:
    messages = []
    for number, turn in enumerate(turns, 1):
        where = f"{place}, message {number}"
        role = _ROLES.get(as_text(_first(turn, _ROLE_KEYS)).strip().lower())
        if role is None:
            raise InputError(f'{where} needs a "role" (system, user or assistant) and a "content".')
        if turn.get("images"):
            raise _not_text("images", where)
        text = content_text(_first(turn, _CONTENT_KEYS[:-1]), where) or as_text(turn.get("tool_calls"))
        messages.append(Message(role, text))
    return messages


def content_text(content: Any, place: str) -> str:
    """Text, or parts that are all text."""
    if isinstance(content, str | None):
        return (content or "").strip()
    parts = content if isinstance(content, list) else dig(content, "parts") or [content]
    texts = [part if isinstance(part, str) else dig(part, "text") for part in parts]
    for part, text in zip(parts, texts, strict=True):
        if not isinstance(text, str):
            raise _not_text(as_text(dig(part, "type") or part), place)
    return "\n\n".join(texts).strip()


def _first(turn: Any, keys: tuple[str, ...]) -> Any:
    return next(filter(None, (dig(turn, key) for key in keys)), None)


def _not_text(kind: str, place: str) -> InputError:
    return InputError(
        f"{place} holds {excerpt(kind)}, but a prompt must be text: images, sound and files cannot be sent. "
        "Remove the entries that need them."
    )
