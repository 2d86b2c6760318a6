"""A warm process that runs one task at a time, and is replaced if it dies or hangs."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn, TypeVar

from gmtool.errors import GmtoolError, NoAnswer
from gmtool.stream.driver import SolverThread
from gmtool.stream.job import BLAS_THREAD_VARIABLES

Result = TypeVar("Result")

_START = "import sys; from gmtool.batch.worker import serve; serve(int(sys.argv[1]), int(sys.argv[2]))"
_START_SECONDS = 60.0  # a new interpreter's imports do not count against the first task
_ORPHAN_POLL_SECONDS = 0.1
_STOP_SECONDS = 0.05
_to_parent: list[Connection] = []
_child_groups: set[int] = set()  # process groups that a task has started, and that must not outlive the worker


class WorkerLost(GmtoolError):
    """The process that had the task died."""


class Worker:
    """The parent's side. The process leads a session of its own, so that killing it also kills what it started."""

    def __init__(self) -> None:
        self._is_closed, self._lock = False, threading.RLock()
        self._child_groups: set[int] = set()
        self._start()

    def _start(self) -> None:
        self._connection, theirs = Pipe()
        self._process, self._is_warm, parent = None, False, os.getpid()
        if threading.active_count() > 1:  # a fork inherits the imports, but is safe only without threads
            command = [sys.executable, "-P", "-c", _START, str(theirs.fileno()), str(parent)]
            self._process = subprocess.Popen(
                command,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env=os.environ | dict.fromkeys(BLAS_THREAD_VARIABLES, "1"),
                start_new_session=True,
            )
        self._pid = self._process.pid if self._process else os.fork()
        if not self._pid:
            os.setsid()
            serve(os.dup(theirs.fileno()), parent)
        theirs.close()

    def call(self, task: Callable[[], Result], seconds: float | None) -> Result:
        with self._lock:
            if self._is_closed:
                raise WorkerLost("the run was stopped")
            if self._pid and self._connection.poll():  # it died while idle, which is no task's fault
                self._end()
            if not self._pid:
                self._start()
        try:
            self._connection.send(task)
            while self._connection.poll(seconds if self._is_warm else _START_SECONDS):
                self._is_warm = True
                if isinstance(reply := self._connection.recv(), tuple):
                    break
                self._child_groups = reply
            else:
                self._end()
                raise NoAnswer("it hung past the time limit, and was killed")
        except (EOFError, OSError):
            raise WorkerLost(f"its worker {fate(self._end())}") from None
        result, failure, is_spent = reply
        if is_spent:
            self._end()
        if failure:
            raise failure
        return result

    def send_signal(self, number: int) -> None:
        with self._lock, suppress(ProcessLookupError):
            if self._pid:
                os.kill(self._pid, number)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._end()

    def _end(self) -> int:
        """Kill the process and all that it started, and return its exit code."""
        with self._lock:
            pid, self._pid = self._pid, 0
            if not pid:
                return -signal.SIGKILL
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)  # one just forked has no group yet
            kill_groups([pid, *self._child_groups])
            self._child_groups = set()
            return self._process.wait() if self._process else os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def fate(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exited with status {exit_code}"
    return f"was killed by signal {-exit_code} ({signal.strsignal(-exit_code)})"


def heartbeat() -> None:
    """From a task: start its allowance of silence anew."""
    for connection in _to_parent:
        connection.send(_child_groups)


@contextmanager
def owning(group: int) -> Iterator[None]:
    """From a task: have a process group killed if either the worker or its parent dies meanwhile."""
    _child_groups.add(group)
    try:
        heartbeat()
        yield
    finally:
        kill_groups([group])
        _child_groups.discard(group)
        heartbeat()


def kill_groups(groups: list[int]) -> None:
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)


def serve(descriptor: int, parent: int) -> NoReturn:
    try:
        _to_parent[:] = [connection := Connection(descriptor)]
        threading.Thread(target=_die_with, args=[parent], daemon=True).start()
        is_first = True
        while True:
            task = connection.recv()
            if is_first:
                heartbeat()
            is_first = False
            result, failure = _attempt(task)
            others = [thread for thread in threading.enumerate() if isinstance(thread, SolverThread)]
            for thread in others:
                thread.join(_STOP_SECONDS)
            # A solver that has not stopped would take time and memory from the next task.
            connection.send((result, failure, any(thread.is_alive() for thread in others)))
    finally:
        os._exit(1)


def _attempt(task: Callable[[], Any]) -> tuple[Any, GmtoolError | None]:
    try:
        return task(), None
    except GmtoolError as error:
        return None, error
    except MemoryError:
        return None, NoAnswer("the machine ran out of memory")
    except OSError as error:
        return None, GmtoolError(f"its worker failed: {error.strerror or error}")
    except Exception as error:
        return None, GmtoolError(f"this is a fault in gmtool: {error!r}")


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_ORPHAN_POLL_SECONDS)
    kill_groups([*_child_groups, os.getpid()])
