"""Non-negative tables over numbered variables."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, log, owners, rows_of, starts_of
from gmtool.errors import InputError

Scope = tuple[int, ...]


class Factor(NamedTuple):
    scope: Scope
    table: Floats  # one axis for each variable of the scope


def factors_of_logs(scope: Scope, logs: Floats) -> list[Factor]:
    """Return equal factors whose product is exp(logs): as many as it takes to keep each within a float's range."""
    parts = max(1, math.ceil(np.abs(logs[np.isfinite(logs)]).max(initial=0) / 600))
    return [Factor(scope, np.exp(logs / parts))] * parts


@dataclass(frozen=True, eq=False)
class Factors:
    """The function Πᵢ fᵢ(x), stored flat, so that kernels and NumPy can work on all the factors at once."""

    sizes: Ints  # the number of states of each variable
    scope_starts: Ints
    members: Ints  # every scope, end to end
    table_starts: Ints
    values: Floats  # every table, end to end; in each, the last variable changes fastest

    @classmethod
    def of(cls, sizes: Sequence[int] | Ints, factors: Iterable[tuple[Sequence[int], Floats]]) -> "Factors":
        """Pack pairs of a scope and its table, which may be flat."""
        pairs = list(factors)
        return cls(
            np.asarray(sizes, np.intp),
            starts_of([len(scope) for scope, _ in pairs]),
            np.fromiter(chain.from_iterable(scope for scope, _ in pairs), np.intp),
            starts_of([table.size for _, table in pairs]),
            np.concatenate([np.empty(0), *(table for _, table in pairs)], axis=None, dtype=np.float64),
        )

    def check(self) -> None:
        """Raise unless the arrays fit each other. Kernels rely on this, and do not check their indices."""
        if self.sizes.min(initial=1) < 1:
            raise InputError("every variable needs at least one state")
        if not 0 <= self.members.min(initial=0) <= self.members.max(initial=0) < max(len(self.sizes), 1):
            raise InputError("a factor mentions a variable that does not exist")
        owner = owners(self.scope_starts)
        if (np.diff(np.sort(owner * len(self.sizes) + self.members)) == 0).any():
            raise InputError("a factor mentions the same variable twice")
        volumes = np.ones(len(self))
        np.multiply.at(volumes, owner, self.sizes[self.members].astype(np.float64))
        if not np.array_equal(volumes, np.diff(self.table_starts)) or self.table_starts[-1] != len(self.values):
            raise InputError("a table does not have one entry for each combination of its variables' states")
        if not (self.values.min(initial=0) >= 0 and self.values.max(initial=0) < np.inf):
            raise InputError("a table's entries must be finite and not negative")

    @cached_property
    def scopes(self) -> list[Scope]:
        return list(map(tuple, rows_of(self.members, self.scope_starts)))

    @cached_property
    def state_starts(self) -> Ints:
        """Where each variable's states start, in arrays that hold an entry for every state of every variable."""
        return starts_of(self.sizes)

    @cached_property
    def mentions(self) -> tuple[Ints, Ints]:
        """For each variable, the places in ``members`` that hold it: a ragged array's starts, then its items."""
        counts = np.bincount(self.members, minlength=len(self.sizes))
        return starts_of(counts), np.argsort(self.members, kind="stable")

    @cached_property
    def strides(self) -> Ints:
        """For each place in ``members``, how far apart that variable's states are in its table."""
        strides, arity = np.ones(len(self.members), np.intp), np.diff(self.scope_starts)
        for back in range(2, arity.max(initial=0) + 1):
            places = self.scope_starts[1:][arity >= back] - back
            strides[places] = strides[places + 1] * self.sizes[self.members[places + 1]]
        return strides

    def entries_at(self, assignment: Ints) -> Ints:
        """Return the place in ``values`` of each table's entry for an assignment of every variable."""
        offsets = np.append(0, np.cumsum(assignment[self.members] * self.strides))[self.scope_starts]
        return self.table_starts[:-1] + np.diff(offsets)

    def logarithms(self) -> "Factors":
        """Return the same scopes with the entries' natural logarithms."""
        return replace(self, values=log(self.values))

    def log_value(self, assignment: Ints) -> float:
        return float(log(self.values[self.entries_at(assignment)]).sum())

    def extended(self, extra: Iterable[tuple[Sequence[int], Floats]]) -> "Factors":
        """Return the product of these factors and some more."""
        if not (pairs := list(extra)):
            return self
        more = Factors.of(self.sizes, pairs)
        return Factors(
            self.sizes,
            np.concatenate([self.scope_starts, more.scope_starts[1:] + len(self.members)]),
            np.concatenate([self.members, more.members]),
            np.concatenate([self.table_starts, more.table_starts[1:] + len(self.values)]),
            np.concatenate([self.values, more.values]),
        )

    def __len__(self) -> int:
        return len(self.scope_starts) - 1

    def __getitem__(self, index: int) -> Factor:
        scope = self.scopes[index]
        table = self.values[self.table_starts[index] : self.table_starts[index + 1]]
        return Factor(scope, table.reshape([self.sizes[variable] for variable in scope]))

    def __iter__(self) -> Iterator[Factor]:
        return (self[index] for index in range(len(self)))
