"""What servers say about their models and about the user's key."""

from typing import Any

from botwell.errors import BotwellError, InputError
from botwell.loose_json import count, dig
from botwell.providers.connections import Server
from botwell.providers.faults import classify
from botwell.providers.http import NoReply
from botwell.providers.server_error import find_error

_SECONDS = 30
_MOST_BYTES = 32 * 2**20


def _get(server: Server, path: str) -> Any:
    try:
        response = server.call(path, seconds=_SECONDS, limit=_MOST_BYTES)
    except NoReply as fault:
        raise BotwellError(str(fault)) from None
    finally:
        server.close()
    data = response.json()
    if error := find_error(response, data):
        failure = classify(error, server)
        message = f"{server.base_url} answered {response.status}: {failure.message}"
        raise InputError(message) if failure.kind == "bad_key" else BotwellError(message)
    if not isinstance(data, dict):
        raise BotwellError(f"{server.base_url}{path} did not answer in JSON")
    return data.get("data")


def list_models(server: Server) -> list[dict[str, Any]]:
    listed = _get(server, "/models")  # Ollama gives null when it has none
    return (
        [entry for entry in listed if isinstance(dig(entry, "id"), str)] if isinstance(listed, list) else []
    )


def check_key(server: Server) -> int | None:
    """Today's free calls left, if known. Raises InputError for a key that cannot run models."""
    try:
        key = _get(server, "/key")
    except InputError:
        raise
    except BotwellError:  # a proxy need not offer this check
        return None
    if dig(key, "is_management_key") is True:
        raise InputError("This is an OpenRouter management key, which cannot run models. Create an API key.")
    return count(dig(key, "free_model_daily_requests", "remaining"))
