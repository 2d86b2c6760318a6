"""Choosing i-bounds: the one that the user gave, or ever higher ones for as long as they fit the memory."""

from collections.abc import Iterator

from gmtool.errors import NoAnswer
from gmtool.inference.problem import Problem
from gmtool.inference.propagation.buckets import Buckets, MiniBuckets
from gmtool.stream.budget import in_bytes
from gmtool.stream.job import Job

_FIRST_RUNG = 1 << 17  # entries
_GROWTH = 8


def sized(buckets: Buckets, ibound: int | None, entries: float, bytes_per_entry: int, job: Job) -> MiniBuckets:
    """Return the mini-buckets of this i-bound or, if there is none, the largest within ``entries`` and the memory."""
    job.begin("planning")
    if ibound is None:
        return MiniBuckets.within(buckets, job.room_for(entries * bytes_per_entry) / bytes_per_entry, job)
    structure = MiniBuckets(buckets, ibound)
    if not job.has_room(needed := structure.entries * bytes_per_entry):
        raise NoAnswer(f"an i-bound of {ibound} needs about {in_bytes(needed)}, which is over the memory limit")
    return structure


def ladder(problem: Problem, job: Job, bytes_per_entry: int) -> Iterator[MiniBuckets]:
    buckets, entries, reached = Buckets.of(problem.factors, job), _FIRST_RUNG, -1.0
    while True:
        structure = sized(buckets, problem.tuning.ibound, entries, bytes_per_entry, job)
        if structure.ibound > reached:
            yield structure
        is_cramped = not job.has_room(entries * bytes_per_entry)
        if problem.tuning.ibound is not None or structure.is_exact or is_cramped:
            return
        entries, reached = entries * _GROWTH, max(reached, structure.ibound)
