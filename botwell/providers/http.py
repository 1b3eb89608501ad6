"""One HTTP exchange, with a wall-clock deadline and a limit on size."""

import io
import json
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import requests
from urllib3.exceptions import ConnectTimeoutError, HTTPError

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
