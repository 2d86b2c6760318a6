"""A request for a hybrid network, applied to its rows: what would be binned is real, and stays so."""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gmtool.api.hybrid_rows import real_cells
from gmtool.api.learn_request import GivenGraph, Request
from gmtool.api.learn_study import Study, graph_or_network
from gmtool.api.loading import any_model, label_of
from gmtool.api.rows import Rows
from gmtool.errors import UsageError, blaming, quoted, require_one_of, warn
from gmtool.hybrid.structure import SEARCHERS, HybridSearch, graphs
from gmtool.learning.columns import Reading
from gmtool.learning.scores import Parents, Score
from gmtool.learning.structure.search import Found
from gmtool.model.base import Model
from gmtool.model.data import Data
from gmtool.model.hybrid import HybridNetwork, check_discrete_parents
from gmtool.model.variables import Variables
from gmtool.stream.job import Job


class HybridStudy(Study):
    def __init__(self, rows: Rows, request: Request, threads: int | None) -> None:
        require_one_of([*SEARCHERS, "naive-bayes"], request.method, "method for --model hybrid")
        require_one_of(("bic", "aic"), request.score, "score for --model hybrid")
        given, start = _read(request.graph), _read(request.start)
        self.request = request = replace(request, graph=_bare(given), start=_bare(start))
        self.cells = cells = real_cells(request, rows, threads)
        self.given = None if request.graph is None else graph_or_network(request.graph)
        self.recipe, self.score = self._recipe(rows), Score(request.score)
        numeric = {*self.recipe.numeric, *cells.ready}
        if isinstance(given, HybridNetwork):
            states = {name: own for name, own, _ in given.variables if own}
            numeric |= given.variables.numbers.keys() - states.keys()
            self.recipe = replace(self.recipe, states=states | dict(self.recipe.states))
            if given.constraints:
                warn("the given model's constraints are not learnt under, and are not in the result")
        self.recipe = replace(self.recipe, numeric=numeric, bins=2, binning="width")
        self.readings = list(map(self._as_real, self._readings()))
        self.variables = Variables(sorted(reading.variable for reading in self.readings if not reading.reason))
        self.data = self._coded(self.variables)
        self.target = None if request.target is None else self.variables.number(request.target)

    def _as_real(self, reading: Reading) -> Reading:
        """However few its values are, a column of fractions is a measurement."""
        is_real = reading.type == "binned"
        if reading.type == "categorical" and reading.name not in (*self.recipe.categorical, *self.recipe.states):
            column = self.cells.sheet.column(reading.name)
            numbers = self.cells.numbers(column)[[not self.cells.is_gap(text) for text in column.texts]]
            is_real = not np.isnan(numbers).any() and bool((numbers % 1).any())
        return reading._replace(type="real", states=()) if is_real else reading

    def graphs(self, data: Data, job: Job) -> Iterator[Found]:
        learner, is_real = self.learner, data.sizes == 0
        if learner.given is not None:
            if learner.given.links is not None:
                raise UsageError("--model hybrid needs a directed graph")
            return iter([learner.given])
        assert learner.constraints is not None
        constraints, start = learner.constraints, learner.start or learner.constraints.required
        for child in np.flatnonzero(~is_real).tolist():
            check_discrete_parents(data.variables[child].name, [data.variables[parent] for parent in start[child]])
        if learner.method == "naive-bayes":
            assert learner.target is not None
            return iter([Found("mixture" if self.request.hidden else "naive-bayes", self._classes(learner.target))])
        job.begin("searching")
        constraints = replace(constraints, allowed=constraints.allowed & ~np.outer(~is_real, is_real))
        search = HybridSearch(data, constraints, self.score, start, effort=learner.effort, seed=job.seed)
        return graphs(SEARCHERS[learner.method], search, job)

    def _classes(self, target: int) -> Parents:
        """The class is a parent of all. A mixture's full covariance is a regression on each earlier real variable."""
        request, variables = self.request, self.variables
        if request.require or request.forbid or request.tiers or request.max_parents is not None:
            raise UsageError("naive Bayes and mixtures have a fixed graph; for another, use --graph")
        if not variables[target].states:
            raise UsageError(
                f"the class {quoted(variables[target].name)} is real; for a regression, give its arcs with --graph"
            )
        reals = [v for v, one in enumerate(variables) if not one.states and request.method != "naive-bayes"]
        earlier = {child: tuple(reals[:at]) for at, child in enumerate(reals)}
        return [() if child == target else (target, *earlier.get(child, ())) for child in range(len(variables))]


def _read(given: GivenGraph | None) -> GivenGraph | None:
    if given is None or isinstance(given, Model) or not os.path.lexists(given):
        return given
    with blaming(label_of(given)):
        return any_model(given, "utf-8")


def _bare(given: GivenGraph | None) -> GivenGraph | None:
    return given.graph if isinstance(given, HybridNetwork) else given
