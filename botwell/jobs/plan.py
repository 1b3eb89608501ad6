"""The work of a run. What is left to do is the plan minus the ledger, in which an error is not done."""

from collections import Counter
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from botwell.jobs import token_limits
from botwell.jobs.kinds import KINDS
from botwell.jobs.kinds.base import Job, Messages
from botwell.jobs.kinds.damage import DAMAGES
from botwell.ordering import in_turn
from botwell.providers.base import Request, ended_by_server
from botwell.record import Call, Key, Setup
from botwell.record.ledger import Ledger

# When money is short, every question gets this many graders an answer before any gets more.
_FIRST_GRADERS = 3


class Plan:
    def __init__(self, setup: Setup, ledger: Ledger) -> None:
        self.setup = setup
        self.ledger = ledger
        self.models = {model.name: model for model in setup.models}
        self.contestants = {contestant.name: contestant for contestant in setup.contestants}
        # Domains take turns, so that a run which stops early has some of each.
        self.questions = {q.id: q for q in in_turn(domain.questions for domain in setup.domains)}
        self.domains = {question.id: domain for domain in setup.domains for question in domain.questions}
        self.has_earlier_answers = any(contestant.written_by for contestant in setup.contestants)
        # Twin models and repeated questions are separate samples, and are numbered for the cache.
        self.question_copy = _copy_numbers(
            {id_: question.messages for id_, question in self.questions.items()}
        )
        self.model_copy = _copy_numbers(
            {m.name: (m.server, m.model_id, m.params | m.grading_params) for m in setup.models}
        )
        self.contestant_copy = _copy_numbers({name: self._source(name) for name in self.contestants})
        self._done: set[Job] = set()
        self._answers: dict[Job, Call] = {}

    def stages(self) -> list[list[Job]]:
        """All jobs, in an order such that stopping after any stage leaves a balanced result."""
        setup = self.setup
        first: list[list[Job]] = []
        later: dict[int, list[list[Job]]] = {}
        for question in self.questions:
            panels = setup.assignments.get(question, {})
            first.append([c.answer_key(question) for c in setup.contestants if c.model and c.name in panels])
            reviews = (
                [Job("review", name, question, author) for name in panels[author]] for author in panels
            )
            for turn, jobs in enumerate(zip_longest(*reviews)):
                stages = first if turn < _FIRST_GRADERS else later.setdefault(turn, [])
                stages.append([job for job in jobs if job])
        audits = [
            Job("audit", grader, question, author, damage=damage)
            for damage in DAMAGES
            for grader, answers in setup.audits.items()
            for question, author in answers
        ]
        return [
            *first,
            *(stage for stages in later.values() for stage in stages),
            [*setup.other_jobs],
            audits,
        ]

    def needs_verifying(self, model: str) -> bool:
        return self.setup.settings.verify and model not in self.ledger.reached

    def answer_job(self, about: Job) -> Job:
        return self.contestants[about.author].answer_key(about.question)

    def answer(self, job: Job) -> Call | None:
        """The answer that stands, as graders are to see it."""
        if job not in self._answers and self.is_done(job) and (reply := self.ledger.reply(job)):
            # Format 1 did not store that copy.
            self._answers[job] = KINDS[job.kind].read(self, job, reply) if reply.blinded is None else reply
        return self._answers.get(job)

    def awaited(self, job: Job) -> list[Job]:
        return [other for other in KINDS[job.kind].waits_for(self, job) if not self.is_done(other)]

    def is_done(self, job: Job) -> bool:
        """Whether each of a job's calls has a reply that will not be replaced."""
        if job not in self._done and not self.awaited(job):
            calls = KINDS[job.kind].calls(self, job)
            if all(
                self.ledger.reply(key) and not self._request(job, key, messages) for key, messages in calls
            ):
                self._done.add(job)
        return job in self._done

    def next_request(self, job: Job) -> Request | None:
        """The call to make now for a job that awaits no other. None where no call would help."""
        requests = (self._request(job, key, messages) for key, messages in KINDS[job.kind].calls(self, job))
        return next(filter(None, requests), None)

    def sketch(self, job: Job) -> Request:
        """A job's first request, without the replies that it has yet to wait for."""
        request = self._unlimited(job, job, KINDS[job.kind].messages(self, job))
        limits = token_limits.ladder(KINDS[job.kind], request, self.setup.settings, self.ledger, cut_at=0)
        return replace(request, max_tokens=limits[0])

    def _limits(self, job: Job, request: Request) -> list[int]:
        """The token limits that are left to try, smallest first."""
        cut_at = max(
            (call.max_tokens or 0 for call in self.ledger.attempts(request.key) if call.cut_off), default=0
        )
        return token_limits.ladder(KINDS[job.kind], request, self.setup.settings, self.ledger, cut_at)

    def read(self, job: Job, request: Request, call: Call) -> Call:
        """What a provider or the cache gave, as the journal is to hold it."""
        kind = KINDS[job.kind]
        is_largest = call.cut_off and (
            ended_by_server(request, call)
            or request.max_tokens >= token_limits.standard(kind, request, self.setup.settings)[-1]
        )
        call = replace(call, key=request.key, phase=kind.phase, had_most_room=is_largest)
        return call if call.error else kind.read(self, job, call)

    def _request(self, job: Job, key: Key, messages: Messages) -> Request | None:
        if self.ledger.stands(key) or (self.ledger.reply(key) and not KINDS[job.kind].needs_text):
            return None
        if (failure := self.ledger.failure(key)) and failure.kind == "refused":  # that is the model's answer
            return None
        request = self._unlimited(job, key, messages)
        return next((replace(request, max_tokens=limit) for limit in self._limits(job, request)), None)

    def _unlimited(self, job: Job, key: Key, messages: Messages) -> Request:
        kind, model, settings = KINDS[job.kind], self.models[job.model], self.setup.settings
        params: dict[str, Any] = {} if settings.seed is None else {"seed": settings.seed}
        capped = settings.budget is not None
        params |= model.params | kind.params(self, job)
        return Request(
            key, model, messages, 0, settings.timeout, params, kind.needs_text, kind.wants_grade, capped
        )

    def _source(self, name: str) -> object:
        contestant = self.contestants[name]
        model = self.models[contestant.model] if contestant.model else None
        return (
            (model.server, model.model_id, model.params | contestant.params, contestant.system)
            if model
            else name
        )


def _copy_numbers(things: dict[str, object]) -> dict[str, int]:
    """1 for the first of its kind, 2 for its first twin, and so on."""
    seen: Counter[int] = Counter()
    numbers = {}
    for name, thing in things.items():
        likeness = hash(repr(thing))  # prompts can be long, so no second copy of them is kept
        seen[likeness] += 1
        numbers[name] = seen[likeness]
    return numbers
