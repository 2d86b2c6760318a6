"""The report of ``learn --model hybrid`` as a table, and its edges as CSV."""

import math
from collections.abc import Iterator
from itertools import islice, product

from gmtool.api.learn_hybrid import LearnedHybrid
from gmtool.cli.learn_views import data_lines, trial_lines
from gmtool.cli.output import Style, Views
from gmtool.cli.text import columns, guarantee_line
from gmtool.model.hybrid import HybridNetwork

_REGRESSIONS_SHOWN = 12  # of one variable


def _table(answer: LearnedHybrid, style: Style) -> Iterator[str]:
    yield from data_lines(answer, style)
    edges = [[f"{parent} -> {child}"] for parent, child in answer.edges]
    yield from columns([f"{len(edges):,} edge{'s' * (len(edges) != 1)}"], edges, style)
    if answer.network.gaussians:
        yield from ("", *columns(["variable", "given", "mean", "sd"], _regressions(answer.network), style))
    yield from trial_lines(answer, style)
    steps = f"by exact EM, in {answer.iterations} iterations{'; it had not converged' * (not answer.converged)}"
    yield from ("", f"Parameters: {'by least squares and counting' if answer.iterations is None else steps}")
    yield f"Log-likelihood: {answer.log_likelihood:.4f}, with {answer.parameters:,} free parameters"
    yield f"Score ({answer.score_name}): {answer.score:.4f}"
    yield guarantee_line(answer, style)


def _regressions(network: HybridNetwork) -> Iterator[list[str]]:
    variables = network.variables
    for child, (switches, inputs, table) in network.gaussians.items():
        cases = product(*([f"{variables[one].name}={state}" for state in variables[one].states] for one in switches))
        for at, (case, row) in enumerate(zip(islice(cases, _REGRESSIONS_SHOWN), table.tolist(), strict=False)):
            terms = (
                f" {'-' if w < 0 else '+'} {abs(w):.5g} {variables[one].name}"
                for one, w in zip(inputs, row, strict=False)
            )
            yield [
                "" if at else variables[child].name,
                ", ".join(case),
                f"{row[-2]:.6g}{''.join(terms)}",
                f"{math.sqrt(row[-1]):.5g}",
            ]
        if len(table) > _REGRESSIONS_SHOWN:
            yield ["", f"and {len(table) - _REGRESSIONS_SHOWN:,} more", "", ""]


VIEWS = Views(_table, lambda answer: [("parent", "child"), *answer.edges])
