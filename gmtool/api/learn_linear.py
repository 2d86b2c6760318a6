"""``gmtool.learn`` of a state-space model, or of the local level model, which is the simplest."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gmtool.api.learn_request import Request
from gmtool.api.learn_sequences import LearnedSequences, Material, hidden_size, starting_model
from gmtool.api.series import Columns, unused_name
from gmtool.errors import InputError, UsageError, listed, quoted
from gmtool.model.dynamic import check_real_count
from gmtool.model.state_space import state_space
from gmtool.model.variables import Variable, Variables
from gmtool.stream.budget import Budget
from gmtool.stream.driver import drive
from gmtool.stream.job import Job
from gmtool.temporal import linear_fitting

_MOST_STATES = 20


def learned(rows: Columns, request: Request, budget: Budget) -> LearnedSequences:
    if request.model == "state-space" and request.start is not None:
        request.allow("start", "sequence", "iterations")
    else:
        request.allow("sequence", "columns", "drop", "iterations", *["hidden"] * (request.model == "state-space"))
    return drive(partial(_answers, rows, request), budget, lambda last: last)


def _answers(rows: Columns, request: Request, job: Job) -> Iterator[LearnedSequences]:
    start, is_level = starting_model(request, "state-space"), request.model == "local-level"
    material = Material(rows, request, job)
    if start:
        material.expect(start.variables[start.observed[0] :])
        names = list(start.variables.numbers)
        states, outputs = names[: start.observed[0]], names[start.observed[0] :]
    else:
        outputs = [variable.name for variable in material.variables(material.chosen, all_real=True)]
        if is_level and len(outputs) > 1:
            raise UsageError(f"a local level follows one column; choose among {listed(outputs, 4)} with --columns")
        name, size = ("level", 1) if is_level else hidden_size(request, 1, _MOST_STATES)
        states = [unused_name(f"{name}{at + 1}" if size > 1 else name, outputs) for at in range(size)]
    check_real_count(len(states) + len(outputs))
    steps = material.steps(Variables(Variable(own, ()) for own in (*states, *outputs)), hidden=states)
    values = steps.values[:, len(states) :]
    for name, own in zip(outputs, values.T, strict=True):
        if np.count_nonzero(~np.isnan(own)) < len(states) + 2 or np.nanmin(own) == np.nanmax(own):
            raise InputError(f"{quoted(name)} needs {len(states) + 2} numbers at least, and not all alike")
    if start and start.matrices:
        family = linear_fitting.with_free_variances(start.matrices)
        if not len(family.start) or linear_fitting.log_likelihood(start.matrices, steps, job) == -np.inf:
            raise InputError(
                "the variances that are not zero in --start are fitted, and they cannot explain these rows"
            )
    else:
        family = linear_fitting.local_level(values) if is_level else linear_fitting.free(values, len(states))
    job.begin("fitting")
    rotations = 0 if start else len(states) * (len(states) - 1) // 2  # of the states, which change nothing
    for place, iterations, is_converged in linear_fitting.fitted(family, steps, request.iterations, job):
        matrices = family.matrices(place)
        yield material.answer(
            state_space(states, outputs, matrices, start.name if start else ""),
            linear_fitting.log_likelihood(matrices, steps, job),
            len(place) - rotations,
            method="maximum-likelihood",
            iterations=iterations,
            converged=is_converged,
            observation_variance=matrices.observation_covariance.item() if is_level else None,
            level_variance=matrices.transition_covariance.item() if is_level else None,
        )
