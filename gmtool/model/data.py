"""The one table of weighted rows, for data and samples alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmtool.arrays import Flags, Floats, Ints
from gmtool.errors import InputError
from gmtool.model.variables import Variable, Variables

Codes = NDArray[np.signedinteger[Any]]
MISSING = -1


def code_type(states: int) -> type[np.signedinteger[Any]]:
    """Return the smallest type that numbers this many states."""
    return np.int8 if states <= 127 else np.int16 if states <= 32_767 else np.int32


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """Rows of states and numbers. ``codes`` may be given in any integer type, and is kept in the smallest.

    A variable with no states is real: its codes are MISSING throughout, and its numbers are in ``reals``.
    """

    variables: Variables
    codes: Codes  # [variable, row]: the state's index, or MISSING
    weights: Floats | None = None  # how many times each row counts; None is once each
    reals: Floats | None = None  # [real variable, row], in the variables' order: the number, or NaN

    def __post_init__(self) -> None:
        if self.reals is None:
            self.variables.check()
        else:
            Variables(one if one.states else Variable(one.name, ("",)) for one in self.variables).check()
        codes = np.asarray(self.codes)
        if codes.ndim != 2 or len(codes) != len(self.variables) or codes.dtype.kind not in "iu":
            raise InputError("the codes must be integers, in one row for each variable")
        if codes.size and (codes.min() < MISSING or (codes.max(axis=1) >= self.sizes).any()):
            raise InputError("a code is neither the index of one of its variable's states nor -1")
        object.__setattr__(self, "codes", np.ascontiguousarray(codes, code_type(self.sizes.max(initial=1))))
        if self.weights is not None:
            weights = np.ascontiguousarray(self.weights, np.float64)
            if weights.shape != (len(self),) or not (weights.min(initial=0) >= 0 and weights.sum() < np.inf):
                raise InputError("there must be one weight for each row, finite and not negative")
            object.__setattr__(self, "weights", weights)
        if self.reals is not None:
            reals = np.ascontiguousarray(self.reals, np.float64)
            if reals.shape != (len(self.real_places), len(self)) or np.isinf(reals).any():
                raise InputError("the numbers must be finite or NaN, in one row for each real variable")
            object.__setattr__(self, "reals", reals if len(reals) else None)

    @cached_property
    def real_places(self) -> dict[int, int]:
        """Each real variable's place in ``reals``."""
        return {variable: place for place, variable in enumerate(np.flatnonzero(self.sizes == 0).tolist())}

    def values(self, scope: Sequence[int]) -> Floats:
        """Return the numbers of some real variables, as [variable, row]."""
        if self.reals is None:
            return np.empty((0, len(self)))
        return self.reals[[self.real_places[variable] for variable in scope]]

    @cached_property
    def sizes(self) -> Ints:
        return np.array([len(variable.states) for variable in self.variables], np.intp)

    @cached_property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def total(self) -> float:
        """The sample size N: the sum of the weights."""
        return float(len(self) if self.weights is None else self.weights.sum())

    @cached_property
    def has_gaps(self) -> Flags:
        """For each variable, whether any of its cells is missing."""
        gaps: Flags = self.codes.min(axis=1, initial=0) < 0
        if self.reals is not None:
            gaps[self.sizes == 0] = np.isnan(self.reals).any(axis=1)
        return gaps

    def counts(self, scope: Sequence[int]) -> Floats:
        """Return the weight of each combination of states, over the rows that hold the whole scope."""
        shape = self.sizes[list(scope)].tolist()
        volume = math.prod(shape)
        cells = np.zeros(len(self), code_type(volume + 1) if volume < 2**30 else np.intp)
        for variable, size in zip(scope, shape, strict=True):
            cells *= size
            cells += self.codes[variable]
        for variable in scope:
            if self.has_gaps[variable]:
                cells[self.codes[variable] < 0] = volume
        return np.bincount(cells, self.weights, volume + 1)[:volume].astype(np.float64).reshape(shape)

    def rows(self, which: Ints | Flags | slice) -> "Data":
        weights = None if self.weights is None else self.weights[which]
        reals = None if self.reals is None else self.reals[:, which]
        return Data(self.variables, self.codes[:, which], weights, reals)

    def columns(self, scope: Sequence[int]) -> "Data":
        variables = Variables(self.variables[variable] for variable in scope)
        reals = None if self.reals is None else self.values([v for v in scope if v in self.real_places])
        return Data(variables, self.codes[list(scope)], self.weights, reals)

    def without(self, variable: int) -> "Data":
        """Return the rows with this variable missing from them all."""
        if self.reals is not None and variable in self.real_places:
            reals = self.reals.copy()
            reals[self.real_places[variable]] = np.nan
            return replace(self, reals=reals)
        codes = self.codes.copy()
        codes[variable] = MISSING
        return replace(self, codes=codes)

    def blanked(self, cells: Flags) -> "Data":
        """Return the rows with some cells missing, which are flagged as [variable, row]."""
        reals = None if self.reals is None else np.where(cells[self.sizes == 0], np.nan, self.reals)
        return replace(self, codes=np.where(cells, MISSING, self.codes), reals=reals)

    def with_gaps_as_states(self) -> "Data":
        """Return complete rows, in which a variable that has gaps has one more state, the last, to stand for them."""
        sizes = self.sizes + self.has_gaps
        variables = Variables(Variable(str(v), tuple(map(str, range(size)))) for v, size in enumerate(sizes))
        last = (sizes - 1).astype(self.codes.dtype)[:, None]
        return Data(variables, np.where(self.codes < 0, last, self.codes), self.weights)

    def merged(self) -> tuple["Data", Ints]:
        """Return each distinct row once, with the weight of all its copies, and the new place of each old row.

        The rows come out sorted, so their former order leaves no trace. Rows with numbers are left as they are.
        """
        if self.reals is not None:
            return self, np.arange(len(self))
        keys, span = np.zeros(len(self), np.int64), 1
        for column, size in zip(self.codes, self.sizes.tolist(), strict=True):
            if span * (size + 1) >= 2**62:
                keys, span = np.unique(keys, return_inverse=True)[1], len(self)
            keys *= size + 1
            keys += column
            span *= size + 1
        distinct, places = np.unique(keys, return_inverse=True)
        examples = np.empty(len(distinct), np.intp)
        examples[places] = np.arange(len(self))
        weights = np.bincount(places, self.weights, len(distinct)).astype(np.float64)
        return Data(self.variables, self.codes[:, examples], weights), places

    def __len__(self) -> int:
        return int(self.codes.shape[1])

    def __repr__(self) -> str:
        return f"<data of {len(self):,} rows and {len(self.variables)} variables>"
