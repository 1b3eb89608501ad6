"""Brings what earlier releases stored up to today's format. Stored files are never rewritten to open them."""

from collections.abc import Collection
from typing import Any

from botwell.loose_json import dig
from botwell.record import (
    ANSWER_FORM_PARAMS,
    APP,
    CHECKS_MODEL,
    FailureKind,
    Message,
    Phase,
    ToolCall,
    answer_hash,
    role_for,
)
from botwell.record.rounds import CAUSES
from botwell.wording import counted, dollars

Data = dict[str, Any]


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


def _call_1_to_2(call: Data) -> Data:
    """A call states its phase, an answer its contestant, and a failure whether it was the model's own doing."""
    key, error = call["key"], call.get("error")
    if "phase" in call or key.get("damage") or key["kind"] not in _PHASES_1:
        return call
    for opening, kind in _REJECTIONS_1.items():
        if error and error["kind"] == "rejected" and error["message"].startswith(opening):
            call = call | {"error": error | {"kind": kind}}
    return call | {
        "key": key | {"author": key.get("author") or key["model"]},
        "phase": _PHASES_1[key["kind"]],
    }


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
    models = {stored["name"]: stored.get("model") or stored["name"] for stored in setup["contestants"]}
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
    has_systems = all(stored["name"] != stored.get("model") for stored in setup["contestants"])
    budget = setup.get("settings", {}).get("budget")
    return setup | {
        "jobs": jobs,
        "domains": [
            domain | {"is_own": domain.get("description") in _OWN_DOMAINS_2} for domain in setup["domains"]
        ],
        "contestants": [stored | _variant_2(stored, has_systems) for stored in setup["contestants"]],
        "rounds": [_round_2(stored, budget) for stored in setup.get("rounds", [])],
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
    """A round gets its action. Of its endings, only a spent budget still decides anything."""
    reason = stored["reason"]
    otherwise = "join" if reason.endswith(" joined.") else "ask"
    action = next((action for opening, action in _ACTIONS_2.items() if reason.startswith(opening)), otherwise)
    is_spent = reason.endswith(f"its budget of {dollars(budget, rough=True)} is spent.")
    ending = {"ending": "budget", "budget": budget} if is_spent else {}
    return stored | {"action": action, "wording": reason} | ending


def _stop_2(text: str) -> Data:
    for cause, sentence in CAUSES.items():
        before, _, after = sentence.partition("{}")
        if text.startswith(before):
            return {"cause": cause, "detail": text.removeprefix(before).removesuffix(after)}
    return {"cause": "faults", "detail": text}


def _call_2_to_3(call: Data) -> Data:
    """A second ask becomes the second step of its review."""
    key = call["key"]
    if key["kind"] != "reask":
        return call
    return call | {"key": key | {"kind": "audit" if key.get("damage") else "review", "step": 1}}


_EFFORT_FIELDS_3 = ("reasoning", "reasoning_effort", "thinking", "output_config")


_SOURCES_3 = (
    "app",
    "tools",
    "check",
    "prompts",
    "template",
    "system",
    "rubric",
    "models_file",
    "turns",
    "attach",
)


def _sources_3(setup: Data) -> Data:
    """Of all the options of a run, only those that a resume or a gate needs are kept."""
    options = setup.get("options", {})
    sources = {flag: options[flag] for flag in _SOURCES_3 if flag in options}
    # Formats 1 and 2, a run from Python and a gate may have had these files without recording them.
    if any(stored.get("label") and not stored.get("written_by") for stored in setup["contestants"]):
        sources.setdefault("system", [])
    if options:  # Its models were named, so a contestant's own system prompt came from the models file.
        prompted = (
            c for c in setup["contestants"] if c.get("model") and c.get("system") and not c.get("label")
        )
        if names := [c.get("parent") or c["name"] for c in prompted]:
            sources["entries"] = names
    for option in ("template", "rubric"):
        if any(f"--{option}" in command or f"{option}=" in command for command in setup.get("commands", ())):
            sources.setdefault(option, [])
    return {name: value for name, value in setup.items() if name != "options"} | {"sources": sources}


def _setup_3_to_4(setup: Data) -> Data:
    """A contestant's effort and the contestants' role get fields, and jobs lose those that only keys have."""
    setup = _without(_sources_3(setup), ("authors", "assignments", "audits", "other_jobs", "stopped"))
    settings = _without(setup.get("settings", {}), ["settles_disputes"])
    if _asks_zero_retention_3(setup):
        settings["privacy"] = "zero-retention"
    # Before format 3, contestants were not told the task.
    settings["role"] = role_for(settings.get("task")) if settings.pop("briefs", False) else ""
    return setup | {
        "settings": settings,
        "domains": [_without(domain, ["unsent_columns"]) for domain in setup["domains"]],
        "contestants": [
            _contestant_3(stored, settings.get("efforts", ())) for stored in setup["contestants"]
        ],
        "jobs": _jobs_3(setup["jobs"]),
        "rounds": [_round_3(stored) for stored in setup["rounds"]],
    }


def _round_3(stored: Data) -> Data:
    """The reviews that settled disputes stay, as ordinary ones."""
    if stored["action"] == "settle":
        wording = f"A further grader reviews {counted(len(stored['arbitrations']), 'disputed answer')}."
        stored = stored | {"action": "replace_graders", "wording": wording}
    return _without(stored, ["arbitrations"]) | {"owed": _jobs_3(stored.get("owed", []))}


def _asks_zero_retention_3(setup: Data) -> bool:
    """Tells whether every model that answers asks for it, which was the only way to ask it for a run."""
    answering = {contestant.get("model") for contestant in setup["contestants"]}
    models = (model for model in setup["models"] if model["name"] in answering and model.get("server") != APP)
    return {dig(model, "params", "provider", "zdr") is True for model in models} == {True}


def _jobs_3(jobs: list[Data]) -> list[Data]:
    return [_without(job, ("essay", "step")) for job in jobs]


def _without(data: Data, names: Collection[str]) -> Data:
    return {name: value for name, value in data.items() if name not in names}


def _contestant_3(stored: Data, efforts: Collection[str]) -> Data:
    effort = stored["name"].rpartition("+")[2]
    if not (
        stored.get("model") and stored.get("parent") and effort in efforts and effort != stored.get("label")
    ):
        return stored
    return stored | {"effort": effort, "params": _without(stored["params"], _EFFORT_FIELDS_3)}


_ASSESSED_3 = frozenset(
    {"unread", "continues", "letter", "points", "cites", "blinded", "tool_fault", "passed"}
)
_ENDINGS_3 = {"The server's context was full": "context_full", "The server ended replies": "repetition"}
_PROMPT_LOST_3 = "The server counted "


def _call_3_to_4(call: Data) -> list[Data]:
    """What was made of a reply becomes its assessment, and the result of its check a call of its own."""
    for note in call.get("notes", ()):
        call = call | _meaning_3(note, call)
    if _ASSESSED_3.isdisjoint(call):
        return [call]
    reply = _without(call, _ASSESSED_3) | {"assessment": None if "error" in call else _assessment_3(call)}
    return [reply, _check_3(call)] if "passed" in call and "tool_fault" not in call else [reply]


def _meaning_3(note: str, call: Data) -> Data:
    """Returns the fields that now say what a note did."""
    if note.startswith(_PROMPT_LOST_3):
        others = [other for other in call["notes"] if other != note]
        return {"error": {"kind": "prompt_lost", "message": f"t{note[1:]}", "final": True}, "notes": others}
    endings = (
        {"finish_reason": ending} for opening, ending in _ENDINGS_3.items() if note.startswith(opening)
    )
    return next(endings, {})


def _assessment_3(call: Data) -> str | Data | None:
    if state := next((name for name in ("unread", "continues") if call.get(name)), None):
        return state
    if "letter" in call:
        return {"letter": call["letter"], "points": call["points"]}
    if "cites" in call:
        return {"questions": call["cites"]}
    if "blinded" in call:
        # An empty copy stood for the reply's own text, and a space for an empty copy.
        blinded = {"": None, " ": ""}.get(call["blinded"], call["blinded"])
        return {"blinded": blinded, "tool_fault": call.get("tool_fault", "")}
    return None


def _check_3(answer: Data) -> Data:
    calls = tuple(ToolCall(**call) for call in answer.get("tool_calls", ()))
    checked = answer_hash(Message("assistant", answer.get("text") or "", calls).text)
    return {
        "key": answer["key"] | {"kind": "check", "model": CHECKS_MODEL.name, "essay": checked, "step": 0},
        "number": -1 - answer.get("number", 0),  # No later call of the run takes a negative number.
        "supplied": True,
        "assessment": {"passed": answer["passed"]},
    }


def current_setup(setup: Data) -> Data:
    for migrate in (_setup_1_to_2, _setup_2_to_3, _setup_3_to_4)[setup["format_version"] - 1 :]:
        setup = migrate(setup) | {"format_version": setup["format_version"] + 1}
    return setup


def current_calls(call: Data) -> list[Data]:
    """A resumed journal holds lines of several formats, so each migration leaves a newer line as it is."""
    return _call_3_to_4(_call_2_to_3(_call_1_to_2(call)))
