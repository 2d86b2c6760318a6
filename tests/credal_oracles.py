"""Random credal networks, and their bounds by trying every combination of vertices."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from gmtool.model.credal_network import CredalNetwork, Extensive, interval_rows, vertex_rows
from gmtool.model.variables import Variable, Variables


class Case(NamedTuple):
    network: CredalNetwork
    tables: list  # for each variable, every extreme table
    evidence: dict
    likelihood: dict

    @property
    def sizes(self):
        return [len(variable.states) for variable in self.network.variables]


def numbered(sizes):
    return Variables(Variable(str(number), tuple(map(str, range(size)))) for number, size in enumerate(sizes))


def distributions(random, count, size, zeros):
    points = random.dirichlet(np.ones(size), count) * (random.random((count, size)) > zeros)
    points[~points.any(axis=1), 0] = 1
    return points / points.sum(axis=1, keepdims=True)


def interval_corners(lower, upper):
    """Fill the states up in every order."""
    corners = set()
    for order in itertools.permutations(range(len(lower))):
        point = lower.copy()
        for state in order:
            point[state] = min(upper[state], point[state] + max(1 - point.sum(), 0))
        corners.add(tuple(point.round(14)))
    return np.array(sorted(corners))


def random_case(seed, *, binary=False, most_parents=2, polytree=False, extensive=True, members=3000, nodes=5):
    random = np.random.default_rng(seed)
    sizes = [2 if binary else random.choice([1, 2, 2, 2, 3, 3, 3, 3]) for _ in range(random.integers(2, nodes + 1))]
    zeros, component = random.choice([0, 0, 0.3]), list(range(len(sizes)))
    parents, locals_, tables = [], [], []
    for child, size in enumerate(sizes):
        family = []
        for parent in random.permutation(child)[:most_parents].tolist():
            if random.random() < 0.8 and not (polytree and component[parent] == component[child]):
                family.append(parent)
                component = [component[child] if own == component[parent] else own for own in component]
        rows, share = math.prod(sizes[parent] for parent in family), members ** (1 / (len(sizes) - child))
        if extensive and random.random() < 0.15:
            tables.append(distributions(random, 2 * rows, size, zeros).reshape(2, rows, size))
            locals_.append(Extensive(tables[-1]))
        else:
            local, corners = _random_rows(random, rows, size, zeros, 3 * share)
            tables.append(np.array(list(itertools.product(*corners))))
            locals_.append(local)
        members /= len(tables[-1])
        parents.append(tuple(family))
    evidence = {str(v): str(random.integers(size)) for v, size in enumerate(sizes) if random.random() < 0.1 + 0.12 * v}
    likelihood = {str(v): random.random(size) * 2 for v, size in enumerate(sizes) if random.random() < 0.1}
    return Case(CredalNetwork(numbered(sizes), parents, locals_), tables, evidence, likelihood)


def _random_rows(random, rows, size, zeros, combinations):
    as_intervals = random.random() < 0.4
    points, corners = [None] * rows, [None] * rows
    for row in random.permutation(rows):
        points[row] = distributions(random, random.integers(2, 5) if combinations >= 4 else 1, size, zeros)
        corners[row] = interval_corners(points[row].min(0), points[row].max(0)) if as_intervals else points[row]
        combinations /= len(corners[row])
    if as_intervals:
        return interval_rows([p.min(0) for p in points], [p.max(0) for p in points], size), corners
    return vertex_rows(points, size), corners


def spread(table, scope, sizes):
    """Give [member, entry] an axis for every variable."""
    shaped = table.reshape(-1, *(sizes[v] for v in scope)).transpose(0, *(1 + np.argsort(scope)))
    return shaped.reshape(-1, *(size if v in scope else 1 for v, size in enumerate(sizes)))


def weighted_joints(case):
    """Return each extreme member's joint distribution, times the evidence."""
    sizes = case.sizes
    joints = np.ones((1, *sizes))
    for child, tables in enumerate(case.tables):
        factor = spread(tables, [*case.network.parents[child], child], sizes)
        joints = (joints[:, None] * factor).reshape(-1, *sizes)
    observed = [(name, np.eye(sizes[int(name)])[int(state)]) for name, state in case.evidence.items()]
    for name, weights in (*observed, *case.likelihood.items()):
        joints = joints * spread(weights, [int(name)], sizes)
    return joints


def expectation_range(joints, function, scope):
    totals = joints.reshape(len(joints), -1).sum(axis=1)
    sums = (joints * spread(np.asarray(function), scope, joints.shape[1:])).reshape(len(joints), -1).sum(axis=1)
    values = sums[totals > 0] / totals[totals > 0]
    return [values.min(), values.max()]


def posterior_ranges(joints):
    """Return [lower, upper] for every state of every variable, in order."""
    sizes = joints.shape[1:]
    return np.array([expectation_range(joints, unit, [v]) for v, size in enumerate(sizes) for unit in np.eye(size)])


def flat(ranges):
    return np.array([ends or [np.nan] * 2 for states in ranges.values() for ends in states.values()])
