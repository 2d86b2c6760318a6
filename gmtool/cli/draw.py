"""``gmtool draw``."""

from typing import Any

import click

from gmtool.api.draw import FORMATS, VIEWS, draw
from gmtool.cli import options, started
from gmtool.cli.completion import complete_names
from gmtool.cli.runner import for_each_file


@click.command("draw")
@click.option("--view", type=click.Choice(VIEWS, case_sensitive=False), default="graph", help="[default: graph]")
@options.observation_options
@click.option("--bars/--no-bars", default=None, help="Show posterior probabilities. [default: if there is evidence]")
@click.option("--path", nargs=2, metavar="X Y", shell_complete=complete_names, help="Mark an open path between these.")
@options.repeated("-g", "--given", metavar="VAR", help="A variable that is known, for --path.")
@click.option("--policy", type=options.FILE, help="For a decision process: a saved policy to show.")
@click.option("-o", "--output", type=options.NEW_FILE, default="-", help="A .dot, .svg, .png or .pdf file.")
@click.option("--format", type=click.Choice(FORMATS, case_sensitive=False), help="[default: by the extension, or dot]")
@options.models_argument
@options.budget_options
def command(models: tuple[str, ...], output: str, **asked: Any) -> int:
    """Draw MODELS, which are files, directories or bare graphs. Any format but DOT needs Graphviz.

    For many models, the output is a directory, or a name with {name} in it.

    \b
    Examples:
      gmtool draw sample_models/greenhouse.bif -e leaves=wilted -o greenhouse.svg
      gmtool draw sample_models/greenhouse.bif --path heatwave vents --given alarm
      gmtool draw sample_models/grid.uai --view junction-tree -o tree.dot
    """
    extension = asked["format"] or "dot"
    return for_each_file(models, output, extension, lambda model, file: draw(model, file, **asked, started=started()))
