"""Whether `--quotient original` gives back the original tool's stored Quotients and its published table."""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from bench.harness import botwell, data_dir, recorded_runs
from botwell.analysis.results import analyse
from botwell.engine.stored import open_run
from botwell.record import Run, Settings

# From the original tool's manual: each model's mean Quotient and its consistency, best first.
PUBLISHED = [
    ("o3-mini-high", 89.8, 95.2),
    ("GPT-4o", 89.2, 90.8),
    ("DeepSeek-R1-Full", 85.2, 80.7),
    ("o1", 83.3, 90.7),
    ("DeepSeek-Distill-Qwen-32b", 79.1, 80.8),
    ("Claude-3.7-Sonnet-thinking", 71.5, 66.3),
]


def check_stored(data: Path) -> bool:
    runs = same = models = 0
    for file in sorted(data.glob("runs/*/full_results.json")):
        stored = json.loads(file.read_bytes()).get("boswell_quotient", {}).get("model_scores")
        if not stored:
            continue
        run = open_run(file)
        scores = analyse(
            Run(replace(run.setup, settings=Settings(quotient="original")), run.calls)
        ).scoring.quotients.scores
        runs, models = runs + 1, models + len(stored)
        for model, theirs in stored.items():
            ours = (scores[model].value, scores[model].rank) if model in scores else None
            if ours == (theirs["boswell_quotient"], theirs["rank"]):
                same += 1
            else:
                print(f"  {file.parent.name}, {model}: {ours}, but stored is {theirs}")
    print(f"{same} of {models} stored Quotients and ranks come back, in {runs} runs")
    return same == models > 0


def check_published(data: Path) -> bool:
    folders = recorded_runs(data, "20250226-204348", "20250226-205905")
    with tempfile.TemporaryDirectory() as scratch:
        flags = ("--quotient", "original", "--output", "table.json", "--results-dirs", *folders)
        botwell(Path(scratch), "--aggregate-results", *flags)
        scores = json.loads(Path(scratch, "table.json").read_bytes())["aggregated_data"]["model_scores"]
    table = [
        (model, score["average_boswell_quotient"], score["consistency"]) for model, score in scores.items()
    ]
    print(f"The four six-model runs {'give' if table == PUBLISHED else 'DO NOT give'} the published table:")
    for model, quotient, consistency in table:
        print(f"  {model:28} {quotient}  consistency {consistency}")
    return table == PUBLISHED


if __name__ == "__main__":
    given = data_dir(__doc__)
    sys.exit(not all([check_stored(given), check_published(given)]))
