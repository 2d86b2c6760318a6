"""Random influence diagrams as JSON documents, and answers to them by plain enumeration."""

import math
from itertools import product

import numpy as np


def random_diagram(seed, chance=4, decisions=2, ordered=True, zeros=True):
    rng = np.random.default_rng(seed)
    names = [f"c{n}" for n in range(chance)] + [f"d{n}" for n in range(decisions)]
    names = [str(name) for name in rng.permutation(names)]
    sizes = {name: 2 if name[0] == "d" else int(rng.choice([1, 2, 2, 2, 2, 3])) for name in names}
    document = {"gmtool": 1, "kind": "influence-diagram", "chance": {}, "decisions": {}, "utilities": {}}

    def some(pool, most):
        return [str(name) for name in rng.permutation(pool)[: rng.integers(most // 2, most + 1)]]

    for at, name in enumerate(names):
        states = [f"s{n}" for n in range(sizes[name])]
        if name[0] == "d":
            seen = some([n for n in names[:at] if n[0] == "c"], 2 if ordered else 1) or some(names[:at], 1)
            seen += list(document["decisions"])[-1:] if ordered else []
            document["decisions"][name] = {"options": states, "observes": list(dict.fromkeys(seen))}
            continue
        parents = some(names[:at], 2)
        table = rng.random([*(sizes[parent] for parent in parents), sizes[name]])
        table *= (table == table.max(-1, keepdims=True)) | (rng.random(table.shape) > 0.3 * zeros)
        table /= table.sum(-1, keepdims=True)
        document["chance"][name] = {"states": states, "parents": parents, "table": table.tolist()}
    for number in range(rng.integers(1, 4)):
        parents = list(dict.fromkeys(some(names, 3) + some(list(document["decisions"]), 2)))
        table = rng.normal(0, 10, [sizes[parent] for parent in parents])
        document["utilities"][f"u{number}"] = {"parents": parents, "table": table.tolist()}
    return document


def states_of(document):
    return {
        n: node.get("states") or node["options"] for n, node in (document["chance"] | document["decisions"]).items()
    }


def worlds(document, evidence=None):
    """Return each possible assignment of every variable, with its weight given the decisions and its utility."""
    states, found = states_of(document), []

    def entry(node, names, world):
        table = node["table"]
        for name in names:
            table = table[states[name].index(world[name])]
        return table

    for combination in product(*states.values()):
        world = dict(zip(states, combination, strict=True))
        weight = math.prod(entry(node, [*node["parents"], name], world) for name, node in document["chance"].items())
        if weight and (evidence or {}).items() <= world.items():
            found.append((world, weight, sum(entry(u, u["parents"], world) for u in document["utilities"].values())))
    return found


def mean(outcomes, tolerance=None):
    total = sum(weight for weight, _ in outcomes)
    if tolerance is None:
        return sum(weight * utility for weight, utility in outcomes) / total
    return -tolerance * math.log(sum(weight * math.exp(-utility / tolerance) for weight, utility in outcomes) / total)


def best_of_all_policies(document, tolerance=None):
    """Try every way to decide from the drawn arcs alone."""
    states, every = states_of(document), worlds(document)
    seen = {name: node["observes"] for name, node in document["decisions"].items()}
    rows = [(name, row) for name in seen for row in product(*(states[other] for other in seen[name]))]
    needs = [({((d, tuple(world[v] for v in seen[d])), world[d]) for d in seen}, w, u) for world, w, u in every]
    policies = (set(zip(rows, choices, strict=True)) for choices in product(*(states[name] for name, _ in rows)))
    return max(mean([(w, u) for need, w, u in needs if need <= policy], tolerance) for policy in policies)


def unfolded(document, evidence=None):
    """Return the decision tree of a decision maker who forgets nothing."""
    turns = [name for decision, node in document["decisions"].items() for name in (*node["observes"], decision)]
    order, states = list(dict.fromkeys([*turns, *document["chance"]])), states_of(document)

    def grow(depth, inside):
        if depth == len(order):
            return {"payoff": inside[0][2]}, inside[0][1]
        name = order[depth]
        parts = {state: [world for world in inside if world[0][name] == state] for state in states[name]}
        children = {state: grow(depth + 1, part) for state, part in parts.items() if part}
        if name in document["decisions"]:
            return {"options": {s: node for s, (node, _) in children.items()}}, next(iter(children.values()))[1]
        total = sum(weight for _, weight in children.values())
        return {"outcomes": {s: node | {"probability": w / total} for s, (node, w) in children.items()}}, total

    return {"gmtool": 1, "kind": "decision-tree", "root": grow(0, worlds(document, evidence))[0]}


def rolled_back(node, tolerance=None):
    if "options" in node:
        return max(rolled_back(child, tolerance) for child in node["options"].values())
    if "outcomes" in node:
        return mean([(c["probability"], rolled_back(c, tolerance)) for c in node["outcomes"].values()], tolerance)
    return node["payoff"]


def best_with_memory(document, evidence=None, tolerance=None):
    return rolled_back(unfolded(document, evidence)["root"], tolerance)


def outcomes_under(document, policy, evidence=None):
    """Return the weight and utility of each world in which the reported rules are followed."""

    def follows(world, decision):
        rules = [r for r in policy if r["decision"] == decision and r["given"].items() <= world.items()]
        return [rule["choice"] for rule in rules] == [world[decision]]

    free = [name for name in document["decisions"] if name not in (evidence or {})]
    return [(w, u) for world, w, u in worlds(document, evidence) if all(follows(world, name) for name in free)]
