"""What one row asks: its prompt, joined from its parts or filled into a template."""

from dataclasses import dataclass

from botwell.datasets.choices import CHOICE_NAMES, choices_text
from botwell.datasets.columns import PLACEHOLDER, PROMPT_NAMES, Columns
from botwell.datasets.conversations import content_text, read_messages, turns_in
from botwell.datasets.rows import Entry, field_name
from botwell.datasets.values import as_text, is_filled, is_words, unpacked
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Message


@dataclass(frozen=True)
class Task:
    messages: tuple[Message, ...]  # they end with the user's
    reply: str = ""  # the assistant's turn that a chat ended with
    turns: int = 0  # how many questions the row lists, if it does; only the first is asked


def read_task(entry: Entry, columns: Columns) -> Task:
    template = columns.template
    names = [name for name in columns.task if is_filled(entry[name])]
    script = _script(entry) if "turns" in names and template is None else []
    if script:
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
    return Task(tuple(messages), reply, len(script))


def _script(entry: Entry) -> list[str]:
    """MT-bench's questions, each of which follows the model's answer to the one before."""
    turns = unpacked(entry["turns"])
    if not isinstance(turns, list) or any(dig(turn, "role") or dig(turn, "from") for turn in turns):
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
