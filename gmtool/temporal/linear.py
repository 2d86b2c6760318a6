"""The real variables of a dynamic network: given the discrete ones, a linear Gaussian system."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags, Floats, Ints, log
from gmtool.errors import InputError
from gmtool.model.data import Codes, Data
from gmtool.model.dynamic import DynamicNetwork
from gmtool.model.hybrid import Gaussian
from gmtool.model.variables import Variables
from gmtool.stream.job import Job
from gmtool.temporal.kalman_kernel import Kalman
from gmtool.temporal.steps import Beliefs, Impossible, Steps, spans


class States(NamedTuple):
    """Beliefs about the carried variables, as the kernel holds them."""

    means: Floats
    roots: Floats

    def at(self, places: Ints) -> "States":
        return States(self.means[places], self.roots[places])


class Run(NamedTuple):
    logs: Floats
    means: Floats  # [step, real variable]
    variances: Floats
    kernel: Kalman

    def states(self, count: int) -> States:
        """Return the states after the last few steps."""
        roots = np.asarray(self.kernel.roots)[np.asarray(self.kernel.root_of)[-count:]]
        return States(np.array(self.kernel.state_means[len(self.kernel.root_of) - count :]), roots)


def kalman(
    dynamics: Floats, carried: Ints, values: Floats, modes: Ints, before: Ints, states: States, smooth: bool, job: Job
) -> Run:
    kernel = Kalman(dynamics, carried, np.ascontiguousarray(values), modes, before, *states)
    work = 10 * dynamics.shape[2] ** 3
    for span in spans(len(values), work, job):
        kernel.forward(*span)
    for span in spans(len(values) * smooth, work, job, backwards=True):
        kernel.backward(*span)
    return Run(np.asarray(kernel.logs), np.asarray(kernel.means), np.asarray(kernel.variances), kernel)


def in_sequence(fresh: Flags) -> Ints:
    """Return each step's state before, if the given states are a blank one and the one that was reached last."""
    before = np.arange(1, len(fresh))
    before[fresh[:-1]] = 0
    return before


class System:
    def __init__(self, model: DynamicNetwork, job: Job) -> None:
        self.model, self.job, self.reals = model, job, model.reals
        self.place = {variable: place for place, variable in enumerate(self.reals)}
        self.carried = np.array([self.place[v] for v in model.carried if v in self.place], np.intp)
        nodes = [*model.first.gaussians.values(), *model.step.gaussians.values()]
        self.switches = sorted({switch for node in nodes for switch in node.switches})
        self.state_bytes = 8 * (len(self.carried) + len(model.diffuse) + 1) * len(self.carried)
        self.step_bytes = self.state_bytes + 24 * len(self.reals) + 40

    def blank(self, count: int) -> States:
        size = len(self.carried)
        return States(np.zeros((count, size)), np.zeros((count, size + len(self.model.diffuse), size)))

    def run(self, switches: Codes, fresh: Flags, values: Floats, before: Ints, states: States, smooth: bool) -> Run:
        """``switches`` is [switch, step]. A step that is fresh pays no heed to those of the step before."""
        distinct, modes = switches[:, :1], fresh.astype(np.intp)
        if self.switches and (switches != distinct).any():
            variables = Variables(self.model.step.variables[switch] for switch in self.switches)
            merged, places = Data(variables, switches).merged()
            distinct, modes = merged.codes, places + len(merged) * modes
        states_of = dict(zip(self.switches, distinct.astype(np.intp), strict=True))
        kinds = (False, True) if fresh.any() else (False,)
        dynamics = np.concatenate([self._dynamics(states_of, distinct.shape[1], is_first) for is_first in kinds])
        run = kalman(dynamics, self.carried, values, modes, before, states, smooth, self.job)
        if not (np.isfinite(run.means).all() and run.variances.min() >= 0 and run.logs.max() < np.inf):
            raise InputError("the real variables grow beyond the range of a float")
        return run

    def _dynamics(self, states: dict[int, Ints], modes: int, is_first: bool) -> Floats:
        """Write each variable in terms of the step before and of noise, by putting its parents' terms in."""
        model, count, size = self.model, len(self.model.variables), len(self.carried)
        network, width = model.first if is_first else model.step, len(self.reals)
        terms = np.zeros((width, modes, 1 + size + width + len(model.diffuse)))
        sources = {count + self.reals[place]: 1 + at for at, place in enumerate(self.carried.tolist())}
        for variable in (v for v in network.order if v in self.place):
            node, own = network.gaussians[variable], terms[self.place[variable]]
            rows = rows_of(node, states, network.variables)
            own[:, 0], own[:, 1 + size + self.place[variable]] = rows[..., -2], np.sqrt(rows[..., -1])
            for at, parent in enumerate(node.inputs):
                if parent in sources:
                    own[:, sources[parent]] += rows[..., at]
                else:
                    own += rows[..., at, None] * terms[self.place[parent]]
            if is_first and variable in model.diffuse:
                own[:, 1 + size + width + model.diffuse.index(variable)] = 1.0
        return np.ascontiguousarray(terms.transpose(1, 2, 0))


def rows_of(node: Gaussian, states: dict[int, Ints], variables: Variables) -> Floats:
    """Return a node's numbers for each of some combinations of states; without switches, its one row."""
    shape = [len(variables[switch].states) for switch in node.switches]
    return node.table.reshape(*shape, -1)[tuple(states[switch] for switch in node.switches)]


class KalmanEngine:
    """For models whose discrete variables, if they have any, are observed at every step. Kalman (1960)."""

    def __init__(self, model: DynamicNetwork, wanted: Sequence[int], job: Job) -> None:
        self.model, self.wanted, self.system = model, wanted, System(model, job)
        self.method = "kalman" if model.reals else "direct"
        self.step_bytes, self.states = self.system.step_bytes + 4 * len(model.variables), self.system.blank(2)
        self.last = np.zeros((len(model.variables), 1), np.int8)

    def filter(self, steps: Steps, smooth: bool = False) -> Beliefs:
        system, fresh = self.system, steps.fresh[:-1]
        both = np.vstack([steps.codes, np.hstack([self.last, steps.codes[:, :-1]])])
        self.last, beliefs = steps.codes[:, -1:], Beliefs(np.zeros(steps.length))
        if system.reals:
            run = system.run(both[system.switches], fresh, steps.values, in_sequence(steps.fresh), self.states, smooth)
            self.states.means[1:], self.states.roots[1:] = run.states(1)
            beliefs.logs = run.logs
        for is_first in (True, False):
            for scope, table in self.model.factors(is_first):
                beliefs.logs += np.where(fresh == is_first, log(table)[tuple(both[list(scope)])], 0.0)
        if beliefs.logs.min() == -np.inf:
            raise Impossible(int(beliefs.logs.argmin()))
        for variable in self.wanted:
            if (place := system.place.get(variable)) is not None:
                beliefs.means[variable], beliefs.variances[variable] = run.means[:, place], run.variances[:, place]
            else:
                states = np.arange(len(self.model.variables[variable].states))
                beliefs.shares[variable] = (steps.codes[variable][:, None] == states).astype(np.float64)
        return beliefs

    def smooth(self, steps: Steps) -> Beliefs:
        return self.filter(steps, smooth=True)

    def viterbi(self, steps: Steps) -> Beliefs:
        """The mode of a Gaussian is its mean."""
        beliefs = self.smooth(steps)
        beliefs.states, beliefs.shares = {v: steps.codes[v].astype(np.intp) for v in beliefs.shares}, {}
        return beliefs
