"""Random models of a chosen size, as UAI files."""

from pathlib import Path

import numpy as np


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
