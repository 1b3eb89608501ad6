"""The work of a run. What is left to do is the plan minus the ledger, in which an error is not done."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

from botwell.grading.thinking import strip_thinking
from botwell.providers.base import Request
from botwell.providers.servers import address
from botwell.record import Key, Message, Setup, answer_hash
from botwell.record.ledger import Ledger
from botwell.running import prompts
from botwell.running.blinding import blind
from botwell.running.damage import DAMAGES
from botwell.running.token_limits import token_limits

# When money is short, every question gets this many graders an essay before any gets more.
_FIRST_GRADERS = 3


@dataclass(frozen=True)
class Job:
    """One thing to obtain. It may take several calls: retries, more room, a second ask for the grade."""

    kind: str
    model: str
    question: str = ""
    author: str = ""
    damage: str = ""

    @property
    def answer(self) -> "Job | None":
        """The job that this one waits for."""
        return Job("essay", self.author, self.question) if self.author else None


class Plan:
    def __init__(self, setup: Setup, ledger: Ledger) -> None:
        self.setup = setup
        self.ledger = ledger
        self.models = {model.name: model for model in setup.models}
        # Domains take turns, so that a run which stops early has some of each.
        turns = zip_longest(*([(domain, asked) for asked in domain.questions] for domain in setup.domains))
        self._questions = {pair[1].id: pair for turn in turns for pair in turn if pair}
        self._blind_copies: dict[tuple[str, str, str], str] = {}
        self._model_copy = _copy_numbers({m.name: (m.server, m.model_id, m.params) for m in setup.models})
        self._question_copy = _copy_numbers({id_: pair[1].messages for id_, pair in self._questions.items()})

    def stages(self) -> list[list[Job]]:
        """All jobs, in an order such that stopping after any stage leaves a balanced result."""
        setup = self.setup
        first: list[list[Job]] = []
        later: dict[int, list[list[Job]]] = {}
        for question in self._questions:
            first.append([Job("essay", author, question) for author in setup.authors])
            rounds = zip_longest(
                *(
                    [Job("review", grader, question, author) for grader in graders]
                    for author, graders in setup.assignments[question].items()
                )
            )
            for number, jobs in enumerate(rounds):
                stages = first if number < _FIRST_GRADERS else later.setdefault(number, [])
                stages.append([job for job in jobs if job])
        identities = [Job("identity", author) for author in setup.authors if setup.settings.ask_identity]
        audits = [
            Job("audit", grader, question, author, damage)
            for damage in DAMAGES
            for grader, answers in setup.audits.items()
            for question, author in answers
        ]
        return [*first, *(stage for stages in later.values() for stage in stages), identities, audits]

    def needs_verifying(self, model: str) -> bool:
        return self.setup.settings.verify and model not in self.ledger.reached

    def is_final(self, answer: Job) -> bool:
        """Whether an essay has arrived, and will not be replaced by one with more room."""
        return bool(
            self.ledger.reply(Key("essay", answer.model, answer.question, answer.model))
        ) and not self.next_request(answer)

    def is_waiting(self, job: Job) -> bool:
        return job.answer is not None and not self.is_final(job.answer)

    def next_request(self, job: Job) -> Request | None:
        """The call to make now for a job that is not waiting. None where no call would help."""
        if job.answer is None:
            return self._unless_answered(
                Key(job.kind, job.model, job.question, job.model * (job.kind == "essay")), self.messages(job)
            )
        answer = self.ledger.reply(Key("essay", job.author, job.question, job.author))
        text = answer.text or "" if answer else ""
        key = Key(job.kind, job.model, job.question, job.author, answer_hash(text), job.damage)
        messages = self.messages(job, self._blind(job, key.essay, text))
        if request := self._unless_answered(key, messages):
            return request
        review = self.ledger.reply(key)
        if review is None or review.letter:
            return None
        return self._unless_answered(
            replace(key, kind="reask"), prompts.reask(messages, strip_thinking(review.text or ""))
        )

    def messages(self, job: Job, blinded: str = "") -> tuple[Message, ...]:
        if not job.question:
            return prompts.VERIFY if job.kind == "verify" else prompts.IDENTITY
        domain, question = self._questions[job.question]
        if job.kind == "essay":
            return question.messages
        return prompts.review(domain, question, DAMAGES[job.damage](blinded) if job.damage else blinded)

    def with_each_limit(self, request: Request) -> Iterator[Request]:
        """The request at each of its model's limits, from its own up."""
        for limit in token_limits(request.model, request.key.kind, request.prompt_bytes, self.setup.settings):
            if limit >= request.max_tokens:
                yield replace(request, max_tokens=limit)

    def cache_key(self, request: Request) -> str:
        key, model = request.key, request.model
        # Twin models, repeated questions and equal essays are separate samples, so they are kept apart.
        author = key.essay and (self.models[key.author].model_id, self._model_copy[key.author])
        sample = (self._model_copy[model.name], self._question_copy.get(key.question), author, key.damage)
        served = (address(model), model.model_id, model.revision)
        parts = (served, request.chat, request.params, request.max_tokens, self.setup.settings.seed)
        return hashlib.sha256(json.dumps([parts, sample], sort_keys=True).encode()).hexdigest()

    def _unless_answered(self, key: Key, messages: tuple[Message, ...]) -> Request | None:
        settings = self.setup.settings
        reply = self.ledger.reply(key)
        if reply and (not reply.cut_off or reply.had_most_room or key.kind == "verify"):
            return None
        # Where more room was refused, the cut reply stands, and is marked.
        if (
            reply
            and (failure := self.ledger.failure(key))
            and failure.kind in ("rejected", "refused", "overthought")
        ):
            return None
        too_small = max(
            (call.max_tokens or 0 for call in self.ledger.attempts(key) if call.cut_off), default=0
        )
        model = self.models[key.model]
        params = {} if settings.seed is None else {"seed": settings.seed}
        params |= (model.grading_params if key.essay else {}) | model.params
        request = Request(
            key,
            model,
            messages,
            too_small + 1,
            settings.timeout,
            params,
            key.kind != "verify",
            bool(key.essay),
        )
        return next(self.with_each_limit(request), None)

    def _blind(self, job: Job, digest: str, answer: str) -> str:
        copy = (job.author, job.question, digest)
        if copy not in self._blind_copies:
            asked = self._questions[job.question][1].text
            self._blind_copies[copy] = blind(answer, self.models[job.author], asked)
        return self._blind_copies[copy]


def _copy_numbers(things: dict[str, object]) -> dict[str, int]:
    """1 for the first of its kind, 2 for its first twin, and so on."""
    seen: Counter[str] = Counter()
    numbers = {}
    for name, thing in things.items():
        seen[repr(thing)] += 1
        numbers[name] = seen[repr(thing)]
    return numbers
