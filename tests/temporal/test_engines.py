import math
from fractions import Fraction

import numpy as np
import pytest
from sequence_oracles import model_of, moments_in, paths, posterior, random_columns, random_document

import gmtool
from gmtool.temporal import engines, particles

STEPS = 3
pytestmark = pytest.mark.filterwarnings("ignore:a blank row")


def case(file, seed, *shape, **options):
    random = np.random.default_rng(seed)
    document = random_document(random, *shape, **options)
    return document, model_of(file, **document), random_columns(random, document, STEPS)


def assert_agrees(document, model, columns, tolerance, **options):
    names, methods = list(document["variables"]), set()
    known = {steps: posterior(document, columns, steps) for steps in range(1, STEPS + 1)}
    twice = {name: own * 2 for name, own in columns.items()} | {"sequence": np.repeat([1, 2], STEPS)}
    for task in ("filter", "smooth"):
        answer = gmtool.track(model, twice, task=task, query=names, **options)
        assert answer.log_likelihood / 2 == pytest.approx(known[STEPS][0], abs=tolerance)
        for step, name in known[STEPS][1]:
            truth = known[step + 1 if task == "filter" else STEPS][1][step, name]
            for row in (step, step + STEPS):
                assert moments_in(answer, row, name) == pytest.approx(truth, abs=tolerance, rel=tolerance)
        methods.add(answer.method)
    return methods


def assert_best_path(document, model, columns, **options):
    """The leaves are given no column, so that every discrete variable is on the path."""
    discrete = [name for name in document["variables"] if name[0] == "d"]
    summed = engines.Slices(model, range(len(columns)), gmtool.stream.job.Job()).outputs
    columns = {name: own for at, (name, own) in enumerate(columns.items()) if at not in summed}
    if not columns:
        return
    path, weight, moments = max(paths(document, columns, STEPS), key=lambda one: one[1])
    answer = gmtool.track(model, columns, task="viterbi", query=list(document["variables"]), **options)
    assert answer.log_likelihood == pytest.approx(math.log(weight))
    assert [{name: answer.path[name][step] for name in discrete} for step in range(STEPS)] == path
    for (step, name), truth in moments.items():
        assert moments_in(answer, step, name) == pytest.approx(truth, abs=1e-9)


@pytest.mark.parametrize("joint_states", [1024, 0], ids=["chain", "elimination"])
@pytest.mark.parametrize("seed", range(12))
def test_discrete_models_agree_with_every_path_listed(file, monkeypatch, seed, joint_states):
    monkeypatch.setattr(engines, "_JOINT_STATES", joint_states)
    problem = case(file, seed, 3 - seed % 2, 2 * (seed % 2), constrained=seed % 3 == 0, plain=True)
    assert "particles" not in assert_agrees(*problem, 1e-9)
    assert_best_path(*problem)


@pytest.mark.parametrize("seed", range(12))
def test_the_kalman_filter_agrees_with_the_dense_joint(file, seed):
    document, model, columns = case(file, seed, seed % 2, 4)
    columns |= {"d0": ["a", "b", "b"]} if seed % 2 else {}
    assert assert_agrees(document, model, columns, 1e-9) == {"kalman"}


@pytest.mark.parametrize("seed", range(4))
def test_states_that_switch_observed_series_are_tracked_exactly(file, seed):
    document, _, columns = case(file, seed, 1, 2)
    for node in document["variables"].values():
        if "weights" in node:
            node["parents"] = [parent.removesuffix("[t-1]") for parent in node["parents"][:1]]
            rows = 2 ** len(node["parents"])
            node["intercept"], node["variance"] = node["intercept"][:rows], node["variance"][:rows]
            node["weights"] = {name: own[:rows] for name, own in node["weights"].items() if name != "x1[t-1]"}
    columns |= {"d0": [None] * STEPS, "x0": [0.5, -1.0, 2.0]}
    assert assert_agrees(document, model_of(file, **document), columns, 1e-9) == {"forward", "forward-backward"}


@pytest.mark.parametrize("first", [0.5, math.nan])
def test_outputs_that_depend_on_each_other_agree_with_the_dense_joint(file, first):
    document, _, _ = case(file, 0, 1, 2, plain=True)
    node = document["variables"]["x1"]
    node["weights"] = {"x0": np.linspace(0.5, 2, len(node["variance"])).tolist()}
    columns = {"x0": [first, -1.0, 2.0], "x1": [1.0, 0.0, 3.0]}
    answer = gmtool.track(model_of(file, **document), columns)
    assert answer.log_likelihood == pytest.approx(posterior(document, columns, STEPS)[0])


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(6))
def test_particles_converge_on_switching_models(file, monkeypatch, seed):
    if seed >= 4:
        monkeypatch.setattr(particles, "_MOST_WORK", 0)
    problem = case(file, seed, 2, 2, constrained=seed % 2 == 0)
    assert_agrees(*problem, 0.06, method="particles", particles=10_000)
    assert_best_path(*problem, method="particles")


@pytest.mark.compiled
def test_particles_smooth_long_sequences_window_by_window(file):
    document = random_document(np.random.default_rng(5), 1, 3)
    model, random = model_of(file, **document), np.random.default_rng(0)
    columns = {"d0": random.choice(["a", "b"], 60), "x2": random.normal(size=60)}
    exact = gmtool.track(model, columns, task="smooth")
    sampled = gmtool.track(model, columns, task="smooth", method="particles", particles=12, lag=14)
    assert (exact.guarantee, sampled.guarantee) == ("exact", "estimate")
    assert sampled.means["x0"] == pytest.approx(exact.means["x0"], abs=1e-3)


def test_forecasting_is_filtering_steps_that_observe_nothing(file):
    document, model, columns = case(file, 1, 2, 1, constrained=True, plain=True)
    answer = gmtool.track(model, columns, task="forecast", horizon=1)
    assert [row["step"] for row in answer.rows] == [STEPS + 1]
    assert answer.log_likelihood == pytest.approx(posterior(document, columns, STEPS)[0])
    for (step, name), truth in posterior(document, columns, STEPS + 1)[1].items():
        assert step < STEPS or moments_in(answer, 0, name) == pytest.approx(truth)


@pytest.mark.parametrize("seed", range(6))
def test_smoothing_agrees_with_infer_on_the_unrolled_model(file, tmp_path, seed):
    _, model, columns = case(file, seed, 3, seed // 2, constrained=seed % 2 == 1, plain=True)
    gmtool.convert(model, tmp_path / "unrolled.json", steps=STEPS)
    cells = {f"{name}_{t + 1}": value for name, own in columns.items() for t, value in enumerate(own)}
    evidence = {name: value for name, value in cells.items() if value is not None and value == value}
    static = gmtool.infer(tmp_path / "unrolled.json", evidence=evidence)
    answer = gmtool.track(model, columns, task="smooth", query=["d0", "d1", "d2"])
    assert answer.log_likelihood == pytest.approx(static.log10_z * math.log(10))
    for name, shares in answer.probabilities.items():
        for step in (step for step in range(STEPS) if f"{name}_{step + 1}" not in evidence):
            assert shares[step, 0] == pytest.approx(static.marginals[f"{name}_{step + 1}"]["a"])


def test_constraints_with_gates_hold_in_every_engine(file, monkeypatch):
    states = list("abcdefg")
    free = {"states": states, "table": [1 / 7] * 7}
    rule = " or ".join(f"(u={s} and v[t-1]={s} and w!={s})" for s in states)
    model = model_of(file, variables={"u": free, "v": free, "w": free}, constraints=[rule])
    columns = {"v": ["c", "e", None], "w": [None, None, "a"]}
    answers = [gmtool.track(model, columns), gmtool.track(model, columns, method="particles", particles=50)]
    monkeypatch.setattr(engines, "_JOINT_STATES", 0)
    for answer in [*answers, gmtool.track(model, columns)]:
        assert [row["u"] for row in answer.rows[1:]] == ["c", "e"]
        assert answer.log_likelihood == pytest.approx(math.log(6 / 7**6))


@pytest.mark.parametrize("size", [1000, 40])
def test_a_state_that_seemed_ruled_out_can_come_back(file, monkeypatch, size):
    monkeypatch.setattr(engines, "_PIECE_BYTES", 40 * size)
    outputs = {"y": {"states": [0, 1], "table": [[0.9, 0.1], [0.1, 0.9]]}}
    model = model_of(file, kind="hmm", states=[0, 1], start=[0.5, 0.5], transition=[[1, 0], [0, 1]], outputs=outputs)
    for task in ("filter", "smooth"):
        answer = gmtool.track(model, {"y": np.repeat([0, 1], [500, 501])}, task=task)
        assert answer.probabilities["state"][-1 if task == "filter" else 0] == pytest.approx([0.1, 0.9])
        assert answer.log_likelihood == pytest.approx(500 * math.log(0.09) + math.log(0.5))


def exact_smoother(transition, noise, observation, error, values, prior):
    """Rauch, Tung and Striebel's recursions on fractions, for two states and one output."""

    def exact(numbers):
        return np.vectorize(Fraction, otypes=[object])(numbers)

    moves, noise, seeing, history = exact(transition), exact(noise), exact(observation), []
    mean, spread, total = exact([0, 0]), exact(np.eye(2)) * prior, 0.0
    for value in values:
        ahead = mean, spread
        if value == value:
            variance, miss = seeing @ spread @ seeing + Fraction(error), Fraction(value) - seeing @ mean
            total -= (math.log(math.tau * variance) + miss**2 / variance) / 2
            gain = spread @ seeing / variance
            mean, spread = mean + gain * miss, spread - np.outer(gain, gain) * variance
        history.append((mean, spread, *ahead))
        mean, spread = moves @ mean, moves @ spread @ moves.T + noise
    smoothed = [history[-1][:2]]
    for (mean, spread, _, _), (_, _, next_mean, ahead) in zip(history[-2::-1], history[:0:-1], strict=True):
        (a, b), (c, d) = ahead
        gain = spread @ moves.T @ np.array([[d, -b], [-c, a]]) / (a * d - b * c)
        later = smoothed[-1]
        smoothed.append((mean + gain @ (later[0] - next_mean), spread + gain @ (later[1] - ahead) @ gain.T))
    return total, np.array([[*mean, *np.diag(spread)] for mean, spread in smoothed[::-1]], float)


@pytest.mark.parametrize(("prior", "error"), [(None, 2.0), (None, 0.0), (2.0**45, 2.0**-30)])
def test_a_diffuse_or_vast_start_loses_no_digits(file, prior, error):
    transition, noise, values = [[1, 1], [0, 0.5]], [[error, 0], [0, 0.25]], [math.nan, 3, math.nan, 5, 4, 8, math.nan]
    matrices = {"transition": transition, "transition_covariance": noise, "observation": [2, 1]}
    start = {} if prior is None else {"start_covariance": [prior, prior]}
    model = model_of(
        file, kind="state-space", states=["u", "v"], outputs=["y"], observation_covariance=error, **matrices, **start
    )
    total, truth = exact_smoother(transition, noise, [2, 1], error, values, Fraction(prior or 10**40))
    answer = gmtool.track(model, {"y": values}, task="smooth")
    assert pytest.approx(truth, rel=1e-7, abs=0) == np.array([*answer.means.values(), *answer.variances.values()]).T
    assert answer.log_likelihood == pytest.approx(total + (0 if prior else math.log(1e40)))
    if prior is None:
        assert [row["u"] is None for row in gmtool.track(model, {"y": values}).rows] == [True] * 3 + [False] * 4


def test_a_root_that_has_settled_gives_the_same_answers():
    values = np.random.default_rng(0).normal(size=400).cumsum()
    values[200:203] = np.nan
    answer = gmtool.track("sample_models/reservoir.json", {"gauge": values}, task="smooth")
    precision, pull = np.zeros((800, 800)), np.zeros(800)
    link = np.array([[-1, -1, 1, 0], [0, -1, 0, 1]])
    for step, value in enumerate(values):
        if step:
            precision[2 * step - 2 : 2 * step + 2, 2 * step - 2 : 2 * step + 2] += link.T * [1 / 4, 4] @ link
        if value == value:
            precision[2 * step, 2 * step] += 1 / 36
            pull[2 * step] = value / 36
    covariance = np.linalg.inv(precision)
    assert answer.means["level"] == pytest.approx((covariance @ pull)[::2], abs=1e-9)
    assert answer.variances["trend"] == pytest.approx(np.diag(covariance)[1::2], rel=1e-9)


@pytest.mark.compiled
@pytest.mark.parametrize("constrained", [False, True])
def test_samples_follow_the_model(file, constrained):
    document, model, _ = case(file, 3, 2, 2, constrained=constrained)
    data = gmtool.sample(model, 20_000, steps=STEPS).data
    for (step, name), (mean, variance) in posterior(document, {}, STEPS)[1].items():
        column = data.variables.number(name)
        drawn = (data.codes[column] if name[0] == "d" else data.values([column])[0])[step::STEPS]
        assert drawn.mean() == pytest.approx(mean, abs=1e-9 + 4 * math.sqrt(abs(variance) / 20_000))
        assert drawn.var() == pytest.approx(variance, rel=0.08, abs=1e-9)
