"""Runs the command line for tests, and reads what it wrote."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import boswell_test

THREE = ("--models", "alder", "birch", "cedar")
FOUR = (*THREE, "damson")
_WITH_SHORT_PAUSES = """
import sys, boswell_test
from botwell.scheduler import queues
queues.FIRST_PAUSE = 0.005
sys.exit(boswell_test.main())
"""


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def said(self):
        """Both streams, without the line breaks of wrapping."""
        return " ".join(f"{self.out} {self.err}".split())

    @property
    def folder(self):
        return Path(self.out.rpartition("Results: ")[2].strip())

    @property
    def data(self):
        (file,) = [*self.folder.glob("full_results.json"), *self.folder.glob("aggregate_*.json")]
        return json.loads(file.read_text(encoding="utf-8"))

    @property
    def grades(self):
        cells = self.data["grades"]
        return {
            (a, g): cell["grade"]
            for g in cells
            for a, cell in cells[g].items()
            if cell["numeric_grade"] is not None
        }

    def read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")


class Botwell:
    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments, status=0, charts=False):
        """Charts take most of a small run's time, so a test must ask for them."""
        try:
            code = boswell_test.main([*["--no-charts"] * (not charts), *map(str, arguments)])
        except SystemExit as stop:
            code = stop.code
        finished = Finished(code, *self._capsys.readouterr())
        assert status is None or code == status, finished.out + finished.err
        return finished

    def spawn(self, *arguments, **options):
        return subprocess.Popen(
            [sys.executable, "-c", _WITH_SHORT_PAUSES, "--no-charts", *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": str(Path(boswell_test.__file__).parent)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )


def write_panel(*entries, file="models.json"):
    Path(file).write_text(json.dumps({"models": list(entries)}), encoding="utf-8")


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
