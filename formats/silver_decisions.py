"""SilverDecisions' JSON. Its numbers are expressions over variables that ``code`` sets, globally or at a node."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from gmtool.errors import InputError, quoted, warn
from gmtool.model.decision_tree import DecisionTree, Role, TreeNode

from .expression import Calculator

_RULES = {
    "expected-value-maximization": "expected-max",
    "expected-value-minimization": "expected-min",
    "maxi-min": "maximin",
    "maxi-max": "maximax",
    "mini-max": "minimax",
    "mini-min": "minimin",
}
_ASSIGNMENT = re.compile(r"\s*([^\W\d]\w*)\s*=(?!=)(.*)")

Number = float | str | dict[str, Any] | None
Scope = Mapping[str, float]


class _Scoped(msgspec.Struct, rename="camel", kw_only=True):
    code: str | None = None
    expression_scope: dict[str, Any] | None = None


class _Edge(msgspec.Struct, rename="camel"):
    child_node: dict[str, Any]  # converted in its turn, so that depth needs no recursion
    name: str | None = None
    payoff: Number | list[Number] = None  # a pair if there are two criteria
    probability: Number = None


class _Node(_Scoped, kw_only=True):
    type: Role
    name: str | None = None
    child_edges: list[_Edge] = []


class _Data(_Scoped, kw_only=True):
    trees: list[dict[str, Any]] = []


class _File(_Data, kw_only=True):
    data: _Data | None = None
    rule: str = "expected-value-maximization"
    view_mode: str = ""
    title: str | None = None


def to_tree(value: dict[str, Any], label: str) -> DecisionTree:
    try:
        file = msgspec.convert(value, _File)
        data = file.data or file
        if not data.trees:
            raise InputError("the file holds no tree")
        if len(data.trees) > 1:
            warn(f"{label}: the file holds {len(data.trees)} trees, and the first is used")
        nodes = _Reader(criterion=int(file.view_mode == "criterion2")).nodes(data)
    except msgspec.ValidationError as error:
        raise InputError(f"this is not as SilverDecisions saves a tree: {error}".replace("`", "'")) from None
    return DecisionTree(nodes, _RULES.get(file.rule), file.title or "")


class _Reader:
    def __init__(self, criterion: int) -> None:
        self.criterion, self.calculator = criterion, Calculator()

    def nodes(self, data: _Data) -> list[TreeNode]:
        nodes, waiting = list[TreeNode](), [(data.trees[0], self.scope(data, {}), TreeNode("terminal"))]
        while waiting:
            content, outer, branch = waiting.pop()
            node = msgspec.convert(content, _Node)
            edges = node.child_edges
            scope = self.scope(node, outer) if edges else outer
            shares = self.probabilities(edges, scope) if node.type == "chance" else [1.0] * len(edges)
            for edge, share in reversed(list(zip(edges, shares, strict=True))):
                payoffs = edge.payoff if isinstance(edge.payoff, list) else [edge.payoff]
                payoff = self.of_edge(edge, "payoff", [*payoffs, 0, 0][self.criterion] or 0, scope)
                waiting.append(
                    (edge.child_node, scope, TreeNode("terminal", "", len(nodes), edge.name or "", payoff, share))
                )
            nodes.append(branch._replace(role=node.type, name=node.name or ""))
        return nodes

    def scope(self, holder: _Scoped, outer: Scope) -> Scope:
        """Run the assignments. One that cannot be worked out, such as a random draw, takes the value that was saved."""
        saved = {}
        for name, number in (holder.expression_scope or {}).items():
            if holder.code or name not in outer:
                with suppress(InputError):
                    saved[name] = self.number(number, {})
        scope = saved | dict(outer)
        for line in (holder.code or "").splitlines():
            for assignment in filter(None, map(_ASSIGNMENT.fullmatch, line.partition("#")[0].split(";"))):
                name, expression = assignment.groups()
                try:
                    scope[name] = self.calculator.value_of(expression, scope)
                except InputError as error:
                    if name not in saved:
                        raise InputError(f"no value of {quoted(name)} is saved, and {error.cause}") from None
                    scope[name] = saved[name]
        return scope

    def probabilities(self, edges: list[_Edge], scope: Scope) -> list[float]:
        """The branches marked ``#`` share what the others leave."""
        given = [
            None if str(e.probability).strip() == "#" else self.of_edge(e, "probability", e.probability, scope)
            for e in edges
        ]
        rest = max(0.0, 1 - sum(filter(None, given)))
        return [rest / given.count(None) if share is None else share for share in given]

    def of_edge(self, edge: _Edge, what: str, number: object, scope: Scope) -> float:
        try:
            return self.number(number, scope)
        except InputError as error:
            raise InputError(f"in the {what} of the branch {quoted(edge.name or '')}, {error.cause}") from None

    def number(self, number: object, scope: Scope) -> float:
        if number is None:
            raise InputError("there is no number")
        if isinstance(number, dict) and {"n", "d"} <= number.keys():  # a fraction of math.js
            number = f"{number.get('s', 1)} * {number['n']} / {number['d']}"
        return self.calculator.value_of(re.sub(r"^\s*(-?)(\d+) (\d+/\d+)\s*$", r"\1(\2 + \3)", str(number)), scope)
