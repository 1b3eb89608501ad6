"""The record's types to and from JSON."""

from dataclasses import asdict, replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from botwell.errors import InputError
from botwell.record import FORMAT_VERSION, Call, Job, Message, Question, Run, Setup, Tool
from botwell.record.migrations import current_call, current_setup

CALL = TypeAdapter(Call)
_SETUP = TypeAdapter(Setup)
_JOBS = TypeAdapter(list[Job])
# The turns of a log repeat their history and tools, so those are stored once, and such a question holds their places.
_SHARED: dict[str, TypeAdapter[Any]] = {
    "messages": TypeAdapter(list[Message]),
    "tools": TypeAdapter(list[Tool]),
}
_QUESTIONS = ("questions", "spare_questions")
# Keys of a stored setup that are no fields of it: the folder's own, and those that `setup_data` derives.
_NO_FIELDS = ("views", "stamp", "authors", "assignments", "audits", "other_jobs", "stopped", "shared")


def call_json(call: Call) -> bytes:
    # Defaults are left out, so changing one needs a new format version.
    return CALL.dump_json(call, exclude_defaults=True)


def setup_data(setup: Setup) -> dict[str, Any]:
    """With the keys that programs written for earlier formats read."""
    others = [job for job in setup.jobs if job.kind not in ("essay", "review", "audit")]
    bare = setup.with_questions(lambda q: replace(q, messages=(), tools=()) if _shares(q) else q)
    data: dict[str, Any] = _SETUP.dump_python(bare, mode="json", exclude={"jobs", "rounds"})
    places: dict[str, dict[object, int]] = {name: {} for name in _SHARED}
    questions = (question for question in setup.questions)
    for question, stored in zip(questions, _stored_questions(data), strict=True):
        if _shares(question):
            for name, place in places.items():
                stored[name] = [place.setdefault(each, len(place)) for each in getattr(question, name)]
    return data | {
        "shared": {
            name: _SHARED[name].dump_python(list(place), mode="json") for name, place in places.items()
        },
        "rounds": rounds_data(setup),
        "jobs": _JOBS.dump_python(list(setup.jobs), exclude_defaults=True),
        "authors": setup.authors,
        "assignments": setup.assignments,
        "audits": setup.audits,
        "other_jobs": _JOBS.dump_python(others),
        "stopped": str(setup.stop) if setup.stop else None,
    }


def _shares(question: Question) -> bool:
    return bool(question.cluster or question.tools)


def _stored_questions(setup: dict[str, Any]) -> list[dict[str, Any]]:
    return [question for domain in setup["domains"] for key in _QUESTIONS for question in domain.get(key, ())]


def rounds_data(setup: Setup) -> list[dict[str, Any]]:
    return [{"reason": each.reason(len(setup.contestants)), **asdict(each)} for each in setup.rounds]


def run_data(run: Run) -> dict[str, Any]:
    return {
        "setup": setup_data(run.setup),
        "calls": [CALL.dump_python(call, mode="json", exclude_defaults=True) for call in run.calls],
    }


def read_setup(data: Any, place: object) -> Setup:
    try:
        check_version(data, place)
        fields = {name: value for name, value in current_setup(data).items() if name not in _NO_FIELDS}
        fields["rounds"] = [{k: v for k, v in each.items() if k != "reason"} for each in fields["rounds"]]
        for name, stored in data.get("shared", {}).items():
            shared = _SHARED[name].validate_python(stored, extra="forbid")
            for question in _stored_questions(fields):
                question[name] = [
                    shared[each] if isinstance(each, int) else each for each in question.get(name, ())
                ]
        return _SETUP.validate_python(fields, extra="forbid")
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        refuse_newer(error, place)
        raise InputError(f"{place} is damaged: its settings cannot be read. Restore it.") from error


def read_run(data: Any, place: object) -> Run:
    try:
        setup, calls = data["setup"], [CALL.validate_python(call, extra="forbid") for call in data["calls"]]
    except (ValueError, LookupError, TypeError) as error:
        refuse_newer(error, place)
        raise InputError(f"{place} holds no whole record. Give the run's full_results.json.") from error
    return Run(read_setup(setup, place), tuple(map(current_call, calls)))


def refuse_newer(error: Exception, place: object) -> None:
    """A field or a word that we do not know would be lost at the next save, with whatever was paid for it."""
    unknown = ("unexpected_keyword_argument", "literal_error")
    if isinstance(error, ValidationError) and all(fault["type"] in unknown for fault in error.errors()):
        field = error.errors()[0]["loc"][-1]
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
