"""A user's file as bytes, text or JSON."""

import json
import math
import re
from pathlib import Path
from typing import Any

from botwell.errors import InputError

MEGABYTE = 1_000_000

# In order of trust: bytes that are valid UTF-8 are hardly ever anything else.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ESCAPE = re.compile(r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)")


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file in it.")
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the name and the working folder.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit / MEGABYTE:g} MB. Use a smaller file.")
    return data


def decode(data: bytes, path: Path) -> tuple[str, tuple[str, ...]]:
    """The text, and a sentence that names its encoding where that is not Unicode."""
    from charset_normalizer import from_bytes

    # Any finite threshold takes some short files with a few signs in them for noise.
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    reading = min(readings, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if reading is None or "\0" in str(reading):
        raise InputError(f"{path} is not text, or its encoding is not recognised. Save it as UTF-8 text.")
    text = str(reading).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return text, () if reading.encoding.startswith("utf") else (
        f"Its encoding was taken for {reading.encoding}.",
    )


def read_text(path: Path, limit: int = 20 * MEGABYTE) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file of at most `limit` bytes, with \\n line ends."""
    return decode(read_bytes(path, limit), path)[0]


def whole_characters(text: str) -> str:
    """Text pasted from JSON spells an emoji as two surrogates, which no UTF-8 file can hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def parse_json(text: str, path: Path, *, first_line: int = 1, number: type[str] | None = None) -> Any:
    """The value of JSON that starts at `first_line` of a file."""
    # JSON can spell half of a surrogate pair, which could be neither hashed nor saved.
    text = _ESCAPE.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], text)
    try:
        return json.loads(text, strict=False, parse_int=number, parse_float=number)
    except json.JSONDecodeError as error:
        place = f"{path}, line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{place}: this is not valid JSON ({error.msg}). Mend the file there.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path} has JSON nested too deeply, or a number too long, to be read.") from None
