"""What draws the rows of ``sample`` from a network, discrete or hybrid, under its conditions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gmtool.api.asked import Asked
from gmtool.api.conditions import Conditions
from gmtool.api.loading import loaded, loaded_network
from gmtool.api.names import Names, split_names
from gmtool.arrays import Ints
from gmtool.errors import require_one_of
from gmtool.formats import PathLike
from gmtool.inference.problem import Tuning
from gmtool.inference.sampling.sources import SOURCES, ForwardSampler, Source
from gmtool.inference.simplify import simplify
from gmtool.model.base import Model
from gmtool.model.data import Data, code_type
from gmtool.model.graph import reachable
from gmtool.model.variables import Variables
from gmtool.stream.job import Job

if TYPE_CHECKING:
    from gmtool.hybrid.draws import Draws


def draws_from(
    model: Model,
    path: PathLike | None,
    conditions: dict[str, Any],
    columns: Names,
    method: str,
    tuning: Tuning,
    job: Job,
) -> "DiscreteDraws | Draws":
    if model.kind != "hybrid-network":
        network = loaded_network(model, "", job)
        return DiscreteDraws(
            Conditions.of(network, path, **conditions), _columns(network.variables, columns), method, tuning, job
        )
    from gmtool.api.hybrid_conditions import HybridConditions
    from gmtool.hybrid.draws import METHODS, Draws
    from gmtool.model.hybrid import HybridNetwork

    require_one_of(METHODS, method, "method for a hybrid network")
    Asked(tuning=tuning).refuse(model, "cutset")
    given = HybridConditions.of(loaded(model, "", HybridNetwork), **conditions)
    return Draws(given.setting, given.row, _columns(given.network.variables, columns), method, tuning, job)


def _columns(variables: Variables, names: Names) -> list[int]:
    return list(map(variables.number, split_names(names, variables.numbers))) or list(variables.numbers.values())


class DiscreteDraws:
    """In a Bayesian network only the ancestors of the conditions need inference; the rest are drawn forwards."""

    def __init__(self, given: Conditions, columns: list[int], method: str, tuning: Tuning, job: Job) -> None:
        network, factors = given.network, given.factors
        self.columns, self.job, self.random = columns, job, np.random.default_rng(job.seed)
        self.variables = Variables(network.variables[column] for column in columns)
        self.code_type, self.count = code_type(int(factors.sizes.max(initial=1))), len(factors.sizes)
        needed, later = np.ones(self.count, np.bool_), []
        if network.is_normalised:
            extra = factors.members[len(network.factors.members) :]
            touched = [*given.observed, *extra[extra < len(network.variables)].tolist()]
            inferred = reachable(touched, network.parents)
            needed[list(set(network.order) - inferred)] = False
            wanted = reachable(columns, network.parents) - inferred
            later = [variable for variable in network.order if variable in wanted]
        self.forward = ForwardSampler(network.factors, later)
        self.states_left: dict[int, Ints] = {}
        self.source = Source("forward", lambda rows: (np.zeros((0, rows), np.int8), None))
        if needed.any():
            job.begin("simplifying")
            simplified = simplify(factors, given.observed, needed)
            self.states_left = {v: simplified.states_left(v) for v in np.flatnonzero(needed).tolist()}
            draw_from = SOURCES[method if (simplified.factors.sizes > 1).any() else "exact"]
            self.source = draw_from(simplified.factors, tuning, self.random, job)
        self.method, _, self.is_weighted, self.details = self.source

    def draw(self, most: int) -> Data:
        drawn, weights = self.source.draw(most)
        codes = np.zeros((self.count, drawn.shape[1]), self.code_type)
        for variable, states in self.states_left.items():
            codes[variable] = states[drawn[variable]]
        self.forward.fill(codes, self.random, self.job)
        return Data(self.variables, codes[self.columns], weights)
