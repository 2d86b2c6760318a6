"""A ranking network: a Bayesian network in which only the order of magnitude of each probability is known.

A rank κ is a degree of surprise: the probability is of the order εᵏ. Products become sums, and sums become minima.
Spohn (1988), "Ordinal conditional functions"; Goldszmidt and Pearl (1996), "Qualitative probabilities".
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gmtool.arrays import Floats, log, starts_of
from gmtool.errors import InputError
from gmtool.model.base import Model
from gmtool.model.graph import Graph
from gmtool.model.network import Network

HIGHEST_RANK = 1_000_000
_LARGEST_EXPONENT = 200.0
_ROUNDING = 1e-9  # so that 0.001 has rank 3 where ε is 0.1


@dataclass(frozen=True, eq=False, repr=False)
class RankingNetwork(Model):
    kind = "ranking-network"
    command = "infer"

    structure: Network  # its numbers do not count
    ranks: Floats  # laid out as the structure's entries; infinite for what is impossible, and a zero in each row

    @classmethod
    def abstracting(cls, network: Network, epsilon: float) -> Self:
        """Give rank k to εᵏ⁺¹ < p ≤ εᵏ, and then lower each row until its least rank is zero.

        Darwiche and Goldszmidt (1994), "On the relation between kappa calculus and probabilistic reasoning".
        """
        ranks, sizes = np.floor(log(network.factors.values) / math.log(epsilon) + _ROUNDING), network.factors.sizes
        widths = np.repeat(sizes, np.diff(network.factors.table_starts) // sizes)
        ranks -= np.repeat(np.minimum.reduceat(ranks, starts_of(widths)[:-1]), widths)
        if ranks[np.isfinite(ranks)].max() > HIGHEST_RANK:
            raise InputError(f"epsilon is so near to 1 that a rank is over {HIGHEST_RANK:,}, which is the limit")
        return cls(network, ranks)

    @cached_property
    def unit(self) -> float:
        """The natural logarithm of the weight that stands for one rank. No entry's weight underflows."""
        return -min(1.0, _LARGEST_EXPONENT / self.ranks[np.isfinite(self.ranks)].max(initial=1))

    @cached_property
    def weights(self) -> Network:
        """The same network with weights exp(unit·κ), on which max-product is min-plus on the ranks."""
        return replace(self.structure, factors=replace(self.structure.factors, values=np.exp(self.unit * self.ranks)))

    @property
    def graph(self) -> Graph:
        return self.structure.graph

    def facts(self) -> dict[str, Any]:
        highest = int(self.ranks[np.isfinite(self.ranks)].max())
        return {"variables": len(self.graph.names), "entries": len(self.ranks), "highest_rank": highest}

    def __repr__(self) -> str:
        return f"<{self.kind} of {len(self.graph.names)} variables>"
