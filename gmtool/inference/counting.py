"""The method ``count``: Z by exact model counting, for models whose tables each hold only zero and one other value."""

import json
import math
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gmtool.arrays import log
from gmtool.errors import ImpossibleEvidence, InputError, NoAnswer
from gmtool.inference.clauses import Clauses
from gmtool.inference.problem import Problem, Solution
from gmtool.model.factors import Factors
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job


def is_countable(factors: Factors) -> bool:
    tops = np.maximum.reduceat(factors.values, factors.table_starts[:-1])
    return bool(((factors.values == 0) | (factors.values == np.repeat(tops, np.diff(factors.table_starts)))).all())


def count(problem: Problem, job: Job) -> Iterator[Solution]:
    if not is_countable(problem.factors):
        raise InputError("the method count needs tables that are constraints: each may hold zero and one other value")
    if not (solution := counted(problem.factors, job, math.inf)):
        raise NoAnswer("the model counter ran out of memory")
    yield solution


def counted(factors: Factors, job: Job, seconds: float) -> Solution | None:
    """Count with Ganak, by search with component caching, or return None if the time or the memory runs out.

    Its cost depends on the constraints' structure far more than on the width. It cannot be interrupted, so it runs in
    a child process. Sharma, Roy, Soos and Meel (2019), "GANAK: a scalable probabilistic exact model counter".
    """
    job.begin("counting")
    encoding = Clauses(factors)
    limits = int(job.room_for(job.budget.memory)), min(seconds, job.seconds_left() + 1)
    request = json.dumps([encoding.booleans, encoding.clauses, *limits])
    command = [sys.executable, "-P", str(Path(__file__).with_name("counting_child.py"))]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as child:
        job.on_stop.append(child.kill)
        job.advance()
        lines = child.communicate(request)[0].splitlines()
    job.advance()
    if child.returncode:
        return None
    if not (solutions := int(lines[-1], 16)):
        raise ImpossibleEvidence
    log_z = math.log(solutions) + math.fsum(log(np.maximum.reduceat(factors.values, factors.table_starts[:-1])))
    return Solution("count", Guarantee.EXACT, log_z, log_z, log_z)
