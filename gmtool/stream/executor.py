"""Work done in other processes: on this machine or on a cluster, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Self, TypeVar

Key = TypeVar("Key")
Result = TypeVar("Result")

_POLL_SECONDS = 0.05
_LAST_WORDS_SECONDS = 2.0  # for which tasks may still answer after Ctrl-C


class Executor(ABC):
    slots: int  # how many tasks run at once
    threads: int  # that each may use
    memory: int  # bytes that each may use
    shares_files: bool

    @abstractmethod
    def submit(self, task: Callable[[], Result], seconds: float | None) -> Future[Result]:
        """Run a task that can be pickled. If it is silent for so many seconds, it is killed and fails."""

    @abstractmethod
    def close(self) -> None:
        """End all work now."""

    def interrupt(self) -> bool:
        """Pass Ctrl-C on to the running tasks, and return whether that can be done."""
        return False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def completed(
        self,
        tasks: Iterable[tuple[Key, Callable[[], Result]]],
        seconds: float | None = None,
        while_waiting: Callable[[], None] | None = None,
    ) -> Iterator[tuple[Key, Future[Result]]]:
        """Yield each task's key and future as it ends. Tasks are drawn only as they are needed."""
        pending: dict[Future[Result], Key] = {}
        waiting = iter(tasks)
        try:
            while True:
                for key, task in islice(waiting, max(0, 2 * self.slots - len(pending))):
                    pending[self.submit(task, seconds)] = key
                if not pending:
                    return
                for future in wait(pending, _POLL_SECONDS, FIRST_COMPLETED).done:
                    yield pending.pop(future), future
                if while_waiting:
                    while_waiting()
        except KeyboardInterrupt:
            started = [future for future in pending if not future.cancel()]
            for future in wait(started, _LAST_WORDS_SECONDS if self.interrupt() else 0).done:
                if not future.exception():
                    yield pending.pop(future), future
            raise
        finally:
            for future in pending:
                future.cancel()
