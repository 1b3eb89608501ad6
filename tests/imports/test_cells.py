import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
