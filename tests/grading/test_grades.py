import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botwell.grading.letters import (
    LETTERS,
    PAPER_STEP,
    STEP,
    letter_for_percent,
    nearest_letter,
    parse_letter,
    percent,
    points,
)

seeded = settings(derandomize=True, deadline=None)
TENTHS = (43, 40, 37, 33, 30, 27, 23, 20, 17, 13, 10, 7, 0)
LOWER_BOUNDS = (97, 93, 90, 87, 83, 80, 77, 73, 70, 67, 63, 60, 0)


def test_points_on_both_scales():
    assert [points(letter) for letter in LETTERS] == [tenths / 10 for tenths in TENTHS]
    assert [points(letter, PAPER_STEP) for letter in ("A+", "A-", "B+", "D-", "F")] == [
        4.25,
        3.75,
        3.25,
        0.75,
        0,
    ]


def test_a_split_grade_is_the_mean_of_its_two():
    assert points("A-/B+") == 3.5
    assert points("A/A-") == 3.85
    assert points("A/A-", PAPER_STEP) == 3.875


@pytest.mark.parametrize(
    ("text", "letter"), [(" b + ", "B+"), ("A−/B+", "A-/B+"), ("Ｂ＋", "B+"), ("A–", "A-"), ("A/A", "A")]
)
def test_spellings(text, letter):
    assert parse_letter(text) == letter


@pytest.mark.parametrize("text", ["", "N/A", "E", "F+", "AB", "A++", "A/", "A/B/C", "3.7"])
def test_what_is_not_on_the_scale(text):
    assert parse_letter(text) is None


def test_letter_bands_start_at_their_lower_bounds():
    for letter, below, bound in zip(LETTERS, LETTERS[1:], LOWER_BOUNDS, strict=False):
        assert letter_for_percent(bound) == letter
        assert letter_for_percent(bound - 0.1) == below


def test_percent_agrees_with_whole_number_arithmetic():
    for hundredths in range(431):
        band = next(n for n, tenths in enumerate(TENTHS) if tenths * 10 <= hundredths)
        if band == 0:
            expected = 100
        elif LETTERS[band] == "F":
            expected = 59 * hundredths // 70
        else:
            rise, run = LOWER_BOUNDS[band - 1] - LOWER_BOUNDS[band], 10 * (TENTHS[band - 1] - TENTHS[band])
            expected = LOWER_BOUNDS[band] + rise * (hundredths - 10 * TENTHS[band]) // run
        assert percent(hundredths / 100) == expected, hundredths


@pytest.mark.parametrize(("median", "letter"), [(3.15, "B"), (3.5, "B+"), (3.85, "A-")])
def test_medians_round_down_through_their_percentage(median, letter):
    assert letter_for_percent(percent(median)) == letter


@pytest.mark.parametrize("step", [STEP, PAPER_STEP])
def test_letters_survive_the_trip_through_numbers(step):
    for letter in LETTERS:
        assert nearest_letter(points(letter, step), step) == letter
        assert letter_for_percent(percent(points(letter, step), step)) == letter


def test_between_two_letters():
    assert nearest_letter(3.5) == "A-/B+"
    assert nearest_letter(3.5, split=False) == "A-"
    assert nearest_letter(3.15, split=False) == "B+"


@seeded
@given(st.floats(-1, 5), st.floats(-1, 5), st.sampled_from([STEP, PAPER_STEP]))
def test_more_points_never_show_as_less(one, other, step):
    low, high = sorted((one, other))
    assert 0 <= percent(low, step) <= percent(high, step) <= 100
    assert points(nearest_letter(low, step), step) <= points(nearest_letter(high, step), step)
