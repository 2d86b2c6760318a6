"""The report of ``learn`` as a table, and its edges as CSV."""

from collections.abc import Iterator, Sequence
from typing import Any

from gmtool.api.learn_answer import Learned
from gmtool.cli.assessment_view import assessment_lines
from gmtool.cli.output import Style, Views
from gmtool.cli.text import columns, guarantee_line, title_line

_STATES_SHOWN = 6
_WEAKEST_SHOWN = 0.2  # of the edges that only resamples have
_FITS = {
    "counting": "by counting",
    "available-cases": "from the rows that observe each family, since there was no time for EM",
    "em": "by exact EM",
    "sampled-em": "by stochastic EM, since the graph is too wide for exact EM",
    "likelihood": "by maximum likelihood",
    "pseudo-likelihood": "by maximum pseudo-likelihood",
    "intervals": "as intervals",
}
_MARKS = "-> a cause;  o-> a cause, or a hidden common cause;  <-> a hidden common cause;  o-o unknown"


def _table(answer: Learned, style: Style) -> Iterator[str]:
    yield from data_lines(answer, style)
    yield from _edges(answer, style)
    yield from trial_lines(answer, style)
    if answer.differences is not None:
        yield from ("", f"Structural Hamming distance between the equivalence classes: {answer.distance}")
        rows = [[_edge(one["between"], one[side]) for side in ("here", "there")] for one in answer.differences]
        yield from columns(["learned", "compared"], rows, style) if rows else ()
    yield ""
    steps = "" if answer.iterations is None else f", in {answer.iterations} iteration{'s' * (answer.iterations != 1)}"
    stopped = "; it had not converged" if steps and not answer.converged else ""
    yield f"Tables: {_FITS[answer.fit]}{steps}{stopped}"
    if answer.log_likelihood is not None:
        size = "" if answer.parameters is None else f", with {answer.parameters:,} free parameters"
        yield f"Log-likelihood: {answer.log_likelihood:.4f}{size}"
    if answer.score is not None:
        proof = "the proved optimum" if answer.optimal else "not proved to be the optimum"
        yield f"Score ({answer.score_name}): {answer.score:.4f}" + ("" if answer.method == "given" else f", {proof}")
    yield guarantee_line(answer, style)


def data_lines(answer: Any, style: Style) -> Iterator[str]:
    """Say what was understood of the rows, for an answer of any kind of network."""
    weight = "" if answer.total_weight is None else f" of total weight {answer.total_weight:,.10g}"
    header = "" if answer.header else ", with no header"
    yield title_line(answer, f"{answer.rows:,} rows{weight}{header}", style)
    yield ""
    yield from column_lines(answer.columns, style)
    yield ""


def trial_lines(answer: Any, style: Style) -> Iterator[str]:
    for title, figures in (("Held out", answer.holdout), ("Cross-validation", answer.cross_validation)):
        if figures is not None:
            yield from ("", *assessment_lines(title, figures, style))


def column_lines(readings: Sequence[dict[str, Any]], style: Style) -> Iterator[str]:
    return columns(["column", "type", "missing", "states"], map(_column_row, readings), style)


def _column_row(column: dict[str, Any]) -> list[str]:
    states = column["states"]
    more = f", and {len(states) - _STATES_SHOWN} more" if len(states) > _STATES_SHOWN else ""
    shown = column.get("reason") or ", ".join(state[:40] for state in states[:_STATES_SHOWN]) + more
    return [column["name"], column["type"], f"{column['missing']:,}", shown]


def _edge(ends: tuple[str, str], mark: str | None) -> str:
    first, second = ends
    return "none" if mark is None else f"{second} -> {first}" if mark == "<-" else f"{first} {mark} {second}"


def _edges(answer: Learned, style: Style) -> Iterator[str]:
    arrow, strengths = "--" if answer.reversible is None else "->", _strengths(answer)
    if answer.pattern is not None:
        edges = [(first, second, mark, "") for first, mark, second in answer.pattern]
    else:
        reversible = set(map(frozenset, answer.reversible or ()))
        edges = [(*edge, arrow, "could be reversed" * (frozenset(edge) in reversible)) for edge in answer.edges]
    for entry in answer.strengths or ():
        if not entry["learned"] and entry["strength"] >= _WEAKEST_SHOWN:
            edges.append((entry["edge"][0], entry["edge"][1], arrow, "only in resamples"))
    rows = [
        [_edge((first, second), mark), *(f"{share:.2f}" for share in strengths.get((first, second), ())), note]
        for first, second, mark, note in edges
    ]
    title = f"{len(answer.edges):,} edge{'s' * (len(answer.edges) != 1)}"
    yield from columns([title, *(["strength", "direction"] if strengths else []), ""], rows, style)
    if answer.method == "ic-star":
        yield _MARKS


def _strengths(answer: Learned) -> dict[tuple[str, str], tuple[float, float]]:
    strengths = {}
    for entry in answer.strengths or ():
        strengths[entry["edge"]] = entry["strength"], entry["direction"]
        strengths[entry["edge"][::-1]] = entry["strength"], 1 - entry["direction"]
    return strengths


def _csv(answer: Learned) -> Iterator[Sequence[object]]:
    reversible = set(map(frozenset, answer.edges if answer.reversible is None else answer.reversible))
    strengths = _strengths(answer)
    yield ("parent", "child", "reversible", *(("strength", "direction") if strengths else ()))
    for edge in answer.edges:
        yield (*edge, str(frozenset(edge) in reversible).lower(), *strengths.get(edge, ()))


VIEWS = Views(_table, _csv)
