"""The record's types to and from JSON."""

from typing import Any

from pydantic import TypeAdapter

from botwell.errors import InputError
from botwell.record import FORMAT_VERSION, Call, Run, Setup
from botwell.record.migrations import current_call, current_setup

CALL = TypeAdapter(Call)
_SETUP = TypeAdapter(Setup)


def call_json(call: Call) -> bytes:
    # Defaults are left out, so changing one needs a new format version.
    return CALL.dump_json(call, exclude_defaults=True)


def setup_data(setup: Setup) -> dict[str, Any]:
    # Programs written for version 1 read `authors`.
    return {**_SETUP.dump_python(setup, mode="json"), "authors": list(setup.authors)}


def run_data(run: Run) -> dict[str, Any]:
    return {
        "setup": setup_data(run.setup),
        "calls": [CALL.dump_python(call, mode="json", exclude_defaults=True) for call in run.calls],
    }


def read_setup(data: Any, place: object) -> Setup:
    try:
        check_version(data, place)
        return _SETUP.validate_python(current_setup(data))
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{place} is damaged: its settings cannot be read. Restore it.") from error


def read_run(data: Any, place: object) -> Run:
    try:
        setup, calls = data["setup"], [current_call(CALL.validate_python(call)) for call in data["calls"]]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{place} holds no whole record. Give the run's full_results.json.") from error
    return Run(read_setup(setup, place), tuple(calls))


def check_version(data: dict[str, Any], place: object) -> None:
    version = data.get("format_version")
    if not isinstance(version, int) or not 1 <= version <= FORMAT_VERSION:
        raise InputError(
            f"{place} has format version {version}, and this botwell reads up to {FORMAT_VERSION}. "
            "Upgrade botwell to open it."
        )
