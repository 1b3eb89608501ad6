import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.datasets.prompts import prompts_from_rows
from botwell.errors import InputError
from botwell.grading.checks import field_results, parse_check
from botwell.record import Check
from tests.marking import passes

SEEDED = settings(derandomize=True, deadline=None, max_examples=60, database=None)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("abc", min_size=1), inner, max_size=3)
    ),
    max_leaves=8,
)
OBJECTS = st.dictionaries(st.text("abc", min_size=1), VALUES, min_size=1, max_size=3)
INVOICE = {"total": 12.5, "seller": {"name": "Café", "vat": None}, "lines": [{"price": 10}, {"price": 2.5}]}


def check(reference):
    return parse_check("json", [json.dumps(reference)])


@pytest.mark.parametrize(
    ("reference", "right", "wrong"),
    [
        (12, [12.0, "12", "12.00"], [12.01, "12 EUR", "012", [12], None]),
        ("12.50", [12.5, " 12.50"], ["12.5", "12,50"]),
        ("007", ["007"], [7]),
        (0.1 + 0.2, [0.3], [0.3000001]),
        (10**20, [1e20], [10**20 + 1]),
        (True, [True], [1, "true"]),
        (0, [0.0], [False, None, ""]),
        (None, [None], [0, "", "null", [], {}, False]),
        ("Café d’Or", ["Cafe\u0301 d'Or"], ["café d'or", "Cafe d'Or"]),
        ([1, 2], [[1.0, 2]], [[2, 1], [1], [1, 2, 2], [1, 2, None]]),
        ({"é": 1, "b": None}, [{"e\u0301": 1}, {"é": 1, "c": None}], [{"é": 1, "c": 2}, {"É": 1}, {}]),
    ],
)
def test_values_count_and_layout_does_not(reference, right, wrong):
    passed = [value for value in right + wrong if passes(check({"x": reference}), json.dumps({"x": value}))]
    assert json.dumps(passed) == json.dumps(right)


@pytest.mark.parametrize(
    ("answer", "passed"),
    [
        ('Here it is: {"a": 1}. See [1], or use {} or {name}.', True),
        ('For x in [0, 1) it is 5" long:\n```json\n{"a": 1}\n```\nIf not, {"a": null} would do.', True),
        ('{"a": 2}\nSorry, I mean:\n{"a": 1}', True),
        ('{"a": 1}\nSorry, I mean:\n{"a": 2}', False),
        ('{"result": {"a": 1}}', False),
        ('{"result": {"a": 1}, "more": ', False),
        ('{"first": oops, "result": {"a": 1}}', False),
        ('[{"a": 1}]', False),
        ("{'a': 1}", False),
        ('{"a": 1,}', False),
        ("", False),
        pytest.param("[" * 100_000 + "]" * 100_000, False, id="deep"),
    ],
)
def test_which_json_of_a_reply_is_its_answer(answer, passed):
    assert passes(check({"a": 1}), answer) is passed


def test_a_reference_that_is_not_json_is_refused_with_its_row():
    with pytest.raises(InputError, match=r"item 1 .* is not JSON"):
        prompts_from_rows([{"prompt": "Read it", "reference": "{a: 1}"}], checks=["json"])


def test_fields_are_named_by_path_and_pooled_over_a_list():
    answer = {"total": "12.50", "seller": {"name": "Cafe"}, "lines": [{"price": 10}, {"price": 25}]}
    assert list(field_results(check(INVOICE), json.dumps(answer)).items()) == [
        ("total", True),
        ("seller.name", False),
        ("seller.vat", True),
        ("lines[].price", False),
    ]


def test_an_invented_item_makes_its_lists_fields_wrong():
    answer = INVOICE | {"lines": [*INVOICE["lines"], {"price": 1}]}
    assert field_results(check(INVOICE), json.dumps(answer))["lines[].price"] is False


def test_an_answer_without_json_has_even_its_null_fields_wrong():
    assert list(field_results(check(INVOICE), "I cannot read it.").values()) == [False] * 4


def test_fields_are_those_of_the_closest_reference():
    several = parse_check("json", ['{"a": 1, "b": 1, "c": 1}', '{"a": 2, "b": 2, "c": 2}'])
    assert field_results(several, '{"a": 2, "b": 2, "c": 1}') == {"a": True, "b": True, "c": False}


def test_other_checks_have_no_fields():
    assert field_results(Check("equals", '{"a": 1}'), '{"a": 1}') == {}


@SEEDED
@given(OBJECTS, st.sampled_from(["%s", "```json\n%s\n```", "It is %s, I think."]), st.sampled_from([None, 2]))
def test_any_object_passes_in_any_layout(value, frame, indent):
    answer = frame % json.dumps(value, indent=indent, sort_keys=True, ensure_ascii=False)
    assert passes(check(value), answer)
    assert set(field_results(check(value), answer).values()) == {True}


@SEEDED
@given(OBJECTS)
def test_a_changed_value_fails_and_is_the_only_wrong_field(value):
    reference, answer = check(value | {"z": 1}), json.dumps(value | {"z": 2})
    assert not passes(reference, answer)
    assert [name for name, right in field_results(reference, answer).items() if not right] == ["z"]
