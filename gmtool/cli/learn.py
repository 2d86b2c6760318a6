"""``gmtool learn``."""

from importlib import import_module
from typing import Any

import click

from gmtool import formats
from gmtool.api.learn import learn
from gmtool.api.learn_request import MODELS, Request
from gmtool.api.loading import graph_of
from gmtool.cli import options, started
from gmtool.cli.options import FILE, repeated
from gmtool.cli.output import Output
from gmtool.cli.progress import progress_bar
from gmtool.cli.row_options import dialect_options, require_a_file
from gmtool.cli.runner import for_each_model
from gmtool.errors import UsageError
from gmtool.learning.independence import TESTS
from gmtool.learning.markov import OBJECTIVES
from gmtool.learning.numbers import BINNINGS
from gmtool.learning.scores import SCORES
from gmtool.learning.structure.methods import METHODS
from gmtool.stream.driver import Interrupted

_FORMATS = ("table", "json", "csv")
_EPILOG = "\n\n".join(
    f"\b\n{title}:\n" + "\n".join(f"  {name:15}{row.summary}" for name, row in table.items())
    for title, table in (("Models", MODELS), ("Methods", METHODS))
)


def _setting(name: str, kind: Any, help: str, metavar: str | None = None) -> options.Decorator[Any]:
    """Declare an option whose default is that of the request's field."""
    default = getattr(Request, name.removeprefix("--").replace("-", "_"))
    shown = "" if default is None else f" [default: {default}]"
    kind = click.Choice(kind, case_sensitive=False) if isinstance(kind, tuple) else kind
    return click.option(name, type=kind, default=default, metavar=metavar, help=help + shown)


@click.command("learn", epilog=_EPILOG)
@click.argument("data", type=FILE)
@click.option("-o", "--output", type=options.NEW_FILE, help="Write the model here; a .dot file gets its graph alone.")
@_setting("--model", str, "One of those below.", "NAME")
@dialect_options
@_setting("--sequence", str, "Says which sequence a row is of. [default: sequence or seq]", "COLUMN")
@repeated("--columns", metavar="A,B,...", help="Use only these.")
@repeated("--drop", metavar="A,B,...", help="Leave these out.")
@repeated("--numeric", metavar="A,B,...", help="Bin these, however few their values.")
@repeated("--categorical", metavar="A,B,...", help="Take each text of these as a state.")
@_setting("--bins", int, "For a column of more than ten different numbers.", "N")
@_setting("--binning", BINNINGS, "Bins of equal weight, or of equal width.")
@repeated("--cuts", metavar="COLUMN=X,Y,...", help="Where a column's bins meet.")
@repeated("--states", metavar="COLUMN=S,T,...", help="All of a column's states, seen or not, in order.")
@repeated("--hidden", metavar="NAME=N", help="An unobserved variable of N states; without --graph, a cluster.")
@_setting("--method", str, "One of those below.", "NAME")
@_setting("--score", SCORES, "What a search maximises, and what is reported.")
@_setting("--ess", float, "The equivalent sample size of the score bdeu.", "N")
@_setting("--target", str, "The class, for naive-bayes, tan and accuracy; the labels, for hmm and crf.", "COLUMN")
@_setting("--graph", str, "Fit this and do not search: a model's file, a graph's, or text such as 'A -> B'.", "GRAPH")
@_setting("--start", str, "Begin the search from this graph, or fit this hmm or state-space model.", "GRAPH")
@repeated("--require", metavar="'A -> B'", help="An arc that must be there.")
@repeated("--forbid", metavar="'A -> B'", help="An arc that must not; 'A -- B' forbids both directions.")
@repeated("--tier", "tiers", metavar="A,B,...", help="No arc leads from a later tier to an earlier one.")
@_setting("--max-parents", int, "For each variable.", "N")
@_setting("--test", TESTS, "Of independence, for pc and ic-star.")
@_setting("--alpha", float, "The level of those tests.", "P")
@_setting("--effort", float, "Scales how long order-search goes on without a gain.", "X")
@_setting("--prior", float, "Imagined rows, spread evenly over each table; 0 is maximum likelihood.", "N")
@_setting("--objective", OBJECTIVES, "For a Markov network's factors.")
@_setting("--iterations", int, "The most that EM takes.", "N")
@_setting("--restarts", int, "Of EM, with hidden variables.", "N")
@_setting("--imprecise", float, "Learn a credal network, by the imprecise Dirichlet model of this strength.", "S")
@click.option("--ignore-gaps", is_flag=True, help="With --imprecise: do not widen the intervals for missing cells.")
@click.option("--joint-prior", is_flag=True, help="With --imprecise: judge by Zaffalon's naive credal classifier.")
@_setting("--holdout", FILE, "Judge the model on the rows of this file.", "FILE")
@_setting("--folds", int, "Judge by cross-validation.", "K")
@_setting("--bootstrap", int, "Give each edge's strength over this many resamples.", "N")
@_setting("--compare", str, "List the differences from this graph's equivalence class.", "GRAPH")
@options.budget_options
@options.format_options(_FORMATS, "Of the report.")
def command(data: str, output: str | None, format: str | None, as_json: bool, **asked: Any) -> int:
    """Learn a model from DATA, a CSV, TSV or Parquet file, and report on it.

    \b
    Examples:
      gmtool learn sample_models/orchard.csv -o orchard.bif
      gmtool learn sample_models/orchard.csv --method tan --target grade --folds 10
      gmtool learn sample_models/orchard.csv --forbid 'grade -> variety' --bootstrap 20
      gmtool learn sample_models/reservoir.csv --model local-level --columns gauge -o level.json
    """
    report = Output.of(_FORMATS, format, as_json, "-")
    require_a_file(data)
    if output == "-":
        raise UsageError("standard output gets the report; give -o the name of a file, such as model.bif")
    is_static = output is not None and formats.writable_format(output).name not in ("json", "dot")
    if is_static and asked["model"] in MODELS.keys() - {"network", "hybrid"}:
        raise UsageError("a model of sequences is written as json; 'gmtool convert --steps' unrolls it for the rest")

    def saved(learned: Any) -> Any:
        if output is not None:
            is_graph = formats.writable_format(output).name == "dot"
            formats.write(graph_of(learned.network) if is_graph else learned.network, output)
        return learned

    def answer(rows: str) -> Any:
        try:
            with progress_bar() as on_progress:
                return saved(learn(rows, **asked, on_progress=on_progress, started=started()))
        except Interrupted as interruption:
            if interruption.answer is not None:
                saved(interruption.answer)
            raise

    def views(_: object) -> Any:
        return import_module(f"gmtool.cli.{MODELS[asked['model']].views}").VIEWS

    return for_each_model([data], answer, views, report)
