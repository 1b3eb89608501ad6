"""`make demo` on a platform for which PyTorch has no build."""

import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_it_asks_for_a_range_of_releases_and_explains_a_failure(tmp_path):
    for name in ("Makefile", "pyproject.toml", "requirements.txt"):
        shutil.copy(Path(__file__).parent.parent / name, tmp_path)
    programs = tmp_path / ".venv/bin"
    programs.mkdir(parents=True)
    for name in ("python", "pip"):
        (programs / name).write_text('#!/bin/sh\necho "$@" >> asked\nexit 1\n')
        (programs / name).chmod(0o755)
    made = subprocess.run(["make", "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert made.returncode
    assert "PyTorch has no such build" in made.stderr
    (asked,) = (tmp_path / "asked").read_text().splitlines()
    assert "torch>=2.6," in asked
