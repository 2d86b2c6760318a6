"""The executor of ``--jobs``, and choosing between it and that of ``--cluster``."""

import signal
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import TypeVar

from gmtool.batch.worker import Worker
from gmtool.errors import UsageError
from gmtool.stream.budget import Budget
from gmtool.stream.executor import Executor

Result = TypeVar("Result")

MOST_JOBS = 1024


def executor_for(jobs: int, cluster: str | None, budget: Budget) -> Executor:
    """Local jobs divide the budget's threads and memory among them. On a cluster, each task gets all of it."""
    if not 1 <= jobs <= MOST_JOBS:
        raise UsageError(f"--jobs must lie between 1 and {MOST_JOBS}")
    if cluster is None:
        return LocalWorkers(jobs, budget)
    try:
        from gmtool.batch.cluster import Cluster
    except ImportError:
        raise UsageError("--cluster needs Dask: pip install distributed") from None
    return Cluster(cluster, budget)


class LocalWorkers(Executor):
    shares_files = True

    def __init__(self, jobs: int, budget: Budget) -> None:
        self.slots, self.threads, self.memory = jobs, max(1, budget.cores // jobs), budget.memory // jobs
        self._workers = [Worker() for _ in range(jobs)]
        self._idle: SimpleQueue[Worker] = SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._minders = ThreadPoolExecutor(jobs)

    def submit(self, task: Callable[[], Result], seconds: float | None) -> Future[Result]:
        return self._minders.submit(self._call, task, seconds)

    def _call(self, task: Callable[[], Result], seconds: float | None) -> Result:
        worker = self._idle.get()
        try:
            return worker.call(task, seconds)
        finally:
            self._idle.put(worker)

    def interrupt(self) -> bool:
        for worker in self._workers:
            worker.send_signal(signal.SIGINT)
        return True

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        self._minders.shutdown(cancel_futures=True)
