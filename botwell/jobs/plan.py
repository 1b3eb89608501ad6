"""The work of a run. What is left to do is the plan minus the ledger, in which an error is not done."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, zip_longest

from botwell.jobs import tokens
from botwell.jobs.context import Context
from botwell.jobs.kinds import KINDS
from botwell.jobs.kinds.base import Step
from botwell.ordering import across_clusters
from botwell.providers.base import Request, ended_by_server
from botwell.providers.servers import traits_of
from botwell.record import APP, Call, Job, Key, Setup
from botwell.record.ledger import Ledger
from botwell.wording import grouped

# When money is short, every question gets this many graders an answer before any gets more.
_FIRST_GRADERS = 3
_BEFORE_ANSWERS = ("opening", "notes")


class Plan(Context):
    def __init__(self, setup: Setup, ledger: Ledger) -> None:
        super().__init__(setup, ledger)
        self._done: set[Job] = set()

    def stages(self) -> list[list[Job]]:
        """All jobs that call a model, in an order such that stopping after any stage leaves a balanced result."""
        setup = self.setup
        first: list[list[Job]] = []
        later: dict[int, list[list[Job]]] = {}
        leading = grouped((job.question, job) for job in setup.jobs if job.kind in _BEFORE_ANSWERS)
        for question in (each.id for each in across_clusters(self.questions.values())):
            panels = setup.assignments.get(question, {})
            answers = [c.answer_key(question) for c in setup.contestants if c.model and c.name in panels]
            first.append([*leading.get(question, ()), *answers])
            reviews = (
                [Job("review", name, question, author) for name in panels[author]] for author in panels
            )
            for turn, jobs in enumerate(zip_longest(*reviews)):
                stages = first if turn < _FIRST_GRADERS else later.setdefault(turn, [])
                stages.append([job for job in jobs if job])
        others = [job for job in setup.jobs if job.kind not in (*_BEFORE_ANSWERS, "essay", "review", "audit")]
        return [
            *first,
            *(stage for stages in later.values() for stage in stages),
            others,
            setup.jobs_of("audit"),
        ]

    def needs_verifying(self, model: str) -> bool:
        is_wanted = self.setup.settings.verify and traits_of(self.models[model]).is_verified
        return is_wanted and model not in self.ledger.reached

    def awaited(self, job: Job) -> list[Job]:
        return [other for other in KINDS[job.kind].waits_for(self, job) if not self.is_done(other)]

    def is_done(self, job: Job) -> bool:
        """For a job that others wait for: whether each of its steps has a reply that will not be replaced."""
        if job not in self._done and self.ledger.reply(job) and not any(True for _ in self._replay(job)):
            self._done.add(job)
        return job in self._done

    def next_request(self, job: Job) -> Request | None:
        """The call to make now for a job that awaits no other. None where no call would help."""
        return next(self._replay(job), None)

    def requests(self, job: Job) -> list[Request]:
        """All that a job may yet send, without the replies that it has yet to get."""
        return list(filter(None, self._replay(job)))

    def request(self, key: Key, step: Step, max_tokens: int = 0) -> Request:
        kind, model, settings = KINDS[key.kind], self.models[step.model], self.setup.settings
        seed = {} if settings.seed is None else {"seed": settings.seed}
        return Request(
            key,
            model,
            step.messages,
            max_tokens,
            settings.timeout,
            seed | model.params | step.params,
            step.tools,
            step.tool_choice,
            step.output_schema,
            step.effort,
            needs_text=kind.needs_text,
            wants_grade=kind.wants_grade,
            capped=settings.budget is not None,
            usual_tokens=step.tokens or kind.tokens,
            times=step.times,
            turn=step.turn,
            shared_until=step.shared_until,
        )

    def as_saved(self, request: Request, call: Call) -> Call:
        """What a provider or the cache gave, as the journal first holds it."""
        key, kind = request.key, KINDS[request.key.kind]
        is_largest = call.cut_off and (
            ended_by_server(request, call)
            or request.max_tokens >= tokens.standard_limits(request, self.setup.settings)[-1]
        )
        return replace(
            call,
            key=key,
            other_model=request.other_model,
            phase=kind.phase,
            turn=request.turn,
            supplied=request.model.server == APP,
            had_most_room=is_largest,
            unread=call.error is None,
        )

    def read(self, reply: Call) -> Call:
        return KINDS[reply.key.kind].read(self, reply.key.job, replace(reply, unread=False))

    def _replay(self, job: Job) -> Iterator[Request | None]:
        """Plays the job's script on the ledger, and yields a request for each step that lacks its final reply.

        It ends with None at a step that no call would help.
        """
        script, reply = KINDS[job.kind].script(self, job), None
        for number in count():
            try:
                step = script.send(reply) if reply else next(script)
            except StopIteration:
                return
            key = job.at(number, step.answer_hash)
            reply = self.ledger.reply(key)
            if request := self._request_due(key, step):
                yield request
                reply = Call(key, turn=step.turn)
            elif reply is None or reply.unread:
                yield None
                return

    def _request_due(self, key: Key, step: Step) -> Request | None:
        if self.ledger.stands(key) or (self.ledger.reply(key) and not KINDS[key.kind].needs_text):
            return None
        if (failure := self.ledger.failure(key)) and failure.is_the_answer:
            return None
        if any(call.is_from_file for call in self.ledger.attempts(key)):
            return None
        request = self.request(key, step)
        limit = tokens.next_limit(request, self.setup.settings, self.ledger)
        if limit is None:
            return None
        return replace(
            request, max_tokens=limit, unbounded_tokens=tokens.unbounded_tokens(request, self.ledger)
        )
