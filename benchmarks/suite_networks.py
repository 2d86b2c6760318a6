"""Reading plus all marginals of real Bayesian networks, beside pyAgrum and pgmpy."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import peer_marginals
from corpus import networks, unpacked
from timing import GMTOOL, fastest, process, table

import gmtool

LARGE = "water andes pathfinder mildew barley pigs diabetes munin munin2 munin3 munin4".split()  # noqa: SIM905
SMALL = ("asia", "alarm", "hepar2")


def run(corpus: Path, scratch: Path) -> None:
    header = ["Network", "API, ms", "pyAgrum, ms", "Ratio", "Process, ms", "pyAgrum, ms", "Ratio"]
    table("Reading and all marginals", header, _large(corpus, scratch))
    table("Small networks, in process", ["Network", "gmtool, ms", "pyAgrum, ms", "pgmpy, ms"], _small(corpus, scratch))
    asia = unpacked(corpus, "asia", scratch)
    commands = [GMTOOL, "infer", asia, "--json"], [sys.executable, "-c", "import numpy"]
    ours, numpy = fastest(*(partial(process, *command) for command in commands), repeats=30)
    header = ["`gmtool infer asia.bif --json`, ms", "`import numpy`, ms", "Ratio"]
    table("Start-up", header, [[1e3 * ours, 1e3 * numpy, ours / numpy]])


def _marginals(path: Path, evidence: dict[str, str]) -> dict[str, dict[str, float]]:
    return gmtool.infer(gmtool.read(path), evidence=evidence, threads=1).marginals


def _large(corpus: Path, scratch: Path) -> Iterator[list[object]]:
    ratios, cases, evidence_file = [], networks(corpus), scratch / "evidence.json"
    for name in LARGE:
        path, evidence = unpacked(corpus, name, scratch), cases[name]["evidence"]
        evidence_file.write_text(json.dumps(evidence))
        theirs = peer_marginals.pyagrum(path, evidence)
        for variable, states in _marginals(path, evidence).items():
            np.testing.assert_allclose(list(states.values()), theirs[variable], atol=1e-5)
        times = fastest(
            partial(_marginals, path, evidence),
            partial(peer_marginals.pyagrum, path, evidence),
            partial(process, GMTOOL, "infer", path, "--evidence-file", evidence_file, "--json", "--threads", 1),
            partial(process, sys.executable, peer_marginals.__file__, "pyagrum", path, evidence_file),
        )
        ratios.append((times[1] / times[0], times[3] / times[2]))
        yield [name, 1e3 * times[0], 1e3 * times[1], ratios[-1][0], 1e3 * times[2], 1e3 * times[3], ratios[-1][1]]
    in_process, whole = map(geometric_mean, zip(*ratios, strict=True))
    yield ["geometric mean", "", "", in_process, "", "", whole]


def _small(corpus: Path, scratch: Path) -> Iterator[list[object]]:
    for name in SMALL:
        path, evidence = unpacked(corpus, name, scratch), networks(corpus)[name]["evidence"]
        solvers = _marginals, peer_marginals.pyagrum, peer_marginals.pgmpy
        yield [name, *(1e3 * seconds for seconds in fastest(*(partial(solve, path, evidence) for solve in solvers)))]
