"""One pairwise contraction as a nest of loops, for tables in any layout."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double
from cython.cimports.libc.math import exp, log1p

from gmtool.arrays import Floats, Ints
from gmtool.model.factors import Scope

SUM, MAX, LOG_SUM = range(3)  # Σ a·b, max (a + b), and log Σ exp(a + b)
_SUM = cython.declare(cython.int, SUM)
_MAX = cython.declare(cython.int, MAX)
_NOTHING = cython.declare(double, -np.inf)
_MOST_AXES = 256
_TILE = cython.declare(intp, 4096)  # operations; the tile's offsets are looked up, and all else is worked out
_TILE_SIDE = cython.declare(intp, 1 << 14)
_CACHED = cython.declare(intp, 1 << 14)  # a table of this many entries may be read in any order


@cython.final
@cython.cclass
class Nest:
    """``arrange`` lays a contraction out; ``run`` then does any range of its rounds, from any thread.

    The axes that change fastest in the large inputs form a tile. The other axes count the rounds, summed axes first,
    so ``depth`` rounds in a row fill one of ``blocks`` tiles of the result. The result takes whatever order of
    variables lets all three tables be passed over in memory order, and nothing is ever transposed.
    """

    sizes: intp[::1]
    axis_of: intp[::1]  # by variable; -1 between calls
    count: intp
    # By axis:
    variable: intp[::1]
    size: intp[::1]
    left_stride: intp[::1]
    right_stride: intp[::1]
    kept: intp[::1]
    rank: intp[::1]
    by_rank: intp[::1]
    outer: intp[::1]
    outer_count: intp
    # The tile's offsets into each input, along its kept and its summed side:
    left_kept: intp[::1]
    right_kept: intp[::1]
    left_summed: intp[::1]
    right_summed: intp[::1]
    tile_kept: intp
    tile_summed: intp
    scope = cython.declare(tuple, visibility="readonly")
    entries = cython.declare(intp, visibility="readonly")
    terms = cython.declare(intp, visibility="readonly")  # that are summed into each entry
    blocks = cython.declare(intp, visibility="readonly")
    depth = cython.declare(intp, visibility="readonly")

    def __init__(self, sizes: Ints) -> None:
        self.sizes, self.axis_of = sizes, np.full(len(sizes), -1, np.intp)
        self.variable, self.size, self.left_stride, self.right_stride = np.empty((4, _MOST_AXES), np.intp)
        self.kept, self.rank, self.by_rank, self.outer = np.empty((4, _MOST_AXES), np.intp)
        self.left_kept, self.right_kept, self.left_summed, self.right_summed = np.empty((4, _TILE_SIDE), np.intp)

    def arrange(self, left: tuple[int, ...], right: tuple[int, ...], keep: tuple[int, ...]) -> int:
        """Lay out a contraction of tables with these scopes, and return its number of operations."""
        self.count = 0
        left_entries, right_entries = self._add_axes(left, self.left_stride), self._add_axes(right, self.right_stride)
        for variable in keep:
            if (axis := self.axis_of[cython.cast(intp, variable)]) >= 0:
                self.kept[axis] = True
        if left_entries >= right_entries:
            self._rank_axes(self.left_stride, self.right_stride, right_entries)
        else:
            self._rank_axes(self.right_stride, self.left_stride, left_entries)
        self._fill_tile()
        scope = []
        for index in range(self.count - 1, -1, -1):
            axis = self.by_rank[index]
            self.axis_of[self.variable[axis]] = -1
            if self.kept[axis]:
                scope.append(int(self.variable[axis]))
        self.scope, self.entries, self.terms = tuple(scope), self.blocks * self.tile_kept, self.depth * self.tile_summed
        return int(self.entries * self.terms)

    @cython.cfunc
    def _add_axes(self, scope: Scope, strides: intp[::1]) -> intp:
        stride: intp = 1
        for index in range(len(scope) - 1, -1, -1):
            variable: intp = scope[index]
            axis = self.axis_of[variable]
            if axis < 0:
                axis = self.axis_of[variable] = self.count
                self.count += 1
                self.variable[axis], self.size[axis] = variable, self.sizes[variable]
                self.left_stride[axis] = self.right_stride[axis] = self.kept[axis] = 0
            strides[axis] = stride
            stride *= self.size[axis]
        return stride

    @cython.cfunc
    @cython.exceptval(check=False)
    def _rank_axes(self, large: intp[::1], small: intp[::1], small_entries: intp) -> cython.void:
        """Sort the axes by stride. Those that the large input lacks come early, while its entries are in the cache."""
        for axis in range(self.count):
            rank = large[axis] if large[axis] else 256 + small[axis]
            if small[axis] and small_entries > _CACHED:
                rank = min(rank, small[axis])
            self.rank[axis], at = rank, axis
            while at and self.rank[self.by_rank[at - 1]] > rank:
                self.by_rank[at], at = self.by_rank[at - 1], at - 1
            self.by_rank[at] = axis

    @cython.cfunc
    @cython.exceptval(check=False)
    def _fill_tile(self) -> cython.void:
        self.tile_kept = self.tile_summed = self.blocks = self.depth = 1
        self.left_kept[0] = self.right_kept[0] = self.left_summed[0] = self.right_summed[0] = self.outer_count = 0
        full: bint = False
        first_outer_kept = self.count
        for index in range(self.count):
            axis = self.by_rank[index]
            side = (self.tile_kept if self.kept[axis] else self.tile_summed) * self.size[axis]
            full = full or self.tile_kept * self.tile_summed >= _TILE or side > _TILE_SIDE
            if self.kept[axis] and not full:
                self._extend(self.left_kept, self.right_kept, self.tile_kept, axis)
                self.tile_kept = side
            elif self.kept[axis]:
                first_outer_kept = min(first_outer_kept, index)
            elif not full or side <= 8:  # a few terms at once spare a pass over the result
                self._extend(self.left_summed, self.right_summed, self.tile_summed, axis)
                self.tile_summed = side
            else:
                self.outer[self.outer_count], self.depth = axis, self.depth * self.size[axis]
                self.outer_count += 1
        for index in range(first_outer_kept, self.count):
            axis = self.by_rank[index]
            if self.kept[axis]:
                self.outer[self.outer_count], self.blocks = axis, self.blocks * self.size[axis]
                self.outer_count += 1

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _extend(self, left: intp[::1], right: intp[::1], length: intp, axis: intp) -> cython.void:
        left_stride, right_stride = self.left_stride[axis], self.right_stride[axis]
        for state in range(1, self.size[axis]):
            for index in range(length):
                left[state * length + index] = left[index] + state * left_stride
                right[state * length + index] = right[index] + state * right_stride

    def whole(self, left: double[::1], right: double[::1], operation: cython.int) -> Floats:
        """Do a small contraction in one call."""
        result = np.empty(self.entries)
        self._run(left, right, operation, result, 0, self.blocks * self.depth, True)
        return result

    def run(
        self,
        left: double[::1],
        right: double[::1],
        operation: cython.int,
        out: double[::1],
        start: intp,
        stop: intp,
        fresh: bint,
    ) -> None:
        """Do rounds ``start`` to ``stop``. A block's first round overwrites it, as does ``start`` if ``fresh``."""
        with cython.nogil:
            self._run(left, right, operation, out, start, stop, fresh)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _run(
        self,
        left: double[::1],
        right: double[::1],
        operation: cython.int,
        out: double[::1],
        start: intp,
        stop: intp,
        fresh: bint,
    ) -> cython.void:
        for turn in range(start, stop):
            left_at: intp = 0
            right_at: intp = 0
            rest: intp = turn
            for index in range(self.outer_count):
                axis = self.outer[index]
                left_at += rest % self.size[axis] * self.left_stride[axis]
                right_at += rest % self.size[axis] * self.right_stride[axis]
                rest //= self.size[axis]
            out_at = turn // self.depth * self.tile_kept
            if turn % self.depth == 0 or (fresh and turn == start):
                for index in range(out_at, out_at + self.tile_kept):
                    out[index] = 0 if operation == _SUM else _NOTHING
            # Constant operations, so that the C compiler makes a branch-free copy of the tile for each.
            if operation == _SUM:
                self._tile(left, left_at, right, right_at, out, out_at, 0)
            elif operation == _MAX:
                self._tile(left, left_at, right, right_at, out, out_at, 1)
            else:
                self._tile(left, left_at, right, right_at, out, out_at, 2)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _tile(
        self, a: double[::1], a_at: intp, b: double[::1], b_at: intp, out: double[::1], at: intp, operation: cython.int
    ) -> cython.void:
        """Work on four entries at a time, so that their chains of additions overlap."""
        for quad in range(self.tile_kept // 4):
            j = 4 * quad
            a0, a1 = a_at + self.left_kept[j], a_at + self.left_kept[j + 1]
            a2, a3 = a_at + self.left_kept[j + 2], a_at + self.left_kept[j + 3]
            b0, b1 = b_at + self.right_kept[j], b_at + self.right_kept[j + 1]
            b2, b3 = b_at + self.right_kept[j + 2], b_at + self.right_kept[j + 3]
            t0, t1, t2, t3 = out[at + j], out[at + j + 1], out[at + j + 2], out[at + j + 3]
            for k in range(self.tile_summed):
                da, db = self.left_summed[k], self.right_summed[k]
                t0 = _fold(t0, a[a0 + da], b[b0 + db], operation)
                t1 = _fold(t1, a[a1 + da], b[b1 + db], operation)
                t2 = _fold(t2, a[a2 + da], b[b2 + db], operation)
                t3 = _fold(t3, a[a3 + da], b[b3 + db], operation)
            out[at + j], out[at + j + 1], out[at + j + 2], out[at + j + 3] = t0, t1, t2, t3
        for j in range(self.tile_kept // 4 * 4, self.tile_kept):
            a0, b0, t0 = a_at + self.left_kept[j], b_at + self.right_kept[j], out[at + j]
            for k in range(self.tile_summed):
                t0 = _fold(t0, a[a0 + self.left_summed[k]], b[b0 + self.right_summed[k]], operation)
            out[at + j] = t0


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _fold(total: double, a: double, b: double, operation: cython.int) -> double:
    if operation == 0:
        return total + a * b
    high = max(total, a + b)
    if operation == 1:
        return high
    low = min(total, a + b)
    return high + log1p(exp(low - high)) if low > high - 40 else high


def gather(source: double[::1], start: intp, rows: intp[::1], columns: intp[::1], out: double[::1]) -> None:
    """Set out[r, c] = source[start + rows[r] + columns[c]]."""
    width = columns.shape[0]
    with cython.nogil:
        for row in range(rows.shape[0]):
            at = start + rows[row]
            for column in range(width):
                out[row * width + column] = source[at + columns[column]]


def extremes(values: double[::1], nothing: double) -> tuple[float, float]:
    """Return the least and the greatest of the entries above ``nothing``, or infinity and ``nothing`` for none."""
    least = other_least = endless = -_NOTHING
    greatest = other_greatest = nothing
    count = values.shape[0]
    with cython.nogil:
        for index in range((count + 1) // 2):  # from both ends, so that two chains of comparisons overlap
            one, other = values[index], values[count - 1 - index]
            least = min(least, one if one > nothing else endless)
            other_least = min(other_least, other if other > nothing else endless)
            greatest, other_greatest = max(greatest, one), max(other_greatest, other)
    return float(min(least, other_least)), float(max(greatest, other_greatest))
