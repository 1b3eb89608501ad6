"""The size of report.html and how fast it opens, for the recorded 23-model runs, 1,000 prompts and logs."""

import gzip
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Browser

from bench.harness import data_dir, recorded_runs
from botwell.analysis.results import analyse
from botwell.datasets.prompts import read_prompts
from botwell.engine.stored import open_run
from botwell.imports.merging import merge
from botwell.record import Run
from botwell.reports.page.build import page
from tests.browser import chromium
from tests.made_runs import asking, made_run

MOST_SECONDS = 3.0
DRAWN = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def with_recorded_texts(source: Run, models: int, prompts: int) -> Run:
    """Three judges an answer. Texts are real, and none comes twice in a question, where it would pack away."""
    work = analyse(source).samples
    answers = [answer.text for answer in work.answers if answer.text]
    reviews = [review for review in work.reviews if review.letter]
    chance = random.Random(0)
    names = [f"model-{number}" for number in range(models)]
    questions = asking(*(f"Task {number}: {chance.choice(answers)[:400]}" for number in range(prompts)))
    texts = {q.id: dict(zip(names, chance.sample(answers, models), strict=True)) for q in questions}
    drawn = {q.id: iter(chance.sample(reviews, 3 * models)) for q in questions}

    def review(question: str, *_: str) -> str:
        recorded = next(drawn[question])
        return f"{recorded.feedback}\n\nGrade: {recorded.letter}"

    run: Run = made_run(questions, names, lambda question, name: texts[question][name], review)
    return run


def of_turns(logs: Path) -> Run:
    """Every turn of the logs is a question. The answers are short, so that the size is the history's."""
    turns = read_prompts(logs, all_turns=True).questions
    run: Run = made_run(turns, ["ash", "elm"], lambda *key: " ".join(key), lambda *_: "Grade: B")
    return run


def measure(label: str, run: Run, browser: Browser, file: Path) -> float:
    results = analyse(run)
    started = time.process_time()
    size = file.write_bytes(page(results).encode()) / 1e6
    building = time.process_time() - started
    tab = browser.new_page()

    def seconds(action: Callable[[], object], until: str = "#question-table td button") -> float:
        started = time.perf_counter()
        action()
        tab.wait_for_function("selector => document.querySelector(selector)", arg=until)
        tab.evaluate(DRAWN)
        return time.perf_counter() - started

    opening = seconds(lambda: tab.goto(file.as_uri()))  # until the last text is loaded
    sorting = seconds(lambda: tab.select_option("[name=sort]", "gap"))
    search_began = time.perf_counter()
    searching = seconds(lambda: tab.fill("[name=find]", "1"))
    reading = seconds(lambda: tab.dispatch_event("#question-table td button", "click"), ".answer .prose")
    # The prompts are searched at once. The answers follow, once they have been unpacked in the background.
    tab.wait_for_function(
        "() => !document.querySelector('#question-count').textContent.includes('Still')", timeout=0
    )
    unpacking = time.perf_counter() - search_began
    tab.close()
    print(
        f"{label}: {size:.1f} MB, analysed and built in {building:.2f} s of CPU. Opens in {opening:.2f} s, "
        f"sorts in {sorting:.2f} s, searches the prompts in {searching:.2f} s and the answers in {unpacking:.2f} s, "
        f"shows a question in {reading:.2f} s"
    )
    return opening


def main() -> int:
    data = data_dir(__doc__)
    logs = data / "airline" / "logs.jsonl.gz"
    folders = recorded_runs(data, "20250226-213031", "20250226-223648")
    imported = merge([open_run(folder) for folder in folders])
    runs = {
        "23 models, 4 domains": imported,
        "8 models, 20 prompts": with_recorded_texts(imported, 8, 20),
        "10 models, 1,000 prompts": with_recorded_texts(imported, 10, 1000),
        f"every turn of {len(gzip.decompress(logs.read_bytes())) / 1e6:.1f} MB of logs": of_turns(logs),
    }
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        slowest = max(
            measure(label, run, browser, Path(scratch, "report.html")) for label, run in runs.items()
        )
    print(f"Target: each opens in under {MOST_SECONDS:g} s")
    return int(slowest >= MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
