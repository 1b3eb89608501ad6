"""Finds domain files and checks what they hold."""

from pathlib import Path
from typing import Any

from botwell.datasets import templates
from botwell.datasets.literals import Literals
from botwell.errors import InputError, did_you_mean
from botwell.files import builtin_folder
from botwell.record import Domain, Message, Question

_ROLES = ("system", "user", "assistant")
_KEYS = ("prompt", "reference", "category", "simulated_user", "grading_notes")
_FIRST_QUESTION = {key: key.upper() for key in _KEYS} | {"prompt": "ESSAY_PROMPT"}
_NEVER_RUN = "This file is read, never run, so write the value out."


def find_domains() -> dict[str, Path]:
    """Returns each domain's file by id, in order of id. A file in ./domains hides the built-in one of its name."""
    own = _files_in(Path.cwd() / "domains")
    hidden = {name.casefold() for name in own}
    builtin = _files_in(builtin_folder() / "domains")
    found = own | {name: path for name, path in builtin.items() if name.casefold() not in hidden}
    return dict(sorted(found.items()))


def load_domain(domain_id: str) -> Domain:
    """Loads the domain of this id, in any letter case, with all its questions."""
    found = find_domains()
    spelling = {name.casefold(): name for name in found}
    name = domain_id if domain_id in found else spelling.get(domain_id.casefold())
    if name is None:
        raise InputError(
            f"There is no domain {domain_id!r}.{did_you_mean(domain_id, found)} "
            "See --list-domains, or add one with create-domain."
        )
    try:
        return _domain(name, found[name])
    except (RecursionError, MemoryError):  # the second is how Python's parser reports deep nesting
        raise InputError(f"{found[name]} nests or joins too many values. Write each text whole.") from None


def all_domains() -> list[Domain]:
    """Leaves out those that have a simulated user, which cost many times as much and so run only by name."""
    domains = map(load_domain, find_domains())
    return [domain for domain in domains if not any(question.simulated_user for question in domain.questions)]


def _files_in(folder: Path) -> dict[str, Path]:
    paths = folder.glob("*.py")
    return {path.stem: path for path in paths if not path.name.startswith(("_", ".")) and not path.is_dir()}


def _domain(domain_id: str, path: Path) -> Domain:
    file = Literals(path)
    values, places = file.values, file.places
    opening = "SIMULATED_USER" if "SIMULATED_USER" in values else "ESSAY_PROMPT"
    for name in opening, "DOMAIN_INFO", "GRADING_PROMPT":
        if name not in values:
            raise InputError(f"{path} does not set {name}. Add it, as in a file that create-domain writes.")
    parts = [{key: (values[name], places[name]) for key, name in _FIRST_QUESTION.items() if name in values}]
    if not isinstance(further := values.get("QUESTIONS", []), list):
        raise InputError(f"{places['QUESTIONS']} must be one list, in [square brackets]. {_NEVER_RUN}")
    parts += [_parts(item, f"{places['QUESTIONS']}, item {n}") for n, item in enumerate(further, 1)]

    info, place = _entries(values["DOMAIN_INFO"], places["DOMAIN_INFO"]), places["DOMAIN_INFO"]
    template = _filled_text(values["GRADING_PROMPT"], places["GRADING_PROMPT"])
    if "essay" not in templates.fields(template):
        raise InputError(
            f"{places['GRADING_PROMPT']} has no {{essay}}, so graders would not see the answer. "
            "Write {essay}, in single braces, where it belongs."
        )
    return Domain(
        id=domain_id,
        name=_filled_text(info.get("name"), f"{place}, name").strip(),
        description=_text(info.get("description"), f"{place}, description").strip(),
        grading_prompt=template,
        questions=tuple(_question(f"{domain_id}:{n}", held) for n, held in enumerate(parts, 1)),
    )


def _parts(item: Any, place: str) -> dict[str, tuple[Any, str]]:
    """Returns the values of a further question by key, each with its place."""
    entries = {"prompt": item} if isinstance(item, str | list) else _entries(item, place)
    if unknown := [key for key in entries if key not in _KEYS]:
        raise InputError(f"{place} has the unknown key {unknown[0]!r}. Its keys are {', '.join(_KEYS)}.")
    if entries.keys().isdisjoint(("prompt", "simulated_user")):
        raise InputError(f'{place} has no prompt. Add "prompt": "...".')
    return {key: (value, f"{place}, {key}") for key, value in entries.items()}


def _question(question_id: str, parts: dict[str, tuple[Any, str]]) -> Question:
    def text(key: str) -> str | None:
        return _text(*parts.get(key, (None, ""))).strip() or None

    return Question(
        question_id,
        _messages(*parts["prompt"]) if "prompt" in parts else (),
        text("reference"),
        text("category"),
        notes=text("grading_notes"),
        simulated_user=_sessions(*parts["simulated_user"]) if "simulated_user" in parts else (),
    )


def _sessions(value: Any, place: str) -> tuple[str, ...]:
    return tuple(
        _filled_text(text, place).strip() for text in (value if isinstance(value, list) else [value]) or [""]
    )


def _messages(value: Any, place: str) -> tuple[Message, ...]:
    if not isinstance(value, list):
        return (Message("user", _filled_text(value, place)),)
    messages = tuple(_message(item, f"{place}, message {n}") for n, item in enumerate(value, 1))
    if not messages or messages[-1].role != "user":
        raise InputError(f'{place} leaves nothing to answer. End it with a message of the role "user".')
    return messages


def _message(value: Any, place: str) -> Message:
    role = _text(_entries(value, place).get("role"), place).strip().lower()
    if role not in _ROLES or value.keys() != {"role", "content"}:
        raise InputError(f'{place} must have a "role" ({", ".join(_ROLES)}), a "content" and nothing else.')
    return Message(role, _filled_text(value["content"], place))


def _entries(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(
            f"{place} must be a dict that has each key once, or text with no f before it and no comma after it. "
            + _NEVER_RUN
        )
    return value


def _filled_text(value: Any, place: str) -> str:
    if not (text := _text(value, place)).strip():
        raise InputError(f"{place} is empty. Write its text in quotes.")
    return text


def _text(value: Any, place: str) -> str:
    if not isinstance(value, str | None):
        raise InputError(f"{place} must be text in quotes, with no f before it. {_NEVER_RUN}")
    return value or ""
