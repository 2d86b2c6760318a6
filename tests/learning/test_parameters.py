"""Inference on batches of rows, EM, and Markov networks' factors, against the full joint."""

import math
from itertools import pairwise

import numpy as np
import oracles
import pytest
import strategies
from learning_cases import agreeing, drawn, marginal, random_rows, weighted_rows

import gmtool
from gmtool.learning import parameters, row_algebra, row_inference, row_plans
from gmtool.model.data import Data
from gmtool.model.network import Network
from gmtool.stream.job import Job


@pytest.fixture(params=["plain", "rescaled", "logarithms", "split"])
def strained(request, monkeypatch):
    """Force the paths that only extreme or wide models take."""
    if request.param == "split":
        for name, value in {"_NARROW": 1, "_WORTH_SPLITTING": 16, "_BATCH_ENTRIES": 300}.items():
            monkeypatch.setattr(row_plans, name, value)
    elif request.param != "plain":
        monkeypatch.setattr(row_algebra, "_RANGE", 12.0 if request.param == "rescaled" else -1.0)


@pytest.mark.parametrize("seed", range(12))
def test_each_row_gets_what_the_joint_gives(seed, strained):
    random = np.random.default_rng(seed)
    network = (strategies.bayesian_network if seed % 2 else strategies.markov_network)(random, 6, zeros=0.1)
    joint, sizes = oracles.dense_joint(network), network.factors.sizes
    if not joint.any():
        return
    codes = random.integers(sizes[:, None], size=(6, 25))
    codes[random.random(codes.shape) < random.choice([0, 0.4, 1], (6, 1))] = -1
    data, target = Data(network.variables, codes, random.random(25)), seed % 6
    logs, filled = row_inference.log_likelihoods(network, data, Job()), row_inference.imputed(network, data, Job())
    shares, expected = row_inference.posteriors(network, data, target, Job()), np.zeros_like(joint)
    for number, (row, weight) in enumerate(weighted_rows(data)):
        kept = agreeing(joint, row)
        assert math.exp(logs[number]) == pytest.approx(kept.sum() / joint.sum())
        if kept.any():
            expected += weight * kept / kept.sum()
            for variable, state in enumerate(filled.codes[:, number]):
                assert marginal(kept, [variable])[state] == pytest.approx(marginal(kept, [variable]).max())
        weights = marginal(agreeing(joint, (*row[:target], -1, *row[target + 1 :])), [target])
        assert shares[number] == pytest.approx(weights / (weights.sum() or 1))
    counts = row_inference.RowInference(network, data, Job()).expected_counts(network.factors)[1]
    assert counts == pytest.approx(np.concatenate([marginal(expected, own) for own in network.factors.scopes], None))


@pytest.mark.compiled
def test_a_thousand_observations_for_one_class_and_then_for_the_other_do_not_underflow():
    features = [f"f{number}" for number in range(2001)]
    tables = [(["c"], [0.5, 0.5]), *((["c", name], [[0.9, 0.1], [0.1, 0.9]]) for name in features)]
    network = Network.from_tables("bayesian-network", dict.fromkeys(["c", *features], "01"), tables)
    data = Data(network.variables, np.array([[-1] + [0] * 1001 + [1] * 1000]).T)
    assert gmtool.predict(network, data, "c").probabilities[0] == pytest.approx([0.9, 0.1])
    assert gmtool.predict(network, data).log_likelihood == pytest.approx(1000 * math.log(0.09) + math.log(0.5))


def test_tables_are_posterior_means_and_an_unseen_context_is_uniform(file):
    rows, options = file("rows.csv", "a,b\nx,p\nx,p\nx,q\ny,q\n"), {"graph": "a -> b", "states": {"a": list("xyz")}}
    table = gmtool.learn(rows, prior=6, **options).network.factors[1].table
    assert table == pytest.approx(np.array([[3 / 5, 2 / 5], [1 / 3, 2 / 3], [1 / 2, 1 / 2]]))
    table = gmtool.learn(rows, prior=0, **options).network.factors[1].table
    assert table == pytest.approx(np.array([[2 / 3, 1 / 3], [0, 1], [1 / 2, 1 / 2]]))


@pytest.mark.parametrize("seed", range(4))
def test_em_climbs_to_a_fixed_point(seed):
    truth, data = random_rows(seed, 4, 200, gaps=0.3, weighted=True)
    _, *fits = parameters.fitted(data, truth.parents, 0.0, 500, 1, Job())
    assert all(b.log_likelihood >= a.log_likelihood - 1e-9 for a, b in pairwise(fits))
    joint = oracles.dense_joint(fits[-1].network)
    kept = [(agreeing(joint, row), weight) for row, weight in weighted_rows(data)]
    assert fits[-1].log_likelihood == pytest.approx(sum(weight * math.log(own.sum()) for own, weight in kept))
    expected = sum(weight * own / own.sum() for own, weight in kept)
    for scope, table in fits[-1].network.factors:
        counts = marginal(expected, scope)
        assert counts == pytest.approx(table * counts.sum(axis=-1, keepdims=True), abs=0.1)


@pytest.mark.compiled
def test_sampled_em_comes_close_to_exact_em(monkeypatch):
    truth, data = random_rows(1, 5, 1000, gaps=0.3)
    exact = gmtool.learn(data, graph=truth)
    monkeypatch.setattr(parameters, "_PASS_WORK", 0)
    sampled = gmtool.learn(data, graph=truth)
    assert (exact.fit, sampled.fit, sampled.log_likelihood) == ("em", "sampled-em", None)
    assert oracles.dense_joint(sampled.network) == pytest.approx(oracles.dense_joint(exact.network), abs=0.005)


def test_a_mixture_finds_the_clusters():
    tables = [(["k"], [0.3, 0.7]), *((["k", name], [[0.9, 0.1], [0.1, 0.9]]) for name in "abcde")]
    truth = Network.from_tables("bayesian-network", dict.fromkeys("kabcde", "01"), tables)
    data = drawn(truth, 600, np.random.default_rng(0))
    learned = gmtool.learn(data, drop="k", hidden={"cluster": 2})
    agreement = (gmtool.predict(learned.network, data, "cluster").chosen[:, 1] == data.codes[0]).mean()
    assert max(agreement, 1 - agreement) > 0.97


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_markov_network_of_greatest_likelihood_has_the_expected_marginals(gaps):
    _, data = random_rows(2, 4, 300, gaps=gaps)
    a, b, c, d = data.variables.numbers
    answer = gmtool.learn(data, graph=f"{a} -- {b}; {b} -- {c}; {c} -- {d}; {d} -- {a}", prior=0)
    joint = oracles.dense_joint(answer.network)
    joint /= joint.sum()
    kept = [agreeing(joint, row) for row, _ in weighted_rows(data)]
    assert answer.log_likelihood == pytest.approx(sum(math.log(own.sum()) for own in kept))
    expected = sum(own / own.sum() for own in kept) / len(kept)
    for scope in answer.network.factors.scopes:
        assert marginal(joint, scope) == pytest.approx(marginal(expected, scope), abs=1e-4)


def test_the_pseudo_likelihood_recovers_a_model_from_its_own_distribution():
    random = np.random.default_rng(0)
    tables = [(scope, random.uniform(0.3, 3, (3,) * len(scope))) for scope in ("ab", "bc", "cda")]
    truth = Network.from_tables("markov-network", dict.fromkeys("abcd", "012"), tables)
    joint = oracles.dense_joint(truth)
    data = Data(truth.variables, np.indices(joint.shape).reshape(4, -1), joint.ravel())
    answer = gmtool.learn(data, graph=truth, objective="pseudo-likelihood", prior=0)
    found = oracles.dense_joint(answer.network)
    assert found / found.sum() == pytest.approx(joint / joint.sum(), abs=1e-5)
