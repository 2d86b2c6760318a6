"""Belief functions beside py_dempster_shafer, and the growth of hierarchies and of probabilistic logic."""

import json
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from timing import ask_with_peak, fastest, table

import gmtool

FRAMES = (12, 20, 32)
FOCAL_SETS = 1000

Masses = dict[frozenset[str], float]


def run(corpus: Path, scratch: Path) -> None:
    header = ["Frame", "Focal sets after", "gmtool, ms", "py_dempster_shafer, ms", "Ratio", "Largest difference"]
    table(f"Dempster's rule on two sources of {FOCAL_SETS:,} focal sets, from dictionaries", header, _combinations())
    header = ["Model", "Size", "Asked", "Method", "Guarantee", "Seconds", "Peak, MiB"]
    table("Hierarchies and logic, whole process", header, _processes(scratch))


def random_masses(frame: list[str], chance: random.Random) -> Masses:
    weights: Masses = {}
    while len(weights) < FOCAL_SETS:
        weights[frozenset(name for name in frame if chance.random() < 0.5) or frozenset(frame)] = chance.random()
    total = sum(weights.values())
    return {focal: weight / total for focal, weight in weights.items()}


def ours(frame: list[str], one: Masses, other: Masses) -> object:
    """This also gives each hypothesis its three figures, which the peer is not asked for."""
    return gmtool.belief(gmtool.BeliefFunctions.of(frame, {"one": one, "other": other}), method="exact", threads=1)


def theirs(one: Masses, other: Masses) -> object:
    import pyds

    return pyds.MassFunction(one).combine_conjunctive(pyds.MassFunction(other))


def _combinations() -> Iterator[list[object]]:
    for size in FRAMES:
        frame, chance = [f"h{number}" for number in range(size)], random.Random(size)
        sources = random_masses(frame, chance), random_masses(frame, chance)
        answer, expected = ours(frame, *sources), theirs(*sources)
        difference = max(abs(focal["mass"] - expected[focal["set"]]) for focal in answer.masses)
        assert answer.focal_sets == len(expected)
        del expected
        mine, peer = fastest(partial(ours, frame, *sources), partial(theirs, *sources), repeats=2)
        yield [size, answer.focal_sets, 1e3 * mine, 1e3 * peer, peer / mine, difference]


def hierarchy(size: int) -> str:
    """A random tree, with a source for or against every hypothesis."""
    chance, children, sources = random.Random(0), {}, {}
    for node in range(1, size):
        children.setdefault(f"h{chance.randrange(node)}", []).append(f"h{node}")
        pro, contra = chance.randrange(40), chance.randrange(40)
        sources[f"s{node}"] = {f"h{node}": pro / 100, f"not h{node}": contra / 100, "*": (100 - pro - contra) / 100}
    return json.dumps({"gmtool": 1, "kind": "belief-hierarchy", "hypotheses": children, "sources": sources})


def chain(size: int) -> str:
    links = (f"0.7 <= P(x{n} | x{n - 1}) <= 0.9\n0.1 <= P(x{n} | not x{n - 1}) <= 0.2\n" for n in range(1, size))
    return "0.6 <= P(x0) <= 0.8\n" + "".join(links)


def clauses(size: int) -> str:
    """Three random clauses for each atom, with the probabilities that they have where the atoms are fair coins."""
    chance = random.Random(0)
    drawn = ([f"{'not ' * chance.randrange(2)}x{n}" for n in chance.sample(range(size), 3)] for _ in range(3 * size))
    return "".join(f"0.85 <= P({' or '.join(literals)}) <= 0.9\n" for literals in drawn)


def _processes(scratch: Path) -> Iterator[list[object]]:
    cases = [
        *((hierarchy, size, None) for size in (10_000, 100_000)),
        *((chain, size, query) for size in (200, 2000) for query in (f"x{size - 1}", f"x0 | x{size - 1}")),
        (chain, 200, None),
        *((clauses, size, "x0 and x1") for size in (20, 40)),
    ]
    for make, size, query in cases:
        command, path = ("belief", scratch / "m.json") if make is hierarchy else ("credal-bounds", scratch / "m.plog")
        path.write_text(make(size))
        runs = []
        arguments = command, path, "--time-limit", 15, *(["-q", query] if query else [])
        (seconds,) = fastest(lambda: runs.append(ask_with_peak(*arguments)), repeats=2)  # noqa: B023
        answer, peak = runs[-1]
        asked = (query or "all").replace("|", "given")
        yield [make.__name__, size, asked, answer.get("method"), answer.get("guarantee"), seconds, peak]
