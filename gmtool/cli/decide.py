"""``gmtool decide``."""

from typing import Any

import click

from gmtool.api.decide import decide
from gmtool.api.decision_answer import Decision
from gmtool.api.sensitivity import ENTRIES
from gmtool.cli import options, started
from gmtool.cli.decide_views import VIEWS
from gmtool.cli.output import Output
from gmtool.cli.progress import progress_bar
from gmtool.cli.runner import for_each_model
from gmtool.errors import UsageError
from gmtool.model.decision_tree import RULES

_RULE_HELP = (
    "What to optimise. Under minimax, decisions minimise and chance maximises. [default: the file's, or expected-max]"
)


@click.command("decide")
@options.observation_options
@click.option("--rule", type=click.Choice(list(RULES), case_sensitive=False), help=_RULE_HELP)
@click.option("--limited-memory", is_flag=True, help="Each decision knows only what its own arcs bring.")
@click.option(
    "--risk-tolerance", type=float, metavar="R", help="Use the utility -exp(-x/R); a smaller R is more averse."
)
@click.option("--risk-profile", is_flag=True, help="Give the distribution of the utility under the best policy.")
@click.option("--voi", metavar="VAR", help="Give the value of perfect information on this variable.")
@click.option("--rank-information", is_flag=True, help="Give that value for every variable that could be observed.")
@click.option("--before", metavar="DECISION", help="When the information would arrive. [default: the first decision]")
@click.option("--sensitivity", is_flag=True, help="Rank the table entries by their effect, with thresholds.")
@click.option("--entries", type=int, default=ENTRIES, metavar="N", help=f"How many to rank. [default: {ENTRIES}]")
@click.option("--tornado", type=options.NEW_FILE, help="Plot the sensitivity in a .svg, .png or .pdf file.")
@click.option(
    "--epsilon", type=float, default=0.0, metavar="E", help="Let this share of each distribution be anything."
)
@options.budget_options
@options.models_argument
@options.output_options(*VIEWS.formats)
def command(models: tuple[str, ...], format: str | None, as_json: bool, output: str, **asked: Any) -> int:
    """Find the best decisions in MODELS, which are influence diagrams or decision trees.

    \b
    Examples:
      gmtool decide sample_models/vineyard.xdsl --risk-profile
      gmtool decide sample_models/vineyard.xdsl --voi frost --before protect
      gmtool decide sample_models/vineyard.xdsl --sensitivity --entries 5
      gmtool decide sample_models/lawsuit.json --risk-tolerance 100
    """
    target = Output.of(VIEWS.formats, format, as_json, output)
    analyses = (
        asked["sensitivity"] or asked["tornado"],
        asked["voi"] or asked["rank_information"],
        asked["risk_profile"],
    )
    if target.format == "csv" and sum(map(bool, analyses)) > 1:
        raise UsageError("CSV holds one table, so ask for one analysis at a time, or use --json")
    if asked["tornado"]:
        options.require_one_model(models, "--tornado")

    def answer(model: str) -> Decision:
        with progress_bar() as on_progress:
            decision = decide(model, **asked, on_progress=on_progress, started=started())
        decision.policy  # noqa: B018  # a policy too long to list fails here, for this model alone
        return decision

    return for_each_model(models, answer, VIEWS, target)
