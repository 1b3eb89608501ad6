"""The files of a run with system prompts, supplied answers, checks, rounds and digests."""

import csv
import io
import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import matplotlib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from botwell.analysis.quotients.schemes import SCHEMES
from botwell.analysis.results import analyse
from botwell.datasets.answers import questions_in, read_answers
from botwell.datasets.prompts import read_prompts
from botwell.grading import letters
from botwell.record import (
    Call,
    Check,
    Citations,
    Contestant,
    Domain,
    Failure,
    Key,
    Message,
    Model,
    Question,
    Round,
    Run,
    Settings,
    Setup,
    answer_hash,
    jobs_for,
)
from botwell.reports import charts, exports
from botwell.reports.folder import to_continue, write_reports
from botwell.reports.formats import csv_text
from botwell.store.folders import open_folder
from tests.analysis.test_quotients import original_file
from tests.driver import THREE
from tests.made_runs import answer_calls
from tests.standin import error

GRADERS = ("p", "q", "r")
# Each with its letter, and the cost and seconds of an answer.
CONTESTANTS = [
    (Contestant("p (long)", "p", "Say much."), "A", 0.004, 8.0),
    (Contestant("p (short)", "p", "Say little."), "B", 0.001, 2.0),
    (Contestant("q", "q"), "B+", 0.00095, 4.0),
    (Contestant("r", "r"), "C", 0.002, 1.0),
    (Contestant("app", file="app.csv"), "A-", 5.0, 3.0),
    (Contestant("log", file="log.csv"), "B-", None, None),
]
QUESTIONS = tuple(Question(f"q{n}", (Message("user", f"Question {n}?"),)) for n in range(1, 6))


def mixed_run(questions=QUESTIONS, changes=None, text=None, **setup):
    """`changes` gives other fields for the answers of some (question, author)."""
    calls, assignments = [], {}
    for turn, question in enumerate(questions):
        for who, letter, cost, seconds in CONTESTANTS:
            key, said = who.answer_job(question.id).key(), text or f"{who.name} on {question.id}"
            fields = {"text": said, "cost": cost, "cost_source": "billed", "latency": seconds}
            fields |= {"passed": True} if question.check else {}
            fields |= (changes or {}).get((question.id, who.name), {})
            calls += answer_calls(key, supplied=not who.model, **fields)
            graders = tuple(name for name in GRADERS if name != who.model)
            assignments.setdefault(question.id, {})[who.name] = graders
            for grader in graders if "error" not in fields and fields.get("passed", True) else ():
                given = letters.LETTERS[letters.LETTERS.index(letter) + (turn % 3 == GRADERS.index(grader))]
                key = Key("review", grader, question.id, who.name, answer_hash(said))
                review = Call(key, text=f"Grade: {given}", assessment=letters.grade(given))
                calls.append(replace(review, cost=0.01, cost_source="billed", latency=1.0, phase="grading"))
    contestants = tuple(who for who, *_ in CONTESTANTS)
    domains = (Domain("own", "Own", questions=questions),)
    models = tuple(Model(name, f"acme/{name}") for name in GRADERS)
    blank = Setup(
        "2026-01-01 00:00:00", models, contestants, GRADERS, domains, jobs_for(assignments, contestants)
    )
    return Run(replace(blank, **setup), tuple(replace(call, number=n) for n, call in enumerate(calls, 1)))


def written(run, folder, charts=False):
    assert write_reports(analyse(run), folder, charts=charts) == []
    return json.loads((folder / "full_results.json").read_bytes())


def sheet(folder, name):
    header, *rows = load_workbook(folder / "results.xlsx")[name].values
    return [dict(zip(header, (*row, *[None] * len(header)), strict=False)) for row in rows]


def test_money_and_time_go_by_contestant_and_leave_supplied_answers_out_of_the_bill(tmp_path):
    data = written(mixed_run(), tmp_path)
    cost = data["cost"]
    assert (cost["total_cost"], cost["basis"]) == (pytest.approx(5 * (0.00795 + 14 * 0.01)), "billed")
    assert set(cost["essay_costs"]) == {"p (long)", "p (short)", "q", "r"}
    assert cost["cost_per_answer"] == pytest.approx(
        {who.name: each for who, _, each, _ in CONTESTANTS if each}
    )
    assert data["timing"]["model_timing"]["essay"] == {who.name: s for who, _, _, s in CONTESTANTS if s}
    board = {row["Contestant"]: row for row in sheet(tmp_path, "Leaderboard")}
    assert [board[name]["Cost of 1,000 answers"] for name in ("q", "log")] == [pytest.approx(0.95), None]
    assert [row["Shortlisted"] for row in board.values()] == ["yes", *["no"] * 5]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_contestants_share_their_models_work_as_a_grader_and_a_file_has_none(scheme, tmp_path):
    quotient = written(mixed_run(settings=Settings(quotient=scheme)), tmp_path)["boswell_quotient"]
    long, short = (quotient["model_scores"][f"p ({size})"]["components"] for size in ("long", "short"))
    if scheme == "paper":
        assert long["accuracy"] > short["accuracy"]
        return
    assert long["evaluation"] == short["evaluation"]
    assert short["efficiency"] > long.get("efficiency", 0)
    if scheme != "original":
        assert set(quotient["unscored"]) == {"app", "log"}
        assert "grades given" in quotient["unscored"]["app"]


def run_with_auto_fails(**setup):
    questions = tuple(replace(question, check=Check("contains", "on")) for question in QUESTIONS)
    refusal = {"text": None, "error": Failure("refused", "the model refused", final=True)}
    changes = {("q1", "q"): refusal, ("q2", "q"): {"passed": False}, ("q3", "q"): {"passed": False}}
    return mixed_run(questions, changes, **setup)


def test_failed_checks_and_refusals_are_counted(tmp_path):
    data = written(run_with_auto_fails(), tmp_path)
    assert data["contestants"]["q"]["checks"] == {"passed": 2, "checked": 5, "pass_rate": 0.4}
    assert [data["contestants"][name]["refused"] for name in ("q", "r")] == [1, 0]
    assert data["boswell_quotient"]["model_scores"]["q"]["components"]["performance"] == 0


def test_the_papers_median_counts_forfeits_too():
    paper = analyse(run_with_auto_fails(settings=Settings(quotient="paper"))).scoring.paper
    assert paper.metrics.raw_median["q"] == 0


def test_forfeits_survive_an_import_of_the_reviews(botwell, tmp_path):
    scores = {
        row["model"]: row["score"] for row in written(run_with_auto_fails(), tmp_path / "out")["ranking"]
    }
    again = botwell("import", "out/reviews.csv").data["ranking"]
    assert {row["model"]: row["score"] for row in again} == pytest.approx(scores)


PIECES = [
    "=1+1",
    "'",
    "-",
    "---",
    '"',
    ",",
    ";",
    "\t",
    "\n",
    "\r\n",
    " ",
    "é日",
    "N/A",
    "007",
    "{{x}}",
    "[1]",
]
TEXTS = st.lists(st.sampled_from([*PIECES, '[{"role": "user", "content": "x"}]']), max_size=4).map("".join)
TEXTS = TEXTS.map(str.strip).filter(bool)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(TEXTS, TEXTS)
def test_answers_read_back_exactly(tmp_path_factory, prompt, answer):
    talk = (Message("system", "Be kind."), Message("user", prompt))
    questions = (Question("=a", (Message("user", prompt),)), Question("7", talk))
    results = analyse(mixed_run(questions, text=answer))
    file = tmp_path_factory.mktemp("answers") / "answers.csv"
    file.write_bytes(csv_text(exports.answers_table(results)).encode())
    assert questions_in(file).questions == questions
    read = read_answers(file, None, questions)
    assert not read.warnings
    assert [(a.question, a.author, a.text, a.cost, a.latency) for a in read.answers] == [
        (question.id, who.name, answer, cost, seconds)
        for question in questions
        for who, _, cost, seconds in CONTESTANTS
    ]


def race():
    """Three contestants leave after two questions, which a model wrote, and a model sums up one's reviews."""
    questions = tuple(replace(question, written_by="q", category="easy") for question in QUESTIONS)
    names = tuple(contestant.name for contestant, *_ in CONTESTANTS)
    rounds = (
        Round("ask", names, 2, GRADERS, 2),
        Round("ask", names[:3], 5, GRADERS, 3, left=dict.fromkeys(names[3:], "behind")),
    )
    run = mixed_run(questions, rounds=rounds, settings=Settings(policy="race", choose_graders=True))
    late = {(question.id, name) for question in questions[2:] for name in names[3:]}
    calls = [call for call in run.calls if (call.key.question, call.key.author) not in late]
    summary = Call(
        Key("explain", "r", author="q"),
        999,
        text="Weakness: <b>Vague</b>. [1]",
        assessment=Citations({1: "q2"}),
    )
    (domain,) = run.setup.domains
    jobs = tuple(job for job in run.setup.jobs if (job.question, job.author) not in late)
    return Run(replace(run.setup, jobs=jobs, domains=(replace(domain, is_own=True),)), (*calls, summary))


def test_the_json_of_a_race_has_who_left_and_marks_what_a_model_wrote(tmp_path):
    data = written(race(), tmp_path)
    assert data["digests"]["q"]["model_written"]
    assert data["contestants"]["r"]["left_after"] == 2


def test_written_questions_read_back_and_edits_to_them_are_kept(tmp_path):
    run = race()
    questions = run.setup.questions
    written(run, tmp_path)
    prompts = tmp_path / "prompts.csv"
    assert [(q.id, q.messages, q.category) for q in read_prompts(prompts).questions] == [
        (q.id, q.messages, q.category) for q in questions
    ]
    prompts.write_bytes(prompts.read_bytes().replace(b"Question 2", b"My own"))
    written(run, tmp_path)
    assert "My own" in prompts.read_text()
    assert "Question 2" in (tmp_path / "prompts-unedited.csv").read_text()


def test_two_threads_draw_the_same_pictures_and_change_no_setting(tmp_path):
    before, run = dict(matplotlib.rcParams), mixed_run()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: written(run, tmp_path / name, charts=True), "ab"))
    one, other = ({f.name: f.read_bytes() for f in (tmp_path / name / "charts").iterdir()} for name in "ab")
    assert len(one) == 11
    assert {name for name in one if one[name] != other[name]} <= {"time_breakdown.png"}
    assert dict(matplotlib.rcParams) == before


def test_the_cost_chart_puts_an_unknown_cost_last_and_not_at_zero():
    unknown = {(question.id, "p (long)"): {"cost": None, "cost_source": "unknown"} for question in QUESTIONS}
    drawn = charts.of_the_classic_test(analyse(mixed_run(changes=unknown)), dict)
    plot = drawn["charts/cost_breakdown.png"]().plot
    assert (plot.get_yticklabels()[-1].get_text(), plot.texts[-1].get_text()) == ("p (long)", "unknown")


def test_the_cost_plot_names_every_mark():
    chart = charts.quality_against_cost(analyse(mixed_run()))
    names = {text.get_text() for text in chart.plot.texts}
    assert names == {"p (long) (recommended)", "app", "q", "p (short)", "r"}
    assert "No cost is known for log" in chart.note


def test_a_partial_run_gives_a_command_that_finishes_it(botwell, server):
    server.script = lambda asked: (
        asked.kind == "review" and asked.name == "birch" and error(402, "no credits")
    )
    run = botwell(*THREE, status=3)
    command = run.data["to_continue"]
    files = [file for ending in ("md", "txt", "html") for file in run.folder.rglob(f"*.{ending}")]
    assert [file.name for file in files if command not in file.read_text(encoding="utf-8")] == []
    assert command in str(sheet(run.folder, "Notes"))
    assert command in run.read("grades.json")
    server.script = lambda asked: None
    finished = botwell(*shlex.split(command)[1:])
    assert len(finished.grades) == 6
    assert finished.data["to_continue"] is None


def test_an_answer_that_a_file_lacks_is_no_reason_to_resume():
    run = mixed_run()
    results = analyse(
        Run(run.setup, tuple(c for c in run.calls if (c.key.question, c.key.author) != ("q1", "app")))
    )
    assert results.caveats.missing
    assert to_continue(results, Path("a")) is None


def test_the_page_has_each_command_as_it_was_typed(botwell):
    first = botwell(*THREE, "--domain", "math_1", "--budget=5")
    whole = botwell("resume", "--questions", 2, first.folder)
    typed = open_folder(whole.folder).setup().commands
    assert [shlex.split(command)[-1] for command in typed] == ["--budget=5", str(first.folder)]
    assert "\n".join(typed) in whole.read("report.html")


def test_an_aggregate_leads_with_peer_scores_and_each_domain_keeps_its_time(botwell):
    first = original_file("20250101-000000-one")
    second = original_file("20250202-000000-two", stamp="2025-02-02 00:00:00")
    run = botwell("import", first, second)
    report = run.read("aggregate_boswell_report.md")
    assert "| Domain | Highest peer score | Top Model by Quotient |" in report
    assert report.index("## Peer Ranking") < report.index("## Top Performing Models by Boswell Quotient")
    (two,) = Path("results").glob("*-two")
    for name in ("boswell_report.md", "report.html", "grades.json"):
        assert "2025-02-02" in (two / name).read_text(encoding="utf-8")
        assert "2025-01-01" not in (two / name).read_text(encoding="utf-8")


def test_the_kindest_grader_has_the_highest_leniency_and_few_graders_are_noted(botwell, server):
    server.script = lambda a: a.kind == "review" and server.answer(a, f"Grade: {'BA'[a.name == 'elm']}")
    run = botwell(*THREE, "--judges", "elm", "fir", "ginkgo", "--graders", 2, "--questions", 3)
    assert max(sheet(run.folder, "Graders"), key=lambda row: row["Leniency"])["Grader"] == "elm"
    assert "Answers had different graders" in run.read("boswell_quotient.md")
    rows = list(csv.DictReader(io.StringIO(run.read("answers.csv"))))
    assert list(rows[0]) == ["id", "prompt", "author", "answer", "score", "cost", "latency"]
    assert len(rows) == 9
    assert all(3 <= float(row["score"]) <= 4 for row in rows)
