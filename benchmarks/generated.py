"""Random models and data of a chosen size, as files."""

import json
from pathlib import Path

import numpy as np

import gmtool


def _write(path: Path, header: str, count: int, scopes: list[tuple[int, ...]], tables: list[np.ndarray]) -> Path:
    lines = [header, count, "2 " * count, len(scopes)]
    lines += [" ".join(map(str, (len(scope), *scope))) for scope in scopes]
    lines += [f"{table.size} " + " ".join(f"{entry:.6g}" for entry in table.flat) for table in tables]
    path.write_text("\n".join(map(str, lines)))
    return path


def chain(folder: Path, length: int) -> Path:
    first = np.random.default_rng(length).integers(1, 1000, (length, 2)) / 1000
    tables = list(np.stack([first, 1 - first], axis=-1))
    scopes = [(0,), *((child - 1, child) for child in range(1, length))]
    return _write(folder / f"chain{length}.uai", "BAYES", length, scopes, [tables[0][0], *tables[1:]])


def grid(folder: Path, side: int, coupling: float = 1.0) -> Path:
    """An Ising spin glass."""
    random, cells = np.random.default_rng(side), np.arange(side * side).reshape(side, side)
    edges = [
        *zip(cells[:, :-1].flat, cells[:, 1:].flat, strict=True),
        *zip(cells[:-1].flat, cells[1:].flat, strict=True),
    ]
    tables = [np.exp(random.uniform(-1, 1) * np.array([1, -1])) for _ in cells.flat]
    tables += [np.exp(random.uniform(-coupling, coupling) * np.array([1, -1, -1, 1])) for _ in edges]
    return _write(folder / f"grid{side}.uai", "MARKOV", cells.size, [*((cell,) for cell in cells.flat), *edges], tables)


def ladder(folder: Path, length: int, extension: str = "bif") -> Path:
    """A Bayesian network of three-state variables, each with the two before it as parents."""
    random, names = np.random.default_rng(length), [f"v{number}" for number in range(length)]
    scopes = (names[max(number - 2, 0) : number + 1] for number in range(length))
    tables = [(scope, random.dirichlet([1] * 3, [3] * (len(scope) - 1))) for scope in scopes]
    network = gmtool.Network.from_tables("bayesian-network", dict.fromkeys(names, "abc"), tables)
    gmtool.write(network, path := folder / f"ladder{length}.{extension}")
    return path


def rows(folder: Path, count: int, columns: int = 16, missing: float = 0) -> Path:
    path = folder / f"rows{count}x{columns}-{missing}.csv"
    gmtool.sample(ladder(folder, columns), count, missing=missing, output=path)
    return path


def corridor(folder: Path, states: int) -> Path:
    """An MDP in which each step right may slip back, and the last cell pays."""
    lines = ["discount: 0.95", "values: reward", f"states: {states}", "actions: walk wait", "T: wait identity"]
    for state in range(states):
        lines += [f"T: walk : {state} : {(state + 1) % states} 0.8", f"T: walk : {state} : {(state - 1) % states} 0.2"]
    (path := folder / f"corridor{states}.mdp").write_text("\n".join([*lines, f"R: * : {states - 1} : * : * 1"]))
    return path


def stages(folder: Path, count: int) -> Path:
    """An influence diagram in which each decision sees a state, earns by it, and sways the next."""
    random, parts = np.random.default_rng(count), {"chance": {}, "decisions": {}, "utilities": {}}
    for stage in range(count):
        parents, both = [f"s{stage - 1}", f"d{stage - 1}"] * (stage > 0), [f"s{stage}", f"d{stage}"]
        table = random.dirichlet([1] * 3, [3] * len(parents)).tolist()
        parts["chance"][both[0]] = {"states": list("abc"), "parents": parents, "table": table}
        parts["decisions"][both[1]] = {"options": list("xyz"), "observes": both[:1]}
        parts["utilities"][f"u{stage}"] = {"parents": both, "table": random.random((3, 3)).tolist()}
    (path := folder / f"stages{count}.json").write_text(json.dumps({"gmtool": 1, "kind": "influence-diagram", **parts}))
    return path
