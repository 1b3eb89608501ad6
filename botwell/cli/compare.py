"""`compare`: whether a run shows one contestant to be better than another, or no worse."""

import json
from argparse import Namespace
from dataclasses import asdict

from botwell.analysis.results import analyse
from botwell.cli.output import Exit
from botwell.engine.comparing import compared
from botwell.engine.stored import latest_folder, open_run
from botwell.reports import verdict
from botwell.reports.document import span
from botwell.reports.formats import plain_text
from botwell.wording import counted


def compare(flags: Namespace) -> Exit:
    results = analyse(open_run(flags.directory or latest_folder(flags.spec.into)))
    found = compared(results, flags.a, flags.b, flags.spec.margin)
    if flags.json:
        print(json.dumps(asdict(found), indent=1))
    else:
        measured = found.questions is not None and (
            f"{found.a} minus {found.b}: {found.gap:+z.3f} grade points, "
            f"95% interval {span(found.low, found.high, '+.3f')}, over {counted(found.questions, 'question')}."
        )
        print(plain_text([*verdict.banner(results), measured or "", found.verdict]), end="")
    return Exit.DONE if found.passed else Exit.NOT_PASSED
