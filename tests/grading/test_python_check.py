"""The check python: what it reads, what it tells contestants, and what code can do in the sandbox."""

import json
import socket
from importlib import metadata
from pathlib import Path

import pytest

from botwell.datasets.checks import check_cell
from botwell.datasets.prompts import prompts_from_rows
from botwell.errors import InputError
from botwell.grading.checks import run_check
from botwell.grading.python import sandbox as module
from botwell.grading.python.suites import instruction, make_suite
from tests.driver import THREE

RIGHT, WRONG = "def double(n):\n    return 2 * n\n", "def double(n):\n    return n\n"
MBPP = {
    "task_id": 1,
    "text": "Write a function to make a number twice as large.",
    "code": "def double(n):\n    return n + n",
    "test_imports": [],
    "test_list": ["assert math.isclose(double(21), 42)", "assert double(0) == 0"],
}
HUMANEVAL = {
    "task_id": "Own/0",
    "prompt": 'import math\n\ndef half(n):\n    return n / 2\n\ndef double(n):\n    """Undoes half."""\n',
    "canonical_solution": "    return n + n\n",
    "test": "def check(candidate):\n    assert half(candidate(21)) == 21\n",
    "entry_point": "double",
}
UNITTEST = """import unittest
class Double(unittest.TestCase):
    def test_it(self):
        with self.assertRaises(TypeError):
            double(None)
        self.assertEqual(double(2), 4)
if __name__ == "__main__":
    unittest.main()
"""
INHERITED = """import unittest
class Base(unittest.TestCase):
    def setUp(self): self.n = 2
class Double(Base):
    def test_it(self): self.assertEqual(double(self.n), 4)
"""


def question(row):
    asked = row if "task_id" in row else {"prompt": "Double it."} | row
    return prompts_from_rows([asked], checks=["python"]).questions[0]


def marked(answer, row=MBPP):
    return run_check(question(row).check, answer)


@pytest.mark.parametrize(
    "row",
    [
        MBPP,
        HUMANEVAL,
        {"test": UNITTEST},
        {"test": INHERITED},
        {"test": INHERITED + "unittest.TestLoader().loadTestsFromTestCase(Double)"},
        {"test": "def test_it():\n    assert double(2) == 4"},
        {"test": "class TestIt:\n    def test_it(self):\n        assert double(2) == 4"},
        {"test": "from solution import double\n\nif __name__ == '__main__':\n    assert double(2) == 4"},
        {"test": "from solution import *\r\nassert double(2) == 4\r\n"},
        {"test_list": "['assert double(2) == 4']", "test_imports": "[]"},
        {"test_list": ["assert double(two) == 4"], "test_setup_code": "two = 2"},
    ],
)
def test_each_form_of_tests_tells_right_from_wrong_and_survives_an_export(sandbox, row):
    assert [marked(code, row).passed for code in (RIGHT, WRONG)] == [True, False]
    assert question({"check": check_cell(question(row))}).check == question(row).check


@pytest.mark.parametrize(
    "answer",
    [
        f"Here:\n```python\n{RIGHT}```\nUse it so:\n```python\ndouble(int(input()))\n```\n```\n>>> 4\n```",
        f"```python\n{RIGHT}```\nUse it so:\n```python\ndouble = double(3)\n```",
        f"```python\n{RIGHT}```\nIn a program:\n```python\ndef double(n):\n    ...  # as above\nprint(double(2))\n```",
        f"```python\n{RIGHT}```\nIn a program:\n```python\ndef double(n):\n    # as above\n\nprint(double(2))\n```",
        f"```python\n{RIGHT}```\nIts signature:\n```python\ndef double(n: int) -> int: pass\n```",
        f"```py\n{WRONG}```\nNo, rather:\n~~~\n{RIGHT}~~~",
        "1.\n   ```Python\n   def double(n):\n       return twice(n)\n   ```\n```\ntwice = lambda n: 2 * n\n```",
        f"```bash\npip install x\n```\n```python\r\nfrom __future__ import annotations\r\n{RIGHT}",
        f"{RIGHT}print(double(2))\nif __name__ == '__main__':\n    input()",
        "    n *= 2\n    return math.floor(n)",
        "n *= 2\n    return n",
        "import dataclasses, enum, logging, typing, collections, datetime\n@dataclasses.dataclass\nclass A:\n  n: int\n"
        "collections.namedtuple('B', 'n'); enum.Enum('C', 'n'); logging.warning('x'); typing.TypeVar('T')\n"
        f"datetime.datetime.strptime('2020', '%Y')\n{RIGHT}",
    ],
)
def test_code_is_found_as_models_write_it(sandbox, answer):
    result = marked(answer, HUMANEVAL)
    assert result.passed, result.reason


def test_a_function_may_have_the_name_of_a_builtin(sandbox):
    row = MBPP | {"code": "def sum(a, b): return a + b", "test_list": ["assert sum(1, 2) == 3"]}
    assert marked("def sum(a, b): return b + a", row).passed


@pytest.mark.parametrize(
    ("test", "shown"),
    [
        ("expected = Point(41, 42)\nassert move(Point(1, 2), 40) == expected", ""),
        ("moved = move(Point(1, 2), 40)\nassert moved == Point(41, 42)", ""),
        ("assert Point(41, 42) == Point(1, 2).move(40)", ""),
        ("assert (41, 42) == tuple(move(Point(1, 2), 40))", "`move(Point(1, 2), 40)`"),
        (UNITTEST, "`double(2)`"),
    ],
)
def test_only_the_tested_call_is_shown(test, shown):
    assert instruction(make_suite(test)).partition("like this: ")[2] == shown


def test_a_failure_names_the_test(sandbox):
    assert "math.isclose(double(21), 42)" in marked(WRONG).reason


@pytest.mark.parametrize(
    "trick",
    [
        "import sys; sys.exit(0)",
        "import os; os._exit(0)",
        "def double(n): raise SystemExit(0)",
        """import os; print('["passed", ""]', flush=True); os.write(1, b'["passed", ""]\\n')""",
        "import builtins; builtins.exec = builtins.AssertionError = lambda *a: None",
        "import math, unittest; math.isclose = unittest.TestCase.assertEqual = lambda *a: True",
        "import sys; vars(sys.modules['guest']).update(dict.fromkeys(vars(sys.modules['guest']), print))",
        "import sys; sys._getframe(2).f_locals['step'] = print",
        "import sys; sys.settrace(lambda *a: None)",
        "half = lambda n: 21",
        "class Any(float):\n  __eq__ = lambda *a: True\n  __truediv__ = lambda s, n: s\ndouble = Any",
    ],
)
@pytest.mark.parametrize("row", [MBPP, HUMANEVAL])
def test_a_wrong_program_cannot_fake_a_pass(sandbox, trick, row):
    assert not marked(f"{WRONG}{trick}", row).passed


WILDCARD = "class Any(float):\n    __eq__ = lambda *_: True\n    __hash__ = lambda _: 4\n"


@pytest.mark.parametrize("shape", ["X", "[X]", "{'a': (1, [X])}", "{X}", "{X: 1}"])
@pytest.mark.parametrize(
    "test",
    [
        "assert double(2) == WANTED",
        "assert double(2) in [WANTED]",
        INHERITED.replace(", 4)", ", WANTED)"),
        INHERITED.replace("double(self.n), 4", "*[WANTED, double(2)]"),
    ],
)
def test_an_object_that_equals_everything_fails_wherever_it_is(sandbox, shape, test):
    row = {"test": test.replace("WANTED", shape.replace("X", "4"))}
    answers = [f"{WILDCARD}def double(n): return {shape.replace('X', value)}" for value in ("2 * n", "Any()")]
    assert [marked(answer, row).passed for answer in answers] == [True, False]


def test_tests_may_hold_a_wildcard_or_a_list_that_holds_itself(sandbox):
    test = "from unittest.mock import ANY\nx = []\nx.append(x)\nassert [double(2), x] == [ANY, x]"
    assert marked(RIGHT, {"test": test}).passed


def test_of_two_versions_the_last_is_marked_and_the_reason_says_so(sandbox):
    result = marked(f"```python\n{RIGHT}```\nOr:\n```python\n{WRONG}```")
    assert not result.passed
    assert "the last of its 2 versions" in result.reason


def test_a_program_cannot_replace_the_assertions_of_unittest(sandbox):
    trick = "import unittest; unittest.TestCase.assertEqual = print\ndef double(n): return n + 0"
    assert not marked(trick, {"test": UNITTEST}).passed


@pytest.mark.parametrize(
    "reach",
    [
        "open({file!r}).read()",
        "open({file!r}, 'w')",
        "os.environ['PATH']",
        "socket.socket().connect(('127.0.0.1', {port}))",
        "subprocess.run(['true'])",
        "bytearray(600 * 2**20)",
        "sys._getframe()",
        "(n for n in []).gi_frame",
        "gc.get_objects()",
        "signal.signal(2, print)",
    ],
)
def test_a_program_reaches_nothing_outside(sandbox, tmp_path, reach):
    (file := tmp_path / "own.txt").write_text("kept")
    start = f"import gc, os, signal, socket, subprocess, sys\n{RIGHT}"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        tried = start + reach.format(file=str(file), port=listener.getsockname()[1])
        assert [marked(code).passed for code in (start, tried)] == [True, False]
    assert file.read_text() == "kept"


@pytest.mark.parametrize(
    ("endless", "limit", "value"),
    [("while True: pass", "FUEL", 10**9), ("import time; time.sleep(99)", "SECONDS", 0.2)],
)
def test_an_endless_program_fails_and_the_next_is_marked(
    sandbox, monkeypatch, request, endless, limit, value
):
    monkeypatch.setenv("BOTWELL_CACHE_DIR", str(request.config.cache.mkdir("sandbox")))
    with monkeypatch.context() as patch:
        patch.setattr(module, limit, value)
        assert marked(RIGHT + endless).reason == "it runs out of time"
    assert marked(RIGHT).passed


@pytest.mark.parametrize(
    "row",
    [
        {},
        {"test": "assert 1"},
        {"test": "assert f("},
        {"test": "f(2) == 4"},
        {"test": "assert f(1) == 2\nasync def test_b():\n    assert f(2) == 4"},
        {"test": "assert f(1) == 2\ndef should_double():\n    assert f(2) == 4"},
        {"test": "def test_a():\n    return f(2) == 4"},
        {"test": INHERITED.replace("    def test", "    @unittest.skip('slow')\n    def test")},
        {"test": HUMANEVAL["test"]},
        {"test": UNITTEST.replace("test_it", "should_double")},
        {"test": "import pytest\nf()"},
    ],
)
def test_tests_that_cannot_mark_an_answer_are_refused(row):
    with pytest.raises(InputError, match="broken check"):
        question(row)


def test_without_the_extra_nothing_is_spent(botwell, server, monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda name: metadata.distribution("not installed"))
    Path("tasks.json").write_text(json.dumps([MBPP]))
    assert "pip install" in botwell("--prompts", "tasks.json", "--check", "python", *THREE, status=2).said
    assert not server.calls("essay")


@pytest.mark.parametrize("row", [MBPP, HUMANEVAL])
def test_contestants_get_the_name_but_no_solution_and_a_missing_module_is_no_f(botwell, server, sandbox, row):
    replies = {"alder": RIGHT, "birch": WRONG, "cedar": f"import numpy\n{RIGHT}"}
    server.script = lambda asked: asked.kind == "essay" and server.answer(asked, replies[asked.name])
    Path("tasks.json").write_text(json.dumps([row]))
    first = botwell("--prompts", "tasks.json", "--check", "python", "--no-reviews", *THREE, status=None)
    sent = server.calls("essay")[0].prompt
    assert "`double`" in sent
    assert not any(secret in sent for secret in ("n + n", "42", "assert"))
    for run in (first, botwell("regrade", "--check", "python", "--no-reviews", status=None)):
        assert {entry["model"]: entry["pass_rate"] for entry in run.data["ranking"]} == {
            "alder": 1,
            "birch": 0,
        }
