import os
from unittest import mock

import pytest

from botwell.models.vendors import VENDORS
from botwell.scheduler import queues
from tests.driver import Botwell
from tests.standin import KEY, StandIn


@pytest.fixture(autouse=True)
def no_real_vendor(monkeypatch):
    """Whatever the developer's own environment holds, no test has a real key or a real address."""
    for vendor in ("openrouter", *VENDORS):
        monkeypatch.delenv(f"{vendor.upper()}_API_KEY", raising=False)
        monkeypatch.setenv(f"{vendor.upper()}_BASE_URL", f"http://127.0.0.1:9/{vendor}/v1")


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
    monkeypatch.setattr(queues, "FIRST_PAUSE", 0.005)
    settings = {
        "OPENROUTER_API_KEY": KEY,
        "OPENROUTER_BASE_URL": server.url,
        "BOTWELL_CACHE_DIR": str(tmp_path / "cache"),
        "no_proxy": "127.0.0.1",
    }
    # This also undoes what a test or its .env file sets.
    with mock.patch.dict(os.environ, settings):
        yield Botwell(capsys)


@pytest.fixture
def sandbox(request):
    """Starts the sandbox for Python, which is built once and kept with pytest's cache."""
    from botwell.grading.python.sandbox import prepare

    with mock.patch.dict(os.environ, BOTWELL_CACHE_DIR=str(request.config.cache.mkdir("sandbox"))):
        prepare(print)


@pytest.fixture(scope="module")
def browser():
    from tests.browser import chromium

    with chromium() as running:
        yield running


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of a finished command or of a record. It must raise no error and ask for nothing but itself."""
    from tests.browser import Visits

    with Visits(browser, tmp_path) as visits:
        yield visits.open
