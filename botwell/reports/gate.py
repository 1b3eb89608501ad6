"""Old against new in words: for the console and the page, for a pull request, and as JUnit XML."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

from botwell.analysis.changes import Change, Pair
from botwell.analysis.collect import Answer
from botwell.analysis.gate import GateResult
from botwell.grading.letters import nearest_letter
from botwell.record import Question
from botwell.reports.document import Block, Cell, Command, Heading, Table, number, span, whole
from botwell.reports.formats import markdown, one_line
from botwell.wording import counted, listed, sentence

_MOST_FALLS = 3  # of a contestant
_MOST_DETAILED = 10  # contestants in a pull request's summary, which has a limit on its length
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def verdict(result: GateResult) -> list[str]:
    """Returns the headline, and then what is found of each contestant."""
    checks = () if result.is_all_the_same else result.checks
    return [headline(result), *(" ".join([finding(check), *_cause(check)]) for check in checks)]


def headline(result: GateResult) -> str:
    names = [check.name for check in result.checks if check.outcome == result.outcome]
    who = f"{listed(names, 4)} {'are' if names[1:] else 'is'}"
    if result.outcome == "worse":
        gap = result.checks[0].comparison.difference
        assert gap
        size = f"by {'up to ' if names[1:] else ''}{-gap.gap:.2f} grade points"
        return f"Failed: {who} worse than in the approved run, {size}."
    if result.outcome == "undecided":
        return f"Not passed: {who} not shown to be as good as in the approved run."
    if result.is_all_the_same:
        return "Passed: every answer is the same as in the approved run."
    return f"Passed: {who} no worse than in the approved run."


def finding(check: Change) -> str:
    """Says how one contestant did and, where it is undecided, what to do next."""
    gap, name = check.comparison.difference, check.name
    if check.obstacle == "absent":
        return f"{name} is undecided: it gave no answer."
    parts = [f"{name} is {check.outcome}"]
    if gap and gap.low is not None and check.pairs:
        interval = f"95% interval {span(gap.low, gap.high, '+.2f')}"
        parts[0] += f": {gap.gap:+z.2f} points ({interval}) over {counted(gap.questions, 'question')}"
    elif check.outcome == "no worse":
        parts[0] += ": no answer has changed"
    if check.missing:
        parts.append(f"It has no grade for {check.missing:,} of {counted(check.asked, 'answer')}")
    if check.unmatched:
        lack = f"{check.unmatched:,} of its {counted(check.asked, 'question')}"
        parts.append(f"The approved run has no answer to {lack}")
    if check.outcome == "undecided":
        parts.append(next_step(check))
    return " ".join(map(sentence, parts))


def next_step(check: Change) -> str:
    """Says what would settle an undecided contestant."""
    if check.comparison.obstacle:
        return check.comparison.obstacle
    return f"It could have fallen by more than the margin of {check.margin:g}. {to_settle(check.questions_needed)}"


def to_settle(questions: int | None) -> str:
    if questions:
        return f"By these figures, about {questions:,} prompts would settle it."
    return "More prompts would settle it, but these cannot tell how many."


def table(result: GateResult) -> Table:
    rows: list[list[Cell]] = [
        [
            check.name,
            check.outcome,
            number(gap.gap if gap else None, "+.2f"),
            span(gap.low, gap.high, "+.2f") if gap else number(None),
            whole(len(check.pairs)),
            whole(check.unchanged),
            whole(None if check.obstacle == "absent" else check.missing),
        ]
        for check in result.checks
        for gap in [check.comparison.difference]
    ]
    return Table(["Contestant", "Result", "Gap", "95% interval", "Changed", "Unchanged", "Missing"], rows)


def blocks(result: GateResult) -> list[Block]:
    """Returns the table of old against new, which stands where another run has its ranking."""
    falls: list[list[Cell]] = [
        [check.name, _short(pair.question.id, 12), *_letters(pair), _short(_prompt(pair.question), 45)]
        for check in result.checks
        for pair in check.falls[:_MOST_FALLS]
    ]
    fell: list[Block] = [
        "The questions that fell most:",
        Table(["Contestant", "Id", "Was", "Now", "Prompt"], falls),
    ]
    return [table(result), _legend(result), *(fell if falls else ())]


def pull_request(result: GateResult) -> str:
    """Whatever a model or a server wrote stands in a code block, where not even a mention or an address is live."""
    parts: list[Block] = [Heading(headline(result), 3), table(result), _legend(result)]
    notable = [check for check in result.checks if check.outcome != "no worse" or check.unmatched]
    for check in notable[:_MOST_DETAILED]:
        parts.append(finding(check))
        if details := _details(check):
            parts.append(Command("What fell most" if check.falls else "Cause", details))
    return markdown(parts)


def junit(result: GateResult) -> str:
    """Writes a case for each contestant. An undecided one fails too, since a skipped case would show as green."""
    failures = sum(check.outcome != "no worse" for check in result.checks)
    counts = {"tests": str(len(result.checks)), "failures": str(failures), "errors": "0"}
    root = ElementTree.Element("testsuites", counts, name="botwell gate")
    suite = ElementTree.SubElement(root, "testsuite", counts, name="botwell gate", skipped="0")
    for check in result.checks:
        case = ElementTree.SubElement(suite, "testcase", classname="botwell.gate", name=check.name)
        message = finding(check)
        text = "\n\n".join(filter(None, [message, _details(check)]))
        if check.outcome == "no worse":
            ElementTree.SubElement(case, "system-out").text = text
        else:
            ElementTree.SubElement(case, "failure", type=check.outcome, message=message).text = text
    ElementTree.indent(root)
    body = _NOT_IN_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{body}\n'


def as_json(result: GateResult) -> dict[str, Any]:
    unmeasured = dict.fromkeys(("gap", "low", "high")) | {"questions": 0}
    contestants = [
        {
            "contestant": check.name,
            "outcome": check.outcome,
            **(asdict(check.comparison.difference) if check.comparison.difference else unmeasured),
            "changed": len(check.pairs),
            "unchanged": check.unchanged,
            "missing": None if check.obstacle == "absent" else check.missing,
            "questions_needed": check.questions_needed,
            "fell_most": [pair.question.id for pair in check.falls[:_MOST_FALLS]],
        }
        for check in result.checks
    ]
    return {"outcome": result.outcome, "margin": result.margin, "contestants": contestants}


def _legend(result: GateResult) -> str:
    return (
        "The gap is new minus old, in grade points, of which 0.3 is the step from A- to A. "
        f"To pass, its interval must lie above {-result.margin:zg}."
    )


def _cause(check: Change) -> Iterator[str]:
    if check.why_missing:
        yield sentence(f"The first cause: {_short(check.why_missing, 300)}")


def _details(check: Change) -> str:
    falls = (
        f"Question {_short(pair.question.id, 60)}, from {' to '.join(_letters(pair))}: "
        f"{_short(_prompt(pair.question), 160)}\n  Was: {_said(pair.old)}\n  Now: {_said(pair.new)}"
        for pair in check.falls[:_MOST_FALLS]
    )
    return "\n\n".join([*falls, *_cause(check)])


def _prompt(question: Question) -> str:
    """Returns the last thing that was said, since conversations often share their opening."""
    return question.messages[-1].text if question.messages else question.text


def _letters(pair: Pair) -> tuple[str, str]:
    return nearest_letter(pair.before), nearest_letter(pair.now)


def _said(answer: Answer) -> str:
    text = answer.text or str(answer.failure or "")
    return _short(f"({answer.auto_fail}) {text}" if answer.auto_fail else text, 200)


def _short(text: str, most: int) -> str:
    line = one_line(text)
    return line if len(line) <= most else f"{line[: most - 3]}..."
