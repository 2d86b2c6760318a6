"""``gmtool bench``."""

import sys
from typing import Any

import click

from gmtool.api.bench import bench
from gmtool.batch.solvers import FIELDS
from gmtool.batch.standings import Scored, Standing, shown
from gmtool.cli import options
from gmtool.cli.messages import complain
from gmtool.cli.output import Output, json_line
from gmtool.cli.progress import progress_bar
from gmtool.cli.runner import write_whole
from gmtool.cli.text import columns
from gmtool.errors import GmtoolError, UsageError
from gmtool.formats import csv_text
from gmtool.inference.problem import Task

_FORMATS = ("table", "json", "csv")
_SOLVER_HELP = "Another program, run without a shell. Fields: " + " ".join(f"{{{field}}}" for field in FIELDS) + "."
_TASK_HELP = "[default: mar, or every task of a list of instances]"


@click.command("bench")
@click.argument("instances", nargs=-1, required=True, type=click.Path(readable=False))
@click.option("--task", type=click.Choice(list(map(str, Task)), case_sensitive=False), help=_TASK_HELP)
@options.repeated("--method", "methods", metavar="NAME", help="A method of infer, such as bp or 'wmb --ibound 10'.")
@options.repeated("--solver", "solvers", metavar="NAME=COMMAND", help=_SOLVER_HELP)
@click.option("--seeds", type=click.IntRange(1), default=1, metavar="N", help="Run with seeds 0 to N-1. [default: 1]")
@click.option("--time-limit", type=float, default=20.0, metavar="SECONDS", help="Wall time a run. [default: 20]")
@click.option("--memory-limit", default="4G", metavar="SIZE", help="For each run. [default: 4G]")
@click.option("--solutions", type=click.Path(), metavar="DIR", help="Holds X.uai.PR and so on. [default: beside X.uai]")
@click.option("-o", "--output", type=click.Path(), metavar="DIR", help="For the journal, CSV files and HTML report.")
@options.format_options(_FORMATS, "json gives each run.")
@options.batch_options
def command(solvers: tuple[str, ...] | None, format: str | None, as_json: bool, **asked: Any) -> int:
    """Run solvers on INSTANCES under hard limits, and score them as the UAI competitions do.

    INSTANCES are models, directories, or lists in a .tsv file. To resume a benchmark, run its command again.

    \b
    Examples:
      gmtool bench sample_models/grid.uai --task pr --method exact --method 'wmb --ibound 2' -o results/
      gmtool bench sample_models/grid.uai --task mpe --solver 'entry=gmtool-uai {model} {evidence} {query} {task}'
    """
    target = Output.of(_FORMATS, format, as_json, "-")
    templates = dict(solver.partition("=")[::2] for solver in solvers or ())
    if len(templates) < len(solvers or ()):
        raise UsageError("two of the solvers have the same name")

    def show(outcome: Scored | GmtoolError) -> None:
        if isinstance(outcome, GmtoolError):
            complain(str(outcome))
        if target.format == "json":
            fields = (
                outcome.as_dict() if isinstance(outcome, Scored) else {"model": outcome.file, "error": str(outcome)}
            )
            write_whole(sys.stdout.buffer, json_line(fields))

    with progress_bar() as bar:
        result = bench(**asked, solvers=templates, **options.batch()._asdict(), on_run=show, on_progress=bar)
    if result.runs and target.format == "csv":
        write_whole(sys.stdout.buffer, csv_text([Standing._fields, *result.leaderboard]))
    elif result.runs and target.format == "table":
        header = [field.replace("_", " ") for field in Standing._fields]
        lines = columns(header, ([*map(shown, standing)] for standing in result.leaderboard), target.style)
        write_whole(sys.stdout.buffer, "".join(f"{line}\n" for line in lines))
    return result.failures[0].exit_status if result.failures else 0
