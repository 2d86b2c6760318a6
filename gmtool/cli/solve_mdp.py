"""``gmtool solve-mdp``."""

from typing import Any

import click

from gmtool.api.mdp_answer import SolvedProcess
from gmtool.api.solve_mdp import solve_mdp
from gmtool.cli import options, started
from gmtool.cli.mdp_views import VIEWS
from gmtool.cli.output import Output
from gmtool.cli.progress import progress_bar
from gmtool.cli.runner import for_each_model
from gmtool.decision.methods import METHODS
from gmtool.decision.problem import Criterion
from gmtool.errors import UsageError
from gmtool.formats import extension_of

_OBJECTIVE_HELP = (
    "discounted: the sum of discounted rewards. total: their plain sum, until the goal or the horizon. "
    "reach: the probability of the goal. average: the reward a step, in the long run. [default: as the file states]"
)
_METHODS_HELP = "\b\nMethods:\n" + "\n".join(f"  {name:14}{method.summary}" for name, method in METHODS.items())


@click.command("solve-mdp", epilog=_METHODS_HELP)
@click.option("--objective", type=click.Choice(list(map(str, Criterion)), case_sensitive=False), help=_OBJECTIVE_HELP)
@click.option("--discount", type=float, metavar="G", help="Between 0 and 1. [default: the file's]")
@click.option("--horizon", type=int, metavar="N", help="Stop after this many steps.")
@options.repeated("--goal", metavar="LABEL", help="Stop in the states of this label, or in this state.")
@click.option("--reward", metavar="NAME", help="Which reward, if the model has several.")
@click.option("--minimize/--maximize", default=None, help="[default: maximize, unless the file holds costs]")
@click.option("--start", metavar="STATE", help="Start in this state, or uniformly in the states of this label.")
@click.option("--nature", type=click.Choice(["worst", "best"]), default="worst", help="For the agent. [default: worst]")
@click.option("--epsilon", type=float, metavar="E", help="Let nature move this share of each step's probability.")
@click.option("--interval", is_flag=True, help="Also give the interval from the worst to the best case.")
@click.option("--admissible", is_flag=True, help="Also list the actions that interval dominance keeps.")
@click.option("--partition", type=options.FILE, help="Bound the values by merging states into this file's blocks.")
@options.repeated("--history", metavar="ACTION:OBSERVATION,...", help="For a POMDP: solve from the belief after this.")
@click.option("--policy", type=options.FILE, help="Evaluate this saved policy instead of seeking the best.")
@click.option("--simulate", type=int, metavar="N", help="Also run the policy for this many episodes.")
@options.repeated(
    "--save-policy",
    type=options.NEW_FILE,
    metavar="FILE",
    help="As .json or .csv; for a POMDP, as .json, .alpha or .pg.",
)
@click.option("--tolerance", type=float, metavar="GAP", help="On upper - lower. [default: 1e-6; for a POMDP, 1e-3]")
@click.option("--method", default="auto", metavar="NAME", help="One of those below. [default: auto]")
@options.budget_options
@options.models_argument
@options.output_options(*VIEWS.formats)
def command(
    models: tuple[str, ...],
    save_policy: tuple[str, ...] | None,
    format: str | None,
    as_json: bool,
    output: str,
    **asked: Any,
) -> int:
    """Find a best policy, with certain bounds on its value, for MDPs, imprecise MDPs and POMDPs.

    \b
    Examples:
      gmtool solve-mdp sample_models/press.mdp
      gmtool solve-mdp sample_models/ferry.drn --objective total --goal across --minimize --admissible
      gmtool solve-mdp sample_models/leak.pomdp --history listen:hiss --save-policy leak.pg
    """
    target = Output.of(VIEWS.formats, format, as_json, output)
    for path in save_policy or ():
        options.require_one_model(models, "--save-policy")
        if extension_of(path) not in (".json", ".csv", ".alpha", ".pg"):
            raise UsageError("--save-policy takes a file ending in .json, .csv, .alpha or .pg")

    def answer(model: str) -> SolvedProcess:
        with progress_bar() as on_progress:
            decision = solve_mdp(model, **asked, on_progress=on_progress, started=started())
        for path in save_policy or ():
            decision.save_policy(path)
        return decision

    return for_each_model(models, answer, VIEWS, target)
