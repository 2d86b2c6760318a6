"""Influence diagrams beside pyAgrum's ShaferShenoyLIMIDInference, with no forgetting, on generated diagrams."""

import json
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import ask, fastest, process, table

import gmtool

_PEER = """
import pyagrum as gum
try:
    from pyagrum.influence_diagram import ShaferShenoyLIMIDInference, loadID
except ImportError:
    from pyagrum import ShaferShenoyLIMIDInference, loadID

def solve(diagram):
    engine = ShaferShenoyLIMIDInference(diagram)
    engine.addNoForgettingAssumption([diagram.variable(node).name() for node in diagram.decisionOrder()])
    engine.makeInference()
    return engine.MEU()["mean"]
"""


class _Diagram:
    def __init__(self) -> None:
        self.rng, self.sizes = np.random.default_rng(0), dict[str, int]()
        self.parts: dict[str, dict[str, Any]] = {"chance": {}, "decisions": {}, "utilities": {}}

    def chance(self, name: str, states: int, parents: Sequence[str]) -> str:
        rows = self.rng.dirichlet(np.ones(states), [self.sizes[parent] for parent in parents]).tolist()
        self.parts["chance"][name] = {"states": [f"s{n}" for n in range(states)], "parents": parents, "table": rows}
        self.sizes[name] = states
        return name

    def decision(self, name: str, options: int, seen: Sequence[str]) -> str:
        seen = [*seen, *list(self.parts["decisions"])[-1:]]
        self.parts["decisions"][name] = {"options": [f"a{n}" for n in range(options)], "observes": seen}
        self.sizes[name] = options
        return name

    def utility(self, parents: Sequence[str]) -> None:
        values = self.rng.normal(0, 10, [self.sizes[parent] for parent in parents]).tolist()
        self.parts["utilities"][f"u{len(self.parts['utilities'])}"] = {"parents": parents, "table": values}

    def some(self, names: Sequence[str], count: int) -> list[str]:
        return list(map(str, self.rng.permutation(names)[:count]))

    def saved(self, path: Path) -> Path:
        path.write_text(json.dumps({"gmtool": 1, "kind": "influence-diagram", **self.parts}))
        gmtool.convert(path, path.with_suffix(".bifxml"))
        return path.with_suffix(".bifxml")


def _process(width: int, states: int, seen: int, stages: int) -> _Diagram:
    """A factored process, of whose ``width`` variables ``seen`` are observed at each stage."""
    diagram = _Diagram()
    now = [diagram.chance(f"x0_{n}", states, []) for n in range(width)]
    for stage in range(1, stages + 1):
        act = diagram.decision(f"d{stage}", 3, now[:seen])
        parents = [[now[n], *diagram.some(now[:n] + now[n + 1 :], 1), *[act] * (n % 2 == 0)] for n in range(width)]
        now = [diagram.chance(f"x{stage}_{n}", states, own) for n, own in enumerate(parents)]
        diagram.utility([act, *diagram.some(now, 2)])
    return diagram


def _layered(variables: int, reach: int, decisions: int) -> _Diagram:
    """A random network in which each parent is among the last ``reach`` variables."""
    diagram, names = _Diagram(), list[str]()
    for number in range(variables):
        if number % (variables // decisions) == variables // decisions // 2:
            names.append(diagram.decision(f"d{number}", 2, diagram.some([n for n in names[-reach:] if n[0] == "x"], 1)))
        names.append(diagram.chance(f"x{number}", 2, diagram.some(names[-reach:], 3)))
        if number % 10 == 9:
            diagram.utility(diagram.some(names[-reach:], 3))
    return diagram


CASES = {
    "observed, 8 x 3 states, 5 stages": partial(_process, 8, 3, 8, 5),
    "observed, 12 x 2 states, 6 stages": partial(_process, 12, 2, 12, 6),
    "observed, 6 x 4 states, 4 stages": partial(_process, 6, 4, 6, 4),
    "half hidden, 4 x 2 states, 6 stages": partial(_process, 4, 2, 2, 6),
    "random, 100 variables, 3 decisions": partial(_layered, 100, 14, 3),
}


def run(corpus: Path, scratch: Path) -> None:
    header = ["Diagram", "API, s", "pyAgrum, s", "Ratio", "Process, s", "pyAgrum, s", "Ratio", "Difference"]
    table("Maximum expected utility and the policy", header, _rows(scratch))


def _rows(scratch: Path) -> Iterator[list[object]]:
    peer: dict[str, Any] = {}
    exec(_PEER, peer)  # the same few lines serve as the peer's whole process below
    for name, make in CASES.items():
        path = make().saved(scratch / "diagram.json")
        ours, theirs = partial(_from_scratch, gmtool.read(path)), partial(peer["solve"], peer["loadID"](str(path)))
        inside = fastest(ours, theirs, repeats=3)
        script = f"{_PEER}\nsolve(loadID({str(path)!r}))"
        whole = fastest(partial(ask, "decide", path), partial(process, sys.executable, "-c", script), repeats=3)
        yield [name, *inside, inside[1] / inside[0], *whole, whole[1] / whole[0], abs(ours() - theirs())]


def _from_scratch(diagram: Any) -> float:
    from gmtool.decision.diagrams.planning import _cheapest

    _cheapest.cache_clear()  # or repeats would not pay for their plans
    return gmtool.decide(diagram, threads=1).value
