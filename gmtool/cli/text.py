"""The pieces of a table: aligned columns, numbers and bars.

rich's own tables are not used, since they take a second for a few thousand rows.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import click

from gmtool.cli.messages import harmless
from gmtool.cli.output import Style
from gmtool.stream.answer import Answer, Guarantee, Report
from gmtool.stream.budget import in_seconds

_BAR_CELLS = 24
_EIGHTHS = " ▏▎▍▌▋▊▉"


def columns(header: Sequence[str], rows: Iterable[Sequence[str]], style: Style, bar: bool = False) -> Iterator[str]:
    """Yield aligned lines. With ``bar``, each row has one more cell than the header: the result of ``bar_of``."""
    cells = [[harmless(cell) for cell in row] for row in (header, *rows)]
    widths = [max(_width(row[column]) for row in cells) for column in range(len(header))]
    for number, row in enumerate(cells):
        line = "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=False))
        if not number:
            yield styled(line.rstrip(), style, bold=True)
        elif bar and style.bars and row[-1]:
            yield f"{line}  {styled(row[-1], style, colour='cyan')}"
        else:
            yield line.rstrip()


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def styled(text: str, style: Style, *, bold: bool = False, dim: bool = False, colour: str | None = None) -> str:
    return click.style(text, bold=bold or None, dim=dim or None, fg=colour) if style.colour else text


def bar_of(share: float) -> str:
    whole, eighths = divmod(round(8 * _BAR_CELLS * min(share, 1.0)), 8)
    return ("█" * whole + _EIGHTHS[eighths]).rstrip()


def probability(value: float) -> str:
    """Four decimals, but what is not exactly 0 or 1 never looks it."""
    if value in (0, 1):
        return f"{value:.0f}"
    return f"{value:.2e}" if value < 1e-3 else ">0.9999" if value >= 0.99995 else f"{value:.4f}"


def power_of_ten(log10: float) -> str:
    """Write 10^log10 to five digits, also beyond a float's range."""
    if not math.isfinite(log10) or abs(log10) < 300:
        return f"{10**log10:.5g}"
    mantissa, _, carry = f"{10 ** (log10 % 1):.4e}".partition("e")
    return f"{mantissa}e{math.floor(log10) + int(carry):+d}"


def settings(states: Mapping[str, object], most: int = 12) -> str:
    shown = [f"{name} = {state}" for name, state in states.items()]
    return harmless(", ".join(shown[:most]) + (f", and {len(shown) - most:,} more" if len(shown) > most else ""))


class Conditioned(Protocol):
    @property
    def evidence(self) -> Mapping[str, str]: ...
    @property
    def evidence_file(self) -> str | None: ...
    @property
    def likelihood(self) -> Sequence[Mapping[str, Any]] | None: ...
    @property
    def do(self) -> Mapping[str, str] | None: ...


def title_line(report: Report, subject: str, style: Style) -> str:
    case = f", case {number}" if (number := getattr(report, "case", None)) else ""
    return f"{styled(harmless(report.model or 'model') + case, style, bold=True)}: {harmless(subject)}"


def evidence_lines(evidence: Mapping[str, object] | None, file: str | None) -> Iterator[str]:
    if evidence or file:
        yield f"evidence{f' (from {harmless(file)})' if file else ''}: {settings(evidence or {}) or 'none'}"


def condition_lines(answer: Conditioned) -> Iterator[str]:
    yield from evidence_lines(answer.evidence, answer.evidence_file)
    for soft in answer.likelihood or ():
        yield f"likelihood: {settings({soft['variable']: ' : '.join(f'{weight:g}' for weight in soft['weights'])})}"
    if answer.do:
        yield f"do: {settings(answer.do)}"


def guarantee_line(answer: Answer, style: Style) -> str:
    words = {
        Guarantee.EXACT: "Exact",
        Guarantee.BOUNDS: "Approximate, with bounds that are certain",
        Guarantee.CONFIDENCE: f"Approximate, with bounds that hold with probability {answer.confidence}",
        Guarantee.ESTIMATE: "An estimate, with no guarantee",
    }[answer.guarantee]
    verdict = styled(words, style, colour="green" if answer.guarantee is Guarantee.EXACT else "yellow")
    return verdict + styled(f" (method {answer.method}, {in_seconds(answer.seconds)})", style, dim=True)
