"""A decision tree, whose payoffs add up along each path."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from gmtool.errors import InputError, quoted, suggestion
from gmtool.model.base import Model
from gmtool.model.diagram import LARGEST_UTILITY

# For each rule, what decisions and what chance do: 1 maximises, -1 minimises, and 0 takes the expectation.
RULES = {
    "expected-max": (1, 0),
    "expected-min": (-1, 0),
    "maximin": (1, -1),
    "maximax": (1, 1),
    "minimax": (-1, 1),
    "minimin": (-1, -1),
}
_ROUNDED = 1e-4  # by so much a node's probabilities may miss one

Role = Literal["decision", "chance", "terminal"]


class TreeNode(NamedTuple):
    """A node, with the branch that leads to it."""

    role: Role
    name: str = ""
    parent: int = -1
    branch: str = ""
    payoff: float = 0.0
    probability: float = 1.0  # of the branch, if the parent is a chance node


@dataclass(frozen=True, eq=False, repr=False)
class DecisionTree(Model):
    kind = "decision-tree"
    command = "decide"

    nodes: Sequence[TreeNode]  # the root first, and every parent before its children
    rule: str | None = "expected-max"  # None if the file's own rule is not one of these
    name: str = ""

    def __post_init__(self) -> None:
        if self.rule is not None and self.rule not in RULES:
            raise InputError(f"there is no rule {quoted(self.rule)}{suggestion(self.rule, RULES)}")
        if not self.nodes or any(not 0 <= node.parent < number for number, node in enumerate(self.nodes) if number):
            raise InputError("a tree needs a root, and each other node must stand after its parent")
        nodes = list(self.nodes)
        for number, (node, children) in enumerate(zip(self.nodes, self.children, strict=True)):
            if not abs(node.payoff) <= LARGEST_UTILITY:
                raise InputError(f"the payoff of the branch {quoted(node.branch)} must lie within ±{LARGEST_UTILITY:g}")
            if (node.role == "terminal") == bool(children):
                raise InputError(f"{self._title(number)} has {'' if children else 'no '}branches")
            if node.role == "chance":
                total = self._total(number)
                for child in children:
                    nodes[child] = nodes[child]._replace(probability=nodes[child].probability / total)
        object.__setattr__(self, "nodes", nodes)

    def _total(self, number: int) -> float:
        shares = [self.nodes[child].probability for child in self.children[number]]
        if wrong := [share for share in shares if not 0 <= share <= 1 + _ROUNDED]:
            raise InputError(f"a branch of {self._title(number)} has the probability {wrong[0]:.6g}")
        if abs((total := math.fsum(shares)) - 1) > _ROUNDED:
            raise InputError(f"the probabilities of {self._title(number)} sum to {total:.6g}, not 1")
        return total if abs(total - 1) > 1e-14 else 1.0

    def _title(self, number: int) -> str:
        node = self.nodes[number]
        way = " > ".join(self.nodes[step].branch for step in self.path(number))
        name = f" {quoted(node.name)}" if node.name else ""
        return f"the {node.role} node{name} " + (f"after {quoted(way, 200)}" if number else "at the root")

    def path(self, number: int) -> list[int]:
        """Return the nodes from the root's child down to this one."""
        steps = []
        while number:
            steps.append(number)
            number = self.nodes[number].parent
        return steps[::-1]

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.nodes]
        for number, node in enumerate(self.nodes[1:], start=1):
            children[node.parent].append(number)
        return children

    @cached_property
    def labels(self) -> list[str]:
        """A name for each node. Those that have none, or share one, are numbered."""
        return _told_apart([node.name or node.role for node in self.nodes])

    @cached_property
    def branches(self) -> dict[int, str]:
        """A name for the branch to each node, unlike those of its siblings."""
        named: dict[int, str] = {}
        for siblings in self.children:
            names = _told_apart([self.nodes[child].branch or "branch" for child in siblings])
            named.update(zip(siblings, names, strict=True))
        return named

    def __repr__(self) -> str:
        return f"<{self.kind} of {len(self.nodes)} nodes>"


def _told_apart(names: list[str]) -> list[str]:
    counts, seen, result = Counter(names), Counter[str](), []
    for name in names:
        label = name
        while counts[name] > 1 and label in counts:
            seen[name] += 1
            label = f"{name} #{seen[name]}"
        result.append(label)
    return result
