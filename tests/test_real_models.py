"""Real small models, in this process and behind a real server. Their grades are valid, and mean nothing."""

import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import requests

from botwell.grading.letters import LETTERS
from botwell.providers.local import DEMO_MODELS
from tests.driver import wait_for

pytestmark = pytest.mark.real_models


@pytest.fixture(autouse=True)
def short_domain(botwell):
    Path("domains").mkdir()
    Path("domains/short.py").write_text(
        'ESSAY_PROMPT = "Why is the sky blue?"\n'
        'GRADING_PROMPT = "{essay}\\nGrade this from A to F. End with Grade: X"\n'
        'DOMAIN_INFO = {"name": "Short"}\n'
    )


def test_in_process_with_an_id_and_a_folder(botwell):
    import transformers

    for kind in (transformers.AutoTokenizer, transformers.AutoModelForCausalLM):
        kind.from_pretrained(DEMO_MODELS[0]).save_pretrained("tuned")
    Path("empty").mkdir()
    run = botwell(
        "--local", "--domain", "short", "--max-tokens", 16, "--models", DEMO_MODELS[0], "tuned", "empty"
    )
    assert len(run.grades) == 2 and set(run.grades.values()) <= set(LETTERS)
    assert "cannot rank" in run.said and "cannot rank" in run.read("boswell_report.md")
    assert "Left out, empty" in run.said and run.data["cost"]["total_cost"] == 0


def test_against_transformers_serve(botwell):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]

    def is_up():
        assert server.poll() is None
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/health", timeout=5).ok
        return False

    with subprocess.Popen(command) as server:
        try:
            wait_for(is_up, seconds=180)
            flags = ("--domain", "short", "--max-tokens", 16, "--models", *DEMO_MODELS[:2])
            run = botwell("--base-url", f"http://127.0.0.1:{port}/v1", *flags, status=None)
        finally:
            server.kill()
    calls = run.data["record"]["calls"]
    assert not [call for call in calls if "error" in call]
    assert sum(call["key"]["kind"] == "review" for call in calls) == 2
    assert all(run.data["essays"][model].strip() for model in DEMO_MODELS[:2])
    assert set(run.grades.values()) <= set(LETTERS) and run.status == (0 if run.grades else 1)
    assert run.data["cost"]["total_cost"] is None and run.data["cost"]["total_tokens"] > 0
