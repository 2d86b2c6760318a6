"""Exact inference one step at a time, on models with too many joint states to list.

A message over the carried variables that are not observed passes from each step to the next, and within a step the
elimination loop does the rest. Murphy (2002), "Dynamic Bayesian Networks", section 3.4.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, log_sum
from gmtool.errors import NoAnswer
from gmtool.inference.elimination import distribute
from gmtool.learning.row_algebra import RowTable
from gmtool.model.data import Codes
from gmtool.model.factors import Factor
from gmtool.temporal.chain import add_gaussian
from gmtool.temporal.slices import Slices, Solved, cut
from gmtool.temporal.steps import Beliefs, Impossible, Steps, require_room


class Past(NamedTuple):
    """What a step is told by the steps before it."""

    message: RowTable
    codes: Codes  # observed at the step before


class FrontierEngine:
    """The real variables must be plain outputs."""

    method = "elimination"

    def __init__(self, slices: Slices, wanted: Sequence[int], with_reals: bool = True) -> None:
        self.slices, self.model, self.wanted = slices, slices.model, wanted
        self.gaussians = self.model.first.gaussians if with_reals else {}
        self.past: Past | None = None
        self.step_bytes = 1000

    def work(self, codes: Codes) -> float:
        """Return the operations of a step, if it and the one before observe the variables that these codes do."""
        slices, count = self.slices, self.slices.count
        keep = tuple(variable for variable in slices.carried if codes[variable] < 0)
        if len(keep) > 30:
            return np.inf
        leaves = self._leaves(codes, np.full(len(self.gaussians), np.nan), Past(slices.algebra.unit, codes))[0]
        scopes = [tuple(count + variable for variable in keep), *(leaf.scope for leaf in leaves[1:])]
        operations = slices.plan(scopes, keep)[1]
        self.step_bytes += 8 * math.prod(slices.sizes[list(keep)].tolist())
        return operations

    def _leaves(self, codes: Codes, values: Floats, past: Past | None) -> tuple[list[RowTable], dict[int, Ints]]:
        """Return the message, a table for each real variable, and the factors; and the states that are known."""
        slices = self.slices
        both = codes if past is None else np.concatenate([codes, past.codes])
        known = {v: both[v : v + 1].astype(np.intp) for v in np.flatnonzero(both >= 0).tolist()}
        leaves = [slices.algebra.unit if past is None else past.message]
        for node, value in zip(self.gaussians.values(), values, strict=True):
            add_gaussian(logs := np.zeros((1, len(node.table))), value[None, None], 0, (), node.table)
            leaves.append(cut(Factor(node.switches, logs.reshape(slices.sizes[list(node.switches)])), known))
        idle = [v for v in slices.outputs if v not in known and v not in self.wanted]
        return leaves + slices.leaves(past is None, known, without=idle), known

    def _solved(self, steps: Steps, step: int, past: Past | None) -> tuple[Solved, dict[int, Ints]]:
        leaves, known = self._leaves(steps.codes[:, step], steps.values[step], past)
        keep = tuple(variable for variable in self.slices.carried if variable not in known)
        plan, operations = self.slices.plan([leaf.scope for leaf in leaves], keep)
        if plan is None:
            raise NoAnswer("a step is too wide for exact inference; use --method particles")
        require_room(40 * operations, self.slices.job)
        return self.slices.solved(leaves, keep), known

    def _forward(self, steps: Steps, logs: Floats) -> Iterator[tuple[Past | None, Solved, dict[int, Ints]]]:
        for step in range(steps.length):
            past = None if steps.fresh[step] else self.past
            solved, known = self._solved(steps, step, past)
            scope, values = solved.root[:2]
            logs[step] = values.max() if self.slices.algebra.maximise else log_sum(values.ravel())
            if logs[step] == -np.inf:
                raise Impossible(step)
            message = RowTable(tuple(self.slices.count + variable for variable in scope), values - logs[step])
            self.past = Past(message, steps.codes[:, step])
            yield past, solved, known

    def filter(self, steps: Steps) -> Beliefs:
        beliefs = self._blank(steps)
        for step, (_, solved, known) in enumerate(self._forward(steps, beliefs.logs)):
            self._note(beliefs, steps, step, solved, known, self.slices.algebra.unit)
        return beliefs

    def smooth(self, steps: Steps) -> Beliefs:
        beliefs, unit = self._blank(steps), self.slices.algebra.unit
        pasts, future = [past for past, _, _ in self._forward(steps, beliefs.logs)], unit
        for step in reversed(range(steps.length)):
            solved, known = self._solved(steps, step, pasts.pop())
            future = self._note(beliefs, steps, step, solved, known, unit if steps.fresh[step + 1] else future)
        return beliefs

    def viterbi(self, steps: Steps) -> Beliefs:
        beliefs, codes = Beliefs(np.empty(steps.length)), np.empty(steps.codes.shape, np.intp)
        for step, states in self.paths(steps, beliefs.logs, 1, None):
            codes[:, step] = states[:, 0]
        beliefs.states = {variable: codes[variable] for variable in self.wanted if variable in self.slices.discrete}
        for (variable, node), values in zip(self.gaussians.items(), steps.values.T, strict=True):
            shape = self.slices.sizes[list(node.switches)]
            rows, is_gap = node.table.reshape(*shape, 2)[tuple(codes[list(node.switches)])], np.isnan(values)
            beliefs.means[variable] = np.where(is_gap, rows[..., 0], values)
            beliefs.variances[variable] = is_gap * rows[..., 1]
        return beliefs

    def paths(
        self, steps: Steps, logs: Floats, draws: int, random: np.random.Generator | None
    ) -> Iterator[tuple[int, Ints]]:
        """Yield each step, from the last, with its states [variable, draw] along random paths, or the best one."""
        slices, count = self.slices, self.slices.count
        pasts = [past for past, _, _ in self._forward(steps, logs)]
        states, rows = np.zeros((len(slices.sizes), draws), np.intp), np.zeros(draws, np.intp)
        for step in reversed(range(steps.length)):
            solved, known = self._solved(steps, step, pasts.pop())
            states[:count] = states[count : 2 * count]
            if steps.fresh[step + 1]:
                slices.pick([solved.root], solved.root.scope, states, rows, random)
            slices.choose(solved, states, rows, random)
            for variable, state in known.items():
                states[variable] = state
            yield step, states[:count]

    def _blank(self, steps: Steps) -> Beliefs:
        beliefs = Beliefs(np.empty(steps.length))
        for variable in self.wanted:
            if size := len(self.model.variables[variable].states):
                beliefs.shares[variable] = (steps.codes[variable][:, None] == np.arange(size)).astype(np.float64)
            else:
                beliefs.means[variable] = steps.values[:, self.model.reals.index(variable)].copy()
                beliefs.variances[variable] = np.zeros(steps.length)
        return beliefs

    def _note(
        self, beliefs: Beliefs, steps: Steps, step: int, solved: Solved, known: dict[int, Ints], future: RowTable
    ) -> RowTable:
        """Note a step's marginals, and return the message to the step before."""
        algebra, reals = self.slices.algebra, self.model.reals
        open_ones, back = {variable for variable in beliefs.shares if variable not in known}, algebra.unit
        for leaf, table, message in distribute(solved.plan, solved.nodes, algebra, algebra.reverse, future):
            if not leaf:
                scope = tuple(variable - self.slices.count for variable in message.scope)
                back = RowTable(scope, message.values - message.values.max())
            elif (
                leaf <= len(reals) and (own := reals[leaf - 1]) in beliefs.means and np.isnan(beliefs.means[own][step])
            ):
                node, weights = self.gaussians[own], _shares(algebra.contract(table, message, table.scope))
                shape = self.slices.sizes[list(node.switches)]
                means, variances = (
                    cut(Factor(node.switches, part.reshape(shape)), known).values.ravel() for part in node.table.T
                )
                beliefs.means[own][step] = mean = weights @ means
                beliefs.variances[own][step] = weights @ (variances + (means - mean) ** 2)
            for variable in open_ones.intersection(table.scope):
                beliefs.shares[variable][step] = _shares(algebra.contract(table, message, (variable,)))
                open_ones.remove(variable)
        return back


def _shares(table: RowTable) -> Floats:
    weights = np.exp(table.values.ravel() - table.values.max())
    return weights / weights.sum()
