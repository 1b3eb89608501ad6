"""What one row asks, and its right answers."""

from dataclasses import dataclass, replace
from typing import Any

from botwell.errors import InputError
from botwell.inputs.columns import CHOICES, OPTION, PLACEHOLDER, PROMPT_NAMES, Columns
from botwell.inputs.conversations import content_text, read_messages, turns_in
from botwell.inputs.loose_json import dig
from botwell.inputs.rows import Entry, Rows, field_name
from botwell.inputs.values import Bare, as_text, is_filled, is_texts, unpacked
from botwell.record import Message

# The kinds of promptfoo's assertions whose value says what a right answer is.
_ASSERTS_ANSWER = ("equals", "contains", "icontains", "similar", "factuality", "llm-rubric")
_SEVERAL_ANSWERS = ("ideal", "target", "targets", "answers", "references", "ground truths", "correct answers")


@dataclass(frozen=True)
class Task:
    messages: tuple[Message, ...]  # they end with the user's
    reply: str = ""  # the assistant's turn that a chat ended with
    later_turns: bool = False  # the row has further questions, which are not asked


def read_task(entry: Entry, columns: Columns, template: str | None = None) -> Task:
    later_turns = False
    if template is not None:
        filled = PLACEHOLDER.sub(lambda name: _part_text(entry, field_name(name[1])), template)
        if not any(is_filled(entry[name]) for name in columns.task):
            filled = ""
        messages = [Message("user", filled.strip())]
    else:
        names = [name for name in columns.task if is_filled(entry[name])][: 1 if columns.whole else None]
        parts = {name: entry[name] for name in names}
        if script := _script(entry, columns):
            parts["turns"], later_turns = script[0], len(script) > 1
        messages = _joined(parts, entry, columns)
    reply = messages.pop().content if len(messages) > 1 and messages[-1].role == "assistant" else ""
    if not messages or messages[-1].role != "user":
        raise InputError(
            f"{entry.place}: the messages must end with one from the user, for the models to answer."
        )
    if not all(message.content for message in messages):
        raise InputError(f"{entry.place}: the prompt is empty. Fill it in, or remove the entry.")
    if system := content_text(entry[columns.system], entry.place):
        messages.insert(0, Message("system", system))
    return Task(tuple(messages), reply, later_turns)


def right_answers(entry: Entry, columns: Columns, counted_from: int | None = None) -> list[str]:
    """Each is enough by itself."""
    value = entry[columns.reference]
    script = _script(entry, columns)
    if script or columns.reference in _SEVERAL_ANSWERS:
        value = unpacked(value)
    if script and isinstance(value, list):  # one for each turn
        value = dig(value, 0)
    elif counted_from is not None and is_filled(value):
        value = _letter(int(value) - counted_from)
    elif columns.reference == "assert":
        held = [dig(rule, "value") for rule in value or () if dig(rule, "type") in _ASSERTS_ANSWER]
        value = "\n".join(map(as_text, held))
    elif is_texts(dig(value, "text")):  # SQuAD
        value = value["text"]
    elif isinstance(value, list) and dig(value, -1, "role"):
        value = read_messages(value, entry.place)[-1].content
    several = is_texts(value) and not (columns.reference or "").startswith(("expected", "output"))
    answers = value if several and (_are_words(value) or len(value) == 1) else [value]
    return list(dict.fromkeys(as_text(each).strip() for each in answers if is_filled(each)))


def choices_counted_from(rows: Rows, columns: Columns) -> int | None:
    """0 or 1 where the right answers are places in a list of choices, as in MMLU."""
    answered = [entry for entry in rows.entries if is_filled(entry[columns.reference])]
    if len(columns.choices) != 1 or not answered:
        return None
    pairs = [
        (as_text(entry[columns.reference]), _choice_list(entry[columns.choices[0]])) for entry in answered
    ]
    if not all(answer.isdecimal() and len(answer) < 3 and choices for answer, choices in pairs):
        return None
    typed_alike = (
        any(
            choice == answer and isinstance(choice, Bare) == isinstance(entry[columns.reference], Bare)
            for choice in choices
        )
        for entry, (answer, choices) in zip(answered, pairs, strict=True)
    )
    if all(typed_alike):
        return None
    return next((first for first in (0, 1) if all(0 <= int(a) - first < len(c) for a, c in pairs)), None)


def _are_words(texts: list[str]) -> bool:
    """A list of numbers is one answer."""
    return not any(isinstance(text, Bare) for text in texts)


def _script(entry: Entry, columns: Columns) -> list[str]:
    """MT-bench's questions, each of which follows the model's answer to the one before."""
    turns = unpacked(entry["turns"]) if "turns" in columns.task else None
    if not isinstance(turns, list) or any(dig(turn, "role") or dig(turn, "from") for turn in turns):
        return []
    return [content_text(dig(turn, "content") or turn, entry.place) for turn in turns]


def _joined(parts: dict[str, Any], entry: Entry, columns: Columns) -> list[Message]:
    """Where one part is a conversation, the others join the user's last message."""
    chats = {
        name: turns for name, value in parts.items() if name in PROMPT_NAMES and (turns := turns_in(value))
    }
    chat = next(iter(chats), None)
    messages = read_messages(chats[chat], entry.place) if chat else [Message("user", "")]
    last = max((at for at, message in enumerate(messages) if message.role == "user"), default=None)
    if last is None:
        return messages
    entry = replace(entry, values=entry.values | parts)
    texts = [
        messages[last].content
        if name == chat
        else entry.text(name)
        if columns.whole
        else _part_text(entry, name)
        for name in parts
    ]
    if any(name in PROMPT_NAMES for name in parts):  # material without its question is no prompt
        texts = [*dict.fromkeys(texts), _choices_text(entry, columns.choices)]
        messages[last] = Message("user", "\n\n".join(filter(None, texts)))
    return messages


def _part_text(entry: Entry, name: str) -> str:
    if name in CHOICES:
        return _choices_text(entry, (name,))
    value = entry[name]
    return ("\n\n".join(value) if is_texts(value) and _are_words(value) else as_text(value)).strip()


def _choices_text(entry: Entry, columns: tuple[str, ...]) -> str:
    if len(columns) == 1:
        value = unpacked(entry[columns[0]])
        labels, texts = dig(value, "label"), dig(value, "text")
        if is_texts(labels) and is_texts(texts) and len(labels) == len(texts):  # ARC
            options = dict(zip(labels, texts, strict=True))
        elif choices := _choice_list(entry[columns[0]]):
            options = {_letter(at): choice for at, choice in enumerate(choices)}
        elif isinstance(value, dict) and is_texts(list(value.values())):
            options = value
        else:
            return as_text(entry[columns[0]]).strip()
    else:
        options = {OPTION.sub(r"\1\2", name).upper(): entry[name] for name in columns}
    return "\n".join(
        f"{label}. {as_text(text).strip()}" for label, text in options.items() if is_filled(text)
    )


def _choice_list(value: Any) -> list[str]:
    """NumPy prints a list without commas, which Python reads as one text."""
    choices = unpacked(value)
    return choices if is_texts(choices) and len(choices) > 1 else []


def _letter(at: int) -> str:
    return chr(ord("A") + at) if at < 26 else str(at + 1)
