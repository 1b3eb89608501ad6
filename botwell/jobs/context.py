"""Looks up what a job's script needs to know about its run."""

from collections import Counter
from collections.abc import Hashable
from functools import cached_property

from botwell.grading.transcripts import are_alike, quoted
from botwell.models import prices
from botwell.ordering import in_turn
from botwell.record import CHECKS_MODEL, Call, Job, Question, Setup, Tool
from botwell.record.ledger import Ledger

_VARIANTS = """\
Whoever answered may have been given any one of the versions of its instructions below, and you are not told which. A \
fact or a policy that any version states is not invented. Do not reward or excuse an answer for following one version \
rather than another: judge how well it serves the person who asked."""


class Context:
    def __init__(self, setup: Setup, ledger: Ledger) -> None:
        self.setup = setup
        self.ledger = ledger
        self.models = {**setup.models_by_name, CHECKS_MODEL.name: CHECKS_MODEL}
        self.contestants = setup.contestants_by_name
        # Domains take turns, so that a run which stops early has some of each.
        self.questions = {
            question.id: question for question in in_turn(domain.questions for domain in setup.domains)
        }
        self.domains = {question.id: domain for domain in setup.domains for question in domain.questions}
        self.has_earlier_answers = any(contestant.written_by for contestant in setup.contestants)

    @cached_property
    def notes_jobs(self) -> dict[str, Job]:
        """Maps each question to the job that writes its notes, which its repeats share."""
        jobs = {job.question: job for job in self.setup.jobs_of("notes")}
        return jobs | {
            copy.id: jobs[copy.copy_of] for copy in self.questions.values() if copy.copy_of in jobs
        }

    @cached_property
    def review_counts(self) -> Counter[tuple[str, str]]:
        """Counts the reviews by question and grader."""
        return Counter((job.question, job.model) for job in self.setup.jobs_of("review"))

    @cached_property
    def brief(self) -> str:
        """Tells graders what contestants were told beside the questions, but not who was told which."""
        role = self.setup.settings.role
        # A rewritten prompt is never shown, or it could change the test that it must pass.
        told = self.setup.contestants[:1] if self.setup.search else self.setup.contestants
        # They are sorted by their text, so that their order gives nothing away.
        first, *others = sorted({contestant.system or "" for contestant in told} or [""])
        common = "\n\n".join(filter(None, [role, "" if others else first]))
        parts = [common and f"Whoever answered was first told this:\n\n{quoted(common)}"]
        if others:
            parts.append(_VARIANTS)
            parts += [f"One version:\n{quoted(text)}" for text in (first, *others) if text]
            parts.append("" if first else "It may also have been given none of these.")
        return "\n\n".join(filter(None, parts))

    def tools(self, question: Question) -> tuple[Tool, ...]:
        return self.running_tools(question) or question.tools

    def running_tools(self, question: Question) -> tuple[Tool, ...]:
        """Returns the user's functions, except for the probe of empathy."""
        domain = self.domains.get(question.id)
        return () if domain and domain.empathy_only else self.setup.settings.tools

    def is_live(self, question: Question) -> bool:
        """Tells whether an answer to the question is a conversation of its own."""
        return bool(self.running_tools(question) or question.later_turns or question.simulated_user)

    def has_common_opening(self, question: Question) -> bool:
        """Tells whether another question has the same tools and system message."""
        return self._openings[_opening(question)] > 1

    @cached_property
    def _openings(self) -> Counter[Hashable]:
        return Counter(map(_opening, self.setup.questions))

    def answer_job(self, question: str, author: str) -> Job:
        return self.contestants[author].answer_job(question)

    def answer_replies(self, question: str, author: str) -> tuple[Call, ...]:
        return self.ledger.replies(self.answer_job(question, author).key())

    def answer(self, question: str, author: str) -> Call | None:
        """Returns the last reply of an answer so far."""
        replies = self.answer_replies(question, author)
        return replies[-1] if replies else None

    def is_auto_fail(self, question: str, author: str) -> bool:
        """Tells whether the answer has ended with no reply, by its author's own doing."""
        steps = len(self.answer_replies(question, author))
        attempts = self.ledger.attempts(self.answer_job(question, author).key(steps))
        return bool(attempts) and attempts[-1].fails_answer

    def needs_no_review(self, answer: Call) -> bool:
        """Tells whether a finished answer is an F by rule."""
        final, check = answer.final_answer, self.ledger.check_result(answer)
        return bool(final and (final.is_empty or final.tool_fault)) or bool(check and not check.passed)

    def is_unchanged(self, question: str, author: str) -> bool:
        """Tells whether the earlier run's answer and today's are alike, and so tie without a review."""
        pairs = (pair for pair in self.setup.may_tie.items() if author in pair)
        answers = ([self.answer_replies(question, name) for name in pair] for pair in pairs)
        return any(
            are_alike(old, new) and self.needs_no_review(old[-1]) == self.needs_no_review(new[-1])
            for old, new in answers
        )

    def preferred_host(self, model: str) -> str | None:
        """Returns the host of the model's answers in the earlier run, or else its usual host in this one."""
        return self._earlier_hosts.get(model) or self.ledger.usual_host(model)

    @cached_property
    def _earlier_hosts(self) -> dict[str, str]:
        hosts = ((old.written_by, self.ledger.usual_host(old.name)) for old in self.setup.contestants)
        return {writer: host for writer, host in hosts if writer and host}

    @cached_property
    def markups(self) -> dict[str, float]:
        return {
            name: prices.markup(model, self.ledger.bills.get(name, ())) for name, model in self.models.items()
        }

    # Copies of a question, a model or a contestant are separate samples, and are numbered for the cache.

    @cached_property
    def question_copy(self) -> dict[str, int]:
        return _copy_numbers({id_: hash(question.content) for id_, question in self.questions.items()})

    @cached_property
    def model_copy(self) -> dict[str, int]:
        return _copy_numbers(
            {
                model.name: (model.server, model.model_id, model.params | model.grading_params)
                for model in self.setup.models
            }
        )

    @cached_property
    def contestant_copy(self) -> dict[str, int]:
        sources: dict[str, object] = {name: name for name in self.contestants}
        for name, author in self.contestants.items():
            if model := self.models.get(author.model or ""):
                params = model.params | author.params
                sources[name] = model.server, model.model_id, params, author.system, author.effort
        return _copy_numbers(sources)


def _opening(question: Question) -> Hashable:
    return question.tools, tuple(message for message in question.messages[:1] if message.role == "system")


def _copy_numbers(things: dict[str, object]) -> dict[str, int]:
    """Gives 1 to the first of its kind, 2 to its first copy, and so on."""
    seen: Counter[str] = Counter()
    numbers = {}
    for name, thing in things.items():
        seen[repr(thing)] += 1
        numbers[name] = seen[repr(thing)]
    return numbers
