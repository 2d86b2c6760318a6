"""``gmtool track``."""

from collections.abc import Iterator
from typing import Any

import click

from gmtool import formats
from gmtool.api.track import track
from gmtool.api.track_question import TASKS, Question
from gmtool.cli import options, started
from gmtool.cli.options import repeated
from gmtool.cli.output import asked_format
from gmtool.cli.progress import progress_bar
from gmtool.cli.row_options import dialect_options, require_a_file
from gmtool.cli.runner import for_each_file
from gmtool.cli.track_views import FORMATS, Writer
from gmtool.errors import UsageError
from gmtool.stream.budget import Budget
from gmtool.stream.driver import drive
from gmtool.stream.job import Job
from gmtool.temporal.engines import METHODS, Choice

_EXTENSIONS = {".txt": "table"} | {f".{name}": name for name in FORMATS[1:]}


@click.command("track")
@click.argument("models", nargs=-1, required=True, type=options.FILE)
@click.argument("data", type=options.FILE)
@options.batch_options
@click.option("--task", type=click.Choice(TASKS, case_sensitive=False), default="filter", help="[default: filter]")
@repeated("-q", "--query", metavar="VAR", help="A variable to report; without any, those that are not observed.")
@repeated("--columns", metavar="A,B,...", help="The variables to observe, in place of the model's own choice.")
@click.option("--sequence", metavar="COLUMN", help="Says which sequence a row is of. [default: sequence or seq]")
@repeated("--keep", metavar="A,B,...", help="Copy these columns, such as a date, into the result.")
@click.option("--horizon", type=int, metavar="H", help="Steps to forecast. [default: 10]")
@click.option(
    "--method", type=click.Choice(METHODS), default="auto", help="auto is exact where it can be. [default: auto]"
)
@click.option("--particles", type=int, metavar="N", help=f"[default: {Choice.particles}]")
@click.option(
    "--lag", type=int, metavar="L", help=f"Later steps that smoothing by particles heeds. [default: {Choice.lag}]"
)
@click.option(
    "--plot", type=options.NEW_FILE, help="Draw the first sequence, with its uncertainty: .svg, .png or .pdf."
)
@dialect_options
@options.budget_options
@options.output_options(*FORMATS)
def command(models: tuple[str, ...], data: str, format: str | None, as_json: bool, output: str, **asked: Any) -> int:
    """Follow the hidden variables of a model through the sequences in DATA, a row for each step.

    \b
    Tasks:
      filter    each step given the rows up to it; from standard input, as they arrive
      smooth    each step given its whole sequence
      viterbi   the most probable path
      forecast  the steps after the last row

    For many MODELS, the output is a directory, or a name with {name} in it.

    \b
    Examples:
      gmtool track sample_models/weather.json sample_models/days.csv --task smooth
      gmtool track sample_models/reservoir.json sample_models/reservoir.csv --task forecast --horizon 6
      gmtool sample sample_models/weather.json -n 1 --steps 1000 | gmtool track sample_models/weather.json -
    """
    format = asked_format(format, as_json)
    require_a_file(data)
    if data == "-" and "-" in models:
        raise UsageError("the model and the rows cannot both come from standard input")
    if data == "-" or asked["plot"]:
        options.require_one_model(models, "--plot" if asked["plot"] else "standard input")
    limits = {name: asked.pop(name) for name in ("time_limit", "memory_limit", "threads", "seed")}
    streams = Question(**asked).streams(data)

    def write(model: str, file: str) -> None:
        extension, began = formats.extension_of(file), started()
        if (chosen := format or (_EXTENSIONS.get(extension) if extension else "table")) is None:
            raise UsageError(f"the extension {extension} names no format; use --format, or {', '.join(_EXTENSIONS)}")
        with formats.whole_file(file) as stream, Writer(stream, chosen, file) as writer:
            if streams and chosen != "parquet":
                writer.end(track(model, data, **asked, **limits, on_rows=writer.rows, started=began))
                return
            with progress_bar() as bar:
                answer = track(model, data, **asked, **limits, on_progress=bar, started=began)

            def written(job: Job) -> Iterator[None]:
                writer.whole(answer, job)
                yield None

            drive(written, Budget(**limits, started=began), lambda _: None)

    return for_each_file(models, output, "txt" if format == "table" else format or "csv", write)
