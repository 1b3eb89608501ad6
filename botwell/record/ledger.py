"""A run's calls, looked up by what they were for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from botwell.record import Call, Failure, Key


@dataclass
class Lengths:
    """Of replies, in tokens."""

    count: int = 0
    total: int = 0
    longest: int = 0


class Ledger:
    def __init__(self, calls: Iterable[Call] = ()) -> None:
        self._attempts: dict[Key, list[Call]] = {}
        self.answered: set[str] = set()  # models with a reply, a cached one included
        self.reached: set[str] = set()  # models that replied to this run itself
        self.kept_waiting: set[str] = set()  # models that timed out or were busy
        self.lengths: dict[tuple[str, str], Lengths] = {}  # by model and kind of call
        for call in calls:
            self.add(call)

    def add(self, call: Call) -> None:
        self._attempts.setdefault(call.key, []).append(call)
        if call.error is None and not call.supplied:
            self.answered.add(call.key.model)
            if not call.cached:
                self.reached.add(call.key.model)
        if call.output_tokens and not call.supplied and (call.error is None or call.cut_off):
            seen = self.lengths.setdefault((call.key.model, call.key.kind), Lengths())
            seen.count += 1
            seen.total += call.output_tokens
            seen.longest = max(seen.longest, call.output_tokens)
        if call.was_busy or (call.error and call.error.kind in ("timeout", "busy")):
            self.kept_waiting.add(call.key.model)

    def attempts(self, key: Key) -> Sequence[Call]:
        return self._attempts.get(key, ())

    def reply(self, key: Key) -> Call | None:
        """The newest attempt that succeeded."""
        return next((call for call in reversed(self.attempts(key)) if call.error is None), None)

    def stands(self, key: Key) -> bool:
        """Whether there is a reply that no larger token limit will replace."""
        reply = self.reply(key)
        if reply is None or not reply.cut_off or reply.had_most_room:
            return reply is not None
        failure = self.failure(key)
        return failure is not None and failure.kind in ("rejected", "refused", "overthought")

    def failure(self, key: Key) -> Failure | None:
        """Why the newest attempt failed, if it did."""
        attempts = self.attempts(key)
        return attempts[-1].error if attempts else None
