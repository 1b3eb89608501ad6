"""Times the whole command, charts included, beside an earlier release: 8 models, 20 prompts and 3 judges."""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from bench.harness import SCRIPT, botwell, release
from tests.standin import StandIn, entry

RELEASE = "94de258"
RUNS = 5
SECONDS = {"essay": 2.0, "review": 1.0}
MOST_RATIO = 1.05


def timed(script: Path) -> tuple[float, float, float, float]:
    """Seconds in all, before the first call, in calls, and after the last."""
    with StandIn() as server, tempfile.TemporaryDirectory() as scratch:
        names = [f"vendor{n}/model{n}" for n in range(11)]
        server.catalog = [entry(name) for name in names]
        server.quality = {f"model{n}": 3.9 - 0.15 * n for n in range(8)}
        server.script = lambda asked: server.answer(asked, delay=SECONDS.get(asked.kind, 0.0))
        Path(scratch, "tasks.csv").write_text(
            "\n".join(["prompt", *(f"Explain task {n}." for n in range(20))])
        )
        flags = "--prompts", "tasks.csv", "--models", *names[:8], "--judges", *names[8:]
        started = time.monotonic()
        seconds = botwell(Path(scratch), *flags, url=server.url, script=script).seconds
        first, last = server.asked[0].at - started, server.last_reply_at - started
    return seconds, first, last - first, seconds - last


def main() -> int:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each run would compile the whole source again
    with release(RELEASE) as earlier:
        scripts = {RELEASE: earlier, "now": SCRIPT}
        # They take turns, after a first run that compiles each.
        runs = [{name: timed(script) for name, script in scripts.items()} for _ in range(RUNS + 1)][1:]
    medians = {
        name: [median(column) for column in zip(*(run[name] for run in runs), strict=True)]
        for name in scripts
    }
    for name, (whole, before, calls, after) in medians.items():
        print(
            f"{name:8} {whole:.1f} s: {before:.1f} before the first call, {calls:.1f} in calls, {after:.1f} after"
        )
    ratio = medians["now"][0] / medians[RELEASE][0]
    print(f"Ratio: {ratio:.2f} (target: at most {MOST_RATIO})")
    return int(ratio > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
