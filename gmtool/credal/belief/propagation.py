"""The marginals of a combination, by the shared plan and elimination loop."""

from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np

from gmtool.credal.belief.algebra import Frames
from gmtool.inference.elimination import Algebra, collect
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.plan import Plan
from gmtool.inference.planning.planner import Passes, schedule
from gmtool.inference.probes import probed
from gmtool.model.factors import Scope
from gmtool.model.masses import Masses

_PATIENCE = 60.0  # seconds that tables of numbers would take on the same plan


class Propagation:
    """Each wanted scope is one more source, which says nothing. The message that reaches it is its marginal.

    Cost: exponential in the width, and in the number of focal sets that the messages come to have.
    Shafer, Shenoy and Mellouli (1987), "Propagating belief functions in qualitative Markov trees".
    """

    def __init__(self, frames: Frames, scopes: Sequence[Scope], wanted: Sequence[Scope]) -> None:
        self.frames, self.scopes, self.wanted = frames, scopes, wanted

    @cached_property
    def plan(self) -> Plan:
        graph = Hypergraph.of_scopes(np.array(self.frames.sizes, np.intp), [*self.scopes, *self.wanted])
        found = schedule(graph, self.frames.job, Passes.MARGINALS, joined=True, patience=_PATIENCE, may_slice=False)
        self.frames.job.begin("combining")
        return found.plans[0]

    def marginals(self, sources: Sequence[Masses], algebra: Algebra[Masses]) -> list[Masses]:
        """Return the marginal on each wanted scope. Each carries the weight of the whole combination."""
        probes = list(map(self.frames.vacuous, self.wanted))
        if len(self.frames.sizes) == 1:
            fewest_first = sorted(sources, key=lambda masses: len(masses.sets))
            return [reduce(lambda one, other: algebra.contract(one, other, (0,)), fewest_first, probes[0])]
        found = dict(probed(self.plan, collect(self.plan, [*sources, *probes], algebra), algebra, len(sources)))
        return [found[leaf] for leaf in sorted(found)]
