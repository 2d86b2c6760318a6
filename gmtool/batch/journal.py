"""The record of finished runs, from which a benchmark that was killed goes on."""

import fcntl
import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from gmtool.errors import InputError


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """What was seen of one trial. A figure is a log10 value, or for ``mar`` the distance from the solution."""

    key: str
    instance: str
    task: str
    solver: str
    seed: int
    status: str  # of the answer: ok, no-answer, invalid or unchecked
    ending: str  # of the process: finished, timeout, out-of-memory or failed
    detail: str | None
    seconds: float
    peak_bytes: int
    value: float | None
    reference: float | None
    trivial: float | None
    trace: list[tuple[float, float]]  # seconds, and the figure from then on
    time_limit: float
    memory_limit: int
    version: str
    machine: dict[str, str | int]


class Journal:
    """One line of JSON a run, on the disk before the run is reported. A line without its end was never reported."""

    def __init__(self, file: BinaryIO, label: str) -> None:
        self._file, self._label = file, label
        file.seek(0)
        *lines, torn = file.read().split(b"\n")
        self.runs: dict[str, Run] = {}
        for number, line in enumerate(lines, start=1):
            try:
                run = msgspec.json.decode(line, type=Run, strict=False)
            except msgspec.DecodeError as error:
                raise InputError(f"this is no run of gmtool bench: {error}", file=label, line=number) from None
            self.runs[run.key] = run
        self._size = file.tell() - len(torn)
        file.truncate(self._size)

    def add(self, run: Run) -> None:
        line = json.dumps(_spelled(msgspec.structs.asdict(run))).encode() + b"\n"
        try:
            written = 0
            while written < len(line):
                written += self._file.write(line[written:])
            os.fsync(self._file.fileno())
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(self._size)
            raise InputError(f"cannot write the file: {error.strerror}", file=self._label) from None
        self._size += len(line)
        self.runs[run.key] = run


def _spelled(value: Any) -> Any:
    """JSON has no infinity, so log 0 is kept as the text "-inf"."""
    if isinstance(value, dict):
        return {key: _spelled(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_spelled, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def opened_journal(path: Path) -> Iterator[Journal]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b", buffering=0)
    except OSError as error:
        raise InputError(f"cannot write the file: {error.strerror}", file=str(path)) from None
    with file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # unlike flock's, this lock is not inherited by workers
        except (BlockingIOError, PermissionError):
            raise InputError("another benchmark is writing here", file=str(path)) from None
        yield Journal(file, str(path))
