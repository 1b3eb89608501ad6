"""Where servers and their keys are: .env in the working folder, and checks that keep keys out of files."""

import io
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from botwell.inputs.text import read_text

_FILE = Path(".env")


def check_base_url(url: str) -> str:
    """Never repeats the address, which may hold a password."""
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write the whole address, such as http://localhost:11434/v1")
    if parts.username or parts.query:
        raise ValueError(
            "an address is saved with the run, so keep keys out of it; name their variable instead"
        )
    return parts.geturl().rstrip("/").removesuffix("/chat/completions")


def check_variable(name: str) -> str:
    """Never repeats the text, which may be a key."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or re.search(r"(?=\w*[a-z])\w*\d\w{20,}", name):
        raise ValueError("give the name of an environment variable, such as MY_API_KEY, not the key itself")
    return name


def load_env_file() -> None:
    """What the environment already sets stands."""
    if not _FILE.is_file():  # a virtual environment is often called .env
        return
    from dotenv import dotenv_values

    for name, value in dotenv_values(stream=io.StringIO(read_text(_FILE))).items():
        # Names have no case on Windows, so a file written there may use any.
        for spelling in (name, name.upper()):
            if value and not os.environ.get(spelling):
                os.environ[spelling] = value
