"""`botwell`, installed away from the checkout."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.driver import THREE

pytestmark = pytest.mark.install

CHECKOUT = Path(__file__).parent.parent


def test_it_runs_from_a_wheel_and_from_a_git_url(botwell, server):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", CHECKOUT], check=True)
    venv.create("env", with_pip=True)
    for source in (next(Path().glob("*.whl")), f"git+{CHECKOUT.as_uri()}"):
        subprocess.run(["env/bin/pip", "install", "-q", source], check=True)
        assert not list(Path("env").glob("lib/*/site-packages/domains"))
        assert "anthropic/" in subprocess.check_output(["env/bin/botwell", "--list-models"], text=True)
        assert "alder" in subprocess.check_output(["env/bin/botwell", "--no-cache", *THREE], text=True)
        subprocess.run(["env/bin/pip", "uninstall", "-q", "-y", "botwell"], check=True)
    assert len(server.calls("review")) == 12
    assert len(list(Path("results").glob("*/report.html"))) == 2
