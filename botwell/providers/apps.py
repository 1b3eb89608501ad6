"""A function of the user's as a contestant."""

import copy
import inspect
import time
from collections.abc import Awaitable, Mapping
from functools import partial
from typing import Any

from botwell.errors import InputError
from botwell.loose_json import amount, clean
from botwell.masking import without_secrets
from botwell.providers.base import Outcome, Request
from botwell.providers.user_code import Code, Copy, arguments_of, awaited
from botwell.record import APP, Call, Failure, Model, Price
from botwell.runners import CodeError, Pool, Runner

_ARGUMENTS = ("prompt", "messages", "row", "conversation")
# An async function takes several calls at once. From a file, each has a process, so that none delays or ends another.
_MOST_PROCESSES, _MOST_THREADS = 8, 128


class App:
    def __init__(self, name: str, code: Code) -> None:
        self.code = code
        new_runner = partial(Runner, partial(LoadedApp, name, code), in_process=code.path is None)
        first = new_runner()
        description = code.described_by(first)
        self.arguments: list[str] = description["arguments"]
        at_once = (_MOST_PROCESSES if code.path else _MOST_THREADS) if description["is_async"] else 1
        self._pool = Pool([first, *(new_runner() for _ in range(at_once - 1))])
        self.model = Model(name, name, APP, price=Price(0, 0), reasons=False, calls_at_once=at_once)

    def ask(self, request: Request) -> Outcome:
        conversation = request.params["conversation"]
        try:
            return Outcome(self._call(self._pool.runner_for(conversation), request))
        except TimeoutError:
            failure = Failure("timeout", f"no reply in {request.timeout:g} s")
        except CodeError as error:
            failure = Failure("crashed", str(error))
        except InputError as error:
            failure = Failure("rejected", str(error))
        finally:
            if not (request.turn and "conversation" in self.arguments):
                self._pool.release(conversation)
        return Outcome(Call(request.key, error=failure))

    def close(self) -> None:
        self._pool.close()

    def _call(self, runner: Runner, request: Request) -> Call:
        last_said = next((m.content for m in reversed(request.messages) if m.role == "user"), "")
        values = request.params | {"prompt": last_said}
        if "messages" in self.arguments:
            values["messages"] = request.chat
        reply = runner.call(request.timeout, "answer", values, request.key.step > 0)
        if reply is None:
            return Call(request.key, error=Failure("forgotten", "the app has restarted since the last turn"))
        text, contexts, cost, seconds = reply
        return Call(
            request.key,
            text=text,
            contexts=tuple(contexts),
            latency=seconds,
            cost=cost,
            cost_source="unknown" if cost is None else "billed",
        )


class LoadedApp:
    """The app as its runner holds it."""

    def __init__(self, name: str, code: Code) -> None:
        self._copy = Copy()
        self._function = self._copy.function(code)
        self._in_place = self._copy.stay()
        self._arguments = arguments_of(self._function, f"The app {name}", _ARGUMENTS)
        self._shares_loop = code.path is None  # Such a function is called from several threads.
        self._conversations: set[str] = set()

    def describe(self) -> dict[str, Any]:
        is_async = any(map(inspect.iscoroutinefunction, (self._function, type(self._function).__call__)))
        return {
            "arguments": list(self._arguments.values()),
            "is_async": is_async,
            "files": self._copy.files(),
        }

    def answer(self, values: dict[str, Any], goes_on: bool) -> list[Any] | None:
        """Returns the text, contexts, cost and seconds. It returns None for a conversation that the app has lost."""
        if "conversation" in self._arguments:
            if goes_on and values["conversation"] not in self._conversations:
                return None
            self._conversations.add(values["conversation"])
        arguments = {name: copy.deepcopy(values[source]) for name, source in self._arguments.items()}
        with self._in_place():
            started = time.perf_counter()
            result = self._function(**arguments)
            seconds = time.perf_counter() - started
            if inspect.isawaitable(result):
                result, seconds = awaited(_timed(result, seconds), shared=self._shares_loop)
        return [*_parts(result), seconds]


async def _timed(result: Awaitable[Any], before: float) -> tuple[Any, float]:
    """The clock starts once the loop takes the call up, since other calls may block it until then."""
    started = time.perf_counter()
    return await result, before + time.perf_counter() - started


def _parts(result: Any) -> tuple[str, list[str], float | None]:
    fields = result if isinstance(result, Mapping) else {"answer": result}
    if (text := clean(fields.get("answer"))) is None:
        raise TypeError(
            f"the app returned {type(result).__name__}; return text, or a dict with text as its 'answer'"
        )
    contexts = fields.get("contexts")
    if not isinstance(contexts, list | tuple):
        contexts = () if contexts is None else [contexts]
    return (
        text,
        [without_secrets(clean(str(passage)) or "") for passage in contexts],
        amount(fields.get("cost")),
    )
