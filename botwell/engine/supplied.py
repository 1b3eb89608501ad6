"""Answers that the user brings, from a file or an earlier run, as contestants and lines of the journal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from botwell.engine.option_values import AnswersSource
from botwell.engine.questions import reading_of
from botwell.engine.spec import RunSpec
from botwell.engine.stored import open_run
from botwell.errors import InputError
from botwell.jobs.kinds.answer import assess_answer
from botwell.record import CHECKS_MODEL, Call, Contestant, Failure, Key, Model, Question, Settings, Setup
from botwell.record.ledger import Ledger
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import counted, grouped, listed

if TYPE_CHECKING:
    from botwell.analysis.collect import Answer

_NO_KEY = Key("essay", "")


@dataclass
class _Supplier:
    """Holds a contestant whose answers are already there."""

    contestant: Contestant
    writer: Model  # Its answers are blinded as this model's.
    # This maps a question to its answers. Each is a list of replies, which may end with the result of its check.
    answers: dict[str, list[list[Call]]] = field(default_factory=dict)

    def calls(self, question: Question, settings: Settings) -> Iterator[Call]:
        """Yields its answer to a question. With fewer answers than the run has repeats, they are used in turn."""
        lacking = Call(_NO_KEY, error=Failure("rejected", f"{self.contestant.file} does not have it"))
        given = self.answers.get(question.original_id, [[lacking]])
        replies = list(given[question.repeat % len(given)])
        if replies[-1].key.kind == "check":
            check = replies.pop()
            yield replace(check, key=replace(check.key, question=question.id, author=self.contestant.name))
        if not replies[-1].error:
            final = assess_answer(replies, settings, self.contestant, question, self.writer)
            replies[-1] = replace(replies[-1], assessment=final)
        for step, call in enumerate(replies):
            key = self.contestant.answer_job(question.id).key(step)
            yield replace(call, key=key, phase="answer", supplied=True)


def supplied_answers(
    spec: RunSpec, setup: Setup, reporter: ProgressReporter
) -> tuple[tuple[Contestant, ...], tuple[Call, ...]]:
    """Returns the contestants of --answers and their calls. Spare questions get theirs too, for a race or a resume."""
    suppliers: list[_Supplier] = []
    for source in spec.answers:
        read = _from_run if source.is_run else _from_file
        suppliers += read(source, setup.questions, spec, reporter)
    questions = [copy for question in setup.questions for copy in question.repeated(setup.settings.repeat)]
    calls = (call for supplier in suppliers for q in questions for call in supplier.calls(q, setup.settings))
    return tuple(supplier.contestant for supplier in suppliers), tuple(calls)


def _from_file(
    source: AnswersSource, questions: list[Question], spec: RunSpec, reporter: ProgressReporter
) -> list[_Supplier]:
    from botwell.datasets.answers import read_answers  # It is slow to load.

    file = read_answers(source.path, source.name, questions, source.rows, **reading_of(spec, source))
    live = {question.id for question in questions if question.simulated_user or question.later_turns}
    if wrong := live.intersection(answer.question for answer in file.answers):
        raise InputError(
            f"{source.path} has a single reply to {listed(sorted(wrong))}, which must be held as a live "
            "conversation. Give the app itself with --app."
        )
    reporter.say(file.description)
    for warning in file.warnings:
        reporter.warn(warning)
    authors = (answer.author for answer in file.answers)
    suppliers = {name: _Supplier(Contestant(name, file=source.path.name), Model(name)) for name in authors}
    for answer in file.answers:
        call = Call(
            _NO_KEY,
            text=answer.text,
            tool_calls=answer.tool_calls,
            contexts=answer.contexts,
            latency=answer.latency,
            cost=answer.cost,
            cost_source="unknown" if answer.cost is None else "billed",
        )
        suppliers[answer.author].answers[answer.question] = [[call]]
    return list(suppliers.values())


def _from_run(
    source: AnswersSource, questions: list[Question], spec: RunSpec, reporter: ProgressReporter
) -> list[_Supplier]:
    """Returns the earlier run's own contestants, without those that it took from a run before it."""
    from botwell.analysis.collect import collect  # It is slow to load.

    run, label = open_run(source.path), source.name or "before"
    old, ledger = run.setup, Ledger(run.calls)
    asked = {question.id: question for domain in old.domains for question in domain.originals}
    ids = earlier_ids(asked, questions)
    pairs = [(question, asked[ids[question.id]]) for question in questions if question.id in ids]
    originals = {question.id: question.original_id for question in old.questions}
    whole = (a for a in collect(run, old.domains).answers if a.failure or (a.call and not a.why_missing))
    answers = grouped(((originals[answer.question], answer.author), answer) for answer in whole)

    def carried(answer: "Answer", now: Question, then: Question) -> list[Call]:
        """Where a check function is the same, its result carries over too, since the state that it saw is gone."""
        calls = replies_of(answer)
        is_same = CHECKS_MODEL.name in old.digests and (now.check, now.row) == (then.check, then.row)
        if is_same and not answer.failure:
            calls += map(carried_over, ledger.replies(ledger.check_key(answer.replies[-1])))
        return calls

    suppliers = []
    for before in (contestant for contestant in old.contestants if not contestant.written_by):
        own = [(now, then, given) for now, then in pairs if (given := answers.get((then.id, before.name)))]
        contestant = Contestant(
            f"{before.name} ({label})",
            system=before.system,
            file=source.path.resolve().name,
            written_by=before.writer,
            parent=before.name,
            label=label,
            digests=old.digests,
            passed=tuple(now.id for now, _, given in own if not all(answer.auto_fail for answer in given)),
        )
        if own:
            replies = {now.id: [carried(answer, now, then) for answer in given] for now, then, given in own}
            writer = old.models_by_name.get(before.writer) or Model(before.name)
            suppliers.append(_Supplier(contestant, writer, replies))
    if not suppliers:
        raise InputError(
            f"{source.path} has no answer to any of these questions. Use the same prompts as that run, "
            "or give both runs' prompts an 'id' column of names."
        )
    names = listed(supplier.contestant.name for supplier in suppliers)
    reporter.say(
        f"{source.path}: answers to {len(ids):,} of {counted(len(questions), 'question')}, as {names}."
    )
    if changed := [now.id for now, then in pairs if then.content not in (None, now.as_approved.content)]:
        reporter.warn(
            f"{source.path} had another prompt under the same id for {listed(changed)}. "
            "Its answers are graded against today's prompts."
        )
    return suppliers


def earlier_ids(
    asked: Mapping[str, Question], questions: Sequence[Question], *, by_place: bool = False
) -> dict[str, str]:
    """Finds each question's id in the earlier run: by its text, or else by its id, unless that is a row number.

    A question with both a new text and a new reference is a new question.
    """
    by_text = grouped((question.content, question.id) for question in asked.values())
    found = {}
    for question in questions:
        if question.content and (same := by_text.get(question.as_approved.content)):
            found[question.id] = same.pop(same.index(question.id) if question.id in same else 0)
    free = asked.keys() - found.values()
    named = (q for q in questions if q.id in free and (by_place or not q.id.isdecimal()))
    by_id = {q.id: q.id for q in named if not asked[q.id].content or asked[q.id].reference == q.reference}
    return by_id | found


def replies_of(answer: "Answer") -> list[Call]:
    """Returns a stored answer's replies for a new run. One that failed or is missing stays so, and is never bought."""
    if not (answer.failure or answer.why_missing):
        return list(map(carried_over, answer.replies))
    failure = answer.failure or Failure("rejected", f"the first run lacks it: {answer.why_missing}")
    return [
        Call(_NO_KEY, error=replace(failure, final=False), phase="answer", supplied=True, had_most_room=True)
    ]


def carried_over(call: Call) -> Call:
    """Returns a copy that keeps its cost and latency, but is on no bill of the new run."""
    return replace(
        call,
        supplied=True,
        cached=False,
        sent_at=None,
        worst_case=None,
        stored=None,
        had_most_room=call.cut_off,
    )
