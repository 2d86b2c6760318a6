"""``gmtool sample``."""

import sys
from typing import Any

import click

from gmtool.api.sample import FORMATS, sample
from gmtool.cli import options, started
from gmtool.cli.messages import harmless
from gmtool.cli.output import asked_format
from gmtool.cli.progress import progress_bar
from gmtool.cli.runner import for_each_file
from gmtool.inference.sampling.sources import SOURCES

_METHOD_HELP = "auto is exact where that fits, and else gives weighted rows by is-wmb or samplesearch. [default: auto]"


@click.command("sample")
@click.option("-n", "--rows", "n", type=click.IntRange(0), default=10, metavar="N", help="How many. [default: 10]")
@click.option("--steps", type=click.IntRange(1), metavar="T", help="Of a model over time: draw N sequences this long.")
@options.evidence_options
@options.constraint_options
@options.repeated("--columns", metavar="VAR", help="A variable to write, or several with commas; without any, all.")
@click.option("--missing", type=click.FloatRange(0, 1), default=0.0, metavar="SHARE", help="Blank cells at random.")
@click.option("--method", type=click.Choice(list(SOURCES)), default="auto", help=_METHOD_HELP)
@options.table_size_options
@click.option("--iterations", type=int, metavar="N", help="Rounds of matching for a guide, or sweeps of burn-in.")
@options.budget_options
@options.models_argument
@options.output_options(*FORMATS)
def command(models: tuple[str, ...], format: str | None, as_json: bool, output: str, **asked: Any) -> int:
    """Draw rows from each model's distribution: as a table on a terminal, and otherwise as CSV.

    For many MODELS, the output is a directory, or a name with {name} in it.

    \b
    Examples:
      gmtool sample sample_models/greenhouse.bif -n 1000 -e leaves=wilted -o rows.csv
      gmtool sample sample_models/greenhouse.bif --columns pump,soil --missing 0.2
      gmtool sample sample_models/rota.cnf -n 5
      gmtool sample sample_models/kiln.json -e reading=1150
    """
    to_terminal = output == "-" and sys.stdout.isatty()
    format = asked_format(format, as_json) or ("table" if to_terminal else None)

    def write(model: str, file: str) -> None:
        with progress_bar() as bar:
            bar = None if to_terminal else bar
            sample(model, **asked, output=file, format=format, shown=harmless, on_progress=bar, started=started())

    return for_each_file(models, output, "txt" if format == "table" else format or "csv", write)
