"""Finding a benchmark's instances: each model with its evidence, query and solution."""

import csv
import io
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from gmtool import formats
from gmtool.api.conditions import beside
from gmtool.batch.parcel import contents
from gmtool.batch.trial import Instance
from gmtool.errors import InputError, UsageError, blaming, quoted, suggestion
from gmtool.formats import PathLike
from gmtool.inference.problem import Task

LIST_NAME = "cases.tsv"


def instances_at(paths: Iterable[PathLike], task: Task | None, solutions: PathLike | None) -> list[Instance]:
    """A path is a model, a directory of them, a list of instances, or a directory with such a list."""
    if solutions is not None and not Path(solutions).is_dir():
        raise InputError("there is no such directory", file=str(solutions))
    found: dict[tuple[Task, str], Instance] = {}
    for path in map(Path, paths):
        listing = path / LIST_NAME if (path / LIST_NAME).is_file() else path
        is_list = listing.suffix.lower() == ".tsv"
        own = list(_listed(listing, task) if is_list else _gathered(path, task or Task.MAR, solutions))
        if not own:
            raise InputError(f"there is no instance here{f' of the task {task}' if task else ''}", file=str(path))
        for instance in own:
            if found.setdefault((instance.task, instance.name), instance) != instance:
                raise UsageError(f"two instances are called {quoted(instance.name)}; name a directory above both")
    return list(found.values())


def _gathered(path: Path, task: Task, solutions: PathLike | None) -> Iterator[Instance]:
    for model in formats.models_under(path) if path.is_dir() else [path]:
        name = str(model.relative_to(path) if path.is_dir() else model.name).removesuffix(".gz")
        base = Path(solutions, name) if solutions else model.with_name(Path(name).name)
        suffixes = [task.upper(), *["MAP"] * (task is Task.MPE)]
        candidates = (Path(f"{base}.{suffix}{packed}") for suffix in suffixes for packed in ("", ".gz"))
        solution = next((candidate for candidate in candidates if candidate.is_file()), None)
        evidence, query = beside(model, ".evid"), beside(model, ".query") if task is Task.MMAP else None
        if query or task is not Task.MMAP or not path.is_dir():
            evidence_file, query_file, solution_file = (
                str(file) if file else None for file in (evidence, query, solution)
            )
            yield _checked(Instance(name, task, str(model), evidence_file, query_file, solution_file))


def _listed(listing: Path, wanted: Task | None) -> Iterator[Instance]:
    with blaming(str(listing)):
        if (data := contents(str(listing))) is None:
            raise InputError("there is no such file")
        if b"\0" in data:
            raise InputError("this is not a table in UTF-8: it holds a zero byte")
        try:
            rows = csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline=None), delimiter="\t")
            rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
            if "model" not in rows.fieldnames:
                raise InputError("the first line must name the columns, with tabs between them, and one is 'model'")
            for row in rows:
                if not any(str(cell or "").strip() for cell in row.values()):
                    continue
                if None in row or None in row.values():
                    raise InputError("this row does not have one cell for each column", line=rows.line_num)
                cells = {key: cell.strip() for key, cell in row.items() if cell.strip() not in ("", "-")}
                if cells and wanted in (None, (instance := _row(cells, listing.parent, wanted, rows.line_num)).task):
                    yield instance
        except (UnicodeError, csv.Error) as error:
            raise InputError(f"this is not a table in UTF-8: {error}") from None


def _row(cells: dict[str, str], folder: Path, default: Task | None, line: int) -> Instance:
    if (name := cells.get("task", default or Task.MAR).lower()) not in tuple(Task):
        raise InputError(f"there is no task {quoted(name)}{suggestion(name, map(str, Task))}", line=line)
    if "model" not in cells:
        raise InputError("this row names no model", line=line)
    task, reference = Task(name), None
    files = {key: str(folder / cells[key]) for key in ("model", "evidence", "query", "reference") if key in cells}
    try:
        reference = float(cells.get("reference", ""))
    except ValueError:
        if "reference" in cells and not os.path.exists(files["reference"]):
            cause = f"the reference {quoted(cells['reference'])} is neither a number, such as -6.5, nor a file"
            raise InputError(cause, line=line) from None
    else:
        if task is Task.MAR or not reference < math.inf:
            raise InputError("a reference is a solution file, or for pr, mpe and mmap a log10 value", line=line)
        del files["reference"]
    query = files.get("query") if task is Task.MMAP else None
    label = cells.get("id", cells["model"])
    return _checked(
        Instance(label, task, files["model"], files.get("evidence"), query, files.get("reference"), reference)
    )


def _checked(instance: Instance) -> Instance:
    if instance.task is Task.MMAP and not instance.query:
        raise InputError("the task mmap needs a query file", file=instance.model)
    return instance
