"""Whether an independence holds in a network's numbers, whatever its graph says."""

import math
from typing import Any

import numpy as np

from gmtool.api.infer import check_joint_size
from gmtool.api.loading import loaded_network
from gmtool.errors import InputError
from gmtool.inference.exact import solve_exactly
from gmtool.inference.problem import Problem, Task
from gmtool.inference.simplify import simplify
from gmtool.model.base import Model
from gmtool.stream.job import Job

TOLERANCE = 1e-9  # relative, so that a dependence among rare states counts as much as any


def numeric_test(model: Model, x: list[str], y: list[str], given: list[str], job: Job) -> dict[str, Any]:
    """Compare P(x, y | z) with P(x | z)·P(y | z) for all states, using the exact joint distribution."""
    if model.command != "infer":
        raise InputError(f"--test needs one distribution to look at, and this is {model.described}")
    if model.kind == "hybrid-network":
        raise InputError("--test compares tables, so it needs a discrete network")
    started, network = job.budget.elapsed(), loaded_network(model, "", job)
    groups = [[network.variables.number(name) for name in names] for names in (given, x, y)]
    query = tuple(variable for group in groups for variable in group)
    check_joint_size(network.variables, query)
    simplified = simplify(network.factors, {}, Problem(network.factors, Task.MAR, query).in_query)
    narrow = solve_exactly(Problem(simplified.factors, Task.MAR, query, joint=True), job, min(job.time_limit, 60)).joint
    assert narrow is not None
    joint = narrow.reshape([math.prod(simplified.factors.sizes[group].tolist()) for group in groups])
    weights = joint.sum(axis=(1, 2), keepdims=True)
    together = joint / np.where(weights > 0, weights, 1)
    apart = together.sum(axis=2, keepdims=True) * together.sum(axis=1, keepdims=True)
    occurs = (together > 0) & (apart > 0)
    return {
        "independent": bool((np.abs(together - apart) <= TOLERANCE * apart + 1e-300).all()),
        "largest_difference": float(np.abs(together - apart).max()),
        "mutual_information": max(0.0, float(joint[occurs] @ np.log(together[occurs] / apart[occurs]))),
        "method": "exact",
        "guarantee": "exact",
        "seconds": job.budget.elapsed() - started,
    }
