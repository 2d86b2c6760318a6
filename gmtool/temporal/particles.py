"""A Rao-Blackwellised particle filter: particles hold the discrete variables, and a Kalman filter each the real ones.

Doucet, de Freitas, Murphy and Russell (2000); Gogate and Dechter (2005), "Approximate inference algorithms for hybrid
Bayesian networks with discrete constraints".
"""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, log_sum
from gmtool.learning.row_algebra import RowTable
from gmtool.model.data import Codes, Data, code_type
from gmtool.model.factors import Scope
from gmtool.model.variables import Variables
from gmtool.temporal.linear import Run, States, System
from gmtool.temporal.slices import Slices
from gmtool.temporal.steps import Beliefs, Impossible, Steps, require_room

_MOST_WORK = 1 << 24  # of the exact proposal, in a step


class Generation(NamedTuple):
    codes: Codes  # [variable, particle]
    parents: Ints  # each particle's place in the generation before
    log_weights: Floats  # normalised
    scores: Floats  # the logarithm of the density of each particle's path, with what was observed
    states: States


class ParticleEngine:
    method = "particles"

    def __init__(self, slices: Slices, wanted: Sequence[int], count: int, lag: int, keeps_scores: bool) -> None:
        self.keeps_scores = keeps_scores
        self.slices, self.model, self.wanted, self.count, self.lag = slices, slices.model, wanted, count, lag
        self.system, self.random = System(self.model, slices.job), np.random.default_rng(slices.job.seed)
        self.code_type, self.step_bytes = code_type(int(slices.sizes.max())), 1000
        self.particle_bytes = self.system.step_bytes + self.system.state_bytes + 32 * len(slices.sizes)
        require_room(count * (self.particle_bytes + 48 * slices.sizes.max()), slices.job)
        codes, weights = np.zeros((slices.count, count), self.code_type), np.full(count, -np.log(count))
        self.last = self.blank = Generation(codes, np.arange(count), weights, np.zeros(count), self.system.blank(count))
        self.fewest = float(count)  # effective particles, at the worst step

    def _generations(self, steps: Steps, logs: Floats) -> Iterator[tuple[int, Generation, Run | None]]:
        for step in range(steps.length):
            is_first = bool(steps.fresh[step])
            last = self.blank if is_first else self.last
            parents, log_weights = self._resampled(last.log_weights)
            both, gains, scores = self._proposed(is_first, last.codes[:, parents], steps.codes[:, step])
            run, states = None, last.states
            if self.model.reals:
                values, fresh = np.tile(steps.values[step], (self.count, 1)), np.full(self.count, is_first)
                run = self.system.run(both[self.system.switches], fresh, values, parents, states, smooth=False)
                gains, scores, states = gains + run.logs, scores + run.logs, run.states(self.count)
            log_weights = log_weights + gains
            logs[step] = log_sum(log_weights)
            if logs[step] == -np.inf:
                raise Impossible(step, is_certain=self._is_impossible(is_first, steps.codes[:, step]))
            codes = both[: self.slices.count].astype(self.code_type)
            self.last = Generation(codes, parents, log_weights - logs[step], last.scores[parents] + scores, states)
            self.fewest = min(self.fewest, _effective(self.last.log_weights))
            yield step, self.last, run

    def _resampled(self, log_weights: Floats) -> tuple[Ints, Floats]:
        """Resample systematically, once half the particles count for nothing."""
        if _effective(log_weights) > self.count / 2:
            return self.blank.parents, log_weights
        below = np.exp(log_weights).cumsum()
        marks = (np.arange(1, self.count + 1) - self.random.random()) / self.count * below[-1]
        return np.searchsorted(below, marks), self.blank.log_weights

    def _proposed(self, is_first: bool, before: Codes, observed: Codes) -> tuple[Ints, Floats, Floats]:
        """Draw each particle's step given its last, the discrete observations and the constraints, so that none is
        wasted on them. Return the states of both steps, the logarithms of the weights, and those of the draws' factors.
        """
        slices, count, carried = self.slices, self.slices.count, self.slices.carried
        known = {v: observed[v : v + 1].astype(np.intp) for v in np.flatnonzero(observed >= 0).tolist()}
        states, rows = np.zeros((len(slices.sizes), self.count), np.intp), np.zeros(self.count, np.intp)
        states[:count], states[count : 2 * count], distinct = observed.clip(0)[:, None], before, 1
        if carried and not is_first:
            merged, rows = Data(Variables(self.model.variables[v] for v in carried), before[carried]).merged()
            known |= zip((count + variable for variable in carried), merged.codes.astype(np.intp), strict=True)
            distinct = len(merged)
        idle = [variable for variable in slices.outputs if variable not in known and variable not in self.wanted]
        leaves = slices.leaves(is_first, known, without=idle) or [slices.algebra.unit]
        if slices.plan([leaf.scope for leaf in leaves], ())[1] * distinct <= _MOST_WORK:
            solved = slices.solved(leaves)
            slices.choose(solved, states, rows, self.random)
            gains = np.broadcast_to(solved.root.values, distinct)[rows]
        else:  # too wide: draw one variable at a time, by the factors and constraints that it completes
            order = [*(self.model.first if is_first else self.model.step).order, *range(2 * count, len(slices.sizes))]
            place, buckets = {v: at for at, v in enumerate(order)}, dict[Scope, list[RowTable]]()
            for leaf in sorted(leaves, key=lambda leaf: max(map(place.__getitem__, leaf.scope), default=-1)):
                buckets.setdefault(tuple(sorted(leaf.scope, key=place.__getitem__)[-1:]), []).append(leaf)
            gains = np.sum([slices.pick(own, last, states, rows, self.random) for last, own in buckets.items()], axis=0)
        scores = slices.pick(leaves, (), states, rows, None) if self.keeps_scores else gains
        return states, gains, scores

    def _is_impossible(self, is_first: bool, observed: Codes) -> bool:
        """Whether no step before could lead to these discrete observations."""
        known = {v: observed[v : v + 1].astype(np.intp) for v in np.flatnonzero(observed >= 0).tolist()}
        leaves = self.slices.leaves(is_first, known)
        if not leaves or self.slices.plan([leaf.scope for leaf in leaves], ())[1] > _MOST_WORK:
            return False
        return bool(self.slices.solved(leaves).root.values.max() == -np.inf)

    def filter(self, steps: Steps) -> Beliefs:
        logs, parts = np.empty(steps.length), []
        for _, generation, run in self._generations(steps, logs):
            parts.append(self._weighed(generation.codes[:, None], generation.log_weights, run))
        return _with_logs(parts, logs)

    def smooth(self, steps: Steps) -> Beliefs:
        """Answer for each step once it is from ``lag`` to twice that many steps old, by the paths that then survive.

        Whole paths would not do, since they all share their early steps. Kitagawa (1996).
        """
        require_room(2 * min(self.lag, steps.length) * self.count * 3 * self.particle_bytes, self.slices.job)
        logs, parts, window = np.empty(steps.length), [], deque([self.blank])
        for step, generation, _ in self._generations(steps, logs):
            window.append(generation)
            if (ends := steps.fresh[step + 1]) or len(window) > 2 * self.lag:
                own = steps.between(step + 2 - len(window), step + 1)
                codes, run = self._traced(window, own, self.blank.parents)
                parts.append(self._weighed(codes[:, : None if ends else self.lag], generation.log_weights, run))
                window = deque([self.blank] if ends else list(window)[self.lag :])
        return _with_logs(parts, logs)

    def viterbi(self, steps: Steps) -> Beliefs:
        """Return the best of the paths that survive."""
        require_room(steps.length * (self.blank.codes.nbytes + 8 * self.count), self.slices.job)
        logs, parts, window = np.empty(steps.length), [], [self.blank]
        for step, generation, _ in self._generations(steps, logs):
            window.append(self.blank._replace(codes=generation.codes, parents=generation.parents))
            if steps.fresh[step + 1]:
                best = generation.scores.argmax(axis=0, keepdims=True)
                codes, run = self._traced(window, steps.between(step + 2 - len(window), step + 1), best)
                part = self._weighed(codes, np.zeros(1), run)
                part.states, part.shares = {v: codes[v, :, 0].astype(np.intp) for v in part.shares}, {}
                part.logs[-1], window = generation.scores.max(), [self.blank]
                parts.append(part)
        return Beliefs.joined(parts)

    def _traced(self, window: Sequence[Generation], steps: Steps, ends: Ints) -> tuple[Codes, Run | None]:
        """Return some paths as [variable, step, path], and the smoother's run on each. The window has a step more."""
        codes, places = np.empty((self.slices.count, len(window), len(ends)), self.code_type), ends
        for at, generation in reversed(list(enumerate(window))):
            codes[:, at], places = generation.codes[:, places], generation.parents[places] if at else places
        if not any(variable in self.system.place for variable in self.wanted):
            return codes[:, 1:], None
        switches = np.vstack([codes[:, 1:], codes[:, :-1]])[self.system.switches].transpose(0, 2, 1)
        before = np.arange(len(ends) * steps.length) + len(ends) - 1
        before[:: steps.length] = np.arange(len(ends))
        fresh, values = np.tile(steps.fresh[:-1], len(ends)), np.tile(steps.values, (len(ends), 1))
        flat = switches.reshape(len(switches), len(fresh))
        return codes[:, 1:], self.system.run(flat, fresh, values, before, window[0].states.at(places), smooth=True)

    def _weighed(self, codes: Codes, log_weights: Floats, run: Run | None) -> Beliefs:
        """Average over paths [variable, step, path]. The run may go on for more steps."""
        length, weights = codes.shape[1], np.exp(log_weights)
        beliefs = Beliefs(np.zeros(length))
        for variable in self.wanted:
            if size := len(self.model.variables[variable].states):
                totals = np.array([np.bincount(own, weights, size) for own in codes[variable]])
                beliefs.shares[variable] = totals / totals.sum(axis=1, keepdims=True)
        if run is not None:
            shape = len(weights), -1, len(self.model.reals)
            moments = (own.reshape(shape)[:, :length].transpose(1, 0, 2) for own in (run.means, run.variances))
            beliefs.mix(self.model.reals, np.broadcast_to(weights, (length, len(weights))), *moments)
        return beliefs


def _effective(log_weights: Floats) -> float:
    return float(1 / np.exp(2 * log_weights).sum())


def _with_logs(parts: list[Beliefs], logs: Floats) -> Beliefs:
    beliefs = Beliefs.joined(parts)
    beliefs.logs = logs
    return beliefs
