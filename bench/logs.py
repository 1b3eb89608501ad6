"""How many real logged calls load, and whether any is misread. Set SHOW=1 to read what each one sends.

Each row is read alone. What it sends is held against its own JSON, by rules that share no code with the reader.
"""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.harness import data_dir
from botwell.datasets.chats import NO_RESULT
from botwell.datasets.prompts import prompts_from_rows
from botwell.errors import InputError
from botwell.record import Question

LEAST_LOADED = 0.95
# These are no complete model calls in a listed form. Model-labelled, by the start of a file's name and its row.
NOT_CALLS = {
    "another form": (
        *("pydantic-ai", "mastra-agent", "mastra-legacy", "mastra-tool"),
        *("langfuse-generations.json:1:", "langfuse-generations.json:2:", "langfuse-generations.json:12:"),
    ),
    "a fragment": (
        *(
            "anthropic-multiple-tool",
            "anthropic-tool-",
            "langchain-input-",
            "langchain-js-tool",
            "no-messages",
        ),
        *("openai-responses-function-call-output", "openai-responses-mixed-output", "responses-tool-search"),
        *("lingua-developer-array", "langfuse-generations.json:13:"),
    ),
}
# A log with one of these holds only the address of a file that its request needs.
ADDRESSES = (
    "braintrust_attachment",
    '"url": "http',
    '"image_url": "http',
    '"file_url"',
    '"fileUri"',
    "gs://",
    '"file_data": "http',
)
REPLY_KEYS = ("output", "outputs")
THINKING_KEYS = ("thinking", "reasoning_content", "summary")


def rows(folder: Path) -> Iterator[tuple[str, Any]]:
    for path in sorted(folder.rglob("*.json*")):
        text = path.read_text(encoding="utf-8")
        held = [*map(json.loads, text.splitlines())] if path.suffix == ".jsonl" else json.loads(text)
        for number, row in enumerate(held if isinstance(held, list) else [held], 1):
            yield f"{path.name}:{number}:", row


def decoded(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) and value.startswith(("[", "{")) else value
    except ValueError:
        return value


def objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects(inner)


def texts(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [
            text for inner in (value.values() if isinstance(value, dict) else value) for text in texts(inner)
        ]
    return [value.strip()] if isinstance(value, str) and value.strip() else []


def is_made_of(text: str, sources: list[str]) -> bool:
    for source in sorted(set(sources), key=len, reverse=True):
        text = text.replace(source, "")
    return not text.strip()


def misreadings(row: dict[str, Any], question: Question) -> Iterator[str]:
    row = {key: decoded(value) for key, value in row.items()}
    request = {key: value for key, value in row.items() if key not in REPLY_KEYS}
    reply = next((row[key] for key in REPLY_KEYS if row.get(key)), None)
    echoed = [reply["instructions"]] if isinstance(reply, dict) and reply.get("instructions") else []
    spoken = [message.content for message in question.messages if message.role != "tool"]
    sent = "\n".join([*(message.text for message in question.messages), question.reference or ""])
    if not all(is_made_of(text, [*texts(request), *echoed, NO_RESULT]) for text in spoken):
        yield "a message has words that are not the request's"
    if any(
        text.startswith(("[{", '{"')) and '"role"' in text for text in [*spoken, question.reference or ""]
    ):
        yield "messages are sent as JSON"
    asked = request.get("input", request.get("inputs", request))
    for part in objects(asked):
        is_turn = part.get("role") in ("user", "system", "developer") or part.get("type") == "human"
        inner = part.get("content", part.get("parts")) if is_turn else []
        held = (
            [inner] if isinstance(inner, str) else [p.get("text") for p in inner or [] if isinstance(p, dict)]
        )
        if any(text.strip() not in sent for text in held if text):
            yield "a message is lost"
    for part in objects(row):
        is_thought = part.get("thought") is True or part.get("type") == "reasoning"
        thoughts = texts([part.get("text") if is_thought else None, *map(part.get, THINKING_KEYS)])
        if any(len(thought) > 20 and thought in sent for thought in thoughts):
            yield "thinking is kept"
    if question.reference and reply and "(" not in question.reference and not isinstance(reply, str):
        is_object = isinstance(reply, dict) and decoded(question.reference) == reply.get("object")
        if not (is_object or is_made_of(question.reference, texts(reply))):
            yield "the reference is not the reply's text"
    yield from lost_settings(asked if isinstance(asked, dict) else request, question)


def lost_settings(request: dict[str, Any], question: Question) -> Iterator[str]:
    settings = {key: value for key, value in request.items() if key not in ("messages", "input", "contents")}
    schemas = ("parameters", "input_schema", "parametersJsonSchema")
    named = {
        part["name"]
        for part in objects(settings.get("tools"))
        if isinstance(part.get("name"), str) and any(map(part.get, schemas))
    }
    if not named <= {tool.name for tool in question.tools if tool.parameters}:
        yield "a tool is lost"
    formats = json.dumps({key: value for key, value in settings.items() if key != "tools"})
    has_schema = any(
        word in formats for word in ('"json_schema"', '"responseSchema"', '"responseJsonSchema"')
    )
    if has_schema and not (question.output_schema and question.output_schema.schema):
        yield "the output schema is lost"
    choice = json.dumps([settings.get("tool_choice"), settings.get("toolConfig")]).lower()
    is_free = (
        choice == "[null, null]" or '"auto"' in choice or '"validated"' in choice
    )  # the last is Gemini's
    if named and not (is_free or question.tool_choice):
        yield "the tool choice is lost"


def main() -> int:
    shows = bool(os.environ.get("SHOW"))
    counts = Counter[str]()
    for name, row in rows(data_dir(__doc__) / "logs"):
        why = next((why for why, starts in NOT_CALLS.items() if name.startswith(starts)), "")
        why = why or "a file's address" * any(mark in json.dumps(row) for mark in ADDRESSES)
        try:
            [question] = prompts_from_rows([row]).questions
        except InputError as error:
            counts[f"refused: {why}" if why else "refused"] += 1
            if not why:
                print(f"Refused: {name} {error}")
            continue
        counts["loaded"] += 1
        if faults := sorted(set(misreadings(row, question))):
            counts["misread"] += 1
            print(f"Misread: {name} {'; '.join(faults)}")
        if shows:
            print(
                name,
                [(turn.role, turn.text[:60]) for turn in question.messages],
                (question.reference or "")[:60],
            )
    share = counts["loaded"] / (counts["loaded"] + counts["refused"])
    print(", ".join(f"{count} {what}" for what, count in sorted(counts.items())))
    print(f"Complete calls that load: {share:.1%} (target: at least {LEAST_LOADED:.0%})")
    print(f"Misread: {counts['misread']} (target: none)")
    return int(share < LEAST_LOADED or counts["misread"] > 0)


if __name__ == "__main__":
    sys.exit(main())
