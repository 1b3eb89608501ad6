"""A user's file as bytes or as text."""

from pathlib import Path

from botwell.errors import InputError

MEGABYTE = 1_000_000

# In order of trust: bytes that are valid UTF-8 are hardly ever anything else.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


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


def read_text(path: Path, limit: int = 20 * MEGABYTE) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file of at most `limit` bytes, with \\n line ends."""
    from charset_normalizer import from_bytes

    # The default threshold takes a short file with a few signs in it for noise.
    readings = from_bytes(
        read_bytes(path, limit), cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False
    )
    reading = min(readings, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if reading is None or "\0" in str(reading):
        raise InputError(f"{path} is not text, or its encoding is not recognised. Save it as UTF-8 text.")
    return str(reading).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
