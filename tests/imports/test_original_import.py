import hashlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.errors import InputError
from botwell.imports.original import read_original
from botwell.record import Key, Stored, answer_hash


def usage(duration=2.0, tokens=100):
    return {
        "input_tokens": tokens,
        "output_tokens": tokens,
        "total_cost": tokens * 2e-6,
        "duration": duration,
    }


def cell(grade, number, feedback="Fine."):
    return {"grade": grade, "numeric_grade": number, "feedback": feedback, "cost_info": usage()}


def results():
    return {
        "domain": {"name": "Civics - Level 1", "description": "Votes."},
        "run_timestamp": "2025-03-01 10:20:30",
        "essays": {"Ant": "On ants.", "Bee: 2 (free)": "On bees.", "Cat": "On cats."},
        "essay_files": {"Ant": "results\\20250301-102030-civics_1-free\\essays\\Ant.md"},
        "available_models": ["Ant", "Bee: 2 (free)", "Cat", "Dog", "Eel"],
        "selected_models": ["Ant", "Bee: 2 (free)", "Cat", "Dog"],
        "grades": {
            "Cat": {"Ant": cell("B+", 3.25), "Bee: 2 (free)": cell("N/A", 0.0, "Sound.\n\nGrade: B-")},
            "Ant": {"Cat": cell("a", 0.0, "Grade: C")},
            "Bee: 2 (free)": {},
        },
        "summary": {"Ant": {"median_numeric": 4.0}},
        "cost": {"essay_costs": {"Ant": usage(9.0), "Cat": usage(tokens=0)}},
        "timing": {
            "step_durations": {"grading": 12.5},
            "model_timing": {"essay": {"Ant": 0.002}, "grading": {"Cat": {"Ant": 2.001}}},
        },
        "boswell_quotient": {"component_weights": {"performance": 0.7, "evaluation": 0.3}},
        "empathy": {"scores": {"Ant": 41.5}},
    }


@pytest.fixture
def read(tmp_path):
    def read(data, name="full_results.json", **options):
        (tmp_path / name).write_text(data if isinstance(data, str) else json.dumps(data))
        return read_original(tmp_path, **options)

    return read


def calls(run, kind):
    return [call for call in run.calls if call.key.kind == kind]


def test_setup(read, tmp_path):
    setup = read(results()).setup
    [domain] = setup.domains
    assert (domain.id, domain.name, setup.started) == ("civics_1", "Civics - Level 1", "2025-03-01 10:20:30")
    assert setup.authors == setup.graders == ("Ant", "Bee: 2 (free)", "Cat")
    assert setup.assignments["civics_1:1"]["Ant"] == ("Bee: 2 (free)", "Cat")
    assert setup.left_out == {"Dog": "it was selected, but wrote no essay"}
    source = domain.source
    assert source.digest == hashlib.sha256((tmp_path / "full_results.json").read_bytes()).hexdigest()
    assert (source.step, source.weights) == (0.25, {"performance": 0.7, "evaluation": 0.3})
    assert (source.empathy, source.step_durations) == ({"Ant": 41.5}, {"grading": 12.5})


def test_grades_are_standard_and_the_stored_ones_are_kept(read):
    reviews = calls(read(results()), "review")
    assert reviews[0].key == Key("review", "Cat", "civics_1:1", "Ant", answer_hash("On ants."))
    assert [(call.letter, call.points, call.stored) for call in reviews] == [
        ("B+", 3.3, Stored("B+", 3.25, 2.001)),
        (None, None, Stored("N/A", 0.0)),
        ("A", 4.0, Stored("a", 0.0)),
    ]


def test_reread(read):
    reviews = calls(read(results(), reread=True), "review")
    assert [(call.stored.letter, call.letter) for call in reviews] == [
        ("B+", None),
        ("N/A", "B-"),
        ("a", "C"),
    ]


def test_latency_and_cost(read):
    run = read(results())
    cached, unknown, no_usage = calls(run, "essay")
    assert (cached.latency, cached.stored.seconds, calls(run, "review")[0].latency) == (9.0, 0.002, 2.001)
    assert (cached.cost, cached.cost_source, cached.input_tokens) == (pytest.approx(2e-4), "flat", 100)
    assert (unknown.latency, unknown.cost, no_usage.cost, no_usage.output_tokens) == (None,) * 4


def test_one_self_grade_means_that_all_were_expected(read):
    data = results()
    data["grades"]["Ant"]["Ant"] = cell("A", 4.0)
    setup = read(data).setup
    assert setup.settings.self_grading
    assert "Cat" in setup.assignments["civics_1:1"]["Cat"]


@pytest.mark.parametrize(("performance", "step"), [(400 / 4.3, 0.3), (400 / 4.25, 0.25), (None, None)])
def test_scale_of_a_run_without_a_signed_grade(read, performance, step):
    data = results() | {"grades": {"Cat": {"Ant": cell("A", 4.0)}}}
    data["boswell_quotient"]["model_scores"] = {"Ant": {"components": {"performance": performance}}}
    assert read(data).setup.domains[0].source.step == step


def test_grades_json_keeps_the_essays_costs(read):
    run = read({key: results()[key] for key in ("domain", "grades", "summary", "cost")}, "grades.json")
    assert run.setup.domains[0].id == "civics_level_1"
    assert [(call.text, call.latency) for call in calls(run, "essay")] == [(None, 9.0), (None, 2.0)]
    assert {call.key.essay for call in calls(run, "review")} == {answer_hash(None)}


def test_partial_results_with_half_a_surrogate_pair(read):
    run = read({"essays": {"Ant\ud83d": "Cut \ud83d"}}, "partial_results.json")
    assert [(call.key.model, call.text) for call in run.calls] == [("Ant\ufffd", "Cut \ufffd")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('{\n"essays": {"Ant": "cut', "line 2, column 19"),
        ({"grades": {"Ant": {"Bee": cell("A", "high")}}}, "grades > Ant > Bee > numeric_grade"),
        ({"grades": {"Ant": {"Bee": "A"}}}, "grades > Ant > Bee: Input should be an object"),
        (results() | {"run_timestamp": "Tuesday"}, "at run_timestamp"),
        ({"aggregated_data": {}}, "is an aggregate"),
        ({"models": []}, "no essays and no grades"),
        ([], "not the results of a run"),
    ],
)
def test_broken_files(read, data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_folder_without_results(tmp_path):
    with pytest.raises(InputError, match=r"holds none of full_results\.json"):
        read_original(tmp_path)


@settings(derandomize=True, deadline=None)
@given(st.data(), st.sampled_from([None, "", "x", -1, 1e308, float("nan"), True, [], [1], {}, {"a": None}]))
def test_any_damaged_value_is_read_or_refused(tmp_path_factory, data, junk):
    damaged = part = results()
    key = data.draw(st.sampled_from(list(part)))
    while isinstance(part[key], dict) and part[key] and data.draw(st.booleans()):
        part = part[key]
        key = data.draw(st.sampled_from(list(part)))
    part[key] = junk
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(damaged))
    try:
        run = read_original(path)
    except InputError as error:
        assert "damaged.json, at " in str(error)
    else:
        [panels] = run.setup.assignments.values()
        assert all(call.key.model in panels[call.key.author] for call in calls(run, "review"))


@pytest.mark.parametrize("summary", [{"Ant": {"median_numeric": "B+"}}, {"Ant": "B+"}, ["Ant"]])
def test_figures_that_are_worked_out_again_are_not_checked(read, summary):
    fork = results() | {"summary": summary}
    fork["boswell_quotient"]["model_scores"] = {"Ant": {"components": {"performance": "high"}}, "Cat": 3}
    assert read(fork).calls == read(results()).calls
