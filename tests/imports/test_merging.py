from dataclasses import replace

from botwell.imports.merging import merge
from botwell.record import (
    Call,
    Check,
    Citations,
    Contestant,
    Domain,
    Job,
    Message,
    Model,
    Question,
    Round,
    Run,
    Settings,
    Setup,
    jobs_for,
)
from botwell.record.ledger import Ledger

TERSE = Contestant("alder (terse)", "alder", "Be terse.")
APP = Contestant("My app", file="replies.csv")


def run_of(prompt, *contestants, **settings):
    question = Question("1", (Message("user", prompt),), check=Check("number", "4"))
    digest = Job("explain", "birch", author=contestants[0].name)
    setup = Setup(
        "2025-01-01 00:00:00",
        (Model("alder"), Model("birch")),
        contestants,
        ("birch",),
        (Domain("sums", "Sums", questions=(question,)),),
        (*jobs_for({"1": {each.name: ("birch",) for each in contestants}}, contestants), digest),
        Settings(**settings),
        rounds=(Round("ask", tuple(each.name for each in contestants), 1, wording=prompt),),
    )
    answers = [Call(each.answer_job("1").key(), text=prompt, supplied=not each.model) for each in contestants]
    return Run(setup, (*answers, Call(digest.key(), text=prompt, assessment=Citations({1: "1"}))))


def test_contestants_checks_rounds_and_digests_are_carried():
    merged = merge([run_of("2+2?", TERSE), run_of("1+3?", APP, TERSE, baseline="My app", margin=0.3)])
    setup = merged.setup
    assert setup.contestants == (TERSE, APP)
    assert [(q.id, q.check.expected) for d in setup.domains for q in d.questions] == [
        ("1", "4"),
        ("1-2", "4"),
    ]
    assert [each.wording for each in setup.rounds] == ["2+2?", "1+3?"]
    assert (setup.settings.baseline, setup.settings.margin) == ("My app", 0.3)
    ledger = Ledger(merged.calls)
    assert ledger.reply(APP.answer_job("1-2").key()).supplied
    assert [ledger.reply(job.key()).assessment.questions for job in setup.jobs_of("explain")] == [
        {1: "1"},
        {1: "1-2"},
    ]


def test_a_name_that_is_a_models_in_one_run_and_a_files_in_another_keeps_all_its_answers():
    runs = [run_of("2+2?", TERSE), run_of("1+3?", replace(APP, name=TERSE.name))]
    for merged in merge(runs), merge(runs[::-1]):
        assert merged.setup.contestants == (TERSE,)
        assert {Ledger(merged.calls).reply(TERSE.answer_job(q).key()).text for q in ("1", "1-2")} == {
            "2+2?",
            "1+3?",
        }


def test_a_run_merged_with_itself_is_unchanged():
    run = run_of("2+2?", TERSE, APP, policy="race")
    assert merge([run, run]) == merge([run])


def test_only_races_merge_into_a_race():
    assert merge([run_of("a", APP, policy="race"), run_of("b", APP)]).setup.settings.policy == "classic"
