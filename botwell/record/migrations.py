"""Brings what earlier releases stored up to today's format. Stored files are never rewritten to open them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from botwell.record import ANSWER_FORM_PARAMS, Call, FailureKind, Phase
from botwell.record.rounds import CAUSES
from botwell.wording import dollars

Data = dict[str, Any]


@dataclass(frozen=True)
class Migration:
    setup: Callable[[Data], Data]
    # A resumed journal holds lines of several versions, so this must leave a newer line as it is.
    call: Callable[[Call], Call]


def _setup_1_to_2(setup: Data) -> Data:
    """Authors become contestants, and the work that was implied by settings is assigned."""
    models = {model["name"]: dict(model) for model in setup["models"]}
    answer_params = {}
    for name, model in models.items():
        # Version 1 sent `params` with reviews too. All but those that fix a reply's form still go.
        params = model.get("params", {})
        answer_params[name] = {key: value for key, value in params.items() if key in ANSWER_FORM_PARAMS}
        model["params"] = {key: value for key, value in params.items() if key not in ANSWER_FORM_PARAMS}
        model["grading_params"] = {
            k: v for k, v in model.get("grading_params", {}).items() if k not in params
        }
    authors = setup["authors"]
    ask_identity = setup.get("settings", {}).get("ask_identity")
    return setup | {
        "models": list(models.values()),
        "contestants": [{"name": a, "model": a, "params": answer_params.get(a, {})} for a in authors],
        "other_jobs": [{"kind": "identity", "model": author} for author in authors if ask_identity],
    }


_PHASES_1: dict[str, Phase] = {"essay": "answer", "review": "grading", "reask": "grading"}
_REJECTIONS_1: dict[str, FailureKind] = {"the model refused": "refused", "reasoning used up": "overthought"}


def _call_1_to_2(call: Call) -> Call:
    """A call states its phase, an answer its contestant, and a failure whether it was the model's own doing."""
    key = call.key
    if call.phase != "other" or key.damage or key.kind not in _PHASES_1:
        return call
    error = call.error
    for opening, kind in _REJECTIONS_1.items():
        if error and error.kind == "rejected" and error.message.startswith(opening):
            error = replace(error, kind=kind)
    return replace(
        call, key=replace(key, author=key.author or key.model), phase=_PHASES_1[key.kind], error=error
    )


_DAMAGES_2 = ("cut_short", "off_question", "padded", "demand")
_OWN_DOMAINS_2 = ("Your own prompts.", "Prompts that models wrote for this task.")
_ACTIONS_2 = {
    "Every contestant ": "ask_all",
    "Models or questions ": "extend",
    "Other graders stand in ": "replace_graders",
    "Questions are written ": "write_questions",
    "The race ended, ": "end",
}


def _setup_2_to_3(setup: Data) -> Data:
    """Three lists of work become one, and what was kept in sentences and names gets fields."""
    models = {each["name"]: each.get("model") or each["name"] for each in setup["contestants"]}
    jobs = []
    for question, panels in setup["assignments"].items():
        for author, graders in panels.items():
            about = {"question": question, "author": author}
            jobs.append(about | {"kind": "essay", "model": models[author]})
            jobs += [about | {"kind": "review", "model": grader} for grader in graders]
    jobs += setup.get("other_jobs", [])
    jobs += [
        {"kind": "audit", "model": grader, "question": question, "author": author, "damage": damage}
        for damage in _DAMAGES_2
        for grader, answers in setup.get("audits", {}).items()
        for question, author in answers
    ]
    has_systems = all(each["name"] != each.get("model") for each in setup["contestants"])
    budget = setup.get("settings", {}).get("budget")
    return setup | {
        "jobs": jobs,
        "domains": [
            each | {"is_own": each.get("description") in _OWN_DOMAINS_2} for each in setup["domains"]
        ],
        "contestants": [each | _variant_2(each, has_systems) for each in setup["contestants"]],
        "rounds": [_round_2(each, budget) for each in setup.get("rounds", [])],
        "stop": _stop_2(setup["stopped"]) if setup.get("stopped") else None,
    }


def _variant_2(contestant: Data, has_systems: bool) -> Data:
    name, model = contestant["name"], contestant.get("model")
    if contestant.get("written_by"):
        parent, _, label = name.removesuffix(")").rpartition(" (")
        return {"parent": parent, "label": label}
    if has_systems and name.startswith(f"{model}+"):
        return {"parent": model, "label": name.removeprefix(f"{model}+")}
    return {}


def _round_2(stored: Data, budget: float | None) -> Data:
    """Of its endings, only that for the present budget still decides anything."""
    reason = stored["reason"]
    otherwise = "join" if reason.endswith(" joined.") else "ask"
    action = next((action for opening, action in _ACTIONS_2.items() if reason.startswith(opening)), otherwise)
    is_spent = reason.endswith(f"its budget of {dollars(budget, rough=True)} is spent.")
    return (
        stored
        | {"action": action, "wording": reason}
        | ({"ending": "budget", "budget": budget} if is_spent else {})
    )


def _stop_2(text: str) -> Data:
    for cause, sentence in CAUSES.items():
        before, _, after = sentence.partition("{}")
        if text.startswith(before):
            return {"cause": cause, "detail": text.removeprefix(before).removesuffix(after)}
    return {"cause": "faults", "detail": text}


def _call_2_to_3(call: Call) -> Call:
    """A second ask becomes the second step of its review."""
    if call.key.kind != "reask":
        return call
    return replace(call, key=replace(call.key, kind="audit" if call.key.damage else "review", step=1))


_EFFORT_FIELDS_3 = ("reasoning", "reasoning_effort", "thinking", "output_config")


def _sources_3(setup: Data) -> Data:
    """Of all the options of a run, only those that a resume or a gate needs are kept."""
    options = setup.get("options", {})
    sources = {flag: options[flag] for flag in ("app", "tools", "check") if flag in options}
    return {name: value for name, value in setup.items() if name != "options"} | {"sources": sources}


def _setup_3_to_4(setup: Data) -> Data:
    """The effort of a contestant that --effort made gets a field."""
    setup = _sources_3(setup)
    efforts = setup.get("settings", {}).get("efforts", ())
    return setup | {"contestants": [_contestant_3(stored, efforts) for stored in setup["contestants"]]}


def _contestant_3(stored: Data, efforts: Collection[str]) -> Data:
    effort = stored["name"].rpartition("+")[2]
    if not (
        stored.get("model") and stored.get("parent") and effort in efforts and effort != stored.get("label")
    ):
        return stored
    params = {name: value for name, value in stored["params"].items() if name not in _EFFORT_FIELDS_3}
    return stored | {"effort": effort, "params": params}


# The first leads from version 1 to version 2, and so on.
MIGRATIONS = [
    Migration(_setup_1_to_2, _call_1_to_2),
    Migration(_setup_2_to_3, _call_2_to_3),
    Migration(_setup_3_to_4, lambda call: call),
]


def current_setup(setup: Data) -> Data:
    for version in range(setup["format_version"], len(MIGRATIONS) + 1):
        setup = MIGRATIONS[version - 1].setup(setup) | {"format_version": version + 1}
    return setup


def current_call(call: Call) -> Call:
    for migration in MIGRATIONS:
        call = migration.call(call)
    return call
