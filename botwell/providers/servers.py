"""Which address and key a model's calls use, and what its server says of its models and of that key."""

import ipaddress
import os
from collections.abc import Iterable
from itertools import starmap
from typing import Any
from urllib.parse import quote, urlsplit

from botwell.errors import BotwellError, InputError
from botwell.loose_json import count, dig, objects
from botwell.models.environment import looks_secret, query_fields
from botwell.models.vendors import moved_url, vendor_of
from botwell.providers.base import Provider, Traits
from botwell.providers.connections import NoReply, Server, most_calls_in_flight
from botwell.providers.faults import find_error
from botwell.providers.local import LocalProvider
from botwell.providers.remote import RemoteProvider
from botwell.record import IN_PROCESS, OPENROUTER, TOOLS, Model
from botwell.wording import grouped

OPENROUTER_KEY = "OPENROUTER_API_KEY"
_TRAITS = {
    # A slow model's first reply takes minutes, so its calls cannot start few and wait for successes to grow.
    OPENROUTER: Traits((16_000, 32_000), first_calls_at_once=256),
    IN_PROCESS: Traits((1_024, 4_096), 4),
    TOOLS: Traits(first_calls_at_once=256),
}
_SECONDS = 30
_MOST_BYTES = 32 * 2**20


def traits_of(model: Model) -> Traits:
    return _TRAITS.get(model.server) or Traits()


def openrouter_url() -> str:
    return (os.environ.get("OPENROUTER_BASE_URL") or "https://openrouter.ai/api/v1").strip().rstrip("/")


def address(model: Model) -> str:
    """Returns an address with no secret in it, since the variables in its query are not filled in."""
    if model.server == OPENROUTER:
        return openrouter_url()
    return (model.vendor and moved_url(model.vendor)) or model.server


def is_local(model: Model) -> bool:
    """Tells whether the model runs on this machine or its own network, where calls queue for one processor."""
    if model.is_code or model.server in _TRAITS:
        return model.server == IN_PROCESS
    if model.vendor and model.api_key_env:  # A local address is then a gateway to the vendor.
        return False
    host = urlsplit(address(model)).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost", ".internal", ".lan"))


def may_charge(model: Model) -> bool:
    """Tells whether calls may cost money. A local server that takes a key may be a proxy to a paid one."""
    fields = [*model.headers.items(), *query_fields(model.server)]
    is_free = is_local(model) or model.is_code
    return not is_free or model.api_key_env is not None or any(starmap(looks_secret, fields))


def server_for(model: Model, idle_connections: int = 1) -> Server:
    """Returns the model's server, with its key. Raises InputError where that is missing, or is another server's."""
    on_openrouter, openrouter_key = model.server == OPENROUTER, os.environ.get(OPENROUTER_KEY, "").strip()
    variable = model.api_key_env or (OPENROUTER_KEY if on_openrouter else None)
    if on_openrouter and variable == OPENROUTER_KEY and not openrouter_key:
        raise InputError(
            "No OpenRouter key is set. There are three ways forward:\n"
            f"  1. Get a key at https://openrouter.ai/keys, and set {OPENROUTER_KEY} in the environment or in .env.\n"
            "  2. Use a vendor's own key, such as OPENAI_API_KEY or ANTHROPIC_API_KEY, by naming each model as "
            "ID@vendor: --models gpt-6-luna@openai claude-haiku-5-5@anthropic ...\n"
            '  3. Add --local to run small models on this machine, with no key (after: pip install ".[local]").'
        )
    needed = vendor_of(model).headers if variable else {}
    headers = {name: value.format(key=f"${variable}") for name, value in needed.items()} | model.headers
    server = Server(address(model), variable, headers, idle_connections)
    if not on_openrouter and openrouter_key in server.variables.values():
        raise InputError(
            f"The OpenRouter key goes to OpenRouter alone, not to {server.base_url}. Give that server a "
            "key of its own or, if it is a proxy for OpenRouter, set OPENROUTER_BASE_URL."
        )
    return server


def connect(models: Iterable[Model]) -> dict[str, Provider]:
    """Maps each language model's name to its provider. It makes no call, and raises InputError for a missing key."""
    accounts = grouped((_account(model), model) for model in models if not model.is_code)
    idle_connections = max(1, most_calls_in_flight() // max(1, len(accounts)))
    providers: dict[str, Provider] = {}
    for account, its_models in accounts.items():
        provider = (
            LocalProvider()
            if account == IN_PROCESS
            else RemoteProvider(server_for(its_models[0], idle_connections))
        )
        providers |= {model.name: provider for model in its_models}
    return providers


def _account(model: Model) -> object:
    """Returns what must be alike for models to share one provider."""
    if model.server == IN_PROCESS:
        return IN_PROCESS
    return address(model), model.server, model.api_key_env, *model.headers.items()


def _get(server: Server, path: str) -> Any:
    """Returns the `data` that a server has at this path. Raises BotwellError, or InputError for a refused key."""
    try:
        response = server.call(path, seconds=_SECONDS, limit=_MOST_BYTES)
    except NoReply as fault:
        raise BotwellError(str(fault)) from None
    finally:
        server.close()
    data = response.json()
    if error := find_error(response, data):
        failure = error.as_failure(server)
        message = f"{server.base_url} answered {response.status}: {failure.message}"
        raise InputError(message) if failure.kind == "bad_key" else BotwellError(message)
    if not isinstance(data, dict):
        raise BotwellError(f"{server.base_url}{path} did not answer in JSON")
    return data.get("data")


def list_models(server: Server) -> list[dict[str, Any]]:
    return [entry for entry in objects(_get(server, "/models")) if isinstance(entry.get("id"), str)]


def list_endpoints(model_id: str) -> list[Any]:
    """Lists the hosts of a model on OpenRouter with their prices, or nothing where they cannot be had."""
    try:
        listed = _get(Server(openrouter_url()), f"/models/{quote(model_id, ':/~')}/endpoints")
    except BotwellError:
        return []
    return objects(dig(listed, "endpoints"))


def check_key(server: Server) -> int | None:
    """Returns today's free calls left, if known. Raises InputError for a key that cannot run models."""
    try:
        key = _get(server, "/key")
    except InputError:
        raise
    except BotwellError:  # A proxy need not offer this check.
        return None
    if dig(key, "is_management_key") is True:
        raise InputError("This is an OpenRouter management key, which cannot run models. Create an API key.")
    return count(dig(key, "free_model_daily_requests", "remaining"))
