"""What a row asks: a chat, joined parts or a filled template, with its tools, attachments and later turns."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from botwell.datasets.attachments import Attach, by_name, require_few, sources_in
from botwell.datasets.chats import FORMS, content_text, paired, read_messages, role_of, turns_in
from botwell.datasets.choices import CHOICE_NAMES, choices_text
from botwell.datasets.columns import Columns
from botwell.datasets.rows import (
    PLACEHOLDER,
    Entry,
    as_text,
    field_name,
    filled_texts,
    is_filled,
    is_words,
    unpacked,
)
from botwell.datasets.tools import Toolbox, ToolReader, output_schema, tool_choice
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Attachment, Message
from botwell.record.messages import OutputSchema, ToolChoice

MAX_CHARACTERS = 500_000  # of one prompt, with its system message and reference

_ASKS = ("user", "tool")  # the roles whose messages a model replies to
_CHAT_NAMES = ("messages", "conversation", "conversations", "contents", "turns")
_CHAT_START = re.compile(r"""\s*\[\s*\{\s*["'](?:role|from)["']""")


@dataclass(frozen=True)
class RowTask:
    messages: tuple[Message, ...] = ()  # to send
    reply: Message | None = None  # the assistant's turn, if a chat ended with one
    toolbox: Toolbox = field(default_factory=Toolbox)
    later_turns: tuple[str, ...] = ()
    simulated_user: tuple[str, ...] = ()
    tool_choice: ToolChoice | None = None
    output_schema: OutputSchema | None = None

    @property
    def logged_turns(self) -> list[tuple[int, int, Message]]:
        """Lists each reply of the assistant's, after its number and the count of the messages before it."""
        chat = () if self.simulated_user else (*self.messages, *filter(None, [self.reply]))
        replies = (at for at, message in enumerate(chat) if message.role == "assistant")
        return [(n, at, chat[at]) for n, at in enumerate(replies, 1) if at and chat[at - 1].role in _ASKS]


def turn_id(conversation: str, number: int) -> str:
    return f"{conversation}#{number}"


class TaskReader:
    """Equal system messages and tools are one object in all the rows that it reads."""

    def __init__(self, columns: Columns, attach: Attach = by_name, *, all_turns: bool = False) -> None:
        self._columns, self._attach, self._all_turns = columns, attach, all_turns
        self._read_tools = ToolReader()
        self._systems: dict[Message, Message] = {}
        self._schemas: dict[str, OutputSchema | None] = {}

    def __call__(self, entry: Entry) -> RowTask:
        columns, place = self._columns, entry.place
        toolbox = self._read_tools(entry[columns.tools], place)
        sessions = _sessions(entry[columns.simulated_user], place)
        attached = {name: tuple(self._attached(entry, name)) for name in columns.attachments}
        attachments = tuple(file for found in attached.values() for file in found)
        # Where a template names such a column, it gets the files' names.
        values: dict[str, Any] = {name: ", ".join(file.name for file in attached[name]) for name in attached}
        if script := scripted_turns(entry, columns):
            values["turns"] = script[0]
        messages = self._messages(Entry(place, entry.values | values), bool(attachments or sessions))
        reply = messages.pop() if len(messages) > 1 and messages[-1].role == "assistant" else None
        messages = [message for message in messages if message.text or message.role in _ASKS]
        _require_question(messages, place, has_player=bool(sessions))
        if attachments:
            self._add(attachments, messages, place)
        if system := content_text(entry[columns.system], place):
            messages.insert(0, Message("system", system))
        shared = [self._systems.setdefault(m, m) if m.role == "system" else m for m in messages]
        later = tuple(filter(None, script[1:])) if self._all_turns else ()
        choice = tool_choice(entry["tool choice"], toolbox.tools)
        return RowTask(tuple(shared), reply, toolbox, later, sessions, choice, self._schema(entry))

    def _schema(self, entry: Entry) -> OutputSchema | None:
        if (text := as_text(entry["response format"])) not in self._schemas:
            self._schemas[text] = output_schema(entry["response format"], entry.place)
        return self._schemas[text]

    def _attached(self, entry: Entry, column: str) -> Iterator[Attachment]:
        anywhere = column in self._columns.attached_by_name
        return (self._attach(source, entry.place, anywhere) for source in sources_in(entry[column]))

    def _messages(self, entry: Entry, has_more: bool) -> list[Message]:
        """Where a row has more than text, a template alone may be its prompt."""
        columns = self._columns
        names = [name for name in columns.task if is_filled(entry[name])]
        if columns.template is not None:
            return [Message("user", _filled(columns.template, entry, columns))] if names or has_more else []
        if not any(name in columns.asking for name in names):  # material without its question is no prompt
            return []
        distinct = {as_text(entry[name]).strip(): name for name in names}  # of two equal parts, one is sent
        names = names[:1] if columns.whole else list(distinct.values())
        for name in names:
            _require_sendable(entry, name, is_asking=name in columns.asking)
        chat = next((name for name in names if name in columns.asking and turns_in(entry[name])), None)
        if chat:
            logged = read_messages(turns_in(entry[chat]) or [], entry.place, self._attach)
            messages = paired(logged, entry.place)
        else:
            messages = [Message("user", entry.text(names[0]) if columns.whole else "")]
        if not columns.whole:  # where one part is a conversation, the others join the user's last message
            last = max((at for at, message in enumerate(messages) if message.role == "user"), default=0)
            texts = (messages[last].content if name == chat else _part_text(entry, name) for name in names)
            parts = filter(None, [*dict.fromkeys(texts), choices_text(entry, columns.choices)])
            messages[last] = replace(messages[last], content="\n\n".join(parts))
        return messages

    def _add(self, attachments: tuple[Attachment, ...], messages: list[Message], place: str) -> None:
        """They go to the user's last message, or to the first where every turn is to see them."""
        users = [at for at, message in enumerate(messages) if message.role == "user"]
        if not users:
            raise _empty(place)
        at = users[0] if self._all_turns else users[-1]
        messages[at] = replace(messages[at], attachments=messages[at].attachments + attachments)


def _require_sendable(entry: Entry, name: str, *, is_asking: bool) -> None:
    """An object, or a chat that cannot be read, may hold a reply, a key or a setting, and so is never sent as text."""
    cell, inner = entry[name], unpacked(entry[name])
    if dig(inner, "messages", 0, "role") or (is_asking and isinstance(cell, dict)):
        raise InputError(
            f"{entry.place}: the {name} must be text or messages, and an object is not sent. Name the part "
            f"to send, as in --column prompt={name}.messages, or send all of it with --template."
        )
    if is_asking and isinstance(cell, str) and not turns_in(cell):
        is_cut = inner is cell and _CHAT_START.match(cell)
        if is_cut or (name in _CHAT_NAMES and cell.lstrip().startswith("[{")):
            raise InputError(
                f"{entry.place}: the {name} is a chat that is cut short, or in an unknown form. {FORMS}"
            )


def _require_question(messages: list[Message], place: str, *, has_player: bool) -> None:
    if not messages and not has_player:
        raise _empty(place)
    user_opens = has_player and all(message.role == "system" for message in messages)
    if not user_opens and messages[-1].role not in _ASKS:
        raise InputError(
            f"{place}: the messages must end with one from the user, or with a tool's result, "
            "for the models to answer."
        )
    if not all(message.text or message.attachments or message.role == "tool" for message in messages):
        raise _empty(place)


def _empty(place: str) -> InputError:
    return InputError(f"{place}: the prompt is empty. Fill it in, or remove the entry.")


def _sessions(cell: Any, place: str) -> tuple[str, ...]:
    value = unpacked(cell)
    if isinstance(value, str) and re.match(r"\s*\[\s*[\"'“”„‘’«]", value):
        raise InputError(
            f"{place}: the simulated user starts like a list of sessions, but is no valid one. "
            'Write it as ["first", "second"], with straight quotes.'
        )
    return filled_texts(value)


def _require_short(texts: Iterable[str], place: str) -> None:
    if sum(map(len, texts)) > MAX_CHARACTERS:
        raise InputError(f"{place} is longer than the limit of {MAX_CHARACTERS:,} characters. Shorten it.")


def require_small(task: RowTask, keys: Iterable[str], place: str) -> None:
    texts = [*keys, *task.later_turns, *task.simulated_user, *(message.text for message in task.messages)]
    _require_short(texts, place)
    require_few([file for message in task.messages for file in message.attachments], place)


def _filled(template: str, entry: Entry, columns: Columns) -> str:
    texts = {name: _part_text(entry, name) for name in columns.task}
    pieces = PLACEHOLDER.split(template)
    pieces[1::2] = [texts[field_name(name)] for name in pieces[1::2]]
    _require_short(pieces, entry.place)
    return "".join(pieces).strip()


def scripted_turns(entry: Entry, columns: Columns) -> list[str]:
    """Returns MT-bench's questions, each of which follows the model's answer to the one before."""
    turns = unpacked(entry["turns"]) if "turns" in columns.task and columns.template is None else None
    if not isinstance(turns, list) or any(map(role_of, turns)):
        return []
    return [content_text(dig(turn, "content") or turn, entry.place) for turn in turns]


def _part_text(entry: Entry, name: str) -> str:
    if name in CHOICE_NAMES:
        return choices_text(entry, {name: ""})
    value = entry[name]
    return ("\n\n".join(value) if is_words(value) else as_text(value)).strip()
