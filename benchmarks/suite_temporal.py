"""Sequences: the corpus's exact values, and times beside hmmlearn (with scaling) and statsmodels."""

import csv
import gzip
import json
import logging
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from hmmlearn import hmm
from statsmodels.tsa.statespace import kalman_smoother
from timing import GMTOOL, ask, fastest, process, table

import gmtool

LEVEL = {
    "transition": [[1]],
    "transition_covariance": [1469.1],
    "observation": [[1]],
    "observation_covariance": [15099],
}
PEER = """
import json, sys, numpy, pandas
from hmmlearn.hmm import CategoricalHMM
given, rows = json.load(open(sys.argv[1])), pandas.read_csv(sys.argv[2])
model = CategoricalHMM(10, implementation="scaling")
model.startprob_, model.transmat_ = numpy.array(given["start"]), numpy.array(given["transition"])
model.emissionprob_ = numpy.array(given["outputs"]["obs"]["table"])
pandas.DataFrame(model.predict_proba(rows[["obs"]].values, rows.groupby("seq").size().values)).to_csv(sys.argv[3])
"""


def saved(path: Path, **document: Any) -> Path:
    path.write_text(json.dumps({"gmtool": 1} | document))
    return path


def hidden_markov(path: Path, given: dict[str, Any]) -> Path:
    outputs = {"obs": {"states": list(range(20)), "table": given["emission"]}}
    chain = {"states": list(range(10)), "start": given["start"], "transition": given["transition"]}
    return saved(path, kind="hmm", outputs=outputs, **chain)


def state_space(path: Path, matrices: dict[str, Any], outputs: list[str]) -> Path:
    states = [f"x{at}" for at in range(len(matrices["transition"]))]
    return saved(path, kind="state-space", states=states, outputs=outputs, **matrices)


def run(corpus: Path, scratch: Path) -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    folder = corpus / "data"
    given = json.loads((folder / "hmm-params.json").read_text())
    models = {name: hidden_markov(scratch / f"{name}.json", given[name]) for name in ("true", "init")}
    with gzip.open(rows := folder / "hmm-sequences.csv.gz", "rt") as file:
        sequences, symbols, _ = np.loadtxt(file, int, delimiter=",", skiprows=1).T.copy()
    check_exact_values(folder, scratch, models, symbols)
    time_chains(given, models, sequences, symbols)
    ours = partial(process, GMTOOL, "track", models["true"], rows, "--task=smooth", "-o", scratch / "rows.csv")
    own, peer = fastest(
        ours, partial(process, sys.executable, "-c", PEER, models["true"], rows, scratch / "rows.csv"), repeats=2
    )
    table("Smoothing 100,000 steps, file to file", ["gmtool, s", "hmmlearn, s", "Ratio"], [[own, peer, peer / own]])
    time_kalman(scratch)
    time_growth(gmtool.read(models["true"]), gmtool.read(state_space(scratch / "level.json", LEVEL, ["y"])), symbols)


def check_exact_values(folder: Path, scratch: Path, models: dict[str, Path], symbols: np.ndarray) -> None:
    rows, nile, head = folder / "hmm-sequences.csv.gz", folder / "nile.csv", {"obs": symbols[:30]}
    years, volumes = np.loadtxt(nile, delimiter=",", skiprows=1).T
    level = state_space(scratch / "nile.json", LEVEL, ["volume"])
    known = state_space(scratch / "known.json", LEVEL | {"start_covariance": [1e7]}, ["volume"])
    gaps = np.where((abs(years - 1900.5) < 10) | (abs(years - 1940.5) < 10), np.nan, volumes)
    filtered, smoothed = gmtool.track(level, nile), gmtool.track(level, nile, task="smooth")
    best = gmtool.track(models["true"], head, task="viterbi")
    trained = gmtool.learn(rows, model="hmm", start=models["init"], prior=0, iterations=10).log_likelihood
    fit = ask("learn", nile, "--model", "local-level", "--columns", "volume")
    found = {
        "hmm.forward30": gmtool.track(models["true"], head).log_likelihood,
        "hmm.viterbi30": best.log_likelihood,
        "hmm.path30": best.path["state"],
        "hmm.forward": gmtool.track(models["true"], rows).log_likelihood,
        "hmm.viterbi": gmtool.track(models["true"], rows, task="viterbi").log_likelihood,
        "hmm.baum-welch-log": trained,
        "hmm.baum-welch-scaling": trained,
        "nile.known": gmtool.track(known, nile).log_likelihood,
        "nile.diffuse": filtered.log_likelihood,
        "nile.conditional": filtered.log_likelihoods[1:].sum(),
        "nile.gaps": gmtool.track(level, {"volume": gaps}).log_likelihood,
        "nile.smooth": [
            own["x0"][at] for one, at in ((smoothed, 0), (filtered, -1)) for own in (one.means, one.variances)
        ],
        "nile.fit": [fit["observation_variance"], fit["level_variance"]],
    }
    with (folder / "cases.tsv").open() as file:
        cases = [
            case
            for case in csv.DictReader(file, delimiter="\t")
            if case["id"].startswith(("exact.hmm.", "exact.nile."))
        ]
    results = []
    for case in cases:
        truth = np.array(case["value"].split(), float)
        error = float(np.max(np.abs(found[case["id"].removeprefix("exact.")] - truth) / np.maximum(np.abs(truth), 1)))
        results.append(
            [case["id"], error, "yes" if error <= (1e-3 if case["metric"] == "variances" else 1e-6) else "NO"]
        )
    table("The exact values for sequences", ["Case", "Relative error", "Reproduced"], results)


def time_chains(given: dict[str, Any], models: dict[str, Path], sequences: np.ndarray, symbols: np.ndarray) -> None:
    def peer(name: str) -> hmm.CategoricalHMM:
        model = hmm.CategoricalHMM(10, implementation="scaling", init_params="", n_iter=10, tol=-np.inf)
        model.startprob_, model.transmat_, model.emissionprob_ = (
            np.array(given[name][key]) for key in ("start", "transition", "emission")
        )
        return model

    true, start, columns = gmtool.read(models["true"]), gmtool.read(models["init"]), {"seq": sequences, "obs": symbols}
    theirs, shaped = peer("true"), (symbols[:, None], np.bincount(sequences))
    track, learn = (
        partial(gmtool.track, true, columns, threads=1),
        partial(gmtool.learn, model="hmm", prior=0, threads=1),
    )
    numbers = np.random.default_rng(0).normal(symbols // 2, 1.0)
    gaussian = partial(hmm.GaussianHMM, 10, implementation="scaling", n_iter=10, tol=-np.inf, random_state=0)
    few = {"y": numbers[:2000]}
    fitted, other = learn(few, hidden=10, restarts=1, iterations=10).network, gaussian().fit(few["y"][:, None])
    pairs = {
        "Forward": (track, partial(theirs.score, *shaped)),
        "Forward and backward": (partial(track, task="smooth"), partial(theirs.predict_proba, *shaped)),
        "Viterbi": (partial(track, task="viterbi"), partial(theirs.decode, *shaped)),
        "Baum-Welch, 10 updates": (
            partial(learn, columns, start=start, iterations=10),
            lambda: peer("init").fit(*shaped),
        ),
        "The same with Gaussian outputs": (
            partial(learn, {"seq": sequences, "y": numbers}, hidden=10, restarts=1, iterations=10),
            lambda: gaussian().fit(numbers[:, None], shaped[1]),
        ),
        "Forward, with Gaussian outputs": (
            partial(gmtool.track, fitted, {"y": numbers}),
            partial(other.score, numbers[:, None]),
        ),
        "Forward, 100 steps only": (
            partial(gmtool.track, true, {"obs": symbols[:100]}),
            partial(theirs.score, symbols[:100, None]),
        ),
    }
    times = {name: fastest(*pair, repeats=3 if "Gaussian" in name else 7) for name, pair in pairs.items()}
    rows = [[name, own, other, other / own] for name, (own, other) in times.items()]
    table("10 states and 100,000 steps, API", ["Job", "gmtool, s", "hmmlearn, s", "Ratio"], rows)


def time_kalman(scratch: Path) -> None:
    random, rows = np.random.default_rng(0), []
    seasons = np.eye(13, k=-1)
    seasons[:2, :2], seasons[2] = [[1, 1], [0, 1]], [0, 0, *[-1] * 11]
    cases = {
        "Local level": ([[1]], [1469.1], [[1]], 100_000, 0.0),
        "Local level, a tenth missing": ([[1]], [1469.1], [[1]], 100_000, 0.1),
        "Local level, short": ([[1]], [1469.1], [[1]], 100, 0.0),
        "Position and speed in a plane": (np.eye(4) + np.eye(4, k=2), [1, 1, 0.1, 0.1], np.eye(2, 4), 100_000, 0.0),
        "The same, a tenth missing": (np.eye(4) + np.eye(4, k=2), [1, 1, 0.1, 0.1], np.eye(2, 4), 100_000, 0.1),
        "Trend and 12 seasons": (seasons, [1, 0.1, 0.5, *[0] * 10], [[1, 0, 1, *[0] * 10]], 10_000, 0.0),
        "The same, a tenth of it missing": (seasons, [1, 0.1, 0.5, *[0] * 10], [[1, 0, 1, *[0] * 10]], 10_000, 0.1),
        "20 dense states, 5 outputs": (
            random.normal(0, 0.2, (20, 20)),
            [1] * 20,
            random.normal(size=(5, 20)),
            10_000,
            0.0,
        ),
    }
    for name, (moves, noise, seeing, steps, gaps) in cases.items():
        moves, seeing = np.array(moves, float), np.array(seeing, float)
        values = np.where(
            random.random((steps, len(seeing))) < gaps, np.nan, random.normal(size=(steps, len(seeing))).cumsum(axis=0)
        )
        columns = {f"y{at}": own for at, own in enumerate(values.T.copy())}
        matrices = {"transition": moves.tolist(), "transition_covariance": noise, "observation": seeing.tolist()}
        model = gmtool.read(
            state_space(
                scratch / "linear.json", matrices | {"observation_covariance": [4] * len(seeing)}, list(columns)
            )
        )
        peer = kalman_smoother.KalmanSmoother(len(seeing), len(moves), initialization="diffuse")
        peer.bind(values)
        peer["transition"], peer["design"], peer["selection"] = moves, seeing, np.eye(len(moves))
        peer["state_cov"], peer["obs_cov"] = np.diag(noise), 4 * np.eye(len(seeing))
        ours = partial(gmtool.track, model, columns, task="smooth", threads=1)
        theirs = partial(
            peer.smooth, smoother_output=kalman_smoother.SMOOTHER_STATE | kalman_smoother.SMOOTHER_STATE_COV
        )
        difference = float(np.abs(ours().means["x0"] - theirs().smoothed_state[0]).max())
        own, other = fastest(ours, theirs, repeats=3)
        rows.append([name, steps, own, other, other / own, difference])
    header = ["Model", "Steps", "gmtool, s", "statsmodels, s", "Ratio", "Largest difference"]
    table("The Kalman smoother with an exact diffuse start, API", header, rows)


def time_growth(chain: Any, level: Any, symbols: np.ndarray) -> None:
    values, rows = np.random.default_rng(0).normal(0, 40, 1_000_000).cumsum(), []
    for name, model, column, whole in (
        ("HMM", chain, "obs", np.tile(symbols, 10)),
        ("Local level", level, "y", values),
    ):
        for task in ("filter", "smooth", "viterbi")[: 3 if model is chain else 2]:
            calls = [partial(gmtool.track, model, {column: whole[:steps]}, task=task) for steps in (100_000, 1_000_000)]
            short, long = fastest(*calls)
            rows.append([name, task, short, long, long / short, calls[1]().log_likelihood])
    table("One long sequence, API", ["Model", "Task", "100,000, s", "A million, s", "Ratio", "Log-likelihood"], rows)
