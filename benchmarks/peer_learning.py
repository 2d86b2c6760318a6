"""The peers' side of the learning suite. Each function prepares, and returns the work that is timed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

Work = Callable[[], Any]


def _learner(rows: Path, *template: Any) -> Any:
    import pyagrum

    learner = pyagrum.BNLearner(str(rows), *template)
    learner.setNumberOfThreads(1)
    return learner


def _network(path: Path) -> Any:
    import pyagrum

    pyagrum.setNumberOfThreads(1)
    return pyagrum.loadBN(str(path))


def hill_climbing(rows: Path) -> Work:
    learner = _learner(rows)
    learner.useScoreBIC()
    learner.useNoPrior()
    learner.useGreedyHillClimbing()
    return lambda: learner.learnDAG()


def pc(rows: Path) -> Work:
    learner = _learner(rows)
    learner.usePC()
    return lambda: learner.learnPDAG()


def em_iteration(rows: Path, model: Path) -> Work:
    network = _network(model)
    learner = _learner(rows, network, [""])
    learner.useBDeuPrior(1.0)
    learner.useEM(1e-9)
    learner.EMsetMaxIter(1)
    return lambda: learner.learnParameters(network.dag())


def posteriors(model: Path, evidence: list[dict[str, str]], target: str) -> Work:
    import pyagrum

    network = _network(model)

    def work() -> list[list[float]]:
        engine, shares = pyagrum.LazyPropagation(network), []
        engine.setTargets({target})
        for row in evidence:
            engine.updateEvidence(row)
            shares.append(engine.posterior(target).tolist())
        return shares

    return work


def fit_by_pyagrum(rows: Path, model: Path) -> Work:
    network = _network(model)

    def work() -> Any:
        learner = _learner(rows, network)
        learner.useBDeuPrior(1.0)
        return learner.learnParameters(network.dag())

    return work


def fit_by_pgmpy(rows: Path, model: Path) -> Work:
    import pandas
    from pgmpy.models import DiscreteBayesianNetwork

    network = _network(model)
    arcs = [(network.variable(parent).name(), network.variable(child).name()) for parent, child in network.arcs()]
    return lambda: DiscreteBayesianNetwork(arcs).fit(pandas.read_csv(rows, dtype="category", keep_default_na=False))
