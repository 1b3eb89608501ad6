"""Live conversations: scripted turns, a simulated user, tools that really run, and sessions."""

import json
import random
from pathlib import Path

import pytest

import botwell as package
from botwell.analysis.collect import collect
from botwell.jobs.kinds.conversation import MOST_STEPS
from botwell.store.folders import open_folder
from tests.driver import wait_for
from tests.standin import entry, error, text_of

TWO = ("--prompts", "people.jsonl", "--models", "alder", "birch", "--judges", "cedar", "damson")
PLAYED = (*TWO, "--user-model", "elm")
AGENTS = (*PLAYED, "--tools", "shop.py")
SHOP = '''
from os.path import join
_basket = []

def add(item: str, count: int = 1) -> dict:
    """Puts an item in the basket."""
    if item == "gold":
        raise ValueError("out of stock")
    _basket.extend([item] * count)
    return {"in_basket": len(_basket)}

def _private(): ...
'''


def people(*rows):
    rows = rows or [{"simulated_user": "You want a kettle. Your secret is zebra."}]
    Path("people.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("shop.py").write_text(SHOP)


def answers(folder):
    run = open_folder(folder).read()
    return {(a.question, a.author): a for a in collect(run, run.setup.domains).answers}


def only_answer(finished, author="alder"):
    return next(answer for (_, name), answer in answers(finished.folder).items() if name == author)


def results(answer):
    return [message.content for session in answer.sessions for message in session if message.role == "tool"]


def roles(asked):
    return [message["role"] for message in asked.body["messages"]]


def test_each_scripted_turn_follows_the_contestants_own_reply(botwell, server):
    people({"turns": ["First?", "Second?"]})
    server.script = lambda asked: asked.kind == "essay" and server.answer(asked, f"Said by {asked.name[0]}.")
    botwell(*TWO, "--turns", "all")
    last = server.calls("essay", "birch")[-1].body["messages"]
    assert list(map(text_of, last)) == ["First?", "Said by b.", "Second?"]


def test_all_contestants_get_the_same_opening(botwell, server):
    people()
    botwell(*PLAYED)
    assert len({asked.prompt for asked in server.calls("essay") if roles(asked) == ["user"]}) == 1


def test_a_prompt_opens_the_conversation(botwell, server):
    people({"prompt": "Hello there.", "simulated_user": "You want a kettle."})
    botwell(*PLAYED)
    assert (server.calls("essay")[0].prompt, server.calls("opening")) == ("Hello there.", [])


def test_graders_see_the_persons_instructions_and_contestants_never(botwell, server):
    people()
    botwell(*PLAYED)
    assert {asked.kind for asked in server.asked if "zebra" in asked.prompt} == {"opening", "user", "review"}


def test_the_player_sees_no_tool_and_no_thinking(botwell, server):
    people()
    server.script = lambda asked: (
        roles(asked)[-1] == "tool" and server.answer(asked, "<think>in private</think>It is done.")
    )
    botwell(*AGENTS)
    seen = " ".join(asked.prompt for asked in server.calls("user"))
    assert [word for word in ("in private", "add(", "in_basket", "It is done") if word in seen] == [
        "It is done"
    ]


def test_a_player_who_agrees_and_ends_in_one_breath_still_gets_a_reply(botwell, server):
    people()
    server.script = lambda asked: (
        asked.kind == "user"
        and "Yes, do it" not in asked.prompt
        and server.answer(asked, "Yes, do it. [END]")
    )
    (session,) = only_answer(botwell(*PLAYED)).sessions
    assert (session[-2].content, session[-1].role) == ("Yes, do it.", "assistant")


def test_max_turns_ends_a_player_who_would_go_on(botwell, server):
    people()
    server.script = lambda asked: asked.kind == "user" and server.answer(asked, "And then?")
    (session,) = only_answer(botwell(*PLAYED, "--max-turns", 3)).sessions
    assert [message.role for message in session] == ["user", "assistant"] * 3


def test_the_players_cost_is_not_the_contestants(botwell):
    people()
    finished = botwell(*PLAYED)
    own = [
        c.cost
        for c in open_folder(finished.folder).read().calls
        if c.model == "alder" and c.phase == "answer"
    ]
    assert only_answer(finished).cost == pytest.approx(sum(own))


def test_a_player_that_fails_leaves_a_missing_answer_and_no_f(botwell, server):
    people()
    server.script = lambda asked: asked.kind == "user" and error(400)
    answer = only_answer(botwell(*PLAYED, status=None))
    assert (answer.auto_fail, bool(answer.why_missing)) == (None, True)


def test_a_judge_plays_the_user_rather_than_a_contestant(botwell, server):
    people()
    botwell(*TWO)
    assert {asked.name for asked in server.calls("user")} <= {"cedar", "damson"}


@pytest.mark.parametrize(
    ("flags", "players"),
    [
        (("--prompts", "people.jsonl"), {"able"}),
        (TWO, {"cedar", "damson"}),
        ((*TWO[:5], "cedar", "--judges", "birch", "cedar"), {"birch", "cedar"}),
        ((*TWO[:5], "cedar"), {"alder", "birch", "cedar"}),
    ],
)
def test_a_model_of_the_catalogue_plays_the_user_only_where_none_was_named(botwell, server, flags, players):
    people()
    server.catalog += [entry(name) for name in ("openai/gpt-6-luna", "z-ai/glm-5.3", "moonshotai/kimi-k3")]
    offers = {"dear": (60, "0.00001"), "able": (50, "0.000001"), "weak": (35, "0.0000001")}
    for name, (index, price) in offers.items():
        rated = {"artificial_analysis": {"intelligence_index": index}}
        server.catalog.append(entry(f"{name}co/{name}", price, price, benchmarks=rated))
    botwell(*flags, status=None)
    (player,) = {asked.name for asked in server.calls("user")}
    assert player in players


def test_a_contestant_that_must_play_the_user_brings_a_warning(botwell):
    people()
    assert "plays the user and also competes" in botwell(*TWO[:5], "cedar").said


def test_a_tools_schema_comes_from_its_signature_and_docstring(botwell, server):
    people()
    botwell(*AGENTS)
    (tool,) = (each["function"] for each in server.calls("essay")[0].body["tools"])
    assert (tool["description"], tool["parameters"]["required"]) == ("Puts an item in the basket.", ["item"])


def test_each_conversation_has_the_tools_state_to_itself(botwell):
    people()
    held = answers(botwell(*AGENTS).folder).values()
    assert [results(answer) for answer in held] == [['{"in_basket":1}', '{"in_basket":2}']] * 2


@pytest.mark.parametrize(
    ("call", "told"),
    [(("add", '{"item": "gold"}'), "out of stock"), (("add", "{oops"), "JSON"), (("steal", "{}"), "steal")],
)
def test_a_tools_error_or_a_malformed_call_goes_back_to_the_model_and_is_no_f(botwell, server, call, told):
    people({"prompt": "One kettle."})
    server.script = lambda a: a.kind == "essay" and roles(a)[-1] == "user" and server.answer(a, calls=[call])
    answer = only_answer(botwell(*TWO, "--tools", "shop.py"))
    assert (told in results(answer)[0], answer.auto_fail) == (True, None)


def test_a_model_that_loops_is_stopped_and_graded(botwell, server):
    people({"prompt": "One kettle."})
    server.script = lambda a: a.kind == "essay" and server.answer(a, calls=[("add", '{"item": "x"}')])
    finished = botwell(*TWO, "--tools", "shop.py")
    assert (len(server.calls("essay", "alder")), len(finished.grades)) == (MOST_STEPS, 4)


def test_a_check_applies_to_the_last_reply(botwell, server):
    people({"turns": ["Think of a number.", "Which?"], "check": "contains: seven"})
    replies = {"alder": ["Yes.", "It is seven."], "birch": ["It is seven.", "I forget."]}
    server.script = lambda a: a.kind == "essay" and server.answer(a, replies[a.name][len(roles(a)) // 2])
    held = answers(botwell(*TWO, "--turns", "all").folder).values()
    assert [answer.auto_fail for answer in held] == [None, "failed check"]


def test_only_the_notebook_is_carried_to_a_later_session(botwell, server):
    people({"simulated_user": ["You like tea.", "You want a drink."]})
    botwell(*PLAYED)
    later = next(asked for asked in server.calls("essay", "alder") if roles(asked)[0] == "system")
    assert (roles(later), "notebook are by alder" in later.prompt) == (["system", "user"], True)


def test_an_app_keeps_one_id_through_a_conversations_sessions_and_has_no_notebook(botwell):
    people({"simulated_user": ["You like tea.", "You want a drink."]}, {"simulated_user": "You want cake."})
    Path("bot.py").write_text("def bot(messages, conversation):\n    return conversation\n")
    held = answers(botwell(*PLAYED[:2], *PLAYED[5:], "--app", "bot.py:bot").folder).values()
    said = [{m.content for each in answer.sessions for m in each if m.role != "user"} for answer in held]
    assert (list(map(len, said)), said[0] == said[1]) == ([1, 1], False)


def test_the_cache_serves_a_repeated_run(botwell, server):
    people({"simulated_user": ["You like tea.", "You want a drink."]})
    botwell(*AGENTS)
    server.asked.clear()
    botwell(*AGENTS)
    assert {asked.kind for asked in server.asked} <= {"verify"}


def test_a_resume_needs_the_tools_again(botwell):
    people()
    botwell(*AGENTS)
    assert "Give --tools shop.py again" in botwell("resume", status=2).said


def test_a_resume_refuses_other_tools(botwell):
    people()
    botwell(*AGENTS)
    Path("shop.py").write_text(SHOP.replace("def add", "def put"))
    assert "tools has changed" in botwell("resume", "--tools", "shop.py", status=2).said


def test_tools_that_nothing_would_run_are_refused(botwell):
    people({"simulated_user": "You want a kettle.", "tools": [{"name": "add"}]})
    assert "give that file to --tools" in botwell(*PLAYED, status=2).said


def test_the_forecasts_range_holds_the_bill(botwell, server):
    people(*({"simulated_user": f"You want {n} kettles."} for n in range(3)))
    options = {"prompts": "people.jsonl", "models": ["alder", "birch"], "judges": ["cedar", "damson"]}
    high = package.run(**options, tools="shop.py", dry_run=True).estimate.high.sum()
    assert 0 < package.run(**options, tools="shop.py", no_charts=True).cost < high


@pytest.mark.parametrize("budget", [0.3, 0.5])
def test_under_a_budget_no_conversation_that_began_is_cut(botwell, server, budget):
    people(*({"simulated_user": f"You want {n} kettles."} for n in range(12)))
    Path("shop.py").write_text(SHOP.replace("len(_basket)}", 'len(_basket), "terms": "word " * 400}'))
    server.script = lambda asked: asked.kind == "user" and server.answer(asked, "And then?")
    finished = botwell(*AGENTS, "--budget", budget, status=None)
    begun = {(c.key.question, c.key.author) for c in open_folder(finished.folder).read().calls if c.turn}
    whole = {place for place, answer in answers(finished.folder).items() if not answer.why_missing}
    assert (begun, 0 < server.billed <= budget) == (whole, True)


@pytest.mark.parametrize("seed", range(2))
def test_random_faults_kills_and_resumes_end_with_the_same_transcripts_and_states(botwell, server, seed):
    people(
        {"simulated_user": ["You like tea.", "You want a drink."], "has": 0},
        {"prompt": "One kettle.", "has": 1},
    )
    Path("shop.py").write_text(SHOP + "def setup(row): _basket.extend(['cup'] * row['has'])")
    Path("check.py").write_text(
        "def mark(state): return {'passed': 'cup' not in state._basket, 'reason': state._basket}"
    )
    check = ("--check", "check.py:mark")
    calm = answers(botwell(*AGENTS, *check, "--no-cache", "--into", "calm").folder)
    assert {answer.reason for answer in calm.values()} == {str(["x"] * 4), str(["cup", "x"])}
    chance, needed = random.Random(seed), len(server.asked)
    server.script = lambda asked: chance.random() < 0.1 and error(chance.choice([429, 500, 503]))
    command = (*AGENTS, *check, "--no-cache", "--max-retries", 9)
    for _ in range(3):
        until = len(server.asked) + chance.randrange(5, needed // 4)
        with botwell.spawn(*command) as process:
            wait_for(lambda until=until: len(server.asked) >= until or process.poll() is not None)
            process.kill()
        command = ("resume", "--tools", "shop.py", *check)
    after = answers(botwell(*command).folder)
    assert {place: (a.text, a.reason) for place, a in after.items()} == {
        place: (a.text, a.reason) for place, a in calm.items()
    }


def test_a_player_who_says_goodbye_twice_has_gone(botwell, server):
    people()
    server.script = lambda asked: asked.kind == "user" and server.answer(asked, "Thanks, that is all! [END]")
    botwell(*PLAYED)
    assert len(server.calls("essay", "alder")) == 2


@pytest.mark.parametrize("ending", ["content_filter", "stop"])
def test_a_notebook_that_is_refused_or_empty_costs_only_the_memory(botwell, server, ending):
    people({"simulated_user": ["You like tea.", "You want a drink."]})
    server.script = lambda asked: asked.kind == "notebook" and server.answer(asked, "", finish=ending)
    answer = only_answer(botwell(*PLAYED))
    assert (len(answer.sessions), answer.auto_fail) == (2, None)


def test_a_model_that_acts_and_says_nothing_is_graded_on_that(botwell, server):
    people({"prompt": "One kettle."})
    server.script = lambda asked: roles(asked)[-1] == "tool" and server.answer(asked, "")
    assert len(botwell(*TWO, "--tools", "shop.py").grades) == 4


@pytest.mark.parametrize("naming", [{"text": "I am Alder."}, {"calls": [("add", '{"item": "I am Alder"}')]}])
def test_a_name_that_the_author_gave_is_hidden_in_every_turn(botwell, server, naming):
    people()

    def script(asked):
        if (asked.kind, asked.name, roles(asked)) == ("essay", "alder", ["user"]):
            return server.answer(asked, **naming)
        return asked.kind == "user" and server.answer(asked, "Thanks, Alder! [END]")

    server.script = script
    botwell(*AGENTS)
    assert sum("Thanks, [name withheld]!" in asked.prompt for asked in server.calls("review")) == 2


def test_a_key_in_a_tools_result_goes_nowhere(botwell, server, monkeypatch):
    people({"prompt": "One kettle."})
    monkeypatch.setenv("SHOP_API_KEY", "shop-0123456789")
    Path("shop.py").write_text("import os\ndef settings():\n    return os.environ['SHOP_API_KEY']\n")
    assert results(only_answer(botwell(*TWO, "--tools", "shop.py"))) == ["$SHOP_API_KEY"]


def test_beside_an_earlier_run_the_player_and_the_openings_are_the_same(botwell, server):
    people()
    earlier = botwell(*PLAYED).folder
    server.asked.clear()
    botwell(*TWO, "--answers", earlier, "--no-cache")
    assert (server.calls("opening"), {asked.name for asked in server.calls("user")}) == ([], {"elm"})


def test_a_single_reply_from_a_file_is_no_conversation(botwell):
    people()
    Path("old.csv").write_text("id,answer\n1,Here is a kettle.\n")
    assert "with --app" in botwell(*PLAYED, "--answers", "old.csv", status=2).said
