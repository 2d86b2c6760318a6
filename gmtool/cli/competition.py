"""``gmtool-uai``: inference as the UAI competitions call it."""

import math
import os
from pathlib import Path
from typing import Any

import click

from gmtool import formats
from gmtool.api.infer import infer
from gmtool.api.inference_answer import Inference
from gmtool.cli import options, started
from gmtool.cli.infer_views import result_file
from gmtool.cli.runner import refuse_to_overwrite
from gmtool.errors import UsageError, quoted, require_one_of

_TASKS = {"PR": "pr", "MAR": "mar", "MPE": "mpe", "MAP": "mpe", "MMAP": "mmap"}
_SPARE_SHARE, _SPARE_SECONDS = 0.02, 0.25  # of the time limit, left for writing the last answer


@click.command("gmtool-uai", context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("words", nargs=-1, metavar="[MODEL EVID QUERY] TASK")
@click.option("--method", default="auto", metavar="NAME", help="As for gmtool infer. [default: auto]")
@options.table_size_options
@click.option("--iterations", type=int, metavar="N", help="As for gmtool infer.")
@click.option("--samples", type=int, metavar="N", help="As for gmtool infer.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="For all that is random. [default: 0]")
def command(words: tuple[str, ...], **asked: Any) -> None:
    """Solve one instance on one core, replacing the result file whenever the answer improves.

    TASK is PR, MAR, MPE (or MAP) or MMAP.

    \b
    As in 2014, with INF_TIME in seconds and INF_MEMORY in GB. The result is grid.uai.PR, in this directory:
      gmtool-uai models/grid.uai models/grid.uai.evid models/grid.uai.query PR

    \b
    As in 2022, with paths in MODEL, EVID, QUERY and RESULT, and limits in TIMESEC and MEMKB:
      gmtool-uai PR
    """
    if len(words) == 4:
        model, evidence, query, name = words
        result, seconds, memory = f"{Path(model).name}.{name}", _limit("INF_TIME"), _limit("INF_MEMORY", 1 << 30)
    elif len(words) == 1 and os.environ.get("MODEL") and os.environ.get("RESULT"):
        model, evidence, query, result = (os.environ.get(key, "") for key in ("MODEL", "EVID", "QUERY", "RESULT"))
        name, seconds, memory = words[0], _limit("TIMESEC"), _limit("MEMKB", 1 << 10)
    else:
        raise click.UsageError("Give MODEL EVID QUERY TASK, or else TASK alone with MODEL and RESULT set.")
    require_one_of(_TASKS, name.upper(), "task")
    task = _TASKS[name.upper()]
    refuse_to_overwrite(result, [model, evidence, query])

    def write(answer: Inference) -> None:
        with formats.whole_file(result) as stream:
            stream.write((name.upper() + result_file(answer).removeprefix(task.upper())).encode())

    answer = infer(
        model,
        task,
        evidence={},
        evidence_file=evidence or None,
        query_file=query if task == "mmap" and query else None,
        time_limit=seconds and max(seconds * (1 - _SPARE_SHARE) - _SPARE_SECONDS, seconds / 2),
        memory_limit=None if memory is None else int(memory),
        threads=1,
        on_answer=write,
        started=started(),
        **asked,
    )
    write(answer)


def _limit(name: str, unit: int = 1) -> float | None:
    if not (text := os.environ.get(name, "").strip()):
        return None
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < 1e15:
        raise UsageError(f"{name} must be a number above zero, not {quoted(text)}")
    return value * unit
