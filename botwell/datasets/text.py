"""A user's file as bytes, text or JSON."""

import gzip
import io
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
# What Excel and Notepad save in each region.
_CODE_PAGES = (874, 932, 949, 1250, 1251, 1252, 1253, 1254, 1255, 1256)
_WINDOWS = (*(f"cp{page}" for page in _CODE_PAGES), "gbk", "big5")
_ESCAPE = re.compile(r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts a place, such as a file's row, before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_bytes(path: Path, limit: int) -> bytes:
    """A gzip file is unpacked, and the limit is on what it holds."""
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file in it.")
        with path.open("rb") as file:
            data = read_past(file, limit)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the name and the working folder.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if data.startswith(_GZIP) and len(data) <= limit:
        try:
            data = read_past(gzip.GzipFile(fileobj=io.BytesIO(data)), limit)
        except (OSError, EOFError, zlib.error):
            raise InputError(f"{path} is a damaged gzip file, or one cut short. Copy it again.") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit / MEGABYTE:g} MB. Use a smaller file.")
    return data


def read_past(file: io.BufferedIOBase, limit: int) -> bytes:
    """Reads all of it, or just over `limit` bytes, in pieces, since one read would reserve room for the limit."""
    pieces = iter(lambda: file.read(MEGABYTE), b"")
    return b"".join(islice(pieces, limit // MEGABYTE + 1))


def decode(data: bytes, path: Path) -> tuple[str, tuple[str, ...]]:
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
        return text, ()
    _refuse_damaged_utf8(data, path)
    sample = re.search(r"[^\0-\x7f].{0,19}", text)
    return text, (f"Its encoding was taken to be {encoding}, which gives {sample and sample[0]!r}.",)


def _refuse_damaged_utf8(data: bytes, path: Path) -> None:
    """One stray byte makes UTF-8 pass for a code page, in which all its other letters are garbled."""
    text = data.decode("utf-8", "replace")
    if 0 < 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise InputError(f"{path}, line {line}: a character is not UTF-8, as others are. Type it again.")


def read_text(path: Path, limit: int = 20 * MEGABYTE) -> str:
    """Returns the text of a file of at most `limit` bytes, with \\n line ends."""
    return decode(read_bytes(path, limit), path)[0]


def whole_characters(text: str) -> str:
    """Text pasted from JSON spells an emoji as two surrogates, which no UTF-8 file can hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def parse_json(text: str, path: Path, *, first_line: int = 1, number: type[str] | None = None) -> Any:
    """Returns the value of JSON that starts at `first_line` of a file."""
    # JSON can spell half of a surrogate pair, which could be neither hashed nor saved.
    text = _ESCAPE.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], text)
    try:
        return json.loads(text, strict=False, parse_int=number, parse_float=number)
    except json.JSONDecodeError as error:
        place = f"{path}, line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{place}: this is not valid JSON ({error.msg}). Correct it there.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path} has JSON nested too deeply, or a number too long, to be read.") from None
