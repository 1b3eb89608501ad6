"""Do 300 conversations, each with a sqlite fixture of 5 MB, finish in 500 MB and with 256 open files?"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

from bench.harness import SCRIPT, environment
from tests.standin import StandIn

MODELS, QUESTIONS, OPEN_FILES, MOST_MEGABYTES = ("alder", "birch", "cedar"), 100, 256, 500
SECONDS_A_REPLY = 0.3  # so that conversations overlap, as they do with real models
TOOLS = '''
import sqlite3, tempfile

db = sqlite3.connect(":memory:")
log_file = tempfile.NamedTemporaryFile()
log = sqlite3.connect(log_file.name)

def setup(row):
    db.execute("create table orders(id integer primary key, note blob, refunded)")
    db.executemany("insert into orders values (?, randomblob(1000), 0)", ((n,) for n in range(5000)))
    log.executescript("pragma synchronous = off; create table calls(id)")

def refund(order: int) -> int:
    """Refunds an order."""
    log.execute("insert into calls values (?)", [order])
    return db.execute("update orders set refunded = refunded + 1 where id = ?", [order]).rowcount
'''
CHECK = (
    "def refunded(state):\n    return state.db.execute('select sum(refunded) from orders').fetchone()[0] == 1"
)


def megabytes(process: psutil.Process) -> float:
    """Adds up the resident memory of a process and of all that it started. Shared pages count in each."""
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += member.memory_info().rss
    return total / 1e6


def hold(folder: Path, url: str) -> float:
    """Runs the conversations, and returns the peak of memory."""
    (folder / "shop.py").write_text(TOOLS)
    (folder / "check.py").write_text(CHECK)
    rows = (json.dumps({"prompt": f"Refund order {number}."}) for number in range(QUESTIONS))
    (folder / "asks.jsonl").write_text("\n".join(rows))
    flags = ["--prompts", "asks.jsonl", "--tools", "shop.py", "--check", "check.py:refunded", "--no-reviews"]
    process = psutil.Popen(
        [sys.executable, SCRIPT, *flags, "--models", *MODELS],
        cwd=folder,
        env=os.environ | environment(folder, url),
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES)),
    )
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, megabytes(process))
        time.sleep(0.05)
    return peak


def main() -> None:
    with StandIn() as server, tempfile.TemporaryDirectory() as scratch:
        server.script = lambda asked: server.answer(asked, delay=SECONDS_A_REPLY)
        peak = hold(Path(scratch), server.url)
        (answers,) = Path(scratch).glob("results/*/answers.csv")
        passed = int((pd.read_csv(answers).score > 0).sum())
    print(
        f"{passed} of {len(MODELS) * QUESTIONS} conversations passed their check, in at most {peak:.0f} MB."
    )
    sys.exit("Missed" if passed < len(MODELS) * QUESTIONS or peak > MOST_MEGABYTES else 0)


if __name__ == "__main__":
    main()
