"""Runs the real command line in a scratch folder, against a loopback server."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.standin import KEY

SCRIPT = Path(__file__).parent.parent / "boswell_test.py"


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu: float  # seconds
    megabytes: float


def data_dir(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data_dir", type=Path, help="holds runs/, with the original tool's results folders")
    data: Path = parser.parse_args().data_dir
    if not (data / "runs").is_dir():
        parser.error(f"{data} holds no runs/")
    return data.resolve()


def recorded_runs(data: Path, first: str, last: str) -> list[Path]:
    """The folders whose time stamps lie between two others."""
    return [path for path in sorted((data / "runs").iterdir()) if first <= path.name[:15] <= last]


@contextmanager
def release(commit: str) -> Iterator[Path]:
    """The script of an earlier commit."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(
            ["git", "archive", commit], cwd=SCRIPT.parent, capture_output=True, check=True
        )
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
        yield Path(folder, SCRIPT.name)


def environment(folder: Path, url: str) -> dict[str, str]:
    return {"OPENROUTER_BASE_URL": url, "OPENROUTER_API_KEY": KEY, "BOTWELL_CACHE_DIR": str(folder / "cache")}


def botwell(
    folder: Path, *arguments: object, url: str = "http://127.0.0.1:9/v1", script: Path = SCRIPT
) -> Usage:
    log = folder / "log.txt"
    started = time.perf_counter()
    with log.open("w") as output:
        command = [sys.executable, str(script), *map(str, arguments)]
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | environment(folder, url), stdout=output, stderr=output
        )
        _, status, resources = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"botwell exited with {process.returncode}:\n{log.read_text()}")
    return Usage(
        time.perf_counter() - started,
        resources.ru_utime + resources.ru_stime,
        resources.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
    )
