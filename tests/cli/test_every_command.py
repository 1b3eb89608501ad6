"""Every command, flag, built-in domain and Quotient scheme runs to its last file. A new one needs a line here."""

import json
import re
import shlex
import shutil
import sys
import time
from pathlib import Path
from unittest import mock

import pytest
from PIL import Image

from botwell.analysis.quotients.schemes import SCHEMES
from tests.driver import write_panel
from tests.standin import KEY, entry
from tests.test_project import COMMANDS

ROOT = Path(__file__).parents[2]
DOMAINS = sorted(file.stem for file in ROOT.glob("domains/*.py"))

SHARED = ["report.html", "results.xlsx", "reviews.csv", "answers.csv", "summary_report.md", "cost_report.md"]
OF_A_DOMAIN = ["full_results.json", "grades.json"]
OF_AN_AGGREGATE = ["aggregate_boswell_quotient.json"]
CHARTS_OF_A_DOMAIN, CHARTS_OF_AN_AGGREGATE = 11, 6
FILES = {
    "app.py": "def answer(prompt):\n    return prompt.upper()\n"
    "def anew(prompt):\n    return '# An answer: its quality is 3 by design. That concludes it.'",
    "tools.py": "def balance(account: str) -> int:\n    'The balance of an account.'\n    return 7",
    "pictures.csv": "prompt,photo\nWhat is this?,photo.png\nAnd its colour?,photo.png",
    "labels.csv": "question,author,label\ndouble-charge,alder,good\ndouble-charge,birch,bad",
    "turns.jsonl": '{"turns": ["Name a tree.", "And another?"]}',
    "people.csv": "simulated_user\nYou want to know your balance.\nYou have lost your card.\nYou are moving.",
}
ABLE = {
    "architecture": {"input_modalities": ["text", "image"], "output_modalities": ["text"]},
    "supported_parameters": ["tools", "reasoning"],
    "reasoning": {"supported_efforts": ["low", "high"]},
}

# The lines of a story run in turn, in one folder. Each must exit 0, and give what stands beside it:
# so many folders of reports, a file, or some words of its output.
STORIES = {
    "own prompts": [
        (
            "--prompts sums.csv --template sum.txt --questions 2 --models alder birch --judges cedar damson elm "
            "--system terse.txt friendly.txt --graders 2 --rubric terse.txt --check 'contains: quality' --audit "
            "--seed 1 --baseline birch+terse --margin 0.2 --notes --explain --weights 5:3:2 --budget 5 --yes "
            "--max-tokens 900 --no-cache --skip-verification --concurrency 8 --timeout 30 --max-retries 2 "
            "--into elsewhere --output copy.json --no-charts --privacy zero-retention --volume 1000",
            Path("copy.json"),
        ),
        ("resume --into elsewhere --add-models fir --questions 3 --no-charts", 1),
        ("report --into elsewhere --latest --no-charts", 1),
    ],
    "supplied answers": [
        ("--prompts support.csv --answers app=app_replies.csv --self-grading --no-charts", 1),
        ("compare alder app --json --directory {last}", '"passed": true'),
        ("report --all --no-charts", 1),
        ("import {last}/full_results.json --reread --into imported --no-charts", 1),
        ("cache stats", "Entries"),
        ("cache clear --expired-only", "Removed 0"),
        ("cache clear", "Removed"),
    ],
    "race": [("pick 'Billing questions' --questions 4 --no-notes --no-explain --no-charts", 1)],
    "gate": [
        (
            "--prompts support.csv --questions 3 --repeat 2 --app app.py:answer --judges alder birch --no-charts",
            1,
        ),
        ("approve --to kept", Path("kept/run.json")),
        (
            "gate --against kept --app answer=app.py:anew --margin 1 --junit gate.xml --summary gate.md",
            Path("gate.xml"),
        ),
        ("resume --app answer=app.py:anew --summary again.md --no-charts", Path("again.md")),
    ],
    "second grading": [
        (
            "--prompts support.csv --questions 2 --discover 3 --effort low high --max-cost 50 --stream --no-charts",
            1,
        ),
        ("regrade --rubric terse.txt --judges elm fir --no-charts", 1),
        ("report --max-latency 30 --max-first-token 20 --max-cost 20 --no-charts", 1),
    ],
    "ratings": [
        ("--prompts support.csv --questions 2 --no-charts", 1),
        ("rate labels.csv --directory {last} --no-charts", "By your standard"),
    ],
    "checks alone": [
        ("--prompts pictures.csv --attach photo --check 'contains: quality' --no-reviews --no-charts", 1),
        ("gate --against {last} --no-charts", 1),
        ("regrade --judges elm fir --no-charts", 1),
        (
            "--prompts sums.csv --column prompt=a --where a=18611 --system terse.txt --replace-system --dry-run",
            "The first request",
        ),
    ],
    "conversations": [
        ("--prompts turns.jsonl --turns all --no-charts", 1),
        ("--prompts people.csv --tools tools.py --user-model elm --max-turns 2 --no-charts", 1),
        ("gate --against {last} --tools tools.py --system terse.txt --margin 4 --no-charts", 1),
        ("regrade --judges fir ginkgo --no-charts", 1),
        ("resume --no-charts", 1),
    ],
    "other servers": [
        (
            "--base-url {url} --api-key-env SERVER_KEY --models zenith/alder acme/birch zenith/cedar --no-charts",
            1,
        ),
        ("--free --no-charts", 1),
        ("--local --no-charts", 1),
    ],
    "own domain": [
        (
            "create-domain tides --title Tides --description 'The sea' --question 'Why two a day?' "
            "--expertise physics --topic tides --words 50",
            Path("domains/tides.py"),
        ),
        ("--list-domains", "Tides"),
        ("--config run.toml --dry-run", "no model was called"),
        (
            "improve --prompts routing.csv --system routing.txt --models alder --judges birch --dry-run",
            "no model was called",
        ),
        ("--config run.toml --no-charts", 1),
    ],
    "listings": [
        ("--update-models --models-file saved.json", Path("saved.json")),
        ("--list-models --models-file saved.json", "zenith/ironwood"),
        ("--version", "botwell"),
        ("--help", "Exit status"),
    ],
    "aggregate": [
        *((f"--domain {domain} --no-charts", 1) for domain in DOMAINS),
        ("--aggregate-results", 1),
        ("--aggregate-results --results-dirs {last} --into again --no-charts", 1),
    ],
    **{
        f"{scheme} Quotient": [
            (f"--all-domains --quotient {scheme} --no-charts", len(set(DOMAINS) - {"companion_2"}) + 1),
            (f"--quotient {scheme} --into charted", 1),
        ]
        for scheme in SCHEMES
    },
}
LINES = [shlex.split(line) for story in STORIES.values() for line, _ in story]


@pytest.fixture
def workplace(botwell, server, monkeypatch):
    shutil.copytree(ROOT / "examples", ".", dirs_exist_ok=True)
    Path("run.toml").write_text('domain = "tides"')
    for name, text in FILES.items():
        Path(name).write_text(text)
    Image.new("RGB", (8, 8)).save("photo.png")
    server.catalog = [each | ABLE | {"created": int(time.time())} for each in server.catalog]
    write_panel(
        *({"name": model["id"].partition("/")[2], "model_id": model["id"]} for model in server.catalog[:3])
    )
    server.catalog += [entry(f"v{number}/chat{number}:free", "0", "0") for number in range(3)]
    monkeypatch.setenv("SERVER_KEY", KEY)
    fakes = {name: mock.MagicMock(__spec__=name) for name in ("torch", "transformers", "accelerate")}
    fakes["torch"].Tensor = type("Tensor", (), {})  # SciPy looks for it
    tokenizer = fakes["transformers"].AutoTokenizer.from_pretrained()
    tokenizer.apply_chat_template.return_value = "The prompt"
    tokenizer.decode.return_value = "Some words.\n\nGrade: B"
    tokenizer().to.return_value = {"input_ids": mock.Mock(shape=(1, 2))}
    fakes["transformers"].AutoModelForCausalLM.from_pretrained().num_parameters.return_value = 10**8
    for name, fake in fakes.items():
        monkeypatch.setitem(sys.modules, name, fake)


def report_times():
    return {page.parent: page.stat().st_mtime_ns for page in Path().rglob("report.html")}


def assert_whole(folder, charts):
    is_aggregate = folder.name.endswith("-aggregate")
    names = SHARED + (OF_AN_AGGREGATE if is_aggregate else OF_A_DOMAIN)
    assert [name for name in names if not (folder / name).is_file()] == [], folder
    assert [file for file in folder.rglob("*.*") if file.suffix != ".lock" and not file.stat().st_size] == []
    results = json.loads((folder / names[len(SHARED)]).read_text(encoding="utf-8"))
    assert results["missing"] == [], folder
    if charts:
        expected = CHARTS_OF_AN_AGGREGATE if is_aggregate else CHARTS_OF_A_DOMAIN
        is_classic = any(folder.glob("*boswell_report.md"))
        assert len(list(folder.glob("charts/*.png"))) == (expected if is_classic else 2)


@pytest.mark.parametrize("story", STORIES)
def test_it_runs_to_its_last_file(botwell, server, workplace, story):
    last = None
    for line, expected in STORIES[story]:
        before = report_times()
        words = [word.format(url=server.url, last=last) for word in shlex.split(line)]
        finished = botwell(*words, charts=True)
        written = [folder for folder, moment in report_times().items() if before.get(folder) != moment]
        for folder in written:
            assert_whole(folder, charts="--no-charts" not in words)
            last = finished.folder
        if isinstance(expected, Path):
            assert expected.stat().st_size, line
        elif isinstance(expected, str):
            assert expected in finished.said, line
        else:
            assert len(written) == expected, line


def test_every_flag_of_the_help_is_run(botwell, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    helps = " ".join(botwell(*command.split(), "--help").out for command in ["", *COMMANDS])
    listed = re.findall(r"(?<![\w-])--[a-z][a-z-]+", helps)
    assert set(listed) - {word for line in LINES for word in line} == set()


def test_every_command_is_run():
    assert set(COMMANDS) - {" ".join(line[:size]) for line in LINES for size in (1, 2)} == set()
