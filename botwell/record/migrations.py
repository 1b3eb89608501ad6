"""Brings what earlier releases stored up to today's format. Stored files are never rewritten to open them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from botwell.record import ANSWER_FORM_PARAMS, Call, FailureKind, Phase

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


# The first leads from version 1 to version 2, and so on.
MIGRATIONS = [Migration(_setup_1_to_2, _call_1_to_2)]


def current_setup(setup: Data) -> Data:
    for version in range(setup["format_version"], len(MIGRATIONS) + 1):
        setup = MIGRATIONS[version - 1].setup(setup) | {"format_version": version + 1}
    return setup


def current_call(call: Call) -> Call:
    for migration in MIGRATIONS:
        call = migration.call(call)
    return call
