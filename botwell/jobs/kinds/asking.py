"""Sets a question out, for contestants and for those who grade their answers."""

import hashlib
import json
from dataclasses import replace

from botwell.grading.python.suites import instruction
from botwell.jobs.context import Context
from botwell.jobs.kinds.base import Step
from botwell.record import Contestant, Job, Message, Question, Settings, ToolChoice

TOKENS_OF_A_TURN = (40, 200, 700)


def asked(settings: Settings, contestant: Contestant, question: Question) -> tuple[Message, ...]:
    """Returns the messages that a contestant is sent, with its system prompt."""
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
    params, tools, is_app = contestant.params, run.tools(question), job.model in run.setup.apps
    if is_app:
        # A conversation that starts again has a new id, since the app may have stored the old one's turns.
        identity = f"{run.setup.started} {job.author} {question.id}" + "'" * run.ledger.restarts[job]
        params = {"row": question.row, "conversation": hashlib.sha256(identity.encode()).hexdigest()[:16]}
    is_shared = messages and messages[0].role == "system" and run.has_common_opening(question)
    return Step(
        job.model,
        messages,
        params,
        contestant.effort,
        () if is_app else tools,
        _tool_choice(run, question) if is_first else None,
        question.output_schema,
        tokens=TOKENS_OF_A_TURN if tools or question.simulated_user else None,
        shared_until=((0, len(messages[0].content)),) if is_shared else (),
        is_timed=True,
    )


def _tool_choice(run: Context, question: Question) -> ToolChoice | None:
    """Returns the question's tool choice, unless the user's functions have replaced its tools."""
    return question.tool_choice if question.tools and not run.running_tools(question) else None


def task_text(run: Context, question: Question) -> str:
    """Returns the question as graders see it. The tools come first, since many questions share them."""
    listed = "\n".join(
        json.dumps(tool.as_chat()["function"], ensure_ascii=False) for tool in run.tools(question)
    )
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
