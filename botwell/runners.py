"""Runs code that may hang, exit or hold state, in a process that can be ended.

The usual pools do not serve here: none sends a call back to the process that holds its state, and those built on
`multiprocessing` run the user's main script again.
"""

import atexit
import faulthandler
import gc
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache, partial
from queue import SimpleQueue
from typing import IO, Any

from botwell.errors import InputError
from botwell.masking import described

_SECONDS_TO_LOAD = 600.0
_SECONDS_TO_EXIT = 2.0
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:]; from botwell.runners import serve; serve()"
)


class CodeError(Exception):
    """The code raised an exception, or its process exited."""


class Worker:
    """Runs jobs in turn on one thread, as a database's connection needs. It never holds up an exit."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def submit(self, job: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((job, arguments, future))
        return future

    def close(self) -> None:
        self._jobs.put(None)

    def _work(self) -> None:
        for job, arguments, future in iter(self._jobs.get, None):
            try:
                future.set_result(job(*arguments))
            except BaseException as error:
                future.set_exception(error)


class Runner:
    """Keeps the object that `make` returns, and calls its methods one at a time. They must return JSON's types.

    The object is made at the first call, and again after a hang or an exit. It lives in a process of its own, or on a
    thread of this one where `in_process` is true. What a process prints goes to standard error, unless it is `quiet`.
    """

    def __init__(self, make: Callable[[], Any], *, in_process: bool = False, quiet: bool = False) -> None:
        self.lock = threading.RLock()  # A caller may hold it across several calls.
        self._new_host = partial(_Thread, make) if in_process else partial(_Process, make, quiet)
        self._host: Any = None

    def start(self) -> None:
        """Makes the object, unless it is there. It raises what `call` does."""
        with self.lock:
            if self._host and self._host.is_alive():
                return
            self.close()
            self._host = self._new_host()
            self._stop = weakref.finalize(self, self._host.stop, _SECONDS_TO_EXIT)
            try:
                self._result(_SECONDS_TO_LOAD, "", ())
            except BaseException:
                self.close(patience=0)
                raise

    def call(self, seconds: float, method: str, *arguments: Any) -> Any:
        """Raises TimeoutError, CodeError, or the InputError that the object raised. Loading is not timed."""
        with self.lock:
            self.start()
            return self._result(seconds, method, arguments)

    def tell(self, method: str, *arguments: Any) -> None:
        """Calls a method without waiting, unless the object is gone."""
        if host := self._host:
            host.submit(host.exchange, _SECONDS_TO_LOAD, method, arguments)

    def close(self, patience: float = _SECONDS_TO_EXIT) -> None:
        """Gives a process so many seconds to run its exit handlers, and then ends it and all that it started."""
        host, self._host = self._host, None
        if host and self._stop.detach():
            host.stop(patience)

    def _result(self, seconds: float, method: str, arguments: Any) -> Any:
        reply = self._host.submit(self._host.exchange, seconds, method, arguments)
        if not wait([reply], min(seconds, threading.TIMEOUT_MAX)).done:
            self.close(patience=0)
            raise TimeoutError(f"no result in {seconds:g} s")
        ending, value = reply.result()
        if ending != "returned":
            raise (InputError if ending == "refused" else CodeError)(value)
        return value


class _Thread(Worker):
    """Holds a runner's object in this process. A thread cannot be ended, so one that hangs is left behind."""

    def __init__(self, make: Callable[[], Any]) -> None:
        super().__init__()
        self.exchange = partial(_reply, cache(make))

    def is_alive(self) -> bool:
        return True

    def stop(self, _patience: float) -> None:
        self.close()


class _Process(Worker):
    """Holds a runner's object in another process, to which its thread passes each call."""

    def __init__(self, make: Callable[[], Any], quiet: bool) -> None:
        super().__init__()
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if quiet else None,
            # In a group of its own it is spared Ctrl-C, which would fail the answer in hand.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.submit(pickle.dump, make, self._process.stdin)

    def exchange(self, *call: Any) -> Any:
        message = pickle.dumps(call)
        with suppress(OSError, ValueError):
            self._process.stdin.write(message)
            self._process.stdin.flush()
            return json.loads(self._process.stdout.readline())
        return "exited", f"its process exited with status {self._process.wait()}"

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def stop(self, patience: float) -> None:
        self.submit(self._process.stdin.close)
        wait([self.submit(self._process.wait)], patience)
        _kill(self._process.pid)
        self._process.wait()
        self.submit(self._process.stdout.close)
        self.close()


def _kill(leader: int) -> None:
    """Ends a process and, except on Windows, its whole group."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL)


def _reply(get: Callable[[], Any], _seconds: float, method: str, arguments: Any) -> tuple[str, Any]:
    """Returns how a call ended, and its value or its error's message. Without a method, it only makes the object."""
    try:
        kept = get()
        return "returned", getattr(kept, method)(*arguments) if method else None
    except InputError as error:
        return "refused", str(error)
    except BaseException as error:
        return "raised", described(error)


def serve() -> None:
    """Answers a `_Process` from the other side, on the main thread."""
    # The pipes get new numbers, so that code which prints or reads input cannot disturb them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    atexit.register(_end_children)  # It runs after the exit handlers of the user's code.
    get = cache(pickle.load(requests))
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    with suppress(OSError), replies:
        for seconds, method, arguments in iter(inbox.get, None):
            # This timer needs no turn of the interpreter, so it ends even a busy process whose run was killed.
            faulthandler.dump_traceback_later(min(seconds, 10**6) + _SECONDS_TO_EXIT, file=nowhere, exit=True)
            reply = _reply(get, seconds, method, arguments)
            faulthandler.cancel_dump_traceback_later()
            if not method:  # What has been loaded stays, so later searches for garbage can skip it.
                gc.freeze()
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()


def _end_children() -> None:
    """Ends what this process started, since a run that was killed cannot."""
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()


def _listen(requests: IO[bytes], inbox: SimpleQueue[Any]) -> None:
    """Passes requests on. Once the run has gone, this process must not outlive it."""
    with suppress(Exception), requests:
        while True:
            inbox.put(pickle.load(requests))
    inbox.put(None)
    time.sleep(_SECONDS_TO_EXIT)
    _kill(os.getpid())


class Pool:
    """Lends a fixed number of runners. The same key gets the same runner until it is released."""

    def __init__(self, runners: list[Runner]) -> None:
        self.runners = runners
        self._lent: dict[object, Runner] = {}
        self._lock = threading.Lock()

    def runner_for(self, key: object) -> Runner:
        with self._lock:
            if key not in self._lent:
                self._lent[key] = min(self.runners, key=list(self._lent.values()).count)
            return self._lent[key]

    def release(self, key: object) -> Runner | None:
        with self._lock:
            return self._lent.pop(key, None)

    def close(self) -> None:
        for runner in self.runners:
            runner.close()
