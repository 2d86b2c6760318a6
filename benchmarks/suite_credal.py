"""Credal bounds: CREPO beside CREMA's published times and pyAgrum, the growth of 2U, and gaps on real networks."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from corpus import networks, tsv
from timing import ask, fastest, process, table

import gmtool
from gmtool.model.credal_network import CredalNetwork
from gmtool.model.variables import Variable, Variables

CREPO_SECONDS = 2
GAP_SECONDS = 10
POLYTREE_NODES = (100, 1000, 10_000)
GAP_QUERIES = {
    "alarm": ("HYPOVOLEMIA", {"CVP": "HIGH", "PCWP": "HIGH"}),
    "insurance": ("DrivingSkill", {"DrivHist": "Many", "Accident": "Severe"}),
    "hepar2": ("Cirrhosis", {"jaundice": "present", "ascites": "present", "fatigue": "present"}),
}


def run(corpus: Path, scratch: Path) -> None:
    cases = tsv(corpus / "credal/cases.tsv")
    header = ["Queries", "Count", "Exact", "API, median ms", "Process, median ms", "CREMA, median ms", "Ratio to API"]
    table(f"CREPO, at most {CREPO_SECONDS} s a query", header, _crepo(corpus, cases))
    header = ["Query", "gmtool, ms", "Error", "pyAgrum's sampling, ms", "Error"]
    table("Marginals from pairs of BIF files, whole process", header, _pairs(corpus, cases))
    table("2U, every variable of a random polytree", ["Nodes", "ms", "µs a node"], _polytrees())
    header = ["Network", "Query", "Observations", "Widest interval", "Gap", "Seconds"]
    table(f"Gaps with --epsilon 0.05, after at most {GAP_SECONDS} s", header, _gaps(corpus))


def _observed(case: dict[str, str]) -> list[str]:
    return [pair for pair in case["evidence"].split(",") if pair != "-"]


def _crepo(corpus: Path, cases: list[dict[str, str]]) -> Iterator[list[object]]:
    measured = []
    for case in (case for case in cases if case["model"].startswith("crepo/vmodel")):
        path, evidence = corpus / "credal" / case["model"], _observed(case)
        options = {"query": case["query"], "evidence": evidence, "threads": 1, "time_limit": CREPO_SECONDS}
        solve = partial(gmtool.credal_bounds, gmtool.read(path), **options)
        answer = solve()
        arguments = ["-q", case["query"], "--time-limit", CREPO_SECONDS, *(f"--evidence={pair}" for pair in evidence)]
        (ours,) = fastest(solve, repeats=3) if answer.seconds < 0.5 else (answer.seconds,)
        (whole,) = fastest(partial(ask, "credal-bounds", path, *arguments), repeats=1)
        measured.append((answer.guarantee == "exact", ours, whole, case["peer_seconds_exact"]))
    exact, ours, whole, _ = zip(*measured, strict=True)
    yield ["all", len(exact), sum(exact), 1e3 * median(ours), 1e3 * median(whole), "", ""]
    exact, ours, whole, theirs = zip(*(row for row in measured if row[-1] != "-"), strict=True)
    medians = [1e3 * median(map(float, seconds)) for seconds in (ours, whole, theirs)]
    yield ["those that CREMA answered", len(exact), sum(exact), *medians, medians[2] / medians[0]]


def _pairs(corpus: Path, cases: list[dict[str, str]]) -> Iterator[list[object]]:
    for case in cases:
        if case["id"] not in ("agrum-2U-1", "eps-asia-dysp", "eps-alarm-BP", "eps-insurance-Accident"):
            continue
        files = [corpus / "credal" / name for name in case["model"].split(",")]
        truth = np.array([case["lower"].split(","), case["upper"].split(",")], float)
        row: list[object] = [case["id"]]
        for solver in (_our_marginal, _sampled_marginal):
            solve = partial(solver, *files, case["query"])
            row += [1e3 * fastest(solve, repeats=2)[0], float(np.abs(solve() - truth).max())]
        yield row


def _our_marginal(lower: Path, upper: Path, query: str) -> np.ndarray:
    return np.transpose(list(ask("credal-bounds", lower, "--upper", upper, "-q", query)["bounds"][query].values()))


def _sampled_marginal(lower: Path, upper: Path, query: str) -> np.ndarray:
    """pyAgrum fills in only as many states as it has threads, so it gets one each."""
    return np.array(json.loads(process(sys.executable, "-c", _PYAGRUM, lower, upper, query).splitlines()[-1]))


_PYAGRUM = """
import json, pathlib, re, sys, tempfile
import pyagrum as gum
with tempfile.TemporaryDirectory() as folder:
    files = [pathlib.Path(folder, name) for name in ("min.bif", "max.bif")]
    for file, source in zip(files, sys.argv[1:3]):
        file.write_text(re.sub(r"(variable \\w+)\\s*\\n", r"\\1 {\\n", pathlib.Path(source).read_text()))
    net = gum.CredalNet(*map(str, files))
net.intervalToCredal()
graph = net.current_bn()
gum.setNumberOfThreads(sum(graph.variable(node).domainSize() for node in graph.nodes()))
engine = gum.CNMonteCarloSampling(net)
engine.setMaxTime(1)
engine.makeInference()
print(json.dumps([engine.marginalMin(sys.argv[3]).tolist(), engine.marginalMax(sys.argv[3]).tolist()]))
"""


def _polytrees() -> Iterator[list[object]]:
    for count in POLYTREE_NODES:
        random, parents = np.random.default_rng(0), [[] for _ in range(count)]
        for node in range(1, count):
            other = int(random.integers(node))
            child, parent = (other, node) if random.random() < 0.5 and len(parents[other]) < 3 else (node, other)
            parents[child].append(parent)
        lower = [0.9 * random.dirichlet([1, 1], 2 ** len(family)) for family in parents]
        variables = Variables(Variable(str(node), ("0", "1")) for node in range(count))
        network = CredalNetwork.from_intervals(variables, parents, lower, [table + 0.1 for table in lower])
        solve = partial(gmtool.credal_bounds, network, evidence=dict.fromkeys(range(0, count, 10), 0), method="2u")
        (seconds,) = fastest(solve, repeats=2)
        yield [count, 1e3 * seconds, 1e6 * seconds / count]


def _gaps(corpus: Path) -> Iterator[list[object]]:
    """Ask with a few observations near the query, and with the corpus's, which are more and further off."""
    for name, (query, near) in GAP_QUERIES.items():
        network = gmtool.read(corpus / f"networks/{name}.bif.gz")
        for evidence in (
            near,
            {key: state for key, state in networks(corpus)[name]["evidence"].items() if key != query},
        ):
            options = {"epsilon": 0.05, "threads": 1, "time_limit": GAP_SECONDS}
            answer = gmtool.credal_bounds(network, query=query, evidence=evidence, **options)
            widest = max(upper - lower for lower, upper in answer.bounds[query].values())
            yield [name, query, len(evidence), widest, answer.gap, answer.seconds]
