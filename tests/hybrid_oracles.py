"""Random hybrid networks as JSON, and their answers from the dense joint of each discrete assignment."""

import json
import math
from itertools import product
from statistics import NormalDist

import numpy as np

import gmtool


def document(variables, **more):
    return json.dumps({"gmtool": 1, "kind": "hybrid-network", "variables": variables, **more})


def model(file, variables, **more):
    return gmtool.read(file("model.json", document(variables, **more)))


def random_variables(random, discrete=3, real=5):
    variables = {}
    for kind, number in [*(("d", n) for n in range(discrete)), *(("x", n) for n in range(real))]:
        parents = [name for name in variables if random.random() < 0.4]
        switches = [name for name in parents if name[0] == "d"]
        rows = math.prod(len(variables[name]["states"]) for name in switches)
        if kind == "d":
            states = list("abc"[: random.integers(2, 4)])
            own = {"states": states, "table": random.dirichlet(np.ones(len(states)), rows).tolist()}
        else:
            weights = {name: random.normal(size=rows).tolist() for name in parents if name[0] == "x"}
            own = {"intercept": random.normal(0, 2, rows).tolist(), "weights": weights}
            own["variance"] = random.uniform(0.3, 2, rows).tolist()
        variables[f"{kind}{number}"] = own | {"parents": switches}
    return dict(sorted(variables.items(), key=lambda _: random.random()))


class Dense:
    """The posterior, as a list of (weight, states, mean, covariance)."""

    def __init__(self, variables, evidence, allows=lambda states: True):
        discrete = [name for name in variables if "states" in variables[name]]
        self.reals = [name for name in variables if name not in discrete]
        seen = [at for at, name in enumerate(self.reals) if name in evidence]
        values, parts = np.array([evidence[self.reals[at]] for at in seen]), []
        for combination in product(*(variables[name]["states"] for name in discrete)):
            states = dict(zip(discrete, combination, strict=True))
            if allows(states) and all(evidence.get(name, state) == state for name, state in states.items()):
                weight, mean, covariance = self._joint(variables, states)
                inner, step = covariance[np.ix_(seen, seen)], values - mean[seen]
                gain = covariance[:, seen] @ np.linalg.inv(inner)
                weight *= math.exp(-step @ np.linalg.solve(inner, step) / 2) / np.linalg.det(2 * np.pi * inner) ** 0.5
                parts.append((weight, states, mean + gain @ step, covariance - gain @ covariance[seen]))
        self.z = sum(part[0] for part in parts)
        self.parts = [(weight / self.z, *rest) for weight, *rest in parts]
        self.mean = sum(weight * mean for weight, _, mean, _ in self.parts)
        self.covariance = sum(w * (c + np.outer(m - self.mean, m - self.mean)) for w, _, m, c in self.parts)
        self.means = dict(zip(self.reals, np.atleast_1d(self.mean), strict=False))
        self.variances = dict(zip(self.reals, np.diag(np.atleast_2d(self.covariance)), strict=False))

    def _joint(self, variables, states):
        weight, size = 1.0, len(self.reals)
        slopes, offsets, noise = np.zeros((size, size)), np.zeros(size), np.zeros(size)
        for name, node in variables.items():
            row = 0
            for parent in node.get("parents", ()):
                row = row * len(variables[parent]["states"]) + variables[parent]["states"].index(states[parent])
            if name in states:
                weight *= node["table"][row][node["states"].index(states[name])]
                continue
            at = self.reals.index(name)
            offsets[at], noise[at] = node["intercept"][row], node["variance"][row]
            for parent, own in node.get("weights", {}).items():
                slopes[at, self.reals.index(parent)] = own[row]
        spread = np.linalg.inv(np.eye(size) - slopes)
        return weight, spread @ offsets, spread @ np.diag(noise) @ spread.T

    def share(self, name, state):
        return sum(weight for weight, states, _, _ in self.parts if states[name] == state)

    def below(self, name, value):
        at = self.reals.index(name)
        return sum(w * NormalDist(m[at], math.sqrt(c[at, at])).cdf(value) for w, _, m, c in self.parts)


def random_evidence(random, variables, share=0.35):
    return {
        name: str(random.choice(node["states"])) if "states" in node else float(random.normal(0, 2))
        for name, node in variables.items()
        if random.random() < share
    }


def switching_chain(steps, random):
    """A level that drifts in one of two regimes, with its readings."""
    variables, level, evidence = {}, 0.0, {}
    for step in range(steps):
        before = {"parents": [f"s{step - 1}"], "table": [[0.9, 0.1], [0.2, 0.8]]} if step else {"table": [[0.5, 0.5]]}
        variables[f"s{step}"] = {"states": ["a", "b"], **before}
        weights = {f"x{step - 1}": [0.9, 0.9]} if step else {}
        variables[f"x{step}"] = {"parents": [f"s{step}"], "intercept": [0, 2], "weights": weights, "variance": [0.3, 1]}
        variables[f"y{step}"] = {"intercept": [0], "weights": {f"x{step}": [1]}, "variance": [0.5]}
        level = 0.9 * level + 2 * (step % 7 > 3) + random.normal(0, 0.7)
        evidence[f"y{step}"] = level + random.normal(0, 0.7)
    return variables, evidence
