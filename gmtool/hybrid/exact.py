"""Exact inference in a hybrid network, on one row of evidence or on many.

The real variables are integrated out first, once for each combination of their region's switches. That leaves a table
of densities for each region, and the discrete variables are then summed over in logarithms: a strong junction tree
(Lauritzen and Jensen, 2001), in which no mixture is ever collapsed. Cost: exponential in the unobserved switches of one
region and in the discrete part's width, cubic in the real part's width, and linear in all else.
"""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from gmtool.arrays import Ints
from gmtool.hybrid.questions import Setting
from gmtool.hybrid.regions import combinations, regions_of
from gmtool.hybrid.runs import Run
from gmtool.inference.planning.planner import TooCostly
from gmtool.learning import limits
from gmtool.learning.row_plans import Batch, BatchPlanner
from gmtool.model.data import Data
from gmtool.model.factors import Factors, Scope
from gmtool.model.network import Kind, Network
from gmtool.model.variables import Variable, Variables
from gmtool.stream.job import Job

_ENTRIES_AT_ONCE = 1 << 22
_LOG_WORK = 30.0  # nanoseconds for an operation in logarithms, there and back


class Exact:
    """Plans once for a network's graph and the rows' gaps, and then serves any numbers over that graph."""

    def __init__(
        self, setting: Setting, data: Data, wanted: Collection[int], job: Job, joint: Scope = (), weighs: bool = True
    ) -> None:
        """Unless it ``weighs``, densities that are only a factor of a row's weight, and never zero, are left out."""
        job.begin("planning")
        relevant, sizes = setting.relevant(data, wanted), setting.factors.sizes
        reals = [variable for variable in relevant if variable in setting.network.gaussians]
        if not weighs:
            is_open, nodes = data.has_gaps.tolist(), setting.network.gaussians
            reals = [
                v
                for v in reals
                if any(map(is_open.__getitem__, (v, *setting.network.parents[v]))) or not nodes[v].variances.all()
            ]
        self.data, self.job, self.codes = data, job, setting.codes(data)
        self.tables, self.regions = setting.tables(relevant), regions_of(setting.network, data, reals, joint)
        if (most := max((combinations(own.switches, sizes) for own in self.regions), default=1)) > limits.ROW_ENTRIES:
            raise TooCostly(f"exact inference would need a mixture of {most:.3g} Gaussians")
        scopes = [*map(setting.factors.scopes.__getitem__, self.tables), *(own.switches for own in self.regions)]
        planner = self._planner(sizes, scopes)
        self.batches, self.work, self.peak_bytes = list[Batch](), 0.0, 0.0
        for batch in planner.batches():
            counts = [combinations(scope, sizes) for scope in self.open_switches(batch)]
            entries = sum(
                n * (4 + sum(len(s) + 2 for s in own.scopes.values()))
                for n, own in zip(counts, self.regions, strict=True)
            )
            self.work += 3 * len(batch.rows) * sum(n * own.work for n, own in zip(counts, self.regions, strict=True))
            self.peak_bytes = max(self.peak_bytes, 16 * entries)
            parts = np.array_split(
                batch.rows, min(len(batch.rows), int(len(batch.rows) * entries / _ENTRIES_AT_ONCE) + 1)
            )
            self.batches += [batch._replace(rows=rows) for rows in parts]
        self.work += _LOG_WORK * sum(len(one.rows) * plan.operations for one in self.batches for plan in one.plans)

    def _planner(self, sizes: Ints, scopes: list[Scope]) -> BatchPlanner:
        """Plan the discrete part as a Markov network with these scopes."""
        alike = {size: Variable("", tuple(map(str, range(size))), True) for size in set(sizes.tolist())}
        variables = Variables(map(alike.__getitem__, sizes.tolist()))
        factors = Factors.of(sizes, ((scope, np.ones(sizes[list(scope)].prod())) for scope in scopes))
        codes = np.where(np.isin(np.arange(len(sizes)), factors.members)[:, None], self.codes, 0)
        return BatchPlanner(Network(Kind.MARKOV, variables, factors), Data(variables, codes), self.job, None, None)

    def open_switches(self, batch: Batch) -> list[Scope]:
        scopes = dict(zip(batch.factors, batch.scopes, strict=False))
        return [scopes.get(len(self.tables) + number, ()) for number in range(len(self.regions))]

    def runs(self, setting: Setting, wanted: Mapping[int, Scope]) -> Iterator[Run]:
        """``wanted`` names, by node, the members whose posterior is wanted together."""
        for batch in self.batches:
            self.job.advance(len(batch.rows))
            yield Run(self, setting, batch, wanted)
