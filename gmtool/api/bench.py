"""``gmtool.bench``."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from gmtool import formats
from gmtool.api.instances import instances_at
from gmtool.api.names import each_of
from gmtool.batch import report, trial
from gmtool.batch.executors import executor_for
from gmtool.batch.journal import Journal, Run, opened_journal
from gmtool.batch.parcel import Parcel, contents
from gmtool.batch.scoring import CHECK_SECONDS
from gmtool.batch.solvers import Solver
from gmtool.batch.standings import Scored, Standing, leaderboard, run_rows, scored
from gmtool.batch.trial import Instance, Trial
from gmtool.errors import GmtoolError, InputError, UsageError, quoted, require_one_of, warn
from gmtool.formats import PathLike, csv_text
from gmtool.inference.problem import Task
from gmtool.stream.budget import Budget, Progress, in_bytes

MOST_SECONDS = 7 * 86_400
MOST_RUNS = 1_000_000
_JUDGING_SECONDS = 2 * CHECK_SECONDS  # of silence beyond the time limit, before a worker counts as hung


@dataclass(frozen=True)
class Benchmark:
    runs: list[Scored]
    leaderboard: list[Standing]
    failures: list[GmtoolError]  # of runs that could not be made; they are tried again when the benchmark resumes


def bench(
    instances: PathLike | Iterable[PathLike],
    task: str | None = None,
    *,
    methods: str | Iterable[str] | None = None,
    solvers: Mapping[str, str] | None = None,
    seeds: int = 1,
    time_limit: float = 20.0,
    memory_limit: int | str = "4G",
    solutions: PathLike | None = None,
    output: PathLike | None = None,
    jobs: int = 1,
    cluster: str | None = None,
    on_run: Callable[[Scored | GmtoolError], None] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Benchmark:
    """Run each of gmtool's ``methods`` and each other solver on each instance, once for each seed, and score them.

    ``solvers`` maps names to command templates. ``output`` is a directory for the journal, the CSV files and the
    report; runs that its journal holds are not repeated. ``on_run`` is shown each run, or its failure, as it ends.
    """
    if task is not None:
        require_one_of(tuple(Task), task, "task")
    budget = Budget(time_limit, memory_limit)
    if time_limit > MOST_SECONDS or seeds < 1:
        raise UsageError("there must be at least one seed, and the time limit must be within a week")
    entrants = _entrants(each_of(methods), solvers or {}, cluster)
    paths = [instances] if isinstance(instances, str) or not isinstance(instances, Iterable) else instances
    found = instances_at(paths, Task(task) if task else None, solutions)
    if len(found) * len(entrants) * seeds > MOST_RUNS:
        raise UsageError(f"that would be over {MOST_RUNS:,} runs, which is the limit")
    if cluster is None and jobs * budget.memory > Budget().memory and jobs > 1:
        warn(f"{jobs} runs of {in_bytes(budget.memory)} each may not fit this machine; lower --memory-limit")
    trials = [one for instance in found for one in _trials(instance, entrants, seeds, budget)]
    if not trials:
        raise UsageError("none of these methods can do the task")
    failures: dict[str, GmtoolError] = {}
    with ExitStack() as stack:
        folder = Path(output or stack.enter_context(TemporaryDirectory(prefix="gmtool-")))
        journal = stack.enter_context(opened_journal(folder / "journal.jsonl"))
        for done, outcome in enumerate(_outcomes(trials, journal, jobs, cluster, budget), start=1):
            if isinstance(outcome, Run) and on_run:
                on_run(scored([outcome])[0])
            elif isinstance(outcome, GmtoolError) and failures.setdefault(str(outcome), outcome) is outcome and on_run:
                on_run(outcome)
            if on_progress:
                on_progress(Progress(f"{done}/{len(trials)} runs", done / len(trials)))
        runs = scored([journal.runs[one.key] for one in trials if one.key in journal.runs])
        result = Benchmark(runs, leaderboard(runs), list(failures.values()))
        if unscored := {one.run.instance for one in runs if one.reference is None}:
            cause = f"{len(unscored):,} of the {len(found):,} instances have no solution, and count for no score"
            warn(f"{cause}; a solution is a result file beside its model, such as X.uai.PR, which infer -o writes")
        if output and runs:
            _write_files(result, folder)
    return result


def _entrants(methods: list[str], templates: Mapping[str, str], cluster: str | None) -> list[Solver]:
    entrants = list(map(Solver.of_method, methods or ([] if templates else ["auto"])))
    entrants += [Solver.of_template(name, template) for name, template in templates.items()]
    if len({solver.name for solver in entrants}) < len(entrants):
        raise UsageError("two of the methods and solvers have the same name")
    for solver in entrants:
        if not (solver.is_own or cluster or shutil.which(solver.words[0])):
            raise InputError(f"the solver {quoted(solver.name)} names no program: {quoted(solver.words[0], 200)}")
    return entrants


def _trials(instance: Instance, entrants: Sequence[Solver], seeds: int, budget: Budget) -> Iterator[Trial]:
    """A key covers the files' contents, the solver's version and the limits, so no stale run is ever reused."""
    assert budget.time_limit
    files = instance.model, instance.evidence, instance.query, instance.solution
    about = instance.name, instance.task.value, instance.reference, [file and _digest(file) for file in files]
    limits = float(budget.time_limit), budget.memory
    for solver in (solver for solver in entrants if instance.task in solver.tasks):
        for seed in range(seeds):
            key = hashlib.sha256(repr((about, solver[:3], seed, limits)).encode()).hexdigest()[:32]
            yield Trial(key, instance, solver, seed, *limits)


def _digest(file: str) -> str | None:
    try:
        return hashlib.sha256(contents(file) or b"").hexdigest()
    except InputError:
        return None  # its runs will say why


def _outcomes(
    trials: Sequence[Trial], journal: Journal, jobs: int, cluster: str | None, budget: Budget
) -> Iterator[Run | GmtoolError]:
    left = [one for one in trials if one.key not in journal.runs]
    yield from (journal.runs[one.key] for one in trials if one.key in journal.runs)
    if not left:
        return
    with executor_for(min(jobs, len(left)), cluster, budget) as executor:
        tasks = ((one, _task(one, executor.shares_files)) for one in left)
        for one, future in executor.completed(tasks, left[0].seconds + _JUDGING_SECONDS):
            try:
                run = future.result()
            except GmtoolError as error:
                error.file = error.file or one.instance.model
                yield error
            else:
                journal.add(run)
                yield run


def _task(one: Trial, shares_files: bool) -> Callable[[], Run]:
    try:
        return (
            partial(trial.run, one) if shares_files else partial(trial.run_abroad, one, Parcel.of(one.instance.files))
        )
    except GmtoolError as error:
        return partial(_fail, error)


def _fail(error: GmtoolError) -> Run:
    raise error


def _write_files(result: Benchmark, folder: Path) -> None:
    texts = {
        "runs.csv": csv_text(run_rows(result.runs)),
        "leaderboard.csv": csv_text([Standing._fields, *result.leaderboard]),
        "report.html": report.page(result.runs, result.leaderboard),
    }
    for name, text in texts.items():
        with formats.whole_file(folder / name) as stream:
            stream.write(text.encode(errors="backslashreplace"))
