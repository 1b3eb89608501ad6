"""What a row asks, as messages: a chat in any vendor's form, joined parts, or a filled template."""

from typing import Any

from botwell.datasets.columns import CHOICE_NAMES, PLACEHOLDER, PROMPT_NAMES, Columns, choices_text
from botwell.datasets.rows import Entry, as_text, field_name, is_filled, is_words, unpacked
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


def read_task(entry: Entry, columns: Columns) -> tuple[tuple[Message, ...], str]:
    """The messages to send, which end with the user's, and the assistant's turn if a chat ended with one."""
    template = columns.template
    names = [name for name in columns.task if is_filled(entry[name])]
    if script := scripted_turns(entry, columns):
        entry = Entry(entry.place, entry.values | {"turns": script[0]})
    if names and template is not None:
        filled = PLACEHOLDER.sub(lambda name: _part_text(entry, field_name(name[1])), template)
        messages = [Message("user", filled.strip())]
    elif not any(name in PROMPT_NAMES for name in names):  # material without its question is no prompt
        messages = [Message("user", "")]
    elif columns.whole:
        turns = turns_in(entry[names[0]])
        messages = read_messages(turns, entry.place) if turns else [Message("user", entry.text(names[0]))]
    else:
        messages = _joined(entry, names, choices_text(entry, columns.choices))
    reply = messages.pop().content if len(messages) > 1 and messages[-1].role == "assistant" else ""
    if messages[-1].role != "user":
        raise InputError(
            f"{entry.place}: the messages must end with one from the user, for the models to answer."
        )
    if not all(message.content for message in messages):
        raise InputError(f"{entry.place}: the prompt is empty. Fill it in, or remove the entry.")
    if system := content_text(entry[columns.system], entry.place):
        messages.insert(0, Message("system", system))
    return tuple(messages), reply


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
        return choices_text(entry, [name])
    value = entry[name]
    return ("\n\n".join(value) if is_words(value) else as_text(value)).strip()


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
