"""Running one solver's process under hard limits of time and memory, and watching its result file."""

import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from gmtool.batch.worker import fate, owning
from gmtool.errors import InputError, quoted

OUTPUT_BYTES = 256 << 20  # of a result file, and of a solver's printing
_POLL_SECONDS = 0.005
_MEMORY_POLL_SECONDS = 0.05
_GROWTH = 1.25  # of the time from one kept snapshot to the next


class Ending(NamedTuple):
    how: str  # finished, timeout, out-of-memory or failed
    detail: str | None
    seconds: float
    peak_bytes: int
    results: list[tuple[float, str]]  # when the result file changed, and to what; the last is what counts


def supervised(
    words: Sequence[str], environment: Mapping[str, str], result: Path, seconds: float, memory: int
) -> Ending:
    """Run a command in the result's directory. One that writes no result file is read from its standard output."""
    printed, complaints = result.with_name("stdout.log"), result.with_name("stderr.log")
    with printed.open("wb") as stdout, complaints.open("wb") as stderr:
        try:
            process = subprocess.Popen(
                words,
                cwd=result.parent,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                process_group=0,
            )
        except OSError as error:
            raise InputError(f"cannot run {quoted(words[0], 200)}: {error.strerror}") from None
    watch = _Watch(process.pid, result)
    try:
        with owning(process.pid):
            how = watch.until_over(process, seconds, memory, [result, printed, complaints])
            elapsed = watch.elapsed()
    finally:
        watch.kill_all()
        process.wait()
    if not (last := _text(result) or _text(printed)).strip():
        watch.results.clear()
    elif not watch.results or watch.results[-1][1] != last:
        watch.results.append((elapsed, last))
    detail = None
    if how == "flooded":
        how, detail = "failed", f"it wrote over {OUTPUT_BYTES >> 20} MiB"
    elif how == "finished" and process.returncode:
        last_words = _text(complaints).strip().rpartition("\n")[2][-300:].replace(f"{result.parent}/", "")
        how, detail = "failed", f"it {fate(process.returncode)}" + (f": {last_words}" if last_words else "")
    return Ending(how, detail, elapsed, watch.peak, watch.results)


def _text(path: Path) -> str:
    if not path.is_file() or _size(path) > OUTPUT_BYTES:
        return ""
    with suppress(FileNotFoundError):
        return path.read_text("utf-8-sig", "replace")
    return ""


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


class _Watch:
    def __init__(self, pid: int, result: Path) -> None:
        self.leader, self.result, self.started = psutil.Process(pid), result, time.monotonic()
        self.family = {self.leader}  # every descendant seen, since one may leave the group or lose its parent
        self.peak = 0
        self.results: list[tuple[float, str]] = []

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def until_over(self, process: subprocess.Popen[bytes], seconds: float, memory: int, files: list[Path]) -> str:
        next_look = next_snapshot = 0.0
        while process.poll() is None:
            if (now := self.elapsed()) >= seconds:
                return "timeout"
            if now >= next_look:
                next_look = now + _MEMORY_POLL_SECONDS
                self.peak = max(self.peak, self._resident())
                if self.peak > memory:
                    return "out-of-memory"
                if max(map(_size, files)) > OUTPUT_BYTES:
                    return "flooded"
                if now >= next_snapshot and (text := _text(self.result)):
                    next_snapshot = now * _GROWTH
                    if not self.results or text != self.results[-1][1]:
                        self.results.append((now, text))
            time.sleep(_POLL_SECONDS)
        return "finished"

    def _resident(self) -> int:
        total = 0
        with suppress(psutil.Error):
            self.family.update(self.leader.children(recursive=True))
        for member in self.family.copy():
            try:
                total += member.memory_info().rss
            except psutil.Error:
                self.family.discard(member)
        return total

    def kill_all(self) -> None:
        for member in self.family:
            with suppress(psutil.Error):
                member.kill()
