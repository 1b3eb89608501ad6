"""The options of a multiple-choice question, and right answers that are positions among them."""

import re
from typing import Any

from botwell.datasets.rows import Bare, Entry, Rows, as_text, field_name, is_filled, is_texts, unpacked
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.wording import excerpt

CHOICE_NAMES = ("choices", "options", "answer choices")
# Titles for a column of positions that say where they start.
COUNTED_NAMES = {"answer from 0": 0, "answer from 1": 1}

_OPTION = re.compile(r"(?:(?:option|choice|answer) ?)?([a-j])|(?:option|choice) ?(\d\d?)")
_LABEL_IN_TEMPLATE = re.compile(r"\b(\w)[.):\]] *\{\{([^{}\n]*)\}\}")
_POSITION = re.compile(r"([0-9]{1,2})(?:\.0)?")  # pandas writes 2.0 where a column has a gap

# A column for each option, with its label; or one column with them all, and no label.
Choices = dict[str, str]


def find_choices(rows: Rows, template: str | None = None) -> Choices:
    """Under a template, separate columns are options only where it labels them, as in `A. {{first}}`."""
    # Beside promptfoo's assertions, `options` are a test's settings.
    settings = {"options"} - rows.task_columns if "assert" in rows.titles else ()
    if in_one := rows.first(CHOICE_NAMES, but=settings):
        return {in_one: ""}
    found = {name: _OPTION.sub(r"\1\2", name).upper() for name in rows.filled if _OPTION.fullmatch(name)}
    if template is None and len(found) == 2 and all(name.startswith("answer") for name in found):
        raise InputError(
            f"In {rows.source}, {rows.named(found)} could be options to choose from, or two models' replies. "
            "Write the prompt in a --template, with or without them."
        )
    if template is not None:
        labelled = ((field_name(name), label) for label, name in _LABEL_IN_TEMPLATE.findall(template))
        found = {name: label for name, label in labelled if name in found}
    return found if len(found) > 1 else {}


def options(entry: Entry, choices: Choices) -> dict[str, Any]:
    """Returns the options by label."""
    if len(choices) == 1:
        return _in_one_cell(unpacked(entry[next(iter(choices))]), entry.place)
    return {label: entry[name] for name, label in choices.items()}


def choices_text(entry: Entry, choices: Choices) -> str:
    """Writes the options one a line, each after its label unless all begin with theirs already."""
    texts = {label: as_text(text).strip() for label, text in options(entry, choices).items()}
    is_labelled = all(re.match(rf"\(?{re.escape(label)}[.)]", text) for label, text in texts.items())
    lines = [text if is_labelled else f"{label}. {text}" for label, text in texts.items() if text]
    return "\n".join(lines or [as_text(entry[name]) for name in choices]).strip()


def counted_from(rows: Rows, choices: Choices, reference: str | None) -> int | None:
    """Returns 0 or 1 where the right answers are positions among the options, as in MMLU."""
    if not choices or reference is None:
        return None
    places = []  # each row that has a position, with it and the options
    others = 0  # the rows whose key is neither a position nor a label
    for entry in rows.entries:
        if is_filled(key := entry[reference]) and (found := options(entry, choices)):
            if (at := position(key)) is not None:
                places.append((entry, at, found))
            elif as_text(key) not in found:
                others += 1
    if reference in COUNTED_NAMES:
        firsts = [COUNTED_NAMES[reference]]
    elif others >= len(places) or all(_is_among(entry[reference], found) for entry, _, found in places):
        return None
    else:
        firsts = [0, 1]
    return _fitting_start(firsts, places, rows.named([reference]))


def _fitting_start(firsts: list[int], places: list[tuple[Entry, int, dict[str, Any]]], title: str) -> int:
    misfits = {
        first: next((entry.place for entry, at, found in places if not 0 <= at - first < len(found)), None)
        for first in firsts
    }
    fitting = [first for first, place in misfits.items() if place is None]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        entry, at, found = places[0]
        labels = list(found)
        raise InputError(
            f"{entry.place}: the {title} of {at} is {labels[at]} if the options are counted from 0, and "
            f"{labels[at - 1]} if from 1. No row tells which. Call that column 'answer from 0' or "
            "'answer from 1', or write letters in it."
        )
    reasons = (f"Counted from {first}, it names none in {place}." for first, place in misfits.items())
    raise InputError(
        f"{title} must name one of the options. {' '.join(reasons)} Write letters in that column."
    )


def position(key: Any) -> int | None:
    match = _POSITION.fullmatch(as_text(key).strip())
    return int(match[1]) if match else None


def _letter(at: int) -> str:
    return chr(ord("A") + at) if at < 26 else str(at + 1)


def _is_among(key: Any, found: dict[str, Any]) -> bool:
    """Tells whether it is a label or an option. The number 2 is a position, even where the text "2" is an option."""
    texts = [text for text in found.values() if isinstance(text, Bare) or not isinstance(key, Bare)]
    return key in found or key in texts


def _is_label(label: str) -> bool:
    return len(name := field_name(label)) == 1 or bool(_OPTION.fullmatch(name))


def _in_one_cell(value: Any, place: str) -> dict[str, Any]:
    """Text is sent as it is. A list or an object of any other form may well mark the right option."""
    if not (value and isinstance(value, list | dict)):
        return {}
    if isinstance(value, list) and all(isinstance(text, str | None) for text in value):
        return {_letter(at): text for at, text in enumerate(value)}
    labels, texts = dig(value, "label"), dig(value, "text")  # ARC
    if isinstance(value, list):
        labels, texts = ([dig(option, key) for option in value] for key in ("label", "text"))
    elif labels is None:
        labels, texts = list(value), list(value.values())
    if (
        is_texts(labels)
        and is_texts(texts)
        and len(set(labels)) == len(texts)
        and all(map(_is_label, labels))
    ):
        return dict(zip(labels, texts, strict=True))
    raise InputError(
        f"{place}: the options are in an unknown form, {excerpt(as_text(value))}. Give a list of texts, "
        "or build the prompt without them with --template."
    )
