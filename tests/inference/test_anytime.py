"""The approximate methods: what each claims holds at every step of its stream, and each tends to the truth."""

import math

import numpy as np
import oracles
import pytest
import strategies
from hypothesis import given, settings, strategies as st

import gmtool
from gmtool.inference.methods import METHODS
from gmtool.inference.planning.planner import TooCostly
from gmtool.inference.problem import Problem, Task, Tuning
from gmtool.inference.sampling.confidence import markov_lower_bound
from gmtool.inference.simplify import simplify
from gmtool.stream.budget import Budget
from gmtool.stream.job import Job

ANYTIME = [name for name, method in METHODS.items() if method.is_anytime and Task.MAR in method.tasks]


def stream(network, method, task=Task.PR, seed=0, **tuning):
    """Return every answer of a method, on the factors as they are after simplifying."""
    factors = simplify(network.factors, {}).factors
    problem = Problem(factors, task, tuple(range(len(factors.sizes))), tuning=Tuning(**tuning))
    with Job(Budget(seed=seed)) as job:
        return list(METHODS[method].solutions(problem, job))


def too_costly(*_, **__):
    raise TooCostly("no")


def true_log_z(network):
    return oracles.log10(sum(oracles.worlds(network).values())) * math.log(10)


def tangle(seed, zeros=0.0, count=7):
    """A dense pairwise model that has a solution."""
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 4, count)
    planted, tables = random.integers(0, sizes), []
    for a in range(count):
        for b in (b for b in range(a) if random.random() < 0.7):
            table = np.exp(random.normal(0, 0.5, (sizes[a], sizes[b]))) * (random.random((sizes[a], sizes[b])) >= zeros)
            table[planted[a], planted[b]] = 1
            tables.append(([str(a), str(b)], table))
    return gmtool.Network.from_tables("markov-network", {str(v): range(s) for v, s in enumerate(sizes)}, tables)


@pytest.mark.parametrize("method", ANYTIME)
@settings(max_examples=settings().max_examples // 3)
@given(case=strategies.cases(), ibound=st.integers(1, 3))
def test_every_method_gives_distributions_or_a_clean_refusal(method, case, ibound):
    network, evidence = case
    possible = any(oracles.worlds(network, evidence).values())
    try:
        answer = gmtool.infer(network, evidence=evidence, method=method, ibound=ibound, samples=40, iterations=2)
    except gmtool.ImpossibleEvidence:
        assert not possible
    except gmtool.NoAnswer as error:
        assert "zero" in str(error) and not (possible and method.startswith("samplesearch"))
    except gmtool.InputError as error:
        assert "needs a Bayesian network" in str(error)
    else:
        assert all(sum(states.values()) == pytest.approx(1) for states in answer.marginals.values())
        assert answer.log10_z is None or math.isfinite(answer.log10_z)


@pytest.mark.parametrize("method", ["wmb", "search"])
@given(seed=strategies.seeds, zeros=st.sampled_from([0, 0.2]), extreme=st.booleans(), ibound=st.integers(1, 4))
def test_certain_bounds_always_hold(method, seed, zeros, extreme, ibound):
    network = (
        strategies.markov_network(np.random.default_rng(seed), 6, zeros, True) if extreme else tangle(seed, zeros, 6)
    )
    if (truth := true_log_z(network)) > -math.inf:
        for solution in stream(network, method, ibound=ibound, samples=5, iterations=3):
            assert solution.log_lower - 1e-9 <= truth <= solution.log_upper + 1e-9


@given(strategies.seeds, st.sampled_from([None, 0.3]))
def test_belief_propagation_is_exact_on_a_tree_whatever_its_entries(seed, damping):
    random = np.random.default_rng(seed)
    scopes = [(str(child), str(random.integers(child))) for child in range(1, 7)]
    tables = [(scope, random.random((2, 2)) * 10.0 ** random.choice([0, 0, -200], (2, 2))) for scope in scopes]
    tree = gmtool.Network.from_tables("markov-network", {str(v): (0, 1) for v in range(7)}, tables)
    answer = gmtool.infer(tree, method="bp", damping=damping)
    assert answer.details["converged"] and answer.guarantee == "estimate"
    assert answer.log10_z * math.log(10) == pytest.approx(true_log_z(tree), abs=1e-4)
    for name, states in oracles.posteriors(tree).items():
        assert answer.marginals[name] == pytest.approx(states, abs=1e-5)


@pytest.mark.parametrize("method", ["ijgp", "wmb", "is-wmb", "is-ijgp", "samplesearch", "search"])
@settings(max_examples=10)
@given(seed=strategies.seeds)
def test_z_is_exact_when_no_bucket_is_split(method, seed):
    network = tangle(seed, 0.1, 5)
    assert stream(network, method, ibound=20, samples=8)[-1].log_z == pytest.approx(true_log_z(network), abs=1e-5)


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("method", "options"),
    [
        *((name, {}) for name in ANYTIME if name not in ("bp", "ijgp", "wmb")),
        ("is-wmb", {"mean": "plain"}),
        ("is-wmb", {"cutset": 2}),
        ("is-ijgp", {"cutset": 0}),
    ],
)
def test_a_sampler_tends_to_the_truth(method, options):
    network, evidence = gmtool.read("sample_models/greenhouse.bif"), {"leaves": "wilted"}
    constraint = "not (vents=stuck and soil=moist and heatwave)"
    truth = gmtool.infer(network, evidence=evidence, constraint=constraint)
    options = {"cutset": 2, "samples": 12_000} if method == "gibbs" else {"samples": 60_000} | options
    answer = gmtool.infer(network, evidence=evidence, constraint=constraint, method=method, ibound=2, **options)
    for name, states in truth.marginals.items():
        assert answer.marginals[name] == pytest.approx(states, abs=0.025)
    assert method == "gibbs" or answer.log10_z == pytest.approx(truth.log10_z, abs=0.015)


def ratios(network, method, runs, **tuning):
    """Return many independent estimates of Z, over the truth. A run in which every sample died estimates zero."""
    truth = math.log(oracles.dense_joint(network).sum())
    answers = [stream(network, method, seed=seed, ibound=2, iterations=1, **tuning) for seed in range(runs)]
    return np.array([math.exp(own[-1].log_z - truth) if own else 0.0 for own in answers])


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("method", "tuning"),
    [("is-wmb", {"mean": "plain"}), ("is-wmb", {}), ("is-ijgp", {"cutset": 2}), ("samplesearch", {}), ("search", {})],
)
def test_an_unbiased_estimator_is_unbiased_with_very_few_samples(method, tuning):
    estimates = ratios(tangle(5, zeros=0.15), method, 250, samples=4, **tuning)
    error = estimates.std() / math.sqrt(len(estimates))
    assert abs(estimates.mean() - 1) < 3.5 * error < 0.3


@pytest.mark.compiled
def test_the_and_or_mean_varies_less_than_the_plain_one():
    network = strategies.grid(3, 6, coupling=2)
    and_or, plain = (ratios(network, "is-wmb", 40, samples=50, mean=mean).var() for mean in ("and-or", "plain"))
    assert and_or < plain


@pytest.mark.filterwarnings("ignore:these rows are weighted")
@settings(max_examples=15)
@given(strategies.seeds)
def test_samplesearch_never_gives_weight_zero(seed):
    network = tangle(seed, zeros=0.35)
    data = gmtool.sample(network, 30, method="samplesearch", ibound=1).data
    for method in ("samplesearch", "samplesearch-traces"):
        assert stream(network, method, seed=seed, ibound=1, samples=1)[0].log_z > -math.inf
    assert (oracles.dense_joint(network)[tuple(data.codes)] > 0).all()


@pytest.mark.compiled
def test_confidence_bounds_hold_at_their_stated_rate():
    network = tangle(1)
    joint = oracles.dense_joint(network)
    truth, share = math.log10(joint.sum()), joint[0].sum() / joint.sum()
    options = {"ibound": 2, "iterations": 1, "samples": 300, "confidence": 0.8}
    answers = [gmtool.infer(network, method="is-wmb", seed=seed, **options) for seed in range(60)]
    assert {answer.guarantee for answer in answers} == {"confidence"}
    assert np.mean([answer.log10_lower <= truth <= answer.log10_upper for answer in answers]) >= 0.8
    assert np.mean([low <= share <= high for low, high in (a.marginal_bounds["0"]["0"] for a in answers)]) >= 0.8
    assert np.median([answer.log10_upper - answer.log10_lower for answer in answers]) < 1


def test_the_markov_bound_holds_at_its_stated_rate_for_wild_weights():
    estimates = np.random.default_rng(0).normal(-2, 2, (400, 5))  # the logarithms of weights whose mean is one
    bounds = np.array([markov_lower_bound(logs, 0.1) for logs in estimates])
    assert np.mean(bounds > 0) <= 0.1 and np.median(bounds) > -4


@pytest.mark.compiled
def test_gibbs_refuses_chains_that_zeros_have_trapped():
    tables = [([str(a), str(b)], np.eye(2) * [1, 1.1]) for a in range(12) for b in range(a)]
    all_equal = gmtool.Network.from_tables("markov-network", {str(v): (0, 1) for v in range(12)}, tables)
    with pytest.raises(gmtool.NoAnswer, match="zeros keep the Gibbs chains from mixing"):
        gmtool.infer(all_equal, method="gibbs", cutset=3, iterations=10)
    with pytest.raises(gmtool.NoAnswer, match="zeros keep"):
        gmtool.sample(all_equal, method="gibbs", cutset=3, iterations=6)


@pytest.mark.parametrize("method", ["is-wmb", "search", "gibbs"])
def test_the_same_seed_and_work_give_the_same_answer(method):
    options = {"method": method, "ibound": 2, "cutset": 2, "samples": 6, "chains": 3}
    one, again, other = (gmtool.infer(tangle(0), seed=seed, **options).marginals for seed in (1, 1, 2))
    assert one == again != other


@pytest.mark.compiled
@pytest.mark.parametrize("task", ["pr", "mar"])
def test_auto_answers_where_exact_inference_is_out_of_reach(monkeypatch, task):
    network = strategies.grid(6, 6, coupling=2)
    truth = gmtool.infer(network, task)

    monkeypatch.setattr("gmtool.inference.sums.schedule", too_costly)
    monkeypatch.setattr("gmtool.inference.low_rank.is_lattice", lambda _: False)
    answer = gmtool.infer(network, task, ibound=3, samples=3000)
    assert answer.guarantee == {"pr": "bounds", "mar": "estimate"}[task]
    assert answer.log10_z == pytest.approx(truth.log10_z, abs=0.01)
    assert task == "mar" or answer.log10_lower <= truth.log10_z <= answer.log10_upper
    for name, states in (truth.marginals or {}).items():
        assert answer.marginals[name] == pytest.approx(states, abs=0.02)


@settings(max_examples=15)
@given(strategies.seeds)
def test_a_low_rank_sweep_is_exact_once_the_rank_is_full(seed):
    network = tangle(seed, count=6)
    answer = gmtool.infer(network, "pr", method="low-rank")
    assert answer.log10_z == pytest.approx(np.log10(oracles.dense_joint(network).sum()), abs=1e-8)


@pytest.mark.compiled
def test_auto_compresses_a_lattice(monkeypatch):
    network = strategies.grid(12, 12)
    truth = gmtool.infer(network, "pr").log10_z
    monkeypatch.setattr("gmtool.inference.sums.schedule", too_costly)
    answer = gmtool.infer(network, "pr", ibound=11)
    assert (answer.method, answer.details["rank"], answer.log10_z) == ("low-rank", 16, pytest.approx(truth, abs=1e-6))


@settings(max_examples=6)
@given(strategies.seeds)
def test_model_counting_agrees_with_enumeration(seed):
    random = np.random.default_rng(seed)
    sizes = {"a": 2, "b": 3, "c": 14, "d": 2, "unused": 4}
    scopes = ["ab", "bc", "acd", "bd"]
    tables = [(scope, 2.5 * (random.random([sizes[name] for name in scope]) < 0.7)) for scope in scopes]
    network = gmtool.Network.from_tables("factor-graph", {name: range(size) for name, size in sizes.items()}, tables)
    assert gmtool.infer(network, "pr", method="count").z == pytest.approx(oracles.dense_joint(network).sum())
