"""How fast report.html opens and answers, for a recorded 23-model run and for ten times its reviews."""

import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bench.harness import data_dir, recorded_runs
from botwell.analysis.results import analyse
from botwell.engine.stored import open_run
from botwell.imports.merging import merge
from botwell.record import Run
from botwell.reports.page.build import page
from tests.browser import chromium

MOST_SECONDS = 2.0


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def measure(folders: list[Path]) -> float:
    runs = [open_run(folder) for folder in folders]
    # A run that is given twice would be dropped as a copy, so each gets a mark of its own.
    results = analyse(
        merge([Run(r.setup, tuple(replace(c, number=n) for c in r.calls)) for n, r in enumerate(runs)])
    )
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        file = Path(scratch, "report.html")
        file.write_text(page(results), encoding="utf-8")
        tab = browser.new_page()
        opening = seconds(lambda: (tab.goto(file.as_uri()), tab.screenshot()))
        reading = seconds(
            lambda: (tab.click(".heat button"), tab.wait_for_selector("#reader-review .prose p"))
        )
        size = file.stat().st_size / 1e6
    print(f"{results.caveats.grades:,} reviews, {size:.1f} MB: page {opening:.2f} s, review {reading:.2f} s")
    return opening


def main() -> int:
    data = data_dir(__doc__)
    large = recorded_runs(data, "20250226-171011", "20250226-181358") + recorded_runs(
        data, "20250226-213031", "20250226-223648"
    )
    one, ten = measure(large[-1:]), measure(large + large[:2])
    print(
        f"Ten times the reviews take {ten / one:.1f} times as long (target for one run: under {MOST_SECONDS:g} s)"
    )
    return int(one >= MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
