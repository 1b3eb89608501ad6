"""Times each command, and its Python function, at the usual size and at ten times it, against an instant server.

Times are CPU seconds. A command's include starting Python and loading libraries, and a function's do not.
"""

import argparse
import gc
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, contextmanager
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import botwell as package
from bench.harness import SCRIPT, Usage, botwell, environment, release
from bench.simulate import panel
from tests.standin import Asked, Reply, StandIn, entry

USUAL_PROMPTS, USUAL_MODELS, RANKED_MODELS = 20, 32, 100
MODELS = [f"vendor{n}/model{n}" for n in range(100)]
CONTESTANTS, JUDGES = MODELS[:4], MODELS[-2:]
RELEASE = "b3d3eb6"

MOST_GROWTH = 12  # in time, for ten times the work
MOST_MEGABYTES = 1000
MOST_OF_RELEASE = 0.8
MOST_OF_A_RUN = 0.1  # for a command that only lists something
LISTINGS = ("--help", "--list-domains")


@contextmanager
def workplace(prompts: int) -> Iterator[tuple[Path, str]]:
    """Gives a folder with prompts and ratings, and a server's address. No model repeats an answer's words."""
    with StandIn() as server, tempfile.TemporaryDirectory() as scratch:
        server.catalog = [entry(name) for name in MODELS]
        server.quality = {f"model{n}": 3.9 - 0.05 * n for n in range(8)}

        def reply(asked: Asked) -> Reply | None:
            if "</current>" in asked.prompt:
                return server.answer(asked, f"<prompt>Be clear{'!' * (len(server.asked) % 997)}</prompt>")
            if asked.kind == "essay":
                return server.answer(asked, f"{server.text(asked)} Reply {len(server.asked)}.")
            return None

        server.script = reply
        # A search needs twice the usual prompts.
        Path(scratch, "more.txt").write_text(
            "\n".join(f"Explain task {n}." for n in range(max(40, 2 * prompts)))
        )
        Path(scratch, "system.txt").write_text("Be clear.")
        ids = [f"q{n}" for n in range(prompts)]
        tasks = pd.DataFrame({"id": ids, "prompt": [f"Explain task {n}." for n in range(prompts)]})
        tasks.to_csv(Path(scratch, "tasks.csv"), index=False)
        choices = {"question": ids, "left": CONTESTANTS[0], "right": CONTESTANTS[1], "your_choice": "left"}
        pd.DataFrame(choices).to_csv(Path(scratch, "choices.csv"), index=False)
        yield Path(scratch), server.url


def time_commands(prompts: int) -> dict[str, Usage]:
    with workplace(prompts) as (folder, url):
        test = ("--prompts", "tasks.csv", "--models", *CONTESTANTS, "--judges", *JUDGES, "--no-cache")
        usages = {"run": botwell(folder, *test, url=url)}
        (run,) = folder.glob("results/2*")
        search = ("--prompts", "more.txt", "--system", "system.txt", "--models", CONTESTANTS[-1])
        commands = {
            "--dry-run": (*test, "--dry-run"),
            "pick": ("pick", *test, "--budget", 20),
            "improve": ("improve", *search, "--judges", *JUDGES, "--budget", 50, "--no-cache"),
            "gate": ("gate", "--against", run, "--margin", 0.5),
            "regrade": ("regrade", run, "--no-cache"),
            "resume": ("resume", run),
            "report": ("report", run),
            "compare": ("compare", CONTESTANTS[0], CONTESTANTS[-1], "-d", run, "--margin", 0.5),
            "import": ("import", run / "reviews.csv"),
            "--aggregate-results": ("--aggregate-results", "--results-dirs", run),
            "rate": ("rate", "choices.csv", "-d", run),
        } | {flag: (flag,) for flag in LISTINGS}
        return usages | {name: botwell(folder, *words, url=url) for name, words in commands.items()}


def call_functions(folder: Path, url: str, prompts: int) -> dict[str, float]:
    os.environ.update(environment(folder, url))
    seconds = {}

    def timed(function: Callable, *arguments: object, **options: object):
        gc.collect()  # so that no function pays for the garbage of another
        started = time.process_time()
        result = function(*arguments, **options)
        seconds[f"{function.__name__}()"] = time.process_time() - started
        return result

    test = {"prompts": "tasks.csv", "models": CONTESTANTS, "judges": JUDGES, "no_cache": True}
    with chdir(folder):
        run = timed(package.run, **test).folder
        timed(package.pick, **test, budget=20)
        search = {"prompts": "more.txt", "system": "system.txt", "models": CONTESTANTS[-1:], "budget": 50}
        timed(package.improve, **test | search)
        timed(package.gate, run)
        timed(package.regrade, run, no_cache=True)
        timed(package.resume, run)
        timed(package.compare, CONTESTANTS[0], CONTESTANTS[-1], run)
        timed(package.rate, "choices.csv", run)
        timed(package.pairs_to_rate, timed(package.load_run, run))
    timed(package.rank, panel(np.linspace(3, 3.6, RANKED_MODELS), prompts, 5))
    return seconds


def functions() -> list[str]:
    """They run in a process apart from the server, after a small first turn that loads the libraries."""
    seconds = []
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        for prompts in (4, USUAL_PROMPTS, 10 * USUAL_PROMPTS):
            with workplace(prompts) as (folder, url):
                seconds.append(pool.submit(call_functions, folder, url, prompts).result())
    _, usual, large = seconds
    return [name for name in usual if not grows_in_step(name, usual[name], large[name])]


def commands() -> list[str]:
    usual, large = time_commands(USUAL_PROMPTS), time_commands(10 * USUAL_PROMPTS)
    misses = [name for name in usual if not scales(name, usual[name], large[name])]
    return misses + [name for name in LISTINGS if usual[name].cpu > MOST_OF_A_RUN * usual["run"].cpu]


def models() -> list[str]:
    """Where all grade all, 100 models make ten times the reviews of 32."""
    usages = []
    for count in (USUAL_MODELS, len(MODELS)):
        with workplace(1) as (folder, url):
            usages.append(botwell(folder, "--yes", "--models", *MODELS[:count], url=url))
    return [] if scales("32 and 100 models", *usages) else ["100 models"]


def against_release() -> list[str]:
    """8 models answer 200 prompts for 3 judges."""
    seconds = []
    with release(RELEASE) as earlier:
        for script in (earlier, SCRIPT):
            with workplace(200) as (folder, url):
                test = ("--prompts", "tasks.csv", "--models", *MODELS[:8], "--judges", *MODELS[-3:], "--yes")
                botwell(folder, *test, "--questions", 1, "--seed", 1, url=url, script=script)  # compiles it
                seconds.append(botwell(folder, *test, url=url, script=script).cpu)
    then, now = seconds
    print(f"{RELEASE} and now: {then:.1f} s and {now:.1f} s, {now / then:.2f} (target: {MOST_OF_RELEASE})")
    return [] if now <= MOST_OF_RELEASE * then else [f"against {RELEASE}"]


def grows_in_step(name: str, usual: float, large: float, note: str = "") -> bool:
    print(f"{name:22}{usual:7.2f} s{large:7.2f} s{large / usual:6.1f} times{note}", flush=True)
    return large <= MOST_GROWTH * usual


def scales(name: str, usual: Usage, large: Usage) -> bool:
    is_quick = grows_in_step(name, usual.cpu, large.cpu, f"{large.megabytes:6.0f} MB")
    return is_quick and large.megabytes < MOST_MEGABYTES


def main() -> None:
    parts = {part.__name__: part for part in (commands, functions, models, against_release)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command would compile the whole source again
    if misses := [miss for name in parser.parse_args().only for miss in parts[name]()]:
        sys.exit(f"Missed: {', '.join(misses)}")


if __name__ == "__main__":
    main()
