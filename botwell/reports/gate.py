"""A gate's tables and JSON, and the two files that CI publishes: a summary in Markdown, and JUnit XML.

Those two hold ids, grades and causes, and never the text of a prompt, an answer or an error.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from botwell.analysis.changes import Change, GateResult, Pair
from botwell.record import Run
from botwell.record.ledger import Ledger
from botwell.reports.document import Block, Cell, Heading, Link, Table, number, whole
from botwell.reports.formats import markdown
from botwell.reports.scale import Scale
from botwell.reports.verdict.changes import finding, gate_headline, gate_scale, outcome_in_words, what_changed
from botwell.wording import counted, listed

_NAME = "botwell gate"
_XML_HEAD = '<?xml version="1.0" encoding="utf-8"?>\n'
_MOST_FALLS = 10  # This is for each contestant.
_MOST_DETAILED = 10  # A pull request's summary has a limit on its length, so it details few contestants.
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def blocks(result: GateResult, page: str = "") -> list[Block]:
    """Returns the tables of old against new, which take the leaderboard's place. Their links lead to `page`."""
    scale = gate_scale(result)
    falls = (block for change in result.checks[:_MOST_DETAILED] for block in _falls(change, page, scale))
    step = ", of which 0.3 is the step from A- to A" if result.has_graders else ""
    legend = (
        f"The gap is new minus old, in {scale.unit}{step}. "
        f"To pass, its interval must lie above {scale.bound(-result.margin)}."
    )
    return [Table.of(_row(change, scale) for change in result.checks), legend, *falls]


def _row(change: Change, scale: Scale) -> dict[str, Cell]:
    gap = change.comparison.difference
    return {
        "Contestant": change.name,
        "Result": outcome_in_words(change),
        "Gap": scale.gap(gap.gap if gap else None),
        "95% interval": scale.gap_interval(gap.low, gap.high) if gap else number(None),
        "Changed": whole(len(change.pairs)),
        "Unchanged": whole(change.unchanged),
        "Missing": whole(None if change.obstacle == "absent" else change.missing),
    }


def _falls(change: Change, page: str, scale: Scale) -> list[Block]:
    """Lists the answers that fell most. Where the contestant passed, a fall of under a letter is noise."""
    falls = [pair for pair in change.falls if change.outcome != "no worse" or pair.gap <= -1][:_MOST_FALLS]
    if not falls:
        return []
    rows: list[list[Cell]] = [
        [Link(pair.question.id, _address(pair, page)), scale.mark(pair.before), _now(pair, scale)]
        for pair in falls
    ]
    count = f"{len(change.falls):,} of {change.name}'s {counted(change.asked, 'answer')} fell."
    return [f"{count} The questions that fell most:", Table(["Id", "Was", "Now"], rows)]


def _address(pair: Pair, page: str) -> str:
    view = {"view": "answers", "q": pair.question.id, "left": pair.old.author, "right": pair.new.author}
    return f"{quote(page)}#{urlencode(view)}"


def _now(pair: Pair, scale: Scale) -> str:
    return f"{scale.mark(0)} ({pair.new.auto_fail})" if pair.new.auto_fail else scale.mark(pair.now)


def faults(run: Run) -> Iterator[str]:
    """Says why the run stopped and which calls were lost, without a server's or an app's own words."""
    if run.setup.stop:
        yield f"The run stopped early: {run.setup.stop.in_brief}."
    ledger = Ledger(run.calls)
    lost = dict.fromkeys(
        f"{call.model} ({error.kind.replace('_', ' ')}{f', error {error.status}' if error.status else ''})"
        for call in run.calls
        if (error := call.error) and not (call.is_from_file or call.fails_answer or ledger.reply(call.key))
    )
    if lost:
        yield f"Calls failed: {listed(lost)}."


def summary(result: GateResult, page: str) -> str:
    checks = () if result.is_all_the_same else result.checks[:_MOST_DETAILED]
    findings = [" ".join(finding(change, gate_scale(result))) for change in checks]
    said = [*what_changed(result), *findings, *faults(result.run)]
    return _summary(gate_headline(result), [*said, *blocks(result, page), f"The answers are in {page}."])


def summary_of_error(why: str) -> str:
    return _summary("Not passed: the gate has no result.", [why])


def _summary(headline: str, parts: Sequence[Block]) -> str:
    return f"{markdown([Heading(headline, 3), *parts])}\n<!-- {_NAME} -->\n"


def junit(result: GateResult, page: str) -> str:
    """Writes a case for each contestant. An undecided one fails too, since a skipped case would show as green."""
    cases, scale = [], gate_scale(result)
    for change in result.checks:
        falls = [
            f"{pair.question.id}: from {scale.mark(pair.before)} to {_now(pair, scale)}, {_address(pair, page)}"
            for pair in change.falls[:_MOST_FALLS]
        ]
        if falls:
            falls.insert(0, f"{counted(len(change.falls), 'answer')} fell. The questions that fell most:")
        said = " ".join(finding(change, scale))
        case = ElementTree.Element("testcase", classname="botwell.gate", name=change.name)
        if change.outcome == "no worse":
            detail = ElementTree.SubElement(case, "system-out")
        else:
            detail = ElementTree.SubElement(case, "failure", type=change.outcome, message=said)
        detail.text = "\n".join([said, *what_changed(result), *faults(result.run), *falls])
        cases.append(case)
    return _junit(cases)


def junit_of_error(why: str) -> str:
    case = ElementTree.Element("testcase", classname="botwell.gate", name="gate")
    ElementTree.SubElement(case, "error", type="no result", message=why).text = why
    return _junit([case])


def _junit(cases: Sequence[ElementTree.Element]) -> str:
    counts = {"name": _NAME, "tests": str(len(cases))}
    for tag in ("failure", "error"):
        counts[f"{tag}s"] = str(sum(case.find(tag) is not None for case in cases))
    root = ElementTree.Element("testsuites", counts)
    ElementTree.SubElement(root, "testsuite", counts, skipped="0").extend(cases)
    ElementTree.indent(root)
    body = _NOT_IN_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f"{_XML_HEAD}{body}\n"


def is_report(text: str) -> bool:
    """Says whether a file's text is a gate's summary or its JUnit XML."""
    is_junit = text.startswith(f'{_XML_HEAD}<testsuites name="{_NAME}"')
    return is_junit or (text.startswith("### ") and text.endswith(f"<!-- {_NAME} -->\n"))


def as_json(result: GateResult) -> dict[str, Any]:
    unmeasured = dict.fromkeys(("gap", "low", "high")) | {"questions": 0}
    contestants = [
        {
            "contestant": change.name,
            "outcome": change.outcome,
            "improved": change.comparison.is_better,
            **(asdict(change.comparison.difference) if change.comparison.difference else unmeasured),
            "changed": len(change.pairs),
            "unchanged": change.unchanged,
            "missing": None if change.obstacle == "absent" else change.missing,
            "crashed": [answer.question for answer in change.failures.crashes],
            "newly_failed": [answer.question for answer in change.failures.newly_failed],
            "questions_needed": change.questions_needed,
            "repeat_needed": change.repeat_needed,
            "fell": len(change.falls),
            "fell_most": [pair.question.id for pair in change.falls[:_MOST_FALLS]],
        }
        for change in result.checks
    ]
    return {
        "outcome": result.outcome,
        "margin": result.margin,
        "changed": list(result.run.setup.changed),
        "untested_questions": result.run.setup.untested.questions,
        "untested_contestants": list(result.run.setup.untested.contestants),
        "host_changed": list(result.host_changes),
        "contestants": contestants,
    }
