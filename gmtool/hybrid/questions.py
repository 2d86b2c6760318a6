"""What the methods for hybrid networks are asked, and what they answer."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.hybrid.mixtures import Mixtures, covariance_of
from gmtool.hybrid.regions import JOINT
from gmtool.inference.problem import Tuning
from gmtool.model.data import MISSING, Data
from gmtool.model.factors import Factors, Scope
from gmtool.model.graph import reachable
from gmtool.model.hybrid import HybridNetwork
from gmtool.stream.answer import Guarantee


class Setting(NamedTuple):
    """A network with what it is conditioned on, apart from the evidence."""

    network: HybridNetwork
    factors: Factors  # its discrete variables' tables, and then any constraints, which may add variables of their own

    @classmethod
    def of(cls, network: HybridNetwork) -> "Setting":
        return cls(network, network.discrete.factors)

    def relevant(self, data: Data, wanted: Collection[int]) -> list[int]:
        """Return the variables that bear on the wanted ones or on the conditions, in ascending order."""
        count = len(self.network.variables)
        is_seen = data.codes.max(axis=1, initial=MISSING) >= 0
        is_seen[data.sizes == 0] = False if data.reals is None else ~np.isnan(data.reals).all(axis=1)
        constrained = self.factors.members[self.factors.scope_starts[count] :].tolist()
        touched = [*wanted, *np.flatnonzero(is_seen).tolist(), *constrained]
        return sorted(reachable((variable for variable in touched if variable < count), self.network.parents))

    def tables(self, relevant: list[int]) -> list[int]:
        """Return the numbers of the discrete factors that count."""
        own = [variable for variable in relevant if variable not in self.network.gaussians]
        return [*own, *range(len(self.network.variables), len(self.factors))]

    def is_held(self, variable: int, row: Data) -> bool:
        """Say whether a real variable is a constant that the row agrees with, as an intervention leaves it."""
        return bool(self.network.gaussians[variable].table.tolist() == [[row.values([variable])[0, 0], 0.0]])

    def codes(self, data: Data) -> Ints:
        """Return the rows' states, with a gap for each variable that the constraints add."""
        added = len(self.factors.sizes) - len(data.codes)
        codes = np.pad(data.codes, [(0, added), (0, 0)], constant_values=MISSING).astype(np.intp)
        codes[self.factors.sizes == 1] = 0
        return codes


class Question(NamedTuple):
    setting: Setting
    row: Data
    query: Scope  # unobserved variables
    joint: bool = False  # whether their covariance is wanted; they are all real then
    tuning: Tuning = Tuning()

    @property
    def discrete(self) -> list[int]:
        return [variable for variable in self.query if variable not in self.setting.network.gaussians]

    @property
    def wanted(self) -> dict[int, Scope]:
        """By node, the members whose posterior is wanted together."""
        alone = {variable: (variable,) for variable in self.query if variable in self.setting.network.gaussians}
        return alone | ({JOINT: self.query} if self.joint else {})


@dataclass(eq=False)
class Estimate:
    method: str
    guarantee: Guarantee
    log_density: float  # of the evidence, times the probability of the constraints
    marginals: dict[int, Floats]
    mixtures: list[tuple[list[int], Mixtures]] = field(default_factory=list)
    covariance: Floats | None = None
    details: dict[str, float] | None = None

    def add(self, shares: Floats, posteriors: dict[int, Floats]) -> None:
        """Take a region's posteriors, by node, with the share of each of its cases."""
        if JOINT in posteriors:
            self.covariance = covariance_of(shares, posteriors[JOINT])
        if variables := [node for node in posteriors if node != JOINT]:
            stacked = np.concatenate([posteriors[variable] for variable in variables], axis=1)
            self.mixtures.append((variables, Mixtures.of(shares[:, None], stacked[..., 1], stacked[..., 0])))
