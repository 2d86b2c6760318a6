"""What ``info`` and ``draw`` show of a decision process."""

from typing import Any

import numpy as np

from gmtool.drawing.picture import Edge, Node, Picture
from gmtool.errors import InputError
from gmtool.model.mdp import MDP, POMDP
from gmtool.model.policies import NOWHERE, Plans, Policy

MOST_NODES = 400
MOST_EDGES = 2000


def facts(model: MDP | POMDP) -> dict[str, Any]:
    hidden = model.hidden if isinstance(model, POMDP) else model
    starts = np.flatnonzero(hidden.start)
    found = {
        "states": len(hidden.states),
        "actions": len(hidden.actions),
        "observations": len(model.observations) if isinstance(model, POMDP) else None,
        "choices": len(hidden.transitions),
        "transitions": len(hidden.transitions.columns),
        "start": hidden.states[starts[0]] if len(starts) == 1 else f"one of {len(starts):,} states",
        "discount": hidden.discount,
        "minimize": hidden.minimize,
        "rewards": list(hidden.rewards),
        "labels": list(hidden.labels),
    }
    return {key: value for key, value in found.items() if value is not None}


def picture(model: MDP | POMDP, policy: Policy | Plans | None = None) -> Picture:
    """Draw the states and their choices with the policy's marked, or else a POMDP's policy graph."""
    if isinstance(policy, Plans):
        assert isinstance(model, POMDP)
        return _policy_graph(model, policy)
    return _process(model.hidden if isinstance(model, POMDP) else model, policy)


def require_drawable(nodes: int, edges: int, what: str) -> None:
    if nodes > MOST_NODES or edges > MOST_EDGES:
        limit = f"the limit for a picture is {MOST_NODES} and {MOST_EDGES:,}"
        raise InputError(f"{what} has {nodes:,} nodes and {edges:,} edges, and {limit}")


def _process(model: MDP, policy: Policy | None) -> Picture:
    sets = model.transitions
    require_drawable(len(model.states), len(sets.columns), "the model")
    nodes, edges = list[Node](), list[Edge]()
    for state, name in enumerate(model.states.all):
        labels = ", ".join(label for label, members in model.labels.items() if state in members)
        nodes.append(Node(name, note=labels, tone="observed" if model.start[state] > 0 else "plain"))
    for choice, state in enumerate(model.choice_states.tolist()):
        tone: Any = "plain" if policy is None else "marked" if policy.stages[0][state] == choice else "faint"
        title = model.actions[model.choice_actions[choice]]
        entries = [entry for entry in range(*sets.starts[choice : choice + 2]) if sets.upper[entry] > 0]
        if len(entries) == 1:
            edges.append(Edge(state, int(sets.columns[entries[0]]), label=title, tone=tone))
            continue
        nodes.append(Node("", "dot", tone="marked" if tone == "marked" else "plain"))
        edges.append(Edge(state, len(nodes) - 1, directed=False, label=title, tone=tone))
        for entry in entries:
            low, high = f"{sets.lower[entry]:.3g}", f"{sets.upper[entry]:.3g}"
            label = low if low == high else f"[{low}, {high}]"
            edges.append(Edge(len(nodes) - 1, int(sets.columns[entry]), label=label, tone=tone))
    which = "actions" if policy is None or len(policy.stages) == 1 else "first actions"
    return Picture(nodes, edges, "" if policy is None else f"The policy's {which} are marked", "across")


def _policy_graph(model: POMDP, plans: Plans) -> Picture:
    if plans.successors is None:
        raise InputError("alpha vectors have no graph to draw; give a .pg or .json policy")
    require_drawable(len(plans.actions), len(plans.actions), "the policy graph")
    nodes, edges = list[Node](), list[Edge]()
    for node, (action, row) in enumerate(zip(plans.actions, plans.successors, strict=True)):
        nodes.append(Node(model.hidden.actions[action], "box", tone="marked" if node == plans.start else "plain"))
        for other in np.unique(row[row != NOWHERE]).tolist():
            edges.append(
                Edge(node, other, label=", ".join(model.observations[seen] for seen in np.flatnonzero(row == other)))
            )
    require_drawable(len(nodes), len(edges), "the policy graph")
    return Picture(nodes, edges, "The policy graph: each edge is an observation", "across")
