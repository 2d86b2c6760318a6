import itertools
import json
import math

import numpy as np
import pytest
from sequence_oracles import model_of

import gmtool
from gmtool.model.state_space import state_space

pytestmark = pytest.mark.compiled
WEATHER = "sample_models/weather.json"


def as_json(model, tmp_path):
    gmtool.write(model, tmp_path / "written.json")
    return json.loads((tmp_path / "written.json").read_text())


@pytest.mark.parametrize("far", [0.0, 60.0], ids=["scaled", "in logarithms"])
def test_an_update_of_baum_welch_agrees_with_every_path_listed(file, tmp_path, far):
    start, moves = np.array([0.3, 0.7]), np.array([[0.6, 0.4], [0, 1]])
    table, means = np.array([[0.8, 0.2], [0.3, 0.7]]), np.array([0, 1 + far])
    outputs = {"y": {"states": ["a", "b"], "table": table.tolist()}, "x": {"mean": means.tolist(), "sd": 2}}
    model = model_of(file, kind="hmm", states=[0, 1], start=start.tolist(), transition=moves.tolist(), outputs=outputs)
    symbols, numbers = [0, 1, 1, 0, 1], np.array([0.5, 0.9 * far + 2, 0.1 * far - 1, far, far + 2.01])
    counts, weights = np.zeros((2, 2)), np.zeros((5, 2))
    for path in map(np.array, itertools.product([0, 1], repeat=5)):
        weight = start[path[0]] * moves[path[:-1], path[1:]].prod() * table[path, symbols].prod()
        weight *= np.exp(-((numbers - means[path]) ** 2).sum() / 8)
        np.add.at(counts, (path[:-1], path[1:]), weight)
        weights[range(5), path] += weight
    columns = {"y": np.array(["a", "b"])[symbols], "x": numbers}
    found = as_json(gmtool.learn(columns, model="hmm", start=model, prior=0, iterations=1).network, tmp_path)
    assert found["transition"] == pytest.approx(counts / counts.sum(axis=1, keepdims=True))
    assert found["outputs"]["x"]["mean"] == pytest.approx(numbers @ weights / weights.sum(axis=0))
    assert np.array(found["outputs"]["y"]["table"])[:, 1] == pytest.approx(symbols @ weights / weights.sum(axis=0))


def test_an_hmm_is_found_again_with_labels_some_or_none(tmp_path):
    data = gmtool.sample(WEATHER, 10, steps=400).data
    truth = gmtool.track(WEATHER, data).log_likelihood
    hidden = gmtool.learn(data, model="hmm", drop="weather", restarts=2)
    assert truth < hidden.log_likelihood < truth + 15
    assert gmtool.track(hidden.network, data).log_likelihood == pytest.approx(hidden.log_likelihood)
    for missing, method in ((0, "counting"), (0.4, "baum-welch")):
        found = gmtool.learn(gmtool.sample(WEATHER, 10, steps=400, missing=missing).data, model="hmm", target="weather")
        assert found.method == method
        assert np.array(as_json(found.network, tmp_path)["transition"]) == pytest.approx(
            np.array([[0.8, 0.2], [0.3, 0.7]]), abs=0.04
        )


def test_counting_does_not_run_from_one_sequence_into_the_next(tmp_path):
    columns = {"seq": [1, 2, 1, 2, 1], "s": list("abbba"), "y": list("xyxyx")}
    found = as_json(gmtool.learn(columns, model="hmm", target="s", prior=0).network, tmp_path)
    assert (found["start"], found["transition"]) == ([0.5, 0.5], [[0, 1], [0.5, 0.5]])


def test_a_local_level_has_the_greatest_likelihood():
    found = gmtool.learn("sample_models/reservoir.csv", model="local-level", columns="gauge")
    matrices = found.network.matrices
    assert found.converged
    assert gmtool.track(found.network, "sample_models/reservoir.csv").log_likelihood == pytest.approx(
        found.log_likelihood
    )
    for key, factor in itertools.product(("transition_covariance", "observation_covariance"), (0.999, 1.001)):
        near = state_space(["level"], ["gauge"], matrices._replace(**{key: factor * getattr(matrices, key)}))
        assert gmtool.track(near, "sample_models/reservoir.csv").log_likelihood < found.log_likelihood


def test_a_state_space_model_is_found_again(file):
    matrices = {
        "transition": [[0.8, -0.4], [0.4, 0.8]],
        "observation": [[1, 0], [0.5, 1]],
        "observation_offset": [50, 0],
    }
    noises = {"transition_covariance": [1, 1], "observation_covariance": [1, 2], "start_covariance": [5, 5]}
    model = model_of(file, kind="state-space", states=["u", "v"], outputs=["y", "z"], **matrices, **noises)
    data = gmtool.sample(model, 2, steps=300, columns="y,z").data
    found, truth = (
        gmtool.learn(data, model="state-space", hidden=2, iterations=40),
        gmtool.track(model, data).log_likelihood,
    )
    assert truth < found.log_likelihood < truth + 20
    assert sorted(np.linalg.eigvals(found.network.matrices.transition).imag) == pytest.approx([-0.4, 0.4], abs=0.06)
    tuned = gmtool.learn(data, model="state-space", start=model)
    assert np.diag(tuned.network.matrices.observation_covariance) == pytest.approx([1, 2], rel=0.3)


@pytest.mark.parametrize("real", [False, True])
def test_a_dynamic_networks_arcs_are_found_again(file, real):
    flip = {"states": ["a", "b"], "table": [[0.9, 0.1], [0.2, 0.8]]}
    variables = {
        "u": flip | {"parents": ["u[t-1]"]},
        "v": flip | {"parents": ["u"]},
        "w": flip | {"parents": ["v[t-1]"]},
    }
    start = {name: {"table": [0.5, 0.5]} for name in "uw"}
    if real:
        variables["x"] = {"parents": ["w"], "weights": {"x[t-1]": 0.7}, "intercept": [0, 2], "sd": 1}
        start["x"] = {"sd": 1}
    model = model_of(file, variables=variables, start=start)
    data = gmtool.sample(model, 40, steps=100).data
    found, names = gmtool.learn(data, model="dbn"), model.graph.names
    assert found.edges == sorted((names[a], names[b]) for a, b in model.graph.arcs)
    assert found.log_likelihood == pytest.approx(gmtool.track(model, data).log_likelihood, abs=25)
    steered = gmtool.learn(data, model="dbn", require="w[t-1] -> u", forbid=["v[t-1] -> w"]).edges
    assert ("w[t-1]", "u") in steered and ("v[t-1]", "w") not in steered
    assert gmtool.learn(data, model="dbn", graph="u[t-1] -> v -> w").edges == [("u[t-1]", "v"), ("v", "w")]


@pytest.mark.parametrize("last_label", ["N", None])
def test_a_random_field_is_at_the_peak_of_its_posterior(tmp_path, last_label):
    words, sizes, labels = list("abcab"), np.array([0.5, -2, 1, 3, 0]), ["N", "V", "V", "N", last_label]
    found = gmtool.learn({"word": words, "size": sizes, "tag": labels}, model="crf", target="tag")
    field, scale = found.network, math.sqrt((sizes**2).mean())
    paths = np.array(list(itertools.product([0, 1], repeat=5)))
    agrees = (paths[:, :4] == [0, 1, 1, 0]).all(axis=1) & ((paths[:, 4] == 0) | (last_label is None))

    def chances(flat):
        start, moves, by_word, by_size = flat[:2], flat[2:6].reshape(2, 2), flat[6:12].reshape(3, 2), flat[12:] / scale
        emitted = by_word[[0, 1, 2, 0, 1], paths] + sizes * by_size[paths]
        weights = np.exp(start[paths[:, 0]] + moves[paths[:, :-1], paths[:, 1:]].sum(axis=1) + emitted.sum(axis=1))
        return weights / weights.sum()

    def posterior(flat):
        return math.log(chances(flat)[agrees].sum()) - flat @ flat / 2

    best = np.concatenate([field.start, field.transition, field.weights[0], field.weights[1] * scale], axis=None)
    assert all(posterior(best + step) < posterior(best) for step in np.vstack([np.eye(14), -np.eye(14)]) / 100)
    gmtool.write(field, tmp_path / "field.json")
    decoded = gmtool.track(tmp_path / "field.json", {"word": words, "size": sizes}, task="viterbi")
    assert decoded.path["tag"].tolist() == paths[chances(best).argmax()].tolist()
    assert decoded.log_likelihood == pytest.approx(math.log(chances(best).max()))
    smoothed = gmtool.track(field, {"word": words, "size": sizes}, task="smooth")
    assert smoothed.probabilities["tag"][:, 1] == pytest.approx(chances(best) @ paths)
    assert len(gmtool.track(field, {"word": ["never seen"], "size": [1.0]}).rows) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "hmm", "folds": 3}, "--folds does not go with --model hmm"),
        ({"model": "hmm", "hidden": ["a=2", "b=2"]}, "--hidden"),
        ({"model": "crf"}, "needs --target"),
        ({"model": "local-level"}, "follows one column"),
        ({"model": "local-level", "columns": "flat"}, "not all alike"),
        ({"model": "state-space", "start": WEATHER}, "kind state-space"),
        ({"model": "dbn", "drop": "flat", "require": "x -> y[t-1]"}, "step before"),
        ({"model": "dbn", "sequence": "x"}, "two steps"),
    ],
)
def test_what_cannot_be_learned_is_refused(options, message):
    with pytest.raises(gmtool.GmtoolError, match=message):
        gmtool.learn({"x": [0.5, 2, 1, 4], "y": [1.5, 0, 2, 2], "flat": [1.0] * 4}, **options)
