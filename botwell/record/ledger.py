"""A run's calls, looked up by what they were for."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from botwell.record import Call, CheckResult, Failure, Job, Key, check_job

_LASTING_FAILURES = ("rejected", "too_long", "refused", "bad_call", "overthought")


@dataclass
class Lengths:
    """Counts how long a model's replies of one kind have been."""

    count: int = 0
    tokens: int = 0  # thinking included
    longest: int = 0
    text_bytes: int = 0  # what is passed on to others


@dataclass
class Shape:
    """Counts the parts of the live conversations that have ended."""

    sessions: int = 0
    turns: int = 0
    steps: int = 0  # of the contestant's


class Ledger:
    """Indexes a run's calls by their keys, and keeps the totals that the scheduler and the policies need."""

    def __init__(self, calls: Iterable[Call] = ()) -> None:
        self._attempts: dict[Key, list[Call]] = {}
        self._lengths: dict[tuple[str, str, bool], Lengths] = {}
        self.begun: set[Job] = set()  # jobs with a reply
        self.answered: set[str] = set()  # models with a reply, a cached one included
        self.reached: set[str] = set()  # models that replied to this run itself
        self.kept_waiting: set[str] = set()  # models that timed out or were busy
        self.reviewed: set[str] = set()  # questions for which a grader has replied
        self.bills: dict[str, list[Call]] = {}  # by model: the replies whose cost and tokens its host stated
        self.hosts: dict[str, Counter[str]] = {}  # by model: how many replies each host gave
        self.restarts: Counter[Job] = Counter()  # of conversations whose state was lost
        self._last_steps: dict[tuple[str, str], Key] = {}  # of each answer, by question and author
        self.shape = Shape()
        for call in calls:
            self.add(call)

    def add(self, call: Call) -> None:
        answer = call.key.question, call.key.author
        if call.error and call.error.kind == "forgotten":
            self._start_again(self._last_steps[answer] if call.key.kind == "check" else call.key)
            return
        if call.key.kind == "essay":
            self._last_steps[answer] = call.key
        self._attempts.setdefault(call.key, []).append(call)
        if call.error is None:
            self._note_reply(call)
        # A rate limit (429) is taken to be the account's own, unless the call says that the host was busy.
        if call.was_busy or (
            call.error and call.error.kind in ("timeout", "busy") and call.error.status != 429
        ):
            self.kept_waiting.add(call.model)
        self._count_shape(call)
        self._count_length(call)

    def _start_again(self, last: Key) -> None:
        """Sets a conversation's steps aside. They stay in the journal, and on the bill."""
        for step in range(last.step + 1):
            self._attempts.pop(last.job.key(step), None)
        self.begun.discard(last.job)
        self.restarts[last.job] += 1

    def _note_reply(self, call: Call) -> None:
        self.begun.add(call.key.job)
        if call.host:
            self.hosts.setdefault(call.model, Counter())[call.host] += 1
        if call.phase == "grading":
            self.reviewed.add(call.key.question)
        if not call.is_from_file:
            self.answered.add(call.model)
            if not call.cached:
                self.reached.add(call.model)

    def _count_length(self, call: Call) -> None:
        is_result = call.turn is not None and call.turn.role == "tool"
        if (call.output_tokens or is_result) and not call.supplied and (call.error is None or call.cut_off):
            seen = self._lengths.setdefault((call.model, call.key.kind, call.key.step > 0), Lengths())
            if call.cost_source == "billed" and call.input_tokens:
                self.bills.setdefault(call.model, []).append(call)
            seen.count += 1
            seen.tokens += call.output_tokens or 0
            seen.longest = max(seen.longest, call.output_tokens or 0)
            seen.text_bytes += len(call.message.text.encode())

    def amend(self, call: Call) -> None:
        """Replaces an attempt with a copy that says more about it."""
        attempts = self._attempts[call.key]
        attempts[:] = [call if other.number == call.number else other for other in attempts]
        self._count_shape(call)

    def _count_shape(self, last: Call) -> None:
        if last.turn and not (last.continues or last.unread or last.error):
            own = [c for c in self.replies(last.key.at(0)) if c.turn and c.turn.role == "assistant"]
            self.shape.sessions += last.turn.session + 1
            self.shape.turns += max(1, sum(not call.tool_calls for call in own))
            self.shape.steps += len(own)

    def lengths(self, model: str, key: Key) -> Lengths | None:
        """Returns the lengths so far. A job's later steps are counted apart from its first, which may be far longer."""
        return self._lengths.get((model, key.kind, key.step > 0))

    def longest(self, model: str) -> int:
        """Returns the most tokens that any of the model's replies took, apart from its verification."""
        seen = (row for (name, kind, _), row in self._lengths.items() if name == model and kind != "verify")
        return max((lengths.longest for lengths in seen), default=0)

    def usual_host(self, model: str) -> str | None:
        """Returns the host that has given most of the model's replies, and of several such the first."""
        return self.hosts[model].most_common(1)[0][0] if model in self.hosts else None

    def attempts(self, key: Key) -> Sequence[Call]:
        return self._attempts.get(key, ())

    def reply(self, key: Key) -> Call | None:
        """Returns the newest attempt that succeeded."""
        for call in reversed(self._attempts.get(key, ())):
            if call.error is None:
                return call
        return None

    def replies(self, first_step: Key) -> tuple[Call, ...]:
        """Returns the reply to each step of a job, as far as it has come."""
        found: list[Call] = []
        key = first_step
        while reply := self.reply(key):
            found.append(reply)
            key = key.at(len(found))
        return tuple(found)

    def graded(self, review: Key) -> Call | None:
        """Returns the reply that holds a review's grade: the first, or the one to a second ask."""
        return next((call for call in self.replies(review) if call.letter), None)

    def check_key(self, answer: Call) -> Key:
        """Returns the key of an answer's check, given the answer's last reply."""
        return check_job(answer.key.question, answer.key.author).key(essay=answer.text_hash)

    def check_result(self, answer: Call) -> CheckResult | None:
        check = self.reply(self.check_key(answer))
        return check.assessment if check and isinstance(check.assessment, CheckResult) else None

    def stands(self, key: Key) -> bool:
        """Tells whether there is a reply that no larger token limit will replace."""
        reply = self.reply(key)
        if reply is None or not reply.cut_off or reply.had_most_room:
            return reply is not None
        failure = self.failure(key)
        return failure is not None and failure.kind in _LASTING_FAILURES

    def failure(self, key: Key) -> Failure | None:
        """Returns why the newest attempt failed, if it did."""
        attempts = self.attempts(key)
        return attempts[-1].error if attempts else None
