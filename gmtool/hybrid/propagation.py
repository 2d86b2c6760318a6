"""Expectation propagation on a join graph.

A message collapses a cluster's mixture to one Gaussian for each combination of the separator's discrete variables,
and divides by the separator's last belief.
Cost of a sweep: O(2^ibound · w³) for each cluster of w real variables.
Heskes and Zoeter (2002), "Expectation propagation for approximate inference in dynamic Bayesian networks"; Gogate and
Dechter (2005) for join graphs with constraints.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gmtool.arrays import Flags, Floats, log
from gmtool.errors import ImpossibleEvidence, NoAnswer
from gmtool.hybrid.join_graph import join_graph
from gmtool.hybrid.mixtures import Mixtures
from gmtool.hybrid.potentials import Moments, Potential
from gmtool.hybrid.questions import Setting
from gmtool.model.data import Data
from gmtool.model.factors import Factor, Scope
from gmtool.stream.budget import in_bytes
from gmtool.stream.job import Job

_VAGUE = 1e-6  # the precision of a message before it is first sent, in units of a variable's scale
_LEAST_VARIANCE = 1e-9  # likewise; the canonical form has no place for zero
_RETREATS = 6  # halvings of a step that would leave a cluster without a Gaussian
_STRAYS = 0.1  # about how many times a proposed sample leaves the beliefs behind


@dataclass(eq=False)
class _Belief:
    """Of a cluster, or of a separator."""

    potential: Potential
    is_alive: Flags
    moments: Moments | None = None

    def settled(self) -> Moments:
        self.moments = self.moments or self.potential.moments(self.is_alive)
        return self.moments

    def onto(self, discrete: Scope, real: Scope) -> Moments:
        axes = tuple(axis for axis, variable in enumerate(self.potential.discrete) if variable not in discrete)
        return self.settled().collapsed(axes, list(map(self.potential.real.index, real)))

    def log_total(self) -> float:
        return float(np.logaddexp.reduce(self.settled().logs, axis=None))


class Propagation:
    """For one row of evidence. ``frame`` holds a rough centre and scale for each unobserved real variable."""

    def __init__(
        self,
        setting: Setting,
        row: Data,
        relevant: list[int],
        frame: dict[int, tuple[float, float]],
        ibound: int,
        job: Job,
    ) -> None:
        self.job, self.frame, self.sizes, self.codes = job, frame, setting.factors.sizes, setting.codes(row)[:, 0]
        tables = [self._cut(*setting.factors[number]) for number in setting.tables(relevant)]
        reals = [child for child in relevant if not row.sizes[child] and not setting.is_held(child, row)]
        nodes = [self._node(setting, row, child) for child in reals]
        scopes = [*(scope for scope, _ in tables), *(node.discrete + node.real for node in nodes)]
        members, held, edges = join_graph(self.sizes, scopes, ibound)
        size = 64 * sum(self.sizes[list(own)].prod(dtype=float) * (len(own) + 1) ** 2 for own in members)
        if not job.has_room(size):
            raise NoAnswer(f"expectation propagation needs {in_bytes(size)}, which is over the memory limit")
        by_size = sorted(range(len(members)), key=lambda at: len(members[at]))
        self.log_density = math.nan  # of the evidence, as of the last sweep
        self.homes = {variable: at for at in by_size for variable in members[at]}  # its largest cluster
        self.edges = [(sender, receiver, self._flat(shared, 2)) for sender, receiver, shared in edges]
        self.clusters, self._priors = list[_Belief](), list[Floats]()
        for scope, own in zip(members, held, strict=True):
            job.advance()
            potential, logs = self._flat(scope, 0).potential, np.zeros(())
            for number in own:
                if number < len(tables):
                    logs = logs + log(tables[number].table).reshape(potential.shape_of(tables[number].scope))
                else:
                    potential = potential.times(nodes[number - len(tables)])
            self._priors.append(logs := np.broadcast_to(logs, potential.form.shape[:-2]))
            potential.form[..., -1, -1] -= 2 * np.where(logs > -np.inf, logs, 0)
            self.clusters.append(_Belief(potential, np.array(logs > -np.inf)))
        for *ends, separator in self.edges:
            for cluster in map(self.clusters.__getitem__, ends):
                cluster.potential = cluster.potential.times(
                    separator.potential._replace(form=separator.potential.form / 2)
                )

    def _flat(self, scope: Iterable[int], vagueness: float) -> _Belief:
        discrete, real = (tuple(sorted(v for v in scope if (v in self.frame) == kind)) for kind in (False, True))
        shape = self.sizes[list(discrete)].tolist()
        form = np.tile(np.diag([*[vagueness * _VAGUE] * len(real), 0.0]), (*shape, 1, 1))
        return _Belief(Potential(discrete, real, form), np.ones(shape, np.bool_))

    def _cut(self, scope: Scope, table: Floats) -> Factor:
        """Put the observed states in, and the other axes in ascending order. Further axes stay at the end."""
        table = np.asarray(table[tuple(slice(None) if self.codes[v] < 0 else self.codes[v] for v in scope)])
        left = [variable for variable in scope if self.codes[variable] < 0]
        return Factor(tuple(sorted(left)), table.transpose(*np.argsort(left), *range(len(left), table.ndim)))

    def _node(self, setting: Setting, row: Data, child: int) -> Potential:
        switches, inputs, table = setting.network.gaussians[child]
        discrete, table = self._cut(switches, table.reshape(*self.sizes[list(switches)], -1))
        members = [*inputs, child]
        centres, scales = np.array([self.frame.get(v) or (row.values([v])[0, 0], 0.0) for v in members]).T
        coefficients = np.concatenate([-table[..., :-2], np.ones_like(table[..., :1])], axis=-1)
        real = tuple(sorted(variable for variable in members if variable in self.frame))
        slopes = (coefficients * scales)[..., list(map(members.index, real))]
        line = np.concatenate([slopes, (coefficients @ centres - table[..., -2])[..., None]], axis=-1)
        least = _LEAST_VARIANCE * ((slopes**2).sum(axis=-1).max() or table[..., -1].max() or 1.0)
        variances = np.maximum(table[..., -1], least)
        form = line[..., None] * line[..., None, :] / variances[..., None, None]
        form[..., -1, -1] += np.log(2 * math.pi * variances) - 2 * math.log(scales[-1] or 1.0)
        return Potential(discrete, real, form)

    def sweep(self, step: float) -> float:
        """Pass every message there and back, and return the largest change in a share, a mean or a deviation."""
        there = [self._send(self.clusters[a], self.clusters[b], separator, step) for a, b, separator in self.edges]
        back = [self._send(self.clusters[b], self.clusters[a], separator, step) for a, b, separator in self.edges[::-1]]
        if not all(cluster.is_alive.any() for cluster in self.clusters):
            raise ImpossibleEvidence
        self.log_density = self._log_density()
        return max(there + back, default=0.0)

    def _send(self, sender: _Belief, receiver: _Belief, separator: _Belief, step: float) -> float:
        self.job.advance()
        discrete, real, old = separator.potential
        moments = sender.onto(discrete, real)
        if not (is_alive := np.asarray(moments.logs > -np.inf)).any():
            raise ImpossibleEvidence
        moments = moments._replace(logs=moments.logs - np.logaddexp.reduce(moments.logs, axis=None))
        change = np.where(is_alive[..., None, None], Potential.of(discrete, real, moments).form - old, 0)
        receiver.is_alive = np.asarray(receiver.is_alive & is_alive.reshape(receiver.potential.shape_of(discrete)))
        receiver.moments, separator.is_alive, before = None, is_alive, separator.moments
        for share in step * 0.5 ** np.arange(_RETREATS):
            potential = receiver.potential.times(Potential(discrete, real, share * change))
            try:
                receiver.moments, receiver.potential = potential.moments(receiver.is_alive), potential
            except np.linalg.LinAlgError:
                continue
            separator.potential, separator.moments = Potential(discrete, real, old + share * change), moments
            return math.inf if before is None else _distance(before, moments)
        return math.inf

    def _log_density(self) -> float:
        """Return the clusters' totals, divided by the separators'."""
        separators = (_Belief(one.potential, one.is_alive) for *_, one in self.edges)
        return sum(map(_Belief.log_total, self.clusters)) - sum(map(_Belief.log_total, separators))

    def marginal(self, variable: int) -> Floats:
        if self.codes[variable] >= 0:
            return np.eye(1, self.sizes[variable], self.codes[variable])[0]
        return _shares(self.clusters[self.homes[variable]].onto((variable,), ()).logs)

    def mixture(self, variable: int) -> Mixtures:
        cluster, (centre, scale) = self.clusters[self.homes[variable]], self.frame[variable]
        logs, means, variances = (part.reshape(-1, 1) for part in cluster.onto(cluster.potential.discrete, (variable,)))
        return Mixtures.of(_shares(logs), centre + scale * means, scale * np.sqrt(variances))

    def guides(self) -> list[Factor]:
        """Return tables which, times the discrete part, are near the clusters' beliefs over the separators'."""
        logs = [cluster.settled().logs - cluster.log_total() for cluster in self.clusters]
        for sender, _, separator in self.edges:
            cluster, discrete = self.clusters[sender], separator.potential.discrete
            below = (cluster.onto(discrete, ()).logs - cluster.log_total()).reshape(
                cluster.potential.shape_of(discrete)
            )
            logs[sender] = logs[sender] - np.where(below > -np.inf, below, 0)
        guides, stray = [], math.log(_STRAYS / len(self.clusters))
        for cluster, own, prior in zip(self.clusters, logs, self._priors, strict=True):
            if cluster.potential.discrete:
                own = np.logaddexp(own, stray) - np.where(prior > -np.inf, prior, 0)
                guides.append(Factor(cluster.potential.discrete, np.exp((own - own.max()).clip(-300))))
        return guides


def _shares(logs: Floats) -> Floats:
    shares: Floats = np.exp(logs - logs.max())
    return shares / shares.sum()


def _distance(before: Moments, after: Moments) -> float:
    shares = np.exp(after.logs)
    old, new = (np.sqrt(np.diagonal(one.covariances, axis1=-1, axis2=-2)) for one in (before, after))
    moves = (np.abs(after.means - before.means) + np.abs(new - old)) / np.where(new > 0, new, 1)
    return float(max(np.abs(shares - np.exp(before.logs)).max(), (shares[..., None] * moves).max(initial=0)))
