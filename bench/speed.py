"""Replays four recorded 23-model runs as four domains, against the limit that no schedule can beat."""

import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench.harness import botwell, data_dir, recorded_runs
from botwell.datasets.rubric import grading_prompt
from tests.standin import Asked, Reply, StandIn, entry

SCALE = 0.05
MOST_RATIO = 1.25


class Replay:
    def __init__(self, runs: list[dict[str, Any]], server: StandIn) -> None:
        self.runs = runs
        self.server = server
        self.names = list(dict.fromkeys(name for run in runs for name in run["essays"]))
        self.timings = [run["timing"]["model_timing"] for run in runs]

    def limit(self) -> float:
        """The longest chain of an essay and then a review of it."""
        return float(
            max(
                timing["essay"][author] + seconds
                for timing in self.timings
                for reviews in timing["grading"].values()
                for author, seconds in reviews.items()
            )
        )

    def reply(self, asked: Asked) -> Reply:
        name = self.names[int(asked.name)]
        # Verifications and second asks were not recorded. They take as long as the model's fastest review.
        fastest = min(seconds for timing in self.timings for seconds in timing["grading"][name].values())
        text, seconds = "Grade: B", fastest
        if asked.kind == "essay":
            domain = int(asked.prompt)
            text = f"Essay {domain}.{asked.name}.\n\n{self.runs[domain]['essays'][name]}"
            seconds = self.timings[domain]["essay"][name]
        elif asked.kind == "review":
            domain, number = map(int, re.findall(r"Essay (\d+)\.(\d+)\.", asked.prompt)[0])
            author = self.names[number]
            if review := self.runs[domain]["grades"][name].get(author):
                text, seconds = review["feedback"], self.timings[domain]["grading"][name][author]
        return self.server.answer(asked, text, delay=seconds * SCALE)


def main() -> int:
    folders = recorded_runs(data_dir(__doc__), "20250226-213031", "20250226-223648")
    runs = [json.loads((folder / "full_results.json").read_bytes()) for folder in folders]
    with StandIn() as server, tempfile.TemporaryDirectory() as scratch:
        replay = Replay(runs, server)
        # Alphabetical, since the recorded order is that of arrival and would give away who is slow.
        replay.names.sort()
        server.catalog = [entry(f"replay/{number}") for number in range(len(replay.names))]
        server.script = replay.reply
        Path(scratch, "domains").mkdir()
        for number in range(len(runs)):
            values = {
                "ESSAY_PROMPT": str(number),
                "GRADING_PROMPT": grading_prompt(),
                "DOMAIN_INFO": {"name": "Replay"},
            }
            Path(scratch, f"domains/d{number}.py").write_text(
                "".join(f"{k} = {v!r}\n" for k, v in values.items())
            )
        domains = [f"d{number}" for number in range(len(runs))]
        botwell(
            Path(scratch),
            "--domain",
            *domains,
            "--models",
            *(m["id"] for m in server.catalog),
            url=server.url,
        )
    took = (server.last_reply_at - server.asked[0].at) / SCALE
    original = sum(
        run["timing"]["step_durations"][step] for run in runs for step in ("essay_generation", "grading")
    )
    print(
        f"{len(server.asked):,} calls at {SCALE:g} of their recorded times, at most {server.peak['all']} in flight"
    )
    print(f"First request to last reply, scaled back: {took:.0f} s")
    print(
        f"  {took / replay.limit():.2f} times the limit of {replay.limit():.0f} s (target: at most {MOST_RATIO})"
    )
    print(f"  {original / took:.1f} times as fast as the original tool's {original:,.0f} s")
    return int(took > MOST_RATIO * replay.limit())


if __name__ == "__main__":
    sys.exit(main())
