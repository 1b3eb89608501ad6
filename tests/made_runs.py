"""Records made by hand, for tests and benchmarks that need particular texts and grades."""

from dataclasses import replace

from botwell.grading import letters
from botwell.record import (
    Call,
    CheckResult,
    Contestant,
    Domain,
    Key,
    Message,
    Model,
    Question,
    Run,
    Settings,
    Setup,
    answer_hash,
    jobs_for,
)
from botwell.record.ledger import Ledger

JUDGES = ("oak", "pine", "yew")


def asking(*prompts, **more):
    return [Question(str(n), (Message("user", prompt),), **more) for n, prompt in enumerate(prompts, 1)]


def answer_calls(key, passed=None, **fields):
    """An answer with those fields and, where it has `passed` or not, the call that checked it."""
    answer = Call(key, phase="answer", **fields)
    if passed is None:
        return [answer]
    return [answer, Call(Ledger().check_key(answer), supplied=True, assessment=CheckResult(passed))]


def made_run(questions, names, answer, review, judges=JUDGES, **settings):
    """`answer(question id, name)` gives the text, or the fields of its call, or None where it was not asked.

    `review(question id, name, judge)` gives the review, whose last word is its grade, or None.
    """
    calls, assignments = [], {question.id: {} for question in questions}
    for question, name in ((question.id, name) for question in questions for name in names):
        if (fields := answer(question, name)) is None:
            continue
        fields = {"text": fields} if isinstance(fields, str) else fields
        calls += answer_calls(Key("essay", name, question, name), **fields)
        reviews = {judge: text for judge in judges if (text := review(question, name, judge))}
        assignments[question][name] = tuple(reviews)
        for judge, text in reviews.items() if fields.get("text") and fields.get("passed", True) else ():
            key = Key("review", judge, question, name, answer_hash(fields["text"]))
            letter = last if (last := text.split()[-1]) in letters.LETTERS else None
            calls.append(Call(key, text=text, phase="grading", assessment=letters.grade(letter)))
    contestants = tuple(Contestant(name, name) for name in names)
    setup = Setup(
        "2026-03-01 09:00:00",
        tuple(Model(name, f"acme/{name}") for name in dict.fromkeys([*names, *judges])),
        contestants,
        tuple(judges),
        (Domain("tasks", "tasks.csv", questions=tuple(questions)),),
        jobs_for(assignments, contestants),
        Settings(**settings),
    )
    return Run(setup, tuple(replace(call, number=number) for number, call in enumerate(calls)))
