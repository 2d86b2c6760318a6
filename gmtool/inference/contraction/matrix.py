"""One pairwise contraction as batched matrix products, in blocks that stay in the cache."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, offsets, strides_of
from gmtool.inference.contraction.nest_kernel import gather
from gmtool.model.factors import Scope

_BLOCK = 1 << 16  # entries in each of a round's three matrices
_SMALLEST_PRODUCT = 256  # operations; below this a call of BLAS costs more than it saves


class _Axis(NamedTuple):
    variable: int
    size: int
    strides: tuple[int, int]  # in each input; zero where it lacks the variable


class MatrixProduct:
    """out[batch, rows, columns] = Σ left[batch, rows, inner] · right[batch, inner, columns].

    The slowest axes are peeled off to count rounds, as in ``Nest``, until the rest fits the cache. Each round
    gathers its two blocks into matrices, unless they already are, so no whole table is ever copied.
    Springer and Bientinesi (2018), "Design of a high-performance GEMM-like tensor-tensor multiplication".
    """

    def __init__(self, sizes: Ints, left: Scope, right: Scope, keep: Scope) -> None:
        """``right`` should be the larger input: the layout follows it."""
        strides = strides_of(left, sizes), strides_of(right, sizes)
        batch, rows, columns, inner = self._groups = [list[_Axis]() for _ in range(4)]
        for variable in (*(variable for variable in left if variable not in strides[1]), *right):
            axis = _Axis(variable, int(sizes[variable]), (strides[0].get(variable, 0), strides[1].get(variable, 0)))
            kept_in = batch if all(axis.strides) else rows if axis.strides[0] else columns
            (kept_in if variable in keep else inner).append(axis)
        outer = self._peel()
        kept, summed = [a for a in outer if a.variable in keep], [a for a in outer if a.variable not in keep]
        self.is_worthwhile = _volume(rows) * _volume(columns) * _volume(inner) >= _SMALLEST_PRODUCT
        self.scope = tuple(axis.variable for axis in (*kept, *batch, *rows, *columns))
        self.blocks, self.depth = _volume(kept), _volume(summed)
        self._shape = _volume(batch), _volume(rows), _volume(columns)
        self.entries = self.blocks * math.prod(self._shape)
        self._outer = [*kept, *summed]

    def _peel(self) -> list[_Axis]:
        """Take the slowest axes out of the batch and of the longest side, which keeps the matrices square."""
        batch, *sides = self._groups
        outer: list[_Axis] = []
        while True:
            lengths = [_volume(side) for side in sides]
            largest = _volume(batch) * math.prod(lengths) // min(lengths)
            longest = sides[lengths.index(max(lengths))]
            groups = [group for group in (batch, longest) if group and largest // group[0].size >= _BLOCK // 8]
            if largest <= _BLOCK or not groups:
                return outer
            outer.append(max(groups, key=lambda group: max(group[0].strides)).pop(0))

    def runner(self, left: Floats, right: Floats) -> Callable[[Floats, int, int, bool], None]:
        """Return a function like ``Nest.run``. It has buffers of its own, so each thread needs its own."""
        batch, rows, columns, inner = self._groups
        lefts = _Blocks(left, 0, self._outer, batch, rows, inner)
        rights = _Blocks(right, 1, self._outer, batch, inner, columns)
        addend = np.empty(self._shape if self.depth > 1 else 0)

        def run(out: Floats, start: int, stop: int, fresh: bool) -> None:
            blocks = out.reshape(-1, *self._shape)
            for turn in range(start, stop):
                block = blocks[turn // self.depth]
                if turn % self.depth == 0 or (fresh and turn == start):
                    np.matmul(lefts.at(turn), rights.at(turn), out=block)
                else:
                    block += np.matmul(lefts.at(turn), rights.at(turn), out=addend)

        return run


class _Blocks:
    """One input's matrices, round by round."""

    def __init__(
        self, values: Floats, side: int, outer: list[_Axis], batch: list[_Axis], rows: list[_Axis], columns: list[_Axis]
    ) -> None:
        def pace(group: list[_Axis]) -> float:
            return (group[-1].strides[side] or math.inf) if _volume(group) >= 4 else math.inf

        self._is_transposed = pace(rows) < pace(columns)  # BLAS takes either, so read the input in its own order
        if self._is_transposed:
            rows, columns = columns, rows
        axes = [*batch, *rows, *columns]
        self._values, self._starts = values, _offsets(outer, side).tolist()
        self._shape = _volume(batch), _volume(rows), _volume(columns)
        self._size, self._loaded = math.prod(self._shape), -1
        self._in_place = all(axis.strides[side] == _volume(axes[at + 1 :]) for at, axis in enumerate(axes))
        if not self._in_place:
            cut = next((at for at in reversed(range(len(axes))) if _volume(axes[at:]) >= 128), 0)
            self._offsets = _offsets(axes[:cut], side), _offsets(axes[cut:], side)
            self._buffer = np.empty(self._size)

    def at(self, turn: int) -> Floats:
        start = self._starts[turn]
        if self._in_place:
            matrices = self._values[start : start + self._size].reshape(self._shape)
        else:
            if start != self._loaded:
                gather(self._values, start, *self._offsets, self._buffer)
            self._loaded, matrices = start, self._buffer.reshape(self._shape)
        return matrices.mT if self._is_transposed else matrices


def _volume(axes: list[_Axis]) -> int:
    return math.prod([axis.size for axis in axes])


def _offsets(axes: list[_Axis], side: int) -> Ints:
    return offsets([axis.size for axis in axes], [axis.strides[side] for axis in axes])
