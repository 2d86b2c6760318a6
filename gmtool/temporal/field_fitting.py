"""Fitting a conditional random field: the likelihood of the labels, with a normal prior on the weights."""

from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Floats
from gmtool.model.random_field import RandomField
from gmtool.model.variables import Variables
from gmtool.stream.job import Job
from gmtool.temporal.chain import Emissions
from gmtool.temporal.descent import Point, descended
from gmtool.temporal.joint_states import FieldEngine
from gmtool.temporal.steps import Steps, require_room


class FieldFitting:
    """The gradient is the features' expected counts given the inputs, less those given the labels too. So a label may
    be missing; with none missing, the cost is convex. Sutton and McCallum (2012).
    """

    def __init__(self, variables: Variables, steps: Steps, prior: float, job: Job) -> None:
        self.variables, self.steps, self.prior, self.job = variables, steps, prior, job
        size = len(variables[0].states)
        self.shapes = [(1, size), (size, size), *((len(one.states) or 1, size) for one in variables[1:])]
        self.ends = np.cumsum([rows * size for rows, _ in self.shapes])
        require_room(8 * (60 * int(self.ends[-1]) + 8 * size * steps.length), job)
        self.values = np.nan_to_num(steps.values).T
        scales = iter(np.sqrt((self.values**2).mean(axis=1)).tolist())
        # A real input's weights are found, and held down, per typical value, so that its unit does not matter.
        self.scales = [1.0, 1.0, *(1.0 if one.states else next(scales) or 1.0 for one in variables[1:])]
        labels = steps.codes[0][:, None]
        self.clamps = np.where((labels == np.arange(size)) | (labels < 0), 0.0, -np.inf)
        self.fixed = self._counts(self.model(np.zeros(self.ends[-1])), self.clamps)[1] if labels.min() >= 0 else None

    def points(self, iterations: int) -> Iterator[Point]:
        return descended(self._cost, np.zeros(self.ends[-1]), iterations, gradient=True, tolerance=1e-8)

    def model(self, weights: Floats) -> RandomField:
        parts = zip(np.split(weights, self.ends[:-1]), self.shapes, self.scales, strict=True)
        start, transition, *inputs = (part.reshape(shape) / scale for part, shape, scale in parts)
        return RandomField(self.variables, start[0], transition, inputs)

    def log_likelihood(self, weights: Floats) -> tuple[float, Floats]:
        """Return ln P(labels | inputs), and its gradient."""
        model = self.model(weights)
        free, expected = self._counts(model, np.zeros_like(self.clamps))
        if self.fixed is not None:
            return float(weights @ self.fixed) - free, self.fixed - expected
        held, counts = self._counts(model, self.clamps)
        return held - free, counts - expected

    def _cost(self, weights: Floats) -> tuple[float, Floats]:
        value, gradient = self.log_likelihood(weights)
        cost, slope = self.prior / 2 * float(weights @ weights) - value, self.prior * weights - gradient
        return cost / self.steps.length, slope / self.steps.length

    def _counts(self, model: RandomField, clamps: Floats) -> tuple[float, Floats]:
        engine, steps, values = FieldEngine(model, self.job), self.steps, iter(self.values)
        emissions: Emissions = engine.emissions(steps).plus(clamps.copy())
        sweep = engine.chain.sweep(emissions, steps.fresh, count=True)
        counts = [sweep.shares[steps.fresh[:-1]].sum(axis=0), sweep.moves]
        for variable, codes, scale in zip(self.variables[1:], steps.codes[1:], self.scales[2:], strict=True):
            if size := len(variable.states):
                places = codes.astype(np.intp) + 1
                counts.append(np.array([np.bincount(places, own, size + 1)[1:] for own in sweep.shares.T]).T)
            else:
                counts.append(next(values) @ sweep.shares / scale)
        log_z = sweep.logs.sum() + np.where(steps.fresh[:-1], *engine.shifts).sum()
        return log_z, np.concatenate(counts, axis=None)
