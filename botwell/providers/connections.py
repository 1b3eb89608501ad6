"""HTTP to one server: its address and keys, the proxy and certificates on the way, and each call's deadline."""

import io
import json
import os
import ssl
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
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
_SUSPENDED_TICK = 1.5  # a tick this long means that the process was not running

Send = Callable[..., requests.Response]  # an adapter's `send`, which follows no redirect and keeps no cookie
Chunks = Sequence[tuple[float, bytes]]  # the pieces of a body, each with the seconds after which it came


class NoReply(Exception):
    """No whole reply came. Only a request that was sent can have been billed."""

    def __init__(self, kind: FailureKind, message: str, *, was_sent: bool, chunks: Chunks = ()) -> None:
        super().__init__(message)
        self.failure = Failure(kind, message)
        self.was_sent = was_sent
        self.chunks = chunks  # of the reply, as far as it came


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    text: str
    seconds: float | None = None  # unknown where the process was suspended meanwhile
    chunks: Chunks = field(default=(), repr=False)  # in which keys are not hidden
    first_token: float | None = None  # seconds, where a stream was asked for
    was_under_way: bool = False  # a stream had begun, so that even a failed reply may be billed

    def json(self) -> Any:
        """The body, or None where it is not JSON. Keep-alive comments before it are skipped."""
        start = self.text.find("{") if self.text.lstrip().startswith(":") else 0
        try:
            return json.loads(self.text[start:])
        except (ValueError, RecursionError):
            return None


class _Upload(io.BytesIO):
    """A request's body, which knows whether its last byte has left."""

    is_sent = is_abandoned = False

    def read(self, size: int | None = -1) -> bytes:
        if self.is_abandoned:
            raise TimeoutError
        block = super().read(size)
        self.is_sent = not block  # each block is written before the next is asked for
        return block


class Exchange:
    """POSTs a body, or GETs without one. Messages name the address as `shown`, without its query."""

    def __init__(self, send: Send, request: requests.PreparedRequest, body: object, shown: str) -> None:
        self._send = send
        self._request = request.copy()
        self._shown = shown
        self._upload = _Upload(b"" if body is None else json.dumps(body).encode())
        self._opened: requests.Response | None = None
        self._chunks: list[tuple[float, bytes]] = []
        if body is not None:
            self._request.method, self._request.body = "POST", self._upload  # type: ignore[assignment]
            size = len(self._upload.getvalue())
            self._request.headers.update({"Content-Type": "application/json", "Content-Length": str(size)})

    def run(self, worker: Worker, seconds: float, limit: int) -> Response:
        """Raises NoReply, after which the worker may still be busy."""
        # Each keep-alive byte restarts the timer of `requests`, so the deadline is kept from outside.
        ticked = time.monotonic()
        result: Future[Response] = worker.submit(lambda: self._fetch(seconds, limit))
        # Time spent suspended does not count: the reply may be waiting in the socket, and is paid for.
        awake, was_suspended = 0.0, False
        while awake < seconds:
            is_done = wait([result], min(_TICK, seconds - awake)).done
            before, ticked = ticked, time.monotonic()
            if ticked - before > _SUSPENDED_TICK:
                was_suspended = True
            else:
                awake += ticked - before
            if is_done:
                return replace(result.result(), seconds=None if was_suspended else awake)
        self._upload.is_abandoned = True
        if self._opened is not None:
            with suppress(OSError, ValueError, RuntimeError):
                self._opened.raw.shutdown()
        raise self._too_slow(seconds)

    def _fetch(self, seconds: float, limit: int) -> Response:
        started = time.monotonic()
        try:
            with self._send(self._request, stream=True, timeout=(_CONNECT_SECONDS, seconds + 1)) as response:
                self._opened = response
                if self._upload.is_abandoned:  # the caller has left, and cannot hang up for us
                    raise self._too_slow(seconds)
                chunks, size = self._chunks, 0
                # Unlike `iter_content`, this never waits to fill its buffer, which would delay a first token.
                while chunk := response.raw.read1(65536, decode_content=True):
                    chunks.append((time.monotonic() - started, chunk))
                    size += len(chunk)
                    if size > limit:
                        too_large = f"the reply is larger than the limit of {limit // 2**20} MB"
                        raise NoReply("rejected", too_large, was_sent=True)
                text = b"".join(chunk for _, chunk in chunks).decode("utf-8-sig", "replace")
                return Response(response.status_code, response.headers, text, chunks=chunks)
        except requests.ReadTimeout:
            raise self._too_slow(seconds) from None
        except (requests.RequestException, HTTPError) as error:
            raise self._broken(error) from None  # the cause holds the query, and so perhaps a key

    def _too_slow(self, seconds: float) -> NoReply:
        taken, size = self._upload.tell(), len(self._upload.getvalue())
        if size and not taken:
            return NoReply("down", f"cannot connect to {self._shown}", was_sent=False)
        late = f"no complete reply in {seconds:g} s"
        return NoReply("timeout", late, was_sent=taken == size, chunks=self._chunks.copy())

    def _broken(self, error: Exception) -> NoReply:
        reason = getattr(error.args[0], "reason", None) if error.args else None
        if isinstance(reason, ConnectTimeoutError):  # a refusal and a failed look-up are among these
            return NoReply("down", f"cannot connect to {self._shown}", was_sent=False)
        if reason and not self._upload.tell():  # a certificate or a proxy
            return NoReply("down", f"cannot connect to {self._shown}: {reason}", was_sent=False)
        broke = f"the connection to {self._shown} broke ({type(error).__name__})"
        return NoReply("transient", broke, was_sent=self._upload.is_sent)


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
