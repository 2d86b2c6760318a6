"""``gmtool convert``."""

from functools import partial

import click

from gmtool import formats
from gmtool.api.convert import convert
from gmtool.cli import options
from gmtool.cli.runner import for_each_file


@click.command("convert")
@options.models_argument
@click.argument("output", metavar="TARGET", type=options.NEW_FILE)
@click.option("--format", type=click.Choice(formats.WRITABLE, case_sensitive=False), help="[default: by the extension]")
@click.option("--steps", type=click.IntRange(1), metavar="T", help="Unroll a dynamic model over this many steps.")
def command(models: tuple[str, ...], output: str, format: str | None, steps: int | None, encoding: str) -> int:
    """Write MODELS to TARGET in another format, and say what that format cannot keep.

    For many models, TARGET is a directory, or a name with {name} in it.

    \b
    Examples:
      gmtool convert sample_models/greenhouse.bif greenhouse.xmlbif
      gmtool convert sample_models/weather.json week.bif --steps 7
      gmtool convert sample_models/commute.xmlbif - --format json
      gmtool convert sample_models/greenhouse.bif sample_models/battery.net 'converted/{name}.uai'
    """
    return for_each_file(models, output, format, partial(convert, format=format, steps=steps, encoding=encoding))
