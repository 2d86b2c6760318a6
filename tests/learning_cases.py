"""Random rows, and scores and graphs by plain enumeration. Nothing here shares code with the learners."""

import math
from collections import Counter
from itertools import combinations, permutations, product

import numpy as np
import oracles
import strategies

from gmtool.model.data import Data


def drawn(network, count, random, gaps=0.0, weighted=False):
    joint = oracles.dense_joint(network)
    worlds = random.choice(joint.size, count, p=joint.ravel() / joint.sum())
    codes = np.array(np.unravel_index(worlds, joint.shape))
    codes[random.random(codes.shape) < gaps] = -1
    return Data(network.variables, codes, random.uniform(0.2, 3, count) if weighted else None)


def random_rows(seed, variables=4, count=120, **options):
    random = np.random.default_rng(seed)
    network = strategies.bayesian_network(random, variables)
    return network, drawn(network, count, random, **options)


def weighted_rows(data):
    return list(zip(map(tuple, data.codes.T.tolist()), data.row_weights.tolist(), strict=True))


def family_score(data, child, parents, score, ess=1.0):
    cells, contexts = Counter(), Counter()
    for row, weight in weighted_rows(data):
        context = tuple(row[parent] for parent in parents)
        cells[context, row[child]] += weight
        contexts[context] += weight
    r, q = len(data.variables[child].states), math.prod(len(data.variables[parent].states) for parent in parents)
    if score in ("bic", "aic"):
        price = math.log(sum(contexts.values())) / 2 if score == "bic" else 1
        return sum(n * math.log(n / contexts[context]) for (context, _), n in cells.items()) - price * q * (r - 1)
    a = 1 if score == "k2" else ess / q / r
    return sum(math.lgamma(n + a) - math.lgamma(a) for n in cells.values()) - sum(
        math.lgamma(n + r * a) - math.lgamma(r * a) for n in contexts.values()
    )


def subsets(items):
    return [subset for size in range(len(items) + 1) for subset in combinations(items, size)]


def best_score(data, score, is_allowed=lambda child, parents: True):
    nodes = range(len(data.variables))
    scores = {
        (child, parents): family_score(data, child, parents, score) if is_allowed(child, parents) else -math.inf
        for child in nodes
        for parents in subsets([node for node in nodes if node != child])
    }
    return max(
        sum(max(scores[child, own] for own in subsets(sorted(order[:at]))) for at, child in enumerate(order))
        for order in permutations(nodes)
    )


def every_dag(count):
    pairs = list(combinations(range(count), 2))
    return {
        frozenset((order[a], order[b]) for (a, b), is_in in zip(pairs, flags, strict=True) if is_in)
        for order in permutations(range(count))
        for flags in product((False, True), repeat=len(pairs))
    }


def agreeing(joint, row):
    """Return the joint with zeros wherever it contradicts the row."""
    kept, index = np.zeros_like(joint), tuple(slice(None) if state < 0 else state for state in row)
    kept[index] = joint[index]
    return kept


def marginal(joint, scope):
    return np.einsum(joint, list(range(joint.ndim)), list(scope))
