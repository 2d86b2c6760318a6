"""Random dynamic networks as JSON, and their answers by listing every path and inverting a dense covariance."""

import itertools
import json
import math
from collections import defaultdict

import numpy as np

import gmtool

BEFORE = "[t-1]"
RULES = {
    "d0[t-1]=a -> d1!=b": lambda now, before: before is None or before["d0"] != 0 or now["d1"] != 1,
    "d0=a or d1=a": lambda now, before: now["d0"] == 0 or now["d1"] == 0,
}


def model_of(file, **document):
    return gmtool.read(file("model.json", json.dumps({"gmtool": 1, "kind": "dynamic-network"} | document)))


def random_document(random, discrete, real, constrained=False, plain=False):
    """The states are a and b. If ``plain``, a real one depends on its own step's states alone."""
    names = [f"d{at}" for at in range(discrete)] + [f"x{at}" for at in range(real)]

    def node(at, is_first):
        is_plain = plain and at >= discrete
        candidates = names[: discrete if is_plain else at]
        candidates += [] if is_first or is_plain else [name + BEFORE for name in names]
        parents = [name for name in candidates if random.random() < 0.5]
        switches = [name for name in parents if name[0] == "d"]
        rows = 2 ** len(switches)
        if at < discrete:
            return {"states": ["a", "b"], "parents": switches, "table": random.dirichlet([2, 2], rows).tolist()}
        weights = {name: random.uniform(-1, 1, rows).tolist() for name in parents if name[0] == "x"}
        numbers = {"intercept": random.normal(size=rows).tolist(), "variance": random.uniform(0.5, 2, rows).tolist()}
        return {"parents": switches, "weights": weights} | numbers

    variables = {name: node(at, False) for at, name in enumerate(names)}
    differs = [name for name, own in variables.items() if BEFORE in json.dumps(own)]
    start = {name: node(names.index(name), True) for name in differs}
    return {"variables": variables, "start": start, "constraints": list(RULES) * constrained}


def random_columns(random, document, steps, gaps=0.4):
    columns = {}
    for name in document["variables"]:
        values = random.choice(["a", "b"], steps).tolist() if name[0] == "d" else random.normal(size=steps).tolist()
        share = random.choice([0, gaps, 1]) if name not in ("d0", "d1") or not document["constraints"] else 1
        blank = None if name[0] == "d" else math.nan
        columns[name] = [blank if random.random() < share else value for value in values]
    return columns


def paths(document, columns, steps):
    """Yield each path of the discrete variables with its density, and the real ones' means and variances along it."""
    discrete = [name for name, node in document["variables"].items() if "states" in node]
    real = [name for name in document["variables"] if name not in discrete]
    seen = {(t, name): own[t] for name, own in columns.items() for t in range(min(steps, len(own)))}
    seen = {key: value for key, value in seen.items() if value is not None and value == value}
    keys = [(t, name) for t in range(steps) for name in real]
    choices = [["ab".index(seen[t, v])] if (t, v) in seen else [0, 1] for t in range(steps) for v in discrete]
    for flat in map(iter, itertools.product(*choices)):
        path = [{name: next(flat) for name in discrete} for _ in range(steps)]
        weight, links = 1.0, np.eye(len(keys))
        offsets, noises = np.zeros(len(keys)), np.zeros(len(keys))
        for t, now in enumerate(path):
            weight *= all(RULES[rule](now, path[t - 1] if t else None) for rule in document["constraints"])
            for name, usual in document["variables"].items():
                node, row = usual if t else document["start"].get(name, usual), 0
                for parent in node["parents"]:
                    row = 2 * row + path[t - (BEFORE in parent)][parent.removesuffix(BEFORE)]
                if name in discrete:
                    weight *= node["table"][row][now[name]]
                    continue
                at = keys.index((t, name))
                offsets[at], noises[at] = node["intercept"][row], node["variance"][row]
                for parent, own in node["weights"].items():
                    links[at, keys.index((t - (BEFORE in parent), parent.removesuffix(BEFORE)))] -= own[row]
        inverse = np.linalg.inv(links)
        mean, covariance = inverse @ offsets, inverse * noises @ inverse.T
        given = [at for at, key in enumerate(keys) if key in seen]
        block, errors = covariance[np.ix_(given, given)], np.array([seen[keys[at]] for at in given]) - mean[given]
        gain = np.linalg.solve(block, covariance[given]).T
        weight *= math.exp(-0.5 * errors @ np.linalg.solve(block, errors)) / math.sqrt(np.linalg.det(math.tau * block))
        moments = mean + gain @ errors, np.diag(covariance - gain @ covariance[given])
        yield path, weight, dict(zip(keys, zip(*moments, strict=True), strict=True))


def posterior(document, columns, steps):
    """Return ln Z and, by (step, name), a variable's mean and variance, where the state b counts as 1."""
    total, sums = 0.0, defaultdict(lambda: np.zeros(2))
    for path, weight, moments in paths(document, columns, steps):
        total += weight
        states = {(t, name): (state, 0) for t, now in enumerate(path) for name, state in now.items()}
        for key, (mean, variance) in (moments | states).items():
            sums[key] += weight * mean, weight * (variance + mean**2)
    return math.log(total), {key: (one / total, two / total - (one / total) ** 2) for key, (one, two) in sums.items()}


def moments_in(answer, step, name):
    if name in answer.means:
        return answer.means[name][step], answer.variances[name][step]
    share = answer.probabilities[name][step, 1]
    return share, share * (1 - share)
