"""A problem as a circuit that sums children out before their parents.

With a vertex fixed for each row, it gives that member's expectation. A row that is left free takes the best vertex
apart for each slot that uses it, which no one member can do, so the circuit then gives an upper bound.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, starts_of
from gmtool.credal.circuit_kernel import EXPECTATION, INPUT, PRODUCT, Circuit
from gmtool.credal.problem import Member, Node, Problem, Unsuited
from gmtool.model.factors import Scope
from gmtool.stream.job import Job

MOST_SLOTS = 1 << 21
_MOST_AXES = 32
_SLOT_BYTES = 100
_LEAST_PROBABILITY = 1e-100  # the kernel's products cannot underflow with anything larger


class _Step(NamedTuple):
    kind: int
    scope: Scope
    inputs: tuple[int, ...] = ()
    signed: bool = False
    node: Node | None = None  # whose weights an input holds, or whose rows an expectation takes


class Layout:
    """The flat arrays of a ``Circuit``, whose docstring says what they mean."""

    def __init__(self, problem: Problem, order: Sequence[int], job: Job, most_slots: int = MOST_SLOTS) -> None:
        self.problem, self.steps = problem, _steps(problem, order)
        volumes = [problem.volume(step.scope) for step in self.steps]
        slots = sum(volumes)
        if slots > most_slots or max(len(step.scope) for step in self.steps) > _MOST_AXES:
            raise Unsuited(f"the network is too wide: its tables would have over {most_slots:,} entries")
        if not job.has_room(slots * _SLOT_BYTES):
            raise Unsuited("the memory limit leaves too little for the tables")
        self.step_starts = starts_of(volumes)
        self.kinds = np.array([step.kind for step in self.steps], np.intp)
        self.signed = np.array([step.signed for step in self.steps], np.uint8)
        self.widths = np.array([step.node.size if step.node else 0 for step in self.steps], np.intp)
        self.consumers = np.arange(len(self.steps))
        self.values, self.first, self.second = np.zeros(slots), np.zeros(slots, np.intp), np.zeros(slots, np.intp)
        self.nodes: list[tuple[Node, int]] = []  # each with the number of its first row
        self._row_steps: list[int] = []
        self._only_slots: list[int] = []
        for number, step in enumerate(self.steps):
            job.advance()
            self._lay_out(number, step)
        self.row_steps, self.only_slots = np.array(self._row_steps, np.intp), np.array(self._only_slots, np.intp)
        self.counts = np.concatenate([np.empty(0, np.intp), *(node.vertices.counts for node, _ in self.nodes)])
        self.row_vertices = starts_of(self.counts)
        self.row_points = starts_of(self.counts * self.widths[self.row_steps])
        self.points: Floats = np.concatenate([np.empty(0), *(n.vertices.points for n, _ in self.nodes)], axis=None)
        if any(((numbers > 0) & (numbers < _LEAST_PROBABILITY)).any() for numbers in (self.points, self.values)):
            raise Unsuited(f"a probability is below {_LEAST_PROBABILITY:g}")
        # About how many multiplications one evaluation takes, with its overhead.
        self.cost = int(slots * (2 + len(self.points) / max(len(self.counts), 1) / 2)) + 20 * len(self.steps) + 500

    def _lay_out(self, number: int, step: _Step) -> None:
        own = slice(*self.step_starts[number : number + 2])
        for source in step.inputs:
            self.consumers[source] = number
        if step.kind == INPUT:
            self.values[own] = 1 if step.node is None else step.node.weights
        elif step.kind == PRODUCT:
            for places, source in zip((self.first, self.second), step.inputs, strict=True):
                places[own] = self._slots(source, self.steps[source].scope, step.scope)
        elif step.node:
            first_row, rows = len(self._row_steps), len(step.node.sets)
            self.first[own] = self._slots(step.inputs[0], self.steps[step.inputs[0]].scope[:-1], step.scope)
            numbers = np.arange(first_row, first_row + rows)
            self.second[own] = self.problem.stretched(numbers, step.node.parents, step.scope)
            self.nodes.append((step.node, first_row))
            self._row_steps += [number] * rows
            self._only_slots += range(own.start, own.stop) if step.scope == step.node.parents else [-1] * rows

    def _slots(self, source: int, scope: Scope, over: Scope) -> Ints:
        """Return the first slot of ``source`` that agrees with each entry of a table over more variables."""
        start, stop = self.step_starts[source : source + 2].tolist()
        return self.problem.stretched(np.arange(start, stop, (stop - start) // self.problem.volume(scope)), scope, over)

    def circuit(self) -> Circuit:
        return Circuit(self, self.problem.conditional)

    def member(self, choices: Ints) -> Member:
        nodes = self.nodes
        return lambda: {
            node.variable: node.vertices.picked(choices[first : first + len(node.sets)]) for node, first in nodes
        }


def count_slots(problem: Problem, order: Sequence[int]) -> int:
    """Return how large the layout would be, at a small share of its cost."""
    return sum(problem.volume(step.scope) for step in _steps(problem, order))


def _steps(problem: Problem, order: Sequence[int]) -> list[_Step]:
    steps = [_Step(INPUT, problem.scope, signed=True), _Step(INPUT, ())]
    places = {variable: place for place, variable in enumerate(order)}
    buckets: list[list[int]] = [[] for _ in range(len(order) + 1)]

    def add(step: _Step) -> int:
        steps.append(step)
        return len(steps) - 1

    def file(number: int) -> None:
        buckets[min((places[variable] for variable in steps[number].scope), default=-1)].append(number)

    def product(bucket: list[int], last: Scope) -> int:
        """Multiply the small tables first and the signed one last, into a table that ends with ``last``."""
        result, *others = sorted(bucket, key=lambda number: (steps[number].signed, len(steps[number].scope)))
        if not others and (last and steps[result].scope[-1:] != last):
            result, others = 1, [result]
        for other in others:
            scope = (*(v for v in dict.fromkeys(steps[other].scope + steps[result].scope) if v not in last), *last)
            result = add(_Step(PRODUCT, scope, (other, result), steps[other].signed))
        return result

    file(0)
    for bucket, variable in zip(buckets, order, strict=False):
        node = problem.nodes[variable]
        if node.weights is not None:
            bucket.append(add(_Step(INPUT, (variable,), node=node)))
        source = product(bucket, (variable,))
        scope = tuple(dict.fromkeys((*node.parents, *steps[source].scope[:-1])))
        file(add(_Step(EXPECTATION, scope, (source,), steps[source].signed, node)))
    product([1, *buckets[-1]], ())
    return steps
