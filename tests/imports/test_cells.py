import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.datasets.rows import numbers_in
from botwell.datasets.tables import escape, unescape


@pytest.mark.parametrize("text", ["=1+1", "+x", "-2", "@SUM(A1)", "\tx", "\rx", "'=1"])
def test_formula_gets_an_apostrophe(text):
    assert escape(text) == "'" + text


@pytest.mark.parametrize("text", ["", "A-", "GPT-4o", "'tis", "'", "a=b"])
def test_other_text_is_left_alone_both_ways(text):
    assert escape(text) == unescape(text) == text


def test_bare_diagonal_reads_as_written():
    assert unescape("---") == "---"


@settings(derandomize=True, deadline=None)
@given(st.text() | st.text("'=+-@\t\r a"))
def test_every_text_comes_back_and_no_cell_is_a_formula(text):
    assert unescape(escape(text)) == text
    assert not escape(text).startswith(tuple("=+-@\t\r"))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "1 500", "1e-05"], [1234.5, 1500, 0.00001]),
        (["0,25", "1,125", "1.500", "1.234,5"], [0.25, 1.125, 1500, 1234.5]),
        (["1,234", "1.234", "4 5", "inf", "4/5"], [1.234]),
    ],
)
def test_a_number_is_read_only_where_it_has_one_reading(cells, numbers):
    assert list(numbers_in(cells).values()) == numbers
