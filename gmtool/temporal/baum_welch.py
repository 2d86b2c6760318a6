"""Hidden Markov models by maximum likelihood. Baum, Petrie, Soules and Weiss (1970)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags, Floats, log
from gmtool.model.data import Data
from gmtool.model.dynamic import DynamicNetwork
from gmtool.model.factors import Factor
from gmtool.model.hybrid import Gaussian, Node
from gmtool.model.variables import Variables
from gmtool.stream.job import Job
from gmtool.temporal.chain import Chain, Emissions, Sweep, add_gaussian
from gmtool.temporal.steps import require_room

_TOLERANCE = 1e-8  # of an update's gain in log-likelihood, for each step


class Parameters(NamedTuple):
    start: Floats
    transition: Floats
    outputs: list[Floats]  # [state, symbol], or [state, mean and variance]

    @classmethod
    def of(cls, model: DynamicNetwork) -> "Parameters":
        return cls(model.first.nodes[0].table, model.step.nodes[0].table, [n.table for n in model.first.nodes[1:]])

    def model(self, variables: Variables) -> DynamicNetwork:
        pairs = enumerate(self.outputs, start=1)
        seen: list[Node] = [Factor((0, v), own) if variables[v].states else Gaussian((0,), (), own) for v, own in pairs]
        first, step = [Factor((0,), self.start), *seen], [Factor((len(variables), 0), self.transition), *seen]
        return DynamicNetwork.of(variables, first, step, observed=tuple(range(1, len(variables))), kind="hmm")


class Fit(NamedTuple):
    parameters: Parameters
    log_likelihood: float
    iterations: int
    is_converged: bool


class BaumWelch:
    """The data's first variable is the state, whose labels may be known at some steps, or at all. Given the state, the
    outputs are independent. Cost of an update: O(S²) a step.
    """

    def __init__(self, data: Data, fresh: Flags, prior: float, job: Job) -> None:
        self.fresh, self.prior, self.job, self.size = fresh, prior, job, int(data.sizes[0])
        self.rows, self.which = data.merged()
        self.numbers = {variable: self.rows.values([variable])[0] for variable in data.real_places}
        self.floors = {variable: _least_variance(values) for variable, values in self.numbers.items()}
        require_room(8 * self.size * (len(data) + 5 * len(self.rows) + 10 * self.size), job)

    def fits(self, parameters: Parameters, iterations: int) -> Iterator[Fit]:
        """Yield the parameters that are given, and then those after each update."""
        before = -np.inf
        for done in range(iterations + 1):
            sweep = self._sweep(parameters, count=done < iterations)
            total = float(sweep.logs.sum())
            is_converged = abs(total - before) <= _TOLERANCE * len(self.which)
            yield Fit(parameters, total, done, is_converged)
            if is_converged or done == iterations:
                return
            starts = sweep.shares[self.fresh[:-1]].sum(axis=0)
            parameters, before = self._maximised(starts, sweep.moves, sweep.emitted), total

    def counted(self) -> Parameters:
        """Return the estimates from the labelled steps alone."""
        labels, size, fresh = self.rows.codes[0].astype(np.intp)[self.which], self.size, self.fresh[:-1]
        is_known = labels >= 0
        pairs = (labels[:-1] * size + labels[1:])[is_known[:-1] & is_known[1:] & ~fresh[1:]]
        emitted = (self.rows.codes[0][:, None] == np.arange(size)) * np.bincount(self.which)[:, None]
        moves = np.bincount(pairs, minlength=size**2).reshape(size, size)
        starts = np.bincount(labels[fresh & is_known], minlength=size)
        return self._maximised(*(counts.astype(np.float64) for counts in (starts, moves, emitted)))

    def guess(self, random: np.random.Generator) -> Parameters:
        """Return a start in which states tend to last, and each has outputs of its own."""
        size, outputs = self.size, []
        centres = self.which[random.integers(len(self.which), size=size)]
        for variable in range(1, len(self.rows.variables)):
            if (values := self.numbers.get(variable)) is None:
                usual = self.rows.counts([variable]) + 1
                outputs.append(_shares(usual / usual.sum() * random.exponential(size=(size, len(usual))), 0))
            else:
                variance = max(np.nanvar(values), self.floors[variable])
                means = np.where(np.isnan(values[centres]), np.nanmean(values), values[centres])
                outputs.append(np.column_stack([random.normal(means, 0.1 * variance**0.5), np.full(size, variance)]))
        transition = np.eye(size) * random.uniform() + _shares(random.uniform(1, 2, (size, size)), 0) / 2
        return Parameters(np.full(size, 1 / size), _shares(transition, 0), outputs)

    def _sweep(self, parameters: Parameters, count: bool) -> Sweep:
        logs = np.zeros((len(self.rows), self.size))
        for variable, table in enumerate([np.eye(self.size), *parameters.outputs]):
            if variable in self.numbers:
                add_gaussian(logs, self.numbers[variable][:, None], 0, (), table)
            elif self.rows.codes[variable].max() >= 0:
                logs += np.vstack([log(table.T), np.zeros(self.size)])[self.rows.codes[variable]]
        chain = Chain(log(parameters.start), log(parameters.transition), self.job)
        return chain.sweep(Emissions(logs, self.which), self.fresh, count=count)

    def _maximised(self, starts: Floats, moves: Floats, emitted: Floats) -> Parameters:
        outputs = []
        for variable in range(1, len(self.rows.variables)):
            if (values := self.numbers.get(variable)) is None:
                codes, symbols = self.rows.codes[variable].astype(np.intp) + 1, self.rows.sizes[variable] + 1
                outputs.append(
                    _shares(np.array([np.bincount(codes, own, symbols)[1:] for own in emitted.T]), self.prior)
                )
                continue
            is_seen = ~np.isnan(values)
            values, weights = (values, emitted) if is_seen.all() else (values[is_seen], emitted[is_seen])
            weights = np.where(weights.any(axis=0), weights, 1.0)  # a state that is never met takes all the rows
            totals = np.ones(len(values)) @ weights
            means = values @ weights / totals
            errors = np.subtract.outer(values, means)
            variances = np.einsum("rs,rs,rs->s", errors, errors, weights) / totals
            outputs.append(np.column_stack([means, np.maximum(variances, self.floors[variable])]))
        return Parameters(_shares(starts, self.prior), _shares(moves, self.prior), outputs)


def _shares(counts: Floats, prior: float) -> Floats:
    counts = counts + prior / counts.size
    counts = np.where(counts.any(axis=-1, keepdims=True), counts, 1.0)
    return counts / counts.sum(axis=-1, keepdims=True)


def _least_variance(values: Floats) -> float:
    """A state on one value alone would have a likelihood without bound, so none is narrower than the rounding."""
    gaps = np.diff(np.unique(values[~np.isnan(values)]))
    return max(gaps.min() ** 2 / 12, 1e-12 * np.nanvar(values), 1e-300) if len(gaps) else 1.0
