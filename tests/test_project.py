"""The manual matches the program, and the layers stay apart."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LAYERS = [
    "cli",
    "engine",
    "policies",
    "scheduler",
    "reports",
    "jobs",
    "providers",
    "store",
    "imports",
    "models",
    "datasets",
    "analysis",
    "grading",
    "record",
]
BARRED = {"scheduler": {"reports", "analysis"}, "jobs": {"analysis"}}
COMMANDS = [
    "pick",
    "improve",
    "gate",
    "approve",
    "regrade",
    "rate",
    "report",
    "resume",
    "import",
    "compare",
    "cache",
    "cache stats",
    "cache clear",
    "create-domain",
]


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text))


def test_the_manual_lists_the_commands_of_help(botwell):
    listed = re.findall(r"^    ([a-z-]+)", botwell("--help").out.partition("Commands:")[2], re.MULTILINE)
    assert set(listed) == {command.split()[0] for command in COMMANDS}
    manual = (ROOT / "docs/cli.md").read_text(encoding="utf-8")
    assert [command for command in COMMANDS if f"| `{command}" not in manual] == []


def test_every_flag_in_the_manual_exists(botwell, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    helps = " ".join(botwell(*command.split(), "--help").out for command in ["", *COMMANDS])
    pages = [page for page in PAGES if page.name != "benchmarks.md"]  # Benchmarks have flags of their own.
    assert flags_in(" ".join(page.read_text(encoding="utf-8") for page in pages)) - flags_in(helps) == set()


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    assert [
        name for name in named if not (ROOT / name).exists() and not (ROOT / "botwell" / name).exists()
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_the_manual_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def modules():
    for file in ROOT.glob("botwell/**/*.py"):
        yield file, file.relative_to(ROOT / "botwell").parts[0], list(ast.walk(ast.parse(file.read_bytes())))


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_down_the_layout():
    for file, own, nodes in modules():
        # The public functions stand beside the command line, and the small shared modules below every layer.
        above = {"__init__.py": ["cli"]}.get(own) or (
            LAYERS[: LAYERS.index(own)] if own in LAYERS else LAYERS
        )
        for name in imported(nodes):
            package, _, inside = name.partition(".")
            layer = inside.partition(".")[0]
            assert package != "botwell" or layer not in {*above, *BARRED.get(own, ())}, (
                f"{file} imports {name}"
            )


def test_no_files_import_each_other():
    """Imports for type checking and inside functions count too."""
    files = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): nodes
        for file, _, nodes in modules()
    }
    needs = {
        module: {name if name in files else name.rpartition(".")[0] for name in imported(nodes)}
        & files.keys()
        for module, nodes in files.items()
        if module != "botwell"  # the public functions, which lie above the version that all may read
    }
    assert list(TopologicalSorter(needs).static_order())


def test_only_the_command_line_prints_or_knows_of_flags_signals_and_exit_codes():
    for file, own, nodes in modules():
        # The public functions stand beside the command line, and print progress when they are asked to.
        if own in LAYERS[1:] and file != ROOT / "botwell/engine/api.py":
            assert not {name.partition(".")[0] for name in imported(nodes)} & {"argparse", "signal"}, file
            assert not {node.id for node in nodes if isinstance(node, ast.Name)} & {
                "print",
                "input",
                "Exit",
            }, file


def private_names(source):
    """Those that code imports from another module, reaches on another object, or names to patch them."""
    names = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.ImportFrom():
                names += [alias.name for alias in node.names]
            case ast.Attribute(owner, name) if ast.unparse(owner) != "self":
                names.append(name)
            case ast.Call(function, arguments) if re.search(r"patch|attr$", ast.unparse(function)):
                texts = [str(each.value) for each in arguments[:2] if isinstance(each, ast.Constant)]
                names += ".".join(texts).split(".")
    return [name for name in names if re.match(r"_[A-Za-z]", name)]


@pytest.mark.parametrize(
    "source",
    ["from a import _b", "a._b = 1", "monkeypatch.setattr(a, '_b', 1)", "mock.patch('a._b.c')"],
)
def test_a_private_name_is_noticed(source):
    assert private_names(source) == ["_b"]


def test_no_test_or_benchmark_uses_a_private_name():
    for file in (*ROOT.glob("tests/**/*.py"), *ROOT.glob("bench/*.py")):
        assert not private_names(file.read_bytes()), file


@pytest.mark.parametrize(
    ("use", "unwanted"),
    [
        ("rank", "botwell.store"),
        ("read_grade('Grade: B')", "botwell.record"),
        ("load_run('tests/stored/v3/results/20261226-122913-fixture')", "botwell.scheduler"),
    ],
)
def test_a_light_function_does_not_load_the_whole_program(use, unwanted):
    code = f"import sys, botwell; botwell.{use}; sys.exit({unwanted!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=False).returncode == 0
