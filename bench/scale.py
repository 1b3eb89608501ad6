"""How a whole run, reports included, grows from 32 to 100 models against an instant server."""

import sys
import tempfile
from pathlib import Path

from bench.harness import Usage, botwell
from tests.standin import StandIn, entry

MOST_RATIO = 11
MOST_MEGABYTES = 1000
MOST_LISTING_SECONDS = 0.3


def run(models: int) -> Usage:
    with StandIn() as server, tempfile.TemporaryDirectory() as scratch:
        server.catalog = [entry(f"vendor{number % 9}/model-{number}") for number in range(models)]
        usage = botwell(
            Path(scratch), "--yes", "--models", *(m["id"] for m in server.catalog), url=server.url
        )
    print(
        f"{models} models: {len(server.asked):,} calls in {usage.seconds:.1f} s and {usage.megabytes:.0f} MB"
    )
    return usage


def main() -> int:
    small, large = run(32), run(100)
    ratio = large.seconds / small.seconds
    print(f"Ratio of times: {ratio:.1f} (targets: at most {MOST_RATIO}, in under {MOST_MEGABYTES} MB)")
    with tempfile.TemporaryDirectory() as scratch:
        listing = sorted(botwell(Path(scratch), "--list-domains").seconds for _ in range(5))[2]
    print(f"--list-domains: {listing:.2f} s, the median of 5 (target: under {MOST_LISTING_SECONDS})")
    return int(ratio > MOST_RATIO or large.megabytes >= MOST_MEGABYTES or listing >= MOST_LISTING_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
