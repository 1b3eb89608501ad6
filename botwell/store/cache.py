"""Replies kept between runs, so that the same request is paid for once."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock
from pydantic import ValidationError

from botwell.errors import BotwellError
from botwell.record import Call
from botwell.store.codec import CALL, call_json

LIFETIME_DAYS = 7


def cache_file() -> Path:
    folder = os.environ.get("BOTWELL_CACHE_DIR") or platformdirs.user_cache_dir("botwell")
    return Path(folder).expanduser() / "replies.sqlite3"


def _connect() -> sqlite3.Connection:
    path = cache_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    # SQLite does not wait its turn to switch journal mode, so two new processes take turns here.
    with FileLock(path.with_suffix(".lock"), timeout=10):
        database = sqlite3.connect(path, isolation_level=None)
        try:
            database.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
                "CREATE TABLE IF NOT EXISTS replies_v1 (key TEXT PRIMARY KEY, stored REAL, call BLOB)"
            )
        except sqlite3.Error:
            database.close()
            raise
    return database


def _expiry() -> float:
    return time.time() - LIFETIME_DAYS * 86400


class Cache:
    """Never raises: after a fault it warns once, and the run goes on without it."""

    def __init__(self, warn: Callable[[str], None], *, enabled: bool = True) -> None:
        self._warn = warn
        self._database: sqlite3.Connection | None = None
        self.enabled = enabled

    def get(self, key: str) -> Call | None:
        row = self._execute("SELECT call FROM replies_v1 WHERE key = ? AND stored > ?", key, _expiry())
        try:
            return CALL.validate_json(row[0], extra="forbid") if row else None
        except ValidationError:
            return None

    def put(self, key: str, call: Call) -> None:
        self._execute("REPLACE INTO replies_v1 VALUES (?, ?, ?)", key, time.time(), call_json(call))

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _execute(self, statement: str, *values: object) -> Any:
        if not self.enabled:
            return None
        try:
            self._database = self._database or _connect()
            return self._database.execute(statement, values).fetchone()
        except (sqlite3.Error, OSError) as error:
            self.enabled = False
            self._warn(f"Going on without the cache, which failed ({error}). Try `botwell cache clear`.")
            return None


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
    """How many replies were removed; None where the file was damaged, and so removed whole."""
    before = _expiry() if expired_only else float("inf")
    try:
        with closing(_connect()) as database:
            removed = database.execute("DELETE FROM replies_v1 WHERE stored <= ?", [before]).rowcount
            database.execute("VACUUM")
    except sqlite3.OperationalError as error:
        raise BotwellError(f"Cannot clear {cache_file()}: {error}.") from error
    except sqlite3.DatabaseError:
        for ending in ("", "-wal", "-shm"):
            Path(f"{cache_file()}{ending}").unlink(missing_ok=True)
        return None
    return removed
