"""Exact inference on one batch of rows: tables of densities from the regions, and then the discrete sum."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, log
from gmtool.hybrid.questions import Setting
from gmtool.hybrid.regions import Cases, Region, Solved, combinations
from gmtool.inference.elimination import collect, distribute
from gmtool.inference.planning.plan import Step
from gmtool.learning.row_algebra import RowLogSums, RowTable
from gmtool.learning.row_plans import Batch
from gmtool.model.data import MISSING
from gmtool.model.factors import Scope

if TYPE_CHECKING:
    from gmtool.hybrid.exact import Exact

_OUTWEIGHED = 1e4  # a gap between logarithms that no product of probabilities is taken to close


class Mixed(NamedTuple):
    """A region's posterior in a batch: a Gaussian for each combination of its switches and each row."""

    region: Region
    cases: Cases
    shares: Floats  # [combination, row]
    posteriors: dict[int, Floats]  # by node: [combination, row, member, members + 1], as from ``Gaussians.posterior``


class Run:
    """One batch of rows, with one set of numbers."""

    def __init__(self, exact: "Exact", setting: Setting, batch: Batch, wanted: Mapping[int, Scope]) -> None:
        self.exact, self.network, self.batch, self.rows = exact, setting.network, batch, batch.rows
        self.sizes, self.codes = setting.factors.sizes, exact.codes.take(batch.rows, axis=1)
        self.values = np.empty((0, len(self.rows))) if exact.data.reals is None else exact.data.reals.take(self.rows, 1)
        self.algebra, self._scopes = RowLogSums(self.sizes), dict(zip(batch.factors, batch.scopes, strict=False))
        self._cases = [self._cases_of(*pair) for pair in zip(exact.regions, exact.open_switches(batch), strict=True)]
        self._solved = [
            own.solve(self.network, cases, wanted, exact.job)
            for own, cases in zip(exact.regions, self._cases, strict=True)
        ]
        self._offset, self._lacking, self._penalty = np.zeros(len(self.rows)), list[Floats](), np.zeros(1)
        logs = [self._cut(*setting.factors[table], number) for number, table in enumerate(exact.tables)]
        logs += self._densities(self._solved)
        self._offset += sum(logs[number].reshape(-1) for number in batch.constants)
        leaves = [
            RowTable(own, logs[number].reshape(*self.sizes[list(own)], -1)) for number, own in self._scopes.items()
        ]
        for (variable,) in batch.scopes[len(leaves) :]:
            own = self.codes[variable] if self.codes[variable].max() >= 0 else self.codes[variable, :1]
            agrees = (own == np.arange(self.sizes[variable])[:, None]) | (own == MISSING)
            leaves.append(RowTable((variable,), np.where(agrees, 0.0, -np.inf)))
        self._collected = [(plan, collect(plan, leaves, self.algebra)) for plan in batch.plans]

    def _cases_of(self, region: Region, switches: Scope) -> Cases:
        shape, rows = self.sizes[list(switches)].tolist(), len(self.rows)
        count = int(combinations(switches, self.sizes))
        own = {switch for node in region.scopes if node >= 0 for switch in self.network.gaussians[node].switches}
        states = {
            one: self.codes[one] if rows == 1 else np.tile(self.codes[one], count) for one in own.difference(switches)
        }
        states |= dict(zip(switches, np.indices(shape).reshape(len(shape), count).repeat(rows, axis=1), strict=True))
        return Cases(count * rows, states, self.values, self.exact.data.real_places)

    def places(self, scope: Scope, number: int) -> tuple[Ints, ...]:
        """Index a table by what the rows observe, so that the result is [*unobserved variables, row]."""
        left = self._scopes.get(number, ())
        grid = dict(zip(left, np.indices((*self.sizes[list(left)], 1), sparse=True), strict=False))
        return tuple(grid[variable] if variable in grid else self.codes[variable] for variable in scope)

    def _cut(self, scope: Scope, table: Floats, number: int) -> Floats:
        return np.asarray(log(table)[self.places(scope, number)])

    def _densities(self, solved: list[Solved]) -> list[Floats]:
        """Return each region's table, [combination, row]. Where some combinations meet more point masses than others,
        the others are put so far down that they count only if the former are ruled out.
        """
        tables = []
        for logs, ties in ((one.reshape(-1, len(self.rows)) for one in own[:2]) for own in solved):
            self._offset += (peak := logs.max(axis=0))
            tables.append(logs - np.where(peak > -np.inf, peak, 0))
            most = ties.max(axis=0, where=logs > -np.inf, initial=0)
            self._lacking.append(np.where(logs > -np.inf, most - ties, 0) if most.any() else np.zeros(1))
        if not any(lacking.any() for lacking in self._lacking):
            return tables
        lowest = np.sum([table.min(axis=0, where=table > -np.inf, initial=0) for table in tables], axis=0)
        self._penalty = _OUTWEIGHED - 2 * lowest
        return [table - self._penalty * lacking for table, lacking in zip(tables, self._lacking, strict=True)]

    @cached_property
    def log_weights(self) -> Floats:
        """The logarithm of each row's density, times the probability of the constraints."""
        logs = self._offset + sum(self.algebra.normalised(nodes[plan.root])[1] for plan, nodes in self._collected)
        if self._penalty.any():
            lacking = sum(
                (own.shares * lacks).sum(axis=0) for own, lacks in zip(self.mixtures, self._lacking, strict=True)
            )
            logs += self._penalty * np.round(lacking)
        return logs

    @cached_property
    def _leaf_beliefs(self) -> dict[int, Floats]:
        algebra, beliefs, by_scope = self.algebra, {}, dict[Scope, Floats]()
        for plan, nodes in self._collected:
            for leaf, table, message in distribute(plan, dict(nodes), algebra, algebra.reverse, algebra.unit):
                self.exact.job.advance()
                if table.scope not in by_scope:
                    by_scope[table.scope] = algebra.normalised(algebra.contract(table, message, table.scope))[0]
                shares = by_scope[table.scope]
                beliefs[leaf] = np.broadcast_to(shares, (*shares.shape[:-1], len(self.rows)))
        return beliefs

    @cached_property
    def beliefs(self) -> list[Floats]:
        """The posterior over each table's unobserved variables, and then each region's, with the rows last."""
        found = {number: self._leaf_beliefs[leaf] for leaf, number in enumerate(self.batch.factors)}
        certain = np.ones(len(self.rows))
        return [found.get(number, certain) for number in range(len(self.exact.tables) + len(self.exact.regions))]

    @cached_property
    def _alone(self) -> dict[int, int]:
        return {scope[0]: leaf for leaf, scope in enumerate(self.batch.scopes) if leaf >= len(self.batch.factors)}

    def marginal(self, variable: int) -> Floats:
        """Return a discrete variable's posterior, as [state, row]."""
        if variable in self._alone:
            return self._leaf_beliefs[self._alone[variable]]
        return np.equal.outer(np.arange(self.sizes[variable]), self.codes[variable]).astype(np.float64)

    @cached_property
    def mixtures(self) -> list[Mixed]:
        mixtures, beliefs = [], self.beliefs[len(self.exact.tables) :]
        for region, cases, solved, belief in zip(self.exact.regions, self._cases, self._solved, beliefs, strict=True):
            shares = belief.reshape(-1, len(self.rows))
            posteriors = {node: own.reshape(*shares.shape, *own.shape[1:]) for node, own in solved.posteriors.items()}
            mixtures.append(Mixed(region, cases, shares, posteriors))
        return mixtures

    def drawn(self, copies: int, random: np.random.Generator) -> tuple[Ints, Floats]:
        """Return states and numbers for all the rows, again and again, with the gaps that count drawn exactly."""
        codes, values = np.tile(self.codes, copies), np.tile(self.values, copies)
        count = codes.shape[1]

        def reverse(step: Step, _: bool, left: RowTable, right: RowTable) -> tuple[bool, bool]:
            self.exact.job.advance()
            if dropped := [v for v in dict.fromkeys(left.scope + right.scope) if v not in step[3]]:
                shape = self.sizes[dropped].tolist()
                grid = dict(zip(dropped, np.indices(shape).reshape(len(shape), -1, 1), strict=True))
                logs = sum(
                    values[(*(grid[v] if v in grid else codes[v] for v in scope), np.arange(count) % values.shape[-1])]
                    for scope, values, *_ in (left, right)
                )
                logs = np.asarray(logs) + random.gumbel(size=np.shape(logs))
                codes[dropped] = np.unravel_index(logs.argmax(axis=0), shape)
            return True, True

        for plan, nodes in self._collected:
            list(distribute(plan, dict(nodes), self.algebra, reverse, True))
        cases = Cases(count, dict(enumerate(codes)), self.values, self.exact.data.real_places)
        for region in self.exact.regions:
            region.fill(self.network, cases, values, random, self.exact.job)
        return codes, values
