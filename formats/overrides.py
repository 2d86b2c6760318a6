"""A sparse table given by rules with wildcards, in which a later rule replaces an earlier one."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.model.mdp import require_within_limit

ANY = -1


class Overrides:
    """Rules are only ever looked up. A wildcard is spelt out just where it gives a probability above zero."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = tuple(shape)
        self._singles: list[float] = []  # for each rule its indices, its value and its place in the file
        self._blocks: list[Floats] = []

    def set(self, key: Sequence[int], value: float, place: int) -> None:
        self._singles += (*key, value, place)

    def set_rest(self, key: Sequence[int], rest: Sequence[Ints], values: Floats | float, place: int) -> None:
        """Replace all that starts with ``key`` by zeros, and by ``values`` at the further indices ``rest``."""
        self.set([*key, *[ANY] * len(rest)], 0, place)
        self._flush()
        self._blocks.append(np.column_stack(np.broadcast_arrays(*key, *rest, values, float(place))))

    def _flush(self) -> None:
        self._blocks.append(np.array(self._singles, np.float64).reshape(-1, len(self.shape) + 2))
        self._singles = []

    def _rules(self) -> Floats:
        self._flush()
        self._blocks = [np.concatenate(self._blocks)]
        return self._blocks[0]

    def _patterns(self) -> Iterator[tuple[list[int], Ints, Ints]]:
        """Group the rules by where their wildcards are: yield the fixed axes, and the rules' numbers and keys."""
        keys = self._rules()[:, :-2].astype(np.intp)
        patterns = (keys != ANY) @ (1 << np.arange(len(self.shape)))
        for pattern in np.flatnonzero(np.bincount(patterns)):
            numbers = np.flatnonzero(patterns == pattern)
            yield [axis for axis in range(len(self.shape)) if pattern >> axis & 1], numbers, keys[numbers]

    def _codes(self, indices: Sequence[Ints], axes: list[int]) -> Ints:
        codes = np.zeros(len(indices[0]), np.intp)
        for axis in axes:
            codes += indices[axis].astype(np.intp) * math.prod(self.shape[axis + 1 :])
        return codes

    def depends_on(self, axis: int) -> bool:
        return bool((self._rules()[:, axis] != ANY).any())

    def at(self, *indices: Ints) -> Floats:
        latest = np.full(len(indices[0]), -1)
        for axes, numbers, keys in self._patterns():
            codes, wanted = self._codes(list(keys.T), axes), self._codes(indices, axes)
            order = np.argsort(codes, kind="stable")
            found = order[np.searchsorted(codes[order], wanted, side="right") - 1]
            latest = np.maximum(latest, np.where(codes[found] == wanted, numbers[found], -1))
        return np.append(self._rules()[:, -2], 0)[latest]

    def nonzeros(self) -> tuple[tuple[Ints, ...], Floats]:
        """Return the indices, in order, and the values of all that is not zero."""
        candidates, total = [np.empty(0, np.intp)], 0
        for axes, numbers, keys in self._patterns():
            codes = np.unique(self._codes(list(keys[self._rules()[numbers, -2] != 0].T), axes))
            free = [axis for axis in range(len(self.shape)) if axis not in axes]
            total += len(codes) * math.prod(self.shape[axis] for axis in free)
            require_within_limit(total, "probabilities above zero")
            for axis in free if len(codes) else ():
                codes = np.add.outer(codes, np.arange(self.shape[axis]) * math.prod(self.shape[axis + 1 :])).ravel()
            candidates.append(codes)
        codes = np.sort(np.concatenate(candidates))
        indices = np.unravel_index(codes[np.diff(codes, prepend=-1) > 0], self.shape)
        values = self.at(*indices)
        return tuple(index[values != 0] for index in indices), values[values != 0]

    def last_place(self, key: Sequence[int]) -> int | None:
        """Return the place of the last rule that touches what starts with ``key``."""
        rules = self._rules()
        heads = rules[:, : len(key)]
        touching = rules[((heads == key) | (heads == ANY)).all(axis=1)]
        return int(touching[-1, -1]) if len(touching) else None
