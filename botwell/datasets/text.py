"""A user's file as bytes, text or JSON."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from botwell.errors import InputError

MEGABYTE = 1_000_000

_GZIP = b"\x1f\x8b"
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# Excel and Notepad save text in one of these, by the region.
_CODE_PAGES = (874, 932, 949, 1250, 1251, 1252, 1253, 1254, 1255, 1256)
_WINDOWS = (*(f"cp{page}" for page in _CODE_PAGES), "gbk", "big5")
# The group is half of a surrogate pair. A backslash and a whole pair are matched only to pass over them.
_JSON_ESCAPE = re.compile(r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts a place, such as a file's row, before the message of any InputError, or in place of its first word "it"."""
    try:
        yield
    except InputError as error:
        message = str(error)
        raise InputError(
            f"{place} {message[3:]}" if message.startswith("it ") else f"{place}: {message}"
        ) from None


def read_bytes(path: Path, limit: int) -> bytes:
    """Returns at most `limit` bytes. A gzip file is unpacked, and the limit is on what it holds."""
    try:
        with path.open("rb") as file:
            source = gzip.open(file) if file.peek().startswith(_GZIP) else file  # noqa: SIM115
            # A single read would reserve room for the whole limit.
            pieces = iter(lambda: source.read(MEGABYTE), b"")
            data = b"".join(islice(pieces, limit // MEGABYTE + 1))
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the name and the working folder.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is a damaged gzip file, or one cut short. Copy it again.") from None
    except OSError as error:
        cause = "it is a folder. Name a file in it" if path.is_dir() else error.strerror
        raise InputError(f"{path} cannot be read: {cause}.") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit / MEGABYTE:g} MB. Use a smaller file.")
    return data


def decode(data: bytes, path: Path) -> tuple[str, list[str]]:
    """Returns the text, and a sentence that names its encoding where that is not Unicode."""
    import chardet

    guess = chardet.detect(data, include_encodings=_UNICODE + _WINDOWS, max_bytes=len(data) + 1)
    encoding = guess["encoding"] or "utf-8"
    try:
        text = data.decode(encoding).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(f"{path} is not text, or its encoding is not recognised. Save it as UTF-8 text.")
    if encoding.lower().startswith(_UNICODE):
        return text, []
    # One stray byte makes UTF-8 pass for a code page, in which all its other letters are garbled.
    as_utf8 = data.decode("utf-8", "replace")
    if 0 < 2 * as_utf8.count("\ufffd") <= len(as_utf8) - len(as_utf8.encode("ascii", "ignore")):
        line = as_utf8.count("\n", 0, as_utf8.index("\ufffd")) + 1
        raise InputError(f"{path}, line {line}: a character is not UTF-8, as others are. Type it again.")
    sample = next((word for word in text.split() if not word.isascii()), "")
    return text, [f"Its encoding was taken to be {encoding}, which gives {sample[:20]!r}."]


def read_text(path: Path, limit: int = 20 * MEGABYTE) -> str:
    """Returns the text of a file of at most `limit` bytes, with \\n line ends."""
    return decode(read_bytes(path, limit), path)[0]


def whole_characters(text: str) -> str:
    """Joins surrogate pairs, as in an emoji that was pasted from JSON, since no UTF-8 file can hold them."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def load_json(text: str, **hooks: Any) -> Any:
    """Parses JSON, and replaces each half of a surrogate pair, which could be neither hashed nor saved."""
    mended = _JSON_ESCAPE.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], text)
    return json.loads(mended, strict=False, **hooks)


def parse_json(text: str, path: Path, first_line: int = 1, **hooks: Any) -> Any:
    """Returns the value of JSON that starts at `first_line` of a file."""
    try:
        return load_json(text, **hooks)
    except json.JSONDecodeError as error:
        place = f"{path}, line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{place}: this is not valid JSON ({error.msg}). Correct it there.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path} has JSON nested too deeply, or a number too long, to be read.") from None
