"""What ``info`` says and ``draw`` shows of a diagram or a tree."""

from collections import Counter
from typing import Any, Literal

from gmtool.decision.diagrams.trees import TreeProblem
from gmtool.drawing.picture import Edge, Node, Picture
from gmtool.model.decision_tree import DecisionTree, TreeNode
from gmtool.model.diagram import InfluenceDiagram

_SHAPES: dict[str, Literal["box", "oval", "diamond"]] = {"decision": "box", "chance": "oval", "terminal": "diamond"}


def diagram_facts(diagram: InfluenceDiagram) -> dict[str, Any]:
    variables = diagram.network.variables
    return {
        "chance_variables": len(variables.numbers) - len(diagram.observes),
        "decisions": [variables[decision].name for decision in diagram.decisions],
        "decisions_are_ordered": diagram.unordered is None,
        "utilities": len(diagram.utilities),
        "has_intervals": not diagram.is_precise,
    }


def tree_facts(tree: DecisionTree) -> dict[str, Any]:
    depths = [0]
    for node in tree.nodes[1:]:
        depths.append(depths[node.parent] + 1)
    roles = Counter(node.role for node in tree.nodes)
    return {f"{role}_nodes": roles[role] for role in ("decision", "chance", "terminal")} | {
        "depth": max(depths),
        "rule": tree.rule,
    }


def diagram_picture(diagram: InfluenceDiagram, plain: Picture) -> Picture:
    """Give decisions boxes and utilities diamonds, and dash the arcs that carry information."""
    graph = diagram.graph
    decisions = {graph.number(diagram.network.variables[decision].name) for decision in diagram.observes}
    nodes = list(plain.nodes)
    for node in decisions:
        nodes[node] = nodes[node]._replace(shape="box")
    for node in (graph.number(utility.name) for utility in diagram.utilities):
        nodes[node] = nodes[node]._replace(shape="diamond")
    edges = [
        e._replace(tone="faint") if e.directed and e.head in decisions and e.tone == "plain" else e for e in plain.edges
    ]
    return plain._replace(nodes=nodes, edges=edges)


def tree_picture(tree: DecisionTree) -> Picture:
    """Each node shows its rolled-back value, counting the payoffs on the way to it. The best branches are marked."""
    problem = TreeProblem.of(tree, rule := tree.rule or "expected-max")
    values, choices = problem.rolled_back()
    taken, earlier, nodes, edges = problem.reached(choices), [0.0] * len(values), [], []
    for number, node in enumerate(tree.nodes):
        if number:
            earlier[number] = earlier[node.parent] + tree.nodes[node.parent].payoff
            is_chance = tree.nodes[node.parent].role == "chance"
            edge = Edge(node.parent, number, label=_branch_label(node, is_chance))
            if number in taken:
                edge = edge._replace(tone="marked")
            elif not is_chance and choices[node.parent] != number:
                edge = edge._replace(tone="faint")
            edges.append(edge)
        value = f"{earlier[number] + values[number]:.6g}"
        nodes.append(Node(node.name or value, _SHAPES[node.role], value if node.name else ""))
    return Picture(nodes, edges, f"Rolled back by the rule {rule}; the best branches are marked", "across")


def _branch_label(node: TreeNode, is_chance: bool) -> str:
    probability = f"p = {node.probability:.4g}" if is_chance else ""
    payoff = f"{node.payoff:+.6g}" if node.payoff else ""
    return ", ".join(filter(None, [node.branch, probability, payoff]))
