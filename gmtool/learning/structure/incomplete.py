"""Structural EM: searching for a graph when cells are missing."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from gmtool.learning.completions import Completions
from gmtool.learning.parameters import counted
from gmtool.learning.structure.greedy import hill_climbing
from gmtool.learning.structure.search import Found, Search, Searcher
from gmtool.model.data import Data
from gmtool.stream.job import Job

_ROUNDS = 15
_QUIET_ROUNDS = 2  # in a row, each gaining less than the score's price of a parameter
_REFITS = 3  # of the tables, between two searches
_EFFORT = 0.1  # of each search but the last


def structural_em(searcher: Searcher, search: Search, job: Job) -> Iterator[Found]:
    """Complete the rows by the current network, search on the completed rows, and repeat until that changes little.

    Friedman (1997), "Learning belief networks in the presence of missing values and hidden variables".
    """
    return (Found(f"structural-em with {found.method}", found.parents) for found, _ in _rounds(searcher, search, job))


def completed(search: Search, job: Job) -> Data:
    """Return the rows as structural EM completes them in the end."""
    return deque(_rounds(hill_climbing, search, job), maxlen=1).pop()[1]


def _rounds(searcher: Searcher, search: Search, job: Job) -> Iterator[tuple[Found, Data]]:
    completions, parents, quiet = Completions(search.data, job, search.seed), search.start, 0
    rows = completions.redrawn(counted(search.data, [()] * len(parents), 1.0).network)
    for attempt in range(1, _ROUNDS + 1):
        is_last = quiet == _QUIET_ROUNDS or attempt == _ROUNDS
        effort = search.effort * (1 if is_last else _EFFORT)
        step = replace(search, data=rows.merged()[0], start=parents, effort=effort, seed=search.seed + attempt)
        for found in searcher(step, job):
            parents = found.parents
            yield found, step.data
        if is_last:
            return
        gain = step.scorer.graph(parents) - step.scorer.graph(step.start)
        quiet = quiet + 1 if gain < max(step.scorer.price, 1.0) else 0
        for _ in range(_REFITS):
            rows = completions.redrawn(counted(rows, parents, 1.0).network)
