"""The methods ``bp`` and ``ijgp``: belief propagation on the factor graph, and on join graphs of mini-buckets."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from gmtool.arrays import Floats, Ints, log, owners
from gmtool.errors import ImpossibleEvidence
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.problem import Problem, Solution
from gmtool.inference.propagation.buckets import MiniBuckets
from gmtool.inference.propagation.cluster_kernel import ClusterGraph
from gmtool.inference.propagation.ladder import ladder
from gmtool.model.factors import Factors
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

BYTES_PER_ENTRY = 56  # of a join graph: potentials, messages, maps and scratch
_CONVERGED = 1e-7
_UNDAMPED_SWEEPS = 20  # most graphs settle by then; those that have not are probably oscillating
_JOIN_GRAPH_SWEEPS = 40
_PIECE = 1 << 21  # entries between two chances to stop


class Propagation:
    """Message passing where the first clusters are the single variables, so that their beliefs are the marginals.

    A fixed point is a stationary point of the Bethe or Kikuchi free energy, which estimates log Z (Yedidia, Freeman
    and Weiss, 2005). A sweep visits only the clusters whose inboxes changed most (Elidan, McGraw and Koller, 2006).
    Cost of a sweep: each cluster's entries times its edges.
    """

    def __init__(
        self, factors: Factors, clusters: Hypergraph, ends: Ints, labels: Hypergraph, homes: Ints, order: Ints
    ) -> None:
        self.graph, self.variables = ClusterGraph(clusters, ends, labels), len(factors.sizes)
        self.graph.absorb(factors, log(factors.values), homes)
        entries = clusters.entries()
        self.pieces = np.array_split(order, min(len(order), math.ceil(entries.sum() / _PIECE)))
        self.full_sweep, self.work, self.rounds = max(int(entries[ends].sum()), 1), 0, 0

    @classmethod
    def on_factor_graph(cls, factors: Factors) -> "Propagation":
        sizes, count, edges = factors.sizes, len(factors.sizes), len(factors.members)
        scope_starts = np.concatenate([np.arange(count), count + factors.scope_starts])
        clusters = Hypergraph(sizes, scope_starts, np.concatenate([np.arange(count), factors.members]))
        ends = np.column_stack([factors.members, count + owners(factors.scope_starts)]).ravel()
        last_variable = np.zeros(len(factors))
        np.maximum.at(last_variable, owners(factors.scope_starts), factors.members)
        order = np.argsort(np.concatenate([np.arange(count), last_variable - 0.5]), kind="stable")
        labels = Hypergraph(sizes, np.arange(edges + 1), factors.members)
        return cls(factors, clusters, ends, labels, count + np.arange(len(factors)), order)

    @classmethod
    def on_join_graph(cls, factors: Factors, structure: MiniBuckets) -> "Propagation":
        """Edge i carries mini-bucket i's message, and each variable joins its own mini-buckets.

        Mateescu, Kask, Gogate and Dechter (2010), "Join-graph propagation algorithms".
        """
        count, minis = len(factors.sizes), structure.minis
        receivers = {sender: count + number for number, mini in enumerate(minis) for sender in mini.senders}
        root = count + len(minis)  # takes the constants, and the messages over no variables
        ends = [(receivers.get(number, root), count + number) for number in range(len(minis))]
        ends += [(mini.variable, count + number) for number, mini in enumerate(minis)]
        labels = [*(mini.scope[1:] for mini in minis), *(mini.scope[:1] for mini in minis)]
        scopes = [*((variable,) for variable in range(count)), *(mini.scope for mini in minis), ()]
        homes = np.full(len(factors), root)
        for number, mini in enumerate(minis):
            homes[mini.factors] = count + number
        order = [c for v, own in structure.of_variable.items() for c in (*(count + number for number in own), v)]
        order += [root, *np.flatnonzero(factors.sizes == 1).tolist()]
        clusters, separators = (Hypergraph.of_scopes(factors.sizes, these) for these in (scopes, labels))
        return cls(factors, clusters, np.array(ends, np.intp).ravel(), separators, homes, np.array(order, np.intp))

    @property
    def sweeps(self) -> float:
        return self.work / self.full_sweep

    @property
    def has_converged(self) -> bool:
        return bool(self.graph.residuals().max() < _CONVERGED)

    def run(self, sweeps: float, damping: float | None, job: Job) -> None:
        """Go on until convergence, or until the work done in all equals so many full sweeps."""
        residuals = self.graph.residuals()
        while self.sweeps < sweeps and not self.has_converged:
            threshold = max(min(residuals.max() / 30, residuals.mean()), _CONVERGED)
            share = 0.5 * (self.sweeps > _UNDAMPED_SWEEPS) if damping is None else damping
            for piece in self.pieces[:: -1 if self.rounds % 2 else 1]:
                if (work := self.graph.sweep(piece[::-1].copy() if self.rounds % 2 else piece, threshold, share)) < 0:
                    raise ImpossibleEvidence
                self.work += work + len(piece) // 16
                job.advance()
            self.rounds += 1

    def message(self, mini_bucket: int) -> Floats:
        """Return the logarithms that a mini-bucket of a join graph sends towards the root."""
        return self.graph.message(2 * mini_bucket)

    def solution(self, method: str, **details: float) -> Solution:
        log_z, marginals = self.graph.beliefs(self.variables)
        if log_z == -math.inf:
            raise ImpossibleEvidence
        details |= {"iterations": math.ceil(self.sweeps), "converged": self.has_converged}
        return Solution(method, Guarantee.ESTIMATE, log_z, marginals=marginals, details=details)


def belief_propagation(problem: Problem, job: Job) -> Iterator[Solution]:
    job.begin("propagating")
    propagation, most = Propagation.on_factor_graph(problem.factors), problem.tuning.iterations or 1000
    for doubling in count(2):
        propagation.run(min(2**doubling, most), problem.tuning.damping, job)
        yield propagation.solution("bp")
        if propagation.has_converged or propagation.sweeps >= most:
            return


def join_graph_propagation(problem: Problem, job: Job) -> Iterator[Solution]:
    most = problem.tuning.iterations or _JOIN_GRAPH_SWEEPS
    for rung, structure in enumerate(ladder(problem, job, BYTES_PER_ENTRY)):
        job.begin("propagating")
        propagation = Propagation.on_join_graph(problem.factors, structure)
        for sweeps in (2, 6, most) if not rung else (most,):
            propagation.run(min(sweeps, most), problem.tuning.damping, job)
            yield propagation.solution("ijgp", ibound=structure.ibound)
        del propagation
