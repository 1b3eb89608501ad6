"""The record's types to and from JSON."""

from typing import Any

from pydantic import TypeAdapter

from botwell.errors import InputError
from botwell.record import FORMAT_VERSION, Call, Run, Setup

CALL = TypeAdapter(Call)
SETUP = TypeAdapter(Setup)
RUN = TypeAdapter(Run)


def call_json(call: Call) -> bytes:
    # Defaults are left out, so changing one needs a new format version.
    return CALL.dump_json(call, exclude_defaults=True)


def run_data(run: Run) -> dict[str, Any]:
    return {
        "setup": SETUP.dump_python(run.setup, mode="json"),
        "calls": [CALL.dump_python(call, mode="json", exclude_defaults=True) for call in run.calls],
    }


def check_version(data: dict[str, Any], place: object) -> None:
    version = data.get("format_version")
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise InputError(
            f"{place} has format version {version}, and this botwell reads up to {FORMAT_VERSION}. "
            "Upgrade botwell to open it."
        )
