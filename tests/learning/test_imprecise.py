"""The imprecise Dirichlet model and the credal classifiers: worked values, and enumeration."""

from itertools import product

import numpy as np
import pytest
from learning_cases import weighted_rows

import gmtool
from gmtool.learning.assessment import accuracy_figures
from gmtool.model.data import Data
from gmtool.model.variables import Variable, Variables


def rows_over(sizes, codes):
    return Data(Variables(Variable(name, tuple("012"[:size])) for name, size in sizes.items()), np.array(codes))


def test_the_imprecise_dirichlet_model_on_counts_of_three_one_and_none():
    (table,) = gmtool.learn(rows_over({"x": 3}, [[0, 0, 0, 1]]), imprecise=2).network.tables
    assert table.lower == pytest.approx([1 / 2, 1 / 6, 0])
    assert table.upper == pytest.approx([5 / 6, 1 / 2, 1 / 3])


@pytest.mark.parametrize(("strength", "labels"), [(1, ["0"]), (1.99, ["0"]), (2, ["0", "1"]), (3, ["0", "1"])])
def test_the_naive_credal_classifier_ties_at_a_strength_of_two(strength, labels):
    sizes = dict.fromkeys("cfg", 2)
    data = rows_over(sizes, [[0] * 6 + [1] * 4, [0, 0, 0, 0, 1, 1, 0, 1, 1, 1], [0, 0, 0, 1, 1, 1, 0, 0, 1, 1]])
    network = gmtool.learn(data, method="naive-bayes", target="c", imprecise=strength).network
    assert gmtool.predict(network, rows_over(sizes, [[-1], [0], [0]]), "c", joint_prior=True).labels == [labels]


@pytest.mark.parametrize("seed", range(8))
def test_bounds_are_the_extremes_over_every_way_of_filling_the_gaps(seed):
    random = np.random.default_rng(seed)
    codes = random.integers([[2], [2], [3]], size=(3, 12))
    gaps = np.unravel_index(random.choice(36, 7, replace=False), codes.shape)
    codes[gaps] = -1
    table = gmtool.learn(
        rows_over({"a": 2, "b": 2, "c": 3}, codes), graph="a -> c; b -> c", imprecise=1
    ).network.tables[2]
    lower, upper = np.ones((2, 2, 3)), np.zeros((2, 2, 3))
    for filling in product(*(range(3 if variable == 2 else 2) for variable in gaps[0])):
        codes[gaps], counts = filling, np.zeros((2, 2, 3))
        np.add.at(counts, tuple(codes), 1)
        totals = counts.sum(axis=-1, keepdims=True) + 1
        lower, upper = np.minimum(lower, counts / totals), np.maximum(upper, (counts + 1) / totals)
    assert table.lower == pytest.approx(lower.ravel())
    assert table.upper == pytest.approx(upper.ravel())


@pytest.mark.parametrize("name", ["a", "z"])  # the class is the first parent, or the last
@pytest.mark.parametrize("seed", range(4))
def test_a_class_goes_only_if_another_beats_it_at_every_vertex(seed, name):
    random, sizes = np.random.default_rng(seed), {name: 2, "f": 2, "g": 2, "h": 2}
    codes = np.cumsum(random.random((4, 40)) < [[0.5], [0.25], [0.3], [0.2]], axis=0) % 2
    graph = f"{name} -> f; {name} -> g; {name} -> h; f -> g; g -> h"
    network = gmtool.learn(rows_over(sizes, codes), graph=graph, imprecise=2).network
    joints = np.ones((1, 2, 2, 2, 2))
    for child, (parents, table) in enumerate(zip(network.parents, network.tables, strict=True)):
        firsts = np.array(list(product(*zip(table.lower[::2], table.upper[::2], strict=True))))
        vertices = np.stack([firsts, 1 - firsts], axis=-1).reshape(-1, *[2] * (len(parents) + 1))
        joints = np.einsum(joints, [4, 0, 1, 2, 3], vertices, [5, *parents, child], [4, 5, 0, 1, 2, 3])
        joints = joints.reshape(-1, 2, 2, 2, 2)
    queries = rows_over(sizes, np.array(list(product([-1], *[(-1, 0, 1)] * 3))).T)
    expected = []
    for row, _ in weighted_rows(queries):
        weights = joints[(slice(None), *(slice(None) if state < 0 else state for state in row))]
        lead = np.diff(weights.reshape(len(joints), 2, -1).sum(axis=2))
        expected.append([bool(lead.min() <= 1e-12), bool(lead.max() >= -1e-12)])
    assert gmtool.predict(network, queries, name).chosen.tolist() == expected


def test_the_figures_of_a_set_classifier():
    chosen = np.array([[1, 0, 0], [0, 1, 0], [1, 1, 0], [0, 1, 1], [1, 1, 1]], bool)
    figures = accuracy_figures(np.array([0, 0, 0, 0, -1]), chosen, np.ones(5), tuple("abc"), of_sets=True)
    assert figures.pop("confusion")["a"] == {"a": 1, "b": 1, "c": 0}
    halves = dict.fromkeys(["determinacy", "single_accuracy", "set_accuracy"], 0.5)
    assert figures == pytest.approx(halves | {"set_size": 2, "u65": 1.65 / 4, "u80": 1.8 / 4})


@pytest.mark.parametrize(("epsilon", "labels"), [(0.19, ["0"]), (0.21, ["0", "1"])])
def test_contamination_makes_a_label_doubtful_where_the_worst_member_ties(epsilon, labels):
    # With P(c = 0) = 5/8 and nothing observed, the worst member ties at (1 - e) 5/8 = 1/2.
    sizes = dict.fromkeys("cf", 2)
    data = rows_over(sizes, [[0] * 5 + [1] * 3, [0, 1] * 4])
    network = gmtool.learn(data, method="naive-bayes", target="c", prior=0).network
    assert gmtool.predict(network, rows_over(sizes, [[-1], [-1]]), "c", epsilon=epsilon).labels == [labels]
