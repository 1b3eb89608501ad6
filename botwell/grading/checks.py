"""Applies the rules that an answer must pass before it is worth a review. A model's code runs only in the sandbox."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import ModuleType

from botwell.errors import InputError, did_you_mean
from botwell.grading import maths
from botwell.grading.final_answer import Options, plain
from botwell.grading.json_values import NO_JSON, compare_fields, json_in, whole_json
from botwell.grading.python.sandbox import run_tests
from botwell.grading.tool_calls import calls_mismatch, expected_calls, fault_of
from botwell.record import FUNCTION, Check, CheckResult, Question, Tool, ToolCall
from botwell.wording import counted, excerpt, listed

NOT_JSON = CheckResult(False, "it is not JSON")
_OPTION_LETTER = re.compile(r"[A-J]\.?|\(?[A-Ja-j]\)")
_WORKED_SOLUTION = re.compile(r"\\boxed|#### -?\d")


def parse_check(text: str, references: Sequence[str] = (), read_schema: Callable[[str], str] = str) -> Check:
    """Reads `kind: X`, or `kind` with the right answers. `read_schema` gives the text of a file."""
    kind, _, given = map(str.strip, text.partition(":"))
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
    first, *others = _usable(kind, [given] if given else list(filter(str.strip, references)))
    return Check(kind, first, tuple(others))


def run_check(
    check: Check, answer: str, question: str = "", calls: Sequence[ToolCall] = (), tools: Sequence[Tool] = ()
) -> CheckResult:
    """Applies one check, without those in its `also`. `question` may list options, and `tools` give defaults.

    Any one of the right answers will do, and a failure gives the reason of the first.
    """
    results = []
    try:
        for expected in (check.expected, *check.alternatives):
            if check.kind == "tool-call":
                mismatch = calls_mismatch(expected, calls, tools)
                results.append(CheckResult(not mismatch, mismatch or "it makes the expected calls"))
            elif check.kind == "choice":
                results.append(_same_choice(expected, answer, question))
            else:
                results.append(_RULES[check.kind](expected, answer))
    except (TimeoutError, RecursionError, MemoryError):
        results.append(CheckResult(False, f"the check {check.kind} ran out of time or memory"))
    return max(results, key=lambda result: result.passed)


def field_results(check: Check, answer: str) -> dict[str, bool]:
    """Tells which fields of a json check the answer has right. Of several references, the closest counts.

    A field of a list's items is right if it is right in all of them, and there are as many.
    """
    results = []
    for part in (check, *check.also):
        for expected in (part.expected, *part.alternatives) if part.kind == "json" else ():
            reference, fields = whole_json(expected), dict[str, bool]()
            for path, verdict in compare_fields(reference, json_in(answer, reference)):
                if path and verdict != "extra":
                    fields[path] = fields.get(path, True) and verdict == "right"
            results.append(fields)
    return max(results, key=lambda fields: (all(fields.values()), sum(fields.values())), default={})


def misfits(questions: Iterable[Question]) -> list[str]:
    """Returns warnings of checks that do not suit their references. Raises InputError where one cannot work at all."""
    places: dict[str, list[str]] = {}
    for question in questions:
        for check in question.checks:
            if advice := _advice(check, question):
                places.setdefault(advice, []).append(f"{excerpt(check.expected)} in question {question.id}")
    return [
        f"{advice} This concerns {counted(len(at), 'check')}, first {at[0]}." for advice, at in places.items()
    ]


def _usable(kind: str, wanted: list[str]) -> list[str]:
    """Returns the right answers that this kind of check can use. Raises InputError if there is none."""
    if not wanted:
        raise InputError(
            f"the check has nothing to compare with. Write '{kind}: X', or give a reference. "
            "If a column of another name holds the right answers, add --column reference=NAME."
        )
    for value in wanted:
        if kind == "regex":
            _schemas().require_pattern(value)
        if kind == "json" and whole_json(value) is NO_JSON:
            raise InputError(
                f"{excerpt(value)} is not JSON. Write it as JSON, with double quotes, or use the check equals."
            )
    usable = [value for value in wanted if kind != "number" or re.search(r"[\d\\]", plain(value))]
    if not usable:
        raise InputError(
            f"{excerpt(wanted[0])} holds no number. Write it in digits, or use the check choice, math or equals."
        )
    return usable


def _advice(check: Check, question: Question) -> str:
    kind, expected = check.kind, check.expected.strip()
    match kind:
        case "tool-call":
            return _advice_on_calls(check, question)
        case "choice" if not _options_for(expected, question.text).key(expected):
            raise InputError(
                f"Question {question.id} has the check choice, but {excerpt(expected)} is none of its options. "
                "Give the right option's letter, or use a check such as equals, number or math."
            )
        case "equals" | "contains" | "icontains" | "regex" | "math" if _OPTION_LETTER.fullmatch(expected):
            return f"Use the check choice for an option's letter: {kind} marks replies such as 'Answer: C' wrongly."
        case "equals" | "contains" | "icontains" if _WORKED_SOLUTION.search(expected):
            return f"Use the check number or math for a worked solution: {kind} asks for all of its text."
        case "math":
            maths.start_math_verify()
    return ""


def _advice_on_calls(check: Check, question: Question) -> str:
    start = f"Question {question.id} has the check tool-call, but"
    names = [tool.name for tool in question.tools]
    if not names:
        raise InputError(
            f"{start} no tools. Give them with --tools or in a column named tools, or use another check."
        )
    try:
        calls = [call for text in (check.expected, *check.alternatives) for call in expected_calls(text)]
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{start} its reference {excerpt(check.expected)} cannot be read: {error}. Write it as "
            '[{"name": "TOOL", "arguments": {...}}], or as [] where no tool should be called.'
        ) from None
    for call in calls:
        if not any(map(call.is_named, names)):
            raise InputError(
                f"{start} its reference calls {excerpt(call.name)}, which is not among its tools "
                f"({listed(map(excerpt, names))}). Correct the name, or add the tool."
            )
    made = (ToolCall(call.name, json.dumps(call.arguments)) for call in calls if not call.has_choices)
    if any(fault_of(call, question.tools) for call in made):
        return "The reference breaks its tool's schema, so correct one of the two."
    return ""


def _schemas() -> ModuleType:
    from botwell.grading import schemas  # It is slow to import.

    return schemas


def _equals(expected: str, answer: str) -> CheckResult:
    passed = plain(expected) == plain(answer)
    return CheckResult(passed, f"it is {'' if passed else 'not '}{excerpt(expected)}")


def _contains(expected: str, answer: str, fold: Callable[[str], str] = str) -> CheckResult:
    passed = fold(plain(expected)) in fold(plain(answer))
    return CheckResult(passed, f"it {'holds' if passed else 'lacks'} {excerpt(expected)}")


def _matches(pattern: str, answer: str) -> CheckResult:
    passed = _schemas().matches(pattern, answer.strip())
    return CheckResult(passed, f"it {'matches' if passed else 'does not match'} {excerpt(pattern)}")


def _same_value(expected: str, answer: str, rounded: bool = False) -> CheckResult:
    right, given = maths.final_formula(expected) or expected, maths.final_formula(answer)
    if not given:
        return CheckResult(False, "it has no final answer")
    passed = maths.same_value(right, given, rounded=rounded)
    return CheckResult(
        passed, f"its final answer is {excerpt(given)}" + ("" if passed else f", not {excerpt(right)}")
    )


def _options_for(expected: str, question: str) -> Options:
    """Returns the question's options. A list without the right answer is ignored, so any letter counts."""
    options = Options(question)
    return options if options.key(expected) else Options("")


def _same_choice(expected: str, answer: str, question: str) -> CheckResult:
    options = _options_for(expected, question)
    key, chosen = options.key(expected), options.chosen(answer)
    if not chosen:
        return CheckResult(False, "it settles on no option")
    reason = f"it chooses {listed(sorted(chosen))}"
    return CheckResult(key == chosen, reason if key == chosen else f"{reason}, not {listed(sorted(key))}")


def _is_json(schema: str, answer: str) -> CheckResult:
    if (value := whole_json(answer)) is NO_JSON:
        return NOT_JSON
    try:
        rule = schema and _schemas().broken_rule(value, schema)
    except (ValueError, ArithmeticError):
        rule = "a number is out of range"
    return CheckResult(not rule, f"it breaks the schema: {rule}" if rule else "it is valid JSON")


def _same_json(expected: str, answer: str) -> CheckResult:
    reference = whole_json(expected)
    if (value := json_in(answer, reference)) is NO_JSON:
        return NOT_JSON
    fields = dict.fromkeys(compare_fields(reference, value))
    faults = []
    for fault, words in (("wrong", "a wrong value at"), ("extra", "the extra key")):
        if paths := [excerpt(path or "the top") for path, verdict in fields if verdict == fault]:
            faults.append(f"{words} {listed(paths, 3)}")
    return CheckResult(not faults, f"it has {', and '.join(faults) or 'the expected values'}")


# Each rule takes what is expected, and the answer.
_RULES: dict[str, Callable[[str, str], CheckResult]] = {
    "equals": _equals,
    "contains": _contains,
    "icontains": partial(_contains, fold=str.casefold),
    "number": partial(_same_value, rounded=True),
    "math": _same_value,
    "regex": _matches,
    "is-json": _is_json,
    "json": _same_json,
    "python": run_tests,
}
_KINDS = (*_RULES, "choice", "tool-call")
