"""The E-step of EM in a hybrid network, which is exact."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats
from gmtool.hybrid.exact import Exact
from gmtool.hybrid.questions import Setting
from gmtool.hybrid.regions import choices, combinations
from gmtool.hybrid.regression import Moments
from gmtool.hybrid.runs import Mixed, Run
from gmtool.model.factors import Factor, Scope
from gmtool.model.hybrid import HybridNetwork
from gmtool.stream.job import Job


class Statistics(NamedTuple):
    counts: dict[int, Factor]  # of each discrete variable's family
    moments: dict[int, Moments]  # of each real variable's inputs and itself


def expected(plan: Exact, network: HybridNetwork) -> tuple[float, Statistics]:
    """Return the log-likelihood of the rows, and the statistics that their completions have on average."""
    tables = (node for node in network.nodes if isinstance(node, Factor))
    counts = {scope[-1]: Factor(scope, np.zeros(table.shape)) for scope, table in tables}
    wanted = {child: scope for region in plan.regions for child, scope in region.scopes.items() if scope}
    total, moments = 0.0, dict[int, Moments]()
    for run in plan.runs(Setting.of(network), wanted):
        weights = plan.data.row_weights[run.rows]
        total += float(weights @ run.log_weights)
        for number, child in enumerate(plan.tables):
            _add_counts(counts[child], run, number, weights)
        for mixed in run.mixtures:
            for child, own in _expected_moments(network, mixed, weights, plan.job):
                moments[child] = moments[child].plus(own) if child in moments else own
    return total, Statistics(counts, moments)


def _expected_moments(
    network: HybridNetwork, mixed: Mixed, row_weights: Floats, job: Job
) -> Iterator[tuple[int, Moments]]:
    """Families that are wholly observed and have the same switches share one pass over the rows."""
    (region, cases, shares, posteriors), sizes = mixed, network.discrete.factors.sizes
    weights, alike = (shares * row_weights).ravel(), dict[tuple[Scope, int | None], list[int]]()
    for child, scope in region.scopes.items():
        alike.setdefault((network.gaussians[child].switches, child if scope else None), []).append(child)
    for (switches, gappy), children in alike.items():
        job.advance()
        members = list(
            dict.fromkeys(member for child in children for member in (*network.gaussians[child].inputs, child))
        )
        values = np.tile(cases.values[[cases.places[member] for member in members]], len(shares))
        groups = np.broadcast_to(choices(switches, sizes, cases.states), cases.size)
        count, unknown = int(combinations(switches, sizes)), list[int]()
        if gappy is not None:
            unknown = list(map(members.index, region.scopes[gappy]))
            posterior = posteriors[gappy].reshape(cases.size, len(unknown), -1)
            values[unknown] = posterior[..., -1].T
        moments = Moments.of(values, weights, groups, count)
        for group in np.unique(groups).tolist() if unknown else ():
            roots = posterior[groups == group, :, :-1] * np.sqrt(weights[groups == group])[:, None, None]
            moments.scatters[group][np.ix_(unknown, unknown)] += np.tensordot(roots, roots, ([0, 2], [0, 2]))
        for child in children:
            yield child, moments.only(list(map(members.index, (*network.gaussians[child].inputs, child))))


def _add_counts(counts: Factor, run: Run, number: int, weights: Floats) -> None:
    shares = run.beliefs[number] * weights
    places = np.broadcast_to(np.ravel_multi_index(run.places(counts.scope, number), counts.table.shape), shares.shape)
    counts.table[...] += np.bincount(places.ravel(), shares.ravel(), counts.table.size).reshape(counts.table.shape)
