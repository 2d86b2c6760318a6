import json

import numpy as np
import pytest
from decision_oracles import belief_value, graph_value, random_pomdp

import gmtool
from gmtool import formats

LEAK = "sample_models/leak.pomdp"


def graph_of(answer, folder):
    answer.save_policy(folder / "graph.json")
    return json.loads((folder / "graph.json").read_text())["policy"]


@pytest.mark.parametrize("method", ["exact", "point-based"])
@pytest.mark.parametrize("seed", range(12))
def test_a_horizon_agrees_with_the_tree_of_beliefs(file, tmp_path, seed, method):
    text, arrays = random_pomdp(seed)
    start = np.full(arrays[0].shape[1], 1 / arrays[0].shape[1])
    answer = gmtool.solve_mdp(file("m.pomdp", text), horizon=4, method=method, tolerance=1e-9)
    graph = graph_of(answer, tmp_path)
    assert (answer.lower, answer.upper) == pytest.approx([belief_value(arrays, start, 4)] * 2, abs=1e-8)
    assert belief_value(arrays, start, 4, graph, graph["start"]) == pytest.approx(answer.lower, abs=1e-8)
    if method == "exact":
        belief = np.random.default_rng(seed).dirichlet(np.ones(len(start)))
        assert (answer.numbered_policy.vectors @ belief).max() == pytest.approx(belief_value(arrays, belief, 4))


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(12))
def test_search_brackets_a_long_horizon_and_its_graph_attains_the_lower_bound(file, tmp_path, seed):
    text, arrays = random_pomdp(seed)
    path = file("m.pomdp", text)
    answer, long = gmtool.solve_mdp(path), gmtool.solve_mdp(path, horizon=14, method="point-based")
    tail = 0.6**14 / 0.4
    assert answer.converged
    assert answer.lower <= long.upper + tail * arrays[2].max() and long.lower + tail * arrays[2].min() <= answer.upper
    assert answer.lower - 1e-9 <= graph_value(arrays, graph_of(answer, tmp_path)) <= answer.upper + 1e-9


def test_a_history_gives_bayes_belief():
    answer = gmtool.solve_mdp(LEAK, history=["listen:hiss,listen:hiss", ("listen", "hiss")], horizon=4)
    north = 0.8**3 / (0.8**3 + 0.25**3)
    assert answer.belief == pytest.approx({"north": north, "south": 1 - north})
    assert (answer.action, answer.value) == ("dig-north", pytest.approx(70 * north - 50))


@pytest.mark.compiled
@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("name", ["p.pg", "p.json", "p.alpha"])
def test_a_saved_policy_is_worth_what_was_promised(tmp_path, name, minimize):
    solved = gmtool.solve_mdp(LEAK, minimize=minimize)
    solved.save_policy(tmp_path / name)
    again = gmtool.solve_mdp(LEAK, minimize=minimize, policy=tmp_path / name, simulate=2000)
    assert again.guarantee == ("confidence" if name == "p.alpha" else "bounds")
    assert again.lower <= solved.upper and solved.lower <= again.upper
    assert abs(again.simulation["mean"] - solved.value) < 4 * again.simulation["standard_error"]


@pytest.mark.parametrize("start", [-1, 1])
def test_a_policy_graph_that_starts_at_no_node_is_refused_by_that_number(file, start):
    text = "discount: 0.5\nstates: 1\nactions: 1\nobservations: 1\nT: * uniform\nO: * uniform\n"
    graph = file("p.json", f'{{"actions": [0], "next": [{{"0": 0}}], "start": {start}}}')
    with pytest.raises(gmtool.InputError, match=f"has no node {start}"):
        formats.read_policy(graph, gmtool.read(file("m.pomdp", text)))
