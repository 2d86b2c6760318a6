"""The real part of a network, given the discrete part: independent regions, each Gaussian for each of its cases."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.errors import InputError
from gmtool.hybrid.equations import SOFT, Equations, Gaussians
from gmtool.hybrid.equations_kernel import equation
from gmtool.inference.elimination import collect, distribute, eliminate
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.plan import Plan, Step
from gmtool.inference.planning.search import WIDEST, orders
from gmtool.model.data import Data
from gmtool.model.factors import Scope
from gmtool.model.graph import Graph
from gmtool.model.hybrid import HybridNetwork
from gmtool.stream.job import Job

JOINT = -1  # stands for a node whose members are some variables that are wanted together
States = Mapping[int, Ints]  # of each switch: one for each case, or one for all
_ENTRIES_AT_ONCE = 1 << 24
_FIRST = np.zeros(1, np.intp)


class Cases(NamedTuple):
    """Case i has the switches' i-th states, and the numbers of row i mod the number of rows."""

    size: int
    states: States
    values: Floats  # [real variable, row], with NaN for what is not observed
    places: Mapping[int, int]  # each real variable's in ``values``

    def part(self, start: int, stop: int, switches: Scope) -> "Cases":
        if stop - start >= self.size:
            return self
        cases, rows = np.arange(start, min(stop, self.size)), self.values.shape[1]
        states = {switch: np.broadcast_to(self.states[switch], self.size)[cases] for switch in switches}
        return Cases(len(cases), states, self.values if rows == 1 else self.values.take(cases % rows, 1), self.places)


def choices(switches: Scope, sizes: Ints, states: States) -> Ints:
    """Return the row of a node's table for each case, or the one for all."""
    rows = _FIRST
    for switch in switches:
        rows = states[switch].astype(np.intp, copy=False) if rows is _FIRST else rows * sizes[switch] + states[switch]
    return np.require(rows, requirements=("C", "W"))


class Solved(NamedTuple):
    log_densities: Floats  # of the evidence, in each case
    ties: Floats  # how many point masses the evidence meets; one more outweighs any density
    posteriors: dict[int, Floats]  # by node, as from ``Gaussians.posterior``


class Region:
    """Some nodes that share no unobserved real variable with any other, and a plan to integrate theirs out."""

    def __init__(self, scopes: dict[int, Scope], switches: Scope, order: list[int], partly: Collection[int]) -> None:
        self.scopes, self.switches = scopes, switches  # each node's unobserved members, and all their switches
        self.pinned = [variable for variable in order if variable in partly]  # observed in some rows
        self.leaves = [node for node, scope in scopes.items() if scope]
        own = [*map(scopes.__getitem__, self.leaves), *((variable,) for variable in self.pinned)]
        self.plan: Plan | None
        self.plan, self.entries = _plan_along(order, own) if order else (None, 0.0)
        self.work = 10.0 * len(scopes) + (self.plan.operations if self.plan else 0)  # nanoseconds a case, roughly

    def solve(self, network: HybridNetwork, cases: Cases, wanted: Mapping[int, Scope], job: Job) -> Solved:
        """Weigh the evidence in each case. ``wanted`` names, by node, members whose posterior is wanted together."""
        parts = [self._solved(network, part, wanted, job) for part in self._parts(cases, job)]
        if len(parts) > 1:
            logs, ties, posteriors = zip(*parts, strict=True)
            joined = {node: np.concatenate([one[node] for one in posteriors]) for node in posteriors[0]}
            parts = [Solved(np.concatenate(logs), np.concatenate(ties), joined)]
        require_finite(np.maximum(parts[0].log_densities, 0))
        return parts[0]

    def _solved(self, network: HybridNetwork, cases: Cases, wanted: Mapping[int, Scope], job: Job) -> Solved:
        algebra, posteriors = _Stoppable(cases.size, job), {}
        leaves = self._leaves(network, cases, algebra)
        if self.plan and not any(node in wanted for node in self.leaves):
            eliminate(self.plan, leaves, algebra)
        elif self.plan:
            nodes, back = collect(self.plan, leaves, algebra), _Stoppable(cases.size, job)
            for leaf, own, message in distribute(self.plan, nodes, back, back.reverse, back.unit):
                if leaf < len(self.leaves) and (node := self.leaves[leaf]) in wanted:
                    posteriors[node] = back.posterior(own, message, wanted[node])
        return Solved(algebra.weights[0], algebra.weights[1], posteriors)

    def fill(self, network: HybridNetwork, cases: Cases, out: Floats, random: np.random.Generator, job: Job) -> None:
        """Draw the unobserved variables once for each case, into ``out``, which is laid out as ``cases.values``."""
        if (plan := self.plan) is None:
            return

        def reverse(step: Step, _: bool, left: Equations, right: Equations) -> tuple[bool, bool]:
            algebra.draw(step, drawn, left, right, random)
            return True, True

        done = 0
        for part in self._parts(cases, job):
            algebra, drawn = _Stoppable(part.size, job), dict[int, Floats]()
            list(distribute(plan, collect(plan, self._leaves(network, part, algebra), algebra), algebra, reverse, True))
            for variable, values in drawn.items():
                out[cases.places[variable], done : done + part.size] = values
            done += part.size

    def _parts(self, cases: Cases, job: Job) -> Iterator[Cases]:
        at_once = cases.size
        if self.plan:
            room = job.room_for(16 * min(_ENTRIES_AT_ONCE, cases.size * self.entries)) / 16
            at_once = max(round(room / self.entries), 1)
        for start in range(0, cases.size, at_once):
            job.advance()
            yield cases.part(start, start + at_once, self.switches)

    def _leaves(self, network: HybridNetwork, cases: Cases, algebra: Gaussians) -> list[Equations]:
        leaves, sizes = [], network.discrete.factors.sizes
        for child, scope in self.scopes.items():
            if child == JOINT:
                leaves.append(algebra.vacuous(scope))
                continue
            switches, inputs, table = network.gaussians[child]
            places = {variable: place for place, variable in enumerate(scope)}
            sources = [cases.places[member] for member in (*inputs, child)]
            columns = [places.get(member, -1) for member in (*inputs, child)]
            own, table = choices(switches, sizes, cases.states), np.ascontiguousarray(table, np.float64)
            rows = equation(table, own, sources, columns, cases.values, algebra.weights)
            if scope:
                leaves.append(Equations(scope, rows))
        for variable in self.pinned:  # where it is observed it is in no other equation, so it needs one of its own
            values = np.resize(cases.values[cases.places[variable]], cases.size)
            rows = np.where(np.isnan(values)[:, None], (0, 0, SOFT), np.outer(values, (0, 1, 0)) + np.eye(1, 3))
            leaves.append(Equations((variable,), rows[:, None]))
        return leaves


class _Stoppable(Gaussians):
    def __init__(self, cases: int, job: Job) -> None:
        super().__init__(cases)
        self.job = job

    def contract(self, left: Equations, right: Equations, keep: Scope) -> Equations:
        self.job.advance()
        return super().contract(left, right, keep)


def regions_of(network: HybridNetwork, data: Data, nodes: Sequence[int], joint: Scope = ()) -> list[Region]:
    """Group some real nodes by the variables that the rows leave unobserved, and then by their unobserved switches."""
    gaussians, is_open = network.gaussians, (data.has_gaps & (data.sizes != 1)).tolist()
    scopes = {child: tuple(v for v in (*gaussians[child].inputs, child) if is_open[v]) for child in nodes}
    scopes |= {JOINT: joint} if joint else {}
    block = Graph([""] * len(is_open), links=[pair for scope in scopes.values() for pair in pairwise(scope)]).block_of
    blocks = {child: block[scope[0]] if scope else child for child, scope in scopes.items()}
    open_switches: dict[int, set[int]] = {own: set() for own in blocks.values()}
    for child in nodes:
        open_switches[blocks[child]].update(filter(is_open.__getitem__, gaussians[child].switches))
    keys = {own: tuple(sorted(switches)) for own, switches in open_switches.items()}
    grouped: dict[Scope, tuple[dict[int, Scope], list[int]]] = {key: ({}, []) for key in keys.values()}
    unknown = np.array([child for child in nodes if is_open[child]], np.intp)
    graph = Hypergraph.of_scopes(np.full(len(is_open), 2), list(scopes.values()))
    order = next(orders(graph, unknown, WIDEST)).variables.tolist() if len(unknown) else []
    position = {variable: at for at, variable in enumerate(order)}
    for child, scope in scopes.items():
        grouped[keys[blocks[child]]][0][child] = tuple(sorted(scope, key=position.__getitem__))
    for variable in order:
        grouped[keys[block[variable]]][1].append(variable)
    partly = set(unknown[~np.isnan(data.values(unknown.tolist())).all(axis=1)].tolist())
    return [Region(own, switches, own_order, partly) for switches, (own, own_order) in grouped.items()]


def _plan_along(order: list[int], scopes: list[Scope]) -> tuple[Plan, float]:
    """Return bucket elimination as a plan, and the numbers that one case holds. The scopes follow the order.

    The usual planner is for tables, whose cost is exponential in their width. Here it is cubic.
    """
    position, unit = {variable: at for at, variable in enumerate(order)}, len(scopes)
    # A bucket holds nodes, each with its scope and its number of equations. The last is for what is finished.
    buckets: list[list[tuple[int, Scope, int]]] = [[] for _ in range(len(order) + 1)]
    for leaf, scope in enumerate(scopes):
        buckets[position[scope[0]]].append((leaf, scope, 1))
    steps, entries, operations = list[Step](), 0.0, 0.0
    for at, bucket in enumerate(buckets):
        (node, scope, rows), *others = bucket if len(bucket) > 1 else [(unit, (), 0), *bucket]
        for number, (other, own, more) in enumerate(others, start=1):
            scope = tuple(sorted({*scope, *own}, key=position.__getitem__))
            operations += 30 + (len(scope) + 2) ** 2 * (2 + min(rows, more))
            rows = min(rows + more, len(scope))
            entries += (rows + 1) * (len(scope) + 2)
            scope = scope[1:] if number == len(others) else scope
            steps.append((unit + 1 + len(steps), node, other, scope))
            node = steps[-1][0]
        if at < len(order):
            buckets[position[scope[0]] if scope else -1].append((node, scope, rows - 1))
    return Plan([steps], unit, operations), entries + 4 * max(map(len, scopes)) ** 2


def combinations(switches: Scope, sizes: Ints) -> float:
    return math.prod(sizes[list(switches)].astype(np.float64).tolist())


def require_finite(numbers: Floats) -> None:
    if not np.isfinite(numbers).all():
        raise InputError("the means or the variances grow beyond a float's range; rescale the variables")
