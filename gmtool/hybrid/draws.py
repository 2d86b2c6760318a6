"""Drawing rows from a hybrid network. Only the ancestors of the conditions need inference; the rest go forwards."""

import math
from collections.abc import Sequence

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.errors import ImpossibleEvidence, NoAnswer
from gmtool.hybrid.estimates import Estimator
from gmtool.hybrid.exact import Exact
from gmtool.hybrid.questions import Question, Setting
from gmtool.hybrid.regions import choices, require_finite
from gmtool.inference.auto import EXACT_SECONDS
from gmtool.inference.planning.planner import TooCostly
from gmtool.inference.problem import Tuning
from gmtool.inference.sampling.sources import ForwardSampler
from gmtool.model.data import MISSING, Data
from gmtool.model.graph import reachable
from gmtool.model.variables import Variables
from gmtool.stream.job import Job

METHODS = ("auto", "exact", "is-wmb", "samplesearch")
_FIRST_SAMPLES = 1024
_MOST_IDLE = 100_000  # samples of weight zero before the first that counts


class Draws:
    """The ``columns`` of independent rows from the very posterior or, where that does not fit, of weighted ones."""

    def __init__(
        self, setting: Setting, row: Data, columns: Sequence[int], method: str, tuning: Tuning, job: Job
    ) -> None:
        self.network, self.row, self.columns, self.job = setting.network, row, columns, job
        self.random, self.details = np.random.default_rng(job.seed), dict[str, float]()
        self.variables = Variables(row.variables[column] for column in columns)
        self.count = len(setting.factors.sizes) + 2 * len(self.network.gaussians)  # of the cells that a row takes
        inferred = setting.relevant(row, ())
        later = reachable(columns, self.network.parents).difference(inferred)
        self._later = [variable for variable in self.network.order if variable in later]
        self._forward = ForwardSampler(setting.factors, [variable for variable in self._later if row.sizes[variable]])
        try:
            if inferred and method not in ("auto", "exact"):
                raise TooCostly("")
            self._plan(setting, min(EXACT_SECONDS, job.seconds_left() / 3) if method == "auto" else math.inf)
            self.method, self.is_weighted = "exact" if inferred else "forward", False
        except TooCostly:
            if method == "exact":
                raise
            search = None if method == "auto" else method == "samplesearch"
            estimator = Estimator(Question(setting, row, (), tuning=tuning), job, search)
            estimator.guide(job.time_limit / 3)
            self._sampler, self._scale = estimator.sampler, (-1.0, 0.0)
            self.method, self.is_weighted = "rbis", True
            self._calibrate()

    def _plan(self, setting: Setting, patience: float) -> None:
        plan = Exact(setting, self.row, (), self.job)
        if plan.work > 3e9 * patience or not self.job.has_room(plan.peak_bytes):
            raise TooCostly("exact sampling does not fit the limits")
        self._run = next(plan.runs(setting, {}))
        if self._run.log_weights[0] == -math.inf:
            raise ImpossibleEvidence

    def _calibrate(self) -> None:
        """Find one scale for all the weights, and how many point masses a row must meet."""
        tried = 0
        while self._scale[0] < 0:
            if tried > _MOST_IDLE:
                raise NoAnswer(f"all {tried:,} samples had weight zero; the evidence may be impossible")
            trial = self._sampler.draw(_FIRST_SAMPLES, {})
            self._scale = max(zip(trial.ties.tolist(), trial.log_weights.tolist(), strict=True))
            tried += trial.cases.size

    def _weighted(self, most: int) -> tuple[Ints, Floats, Floats]:
        batch, (ties, scale) = self._sampler.draw(most, {}), self._scale
        if batch.ties.max() > ties:
            raise NoAnswer("the evidence meets a point mass that is too rare to be sampled")
        values = batch.cases.values.repeat(batch.cases.size, axis=1)
        for region in self._sampler.regions:
            region.fill(self.network, batch.cases, values, self.random, self.job)
        alive = np.flatnonzero(batch.ties == ties)
        weights = np.exp(np.clip(batch.log_weights[alive] - scale, -740, 700))
        return batch.codes.take(alive, axis=1), values.take(alive, axis=1), weights

    def draw(self, most: int) -> Data:
        codes, values, weights = (
            self._weighted(most) if self.is_weighted else (*self._run.drawn(most, self.random), None)
        )
        states = codes[: len(self.network.variables)].astype(self.row.codes.dtype)
        self._forward.fill(states, self.random, self.job)
        places, sizes = self.row.real_places, self.row.sizes
        for child in filter(places.__contains__, self._later):
            self.job.advance()
            node = self.network.gaussians[child]
            own = choices(node.switches, sizes, {switch: states[switch] for switch in node.switches})
            drawn = self.random.standard_normal(out=values[places[child]])
            with np.errstate(over="ignore", invalid="ignore"):
                drawn *= np.sqrt(node.variances)[own]
                for parent, slopes in zip(node.inputs, node.weights.T, strict=True):
                    drawn += slopes[own] * values[places[parent]]
                drawn += node.intercepts[own]
        reals = values[[places[column] for column in self.columns if column in places]]
        require_finite(reals)
        states = states[list(self.columns)]
        states[sizes[list(self.columns)] == 0] = MISSING
        return Data(self.variables, states, weights, reals)
