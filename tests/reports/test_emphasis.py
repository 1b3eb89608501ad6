"""Nothing in a table, a plot or a chart points away from the headline."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.analysis.results import analyse
from botwell.record import Round, Run
from botwell.reports import charts, console, tradeoff, verdict
from botwell.reports.document import Marked, Place
from botwell.reports.page.build import page
from botwell.reports.scale import scale_of
from botwell.reports.sections import leaderboard, race
from tests.analysis.test_recommendation import beside_earlier, random_run, swinging, timed
from tests.analysis.test_verdict import COSTS, QUALITY, failing, run_of
from tests.driver import FOUR
from tests.engine.test_gate import JUDGES, tasks
from tests.standin import error

SECONDS = {"dear": 9.0, "thrifty": lambda n: 6.0 if n % 5 == 0 else 1.0, "middling": 2.0, "poor": 1.0}


def screen(results):
    """Returns the leaderboard's rows by name, each with its cells by header."""
    table = leaderboard.figures(results).table(Place.SCREEN)
    return {row[1]: dict(zip(table.headers, row, strict=True)) for row in table.rows}


def figures(results):
    return {figure.label: figure.value for figure in verdict.verdict_of(results).figures}


def tone(run):
    return re.search(r'class="verdict" data-tone="(\w+)"', run.read("report.html"))[1]


@pytest.fixture(scope="module")
def limited():
    return analyse(run_of(QUALITY, 20, COSTS, timed(SECONDS), max_cost=5, max_latency=3))


class TestUnderLimits:
    def test_only_the_recommended_row_stands_out_and_those_over_a_limit_are_grey(self, limited):
        rows = re.findall(r'<tr class="(\w*)">', page(limited))
        assert rows == ["over", "over", "chosen", ""]

    def test_the_chances_are_among_those_within_the_limits(self, limited):
        chances = [row["Chance best"].text for row in screen(limited).values()]
        assert chances == ["n/a", "n/a", "over 99%", "under 1%"]

    def test_both_broken_limits_are_named(self, limited):
        assert screen(limited)["dear"]["Limits"] == "too slow, too expensive"

    def test_the_plot_has_the_time_that_the_limit_is_on(self, limited):
        plot = tradeoff.plots(limited)["Quality against speed"]
        (line,) = plot.limit
        assert {point.name for point in plot.points if point.x > line} == {"dear", "thrifty"}

    def test_every_point_has_its_name_beside_it(self, limited):
        for plot in tradeoff.plots(limited).values():
            assert all(abs(point.label_box.y - point.y) < 15 for point in plot.points)

    @pytest.mark.parametrize("draw", [charts.scores, charts.quality_against_cost])
    def test_a_chart_has_only_the_recommended_name_in_bold(self, limited, draw):
        axes = draw(limited).plot
        bold = " ".join(
            t.get_text() for t in [*axes.texts, *axes.get_yticklabels()] if t.get_weight() == "bold"
        )
        assert [name for name in QUALITY if name in bold] == ["middling"]


def test_ratings_that_change_the_choice_change_the_table_and_the_plot(botwell):
    botwell(*tasks(24), *FOUR, *JUDGES)
    liking = {"alder": 2, "birch": 3, "cedar": 5, "damson": 1}
    rows = (f"{n},{name},{like}\n" for n in range(1, 25) for name, like in liking.items())
    Path("ratings.csv").write_text("question,contestant,rating\n" + "".join(rows))
    run = botwell("rate", "ratings.csv")
    html = run.read("report.html")
    assert run.data["decision"]["recommended"] == "cedar"
    assert re.findall(r'<tr class="(\w*)">', html) == ["chosen", "", "", ""]
    heights = re.findall(r'(?s)<g class="point (\w*)">.*?cy="([\d.]+)"', html)
    assert min(heights, key=lambda point: float(point[1]))[0] == "chosen"


@pytest.mark.parametrize("seed", range(40))
def test_whatever_the_run_the_table_and_the_plots_agree_with_the_verdict(seed):
    results = analyse(random_run(seed))
    rows, choice = screen(results), results.recommendation.choice
    assert [name for name in rows if isinstance(name, Marked)] == [choice] * bool(choice)
    for plot in tradeoff.plots(results).values():
        assert {point.name for point in plot.points if point.emphasis == "chosen"} <= {choice}
    chances = {name: row[header].text for name, row in rows.items() for header in row if "best" in header}
    assert choice or not chances
    if chances and figures(results)["Confidence"] != "low":
        assert figures(results)["Confidence"] == chances[choice]


def test_where_no_leader_can_be_named_no_row_is_bold_or_has_a_chance():
    fields = lambda n, name: failing("timeout") if name == "p" and n > 10 else {}  # noqa: E731
    results = analyse(run_of({"p": 4.0, "q": 3.0}, fields=fields))
    assert results.recommendation.withheld == "lacking"
    assert 'class="chosen"' not in page(results)
    assert "Chance best" not in screen(results)["p"]


def test_a_limit_that_forces_out_a_better_baseline_has_the_drop_in_the_headline():
    results = analyse(
        run_of({"old": 3.8, "new": 2.4}, 20, {"old": 0.01, "new": 0.001}, baseline="old", max_cost=2)
    )
    scores = [row["Peer score"].text for row in screen(results).values()]
    assert all(score in verdict.headline(results) for score in scores)


@pytest.mark.parametrize("questions", [1, 6, 12])
def test_the_lower_price_of_a_baseline_s_rival_is_given(questions):
    quality = {"old": swinging(3.3, 0), "new": swinging(3.5, 1)}
    results = analyse(run_of(quality, questions, {"old": 0.01, "new": 0.002}, baseline="old"))
    assert results.recommendation.choice == "old"
    assert "$2.00" in " ".join(verdict.advice(results))


def test_a_model_that_is_worse_than_before_and_has_no_rival_is_not_marked_as_recommended():
    results = beside_earlier({"p": 3.0}, {"p": 3.8})
    assert verdict.verdict_of(results).tone == "fail"
    assert "recommended" not in page(results).partition("<body>")[2].partition("<dialog")[0]


@pytest.mark.parametrize(("today", "is_offered"), [(3.0, False), (3.8, True)])
def test_a_model_with_no_rival_is_offered_for_shipping_only_if_it_is_no_worse(today, is_offered):
    assert ('id="ship"' in page(beside_earlier({"p": today}, {"p": 3.8}))) == is_offered


def test_an_only_model_that_is_not_good_enough_still_has_its_monthly_cost():
    results = analyse(run_of({"p": 1.0}, 12, {"p": 0.002}, volume=1000))
    assert figures(results)["Monthly cost"] == "$2.00"


def test_a_close_call_counts_everyone_on_the_shortlist():
    results = analyse(run_of({name: swinging(3.3, n % 2) for n, name in enumerate("abcdefg")}, 12))
    assert len(results.ranking.shortlist) == 7
    assert "and 4 others" in verdict.headline(results)


def test_the_verdict_names_its_choice_once_but_for_its_id():
    results = analyse(run_of(QUALITY, 20, COSTS, timed(SECONDS), volume=1000))
    said = " ".join([verdict.headline(results), *verdict.advice(results)])
    assert re.findall(r"\S*thrifty", said) == ["thrifty", "acme/thrifty"]


def test_a_cut_off_answer_is_counted_and_is_no_part_of_a_name():
    fields = lambda n, name: {"finish_reason": "length"} if (n, name) == (1, "p") else {}  # noqa: E731
    rows = screen(analyse(run_of({"p": 3.8, "q": 3.0}, fields=fields)))
    assert {name: row["Cut off"].value for name, row in rows.items()} == {"p": 1, "q": 0}


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.floats(1e-8, 0.1), min_size=2, max_size=2), st.floats(1e-5, 0.01))
def test_prices_have_one_form_and_one_over_the_limit_reads_as_over_it(costs, excess):
    prices = dict(zip("pq", costs, strict=True)) | {"r": (1.25 + excess) / 1000}
    results = analyse(run_of(dict.fromkeys(prices, 3.0), 2, prices, max_cost=1.25))
    shown = {name: row[leaderboard.COST_HEADER].text[1:] for name, row in screen(results).items()}
    assert len({len(price.partition(".")[2]) for price in shown.values()}) == 1
    assert min(map(float, shown.values())) > 0
    assert float(shown["r"]) > 1.25
    assert f"${shown['r']} for" in scale_of(results).breach(results.breaches["r"])


def test_the_first_screen_has_no_word_that_it_does_not_explain(limited):
    first_screen = page(limited).partition("<body>")[2].partition('<section id="value">')[0]
    for text in (first_screen, console.summary(limited, Path(), Path())):
        assert not re.search("(?i)percentile|p95|shortlist", text)
        assert "Response time is" in " ".join(text.split())


@pytest.mark.parametrize(
    ("ending", "is_repaired", "reason"),
    [
        ("all_asked", False, "as calls failed"),
        ("budget", False, "spent budget"),
        ("decided", True, "likelier"),
    ],
)
def test_a_model_that_failed_in_a_race_is_out_for_today_s_reason(ending, is_repaired, reason):
    def fields(n, name):
        return {} if name != "r" else None if n > 4 else {} if is_repaired or n < 3 else failing("timeout")

    run = run_of({"p": 3.9, "q": 3.4, "r": 2.5}, 12, fields=fields, policy="race")
    rounds = (
        Round("ask", ("p", "q", "r"), 4),
        Round("ask", ("p", "q"), 12, left={"r": "failed"}),
        Round("end", ("p", "q"), 12, ending=ending, budget=1),
    )
    (said,) = race.departures(analyse(Run(replace(run.setup, rounds=rounds), run.calls)))
    assert reason in said


def test_a_page_on_a_user_s_own_prompts_has_no_quotient_anywhere(botwell):
    html = botwell(*tasks(3), *FOUR, *JUDGES).read("report.html")
    assert "Quotient" not in html.partition("<body>")[2].partition("<dialog")[0]


def test_a_gate_that_fails_on_a_limit_alone_does_not_call_the_answers_worse(botwell):
    approved = botwell(*tasks(4), *FOUR[:2], *JUDGES).folder
    run = botwell("gate", "--against", approved, "--max-cost", 0.001, status=4)
    assert tone(run) == "fail"
    assert "worse" not in run.out


def test_a_failed_gate_calls_worse_only_the_contestant_that_is(botwell, server):
    approved = botwell(*tasks(12), *FOUR[:3], *JUDGES).folder
    server.quality["alder"] = 2.0
    run = botwell("gate", "--against", approved, "--no-cache", "--max-cost", 0.001, status=4)
    assert "Failed: alder is worse" in run.out


def test_each_outcome_of_a_gate_has_its_own_tone_and_its_interval_on_the_right_side(botwell, server):
    approved = botwell(*tasks(12), *FOUR[:2], *JUDGES).folder
    gate = ("gate", "--against", approved, "--no-cache")
    assert tone(botwell(*gate)) == "pass"
    server.script = lambda asked: asked.kind == "essay" and "3" in asked.prompt and error(400, "no")
    assert tone(botwell(*gate, status=None)) == "open"
    server.script, server.quality["alder"] = lambda asked: None, 2.5
    failed = botwell(*gate, status=4)
    assert tone(failed) == "fail"
    html = failed.read("report.html")
    line = float(re.search(r'"pass-line" style="left:([\d.]+)', html)[1])
    assert 100 - float(re.search(r'"range" style="left:[\d.]+%;right:([\d.]+)', html)[1]) < line
