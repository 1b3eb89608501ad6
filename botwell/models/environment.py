"""Where servers and their keys are: .env in the working folder, and checks that keep keys out of files."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

from botwell.datasets.text import read_text

_FILE = Path(".env")
_SECRET_NAME = re.compile(
    r"(key|token|secret|password|auth|authorization|cookie|sig|signature|credentials?)\b", re.IGNORECASE
)
_SECRET_VALUE = re.compile(r"\bsk-[\w-]{8}|(?=[A-Za-z]*\d)[A-Za-z0-9]{28}")
_FRAMING_HEADERS = ("content-length", "content-type", "transfer-encoding")


def check_base_url(url: str) -> str:
    """Returns the address in its standard form. An error never repeats it, since it may hold a password."""
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write the whole address, such as http://localhost:11434/v1")
    if parts.username or parts.password:
        raise ValueError(
            "an address is saved with the run, so keep keys out of it; name their variable instead"
        )
    for name, value in query_fields(url):
        _check_value("the address's query", name, value)
    path = re.sub(r"/(chat/completions|responses|messages)$", "", parts.path.rstrip("/"))
    return parts._replace(path=path, fragment="").geturl()


def query_fields(url: str) -> list[tuple[str, str]]:
    """Returns the names and values of an address's query, as they are written."""
    fields = (field.partition("=") for field in urlsplit(url.strip()).query.split("&") if field)
    return [(name, value) if equals else ("", name) for name, equals, value in fields]


def check_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Checks headers, whose values may name environment variables. An error never repeats a value."""
    for name, value in headers.items():
        if not re.fullmatch(r"[\w-]+", name, re.ASCII):
            raise ValueError("a header's name has only letters, digits and dashes, such as X-Team")
        if name.casefold() in _FRAMING_HEADERS:
            raise ValueError(f"botwell must set '{name}' itself; remove it")
        _check_value(f"the header '{name}'", name, value)
    return {name: value.strip() for name, value in headers.items()}


def looks_secret(name: str, value: str) -> bool:
    """Returns whether a header or a field of a query seems to carry a key."""
    return bool(_SECRET_NAME.search(name) or _SECRET_VALUE.search(value))


def _check_value(place: str, name: str, value: str) -> None:
    template = Template(value)
    if not (value.isascii() and value.isprintable()):
        raise ValueError(f"{place} can hold only ASCII, on one line")
    variables = template.get_identifiers()
    literal = template.safe_substitute(dict.fromkeys(variables, " "))
    if looks_secret("" if variables else name, literal):
        raise ValueError(
            f"{place} seems to hold a key, and is saved with the run; "
            "put the key in an environment variable, and write $MY_API_KEY in its place"
        )
    if not template.is_valid():
        raise ValueError(f"in {place}, write $NAME for an environment variable, and $$ for a dollar sign")
    for variable in variables:
        check_variable(variable)


def check_variable(name: str) -> str:
    """Checks a variable's name. An error never repeats the text, which may be a key."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or re.search(r"(?=\w*[a-z])\w*\d\w{20,}", name):
        raise ValueError("give the name of an environment variable, such as MY_API_KEY, not the key itself")
    return name


def load_env_file() -> None:
    """Loads .env from the working folder. What the environment already sets stands."""
    if not _FILE.is_file():  # A virtual environment is often called .env too.
        return
    from dotenv import dotenv_values

    for name, value in dotenv_values(stream=io.StringIO(read_text(_FILE))).items():
        # Names have no case on Windows, so a file written there may use any.
        for spelling in (name, name.upper()):
            if value and not os.environ.get(spelling):
                os.environ[spelling] = value
