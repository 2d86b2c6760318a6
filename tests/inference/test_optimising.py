"""The anytime methods for the best assignment, against enumeration at every step of their streams."""

import math

import numpy as np
import oracles
import pytest
import strategies
from hypothesis import given, settings, strategies as st

import gmtool
from gmtool.inference.methods import METHODS
from gmtool.inference.problem import Problem, Task, Tuning
from gmtool.inference.simplify import simplify
from gmtool.stream.budget import Budget
from gmtool.stream.job import Job


def stream(network, method, query=None, iterations=12):
    """Return every answer, and the logarithm of the true value of every assignment of the query."""
    factors = simplify(network.factors, {}).factors
    everything = tuple(range(len(factors.sizes)))
    problem = Problem(
        factors, Task.MMAP if query else Task.MPE, query or everything, tuning=Tuning(iterations=iterations)
    )
    joint = np.ones(factors.sizes)
    for scope, table in factors:
        joint = np.einsum(joint, everything, table, scope, everything)
    with np.errstate(divide="ignore"), Job(Budget(threads=1)) as job:
        truth = np.log(joint.sum(axis=tuple(set(everything) - set(problem.query)), keepdims=True))
        return list(METHODS[method].solutions(problem, job)), truth


def assert_sound(solutions, truth):
    for solution in solutions:
        ((value, assignment),) = solution.explanations
        assert value == pytest.approx(truth[tuple(assignment)]) and value > -math.inf
        assert solution.log_upper >= truth.max() - 1e-9
        assert solution.guarantee != "exact" or value == pytest.approx(truth.max())


def frustrated(seed, zeros, count=9):
    """Dense, with factors over up to three variables, and with a solution."""
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 4, count)
    planted, tables = random.integers(0, sizes), []
    for _ in range(3 * count):
        scope = random.choice(count, random.choice([1, 2, 2, 2, 3]), replace=False)
        table = np.exp(random.normal(0, 1, sizes[scope]).round(seed % 2 * 9)) * (random.random(sizes[scope]) >= zeros)
        table[tuple(planted[scope])] += table[tuple(planted[scope])] == 0
        tables.append((list(map(str, scope)), table))
    return gmtool.Network.from_tables("markov-network", {str(v): range(s) for v, s in enumerate(sizes)}, tables)


@pytest.mark.parametrize("method", ["dual", "mini-buckets", "aobb", "lns", "anneal", "climb"])
@settings(max_examples=settings().max_examples // 3)
@given(seed=strategies.seeds, zeros=st.sampled_from([0, 0.1]))
def test_values_are_true_bounds_hold_and_exact_means_optimal(monkeypatch, method, seed, zeros):
    monkeypatch.setattr("gmtool.inference.optimising.branching._FIRST_ENTRIES", 64)
    solutions, truth = stream(frustrated(seed, zeros), method)
    assert solutions
    assert_sound(solutions, truth)


@given(seed=strategies.seeds, zeros=st.sampled_from([0, 0.1]), entries=st.sampled_from([30, 200, 600]))
def test_branch_and_bound_proves_the_optimum_under_loose_bounds(monkeypatch, seed, zeros, entries):
    monkeypatch.setattr("gmtool.inference.optimising.branching._FIRST_ENTRIES", entries)
    monkeypatch.setattr("gmtool.inference.optimising.branching._GROWTH", 1.001)
    solutions, truth = stream(frustrated(seed, zeros), "aobb", iterations=14)
    assert_sound(solutions, truth)
    assert solutions[-1].guarantee == "exact"


@settings(max_examples=settings().max_examples // 3)
@given(
    seed=strategies.seeds,
    zeros=st.sampled_from([0, 0.1]),
    summed_first=st.sampled_from([0, 7, 14]),
    asked=st.integers(1, 7),
)
def test_marginal_map_climbs_on_the_true_value(monkeypatch, seed, zeros, summed_first, asked):
    def too_costly(*_):
        raise gmtool.NoAnswer("no")

    monkeypatch.setattr("gmtool.inference.optimising.marginal_map._SUMMED_FIRST", summed_first)
    if summed_first < 14 and not zeros:
        monkeypatch.setattr("gmtool.inference.optimising.marginal_map.solve_exactly", too_costly)
    solutions, truth = stream(frustrated(seed, zeros), "climb", tuple(range(asked)), iterations=25)
    monkeypatch.undo()
    assert_sound(solutions, truth)
    assert solutions[-1].explanations[0].log_value == pytest.approx(truth.max())


def test_a_sum_that_does_not_fit_is_called_an_estimate(monkeypatch):
    def too_costly(*_):
        raise gmtool.NoAnswer("no")

    for name in ("log_partition", "solve_exactly"):
        monkeypatch.setattr(f"gmtool.inference.optimising.marginal_map.{name}", too_costly)
    monkeypatch.setattr("gmtool.inference.optimising.marginal_map._SUMMED_FIRST", 0)
    answer = gmtool.infer(frustrated(0, 0), "mmap", query=["0", "1"], method="climb", iterations=5)
    assert (answer.guarantee, answer.details) == ("estimate", {"exact_sum": False})


def potts(seed, size):
    random, cells = np.random.default_rng(seed), [(row, column) for row in range(3) for column in range(3)]
    tables = [([str(cell)], np.exp(random.normal(0, 1, size))) for cell in cells]
    pairs = [(a, b) for a in cells for b in cells if a < b and abs(a[0] - b[0]) + abs(a[1] - b[1]) <= 2]
    tables += [([str(a), str(b)], np.exp(random.random() * 0.6 * np.eye(size))) for a, b in pairs]
    return gmtool.Network.from_tables("markov-network", {str(cell): range(size) for cell in cells}, tables)


@settings(max_examples=20)
@given(strategies.seeds)
def test_a_cut_solves_an_attractive_binary_model(seed):
    solutions, truth = stream(potts(seed, 2), "cuts")
    assert_sound(solutions, truth)
    assert solutions[-1].guarantee == "exact"


@settings(max_examples=10)
@given(strategies.seeds)
def test_no_expansion_improves_on_the_last_answer(seed):
    solutions, truth = stream(potts(seed, 3), "cuts", iterations=100)
    assert_sound(solutions, truth)
    value, assignment = solutions[-1].explanations[0]
    assert all(truth[np.ix_(*([state, label] for state in assignment))].max() <= value + 1e-8 for label in range(3))


def test_cuts_refuse_a_model_that_is_not_attractive():
    with pytest.raises(gmtool.InputError, match="attractive"):
        gmtool.infer(frustrated(0, 0), "mpe", method="cuts")


def test_a_model_with_no_solution_is_found_out():
    different = [([a, b], 1 - np.eye(3)) for a in "abcd" for b in "abcd" if a < b]
    network = gmtool.Network.from_tables("factor-graph", dict.fromkeys("abcd", range(3)), different)
    with pytest.raises(gmtool.ImpossibleEvidence):
        gmtool.infer(network, "mpe", method="anneal")


@pytest.mark.compiled
@pytest.mark.parametrize("threads", [1, 2])
def test_auto_proves_the_optimum_of_a_wide_grid(threads):
    network = strategies.grid(24, 24)
    answer = gmtool.infer(network, "mpe", threads=threads, time_limit=60)
    assert (answer.method, answer.guarantee) == ("portfolio", "exact")
    assert answer.log10_value == pytest.approx(gmtool.infer(network, "pr", evidence=answer.assignment).log10_z)


@given(strategies.cases())
def test_any_small_model_gets_its_optimum_or_a_refusal(case):
    best = max(oracles.worlds(*case).values())
    try:
        answer = gmtool.infer(case[0], "mpe", evidence=case[1], method="aobb", iterations=20)
        assert answer.log10_value == pytest.approx(oracles.log10(best), abs=1e-6)
    except gmtool.ImpossibleEvidence:
        assert not best
