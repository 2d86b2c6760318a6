"""A solver's side of a run: its threads, its memory, and the flag that tells it to stop."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from gmtool.stream.budget import Budget, Progress, resident_bytes

if TYPE_CHECKING:
    from concurrent.futures import Executor

Result = TypeVar("Result")

# The command line sets these before NumPy loads, which spares it both idle threads and the search for its BLAS.
BLAS_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_RESERVE = 24 << 20  # for buffers, the allocator's slack and the answer itself


class Stopped(BaseException):
    """Unwinds a solver whose answers are no longer wanted. No ``except Exception`` catches it."""


class Job(ExitStack):
    def __init__(self, budget: Budget | None = None) -> None:
        super().__init__()
        self.budget = budget or Budget()
        self.threads, self.seed = self.budget.cores, self.budget.seed
        self.time_limit = self.budget.time_limit or math.inf
        self.stopped = False
        self.excuse = ""  # why there is no answer yet, where a solver knows
        self.on_stop: list[Callable[[], object]] = []  # called by the driver, such as to end a child process
        self._stage, self._done, self._total = "reading", 0.0, 0.0
        self._blas_is_serial = all(os.environ.get(name) == "1" for name in BLAS_THREAD_VARIABLES)

    def begin(self, stage: str, total: float = 0) -> None:
        """Name the work that starts now, and say how much of it ``advance`` will report, if that is known."""
        self._stage, self._done, self._total = stage, 0.0, total

    def advance(self, work: float = 0) -> None:
        """Report work done. A solver calls this every few milliseconds, since it is where a solver is stopped."""
        self._done += work
        if self.stopped:
            raise Stopped

    def stop(self) -> None:
        self.stopped = True
        for action in self.on_stop:
            action()

    def stop_by_default_after(self, seconds: float) -> None:
        """Set the time limit, unless the user has."""
        self.time_limit = self.budget.time_limit or seconds

    def progress(self) -> Progress:
        fraction = self._done / self._total if self._total else self.budget.elapsed() / self.time_limit
        return Progress(self._stage, min(fraction, 1.0) if self._total or fraction else None)

    def seconds_left(self) -> float:
        """Read the clock. Only a portfolio should: a plain solver's work must not depend on the machine's load."""
        return self.time_limit - self.budget.elapsed()

    def room_for(self, wanted: float) -> float:
        """Return how many of the wanted bytes may be allocated."""
        if self.budget.memory_limit is None and wanted < self.budget.memory / 32:
            return wanted  # not worth loading psutil for
        return min(wanted, max(0.0, 0.95 * self.budget.memory - resident_bytes() - _RESERVE))

    def has_room(self, size: float) -> bool:
        return self.room_for(size) >= size

    def in_parallel(self, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        """Run tasks that release the GIL, one in this thread and the others in the job's pool."""
        others = [self._pool.submit(task) for task in tasks[1:]]
        return [tasks[0](), *(other.result() for other in others)]

    def keep_blas_serial(self) -> None:
        """Hold BLAS to one thread until the job ends, since the job shares its own threads out."""
        if not self._blas_is_serial:
            from threadpoolctl import threadpool_limits

            self.enter_context(threadpool_limits(1, "blas"))
            self._blas_is_serial = True

    @cached_property
    def _pool(self) -> "Executor":
        from concurrent.futures import ThreadPoolExecutor

        return self.enter_context(ThreadPoolExecutor(max(self.threads - 1, 1)))
