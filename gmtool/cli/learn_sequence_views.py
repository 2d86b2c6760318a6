"""The report of ``learn`` on sequences as a table, and its edges as CSV."""

from collections.abc import Iterator, Sequence

from gmtool.api.learn_sequences import LearnedSequences
from gmtool.cli.learn_views import column_lines
from gmtool.cli.output import Style, Views
from gmtool.cli.text import columns, guarantee_line, title_line


def _table(answer: LearnedSequences, style: Style) -> Iterator[str]:
    size = f"{answer.rows:,} steps in {answer.sequences:,} sequence{'s' * (answer.sequences != 1)}"
    yield from (title_line(answer, size, style), "")
    yield from (*column_lines(answer.columns, style), "")
    if answer.kind == "dynamic-network":
        title = f"{len(answer.edges):,} edge{'s' * (len(answer.edges) != 1)}"
        yield from (*columns([title], ([" -> ".join(edge)] for edge in answer.edges), style), "")
    if answer.level_variance is not None:
        yield f"Observation variance: {answer.observation_variance:.6g}"
        yield f"Level variance: {answer.level_variance:.6g}"
    if answer.iterations is not None:
        yield f"Iterations: {answer.iterations:,}" + ("" if answer.converged else "; it had not converged")
    if answer.restarts:
        reached = f"{min(answer.restarts):.4f} to {max(answer.restarts):.4f}"
        yield f"Restarts: {len(answer.restarts):,}, which reached {reached}"
    if answer.log_likelihood is not None:
        yield f"Log-likelihood: {answer.log_likelihood:.4f}, with {answer.parameters:,} free parameters"
    if answer.score is not None:
        yield f"Score (bic): {answer.score:.4f}"
    yield guarantee_line(answer, style)


def _csv(answer: LearnedSequences) -> Iterator[Sequence[object]]:
    return iter([("parent", "child"), *answer.edges])


VIEWS = Views(_table, _csv)
