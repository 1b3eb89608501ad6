"""Where calls run, and the scheduler's clock. Benchmarks and tests put simulated time in their place."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import Protocol

from botwell.providers.base import Outcome

_LONGEST_WAIT = 0.5  # on Windows, Ctrl-C is not seen during a wait

Landed = tuple[int, Future[Outcome]]  # a call's number, and how it ended


class Workers(Protocol):
    def now(self) -> float: ...

    def start(self, number: int, call: Callable[[], Outcome]) -> None: ...

    def wait(self, seconds: float) -> Landed | None:
        """The next call to end. It may give up sooner than asked."""

    def close(self) -> None: ...


class Threads:
    def __init__(self, most: int) -> None:
        self._pool = ThreadPoolExecutor(most)
        self._landed: SimpleQueue[Landed] = SimpleQueue()

    def now(self) -> float:
        return time.monotonic()

    def start(self, number: int, call: Callable[[], Outcome]) -> None:
        self._pool.submit(call).add_done_callback(lambda done: self._landed.put((number, done)))

    def wait(self, seconds: float) -> Landed | None:
        try:
            return self._landed.get(timeout=min(_LONGEST_WAIT, seconds))
        except Empty:
            return None

    def close(self) -> None:
        self._pool.shutdown(wait=False)
