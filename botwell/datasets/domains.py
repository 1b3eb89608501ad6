"""Finds domain files and checks what they hold."""

import ast
from pathlib import Path

from botwell.datasets import templates
from botwell.datasets.literals import Literals
from botwell.errors import InputError, did_you_mean
from botwell.files import builtin_folder
from botwell.record import Domain, Message, Question

_ROLES = ("system", "user", "assistant")
_MESSAGE_KEYS = ("role", "content")
_KEYS = ("prompt", "reference", "category", "simulated_user", "grading_notes")
_FIRST_QUESTION = {key: key.upper() for key in _KEYS} | {"prompt": "ESSAY_PROMPT"}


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
        return _domain(name, Literals(found[name]))
    except (RecursionError, MemoryError):  # the second is how Python's parser reports deep nesting
        raise InputError(f"{found[name]} nests or joins too many values. Write each text whole.") from None


def all_domains() -> list[Domain]:
    """Leaves out those that have a simulated user, which cost many times as much and so run only by name."""
    domains = map(load_domain, find_domains())
    return [domain for domain in domains if not any(question.simulated_user for question in domain.questions)]


def _files_in(folder: Path) -> dict[str, Path]:
    paths = folder.glob("*.py")
    return {path.stem: path for path in paths if not path.name.startswith(("_", ".")) and not path.is_dir()}


def _domain(domain_id: str, file: Literals) -> Domain:
    if file.get("SIMULATED_USER") is None:
        _required(file, "ESSAY_PROMPT", '"""the question"""')
    first = {key: node for key, name in _FIRST_QUESTION.items() if (node := file.get(name))}
    questions = [_question(file, f"{domain_id}:1", first, _FIRST_QUESTION)]
    further = file.get("QUESTIONS")
    for number, node in enumerate(file.items(further, "QUESTIONS") if further else [], start=1):
        what = f"item {number} of QUESTIONS"
        parts = {"prompt": node}
        if isinstance(node, ast.Dict):
            required = () if "simulated_user" in file.entries(node, what) else ("prompt",)
            parts = _entries(file, node, what, _KEYS, required)
        labels = {key: f"the {key} in {what}" for key in parts}
        questions.append(_question(file, f"{domain_id}:{number + 1}", parts, labels))

    info_node = _required(file, "DOMAIN_INFO", '{"name": "a title", "description": "a sentence"}')
    info = file.entries(info_node, "DOMAIN_INFO")
    name = _optional_text(file, info.get("name"), "the name in DOMAIN_INFO")
    if not name:
        raise file.error(info_node, 'DOMAIN_INFO has no name. Add "name": "a title".')
    return Domain(
        id=domain_id,
        name=name,
        description=_optional_text(file, info.get("description"), "the description in DOMAIN_INFO") or "",
        grading_prompt=_grading_prompt(file),
        questions=tuple(questions),
    )


def _grading_prompt(file: Literals) -> str:
    node = _required(file, "GRADING_PROMPT", '"""how to grade {essay}"""')
    template = file.text(node, "GRADING_PROMPT")
    if "essay" not in templates.fields(template):
        raise file.error(
            node,
            "GRADING_PROMPT has no {essay}, so graders would not see the answer. "
            "Write {essay}, in single braces, where it belongs.",
        )
    return template


def _question(
    file: Literals, question_id: str, parts: dict[str, ast.expr], labels: dict[str, str]
) -> Question:
    def text(key: str) -> str | None:
        return _optional_text(file, parts.get(key), labels.get(key, key))

    prompt, person = parts.get("prompt"), parts.get("simulated_user")
    return Question(
        question_id,
        _messages(file, prompt, labels["prompt"]) if prompt else (),
        text("reference"),
        text("category"),
        notes=text("grading_notes"),
        simulated_user=_sessions(file, person, labels["simulated_user"]) if person else (),
    )


def _sessions(file: Literals, node: ast.expr, what: str) -> tuple[str, ...]:
    node = file.resolve(node)
    items = file.items(node, what) if isinstance(node, ast.List | ast.Tuple) else [node]
    if not items:
        raise file.error(node, f"{what} is empty. Write one text for each session.")
    return tuple(_filled_text(file, item, what).strip() for item in items)


def _messages(file: Literals, node: ast.expr, what: str) -> tuple[Message, ...]:
    node = file.resolve(node)
    if not isinstance(node, ast.List):
        return (Message("user", _filled_text(file, node, what)),)
    messages = []
    for number, item in enumerate(file.items(node, what), start=1):
        label = f"message {number} of {what}"
        parts = _entries(file, item, label, _MESSAGE_KEYS, required=_MESSAGE_KEYS)
        role = file.text(parts["role"], f"the role of {label}").strip().lower()
        if role not in _ROLES:
            raise file.error(parts["role"], f"{label} has the role {role!r}. Use one of {', '.join(_ROLES)}.")
        messages.append(Message(role, _filled_text(file, parts["content"], label)))
    if not messages or messages[-1].role != "user":
        raise file.error(node, f'{what} leaves nothing to answer. End it with a message of the role "user".')
    return tuple(messages)


def _required(file: Literals, name: str, example: str) -> ast.expr:
    node = file.get(name)
    if node is None:
        raise InputError(f"{file.path} does not set {name}. Add the line {name} = {example}")
    return node


def _entries(
    file: Literals, node: ast.expr, what: str, known: tuple[str, ...], required: tuple[str, ...]
) -> dict[str, ast.expr]:
    entries = file.entries(node, what)
    for key, value in entries.items():
        if key not in known:
            raise file.error(value, f"{what} has the unknown key {key!r}. Its keys are {', '.join(known)}.")
    for key in required:
        if key not in entries:
            raise file.error(node, f'{what} has no {key}. Add "{key}": "...".')
    return entries


def _filled_text(file: Literals, node: ast.expr, what: str) -> str:
    text = file.text(node, what)
    if not text.strip():
        raise file.error(node, f"{what} is empty. Write its text between the quotes.")
    return text


def _optional_text(file: Literals, node: ast.expr | None, what: str) -> str | None:
    if node is None or (isinstance(node, ast.Constant) and node.value is None):
        return None
    return file.text(node, what).strip() or None
