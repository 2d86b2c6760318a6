"""One run of a benchmark: a solver on an instance with a seed, from staging its files to judging its answer."""

import gzip
import math
import os
import platform
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import psutil

import gmtool
from gmtool import formats
from gmtool.arrays import Floats
from gmtool.batch.journal import Run
from gmtool.batch.parcel import Parcel
from gmtool.batch.scoring import Judge
from gmtool.batch.solvers import Solver
from gmtool.batch.supervision import Ending, supervised
from gmtool.batch.worker import heartbeat
from gmtool.errors import GmtoolError, InputError, NoAnswer, blaming
from gmtool.inference.problem import Task
from gmtool.model.network import Network
from gmtool.stream.job import BLAS_THREAD_VARIABLES


class Instance(NamedTuple):
    name: str
    task: Task
    model: str
    evidence: str | None
    query: str | None
    solution: str | None  # a result file that holds the true or best known answer
    reference: float | None = None  # or that answer's log10 value

    @property
    def files(self) -> list[str]:
        return [file for file in (self.model, self.evidence, self.query, self.solution) if file]


class Trial(NamedTuple):
    key: str  # a digest of all that the outcome depends on
    instance: Instance
    solver: Solver
    seed: int
    seconds: float
    memory: int


def run_abroad(trial: Trial, parcel: Parcel) -> Run:
    with parcel.unpacked() as mirror:
        paths = {key: getattr(trial.instance, key) for key in ("model", "evidence", "query", "solution")}
        moved: dict[str, Any] = {key: path and mirror.path(path) for key, path in paths.items()}
        try:
            return run(trial._replace(instance=trial.instance._replace(**moved)))
        except GmtoolError as error:
            raise mirror.restored_error(error) from None


def run(trial: Trial) -> Run:
    """Raise if the instance is at fault. Whatever the solver does is a result."""
    instance, task = trial.instance, trial.instance.task.upper()
    with TemporaryDirectory(prefix="gmtool-") as folder, warnings.catch_warnings(action="ignore"):
        model = Path(folder, Path(Path(instance.model).name.removesuffix(".gz")).stem + ".uai")
        judge = _staged(trial, model)
        truth = instance.reference if instance.solution is None else _truth(judge, instance.solution)
        paths = {"model": "", "evidence": ".evid", "query": ".query", "result": f".{task}"}
        fields = {field: f"{model}{suffix}" for field, suffix in paths.items()}
        fields |= {"task": task, "seed": str(trial.seed), "seconds": f"{trial.seconds:g}"}
        fields |= {"megabytes": str(trial.memory >> 20)}
        heartbeat()
        command, result = trial.solver.command(fields), Path(fields["result"])
        ending = supervised(command, _environment(fields, trial.memory), result, trial.seconds, trial.memory)
    return _judged(trial, judge, truth, ending)


def _environment(fields: dict[str, str], memory: int) -> dict[str, str]:
    """Both years' variables are set, so a competition entry needs no more of a template than its own arguments."""
    names = {"MODEL": "model", "EVID": "evidence", "QUERY": "query", "RESULT": "result"}
    names |= {"TIMESEC": "seconds", "INF_TIME": "seconds"}
    sizes = {"MEMKB": str(memory >> 10), "INF_MEMORY": f"{memory / (1 << 30):g}"}
    return {name: fields[field] for name, field in names.items()} | sizes | dict.fromkeys(BLAS_THREAD_VARIABLES, "1")


def _staged(trial: Trial, model: Path) -> Judge:
    """Give every solver the same plain files: no gzip, and evidence in the one form that all of them read."""
    instance = trial.instance
    if not isinstance(network := formats.read(instance.model), Network):
        raise InputError(f"this is {network.described}, and bench takes networks", file=instance.model)
    if formats.extension_of(instance.model) == ".uai":
        model.write_bytes(_unzipped(instance.model))
    else:
        formats.write(network, model, "uai")
    variables, observed = network.variables, dict[int, int]()
    with blaming(instance.evidence):
        if len(cases := formats.read_evidence(instance.evidence) if instance.evidence else [[]]) != 1:
            raise InputError(f"the file holds {len(cases)} cases of evidence, and an instance has one")
        for name, state in cases[0]:
            index = variables[number := variables.number(name)].state_index(state)
            if observed.setdefault(number, index) != index:
                raise InputError(f"the variable {name} is given two states")
    with blaming(instance.query):
        names = formats.read_query(instance.query) if instance.query else ()
        query = tuple(dict.fromkeys(map(variables.number, names)))
    _write_counted(Path(f"{model}.evid"), [f"{variable} {state}" for variable, state in observed.items()])
    _write_counted(Path(f"{model}.query"), query)
    return Judge(instance.task, network.factors, observed, query)


def _unzipped(path: str) -> bytes:
    data = Path(path).read_bytes()
    return gzip.decompress(data) if path.lower().endswith(".gz") else data


def _write_counted(path: Path, items: Iterable[object]) -> None:
    words = list(map(str, items))
    path.write_text(" ".join([str(len(words)), *words]) + "\n")


def _truth(judge: Judge, solution: str) -> float | Floats:
    with blaming(solution):
        try:
            text = _unzipped(solution).decode("utf-8-sig", "replace")
        except (OSError, EOFError) as error:
            raise InputError(f"cannot read the file: {error}") from None
        return judge.read(text)


def _judged(trial: Trial, judge: Judge, truth: float | Floats | None, ending: Ending) -> Run:
    def figure(answer: float | Floats) -> float | None:
        if isinstance(answer, float):
            return answer
        return judge.distance(answer, truth) if isinstance(truth, np.ndarray) else None

    trace, status, detail, value = [], "no-answer", ending.detail, None
    for seconds, text in ending.results:
        heartbeat()
        try:
            answer = judge.read(text)
        except (InputError, NoAnswer) as error:
            status, value = "invalid" if isinstance(error, InputError) else "unchecked", None
            detail = ending.detail or error.cause
            continue
        status, detail, value = "ok", ending.detail, figure(answer)
        if value == -math.inf and judge.task is not Task.PR:
            status, detail, value = "invalid", "the assignment has weight zero", None
        elif value is not None:
            trace.append((round(seconds, 3), value))
    return Run(
        key=trial.key,
        instance=trial.instance.name,
        task=judge.task.value,
        solver=trial.solver.name,
        seed=trial.seed,
        status=status,
        ending=ending.how,
        detail=detail,
        seconds=ending.seconds,
        peak_bytes=ending.peak_bytes,
        value=value,
        reference=0.0 if isinstance(truth, np.ndarray) else truth,
        trivial=figure(judge.trivial()),
        trace=trace,
        time_limit=trial.seconds,
        memory_limit=trial.memory,
        version=trial.solver.version,
        machine=machine(),
    )


@cache
def machine() -> dict[str, str | int]:
    processor = platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "processor": processor,
        "cores": os.cpu_count() or 1,
        "memory_bytes": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.release()}",
        "python": platform.python_version(),
        "numpy": np.__version__,
        "gmtool": gmtool.__version__,
    }
