"""The one owner of the deadline, the memory limit, Ctrl-C and progress."""

import threading
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from gmtool.errors import NoAnswer
from gmtool.stream.budget import Budget, in_bytes, resident_bytes
from gmtool.stream.job import Job, Stopped

Raw = TypeVar("Raw")
Final = TypeVar("Final")

_POLL_SECONDS = 0.05
_QUIET_SECONDS = 0.3  # a shorter run shows no progress, and under the default limit its memory is not watched


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the best answer so far, or None."""

    def __init__(self, answer: Any) -> None:
        super().__init__()
        self.answer = answer


def drive(
    solver: Callable[[Job], Iterable[Raw]],
    budget: Budget,
    finish: Callable[[Raw], Final],
    on_answer: Callable[[Final], None] | None = None,
) -> Final:
    """Return ``finish`` of the last answer that the solver yields within the budget.

    The solver runs in a thread of its own, so that no long step of its can hold the deadline up. ``on_answer`` is
    shown better answers on the way, as often as takes under a tenth of the time.
    """
    worker = SolverThread(solver, Job(budget))
    try:
        worker.start()
        shortage = _watch(worker, (lambda raw: on_answer(finish(raw))) if on_answer else None)
    except KeyboardInterrupt:
        worker.job.stop()
        raise Interrupted(finish(worker.latest[0]) if worker.latest else None) from None
    finally:
        worker.job.stop()
    if isinstance(worker.failure, MemoryError):
        shortage = "the machine ran out of memory"
    elif worker.failure:
        raise worker.failure
    if not worker.latest:
        raise NoAnswer(worker.job.excuse or f"{shortage} before there was an answer")
    return finish(worker.latest[0])


class SolverThread(threading.Thread, Generic[Raw]):
    def __init__(self, solver: Callable[[Job], Iterable[Raw]], job: Job) -> None:
        super().__init__(daemon=True)
        self.solver, self.job = solver, job
        self.latest: tuple[Raw] | None = None
        self.failure: Exception | None = None
        self.ended = threading.Event()

    def run(self) -> None:
        try:
            with self.job:
                for answer in self.solver(self.job):
                    self.latest = (answer,)
                    self.job.advance()
        except Stopped:
            pass
        except Exception as error:
            self.failure = error
        finally:
            self.ended.set()


def _watch(worker: SolverThread[Raw], show: Callable[[Raw], None] | None) -> str:
    """Wait for the worker to end or for a limit to be reached, and say which."""
    job, budget = worker.job, worker.job.budget
    memory, shown, next_showing = budget.memory, None, 0.0
    while not worker.ended.wait(max(0.0, min(_POLL_SECONDS, job.seconds_left()))):
        if job.seconds_left() <= 0:
            return f"the time limit of {job.time_limit:g} s ran out"
        is_long = budget.elapsed() > _QUIET_SECONDS
        if (is_long or budget.memory_limit is not None) and resident_bytes() > memory:
            return f"the memory limit of {in_bytes(memory)} was reached"
        if is_long and budget.on_progress:
            budget.on_progress(job.progress())
        if show and (latest := worker.latest) and latest is not shown and (now := budget.elapsed()) >= next_showing:
            show(latest[0])
            shown, next_showing = latest, now + 10 * (budget.elapsed() - now)
    return "the method gave up"
