"""``gmtool.learn`` of a conditional random field."""

from collections.abc import Iterator
from functools import partial

from gmtool.api.learn_request import Request
from gmtool.api.learn_sequences import COLUMN_OPTIONS, LearnedSequences, Material
from gmtool.api.series import Columns
from gmtool.errors import UsageError
from gmtool.model.variables import Variables
from gmtool.stream.budget import Budget
from gmtool.stream.driver import drive
from gmtool.stream.job import Job
from gmtool.temporal.field_fitting import FieldFitting


def learned(rows: Columns, request: Request, budget: Budget) -> LearnedSequences:
    request.allow(*COLUMN_OPTIONS, "target", "prior", "iterations")
    if not request.target:
        raise UsageError("--model crf needs --target, the column of labels")
    return drive(partial(_answers, rows, request), budget, lambda last: last)


def _answers(rows: Columns, request: Request, job: Job) -> Iterator[LearnedSequences]:
    material = Material(rows, request, job, any_text=True)
    variables = Variables([*material.variables([str(material.target)]), *material.variables(material.chosen)])
    fitting = FieldFitting(variables, material.steps(variables), request.prior, job)
    job.begin("fitting")
    for weights, iterations, is_converged in fitting.points(request.iterations):
        fit = {"method": "l-bfgs", "iterations": iterations, "converged": is_converged}
        yield material.answer(fitting.model(weights), fitting.log_likelihood(weights)[0], len(weights), False, **fit)
