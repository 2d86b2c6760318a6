"""Credal networks in gmtool's JSON. Rows go through the parents' states, the last parent's fastest."""

import math
from typing import Any

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import InputError, quoted
from gmtool.model.credal_network import (
    CredalNetwork,
    Extensive,
    Local,
    Neighbourhood,
    Shape,
    interval_rows,
    naming_rows,
    vertex_rows,
)
from gmtool.model.credal_sets import CredalSets
from gmtool.model.polytopes import Constraints, constrained_rows
from gmtool.model.variables import Variable, Variables

from .builder import Family, NetworkBuilder
from .json_document import Document, Part
from .json_networks import States, Table, flat_table


class Constraint(Part, kw_only=True):
    """Bounds on the sum of each state's probability times its weight."""

    weights: list[float]
    at_least: float | None = None
    at_most: float | None = None


class CredalNode(Part, kw_only=True):
    """A variable with one of: table, lower and upper, vertices, constraints, tables. Its rows may be contaminated."""

    states: States
    parents: list[str] = []
    table: Table | None = None
    lower: Table | None = None
    upper: Table | None = None
    vertices: list[list[list[float]]] | None = None  # for each row, some distributions
    constraints: list[list[Constraint]] | None = None  # for each row
    tables: list[Table] | None = None  # an extensive set
    epsilon: float = 0.0
    auxiliary: bool = False


class JointNeighbourhood(Part):
    shape: Shape
    radius: float


class CredalNetworkModel(Document, tag="credal-network", kw_only=True):
    variables: dict[str, CredalNode]
    neighbourhood: JointNeighbourhood | None = None


DOCUMENTS = (CredalNetworkModel,)
_FORMS = "table", "lower", "upper", "vertices", "constraints", "tables"


def to_model(document: CredalNetworkModel) -> CredalNetwork:
    builder = NetworkBuilder[None](None, lambda _: None)
    for name, node in document.variables.items():
        builder.declare(Variable(name, tuple(map(str, node.states)), node.auxiliary), None)
    if not (variables := Variables(builder.variables)):
        raise InputError("the file declares no variables")
    parents, tables = [], []
    for child, (name, node) in enumerate(document.variables.items()):
        family = builder.family(name, node.parents, None)
        parents.append(tuple(family.scope[:-1]))
        with naming_rows(variables, parents[-1], child):
            tables.append(_local(node, family))
    given = document.neighbourhood
    around = Neighbourhood(given.shape, given.radius) if given else None
    return CredalNetwork(variables, parents, tables, document.name, around)


def _local(node: CredalNode, family: Family) -> Local:
    given = [form for form in _FORMS if getattr(node, form) is not None]
    if given != ["lower", "upper"] and (len(given) != 1 or given[0] in ("lower", "upper")):
        forms = "table, lower with upper, vertices, constraints or tables"
        raise InputError(f"{quoted(family.name)} needs exactly one of {forms}")
    if not 0 <= node.epsilon <= 1:
        raise InputError(f"the epsilon of {quoted(family.name)} must lie between 0 and 1")
    if node.tables is None:
        return _separate(node, family).contaminated(node.epsilon)
    if node.epsilon or not node.tables:
        raise InputError(f"the tables of {quoted(family.name)} must be at least one, and cannot have an epsilon")
    tables = np.array([_precise(table, family).floor for table in node.tables])
    return Extensive(tables.reshape(len(tables), -1, family.shape[-1]))


def _precise(table: Table, family: Family) -> CredalSets:
    size = family.shape[-1]
    return vertex_rows(list(flat_table(table, family.shape, family.title).reshape(-1, size)), size)


def _separate(node: CredalNode, family: Family) -> CredalSets:
    size, count = family.shape[-1], math.prod(family.shape[:-1])
    if node.table is not None:
        return _precise(node.table, family)
    if node.lower is not None and node.upper is not None:
        lower, upper = (flat_table(bounds, family.shape, family.title) for bounds in (node.lower, node.upper))
        return interval_rows(lower, upper, size)
    if (found := len(node.vertices or node.constraints or ())) != count:
        raise InputError(f"{family.title} has {found} rows, and needs {count}")
    if node.vertices:
        return vertex_rows([_matrix(row, family) for row in node.vertices], size)
    return constrained_rows([_constraints(row, family) for row in node.constraints or ()], size)


def _matrix(lines: list[list[float]], family: Family) -> Floats:
    size = family.shape[-1]
    if any(len(line) != size or not all(map(math.isfinite, line)) for line in lines):
        raise InputError(f"in {family.title}, each vertex or list of weights needs {size} finite numbers")
    return np.array(lines, np.float64).reshape(-1, size)


def _constraints(row: list[Constraint], family: Family) -> Constraints:
    sides = [
        ([sign * weight for weight in constraint.weights], sign * bound)
        for constraint in row
        for sign, bound in ((1, constraint.at_most), (-1, constraint.at_least))
        if bound is not None
    ]
    if any(one.at_most is one.at_least is None for one in row) or not all(math.isfinite(b) for _, b in sides):
        raise InputError(f"in {family.title}, each constraint needs a finite at_least or at_most")
    return Constraints(_matrix([weights for weights, _ in sides], family), np.array([bound for _, bound in sides]))


def from_model(model: CredalNetwork) -> Document:
    nodes = {}
    for (name, states, auxiliary), parents, local in zip(model.variables, model.parents, model.tables, strict=True):
        names = [model.variables[parent].name for parent in parents]
        nodes[name] = CredalNode(states=States(states), parents=names, auxiliary=auxiliary, **_form(local, len(states)))
    given = model.neighbourhood
    around = JointNeighbourhood(given.shape, given.radius) if given else None
    return CredalNetworkModel(gmtool=1, name=model.name, variables=nodes, neighbourhood=around)


def _form(local: Local, size: int) -> dict[str, Any]:
    if isinstance(local, Extensive):
        return {"tables": local.tables.tolist()}
    form: dict[str, Any] = {"epsilon": local.contamination} if local.contamination else {}
    lower, upper = local.floor.reshape(-1, size).tolist(), local.ceiling.reshape(-1, size).tolist()
    if local.has_vertices:
        return form | {"vertices": [local.given_vertices(row).tolist() for row in range(len(local))]}
    return form | ({"table": lower} if lower == upper else {"lower": lower, "upper": upper})
