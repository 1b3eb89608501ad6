"""Lists the work of a run. What is left to do is the plan minus the ledger, in which an error is not done."""

from itertools import chain, zip_longest

from botwell.jobs import tokens
from botwell.jobs.context import Context
from botwell.jobs.kinds import KINDS
from botwell.jobs.kinds.base import Script, Step
from botwell.ordering import across_clusters
from botwell.providers.base import Request, ended_by_server
from botwell.record import APP, CHECKS, Call, Job, Key, Setup, check_job
from botwell.record.ledger import Ledger
from botwell.wording import grouped

# When money is short, every question gets this many graders an answer before any gets more.
_FIRST_GRADERS = 3
_BEFORE_ANSWERS = ("opening", "notes")
_MOST_PLAYBACKS = 2_048  # Each holds a prompt, and one that is dropped is only played again.


class _Playback:
    """Holds a job's script, paused at a step. That step is None once the script has ended."""

    def __init__(self, job: Job, script: Script) -> None:
        self.job, self._script = job, script
        self.number = 0
        self.step = next(script, None)

    def send(self, reply: Call) -> None:
        self.number += 1
        try:
            self.step = self._script.send(reply)
        except StopIteration:
            self.step = None


class Plan(Context):
    def __init__(self, setup: Setup, ledger: Ledger) -> None:
        super().__init__(setup, ledger)
        self._done: set[Job] = set()
        # Jobs under way go on from where they stand, or a conversation would cost the square of its steps.
        self._playbacks: dict[Job, _Playback] = {}

    def stages(self) -> list[list[Job]]:
        """Lists all jobs in an order such that stopping after any stage leaves a balanced result."""
        setup = self.setup
        first: list[list[Job]] = []
        later: dict[int, list[list[Job]]] = {}
        leading = grouped((job.question, job) for job in setup.jobs if job.kind in _BEFORE_ANSWERS)
        called = [author for author in setup.contestants if author.model]
        for question in across_clusters(self.questions.values()):
            panels = setup.assignments.get(question.id, {})
            answers = [author.answer_job(question.id) for author in called if author.name in panels]
            checks = [check_job(question.id, author) for author in panels if question.check]
            first.append([*leading.get(question.id, ()), *answers, *checks])
            reviews = (
                [Job("review", name, question.id, author) for name in panels[author]] for author in panels
            )
            for turn, jobs in enumerate(zip_longest(*reviews)):
                stages = first if turn < _FIRST_GRADERS else later.setdefault(turn, [])
                stages.append(list(filter(None, jobs)))
        others = [job for job in setup.jobs if job.kind not in (*_BEFORE_ANSWERS, "essay", "review", "audit")]
        return [*first, *chain(*later.values()), others, setup.jobs_of("audit")]

    def needs_verifying(self, model: str) -> bool:
        is_wanted = self.setup.settings.verify and not self.models[model].is_code
        return is_wanted and model not in self.ledger.reached

    def awaited(self, job: Job) -> list[Job]:
        """Lists the unfinished jobs that this one must wait for."""
        return [other for other in KINDS[job.kind].waits_for(self, job) if not self.is_done(other)]

    def is_done(self, job: Job) -> bool:
        """Tells whether a job has replies, and none of its steps is left to take or to take again."""
        if job in self._done:
            return True
        if job not in self.ledger.begun:
            return False
        playback = self._playbacks.get(job) or self._start(job)
        if self._play(playback) or playback.step:
            return False
        self._done.add(job)
        return True

    def next_request(self, job: Job) -> Request | None:
        """Returns the call to make now for a job that awaits no other, or None where no call would help."""
        playback = self._playbacks.pop(job, None) or self._start(job)
        if request := self._play(playback):
            self._keep(playback)
        return request

    def start_again(self, job: Job) -> None:
        self._playbacks.pop(job, None)
        self._done.discard(job)

    def requests(self, job: Job) -> list[Request]:
        """Lists all that a job may yet send, by playing its script on with empty replies."""
        playback, requests = self._start(job), []
        while request := self._play(playback):
            requests.append(request)
            playback.send(Call(request.key, turn=request.turn))
        return requests

    def request(self, key: Key, step: Step, max_tokens: int = 0) -> Request:
        """Makes a step into a request, with all that the run's settings add."""
        kind, model, settings = KINDS[key.kind], self.models[step.model], self.setup.settings
        seed = {} if settings.seed is None else {"seed": settings.seed}
        params = seed | model.params | step.params
        if isinstance(params.get("seed"), int) and key.question in self.setup.copies:
            params["seed"] += self.questions[key.question].repeat  # One seed would give one answer each time.
        return Request(
            key,
            model,
            step.messages,
            max_tokens,
            settings.timeout,
            params,
            step.tools,
            step.tool_choice,
            step.output_schema,
            step.effort,
            step.question,
            needs_text=kind.needs_text,
            wants_grade=kind.wants_grade,
            capped=settings.budget is not None,
            privacy=self.setup.privacy,
            host=self.preferred_host(model.name),
            usual_tokens=step.tokens or kind.tokens,
            times=step.times,
            turn=step.turn,
            shared_until=step.shared_until,
            stream=settings.stream and step.is_timed,
        )

    def as_saved(self, request: Request, call: Call) -> Call:
        """Returns what a provider or the cache gave, as the journal first holds it."""
        is_largest = call.cut_off and (
            ended_by_server(request, call)
            or request.max_tokens >= tokens.standard_limits(request, self.setup.settings)[-1]
        )
        return call.changed(
            key=request.key,
            other_model=request.other_model,
            phase=KINDS[request.key.kind].phase,
            turn=request.turn,
            supplied=request.model.server in (APP, CHECKS),
            had_most_room=is_largest,
            assessment=call.assessment or (None if call.error else "unread"),
        )

    def assessed(self, reply: Call) -> Call:
        """Returns an unread reply with its assessment."""
        if reply.turn and self._has_next_step(reply):
            return reply.changed(assessment="continues")
        return reply.changed(assessment=KINDS[reply.key.kind].assess(self, reply.key.job, reply))

    def _has_next_step(self, reply: Call) -> bool:
        job = reply.key.job
        playback = self._playbacks.pop(job, None)
        if playback is None or playback.number != reply.key.step:
            playback = self._start(job)
            for earlier in self.ledger.replies(job.key())[: reply.key.step]:
                playback.send(earlier)
        playback.send(reply)
        if playback.step and not reply.cut_off:  # A reply that was cut off may yet be replaced.
            self._keep(playback)
        return playback.step is not None

    def _start(self, job: Job) -> _Playback:
        return _Playback(job, KINDS[job.kind].script(self, job))

    def _keep(self, playback: _Playback) -> None:
        self._playbacks[playback.job] = playback
        if len(self._playbacks) > _MOST_PLAYBACKS:
            del self._playbacks[next(iter(self._playbacks))]

    def _play(self, playback: _Playback) -> Request | None:
        """Gives a script the ledger's replies, and returns the request of the first step that needs a call."""
        while step := playback.step:
            key = playback.job.key(playback.number, step.answer_hash)
            if request := self._request_due(key, step):
                return request
            reply = self.ledger.reply(key)
            if reply is None or reply.unread:
                break
            playback.send(reply)
        return None

    def _request_due(self, key: Key, step: Step) -> Request | None:
        if self.ledger.attempts(key) and self._needs_no_call(key):
            return None
        request = self.request(key, step)
        limit = tokens.next_limit(request, self.setup.settings, self.ledger)
        if limit is None:
            return None
        return request.limited(limit, tokens.unbounded_tokens(request, self.setup.settings, self.ledger))

    def _needs_no_call(self, key: Key) -> bool:
        if self.ledger.stands(key) or (self.ledger.reply(key) and not KINDS[key.kind].needs_text):
            return True
        if (failure := self.ledger.failure(key)) and failure.is_the_answer:
            return True
        return any(call.is_from_file for call in self.ledger.attempts(key))
