"""The connections to one server: its address, its keys, and the proxy and certificates on the way."""

import os
import ssl
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

import requests
from requests.adapters import HTTPAdapter

from botwell.errors import InputError
from botwell.models.environment import looks_secret, query_fields
from botwell.providers.http import MAX_REPLY_BYTES, Exchange, Response, Send
from botwell.runners import Worker

_OTHER_FILES = 64  # the journal, the cache, fonts, and whatever else the process holds open
_MOST_CONNECTIONS = 4096


def most_calls_in_flight() -> int:
    """Returns how many calls the limit on open files allows. As many connections again may be idle, kept for reuse."""
    if sys.platform == "win32":
        return _MOST_CONNECTIONS
    import resource

    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if files == resource.RLIM_INFINITY:
        return _MOST_CONNECTIONS
    return max(1, min(_MOST_CONNECTIONS, (files - _OTHER_FILES) // 2))


def read_variable(name: str) -> str:
    """Returns a key from the environment, or an empty text."""
    value = os.environ.get(name, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{name} holds characters that no key has. Copy the key again.")
    return value


class _Adapter(HTTPAdapter):
    """Serves one server, and so looks up its pool of connections once, not for every call."""

    _pool: Any = None

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool = self._pool = self._pool or super().get_connection_with_tls_context(*arguments, **options)
        return pool

    def close(self) -> None:
        self._pool = None
        super().close()


class Server:
    """Raises InputError, with no call made, for a missing key or an unusable proxy or certificate file."""

    def __init__(
        self,
        address: str,
        key_variable: str | None = None,
        headers: Mapping[str, str] | None = None,
        idle_connections: int = 1,
    ) -> None:
        self.base_url = address.partition("?")[0].rstrip("/")
        self.variables: dict[str, str] = {}  # all that this server is sent from the environment
        self._keys: set[str] = set()
        fields = (f"{name}={value}" if name else value for name, value in self._filled_query(address))
        self._query = f"?{query}" if (query := "&".join(fields)) else ""
        self._adapter = _Adapter(pool_maxsize=idle_connections)
        self._send = _sender(self._adapter, self.base_url)
        self._headers = requests.utils.default_headers()
        self._prepared: dict[str, requests.PreparedRequest] = {}  # by path, since parsing an address is slow
        self._idle_workers: list[Worker] = []
        bearer = {"Authorization": f"Bearer ${key_variable}"} if key_variable else {}
        for name, value in (bearer | dict(headers or {})).items():
            self._headers[name] = Template(value).substitute(self._read(name, value))
        self.has_key = bool(self._keys)

    def call(
        self, path: str, body: object = None, *, seconds: float, limit: int = MAX_REPLY_BYTES
    ) -> Response:
        """POSTs a body, or GETs without one. Raises NoReply."""
        if path not in self._prepared:
            self._prepared[path] = requests.Request(
                "GET", self.base_url + path + self._query, self._headers
            ).prepare()
        with self._worker() as worker:
            response = Exchange(self._send, self._prepared[path], body, self.base_url).run(
                worker, seconds, limit
            )
        return self.without_keys(response)

    def without_keys(self, response: Response) -> Response:
        # Servers echo what they were sent. A value that is no key, such as a date, may be in an answer too.
        hidden = self._keys if response.status == 200 else self.variables.values()
        text = response.text
        for value in sorted(filter(_is_distinctive, hidden), key=len, reverse=True):
            text = text.replace(value, "[key]").replace(quote(value, safe=""), "[key]")
        return replace(response, text=text)

    def close(self) -> None:
        """Hangs up on idle connections. A later call opens new ones."""
        self._adapter.close()
        while self._idle_workers:
            self._idle_workers.pop().close()

    @contextmanager
    def _worker(self) -> Iterator[Worker]:
        """Lends a thread. They are used again, since starting one costs as much as a quick exchange."""
        try:
            worker = self._idle_workers.pop()
        except IndexError:
            worker = Worker()
        try:
            yield worker
        except BaseException:
            worker.close()
            raise
        self._idle_workers.append(worker)

    def _filled_query(self, address: str) -> list[tuple[str, str]]:
        filled = []
        for name, value in query_fields(address):
            quoted = {variable: quote(text, safe="") for variable, text in self._read(name, value).items()}
            filled.append((name, Template(value).substitute(quoted)))
        return filled

    def _read(self, name: str, value: str) -> dict[str, str]:
        """Reads the variables that a header or a field of the query names."""
        found = {variable: read_variable(variable) for variable in Template(value).get_identifiers()}
        for variable, text in found.items():
            if not text:
                raise InputError(
                    f"The key for {self.base_url} should be in {variable}, which is not set. "
                    "Set it, or add it to .env."
                )
            if looks_secret(name, text):
                self._keys.add(text)
        self.variables |= found
        return found


def _is_distinctive(value: str) -> bool:
    """A placeholder such as 'ollama' is no secret, and may be a word of an answer."""
    return len(value) >= 12 or (len(value) >= 8 and not value.isalpha())


def _sender(adapter: HTTPAdapter, url: str) -> Send:
    """Looks up proxies and certificates once. No session follows, so no .netrc or redirect can touch the key."""
    environment = requests.Session().merge_environment_settings(url, {}, None, None, None)
    proxies, bundle = environment["proxies"], environment["verify"] or True
    try:
        if url.startswith("https:") and isinstance(bundle, str) and not Path(bundle).is_dir():
            ssl.create_default_context(cafile=bundle)
    except OSError:
        variable = "REQUESTS_CA_BUNDLE" if os.environ.get("REQUESTS_CA_BUNDLE") else "CURL_CA_BUNDLE"
        raise InputError(
            f"{variable} names {bundle}, which is not a readable file of certificates. Correct or unset it."
        ) from None
    try:
        request = requests.Request("GET", url).prepare()
    except ValueError:
        raise InputError(f"{url} is not a whole address, such as http://localhost:11434/v1.") from None
    try:
        adapter.get_connection_with_tls_context(request, bundle, proxies)  # opens nothing yet
    except ValueError:  # its message may hold the proxy's password
        raise InputError(
            f"The proxy for {url} cannot be used. Correct or unset ALL_PROXY, HTTPS_PROXY and HTTP_PROXY, or add "
            'the host to NO_PROXY. A SOCKS proxy needs: pip install "requests[socks]"'
        ) from None
    return partial(adapter.send, verify=bundle, proxies=proxies)
