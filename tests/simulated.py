"""Simulated time for the scheduler, so that a run of many minutes takes a moment. The benchmarks use it too."""

import heapq
import math
from concurrent.futures import Future

_QUICK_FAILURE = 0.1  # seconds, for a call that gives no latency


class SimulatedWorkers:
    """Makes each call at once, and delivers it once its `latency` has passed. A call may read `now`."""

    def __init__(self):
        self._now = 0.0
        self._in_flight = []

    def now(self):
        return self._now

    def start(self, number, call):
        outcome, done = call(), Future()
        done.set_result(outcome)
        latency = outcome.call.latency
        if latency is None:
            latency = 0.0 if outcome.call.key.kind == "check" else _QUICK_FAILURE
        heapq.heappush(self._in_flight, (self._now + latency, number, done))

    def wait(self, seconds):
        until = self._now + seconds
        if self._in_flight and self._in_flight[0][0] <= until:
            self._now, number, done = heapq.heappop(self._in_flight)
            return number, done
        assert until < math.inf, "the scheduler waits for nothing"
        self._now = until
        return None

    def close(self):
        pass
