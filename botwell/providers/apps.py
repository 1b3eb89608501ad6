"""A function of the user's as a contestant."""

import asyncio
import copy
import inspect
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import replace
from pathlib import Path
from typing import Any

from botwell.errors import InputError, did_you_mean
from botwell.loose_json import amount, clean
from botwell.providers.base import Outcome, Request
from botwell.providers.user_code import Worker, described, load, without_secrets
from botwell.record import APP, Call, Failure, Model, Price
from botwell.wording import listed

_ARGUMENTS = ("prompt", "messages", "row", "conversation")


class App:
    """A plain function takes one call at a time. An async one takes many, on one event loop."""

    def __init__(self, name: str, function: Callable[..., Any] | str, file: Path | None) -> None:
        """`function` is a name in the file, where there is one."""
        self._worker = Worker()
        if isinstance(function, str):
            assert file
            function = _function_in(vars(self._worker.submit(lambda: load(file)).result()), function, file)
        self._function, self._arguments = function, _arguments(name, function)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._last: Future[Any] | None = None
        if any(map(inspect.iscoroutinefunction, (function, type(function).__call__))):
            self._loop = asyncio.new_event_loop()
            self._worker.submit(self._loop.run_forever)
        at_once = None if self._loop else 1
        self.model = Model(name, name, APP, price=Price(0, 0), reasons=False, calls_at_once=at_once)

    @property
    def reads_rows(self) -> bool:
        return "row" in self._arguments.values()

    def ask(self, request: Request) -> Outcome:
        call = Call(request.key)
        if self._last and not wait([self._last], request.timeout).done:
            return Outcome(
                replace(call, error=Failure("busy", "a call that passed its deadline is still running"))
            )
        last_said = next((m.content for m in reversed(request.messages) if m.role == "user"), "")
        values = copy.deepcopy(request.params) | {"prompt": last_said}
        if "messages" in self._arguments.values():
            values["messages"] = request.chat
        started = time.perf_counter()
        future = self._start({name: values[source] for name, source in self._arguments.items()})
        if not wait([future], request.timeout).done:
            future.cancel()
            return Outcome(replace(call, error=Failure("timeout", f"no reply in {request.timeout:g} s")))
        call = replace(call, latency=time.perf_counter() - started)
        try:
            return Outcome(_with_result(call, future.result()))
        except BaseException as error:
            return Outcome(replace(call, error=Failure("crashed", described(error))))

    def close(self) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._worker.submit(self._loop.close)
        self._worker.close()

    def _start(self, arguments: dict[str, Any]) -> Future[Any]:
        async def awaited(start: Callable[[], Any]) -> Any:
            try:
                return await start()
            except SystemExit as error:  # it would end the loop
                raise RuntimeError(described(error)) from None

        def plainly() -> Any:
            result = self._function(**arguments)
            return asyncio.run(awaited(lambda: result)) if inspect.isawaitable(result) else result

        if self._loop:
            return asyncio.run_coroutine_threadsafe(awaited(lambda: self._function(**arguments)), self._loop)
        self._last = self._worker.submit(plainly)
        return self._last


def _function_in(names: dict[str, Any], wanted: str, file: Path) -> Callable[..., Any]:
    if callable(function := names.get(wanted)):
        return function  # type: ignore[no-any-return]
    own = [name for name, value in names.items() if getattr(value, "__module__", "") == names["__name__"]]
    hint = did_you_mean(wanted, own) or (f" It has {listed(own)}." if own else "")
    raise InputError(f"{file} has no function {wanted!r}.{hint}")


def _arguments(name: str, function: Callable[..., Any]) -> dict[str, str]:
    """Maps each parameter that is to be passed to the argument of ours that it gets."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        raise InputError(
            f"The app {name} has no signature. Wrap it in a function that takes `prompt`."
        ) from None
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    found = {p.name: p.name for p in named if p.name in _ARGUMENTS}
    if named and not found:
        found = {named[0].name: "prompt"}
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    unmet = [
        p.name for p in parameters if p.name not in found and p.default is p.empty and p.kind not in variadic
    ]
    if unmet or not found:
        problem = f"needs the argument {listed(unmet)}" if unmet else "names no argument"
        raise InputError(f"The app {name} {problem}. It may take, by name, any of {listed(_ARGUMENTS)}.")
    return found


def _with_result(call: Call, result: Any) -> Call:
    fields = result if isinstance(result, Mapping) else {"answer": result}
    if (text := clean(fields.get("answer"))) is None:
        raise TypeError(
            f"the app returned {type(result).__name__}; return text, or a dict with text as its 'answer'"
        )
    contexts = fields.get("contexts")
    if not isinstance(contexts, list | tuple):
        contexts = () if contexts is None else [contexts]
    cost = amount(fields.get("cost"))
    return replace(
        call,
        text=without_secrets(text),
        contexts=tuple(without_secrets(clean(str(passage)) or "") for passage in contexts),
        cost=cost,
        cost_source="unknown" if cost is None else "billed",
    )
