import os

import pytest

from botwell.running import lanes
from tests.driver import Botwell
from tests.standin import KEY, StandIn


@pytest.fixture
def server():
    with StandIn() as running:
        yield running


@pytest.fixture
def other_server():
    """A second server, such as Ollama, that takes no key."""
    with StandIn() as running:
        running.key = None
        yield running


@pytest.fixture
def botwell(server, tmp_path, monkeypatch, capsys):
    """The real command line, in an empty folder, with the stand-in as OpenRouter."""
    monkeypatch.chdir(tmp_path)
    # A copy, so that what a .env file sets does not outlive the test.
    monkeypatch.setattr(os, "environ", os.environ.copy())
    os.environ.update(
        OPENROUTER_API_KEY=KEY, OPENROUTER_BASE_URL=server.url, BOTWELL_CACHE_DIR=str(tmp_path / "cache")
    )
    os.environ.update(NO_PROXY="127.0.0.1", no_proxy="127.0.0.1")
    monkeypatch.setattr(lanes, "FIRST_PAUSE", 0.005)
    return Botwell(capsys, monkeypatch)
