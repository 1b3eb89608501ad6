"""Safe file names, and writes that never leave half a file."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable
from pathlib import Path

_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)
_LONGEST_NAME_BYTES = 100


def safe_name(text: str) -> str:
    """A file name, valid on Windows too, that stays as close to the text as it can."""
    encoding = sys.getfilesystemencoding()
    name = unicodedata.normalize("NFC", text).encode(encoding, "replace").decode(encoding)
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f\x7f]', "_", name)
    name = name.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore").strip(" .") or "_"
    return f"_{name}" if _RESERVED_ON_WINDOWS.match(name) else name


def distinct_names(texts: Iterable[str]) -> dict[str, str]:
    """A safe name for each text. No two are alike, even where letter case does not count."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for text in texts:
        name, copy = safe_name(text), 1
        while name.casefold() in taken:
            copy += 1
            name = f"{safe_name(text)}-{copy}"
        taken.add(name.casefold())
        names[text] = name
    return names


def write_whole(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
