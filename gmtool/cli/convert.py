"""``gmtool convert``."""

import click

from gmtool import formats
from gmtool.api.convert import convert
from gmtool.cli import options
from gmtool.cli.runner import refuse_to_overwrite


@click.command("convert")
@click.argument("model", type=options.FILE)
@click.argument("target", type=options.FILE)
@click.option("--format", type=click.Choice(formats.WRITABLE, case_sensitive=False), help="[default: by the extension]")
@options.encoding_option
def command(model: str, target: str, format: str | None, encoding: str) -> None:
    """Write MODEL to TARGET in another format, and say what that format cannot keep.

    \b
    Examples:
      gmtool convert sample_models/greenhouse.bif greenhouse.xmlbif
      gmtool convert sample_models/commute.xmlbif - --format json
    """
    refuse_to_overwrite(target, [model])
    convert(model, target, format=format, encoding=encoding)
