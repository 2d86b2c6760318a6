"""The options that say how a file of rows is written."""

from pathlib import Path

import click

from gmtool.cli.options import repeated, together
from gmtool.errors import InputError
from gmtool.learning.coding import MARKERS

dialect_options = together(
    click.option(
        "--header/--no-header", default=None, help="Whether the first row names the columns. [default: found]"
    ),
    click.option("--separator", metavar="CHAR", help="Between cells, such as ';' or tab. [default: found]"),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark. [default: found]"),
    repeated("--missing", metavar="TEXT", help=f"Marks a missing cell, as a blank does; replaces {' '.join(MARKERS)}."),
    click.option("--weights", metavar="COLUMN", help="The column that says how many times each row counts."),
    click.option("--encoding", default="utf-8", metavar="NAME", help="Of the rows. [default: utf-8]"),
)


def require_a_file(path: str) -> None:
    if path != "-" and Path(path).is_dir():
        raise InputError("this is a directory, and one file is needed", file=path)
