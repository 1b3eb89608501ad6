"""A question as contestants get it, and as it is set out for those who grade it."""

import hashlib
import json
from dataclasses import replace
from typing import Any

from botwell.grading.python.suites import instruction
from botwell.jobs.context import Context
from botwell.jobs.kinds.base import Step
from botwell.record import APP, Contestant, Job, Message, Question, Settings, ToolChoice

TOKENS_OF_A_TURN = (40, 200, 700)


def asked(settings: Settings, contestant: Contestant, question: Question) -> tuple[Message, ...]:
    messages = question.messages
    if question.suite and messages and messages[-1].role == "user":
        told = f"{messages[-1].content}\n\n{instruction(question.suite)}"
        messages = (*messages[:-1], replace(messages[-1], content=told))
    ours = list(filter(None, [settings.role, contestant.system]))
    if not ours:
        return messages
    # Many chat templates take one system message, and only as the first.
    systems = [*ours, *(turn.content for turn in messages if turn.role == "system")]
    turns = [turn for turn in messages if turn.role != "system"]
    return (Message("system", "\n\n".join(systems)), *turns)


def asked_text(settings: Settings, contestant: Contestant, question: Question) -> str:
    return "\n\n".join(message.content for message in asked(settings, contestant, question))


def asking_step(run: Context, job: Job, messages: tuple[Message, ...], *, is_first: bool = True) -> Step:
    question, contestant = run.questions[job.question], run.contestants[job.author]
    params, tools = contestant.params, run.tools(question)
    if run.models[job.model].server == APP:
        # A conversation that starts again has a new id, since the app may have stored the old one's turns.
        identity = f"{run.setup.started} {job.author} {question.id}" + "'" * run.ledger.restarts[job]
        conversation = hashlib.sha256(identity.encode()).hexdigest()
        params = {"row": question.row, "conversation": conversation[:16]}
    is_shared = messages and messages[0].role == "system" and run.has_common_opening(question)
    return Step(
        job.model,
        messages,
        params,
        contestant.effort,
        () if run.models[job.model].server == APP else tools,
        _tool_choice(run, question) if is_first else None,
        question.output_schema,
        tokens=TOKENS_OF_A_TURN if tools or question.simulated_user else None,
        shared_until=((0, len(messages[0].content)),) if is_shared else (),
        is_timed=True,
    )


def _tool_choice(run: Context, question: Question) -> ToolChoice | None:
    """A question's choice is among its own tools, and so lapses where the user's functions take their place."""
    return question.tool_choice if question.tools and not run.running_tools(question) else None


def task_text(run: Context, question: Question) -> str:
    """The tools come first, since many questions share them."""
    tools: list[dict[str, Any]] = [tool.as_chat()["function"] for tool in run.tools(question)]
    listed = "\n".join(json.dumps(tool, ensure_ascii=False) for tool in tools)
    choice = _tool_choice(run, question)
    parts = [
        listed and f"The tools that the assistant could call:\n\n{listed}",
        question.as_approved.text,
        instruction(question.suite) if question.suite else "",
        choice.instruction if choice else "",
        question.output_schema.instruction if question.output_schema else "",
        "The assistant was never shown what is said here of the person, whom a model played from it."
        if question.simulated_user
        else "",
    ]
    return "\n\n".join(filter(None, parts))
