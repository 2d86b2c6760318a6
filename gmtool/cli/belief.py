"""``gmtool belief``."""

from typing import Any

import click

from gmtool.api.belief import METHODS, belief
from gmtool.api.belief_answer import Certainties
from gmtool.cli import options, started
from gmtool.cli.belief_views import CERTAINTY_VIEWS, VIEWS
from gmtool.cli.output import Output, Views
from gmtool.cli.progress import progress_bar
from gmtool.cli.runner import for_each_model
from gmtool.credal.belief.figures import Conditioning, Rule

_QUERY_HELP = "Hypotheses such as 'a, b', or a network's variable or formula; without any, each hypothesis."
_RULE_HELP = "Conflict is shared out (dempster, the default), made ignorance (yager), or kept (unnormalised)."
_CONDITIONING_HELP = "By Dempster's rule (the default), or by Bayes' rule on every compatible probability."


@click.command("belief")
@options.repeated("-q", "--query", metavar="SET", help=_QUERY_HELP)
@options.repeated("-e", "--evidence", metavar="VAR=STATE", help="An observation; in a rule base, FACT=CERTAINTY.")
@click.option("--rule", type=click.Choice(list(map(str, Rule))), default="dempster", help=_RULE_HELP)
@options.repeated("--discount", metavar="[SOURCE=]RATE", help="The chance that a source, or each, is unreliable.")
@click.option("--given", metavar="SET", help="Condition the result on these hypotheses, or on a formula.")
@click.option(
    "--conditioning", type=click.Choice(list(map(str, Conditioning))), default="dempster", help=_CONDITIONING_HELP
)
@click.option("--masses", type=int, metavar="N", help="How many of the largest masses to list. [default: 20]")
@click.option("--method", type=click.Choice(METHODS), default="auto", help="auto samples if focal sets explode.")
@click.option("--samples", type=int, metavar="N", help="For monte-carlo. [default: 262,144]")
@options.budget_options
@options.models_argument
@options.output_options(*VIEWS.formats)
def command(models: tuple[str, ...], format: str | None, as_json: bool, output: str, **asked: Any) -> int:
    """Combine the Dempster-Shafer belief functions in MODELS, or chain their certainty factors.

    \b
    Examples:
      gmtool belief sample_models/zadeh.json --rule yager
      gmtool belief sample_models/witnesses.json --discount porter=0.5 --given 'van, lorry' -q van
      gmtool belief sample_models/shipment.json -e late=yes -q storm
      gmtool belief sample_models/faults.json -q electrical
      gmtool belief sample_models/houseplant.json -e soil=wet=0.9
    """

    def answer(model: str) -> Any:
        with progress_bar() as on_progress:
            return belief(model, **asked, on_progress=on_progress, started=started())

    def views(found: Any) -> Views[Any]:
        return CERTAINTY_VIEWS if isinstance(found, Certainties) else VIEWS

    return for_each_model(models, answer, views, Output.of(VIEWS.formats, format, as_json, output))
