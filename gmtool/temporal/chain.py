"""Exact inference on a chain of states, whatever the states stand for."""

import math
from collections.abc import Sequence
from itertools import starmap
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags, Floats, Ints, log
from gmtool.model.data import Codes
from gmtool.stream.job import Job
from gmtool.temporal.chain_kernel import LEAST_PREDICTED, Logarithmic, Scaled
from gmtool.temporal.emission_kernel import add_densities, shift_rows
from gmtool.temporal.steps import Impossible, spans

# Scaled weights that are not zero are raised to these. No product then underflows, and while the kernel's own bounds
# hold, no predicted weight changes by more than a part in 1e20.
_LEAST_MOVE = 1e-90
_LEAST_EMISSION = 1e-150
_NO_COUNTS = np.empty((0, 0))


class Emissions(NamedTuple):
    """The logarithm of the weight of what each step observes, in each state."""

    logs: Floats  # [row, state]
    which: Ints  # each step's row

    @classmethod
    def none(cls, steps: int, states: int) -> "Emissions":
        return cls(np.zeros((1, states)), np.zeros(steps, np.intp))

    def times(self, logs: Floats, codes: Codes) -> "Emissions":
        """Take in one more observation, with its logarithms as [code, state]. A missing one counts for nothing."""
        logs = np.vstack([np.zeros(logs.shape[1]), logs])
        if len(self.logs) * len(logs) > len(codes):
            return self.plus(logs[codes.astype(np.intp) + 1])
        which = np.add(codes, 1, dtype=np.intp)
        if len(self.logs) > 1:
            which += self.which * len(logs)
        return Emissions(np.add(self.logs[:, None], logs, order="C").reshape(-1, logs.shape[1]), which)

    def plus(self, logs: Floats) -> "Emissions":
        """Take in logarithms as [step, state], and use their array up."""
        if len(self.logs) > 1 or self.logs.any():
            logs += self.logs[self.which]
        return Emissions(np.ascontiguousarray(logs), np.arange(len(logs)))


def add_gaussian(logs: Floats, values: Floats, own: int, inputs: Sequence[int], table: Floats) -> None:
    """Add to ``logs`` [step, state] the log densities of a column of ``values`` [step, variable], but for its gaps.

    ``table`` is a ``Gaussian``'s, with a row for each state. Its variances must be above zero, and its inputs known.
    """
    with np.errstate(over="ignore"):
        node = np.vstack(
            [table.T[:-1], np.maximum(-0.5 / table[:, -1], -1e308), -0.5 * np.log(math.tau * table[:, -1])]
        )
    add_densities(np.ascontiguousarray(values), own, np.array(inputs, np.intp), np.ascontiguousarray(node), logs)


class Sweep(NamedTuple):
    logs: Floats  # of each step's weight, given the steps before it
    shares: Floats  # [step, state]
    moves: Floats = _NO_COUNTS  # expected counts, [from, to]
    emitted: Floats = _NO_COUNTS  # expected counts, laid out as the emissions are


class Chain:
    """Cost: O(S²) a step for S states. Weights are scaled at each step; where that would lose one that may matter
    later, as when a state cannot be entered again, the steps are done in logarithms.
    """

    def __init__(self, start: Floats, transition: Floats, job: Job) -> None:
        """Both are logarithms of weights that are at most one."""
        self.start, self.transition, self.job = np.ascontiguousarray(start), np.ascontiguousarray(transition), job
        self.predicted = self.start  # for the step after the last one swept
        self._weights = _raised(self.start), _raised(self.transition)

    def sweep(self, emissions: Emissions, fresh: Flags, *, smooth: bool = False, count: bool = False) -> Sweep:
        """Filter, going on from the last sweep; or smooth whole sequences, and perhaps count as well."""
        steps, states = len(emissions.which), len(self.start)
        counts = (np.zeros((states, states)), np.zeros(emissions.logs.shape)) if count else ()
        sweep = Sweep(np.empty(steps), np.empty((steps, states)), *counts)
        weights, peaks = np.empty(emissions.logs.shape), np.empty(len(emissions.logs))
        for rows in starmap(slice, spans(len(peaks), 10 * states, self.job)):
            shift_rows(emissions.logs[rows], math.log(_LEAST_EMISSION), weights[rows], peaks[rows])
            np.exp(weights[rows], out=weights[rows])
        scaled = self._scaled(weights, emissions.which, fresh, sweep)
        kernel = scaled or self._logarithmic(emissions, fresh, sweep, maximise=False)
        if smooth or count:
            for span in spans(steps, self.transition.size, self.job, backwards=True):
                kernel.backward(*span, sweep.moves, sweep.emitted)
        elif isinstance(kernel, Logarithmic):
            np.exp(sweep.shares, out=sweep.shares)
        if isinstance(kernel, Logarithmic):
            return sweep
        if count:
            sweep.moves[...] *= self._weights[1]
        np.log(sweep.logs, out=sweep.logs)
        sweep.logs[...] += peaks.take(emissions.which)
        return sweep

    def best_path(self, emissions: Emissions, fresh: Flags) -> tuple[Floats, Ints]:
        """Return the logarithm of each best path's weight, at its last step, and the paths. Viterbi (1967)."""
        steps = len(emissions.which)
        sweep, path = Sweep(np.empty(steps), np.empty((steps, len(self.start)))), np.empty(steps, np.intp)
        kernel = self._logarithmic(emissions, fresh, sweep, maximise=True)
        for span in spans(steps, len(self.start), self.job, backwards=True):
            kernel.trace(*span, path)
        return sweep.logs, path

    def _scaled(self, weights: Floats, which: Ints, fresh: Flags, sweep: Sweep) -> Scaled | None:
        predicted = _raised(self.predicted)
        kernel = Scaled(*self._weights, predicted, weights, which, fresh, sweep.shares, sweep.logs)
        if not all(kernel.forward(*span) for span in spans(len(sweep.logs), self.transition.size, self.job)):
            return None
        predicted = kernel.predicted()
        if not fresh[-1] and predicted[predicted < LEAST_PREDICTED].any():
            return None
        self.predicted = log(predicted)
        return kernel

    def _logarithmic(self, emissions: Emissions, fresh: Flags, sweep: Sweep, maximise: bool) -> Logarithmic:
        kernel = Logarithmic(self.start, self.transition, self.predicted, *emissions, fresh, sweep.shares, sweep.logs)
        for first, stop in spans(len(sweep.logs), self.transition.size, self.job):
            if (reached := kernel.forward(first, stop, maximise)) < stop:
                raise Impossible(reached)
        self.predicted = kernel.predicted()
        return kernel


def _raised(logs: Floats) -> Floats:
    return np.where(logs > -np.inf, np.maximum(np.exp(logs), _LEAST_MOVE), 0.0)
