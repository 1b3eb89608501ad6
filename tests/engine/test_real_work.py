"""Runs on logs with tools, on images and PDFs, and by checks alone."""

import base64
import json
from pathlib import Path

import pytest
from PIL import Image

import botwell as package
from botwell.datasets.prompts import read_prompts
from botwell.store.folders import open_folder
from tests.standin import entry, error

FIND = {
    "type": "function",
    "function": {
        "name": "find",
        "description": "Finds an order.",
        "parameters": {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
    },
}
TWO = ("--models", "alder", "birch", "--judges", "cedar", "damson")
LOGS = ("--prompts", "logs.jsonl", *TWO)
SCANS = ("--prompts", "scans.csv", *TWO)


def chat(number, policy="Be kind."):
    call = {
        "id": "call.1",
        "type": "function",
        "function": {"name": "find", "arguments": f'{{"id": "{number}"}}'},
    }
    return [
        {"role": "system", "content": policy},
        {"role": "user", "content": f"Where is order {number}?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call.1", "content": "In Leeds."},
        {"role": "assistant", "content": f"Order {number} is in Leeds."},
    ]


def logs(count=2, **more):
    rows = ({"messages": chat(number, **more), "tools": [FIND]} for number in range(count))
    Path("logs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def scans(suffix="png"):
    Image.effect_noise((400, 300), 60).convert("RGB").save(f"scan.{suffix}")
    Path("scans.csv").write_text(
        f"prompt,{'pdf' if suffix == 'pdf' else 'image'}\nWhat is the total?,scan.{suffix}\n"
    )


def takes(server, name, *modalities, tools=True):
    (listed,) = (each for each in server.catalog if each["id"].endswith(name))
    listed["architecture"]["input_modalities"] = ["text", *modalities]
    listed["supported_parameters"] = ["tools"] if tools else ["seed"]


def test_a_log_is_sent_natively(botwell, server):
    logs(1)
    botwell(*LOGS)
    body = server.calls("essay")[0].body
    assert (body["messages"], body["tools"]) == (chat(0)[:-1], [FIND])


def test_all_turns_of_a_conversation_are_one_cluster(botwell):
    logs()
    reviews = package.load_run(botwell(*LOGS, "--turns", "all").folder)
    assert (reviews.question.nunique(), reviews.cluster.nunique()) == (4, 2)


def test_a_few_turns_are_taken_from_different_conversations(botwell):
    logs(4)
    questions = (
        open_folder(botwell(*LOGS, "--turns", "all", "--questions", 3).folder).setup().domains[0].questions
    )
    assert len({question.cluster for question in questions}) == 3


def test_graders_see_the_tools_the_history_and_the_log_as_one_good_answer(botwell, server):
    logs(1)
    botwell(*LOGS)
    wanted = ("Finds an order.", 'find({"id": "0"})', "In Leeds.", "not the only one", "Order 0 is in Leeds.")
    assert [text for text in wanted if text not in server.calls("review")[0].prompt] == []


@pytest.mark.parametrize("call", [("lose", "{}"), ("find", "{id: 1"), ("find", '{"id": 1}')])
def test_a_bad_tool_call_is_an_f_with_no_review(botwell, server, call):
    logs(1)
    server.script = lambda a: (a.kind, a.name) == ("essay", "alder") and server.answer(a, calls=[call])
    reviews = package.load_run(botwell(*LOGS).folder)
    assert (list(reviews[reviews.author == "alder"].grade), len(server.calls("review"))) == (["F"], 2)


def test_logged_replies_that_compete_are_no_references(botwell, server):
    logs(1)
    botwell(*LOGS, "--answers", "today=logs.jsonl", "--turns", "all")
    shown = [asked.prompt for asked in server.calls("review") if "Order 0 is in Leeds." in asked.prompt]
    assert (len(shown), any("at the time" in prompt for prompt in shown)) == (2, False)


def test_the_history_of_turns_is_stored_once(botwell):
    logs(3, policy="A long policy. " * 5)
    assert botwell(*LOGS, "--turns", "all").read("run.json").count("A long policy. " * 4) == 1


def test_a_run_of_turns_opens_as_it_was_saved(botwell, server):
    logs()
    botwell(*LOGS, "--turns", "all")
    botwell("resume", "--add-models", "elm")
    sent = [
        sorted(json.dumps(a.body["messages"]) for a in server.calls("essay", name))
        for name in ("alder", "elm")
    ]
    assert sent[0] == sent[1]


def test_a_long_shared_opening_is_marked_for_a_vendor_that_caches_only_on_request(botwell, server):
    logs(policy="A long policy. " * 400)
    server.catalog.append(entry("anthropic/claude"))
    botwell(*LOGS, "--models", "claude")
    marked = {asked.name for asked in server.calls("essay") if "cache_control" in json.dumps(asked.body)}
    assert marked == {"claude"}


def test_ids_are_fitted_for_a_vendor_that_needs_it(botwell, server):
    logs(1)
    server.catalog.append(entry("mistralai/mistral"))
    botwell(*LOGS, "--models", "mistral")
    *_, call, result = server.calls("essay", "mistral")[0].body["messages"]
    assert call["tool_calls"][0]["id"] == result["tool_call_id"] == "call00000"


def test_a_model_without_tools_is_left_out_before_spending(botwell, server):
    logs(1)
    takes(server, "elm", tools=False)
    said = botwell(*LOGS, "--models", "elm").said
    assert ("elm is left out: it takes no tools" in said, server.calls(name="elm")) == (True, [])


def test_a_judge_needs_no_tools(botwell, server):
    logs(1)
    takes(server, "cedar", tools=False)
    assert ("alder", "cedar") in botwell(*LOGS).grades


def test_an_image_goes_to_contestants_and_graders(botwell, server):
    scans()
    botwell(*SCANS)
    url = "data:image/png;base64," + base64.b64encode(Path("scan.png").read_bytes()).decode()
    sent = [asked.parts for asked in server.calls("essay") + server.calls("review")]
    assert sent == [[{"type": "image_url", "image_url": {"url": url}}]] * 6


def test_an_images_bytes_are_not_counted_as_tokens(botwell):
    scans()
    estimate = package.run(prompts="scans.csv", models=["alder", "birch", "cedar"], dry_run=True).estimate
    assert estimate.high.sum() < Path("scan.png").stat().st_size / 4 * 1e-6 * 3


def test_the_run_keeps_its_own_copy(botwell, server):
    scans()
    botwell(*SCANS)
    Path("scan.png").unlink()
    botwell("resume", "--add-models", "elm")
    assert server.calls("essay", "elm")[0].parts == server.calls("essay", "alder")[0].parts


def test_a_changed_image_misses_the_cache(botwell, server):
    for _ in range(2):
        scans()
        botwell(*SCANS)
    assert len(server.calls("essay")) == 4


def test_a_model_that_cannot_see_is_left_out_and_gets_no_f(botwell, server):
    scans()
    takes(server, "elm")
    assert "elm" not in set(package.load_run(botwell(*SCANS, "--models", "elm").folder).author)


def test_where_no_catalogue_knows_a_refusal_of_images_is_found_before_any_answer(botwell, server):
    scans()
    server.script = lambda asked: asked.name == "elm" and asked.parts and error(400, "no image input")
    botwell(*SCANS, "--models", "elm", status=None)
    assert [asked.kind for asked in server.calls(name="elm")] == ["verify"]


def test_a_server_that_drops_the_image_is_named(botwell, server):
    scans()
    server.script = lambda asked: asked.name == "birch" and server.answer(asked, prompt_tokens=12)
    assert "never saw it" in botwell(*SCANS, status=None).said


def test_a_pdf_starts_no_paid_ocr(botwell, server):
    scans("pdf")
    botwell(*SCANS)
    native = {"id": "file-parser", "pdf": {"engine": "native"}}
    assert {native in asked.body["plugins"] for asked in server.asked if asked.parts} == {True}


def test_local_models_refuse_images_by_name(botwell):
    scans()
    assert (
        "--local sends no images" in botwell("--prompts", "scans.csv", "--local", "--dry-run", status=2).said
    )


@pytest.fixture
def sums(botwell, server):
    Path("sums.csv").write_text("prompt,reference\n" + "".join(f"Say {n}.,{n}\n" for n in range(12)))
    right = {"alder": 12, "birch": 3}
    server.script = lambda a: (
        a.kind == "essay" and server.answer(a, str(min(int(a.prompt[4:-1]), right[a.name] - 1)))
    )
    return "--prompts", "sums.csv", "--models", "alder", "birch", "--no-reviews"


def test_without_reviews_a_pass_is_an_a_and_no_grader_is_called(botwell, server, sums):
    reviews = package.load_run(botwell(*sums, "--check", "number").folder)
    assert (reviews.groupby("author").points.mean().to_dict(), server.calls("review")) == (
        {"alder": 4, "birch": 1},
        [],
    )


def test_without_reviews_checks_name_the_leader(botwell, sums):
    assert botwell(*sums, "--check", "number").data["decision"]["leader"] == "alder"


def test_without_reviews_every_question_needs_a_check(botwell, sums):
    assert "Add --check KIND" in botwell(*sums, status=2).said


def test_a_server_that_takes_tools_only_without_thinking_gets_that_and_the_report_says_so(botwell, server):
    logs(1)
    refusal = error(400, "Function tools with reasoning_effort are not supported")
    server.script = lambda a: "tools" in a.body and a.body.get("reasoning_effort") != "none" and refusal
    assert "refused thinking beside tools" in botwell(*LOGS).said


@pytest.mark.parametrize(
    ("row", "flags"),
    [
        ({"prompt": "What is the total?", "image": "scan.png"}, ()),
        ({"prompt": "What is the total?", "pdf": "scan.pdf"}, ()),
        ({"simulated_user": ["You want tea.", "You want cake."], "system": "Be kind."}, ()),
        (
            {"turns": ["What is this?", "And its total?"], "system": "Be kind.", "image": "scan.png"},
            ("--turns", "all"),
        ),
        ({"messages": chat(1), "tools": [FIND]}, ("--turns", "all", "--answers", "row.jsonl")),
    ],
)
def test_a_runs_prompts_file_gives_the_same_questions_again(botwell, row, flags):
    scans()
    scans("pdf")
    Path("row.jsonl").write_text(json.dumps(row))
    folder = botwell("--prompts", "row.jsonl", *TWO, "--notes", *flags).folder
    again = read_prompts(folder / "prompts.csv", all_turns="turns" in row).questions

    def asked(question):
        return [message.as_chat() for message in question.messages], question.content[1:], question.cluster

    assert list(map(asked, again)) == list(map(asked, open_folder(folder).setup().questions))
