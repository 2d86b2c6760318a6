"""Answers that are known in closed form, and networks at the edges of size and range."""

import itertools

import numpy as np
import pytest
from credal_oracles import flat, numbered, spread
from scipy.optimize import linprog

import gmtool
from gmtool.credal import circuit
from gmtool.model.credal_network import CredalNetwork, Extensive, Neighbourhood, Shape

ROOT, LINK = [[0.4, 0.5]], [[0.7, 0.8], [0.2, 0.3]]


def binary(parents, intervals):
    """Each row is given by the interval of its first state."""
    ends = [np.array(rows, float) for rows in intervals]
    lower, upper = ([np.c_[rows[:, side], 1 - rows[:, 1 - side]] for rows in ends] for side in (0, 1))
    return CredalNetwork.from_intervals(numbered([2] * len(parents)), parents, lower, upper)


def first_state(network, query, **options):
    answer = gmtool.credal_bounds(network, query=query, **options)
    assert answer.guarantee == "exact"
    return pytest.approx(answer.bounds[query]["0"], abs=1e-9)


@pytest.mark.parametrize("method", ["auto", "2u", "elimination", "ccm", "branch-and-bound"])
def test_one_arc(method):
    network = binary([(), (0,)], [ROOT, LINK])
    assert first_state(network, "1", method=method) == [0.4, 0.55]
    assert first_state(network, "0", evidence={1: 0}, method=method) == [14 / 23, 4 / 5]
    tied = Extensive(np.array([[[0.7, 0.3], [0.2, 0.8]], [[0.8, 0.2], [0.3, 0.7]]]))
    extensive = CredalNetwork(network.variables, network.parents, [network.tables[0], tied])
    assert first_state(extensive, "0", evidence={1: 0}, method=method) == [16 / 25, 7 / 9]


def test_strong_independence_against_epistemic_irrelevance():
    chain = binary([(), (0,), (1,)], [ROOT, LINK, LINK])
    assert first_state(chain, "0", evidence={2: 0}) == [58 / 121, 17 / 25]
    assert first_state(chain, "0", evidence={2: 0}, independence="epistemic") == [22 / 49, 7 / 10]
    apart, equal = binary([(), ()], [ROOT, ROOT]), {("0", "1"): np.eye(2)}
    assert gmtool.credal_bounds(apart, expect=equal).expectation["bounds"] == pytest.approx([0.5, 0.52])
    epistemic = gmtool.credal_bounds(apart, expect=equal, independence="epistemic")
    assert epistemic.expectation["bounds"] == pytest.approx([5 / 11, 5 / 9])
    one_way = gmtool.credal_bounds(binary([(), (0,)], [ROOT, 2 * ROOT]), expect=equal, independence="epistemic")
    assert one_way.expectation["bounds"] == pytest.approx([0.45, 0.56])


@pytest.mark.parametrize("method", ["auto", "elimination", "ccm", "branch-and-bound"])
def test_evidence_of_lower_probability_zero_uses_regular_extension(method):
    network = binary([(), (0,)], [[[0.5, 0.5]], [[0, 0.4], [0, 0]]])
    assert first_state(network, "0", evidence={1: 0}, method=method) == [1, 1]
    assert gmtool.credal_bounds(network, evidence={1: 0}, method=method).evidence_lower_probability == "zero"
    with pytest.raises(gmtool.ImpossibleEvidence, match=r"upper probability zero: the row \(1\) of '1'"):
        gmtool.credal_bounds(network, evidence={0: 1, 1: 0}, method=method)


def test_an_event_joins_alternatives_and_an_intervention_cuts_parents():
    network = binary([(), (0,)], [ROOT, LINK])
    assert gmtool.credal_bounds(network, event=["0=0", "1=0"]).event_probability["bounds"] == pytest.approx([0.28, 0.4])
    either = gmtool.credal_bounds(network, event={"0": [0, 1], "1": 0})
    assert either.event_probability["bounds"] == pytest.approx([0.4, 0.55])
    assert first_state(network, "0", do={1: 0}) == [0.4, 0.5]


@pytest.mark.compiled
def test_2u_answers_every_variable_of_a_long_chain():
    chain = binary([(), *((v,) for v in range(2999))], [ROOT, *[LINK] * 2999])
    answer = gmtool.credal_bounds(chain)
    assert answer.method == "2u" and answer.bounds["2999"]["0"] == pytest.approx([0.4, 0.6])


@pytest.mark.compiled
@pytest.mark.parametrize("classes", [2, 3])
def test_thousands_of_observations_do_not_underflow(classes):
    """Half of the features favour the first class by 900 to 1, and the other half cancel that."""
    favouring = np.array([[0.9, 0.1], *[[0.001, 0.999]] * (classes - 1)])
    tables = [favouring] * 300 + [np.array([[0.001, 0.999], *[[0.9, 0.1]] * (classes - 1)])] * 300
    lower, upper = np.full(classes, 0.2), np.full(classes, 0.6)
    variables, parents = numbered([classes, *[2] * 600]), [(), *[(0,)] * 600]
    network = CredalNetwork.from_intervals(variables, parents, [lower, *tables], [upper, *tables])
    evidence = dict.fromkeys(range(1, 601), 0)
    assert first_state(network, "0", evidence=evidence) == [0.4 if classes == 2 else 0.2, 0.6]


def test_intervals_with_too_many_vertices_to_list():
    lower, upper = np.full(30, 0.02), np.full(30, 0.05)
    network = CredalNetwork.from_intervals(numbered([30]), [()], [lower], [upper])
    answer = gmtool.credal_bounds(network, event={"0": list(range(15))})
    assert answer.guarantee == "exact" and answer.event_probability["bounds"] == pytest.approx([0.3, 0.7])


@pytest.mark.compiled
def test_a_search_that_time_cuts_short_gives_nested_bounds():
    random, size = np.random.default_rng(0), 14
    parents = [tuple(range(max(0, v - 2), v)) for v in range(size)]
    lower = [0.7 * random.dirichlet(np.ones(3), 3 ** len(family)) for family in parents]
    network = CredalNetwork.from_intervals(numbered([3] * size), parents, lower, [table + 0.3 for table in lower])
    answer = gmtool.credal_bounds(network, query="0", evidence={size - 1: 0}, time_limit=1)
    central = list(gmtool.infer(network.skeleton, query="0", evidence={size - 1: 0}).marginals["0"].values())
    outer, inner = flat(answer.bounds), flat(answer.attained)
    assert answer.guarantee == "bounds" and answer.gap > 0
    assert (outer[:, 0] <= central).all() and (central <= outer[:, 1]).all()
    assert not ((outer - inner) * [-1, 1] < 0).any()


def test_a_network_too_wide_to_search_still_gets_both_bounds(monkeypatch):
    asked = {"epsilon": 0.05, "query": "heatwave", "evidence": ["leaves=wilted", "alarm=on"]}
    truth = flat(gmtool.credal_bounds("sample_models/greenhouse.bif", **asked).bounds)
    monkeypatch.setattr(circuit, "_MOST_AXES", 0)
    answer = gmtool.credal_bounds("sample_models/greenhouse.bif", **asked)
    assert answer.guarantee == "bounds" and 0 < answer.gap < 0.1
    assert ((flat(answer.bounds) - truth) * [-1, 1]).min() > 0
    assert flat(answer.attained) == pytest.approx(truth, abs=1e-3)


def neighbourhood_maximum(joint, shape, radius, gains, given):
    """Maximise a ratio over the whole joint q, with unknowns y = t·q, then t, then slack for each state."""
    n, p = len(joint), joint[:, None]
    one, zero, ones = np.eye(n), np.zeros((n, n)), np.ones(n)
    equalities = [np.r_[given, 0, 0 * ones], np.r_[ones, -1, 0 * ones]]
    if shape is Shape.CONTAMINATED:
        rows = np.c_[-one, (1 - radius) * p, zero]
    elif shape is Shape.DENSITY_BOUNDED:
        rows = np.r_[np.c_[-one, p / radius, zero], np.c_[one, -p * radius, zero]]
    elif shape is Shape.TOTAL_VARIATION:
        rows = np.r_[np.c_[one, -p, -one], [np.r_[0 * ones, -radius, ones]]]
    else:
        pairs = itertools.permutations(range(n), 2)
        rows = [np.r_[joint[j] * one[i] - radius * joint[i] * one[j], 0, 0 * ones] for i, j in pairs]
    return -linprog(-np.r_[gains * given, 0, 0 * ones], rows, np.zeros(len(rows)), equalities, [1, 0]).fun


@pytest.mark.parametrize(("shape", "radius"), list(zip(Shape, (0.1, 1.5, 1.3, 0.05), strict=True)))
@pytest.mark.parametrize("evidence", [{}, {"2": 0}, {"1": 1, "2": 0}])
def test_a_neighbourhood_of_the_joint_agrees_with_a_linear_program(shape, radius, evidence):
    random, sizes, parents = np.random.default_rng(1), [3, 2, 2], [(), (0,), (1,)]
    tables = [random.dirichlet(np.ones(size), rows) for size, rows in zip(sizes, (1, 3, 2), strict=True)]
    precise = CredalNetwork.from_intervals(numbered(sizes), parents, tables, tables)
    network = CredalNetwork(precise.variables, parents, precise.tables, "", Neighbourhood(shape, radius))
    joint, given = np.einsum("ia,ab,bc->abc", *tables).ravel(), np.ones(sizes)
    for name, state in evidence.items():
        given = given * spread(np.eye(2)[state], [int(name)], sizes)[0]
    answer = gmtool.credal_bounds(network, query="0", evidence=evidence, of_evidence=True)

    def ends(function, given):
        return [sign * neighbourhood_maximum(joint, shape, radius, sign * function, given) for sign in (-1, 1)]

    wanted = [ends(unit.repeat(4), given.ravel()) for unit in np.eye(3)]
    assert flat(answer.bounds) == pytest.approx(np.array(wanted), abs=1e-7)
    assert answer.evidence_probability["bounds"] == pytest.approx(ends(given.ravel(), np.ones(12)), abs=1e-7)
