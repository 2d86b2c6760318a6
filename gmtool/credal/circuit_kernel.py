"""Evaluating and differentiating the circuit that ``circuit.py`` lays out."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double, uchar
from cython.cimports.libc.math import fabs

INPUT, PRODUCT, EXPECTATION = range(3)
NO_ROW = -1

_PRODUCT = cython.declare(intp, PRODUCT)
_EXPECTATION = cython.declare(intp, EXPECTATION)
_INFINITY = cython.declare(double, np.inf)
_FREE = cython.declare(intp, -1)
_SMALL = cython.declare(double, 2.0**-64)  # a step whose entries are all below this is scaled up
_TINY = cython.declare(double, 1e-140)  # entries below this are rounded outwards, so that no product underflows
_ALIKE = cython.declare(double, 0.25)  # of the width of a row's set; vertices that are nearer share a branch
_CLIMBS = cython.declare(intp, 100)


@cython.final
@cython.cclass
class Circuit:
    """Tables of slots, each with an upper and a lower value. Step 0 holds the goal, and the last step the result.

    A product's slot multiplies the slots ``first`` and ``second``. An expectation's slot takes the row ``second``
    over the slots from ``first`` on: with the row's ``fixed`` vertex, or else with whichever suits that slot
    and is not ``barred``. A step that depends on the goal is ``signed``, and needs no lower values. The others are
    never negative.
    """

    kinds: intp[::1]
    step_starts: intp[::1]
    consumers: intp[::1]
    widths: intp[::1]
    signed: uchar[::1]
    stale: uchar[::1]
    lifts: intp[::1]  # how many times each step was divided by _SMALL
    pivots: intp[::1]  # for each step, a slot or -1
    pivot_ratios: double[::1]
    first: intp[::1]
    second: intp[::1]
    upper: double[::1]
    lower: double[::1]
    upper_flow: double[::1]  # the derivatives of the result
    lower_flow: double[::1]
    points: double[::1]
    row_steps: intp[::1]
    row_points: intp[::1]
    row_vertices: intp[::1]
    only_slots: intp[::1]  # the slot of each row that has just one, and else -1
    fixed: intp[::1]
    spare: intp[::1]
    barred: uchar[::1]  # by vertex; it binds free rows only
    narrowed: set[int]  # the rows that have barred vertices
    favourite: intp[::1]
    scores: double[::1]  # for each vertex, the part of the result that its row would give with it, to first order
    relaxed: double[::1]  # for each row, the part that it does give
    step_gains: double[::1]
    goal: double[::1]
    conditional: bint
    lift: intp
    regret = cython.declare(double, visibility="readonly")  # of the last contested row, as a share of the result

    def __init__(self, layout: Any, conditional: bool) -> None:
        self.kinds, self.step_starts, self.consumers = layout.kinds, layout.step_starts, layout.consumers
        self.widths, self.signed, self.first, self.second = layout.widths, layout.signed, layout.first, layout.second
        self.upper, self.lower = layout.values.copy(), layout.values.copy()
        self.points, self.row_steps, self.row_points = layout.points, layout.row_steps, layout.row_points
        self.row_vertices, self.only_slots = layout.row_vertices, layout.only_slots
        steps, slots, rows = len(layout.kinds), len(layout.values), len(layout.row_steps)
        self.stale, self.lifts, self.step_gains = np.ones(steps, np.uint8), np.zeros(steps, np.intp), np.zeros(steps)
        self.pivots, self.pivot_ratios = np.full(steps, -1, np.intp), np.ones(steps)
        self.upper_flow, self.lower_flow = np.zeros(slots), np.zeros(slots)
        self.fixed = np.full(rows, _FREE, np.intp)
        self.spare, self.favourite = np.zeros(rows, np.intp), np.zeros(rows, np.intp)
        self.scores, self.relaxed = np.zeros(layout.row_vertices[rows]), np.zeros(rows)
        self.barred, self.narrowed = np.zeros(layout.row_vertices[rows], np.uint8), set()
        self.goal, self.conditional, self.lift, self.regret = np.zeros(layout.step_starts[1]), conditional, 0, 0

    def aim(self, goal: double[::1]) -> None:
        self.goal = goal

    def set_pivots(self, pivots: intp[::1]) -> None:
        for step in range(self.pivots.shape[0]):
            self.stale[step] |= self.pivots[step] != pivots[step]
            self.pivots[step] = pivots[step]

    def promising_pivots(self, level: double) -> Any:
        """Return the pivots that lower the result to first order. There must be none as yet."""
        pivots: intp[::1] = np.full(self.pivots.shape[0], -1, np.intp)
        self._forward(1, level)
        self._reverse()
        for step in range(self.pivots.shape[0]):
            if self.kinds[step] == _EXPECTATION and not self.signed[step]:
                best: double = 0
                for slot in range(self.step_starts[step], self.step_starts[step + 1]):
                    best -= self.lower_flow[slot] * self.lower[slot]
                for slot in range(self.step_starts[step], self.step_starts[step + 1]):
                    own = self.upper_flow[slot] * self.upper[slot] - self.lower_flow[slot] * self.lower[slot]
                    if own > best and self.lower[slot] > 0:
                        pivots[step], best = slot, own
        return np.asarray(pivots)

    def choices(self) -> Any:
        return np.array(self.fixed)

    def choose(self, vertices: intp[::1]) -> None:
        for row in range(self.fixed.shape[0]):
            self._fix(row, vertices[row])

    def choose_favourites(self) -> None:
        """Give each row the vertex that served it best when a contested row was last looked for."""
        self.choose(self.favourite)

    def restrict(self, path: Any) -> None:
        """Free every row but those of the path, which is None or (row, its vertices, an earlier path)."""
        self.spare[:] = _FREE
        wanted: dict[int, list[int]] = {}
        while path is not None:
            row: intp = path[0]
            vertices: list[int] = path[1]
            if len(vertices) == 1:
                self.spare[row] = vertices[0]
            elif self.spare[row] == _FREE:
                wanted.setdefault(row, vertices)
            path = path[2]
        for row in list(self.narrowed):
            if row not in wanted:
                self._narrow(row, None)
        for row in wanted:
            self._narrow(row, wanted[row])
        self.choose(self.spare)

    @cython.ccall
    def bound(self, least: double, most: double, rounds: intp) -> double:
        """Return a bound of at most ``most`` on what the free rows allow, or ``least`` if they allow no more."""
        with cython.nogil:
            return self._bound(least, most, rounds)

    def contested_row(self, level: double) -> int | None:
        """Return the free row that gains most from its slots' choosing apart, or None if nothing beats ``level``."""
        contested: intp = NO_ROW
        most: double = -_INFINITY
        with cython.nogil:
            result = self._forward(1, level if self.conditional else 0)
            beats: bint = result > 0 if self.conditional else self._unscaled(result, self.lift) > level
            if beats:
                self._reverse()
                for row in range(self.fixed.shape[0]):
                    regret = self.relaxed[row] - self._prefer(row, self.fixed[row] != _FREE)
                    count = self.row_vertices[row + 1] - self.row_vertices[row]
                    if self.fixed[row] == _FREE and count > 1 and regret > most:
                        contested, most = row, regret
                self.regret = most / max(fabs(result), _TINY)
        return contested if beats else None

    def branches(self, row: intp, least: double, most: double) -> list[tuple[list[int], float]]:
        """Part the row's vertices, and return the parts with which it may still beat ``least``, with their bounds."""
        start = self.row_vertices[row]
        vertices = [vertex for vertex in range(self.row_vertices[row + 1] - start) if not self.barred[start + vertex]]
        found = []
        for part in self._parted(row, self._without_middling(row, vertices)):
            self._fix(row, part[0] if len(part) == 1 else _FREE)
            if len(part) > 1:
                self._narrow(row, part)
            with cython.nogil:
                bound = self._bound(least, most, 1)
            if bound > least:
                found.append((part, bound))
        return found

    def climb(self) -> float:
        """From a vertex for every row, move uphill until no table alone can improve, and return the value there.

        The goal is linear in each table, so the best move of one table is certain to gain. All at once is tried first.
        """
        with cython.nogil:
            value = self._value()
            for _ in range(_CLIMBS):
                self._forward(1, max(value, -2.0) if self.conditional else 0)
                self._reverse()
                step = self._steepest_step()
                if step < 0:
                    break
                moved = self._try(-1, value)
                if moved <= value:
                    moved = self._try(step, value)
                if moved <= value:
                    break
                value = moved
        return value

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _steepest_step(self) -> intp:
        steepest: intp = -1
        for step in range(self.kinds.shape[0]):
            self.step_gains[step] = 0
        for row in range(self.fixed.shape[0]):
            gain = self._prefer(row, False) - self.scores[self.row_vertices[row] + self.fixed[row]]
            if gain > 0:
                self.step_gains[self.row_steps[row]] += gain
                if steepest < 0 or self.step_gains[self.row_steps[row]] > self.step_gains[steepest]:
                    steepest = self.row_steps[row]
        return steepest

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _try(self, step: intp, value: double) -> double:
        """Move one step's rows, or all if it is -1, to their favourites; move back unless that beats ``value``."""
        for row in range(self.fixed.shape[0]):
            self.spare[row] = self.fixed[row]
            if step < 0 or self.row_steps[row] == step:
                self._fix(row, self.favourite[row])
        moved = self._value()
        if moved <= value:
            for row in range(self.fixed.shape[0]):
                self._fix(row, self.spare[row])
        return moved

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _prefer(self, row: intp, must_stay: bint) -> double:
        """Set the row's favourite vertex, and return its score."""
        start, best = self.row_vertices[row], self.fixed[row]
        for vertex in range(0 if must_stay else self.row_vertices[row + 1] - start):
            if self.fixed[row] == _FREE and self.barred[start + vertex]:
                continue
            if best == _FREE or self.scores[start + vertex] > self.scores[start + best]:
                best = vertex
        self.favourite[row] = best
        return self.scores[start + best]

    @cython.cfunc
    def _without_middling(self, row: intp, vertices: list[int]) -> list[int]:
        """A row with one slot matters only through that number, so a vertex between two others is never needed."""
        if self.only_slots[row] < 0 or self.signed[self.row_steps[row]]:
            return vertices
        self._forward(1, 0)
        kept = list(vertices)
        for vertex in vertices:
            above: bint = False
            below: bint = False
            for other in kept:
                if other != vertex:
                    above = above or self._outdoes(row, other, vertex)
                    below = below or self._outdoes(row, vertex, other)
            if above and below:
                kept.remove(vertex)
        return kept

    @cython.cfunc
    def _parted(self, row: intp, vertices: list[int]) -> list[list[int]]:
        """Group the vertices that act alike, since a branch for each would repeat one search several times."""
        if len(vertices) < 3:
            return [[vertex] for vertex in vertices]
        step = self.row_steps[row]
        slots: list[int] = []
        for slot in range(self.step_starts[step], self.step_starts[step + 1]):
            if self.second[slot] == row:
                slots.append(slot)
        reach: double = 0
        for vertex in vertices:
            reach = max(reach, self._distance(row, slots, vertex, vertices[0]))
        parts: list[list[int]] = []
        for vertex in vertices:
            for part in parts:
                if self._distance(row, slots, vertex, part[0]) < _ALIKE * reach:
                    part.append(vertex)
                    break
            else:
                parts.append([vertex])
        return parts if len(parts) > 1 else [[vertex] for vertex in vertices]

    @cython.cfunc
    def _distance(self, row: intp, slots: list[int], one: intp, other: intp) -> double:
        """Return how far the result would move between two vertices, to first order, if no slot offset another."""
        width = self.widths[self.row_steps[row]]
        total: double = 0
        slot: intp
        for slot in slots:
            high: double = 0
            low: double = 0
            for state in range(width):
                place = self.row_points[row] + state
                excess = self.points[place + one * width] - self.points[place + other * width]
                high += excess * self.upper[self.first[slot] + state]
                low += excess * self.lower[self.first[slot] + state]
            total += fabs(high * self.upper_flow[slot]) + fabs(low * self.lower_flow[slot])
        return total

    @cython.cfunc
    def _narrow(self, row: intp, vertices: list[int] | None) -> cython.void:
        """Bar all of the row's vertices but these, or none."""
        start = self.row_vertices[row]
        for vertex in range(self.row_vertices[row + 1] - start):
            is_barred: uchar = vertices is not None and vertex not in vertices
            self.stale[self.row_steps[row]] |= self.barred[start + vertex] != is_barred
            self.barred[start + vertex] = is_barred
        if vertices is None:
            self.narrowed.discard(row)
        else:
            self.narrowed.add(row)

    @cython.cfunc
    def _outdoes(self, row: intp, one: intp, other: intp) -> bint:
        width, source = self.widths[self.row_steps[row]], self.first[self.only_slots[row]]
        margin: double = 0
        for state in range(width):
            place = self.row_points[row] + state
            excess = self.points[place + one * width] - self.points[place + other * width]
            margin += excess * (self.lower[source + state] if excess > 0 else self.upper[source + state])
        return margin >= 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _fix(self, row: intp, vertex: intp) -> cython.void:
        if self.fixed[row] != vertex:
            self.fixed[row] = vertex
            self.stale[self.row_steps[row]] = True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _value(self) -> double:
        """Return the goal's value, with every row fixed. Rounding to _TINY can only lower it."""
        weighted = -self._forward(-1, 0)
        lift = self.lift
        if not self.conditional:
            return self._unscaled(weighted, lift)
        total = self._forward(0, -1) if weighted > 0 else -self._forward(0, 1)
        return self._unscaled(weighted / total, lift - self.lift) if total > 0 else -_INFINITY

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _bound(self, least: double, most: double, rounds: intp) -> double:
        """The posterior is the root in m of max E[(goal − m)·weights]. That is convex, so a chord lies above it."""
        if not self.conditional:
            result = self._forward(1, 0)
            return max(least, min(most, self._unscaled(result, self.lift)))
        at_least = self._forward(1, least)
        lift = self.lift
        if at_least <= 0:
            return least
        for turn in range(rounds):
            level = (least + most) / 2 if turn & 1 else most
            result = self._forward(1, level)
            if result > 0 and turn & 1:
                least, at_least, lift = level, result, self.lift
            elif result <= 0:
                most = least + (level - least) / (1 + self._unscaled(-result / at_least, self.lift - lift))
            if most - least < 1e-14:
                break
        return most

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _unscaled(self, value: double, lift: intp) -> double:
        for _ in range(min(max(lift, -lift), 40)):
            value = value * _SMALL if lift > 0 else value / _SMALL
        return value

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _forward(self, factor: double, shift: double) -> double:
        """Return the upper expectation of (factor·goal − shift)·weights, divided ``lift`` times by _SMALL."""
        for slot in range(self.goal.shape[0]):
            value = factor * self.goal[slot] - shift
            if self.upper[slot] != value:
                self.upper[slot], self.stale[0] = value, True
        self.lift = 0
        for step in range(self.kinds.shape[0]):
            if self.stale[step]:
                if self.kinds[step] == _PRODUCT:
                    self._multiply(step)
                elif self.kinds[step] == _EXPECTATION:
                    self._expect(step)
                    self._pivot(step)
                    self._rescale(step)
                self.stale[self.consumers[step]] = True
                self.stale[step] = False
            self.lift += self.lifts[step]
        return self.upper[self.upper.shape[0] - 1]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _multiply(self, step: intp) -> cython.void:
        is_signed: bint = self.signed[step]
        for slot in range(self.step_starts[step], self.step_starts[step + 1]):
            left, right = self.first[slot], self.second[slot]
            value = self.upper[left]
            self.upper[slot] = value * (self.upper[right] if value >= 0 else self.lower[right])
            if not is_signed:
                self.lower[slot] = self.lower[left] * self.lower[right]
        self._rescale(step)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _expect(self, step: intp) -> cython.void:
        width = self.widths[step]
        is_signed: bint = self.signed[step]
        for slot in range(self.step_starts[step], self.step_starts[step + 1]):
            source, row = self.first[slot], self.second[slot]
            count = self.row_vertices[row + 1] - self.row_vertices[row] if self.fixed[row] == _FREE else 1
            place = self.row_points[row] + max(self.fixed[row], 0) * width
            most: double = -_INFINITY
            least: double = _INFINITY
            for vertex in range(count):
                if count > 1 and self.barred[self.row_vertices[row] + vertex]:
                    place += width
                    continue
                high: double = 0
                low: double = 0
                for state in range(width):
                    high += self.points[place + state] * self.upper[source + state]
                    low += self.points[place + state] * self.lower[source + state]
                most, least, place = max(most, high), min(least, low), place + width
            self.upper[slot], self.lower[slot] = most, 0 if is_signed else least

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _pivot(self, step: intp) -> cython.void:
        """Scale every member's table so that the pivot's slot is at its lower value, which changes no posterior.

        That slot then has no width, and the others have more: a gain where it carries most of the weight.
        """
        pivot = self.pivots[step]
        self.pivot_ratios[step] = 0
        if pivot >= 0 and self.lower[pivot] > _SMALL * self.upper[pivot]:
            ratio, least = self.lower[pivot] / self.upper[pivot], self.lower[pivot]
            for slot in range(self.step_starts[step], self.step_starts[step + 1]):
                self.lower[slot] *= ratio
            self.upper[pivot], self.lower[pivot], self.pivot_ratios[step] = least, least, ratio

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _reverse_pivot(self, step: intp) -> cython.void:
        """Upper values were divided by the pivot's lower value, and lower values by its upper value."""
        pivot, ratio = self.pivots[step], self.pivot_ratios[step]
        high: double = 0
        low: double = 0
        for slot in range(self.step_starts[step], self.step_starts[step + 1]):
            if slot != pivot:
                high -= self.lower_flow[slot] * self.lower[slot] * ratio
                low -= self.upper_flow[slot] * self.upper[slot]
                self.lower_flow[slot] *= ratio
        self.upper_flow[pivot], self.lower_flow[pivot] = high / self.upper[pivot], low / self.upper[pivot]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _rescale(self, step: intp) -> cython.void:
        largest: double = 0
        needs_care: bint = False
        for slot in range(self.step_starts[step], self.step_starts[step + 1]):
            size = fabs(self.upper[slot])
            largest = max(largest, size)
            needs_care |= ((size < _TINY) & (size > 0)) | ((self.lower[slot] < _TINY) & (self.lower[slot] > 0))
        self.lifts[step] = 0
        factor: double = 1
        while 0 < largest * factor < _SMALL and self.lifts[step] < 15:
            factor /= _SMALL
            self.lifts[step] += 1
        if needs_care or factor > 1:
            for slot in range(self.step_starts[step], self.step_starts[step + 1]):
                high, low = self.upper[slot] * factor, self.lower[slot] * factor
                self.upper[slot] = high if fabs(high) >= _TINY else _TINY if high > 0 else 0
                self.lower[slot] = low if low >= _TINY else 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _reverse(self) -> cython.void:
        """Differentiate the last result, and score every vertex."""
        for slot in range(self.upper.shape[0]):
            self.upper_flow[slot] = self.lower_flow[slot] = 0
        for vertex in range(self.scores.shape[0]):
            self.scores[vertex] = 0
        for row in range(self.relaxed.shape[0]):
            self.relaxed[row] = 0
        self.upper_flow[self.upper.shape[0] - 1] = 1
        for step in range(self.kinds.shape[0] - 1, 0, -1):
            factor = self._unscaled(1, -self.lifts[step])
            if self.pivots[step] >= 0 and self.pivot_ratios[step] > 0:
                self._reverse_pivot(step)
            for slot in range(self.step_starts[step], self.step_starts[step + 1]):
                high, low = self.upper_flow[slot] * factor, self.lower_flow[slot] * factor
                if self.kinds[step] == _PRODUCT:
                    self._reverse_product(slot, high, low)
                elif self.kinds[step] == _EXPECTATION:
                    if high > 0:
                        self._reverse_expectation(slot, self.widths[step], high)
                    if low < 0:
                        self._reverse_expectation(slot, self.widths[step], low)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _reverse_product(self, slot: intp, high: double, low: double) -> cython.void:
        """Where two lower values are both zero, each would hide the other. A trace of the upper shows them."""
        left, right = self.first[slot], self.second[slot]
        right_lower = max(self.lower[right], 1e-12 * self.upper[right])
        if self.upper[left] >= 0:
            self.upper_flow[left] += high * self.upper[right]
            self.upper_flow[right] += high * self.upper[left]
        else:
            self.upper_flow[left] += high * right_lower
            self.lower_flow[right] += high * self.upper[left]
        self.lower_flow[left] += low * right_lower
        self.lower_flow[right] += low * self.lower[left]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _reverse_expectation(self, slot: intp, width: intp, flow: double) -> cython.void:
        """Flow into an upper value is positive, and flow into a lower value negative."""
        source, row = self.first[slot], self.second[slot]
        start, chosen = self.row_vertices[row], self.row_points[row]
        best: double = -_INFINITY
        for vertex in range(self.row_vertices[row + 1] - start):
            place = self.row_points[row] + vertex * width
            score: double = 0
            for state in range(width):
                score += self.points[place + state] * (
                    self.upper[source + state] if flow > 0 else self.lower[source + state]
                )
            score *= flow
            self.scores[start + vertex] += score
            if vertex == self.fixed[row] or (
                self.fixed[row] == _FREE and score > best and not self.barred[start + vertex]
            ):
                best, chosen = score, place
        self.relaxed[row] += best
        for state in range(width):
            if flow > 0:
                self.upper_flow[source + state] += flow * self.points[chosen + state]
            else:
                self.lower_flow[source + state] += flow * self.points[chosen + state]
