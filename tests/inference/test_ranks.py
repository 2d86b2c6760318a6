"""Ranks, against the probabilities whose limit they are."""

import json
import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from commands import ask
from strategies import bayesian_network, cramped

import gmtool
from gmtool.model.network import Network

LAMP = "sample_models/lamp.json"


def random_ranks(random, count=5):
    sizes, nodes = random.integers(1, 4, count), {}
    for child in range(count):
        parents = random.permutation(child)[: random.integers(3)]
        ranks = random.choice([0, 1, 2, 3, math.inf], [*sizes[parents], sizes[child]])
        np.put_along_axis(ranks, random.integers(sizes[child], size=[*sizes[parents], 1]), 0, -1)
        nodes[f"v{child}"] = [f"v{parent}" for parent in parents], ranks
    return nodes


def typed(file, nodes):
    variables = {
        name: {"states": list(range(ranks.shape[-1])), "parents": parents, "ranks": ranks.tolist()}
        for name, (parents, ranks) in nodes.items()
    }
    text = json.dumps({"gmtool": 1, "kind": "ranking-network", "variables": variables})
    return file("ranks.json", text.replace("Infinity", '"inf"'))


def orders_of_magnitude(nodes, evidence):
    """Return the function from an event to log_ε of its probability with the evidence, at a tiny ε and in fractions."""
    epsilon, worlds = Fraction(1, 10**12), []
    for states in product(*(range(ranks.shape[-1]) for _, ranks in nodes.values())):
        world, chance = dict(zip(nodes, states, strict=True)), Fraction(1)
        if evidence.items() <= world.items():
            for name, (parents, ranks) in nodes.items():
                row = [epsilon ** int(k) if k < math.inf else 0 for k in ranks[tuple(map(world.get, parents))]]
                chance *= row[world[name]] / sum(row)
            worlds.append((world, chance))

    def order(event):
        chance = sum(chance for world, chance in worlds if event(world))
        return round((math.log10(chance.denominator) - math.log10(chance.numerator)) / 12) if chance else math.inf

    return order


@pytest.mark.parametrize("seed", range(40))
def test_ranks_are_the_limit_of_probabilities(file, seed):
    random = np.random.default_rng(seed)
    nodes = random_ranks(random)
    evidence = {name: int(random.integers(nodes[name][1].shape[-1])) for name in ("v4", "v2")[: seed % 3]}
    model, order = gmtool.read(typed(file, nodes)), orders_of_magnitude(nodes, evidence)
    surprise = order(lambda _: True)
    assert float(gmtool.infer(model, "pr", evidence=evidence).evidence_rank) == surprise
    if surprise == math.inf:
        with pytest.raises(gmtool.ImpossibleEvidence, match="zero"):
            gmtool.infer(model, evidence=evidence)
        return
    for name, ranks in gmtool.infer(model, evidence=evidence).ranks.items():
        for state, rank in ranks.items():
            assert float(rank) == order(lambda world: world[name] == int(state)) - surprise  # noqa: B023
    ranks = gmtool.infer(model, evidence=evidence, formula="v0=0 xor v3=0").ranks["v0=0 xor v3=0"]
    assert float(ranks["true"]) == order(lambda world: (world["v0"] == 0) != (world["v3"] == 0)) - surprise
    for world in gmtool.infer(model, "mpe", evidence=evidence, best=3).explanations:
        assert world["rank"] == order({name: int(s) for name, s in world["assignment"].items()}.__eq__) - surprise


@pytest.mark.parametrize("seed", range(10))
def test_a_network_at_a_small_epsilon_gives_its_ranks_back(file, seed):
    nodes = random_ranks(np.random.default_rng(seed))
    weights = {name: 1e-4**ranks for name, (_, ranks) in nodes.items()}
    tables = [([*nodes[name][0], name], own / own.sum(-1, keepdims=True)) for name, own in weights.items()]
    network = Network.from_tables("bayesian-network", {n: range(own.shape[-1]) for n, own in weights.items()}, tables)
    answer = gmtool.infer(network, epsilon=1e-4)
    assert answer.guarantee == "estimate"
    assert answer.ranks == gmtool.infer(typed(file, nodes)).ranks


@pytest.mark.parametrize("seed", range(10))
def test_slices_give_the_same_ranks(seed):
    network = bayesian_network(np.random.default_rng(seed), 9)
    whole = gmtool.infer(network, epsilon=0.6).ranks
    with cramped(seed):
        assert gmtool.infer(network, epsilon=0.6).ranks == whole


def test_a_power_of_epsilon_has_that_rank_and_every_row_has_a_zero():
    tables = [(["a"], [0.889, 0.1, 0.01, 0.001]), (["b"], [0.05] * 20)]
    network = Network.from_tables("bayesian-network", {"a": range(4), "b": range(20)}, tables)
    ranks = gmtool.infer(network, epsilon=0.1).ranks
    assert list(ranks["a"].values()) == [0, 1, 2, 3]
    assert set(ranks["b"].values()) == {0}


def test_a_default_is_withdrawn_by_more_evidence():
    assert {"conclusion": "bulb=blown", "strength": 1} in ask("infer", LAMP, "-e", "lamp=dark")["defaults"]
    answer = gmtool.infer(LAMP, evidence={"lamp": "dark", "fridge": "silent"}, query=["bulb"])
    assert answer.defaults == [{"conclusion": "bulb=sound", "strength": 1}]
    answer = gmtool.infer(LAMP, constraint="lamp=dark or fridge=silent", formula="bulb=blown or power=off")
    assert answer.defaults == [{"conclusion": "bulb=blown or power=off", "strength": 1}]
    assert gmtool.infer(LAMP, do={"lamp": "dark"}).ranks["bulb"] == {"sound": 0, "blown": 1}


def test_ranks_stay_whole_beyond_the_range_of_a_float(file):
    nodes = {"v0": ([], np.array([0, 10**6]))}
    nodes |= {f"v{v}": ([f"v{v - 1}"], np.array([[0, 999_999], [1, 0]])) for v in range(1, 41)}
    answer = gmtool.infer(typed(file, nodes), evidence={f"v{v}": v % 2 for v in range(1, 41)}, query=["v0"])
    assert (answer.evidence_rank, answer.ranks) == (20 * 10**6, {"v0": {"0": 0, "1": 1}})


@pytest.mark.parametrize(
    ("ranks", "message"),
    [([1, 2], "needs a rank of 0"), ([0, 0.5], "whole numbers"), ([0, -1], "whole numbers"), ([0, 1e7], "whole")],
)
def test_wrong_ranks_are_refused(file, ranks, message):
    with pytest.raises(gmtool.InputError, match=message):
        gmtool.read(typed(file, {"a": ([], np.array(ranks))}))


@pytest.mark.parametrize(
    ("model", "options"),
    [("sample_models/lawn.json", {"epsilon": 1}), (LAMP, {"epsilon": 0.1}), (LAMP, {"method": "bp"})],
)
def test_options_that_do_not_apply_are_refused(model, options):
    with pytest.raises(gmtool.UsageError):
        gmtool.infer(model, **options)
