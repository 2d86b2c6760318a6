"""Sharing the slices of one exact sum out among other processes."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from gmtool.arrays import Ints
from gmtool.errors import NoAnswer
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.plan import Plan
from gmtool.inference.planning.planner import Passes, Schedule, schedule
from gmtool.inference.slices import Share
from gmtool.stream.budget import Budget
from gmtool.stream.job import Job

Part = TypeVar("Part")

_WORTH_SHARING = 1.0  # predicted seconds
_SHARES_PER_SLOT = 4  # evens out unequal machines, and bounds what the loss of one costs
_WORKER_BYTES = 80 << 20  # that a worker holds before it has any table


def schedule_to_share(graph: Hypergraph, job: Job, passes: Passes, patience: float) -> Schedule:
    """Return plans that fit a worker's memory, and have a slice for each worker if that makes the run shorter."""
    executor = job.budget.executor
    assert executor
    room = max(1.0, job.room_for(math.inf))

    def within(size: float) -> Schedule:
        share = min(1.0, max(size, 1.0) / room)
        return schedule(graph, job, passes, patience=patience * executor.slots, memory_share=share)

    def wall_seconds(plans: Schedule) -> float:
        heaviest = max(plans.plans, key=lambda plan: plan.operations * _count(plan, graph.sizes))
        return plans.seconds / min(executor.slots, _count(heaviest, graph.sizes))

    best = within(max(executor.memory - _WORKER_BYTES, executor.memory / 8))
    if best.seconds > _WORTH_SHARING and wall_seconds(best) > best.seconds / executor.slots:
        with suppress(NoAnswer):
            best = min(best, within(best.peak_bytes / executor.slots), key=wall_seconds)
    return best


def _count(plan: Plan, sizes: Ints) -> int:
    return math.prod(sizes[list(plan.sliced)].tolist())


def shared_out(work: Callable[[Share, Job], Part], plan: Plan, sizes: Ints, job: Job) -> list[Part]:
    """Return the work's result for each share of the plan's slices, in an order that no timing affects."""
    executor = job.budget.executor
    assert executor
    shares = min(_count(plan, sizes), _SHARES_PER_SLOT * executor.slots)
    tasks = ((k, partial(_do, work, (k, shares), executor.threads)) for k in range(shares))
    seconds = job.seconds_left() + 1 if job.time_limit < 1e6 else None
    parts = {}
    for k, future in executor.completed(tasks, seconds, job.advance):
        parts[k] = future.result()
        job.advance(plan.operations * _count(plan, sizes) / shares)
    return [parts[k] for k in range(shares)]


def _do(work: Callable[[Share, Job], Part], share: Share, threads: int) -> Part:
    with Job(Budget(threads=threads)) as job:
        return work(share, job)
