"""The functions of a user's file as tools that really run. Each conversation has a copy of the file to itself."""

import asyncio
import inspect
import json
import re
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import TypeAdapter, validate_call
from pydantic_core import to_json

from botwell.errors import InputError
from botwell.grading.tool_calls import fault_of
from botwell.loose_json import clean
from botwell.providers.base import Outcome, Request
from botwell.providers.user_code import Worker, described, load, without_secrets
from botwell.record import Call, Failure, Job, Tool, ToolCall

_LONGEST_RESULT = 50_000  # characters
_MOST_LOADED = 1_000  # well above the conversations that are under way at once


class Toolbox:
    """A request holds all the calls of its conversation so far, and asks for the result of the last."""

    def __init__(self, file: Path) -> None:
        self._file = file.resolve()  # it may change the working folder
        self._copies: dict[Job, _Copy] = {}  # the least recently used first
        self._lock = threading.Lock()
        self.tools = tuple(
            _as_tool(name, function, file) for name, function in _functions(load(file)).items()
        )
        if not self.tools:
            raise InputError(f"{file} defines no public function. Write one for each tool, with a docstring.")

    def ask(self, request: Request) -> Outcome:
        calls, job = request.messages[0].tool_calls, request.key.job
        with self._lock:
            copy = self._copies.pop(job, None)
        if copy is None or copy.calls_made != len(calls) - 1:  # as after a resume
            copy = _Copy(self._file, self.tools)
        call, started = Call(request.key, cost=0.0, cost_source="billed"), time.perf_counter()
        future = copy.worker.submit(lambda: copy.catch_up(calls))
        if not wait([future], request.timeout).done or future.exception():
            copy.close()
            why = described(future.exception()) if future.done() else f"no result in {request.timeout:g} s"  # type: ignore[arg-type]
            return Outcome(
                replace(call, error=Failure("rejected", f"the tool {calls[-1].name} failed: {why}"))
            )
        with self._lock:
            self._copies[job] = copy
            if len(self._copies) > _MOST_LOADED:
                self._copies.pop(next(iter(self._copies))).close()
        return Outcome(
            replace(call, text=without_secrets(future.result()), latency=time.perf_counter() - started)
        )

    def close(self) -> None:
        while self._copies:
            self._copies.popitem()[1].close()


class _Copy:
    def __init__(self, file: Path, tools: Sequence[Tool]) -> None:
        self.worker = Worker()
        self.calls_made = 0
        self._tools = tools
        self._module = self.worker.submit(lambda: load(file))

    def catch_up(self, calls: Sequence[ToolCall]) -> str:
        """Makes the calls that it has not made, and gives the last one's result."""
        functions = _functions(self._module.result())
        results = [self._result(functions, call) for call in calls[self.calls_made :]]
        self.calls_made = len(calls)
        return results[-1]

    def _result(self, functions: dict[str, Callable[..., Any]], call: ToolCall) -> str:
        if fault := fault_of(call, self._tools):
            return f"Error: {fault}"
        try:
            result = validate_call(functions[call.name])(**json.loads(call.arguments.strip() or "{}"))
            if inspect.iscoroutine(result):
                result = asyncio.run(result)
            text = clean(result) if isinstance(result, str) else to_json(result, fallback=str).decode()
        except BaseException as error:
            return f"Error: {described(error)}"
        if len(text or "") > _LONGEST_RESULT:
            return f"{(text or '')[:_LONGEST_RESULT]} [cut at {_LONGEST_RESULT:,} characters]"
        return text or "(empty)"  # some servers refuse an empty message

    def close(self) -> None:
        self.worker.submit(lambda: sys.modules.pop(self._module.result().__name__))
        self.worker.close()


def _functions(module: ModuleType) -> dict[str, Callable[..., Any]]:
    """Returns the public functions that the module defines itself."""
    return {
        name: value
        for name, value in vars(module).items()
        if inspect.isfunction(inspect.unwrap(value))
        and value.__module__ == module.__name__
        and name[0] != "_"
    }


def _as_tool(name: str, function: Callable[..., Any], file: Path) -> Tool:
    advice = "Give it named arguments of plain types, or begin its name with _ to keep it from the models."
    try:
        schema = TypeAdapter(inspect.unwrap(function)).json_schema()
    except Exception as error:
        raise InputError(f"{file}: {name} cannot be a tool ({described(error)}). {advice}") from None
    if schema.get("type") != "object" or not re.fullmatch(r"\w{1,64}", name, re.ASCII):
        raise InputError(f"{file}: {name} cannot be a tool. {advice}")
    return Tool(name, inspect.getdoc(function) or "", schema)
