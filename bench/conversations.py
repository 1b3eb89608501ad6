"""Eight simulated contestants hold twenty live conversations: does the run take little longer than the longest?"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd

from bench.racing import catalogue, play
from bench.thinking_models import BETWEEN_MODELS, BETWEEN_REPLIES, varied
from botwell.grading.transcripts import END
from botwell.models import prices
from botwell.providers.base import Request
from botwell.record import Call, Run, ToolCall
from tests.standin import NAMES, entry

SEEDS, CONVERSATIONS, LIMIT = range(3), 20, 1.25
*CONTESTANTS, PLAYER = NAMES
CASES = {"the defaults": {}, "--graders 2 --budget 20": {"graders": 2, "budget": 20}}
FEWEST_TURNS, MOST_TURNS, CALLS_A_TOOL = (
    3,
    8,
    0.5,
)  # of the user's; and the chance at each of a contestant's steps
# Mean tokens and seconds.
REPLIES = {
    "assistant": (200, 6),
    "user": (50, 3),
    "opening": (50, 3),
    "tool": (50, 0.1),
    "review": (550, 8),
    "verify": (40, 1.5),
}
TOOLS = '''
def look_up() -> str:
    """Finds the customer's order."""
'''


def hold(seed: int, tools: Path, options: dict) -> dict[str, float]:
    spoken = Counter()

    def reply(request: Request) -> Call:
        key, chance = request.key, random.Random(f"{seed} {request.key}")
        role = request.turn.role if request.turn else key.kind
        (tokens, seconds), size = REPLIES[role], varied(chance, BETWEEN_REPLIES)
        slowness = varied(random.Random(f"{seed} {request.model.name}"), BETWEEN_MODELS)
        spoken[key.job] += role == "user"
        is_over = spoken[key.job] >= random.Random(f"{seed} {key.job}").randint(FEWEST_TURNS, MOST_TURNS)
        calls_a_tool = role == "assistant" and chance.random() < CALLS_A_TOOL
        text = {"review": "Grade: B", "user": END if is_over else "And then?"}.get(role, "the " * tokens)
        read, written = request.prompt_bytes // 4, round(tokens * size)
        return Call(
            key,
            text=text,
            tool_calls=(ToolCall(f"call{key.step}", "look_up", "{}"),) if calls_a_tool else (),
            finish_reason="stop",
            input_tokens=read,
            output_tokens=written,
            latency=seconds * size * slowness,
            cost=prices.cost(request.model.price, read, written),
            cost_source="billed",
        )

    people = [{"simulated_user": f"You want to change order {number}."} for number in range(CONVERSATIONS)]
    ending = play(
        "classic", reply, prompts=people, models=CONTESTANTS, user_model=PLAYER, tools=tools, **options
    )
    longest, whole = longest_conversation(ending.results.run), not ending.results.caveats.missing
    return {"seconds": ending.seconds, "longest": longest, "ratio": ending.seconds / longest, "whole": whole}


def longest_conversation(run: Run) -> float:
    """The seconds of its calls alone, with the user's first message and turns, and with no waiting between them."""
    openings = {call.key.question: call.latency for call in run.calls if call.key.kind == "opening"}
    seconds = Counter()
    for call in run.calls:
        if call.key.kind == "essay":
            seconds[call.key.job] += call.latency
    return max(openings[job.question] + own for job, own in seconds.items())


def main() -> None:
    missed = []
    with catalogue([entry(f"v/{name}") for name in NAMES]), tempfile.TemporaryDirectory() as scratch:
        (tools := Path(scratch, "shop.py")).write_text(TOOLS)
        for case, options in CASES.items():
            runs = pd.DataFrame([hold(seed, tools, options) for seed in SEEDS]).astype(float)
            print(f"\nWith {case}:\n{runs.agg(['mean', 'min', 'max']).round(3).to_string()}", flush=True)
            if runs.ratio.max() > LIMIT or not runs.whole.all():
                missed.append(case)
    sys.exit(f"Missed with {' and with '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
