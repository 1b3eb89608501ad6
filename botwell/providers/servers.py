"""Which address and key a model's calls use, and what its server says of its models and of that key."""

import importlib.util
import ipaddress
import os
from collections.abc import Iterable
from dataclasses import replace
from itertools import starmap
from typing import Any
from urllib.parse import quote, urlsplit

from botwell.errors import BotwellError, InputError
from botwell.loose_json import count, dig
from botwell.models.environment import looks_secret, query_fields
from botwell.models.vendors import VENDORS, headers_for, key_variable, moved_url
from botwell.providers.base import Provider, Traits
from botwell.providers.connections import NoReply, Server, most_calls_in_flight, read_variable
from botwell.providers.faults import classify, find_error
from botwell.providers.local import LocalProvider
from botwell.providers.remote import RemoteProvider
from botwell.record import APP, CHECKS, IN_PROCESS, OPENROUTER, TOOLS, Model

OPENROUTER_KEY = "OPENROUTER_API_KEY"
_CODE = Traits(is_cached=False, is_probed=False, can_grade=False, is_verified=False)
_TRAITS = {
    # A slow model's first reply takes minutes, so its calls cannot start few and wait for successes to grow.
    OPENROUTER: Traits((16_000, 32_000), first_calls_at_once=256),
    IN_PROCESS: Traits((1_024, 4_096), 4, most_calls_at_once=1, is_probed=False),
    APP: _CODE,
    CHECKS: _CODE,
    TOOLS: replace(_CODE, first_calls_at_once=256),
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
    if model.server in _TRAITS:
        return model.server == IN_PROCESS
    if model.vendor and model.api_key_env:  # a local address is then a gateway to the vendor
        return False
    host = urlsplit(address(model)).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost", ".internal", ".lan"))


def may_charge(model: Model) -> bool:
    """A local server that takes a key may be a proxy to a paid one."""
    fields = [*model.headers.items(), *query_fields(model.server)]
    is_free = is_local(model) or model.is_code
    return not is_free or model.api_key_env is not None or any(starmap(looks_secret, fields))


def server_for(model: Model, idle_connections: int = 1) -> Server:
    on_openrouter = model.server == OPENROUTER
    variable = model.api_key_env or (OPENROUTER_KEY if on_openrouter else None)
    if on_openrouter and variable == OPENROUTER_KEY and not read_variable(variable):
        raise InputError(_no_key())
    server = Server(address(model), variable, headers_for(model), idle_connections)
    if not on_openrouter and os.environ.get(OPENROUTER_KEY, "").strip() in server.variables.values():
        raise InputError(
            f"The OpenRouter key goes to OpenRouter alone, not to {server.base_url}. Give that server a "
            "key of its own or, if it is a proxy for OpenRouter, set OPENROUTER_BASE_URL."
        )
    return server


def _no_key() -> str:
    ways = [
        f"Get a key at https://openrouter.ai/keys, and set {OPENROUTER_KEY} in the environment or in .env.",
        'Add --local to run small models on this machine, with no key (after: pip install ".[local]").',
    ]
    if keyed := [name for name in VENDORS if os.environ.get(key_variable(name))]:
        variables = " and ".join(map(key_variable, keyed))
        examples = " ".join(f"{VENDORS[name].example}@{name}" for name in keyed)
        ways.insert(0, f"Use your {variables} by naming each model as ID@vendor: --models {examples} ...")
    lines = (f"\n  {number}. {way}" for number, way in enumerate(ways, 1))
    return f"No OpenRouter key is set. There are {'three' if keyed else 'two'} ways forward:{''.join(lines)}"


def connect(models: Iterable[Model]) -> dict[str, Provider]:
    """Maps each language model's name to its provider. It makes no call, and raises InputError for a missing key."""
    accounts: dict[object, list[Model]] = {}
    for model in (model for model in models if not model.is_code):
        account = (address(model), model.server, model.api_key_env, *model.headers.items())
        accounts.setdefault(IN_PROCESS if model.server == IN_PROCESS else account, []).append(model)
    providers: dict[str, Provider] = {}
    for account_models in accounts.values():
        first, idle = account_models[0], max(1, most_calls_in_flight() // len(accounts))
        provider = _local() if first.server == IN_PROCESS else RemoteProvider(server_for(first, idle))
        providers |= {model.name: provider for model in account_models}
    return providers


def _local() -> Provider:
    if not all(map(importlib.util.find_spec, ("torch", "transformers", "accelerate"))):
        raise InputError(
            '--local needs PyTorch and transformers. In the checkout, run: pip install ".[local]"'
        )
    return LocalProvider()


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


def list_endpoints(model_id: str) -> list[Any]:
    """Lists the hosts of a model on OpenRouter with their prices, or nothing where they cannot be had."""
    try:
        endpoints = dig(
            _get(Server(openrouter_url()), f"/models/{quote(model_id, ':/~')}/endpoints"), "endpoints"
        )
    except BotwellError:
        return []
    return endpoints if isinstance(endpoints, list) else []


def check_key(server: Server) -> int | None:
    """Returns today's free calls left, if known. Raises InputError for a key that cannot run models."""
    try:
        key = _get(server, "/key")
    except InputError:
        raise
    except BotwellError:  # a proxy need not offer this check
        return None
    if dig(key, "is_management_key") is True:
        raise InputError("This is an OpenRouter management key, which cannot run models. Create an API key.")
    return count(dig(key, "free_model_daily_requests", "remaining"))
