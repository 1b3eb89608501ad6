"""The record's types to and from JSON."""

from dataclasses import asdict, replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from botwell.errors import InputError
from botwell.record import FORMAT_VERSION, Call, Job, Message, Question, Run, Setup, Tool
from botwell.record.migrations import current_calls, current_setup

CALL = TypeAdapter(Call)
_SETUP = TypeAdapter(Setup)
_JOBS = TypeAdapter(list[Job])
# The turns of a log repeat their history and tools, so those are stored once, and questions refer to them by index.
_SHARED: dict[str, TypeAdapter[Any]] = {
    "messages": TypeAdapter(list[Message]),
    "tools": TypeAdapter(list[Tool]),
}
DAMAGE = (ValueError, LookupError, TypeError, AttributeError)  # what reading a damaged file can raise
_NO_FIELDS = ("views", "stamp", "shared")  # keys of run.json that are no fields of the setup


def call_json(call: Call) -> bytes:
    # Defaults are left out, so changing one needs a new format version.
    return CALL.dump_json(call, exclude_defaults=True)


def setup_data(setup: Setup) -> dict[str, Any]:
    bare = setup.with_questions(lambda q: replace(q, messages=(), tools=()) if _shares(q) else q)
    data: dict[str, Any] = _SETUP.dump_python(bare, mode="json", exclude={"jobs", "rounds"})
    places: dict[str, dict[object, int]] = {name: {} for name in _SHARED}
    for question, stored in zip(setup.questions, _stored_questions(data), strict=True):
        if _shares(question):
            for name, place in places.items():
                stored[name] = [place.setdefault(part, len(place)) for part in getattr(question, name)]
    return data | {
        "shared": {
            name: _SHARED[name].dump_python(list(place), mode="json") for name, place in places.items()
        },
        "rounds": rounds_data(setup),
        "jobs": _JOBS.dump_python(list(setup.jobs), exclude_defaults=True),
    }


def _shares(question: Question) -> bool:
    return bool(question.cluster or question.tools)


def _stored_questions(setup: dict[str, Any]) -> list[dict[str, Any]]:
    domains = setup["domains"]
    return [
        question
        for domain in domains
        for question in (*domain["questions"], *domain.get("spare_questions", ()))
    ]


def rounds_data(setup: Setup) -> list[dict[str, Any]]:
    return [{"reason": decided.reason(len(setup.contestants)), **asdict(decided)} for decided in setup.rounds]


def run_data(run: Run) -> dict[str, Any]:
    return {
        "setup": setup_data(run.setup),
        "calls": [CALL.dump_python(call, mode="json", exclude_defaults=True) for call in run.calls],
    }


def read_setup(data: Any, place: object) -> Setup:
    try:
        check_version(data, place)
        fields = {name: value for name, value in current_setup(data).items() if name not in _NO_FIELDS}
        for stored_round in fields["rounds"]:
            stored_round.pop("reason", None)  # It is written for people, and made anew each time.
        for name, stored in data.get("shared", {}).items():
            shared = _SHARED[name].validate_python(stored, extra="forbid")
            for question in _stored_questions(fields):
                question[name] = [
                    shared[part] if isinstance(part, int) else part for part in question.get(name, ())
                ]
        return _SETUP.validate_python(fields, extra="forbid")
    except InputError:
        raise
    except DAMAGE as error:
        refuse_newer(error, place)
        raise InputError(f"{place} is damaged: its settings cannot be read. Restore it.") from error


def read_calls(stored: dict[str, Any]) -> list[Call]:
    """Reads a stored call of any format. One of format 3 may become two."""
    return [CALL.validate_python(call, extra="forbid") for call in current_calls(stored)]


def read_run(data: Any, place: object) -> Run:
    try:
        setup, calls = data["setup"], [call for stored in data["calls"] for call in read_calls(stored)]
    except DAMAGE as error:
        refuse_newer(error, place)
        raise InputError(f"{place} holds no whole record. Give the run's full_results.json.") from error
    return Run(read_setup(setup, place), tuple(calls))


def refuse_newer(error: Exception, place: object) -> None:
    """Refuses a field or a word that we do not know. It would be lost at the next save, with what was paid for it."""
    unknown = ("unexpected_keyword_argument", "literal_error")
    faults = error.errors() if isinstance(error, ValidationError) else []
    if faults and all(fault["type"] in unknown or "assessment" in fault["loc"] for fault in faults):
        field = "assessment" if "assessment" in faults[0]["loc"] else faults[0]["loc"][-1]
        raise InputError(
            f"{place} has a newer format, in its field {field!r}. Upgrade botwell to open it."
        ) from None


def check_version(data: dict[str, Any], place: object) -> None:
    version = data.get("format_version")
    if not isinstance(version, int) or not 1 <= version <= FORMAT_VERSION:
        raise InputError(
            f"{place} has format version {version}, and this botwell reads up to {FORMAT_VERSION}. "
            "Upgrade botwell to open it."
        )
