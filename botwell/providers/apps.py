"""A function of the user's as a contestant."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from botwell.errors import InputError
from botwell.loose_json import amount, clean
from botwell.masking import without_secrets
from botwell.providers.base import Outcome, Request, billed
from botwell.providers.user_code import Code, LoadedFunction
from botwell.record import APP, Call, Model, Price
from botwell.runners import CodeError, Pool, Runner

# An async function takes several calls at once. From a file, each has a process, so that none delays or ends another.
_MOST_PROCESSES, _MOST_THREADS = 8, 128


class App:
    """Answers with a function of the user's. One that cannot be loaded or called raises InputError at once."""

    def __init__(self, name: str, code: Code) -> None:
        self.code = code
        new_runner = partial(Runner, partial(LoadedApp, name, code), in_process=code.path is None)
        first = new_runner()
        self.arguments, is_async = code.described_by(first)
        at_once = (_MOST_PROCESSES if code.path else _MOST_THREADS) if is_async else 1
        self._pool = Pool([first, *(new_runner() for _ in range(at_once - 1))])
        self.model = Model(name, name, APP, price=Price(0, 0), reasons=False, calls_at_once=at_once)

    def ask(self, request: Request) -> Outcome:
        conversation = request.params["conversation"]
        last_said = next((turn.content for turn in reversed(request.messages) if turn.role == "user"), "")
        values = request.params | {
            "prompt": last_said,
            "messages": request.chat if "messages" in self.arguments else [],
        }
        try:
            reply = self._pool.runner_for(conversation).call(
                request.timeout, "answer", values, request.key.step
            )
        except TimeoutError:
            return request.failed("timeout", f"no reply in {request.timeout:g} s")
        except (CodeError, InputError) as error:
            return request.failed("crashed" if isinstance(error, CodeError) else "rejected", error)
        finally:
            if not (request.turn and "conversation" in self.arguments):
                self._pool.release(conversation)
        if reply is None:
            return request.failed("forgotten", "the app has restarted since the last turn")
        text, contexts, cost, seconds = reply
        call = Call(request.key, text=text, contexts=tuple(contexts), latency=seconds)
        return Outcome(call if cost is None else billed(call, cost))

    def close(self) -> None:
        self._pool.close()


class LoadedApp(LoadedFunction):
    """Holds the app in its runner, and remembers which conversations it has seen."""

    def __init__(self, name: str, code: Code) -> None:
        super().__init__(code, f"The app {name}", ("prompt", "messages", "row", "conversation"))
        self._conversations: set[str] = set()

    def answer(self, values: dict[str, Any], step: int) -> list[Any] | None:
        """Returns the text, contexts, cost and seconds. It returns None for a conversation that the app has lost."""
        if "conversation" in self.arguments:
            if step and values["conversation"] not in self._conversations:
                return None
            self._conversations.add(values["conversation"])
        result, seconds = self.timed_call(values)
        fields = result if isinstance(result, Mapping) else {"answer": result}
        if (text := clean(fields.get("answer"))) is None:
            raise TypeError(
                f"the app returned {type(result).__name__}; return text, or a dict with text as its 'answer'"
            )
        contexts = fields.get("contexts")
        if not isinstance(contexts, list | tuple):
            contexts = () if contexts is None else [contexts]
        passages = [without_secrets(clean(str(passage)) or "") for passage in contexts]
        return [text, passages, amount(fields.get("cost")), seconds]
