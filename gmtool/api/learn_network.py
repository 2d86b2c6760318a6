"""``gmtool.learn`` of a discrete network."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gmtool.api.learn_answer import Findings, Learned, named_answer
from gmtool.api.learn_request import Request
from gmtool.api.learn_study import Study
from gmtool.api.rows import Rows, label_of_rows, matched_rows, warn_of_unseen
from gmtool.errors import InputError, blaming, warn
from gmtool.learning.assessment import Assessment
from gmtool.learning.imprecise import credal_network
from gmtool.learning.learner import Learner, Learnt
from gmtool.model.credal_network import CredalNetwork
from gmtool.model.data import Data
from gmtool.stream.budget import Budget
from gmtool.stream.driver import drive
from gmtool.stream.job import Job

_USABLE_TIME = 0.95
_RESAMPLE_EFFORT = 0.1


def learned(data: Rows, request: Request, budget: Budget) -> Learned:
    label = label_of_rows(data)
    answer = drive(lambda job: _findings(data, request, job), budget, lambda last: named_answer(label, last, budget))
    asked = {"holdout": answer.holdout, "folds": answer.cross_validation, "bootstrap": answer.strengths}
    for option, result in asked.items():
        if getattr(request, option) is not None and result is None:
            warn(f"a limit was reached before --{option} was done")
    if answer.resamples and answer.resamples != request.bootstrap:
        warn(f"a limit was reached after {answer.resamples:,} resamples")
    return answer


def _findings(rows: Rows, request: Request, job: Job) -> Iterator[Findings]:
    study = Study(rows, request, job.budget.threads)
    if request.folds and request.folds > len(study.data):
        raise InputError(f"there are {len(study.data):,} rows, too few for {request.folds:,} folds")
    held_out = None if request.holdout is None else _held_out(study, request.holdout, job)
    learner, stages = study.learner, 1 + bool(request.folds) + bool(request.bootstrap)
    if request.imprecise is not None:
        learner = replace(learner, needs_tables=False)
    share = (_USABLE_TIME if held_out is None else 0.8) / stages
    for learnt in learner.models(study.data, job, share):
        yield (findings := Findings(study, learnt, _credal(request, study.data, learnt)))
    classes = () if study.target is None else study.variables[study.target].states
    if held_out is not None:
        assessment = Assessment(study.target, request.joint_prior)
        assessment.add(findings.credal or findings.learnt.fit.network, held_out, job)
        yield (findings := findings._replace(holdout=assessment.summary(classes)))
    if request.folds:
        assessment = _cross_validated(study, learner, request.folds, job, _USABLE_TIME / (stages - 1))
        yield (findings := findings._replace(cross_validation={"folds": request.folds} | assessment.summary(classes)))
    if request.bootstrap:
        hasty = replace(learner, effort=_RESAMPLE_EFFORT * learner.effort)
        for bootstrap in hasty.resampled(study.data, request.bootstrap, job):
            yield findings._replace(bootstrap=bootstrap)


def _credal(request: Request, data: Data, learnt: Learnt) -> CredalNetwork | None:
    if request.imprecise is None:
        return None
    return credal_network(data, learnt.found.parents, request.imprecise, request.ignore_gaps or request.joint_prior)


def _held_out(study: Study, rows: Rows, job: Job) -> Data:
    with blaming(label_of_rows(rows)):
        data, unseen = matched_rows(study.request.cells(rows, job.budget.threads), study.variables)
    warn_of_unseen(unseen, label_of_rows(rows))
    return data


def _cross_validated(study: Study, learner: Learner, folds: int, job: Job, time_share: float) -> Assessment:
    """Hold row i out in fold i mod ``folds``. Cuts, graph and tables are all learnt afresh from the other rows."""
    assessment, fold_of = Assessment(study.target, study.request.joint_prior), np.arange(len(study.data)) % folds
    for fold in range(folds):
        data = study.refolded(study.data.row_weights * (fold_of != fold))
        training = data.rows(fold_of != fold)
        learnt = learner.model(training, job, time_share / (folds - fold + 1))
        assessment.add(_credal(study.request, training, learnt) or learnt.fit.network, data.rows(fold_of == fold), job)
    return assessment
