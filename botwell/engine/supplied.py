"""Answers that the user brings, from a file or an earlier run, as contestants and lines of the journal."""

from collections import defaultdict
from collections.abc import Container, Hashable, Sequence
from dataclasses import replace

from botwell.engine.option_values import AnswersSource
from botwell.engine.questions import reading_of
from botwell.engine.spec import RunSpec
from botwell.engine.stored import open_run
from botwell.errors import InputError
from botwell.jobs.kinds.answer import assess_answer
from botwell.record import (
    CHECKS_MODEL,
    Call,
    Contestant,
    Domain,
    Failure,
    Key,
    Model,
    Question,
    Run,
    Settings,
    check_job,
)
from botwell.record.ledger import Ledger
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import counted, listed

_Place = tuple[str, str]  # a question and an author
_Replies = tuple[Call, ...]
# A contestant, the model to blind its answers as, and the replies of each of its answers to a question.
_Entrant = tuple[Contestant, Model, dict[str, list[_Replies]]]
_NO_KEY = Key("essay", "")


def supplied_answers(
    spec: RunSpec, domains: Sequence[Domain], settings: Settings, reporter: ProgressReporter
) -> tuple[tuple[Contestant, ...], tuple[Call, ...]]:
    """Answers to questions that are not asked yet are kept too, for a race or a resume.

    Where a source has fewer answers to a question than the run has repeats, they take turns.
    """
    questions = [question for domain in domains for question in domain.all_questions]
    contestants, calls = [], list[Call]()
    for source in spec.answers:
        if source.is_run:
            entrants = _from_run(source, questions, reporter)
        else:
            entrants = _from_file(source, questions, spec, reporter)
        for contestant, writer, answers in entrants:
            contestants.append(contestant)
            lacking = Call(_NO_KEY, error=Failure("rejected", f"{contestant.file} does not have it"))
            for question in (copy for original in questions for copy in original.repeated(settings.repeat)):
                given = answers.get(question.copy_of or question.id, [(lacking,)])
                replies = given[question.repeat % len(given)]
                if (check := replies[-1]).key.kind == "check":
                    replies = replies[:-1]
                    calls.append(
                        replace(check, key=check_job(question.id, contestant.name).key(0, check.key.essay))
                    )
                if not replies[-1].error:
                    final = assess_answer(replies, settings, contestant, question, writer)
                    replies = (*replies[:-1], replace(replies[-1], assessment=final))
                for step, call in enumerate(replies):
                    key = contestant.answer_job(question.id).key(step)
                    calls.append(replace(call, key=key, phase="answer", supplied=True))
    return tuple(contestants), numbered(calls)


def _from_file(
    source: AnswersSource, questions: list[Question], spec: RunSpec, reporter: ProgressReporter
) -> list[_Entrant]:
    from botwell.datasets.answers import read_answers  # slow to load

    file = read_answers(source.path, source.name, questions, source.rows, **reading_of(spec, source))
    live = {question.id for question in questions if question.simulated_user or question.later_turns}
    if wrong := [answer.question for answer in file.answers if answer.question in live]:
        raise InputError(
            f"{source.path} has a single reply to {listed(dict.fromkeys(wrong))}, which must be held as a live "
            "conversation. Give the app itself with --app."
        )
    reporter.say(file.description)
    for warning in file.warnings:
        reporter.warn(warning)
    by_author: dict[str, dict[str, list[_Replies]]] = defaultdict(dict)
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
        by_author[answer.author][answer.question] = [(call,)]
    return [
        (Contestant(name, file=source.path.name), Model(name), answers) for name, answers in by_author.items()
    ]


def _from_run(source: AnswersSource, questions: list[Question], reporter: ProgressReporter) -> list[_Entrant]:
    run = open_run(source.path)
    models = {model.name: model for model in run.setup.models}
    asked = {question.id: question for domain in run.setup.domains for question in domain.originals}
    ids = earlier_ids(asked, questions)
    marking = {question.id: (question.check, question.row) for question in questions}
    same_check = {then for now, then in ids.items() if marking[now] == (asked[then].check, asked[then].row)}
    outcomes, passes = _outcomes(run, same_check if CHECKS_MODEL.name in run.setup.digests else ())
    entrants = []
    # Last night's run holds the night before's answers too, and those are not wanted.
    for before in (contestant for contestant in run.setup.contestants if not contestant.written_by):
        found = {now: outcomes.get((then, before.name)) for now, then in ids.items()}
        answers = {question: replies for question, replies in found.items() if replies}
        label = source.name or "before"
        contestant = Contestant(
            f"{before.name} ({label})",
            system=before.system,
            file=source.path.resolve().name,
            written_by=before.writer,
            parent=before.name,
            label=label,
            digests=run.setup.digests,
            passed=tuple(now for now, then in ids.items() if (then, before.name) in passes),
        )
        if answers:
            entrants.append((contestant, models.get(before.writer) or Model(before.name), answers))
    if not entrants:
        raise InputError(
            f"{source.path} has no answer to any of these questions. Use the same prompts as that run, "
            "or give both runs' prompts an 'id' column of names."
        )
    names = listed(contestant.name for contestant, _, _ in entrants)
    reporter.say(f"{source.path}: answers to {counted(len(ids), 'question')}, as {names}.")
    if new := [question.id for question in questions if question.id not in ids]:
        reporter.warn(f"{source.path} did not ask {counted(len(new), 'question')}: {listed(new)}.")
    then = {now: asked[earlier].content for now, earlier in ids.items()}
    if changed := [q.id for q in questions if then.get(q.id) and then[q.id] != q.as_approved.content]:
        reporter.warn(
            f"{source.path} had another prompt under the same id for {listed(changed)}. "
            "Its answers are graded against today's prompts."
        )
    return entrants


def earlier_ids(
    asked: dict[str, Question], questions: list[Question], *, by_place: bool = False
) -> dict[str, str]:
    """Finds each question's id in the earlier run: by its text, else by an id that is no mere position.

    A question with both a new text and a new reference is a new question.
    """
    by_text: dict[Hashable, list[str]] = defaultdict(list)
    for question in asked.values():
        by_text[question.content].append(question.id)
    found = {}
    for question in questions:
        if question.content and (same := by_text[question.as_approved.content]):
            found[question.id] = same.pop(same.index(question.id) if question.id in same else 0)
    free = asked.keys() - found.values()
    named = (q for q in questions if q.id in free and (by_place or not q.id.isdecimal()))
    return {
        q.id: q.id for q in named if not asked[q.id].content or asked[q.id].reference == q.reference
    } | found


def _outcomes(run: Run, with_checks: Container[str]) -> tuple[dict[_Place, list[_Replies]], set[_Place]]:
    """Returns each answer that stood, or the failure that counted as one, and the places where an answer passed.

    For the questions in `with_checks` its check's result follows it, since the state that was checked is gone.
    """
    from botwell.analysis.collect import collect  # slow to load

    originals = {question.id: question.copy_of or question.id for question in run.setup.questions}
    outcomes: dict[_Place, list[_Replies]] = defaultdict(list)
    passes = set()
    ledger = Ledger(run.calls)
    for answer in collect(run, run.setup.domains).answers:
        place = originals[answer.question], answer.author
        if answer.failure:
            outcomes[place].append(
                (Call(_NO_KEY, error=replace(answer.failure, final=False), had_most_room=True),)
            )
        elif answer.call and not answer.why_missing:
            checks = ledger.replies(ledger.check_key(answer.replies[-1])) if place[0] in with_checks else ()
            outcomes[place].append(tuple(map(handed_over, (*answer.replies, *checks))))
            if not answer.auto_fail:
                passes.add(place)
    return outcomes, passes


def handed_over(call: Call) -> Call:
    """It keeps its cost and latency, but is on no bill of the new run, and is never bought again."""
    return replace(
        call,
        supplied=True,
        cached=False,
        sent_at=None,
        worst_case=None,
        stored=None,
        had_most_room=call.cut_off,
    )


def numbered(calls: Sequence[Call]) -> tuple[Call, ...]:
    return tuple(replace(call, number=number) for number, call in enumerate(calls, 1))
