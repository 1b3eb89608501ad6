"""The functions of a user's file as tools that really run. Each conversation has a copy of the file to itself."""

import inspect
import json
import operator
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
from botwell.providers.base import Outcome, Request, billed
from botwell.providers.user_code import Code, Copy, Function, awaited
from botwell.record import Call, Failure, Job, Key, Message, Question, Tool, ToolCall
from botwell.runners import CodeError, Pool, Runner

_LONGEST_RESULT = 50_000  # characters
_MOST_PROCESSES = 4
_FEWEST_COPIES, _MOST_COPIES = 8, 256
BYTES_FOR_COPIES = 160_000_000

Owner = tuple[str, str]  # the question and the contestant whose conversation a copy serves


def owner_of(work: Job | Key) -> Owner:
    return work.question, work.author


class LiveTools:
    """Takes requests that hold a conversation's calls and results so far, and gives the result of the last call."""

    def __init__(self, code: Code, checks: Collection[str] = (), *, in_process: bool = False) -> None:
        """`checks` names the file's functions that mark answers, and so are no tools."""
        self.code = code
        make = partial(LoadedTools, code, checks)
        runners = [Runner(make, in_process=in_process) for _ in range(1 if in_process else _MOST_PROCESSES)]
        self._pool = Pool(runners)
        self.room = _FEWEST_COPIES  # how many copies fit at once, by what they have taken so far
        definitions, self.has_setup = code.described_by(runners[0])
        self.tools = tuple(Tool(*fields) for fields in definitions)

    def ask(self, request: Request) -> Outcome:
        owner, last = owner_of(request.key), request.messages[0].tool_calls[-1]
        try:
            with self.state(request, request.messages) as send:
                started = time.perf_counter()
                text = send("call", owner, last, fault_of(last, self.tools))
                call = Call(request.key, text=text, latency=time.perf_counter() - started)
                self._update_room(*send("use_per_copy"))
        except LostStateError as error:
            call = Call(request.key, error=Failure("forgotten", str(error)))
        except (CodeError, TimeoutError, InputError) as error:
            call = Call(request.key, error=Failure("rejected", f"the tool {last.name} failed: {error}"))
        return Outcome(billed(call, 0.0))

    @contextmanager
    def state(self, request: Request, said: Sequence[Message]) -> Iterator[Function]:
        """Finds the runner with the state that these messages left, and lends a function that calls its methods.

        If that state is gone, it is rebuilt by repeating the calls. Raises LostStateError where their results differ.
        """
        assert request.question
        owner = owner_of(request.key)
        calls = [call for message in said for call in message.tool_calls]
        results = [message.content for message in said if message.role == "tool"]
        runner = self._pool.runner_for(owner)
        send = partial(runner.call, request.timeout)
        with runner.lock:
            if send("calls_made", owner) != len(results):
                send("open", owner, request.question.columns)
                for call, result in zip(calls, results, strict=False):
                    if send("call", owner, call, fault_of(call, self.tools)) != result:
                        send("free", owner)
                        raise LostStateError(f"the state is lost, and {call.name} now gives another result")
            yield send

    def shared_files(self, question: Question, seconds: float) -> list[str]:
        """Runs `setup(row)` for two conversations, and returns the files that both hold open for update."""
        return list(self._pool.runners[0].call(seconds, "shared_files", question.columns))

    def free(self, owner: Owner) -> None:
        if runner := self._pool.release(owner):
            runner.tell("free", owner)

    def close(self) -> None:
        self._pool.close()

    def _update_room(self, memory: float, files: float) -> None:
        """Works out how many copies fit. The processes share the memory, but each has its own limit on files."""
        from botwell.providers.connections import most_calls_in_flight  # The runners need not import it.

        most_files = len(self._pool.runners) * most_calls_in_flight()
        share = max(memory / BYTES_FOR_COPIES, files / most_files, 1 / _MOST_COPIES)
        self.room = max(_FEWEST_COPIES, int(1 / share))


class LoadedTools:
    """Holds the copies of the tools file that live in one runner."""

    def __init__(self, code: Code, checks: Collection[str]) -> None:
        self._code = code
        self._copies: dict[object, tuple[Copy, ModuleType]] = {}
        self._calls_made: dict[object, int] = {}
        self.calls_made = self._calls_made.get
        # This also imports the libraries that the file needs, so that no call is timed with them.
        copy = Copy()
        module = copy.load(code)
        with copy.active():
            definitions = _definitions(module, checks)
        self._description = copy.files(), definitions, callable(vars(module).get("setup"))
        copy.free()
        self._use_at_start, self._most_held = _use(), 1

    def describe(self) -> object:
        return self._description

    def open(self, owner: object, row: dict[str, Any]) -> None:
        self.free(owner)
        copy = Copy()
        module = copy.load(self._code)
        self._copies[owner] = copy, module
        if callable(setup := vars(module).get("setup")):
            with copy.active(may_move=True):
                awaited(setup(deepcopy(row)) if inspect.signature(setup).parameters else setup())
        self._calls_made[owner] = 0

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

    def apply(self, owner: Owner, function: Function) -> Any:
        """Calls a function with a conversation's copy, and the tools file's module in it."""
        return function(*self._copies[owner])

    def free(self, owner: object) -> None:
        self._calls_made.pop(owner, None)
        if held := self._copies.pop(owner, None):
            held[0].free()

    def use_per_copy(self) -> tuple[float, float]:
        """Returns bytes and open files. Memory that is freed may stay with the process, so its peak counts."""
        self._most_held = max(self._most_held, len(self._copies))
        memory, files = map(operator.sub, _use(), self._use_at_start)
        return memory / self._most_held, files / len(self._copies)

    def shared_files(self, row: dict[str, Any]) -> list[str]:
        before = _open_for_update()
        self.open("first", row)
        between = _open_for_update()
        self.open("second", row)
        shared = (between - before) & (_open_for_update() - between)
        self.free("first")
        self.free("second")
        return sorted(shared)


def _definitions(module: ModuleType, checks: Collection[str]) -> list[tuple[str, str, dict[str, Any]]]:
    """Describes the functions in `__all__`, or else the public ones that the file defines itself."""
    own = (
        name
        for name, value in vars(module).items()
        if callable(value)
        and inspect.isfunction(inspect.unwrap(value))
        and value.__module__ == module.__name__
        and not name.startswith("_")
    )
    names = [name for name in vars(module).get("__all__", own) if name not in ("main", "setup", *checks)]
    # An `__all__` may also list constants.
    definitions = [_definition(module, name) for name in names if callable(getattr(module, name))]
    if not definitions:
        raise InputError(
            f"{module.__file__} defines no public function. Write one for each tool, with a docstring, "
            "or list imported ones in __all__."
        )
    return definitions


def _definition(module: ModuleType, name: str) -> tuple[str, str, dict[str, Any]]:
    from pydantic import TypeAdapter  # It is slow to import.

    function = getattr(module, name)
    try:
        schema = TypeAdapter(inspect.unwrap(function)).json_schema()
        if schema.get("type") != "object" or not re.fullmatch(r"\w{1,64}", name, re.ASCII):
            raise ValueError("servers take only named arguments, and names of up to 64 ASCII characters")
    except Exception as error:
        raise InputError(
            f"{module.__file__}: {name} cannot be a tool ({described(error)}). Give it named arguments of plain "
            "types, or begin its name with _ to keep it from the models."
        ) from None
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
    return Counter(file.path for file in files if file.mode == "r+")
