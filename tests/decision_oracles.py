"""Small random decision processes as JSON, and their values by enumerating policies. Nothing here uses gmtool."""

from itertools import permutations, product

import numpy as np


def random_process(seed, kind):
    """Return a document with the goal last. Its kind is points, intervals, vanishing (zero floors) or vertices."""
    random = np.random.default_rng(seed)
    size, sign = int(random.integers(3, 6 if kind == "points" else 5)), random.choice([1, -1])

    def distribution(targets):
        weights = random.integers(1, 5, len(targets))
        return dict(zip(targets, (weights / weights.sum()).tolist(), strict=True))

    def choice():
        targets = [f"s{state}" for state in random.choice(size, random.choice([1, 2, 2, 3]), replace=False)]
        to = distribution(targets)
        if kind == "vertices":
            to = [to, distribution(targets[int(random.integers(len(targets))) :])]
        elif kind != "points":
            shrink = [0.5] if kind == "intervals" else [0, 0, 0.5]
            to = {name: [p * random.choice(shrink), min(1, p + random.choice([0.1, 1]))] for name, p in to.items()}
        bonus = {targets[0]: float(sign)} if random.random() < 0.2 else {}
        return {
            "to": to,
            "reward": {"r": float(sign * random.choice([0, 0, 1, 3]))},
            "bonus": {k: {"r": v} for k, v in bonus.items()},
        }

    states = {f"s{s}": {f"a{a}": choice() for a in range(random.integers(1, 3))} for s in range(size)}
    return {"gmtool": 1, "kind": "imprecise-mdp", "labels": {"goal": [f"s{size - 1}"]}, "states": states}


def _corners(to):
    if isinstance(to, list):
        return to
    bounds = {name: p if isinstance(p, list) else [p, p] for name, p in to.items()}
    found = {}
    for order in permutations(bounds):
        point = {name: low for name, (low, _) in bounds.items()}
        for name in order:
            point[name] = round(point[name] + min(bounds[name][1] - point[name], 1 - sum(point.values())), 14)
        found[tuple(round(p, 12) for p in point.values())] = {name: p for name, p in point.items() if p > 1e-12}
    return list(found.values())


def steps_of(document):
    """For each state and action, the pairs of a distribution and an expected reward that nature may pick."""
    names = list(document["states"])

    def step(choice, corner):
        bonus = sum(corner.get(name, 0) * amount["r"] for name, amount in choice["bonus"].items())
        return np.array([corner.get(name, 0.0) for name in names]), choice["reward"]["r"] + bonus

    return [
        {action: [step(choice, corner) for corner in _corners(choice["to"])] for action, choice in own.items()}
        for own in document["states"].values()
    ]


def chain_value(steps, objective, missed):
    moves, rewards = (np.array(part) for part in zip(*steps, strict=True))
    size = len(rewards)
    if objective == "discounted":
        return np.linalg.solve(np.eye(size) - 0.9 * moves, rewards)
    if objective != "average":
        moves[-1], rewards[-1] = np.eye(size)[-1], 0
    limit = (np.eye(size) + moves) / 2
    for _ in range(24):
        limit = limit @ limit
        limit /= limit.sum(axis=1, keepdims=True)
    if objective != "total":
        return limit @ rewards if objective == "average" else limit[:, -1]
    sure, values = np.flatnonzero(limit[:-1, -1] > 1 - 1e-10), np.append(np.full(size - 1, missed), 0)
    values[sure] = np.linalg.solve(np.eye(len(sure)) - moves[np.ix_(sure, sure)], rewards[sure])
    return values


def policy_values(document, objective):
    """Map each policy to its least and its greatest values over nature's strategies."""
    steps, found = steps_of(document), {}
    rewards = [reward for own in steps[:-1] for options in own.values() for _, reward in options]
    for policy in product(*steps):
        options = [own[action] for own, action in zip(steps, policy, strict=True)]
        values = [chain_value(chain, objective, -np.inf if min(rewards) < 0 else np.inf) for chain in product(*options)]
        found[policy] = np.min(values, axis=0), np.max(values, axis=0)
    return found if any(rewards) or objective != "total" else None


def random_pomdp(seed):
    """Return a Cassandra file's text, and its arrays T[a, s, t], O[a, t, o] and R[a, s]."""
    random = np.random.default_rng(seed)
    states, actions, observations = random.integers(2, 5), 2, random.integers(2, 4)

    def rows(width):
        weights = (
            random.integers(0, 4, (actions, states, width)) ** 2 + np.eye(width)[random.integers(width, size=states)]
        )
        return weights / weights.sum(axis=2, keepdims=True)

    moves, sights, rewards = rows(states), rows(observations), random.integers(-5, 6, (actions, states))
    lines = [f"discount: 0.6 states: {states} actions: {actions} observations: {observations}"]
    for action in range(actions):
        lines += [
            f"{key}: {action} {' '.join(map(str, table[action].ravel()))}"
            for key, table in (("T", moves), ("O", sights))
        ]
        lines += [f"R: {action} : {state} : * : * {rewards[action, state]}" for state in range(states)]
    return "\n".join(lines), (moves, sights, rewards)


def belief_value(arrays, mass, steps, graph=None, node=None):
    """Expand the whole tree of beliefs, taking the best action or that of a policy graph's node."""
    moves, sights, rewards = arrays
    if not steps or not mass.any():
        return 0.0
    worths = []
    for action in range(len(moves)) if graph is None else [int(graph["actions"][node])]:
        worth = mass @ rewards[action]
        for seen, after in enumerate(mass @ moves[action] * sights[action].T):
            following = None if graph is None else graph["next"][node].get(str(seen), node)
            worth += 0.6 * belief_value(arrays, after, steps - 1, graph, following)
        worths.append(worth)
    return max(worths)


def graph_value(arrays, graph):
    """Return the endless value of a policy graph from the uniform belief."""
    moves, sights, rewards = arrays
    actions = np.array(graph["actions"], int)
    following = np.array([[own.get(str(o), n) for o in range(sights.shape[2])] for n, own in enumerate(graph["next"])])
    values = np.zeros((len(actions), moves.shape[1]))
    for _ in range(70):
        values = rewards[actions] + 0.6 * np.einsum(
            "nst,nto,not->ns", moves[actions], sights[actions], values[following]
        )
    return values[graph["start"]].mean()
