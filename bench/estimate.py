"""The token counts that the cost estimate assumes, against those of the recorded runs."""

import re
import sys
from dataclasses import replace
from statistics import median

from bench.harness import data_dir
from botwell.datasets.domains import load_domain
from botwell.engine.preflight import work_left
from botwell.engine.stored import open_run
from botwell.jobs.blinding import fence
from botwell.record import Run, Settings

# The recorded runs name no ids, so which of their models reason is told from the names.
REASONS = re.compile(r"^o\d|thinking|R1|Distill|QwQ|reason", re.IGNORECASE)


def estimated(run: Run) -> tuple[list[float], list[float]]:
    """Input and output tokens, low to high, for the same panel and reviews."""
    # The runs do not store their grading prompt, so a blank of its length stands in for it.
    answers = {call.key.model: len(call.text or "") for call in run.calls if call.key.kind == "essay"}
    lengths = [
        4 * c.input_tokens - answers[c.key.author] for c in run.calls if c.key.author and c.input_tokens
    ]
    blank = " " * max(0, round(median(lengths)) - len(fence("")))
    domain = replace(load_domain("pol_sci_1"), grading_prompt=f"{blank}{{essay}}")
    question = replace(domain.questions[0], id=run.setup.domains[0].questions[0].id)
    setup = replace(
        run.setup,
        models=tuple(replace(model, reasons=bool(REASONS.search(model.name))) for model in run.setup.models),
        domains=(replace(domain, questions=(question,)),),
        settings=Settings(verify=False, use_cache=False),
    )
    rows = work_left(Run(setup, ())).models
    read = [sum(row.input_tokens[end] for row in rows) for end in range(3)]
    return read, [sum(row.output_tokens[end] for row in rows) for end in range(3)]


def main() -> int:
    ratios: dict[str, list[float]] = {"input": [], "output": []}
    inside = dict.fromkeys(ratios, 0)
    for file in sorted(data_dir(__doc__).glob("runs/*/full_results.json")):
        run = open_run(file)
        used = (
            sum(call.input_tokens or 0 for call in run.calls),
            sum(call.output_tokens or 0 for call in run.calls),
        )
        for side, real, (low, expected, high) in zip(ratios, used, estimated(run), strict=True):
            ratios[side].append(real / expected)
            inside[side] += low <= real <= high
    for side, found in ratios.items():
        found.sort()
        print(
            f"{side.capitalize()} tokens: inside the range in {inside[side]} of {len(found)} runs; real over expected "
            f"is {found[0]:.2f} to {found[-1]:.2f}, median {found[len(found) // 2]:.2f}"
        )
    return int(any(inside[side] < 0.85 * len(found) for side, found in ratios.items()))


if __name__ == "__main__":
    sys.exit(main())
