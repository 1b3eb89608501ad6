"""Whether the check python marks real programs rightly, and how long it takes once the sandbox is built."""

import gzip
import json
import sys
import time

from bench.harness import data_dir
from botwell.datasets.prompts import prompts_from_rows, read_prompts
from botwell.grading.checks import run_check
from botwell.grading.python import sandbox
from botwell.jobs.kinds.asking import asked_text
from botwell.record import Contestant, Settings

MOST_SECONDS = 60


def mismarked(questions, programs, labels):
    """Each program is given as a model would reply with it."""
    wrong = 0
    for question, program, is_right in zip(questions, programs, labels, strict=True):
        result = run_check(question.check, f"Here it is:\n\n```python\n{program}\n```\n")
        if result.passed != is_right:
            wrong += 1
            print(f"  {question.id}: {result.reason}")
    return wrong


def main():
    folder = data_dir(__doc__) / "code"
    with gzip.open(folder / "programs.jsonl.gz", "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    sandbox.prepare(print)
    started = time.monotonic()
    tasks = [{name: row[name] for name in ("id", "prompt", "test", "entry_point")} for row in rows]
    questions = prompts_from_rows(tasks, checks=["python"]).questions
    wrong = mismarked(questions, [row["solution"] for row in rows], [row["right"] for row in rows])
    seconds = time.monotonic() - started
    print(
        f"GPT-4's programs: {wrong} of {len(rows)} mismarked, in {seconds:.0f} s (target: 0, in {MOST_SECONDS} s)"
    )

    questions = read_prompts(folder / "mbpp.json.gz", checks=["python"]).questions
    failed = mismarked(questions, [question.reference for question in questions], [True] * len(questions))
    leaks = sum(
        question.reference in asked_text(Settings(), Contestant("any"), question) for question in questions
    )
    print(f"MBPP's own solutions: {failed} of {len(questions)} fail, and {leaks} are sent (target: 0 and 0)")
    return 1 if wrong or failed or leaks or seconds > MOST_SECONDS else 0


if __name__ == "__main__":
    sys.exit(main())
