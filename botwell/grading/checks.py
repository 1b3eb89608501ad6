"""Rules that an answer must pass before it is worth a review. None runs anything that a model wrote."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType

from botwell.errors import InputError, did_you_mean
from botwell.grading import maths
from botwell.grading.expected_calls import expected_calls, same_calls
from botwell.grading.final_answer import plain
from botwell.grading.json_values import NO_JSON, json_in, right_fields, same_json, whole_json
from botwell.grading.numbers import final_number
from botwell.grading.options import options_in
from botwell.record import Check, Question, Tool, ToolCall
from botwell.wording import counted, excerpt, listed

_OPTION_LETTER = re.compile(r"[A-J]\.?|\(?[A-Ja-j]\)")
_SOLUTION = re.compile(r"\\boxed|#### -?\d")


def parse_check(
    text: str, references: str | Sequence[str] | None = None, read_schema: Callable[[str], str] = str
) -> Check:
    """From `kind: X`, or from `kind` and the right answers. `read_schema` gives the text of a file."""
    kind, _, given = (part.strip() for part in text.partition(":"))
    kind = kind.lower()
    if kind not in _KINDS:
        raise InputError(
            f"{kind[:60]!r} is no kind of check.{did_you_mean(kind, _KINDS)} The kinds are "
            f"{', '.join(_KINDS)}, as in 'contains: Paris'."
        )
    if kind == "is-json":
        if not given:
            return Check(kind)
        schema = read_schema(given)
        _schemas().require_schema(schema)
        return Check(kind, schema)
    stated = given or references or ()
    wanted = [each for each in ([stated] if isinstance(stated, str) else stated) if each.strip()]
    if not wanted:
        raise InputError(f"the check has nothing to compare with. Write '{kind}: X', or give a reference.")
    if kind == "regex":
        for pattern in wanted:
            _schemas().require_pattern(pattern)
    if kind == "json" and (broken := [each for each in wanted if whole_json(each) is NO_JSON]):
        raise InputError(
            f"{excerpt(broken[0])} is not JSON. Write it as JSON, with double quotes, or use the check equals."
        )
    if kind == "number":
        other = "choice" if _OPTION_LETTER.fullmatch(wanted[0].strip()) else "math or equals"
        if not (wanted := [each for each in wanted if final_number(each) is not None or "\\" in each]):
            source = "the check" if given else "the reference"
            raise InputError(f"{source} holds no number. Write it in digits, or use the check {other}.")
    return Check(kind, wanted[0], tuple(wanted[1:]))


@dataclass(frozen=True)
class CheckResult:
    passed: bool
    reason: str


def run_check(
    check: Check, answer: str, question: str = "", calls: Sequence[ToolCall] = (), tools: Sequence[Tool] = ()
) -> CheckResult:
    """Applies a check to an answer's text and calls. `question` may list options, and `tools` give defaults."""

    def fits(expected: str) -> bool:
        if check.kind == "tool-call":
            return same_calls(expected, calls)
        return _RULES[check.kind](expected, answer, question)

    try:
        passed = any(map(fits, (check.expected, *check.alternatives)))
    except (TimeoutError, RecursionError, MemoryError):
        return CheckResult(False, f"the check {check.kind} ran out of time or memory")
    if not passed:
        return CheckResult(False, f"the answer fails the check {check.kind}")
    further = (run_check(other, answer, question, calls, tools) for other in check.also)
    success = CheckResult(True, f"the answer passes the check {check.kind}")
    return next((result for result in further if not result.passed), success)


def passes(check: Check, answer: str, question: str = "", calls: Sequence[ToolCall] = ()) -> bool:
    return run_check(check, answer, question, calls).passed


def field_results(check: Check, answer: str) -> dict[str, bool]:
    """Whether the answer has each field of a json check right. Of several references, the closest counts."""
    references = [
        whole_json(expected)
        for each in (check, *check.also)
        if each.kind == "json"
        for expected in (each.expected, *each.alternatives)
    ]
    results = [right_fields(reference, json_in(answer, reference)) for reference in references]
    return max(results, key=lambda fields: (all(fields.values()), sum(fields.values())), default={})


def misfits(questions: Iterable[Question]) -> list[str]:
    """Warnings of checks that do not suit their references. Raises InputError where one cannot work at all."""
    found: dict[str, list[str]] = {}
    for question in questions:
        for check in (question.check, *question.check.also) if question.check else ():
            for advice in _advice(check, question):
                found.setdefault(advice, []).append(f"{excerpt(check.expected)} in question {question.id}")
    return [
        f"{advice} This concerns {counted(len(at), 'check')}, first {at[0]}." for advice, at in found.items()
    ]


def _advice(check: Check, question: Question) -> Iterator[str]:
    kind, expected = check.kind, check.expected.strip()
    if kind == "tool-call":
        _require_tools(check, question)
    elif kind == "choice":
        options = options_in(question.text)
        if options.key(expected):
            return
        if not options_in("").key(expected):
            raise InputError(
                f"Question {question.id} has the check choice, but {excerpt(expected)} is none of its options. "
                "Give the right option's letter, or use a check such as equals, number or math."
            )
        if "A" in options.texts:
            yield "The right letter is not among the options that the prompt lists."
    elif _OPTION_LETTER.fullmatch(expected):
        yield f"Use the check choice for an option's letter: {kind} marks replies such as 'Answer: C' wrongly."
    elif kind in ("equals", "contains", "icontains") and _SOLUTION.search(expected):
        yield f"Use the check number or math for a worked solution: {kind} asks for all of its text."
    elif kind == "math" or (kind == "number" and not final_number(expected)):
        try:
            maths.COMPARER.start()
        except OSError as error:
            raise InputError(f"{error}.") from None
        if kind == "number":
            yield "The check math takes the place of number where a reference is more than a number."


def _require_tools(check: Check, question: Question) -> None:
    start = f"Question {question.id} has the check tool-call, but"
    names = [tool.name for tool in question.tools]
    if not names:
        raise InputError(f"{start} no tools. Give them in a column named tools, or use another check.")
    for reference in (check.expected, *check.alternatives):
        try:
            calls = expected_calls(reference)
        except ValueError as error:
            raise InputError(
                f"{start} its reference {excerpt(reference)} cannot be read: {error}. Write it as "
                '[{"name": "TOOL", "arguments": {...}}], or as [] where no tool should be called.'
            ) from None
        for call in calls:
            if not any(map(call.is_named, names)):
                raise InputError(
                    f"{start} its reference calls {excerpt(call.name)}, which is not among its tools "
                    f"({listed(map(excerpt, names))}). Correct the name, or add the tool."
                )


def _schemas() -> ModuleType:
    from botwell.grading import schemas  # slow to import

    return schemas


def _same_number(expected: str, answer: str) -> bool:
    if not (right := final_number(expected)):
        return maths.same_value(expected, answer)
    return any(map(right[0].agrees_with, final_number(answer) or ()))


def _same_choice(expected: str, answer: str, question: str) -> bool:
    # A list that lacks the key may be no list of options, so then letters alone are read.
    for options in options_in(question), options_in(""):
        if key := options.key(expected):
            return key == options.chosen(answer)
    return False


def _is_json(schema: str, answer: str) -> bool:
    if (value := whole_json(answer)) is NO_JSON:
        return False
    try:
        return not (schema and _schemas().broken_rule(value, schema))
    except (ValueError, ArithmeticError):
        return False


def _same_json(expected: str, answer: str) -> bool:
    reference = whole_json(expected)
    return same_json(reference, json_in(answer, reference), quoted_numbers=True)


# Each takes what is expected, the answer and the question.
_RULES: dict[str, Callable[[str, str, str], bool]] = {
    "equals": lambda expected, answer, _: plain(expected) == plain(answer),
    "contains": lambda expected, answer, _: plain(expected) in plain(answer),
    "icontains": lambda expected, answer, _: plain(expected).casefold() in plain(answer).casefold(),
    "choice": _same_choice,
    "number": lambda expected, answer, _: _same_number(expected, answer),
    "math": lambda expected, answer, _: maths.same_value(expected, answer),
    "regex": lambda expected, answer, _: _schemas().matches(expected, answer.strip()),
    "is-json": lambda expected, answer, _: _is_json(expected, answer),
    "json": lambda expected, answer, _: _same_json(expected, answer),
}
_KINDS = (*_RULES, "tool-call")
