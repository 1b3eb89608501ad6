"""Does a small real grader tell right from wrong answers to GSM8K, under an earlier release's prompt and today's?"""

import argparse
import random
import tempfile
from pathlib import Path

import pandas as pd

import botwell as package
from bench.harness import SCRIPT, botwell, release

RELEASE = "94de258"
SEED, QUESTIONS, TOKENS = 19, 8, 450


def answers(data: Path) -> pd.DataFrame:
    """Each question has a right answer, a wrong one and a right one to another question. Half have a reference."""
    marked = pd.read_json(data / "marked/gsm8k.jsonl.gz", lines=True)
    both = [rows for _, rows in marked.groupby("question") if rows.right.nunique() == 2]
    drawn, table = random.Random(SEED).sample(both, 2 * QUESTIONS), []
    for number, (own, other) in enumerate(zip(drawn[:QUESTIONS], drawn[QUESTIONS:], strict=True)):
        task = {"id": f"q{number}", "prompt": own.question.iloc[0]}
        task |= (
            {"reference": own.reference.iloc[0], "category": "reference"}
            if number % 2
            else {"category": "none"}
        )
        given = {"right": own[own.right], "wrong": own[~own.right], "other": other[other.right]}
        table += [task | {"author": name, "answer": rows.answer.iloc[-1]} for name, rows in given.items()]
    return pd.DataFrame(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path, help="holds marked/")
    parser.add_argument("url", help="of a server on this machine")
    parser.add_argument("model")
    parser.add_argument("--into", type=Path, help="keeps the runs")
    flags = parser.parse_args()
    with release(RELEASE) as earlier, tempfile.TemporaryDirectory() as scratch:
        for name, script in {"now": SCRIPT, RELEASE: earlier}.items():
            (folder := (flags.into or Path(scratch)) / name).mkdir(parents=True)
            answers(flags.data_dir).to_csv(folder / "answers.csv", index=False)
            grading = (
                "--base-url",
                flags.url,
                "--judges",
                flags.model,
                "--max-tokens",
                TOKENS,
                "--timeout",
                7200,
            )
            botwell(
                folder,
                "--answers",
                "answers.csv",
                *grading,
                "--concurrency",
                24,
                "--no-charts",
                script=script,
            )
            reviews = package.load_run(next(folder.glob("results/2*")))
            table = reviews.pivot_table("points", "category", "author", ["mean", "count"])
            print(f"{name}:\n{table.round(2)}", flush=True)


if __name__ == "__main__":
    main()
