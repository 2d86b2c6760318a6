"""``gmtool info``."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click

from gmtool.api.info import Description, info
from gmtool.cli import options, started
from gmtool.cli.messages import harmless
from gmtool.cli.output import Output, Style, Views
from gmtool.cli.runner import for_each_model
from gmtool.cli.text import title_line
from gmtool.stream.budget import in_bytes, in_seconds

_LABELS = {
    "zero_share": "share of zeros",
    "width": "induced width",
    "log2_largest_table": "largest table",
    "predicted_seconds": "exact marginals, time",
    "predicted_bytes": "exact marginals, memory",
}
_DULL_IF_ZERO = ("arcs", "links", "most_parents")
_FIGURES: dict[str, Callable[[float], str]] = {
    "zero_share": lambda share: f"{share:.1%}",
    "width": lambda width: f"at most {width}",
    "log2_largest_table": lambda log2: f"2^{log2:.1f} entries",
    "predicted_seconds": lambda seconds: f"about {in_seconds(seconds)}" if seconds > 0.01 else "under 10 ms",
    "predicted_bytes": lambda size: f"about {in_bytes(size)}" if size > 2**20 else "under 1 MiB",
}


def _figure(key: str, value: Any) -> str:
    if isinstance(value, float) and math.isnan(value):
        return "none: every assignment has weight zero"
    if key in _FIGURES:
        return "out of reach" if value in (None, math.inf) else _FIGURES[key](value)
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value)) or "none"
    if isinstance(value, bool) or value is None:
        return {True: "yes", False: "no", None: "none"}[value]
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}" if isinstance(value, float) else str(value)


def _table(description: Description, style: Style) -> Iterator[str]:
    yield title_line(description, f"{description.kind}, for gmtool {description.command}", style)
    facts = {key: value for key, value in description.facts.items() if value or key not in _DULL_IF_ZERO}
    labels = {key: _LABELS.get(key, key.replace("_", " ")) for key in facts}
    width = max(map(len, labels.values()), default=0)
    yield from (f"  {labels[key]:{width}}  {harmless(_figure(key, value))}" for key, value in facts.items())


def _csv(description: Description) -> Iterator[Sequence[object]]:
    """One row a fact, since kinds of model have different facts."""
    yield "fact", "value"
    yield "kind", description.kind
    yield from ((key, _figure(key, v) if isinstance(v, list | tuple) else v) for key, v in description.facts.items())


VIEWS = Views(_table, _csv)


@click.command("info")
@click.option("--check", is_flag=True, help="Only read each model, to find the files that are not valid.")
@options.budget_options
@options.models_argument
@options.output_options(*VIEWS.formats)
def command(models: tuple[str, ...], format: str | None, as_json: bool, output: str, **asked: Any) -> int:
    """Describe MODELS, which are files or directories, and predict what exact inference would cost.

    \b
    Examples:
      gmtool info sample_models/greenhouse.bif
      gmtool info sample_models --check
    """
    target = Output.of(VIEWS.formats, format, as_json, output)
    return for_each_model(models, lambda model: info(model, **asked, started=started()), VIEWS, target)
