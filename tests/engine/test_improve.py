"""`improve`, through the command line, against a stand-in whose prompts can really be improved."""

import json
import random
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest

import botwell as library
from tests.prompt_world import PROMPT, PromptWorld, questions
from tests.standin import error

JUDGES = ("birch", "cedar", "damson")
IMPROVE = ("improve", "--prompts", "support.txt", "--system", "current.txt", "--models", "alder")
JUDGED = (*IMPROVE, "--judges", *JUDGES, "--repeat", "1")


def is_rewrite(asked):
    return "</current>" in asked.prompt


def play(server, headroom=2.0, instead=lambda asked: None):
    """`instead` may give a reply's text, or a failure."""
    world = PromptWorld(headroom=headroom)

    def script(asked):
        if asked.kind not in ("essay", "review"):
            return None
        reply = instead(asked) or world.text(asked.name, asked.body["messages"])
        return server.answer(asked, reply) if isinstance(reply, str) else reply

    server.script = script


def writing(prompt):
    return lambda asked: f"<prompt>{prompt(asked)}</prompt>" if is_rewrite(asked) else None


def search_of(run):
    return json.loads(run.read("run.json"))["search"]


def race_in(run):
    return shlex.split(re.search("botwell (pick .*)", run.out)[1])


def texts(ids):
    return [questions(40)[int(number) - 1] for number in ids]


@pytest.fixture
def work(botwell, server):
    Path("support.txt").write_text("\n".join(questions(40)))
    Path("current.txt").write_text(PROMPT)
    for price, name in enumerate(JUDGES, 1):
        next(m for m in server.catalog if m["id"].endswith(name))["pricing"]["completion"] = f"{price}e-6"
    play(server)
    return botwell


class TestAProvedGain:
    @pytest.fixture
    def run(self, work):
        return work(*JUDGED)

    def test_the_verdict_the_json_and_the_folder_agree(self, run):
        found, decision = run.data["improvement"], run.data["decision"]
        assert "Use the new prompt" in run.said
        assert found["proved"]
        assert 0 < found["low"] < found["gap"] < found["high"]
        assert found["held_out"] == 20
        assert run.read("improved.txt").strip() == found["prompt"]
        assert decision["request"]["messages"] == [{"role": "system", "content": found["prompt"]}]
        assert decision["switch_to"] == search_of(run)["finalist"]

    def test_each_model_sees_only_its_part(self, run, server):
        search = search_of(run)
        rewrites, reviews = [a for a in server.asked if is_rewrite(a)], server.calls("review")
        held_out = texts(search["held_out"])
        assert {asked.name for asked in rewrites} == {"damson"}
        assert not any(question in asked.prompt for asked in rewrites for question in held_out)
        assert all(PROMPT in asked.prompt and "Avoid" not in asked.prompt for asked in reviews)
        in_proof = {a.name for a in reviews if any(question in a.prompt for question in held_out)}
        in_search = {a.name for a in reviews if not any(question in a.prompt for question in held_out)}
        assert (in_search, in_proof) == ({"birch"}, {"cedar", "damson"})

    def test_the_search_is_on_the_bill(self, run, server):
        assert run.data["cost"]["total_cost"] == pytest.approx(server.billed)
        assert "The search for a better prompt" in run.read("cost_report.md")

    def test_the_page_marks_what_was_added_to_the_prompt(self, run):
        shown = re.search('<pre id="diff".*?>(.*?)</pre>', run.read("report.html"), re.DOTALL)[1]
        added = run.data["improvement"]["prompt"].removeprefix(f"{PROMPT} ")
        assert shown == f"<span>{PROMPT} </span><ins>{added} </ins>"

    def test_compare_gives_the_same_interval(self, run, work):
        compared = json.loads(work("compare", search_of(run)["finalist"], "alder+current", "--json").out)
        assert (compared["low"], compared["high"]) == tuple(map(run.data["improvement"].get, ("low", "high")))

    def test_the_printed_race_runs(self, work):
        raced = work(*race_in(work(*JUDGED, "--baseline", "elm")), "--questions", 3).data
        assert raced["decision"]["baseline"] == "elm+original"
        assert "alder+improved" in raced["contestants"]

    def test_the_printed_race_keeps_the_task_and_the_limits(self, work):
        Path("job.toml").write_text(
            'task = "We answer billing questions"\nmax-first-token = 30\nvolume = 500'
        )
        raced = work(*race_in(work(*JUDGED, "--config", "job.toml")), "--questions", 3)
        settings = json.loads(raced.read("run.json"))["settings"]
        assert [settings[name] for name in ("task", "max_first_token", "volume")] == [
            "We answer billing questions",
            30,
            500,
        ]

    def test_a_resume_with_more_money_tests_nothing_again(self, run, work, server):
        before = len(server.asked)
        assert work("resume", "--budget", 50).data["improvement"] == run.data["improvement"]
        assert len(server.asked) == before

    def test_a_second_search_says_that_the_held_out_half_was_used(self, run, work):
        assert run.data["improvement"]["used_before"] == []
        assert work(*JUDGED).data["improvement"]["used_before"] == [run.folder.name]

    def test_a_limit_that_the_new_prompt_breaks_takes_the_file_away(self, run, work):
        assert not work("report", "--max-cost", "0.000001").data["improvement"]["proved"]
        assert not (run.folder / "improved.txt").exists()

    @pytest.mark.parametrize(
        "command",
        [
            "approve",
            "regrade",
            "rate support.txt",
            "gate --against {}",
            "--answers {} --models elm",
            "resume --add-models elm",
        ],
    )
    def test_no_other_run_builds_on_the_search(self, run, work, command):
        assert "improve" in work(*command.format(run.folder).split(), status=2).err


def test_with_nothing_to_gain_the_prompt_is_kept(work, server):
    play(server, headroom=0)
    run = work(*JUDGED)
    assert "Keep your prompt" in run.said
    assert run.data["decision"]["recommended"] == "alder+current"
    assert not (run.folder / "improved.txt").exists()


def test_a_gain_on_the_working_half_alone_is_not_proved(work, server):
    def flatter(asked):
        if asked.kind == "review" and asked.name == "birch" and "style 0000000000" not in asked.prompt:
            return "Grade: A-"
        return None

    play(server, headroom=0, instead=flatter)
    assert not work(*JUDGED).data["improvement"]["proved"]


def test_a_gain_that_comes_with_length_is_said_to(work, server):
    def wordy(asked):
        if asked.kind == "review":
            return "Grade: A-" if "Moreover" in asked.prompt else "Grade: C"
        is_new = asked.kind == "essay" and not is_rewrite(asked) and " Be " in asked.prompt
        return "Yes. " + "Moreover, yes. " * 20 if is_new else None

    play(server, instead=wordy)
    found = work(*JUDGED).data["improvement"]
    assert (found["proved"], found["may_be_length"]) == (True, True)
    assert found["length_change"] > 1


def test_checks_alone_can_decide_and_a_judge_still_writes(work, server):
    Path("support.csv").write_text("prompt,reference\n" + "".join(f"{q},billing\n" for q in questions(40)))

    def classify(asked):
        if is_rewrite(asked):
            return (
                f"<prompt>{PROMPT} Give one word.</prompt>"
                if "It failed its check" in asked.prompt
                else "No."
            )
        return "billing" if "one word" in asked.prompt else "It is about billing, I think."

    play(server, instead=classify)
    run = work(*JUDGED, "--prompts", "support.csv", "--check", "equals", "--no-reviews")
    assert run.data["improvement"]["gap"] == 4
    assert run.data["improvement"]["proved"]
    assert not server.calls("review")


def test_a_prompt_with_no_fault_is_kept_without_a_rewrite(work, server):
    play(server, instead=lambda asked: "Grade: A" if asked.kind == "review" else None)
    assert work(*JUDGED).data["improvement"]["gap"] is None
    assert not any(map(is_rewrite, server.asked))


def test_the_logged_prompt_is_the_one_to_improve(work, server):
    turns = (
        [
            {"role": "system", "content": PROMPT},
            {"role": "user", "content": q},
            {"role": "assistant", "content": "No."},
        ]
        for q in questions(40)
    )
    Path("logs.jsonl").write_text("\n".join(json.dumps({"messages": messages}) for messages in turns))
    run = work(*JUDGED[:2], "logs.jsonl", *JUDGED[5:], "--turns", "all")
    assert run.read("original.txt").strip() == PROMPT
    assert all(asked.prompt.count("Acme") == 1 for asked in server.calls("essay", "alder"))
    assert work(*race_in(run), "--questions", 3).data["decision"]["baseline"] == "today"


def test_a_rewrite_that_copies_from_a_question_is_never_tried(work, server):
    play(server, instead=writing(lambda asked: PROMPT + next(q for q in questions(40) if q in asked.prompt)))
    run = work(*JUDGED)
    assert all("copies" in rewrite["dropped"] for rewrite in search_of(run)["rewrites"])
    assert {asked.body["messages"][0]["content"] for asked in server.calls("essay", "alder")} == {PROMPT}


def test_a_rewrite_that_breaks_a_rule_is_sent_back_once(work, server):
    play(
        server, instead=writing(lambda asked: f"{PROMPT} Be kind." if "lacks" in asked.prompt else "Be kind.")
    )
    assert work(*JUDGED).data["improvement"]["prompt"] == f"{PROMPT} Be kind."


@pytest.mark.parametrize("dead", JUDGES)
def test_the_other_judges_stand_in_for_a_dead_one(work, server, dead):
    play(server, instead=lambda asked: error(404, "No endpoints found") if asked.name == dead else None)
    assert work(*JUDGED).data["improvement"]["proved"]


def test_another_judge_writes_where_the_strongest_refuses(work, server):
    play(
        server, instead=lambda a: "I cannot help with that." if is_rewrite(a) and a.name == "damson" else None
    )
    assert work(*JUDGED).data["improvement"]["proved"]


def test_the_requests_of_one_logged_chat_stay_in_one_half(work, server):
    rows = []
    for question in questions(24):
        chat = [{"role": "user", "content": question}, {"role": "assistant", "content": "Which card?"}]
        rows += [chat[:1], [*chat, {"role": "user", "content": "Visa."}]]
    Path("logs.jsonl").write_text("\n".join(json.dumps({"messages": messages}) for messages in rows))
    play(server, instead=lambda asked: "Grade: A" if asked.kind == "review" else None)
    chats = Counter(
        (int(row) - 1) // 2 for row in search_of(work(*JUDGED, "--prompts", "logs.jsonl"))["held_out"]
    )
    assert list(chats.values()) == [2] * 12


def test_without_any_rewrite_the_run_fails_and_resumes(work, server):
    play(server, instead=lambda asked: error(400, "no") if is_rewrite(asked) else None)
    failed = work(*JUDGED, status=1)
    assert (failed.data["improvement"]["proved"], failed.data["partial"]) == (False, True)
    assert "botwell resume" in failed.err
    play(server)
    assert work("resume").data["improvement"]["proved"]


def test_writers_that_fail_after_a_round_leave_its_winner_to_be_tested(work, server):
    play(
        server,
        instead=lambda a: (
            error(400, "no") if is_rewrite(a) and " Be " in a.prompt.partition("</current>")[0] else None
        ),
    )
    run = work(*JUDGED)
    assert len(search_of(run)["trials"]) == 2
    assert run.data["improvement"]["proved"]


def test_missing_answers_prove_nothing(work, server):
    hard = questions(40)[::3]
    play(
        server,
        instead=lambda a: (
            error(400, "no") if "Avoid" in a.prompt and a.prompt.endswith(tuple(hard)) else None
        ),
    )
    found = work(*JUDGED).data["improvement"]
    assert found["low"] > 0
    assert not found["proved"]


def test_a_spent_budget_proves_nothing_until_it_is_raised(work, server):
    assert not work(*JUDGED, "--budget", 0.03, status=3).data["improvement"]["proved"]
    assert server.billed <= 0.03
    assert work("resume", "--budget", 2).data["improvement"]["proved"]


def test_the_split_follows_the_questions_and_the_seed_alone(work, server):
    play(server, instead=lambda asked: "Grade: A" if asked.kind == "review" else None)

    def held_out(order, *flags):
        Path("support.txt").write_text("\n".join(order))
        return {order[int(number) - 1] for number in search_of(work(*JUDGED, *flags))["held_out"]}

    first = held_out(questions(40))
    assert held_out(random.Random(0).sample(questions(40), 40)) == first
    assert held_out(questions(40), "--seed", 1) != first


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (("--judges", *JUDGES, "--questions", 39), "at least 40"),
        (("--judges", *JUDGES, "--models", "elm"), "one model"),
        (("--judges", "alder"), "--judges"),
        ((), "--judges"),
    ],
)
def test_bad_input_is_refused_before_any_call(work, server, flags, advice):
    assert advice in work(*IMPROVE, *flags, status=2).err
    assert not server.asked


def test_a_dry_run_makes_no_call(work, server):
    assert "20 held-out questions" in work(*JUDGED, "--dry-run").said
    assert not server.asked


def test_python_gives_the_improvement(work):
    result = library.improve(
        prompts=questions(40),
        system={"now": PROMPT},
        models=["alder"],
        judges=JUDGES,
        repeat=1,
        no_charts=True,
    )
    assert result.improvement["proved"]
