"""The most probable explanation beside toulbar2: how soon each reaches the best known value, and proves it."""

import math
import re
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from corpus import competition_cases
from timing import table

import gmtool
from gmtool.api.conditions import Conditions
from gmtool.model.network import Kind, Network

SECONDS = 20
NEAR = 0.051  # in log10
# Each solver prints a line when it has loaded, one for each better assignment, and one if it proves the optimum.
TOULBAR2 = """
import sys, pytoulbar2
solver = pytoulbar2.CFN(vac=1, verbose=0)
print("loaded", flush=True)
solver.Read(sys.argv[1])
solver.Solve()
print("proved", flush=True)
"""
GMTOOL = """
import gc, sys, gmtool.inference.optimising.portfolio
from gmtool import formats
from gmtool.inference import methods, problem, simplify
from gmtool.stream import budget, job
gc.set_threshold(200_000)
print("loaded", flush=True)
run, best = job.Job(budget.Budget(time_limit=float(sys.argv[2]), threads=1)), -1e300
factors = simplify.simplify(formats.read(sys.argv[1]).factors, {}).factors
asked = problem.Problem(factors, problem.Task.MPE, tuple(range(len(factors.sizes))))
for solution in methods.METHODS["auto"].solutions(asked, run):
    if solution.explanations[0].log_value > best:
        best = solution.explanations[0].log_value
        print("New solution: energy:", -best, flush=True)
print("proved" if solution.guarantee == "exact" else "", flush=True)
"""


def run(corpus: Path, scratch: Path) -> None:
    warnings.simplefilter("ignore")
    rows = []
    for case in (case for case in competition_cases(corpus, exact=False) if case["task"] == "MPE"):
        path, target = _with_evidence(corpus, case, scratch), float(case["reference"])
        with ThreadPoolExecutor(2) as pool:
            runs = [pool.submit(_follow, script, path, target) for script in (GMTOOL, TOULBAR2)]
        rows.append(
            [case["id"], *(figure for pair in zip(*(run.result() for run in runs), strict=True) for figure in pair)]
        )
    both = [row[4] / row[3] for row in rows if max(row[3], row[4]) < math.inf]
    counts = [sum(row[column] < math.inf for row in rows) for column in range(3, 7)]
    header = ["Case", "Short by: gmtool", "toulbar2", "Reached, s: gmtool", "toulbar2", "Proved, s: gmtool", "toulbar2"]
    shown = [["" if cell == math.inf else cell for cell in row] for row in rows]
    table(f"The most probable explanation in {SECONDS} s", header, [*shown, ["cases", "", "", *counts]])
    print(f"\nOver the {len(both)} that both reach, gmtool is {geometric_mean(both):.2g} times sooner.")


def _with_evidence(corpus: Path, case: dict[str, str], scratch: Path) -> Path:
    """Write the case as one Markov network, since toulbar2 rescales a Bayesian one, and reads one evidence syntax."""
    network = gmtool.read(corpus / "uai" / case["model"])
    evidence = None if case["evidence"] == "-" else corpus / "uai" / case["evidence"]
    observed, sizes = Conditions.of(network, None, None, evidence, None, None).observed, network.factors.sizes
    factors = network.factors.extended(((v,), np.eye(1, sizes[v], state)) for v, state in observed.items())
    gmtool.write(Network(Kind.MARKOV, network.variables, factors), path := scratch / "case.uai")
    return path


def _follow(script: str, path: Path, target: float) -> tuple[float, float, float]:
    """Return the final shortfall in log10, and the seconds from loading until the target and until the proof."""
    # Without -P, a run from the checkout would import its sources, and not the installed copy.
    command = ["timeout", "-s", "KILL", str(SECONDS + 0.3), sys.executable, "-Pc", script, str(path), str(SECONDS)]
    short, reached, proved, started = math.inf, math.inf, math.inf, 0.0
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as solver:
        for line in solver.stdout:
            if line.startswith("loaded"):
                started = time.perf_counter()
            elif line.startswith("proved"):
                proved = time.perf_counter() - started
            elif match := re.match(r"New solution:.*energy: (\S+)", line):
                short = round(target + float(match[1]) / math.log(10), 2) + 0.0
                reached = min(reached, time.perf_counter() - started if short <= NEAR else math.inf)
    return short, reached, proved
