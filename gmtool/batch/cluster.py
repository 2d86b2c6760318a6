"""The executor of ``--cluster``: each thread of each Dask worker minds one warm process of gmtool's."""

import logging
import pickle
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from distributed import Client

import gmtool
from gmtool.batch.worker import Worker, WorkerLost
from gmtool.errors import GmtoolError, InputError
from gmtool.stream.budget import SAFE_SHARE, Budget
from gmtool.stream.executor import Executor

Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_here = threading.local()


class Cluster(Executor):
    """Dask runs a task again elsewhere if its machine is lost. A task that kills its own process fails alone."""

    shares_files = False

    def __init__(self, address: str, budget: Budget) -> None:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # each failure is reported with its model
        connect: Any = Client
        try:
            self._client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"cannot reach a Dask scheduler: {error}", file=address) from None
        self._client.wait_for_workers(1)
        workers = self._client.scheduler_info()["workers"].values()
        shares = [int(SAFE_SHARE * w["memory_limit"] / w["nthreads"]) for w in workers if w["memory_limit"]]
        self.memory = min(shares) if shares and budget.memory_limit is None else budget.memory
        self.threads, self.slots = budget.threads or 1, 1
        self._count_slots()

    def _count_slots(self) -> None:
        """A batch system adds workers as its queue allows."""
        with suppress(OSError):
            self.slots = max(1, sum(self._client.nthreads().values()))

    def submit(self, task: Callable[[], Result], seconds: float | None) -> Future[Result]:
        self._count_slots()
        local: Future[Result] = Future()
        try:
            remote = self._client.submit(_isolated, pickle.dumps(task), seconds, gmtool.__version__, pure=False)
        except Exception as error:
            local.set_exception(_lost(error))
            return local
        remote.add_done_callback(partial(_settle, local))
        local.add_done_callback(lambda _: remote.release())
        return local

    def close(self) -> None:
        self._client.close()


def _lost(error: BaseException) -> WorkerLost:
    return WorkerLost(f"the cluster lost the job: {type(error).__name__}: {error}")


def _settle(local: Future[Any], remote: Any) -> None:
    try:
        result, failure = pickle.loads(remote.result())
    except BaseException as error:  # Dask's cancellations are no Exception
        result, failure = None, _lost(error)
    with suppress(InvalidStateError):  # it was cancelled meanwhile
        if failure:
            local.set_exception(failure)
        else:
            local.set_result(result)


def _isolated(task: bytes, seconds: float | None, version: str) -> bytes:
    """Tasks and results travel as bytes, so that Dask does not search them for its own collections."""
    if version != gmtool.__version__:
        return pickle.dumps((None, GmtoolError(f"the cluster has gmtool {gmtool.__version__}, and this is {version}")))
    if not hasattr(_here, "worker"):
        _here.worker = Worker()
    try:
        return pickle.dumps((_here.worker.call(pickle.loads(task), seconds), None))
    except GmtoolError as error:
        return pickle.dumps((None, error))
