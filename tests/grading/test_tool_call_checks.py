import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botwell.errors import InputError
from botwell.grading import schemas
from botwell.grading.checks import misfits, parse_check, run_check
from botwell.grading.tool_calls import fault_of
from botwell.record import Message, Question, Tool, ToolCall
from tests.grading.test_json_check import OBJECTS, SEEDED, VALUES
from tests.marking import passes

OSLO = {"name": "weather", "arguments": {"city": "Oslo"}}
OPENAI = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
BOOKING = {
    "type": "object",
    "properties": {
        "cabin": {"enum": ["economy", "business"]},
        "price": {"type": "number", "multipleOf": 0.01},
        "note": {"type": "string", "nullable": True},
        "legs": {"items": {"properties": {"from": {"pattern": "^[A-Z]{3}$"}}}, "uniqueItems": True},
    },
    "additionalProperties": False,
}


def call(name, **arguments):
    return ToolCall(name, json.dumps(arguments))


def check(reference):
    return parse_check("tool-call", [reference if isinstance(reference, str) else json.dumps(reference)])


def fault(arguments, schema=BOOKING):
    return fault_of(ToolCall("book", arguments), [Tool("book", parameters=schema)])


@pytest.mark.parametrize(
    "reference",
    [
        OSLO,
        [OSLO],
        [OPENAI],
        {"role": "assistant", "content": None, "tool_calls": [OPENAI]},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "name": "weather", "input": {"city": "Oslo"}}],
        },
        [{"weather": {"city": ["Oslo"]}}],
        'I will look (now).\n\nweather({"city": "Oslo"})',
    ],
)
def test_each_form_of_reference_asks_for_just_its_call(reference):
    right = call("weather", city="Oslo")
    replies = [
        [right],
        [],
        [right, right],
        [call("weather", city="Bergen")],
        [call("weather", city="Oslo", days=2)],
        [call("weather")],
        [call("time", city="Oslo")],
        [ToolCall("weather", '{"city": "Oslo"')],
    ]
    assert [calls for calls in replies if passes(check(reference), right.arguments, "", calls)] == [[right]]


@pytest.mark.parametrize("reference", [[], {"role": "assistant", "content": "Hello", "tool_calls": None}])
def test_a_reference_without_calls_forbids_them(reference):
    assert [passes(check(reference), "Hi", "", calls) for calls in ([], [call("time")])] == [True, False]


def test_an_argument_keeps_its_type():
    assert not passes(check('wait({"days": 2})'), "", "", [call("wait", days="2")])


@pytest.mark.parametrize(
    ("arguments", "passed"),
    [
        ({"x": 2.0}, True),
        ({"x": 1, "unit": "new york ny"}, True),
        ({"x": 1, "unit": None, "rows": [{"at": "-1.5"}]}, True),
        ({"x": 1, "rows": [{"at": "15"}]}, False),
        ({"x": 1, "rows": [{}]}, False),
        ({"x": True}, False),
        ({"x": [1, 2]}, False),
        ({"unit": "km"}, False),
    ],
)
def test_bfcl_lists_the_acceptable_values(arguments, passed):
    key = [{"geo.area": {"x": [1, 2], "unit": ["New York, NY", "km", ""], "rows": [[{"at": ["-1.5"]}], ""]}}]
    assert passes(check(key), "", "", [call("geo_area", **arguments)]) is passed


def test_a_call_that_suits_two_expected_ones_is_left_for_the_one_that_needs_it():
    key = check([{"f": {"x": [1, 2]}}, {"f": {"x": [1]}}])
    assert [passes(key, "", "", [call("f", x=x), call("f", x=2)]) for x in (1, 2)] == [True, False]


@SEEDED
@given(st.lists(st.tuples(st.sampled_from("fg"), OBJECTS), min_size=1, max_size=3), st.randoms())
def test_logged_calls_pass_in_any_order_but_not_with_one_fewer(made, random):
    calls = [call(name, **arguments) for name, arguments in made]
    logged = check(Message("assistant", "One moment.", tuple(calls)).text)
    random.shuffle(calls)
    assert [passes(logged, "", "", some) for some in (calls, calls[1:])] == [True, False]


@pytest.mark.parametrize(
    ("reference", "tools", "message"),
    [
        ([], [], "but no tools"),
        (OSLO, ["time"], "calls 'weather', which is not among its tools"),
        ("It is sunny.", ["weather"], "cannot be read"),
        ({"city": "Oslo"}, ["weather"], "cannot be read"),
        ({"name": "weather", "city": "Oslo"}, ["weather"], "no 'arguments'"),
        ({"name": "weather", "arguments": "{"}, ["weather"], "not a JSON object"),
        ("weather({})\nweather(city='Oslo')", ["weather"], "not a JSON object"),
    ],
)
def test_a_key_that_no_reply_could_meet_is_refused(reference, tools, message):
    with pytest.raises(InputError, match=f"Question 7 .*{message}"):
        misfits([Question("7", check=check(reference), tools=tuple(map(Tool, tools)))])


@pytest.mark.parametrize(
    "key",
    [
        [OSLO],
        [{"weather": {"city": ["Oslo"]}}],
        [{"name": "weather", "arguments": {"city": "Oslo", "unit": "C"}}],
    ],
)
@pytest.mark.parametrize(("unit", "passed"), [({}, True), ({"unit": "C"}, True), ({"unit": "K"}, False)])
def test_spelling_out_a_default_changes_nothing(key, unit, passed):
    tools = [Tool("weather", parameters={"properties": {"unit": {"default": "C"}}})]
    assert run_check(check(key), "", "", [call("weather", city="Oslo", **unit)], tools).passed is passed


def test_a_key_that_breaks_its_tools_schema_is_named_before_spending():
    tools = (Tool("weather", parameters={"properties": {"city": {"enum": ["Bergen"]}}}),)
    assert "breaks its tool's schema" in misfits([Question("7", check=check([OSLO]), tools=tools)])[0]


def test_a_dotted_name_in_a_key_names_the_tool_with_underscores():
    assert misfits([Question("7", check=check([{"geo.area": {}}]), tools=(Tool("geo_area"),))]) == []


@pytest.mark.parametrize("arguments", ["", " ", '{"price": 19.99, "note": null, "legs": [1, true]}'])
def test_a_good_call_has_no_fault(arguments):
    assert fault(arguments) == ""


def test_an_unknown_tool_is_named():
    assert fault_of(call("fly"), [Tool("book")]) == "there is no tool named 'fly'"


@pytest.mark.parametrize("arguments", ["{", "[]", "null", '"{}"', '{"price": NaN}', "{}{}", "[" * 5000])
def test_arguments_must_be_an_object_whatever_the_schema(arguments):
    assert fault(arguments, {"type": "dict"}) == "the arguments of 'book' are not a JSON object"


@pytest.mark.parametrize(
    ("arguments", "rule"),
    [
        ({"cabin": "first"}, "at 'cabin', 'first' is not one of ['economy', 'business']"),
        ({"legs": [{"from": "Oslo"}]}, "at 'legs[0].from', 'Oslo' does not match '^[A-Z]{3}$'"),
        ({"legs": [{"n": 1}, {"n": 1.0}]}, "has non-unique elements"),
        ({"price": 1.005}, "1.005 is not a multiple of 0.01"),
        ({"price": "x" * 9000}, "xxx' is not of type 'number'"),
        ({"seat": 1}, "('seat' was unexpected)"),
    ],
)
def test_the_broken_rule_is_named(arguments, rule):
    assert fault(json.dumps(arguments)).endswith(rule)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "dict"},
        {"$ref": "#"},
        {"$ref": "#/absent"},
        {"properties": {"a": {"pattern": "("}}},
        {"properties": {"a": {"pattern": "^(a|aa)+$"}}},
    ],
)
def test_a_schema_that_cannot_be_applied_faults_no_one(schema, monkeypatch):
    monkeypatch.setattr(schemas, "SECONDS", 0.05)
    assert fault(json.dumps({"a": "a" * 80 + "!"}), schema) == ""


def test_a_schema_is_never_fetched(tmp_path):
    (tmp_path / "s.json").write_text('{"required": ["a"]}')
    assert fault("{}", {"$ref": (tmp_path / "s.json").as_uri()}) == ""


KEYWORDS = ["type", "properties", "required", "enum", "const", "not", "anyOf", "additionalProperties", "$ref"]


@SEEDED
@given(st.dictionaries(st.sampled_from(KEYWORDS), VALUES, max_size=2), OBJECTS.map(json.dumps) | st.text())
def test_any_fault_is_one_short_line(schema, arguments):
    said = fault(arguments, schema)
    assert said.isprintable()
    assert len(said) < 350
