"""Gaussian networks beside pgmpy, mixtures beside scikit-learn, and ten times the size."""

import json
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pgmpy.models import LinearGaussianBayesianNetwork
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits
from timing import GMTOOL, ask_with_peak, fastest, process, table

import gmtool
from gmtool.model.data import Data
from gmtool.model.variables import Variable, Variables

ROWS = 100_000
OPENING = """
import sys, pandas
from pgmpy.models import LinearGaussianBayesianNetwork
network = LinearGaussianBayesianNetwork.load(sys.argv[1])
"""
PEER_QUERY = "network.predict_probability(pandas.DataFrame({sys.argv[2]: [1.0]}))"
PEER_FIT = "network.fit(pandas.read_csv(sys.argv[2]))"


def banded(path: Path, size: int, reach: int) -> Path:
    """Write, in pgmpy's JSON, a network in which each variable has up to three parents among the last few."""
    random, cpds = np.random.default_rng(size), {}
    for child in range(size):
        parents = [f"x{one}" for one in random.permutation(np.arange(max(child - reach, 0), child))[:3]]
        weights = {name: [random.uniform(-0.6, 0.6)] for name in ("(Intercept)", *parents)}
        cpds[f"x{child}"] = {"coefficients": weights, "variance": [random.uniform(0.5, 2)], "parents": parents}
    arcs = [[parent, child] for child, own in cpds.items() for parent in own["parents"]]
    path.write_text(json.dumps({"nodes": list(cpds), "arcs": arcs, "cpds": cpds}))
    return path


def _jobs(scratch: Path) -> dict[str, tuple[Any, Any]]:
    jobs, python = {}, partial(process, sys.executable, "-c")
    for size in (50, 1000):
        path, last = banded(scratch / f"banded{size}.json", size, 8), f"x{size - 1}"
        ours, theirs = gmtool.read(path), LinearGaussianBayesianNetwork.load(path)
        jobs[f"All posteriors, {size:,} variables, API"] = (
            partial(gmtool.infer, ours, evidence={last: 1.0}),
            partial(theirs.predict_probability, pd.DataFrame({last: [1.0]})),
        )
    path, saved = scratch / "banded50.json", scratch / "rows.csv"
    ours, theirs = gmtool.read(path), LinearGaussianBayesianNetwork.load(path)
    rows = gmtool.sample(ours, ROWS).data
    frame = pd.DataFrame(rows.reals.T, columns=list(ours.variables.numbers))
    frame[: ROWS // 10].to_csv(saved, index=False)
    known = frame.drop(columns="x25")
    assert np.allclose(gmtool.predict(ours, rows, "x25").means, theirs.predict(known)["x25"], atol=1e-5)
    return jobs | {
        "All posteriors, 50 variables, process": (
            partial(process, GMTOOL, "infer", path, "-e", "x49=1", "--json"),
            partial(python, OPENING + PEER_QUERY, path, "x49"),
        ),
        "Sample 100,000 rows, API": (partial(gmtool.sample, ours, ROWS), partial(theirs.simulate, ROWS)),
        "Predict 100,000 rows, API": (partial(gmtool.predict, ours, rows, "x25"), partial(theirs.predict, known)),
        "Fit 100,000 rows, API": (partial(gmtool.learn, rows, model="hybrid", graph=ours), partial(theirs.fit, frame)),
        "Fit 10,000 rows, process": (
            partial(process, GMTOOL, "learn", saved, "--model=hybrid", "--graph", path, "--json"),
            partial(python, OPENING + PEER_FIT, path, saved),
        ),
    }


def _structure(corpus: Path) -> list[object]:
    from pgmpy.causal_discovery import HillClimbSearch

    path = corpus / "data" / "sachs.2005.continuous.txt.gz"
    search = HillClimbSearch(scoring_method="bic-g", return_type="dag", show_progress=False)
    learn, frame = partial(gmtool.learn, path, model="hybrid"), pd.read_csv(path, sep="\t")
    own, peer = fastest(learn, partial(search.fit, frame), repeats=1)
    arcs = "; ".join(f"{parent} -> {child}" for parent, child in search.causal_graph_.edges())
    return [
        "Graph of Sachs, beside pgmpy: BIC",
        own,
        peer,
        peer / own,
        f"{learn().score:.1f}",
        f"{learn(graph=arcs).score:.1f}",
    ]


def _mixture() -> list[object]:
    random = np.random.default_rng(0)
    points = random.normal(0, 2, (5, 4))[random.integers(5, size=ROWS)] + random.normal(size=(ROWS, 4))
    rows = Data(Variables(Variable(name, ()) for name in "abcd"), np.full((4, ROWS), -1), None, points.T)
    learn = partial(gmtool.learn, rows, model="hybrid", hidden={"z": 5})
    theirs = GaussianMixture(5, tol=1e-7, max_iter=200, n_init=5, random_state=0)
    own, peer = fastest(learn, partial(theirs.fit, points), repeats=1)
    scores = learn().log_likelihood, ROWS * theirs.score(points)
    return [
        "Mixture of 100,000 rows, beside scikit-learn: log-likelihood",
        own,
        peer,
        peer / own,
        *(f"{one:.1f}" for one in scores),
    ]


def run(corpus: Path, scratch: Path) -> None:
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        times = {name: fastest(*pair, repeats=2) for name, pair in _jobs(scratch).items()}
        rows = [[name, own, peer, peer / own] for name, (own, peer) in times.items()]
        table("Linear Gaussian networks", ["Job", "gmtool, s", "pgmpy, s", "Ratio"], rows)
        header = ["Job", "gmtool, s", "Peer, s", "Ratio", "gmtool's score", "The peer's"]
        table("Learning with real variables", header, [_structure(corpus), _mixture()])
    chains = []
    for size in (10_000, 100_000):
        answer, peak = ask_with_peak("infer", banded(scratch / "chain.json", size, 1), "-e", f"x{size - 1}=1")
        chains.append([size, answer["seconds"], peak])
    table("All posteriors of a chain of Gaussians", ["Variables", "Seconds", "Peak, MiB"], chains)
