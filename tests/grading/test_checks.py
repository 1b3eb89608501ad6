import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.datasets.prompts import prompts_from_rows, read_prompts
from botwell.errors import InputError
from botwell.grading import schemas
from botwell.grading.checks import parse_check, run_check
from botwell.record import Check
from tests.driver import THREE
from tests.marking import passes

ENDLESS = r"^(a|aa)+$"


def with_schema(schema):
    return parse_check("is-json: a.json", (), lambda _: json.dumps(schema))


@pytest.mark.parametrize(
    ("check", "passing", "failing"),
    [
        ("equals: Paris", [" Paris\n"], ["paris", "Paris."]),
        ("Contains:12:30", ["At 12:30."], ["At 12."]),
        ("contains: Caf\u00e9", ["Cafe\u0301 Noir"], ["café"]),
        ("equals: I can't - sorry", ["I can’t – sorry"], ["I cant - sorry"]),
        ("icontains: New York", ["new\u202fyork", "Ｎｅｗ\u00a0York"], ["NewYork"]),
        ("equals: 102", ["１０２"], ["10²"]),
        ("icontains: straße", ["Die STRASSE"], ["Weg"]),
        (r"regex: ^\d{3}$", ["123\n\n"], ["1234"]),
        ("is-json", ["[1]", '```json\n{"a": "```"}\n```', "```\n1\n```"], ["NaN", "{'a': 1}", "So: {}", ""]),
        (
            "number: 18",
            ["9 * 2 = **18**.", "$18.00", r"\boxed{18}", "18 m^2"],
            ["-18", "18.4", "18 or 9"],
        ),
        ("number: 1234.5", ["1,234.50", "1.234,5", "1 234,5", "1'234.5", r"1{,}234.5"], ["234.5", "1,234"]),
        ("number: 70,000", ["70000", "$70,000.", "7e4", r"7 \times 10^{4}"], ["70.000", "70", "7,000"]),
        ("number: 123456", ["1,23,456"], ["123,457"]),
        ("number: -5", ["It is −5.", "x=-5", "-$5", "答案是-5"], ["5", "3-5", "five"]),
        ("number: 3.14159", ["3.14", "3.141592"], ["3", "3.15"]),
        ("number: 2/3", ["0.67", r"\frac{4}{6}"], ["3", "0.66"]),
        ("number: 0.3", [".3", "0.30000000000000004"], ["0.34", "0"]),
        ("number: 5", ["5 apples"], ["1,5", "9" * 5000]),
        ("number: 12345678901234567890", ["12,345,678,901,234,567,890"], ["12345678901234567891"]),
    ],
)
def test_what_passes(check, passing, failing):
    assert [answer for answer in passing + failing if passes(parse_check(check), answer)] == passing


@pytest.mark.parametrize(
    ("check", "answer", "reason"),
    [
        ("contains: Lima", "Peru", "it lacks 'Lima'"),
        ("number: 18", "So it is 17 eggs.", "its final answer is '17', not '18'"),
        ("number: 18", "So it is 18 eggs.", "its final answer is '18'"),
        ("choice: B", "Answer: C", "it chooses C, not B"),
        ('json: {"a": 1}', "{'a': 1}", "it is not JSON"),
        ('json: {"a": [{"b": 1}]}', '{"a": [{"b": 1, "c": 2}]}', "it has the extra key 'a[].c'"),
        ('json: {"a": 1, "b": 2}', '{"a": 1, "b": 3}', "it has a wrong value at 'b'"),
    ],
)
def test_a_check_gives_its_reason(check, answer, reason):
    assert run_check(parse_check(check), answer).reason == reason


def test_without_a_value_the_reference_is_used():
    assert passes(parse_check("number", ["She sells 16 - 3 - 4 = 9 eggs.\n#### 18"]), "18")
    either = parse_check("icontains", ["NYC", "New York"])
    assert passes(either, "new york")
    assert not passes(either, "Boston")
    assert parse_check("is-json", ["a reference"]) == Check("is-json")


@settings(derandomize=True, deadline=None)
@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]))
def test_any_amount_is_read_in_any_style(cents, signs):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", signs))
    assert passes(parse_check(f"number: {cents / 100:.2f}"), f"Step 3 gives {written}.")
    assert not passes(parse_check(f"number: {(cents + 1) / 100:.2f}"), f"Step 3 gives {written}.")


@settings(derandomize=True, deadline=None)
@given(st.text() | st.text('0123456789-.,/e^x {}[]":`\n٣'))
def test_no_answer_raises(answer):
    for check in parse_check("number: 1.5"), parse_check("is-json"), with_schema({"multipleOf": 0.1}):
        assert passes(check, answer) in (True, False)


def test_a_schema_is_applied_with_its_references_and_patterns():
    check = with_schema(
        {
            "$defs": {"code": {"type": "string", "pattern": "^[A-Z]+$"}},
            "properties": {"pattern": {"$ref": "#/$defs/code"}},
            "patternProperties": {"^n": {"type": "integer"}, "^s": {"type": "string"}},
            "additionalProperties": False,
        }
    )
    answers = [{"pattern": "AB", "n.1": 1, "s": ""}, {}, {"pattern": "ab"}, {"n": "1"}, {"other": 1}]
    assert [passes(check, json.dumps(answer)) for answer in answers] == [True, True, False, False, False]


def test_patterns_have_a_time_limit(monkeypatch):
    monkeypatch.setattr(schemas, "SECONDS", 0.01)
    text = "a" * 80 + "!"
    draft = {"$schema": "http://json-schema.org/draft-07/schema#"}
    assert not passes(parse_check(f"regex: {ENDLESS}"), text)
    assert not passes(with_schema(draft | {"pattern": ENDLESS, "items": {"$ref": "#"}}), json.dumps([text]))


LIST = {"type": "array"}
DANGLING = {"$ref": "#/components/absent"}


@pytest.mark.parametrize(
    "file",
    [
        {"name": "items", "strict": True, "schema": LIST},
        {"type": "json_schema", "json_schema": {"name": "items", "schema": LIST}},
        {"type": "function", "function": {"name": "add", "parameters": LIST}},
        {"name": "add", "input_schema": LIST},
        {"$ref": "#/components/list", "components": {"list": LIST}},
        LIST | {"examples": [DANGLING], "properties": {"$ref": {}, "schema": {}}},
    ],
)
def test_the_schema_inside_a_file_is_applied(file):
    assert [passes(with_schema(file), answer) for answer in ("[]", "{}")] == [True, False]


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ({}, "any JSON would pass"),
        ({"name": "Ada", "age": 36}, "any JSON would pass"),
        ({"name": "items", "schema": {"title": "Items"}}, "any JSON would pass"),
        ({"items": {"$ref": "#/components/a"}, "components": {"a": {"items": DANGLING}}}, "absent"),
        (LIST | {"components": {"unused": {"items": DANGLING}}}, "absent"),
        ({"items": {"$ref": "#/components/a"}, "components": {"a": {"type": "word"}}}, "no JSON schema"),
        (
            {"items": {"$ref": "#/components/a"}, "components": {"a": {"pattern": "("}}},
            "no regular expression",
        ),
        ({"items": {"$ref": "#/title"}, "title": "Items"}, "no JSON schema"),
        ({"$ref": "#"}, "no JSON schema"),
    ],
)
def test_a_schema_that_cannot_work_is_refused(file, message):
    with pytest.raises(InputError, match=message):
        with_schema(file)


def test_a_dangling_reference_is_refused_before_any_call(botwell, server):
    schema = {"items": {"$ref": "#/components/a"}, "components": {"a": DANGLING}}
    Path("a.json").write_text(json.dumps(schema))
    assert "/components/absent" in botwell(*THREE, "--check", "is-json: a.json", status=2).said
    assert not server.asked


def test_a_schema_fetches_nothing(server):
    with pytest.raises(InputError, match="Nothing is fetched"):
        with_schema({"items": {"$ref": f"{server.url}/models"}})


def test_a_rows_check_comes_before_the_flags_and_its_schema_lies_beside_the_file(tmp_path):
    (tmp_path / "list.json").write_text('{"type": "array"}')
    (tmp_path / "p.csv").write_text("prompt,reference,check\n2+2?,4,\nList,,is-json: list.json\n")
    checks = [question.check for question in read_prompts(tmp_path / "p.csv", checks=["number"]).questions]
    assert checks == [Check("number", "4"), Check("is-json", '{"type": "array"}')]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("contain: x", "Did you mean 'contains'"),
        ("equals", "nothing to compare with.*--column reference=NAME"),
        ("number: many", "holds no number"),
        ("number: B", "use the check choice"),
        ("regex: (", "no regular expression"),
        ("is-json: absent.json", "does not exist"),
        ("is-json: bad.json", "no JSON schema"),
    ],
)
def test_a_broken_check_names_its_row(tmp_path, check, message):
    (tmp_path / "bad.json").write_text('{"type": "word"}')
    (tmp_path / "p.csv").write_text(f"prompt,check\nOne,\nTwo,{check}\n")
    with pytest.raises(InputError, match=f"row 3 has a broken check.*{message}"):
        read_prompts(tmp_path / "p.csv")


def test_a_broken_flag_is_named_even_where_no_row_needs_it():
    with pytest.raises(InputError, match=r"^--check has a broken check"):
        prompts_from_rows([{"prompt": "a", "check": "is-json"}], checks=["nmber"])


def write_row(reference):
    row = {"question": "The capital of France?", "choices": ["London", "Paris"], "answer": reference}
    Path("p.jsonl").write_text(json.dumps(row))


@pytest.mark.parametrize(
    ("check", "reference", "replies"),
    [
        ("choice", "B", ["The answer is (B).", "It is Paris.", "Answer: A"]),
        ("math", r"4\sqrt{2}", [r"\boxed{\sqrt{32}}", "It is 4√2.", r"\boxed{7\sqrt{2}}"]),
    ],
)
def test_a_run_marks_its_answers(botwell, server, check, reference, replies):
    write_row(reference)
    by_model = dict(zip(THREE[1:], replies, strict=True))
    server.script = lambda asked: asked.kind == "essay" and server.answer(asked, by_model[asked.name])
    contestants = botwell(*THREE, "--prompts", "p.jsonl", "--check", check).data["contestants"]
    assert [contestants[name]["checks"]["passed"] for name in by_model] == [1, 1, 0]


@pytest.mark.parametrize(
    ("check", "reference", "status", "said"),
    [
        ("equals", "B", 0, "Use the check choice"),
        ("icontains", "(B)", 0, "Use the check choice"),
        ("equals", "So 9 are left. #### 9", 0, "Use the check number or math"),
        ("number", "B", 2, "use the check choice"),
        ("choice", "Rome", 2, "none of its options"),
    ],
)
def test_a_check_that_does_not_suit_the_file_is_named_before_spending(
    botwell, check, reference, status, said
):
    write_row(reference)
    assert said in botwell(*THREE, "--prompts", "p.jsonl", "--check", check, "--dry-run", status=status).said


@pytest.mark.parametrize(("check", "reference"), [("choice", "B"), ("number", "1,000"), ("equals", "Paris")])
def test_a_check_that_suits_the_file_brings_no_warning(botwell, check, reference):
    write_row(reference)
    assert "Warning" not in botwell(*THREE, "--prompts", "p.jsonl", "--check", check, "--dry-run").said
