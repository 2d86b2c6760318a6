"""The loops of point-based search. Beliefs after an observation are left unnormalised, as both bounds scale."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double
from cython.cimports.libc.math import log

from gmtool.arrays import Floats, Ints

_HUGE = cython.declare(double, 1e300)
# The columns of the tables. A node is a belief, a branch is a node with an action, and an edge adds an observation.
UPPER = cython.declare(intp, 0)
LOWER = cython.declare(intp, 1)
REWARD = cython.declare(intp, 2)
PLAN = cython.declare(intp, 0)  # of a node: the plan with its best vector
FIRST = cython.declare(intp, 0)  # of a branch: its first edge, or -1
PLANS_SEEN = cython.declare(intp, 1)  # a bound is only ever compared with what is newer than its last look
POINTS_SEEN = cython.declare(intp, 2)  # of a branch
POINT = cython.declare(intp, 2)  # of a node: its point, or -1


def _grown(table: Any, wanted: int) -> Any:
    old = np.asarray(table)
    if len(old) >= wanted:
        return old
    new = np.empty((2 * wanted, *old.shape[1:]), old.dtype)
    new[: len(old)] = old
    return new


@cython.final
@cython.cclass
class Belief:
    """Mass on states, with a list of those that have any."""

    mass: double[::1]
    states: intp[::1]
    size: intp

    def __init__(self, states: intp) -> None:
        self.mass, self.states, self.size = np.zeros(states), np.empty(states, np.intp), 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def add(self, state: intp, mass: double) -> cython.void:
        if mass > 0 and self.mass[state] == 0:
            self.states[self.size] = state
            self.size += 1
        self.mass[state] += mass

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def clear(self) -> cython.void:
        for place in range(self.size):
            self.mass[self.states[place]] = 0
        self.size = 0


@cython.final
@cython.cclass
class Vectors:
    """The lower bound: the best of the plans' vectors. Each is a column, so a sparse belief reads whole rows."""

    table: double[:, ::1]
    sums: double[::1]
    plan_in: intp[::1]  # by column, ascending
    column_of: intp[::1]  # by plan; -1 once pruned
    links: cython.int[:, ::1]  # by plan: the plan after each observation, and last the action
    size: intp
    plans: intp
    winner: intp

    def __init__(self, blind: Floats, observations: intp) -> None:
        self.size = self.plans = len(blind)
        self.table, self.sums = np.array(blind.T, order="C"), np.empty(self.size)
        self.plan_in, self.column_of = np.arange(self.size), np.arange(self.size)
        self.links = np.repeat(np.arange(self.size, dtype=np.int32)[:, None], observations + 1, axis=1)

    def make_room(self) -> None:
        self.column_of, self.links = _grown(self.column_of, self.plans + 1), _grown(self.links, self.plans + 1)
        if self.size == self.table.shape[1]:
            self.keep(np.arange(self.size))

    def keep(self, columns: Ints) -> None:
        room, plans = 2 * len(columns) + 39, np.asarray(self.plan_in)[columns]
        table, column_of = np.empty((self.table.shape[0], room)), np.asarray(self.column_of)
        table[:, : len(columns)] = np.asarray(self.table).take(columns, axis=1)
        column_of[np.asarray(self.plan_in)[: self.size]] = -1
        column_of[plans] = np.arange(len(plans))
        self.table, self.sums, self.plan_in, self.size = table, np.empty(room), np.resize(plans, room), len(plans)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def best(self, belief: Belief, since: intp, value: double, plan: intp) -> double:
        """Return the belief's value given that of ``plan``, the best before plan ``since``. Set ``winner``."""
        if plan < 0 or self.column_of[plan] < 0:
            since, value = 0, -_HUGE
        first, stop = self.size, self.size
        while first and self.plan_in[first - 1] >= since:
            first -= 1
        for column in range(first, stop):
            self.sums[column] = 0
        for place in range(0, belief.size - 3, 4):
            a, b = belief.states[place], belief.states[place + 1]
            c, d = belief.states[place + 2], belief.states[place + 3]
            p, q, r, s = belief.mass[a], belief.mass[b], belief.mass[c], belief.mass[d]
            for column in range(first, stop):
                pair: double = p * self.table[a, column] + q * self.table[b, column]
                self.sums[column] += pair + (r * self.table[c, column] + s * self.table[d, column])
        for place in range(belief.size - belief.size % 4, belief.size):
            a = belief.states[place]
            p = belief.mass[a]
            for column in range(first, stop):
                self.sums[column] += p * self.table[a, column]
        for column in range(first, stop):
            if self.sums[column] >= value:
                value, plan = self.sums[column], self.plan_in[column]
        self.winner = plan
        return value


@cython.final
@cython.cclass
class Points:
    """The nodes' beliefs, and the upper bound: the plane through the corners, less the deepest sawtooth.

    A point can only serve a belief that has mass on its likeliest state, so each state lists its own, newest first.
    """

    starts: intp[::1]
    states: cython.int[::1]  # the likeliest first
    shares: double[::1]
    nodes: intp
    corners: double[::1]
    newest: intp[::1]
    teeth: double[:, ::1]  # by point: its depth under the plane, and that over its first share
    links: intp[:, ::1]  # by point: the next older one in its list, and its belief's start and stop
    size: intp
    base: intp  # points are numbered from here, so that after a rebuild all count as new

    def __init__(self, corners: Floats) -> None:
        self.starts, self.states, self.shares = np.zeros(1, np.intp), np.empty(0, np.int32), np.empty(0)
        self.corners, self.newest = corners, np.full(len(corners), -1)
        self.teeth, self.links = np.empty((0, 2)), np.empty((0, 3), np.intp)
        self.nodes = self.size = self.base = 0

    def store(self, belief: Belief, total: double) -> None:
        first = self.starts[self.nodes]
        self.starts = _grown(self.starts, self.nodes + 2)
        self.states, self.shares = _grown(self.states, first + belief.size), _grown(self.shares, first + belief.size)
        for place in range(belief.size):
            at = first + place
            self.states[at], self.shares[at] = belief.states[place], belief.mass[belief.states[place]] / total
            if self.shares[at] > self.shares[first]:
                self.states[at], self.states[first] = self.states[first], self.states[at]
                self.shares[at], self.shares[first] = self.shares[first], self.shares[at]
        self.nodes += 1
        self.starts[self.nodes] = first + belief.size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def load(self, node: intp, belief: Belief) -> cython.void:
        belief.clear()
        for at in range(self.starts[node], self.starts[node + 1]):
            belief.add(self.states[at], self.shares[at])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add(self, node: intp, value: double) -> intp:
        first, stop, point = self.starts[node], self.starts[node + 1], self.size
        depth: double = -value
        for at in range(first, stop):
            depth += self.shares[at] * self.corners[self.states[at]]
        if depth <= 0:
            return -1
        self.teeth[point, 0], self.teeth[point, 1] = depth, depth / self.shares[first]
        self.links[point, 0], self.links[point, 1], self.links[point, 2] = self.newest[self.states[first]], first, stop
        self.newest[self.states[first]] = point
        self.size += 1
        return point

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def least(self, belief: Belief, since: intp, value: double) -> double:
        """Return the least of ``value`` and the bounds that the points from number ``since`` put on the belief."""
        plane: double = 0
        for place in range(belief.size):
            plane += belief.mass[belief.states[place]] * self.corners[belief.states[place]]
        deepest: double = max(plane - value, 0.0)
        oldest: intp = max(since - self.base, 0)
        for place in range(belief.size):
            point: intp = self.newest[belief.states[place]]
            mass: double = belief.mass[belief.states[place]]
            while point >= oldest:
                reach: double = mass * self.teeth[point, 1]
                if reach > deepest:
                    depth = self.teeth[point, 0]
                    for at in range(self.links[point, 1] + 1, self.links[point, 2]):
                        offered: double = belief.mass[self.states[at]] * depth
                        if offered <= deepest * self.shares[at]:
                            break
                        if offered < reach * self.shares[at]:
                            reach = offered / self.shares[at]
                    else:
                        deepest = reach
                point = self.links[point, 0]
        return plane - deepest


@cython.final
@cython.cclass
class Search:
    """Trials that go down from the start belief, node 0, and back up both bounds on the way home."""

    move_starts: intp[::1]
    move_columns: cython.int[::1]
    moves: double[::1]
    sight_starts: intp[::1]
    sight_columns: cython.int[::1]
    sights: double[::1]
    rewards: double[:, ::1]
    informed: double[:, ::1]
    discount: double
    actions: intp
    observations: intp
    vectors: Vectors
    points: Points
    belief: Belief
    arrival: Belief
    known: dict[tuple[int, int], int]
    salts: double[::1]
    node_values: double[:, ::1]
    node_links: intp[:, ::1]
    branch_values: double[:, ::1]
    branch_links: intp[:, ::1]
    edge_values: double[:, ::1]
    edge_plans: cython.int[::1]
    edges: intp
    split_states: cython.int[:, ::1]  # by observation: the belief after the branch that was last split
    split_mass: double[:, ::1]
    split_sizes: intp[::1]
    split_totals: double[::1]
    last_split: intp
    observed_mass: double
    onward: double[::1]
    path: list[int]
    rising: bint
    aim: double
    tidy_vectors: intp
    tidy_points: intp

    def __init__(self, dynamics: Any, start: Floats, blind: Floats, informed: Floats) -> None:
        moves, sights, states = dynamics.transitions, dynamics.emissions, dynamics.states
        self.move_starts, self.move_columns, self.moves = moves.starts, moves.columns, moves.floor
        self.sight_starts, self.sight_columns, self.sights = sights.starts, sights.columns, sights.floor
        self.rewards, self.informed, self.discount = dynamics.rewards, informed, dynamics.discount
        self.actions, self.observations = dynamics.actions, dynamics.observations
        self.vectors, self.points = Vectors(blind, self.observations), Points(informed.max(axis=1))
        self.belief, self.arrival, self.onward = Belief(states), Belief(states), np.empty(states)
        self.known, self.salts = {}, np.sqrt(np.arange(2.0, states + 2)) % 1 + 1 / np.arange(2.0, states + 2)
        self.node_values, self.node_links = np.empty((0, 2)), np.empty((0, 3), np.intp)
        self.branch_values, self.branch_links = np.empty((0, 3)), np.empty((0, 3), np.intp)
        self.edge_values, self.edge_plans, self.edges = np.empty((0, 2)), np.empty(0, np.int32), 0
        shape = self.observations, states
        self.split_states, self.split_mass = np.empty(shape, np.int32), np.empty(shape)
        self.split_sizes, self.split_totals = np.empty(self.observations, np.intp), np.empty(self.observations)
        self.last_split, self.path, self.rising, self.aim = -1, [], False, 0
        self.tidy_vectors, self.tidy_points = 32, 32
        for state in np.flatnonzero(start):
            self.belief.add(state, start[state])
        self._node(1, (start @ informed).max())
        self._look_up(0)

    def bounds(self) -> tuple[float, float, int, Any]:
        """Return both bounds at the start, the plan that attains the lower, and all plans' lasting links."""
        self._look_up(0)
        links = np.asarray(self.vectors.links)[: self.vectors.plans]
        return self.node_values[0, LOWER], self.node_values[0, UPPER], self.node_links[0, PLAN], links

    def run(self, steps: intp, share: double, tolerance: double, deepest: intp) -> None:
        """Take some steps. A trial turns back where the discounted gap is within a share of that at the start."""
        for _ in range(steps):
            self._make_room()
            if not self.path:
                self._tidy()
                gap: double = self.node_values[0, UPPER] - self.node_values[0, LOWER]
                self.path, self.rising, self.aim = [0], False, max(share * gap, 0.99 * tolerance)
            node: intp = self.path[len(self.path) - 1]
            if self.rising:
                self.path.pop()
                with cython.nogil:
                    self._back_up(node)
                continue
            self.aim /= max(self.discount, 1e-9)
            with cython.nogil:
                edge = self._widest_edge(node)
            self.rising = edge < 0 or len(self.path) > deepest
            if not self.rising:
                self.path.append(self._node(self.observed_mass, self.edge_values[edge, UPPER]))

    @cython.cfunc
    def _make_room(self) -> bint:
        if self.edges + self.actions * self.observations > len(self.edge_plans):
            wanted = self.edges + self.actions * self.observations
            self.edge_values, self.edge_plans = _grown(self.edge_values, wanted), _grown(self.edge_plans, wanted)
        vectors, points = self.vectors, self.points
        if vectors.size == vectors.table.shape[1] or vectors.plans == len(vectors.column_of):
            vectors.make_room()
        if points.size == len(points.teeth):
            points.teeth, points.links = _grown(points.teeth, points.size + 1), _grown(points.links, points.size + 1)
        return True

    @cython.cfunc
    def _node(self, total: double, upper: double) -> intp:
        """Return the node of ``belief``. Taking a near one for it would be harmless: bounds go by stored beliefs."""
        belief, actions = self.belief, self.actions
        fingerprint: double = 0
        for place in range(belief.size):
            fingerprint += self.salts[belief.states[place]] * (log(belief.mass[belief.states[place]] / total) - 1)
        node: intp = self.known.setdefault((belief.size, round(fingerprint * 1e9)), self.points.nodes)
        if node < self.points.nodes:
            return node
        self.points.store(belief, total)
        if node == len(self.node_values):
            self.node_values, self.node_links = _grown(self.node_values, node + 1), _grown(self.node_links, node + 1)
            self.branch_values = _grown(self.branch_values, (node + 1) * actions)
            self.branch_links = _grown(self.branch_links, (node + 1) * actions)
        self.node_values[node, UPPER], self.node_values[node, LOWER] = upper / total, -_HUGE
        self.node_links[node, PLAN], self.node_links[node, PLANS_SEEN], self.node_links[node, POINT] = -1, 0, -1
        for action in range(actions):
            reward: double = 0
            hope: double = 0
            for place in range(belief.size):
                state = belief.states[place]
                reward += belief.mass[state] * self.rewards[state, action]
                hope += belief.mass[state] * self.informed[state, action]
            branch = node * actions + action
            self.branch_values[branch, REWARD], self.branch_values[branch, UPPER] = reward / total, hope / total
            self.branch_links[branch, FIRST] = -1
        return node

    @cython.cfunc
    def _tidy(self) -> bint:
        """Now and then, drop the vectors that are best at no node, and the points that others have replaced."""
        vectors, points = self.vectors, self.points
        if vectors.size > self.tidy_vectors:
            with cython.nogil:
                for node in range(points.nodes):
                    self._look_up(node)
            vectors.keep(np.asarray(vectors.column_of)[np.unique(np.asarray(self.node_links)[: points.nodes, PLAN])])
            self.tidy_vectors = vectors.size + vectors.size // 2 + 16
        if points.size > self.tidy_points:
            with cython.nogil:
                self._rebuild_points()
            self.tidy_points = points.size + points.size // 2 + 16
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _rebuild_points(self) -> cython.void:
        self.points.base += self.points.size
        self.points.size = 0
        self.points.newest[:] = -1
        for node in range(self.points.nodes):
            if self.points.starts[node + 1] == self.points.starts[node] + 1:
                corner = self.points.states[self.points.starts[node]]
                self.points.corners[corner] = min(self.points.corners[corner], self.node_values[node, UPPER])
        for node in range(self.points.nodes):
            if self.node_links[node, POINT] >= 0:
                self.node_links[node, POINT] = self.points.add(node, self.node_values[node, UPPER])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _look_up(self, node: intp) -> cython.void:
        self.points.load(node, self.belief)
        since, plan = self.node_links[node, PLANS_SEEN], self.node_links[node, PLAN]
        self.node_values[node, LOWER] = self.vectors.best(self.belief, since, self.node_values[node, LOWER], plan)
        self.node_links[node, PLANS_SEEN], self.node_links[node, PLAN] = self.vectors.plans, self.vectors.winner

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _split(self, branch: intp) -> cython.void:
        if branch == self.last_split:
            return
        node, action = branch // self.actions, branch % self.actions
        self.last_split = branch
        self.arrival.clear()
        for at in range(self.points.starts[node], self.points.starts[node + 1]):
            row = self.points.states[at] * self.actions + action
            for entry in range(self.move_starts[row], self.move_starts[row + 1]):
                self.arrival.add(self.move_columns[entry], self.points.shares[at] * self.moves[entry])
        for seen in range(self.observations):
            self.split_sizes[seen], self.split_totals[seen] = 0, 0
        for place in range(self.arrival.size):
            state = self.arrival.states[place]
            row = state * self.actions + action
            for entry in range(self.sight_starts[row], self.sight_starts[row + 1]):
                seen, mass = self.sight_columns[entry], self.arrival.mass[state] * self.sights[entry]
                if mass > 1e-280:
                    self.split_states[seen, self.split_sizes[seen]] = state
                    self.split_mass[seen, self.split_sizes[seen]] = mass
                    self.split_sizes[seen] += 1
                    self.split_totals[seen] += mass

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _observe(self, seen: intp) -> cython.void:
        self.belief.clear()
        self.belief.size, self.observed_mass = self.split_sizes[seen], self.split_totals[seen]
        for place in range(self.split_sizes[seen]):
            self.belief.states[place] = self.split_states[seen, place]
            self.belief.mass[self.split_states[seen, place]] = self.split_mass[seen, place]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _informed_bound(self) -> double:
        best: double = -_HUGE
        for action in range(self.actions):
            hope: double = 0
            for place in range(self.belief.size):
                hope += self.belief.mass[self.belief.states[place]] * self.informed[self.belief.states[place], action]
            best = max(best, hope)
        return best

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _refresh(self, branch: intp, side: intp) -> cython.void:
        """Bring one bound of a branch, and of its edges, up to date."""
        self._split(branch)
        is_new: bint = self.branch_links[branch, FIRST] < 0
        if is_new:
            self.branch_links[branch, FIRST] = self.edges
            self.branch_links[branch, PLANS_SEEN], self.branch_links[branch, POINTS_SEEN] = 0, 0
        edge, since = self.branch_links[branch, FIRST], self.branch_links[branch, PLANS_SEEN if side else POINTS_SEEN]
        total: double = 0
        for seen in range(self.observations):
            if not self.split_sizes[seen]:
                continue
            self._observe(seen)
            if is_new:
                self.edge_values[edge, UPPER], self.edge_values[edge, LOWER] = self._informed_bound(), -_HUGE
                self.edge_plans[edge], self.edges = -1, edge + 1
            value = self.edge_values[edge, side]
            if side == UPPER:
                value = self.points.least(self.belief, since, value)
            else:
                value = self.vectors.best(self.belief, since, value, self.edge_plans[edge])
                self.edge_plans[edge] = self.vectors.winner
            self.edge_values[edge, side] = value
            total, edge = total + value, edge + 1
        total = self.branch_values[branch, REWARD] + self.discount * total
        if side == UPPER:
            self.branch_values[branch, UPPER] = min(total, self.branch_values[branch, UPPER])
            self.branch_links[branch, POINTS_SEEN] = self.points.base + self.points.size
        else:
            self.branch_values[branch, LOWER], self.branch_links[branch, PLANS_SEEN] = total, self.vectors.plans

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _most_hopeful(self, node: intp) -> intp:
        """Return the branch with the greatest upper bound. A stale bound holds, so only the leader is refreshed."""
        now = self.points.base + self.points.size
        while True:
            leader = node * self.actions
            for branch in range(leader + 1, leader + self.actions):
                if self.branch_values[branch, UPPER] > self.branch_values[leader, UPPER]:
                    leader = branch
            if self.branch_links[leader, FIRST] >= 0 and self.branch_links[leader, POINTS_SEEN] == now:
                return leader
            self._refresh(leader, UPPER)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _widest_edge(self, node: intp) -> intp:
        """Return the edge whose gap most exceeds the aim, or -1. Leave its belief in ``belief``."""
        branch = self._most_hopeful(node)
        self._refresh(branch, LOWER)
        edge: intp = self.branch_links[branch, FIRST]
        widest: intp = -1
        observation: intp = 0
        most: double = 0
        for seen in range(self.observations):
            if self.split_sizes[seen]:
                gap: double = self.edge_values[edge, UPPER] - self.edge_values[edge, LOWER]
                excess: double = gap - self.split_totals[seen] * self.aim
                if excess > most:
                    widest, observation, most = edge, seen, excess
                edge += 1
        self._observe(observation)
        return widest

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _back_up(self, node: intp) -> cython.void:
        upper = self.branch_values[self._most_hopeful(node), UPPER]
        if upper < self.node_values[node, UPPER] or self.node_links[node, POINT] < 0:
            if self.node_links[node, POINT] >= 0:
                self.points.teeth[self.node_links[node, POINT], 1] = 0
            self.node_values[node, UPPER] = min(upper, self.node_values[node, UPPER])
            self.node_links[node, POINT] = self.points.add(node, self.node_values[node, UPPER])
        self._look_up(node)
        best: intp = -1
        lower: double = self.node_values[node, LOWER] + 1e-13 * abs(self.node_values[node, LOWER])
        for branch in range(node * self.actions, (node + 1) * self.actions):
            if self.branch_links[branch, FIRST] >= 0 and self.branch_values[branch, UPPER] > lower:
                self._refresh(branch, LOWER)
                if self.branch_values[branch, LOWER] > lower:
                    best, lower = branch, self.branch_values[branch, LOWER]
        if best >= 0:
            self._add_plan(best, self.node_links[node, PLAN])
            self._look_up(node)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_plan(self, branch: intp, otherwise: intp) -> cython.void:
        """Add the plan that takes the branch's action and then its edges' plans, or another where it has no edge."""
        self._split(branch)
        plan, column, action = self.vectors.plans, self.vectors.size, branch % self.actions
        edge: intp = self.branch_links[branch, FIRST]
        for seen in range(self.observations):
            self.vectors.links[plan, seen] = self.edge_plans[edge] if self.split_sizes[seen] else otherwise
            edge += self.split_sizes[seen] > 0
        self.vectors.links[plan, self.observations] = action
        for state in range(self.onward.shape[0]):
            total: double = 0
            row = state * self.actions + action
            for entry in range(self.sight_starts[row], self.sight_starts[row + 1]):
                following = self.vectors.column_of[self.vectors.links[plan, self.sight_columns[entry]]]
                total += self.sights[entry] * self.vectors.table[state, following]
            self.onward[state] = total
        for state in range(self.onward.shape[0]):
            total = 0
            row = state * self.actions + action
            for entry in range(self.move_starts[row], self.move_starts[row + 1]):
                total += self.moves[entry] * self.onward[self.move_columns[entry]]
            self.vectors.table[state, column] = self.rewards[state, action] + self.discount * total
        self.vectors.plan_in[column], self.vectors.column_of[plan] = plan, column
        self.vectors.plans, self.vectors.size = plan + 1, column + 1
