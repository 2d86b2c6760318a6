import json
from itertools import product

import numpy as np
import pytest
from decision_oracles import policy_values, random_process, steps_of

import gmtool
from gmtool.decision.methods import METHODS
from gmtool.model.credal_sets import CredalSets
from gmtool.model.mdp import MDP, Names, Reward

SEEDS = range(7)
KINDS = ("points", "intervals", "vanishing", "vertices")
OPTIONS = {"discounted": {"discount": 0.9}, "reach": {"goal": "goal"}, "total": {"goal": "goal"}, "average": {}}
SLACK = 1e-9


def model_of(file, document):
    return gmtool.read(file("m.json", json.dumps(document)))


@pytest.mark.parametrize("objective", OPTIONS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", SEEDS)
def test_the_bounds_hold_the_best_policys_value_and_the_policy_attains_one(file, seed, kind, objective):
    document = random_process(seed, kind)
    if (table := policy_values(document, objective)) is None:
        return  # with no reward at all, only convention says which infinity a missed goal is worth
    model = model_of(file, document)
    may_stall = objective == "average" and kind in ("vanishing", "vertices")
    methods = ["auto"] if may_stall else [name for name, method in METHODS.items() if model.kind in method.kinds]
    for minimize, nature in product([False, True], ["worst"] if kind == "points" else ["worst", "best"]):
        values = {policy: ends[minimize == (nature == "worst")] for policy, ends in table.items()}
        best = (np.min if minimize else np.max)(list(values.values()), axis=0)
        for method in methods:
            options = {"minimize": minimize, "nature": nature, "method": method, **OPTIONS[objective]}
            answer = gmtool.solve_mdp(model, objective, **options)
            (lower, upper), attained = answer.state_bounds, values[tuple(answer.policy.values())]
            assert (lower - SLACK <= best).all() and (best <= upper + SLACK).all(), options
            assert (lower - SLACK <= attained).all() and (attained <= upper + SLACK).all(), options
            assert answer.converged or may_stall, options


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_horizon_agrees_with_plain_recursion_and_its_saved_policy_attains_it(file, tmp_path, seed, kind):
    document = random_process(seed, kind)
    steps, values = steps_of(document), np.zeros(len(document["states"]))
    for _ in range(6):
        values = np.array([max(min(r + p @ values for p, r in options) for options in own.values()) for own in steps])
    model, saved = model_of(file, document), tmp_path / ("p.csv" if seed % 2 else "p.json")
    answer = gmtool.solve_mdp(model, horizon=6)
    answer.save_policy(saved)
    assert answer.guarantee == "exact" and answer.state_bounds[0] == pytest.approx(values)
    assert gmtool.solve_mdp(model, horizon=6, policy=saved).state_bounds[0] == pytest.approx(values)


@pytest.mark.parametrize("seed", SEEDS)
def test_admissible_actions_are_those_that_interval_dominance_keeps(file, seed):
    document = random_process(seed, "intervals")
    worst, best = np.max(list(policy_values(document, "discounted").values()), axis=0)
    answer = gmtool.solve_mdp(model_of(file, document), discount=0.9, admissible=True, tolerance=1e-9)
    assert answer.value_interval == pytest.approx((worst[0], best[0]), abs=1e-8)
    for own, floor, kept in zip(steps_of(document), worst, answer.admissible.values(), strict=True):
        assert kept == [
            name for name, options in own.items() if max(r + 0.9 * p @ best for p, r in options) >= floor - 1e-7
        ]


def scattered(states, successors, seed=0):
    """Two actions a state. Successors lie anywhere if there are many, and else nearby, which makes a slow chain."""
    random, rows = np.random.default_rng(seed), 2 * states
    near = np.arange(rows)[:, None] // 2 + random.integers(-2, 4, (rows, successors))
    columns = random.integers(0, states, near.shape) if successors > 3 else near.clip(0, states - 1)
    columns[:, 0] = np.minimum(np.arange(rows) // 2 + 1, states - 1)
    weights, rewards = random.dirichlet(np.full(successors, 5), rows), -random.random(rows)
    sets = CredalSets.precise(np.arange(rows + 1) * successors, columns.ravel(), weights)
    choices = np.arange(states + 1) * 2, np.tile(np.arange(2, dtype=np.int32), states)
    names, labels = (Names("state", states), Names("action", 2)), {"goal": np.array([states - 1])}
    return MDP(*names, *choices, sets, np.eye(1, states)[0], {"r": Reward(rewards, rewards)}, labels)


@pytest.mark.compiled
@pytest.mark.parametrize("objective", ["discounted", "total", "average"])
@pytest.mark.parametrize("successors", [3, 5])
@pytest.mark.parametrize("epsilon", [0, 0.05])
def test_the_methods_agree_on_models_too_large_for_dense_algebra(objective, successors, epsilon):
    model, options = scattered(600, successors), OPTIONS[objective] | {"epsilon": epsilon}
    answers = [gmtool.solve_mdp(model, objective, method=method, **options) for method in ("auto", "pi", "mpi")]
    assert all(answer.converged for answer in answers)
    lower, upper = zip(*(answer.state_bounds for answer in answers), strict=True)
    assert (np.max(lower, axis=0) <= np.min(upper, axis=0)).all()


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_blocks_bound_the_original_and_their_policy_attains_the_bound(file, tmp_path, seed, minimize):
    model, options = scattered(12, 3, seed), {"discount": 0.8, "minimize": minimize}
    partition = file("blocks.csv", "state,block\n" + "".join(f"{state},b{state // 3}\n" for state in range(12)))
    coarse = gmtool.solve_mdp(model, partition=partition, **options)
    coarse.save_policy(tmp_path / "p.json")
    for fine in (gmtool.solve_mdp(model, **options), gmtool.solve_mdp(model, policy=tmp_path / "p.json", **options)):
        assert (coarse.state_bounds[0] <= fine.state_bounds[1]).all()
        assert (fine.state_bounds[0] <= coarse.state_bounds[1]).all()


def test_a_chain_that_fools_small_steps_is_bounded_tightly(file):
    """From the middle, only a run of 20 heads ends the walk, on the side that the first step took."""
    states = {"middle": {"go": {"to": {"left1": 0.7, "right1": 0.3}}}, "left21": {}, "right21": {}}
    for side, step in product(("left", "right"), range(1, 21)):
        states[f"{side}{step}"] = {"go": {"to": {f"{side}{step + 1}": 0.5, "middle": 0.5}}}
    answer = gmtool.solve_mdp(model_of(file, {"gmtool": 1, "kind": "mdp", "states": states}), goal="left21")
    assert answer.converged and answer.lower <= 0.7 <= answer.upper


def test_rewards_of_both_signs_have_a_total_unless_cycles_earn_both(file):
    walk = {"on": {"to": "end", "reward": 5}, "idle": {"to": "here", "reward": -1}}
    document = {"gmtool": 1, "kind": "mdp", "states": {"here": walk, "end": {}}}
    assert gmtool.solve_mdp(model_of(file, document), "total", goal="end").value == pytest.approx(5)
    walk["spin"] = {"to": "here", "reward": 1}
    with pytest.raises(gmtool.InputError, match="both signs"):
        gmtool.solve_mdp(model_of(file, document), "total", goal="end")


@pytest.mark.parametrize(
    ("model", "options", "guarantee"),
    [
        ("press.mdp", {}, "confidence"),
        ("press.mdp", {"horizon": 5}, "confidence"),
        ("orchard.json", {}, "confidence"),
        ("orchard.json", {"nature": "best", "horizon": 4}, "confidence"),
        ("press.mdp", {"epsilon": 0.2, "horizon": 6}, "confidence"),
        ("press.mdp", {"epsilon": 0.2, "objective": "average"}, "estimate"),
        ("ferry.drn", {"goal": "across", "objective": "total", "minimize": True}, "estimate"),
        ("courier/courier.tra", {"goal": "delivered", "epsilon": 0.1}, "confidence"),
        ("courier/courier.tra", {"goal": "delivered"}, "confidence"),
        ("courier/courier.tra", {"goal": "done", "objective": "total", "minimize": True}, "estimate"),
    ],
)
def test_simulation_agrees_with_the_certain_value(model, options, guarantee):
    answer = gmtool.solve_mdp(f"sample_models/{model}", simulate=4000, **options)
    runs = answer.simulation
    assert runs["guarantee"] == guarantee and runs["episodes"] == 4000
    assert runs["lower"] <= runs["mean"] <= runs["upper"]
    assert abs(runs["mean"] - answer.value) < 4 * runs["standard_error"] + 1e-6
