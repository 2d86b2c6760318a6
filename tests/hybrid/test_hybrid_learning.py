import math
from dataclasses import replace

import numpy as np
import pytest
from commands import ask
from hybrid_oracles import Dense, model, random_evidence, random_variables

import gmtool
from gmtool.errors import GmtoolWarning, InputError, UsageError
from gmtool.model.data import Data
from gmtool.model.variables import Variable, Variables

KILN = "sample_models/kiln.json"
ARCS = "fuel -> heat; damper -> heat; heat -> reading; probe -> reading; heat -> shrinkage"


def reals(**columns):
    values = np.array(list(columns.values()), float)
    return Data(Variables(Variable(name, ()) for name in columns), np.full(values.shape, -1), None, values)


def learn(rows, **options):
    return gmtool.learn(rows, model="hybrid", **options)


def kiln_rows(count, **options):
    return gmtool.sample(replace(gmtool.read(KILN), constraints=()), count, **options).data


@pytest.mark.parametrize("seed", range(6))
def test_predictions_agree_with_the_dense_joint(file, seed):
    random = np.random.default_rng(seed)
    variables = random_variables(random, real=4)
    network, rule = model(file, variables, constraints=["d0=a or d1=a"]), lambda s: "a" in (s["d0"], s["d1"])
    rows = [random_evidence(random, variables, 0.5) | {"d0": "a"} if n % 2 else {"x0": n / 3} for n in range(8)]
    lines = [variables, *([str(row.get(name, "?")) for name in variables] for row in rows)]
    path = file("rows.csv", "".join(",".join(line) + "\n" for line in lines))

    logs = gmtool.predict(network, path).log_likelihoods
    classes, numbers = gmtool.predict(network, path, "d2"), gmtool.predict(network, path, "x3", quantile=[0.2])
    filled = gmtool.predict(network, path, impute=True).cell_texts

    for at, row in enumerate(rows):
        whole, no_class, no_number = (
            Dense(variables, {k: v for k, v in row.items() if k != gone}, rule) for gone in ("", "d2", "x3")
        )
        assert logs[at] == pytest.approx(math.log(whole.z / Dense(variables, {}, rule).z))
        assert classes.probabilities[at, 0] == pytest.approx(no_class.share("d2", "a"))
        assert (numbers.means[at], numbers.variances[at]) == pytest.approx(
            (no_number.means["x3"], no_number.variances["x3"])
        )
        assert no_number.below("x3", numbers.quantiles["0.2"][at]) == pytest.approx(0.2)
        assert {name: float(filled[name][at]) for name in whole.reals} == pytest.approx(whole.means)


def test_a_regression_is_weighted_least_squares_whatever_the_means():
    random = np.random.default_rng(0)
    (a, b, noise), weights = random.normal(size=(3, 50)), random.uniform(1, 3, 50)
    y, design = 2 * a - b + noise, np.column_stack([a, b, np.ones(50)])
    best, (squares,), *_ = np.linalg.lstsq(design * np.sqrt(weights)[:, None], y * np.sqrt(weights))
    answer = learn(replace(reals(a=a + 1e8, b=b, y=y), weights=weights), graph="a -> y; b -> y")
    node = answer.network.nodes[2]
    assert answer.guarantee == "exact"
    assert [*node.weights[0], *node.variances] == pytest.approx([*best[:2], squares / weights.sum()])


def test_collinear_and_exact_columns_still_give_a_model():
    x = np.random.default_rng(0).normal(size=40)
    with pytest.warns(GmtoolWarning, match="no error at all"):
        network = learn(reals(a=x, b=2 * x, y=3 * x + 1), graph="a -> y; b -> y").network
    assert gmtool.infer(network, evidence={"a": 1, "b": 2}).means["y"] == pytest.approx(4)


@pytest.mark.compiled
@pytest.mark.parametrize(("method", "missing"), [("auto", 0), ("tabu", 0), ("hill-climbing", 0.15)])
def test_the_graph_is_found_again(method, missing):
    rows = kiln_rows(1500, missing=missing, seed=1)
    answer = learn(
        rows, method=method, effort=0.1, tiers=[["fuel", "damper", "probe", "heat"], ["reading", "shrinkage"]]
    )
    assert answer.edges == learn(rows, graph=ARCS).edges
    assert answer.log_likelihood == pytest.approx(gmtool.predict(answer.network, rows).log_likelihood)


def test_em_reaches_the_closed_form_of_a_monotone_pattern():
    x, noise = np.random.default_rng(1).normal(size=(2, 60))
    y = np.where(x > 0.5, np.nan, 3 * x + noise)
    slope, offset = np.polyfit(x[x <= 0.5], y[x <= 0.5], 1)
    answer = gmtool.infer(learn(reals(x=x, y=y), graph="y -> x").network)
    variance = slope**2 * x.var() + np.nanvar(y - slope * x)
    assert (answer.means["y"], answer.variances["y"]) == pytest.approx((offset + slope * x.mean(), variance), abs=0.02)


@pytest.mark.compiled
def test_a_mixture_has_full_covariances_unless_it_is_naive(file):
    blob = {"components": ["u", "v"], "parents": ["c"], "mean": [[0, 0], [6, 1]], "covariance": [[1, 0.8], [0.8, 1]]}
    truth = model(file, {"c": {"states": ["a", "b"], "table": [0.3, 0.7]}, "uv": blob})
    rows = gmtool.sample(truth, 2000, columns="u,v").data
    full, naive = learn(rows, hidden={"c": 2}), learn(rows, hidden={"c": 2}, method="naive-bayes")
    assert sorted(full.network.nodes[2].table) == pytest.approx([0.3, 0.7], abs=0.03)
    assert full.network.nodes[1].weights.ravel() == pytest.approx([0.8, 0.8], abs=0.07)
    assert full.log_likelihood > gmtool.predict(truth, rows).log_likelihood > naive.log_likelihood


@pytest.mark.compiled
def test_classifiers_and_regressions_are_judged_from_files(tmp_path):
    path, saved = tmp_path / "rows.csv", tmp_path / "model.json"
    gmtool.sample(KILN, 300, output=path, missing=0.02)
    common = "learn", path, "--model", "hybrid", "--folds", 3
    assert ask(*common, "--method", "naive-bayes", "--target", "fuel")["cross_validation"]["accuracy"] > 0.85
    judged = ask(*common, "--graph", "heat -> shrinkage", "--target", "shrinkage", "--holdout", path, "-o", saved)
    assert judged["holdout"]["rmse"] == pytest.approx(0.45, abs=0.1)
    assert gmtool.predict(saved, path, "shrinkage").assessment["rmse"] == pytest.approx(judged["holdout"]["rmse"])


def test_plain_learning_still_bins_sampled_numbers():
    answer = gmtool.learn(kiln_rows(60), method="chow-liu")
    assert {column["name"]: column["type"] for column in answer.columns}["heat"] == "binned"


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"graph": "heat -> fuel"}, InputError, "discrete variable 'fuel' has the continuous parent 'heat'"),
        ({"require": "heat -> fuel"}, InputError, "continuous parent"),
        ({"method": "naive-bayes", "target": "heat"}, UsageError, "is real"),
        ({"score": "bdeu"}, UsageError, "bic"),
        ({"bins": 3}, UsageError, "--bins"),
    ],
)
def test_refusals(options, error, words):
    with pytest.raises(error, match=words):
        learn(kiln_rows(30), **options)


def test_a_cell_that_is_no_number_is_refused_with_its_line(file):
    with pytest.raises(InputError, match=r"rows.csv:3: 'heat' is real, and 'hot' is not a number"):
        gmtool.predict(KILN, file("rows.csv", "fuel,heat\ngas,1200\ngas,hot\n"))
