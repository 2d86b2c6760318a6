"""What a run may spend, and what the machine has to give."""

import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from gmtool.errors import UsageError, quoted

if TYPE_CHECKING:
    from gmtool.stream.executor import Executor

SAFE_SHARE = 0.8  # of the machine's or the container's memory
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


class Progress(NamedTuple):
    stage: str
    fraction: float | None  # None while the end is unknown


class Limits(TypedDict, total=False):
    """The keyword arguments that every solving function takes. They are the fields of ``Budget``."""

    time_limit: float | None
    memory_limit: int | str | None
    threads: int | None
    seed: int
    on_progress: Callable[[Progress], None] | None
    started: float
    executor: "Executor | None"


@dataclass(frozen=True)
class Budget:
    time_limit: float | None = None  # seconds of wall time
    memory_limit: int | str | None = None  # of the whole process, in bytes or as text such as "4G"
    threads: int | None = None
    seed: int = 0
    on_progress: Callable[[Progress], None] | None = None
    started: float = field(default_factory=time.monotonic)  # when the time limit began to run
    executor: "Executor | None" = None  # takes the slices of a large exact sum

    def __post_init__(self) -> None:
        if self.time_limit is not None and not self.time_limit > 0:
            raise UsageError(f"the time limit must be above zero, not {self.time_limit}")
        if self.threads is not None and self.threads < 1:
            raise UsageError(f"there must be at least one thread, not {self.threads}")
        if self.seed < 0:
            raise UsageError(f"the seed must not be negative, and is {self.seed}")

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> "Budget":
        """Remove the limits from a function's options, and return them."""
        return cls(**{name: options.pop(name) for name in Limits.__optional_keys__ & options.keys()})

    @property
    def memory(self) -> int:
        if self.memory_limit is None:
            return int(SAFE_SHARE * _machine_memory())
        return parse_bytes(self.memory_limit) if isinstance(self.memory_limit, str) else self.memory_limit

    @property
    def cores(self) -> int:
        allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.threads or allowed or 1

    def elapsed(self) -> float:
        return time.monotonic() - self.started


def parse_bytes(text: str) -> int:
    """Read a size such as ``500M``, ``1.5G`` or ``4 GiB``. The units are powers of 1024."""
    if not (match := re.fullmatch(r"\s*(\d{1,18}\.?\d*|\.\d+)\s*(?:([KMGT])I?)?B?\s*", text.upper())):
        raise UsageError(f"{quoted(text)} is not a size such as 500M or 4G")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))


def in_bytes(size: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB", "TiB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:.3g} PiB"


def in_seconds(seconds: float) -> str:
    for unit, length in (("years", 31_557_600), ("days", 86_400), ("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= 2 * length or (length == 1 and seconds >= 0.9995):
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds * 1000:.3g} ms"


def resident_bytes() -> int:
    import psutil

    return psutil.Process().memory_info().rss


@cache
def _machine_memory() -> int:
    stated = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists()]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(int(limit) for limit in stated if limit.isdigit())])
