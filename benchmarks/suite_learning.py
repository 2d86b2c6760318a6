"""Learning and prediction: the corpus's exact values, the quality of the searches, and times beside the peers."""

import gzip
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import peer_learning
from corpus import tsv, unpacked
from scipy.special import chdtrc
from timing import ask, fastest, table

import gmtool
from gmtool import formats
from gmtool.learning.coding import Cells
from gmtool.learning.independence import Tester
from gmtool.model.graph import Graph

SCORINGS = {"loglik": {"prior": 0}, "bde1": {"score": "bdeu"}, "bde10": {"score": "bdeu", "ess": 10}}
OBSERVED = 12  # of alarm's variables, in the rows whose posteriors are timed
TARGET = "LVFAILURE"


def run(corpus: Path, scratch: Path) -> None:
    table("Exact values", ["Kind", "Reproduced", "Largest relative error"], exact_values(corpus))
    header = ["Data", "Method", "BIC less the best known", "The best peer's", "Process, s"]
    table("Search, on one thread within 10 s", header, _searches(corpus))
    data, truth = corpus / "data/alarm-5k-missing20.csv.gz", corpus / "networks/alarm.bif.gz"
    answer = ask("learn", data, "--compare", truth, "--threads", 1, "--time-limit", 30)
    table("alarm-5k with a fifth of its cells missing", ["Distance", "s"], [[answer["distance"], answer["seconds"]]])
    header = ["Work", "gmtool, s", "pyAgrum, s", "pgmpy, s", "Ratio to the faster"]
    table("In process, on one thread", header, races(corpus, scratch))


def exact_values(corpus: Path) -> Iterator[list[object]]:
    """Recompute each ``exact.`` value of a score, a test or a likelihood, and stop at one that is off."""
    errors: dict[str, list[float]] = {}
    for case in tsv(corpus / "data/cases.tsv"):
        if re.match(r"exact\.(alarm-5k|sachs|mushroom|missing)\.", case["id"]):
            found, wanted = _value(corpus, case), float(case["value"])
            assert math.isclose(found, wanted, rel_tol=1e-6), f"{case['id']}: {found}, not {wanted}"
            errors.setdefault(case["metric"], []).append(abs(found / wanted - 1))
    return ([metric, len(own), max(own)] for metric, own in errors.items())


def _value(corpus: Path, case: dict[str, str]) -> float:
    path, (_, name, *_, last) = corpus / "data" / case["data"], case["id"].split(".")
    if name == "missing":
        return gmtool.predict(corpus / "networks/alarm.bif.gz", path).log_likelihood
    if case["metric"] in ("statistic", "p_value"):
        test, *names = re.match(r"(\w+) test of (\w+) and (\w+)(?: given ([\w,]*\w))?", case["task"]).groups("")
        data = Cells(formats.read_data(path)).coded(gmtool.read(corpus / "networks/alarm.bif.gz").variables)[0]
        x, y, *given = map(data.variables.number, filter(None, ",".join(names).split(",")))
        outcome = Tester(data, test).against(x, np.array([y]), tuple(given))
        full_freedom = (data.sizes[x] - 1) * (data.sizes[y] - 1) * data.sizes[given].prod()
        values = {"stat": outcome.statistics, "p": chdtrc(full_freedom, outcome.statistics), "p-adf": outcome.p_values}
        return float(values[last][0])
    graph = "V0 -> V5; V5 -> V20; V9 -> V20" if name == "mushroom" else _true_graph(corpus, name)
    if last in ("see", "do"):
        conditions = {"evidence" if last == "see" else "do": {"erk": 3}}
        return gmtool.infer(gmtool.learn(path, graph=graph).network, **conditions).marginals["akt"]["3"]
    answer = gmtool.learn(path, graph=graph, missing=[], **SCORINGS.get(last, {"score": last}))
    return answer.log_likelihood if last == "loglik" else answer.score


def _true_graph(corpus: Path, name: str) -> Graph:
    families = [row for row in tsv(corpus / "data/graphs.tsv") if row["graph"] == f"{name}.true"]
    arcs = [(parent, row["variable"]) for row in families for parent in re.findall(r"\w+", row["parents"])]
    return Graph.from_names(arcs=arcs)


def _searches(corpus: Path) -> Iterator[list[object]]:
    for case in tsv(corpus / "data/structure.tsv"):
        answer = ask("learn", corpus / "data" / case["data"], "--missing=", "--threads", 1, "--time-limit", 10)
        losses = (round(score - float(case["best"]), 1) + 0.0 for score in (answer["score"], float(case["peer"])))
        yield [case["id"], answer["method"], *losses, answer["seconds"]]


def races(corpus: Path, scratch: Path, most_rows: int = 10**6) -> Iterator[list[object]]:
    """Reading is timed only where it is named. A peer that is known to be the slower by far is not run."""
    alarm = unpacked(corpus, "alarm", scratch)
    network, learn = gmtool.read(alarm), partial(gmtool.learn, threads=1)

    def rows(name: str, copies: int = 1, most: int = most_rows) -> Path:
        header, *lines = gzip.decompress((corpus / f"data/{name}.csv.gz").read_bytes()).splitlines(keepends=True)
        (path := scratch / f"{name}-{copies}.csv").write_bytes(b"".join([header, *(lines * copies)[:most]]))
        return path

    for name in ("alarm-100k", "andes-5k"):
        ours = partial(learn, formats.read_data(path := rows(name)), method="hill-climbing")
        yield _race(f"Hill climbing, {name}", ours, peer_learning.hill_climbing(path))
    ours = partial(learn, formats.read_data(path := rows("alarm-20k")), method="pc", alpha=0.05)
    yield _race("PC, alarm-20k", ours, peer_learning.pc(path))
    path = rows("alarm-5k-missing20")
    ours = partial(learn, formats.read_data(path), graph=network, iterations=1)
    yield _race("One EM iteration with its start-up", ours, peer_learning.em_iteration(path, alarm))
    sheet = formats.read_data(rows("alarm-test-10k"))
    sheet.columns[:] = [column for column in sheet.columns if column.name != TARGET][:OBSERVED]
    evidence = [{one.name: one.texts[one.codes[row]] for one in sheet.columns} for row in range(len(sheet))]
    ours = partial(gmtool.predict, network, sheet, TARGET, threads=1)
    theirs = peer_learning.posteriors(alarm, evidence, TARGET)
    np.testing.assert_allclose(ours().probabilities, theirs(), atol=1e-5)
    yield _race(f"{len(sheet):,} posteriors", ours, theirs)
    path = rows("alarm-100k", copies=10)
    peers = peer_learning.fit_by_pyagrum(path, alarm), peer_learning.fit_by_pgmpy(path, alarm)
    yield _race("Reading and fitting a million rows", partial(learn, path, graph=network), *peers)


def _race(work: str, ours: Callable[[], Any], *peers: Callable[[], Any]) -> list[object]:
    (own,), theirs = fastest(ours, repeats=3), fastest(*peers, repeats=1)
    return [work, own, *theirs, *["not run"] * (2 - len(peers)), min(theirs) / own]
