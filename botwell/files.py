"""The files that ship with the tool, safe file names, and writes that never leave half a file."""

import os
import sys
import threading
import unicodedata
from collections.abc import Iterable
from pathlib import Path

_LONGEST_NAME_BYTES = 100


def builtin_folder() -> Path:
    """Returns the folder with domains/ and models.json: in the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent
    packaged = package / "builtin"
    return packaged if packaged.is_dir() else package.parent


def cache_folder() -> Path:
    import platformdirs  # Domains are listed before anything is installed.

    return Path(os.environ.get("BOTWELL_CACHE_DIR") or platformdirs.user_cache_dir("botwell")).expanduser()


def safe_name(text: str) -> str:
    """Returns a file name, valid on Windows too, that stays as close to the text as it can."""
    from pathvalidate import sanitize_filename  # Domains are listed before anything is installed.

    encoding = sys.getfilesystemencoding()
    name = unicodedata.normalize("NFC", text).encode(encoding, "replace").decode(encoding)
    name = name.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore").strip(" .")
    return sanitize_filename(name, "_", reserved_name_handler=lambda error: f"_{error.reserved_name}") or "_"


def distinct_names(texts: Iterable[str]) -> dict[str, str]:
    """Returns a safe name for each text. No two are alike, even where letter case does not count."""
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


def write_whole(path: Path, content: str | bytes, *, durable: bool = True) -> None:
    """Writes all of a file or none. One that can be made again need not be `durable` against a power cut."""
    draft = path.with_name(f".{os.getpid()}-{threading.get_native_id()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
