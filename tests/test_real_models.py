"""Real small models, in this process and behind a real server. Their grades are valid, and mean nothing."""

import json
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import requests
from PIL import Image, ImageDraw, ImageFont

from botwell.grading.letters import LETTERS
from botwell.providers.local import DEMO_MODELS
from botwell.store.folders import open_folder
from tests.driver import wait_for, write_panel

pytestmark = pytest.mark.real_models
SEEING_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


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
    assert len(run.grades) == 2
    assert set(run.grades.values()) <= set(LETTERS)
    assert "cannot rank" in run.said
    assert "cannot rank" in run.read("boswell_report.md")
    assert "Left out, empty" in run.said
    assert run.data["cost"]["total_cost"] == 0


@pytest.fixture(scope="module")
def served():
    """The flags that reach `transformers serve`, which loads any model that is named by its id or folder."""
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
            yield "--base-url", f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_against_transformers_serve(botwell, served):
    run = botwell(*served, "--domain", "short", "--max-tokens", 16, "--models", *DEMO_MODELS[:2], status=None)
    calls = run.data["record"]["calls"]
    assert not [call for call in calls if "error" in call]
    assert sum(call["key"]["kind"] == "review" and "step" not in call["key"] for call in calls) == 2
    assert all(run.data["essays"][model].strip() for model in DEMO_MODELS[:2])
    assert set(run.grades.values()) <= set(LETTERS)
    assert run.status == (0 if run.grades else 1)
    assert run.data["cost"]["total_cost"] is None
    assert run.data["cost"]["total_tokens"] > 0


@pytest.fixture(scope="module")
def tool_user(tmp_path_factory):
    """Granite, with the template that lets the server read its calls of tools out of its text."""
    from huggingface_hub import snapshot_download

    folder = tmp_path_factory.mktemp("models") / "granite"
    shutil.copytree(
        snapshot_download(DEMO_MODELS[2], allow_patterns=["*.json", "*.safetensors", "*.jinja"]), folder
    )
    call = {"type": "function", "function": "{content}"}
    calls = {
        "open_pattern": r"\s*<tool_call>",
        "close": "</tool_call>",
        "repeats": True,
        "content": "json",
        "transform": call,
    }
    fields = {"tool_calls": calls, "content": {"close": "<|end_of_text|>", "content": "text"}}
    template = {"response_template": {"start_anchor": "assistant<|end_of_role|>", "fields": fields}}
    config = folder / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | template))
    return folder


def by_checks(botwell, served, model, row, *flags, status=0):
    """The journal's calls, after a run of one model on one row."""
    Path("row.jsonl").write_text(json.dumps(row))
    write_panel({"name": "small", "model_id": str(model), "params": {"temperature": 0}})
    run = botwell(
        *served,
        "--prompts",
        "row.jsonl",
        "--no-reviews",
        "--max-tokens",
        60,
        "--models",
        "small",
        *flags,
        status=status,
    )
    return [call for call in open_folder(run.folder).read().calls if call.key.kind in ("essay", "check")]


def test_a_real_model_calls_a_tool(botwell, served, tool_user):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    row = {
        "prompt": "What is the weather in Oslo?",
        "tools": [
            {"name": "get_weather", "description": "Gives the weather in a city.", "parameters": schema}
        ],
        "reference": [{"name": "get_weather", "arguments": {"city": "Oslo"}}],
    }
    assert by_checks(botwell, served, tool_user, row, "--check", "tool-call")[-1].assessment.passed


def test_a_real_model_holds_a_conversation_with_a_real_tool(botwell, served, tool_user):
    Path("weather.py").write_text(
        'def get_weather(city: str):\n    """Gives the weather in a city."""\n'
        '    return {"celsius": {"Oslo": 13, "Rome": 31}[city]}\n'
    )
    row = {"turns": ["What is the weather in Oslo?", "What is the weather in Rome?"], "check": "contains: 31"}
    *calls, check = by_checks(botwell, served, tool_user, row, "--tools", "weather.py", "--turns", "all")
    assert ([call.turn.role for call in calls], check.assessment.passed) == (
        ["assistant", "tool", "assistant"] * 2,
        True,
    )


@pytest.fixture
def picture():
    image = Image.new("RGB", (256, 128), "white")
    ImageDraw.Draw(image).text((128, 64), "742", "black", ImageFont.load_default(56), "mm")
    image.save("number.png")
    return {"prompt": "What number is this?", "image": "number.png", "check": "contains: 742"}


def test_a_real_model_reads_an_image(botwell, served, picture):
    from transformers import AutoModelForImageTextToText, AutoProcessor

    processor = AutoProcessor.from_pretrained(SEEING_MODEL)
    processor.image_processor.do_image_splitting = False  # which makes it several times as fast
    processor.save_pretrained("seer")
    AutoModelForImageTextToText.from_pretrained(SEEING_MODEL).save_pretrained("seer")
    assert by_checks(botwell, served, Path("seer").resolve(), picture)[-1].assessment.passed


def test_a_real_server_that_drops_an_image_is_noticed(botwell, served, tool_user, picture):
    (call,) = by_checks(botwell, served, tool_user, picture, "--skip-verification", status=None)
    assert call.error.kind == "prompt_lost"
