"""Applies the rules that an answer must pass before it is worth a review. A model's code runs only in the sandbox."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import ModuleType

from botwell.errors import InputError, did_you_mean
from botwell.grading import maths, maths_process
from botwell.grading.final_answer import plain
from botwell.grading.json_values import NO_JSON, extra_keys, json_in, right_fields, same_json, whole_json
from botwell.grading.options import options_in
from botwell.grading.python.sandbox import run_tests
from botwell.grading.python.suites import make_suite
from botwell.grading.tool_calls import calls_mismatch, expected_calls, fault_of
from botwell.record import FUNCTION, Check, CheckResult, Question, Tool, ToolCall
from botwell.wording import counted, excerpt, listed

NOT_JSON = CheckResult(False, "it is not JSON")
_OPTION_LETTER = re.compile(r"[A-J]\.?|\(?[A-Ja-j]\)")


def parse_check(
    text: str, references: str | Sequence[str] | None = None, read_schema: Callable[[str], str] = str
) -> Check:
    """Reads `kind: X`, or `kind` with the right answers. `read_schema` gives the text of a file."""
    kind, _, given = (part.strip() for part in text.partition(":"))
    kind = kind.lower()
    if kind == FUNCTION and given:  # This is how a function that was given to --check is stored.
        return Check(kind, given)
    if kind not in _KINDS:
        raise InputError(
            f"{kind[:60]!r} is no kind of check.{did_you_mean(kind, _KINDS)} The kinds are "
            f"{', '.join(_KINDS)}, as in 'contains: Paris'. --check also takes FILE.py:FUNCTION."
        )
    if kind == "is-json":
        if not given:
            return Check(kind)
        schema = read_schema(given)
        _schemas().require_schema(schema)
        return Check(kind, schema)
    if kind == "python":
        return Check(kind, make_suite(given))
    stated = given or references or ()
    wanted = [value for value in ([stated] if isinstance(stated, str) else stated) if value.strip()]
    if not wanted:
        raise InputError(f"the check has nothing to compare with. Write '{kind}: X', or give a reference.")
    wanted = _usable(kind, wanted, "the check" if given else "the reference")
    return Check(kind, wanted[0], tuple(wanted[1:]))


def run_check(
    check: Check, answer: str, question: str = "", calls: Sequence[ToolCall] = (), tools: Sequence[Tool] = ()
) -> CheckResult:
    """Applies a check to an answer's text and calls. `question` may list options, and `tools` give defaults."""
    results = []
    for part in (check, *check.also):
        results.append(_apply(part, answer, question, calls, tools))
        if not results[-1].passed:
            return results[-1]
    return CheckResult(True, "; ".join(result.reason for result in results))


def passes(check: Check, answer: str, question: str = "", calls: Sequence[ToolCall] = ()) -> bool:
    return run_check(check, answer, question, calls).passed


def field_results(check: Check, answer: str) -> dict[str, bool]:
    """Tells which fields of a json check the answer has right. Of several references, the closest counts."""
    references = [
        whole_json(expected)
        for part in (check, *check.also)
        if part.kind == "json"
        for expected in (part.expected, *part.alternatives)
    ]
    results = [right_fields(reference, json_in(answer, reference)) for reference in references]
    return max(results, key=lambda fields: (all(fields.values()), sum(fields.values())), default={})


def misfits(questions: Iterable[Question]) -> list[str]:
    """Returns warnings of checks that do not suit their references. Raises InputError where one cannot work at all."""
    found: dict[str, list[str]] = {}
    for question in questions:
        for check in (question.check, *question.check.also) if question.check else ():
            if advice := _advice(check, question):
                found.setdefault(advice, []).append(f"{excerpt(check.expected)} in question {question.id}")
    return [
        f"{advice} This concerns {counted(len(at), 'check')}, first {at[0]}." for advice, at in found.items()
    ]


def _usable(kind: str, wanted: list[str], source: str) -> list[str]:
    """Returns the right answers that this kind of check can use. Raises InputError if one is broken."""
    for value in wanted:
        if kind == "regex":
            _schemas().require_pattern(value)
        if kind == "json" and whole_json(value) is NO_JSON:
            raise InputError(
                f"{excerpt(value)} is not JSON. Write it as JSON, with double quotes, or use the check equals."
            )
    usable = [value for value in wanted if kind != "number" or re.search(r"[\d\\]", plain(value))]
    if not usable:
        other = "choice" if _OPTION_LETTER.fullmatch(wanted[0].strip()) else "math or equals"
        raise InputError(f"{source} holds no number. Write it in digits, or use the check {other}.")
    return usable


def _advice(check: Check, question: Question) -> str:
    kind, expected = check.kind, check.expected.strip()
    if kind == FUNCTION:
        return ""
    if kind == "tool-call":
        return _advice_on_calls(check, question)
    if kind == "choice":
        return _advice_on_choice(expected, question)
    if _OPTION_LETTER.fullmatch(expected):
        return (
            f"Use the check choice for an option's letter: {kind} marks replies such as 'Answer: C' wrongly."
        )
    if kind in ("equals", "contains", "icontains") and re.search(r"\\boxed|#### -?\d", expected):
        return f"Use the check number or math for a worked solution: {kind} asks for all of its text."
    is_formula = kind == "number" and not maths.as_number(maths.final_formula(expected))
    if kind == "math" or is_formula:
        maths_process.start()
    return (
        "The check math takes the place of number where a reference is more than a number."
        if is_formula
        else ""
    )


def _advice_on_choice(expected: str, question: Question) -> str:
    options = options_in(question.text)
    if options.key(expected):
        return ""
    if not options_in("").key(expected):
        raise InputError(
            f"Question {question.id} has the check choice, but {excerpt(expected)} is none of its options. "
            "Give the right option's letter, or use a check such as equals, number or math."
        )
    return "The right letter is not among the options that the prompt lists." if "A" in options.texts else ""


def _advice_on_calls(check: Check, question: Question) -> str:
    start = f"Question {question.id} has the check tool-call, but"
    names, advice = [tool.name for tool in question.tools], ""
    if not names:
        raise InputError(
            f"{start} no tools. Give them with --tools or in a column named tools, or use another check."
        )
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
            if not call.has_choices and fault_of(
                ToolCall(call.name, json.dumps(call.arguments)), question.tools
            ):
                advice = "The reference breaks its tool's schema, so correct one of the two."
    return advice


def _schemas() -> ModuleType:
    from botwell.grading import schemas  # It is slow to import.

    return schemas


def _apply(
    check: Check, answer: str, question: str, calls: Sequence[ToolCall], tools: Sequence[Tool]
) -> CheckResult:
    """Any one of the right answers will do. A failure gives the reason of the first."""
    results = []
    try:
        for expected in (check.expected, *check.alternatives):
            if check.kind == "tool-call":
                mismatch = calls_mismatch(expected, calls, tools)
                results.append(CheckResult(not mismatch, mismatch or "it makes the expected calls"))
            else:
                results.append(_RULES[check.kind](expected, answer, question))
    except (TimeoutError, RecursionError, MemoryError):
        results.append(CheckResult(False, f"the check {check.kind} ran out of time or memory"))
    return max(results, key=lambda result: result.passed)


def _equals(expected: str, answer: str, _question: str) -> CheckResult:
    passed = plain(expected) == plain(answer)
    return CheckResult(passed, f"it is {'' if passed else 'not '}{excerpt(expected)}")


def _contains(expected: str, answer: str, _question: str, fold: Callable[[str], str] = str) -> CheckResult:
    passed = fold(plain(expected)) in fold(plain(answer))
    return CheckResult(passed, f"it {'holds' if passed else 'lacks'} {excerpt(expected)}")


def _matches(pattern: str, answer: str, _question: str) -> CheckResult:
    passed = _schemas().matches(pattern, answer.strip())
    return CheckResult(passed, f"it {'matches' if passed else 'does not match'} {excerpt(pattern)}")


def _same_value(expected: str, answer: str, _question: str, rounded: bool = False) -> CheckResult:
    right, given = maths.final_formula(expected) or expected, maths.final_formula(answer)
    if not given:
        return CheckResult(False, "it has no final answer")
    passed = maths.same_value(right, given, rounded=rounded)
    return CheckResult(
        passed, f"its final answer is {excerpt(given)}" + ("" if passed else f", not {excerpt(right)}")
    )


def _same_choice(expected: str, answer: str, question: str) -> CheckResult:
    # A list that lacks the key may be no list of options, so then letters alone are read.
    options = options_in(question if options_in(question).key(expected) else "")
    key, chosen = options.key(expected), options.chosen(answer)
    if not chosen:
        return CheckResult(False, "it settles on no option")
    reason = f"it chooses {listed(sorted(chosen))}"
    return CheckResult(key == chosen, reason if key == chosen else f"{reason}, not {listed(sorted(key))}")


def _is_json(schema: str, answer: str, _question: str) -> CheckResult:
    if (value := whole_json(answer)) is NO_JSON:
        return NOT_JSON
    try:
        rule = schema and _schemas().broken_rule(value, schema)
    except (ValueError, ArithmeticError):
        rule = "a number is out of range"
    return CheckResult(not rule, f"it breaks the schema: {rule}" if rule else "it is valid JSON")


def _same_json(expected: str, answer: str, _question: str) -> CheckResult:
    reference = whole_json(expected)
    if (value := json_in(answer, reference)) is NO_JSON:
        return NOT_JSON
    if same_json(reference, value, quoted_numbers=True):
        return CheckResult(True, "it has the expected values")
    faults = {
        "a wrong value at": [
            field for field, is_right in right_fields(reference, value).items() if not is_right
        ],
        "the extra key": list(dict.fromkeys(extra_keys(reference, value))),
    }
    named = [f"{fault} {listed(map(excerpt, fields), 3)}" for fault, fields in faults.items() if fields]
    return CheckResult(False, f"it has {', and '.join(named) or 'another value'}")


# Each rule takes what is expected, the answer and the question.
_RULES: dict[str, Callable[[str, str, str], CheckResult]] = {
    "equals": _equals,
    "contains": _contains,
    "icontains": partial(_contains, fold=str.casefold),
    "choice": _same_choice,
    "number": partial(_same_value, rounded=True),
    "math": _same_value,
    "regex": _matches,
    "is-json": _is_json,
    "json": _same_json,
    "python": run_tests,
}
_KINDS = (*_RULES, "tool-call")
