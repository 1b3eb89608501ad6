"""One instruction, which the table beside it bears out."""

import random
import re
from dataclasses import replace

import pytest

from botwell.analysis.recommendation import is_poor, recommend
from botwell.analysis.results import analyse
from botwell.record import Check, Round, Run
from botwell.reports import console, verdict
from botwell.reports.document import Place, number
from botwell.reports.json_files import shared_keys
from botwell.reports.sections import leaderboard, race
from tests.analysis.test_verdict import COSTS, QUALITY, failing, run_of, said
from tests.made_runs import asking, made_run


def changed(run, **fields):
    return Run(replace(run.setup, **fields), run.calls)


def timed(seconds):
    return lambda n, name: {"latency": seconds[name](n) if callable(seconds[name]) else seconds[name]}


def uneven(level, seed, deviation=0.4):
    return lambda n: level + random.Random(f"{seed} {n}").gauss(0, deviation)


def swinging(level, phase):
    return lambda n: level + (0.5 if n % 2 == phase else -0.5)


def test_a_clear_win():
    results = analyse(run_of({"p": 3.8, "q": 3.0}))
    assert (verdict.headline(results), results.recommendation.choice) == ("Use p: it is the best.", "p")


def test_the_best_replaces_the_baseline_and_a_cheaper_match_for_it_goes_unnamed():
    costs = {"birch": 0.002, "alder": 0.004, "cedar": 0.001}
    results = analyse(run_of({"birch": 3.9, "alder": 3.0, "cedar": 3.0}, 30, costs, baseline="alder"))
    assert verdict.headline(results) == "Use birch in place of alder: it is better, and costs 50% less."
    assert results.recommendation.switch_to == "birch"
    assert "cedar" not in said(results)


def test_a_tie_gives_a_safe_choice_and_one_next_step():
    results = analyse(run_of({"p": swinging(3.3, 0), "q": swinging(3.3, 1), "r": 2.0}, 12))
    assert re.fullmatch(
        r"Too close to call: use (p|q) for now, though (?!\1)[pq] may be as good.", verdict.headline(results)
    )
    assert "To settle it, ask more questions." in verdict.advice(results)


@pytest.mark.parametrize("costs", [(0.0022, 0.001), (0.001, 0.0022)])
def test_of_two_that_tie_the_cheaper_is_the_safe_choice(costs):
    grade = lambda question, name, _: "A" if (int(question) % 2 == 0) == (name == "p") else "C"  # noqa: E731
    answer = lambda question, name: {"text": question + name, "cost": costs[name == "q"]}  # noqa: E731
    advice = analyse(made_run(asking(*map(str, range(12))), "pq", answer, grade)).recommendation
    assert (advice.action, advice.choice) == ("too_close", "pq"[costs.index(0.001)])


@pytest.fixture(scope="module")
def half_bad():
    quality = dict.fromkeys("abcdefg", 3.7) | {"bad": lambda n: 3.9 if n % 2 else 1.0}
    return analyse(run_of(quality, 16, dict.fromkeys(quality, 0.002) | {"bad": 0.001}))


def test_a_model_with_many_bad_answers_is_not_pulled_up_among_equals(half_bad):
    assert half_bad.decision["chance_within_margin"]["bad"] < 0.05


def test_a_model_with_many_bad_answers_is_not_likely_to_be_the_best(half_bad):
    assert half_bad.recommendation.chances["bad"] < 0.01


@pytest.mark.parametrize(("questions", "is_claimed"), [(5, False), (9, False), (10, True)])
def test_fewer_than_ten_questions_show_no_best(questions, is_claimed):
    assert ("best" in said(analyse(run_of({"p": 3.9, "q": 3.0}, questions)))) == is_claimed


@pytest.mark.parametrize(("on_refunds", "is_named"), [(1.0, True), (3.7, False)])
def test_a_category_in_which_the_choice_is_much_worse_is_named(on_refunds, is_named):
    asked = [
        replace(q, category="refunds" if n < 12 else "other")
        for n, q in enumerate(asking(*map(str, range(100))))
    ]
    quality = {"cheap": lambda n: on_refunds if n <= 12 else 4.0, "steady": 3.6}
    results = analyse(run_of(quality, asked, {"cheap": 0.001, "steady": 0.002}, margin=0.3))
    assert (results.recommendation.choice, "refunds" in verdict.headline(results)) == ("cheap", is_named)


def test_a_category_in_which_the_choice_has_no_answer_is_named():
    asked = [
        replace(q, category="scans" if n < 3 else "text") for n, q in enumerate(asking(*map(str, range(40))))
    ]
    fields = lambda n, name: failing("rejected") if name == "p" and n <= 3 else {}  # noqa: E731
    assert "no answer on 'scans'" in verdict.headline(
        analyse(run_of({"p": 3.9, "q": 3.0}, asked, fields=fields))
    )


def test_a_baseline_that_lacks_most_of_its_answers_is_not_kept():
    fields = lambda n, name: failing("timeout") if name == "old" and n > 1 else {}  # noqa: E731
    results = analyse(run_of({"p": 3.8, "q": 3.0, "old": 3.3}, fields=fields, baseline="old"))
    assert results.recommendation.choice is None


def test_a_model_that_fails_every_answer_is_said_not_to_be_compared():
    fields = lambda n, name: failing("timeout") if name == "dead" else {}  # noqa: E731
    results = analyse(run_of({"p": 3.8, "q": 3.0, "dead": 4.0}, fields=fields))
    assert "dead was not compared: it was timeout." in verdict.advice(results)


def test_a_baseline_is_the_safe_choice():
    results = analyse(run_of({"new": swinging(3.5, 0), "old": swinging(3.3, 1)}, 6, baseline="old"))
    assert results.recommendation.leader == "new"
    assert verdict.headline(results) == "Too close to call: keep old for now, though new may be as good."


def test_a_wide_gap_on_one_question_is_not_called_close():
    results = analyse(run_of({"new": 4.0, "old": 2.5}, 1, baseline="old"))
    assert (
        verdict.headline(results) == "Keep old for now: new looks better, but is not yet shown to be better."
    )


def test_a_baseline_without_a_score_is_neither_kept_nor_replaced():
    fields = lambda n, name: failing("gone") if name == "old" else {}  # noqa: E731
    results = analyse(run_of({"p": 3.8, "q": 3.0, "old": 3.0}, fields=fields, baseline="old"))
    assert results.recommendation.choice is None
    assert "cannot say whether to leave old" in verdict.headline(results)


@pytest.mark.parametrize("passed", [True, False])
def test_none_is_good_enough(passed):
    asked = asking(*"abcde", check=Check("number", "1"))
    results = analyse(
        run_of({"p": 1.3, "q": 1.0}, asked, {"p": 0.002, "q": 0.001}, lambda *_: {"passed": passed})
    )
    assert verdict.headline(results).startswith("None is good enough")
    assert (results.recommendation.choice, results.recommendation.best_value) == (None, None)


def test_five_questions_carry_no_count():
    for seed in range(10):
        results = analyse(run_of({"p": uneven(3.3, seed), "q": uneven(3.3, -seed - 1)}, 5))
        assert not re.search(r"\d more question", said(results))


def test_a_count_reaches_no_further_than_four_times_the_questions():
    runs = (run_of({"p": uneven(3.45, n, 0.6), "q": uneven(3.2, -n - 1, 0.6)}, 20) for n in range(30))
    counts = [analyse(run).recommendation.more_questions for run in runs]
    assert all(count <= 80 for count in counts if count)


def test_it_follows_the_ranking_that_it_is_given():
    results, other = (analyse(run_of(quality)) for quality in ({"p": 3.8, "q": 3.0}, {"p": 3.0, "q": 3.8}))
    assert recommend(other.ranking, results.terms).choice == "q"


def test_the_percentile_is_given_and_not_the_mean():
    results = analyse(
        run_of({"p": 3.8, "q": 3.0}, 40, fields=timed({"p": lambda n: 5 if n % 10 == 0 else 0.5, "q": 2}))
    )
    board = leaderboard.figures(results).table(Place.SCREEN)
    assert "5.0 s or less for 95% of answers" in said(results)
    assert board.rows[0][board.headers.index(leaderboard.TIME_HEADER)].text == "5.0"
    assert shared_keys(results)["ranking"][0]["latency_p95"] == 5


def test_one_over_a_limit_is_marked_and_passed_over():
    results = analyse(run_of(QUALITY, 20, COSTS, max_cost=1.2))
    assert verdict.headline(results) == "Use middling: it is the best within your limits."
    assert "but costs $10.00 for 1,000 answers, over the limit of $1.20." in said(results)
    assert [leaderboard.emphasis(results, name) for name in QUALITY] == ["over", "over", "chosen", ""]


def test_a_baseline_over_a_limit_is_not_kept():
    assert (
        analyse(run_of(QUALITY, 20, COSTS, max_cost=1.2, baseline="dear")).recommendation.choice == "middling"
    )


def test_an_unknown_time_is_within_no_limit():
    results = analyse(run_of(QUALITY, 5, max_latency=3))
    assert (verdict.headline(results), results.recommendation.choice) == ("None is within your limits.", None)


@pytest.mark.parametrize(("questions", "is_unsure"), [(10, True), (60, False)])
def test_few_answers_leave_the_percentile_unsure(questions, is_unsure):
    results = analyse(run_of({"p": 3.8, "q": 3.0}, questions, fields=timed({"p": 1, "q": 1}), max_latency=3))
    assert ("too few to be sure that it stays within 3 s" in said(results)) == is_unsure


def beside_earlier(today, before, fields=lambda n, name: {}):
    quality = today | {f"{name} (before)": level for name, level in before.items()}
    run = run_of(quality, 20, {name: 0.001 if "(" in name else 0.002 for name in quality}, fields)
    contestants = (
        replace(each, written_by=each.name[:-9], parent=each.name[:-9], label="before")
        if "(" in each.name
        else each
        for each in run.setup.contestants
    )
    return analyse(changed(run, contestants=tuple(contestants)))


def test_stored_answers_are_never_recommended():
    decision = beside_earlier({"p": 3.0, "q": 3.4}, {"p": 3.9, "q": 3.4}).recommendation
    assert (decision.leader, decision.choice, decision.best_value) == ("p (before)", "q", "q")


def test_a_drop_comes_first_with_its_size_though_the_top_model_lacks_answers():
    fields = lambda n, name: failing("timeout") if name == "top" and n <= 3 else {}  # noqa: E731
    results = beside_earlier({"top": 4.0, "q": 2.75}, {"top": 3.9, "q": 3.5}, fields)
    pattern = (
        r"q is worse than before: -0\.[78]\d points \(95% interval -0\.\d\d to -0\.\d\d\) over 20 questions\."
    )
    assert re.fullmatch(pattern, verdict.headline(results))


def test_an_unchanged_model_a_fallen_one_and_a_dead_one_get_three_statements():
    fields = lambda n, name: failing("timeout") if name == "dead" or (name == "down" and n <= 5) else {}  # noqa: E731
    today = {"same": uneven(3.4, 1), "down": 2.93, "dead": 3.5}
    results = beside_earlier(today, {"same": uneven(3.4, 2), "down": 3.5, "dead": 3.5}, fields)
    down, dead, same = verdict.verdict_of(results).sentences[:3]
    assert re.fullmatch(r"down is worse than before: -0\.\d\d .*no grade for 5 of its 20 answers\.", down)
    assert dead.endswith("It gave no answer.")
    assert same.startswith("same is not yet shown to be as good as before")


def with_newcomer(level):
    rounds = (Round("ask", ("p", "q"), 20), Round("join", ("p", "q", "new"), 20, names=("new",)))
    return analyse(changed(run_of({"p": 3.5, "q": 3.0, "new": level}, policy="race"), rounds=rounds))


@pytest.mark.parametrize(
    ("level", "words"),
    [
        (4.0, "changes the recommendation, which would otherwise be p."),
        (3.0, "does not change the recommendation."),
    ],
)
def test_whether_a_newcomer_changes_the_recommendation(level, words):
    assert f"Adding new {words}" in verdict.advice(with_newcomer(level))


def test_a_race_tells_why_each_left_who_returned_and_how_many_they_answered():
    fields = lambda n, name: failing("timeout") if name == "r" and n > 11 else {}  # noqa: E731
    rounds = (
        Round("ask", ("p", "q", "r"), 4),
        Round("ask", ("p", "r"), 8, left={"q": "behind"}),
        Round("ask", ("p", "q", "r"), 16, returned=("q",)),
        Round("ask", ("p", "q"), 20, left={"r": "failed"}),
    )
    run = run_of({"p": 3.5, "q": 3.4, "r": 3.0}, fields=fields, policy="race")
    assert race.departures(analyse(changed(run, rounds=rounds))) == [
        "r left after 11 questions, as calls failed.",
        "q left, as others were likelier to be the answer, and came back in round 3.",
    ]


@pytest.mark.parametrize(("at_the_top", "is_too_easy"), [(0.79, True), (0.4, False)])
def test_a_caution_where_most_grades_are_the_top_mark(at_the_top, is_too_easy):
    chance = random.Random(0)
    grade = lambda *_: "A" if chance.random() < at_the_top else chance.choice("BC")  # noqa: E731
    results = analyse(made_run(asking(*map(str, range(30))), "pqrs", lambda q, name: q + name, grade))
    assert ("too easy to tell" in " ".join(results.caveats.doubts)) == is_too_easy


def test_one_contestant_gets_its_grade_and_no_talk_of_ranks(tmp_path):
    results = analyse(run_of({"app": lambda n: 1.0 if n == 1 else 3.4}, 20, {"app": 0.002}))
    text = console.summary(results, tmp_path.parent, tmp_path.parent)
    assert verdict.headline(results) == "app averages B+ on 20 questions."
    figures = {figure.label: figure.value for figure in verdict.verdict_of(results).figures}
    assert figures == {"Quality": "B+", "Price": "$2.00", "Confidence": "3.01 to 3.49"}
    assert not re.search(r"(?i)\brank|peer score|leader|quotient|chance", text)


def random_run(seed):
    chance = random.Random(seed)
    names, level, spread = (
        "pqrst"[: chance.randint(2, 5)],
        chance.uniform(1.3, 3.9),
        chance.choice([0, 0.1, 0.6]),
    )
    quality = {n: uneven(chance.gauss(level, spread), (seed, n), chance.choice([0.05, 0.5])) for n in names}
    costs = {name: chance.choice([None, 0, 0.001, 0.001, 0.003, 0.01]) for name in names}
    seconds = {name: chance.choice([None, 1, 1, 2, 6]) for name in names}
    lost = {name: chance.choice([0] * 8 + [0.2, 1]) for name in names}

    def fields(_, name):
        return failing("timeout") if chance.random() < lost[name] else {"latency": seconds[name]}

    settings = {
        "baseline": chance.choice([None, *names[:2]]),
        "margin": chance.choice([0, 0.15, 0.15, 0.5]),
        "max_cost": chance.choice([None, None, None, 5]),
        "max_latency": chance.choice([None, None, None, 3]),
    }
    return run_of(quality, chance.choice([1, 3, 8, 25]), costs, fields, **settings)


@pytest.mark.parametrize("seed", range(120))
def test_the_table_bears_out_the_recommendation(seed):
    results = analyse(random_run(seed))
    board, settings = leaderboard.figures(results).table(Place.SUMMARY), results.run.setup.settings
    unknown = dict.fromkeys(
        ["Peer score", leaderboard.COST_HEADER], number(None)
    )  # Such a column is left out.
    rows = {row[1]: unknown | dict(zip(board.headers, row, strict=True)) for row in board.rows}
    scores = {
        name: row["Peer score"].value
        for name, row in rows.items()
        if row["Peer score"].value is not None and row.get("Limits", "within") == "within"
    }
    price = {name: row[leaderboard.COST_HEADER].value for name, row in rows.items()}
    headline, choice, baseline = verdict.headline(results), results.recommendation.choice, settings.baseline
    assert len(re.findall(r"\b(?:[Uu]se|[Kk]eep|[Ss]witch to) [p-t]\b", said(results))) == (
        choice is not None
    )
    if "is good enough" in headline:
        assert all(map(is_poor, scores.values()))
    if "None is within" in headline:
        assert not scores
    if choice is None:
        return
    assert re.search(rf"\b(?:[Uu]se|[Kk]eep) {choice}\b", headline)
    assert choice in scores
    assert choice == baseline or not is_poor(scores[choice])
    assert settings.max_cost is None or price[choice] <= settings.max_cost
    assert settings.max_latency is None or rows[choice][leaderboard.TIME_HEADER].value <= settings.max_latency
    better = [name for name in scores if name != choice and results.compare(name, choice).is_better]
    assert not any(results.compare(choice, name).is_beyond(settings.margin) for name in better)
    if re.search(r"it is (probably )?the best(?!.*close)", headline):
        assert scores[choice] == max(scores.values())
    if "nothing is shown to be better" in headline:
        assert not better
    if baseline in scores and choice != baseline:
        against = results.compare(choice, baseline)
        assert against.is_better or (against.is_within(settings.margin) and price[choice] < price[baseline])
    for name in (name for name in better if None not in (price[name], price[choice])):
        assert price[name] > price[choice]
