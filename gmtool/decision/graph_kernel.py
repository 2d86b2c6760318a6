"""The loops of ``Graph``."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, uchar

from gmtool.arrays import Ints


def predecessors(starts: intp[::1], columns: cython.int[::1], live: uchar[::1], width: intp) -> tuple[Ints, Ints]:
    """Return a ragged array of the rows that have a live entry in each column."""
    heads: intp[::1] = np.zeros(width + 2, np.intp)
    rows: intp[::1] = np.empty(len(columns), np.intp)
    count: intp = len(starts) - 1
    with cython.nogil:
        for entry in range(starts[count]):
            heads[columns[entry] + 2] += live[entry]
        for column in range(width):
            heads[column + 2] += heads[column + 1]
        for row in range(count):
            for entry in range(starts[row], starts[row + 1]):
                if live[entry]:
                    rows[heads[columns[entry] + 1]] = row
                    heads[columns[entry] + 1] += 1
    return np.asarray(heads)[: width + 1], np.asarray(rows)


def attract(
    heads: intp[::1],
    rows: intp[::1],
    choice_states: intp[::1],
    seeds: intp[::1],
    untouched: uchar[::1],
    missing: intp[::1],
    via: intp[::1],
) -> None:
    """Touch the seeds, breadth first. A state joins once it misses no choice, and touches those that lead to it."""
    queue: intp[::1] = np.empty(len(choice_states), np.intp)
    size: intp = len(seeds)
    done: intp = 0
    with cython.nogil:
        for place in range(size):
            queue[place], untouched[seeds[place]] = seeds[place], False
        while done < size:
            state = choice_states[queue[done]]
            missing[state] -= 1
            if missing[state] == 0:
                via[state] = queue[done]
                for place in range(heads[state], heads[state + 1]):
                    if untouched[rows[place]]:
                        queue[size], untouched[rows[place]] = rows[place], False
                        size += 1
            done += 1


def strong_components(starts: intp[::1], columns: cython.int[::1], live: uchar[::1]) -> Ints:
    """Name each node's strongly connected component by one of its members (Tarjan, 1972, without recursion)."""
    count: intp = len(starts) - 1
    component: intp[::1] = np.full(count, -1, np.intp)
    found: intp[::1] = np.zeros(count, np.intp)
    lowest: intp[::1] = np.empty(count, np.intp)
    cursor: intp[::1] = np.array(starts)
    path: intp[::1] = np.empty(count, np.intp)
    waiting: intp[::1] = np.empty(count, np.intp)
    clock: intp = 0
    held: intp = 0
    with cython.nogil:
        for root in range(count):
            depth: intp = -1 if found[root] else 0
            path[0] = root
            while depth >= 0:
                node = path[depth]
                if not found[node]:
                    clock += 1
                    found[node], lowest[node], waiting[held] = clock, clock, node
                    held += 1
                if cursor[node] < starts[node + 1]:
                    other: intp = columns[cursor[node]]
                    if live[cursor[node]] and not found[other]:
                        depth += 1
                        path[depth] = other
                        continue  # this edge is looked at again on the way back
                    if live[cursor[node]] and component[other] < 0:
                        lowest[node] = min(lowest[node], lowest[other])
                    cursor[node] += 1
                    continue
                while lowest[node] == found[node] and component[node] < 0:
                    held -= 1
                    component[waiting[held]] = node
                depth -= 1
    return np.asarray(component)
