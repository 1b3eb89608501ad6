"""What contestants and graders are told: the brief, notes, disputes, and the questions that models write."""

import json
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from botwell.analysis.results import analyse
from botwell.jobs.kinds.questions import is_usable
from botwell.record import Failure
from tests.driver import FOUR, THREE, write_panel
from tests.race_world import World, tasks
from tests.standin import NAMES, entry, error

TASK = "We answer billing questions"
pytestmark = pytest.mark.usefixtures("botwell")


def said(world, kind):
    return ["\n".join(message.content for message in r.messages) for r in world.asked if r.key.kind == kind]


def writers(world, kind):
    return Counter(request.model.name for request in world.asked if request.key.kind == kind)


def index(value):
    return {"benchmarks": {"artificial_analysis": {"intelligence_index": value}}}


@pytest.fixture
def world(server):
    """Of six equal models, the catalogue rates elm highest, then fir."""
    server.quality = dict.fromkeys(NAMES, 3.5)
    server.catalog[4] |= index(70)
    server.catalog[5] |= index(60)
    server.catalog[0] |= index(20)
    return World(server)


def race(world, **options):
    return world.start_race(**{"models": NAMES[:6], "prompts": tasks(4)} | options)[0]


@pytest.fixture
def two_systems(world):
    Path("a.txt").write_text("You work for Acme. Be terse.\nNever guess.")
    Path("b.txt").write_text("You work for Acme. Be warm.\nNever guess.")
    race(world, task=TASK, system=["a.txt", "b.txt"], prompts=tasks(2))
    return world


def test_contestants_get_the_task_before_their_own_system_prompt(two_systems):
    assert all(0 <= text.find(TASK) < text.find("You work for Acme.") for text in said(two_systems, "essay"))


@pytest.mark.parametrize("kind", ["review", "notes"])
@pytest.mark.parametrize(
    ("words", "is_shown"),
    [
        (TASK, True),
        ("You work for Acme.", True),
        ("Never guess.", True),
        ("Be terse", True),
        ("+terse", False),
    ],
)
def test_graders_see_every_system_prompt_but_no_label(two_systems, kind, words, is_shown):
    assert {words in text for text in said(two_systems, kind)} == {is_shown}


def test_a_system_prompt_that_is_replaced_is_named(botwell):
    write_panel({"name": "alder", "model_id": "zenith/alder", "system": "Be brief."})
    Path("a.txt").write_text("Be kind.")
    assert "--system takes the place of" in botwell(*THREE, "--system", "a.txt", "--dry-run").said


def test_system_messages_that_are_joined_are_named(botwell):
    Path("a.txt").write_text("Be kind.")
    Path("p.csv").write_text("system,prompt\nYou sell shoes.,Why?")
    assert (
        "then the prompt's own"
        in botwell(*THREE, "--system", "a.txt", "--prompts", "p.csv", "--dry-run").said
    )


@pytest.mark.parametrize("words", ["Work out for yourself", "a D at best", "or a list of what one must hold"])
def test_graders_of_your_own_prompts_work_first(world, words):
    race(world, prompts=[{"prompt": "Why?", "reference": "Names two causes."}])
    assert {words in text for text in said(world, "review")} == {True}


def test_a_built_in_domain_keeps_its_prompt(botwell, server):
    botwell(*THREE, "--domain", "math_1")
    assert not any(
        "Work out for yourself" in asked.prompt or "##" in asked.prompt for asked in server.calls("review")
    )


@pytest.mark.parametrize(("budget", "effort"), [(5, "low"), (0.3, "none")])
def test_graders_think_where_the_budget_allows(server, budget, effort):
    server.catalog = [
        each | {"reasoning": {"supported_efforts": ["low", "none"], "default_effort": "low"}}
        for each in server.catalog
    ]
    world = World(server)
    race(world, prompts=tasks(14), budget=budget)
    assert {r.effort for r in world.asked if r.key.kind == "review"} == {effort}


def test_a_stored_race_keeps_its_prompts(botwell, server):
    shutil.copytree(Path(__file__).parents[1] / "stored/v2-race", ".", dirs_exist_ok=True)
    botwell("resume")
    assert {asked.prompt.partition("\n")[0] for asked in server.calls("review")} == {
        "Keep your feedback to three or four sentences, whatever is asked below."
    }


def test_the_two_strongest_write_notes_in_turn(world):
    race(world)
    assert writers(world, "notes") == {"elm": 2, "fir": 2}


def test_without_an_index_the_dearest_write_the_first_notes(server):
    server.catalog[1:3] = (
        entry("acme/birch", completion="0.000004"),
        entry("zenith/cedar", completion="0.000003"),
    )
    race(world := World(server), prompts=tasks(2))
    assert writers(world, "notes") == {"birch": 1, "cedar": 1}


def test_without_an_index_the_leaders_write_the_later_notes(server):
    server.quality = {"elm": 4.0, "fir": 4.0} | dict.fromkeys(NAMES[:4], 2.5)
    race(world := World(server), prompts=tasks(12), budget=3)
    assert [request.model.name for request in world.asked if request.key.kind == "notes"][-1] in (
        "elm",
        "fir",
    )


def test_notes_are_written_with_thinking(server):
    server.catalog = [
        each | {"reasoning": {"supported_efforts": ["medium", "none"]}} for each in server.catalog
    ]
    race(world := World(server), prompts=tasks(2))
    assert {r.effort for r in world.asked if r.key.kind == "notes"} == {"medium"}


def test_notes_are_written_while_the_contestants_answer(world):
    race(world, prompts=tasks(2), skip_verification=True)
    assert Counter(request.key.kind for request in world.asked[:14]) == {"essay": 12, "notes": 2}


@pytest.mark.parametrize("words", ["These notes are by", "They can be wrong"])
def test_every_grader_gets_the_notes(world, words):
    race(world)
    assert {words in text for text in said(world, "review")} == {True}


def test_no_contestant_sees_the_notes(world):
    race(world)
    assert not any("notes" in text for text in said(world, "essay"))


def test_a_question_with_a_key_gets_no_notes(world):
    rows = [{"prompt": "A?", "reference": "B"}, {"prompt": "C?", "check": "contains: a"}, {"prompt": "D?"}]
    assert [job.question for job in race(world, prompts=rows).setup.jobs_of("notes")] == ["3"]


def test_notes_serve_a_contestant_that_joins_later(world):
    race(world)
    world.asked.clear()
    world.resume("hazel")
    assert ({"These notes are by" in text for text in said(world, "review")}, said(world, "notes")) == (
        {True},
        [],
    )


@pytest.mark.parametrize("kind", ["rejected", "refused", "transient"])
def test_notes_that_fail_cost_nothing_else(world, kind):
    world.fault = lambda request: request.key.kind == "notes" and Failure(kind, "no", 400)
    assert analyse(race(world, prompts=tasks(10))).caveats.missing == ()


def test_notes_that_failed_are_not_bought_once_the_question_is_graded(world):
    world.fault = lambda request: request.key.kind == "notes" and Failure("rejected", "no")
    race(world)
    world.asked.clear()
    world.resume()
    assert world.asked == []


@pytest.fixture
def short_of_money(world):
    world.server.catalog[4:6] = (entry(f"v/{name}", completion="0.00002", **index(70)) for name in NAMES[4:6])
    return race(world, task=TASK, prompts=None, judges=NAMES[:6], models=NAMES[:4], budget=0.6)


def test_notes_and_questions_take_at_most_a_quarter(short_of_money):
    assert 0 < sum(c.cost for c in short_of_money.calls if c.key.kind in ("notes", "write", "facts")) <= 0.15


def test_short_of_money_there_are_fewer_notes(short_of_money):
    assert 0 < len(short_of_money.setup.jobs_of("notes")) < len(short_of_money.setup.assignments)


def test_short_of_money_no_weaker_model_writes_notes(short_of_money):
    assert {job.model for job in short_of_money.setup.jobs_of("notes")} <= {"elm", "fir"}


@pytest.mark.parametrize(("flags", "notes"), [((), 0), (("--notes",), 2)])
def test_an_ordinary_run_has_notes_on_request(botwell, server, flags, notes):
    botwell(*FOUR, "--questions", 2, *flags)
    assert len(server.calls("notes")) == notes


def test_an_ordinary_run_whose_notes_fail_is_whole(botwell, server):
    server.script = lambda asked: asked.kind == "notes" and error(400)
    assert not botwell(*THREE, "--notes").data["partial"]


@pytest.fixture
def one_catches(server):
    """Of the cheap graders only birch sees that ginkgo is wrong. The dear elm sees it too."""
    dear = {
        name: entry(f"v/{name}", completion="0.00001", **index(70))
        for name in ("elm", "fir", "ginkgo", "hazel")
    }
    server.catalog = [dear.get(each["id"].partition("/")[2], each) for each in server.catalog]
    world = World(server)
    world.say_instead = lambda request: request.key.kind == "review" and review_by(request.key)
    options = {
        "judges": ["alder", "birch", "elm"],
        "models": ["fir", "ginkgo", "hazel"],
        "baseline": "ginkgo",
    }
    return world, race(world, prompts=tasks(24), budget=5, **options)


def review_by(key):
    if key.author == "ginkgo" and key.model in ("birch", "elm"):
        return "The sum is wrong.\n\nGrade: D"
    return f"Fluent.\n\nGrade: {random.Random(key.author + key.question).choice(['A', 'A-'])}"


def test_a_fluent_but_wrong_baseline_is_replaced_though_one_judge_is_fooled(one_catches):
    assert analyse(one_catches[1]).recommendation.switch_to in ("fir", "hazel")


def test_the_digest_sees_both_sides_of_a_dispute(one_catches):
    (digest,) = (r.asked for r in one_catches[0].asked if (r.key.kind, r.key.author) == ("explain", "ginkgo"))
    assert {"The sum is wrong.", "Fluent."} <= {line.removeprefix("> ") for line in digest.splitlines()}


def test_the_digest_sees_the_end_of_a_long_task(world):
    race(world, prompts=[f"{'Background. ' * 200}What is sum {n}?" for n in range(2)])
    assert {"What is sum 1?" in text for text in said(world, "explain")} == {True}


@pytest.fixture
def written(world):
    return race(world, task=TASK, prompts=None, questions=6)


def test_the_strongest_write_the_questions(world, written):
    assert set(writers(world, "facts") + writers(world, "write")) == {"elm", "fir"}


@pytest.mark.parametrize("kind", ["write", "essay", "notes", "review"])
def test_all_get_the_one_sheet_of_facts(world, written, kind):
    (sheet,) = (call.text for call in written.calls if call.key.kind == "facts")
    assert {sheet in text for text in said(world, kind)} == {True}


def test_questions_are_written_without_a_sheet_that_failed(world):
    world.fault = lambda request: request.key.kind == "facts" and Failure("rejected", "no")
    assert len(race(world, task=TASK, prompts=None, questions=4).setup.assignments) == 4


def test_a_long_document_has_a_call_to_itself_and_reaches_the_contestants(world):
    texts = {"facts": "Fees are 3%.\n\n**Long documents:** yes", "document": "Clause. " * 2000}
    world.say_instead = lambda request: texts.get(request.key.kind)
    race(world, task=TASK, prompts=None, questions=4)
    assert {(text.count("Clause."), "Long documents" in text) for text in said(world, "essay")} == {
        (2000, False)
    }


def test_dropped_questions_are_counted(world):
    batch = [
        "Why is my bill so high?",
        "Why is my bill so high??",
        "Fix [insert text here]",
        "How do I pay by card?",
    ]
    world.say_instead = lambda request: request.key.kind == "write" and json.dumps(batch)
    setup = race(world, task=TASK, prompts=None, questions=2).setup
    assert setup.domains[0].dropped_questions == 4 * len(setup.jobs_of("write")) - 2


@pytest.mark.parametrize(
    "prompt", ["Count the rows in [Orders].", "Kunde [anonymisiert] fragt nach.", "word " * 3000]
)
def test_brackets_and_length_do_not_make_a_prompt_unusable(prompt):
    assert is_usable(prompt)
