"""``gmtool.learn`` of a hidden Markov model."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gmtool.api.learn_request import Request
from gmtool.api.learn_sequences import COLUMN_OPTIONS, LearnedSequences, Material, as_data, hidden_size, starting_model
from gmtool.api.series import Columns
from gmtool.errors import InputError, UsageError, quoted, warn
from gmtool.learning.columns import Reading
from gmtool.model.dynamic import DynamicNetwork
from gmtool.model.variables import Variable, Variables
from gmtool.stream.budget import Budget
from gmtool.stream.driver import drive
from gmtool.stream.job import Job
from gmtool.temporal.baum_welch import BaumWelch, Fit, Parameters
from gmtool.temporal.steps import Impossible

Found = tuple[Material, Variables, Fit, list[float], bool]  # then each restart's end, and whether it is by counting


def learned(rows: Columns, request: Request, budget: Budget) -> LearnedSequences:
    if request.start is not None:
        request.allow("start", "sequence", "target", "prior", "iterations")
    else:
        request.allow(
            *COLUMN_OPTIONS, "prior", "iterations", *(["target"] if request.target else ["hidden", "restarts"])
        )

    def named(found: Found) -> LearnedSequences:
        material, variables, fit, ends, is_counted = found
        size = len(variables[0].states)
        parameters = size**2 - 1 + size * sum(len(one.states) - 1 if one.states else 2 for one in variables[1:])
        return material.answer(
            fit.parameters.model(variables),
            fit.log_likelihood,
            parameters,
            is_counted,
            method="counting" if is_counted else "baum-welch",
            iterations=None if is_counted else fit.iterations,
            converged=is_counted or fit.is_converged,
            restarts=ends if len(ends) > 1 else None,
        )

    return drive(partial(_fits, rows, request), budget, named)


def _fits(rows: Columns, request: Request, job: Job) -> Iterator[Found]:
    start = starting_model(request, "hmm")
    material = Material(rows, request, job, [start.variables[v].name for v in start.reals] if start else ())
    variables = _given_variables(start, material) if start else _variables(request, material)
    steps = material.steps(variables, [variables[0].name] * (not material.target))
    learner = BaumWelch(as_data(variables, steps), steps.fresh, request.prior, job)
    random, is_counted = np.random.default_rng(job.seed), bool(steps.codes[0].min() >= 0)
    if is_counted or (material.target and not start):
        learner.prior = request.prior if is_counted else max(request.prior, 1.0)  # EM never revives a zero
        starts, learner.prior = iter([learner.counted()]), request.prior
    else:
        starts = iter([Parameters.of(start)]) if start else (learner.guess(random) for _ in range(request.restarts))
    best, ends = None, list[float]()
    job.begin("fitting")
    try:
        for parameters in starts:
            for fit in learner.fits(parameters, 0 if is_counted else request.iterations):
                leader = best if best and best.log_likelihood >= fit.log_likelihood else fit
                yield material, variables, leader, [*ends, fit.log_likelihood], is_counted
            best, ends = leader, [*ends, fit.log_likelihood]
    except Impossible as error:
        cause = f"at {material.series.place_of(error.step)}, the row is impossible under the model of --start"
        raise InputError(cause, line=material.series.line_of(error.step)) from None


def _variables(request: Request, material: Material) -> Variables:
    if material.target:
        return Variables([*material.variables([material.target]), *material.variables(material.chosen)])
    name, size = hidden_size(request, default=2)
    if name in material.chosen:
        warn(
            f"the column {quoted(name)} is left out, since that is the hidden variable; --target learns from its labels"
        )
    outputs = material.variables([own for own in material.chosen if own != name])
    material.readings.append(Reading(name, "hidden", tuple(f"s{at + 1}" for at in range(size)), material.series.length))
    return Variables([Variable(name, material.readings[-1].states), *outputs])


def _given_variables(start: DynamicNetwork, material: Material) -> Variables:
    if any(own != (0,) for own in start.step.parents[1 : len(start.variables)]):
        raise InputError("Baum-Welch fits outputs that depend on the state alone, and those of --start do not")
    if not all(node.variances.all() for node in start.first.gaussians.values()):
        raise InputError("Baum-Welch cannot start from a variance of zero")
    if material.target not in (None, start.variables[0].name):
        raise UsageError(f"--target must be the model's hidden variable, {quoted(start.variables[0].name)}")
    material.expect(start.variables[1:])
    return start.variables
