"""Clocks, processes and Markdown tables."""

import gc
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

GMTOOL = str(Path(sys.executable).with_name("gmtool"))
# A small parent reports the peak, since a child's figure starts from that of the process that forked it.
_PEAK_OF_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def fastest(*tasks: Callable[[], object], repeats: int = 5) -> list[float]:
    """Return each task's least wall time. The tasks take turns, so that a slow spell hits them alike."""
    times: list[list[float]] = [[] for _ in tasks]
    for _ in range(repeats):
        for task, own in zip(tasks, times, strict=True):
            gc.collect()
            start = time.perf_counter()
            task()
            own.append(time.perf_counter() - start)
    return [min(own) for own in times]


def process(*arguments: object) -> str:
    return subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=True).stdout


def ask(*arguments: object) -> dict[str, Any]:
    return json.loads(process(GMTOOL, *arguments, "--json"))


def ask_with_peak(*arguments: object) -> tuple[dict[str, Any], float]:
    """Return gmtool's answer, and its peak memory in MiB."""
    *answer, peak = process(sys.executable, "-c", _PEAK_OF_CHILD, GMTOOL, *arguments, "--json").splitlines()
    return json.loads(answer[0]) if answer else {}, int(peak) / 1024


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        cells = (
            (f"{cell:.0f}" if 1000 <= abs(cell) < 1e7 else f"{cell:.3g}") if isinstance(cell, float) else str(cell)
            for cell in row
        )
        print(f"| {' | '.join(cells)} |", flush=True)
