"""The threads and the clock that calls run on."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue

from botwell.providers.base import Outcome

_LONGEST_WAIT = 0.5  # On Windows, Ctrl-C is not seen during a wait.


class Workers:
    """Runs calls on threads, and tells the time. Tests and benchmarks put simulated time in their place."""

    def __init__(self, most: int) -> None:
        self.now = time.monotonic
        self._pool = ThreadPoolExecutor(most)
        self._landed: SimpleQueue[tuple[int, Future[Outcome]]] = SimpleQueue()

    def start(self, number: int, call: Callable[[], Outcome]) -> None:
        self._pool.submit(call).add_done_callback(lambda done: self._landed.put((number, done)))

    def wait(self, seconds: float) -> tuple[int, Future[Outcome]] | None:
        """Returns the number and result of the next call to end. It may give up sooner than asked."""
        try:
            return self._landed.get(timeout=min(_LONGEST_WAIT, seconds))
        except Empty:
            return None

    def close(self) -> None:
        self._pool.shutdown(wait=False)
