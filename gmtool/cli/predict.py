"""``gmtool predict``."""

from collections.abc import Iterator, Sequence
from typing import Any

import click
import numpy as np

from gmtool.api.predict import Predictions, predict
from gmtool.cli import options, started
from gmtool.cli.assessment_view import assessment_lines
from gmtool.cli.output import Output, Style, Views
from gmtool.cli.progress import progress_bar
from gmtool.cli.row_options import dialect_options
from gmtool.cli.runner import for_each_model
from gmtool.cli.text import columns, guarantee_line, probability


def _columns(answer: Predictions) -> list[tuple[str, Sequence[Any]]]:
    shown: list[tuple[str, Sequence[Any]]] = [] if answer.task == "impute" else [("row", range(1, answer.count + 1))]
    shown += answer.cell_texts.items()
    if answer.chosen is not None:
        shown.append(("label" if answer.task == "posterior" else "labels", list(map("|".join, answer.labels))))
    if answer.probabilities is not None:
        shares = answer.probabilities.astype(object)
        shares[~answer.probabilities.any(axis=1)] = None
        shown += [(f"P({state})", own) for state, own in zip(answer.states or (), shares.T.tolist(), strict=True)]
    if answer.means is not None and answer.variances is not None:
        figures = {"mean": answer.means, "sd": np.sqrt(answer.variances)}
        figures |= {f"q{level}": own for level, own in answer.quantiles.items()}
        shown += [(name, np.ma.masked_invalid(own).tolist()) for name, own in figures.items()]
    if answer.log_likelihoods is not None:
        shown.append(("log_likelihood", answer.log_likelihoods.tolist()))
    return shown


def _csv(answer: Predictions) -> Iterator[Sequence[object]]:
    header, values = zip(*_columns(answer), strict=True)
    yield header
    yield from zip(*values, strict=True)


def _table(answer: Predictions, style: Style) -> Iterator[str]:
    def text(value: object) -> str:
        if isinstance(value, float) and answer.task == "regression":
            return f"{value:.8g}"
        if isinstance(value, float):
            return probability(value) if answer.task == "posterior" else f"{value:.4f}"
        return "" if value is None else str(value)

    header, *rows = ([*map(text, row)] for row in _csv(answer))
    yield from columns(header, rows, style)
    yield ""
    if answer.assessment is not None:
        yield from assessment_lines(
            f"Against the file's own {'labels' if answer.states else 'values'}", answer.assessment, style
        )
    if answer.log_likelihood is not None:
        yield f"Log-likelihood: {answer.log_likelihood:.4f}"
    yield guarantee_line(answer, style)


VIEWS = Views(_table, _csv)


@click.command("predict")
@click.argument("model", type=options.FILE)
@click.argument("data", type=options.FILE)
@options.batch_options
@click.option("--target", metavar="VAR", help="Give its posterior; a column of that name is not looked at.")
@click.option("--quantile", type=float, multiple=True, metavar="P", help="Of a real-valued target. Repeatable.")
@click.option("--impute", is_flag=True, help="Write the rows back, with each gap's most probable state, or its mean.")
@options.repeated("--keep", metavar="A,B,...", help="Copy these columns, such as an identifier, into the result.")
@click.option("--epsilon", type=float, metavar="E", help="Give every label that could win if E of each row were wrong.")
@click.option("--joint-prior", is_flag=True, help="Use a naive credal network as Zaffalon's naive credal classifier.")
@dialect_options
@options.budget_options
@options.output_options(*VIEWS.formats)
def command(model: str, data: str, format: str | None, as_json: bool, output: str, **asked: Any) -> int:
    """Apply MODEL to each row of DATA, given whatever that row observes.

    With neither --target nor --impute, give each row's log-likelihood.

    \b
    Examples:
      gmtool learn sample_models/orchard.csv -o orchard.bif
      gmtool predict orchard.bif sample_models/orchard-new.csv --target grade --keep crate
      gmtool predict orchard.bif sample_models/orchard-new.csv --impute -o filled.csv
    """
    target = Output.of(VIEWS.formats, format, as_json, output)

    def answer(model: str) -> Predictions:
        with progress_bar() as on_progress:
            return predict(model, data, **asked, on_progress=on_progress, started=started())

    return for_each_model([model], answer, VIEWS, target)
