"""What a row asks, as messages: a chat in any vendor's form, joined parts, or a filled template."""

import json
from collections.abc import Iterable
from typing import Any

from botwell.datasets.choices import CHOICE_NAMES, choices_text, options
from botwell.datasets.columns import PROMPT_NAMES, Columns
from botwell.datasets.rows import PLACEHOLDER, Entry, as_text, field_name, is_filled, is_words, unpacked
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Message
from botwell.record.messages import tool_calls_in
from botwell.wording import excerpt

MAX_CHARACTERS = 500_000  # of one prompt, with its system message and reference

_ROLES = {"system": "system", "user": "user", "assistant": "assistant"} | {
    "developer": "system",
    "human": "user",
    "gpt": "assistant",
    "model": "assistant",
    "ai": "assistant",
}
_ROLE_KEYS = ("role", "from")
_CONTENT_KEYS = ("content", "value", "parts", "tool_calls")


def read_task(entry: Entry, columns: Columns) -> tuple[tuple[Message, ...], Message | None]:
    """The messages to send, which end with the user's, and the assistant's turn if a chat ended with one."""
    template = columns.template
    names = [name for name in columns.task if is_filled(entry[name])]
    if script := scripted_turns(entry, columns):
        entry = Entry(entry.place, entry.values | {"turns": script[0]})
    if names and template is not None:
        messages = [Message("user", _filled(template, entry, columns))]
    elif not any(name in PROMPT_NAMES for name in names):  # material without its question is no prompt
        messages = [Message("user", "")]
    elif columns.whole:
        turns = turns_in(entry[names[0]])
        messages = read_messages(turns, entry.place) if turns else [Message("user", entry.text(names[0]))]
    else:
        messages = _joined(entry, names, choices_text(entry, columns.choices))
    reply = messages.pop() if len(messages) > 1 and messages[-1].role == "assistant" else None
    messages = [Message(message.role, message.text) for message in messages]  # no tools are sent with them
    if messages[-1].role != "user":
        raise InputError(
            f"{entry.place}: the messages must end with one from the user, for the models to answer."
        )
    if not all(message.content for message in messages):
        raise InputError(f"{entry.place}: the prompt is empty. Fill it in, or remove the entry.")
    if system := content_text(entry[columns.system], entry.place):
        messages.insert(0, Message("system", system))
    return tuple(messages), reply


def require_short(texts: Iterable[str], place: str) -> None:
    if sum(map(len, texts)) > MAX_CHARACTERS:
        raise InputError(f"{place} is longer than the limit of {MAX_CHARACTERS:,} characters. Shorten it.")


def _filled(template: str, entry: Entry, columns: Columns) -> str:
    texts = {name: _part_text(entry, name) for name in columns.task}
    if len(columns.choices) > 1:  # the template labels these itself
        texts |= zip(columns.choices, map(as_text, options(entry, columns.choices).values()), strict=False)
    pieces = PLACEHOLDER.split(template)
    pieces[1::2] = [texts[field_name(name)] for name in pieces[1::2]]
    require_short(pieces, entry.place)
    return "".join(pieces).strip()


def has_later_turns(entry: Entry, columns: Columns) -> bool:
    is_chats = any(isinstance(dig(unpacked(entry[name]), 1, 0), dict) for name in columns.task)
    return is_chats or len(scripted_turns(entry, columns)) > 1


def scripted_turns(entry: Entry, columns: Columns) -> list[str]:
    """MT-bench's questions, each of which follows the model's answer to the one before."""
    turns = unpacked(entry["turns"]) if "turns" in columns.task and columns.template is None else None
    if not isinstance(turns, list) or any(_first(turn, _ROLE_KEYS) for turn in turns):
        return []
    return [content_text(dig(turn, "content") or turn, entry.place) for turn in turns]


def _joined(entry: Entry, names: list[str], choices: str) -> list[Message]:
    """Where one part is a conversation, the others join the user's last message."""
    texts = {name: _part_text(entry, name) for name in names}
    messages, last = [Message("user", "")], 0
    for name in names:
        if name in PROMPT_NAMES and (turns := turns_in(entry[name])):
            messages = read_messages(turns, entry.place)
            last = max((at for at, message in enumerate(messages) if message.role == "user"), default=0)
            texts[name] = messages[last].content
            break
    parts = filter(None, [*dict.fromkeys(texts.values()), choices])
    messages[last] = Message(messages[last].role, "\n\n".join(parts))
    return messages


def _part_text(entry: Entry, name: str) -> str:
    if name in CHOICE_NAMES:
        return choices_text(entry, {name: ""})
    value = entry[name]
    return ("\n\n".join(value) if is_words(value) else as_text(value)).strip()


def turns_in(value: Any) -> list[Any] | None:
    """The messages that a value holds. None for text, even where that is some other JSON."""
    turns = unpacked(value)
    if isinstance(dig(turns, 0), list):  # BFCL lists the messages of each turn
        turns = turns[0]
    if isinstance(value, list):
        return list(turns)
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
        text = content_text(_first(turn, _CONTENT_KEYS[:-1]), where)
        written = as_text(turn.get("tool_calls") or None)
        calls = tool_calls_in(_with_numbers(written))
        if written and not calls:  # another library's form
            text = f"{text}\n\n{written}".strip()
        messages.append(Message(role, text, calls))
    return messages


def content_text(content: Any, place: str) -> str:
    """Text, or parts that are all text."""
    if isinstance(answer := dig(content, "answer"), str):  # Arena-Hard keeps it beside the thinking
        return answer.strip()
    if isinstance(content, str | None):
        return (content or "").strip()
    parts = content if isinstance(content, list) else dig(content, "parts") or [content]
    texts = [part if isinstance(part, str) else dig(part, "text") for part in parts]
    for part, text in zip(parts, texts, strict=True):
        if not isinstance(text, str):
            raise _not_text(as_text(dig(part, "type") or part), place)
    return "\n\n".join(texts).strip()


def _with_numbers(text: str) -> Any:
    """A row holds its numbers as text, which a tool's arguments must not."""
    try:
        return json.loads(text)
    except ValueError:
        return None


def _first(turn: Any, keys: tuple[str, ...]) -> Any:
    return next(filter(None, (dig(turn, key) for key in keys)), None)


def _not_text(kind: str, place: str) -> InputError:
    return InputError(
        f"{place} holds {excerpt(kind)}, but a prompt must be text: images, sound and files cannot be sent. "
        "Remove the entries that need them."
    )
