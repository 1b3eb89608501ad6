"""HTTP to one server: its address and keys, the proxy and certificates on the way, and each call's deadline."""

import io
import json
import os
import ssl
import sys
import time
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import ConnectTimeoutError, HTTPError

from botwell.errors import InputError
from botwell.models.environment import looks_secret, query_fields
from botwell.record import Failure, FailureKind
from botwell.runners import Worker

MAX_REPLY_BYTES = 4 * 2**20
_CONNECT_SECONDS = 20
_TICK = 0.5
_SUSPENDED_TICK = 1.5  # A tick this long means that the process was not running.
_OTHER_FILES = 64  # the journal, the cache, fonts, and whatever else the process holds open
_MOST_CONNECTIONS = 4096

Chunks = Sequence[tuple[float, bytes]]  # the pieces of a body, each with the seconds after which it came


class NoReply(Exception):
    """No whole reply came. Only a request that was sent can have been billed."""

    def __init__(self, kind: FailureKind, message: str, *, was_sent: bool, chunks: Chunks = ()) -> None:
        super().__init__(message)
        self.failure = Failure(kind, message)
        self.was_sent = was_sent
        self.chunks = chunks  # of the reply, as far as it came


@dataclass
class Response:
    status: int
    headers: MutableMapping[str, str]
    text: str
    seconds: float | None = None  # It is unknown where the process was suspended meanwhile.
    chunks: Chunks = field(default=(), repr=False)  # Keys are not hidden in these.
    first_token: float | None = None  # in seconds, where a stream was asked for
    was_under_way: bool = False  # A stream had begun, so even a failed reply may be billed.

    def json(self) -> Any:
        """Returns the body, or None where it is not JSON. Keep-alive comments before it are skipped."""
        start = self.text.find("{") if self.text.lstrip().startswith(":") else 0
        with suppress(ValueError, RecursionError):
            return json.loads(self.text[start:])
        return None


class Server:
    """Calls one server with its keys. A missing key or an unusable proxy raises InputError before any call."""

    def __init__(
        self,
        address: str,
        key_variable: str | None = None,
        headers: Mapping[str, str] = {},
        idle_connections: int = 1,
    ) -> None:
        base_url, mark, query = address.partition("?")
        self.base_url = base_url.rstrip("/")
        self.variables: dict[str, str] = {}  # all that this server is sent from the environment
        self.keys: set[str] = set()  # the values among them that are secret
        headers = ({"Authorization": f"Bearer ${key_variable}"} if key_variable else {}) | dict(headers)
        for name, value in (*headers.items(), *query_fields(address)):
            self._read_variables(name, value)
        quoted = {variable: quote(text, safe="") for variable, text in self.variables.items()}
        self._query = mark + Template(query).safe_substitute(quoted)
        try:  # Parsing an address is slow, so each call copies this request.
            self._request = requests.Request("GET", self.base_url, requests.utils.default_headers()).prepare()
        except ValueError:
            raise InputError(
                f"{base_url} is not a whole address, such as http://localhost:11434/v1."
            ) from None
        for name, value in headers.items():
            self._request.headers[name] = Template(value).substitute(self.variables)
        self._adapter = _Adapter(pool_maxsize=idle_connections)
        self._send = _sender(self._adapter, self._request, self.base_url)
        self._idle_workers: list[Worker] = []  # Starting a thread costs as much as a quick exchange.

    def call(
        self, path: str, body: object = None, *, seconds: float, limit: int = MAX_REPLY_BYTES
    ) -> Response:
        """POSTs a body, or GETs without one. Raises NoReply."""
        request = self._request.copy()
        request.url = f"{request.url}".rstrip("/") + path + self._query
        try:
            worker = self._idle_workers.pop()
        except IndexError:
            worker = Worker()
        try:
            response = _Exchange(self._send, request, body, self.base_url, seconds).run(worker, limit)
        except BaseException:
            worker.close()  # It may still be busy.
            raise
        self._idle_workers.append(worker)
        self.hide_keys(response)
        return response

    def hide_keys(self, response: Response) -> None:
        """Hides what a server echoes of the environment. In an answer, only the secret values are hidden."""
        hidden = self.keys if response.status == 200 else self.variables.values()
        for value in sorted(hidden, key=len, reverse=True):
            # A placeholder such as 'ollama' is no secret, and may be a word of an answer.
            if len(value) >= (12 if value.isalpha() else 8):
                in_a_url, in_json = quote(value, safe=""), value.replace("/", r"\/")
                for form in (value, in_a_url, in_json):
                    response.text = response.text.replace(form, "[key]")

    def close(self) -> None:
        """Hangs up on idle connections. A later call opens new ones."""
        self._adapter.close()
        while self._idle_workers:
            self._idle_workers.pop().close()

    def _read_variables(self, name: str, value: str) -> None:
        """Reads the variables that a header or a field of the query names."""
        for variable in Template(value).get_identifiers():
            text = self.variables[variable] = os.environ.get(variable, "").strip()
            if not text:
                raise InputError(
                    f"The key for {self.base_url} should be in {variable}, which is not set. Set it, or add it to .env."
                )
            if not (text.isascii() and text.isprintable()):
                raise InputError(f"{variable} holds characters that no key has. Copy the key again.")
            if looks_secret(name, text):
                self.keys.add(text)


class _Adapter(HTTPAdapter):
    """Serves one server, and so looks up its pool of connections once, not for every call."""

    _pool: Any = None

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool = self._pool = self._pool or super().get_connection_with_tls_context(*arguments, **options)
        return pool

    def close(self) -> None:
        self._pool = None
        super().close()


def _sender(adapter: HTTPAdapter, request: requests.PreparedRequest, url: str) -> Callable[..., Any]:
    """Looks up proxies and certificates once. No session follows, so no .netrc or redirect can touch the key."""
    environment = requests.Session().merge_environment_settings(url, {}, None, None, None)
    proxies, bundle = environment["proxies"], environment["verify"] or True
    try:
        adapter.get_connection_with_tls_context(request, bundle, proxies)  # This opens nothing yet.
        if url.startswith("https:") and isinstance(bundle, str) and not Path(bundle).is_dir():
            ssl.create_default_context(cafile=bundle)
    except ValueError:  # Its message may hold the proxy's password.
        raise InputError(
            f"The proxy for {url} cannot be used. Correct or unset ALL_PROXY, HTTPS_PROXY and HTTP_PROXY, or add "
            'the host to NO_PROXY. A SOCKS proxy needs: pip install "requests[socks]"'
        ) from None
    except OSError:
        raise InputError(
            f"{bundle} is not a readable file of certificates. Correct or unset REQUESTS_CA_BUNDLE and CURL_CA_BUNDLE."
        ) from None
    return partial(adapter.send, verify=bundle, proxies=proxies, stream=True)


class _Exchange:
    """Sends one request. Messages name the address as `shown`, since its query may hold a key."""

    def __init__(
        self, send: Callable[..., Any], request: Any, body: object, shown: str, seconds: float
    ) -> None:
        self._send = partial(send, request, timeout=(_CONNECT_SECONDS, seconds + 1))
        self._shown = shown
        self._seconds = seconds
        content = b"" if body is None else json.dumps(body).encode()
        self._size = len(content)
        self._upload = io.BytesIO(content)  # Its position tells how much has been sent.
        self._opened: Any = None
        self._is_abandoned = False
        self._chunks: list[tuple[float, bytes]] = []
        if content:
            request.method, request.body = "POST", self._upload
            request.headers.update({"Content-Type": "application/json", "Content-Length": str(self._size)})

    def run(self, worker: Worker, limit: int) -> Response:
        """Keeps the deadline from outside the worker, since each keep-alive byte restarts the timer of `requests`."""
        ticked = time.monotonic()
        result = worker.submit(lambda: self._fetch(limit))
        # Time spent suspended does not count: the reply may be waiting in the socket, and is paid for.
        awake, was_suspended = 0.0, False
        while awake < self._seconds:
            is_done = wait([result], min(_TICK, self._seconds - awake)).done
            before, ticked = ticked, time.monotonic()
            if ticked - before > _SUSPENDED_TICK:
                was_suspended = True
            else:
                awake += ticked - before
            if is_done:
                response: Response = result.result()
                response.seconds = None if was_suspended else awake
                return response
        self._is_abandoned = True
        self._upload.truncate(0)  # This keeps the rest of the request from being sent.
        with suppress(AttributeError, OSError, ValueError, RuntimeError):
            self._opened.raw.shutdown()
        raise self._too_slow()

    def _fetch(self, limit: int) -> Response:
        started, size = time.monotonic(), 0
        try:
            with self._send() as response:
                self._opened = response
                # Unlike `iter_content`, `read1` never waits to fill its buffer, which would delay a first token.
                while not self._is_abandoned and (chunk := response.raw.read1(65536, decode_content=True)):
                    self._chunks.append((time.monotonic() - started, chunk))
                    size += len(chunk)
                    if size > limit:
                        too_large = f"the reply is larger than the limit of {limit // 2**20} MB"
                        raise NoReply("rejected", too_large, was_sent=True)
        except requests.ReadTimeout:
            raise self._too_slow() from None
        except (requests.RequestException, HTTPError) as error:
            raise self._broken(error) from None  # The cause holds the query.
        text = b"".join(chunk for _, chunk in self._chunks).decode("utf-8-sig", "replace")
        return Response(response.status_code, response.headers, text, chunks=self._chunks)

    def _too_slow(self) -> NoReply:
        sent = self._upload.tell()
        if self._size and not sent:
            return NoReply("down", f"cannot connect to {self._shown}", was_sent=False)
        late = f"no complete reply in {self._seconds:g} s"
        return NoReply("timeout", late, was_sent=sent == self._size, chunks=self._chunks.copy())

    def _broken(self, error: Exception) -> NoReply:
        sent = self._upload.tell()
        reason = getattr(error.args[0], "reason", None) if error.args else None
        if reason and not sent:
            # urllib3 classes a refusal and a failed look-up as time-outs. Other reasons are certificates or proxies.
            detail = "" if isinstance(reason, ConnectTimeoutError) else f": {reason}"
            return NoReply("down", f"cannot connect to {self._shown}{detail}", was_sent=False)
        broke = f"the connection to {self._shown} broke ({type(error).__name__})"
        return NoReply("transient", broke, was_sent=sent == self._size)


def most_calls_in_flight() -> int:
    """Returns how many calls the limit on open files allows. As many connections again may be idle, kept for reuse."""
    if sys.platform == "win32":
        return _MOST_CONNECTIONS
    import resource

    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if files == resource.RLIM_INFINITY:
        return _MOST_CONNECTIONS
    return max(1, min(_MOST_CONNECTIONS, (files - _OTHER_FILES) // 2))
