"""What a row asks: a chat, joined parts or a filled template, with its options, tools, attachments and later turns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from botwell.datasets.attachments import short_name, sources_in, unread_file
from botwell.datasets.chats import FORMS, content_text, read_messages, role_of, turns_in, with_paired_results
from botwell.datasets.columns import CHOICE_NAMES, OPTION_NAME, Columns
from botwell.datasets.rows import (
    PLACEHOLDER,
    ReadOptions,
    Row,
    as_text,
    field_name,
    filled_texts,
    is_filled,
    is_texts,
    unpacked,
)
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Attachment, Message
from botwell.wording import excerpt

MAX_CHARACTERS = 500_000  # of one prompt, with its system message and reference

_ASKS = ("user", "tool")  # A model replies to the messages of these roles.
_CHAT_NAMES = ("messages", "conversation", "conversations", "contents", "turns")
_CHAT_STARTS = ('[{"role"', "[{'role'", '[{"from"', "[{'from'")


@dataclass(frozen=True)
class RowTask:
    messages: tuple[Message, ...] = ()  # to send, with their attachments still unread
    reply: Message | None = None  # the assistant's turn, if a chat ended with one
    later_turns: tuple[str, ...] = ()
    simulated_user: tuple[str, ...] = ()

    @property
    def logged_turns(self) -> list[tuple[int, int, Message]]:
        """Lists the assistant's turns, each as its number, the count of earlier messages, and the reply."""
        chat = () if self.simulated_user else (*self.messages, *filter(None, [self.reply]))
        replies = (at for at, message in enumerate(chat) if message.role == "assistant")
        return [(n, at, chat[at]) for n, at in enumerate(replies, 1) if at and chat[at - 1].role in _ASKS]


def read_task(row: Row, columns: Columns, options: ReadOptions) -> RowTask:
    sessions, script = _sessions(row[columns.simulated_user]), scripted_turns(row, columns, options)
    sources = {name: sources_in(row[name]) for name in columns.attachments}
    attachments = tuple(unread_file(source) for name in sources for source in sources[name])
    # Where a template names a column of files, it gets their names.
    values = row.values | {name: ", ".join(map(short_name, sources[name])) for name in sources}
    row = replace(row, values=values | {"turns": script[0]} if script else values)
    if options.template is None:
        messages = _messages(row, columns)
    elif attachments or sessions or any(map(row.text, columns.task)):
        messages = [Message("user", _filled(options.template, row))]
    else:
        messages = []
    reply = messages.pop() if len(messages) > 1 and messages[-1].role == "assistant" else None
    messages = [message for message in messages if message.text or message.role in _ASKS]
    _require_question(messages, user_may_open=bool(sessions))
    if attachments:
        _attach(attachments, messages, to_first=options.all_turns)
    if system := content_text(row[columns.system]):
        messages.insert(0, Message("system", system))
    shared = tuple(_shared(message) if message.role == "system" else message for message in messages)
    return RowTask(shared, reply, tuple(filter(None, script[1:])) if options.all_turns else (), sessions)


def scripted_turns(row: Row, columns: Columns, options: ReadOptions) -> list[str]:
    """Returns MT-bench's questions, each of which follows the model's answer to the one before."""
    turns = unpacked(row["turns"]) if "turns" in columns.task and options.template is None else None
    if not isinstance(turns, list) or any(map(role_of, turns)):
        return []
    return [content_text(dig(turn, "content") or turn) for turn in turns]


def options_in(row: Row, choices: dict[str, str]) -> dict[str, Any]:
    """Returns the options of a multiple-choice question by label, and none where a cell has them as one text."""
    if len(choices) != 1:
        return {label: row[name] for name, label in choices.items()}
    value = unpacked(row[next(iter(choices))])
    if isinstance(value, list) and not any(isinstance(option, list | dict) for option in value):
        return {chr(ord("A") + at) if at < 26 else str(at + 1): option for at, option in enumerate(value)}
    labels, texts = dig(value, "label"), dig(value, "text")  # ARC has these as two lists, or in each option.
    if isinstance(value, list):
        labels, texts = ([dig(option, key) for option in value] for key in ("label", "text"))
    elif not isinstance(value, dict):
        return {}
    elif labels is None:
        labels, texts = list(value), list(value.values())
    # Options in any other form may well mark the right one.
    is_known = is_texts(labels) and isinstance(texts, list) and len(set(labels)) == len(texts)
    if not is_known or not all(
        len(name) == 1 or OPTION_NAME.fullmatch(name) for name in map(field_name, labels)
    ):
        raise InputError(
            f"the options are in an unknown form, {excerpt(as_text(value))}. Give a list of texts, "
            "or build the prompt without them with --template."
        )
    return dict(zip(labels, texts, strict=True))


def require_short(texts: Iterable[str]) -> int:
    """Returns the length of one prompt's texts, and refuses it where that passes the limit."""
    if (length := sum(map(len, texts))) > MAX_CHARACTERS:
        raise InputError(f"it is longer than the limit of {MAX_CHARACTERS:,} characters. Shorten it.")
    return length


@lru_cache(maxsize=256)
def _shared(message: Message) -> Message:
    """Returns one object for equal messages, since logs repeat a long system message in every row."""
    return message


def _messages(row: Row, columns: Columns) -> list[Message]:
    names = [name for name in columns.task if is_filled(row[name])][: 1 if columns.whole else None]
    asking = [name for name in names if name in columns.asking]
    if not asking:  # Material without its question is no prompt.
        return []
    for name in names:
        _require_sendable(name, row[name], is_asking=name in asking)
    chat = next((name for name in asking if turns_in(row[name])), None)
    messages = (
        with_paired_results(read_messages(turns_in(row[chat]) or [])) if chat else [Message("user", "")]
    )
    if len(names) > 1 or columns.choices or not chat:  # The other parts join the user's last message.
        last = max((at for at, message in enumerate(messages) if message.role == "user"), default=0)
        # Of two equal parts, one is sent.
        parts = dict.fromkeys(
            messages[last].content if chat and row[name] == row[chat] else _part_text(row, name)
            for name in names
        )
        content = "\n\n".join(filter(None, [*parts, _options_text(row, columns.choices)]))
        messages[last] = replace(messages[last], content=content)
    return messages


def _attach(files: tuple[Attachment, ...], messages: list[Message], *, to_first: bool) -> None:
    """Adds files to the user's last message, or to the first where every turn is to see them."""
    users = [at for at, message in enumerate(messages) if message.role == "user"]
    if not users:
        raise InputError("it has files, but no message of the user's to send them with. Add one.")
    at = users[0 if to_first else -1]
    messages[at] = replace(messages[at], attachments=messages[at].attachments + files)


def _require_sendable(name: str, cell: Any, *, is_asking: bool) -> None:
    """Refuses an object, and a chat that cannot be read, since they may hold a reply, a key or a setting."""
    inner = unpacked(cell)
    if dig(inner, "messages", 0, "role") or (is_asking and isinstance(cell, dict)):
        raise InputError(
            f"the {name} must be text or messages, and an object is not sent. Name the part "
            f"to send, as in --column prompt={name}.messages, or send all of it with --template."
        )
    if is_asking and isinstance(cell, str) and not turns_in(cell):
        start = "".join(cell[:100].split())
        if (inner is cell and start.startswith(_CHAT_STARTS)) or (
            name in _CHAT_NAMES and start.startswith("[{")
        ):
            raise InputError(f"the {name} is a chat that is cut short, or in an unknown form. {FORMS}")


def _require_question(messages: Sequence[Message], *, user_may_open: bool) -> None:
    if user_may_open and all(message.role == "system" for message in messages):
        return
    if messages and messages[-1].role not in _ASKS:
        raise InputError(
            "the messages must end with one from the user, or with a tool's result, for the models to answer."
        )
    if not (
        messages
        and all(message.text or message.attachments or message.role == "tool" for message in messages)
    ):
        raise InputError("the prompt is empty. Fill it in, or remove the entry.")


def _sessions(cell: Any) -> tuple[str, ...]:
    value = unpacked(cell)
    if isinstance(value, str) and value.replace(" ", "").startswith(
        tuple(f"[{mark}" for mark in "\"'“”„‘’«")
    ):
        raise InputError(
            "the simulated user starts like a list of sessions, but is no valid one. "
            'Write it as ["first", "second"], with straight quotes.'
        )
    return filled_texts(value)


def _filled(template: str, row: Row) -> str:
    pieces = PLACEHOLDER.split(template)
    texts = {name: _part_text(row, field_name(name)) for name in set(pieces[1::2])}
    pieces[1::2] = [texts[name] for name in pieces[1::2]]
    require_short(pieces)
    return "".join(pieces).strip()


def _part_text(row: Row, name: str) -> str:
    if name in CHOICE_NAMES:
        return _options_text(row, {name: ""})
    return "\n\n".join(row[name]).strip() if is_texts(row[name]) else row.text(name)


def _options_text(row: Row, choices: dict[str, str]) -> str:
    """Writes the options one a line, each after its label unless all begin with theirs already."""
    texts = {label: as_text(option).strip() for label, option in options_in(row, choices).items()}
    is_labelled = all(
        text.removeprefix("(").startswith((f"{label}.", f"{label})")) for label, text in texts.items()
    )
    lines = [text if is_labelled else f"{label}. {text}" for label, text in texts.items() if text]
    return "\n".join(lines or map(row.text, choices)).strip()
