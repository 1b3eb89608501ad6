"""The memory that reading takes, against the size of the files: logs with every turn a question, and images."""

import json
import random
import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image

from botwell.datasets.prompts import read_prompts

CONVERSATIONS, IMAGES = 1_000, 500
MOST_FOR_LOGS = 10  # the peak, in sizes of the files
MOST_FOR_IMAGES = 0.1  # they are read one at a time
MOST_GROWTH = 1.25  # of that ratio, with four times the files or conversations four times as long


def write_logs(folder: Path, conversations: int, turns: int = 14) -> Path:
    """Shaped like tau-bench's airline logs: a policy of 6 kB, 14 tools, and a call in every other turn."""
    rng = random.Random(1)

    def words(number: int) -> str:
        return " ".join(f"w{rng.randrange(10_000):04}" for _ in range(number))

    def tool(name: str) -> dict[str, Any]:
        fields = {f"field{n}": {"type": "string", "description": words(15)} for n in range(3)}
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        return {
            "type": "function",
            "function": {"name": name, "description": words(15), "parameters": schema},
        }

    policy, tools = words(1_000), [tool(f"tool{n}") for n in range(14)]
    path = folder / "logs.jsonl"
    with path.open("w") as file:
        for _ in range(conversations):
            messages: list[dict[str, Any]] = [{"role": "system", "content": policy}]
            for n in range(turns // 2):
                function = {"name": f"tool{n % 14}", "arguments": json.dumps({"field0": words(10)})}
                messages += [
                    {"role": "user", "content": words(20)},
                    {"role": "assistant", "tool_calls": [{"id": f"c{n}", "function": function}]},
                    {"role": "tool", "tool_call_id": f"c{n}", "content": words(120)},
                    {"role": "assistant", "content": words(70)},
                ]
            print(json.dumps({"messages": messages, "tools": tools}), file=file)
    return path


def write_images(folder: Path, images: int) -> Path:
    """Of noise, which PNG cannot shrink: 1 MB each."""
    rng = random.Random(1)
    for n in range(images):
        Image.frombytes("L", (1000, 1000), rng.randbytes(10**6)).save(folder / f"{n}.png", compress_level=0)
    path = folder / "images.csv"
    path.write_text("prompt,image\n" + "".join(f"What is it?,{n}.png\n" for n in range(images)))
    return path


def measure(write: Callable[[Path], Path]) -> tuple[float, str]:
    """The peak of Python's allocations over the size of the files, and the figures in words."""
    with tempfile.TemporaryDirectory() as scratch:
        path = write(Path(scratch))
        size = sum(file.stat().st_size for file in path.parent.iterdir())
        tracemalloc.start()
        questions = read_prompts(path, all_turns=True).questions
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    figures = f"{len(questions):,} questions from {size / 1e6:.0f} MB, with a peak of {peak / 1e6:.0f} MB"
    return peak / size, f"{figures} and {kept / 1e6:.0f} MB kept: {peak / size:.3g} times the files"


def ratio(label: str, write: Callable[[Path], Path]) -> float:
    found, figures = measure(write)
    print(f"{label}: {figures}")
    return found


def main() -> int:
    for write in write_logs, write_images:  # so that no import is counted
        measure(lambda folder: write(folder, 1))  # noqa: B023
    few = ratio("A quarter of the logs", lambda folder: write_logs(folder, CONVERSATIONS // 4))
    long = ratio("Four times as long", lambda folder: write_logs(folder, CONVERSATIONS // 4, 56))
    logs = ratio("Logs", lambda folder: write_logs(folder, CONVERSATIONS))
    images = ratio("Images", lambda folder: write_images(folder, IMAGES))
    growth = max(logs, long) / few
    print(f"Targets: at most {MOST_FOR_LOGS} times for logs, and {MOST_FOR_IMAGES} for images")
    print(f"Growth of the ratio for logs: {growth:.2f} (target: at most {MOST_GROWTH})")
    return int(logs > MOST_FOR_LOGS or images > MOST_FOR_IMAGES or growth > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
