"""The sentences in which a run says, before it spends, how the user's prompts were read."""

from collections import Counter
from collections.abc import Iterator

from botwell.datasets.columns import Columns
from botwell.datasets.messages import RowTask, scripted_turns
from botwell.datasets.rows import Rows, is_filled, unpacked
from botwell.loose_json import dig
from botwell.record import Question
from botwell.wording import counted, excerpt, listed


def what_is_read(
    rows: Rows, columns: Columns, questions: tuple[Question, ...], origins: list[str], number: int
) -> Iterator[str]:
    sent = dict.fromkeys([*columns.task, *columns.choices])
    names = rows.named(sent or filter(None, [columns.simulated_user]))
    origin = rows.layout or ("from logged calls" if rows.entries[0].is_call else f"from {names}")
    if columns.template is not None:
        gaps = sum(not all(is_filled(entry[name]) for name in columns.task) for entry in rows.entries)
        origin = f"from the template, filled with {names}" if columns.task else "from the template"
        origin += f" ({gaps:,} with an empty cell)" if gaps else ""
    system = f", with system messages from {rows.named([columns.system])}" if columns.system else ""
    yield f"{rows.source}: {counted(number, 'prompt')}, {origin}{system}."
    number = sum(question.reference is not None for question in questions)
    yield f"{counted(number, 'reference')}, from {' or '.join(origins)}." if number else "No references."
    if checks := sum(question.check is not None for question in questions):
        yield f"{counted(checks, 'check')}."
    if notes := sum(question.notes is not None for question in questions):
        yield f"Notes for graders on {counted(notes, 'prompt')}."


def about_attachments(rows: Rows, columns: Columns, tasks: list[RowTask]) -> Iterator[str]:
    messages = (message for task in tasks for message in task.messages)
    kinds = {file.digest: "image" if file.is_image else "PDF" for m in messages for file in m.attachments}
    if numbers := Counter(kinds.values()):
        origin = f", from {rows.named(columns.attachments)}" if columns.attachments else ""
        yield f"{listed(counted(number, kind) for kind, number in numbers.items())}{origin}."


def about_turns(
    rows: Rows, columns: Columns, tasks: list[RowTask], all_turns: bool, unanswered: int
) -> Iterator[str]:
    if simulated := sum(bool(task.simulated_user) for task in tasks):
        yield f"A simulated user in {counted(simulated, 'conversation')}."
    logged = sum(len(task.logged_turns) for task in tasks)
    if all_turns and logged:
        conversations = counted(sum(bool(task.logged_turns) for task in tasks), "conversation")
        yield f"{counted(logged, 'assistant turn')} in {conversations}, each of them a question."
        if unanswered:
            yield f"Not asked: the last message of {counted(unanswered, 'conversation')}, which got no reply."
    elif logged > sum(task.reply is not None for task in tasks):
        yield f"Each conversation is one question: --turns all would test {counted(logged, 'turn')}."
    if scripted := sum(bool(task.later_turns) for task in tasks):
        yield f"Later turns follow each model's own replies in {counted(scripted, 'conversation')}."
    elif any(len(scripted_turns(entry, columns)) > 1 for entry in rows.entries):
        yield "Each is the first turn only: --turns all would ask the later ones too."
    elif any(dig(unpacked(entry["question"]), 1, 0, "role") for entry in rows.entries):  # BFCL
        yield "Each is the first turn only."


def about_tools(rows: Rows, columns: Columns, tasks: list[RowTask]) -> Iterator[str]:
    boxes = [task.toolbox for task in tasks]
    if names := {tool.name for box in boxes for tool in box.tools}:
        yield f"{counted(len(names), 'tool')}, from {rows.named(filter(None, [columns.tools]))}."
    if schemas := sum(task.output_schema is not None for task in tasks):
        yield f"A format for the reply in {counted(schemas, 'prompt')}."
    if left_out := dict.fromkeys(kind for box in boxes for kind in box.left_out):
        yield f"Tools of one vendor's own are not sent: {listed(map(excerpt, left_out))}."
    calling = (task for task in tasks if any(reply.tool_calls for _, _, reply in task.logged_turns))
    if bare := sum(not task.toolbox.tools for task in calling):
        yield f"No model can call the tools of {counted(bare, 'conversation')}: define them in a 'tools' column."


def what_is_not(rows: Rows, columns: Columns, assertions: list[str], stored: list[str]) -> Iterator[str]:
    if assertions:
        yield f"Assertions not used: {listed(map(excerpt, dict.fromkeys(assertions)), 30)}."
    if stored:
        yield f"Stored with the run, since your code takes `row`: {listed(map(excerpt, stored), len(stored))}."
    else:
        yield from rows.unused({*columns.used, "cost", "latency"})
