"""Drawing sequences from a dynamic network."""

from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Floats, Ints, strides_of
from gmtool.errors import ImpossibleEvidence, InputError, NoAnswer
from gmtool.model.data import MISSING
from gmtool.model.dynamic import DynamicNetwork
from gmtool.model.factors import Factor
from gmtool.stream.job import Job
from gmtool.temporal.steps import Impossible, Steps, require_room
from gmtool.temporal.walk_kernel import walk

_CELLS_AT_ONCE = 1 << 19
_PATH_CELLS = 1 << 24


def simulated(
    model: DynamicNetwork, count: int, length: int, random: np.random.Generator, job: Job
) -> Iterator[Floats]:
    """Yield the steps of one sequence after another, as [step, variable], a batch at a time."""
    width, program = len(model.variables), _program(model)
    last, done = np.zeros(width), 0
    for batch in _paths(model, count, length, random, job):
        values, noise = np.vstack([last, batch]), random.random(batch.shape)
        noise[:, model.reals] = random.standard_normal((len(batch), len(model.reals)))
        walk(*program, np.arange(done, done + len(batch)) % length == 0, noise, values)
        if not np.isfinite(values).all():
            raise InputError("the real variables grow beyond the range of a float")
        last, done = values[-1].copy(), done + len(batch)
        job.advance(len(batch))
        yield values[1:]


def _paths(model: DynamicNetwork, count: int, length: int, random: np.random.Generator, job: Job) -> Iterator[Floats]:
    """Yield blank steps or, under constraints, the discrete variables' states. Those cannot be drawn forwards, since a
    path may run into a dead end; so the weights go forwards, and the draws backwards.
    """
    width = len(model.variables)
    if not model.step.constraints:
        size = max(_CELLS_AT_ONCE // width, 1)
        yield from (np.zeros((min(size, count * length - done), width)) for done in range(0, count * length, size))
        return
    from gmtool.temporal.frontier import FrontierEngine
    from gmtool.temporal.slices import Slices

    engine = FrontierEngine(Slices(model, (), job), range(width), with_reals=False)
    if engine.work(np.full(width, MISSING)) == np.inf:
        raise NoAnswer("a step is too wide to sample exactly under its constraints")
    require_room(length * (engine.step_bytes + 32 * width), job)
    fresh = np.arange(length + 1) % length == 0
    blank = Steps(np.full((width, length), MISSING, np.int8), np.empty((length, 0)), fresh)
    size = min(max(_PATH_CELLS // (width * length), 1), 4096)
    for done in range(0, count, size):
        paths = np.empty((min(size, count - done), length, width))
        try:
            for step, states in engine.paths(blank, np.empty(length), len(paths), random):
                paths[:, step] = states.T
        except Impossible as error:
            raise ImpossibleEvidence(f"the constraints have probability zero by step {error.step + 1:,}") from None
        yield paths.reshape(-1, width)


def _program(model: DynamicNetwork) -> tuple[Ints, Ints, Floats]:
    """Lay the nodes out as the kernel takes them. Under constraints, only the real ones are left to draw."""
    count, sizes = len(model.variables), model.step.discrete.factors.sizes
    nodes, parents, tables, filled = list[tuple[int, ...]](), list[tuple[int, int, int]](), [np.empty(0)], 0
    for network in (model.step, model.first):
        for variable in (v for v in network.order if v < count and (v in model.reals or not model.step.constraints)):
            if isinstance(node := network.nodes[variable], Factor):
                table, switches, inputs = node.table.cumsum(axis=-1), node.scope[:-1], tuple[int, ...]()
                table = table / table[..., -1:]
            else:
                table, switches, inputs = np.column_stack([node.table[:, :-1], np.sqrt(node.variances)]), *node[:2]
            strides, first = strides_of(switches, sizes), len(parents)
            parents += [(*divmod(v, count), strides.get(v, 0) * table.shape[-1]) for v in (*switches, *inputs)]
            nodes.append((variable, len(model.variables[variable].states), filled, first, len(parents)))
            tables.append(table.ravel())
            filled += table.size
    shape = 2, len(nodes) // 2, 5
    return np.array(nodes, np.intp).reshape(shape), np.array(parents, np.intp).reshape(-1, 3), np.concatenate(tables)
