"""HTTP with a wall-clock deadline and a limit on size."""

import json
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from http.cookiejar import DefaultCookiePolicy
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import ConnectTimeoutError

MAX_REPLY_BYTES = 4 * 2**20
_CONNECT_SECONDS = 20
_POOL_SIZE = 1024


class Unreachable(Exception):
    """Nothing was sent."""


class Dropped(Exception):
    """The connection broke after the request had gone out."""


class TooLarge(Exception):
    pass


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    text: str

    def json(self) -> Any:
        """The body, or None where it is not JSON. Keep-alive comments before it are skipped."""
        start = self.text.find("{") if self.text.lstrip().startswith(":") else 0
        try:
            return json.loads(self.text[start:])
        except (ValueError, RecursionError):
            return None


class Server:
    """One address and the key that belongs to it."""

    def __init__(self, base_url: str, key: str | None = None) -> None:
        self.base_url = base_url.rstrip("/")
        self._key = key
        self._session = requests.Session()
        self._session.mount(self.base_url.partition("//")[0] + "//", HTTPAdapter(pool_maxsize=_POOL_SIZE))
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))  # threads share the jar
        # Proxies and certificates are looked up once. After that, no .netrc can replace the key.
        environment = self._session.merge_environment_settings(self.base_url, {}, None, None, None)
        self._session.proxies, self._session.verify = environment["proxies"], environment["verify"]
        self._session.trust_env = False
        if key:
            self._session.headers["Authorization"] = f"Bearer {key}"

    def without_key(self, text: str) -> str:
        """Servers echo keys in errors. A placeholder such as 'ollama' is no secret, and may be in an essay."""
        key = self._key or ""
        is_secret = len(key) >= 12 or (len(key) >= 8 and not key.isalpha())
        return text.replace(key, "[key]") if is_secret else text

    def call(
        self, path: str, body: object = None, *, seconds: float, limit: int = MAX_REPLY_BYTES
    ) -> Response:
        """POSTs a body, or GETs without one. Raises TimeoutError, Unreachable, Dropped or TooLarge."""
        # Each keep-alive byte restarts the timer of `requests`, so the deadline is kept from outside.
        result: Future[Response] = Future()
        opened: list[requests.Response] = []

        def fetch() -> None:
            try:
                result.set_result(self._fetch(path, body, seconds, limit, opened))
            except Exception as error:
                result.set_exception(error)

        threading.Thread(target=fetch, daemon=True).start()
        try:
            return result.result(seconds)
        except TimeoutError:
            for response in opened:
                with suppress(OSError, ValueError, RuntimeError):
                    response.raw.shutdown()
            raise TimeoutError(f"no complete reply in {seconds:g} s") from None

    def _fetch(
        self, path: str, body: object, seconds: float, limit: int, opened: list[requests.Response]
    ) -> Response:
        deadline = time.monotonic() + seconds
        try:
            with self._session.request(
                "GET" if body is None else "POST",
                self.base_url + path,
                json=body,
                stream=True,
                allow_redirects=False,  # the key goes to this address alone
                timeout=(_CONNECT_SECONDS, seconds + 1),
            ) as response:
                opened.append(response)
                if time.monotonic() > deadline:  # the caller has left, and cannot hang up for us
                    raise TimeoutError
                content = bytearray()
                for chunk in response.iter_content(65536):
                    content += chunk
                    if len(content) > limit:
                        raise TooLarge(f"the reply is larger than the limit of {limit // 2**20} MB")
                return Response(
                    response.status_code, response.headers, content.decode("utf-8-sig", "replace")
                )
        except requests.RequestException as error:
            reason = getattr(error.args[0], "reason", None) if error.args else None
            if isinstance(reason, ConnectTimeoutError):  # a refusal and a failed look-up are among these
                raise Unreachable(f"cannot connect to {self.base_url}") from error
            if (
                isinstance(error, requests.exceptions.SSLError | requests.exceptions.ProxyError)
                and not opened
            ):
                raise Unreachable(f"cannot connect to {self.base_url}: {reason}") from error
            raise Dropped(f"the connection to {self.base_url} broke ({type(error).__name__})") from error
