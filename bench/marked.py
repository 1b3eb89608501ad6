"""How often the checks mark real answers wrongly."""

import gzip
import json
import sys
import zlib
from collections import Counter
from string import ascii_uppercase

from bench.harness import data_dir
from botwell.grading.checks import parse_check, run_check

# The set, the check, the field of its reference, and the most right answers to fail and wrong ones to pass.
TRIALS = [
    ("gsm8k", "number", "reference", 0, 0),
    ("gsm8k", "math", "reference", 0, 0),
    ("math", "math", "short_reference", 0.02, 0.01),
    ("math", "math", "reference", 0.02, 0.01),
    ("math", "number", "reference", 0.02, 0.01),
    ("mmlu_pro", "choice", "reference", 0.02, 0.01),
]
# The lines, from 1, whose label is wrong. Model-labelled: docs/benchmarks.md gives the reasons.
WRONG_LABELS = {
    "gsm8k": (),
    "math": range(97, 105),
    "mmlu_pro": (46, 59, 72, 138, 139, 182, 224, 288, 298, 325, 382, 434, 436, 446, 465, 484, 500),
}


def half(row):
    """Splits a set in two, so that a question's answers stay together."""
    return "second" if zlib.crc32(row["question"].encode()) % 2 else "first"


def asked(row):
    options = (
        f"{letter}. {text}" for letter, text in zip(ascii_uppercase, row.get("options", ()), strict=False)
    )
    return "\n".join([row["question"], *options])


def main():
    data, holds = data_dir(__doc__), True
    for name, kind, field, most_failed, most_passed in TRIALS:
        with gzip.open(data / "marked" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
            rows = [json.loads(line) for line in file]
        counts, disputed = Counter(), 0
        for line, row in enumerate(rows, 1):
            passed = run_check(parse_check(kind, [row[field]]), row["answer"], asked(row)).passed
            is_right = not row["right"] if line in WRONG_LABELS[name] else row["right"]
            counts[half(row), is_right, passed] += 1
            disputed += passed != row["right"]
        print(f"{name}, {kind} against {field}: {disputed} of {len(rows)} differ from the source's label")
        for part in ("first", "second"):
            failed, passed = counts[part, True, False], counts[part, False, True]
            right, wrong = failed + counts[part, True, True], passed + counts[part, False, False]
            print(
                f"  {part} half: {failed} of {right} right answers fail, {passed} of {wrong} wrong ones pass"
            )
            holds &= failed <= most_failed * right and passed <= most_passed * wrong
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
