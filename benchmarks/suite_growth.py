"""Each command and method with a fixed amount of work, at one size and at ten times that."""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import generated
from timing import GMTOOL, fastest, process, table

import gmtool


class Job(NamedTuple):
    command: str
    inputs: Callable[[Path, int], list[Path]]
    size: int
    unit: str
    options: dict[str, Any] = {}  # of the function; each is also the command's option of that name


def _made(make: Callable[..., Path], *more: Any) -> Callable[[Path, int], list[Path]]:
    return cache(lambda folder, size: [make(folder, size, *more)])


_LADDER, _ROWS, _CORRIDOR = _made(generated.ladder), _made(generated.rows), _made(generated.corridor)
_GRID = _made(lambda folder, cells: generated.grid(folder, round(math.sqrt(cells))))
_SAMPLED = {"ibound": 6, "samples": 200}
_TURNS = {"task": "mpe", "iterations": 10}
JOBS = [
    *(Job("infer", _LADDER, 2000, "variables", {"task": task}) for task in ("mar", "mpe")),
    *(Job("infer", _LADDER, 200, "variables", {"method": name, "samples": 1000}) for name in ("lw", "ais")),
    Job("infer", _GRID, 900, "variables", {"method": "bp", "iterations": 20}),
    *(Job("infer", _GRID, 400, "variables", {"method": n, "ibound": 6, "iterations": 2}) for n in ("ijgp", "wmb")),
    *(Job("infer", _GRID, 400, "variables", {"method": n} | _SAMPLED) for n in ("search", "is-wmb", "is-ijgp")),
    *(Job("infer", _GRID, 400, "variables", {"method": n} | _SAMPLED) for n in ("samplesearch", "samplesearch-traces")),
    Job("infer", _GRID, 100, "variables", {"method": "gibbs", "cutset": 4, "iterations": 4}),
    Job("infer", _GRID, 400, "variables", {"method": "low-rank", "task": "pr", "ibound": 9}),
    *(Job("infer", _GRID, 900, "variables", {"method": n} | _TURNS) for n in ("dual", "lns", "anneal")),
    Job("sample", lambda folder, _: _LADDER(folder, 16), 100_000, "rows"),
    Job("dsep", _LADDER, 5000, "variables", {"x": "v0", "y": "v4999"}),
    *(Job("info", _made(generated.ladder, form), 2000, f"variables, {form}") for form in ("bif", "xml", "net", "json")),
    *(Job("convert", _LADDER, 2000, "variables", {"format": form}) for form in ("bif", "xmlbif", "uai", "json")),
    Job("draw", _LADDER, 500, "variables", {"bars": True}),
    *(Job("learn", _ROWS, 50_000, "rows", {"method": n}) for n in ("auto", "hill-climbing", "pc", "chow-liu")),
    Job("learn", _made(generated.rows, 16, 0.1), 2000, "rows with gaps", {"method": "hill-climbing"}),
    Job("predict", lambda folder, n: _LADDER(folder, 16) + _ROWS(folder, n), 50_000, "rows", {"target": "v8"}),
    Job("credal-bounds", _made(generated.chain), 1000, "variables", {"epsilon": 0.05}),
    *(Job("solve-mdp", _CORRIDOR, 10_000, "states", {"method": name}) for name in ("auto", "vi", "pi")),
    Job("solve-mdp", _CORRIDOR, 10_000, "states", {"epsilon": 0.1}),
    Job("decide", _made(generated.stages), 100, "stages"),
]


def run(corpus: Path, scratch: Path) -> None:
    warnings.simplefilter("ignore")
    header = ["Job", "Size", "API, s", "Ten times, s", "Ratio", "Process, s", "Ten times, s"]
    table("Growth, on one thread", header, (_row(job, scratch) for job in JOBS))


def _row(job: Job, scratch: Path) -> list[object]:
    (small, whole), (large, whole_large) = (_calls(job, size, scratch) for size in (job.size, 10 * job.size))
    times = fastest(small, large, repeats=2) + fastest(whole, whole_large, repeats=1)
    title = " ".join([job.command, *_words(job.options)])
    return [f"`{title}`", f"{job.size:,} {job.unit}", *times[:2], times[1] / times[0], *times[2:]]


def _words(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        yield value if name in "xy" else f"--{name}" if value is True else f"--{name} {value}"


def _calls(job: Job, size: int, scratch: Path) -> tuple[Callable[[], object], Callable[[], object]]:
    """Return the call of the function, and that of the command."""
    inputs, options = job.inputs(scratch, size), job.options | {"threads": 1}
    if job.command == "convert":
        inputs, options = [*inputs, scratch / "converted"], job.options
    rows = {"n": size} if job.command == "sample" else {}
    words = [*" ".join(_words(options)).split(), *(f"-n{n}" for n in rows.values())]
    function = getattr(gmtool, job.command.replace("-", "_"))
    return partial(function, *inputs, **options, **rows), partial(process, GMTOOL, job.command, *inputs, *words)
