"""``gmtool credal-bounds``."""

from typing import Any

import click

from gmtool import formats
from gmtool.api.credal_answer import CredalBounds
from gmtool.api.credal_bounds import credal_bounds
from gmtool.cli import options, started
from gmtool.cli.credal_views import LOGIC_VIEWS, VIEWS
from gmtool.cli.output import Output
from gmtool.cli.progress import progress_bar
from gmtool.cli.runner import for_each_model
from gmtool.credal.methods import METHODS, Independence
from gmtool.errors import UsageError

_METHODS_HELP = "\b\nMethods:\n" + "\n".join(f"  {name:18}{method.summary}" for name, method in METHODS.items())
_METHODS_HELP += (
    "\n\n\b\nMethods for probabilistic logic, besides auto:"
    "\n  decomposed-lp     a linear program over the cliques of the statements' graph"
    "\n  column-generation a linear program over the few worlds that matter"
)
_EVENT_HELP = "Part of an event to bound. States of one variable are alternatives; different variables must all hold."


@click.command("credal-bounds", epilog=_METHODS_HELP)
@click.option("--upper", type=options.FILE, help="A BIF file of upper bounds. The model then holds the lower ones.")
@click.option("--epsilon", type=float, metavar="E", help="Contaminate each row: (1 - E) of it, and E of anything.")
@options.repeated("-q", "--query", metavar="VAR", help="A variable, or in logic a formula, to bound; by default, all.")
@click.option("--query-file", type=options.FILE, help="The query, as a UAI .query file or a JSON list.")
@options.repeated("--event", metavar="VAR=STATE", help=_EVENT_HELP)
@click.option("--expect", metavar="VAR=V1,V2,...", help="Bound the expectation of a value for each state.")
@click.option("--function-file", type=options.FILE, help="The same for a function of several variables, in JSON.")
@click.option("--of-evidence", is_flag=True, help="Bound the probability of the evidence.")
@click.option("--undominated", is_flag=True, help="List the query's states that no other state dominates.")
@click.option(
    "--attaining",
    type=(click.Choice(["lower", "upper"]), options.NEW_FILE),
    metavar="lower|upper FILE",
    help="Write the ordinary network that reaches this bound of the event, expectation or evidence.",
)
@options.evidence_options
@click.option(
    "--independence", type=click.Choice(list(map(str, Independence))), default="strong", help="[default: strong]"
)
@click.option("--method", default="auto", metavar="NAME", help="One of those below. [default: auto]")
@options.budget_options
@options.models_argument
@options.output_options(*VIEWS.formats)
def command(
    models: tuple[str, ...],
    attaining: tuple[str, str] | None,
    format: str | None,
    as_json: bool,
    output: str,
    **asked: Any,
) -> int:
    """Compute lower and upper probabilities in MODELS: credal networks, precise ones with --epsilon, or logic.

    \b
    Examples:
      gmtool credal-bounds sample_models/cellar.json -e smell=musty -q leak
      gmtool credal-bounds sample_models/greenhouse.bif --epsilon 0.02 -e leaves=wilted -q pump --undominated
      gmtool credal-bounds sample_models/cellar.json --expect wall=0,400,3000 --attaining upper worst.bif
      gmtool credal-bounds sample_models/birds.plog -q 'flies | bird and habitat!=sea'
    """
    target, (end, member_file) = Output.of(VIEWS.formats, format, as_json, output), attaining or (None, None)
    if member_file or asked["upper"]:
        options.require_one_model(models, "--attaining" if member_file else "--upper")
    if member_file == "-":
        raise UsageError("--attaining needs a file, since the bounds go to standard output")

    def answer(model: str) -> CredalBounds:
        with progress_bar() as on_progress:
            found = credal_bounds(model, **asked, attain=end, on_progress=on_progress, started=started())
        if member_file and found.attaining:
            formats.write(found.attaining, member_file)
        return found

    return for_each_model(models, answer, lambda found: VIEWS if type(found) is CredalBounds else LOGIC_VIEWS, target)
