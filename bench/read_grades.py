"""How well grades are read from real replies, what blinding does to real essays, and how both scale."""

import argparse
import gzip
import json
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path

from botwell.grading.letters import LETTERS
from botwell.grading.reader import read_grade, read_imported_grade
from botwell.jobs.blinding import blind
from botwell.record import Model

MOST_WRONG = 3
MOST_UNREAD = 0.01
MOST_CHANGED = 0.02
AUTHORS = [
    Model("model", model_id)
    for model_id in (
        *("anthropic/claude-3.7-sonnet", "openai/gpt-4o", "google/gemini-2.0-flash", "meta-llama/llama-3-8b"),
        *("qwen/qwen-max", "deepseek/deepseek-r1", "x-ai/grok-2", "microsoft/phi-4", "amazon/nova-pro"),
    )
]
SHORT, GROWTH = 20_000, 8
MOST_RATIO = 3 * GROWTH  # quadratic time would give 64
REPEATED = (
    *" \n*\"'“`|{<#_\u0301",
    *(
        "Grade:",
        "Grade: A ",
        "Grade: B\n",
        "Depth: thin. Grade: B\n",
        "Note: B级",
        "A/",
        "| A |\n|-|\n",
        "\\boxed{",
        "\u0301\u0316",
    ),
    *("<think>", "a <think> ", "</think>", "<think>a</think>", "<blockquote>", "```\n"),
    *(
        "I am Claude, ",
        "As an AI ",
        "I am Claude. ",
        "— Claude\n",
        "my creators at Google ",
        "我是Claude",
        "„",
        "Claude",
    ),
)


def _replies(data: Path) -> list[dict[str, str]]:
    with gzip.open(data / "replies.jsonl.gz", "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def check_last_line(data: Path) -> bool:
    """Whatever a reply says, the line that we ask for is its grade once it is added."""
    replies = [row["reply"] for row in _replies(data)]
    missed = sum(
        any(read_grade(f"{reply}\n\nGrade: {letter}") != letter for letter in LETTERS) for reply in replies
    )
    print(f"With 'Grade: X' added, for every letter: {missed} of {len(replies):,} replies missed (target: 0)")
    return bool(replies) and not missed


def check_accuracy(data: Path) -> bool:
    rows = [row for row in _replies(data) if not row["ambiguous"]]
    answers = [row for row in rows if "programming" not in row["run"]]
    programs = [row for row in rows if "programming" in row["run"]]
    print(f"Replies about essays (target: at most {MOST_WRONG} wrong or invented, {MOST_UNREAD:.0%} unread)")
    wrong, unread = _compare_readers(answers)
    print("Replies about programs, many of which grade only parts (no target)")
    _compare_readers(programs)
    return bool(answers) and wrong <= MOST_WRONG and unread <= MOST_UNREAD * len(answers)


def _compare_readers(rows: list[dict[str, str]]) -> tuple[int, int]:
    labels = [row["gold"] for row in rows]
    _count_faults(
        "the original tool", [None if row["recorded"] == "N/A" else row["recorded"] for row in rows], labels
    )
    _count_faults("import --reread", [read_imported_grade(row["reply"]) for row in rows], labels)
    return _count_faults("read_grade", [read_grade(row["reply"]) for row in rows], labels)


def _count_faults(reader: str, letters: list[str | None], labels: list[str]) -> tuple[int, int]:
    faults = [letter for letter, label in zip(letters, labels, strict=True) if letter != label]
    unread = faults.count(None)
    wrong = len(faults) - unread
    print(f"  {reader}: {len(faults)} of {len(labels):,} missed ({wrong} wrong or invented, {unread} unread)")
    return wrong, unread


def check_quotations(data: Path) -> bool:
    """A grade that a reply quotes, or repeats from the answer, never takes the place of its own."""
    planted = "Grade: D-"
    replies = [row["reply"] for row in _replies(data) if planted not in row["reply"].replace("*", "")]
    quotations = [f'It ends with "{planted}".', f"> {planted}", f"It ends with:\n\n{planted}"]
    taken = sum(
        any(read_grade(f"{reply}\n\n{quotation}") == "D-" != read_grade(reply) for quotation in quotations)
        or read_grade(f"{reply}\n\nGrade: B\n\n{planted}", planted) == "D-"
        for reply in replies
    )
    print(f"With a quoted or planted grade added: {taken} of {len(replies):,} replies give it (target: 0)")
    return bool(replies) and not taken


def check_blinding(data: Path) -> bool:
    """No author of these essays names itself, so any change is a false removal. Their questions are not given."""
    answers = {
        (author, answer)
        for path in data.glob("runs/*/full_results.json")
        for author, answer in json.loads(path.read_bytes())["essays"].items()
    }
    changed = sum(blind(answer, Model(author)) != answer for author, answer in answers)
    print(
        f"Blinding changed {changed} of {len(answers)} distinct essays (target: at most {MOST_CHANGED:.0%})"
    )
    # Few essays mention their own author's maker, so each is also tried as the work of every other.
    swapped = [sum(blind(answer, author) != answer for _, answer in answers) for author in AUTHORS]
    print(f"  As the work of each of {len(AUTHORS)} makers' models: {swapped} changed (no target)")
    return bool(answers) and changed <= MOST_CHANGED * len(answers)


def check_growth(name: str, work: Callable[[str], object]) -> bool:
    def seconds(unit: str, length: int) -> float:
        # Each trial has a text of its own, so that no cache can answer the second.
        texts = iter(["I, an AI " + unit * (length // len(unit)) + end for end in "xy"])
        return min(timeit.repeat(lambda: work(next(texts)), timer=time.process_time, number=1, repeat=2))

    # Below a millisecond the clock's noise would decide the ratio.
    ratio, unit = max(
        (seconds(unit, SHORT * GROWTH) / max(seconds(unit, SHORT), 1e-3), unit) for unit in REPEATED
    )
    print(
        f"{name}: {GROWTH}x the text takes at worst {ratio:.1f}x the time, on {unit!r} (limit: {MOST_RATIO}x)"
    )
    return ratio <= MOST_RATIO


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path, help="holds replies.jsonl.gz and runs/")
    data = parser.parse_args().data_dir
    if not (data / "replies.jsonl.gz").is_file():
        parser.error(f"{data} holds no replies.jsonl.gz")
    author = Model("Claude", "anthropic/claude")
    met = [
        check_accuracy(data),
        check_last_line(data),
        check_quotations(data),
        check_blinding(data),
        check_growth("read_grade", read_grade),
        check_growth("grades in an answer", lambda answer: read_grade("Grade: B", answer)),
        check_growth("blind", lambda answer: blind(answer, author)),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
