"""``gmtool infer``."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from importlib import import_module
from typing import Any

import click

from gmtool.api.infer import infer_cases
from gmtool.cli import options, started
from gmtool.cli.infer_views import VIEWS
from gmtool.cli.output import Output, Views
from gmtool.cli.progress import progress_bar
from gmtool.cli.runner import for_each_model
from gmtool.errors import GmtoolError, UsageError
from gmtool.inference.methods import METHODS
from gmtool.inference.problem import MEANS, Task, Tuning
from gmtool.stream.answer import Answer

_TASK_HELP = (
    "mar: posterior probabilities (the default). pr: the probability of the evidence. "
    "mpe: the most probable state of every variable. mmap: that of the query, with the rest summed over."
)
_FOR_SENSITIVITY = ("evidence", "evidence_file", "do", "encoding", "time_limit", "memory_limit", "threads", "seed")
_OTHER_VIEWS = {"infer_hybrid": "hybrid_views", "infer_signs": "sign_views", "infer_ranks": "rank_views"}
_METHODS_HELP = "\b\nMethods:\n" + "\n".join(f"  {name:21}{method.summary}" for name, method in METHODS.items())


@click.command("infer", epilog=_METHODS_HELP)
@click.option("--task", type=click.Choice(list(map(str, Task)), case_sensitive=False), default="mar", help=_TASK_HELP)
@options.repeated("-q", "--query", metavar="VAR", help="A variable to report on; without any, all of them.")
@click.option("--query-file", type=options.FILE, help="The query, as a UAI .query file or a JSON list.")
@options.evidence_options
@options.constraint_options
@click.option("--formula", help="Give the posterior probability of a formula, such as 'A=yes or B=no'.")
@click.option("--joint", is_flag=True, help="Give the posterior of the query's variables together.")
@click.option("-k", "--best", type=int, default=1, metavar="K", help="For mpe and mmap: list the K best.")
@click.option("--quantile", type=float, multiple=True, metavar="P", help="Of real-valued variables. Repeatable.")
@options.repeated("--interval", metavar="VAR=LOW,HIGH", help="Give the probability that a real value lies there.")
@click.option("--signs", is_flag=True, help="Reason with the signs of the network's influences alone.")
@click.option("--epsilon", type=float, metavar="E", help="Reason with ranks: a probability near E^k has rank k.")
@click.option("--sensitivity", metavar="VAR=STATE", help="Rank the table entries by how they move this posterior.")
@click.option("--entries", type=int, default=10, metavar="N", help="How many to rank. [default: 10]")
@click.option("--tornado", type=options.NEW_FILE, help="Plot that ranking, as .svg, .png or .pdf.")
@click.option("--method", default="auto", metavar="NAME", help="One of those below. [default: auto]")
@options.table_size_options
@click.option("--iterations", type=int, metavar="N", help="Sweeps of message passing, or of Gibbs sampling.")
@click.option("--damping", type=float, metavar="D", help="The share of an old message to keep. [default: as needed]")
@click.option("--samples", type=int, metavar="N", help="Stop after so many, instead of at the time limit.")
@click.option("--mean", type=click.Choice(MEANS), default=Tuning.mean, help="Of the weights. [default: and-or]")
@click.option("--chains", type=int, default=Tuning.chains, metavar="N", help="For Gibbs sampling. [default: 32]")
@click.option("--confidence", type=float, default=Tuning.confidence, metavar="P", help="Of bounds. [default: 0.99]")
@options.budget_options
@options.models_argument
@options.output_options(*VIEWS.formats)
def command(models: tuple[str, ...], format: str | None, as_json: bool, output: str, **asked: Any) -> int:
    """Compute probabilities or explanations in MODELS, which are files or directories.

    \b
    Examples:
      gmtool infer sample_models/greenhouse.bif -e leaves=wilted -q pump -q heatwave
      gmtool infer sample_models/greenhouse.bif --task mpe -e alarm=on --best 3
      gmtool infer sample_models/grid.uai --task pr --json
      gmtool infer sample_models/grid.uai --task pr --method wmb --ibound 2
      gmtool infer sample_models/greenhouse.bif -e alarm=on --sensitivity leaves=wilted
      gmtool infer sample_models/greenhouse.bif sample_models/grid.uai --task pr --jobs 2
    """
    asked["quantile"] = asked["quantile"] or None
    ranking = {key: asked.pop(key) for key in ("sensitivity", "entries", "tornado")}
    if ranking["sensitivity"] or ranking["tornado"]:
        return _rank_entries(models, (format, as_json, output), asked, **ranking)
    target = Output.of(VIEWS.formats, format, as_json, output)
    is_partial = asked["task"] == Task.MAR and (asked["query"] or asked["query_file"] or asked["formula"])
    if target.format == "uai" and (is_partial or asked["best"] > 1):
        raise UsageError("a UAI result file holds the marginals of every variable, or one assignment")

    shares_slices = len(models) == 1 and not os.path.isdir(models[0]) and options.batch() != options.Batch()

    def answer(model: str) -> Iterator[Answer | GmtoolError]:
        with ExitStack() as stack:
            executor = None
            if shares_slices:
                from gmtool.cli.dispatch import executor_of_command

                executor = stack.enter_context(executor_of_command())
            yield from infer_cases(model, **asked, executor=executor, watch=progress_bar, started=started())

    return for_each_model(models, answer, _views_of, target, stay_here=shares_slices)


def _views_of(answer: Answer) -> Views[Any]:
    name = _OTHER_VIEWS.get(type(answer).__module__.removeprefix("gmtool.api."))
    return import_module(f"gmtool.cli.{name}").VIEWS if name else VIEWS


def _rank_entries(
    models: tuple[str, ...],
    where: tuple[str | None, bool, str],
    asked: dict[str, Any],
    sensitivity: str | None,
    entries: int,
    tornado: str | None,
) -> int:
    from gmtool.api.sensitivity import PosteriorSensitivity, posterior_sensitivity
    from gmtool.cli.decide_views import SENSITIVITY_VIEWS

    if sensitivity is None:
        raise UsageError("--tornado goes with --sensitivity")
    if tornado:
        options.require_one_model(models, "--tornado")
    defaults = {"task": "mar", "method": "auto", "best": 1, "joint": False, "signs": False} | vars(Tuning())
    if other := next((key for key in asked if key not in _FOR_SENSITIVITY and asked[key] != defaults.get(key)), None):
        raise UsageError(f"--sensitivity does not go with --{other.replace('_', '-')}")

    def answer(model: str) -> PosteriorSensitivity:
        kept = {key: asked[key] for key in _FOR_SENSITIVITY}
        return posterior_sensitivity(model, [sensitivity], entries=entries, tornado=tornado, started=started(), **kept)

    return for_each_model(models, answer, SENSITIVITY_VIEWS, Output.of(SENSITIVITY_VIEWS.formats, *where))
