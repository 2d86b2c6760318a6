"""Narrow models, as one chain whose state is that of all a step's discrete variables but the outputs."""

import math
from collections.abc import Sequence

import numpy as np

from gmtool.arrays import Floats, Ints, log
from gmtool.learning.row_algebra import RowTable
from gmtool.model.dynamic import DynamicNetwork
from gmtool.model.factors import Factor
from gmtool.model.random_field import RandomField
from gmtool.stream.job import Job
from gmtool.temporal.chain import Chain, Emissions, add_gaussian
from gmtool.temporal.linear import System, in_sequence, rows_of
from gmtool.temporal.slices import Slices
from gmtool.temporal.steps import Beliefs, Steps

Moments = tuple[Floats, Floats]  # means and variances, [step, state, wanted variable]


def are_timeless(model: DynamicNetwork) -> bool:
    """Whether each real variable is a noisy function of its own step, and always the same one."""
    pairs = zip(model.first.gaussians.values(), model.step.gaussians.values(), strict=False)
    return not model.diffuse and all(
        one[:2] == other[:2] and np.array_equal(one.table, other.table) and one.variances.min() > 0
        for one, other in pairs
    )


def are_plain(model: DynamicNetwork) -> bool:
    """Whether the real variables are timeless, and depend on discrete ones alone."""
    return are_timeless(model) and not any(node.inputs for node in model.first.gaussians.values())


def core_of(slices: Slices) -> tuple[list[int], int]:
    """Return the variables that make up the chain's state, and its number of states."""
    core = [variable for variable in slices.discrete if variable not in slices.outputs]
    return core, math.prod(slices.sizes[core].tolist())


class ChainEngine:
    """The real variables may depend on their own step's states, and on what is observed of the step before."""

    method = "forward-backward"

    def __init__(self, slices: Slices, wanted: Sequence[int]) -> None:
        self.slices, self.model, self.wanted = slices, slices.model, wanted
        self.core, self.size = core_of(slices)
        places = np.indices(slices.sizes[self.core].tolist()).reshape(len(self.core), self.size)
        self.states: dict[int, Ints] = dict(
            zip(self.core, places, strict=True)
        )  # of each variable, in each joint state
        self.chain = Chain(self._joint(True)[0], self._joint(False), slices.job)
        self.system = None if are_plain(self.model) else System(self.model, slices.job)
        self.carried = self.system and self.system.blank(2)
        self.reals = [variable for variable in wanted if variable in self.model.reals]
        self.step_bytes = self.size * (8 + 32 * (len(self.model.variables) > 2) + 48 * len(self.model.reals)) + 24

    def _joint(self, is_first: bool) -> Floats:
        """Return the logarithms of the weights, as [state before, state]."""
        slices = self.slices
        before = {slices.count + v: self.states[v] for v in ([] if is_first else slices.carried)}
        leaves = slices.leaves(is_first, before, without=slices.outputs)
        if len(slices.sizes) > 2 * slices.count:  # sum the gates out
            leaves = [slices.solved(leaves, tuple(self.core)).root]
        logs = np.zeros((self.size, 1 if is_first else self.size))
        for leaf in leaves:
            logs += self._in_each_state(leaf)
        return logs.T

    def _in_each_state(self, table: RowTable) -> Floats:
        values = table.values[tuple(self.states[variable] for variable in table.scope)]
        return np.broadcast_to(values, (self.size, values.shape[-1]))

    def _given_state(self, variable: int) -> Floats:
        """Return P(variable | joint state), as [joint state, its state]."""
        if variable in self.states:
            return np.eye(self.slices.sizes[variable])[self.states[variable]]
        node = self.model.step.nodes[variable]
        assert isinstance(node, Factor)
        return self._in_each_state(RowTable(node.scope[:-1], node.table))

    def _emissions(self, steps: Steps) -> tuple[Emissions, Moments]:
        emissions = Emissions.none(steps.length, self.size)
        for variable in self.slices.discrete:
            if steps.codes[variable].max() >= 0:
                emissions = emissions.times(log(self._given_state(variable).T), steps.codes[variable])
        means, variances = np.empty((2, steps.length, self.size, len(self.reals)))
        places = [self.model.reals.index(variable) for variable in self.reals]
        if (
            self.system
            and self.carried
            and (self.reals or np.isnan(steps.values).any() or not are_timeless(self.model))
        ):
            logs, before = np.empty((steps.length, self.size)), in_sequence(steps.fresh)
            for state in range(self.size):
                switches = np.array([self.states[v][state] for v in self.system.switches], np.intp)[:, None]
                run = self.system.run(switches, steps.fresh[:-1], steps.values, before, self.carried, smooth=False)
                logs[:, state] = run.logs
                means[:, state], variances[:, state] = run.means[:, places], run.variances[:, places]
            self.carried.means[1:], self.carried.roots[1:] = run.states(1)
            return emissions.plus(logs), (means, variances)
        reals = self.model.reals
        logs = np.zeros((steps.length, self.size) if reals else 0)
        for own, (variable, node) in enumerate(self.model.first.gaussians.items()):
            rows = np.broadcast_to(rows_of(node, self.states, self.model.variables), (self.size, len(node.inputs) + 2))
            add_gaussian(logs, steps.values, own, list(map(reals.index, node.inputs)), rows)
            if variable in self.reals:
                values, place = steps.values[:, own, None], self.reals.index(variable)
                means[..., place] = np.where(np.isnan(values), rows[:, 0], values)
                variances[..., place] = np.isnan(values) * rows[:, 1]
        return emissions.plus(logs) if reals else emissions, (means, variances)

    def filter(self, steps: Steps, smooth: bool = False) -> Beliefs:
        emissions, moments = self._emissions(steps)
        logs, shares, *_ = self.chain.sweep(emissions, steps.fresh, smooth=smooth)
        beliefs = Beliefs(logs)
        for variable in (variable for variable in self.wanted if variable not in self.reals):
            own = shares if self.core == [variable] else shares @ self._given_state(variable)
            if variable not in self.states:
                is_seen = steps.codes[variable] >= 0
                own[is_seen] = steps.codes[variable][is_seen, None] == np.arange(own.shape[1])
            beliefs.shares[variable] = own
        if self.reals:
            beliefs.mix(self.reals, shares, *moments)
        return beliefs

    def smooth(self, steps: Steps) -> Beliefs:
        return self.filter(steps, smooth=True)

    def viterbi(self, steps: Steps) -> Beliefs:
        emissions, moments = self._emissions(steps)
        logs, path = self.chain.best_path(emissions, steps.fresh)
        beliefs = Beliefs(logs, states={v: self.states[v].take(path) for v in self.wanted if v in self.states})
        if self.reals:
            beliefs.mix(self.reals, (path[:, None] == np.arange(self.size)).astype(np.float64), *moments)
        return beliefs


class FieldEngine:
    """A random field's ``logs`` add up to ln Z, or after ``viterbi`` to ln P(path | inputs)."""

    method = "forward-backward"

    def __init__(self, model: RandomField, job: Job) -> None:
        self.model, self.step_bytes = model, 48 * len(model.start)
        self.shifts = model.start.max(), model.transition.max()
        self.chain = Chain(model.start - self.shifts[0], model.transition - self.shifts[1], job)

    def emissions(self, steps: Steps) -> Emissions:
        emissions, values = Emissions.none(steps.length, len(self.model.start)), iter(steps.values.T)
        for variable, codes, weights in zip(self.model.variables[1:], steps.codes[1:], self.model.weights, strict=True):
            if variable.states:
                emissions = emissions.times(weights, codes)
            else:
                emissions = emissions.plus(np.nan_to_num(next(values))[:, None] * weights)
        return emissions

    def filter(self, steps: Steps, smooth: bool = False) -> Beliefs:
        sweep = self.chain.sweep(self.emissions(steps), steps.fresh, smooth=smooth)
        return Beliefs(sweep.logs + np.where(steps.fresh[:-1], *self.shifts), {0: sweep.shares})

    def smooth(self, steps: Steps) -> Beliefs:
        return self.filter(steps, smooth=True)

    def viterbi(self, steps: Steps) -> Beliefs:
        emissions = self.emissions(steps)
        logs, path = self.chain.best_path(emissions, steps.fresh)
        return Beliefs(logs - self.chain.sweep(emissions, steps.fresh).logs, states={0: path})
