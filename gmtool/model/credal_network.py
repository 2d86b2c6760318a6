"""A Bayesian network whose tables are known only to lie in given sets."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gmtool.arrays import Floats, Ints
from gmtool.errors import InputError, quoted
from gmtool.model.base import Model
from gmtool.model.credal_sets import BadRow, CredalSets
from gmtool.model.factors import Factors, Scope
from gmtool.model.network import Kind, Network
from gmtool.model.variables import Variables

_ROUNDED = 0.01 + 1e-9  # a vertex this near to summing to one is rescaled, as the rows of a precise network are


class Extensive(NamedTuple):
    """The convex hull of some whole tables, so that the choice in one row binds the others."""

    tables: Floats  # [vertex, row, state]


# A set for each row of a table, whose columns are the table's own entries in order; or a set of whole tables.
Local = CredalSets | Extensive


class Shape(StrEnum):
    """The neighbourhoods of a joint distribution p, with JavaBayes' names. Each has a radius r."""

    CONTAMINATED = "epsilon-contaminated"  # (1 − r)p + rq, for any q
    DENSITY_RATIO = "constant-density-ratio"  # every measure between p and rp, normalised
    DENSITY_BOUNDED = "constant-density-bounded"  # every distribution between p/r and rp
    TOTAL_VARIATION = "total-variation"  # no event's probability is further than r from p's


@dataclass(frozen=True)
class Neighbourhood:
    shape: Shape
    radius: float

    def __post_init__(self) -> None:
        if self.shape in (Shape.CONTAMINATED, Shape.TOTAL_VARIATION):
            if not 0 <= self.radius <= 1:
                raise InputError(f"{self.shape} needs a number between 0 and 1, not {self.radius:g}")
        elif not 1 <= self.radius < math.inf:
            raise InputError(f"{self.shape} needs a finite number of at least 1, not {self.radius:g}")


@dataclass(frozen=True, eq=False, repr=False)
class CredalNetwork(Model):
    """A DAG with a set of tables for each variable. Rows are in a Bayesian network's order: last parent fastest.

    With a ``neighbourhood`` the tables are precise, and the set lies around their joint distribution instead.
    Cozman (2000), "Credal networks".
    """

    kind = "credal-network"
    command = "credal-bounds"

    variables: Variables
    parents: Sequence[Scope]
    tables: Sequence[Local]
    name: str = ""
    neighbourhood: Neighbourhood | None = None
    # The member at the centre of every set. What has a probability above zero in any member has it in this one.
    skeleton: Network = field(init=False)

    def __post_init__(self) -> None:
        sizes = [len(variable.states) for variable in self.variables]
        if not len(sizes) == len(self.parents) == len(self.tables):
            raise InputError("a credal network needs parents and a table for each variable")
        centres = [centre_of(local, size) for local, size in zip(self.tables, sizes, strict=True)]
        scopes = [(*family, child) for child, family in enumerate(self.parents)]
        factors = Factors.of(sizes, zip(scopes, centres, strict=True))
        object.__setattr__(self, "skeleton", Network(Kind.BAYESIAN, self.variables, factors, self.name))
        if self.neighbourhood and not all(isinstance(local, CredalSets) and local.is_precise for local in self.tables):
            raise InputError("a neighbourhood of the joint distribution needs precise tables")

    @classmethod
    def from_intervals(
        cls,
        variables: Variables,
        parents: Iterable[Sequence[int]],
        lower: Iterable[ArrayLike],
        upper: Iterable[ArrayLike],
        name: str = "",
    ) -> "CredalNetwork":
        """Build a network from two tables for each variable, flat or not, in which the child changes fastest."""
        families, tables = [tuple(family) for family in parents], []
        for child, (low, high) in enumerate(zip(lower, upper, strict=True)):
            with naming_rows(variables, families[child], child):
                tables.append(interval_rows(low, high, len(variables[child].states)))
        return cls(variables, families, tables, name)

    @classmethod
    def contaminating(cls, model: "Network | CredalNetwork", epsilon: float = 0.0) -> "CredalNetwork":
        """Replace each row p by {(1 − ε)p + εq}, for any distribution q. With ε = 0 the sets are single points."""
        if isinstance(model, CredalNetwork):
            separate = [local.contaminated(epsilon) for local in model.tables if isinstance(local, CredalSets)]
            if model.neighbourhood or len(separate) < len(model.tables):
                raise InputError("only separately specified rows can be contaminated, and this network has other sets")
            return replace(model, tables=separate)
        if model.kind is not Kind.BAYESIAN:
            raise InputError(f"only a Bayesian network can be made credal; {model.described} is for 'gmtool infer'")
        if epsilon and any(variable.auxiliary for variable in model.variables):
            raise InputError("this network's tables are stored in parts, so their rows cannot be contaminated")
        tables = []
        for scope, table in model.factors:
            with naming_rows(model.variables, scope[:-1], scope[-1]):
                tables.append(precise_rows(table, table.shape[-1]).contaminated(epsilon))
        return cls(model.variables, model.parents, tables, model.name)

    def intervened(self, settings: Mapping[int, int]) -> "CredalNetwork":
        """Return the network under do(x): each set variable loses its parents and takes its state for certain."""
        if not settings:
            return self
        if self.neighbourhood:
            raise InputError("an intervention has no meaning in a neighbourhood of the joint distribution")
        parents, tables = list(self.parents), list(self.tables)
        for variable, state in settings.items():
            size = len(self.variables[variable].states)
            parents[variable], tables[variable] = (), precise_rows(np.eye(1, size, state), size)
        return replace(self, parents=parents, tables=tables)

    def facts(self) -> dict[str, Any]:
        """Return what ``info`` says beyond the facts of the skeleton."""
        if self.neighbourhood:
            return {"neighbourhood": str(self.neighbourhood.shape), "radius": self.neighbourhood.radius}
        widths = [
            np.ptp(local.tables, axis=0).max() if isinstance(local, Extensive) else (local.upper - local.lower).max()
            for local in self.tables
        ]
        return {
            "imprecise_tables": int(np.count_nonzero(widths)),
            "extensive_tables": sum(isinstance(local, Extensive) for local in self.tables),
            "widest_interval": float(max(widths, default=0)),
        }

    def __repr__(self) -> str:
        return f"<{self.kind} of {len(self.variables.numbers)} variables>"


def _layout(rows: int, size: int) -> tuple[Ints, Ints]:
    return np.arange(0, rows * size + 1, size), np.arange(rows * size)


def precise_rows(table: ArrayLike, size: int) -> CredalSets:
    return CredalSets.precise(*_layout(np.size(table) // size, size), table)


def interval_rows(lower: ArrayLike, upper: ArrayLike, size: int) -> CredalSets:
    return CredalSets.from_intervals(*_layout(np.size(lower) // size, size), lower, upper)


def vertex_rows(rows: Sequence[Floats], size: int) -> CredalSets:
    """Return the hulls of each row's distributions."""
    counts = [row.size // size for row in rows]
    return CredalSets.from_vertices(*_layout(len(rows), size), counts, np.concatenate(rows, axis=None), _ROUNDED)


def centre_of(local: Local, size: int) -> Floats:
    """Return a table, as [row, state], that lies in the relative interior of the set."""
    if isinstance(local, Extensive):
        fits = local.tables.ndim == 3 and local.tables.shape[-1] == size and local.tables.size
        if not (fits and local.tables.min() >= 0 and np.allclose(local.tables.sum(axis=-1), 1, 0, 1e-9)):
            raise InputError("each row of an extensive set's tables must be a distribution over the variable's states")
        return local.tables.mean(axis=0)
    starts, columns = _layout(len(local), size)
    if not (np.array_equal(local.starts, starts) and np.array_equal(local.columns, columns)):
        raise InputError("each row of a table needs one entry for each state, and the columns must be in order")
    centre = local.floor.reshape(-1, size)
    if local.has_vertices:
        firsts = local.vertex_starts // size
        centre = np.add.reduceat(local.vertex_values.reshape(-1, size), firsts[:-1]) / np.diff(firsts)[:, None]
    elif local.ceiling is not local.floor:
        widths = local.ceiling.reshape(-1, size) - centre
        shares = (1 - centre.sum(axis=1)) / np.maximum(widths.sum(axis=1), 1e-300)
        centre = centre + widths * shares.clip(0, 1)[:, None]
    return (1 - local.contamination) * centre + local.contamination / size


def row_name(variables: Variables, parents: Sequence[int], child: int, row: int) -> str:
    """Return words for one row, such as ``the row (hot, rye) of 'Loaf'``."""
    if not parents:
        return f"the table of {quoted(variables[child].name)}"
    states = np.unravel_index(row, [len(variables[parent].states) for parent in parents])
    labels = [variables[parent].states[state] for parent, state in zip(parents, states, strict=True)]
    return f"the row ({', '.join(labels)}) of {quoted(variables[child].name)}"


@contextmanager
def naming_rows(variables: Variables, parents: Sequence[int], child: int) -> Iterator[None]:
    """Put the name of the row into the error of a bad credal set."""
    try:
        yield
    except BadRow as error:
        raise BadRow(error.row, f"in {row_name(variables, parents, child, error.row)}, {error.cause}") from None
