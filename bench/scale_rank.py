"""Time and memory to rank 100 models on 200 questions, with 5 graders an answer."""

import resource
import sys
import time

import numpy as np

import botwell
from bench.simulate import panel

MOST_SECONDS, MOST_MEGABYTES = 10, 1000


def seconds(questions: int) -> float:
    reviews = panel(np.linspace(3, 3.6, 100), questions, 5)
    started = time.perf_counter()
    botwell.rank(reviews)
    return time.perf_counter() - started


def main() -> int:
    first = seconds(200)  # with the loading of SciPy
    ratio = seconds(200) / seconds(20)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )
    print(f"100,000 reviews: {first:.1f} s and {megabytes:.0f} MB (targets: under {MOST_SECONDS} s and 1 GB)")
    print(f"Ten times the questions take {ratio:.1f} times as long")
    return int(first >= MOST_SECONDS or megabytes >= MOST_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
