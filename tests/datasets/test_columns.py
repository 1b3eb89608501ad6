"""The table of column names, `--column` and `--where`, and that no contestant is sent a key."""

import json
import random
import sys
from pathlib import Path

import pandas as pd
import pytest

from botwell.datasets.answers import read_answers
from botwell.datasets.columns import MATERIAL, NAMES, NEEDED, PROMPT_NAMES, names_of
from botwell.datasets.prompts import prompts_from_rows, read_prompts
from botwell.datasets.references import UNANSWERABLE
from botwell.errors import InputError
from botwell.record import Check, ToolCall
from tests.driver import THREE

SPIDER = {"question": "How many?", "query": "SELECT 1"}


def asked(*rows, **reading):
    return [(question.text, question.reference) for question in prompts_from_rows(rows, **reading).questions]


def test_the_manual_prints_every_name():
    manual = (Path(__file__).parents[2] / "docs/prompts.md").read_text(encoding="utf-8")
    names = [*(name for role in NAMES for name in names_of(role)), *MATERIAL, *NEEDED]
    assert [name for name in names if f"`{name.replace(' ', '_')}`" not in manual] == []


@pytest.mark.parametrize(
    ("row", "flags"),
    [
        (SPIDER, "--column prompt=question or --column prompt=query"),
        (
            {"prompt": "Why?", "expected": "So", "gold": "Thus"},
            "reference=expected or --column reference=gold",
        ),
        (
            {"prompt": "Sum it up.", "context": "Ann ran."},
            "--column prompt=context prompt=prompt.*--column prompt=prompt",
        ),
        (
            {"prompt": "Sum up the ticket below.", "ticket": "It broke."},
            "--column prompt=ticket prompt=prompt",
        ),
        ({"question": "Why?", "code": "x = 1"}, "--column prompt=code prompt=question"),
        (
            {"inputs": {"question": "Why?"}, "outputs": {"a": "So", "b": "Thus"}},
            "--column reference=outputs.a",
        ),
    ],
)
def test_a_file_in_doubt_is_refused_with_the_flag_for_each_reading(row, flags):
    with pytest.raises(InputError, match=flags):
        asked(row)


@pytest.mark.parametrize(
    ("row", "columns", "expected"),
    [
        (SPIDER, [("prompt", "question"), ("reference", "query")], ("How many?", "SELECT 1")),
        (SPIDER, [("reference", "query")], ("How many?", "SELECT 1")),
        ({"prompt": "Who?", "context": "Ann ran."}, [("prompt", "prompt")], ("Who?", None)),
        (
            {"prompt": "Who?", "Context": "Ann."},
            [("prompt", "context"), ("prompt", "prompt")],
            ("Ann.\n\nWho?", None),
        ),
        ({"question": "Why?", "answer": "So."}, [("reference", "")], ("Why?", None)),
        (
            {"ask": "Why?", "meta": {"key": "So."}},
            [("prompt", "ask"), ("reference", "meta.key")],
            ("Why?", "So."),
        ),
        (
            {"prompt": "Why?", "rules": "Be kind."},
            [("system", "rules")],
            ("System: Be kind.\n\nUser: Why?", None),
        ),
    ],
)
def test_column_settles_it(row, columns, expected):
    assert asked(row, columns=columns) == [expected]


@pytest.mark.parametrize(
    "reading",
    [
        {"template": "{{question}} {{reference}}"},
        {"columns": [("prompt", "question"), ("reference", "question")]},
    ],
)
def test_a_reference_cannot_be_made_part_of_the_prompt(reading):
    with pytest.raises(InputError, match="for graders alone"):
        asked({"question": "Why?", "reference": "So."}, **reading)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ([("Split", "test")], "AC"),
        ([("split", "test"), ("team", "2")], "C"),
        ([("metadata.team", "1"), ("metadata.team", "2")], "ABC"),
        ([("tags", "new")], "B"),
    ],
)
def test_where_keeps_rows(where, kept):
    cells = [("A", "test", 1, []), ("B", "train", 2, ["new", "hard"]), ("C", "test", 2, [])]
    rows = (
        {"prompt": prompt, "split": split, "metadata": {"team": team}, "tags": tags}
        for prompt, split, team, tags in cells
    )
    assert "".join(text for text, _ in asked(*rows, where=where)) == kept


def test_the_flags_reach_both_files(botwell, tmp_path):
    (tmp_path / "p.csv").write_text("Our set\nkey,ask,sql,split\na,How many?,7,test\nb,How far?,8,train\n")
    (tmp_path / "a.csv").write_text("key,author,said\na,old,6\na,new,7\n")
    files = (
        "--prompts",
        tmp_path / "p.csv",
        "--answers",
        tmp_path / "a.csv",
        "--check",
        "equals",
        "--no-reviews",
    )
    run = botwell(
        *files, "--where", "split=test", "--column", "id=key", "prompt=ask", "reference=sql", "answer=said"
    )
    assert [run.data["contestants"][name]["checks"]["pass_rate"] for name in ("old", "new")] == [0, 1]


@pytest.mark.parametrize(
    "flags",
    [
        ("--column", "promt=a"),
        ("--column", "prompt=b"),
        ("--where", "prompt=b"),
        ("--where", "a"),
        ("--replace-system",),
    ],
)
def test_a_mistyped_flag_is_refused(botwell, tmp_path, flags):
    (tmp_path / "p.csv").write_text("prompt\nWhy?\n")
    botwell("--prompts", tmp_path / "p.csv", *THREE, *flags, status=2)


def test_parquet(tmp_path, monkeypatch):
    pytest.importorskip("pyarrow")
    pd.DataFrame([{"question": "Why?", "choices": ["So", "No"], "answer": 0}]).to_parquet(
        tmp_path / "p.parquet"
    )
    [question] = read_prompts(tmp_path / "p.parquet").questions
    assert (question.text, question.reference) == ("Why?\n\nA. So\nB. No", "A")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match=r"pip install .botwell\[parquet\]"):
        read_prompts(tmp_path / "p.parquet")


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (
            {
                "question": {
                    "stem": "Why?",
                    "choices": [{"label": "A", "text": "So"}, {"label": "B", "text": "No"}],
                },
                "answerKey": "A",
            },
            ("Why?\n\nA. So\nB. No", "A"),
        ),
        (
            {
                "paragraphs": [
                    {"context": "Ann ran.", "qas": [{"question": "Who?", "answers": [{"text": "Ann"}]}]}
                ]
            },
            ("Ann ran.\n\nWho?", "Ann"),
        ),
        (
            {"context": "Ann ran.", "question": "Why?", "answers": {"text": []}},
            ("Ann ran.\n\nWhy?", UNANSWERABLE),
        ),
        ({"text": "Write f.", "code": "def f(): ...", "test_list": ["f()"]}, ("Write f.", "def f(): ...")),
        ({"inputs": {"question": "Why?"}, "outputs": {"text": "So."}}, ("Why?", "So.")),
    ],
    ids=["ARC", "SQuAD", "unanswerable", "MBPP", "LangSmith"],
)
def test_data_sets_as_their_makers_publish_them(row, expected):
    assert asked(row) == [expected]


def test_a_check_names_unanswerable_rows():
    with pytest.raises(InputError, match="unanswerable"):
        asked({"question": "Why?", "answers": {"text": []}}, checks=["icontains"])


def test_cells_may_name_files_beside_the_prompts_and_no_others(tmp_path):
    (tmp_path / "set").mkdir()
    for name in "set/hours.txt", "set/key.json", "private.txt":
        (tmp_path / name).write_text(f"All of {name}")
    (path := tmp_path / "set/p.csv").write_text(
        "question,context,reference\nWhen?,file://hours.txt,key.json\n"
    )
    [question] = read_prompts(path).questions
    assert (question.text, question.reference) == ("All of set/hours.txt\n\nWhen?", "All of set/key.json")
    path.write_text("prompt\nfile://../private.txt\n")
    with pytest.raises(InputError, match="no file in the folder"):
        read_prompts(path)


def test_promptfoos_equals_with_an_object_is_a_check_on_json():
    [question] = prompts_from_rows(
        [{"prompt": "Where?", "assert": [{"type": "equals", "value": {"city": "Oslo"}}]}]
    ).questions
    assert question.check == Check("json", '{"city": "Oslo"}')


def test_bfcls_results_are_calls(tmp_path):
    (path := tmp_path / "a.json").write_text(json.dumps({"id": "1", "result": [{"a.b": '{"n": 1}'}]}))
    [answer] = read_answers(path, None, prompts_from_rows(["Call it."]).questions).answers
    assert answer.tool_calls == (ToolCall("a_b", '{"n": 1}'),)


def random_row(chance):
    """Whatever holds a reference, a reply or a setting has the word SECRET in it."""
    chat = [{"role": "user", "content": "Why?"}]
    reply = {"role": "assistant", "content": "SECRET"}
    tasks = ["Why?", chat, json.dumps(chat), [*chat, reply], {"model": "SECRET", "messages": chat}]
    keys = [
        "SECRET",
        ["SECRET"],
        {"text": "SECRET"},
        {"context": "SECRET"},
        reply,
        {"choices": [{"message": reply}]},
    ]
    row = {name: chance.choice(tasks) for name in chance.sample(PROMPT_NAMES[:8], chance.choice([1, 1, 2]))}
    row |= dict.fromkeys(chance.sample(MATERIAL, chance.choice([0, 0, 1])), "A fact.")
    if chance.random() < 0.3:
        row = {chance.choice(["inputs", "input", "vars", "body"]): row}
    names = [*names_of("reference"), *names_of("answer"), "grading_notes", "code", "text", "metadata"]
    row |= {
        name: chance.choice(keys)
        for name in [*chance.sample(names, 2), *chance.sample(["outputs", "output"], chance.randint(0, 1))]
    }
    row |= chance.choice(
        [{}, {}, {"run_type": "llm"}, {"type": "GENERATION", "traceId": "SECRET"}, {"model": "SECRET"}]
    )
    return dict(chance.sample(list(row.items()), len(row)))


@pytest.mark.parametrize("seed", range(4))
def test_no_reference_is_ever_sent(seed):
    chance, loaded = random.Random(seed), 0
    for _ in range(500):
        row = random_row(chance)
        try:
            questions = prompts_from_rows([row], all_turns=chance.random() < 0.3).questions
        except InputError:
            continue
        loaded += 1
        assert "SECRET" not in str(
            [(asked.messages, asked.tools, asked.output_schema) for asked in questions]
        ), row
    assert loaded > 100
