"""The approximate methods' errors where the truth is known, and their keeping of limits on a large grid."""

import math
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import generated
from corpus import competition_cases, error, infer_arguments
from timing import ask, ask_with_peak, table

from gmtool.inference.methods import METHODS
from gmtool.inference.problem import Task

SECONDS = 1.0  # for each method and case
CAPPED_SECONDS = 10.0
SUMS = [name for name, method in METHODS.items() if method.is_anytime and {Task.MAR, Task.PR} & set(method.tasks)]
AT_ONCE = 2  # runs, each on one thread


def run(corpus: Path, scratch: Path) -> None:
    header = ["Method", "Outcome", "Wall time, s", "Peak, MiB"]
    table("A 100x100 grid under --time-limit 3 --memory-limit 300M", header, _limits(generated.grid(scratch, 100)))
    header = [
        "Method",
        "Z: answered",
        "median error",
        "within 0.05",
        "Marginals: answered",
        "median error",
        "within 0.01",
    ]
    rows = (_errors(corpus, method, SECONDS) for method in SUMS)
    table(f"Errors with tables capped at 2^14, after {SECONDS:g} s", header, rows)
    table(f"The same after {CAPPED_SECONDS:g} s", header, [_errors(corpus, "search", CAPPED_SECONDS)])


def _error(corpus: Path, method: str, seconds: float, case: dict[str, str]) -> float | None:
    """Return None where the method does not take the model, and infinity where it gives no answer in time."""
    try:
        limits = ["--ibound=14", "--threads=1", "--memory-limit=8G", f"--time-limit={seconds}"]
        return error(corpus, case, ask(*infer_arguments(corpus, case), "--method", method, *limits))
    except subprocess.CalledProcessError as failure:
        if "Traceback" in failure.stderr:
            raise
        return math.inf if failure.returncode == 3 else None


def _errors(corpus: Path, method: str, seconds: float) -> list[object]:
    row: list[object] = [f"`{method}`"]
    for task, near in ((Task.PR, 0.05), (Task.MAR, 0.01)):
        cases = [case for case in competition_cases(corpus, exact=True) if case["task"].lower() == task]
        with ThreadPoolExecutor(AT_ONCE) as pool:
            found = pool.map(partial(_error, corpus, method, seconds), cases if task in METHODS[method].tasks else [])
            errors = [value for value in found if value is not None]
        answered = f"{sum(map(math.isfinite, errors))} of {len(errors)}"
        row += [answered, median(errors), sum(value <= near for value in errors)] if errors else [""] * 3
    return row


def _limits(grid: Path) -> Iterator[list[object]]:
    for name, task in [("auto", task) for task in ("mar", "pr", "mpe")] + [
        (n, m.tasks[0]) for n, m in METHODS.items() if m.is_anytime
    ]:
        started = time.perf_counter()
        answer, peak = ask_with_peak(
            "infer", grid, "--task", task, "--method", name, "--time-limit=3", "--memory-limit=300M"
        )
        yield [
            f"`{name}` ({task})",
            answer.get("guarantee") or answer["error"].partition(": ")[2],
            time.perf_counter() - started,
            peak,
        ]
