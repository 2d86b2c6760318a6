"""Held-out likelihood, accuracy and the confusion matrix, as lines of a table."""

from collections.abc import Iterator
from typing import Any

from gmtool.cli.output import Style
from gmtool.cli.text import columns


def assessment_lines(title: str, figures: dict[str, Any], style: Style) -> Iterator[str]:
    shown = [
        f"{name.replace('_', ' ')} {value:,}" if isinstance(value, int) else f"{name.replace('_', ' ')} {value:.4f}"
        for name, value in figures.items()
        if name != "confusion" and value is not None
    ]
    yield f"{title}: {', '.join(shown)}"
    if confusion := figures.get("confusion"):
        rows = ([truth, *(f"{weight:,.10g}" for weight in line.values())] for truth, line in confusion.items())
        yield from columns(["true \\ predicted", *confusion], rows, style)
