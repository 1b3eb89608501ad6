"""`improve` on a small real model. Whoever runs it plays the writer, from the requests alone.

Each request for a prompt appears in FOLDER as N.request.txt, and the run waits for N.reply.txt beside it.
"""

import argparse
import json
import time
from itertools import count
from pathlib import Path

import botwell
from tests.standin import Asked, Reply, StandIn

MODEL = "ibm-granite/granite-4.0-350m"
EXAMPLES = Path(__file__).parents[1] / "examples"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("url", help="of `transformers serve` on this machine")
    flags = parser.parse_args()
    folder, numbers = flags.folder, count(1)
    folder.mkdir(parents=True)

    def write(asked: Asked) -> Reply | None:
        if asked.kind == "verify":
            return None
        number = next(numbers)
        (folder / f"{number}.request.txt").write_text(asked.prompt)
        while not (reply := folder / f"{number}.reply.txt").exists():
            time.sleep(1)
        return server.answer(asked, reply.read_text())

    with StandIn() as server:
        server.key, server.script = None, write
        writer = {"name": "writer", "model_id": "writer", "base_url": server.url}
        small = {
            "name": "granite",
            "model_id": MODEL,
            "base_url": flags.url,
            "params": {"temperature": 0, "max_tokens": 40},
        }
        (panel := folder / "models.json").write_text(json.dumps({"models": [small, writer]}))
        result = botwell.improve(
            prompts=EXAMPLES / "routing.csv",
            system=EXAMPLES / "routing.txt",
            check="equals",
            no_reviews=True,
            models=["granite"],
            models_file=panel,
            judges=["writer"],
            repeat=1,
            timeout=3600,
            no_cache=True,
            into=folder,
            progress=True,
        )
    print(result.verdict, json.dumps(result.improvement, indent=1), sep="\n")


if __name__ == "__main__":
    main()
