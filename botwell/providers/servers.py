"""Which address and key a model's calls use."""

import importlib.util
import ipaddress
import os
from collections.abc import Iterable
from urllib.parse import urlsplit

from botwell.errors import InputError
from botwell.providers.base import Provider
from botwell.providers.chat import ChatProvider
from botwell.providers.http import Server
from botwell.providers.local import LocalProvider
from botwell.record import IN_PROCESS, OPENROUTER, Model

OPENROUTER_KEY = "OPENROUTER_API_KEY"
_NO_KEY = f"""No OpenRouter key is set. There are two ways forward:
  1. Get a key at https://openrouter.ai/keys, and set {OPENROUTER_KEY} in the environment or in .env.
  2. Add --local to run small models on this machine, with no key (after: pip install ".[local]")."""


def openrouter_url() -> str:
    return (os.environ.get("OPENROUTER_BASE_URL") or "https://openrouter.ai/api/v1").strip().rstrip("/")


def address(model: Model) -> str:
    return openrouter_url() if model.server == OPENROUTER else model.server


def is_nearby(model: Model) -> bool:
    """Whether the model runs on this machine or its own network, where calls queue for one processor."""
    if model.server in (OPENROUTER, IN_PROCESS):
        return model.server == IN_PROCESS
    host = urlsplit(model.server).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost", ".internal", ".lan"))


def may_charge(model: Model) -> bool:
    """A nearby server that takes a key may be a proxy to a paid one."""
    return not is_nearby(model) or model.api_key_env is not None


def server_for(model: Model) -> Server:
    if model.server == OPENROUTER:
        name = model.api_key_env or OPENROUTER_KEY
        if name == OPENROUTER_KEY and not _key(name):
            raise InputError(_NO_KEY)
    elif model.api_key_env is None:
        return Server(model.server)
    else:
        name = model.api_key_env
        if _key(name) and _key(name) == _key(OPENROUTER_KEY):
            raise InputError(
                f"The OpenRouter key goes to OpenRouter alone, not to {model.server}. Give that server a "
                "key of its own or, if it is a proxy for OpenRouter, set OPENROUTER_BASE_URL."
            )
    if not _key(name):
        raise InputError(
            f"The key for {address(model)} should be in {name}, which is not set. Set it, or add it to .env."
        )
    return Server(address(model), _key(name))


def _key(name: str) -> str:
    key = os.environ.get(name, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{name} holds characters that no key has. Copy the key again.")
    return key


def connect(models: Iterable[Model]) -> dict[str, Provider]:
    """A provider for each model's name. Makes no call, and raises InputError for what is missing."""
    shared: dict[tuple[str, str | None], Provider] = {}
    providers = {}
    for model in models:
        account = (model.server, model.api_key_env)
        if account not in shared:
            shared[account] = _local() if model.server == IN_PROCESS else ChatProvider(server_for(model))
        providers[model.name] = shared[account]
    return providers


def _local() -> Provider:
    if not all(map(importlib.util.find_spec, ("torch", "transformers", "accelerate"))):
        raise InputError(
            '--local needs PyTorch and transformers. In the checkout, run: pip install ".[local]"'
        )
    return LocalProvider()
