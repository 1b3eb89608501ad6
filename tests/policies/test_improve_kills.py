"""A search that is killed in any stage resumes to the same result, and pays for no reply twice."""

from pathlib import Path

from botwell.analysis.results import analyse
from botwell.engine.improve import prepare_search
from botwell.engine.resolver import ModelResolver
from botwell.engine.spec import make_spec
from botwell.reports.improvement import as_json
from botwell.store.folders import create_folder
from tests.prompt_world import PROMPT, PromptWorld, questions
from tests.race_world import World

OPTIONS = {"models": ["alder"], "judges": ["birch", "cedar", "damson"], "budget": 1.5, "no_cache": True}


def searched(server, kill_at=None):
    world, prompts = World(server), PromptWorld(headroom=1)
    world.say_instead = lambda request: prompts.text(request.model.name, request.chat, request.key.question)
    spec = make_spec(OPTIONS | {"prompts": questions(40), "system": {"current": PROMPT}})
    run = prepare_search(spec, world, ModelResolver(spec, world))
    world.folder, world.kill_at = create_folder(run, Path(f"killed at {kill_at}")), kill_at
    return world, world.resume()


def test_a_kill_in_any_stage_changes_nothing(botwell, server):
    whole, (expected, _) = searched(server)
    kinds = [request.key.kind for request in whole.asked]
    rewriting = [place for place, kind in enumerate(kinds) if kind == "rewrite"]
    places = [10, rewriting[1], rewriting[2] + 20, rewriting[4], rewriting[5] + 20, len(kinds) - 30]
    stages = []
    for place in places:
        world, ending = searched(server, kill_at=place)
        assert ending is None
        stages.append(world.folder.setup().search.stage)
        run, stop = world.resume()
        assert (stop, run.setup.search) == (None, expected.setup.search)
        assert as_json(analyse(run)) == as_json(analyse(expected))
        assert max(world.delivered.values()) == 1
    assert stages == ["trying", "writing", "trying", "writing", "trying", "proving"]
