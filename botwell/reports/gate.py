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
_MOST_FALLS = 10  # of a contestant
_MOST_DETAILED = 10  # contestants in a pull request's summary, which has a limit on its length
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def blocks(result: GateResult, page: str = "") -> list[Block]:
    """Returns old against new, which stands where another run has its ranking. `page` is what the links lead to."""
    scale = gate_scale(result)
    falls = (block for check in result.checks[:_MOST_DETAILED] for block in _falls(check, page, scale))
    step = ", of which 0.3 is the step from A- to A" * result.has_graders
    legend = (
        f"The gap is new minus old, in {scale.unit}{step}. "
        f"To pass, its interval must lie above {scale.bound(-result.margin)}."
    )
    return [Table.of(_row(check, scale) for check in result.checks), legend, *falls]


def _row(check: Change, scale: Scale) -> dict[str, Cell]:
    gap = check.comparison.difference
    return {
        "Contestant": check.name,
        "Result": outcome_in_words(check),
        "Gap": scale.gap(gap.gap if gap else None),
        "95% interval": scale.gap_interval(gap.low, gap.high) if gap else number(None),
        "Changed": whole(len(check.pairs)),
        "Unchanged": whole(check.unchanged),
        "Missing": whole(None if check.obstacle == "absent" else check.missing),
    }


def _falls(check: Change, page: str, scale: Scale) -> list[Block]:
    """Lists the answers that fell most. Where the contestant passed, a fall of under a letter is noise."""
    falls = [pair for pair in check.falls if check.outcome != "no worse" or pair.gap <= -1][:_MOST_FALLS]
    if not falls:
        return []
    rows: list[list[Cell]] = [
        [Link(pair.question.id, _address(pair, page)), scale.mark(pair.before), _now(pair, scale)]
        for pair in falls
    ]
    count = f"{len(check.falls):,} of {check.name}'s {counted(check.asked, 'answer')} fell."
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
    findings = [" ".join(finding(check, gate_scale(result))) for check in checks]
    said = [*what_changed(result), *findings, *faults(result.run)]
    return _summary(gate_headline(result), [*said, *blocks(result, page), f"The answers are in {page}."])


def summary_of_error(why: str) -> str:
    return _summary("Not passed: the gate has no result.", [why])


def _summary(headline: str, parts: Sequence[Block]) -> str:
    return f"{markdown([Heading(headline, 3), *parts])}\n<!-- {_NAME} -->\n"


def junit(result: GateResult, page: str) -> str:
    """Writes a case for each contestant. An undecided one fails too, since a skipped case would show as green."""
    cases, scale = [], gate_scale(result)
    for check in result.checks:
        falls = [
            f"{pair.question.id}: from {scale.mark(pair.before)} to {_now(pair, scale)}, {_address(pair, page)}"
            for pair in check.falls[:_MOST_FALLS]
        ]
        count = (
            [f"{counted(len(check.falls), 'answer')} fell. The questions that fell most:"] if falls else []
        )
        said = " ".join(finding(check, scale))
        case = ElementTree.Element("testcase", classname="botwell.gate", name=check.name)
        if check.outcome == "no worse":
            detail = ElementTree.SubElement(case, "system-out")
        else:
            detail = ElementTree.SubElement(case, "failure", type=check.outcome, message=said)
        detail.text = "\n".join([said, *what_changed(result), *faults(result.run), *count, *falls])
        cases.append(case)
    return _junit(cases)


def junit_of_error(why: str) -> str:
    case = ElementTree.Element("testcase", classname="botwell.gate", name="gate")
    ElementTree.SubElement(case, "error", type="no result", message=why).text = why
    return _junit([case])


def _junit(cases: Sequence[ElementTree.Element]) -> str:
    counts = {
        f"{tag}s": str(sum(case.find(tag) is not None for case in cases)) for tag in ("failure", "error")
    }
    counts = {"name": _NAME, "tests": str(len(cases)), **counts}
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
            "contestant": check.name,
            "outcome": check.outcome,
            "improved": check.comparison.is_better,
            **(asdict(check.comparison.difference) if check.comparison.difference else unmeasured),
            "changed": len(check.pairs),
            "unchanged": check.unchanged,
            "missing": None if check.obstacle == "absent" else check.missing,
            "crashed": [answer.question for answer in check.failures.crashes],
            "newly_failed": [answer.question for answer in check.failures.newly_failed],
            "questions_needed": check.questions_needed,
            "repeat_needed": check.repeat_needed,
            "fell": len(check.falls),
            "fell_most": [pair.question.id for pair in check.falls[:_MOST_FALLS]],
        }
        for check in result.checks
    ]
    changed = list(result.run.setup.changed)
    return {
        "outcome": result.outcome,
        "margin": result.margin,
        "changed": changed,
        "untested_questions": result.run.setup.untested.questions,
        "untested_contestants": list(result.run.setup.untested.contestants),
        "host_changed": list(result.host_changes),
        "contestants": contestants,
    }
