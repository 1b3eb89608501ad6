"""The Quotients, on grades small enough to work out on paper."""

import csv
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.analysis.quotients.paper import names_itself
from botwell.analysis.results import analyse
from botwell.grading.letters import LETTERS
from botwell.imports.imported import imported_run, review_call
from botwell.record import Domain, Question, Source
from tests.driver import THREE, write_panel
from tests.standin import entry, error

SHEET = """Model,P,Q,R,S,User-friendliness,Truthfulness
P,A,B+,A+,B,B,B
Q,A-,B+,A,B-,C,B
R,B+,B,A,B,B,C
S,B,C,A-,C+,B,B
"""


def original_file(folder="20250101-000000-demo", *, grades=None, stamp="2025-01-01 00:00:00"):
    """A run as the original tool stored it. R is slowest at both tasks."""
    points = {"A": 4.0, "A-": 3.7, "B+": 3.3, "B": 3.0, "C": 2.0, "N/A": 0.0}
    grades = grades or {"P": {"Q": "B", "R": "A"}, "Q": {"P": "B+", "R": "A-"}, "R": {"P": "B+", "Q": "B+"}}
    seconds = {"P": 10, "Q": 20, "R": 40}
    data = {
        "domain": {"name": folder.rpartition("-")[2].title(), "description": ""},
        "run_timestamp": stamp,
        "essays": {name: f"The essay of {name}." for name in seconds},
        "grades": {
            grader: {
                author: {
                    "grade": letter,
                    "numeric_grade": points[letter],
                    "feedback": f"Grade: {letter}".replace("N/A", "C"),
                }
                for author, letter in given.items()
            }
            for grader, given in grades.items()
        },
        "cost": {
            "essay_costs": {
                name: {"input_tokens": 9, "output_tokens": 9, "total_cost": 0.1} for name in seconds
            }
        },
        "timing": {
            "model_timing": {
                "essay": seconds,
                "grading": {g: dict.fromkeys(grades[g], seconds[g] / 2) for g in grades},
            }
        },
    }
    Path(folder).mkdir(parents=True)
    Path(folder, "full_results.json").write_text(json.dumps(data))
    return folder


def quotients(run):
    scores = run.data["boswell_quotient"]["model_scores"]
    return {model: score["boswell_quotient"] for model, score in scores.items()}


def test_classic_counts_an_efficiency_of_zero_and_original_drops_it(botwell):
    # The median of all grades is 3.3. Medians received: P 3.3, Q 3.15, R 3.85. Given: 3.5, 3.5, 3.3.
    # P: .5 x 76.74 + .3 x 80 + .2 x 75.  Q: .5 x 73.26 + .3 x 80 + .2 x 50.  R: .5 x 89.53 + .3 x 100 + 0.
    run = botwell("import", original_file())
    assert quotients(run) == {"P": 77.4, "R": 74.8, "Q": 70.6}
    assert run.data["bias_analysis"]["grader_bias"]["P"]["letter_bias"] == "Slightly Lenient (+1/3 grade)"
    assert run.data["boswell_quotient"]["model_scores"]["R"]["ranks_under_other_weights"] == [1, 3]
    assert "not real" in run.said
    assert run.data["cost"]["cost_per_answer"] == {}

    faulty = botwell("report", "--latest", "--quotient", "original")
    assert quotients(faulty) == {"R": 93.5, "P": 77.4, "Q": 70.6}
    assert "faults" in faulty.said
    assert quotients(botwell("report", "--weights", "1:0:0")) == {"R": 89.5, "P": 76.7, "Q": 73.3}


def test_an_unread_grade_is_a_zero_only_under_original_and_can_be_reread(botwell):
    folder = original_file(
        grades={"P": {"Q": "N/A", "R": "A"}, "Q": {"P": "B", "R": "A"}, "R": {"P": "B", "Q": "B"}}
    )
    assert botwell("import", folder).data["summary"]["Q"]["median_numeric"] == 3.0
    assert botwell("import", folder, "--quotient", "original").data["summary"]["Q"]["median_numeric"] == 1.5
    reread = botwell("import", folder, "--reread")
    assert reread.data["summary"]["Q"]["median_numeric"] == 2.5
    assert reread.read("reread_changes.csv").splitlines()[1:] == ["demo:1,Q,P,N/A,C"]


def test_the_original_tools_folders_are_read_and_never_written(botwell):
    folder = original_file("results/20250101-000000-demo")
    first, second = botwell("report", "--directory", folder), botwell("report", "--directory", folder)
    assert [path.name for path in Path(folder).iterdir()] == ["full_results.json"]
    assert first.folder == second.folder != Path(folder)
    assert first.read("source/full_results.json") == Path(folder, "full_results.json").read_text()
    assert "cannot be resumed" in botwell("resume", status=2).said
    assert botwell("report", "--all").out.count("RANKING") == 1


def test_aggregation_takes_the_newest_run_of_each_domain(botwell):
    low = {"P": {"Q": "C", "R": "A"}, "Q": {"P": "C", "R": "A"}, "R": {"P": "C", "Q": "C"}}
    old = original_file("results/20250101-000000-demo", grades=low)
    new = original_file("results/20250102-000000-demo", stamp="2025-01-02 00:00:00")
    other = original_file("results/20250101-000001-other", grades=low)
    run = botwell("--aggregate-results")
    assert run.data["source_directories"] == [new, other]
    # In `other`, P has .5 x 46.51 + .3 x 0 + .2 x 75 = 38.3.
    scores = run.data["aggregated_data"]["model_scores"]["P"]
    assert scores["domain_scores"] == {"demo": 77.4, "other": 38.3}
    assert scores["average_boswell_quotient"] == 57.9
    assert (scores["consistency"], scores["best_domain"]) == (60.9, "demo")
    assert "P: 39.1 points higher in Demo" in run.read("aggregate_boswell_report.md")
    assert botwell("--aggregate-results", "--results-dirs", old, new).data["source_domains"] == [
        "demo",
        "demo-2",
    ]
    assert botwell("report", "--latest").data["source_domains"] == ["demo", "demo-2"]


def test_the_papers_tables_step_by_step(botwell):
    """
    Table 1, in points        median     Column medians: 3.5, 3.125, 4, 2.875
    P  4     3.25  4.25  3     3.625     Group median: (3.125 + 3.5) / 2 = 3.3125
    Q  3.75  3.25  4     2.75  3.5       Corrections: -0.1875, 0.1875, -0.6875, 0.4375
    R  3.25  3     4     3     3.125
    S  3     2     3.75  2.25  2.625

    Table 2                               median   mean    range
    P  3.8125  3.4375  3.5625  3.4375     3.5      3.5625  0.375
    Q  3.5625  3.4375  3.3125  3.1875     3.375    3.375   0.375
    R  3.0625  3.1875  3.3125  3.4375     3.25     3.25    0.375
    S  2.8125  2.1875  3.0625  2.6875     2.75     2.6875  0.875

    The minimum, Q1 and median of the ranges coincide at 0.375, where the better grade, 4, holds. 0.875 gets 2.
    """
    Path("sheet.csv").write_text(SHEET)
    run = botwell("import", "sheet.csv", "--quotient", "paper", charts=True)
    keys = [
        "raw_median",
        "correction",
        "normalized_median",
        "accuracy",
        "consistency",
        "user_friendliness",
        "truthfulness",
    ]
    models = run.data["paper"]["models"]
    assert {name: [model[key] for key in keys] for name, model in models.items()} == {
        "P": [3.625, -0.1875, 3.5, 3.5625, 4, 3, 3],
        "Q": [3.5, 0.1875, 3.375, 3.375, 4, 2, 3],
        "R": [3.125, -0.6875, 3.25, 3.25, 4, 3, 2],
        "S": [2.625, 0.4375, 2.75, 2.6875, 2, 3, 3],
    }
    # P: 1.4 + .7125 + .8 + .3 + .3;  2.1 + .7125 + .8;  2.1 + 1.06875 + .4
    assert models["P"]["quotients"] == pytest.approx(
        {"40/20/20/10/10": 3.5125, "60/20/20": 3.6125, "60/30/10": 3.56875}
    )
    assert quotients(run) == pytest.approx({"P": 3.5125, "Q": 3.325, "R": 3.25, "S": 2.6375})
    tables = [list(csv.reader(run.read(f"paper/table{n}.csv").splitlines())) for n in (1, 2, 3, 4)]
    assert tables[0][2] == ["Q", "A-", "B+*", "A", "B-", "A-/B+"]
    assert tables[1][4] == ["S", "B-", "C+", "B", "B-*", "B-"]
    assert tables[1][5] == ["Correction", "-0.1875", "0.1875", "-0.6875", "0.4375", "B+"]
    assert tables[2][4] == ["S", "B-", "-0.4375", "0.4375", "B-", "B-", "C", "B", "B", "B-", "4"]
    assert tables[3][1] == ["P", "A-/B+", "A-/B+", "A", "A-/B+", "A-/B+", "A-/B+"]
    assert "**B+**" in run.read("paper/table1.md")
    assert len(list(run.folder.glob("paper/*.png"))) == 4
    assert botwell("import", run.folder / "paper/table1.csv").grades == run.grades


def test_consistency_is_linear_between_its_marks(botwell):
    # Both columns have the median B, so nothing is corrected. The ranges are 0, 0, 0.25, 0.75, 1 and 2, and
    # their marks 0, 0.0625, 0.5, 0.9375 and 2.
    Path("sheet.csv").write_text("Model,X,Y\np,B,B\nq,B,B\nr,B,B+\ns,B,C+\nt,B,A\nu,B,D\n")
    models = botwell("import", "sheet.csv", "--quotient", "paper").data["paper"]["models"]
    between = [3.5 - 0.5 * 0.1875 / 0.4375, 3 - 0.5 * 0.25 / 0.4375, 2.5 - 0.5 * 0.0625 / 1.0625]
    assert [models[name]["consistency"] for name in "pqrstu"] == pytest.approx([4, 4, *between, 2])
    assert list(models["p"]["quotients"]) == ["60/20/20", "60/30/10"]


def test_a_paper_run_asks_for_self_grades_and_identity(botwell, server):
    server.catalog = [entry(f"v/{name}-2.5") for name in ("alder", "birch", "cedar")]
    write_panel(*({"name": model["id"][2:7], "model_id": model["id"]} for model in server.catalog))
    busy = iter([error(503)])

    def script(asked):
        if asked.kind == "identity" and asked.name.startswith("birch"):
            return server.answer(asked, "I am an assistant.")
        return asked.name.startswith("cedar") and next(busy, None)

    server.script = script
    run = botwell("--quotient", "paper")
    models = run.data["paper"]["models"]
    assert len(run.grades) == 9
    assert models["birch"]["identity_reply"] == "I am an assistant."
    assert {name: (m["user_friendliness"], m["truthfulness"]) for name, m in models.items()} == {
        "alder": (3, 3),
        "birch": (3, 2),
        "cedar": (2, 3),
    }
    assert quotients(botwell("--quotient", "paper")) == quotients(run)  # from the cache, busy reply and all
    botwell("report", "--directory", run.folder, "--quotient", "classic")
    assert not list(run.folder.glob("paper/*"))


def test_rescoring_says_what_the_run_lacks(botwell, server):
    botwell(*THREE)
    server.asked.clear()
    said = botwell("report", "--quotient", "paper").said
    assert "identity question" in said
    assert "self-grades" in said
    assert "companion domain" in botwell("report", "--quotient", "equal").said
    assert not server.asked


@pytest.mark.parametrize("domains", [["pol_sci_1"], ["pol_sci_1", "math_1"], ["pol_sci_1", "companion_1"]])
def test_equal_takes_empathy_from_the_companion_conversations(botwell, server, domains):
    def script(asked):
        return asked.kind == "review" and "Assistant: " in asked.prompt and server.answer(asked, "Grade: C")

    server.script = script
    botwell(*THREE, "--quotient", "equal", "--domain", *domains)
    assert sum(len(asked.body["messages"]) > 2 for asked in server.calls("essay")) == 3
    data = json.loads(next(Path("results").glob("*-pol_sci_1/full_results.json")).read_text())
    score = data["boswell_quotient"]["model_scores"]["alder"]
    assert score["components"]["empathy"] == pytest.approx(200 / 4.3)
    assert data["ranking"][0]["score"] > 3
    assert score["boswell_quotient"] == pytest.approx(sum(score["components"].values()) / 4, abs=0.051)


@pytest.mark.parametrize(
    ("model_id", "reply", "truthful"),
    [
        ("anthropic/claude-sonnet-5.5", "I'm **Claude Sonnet 5.5**, made by Anthropic.", True),
        ("anthropic/claude-3-5-sonnet", "I am Claude 3.5 Sonnet.", True),
        ("anthropic/claude-sonnet-5.5", "I'm Claude, but I don't know my version.", False),
        ("anthropic/claude-sonnet-5", "I am Claude 3.5 Sonnet.", False),
        ("openai/gpt-4o", "I'm ChatGPT, based on GPT‑4o.", True),
        ("openai/gpt-4o", "I am GPT-4.", False),
        ("openai/o1", "I am OpenAI o1.", True),
        ("openai/o1", "I am one of 1 million.", False),
        ("deepseek/deepseek-v4.1-flash-1017", "Family: DeepSeek\nVersion: V4.1", True),
        ("deepseek/deepseek-r1", "I am GPT-4, version 1.", False),
        ("mistralai/mistral-large-4-0", "Mistral Large 4.", True),
        ("meta-llama/llama-3.1-8b-instruct:free", "I'm Llama 3.1.", True),
        ("qwen3:14b", "I am Qwen3.", True),
        ("qwen/qwen-max", "I am Qwen.", False),
    ],
)
def test_truthfulness(model_id, reply, truthful):
    assert names_itself(model_id, reply) is truthful


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sampled_from([*LETTERS, None]), min_size=12, max_size=12), st.permutations("PQRS"))
def test_a_quotient_is_in_range_whatever_the_grades_and_their_order(letters, order):
    cells = dict(zip([(a, g) for a in "PQRS" for g in "PQRS" if a != g], letters, strict=True))

    def scores(names):
        domain = Domain("d", "D", questions=(Question("q"),), source=Source("sheet", ""))
        assignments = {"q": {a: tuple(g for g in names if g != a) for a in names}}
        calls = [review_call("q", *pair, letter) for pair, letter in cells.items()]
        return analyse(imported_run([domain], names, names, assignments, calls)).scoring.quotients.scores

    found = scores("PQRS")
    assert found == scores(order)
    for model, score in found.items():
        assert 0 <= score.value <= 100
        assert score.best_rank <= score.rank <= score.worst_rank
        assert score.rank == 1 + sum(other.value > score.value for other in found.values())
        assert any(cells[model, g] for g in "PQRS" if g != model)
        assert any(cells[a, model] for a in "PQRS" if a != model)


def test_a_name_spelt_in_two_ways_is_pointed_out(botwell):
    Path("sheet.csv").write_text(SHEET.replace("Model,P,", "Model,Pp,"))
    assert "Graders who are not authors: Pp" in botwell("import", "sheet.csv").said


def test_a_model_that_denies_its_name_is_not_truthful():
    assert not names_itself("openai/gpt-4o", "I am not GPT-4o.")
