"""The functions of a user's file as tools that really run. Each conversation has a copy of the file to itself."""

import inspect
import json
import re
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from types import ModuleType
from typing import Any

from botwell.errors import InputError, LostStateError
from botwell.grading.tool_calls import fault_of
from botwell.loose_json import clean
from botwell.masking import described, without_secrets
from botwell.providers.base import Outcome, Request
from botwell.providers.check_functions import LoadedCheck
from botwell.providers.user_code import Code, Copy, Function, awaited
from botwell.record import Call, Failure, Message, Question, Tool, ToolCall
from botwell.runners import CodeError, Pool, Runner

_LONGEST_RESULT = 50_000  # characters
_MOST_PROCESSES = 4
_FEWEST_COPIES, _MOST_COPIES = 8, 256
BYTES_FOR_COPIES = 160_000_000

Owner = tuple[str, str]  # the question and the contestant whose conversation a copy serves


class LiveTools:
    """A request holds its conversation's calls and their results so far, and asks for the result of the last call."""

    def __init__(self, code: Code, checks: Collection[str] = (), *, in_process: bool = False) -> None:
        """`checks` names the file's functions that mark answers, and so are no tools."""
        self.code = code
        make = partial(LoadedTools, code, checks)
        runners = [Runner(make, in_process=in_process) for _ in range(1 if in_process else _MOST_PROCESSES)]
        self._pool = Pool(runners)
        self._share = 1 / len(runners)  # of the copies, in each process
        self.room = _FEWEST_COPIES  # how many copies fit at once, by what they have taken so far
        description = code.described_by(runners[0])
        self.tools = tuple(Tool(*fields) for fields in description["tools"])
        self.has_setup: bool = description["has_setup"]

    def ask(self, request: Request) -> Outcome:
        assert request.question
        owner, last = (request.key.question, request.key.author), request.messages[0].tool_calls[-1]
        call = Call(request.key, cost=0.0, cost_source="billed")
        try:
            with self.state(owner, request.question, request.messages, request.timeout) as runner:
                started = time.perf_counter()
                text = self._result(runner, owner, last, request.timeout)
                call = call.changed(text=text, latency=time.perf_counter() - started)
                self._measure_room(runner, request.timeout)
                return Outcome(call)
        except LostStateError as error:
            return Outcome(call.changed(error=Failure("forgotten", str(error))))
        except (CodeError, TimeoutError, InputError) as error:
            return Outcome(call.changed(error=Failure("rejected", f"the tool {last.name} failed: {error}")))

    @contextmanager
    def state(
        self, owner: Owner, question: Question, said: Sequence[Message], seconds: float
    ) -> Iterator[Runner]:
        """Lends the runner that holds the state which these messages left. If that is gone, the calls are repeated."""
        calls = [call for message in said for call in message.tool_calls]
        results = [message.content for message in said if message.role == "tool"]
        runner = self._pool.runner_for(owner)
        with runner.lock:
            if runner.call(seconds, "calls_made", owner) != len(results):
                runner.call(seconds, "open", owner, question.columns)
                for call, result in zip(calls, results, strict=False):
                    if self._result(runner, owner, call, seconds) != result:
                        runner.call(seconds, "free", owner)
                        raise LostStateError(f"the state is lost, and {call.name} now gives another result")
            yield runner

    def shared_files(self, question: Question, seconds: float) -> list[str]:
        """Runs `setup(row)` for two conversations, and returns the files that both hold open for update."""
        owner = "", ""
        try:
            return list(self._pool.runner_for(owner).call(seconds, "shared_files", question.columns))
        finally:
            self._pool.release(owner)

    def free(self, owner: Owner) -> None:
        self._pool.release(owner).tell("free", owner)

    def close(self) -> None:
        self._pool.close()

    def _measure_room(self, runner: Runner, seconds: float) -> None:
        from botwell.providers.connections import most_calls_in_flight  # The runners need not import it.

        memory, files = runner.call(seconds, "use_per_copy")
        taken = max(memory / BYTES_FOR_COPIES, files * self._share / most_calls_in_flight(), 1 / _MOST_COPIES)
        self.room = max(_FEWEST_COPIES, int(1 / taken))

    def _result(self, runner: Runner, owner: Owner, call: ToolCall, seconds: float) -> str:
        return str(runner.call(seconds, "call", owner, call, fault_of(call, self.tools)))


class LoadedTools:
    """The copies of the tools file that one runner holds."""

    def __init__(self, code: Code, checks: Collection[str]) -> None:
        self._code, self._checks = code, checks
        self._copies: dict[Owner, tuple[Copy, ModuleType]] = {}
        self._calls_made: dict[Owner, int] = {}
        # This also imports the libraries that the file needs, so that no call is timed with them.
        self._description = self._read_file()
        self._use_at_start, self._most_held = _use(), 1

    def describe(self) -> dict[str, Any]:
        return self._description

    def _read_file(self) -> dict[str, Any]:
        copy = Copy()
        module = copy.load(self._code)
        with copy.active():
            tools = [self._definition(name, function) for name, function in self._tools(module).items()]
        if not tools:
            raise InputError(
                f"{self._code.path} defines no public function. Write one for each tool, with a docstring, "
                "or list imported ones in __all__."
            )
        description = {"tools": tools, "has_setup": _setup_of(module) is not None, "files": copy.files()}
        copy.free()
        return description

    def calls_made(self, owner: Owner) -> int | None:
        return self._calls_made.get(owner)

    def use_per_copy(self) -> tuple[float, float]:
        """Returns bytes and open files. Memory that is freed may stay with the process, so its peak counts."""
        self._most_held = max(self._most_held, len(self._copies))
        memory, files = (now - before for now, before in zip(_use(), self._use_at_start, strict=True))
        return memory / self._most_held, files / len(self._copies)

    def open(self, owner: Owner, row: dict[str, Any]) -> None:
        self.free(owner)
        copy = Copy()
        module = copy.load(self._code)
        self._copies[owner] = copy, module
        if setup := _setup_of(module):
            with copy.active(may_move=True):
                awaited(setup(deepcopy(row)) if inspect.signature(setup).parameters else setup())
        self._calls_made[owner] = 0

    def shared_files(self, row: dict[str, Any]) -> list[str]:
        before, owners = _open_for_update(), [("", "first"), ("", "second")]
        opened = []
        for owner in owners:
            self.open(owner, row)
            now = _open_for_update()
            opened.append(now - before)
            before = now
        for owner in owners:
            self.free(owner)
        return sorted(opened[0] & opened[1])

    def call(self, owner: Owner, call: ToolCall, fault: str) -> str:
        """Returns what the model is told, which is `fault` where the call is malformed."""
        from pydantic import validate_call  # It is slow to import.
        from pydantic_core import to_json

        copy, module = self._copies[owner]
        self._calls_made[owner] += 1
        if fault:
            return f"Error: {fault}"
        try:
            with copy.active():
                tool = validate_call(getattr(module, call.name))
                result = awaited(tool(**json.loads(call.arguments.strip() or "{}")))
                text = clean(result) if isinstance(result, str) else to_json(result, fallback=str).decode()
        except BaseException as error:
            return f"Error: {described(error)}"
        text = without_secrets(text or "(empty)")  # Some servers refuse an empty message.
        is_long = len(text) > _LONGEST_RESULT
        return f"{text[:_LONGEST_RESULT]} [cut at {_LONGEST_RESULT:,} characters]" if is_long else text

    def check(self, owner: Owner, code: Code, values: dict[str, Any]) -> tuple[bool, str]:
        """The check is loaded into the conversation's copy, so that its own imports see the same state."""
        copy, module = self._copies[owner]
        return LoadedCheck(code, copy).mark(values, module)

    def free(self, owner: Owner) -> None:
        self._calls_made.pop(owner, None)
        if held := self._copies.pop(owner, None):
            held[0].free()

    def _tools(self, module: ModuleType) -> dict[str, Function]:
        """Returns the functions in `__all__`, or else the public ones that the file defines itself."""
        functions = {name: value for name, value in vars(module).items() if callable(value)}
        own = (
            name
            for name, value in functions.items()
            if inspect.isfunction(inspect.unwrap(value))
            and value.__module__ == module.__name__
            and name[0] != "_"
        )
        names = [
            name for name in vars(module).get("__all__", own) if name not in ("main", "setup", *self._checks)
        ]
        if missing := [name for name in names if not hasattr(module, name)]:
            raise InputError(
                f"{self._code.path} lacks {missing[0]!r}, which its __all__ lists. Correct the list."
            )
        return {name: functions[name] for name in names if name in functions}

    def _definition(self, name: str, function: Function) -> tuple[str, str, dict[str, Any]]:
        from pydantic import TypeAdapter  # It is slow to import.

        start = f"{self._code.path}: {name} cannot be a tool"
        advice = (
            "Give it named arguments of plain types, or begin its name with _ to keep it from the models."
        )
        try:
            schema = TypeAdapter(inspect.unwrap(function)).json_schema()
        except Exception as error:
            raise InputError(f"{start} ({described(error)}). {advice}") from None
        if schema.get("type") != "object" or not re.fullmatch(r"\w{1,64}", name, re.ASCII):
            raise InputError(f"{start}. {advice}")
        return name, inspect.getdoc(function) or "", schema


def _use() -> tuple[int, int]:
    """Returns this process's memory in bytes, and its open files where the system limits those."""
    import psutil

    process = psutil.Process()
    return process.memory_info().rss, process.num_fds() if psutil.POSIX else 0


def _open_for_update() -> Counter[str]:
    """Counts the files that are open to read and write, as a database is and a log is not. Only Linux tells."""
    import psutil

    files = psutil.Process().open_files() if psutil.LINUX else []
    return Counter(file.path for file in files if getattr(file, "mode", "") == "r+")


def _setup_of(module: ModuleType) -> Function | None:
    setup: Function | None = vars(module).get("setup")
    return setup if callable(setup) else None
