"""Influence diagrams and decision trees in gmtool's JSON."""

from typing import Any

import msgspec
import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import InputError, quoted
from gmtool.model import decision_tree, diagram
from gmtool.model.base import Model
from gmtool.model.credal_network import centre_of, interval_rows
from gmtool.model.credal_sets import BadRow
from gmtool.model.decision_tree import TreeNode
from gmtool.model.variables import Variable

from .builder import Family
from .diagram_builder import DiagramBuilder
from .json_document import Document, Part
from .json_networks import States, Table, flat_table


class UtilityNode(Part, kw_only=True):
    """A number for each combination of the parents' states, the last parent's fastest; or bounds on each."""

    parents: list[str] = []
    table: Table | None = None
    lower: Table | None = None
    upper: Table | None = None


class ChanceNode(UtilityNode, kw_only=True):
    """A row for each combination of the parents' states, the last parent's fastest. ``lower`` may stand alone."""

    states: States
    auxiliary: bool = False


class DecisionNode(Part, kw_only=True):
    options: States
    observes: list[str] = []


class InfluenceDiagram(Document, tag="influence-diagram", kw_only=True):
    chance: dict[str, ChanceNode] = {}
    decisions: dict[str, DecisionNode] = {}
    utilities: dict[str, UtilityNode]


class Branch(Part, kw_only=True):
    """A branch and the node that it leads to: a decision if that has ``options``, and chance if it has ``outcomes``."""

    name: str = ""
    probability: float | None = None
    payoff: float = 0.0
    options: "dict[str, Branch] | None" = None
    outcomes: "dict[str, Branch] | None" = None


class DecisionTree(Document, tag="decision-tree", kw_only=True):
    rule: str = "expected-max"
    root: Branch


DOCUMENTS = InfluenceDiagram, DecisionTree
DEEPEST = 100  # levels of a tree that is written


def to_model(document: InfluenceDiagram | DecisionTree) -> Model:
    return _tree(document) if isinstance(document, DecisionTree) else _diagram(document)


def from_model(model: diagram.InfluenceDiagram | decision_tree.DecisionTree) -> Document:
    return _of_tree(model) if isinstance(model, decision_tree.DecisionTree) else _of_diagram(model)


def _diagram(document: InfluenceDiagram) -> Model:
    if not document.utilities:
        raise InputError("the diagram has no utility node")
    builder = DiagramBuilder[None](None, lambda _: None)
    for name, node in document.chance.items():
        builder.declare(Variable(name, tuple(map(str, node.states)), node.auxiliary), None)
    for name, decision in document.decisions.items():
        builder.declare_decision(Variable(name, tuple(map(str, decision.options))), None)
    for name in document.utilities:
        builder.declare_utility(name, None)
    for name, node in document.chance.items():
        family = builder.family(name, node.parents, None)
        _check_form(name, node, node.lower is not None)
        if node.table is None:
            builder.define(family, _central(node, family, builder), None)
        else:
            builder.define(family, flat_table(node.table, family.shape, family.title), None)
    for name, decision in document.decisions.items():
        builder.inform(name, decision.observes, None)
    for name, utility in document.utilities.items():
        _check_form(name, utility, utility.lower is not None and utility.upper is not None)
        shape = [len(builder.variables[parent].states) for parent in builder.scope(name, utility.parents, None)]
        title = f"the table of {quoted(name)}"
        tables = [_utilities(t, shape, title) for t in (utility.table, utility.lower, utility.upper) if t is not None]
        if (tables[0] > tables[-1]).any():
            raise InputError(f"a lower bound of {quoted(name)} is above its upper bound")
        bounds = (tables[0], tables[1]) if utility.table is None else None
        builder.value(name, utility.parents, tables[0] / 2 + tables[-1] / 2, None, bounds)
    return builder.model(document.name)


def _utilities(entries: Table, shape: list[int], title: str) -> Floats:
    """Read a table as ``flat_table`` does, though its numbers may be negative."""
    try:
        table = np.array(entries)
        sizes = np.abs(table).tolist()
    except (ValueError, TypeError):
        raise InputError(f"{title} must hold numbers, in rows of one length") from None
    return np.copysign(flat_table(sizes, shape, title), table.ravel().astype(np.float64))


def _check_form(name: str, node: UtilityNode, has_bounds: bool) -> None:
    if not (has_bounds if node.table is None else node.lower is None and node.upper is None):
        raise InputError(f'{quoted(name)} needs either a "table", or "lower" and "upper" bounds')


def _central(node: ChanceNode, family: Family, builder: DiagramBuilder[None]) -> Floats:
    """Note a variable's intervals, and return the table that goes equally far into each interval of a row."""
    lower = flat_table(node.lower or [], family.shape, family.title)
    upper = np.ones(len(lower)) if node.upper is None else flat_table(node.upper, family.shape, family.title)
    states = family.shape[-1]
    try:
        sets = interval_rows(lower, upper, states)
    except BadRow as error:
        raise InputError(f"in {builder.row_name(family, error.row)}, {error.cause}") from None
    builder.intervals[family.scope[-1]] = sets.lower.reshape(family.shape), sets.upper.reshape(family.shape)
    return centre_of(sets, states).flatten()


def _of_diagram(model: diagram.InfluenceDiagram) -> InfluenceDiagram:
    names, document = [variable.name for variable in model.network.variables], InfluenceDiagram(gmtool=1, utilities={})

    def numbers(table: Floats, bounds: diagram.Bounds | None) -> dict[str, Any]:
        tables = {"table": table} if bounds is None else {"lower": bounds[0], "upper": bounds[1]}
        return {key: (t.reshape(-1, t.shape[-1]) if t.ndim > 1 else t.ravel()).tolist() for key, t in tables.items()}

    for number, (name, states, auxiliary) in enumerate(model.network.variables):
        parents = [names[parent] for parent in model.parents[number]]
        if number in model.observes:
            document.decisions[name] = DecisionNode(options=States(states), observes=parents)
        else:
            tables = numbers(model.network.factors[number].table, model.intervals.get(number))
            document.chance[name] = ChanceNode(states=States(states), parents=parents, auxiliary=auxiliary, **tables)
    for name, scope, table, bounds in model.utilities:
        document.utilities[name] = UtilityNode(parents=[names[parent] for parent in scope], **numbers(table, bounds))
    return msgspec.structs.replace(document, name=model.network.name)


def _tree(document: DecisionTree) -> Model:
    nodes, waiting = list[TreeNode](), [(-1, "", document.root)]
    while waiting:
        parent, label, branch = waiting.pop()
        title = f"the branch {quoted(label)}" if nodes else "the root"
        if branch.options is not None and branch.outcomes is not None:
            raise InputError(f'{title} has both "options" and "outcomes"')
        is_outcome = parent >= 0 and nodes[parent].role == "chance"
        if is_outcome and branch.probability is None:
            raise InputError(f"{title} needs a probability")
        if not is_outcome and branch.probability is not None:
            raise InputError(f"{title} is no outcome of chance, so it takes no probability")
        waiting += [(len(nodes), *child) for child in reversed((branch.options or branch.outcomes or {}).items())]
        share = 1.0 if branch.probability is None else branch.probability
        nodes.append(TreeNode(_role(branch), branch.name, parent, label, branch.payoff, share))
    return decision_tree.DecisionTree(nodes, document.rule, document.name)


def _role(branch: Branch) -> decision_tree.Role:
    if branch.options is not None:
        return "decision"
    return "terminal" if branch.outcomes is None else "chance"


def _of_tree(tree: decision_tree.DecisionTree) -> DecisionTree:
    def branch(number: int, depth: int) -> Branch:
        if depth > DEEPEST:
            raise InputError(f"the tree is over {DEEPEST} levels deep, which is the limit for writing json")
        node, children = tree.nodes[number], {tree.branches[c]: branch(c, depth + 1) for c in tree.children[number]}
        return Branch(
            name=node.name,
            probability=node.probability if number and tree.nodes[node.parent].role == "chance" else None,
            payoff=node.payoff,
            options=children if node.role == "decision" else None,
            outcomes=children if node.role == "chance" else None,
        )

    if tree.rule is None:
        raise InputError("the tree's rule weighs two criteria, which json cannot hold")
    return DecisionTree(gmtool=1, name=tree.name, rule=tree.rule, root=branch(0, 0))
