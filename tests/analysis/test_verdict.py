"""The decision and its words, on runs whose truth is known."""

import random
from dataclasses import replace

import pytest

import botwell
from botwell.analysis.results import analyse
from botwell.grading.letters import nearest_letter, points
from botwell.record import Call, Check, Contestant, Failure, Grade, Key, Round, Run, Stop
from botwell.reports import console, verdict
from tests.made_runs import JUDGES, asking, made_run

pytestmark = pytest.mark.filterwarnings("error")


def run_of(quality, questions=20, costs=None, fields=lambda question, name: {}, judges=JUDGES, **settings):
    """`quality` gives each contestant's points, or a function of the question's number that does."""

    def answer(question, name):
        more = fields(int(question), name)
        return (
            None
            if more is None
            else {"text": f"{name} on {question}", "cost": (costs or {}).get(name)} | more
        )

    def review(question, name, judge):
        level = quality[name](int(question)) if callable(quality[name]) else quality[name]
        noise = random.Random(f"{question} {name} {judge}").gauss(0, 0.15)
        return f"Grade: {nearest_letter(level + noise, split=False)}"

    asked = asking(*(f"Task {n}" for n in range(questions))) if isinstance(questions, int) else questions
    return made_run(asked, list(quality), answer, review, judges, **settings)


def said(results):
    return " ".join([verdict.headline(results), *verdict.details(results)])


def failing(kind, final=True):
    return {"text": None, "error": Failure(kind, f"it was {kind}", final=final)}


def shirker(kind, **options):
    """It is the best on ten easy questions, and gives no answer to ten hard ones."""
    quality = {"shirker": 4.0, "sound": lambda n: 3.6 - (n > 10), "weak": lambda n: 3.0 - (n > 10)}
    fields = lambda n, name: failing(kind, **options) if name == "shirker" and n > 10 else {}  # noqa: E731
    return analyse(run_of(quality, costs={"shirker": 0.001, "sound": 0.002, "weak": 0.003}, fields=fields))


@pytest.mark.parametrize("kind", ["refused", "overthought"])
def test_a_refusal_or_endless_thinking_is_an_f(kind):
    results = shirker(kind)
    assert results.recommendation.leader == "sound"
    assert not results.compare("shirker", "weak").is_within(0.15)
    assert [(a.author, a.auto_fail) for a in results.samples.auto_fails] == [("shirker", kind)] * 10
    assert results.ranking.answer_scores["11", "shirker"] == 0
    assert results.ranking.standings[-1].score == pytest.approx(2.0, abs=0.06)
    assert not results.caveats.missing
    assert "each counted as an F: shirker (10)" in results.caveats.doubts[0]
    assert list(botwell.rank(results.frame).score) == [s.score for s in results.ranking.standings]


@pytest.mark.parametrize("kind", ["timeout", "transient", "overthought"])
def test_a_lead_on_half_of_the_answers_is_no_lead(kind):
    results = shirker(kind, final=kind != "overthought")  # thinking may yet get a higher limit
    decision = results.recommendation
    assert (decision.leader, decision.best_value, set(decision.ranking.shortlist)) == (
        None,
        None,
        {"shirker", "sound"},
    )
    assert not results.compare("shirker", "sound").is_within(0.15)
    assert results.compare("sound", "weak").is_better
    assert "no grade for 10 of its 20 answers" in said(results)
    assert "botwell resume" in said(results)
    assert ("--timeout" in said(results)) == (kind == "timeout")


def test_an_import_without_rows_for_the_hard_questions_gives_no_lead():
    fields = lambda n, name: None if name == "p" and n > 10 else {}  # noqa: E731
    run = run_of({"p": 4.0, "q": 3.5, "r": 3.0}, fields=fields)
    results = analyse(Run(replace(run.setup, origin="import"), run.calls))
    assert results.recommendation.leader is None
    assert not results.compare("p", "q").is_better


def test_a_tenth_may_be_missing():
    fields = lambda n, name: failing("timeout") if name == "p" and n <= 2 else {}  # noqa: E731
    results = analyse(run_of({"p": 4.0, "q": 3.0}, fields=fields))
    assert results.recommendation.leader == "p"
    assert results.compare("p", "q").is_better


def test_a_model_that_refuses_everything_is_last_and_not_left_out():
    fields = lambda n, name: failing("refused") if name == "r" else {}  # noqa: E731
    results = analyse(run_of({"p": 4.0, "q": 3.0, "r": 4.3}, 4, fields=fields))
    assert [s.model for s in results.ranking.standings] == ["p", "q", "r"]
    assert not results.caveats.missing
    assert results.ranking.standings[-1].score == pytest.approx(0, abs=1e-9)


def test_a_run_cut_short_makes_one_statement():
    run = run_of({"p": 3.5, "q": 3.5, "r": 3.0}, costs=dict.fromkeys("pqr", 0.001), baseline="q")
    calls = tuple(call for call in run.calls if int(call.key.question) <= 7)
    results = analyse(Run(replace(run.setup, stop=Stop("interrupt")), calls))
    assert said(results) == (
        "No leader can be named yet: 39 of the 60 planned answers have no grade. "
        "To settle it, ask for what is missing with botwell resume."
    )
    assert not (results.recommendation.best_value)
    assert not (results.recommendation.switch_to)
    assert not (results.caveats.is_minor)


def test_a_race_owes_only_what_it_asked():
    fields = lambda n, name: None if name == "r" and n > 4 else {}  # noqa: E731
    run = run_of({"p": 3.9, "q": 3.4, "r": 2.5}, 12, fields=fields, policy="race")
    rounds = (Round("ask", ("p", "q", "r"), 4), Round("ask", ("p", "q"), 12))
    results = analyse(Run(replace(run.setup, rounds=rounds), run.calls))
    assert results.left_after == {"r": 4}
    assert not results.caveats.missing
    assert results.recommendation.leader == "p"
    widths = {s.model: s.high - s.low for s in results.ranking.standings}
    assert widths["r"] > widths["q"]
    cut = analyse(Run(results.run.setup, tuple(call for call in run.calls if int(call.key.question) <= 8)))
    assert cut.recommendation.leader == "p"


def sums(shares, seed, questions=50):
    """Each contestant passes its share of the sums, and the harder ones less often."""
    asked = asking(*(f"Sum {n}" for n in range(questions)), check=Check("number", "1"))

    def fields(n, name):
        return {
            "passed": random.Random(f"{seed} {n} {name}").random() > (1 - shares[name]) * 2 * n / questions
        }

    return analyse(run_of(dict.fromkeys(shares, 4.0), asked, fields=fields, judges=JUDGES[:2]))


def test_sums_are_ranked_by_their_pass_rates():
    results = sums({"p": 1.0, "q": 0.7, "r": 0.55}, 0)
    for standing in results.ranking.standings:
        assert standing.score == pytest.approx(4 * results.pass_rates[standing.model].share, abs=0.05)
    assert results.ranking.shortlist == ("p",)
    assert results.pass_rates["p"].passed == 50
    # The failures are no grader's doing, and do not pass for noise among the graders.
    assert results.ranking.fit.answers.graded.noise < 0.05
    assert not any(row.doubt for row in results.graders)


def test_luck_in_sums_is_seldom_taken_for_a_gap():
    runs = [sums({"p": 0.85, "q": 0.85, "r": 0.6}, seed) for seed in range(40)]
    assert (
        sum(results.compare("p", "q").is_better or results.compare("q", "p").is_better for results in runs)
        <= 4
    )
    assert sum("p" in results.ranking.shortlist for results in runs) >= 35


def test_a_run_in_which_every_answer_fails_its_check():
    asked = asking("One", "Two", "Three", check=Check("number", "1"))
    results = analyse(run_of({"p": 4, "q": 4}, asked, fields=lambda n, name: {"passed": False}))
    assert results.recommendation.leader is None
    assert results.pass_rates["p"].share == 0
    assert said(results).startswith("None is good enough")
    assert results.graders == ()


QUALITY = {"dear": 3.72, "thrifty": 3.68, "middling": 3.3, "poor": 2.8}
COSTS = {"dear": 0.01, "thrifty": 0.0015, "middling": 0.001, "poor": 0.0001}


@pytest.mark.parametrize(
    ("baseline", "margin", "value", "switch", "words"),
    [
        (None, 0.15, "thrifty", None, "Use thrifty: it is about as good as dear, and costs 85% less."),
        (
            "dear",
            0.15,
            "thrifty",
            "thrifty",
            "Use thrifty in place of dear: it is about as good, and costs 85%",
        ),
        ("dear", 0.6, "middling", "middling", "0.6 points (twice the step from A- to A)"),
        ("thrifty", 0.15, "thrifty", None, "Keep thrifty"),
        (
            "poor",
            0.15,
            "thrifty",
            "thrifty",
            "in place of poor: it is better, though it costs 15 times as much",
        ),
    ],
)
def test_the_best_value_and_the_switch(baseline, margin, value, switch, words):
    results = analyse(run_of(QUALITY, 40, COSTS, baseline=baseline, margin=margin))
    decision = results.decision
    assert (decision["leader"], decision["best_value"], decision["switch_to"]) == ("dear", value, switch)
    assert words in said(results)


@pytest.mark.parametrize(
    ("costs", "value", "words"),
    [
        (COSTS | {"dear": 0.0}, "dear", "Price: $0.00 for 1,000 answers"),
        ({"dear": 0.01}, "dear", "No cost is known for thrifty"),
        ({"thrifty": 0.0015}, "thrifty", "No cost is known for dear"),
        ({}, None, "Keep dear"),
    ],
)
def test_the_known_prices_are_given_and_an_unknown_one_is_not_free(costs, value, words):
    results = analyse(run_of(QUALITY, 40, costs, baseline="dear"))
    assert results.recommendation.best_value == value
    assert words in said(results)
    assert results.recommendation.switch_to is None


def test_a_leader_with_few_answers_does_not_revive_the_beaten():
    fields = lambda n, name: None if name == "new" and n > 1 else {}  # noqa: E731
    quality = {"new": 3.8, "sound": 3.7, "beaten": 3.4, "last": 3.0}
    results = analyse(
        run_of(quality, 30, {"new": 0.01, "sound": 0.005, "beaten": 0.001, "last": 0.001}, fields)
    )
    assert set(results.ranking.shortlist) <= {"new", "sound"}
    assert "beaten" not in said(results)
    assert "For new, this rests on one question" in said(results)


def test_the_console_shows_one_notion_of_doubt(tmp_path):
    results = analyse(run_of(QUALITY, 10, COSTS))
    text = " ".join(console.summary(results, tmp_path, tmp_path).split())
    assert ("Chance best" in text) != ("Near best" in text)
    assert "Ranks" not in text
    assert "Plausible" not in text
    assert all(said in text for said in [verdict.headline(results), *verdict.advice(results)])
    assert "rests on 3 fixed judges (oak, pine and yew)" in text


def test_peers_who_grade_each_other_are_not_fixed_judges():
    assert "fixed judge" not in said(analyse(run_of(QUALITY, 4, judges=tuple(QUALITY))))


@pytest.mark.parametrize(
    ("grade", "doubt"),
    [
        (lambda chance: "A+", "yew gave the same grade to every answer, so its grades are left out."),
        (lambda chance: chance.choice("ABCDF"), "yew did not agree with the other graders"),
        (None, None),
    ],
)
def test_a_useless_grader_gets_a_caution(grade, doubt):
    run, chance = run_of(QUALITY, 8), random.Random(0)
    calls = [
        replace(call, assessment=Grade(letter := grade(chance), points(letter)))
        if grade and call.key.model == "yew"
        else call
        for call in run.calls
    ]
    results = analyse(Run(run.setup, tuple(calls)))
    assert [row.grader for row in results.graders if row.doubt] == ["yew"] * bool(doubt)
    assert results.caveats.doubts[0].startswith(doubt) if doubt else not results.caveats.doubts
    assert results.caveats.is_minor == (not doubt)


def test_a_few_unread_grades_take_one_line():
    run = run_of(QUALITY, 8)
    calls = [replace(call, assessment=None) if call.number == 1 else call for call in run.calls]
    caveats = analyse(Run(run.setup, tuple(calls))).caveats
    assert caveats.is_minor
    assert caveats.summary == "1 of 96 grades is missing."


def test_a_cut_answer_whose_retry_failed_was_not_graded():
    run = run_of(QUALITY, 3)
    first, *rest = (call for call in run.calls if call.key.kind == "essay" or call.number > 3)
    retry = Call(first.key, 999, error=Failure("transient", "failed", 500, final=True))
    caveats = analyse(Run(run.setup, (replace(first, finish_reason="length"), *rest, retry))).caveats
    assert (
        "dear (1): cut off by the token limit, and the try with a higher limit failed: error 500"
        in " ".join(caveats.missing)
    )
    assert not caveats.doubts


def test_a_model_s_grade_of_its_own_contestant_does_not_count():
    run = run_of({"terse": 3.0, "other": 3.0, "third": 3.0}, 6)
    contestants = (Contestant("terse", "oak"), *run.setup.contestants[1:])

    def as_oak_s(call):
        if call.key.author != "terse" or call.key.model not in ("terse", "oak"):
            return call
        return replace(call, key=replace(call.key, model="oak"), assessment=Grade("A+", 4.3))

    results = analyse(Run(replace(run.setup, contestants=contestants), tuple(map(as_oak_s, run.calls))))
    assert {(r.author, r.grader) for r in results.samples.reviews if r.own} == {("terse", "oak")}
    assert botwell.rank(results.frame).score["terse"] == pytest.approx(3.0, abs=0.12)
    assert results.graders[0].self_preference.value == pytest.approx(1.3, abs=0.2)


@pytest.mark.parametrize("gain", [0, 0.4])
def test_whether_models_do_better_on_their_own_questions(gain):
    names = list(QUALITY)
    asked = [replace(q, written_by=names[int(q.id) % 4]) for q in asking(*map(str, range(24)))]
    quality = {
        name: lambda n, name=name: QUALITY[name] - 0.4 + gain * (names[n % 4] == name) for name in names
    }
    results = analyse(run_of(quality, asked))
    effect = results.own_question_effect
    assert effect.low < gain < effect.high
    assert effect.high - effect.low < 0.2
    assert ("Writers do better on their own" in said(results)) == bool(gain)


def test_an_audit_cut_short_has_not_failed():
    run = run_of(QUALITY, 3)
    real = next(call for call in run.calls if call.key.kind == "review")
    copies = [
        Call(Key("audit", "oak", "1", "dear", real.key.essay, damage), 900 + n, assessment=Grade("B", 3.0))
        for n, damage in enumerate(["cut_short", "off_question"])
    ]
    audits = [
        Key("audit", judge, *answer, damage="padded")
        for judge in JUDGES
        for answer in (("1", "dear"), ("2", "poor"))
    ]
    results = analyse(Run(run.setup.with_jobs(audits), (*run.calls, *copies)))
    assert (results.audit.caught, results.audit.discerning, results.untrusted) == (2, None, None)
    assert "Too little of the audit is in" in results.caveats.doubts[0]


def test_a_pass_rate_has_wilsons_interval():
    asked = asking(*map(str, range(100)), check=Check("number", "1"))
    run = run_of({"p": 4, "q": 4}, asked, fields=lambda n, name: {"passed": n > 6}, judges=(), reviews=False)
    first = analyse(run).ranking.standings[0]
    assert (first.low / 4, first.high / 4) == pytest.approx((0.875, 0.972), abs=0.001)
