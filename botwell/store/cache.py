"""Replies kept between runs, so that the same request is paid for once."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError

from botwell.errors import BotwellError
from botwell.files import cache_folder
from botwell.record import Call
from botwell.store.codec import CALL, call_json

LIFETIME_DAYS = 7
_SECONDS_BETWEEN_WRITES = 1.0
_DELETE_UNTIL = "DELETE FROM replies_v1 WHERE stored <= ?"


def cache_file() -> Path:
    return cache_folder() / "replies.sqlite3"


def _connect() -> sqlite3.Connection:
    path = cache_file()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # SQLite does not wait its turn to switch journal mode, so two new processes take turns here.
    with FileLock(path.with_suffix(".lock"), timeout=10):
        database = sqlite3.connect(path, isolation_level=None)
        try:
            path.chmod(0o600)  # SQLite gives its other files the same mode.
            database.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON;"
                "CREATE TABLE IF NOT EXISTS replies_v1 (key TEXT PRIMARY KEY, stored REAL, call BLOB);"
                "CREATE INDEX IF NOT EXISTS by_age ON replies_v1 (stored)"
            )
        except (sqlite3.Error, OSError):
            database.close()
            raise
    return database


def _expiry() -> float:
    return time.time() - LIFETIME_DAYS * 86400


class Cache:
    """Stores replies by key. It never raises: after a fault it warns once, and the run goes on without it."""

    def __init__(self, warn: Callable[[str], None], *, enabled: bool = True) -> None:
        self._warn = warn
        self._database: sqlite3.Connection | None = None
        self._unwritten: dict[str, bytes] = {}
        self._written_at = time.monotonic()
        self.enabled = enabled

    def get(self, key: str) -> Call | None:
        stored = self._unwritten.get(key)
        with self._guarded():
            if self.enabled and not stored:
                query = "SELECT call FROM replies_v1 WHERE key = ? AND stored > ?"
                (stored,) = self._opened().execute(query, (key, _expiry())).fetchone() or (None,)
        try:
            return CALL.validate_json(stored, extra="forbid") if stored else None
        except ValidationError:
            return None

    def put(self, key: str, call: Call) -> None:
        """Adds a reply to the next batch. A kill may lose that batch, whose replies the journal still has."""
        self._unwritten[key] = call_json(call)
        if time.monotonic() - self._written_at > _SECONDS_BETWEEN_WRITES:
            self._write()

    def close(self) -> None:
        self._write()
        if self._database:
            self._database.close()

    def _write(self) -> None:
        rows = [(key, time.time(), call) for key, call in self._unwritten.items()]
        self._unwritten, self._written_at = {}, time.monotonic()
        if self.enabled and rows:
            with self._guarded(), self._opened() as database:
                database.execute("BEGIN IMMEDIATE")
                database.executemany("REPLACE INTO replies_v1 VALUES (?, ?, ?)", rows)

    def _opened(self) -> sqlite3.Connection:
        """Opens the cache on first use, and deletes the replies that have expired."""
        if self._database is None:
            self._database = _connect()
            self._database.execute(_DELETE_UNTIL, [_expiry()])
        return self._database

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self.enabled = False
            self._warn(f"Going on without the cache, which failed ({error}). Try `botwell cache clear`.")


@dataclass(frozen=True)
class CacheStats:
    entries: int
    expired: int
    size: int


def cache_stats() -> CacheStats:
    try:
        with closing(_connect()) as database:
            query = "SELECT count(*), total(stored <= ?) FROM replies_v1"
            entries, expired = database.execute(query, [_expiry()]).fetchone()
        return CacheStats(entries, int(expired), cache_file().stat().st_size)
    except (sqlite3.Error, OSError) as error:
        raise BotwellError(f"Cannot read {cache_file()} ({error}). Try `botwell cache clear`.") from error


def clear_cache(*, expired_only: bool) -> int | None:
    """Returns how many replies were removed, or None where the file was damaged, and so removed whole."""
    before = _expiry() if expired_only else float("inf")
    try:
        with closing(_connect()) as database:
            removed = database.execute(_DELETE_UNTIL, [before]).rowcount
            database.execute("VACUUM")
    except sqlite3.OperationalError as error:
        raise BotwellError(f"Cannot clear {cache_file()}: {error}.") from error
    except sqlite3.DatabaseError:
        for ending in ("", "-wal", "-shm"):
            Path(f"{cache_file()}{ending}").unlink(missing_ok=True)
        return None
    return removed
