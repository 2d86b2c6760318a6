"""Sum-product message passing on a graph of clusters, in logarithms."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double
from cython.cimports.libc.math import exp, log

from gmtool.arrays import Floats, Ints, starts_of
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.model.factors import Factors

_NOTHING = cython.declare(double, -np.inf)
_FLOOR = cython.declare(double, -1e5)  # a loop of hard constraints would drive a logarithm down without end


@cython.final
@cython.cclass
class ClusterGraph:
    """Edge e joins the clusters ends[2e] and ends[2e + 1]; message 2e goes to the first, and 2e + 1 to the second."""

    sizes: intp[::1]
    scope_starts: intp[::1]
    members: intp[::1]
    table_starts: intp[::1]
    potential: double[::1]
    inbox_starts: intp[::1]
    inbox: intp[::1]  # the messages to each cluster
    ends: intp[::1]
    message_starts: intp[::1]
    messages: double[::1]
    map_starts: intp[::1]
    maps: cython.int[::1]  # for each message, its entry for each entry of the cluster that it goes to
    residual: double[::1]  # how much a cluster's inbox has changed since it last sent
    stride: intp[::1]
    belief: double[::1]
    linear: double[::1]
    fresh: double[::1]
    top: double

    def __init__(self, clusters: Hypergraph, ends: Ints, labels: Hypergraph) -> None:
        self.sizes, self.scope_starts, self.members = clusters
        entries, message_entries = clusters.entries(), np.repeat(labels.entries(), 2)
        self.table_starts, self.message_starts = starts_of(entries), starts_of(message_entries)
        self.map_starts, self.ends = starts_of(entries[ends]), ends
        self.inbox_starts = starts_of(np.bincount(ends, minlength=len(entries)))
        self.inbox = np.argsort(ends, kind="stable")
        self.potential, self.messages = np.zeros(entries.sum()), np.zeros(message_entries.sum())
        self.maps = np.empty(entries[ends].sum(), np.intc)
        self.residual, self.stride = np.ones(len(entries)), np.zeros(len(clusters.sizes), np.intp)
        self.belief, self.linear, self.fresh = np.empty((3, entries.max(initial=1)))
        label_starts: intp[::1] = labels.scope_starts
        label_members: intp[::1] = labels.members
        with cython.nogil:
            for message in range(self.ends.shape[0]):
                first, last = label_starts[message // 2], label_starts[message // 2 + 1]
                self._map(self.ends[message], label_members, first, last, self.maps, self.map_starts[message])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _map(
        self, cluster: intp, variables: intp[::1], first: intp, last: intp, out: cython.int[::1], at: intp
    ) -> cython.void:
        """For each of a cluster's entries, write its index in a table over ``variables[first:last]``."""
        length: intp = 1
        for place in range(last - 1, first - 1, -1):
            self.stride[variables[place]] = length
            length *= self.sizes[variables[place]]
        out[at], length = 0, 1
        for place in range(self.scope_starts[cluster + 1] - 1, self.scope_starts[cluster] - 1, -1):
            variable = self.members[place]
            for state in range(1, self.sizes[variable]):
                for entry in range(length):
                    out[at + state * length + entry] = out[at + entry] + state * self.stride[variable]
            length *= self.sizes[variable]
            self.stride[variable] = 0

    def absorb(self, factors: Factors, logs: double[::1], homes: intp[::1]) -> None:
        """Multiply each factor into the cluster that is its home."""
        scope_starts: intp[::1] = factors.scope_starts
        members: intp[::1] = factors.members
        table_starts: intp[::1] = factors.table_starts
        index: cython.int[::1] = np.empty(self.belief.shape[0], np.intc)
        with cython.nogil:
            for factor in range(homes.shape[0]):
                start = self.table_starts[homes[factor]]
                self._map(homes[factor], members, scope_starts[factor], scope_starts[factor + 1], index, 0)
                for entry in range(self.table_starts[homes[factor] + 1] - start):
                    self.potential[start + entry] += logs[table_starts[factor] + index[entry]]

    def residuals(self) -> Floats:
        return np.asarray(self.residual)

    def message(self, number: int) -> Floats:
        return np.asarray(self.messages)[self.message_starts[number] : self.message_starts[number + 1]]

    def sweep(self, clusters: intp[::1], threshold: double, damping: double) -> int:
        """Let each of these clusters send, if its residual has reached the threshold.

        Return the number of entries visited, or -1 if some cluster has no weight left.
        """
        work: intp = 0
        with cython.nogil:
            for index in range(clusters.shape[0]):
                cluster = clusters[index]
                if self.residual[cluster] < threshold:
                    continue
                if not self._believe(cluster):
                    work = -1
                    break
                self.residual[cluster] = 0
                for slot in range(self.inbox_starts[cluster], self.inbox_starts[cluster + 1]):
                    self._send(cluster, self.inbox[slot], damping)
                    work += self.table_starts[cluster + 1] - self.table_starts[cluster]
        return int(work)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _believe(self, cluster: intp) -> bint:
        """Set ``belief`` to the cluster's potential times its inbox, and ``linear`` to exp(belief - top)."""
        start = self.table_starts[cluster]
        entries = self.table_starts[cluster + 1] - start
        for entry in range(entries):
            self.belief[entry] = self.potential[start + entry]
        for slot in range(self.inbox_starts[cluster], self.inbox_starts[cluster + 1]):
            message_at, map_at = self.message_starts[self.inbox[slot]], self.map_starts[self.inbox[slot]]
            for entry in range(entries):
                self.belief[entry] += self.messages[message_at + self.maps[map_at + entry]]
        top = _NOTHING
        for entry in range(entries):
            top = max(top, self.belief[entry])
        for entry in range(entries):
            self.linear[entry] = exp(self.belief[entry] - top) if self.belief[entry] > top - 700 else 0
        self.top = top
        return top > _NOTHING

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _send(self, cluster: intp, received: intp, damping: double) -> cython.void:
        """Answer a message with the cluster's marginal divided by it, where 0 / 0 is 0."""
        in_at, out_at = self.message_starts[received], self.message_starts[received ^ 1]
        count = self.message_starts[received + 1] - in_at
        self._marginalise(cluster, received, count)
        top = _NOTHING
        for entry in range(count):
            if self.fresh[entry] > _NOTHING:
                self.fresh[entry] -= self.messages[in_at + entry]
                top = max(top, self.fresh[entry])
        change: double = 0.0
        for entry in range(count):
            new, old = self.fresh[entry], self.messages[out_at + entry]
            if new > _NOTHING and old > _NOTHING:
                new = damping * old + (1 - damping) * max(new - top, _FLOOR)
                change = max(change, abs(new - old))
                self.messages[out_at + entry] = new
            elif old > _NOTHING:
                self.messages[out_at + entry], change = new, 1
        change = min(change, 1.0)
        self.residual[self.ends[received ^ 1]] = min(self.residual[self.ends[received ^ 1]] + change, 1.0)
        self.residual[cluster] = max(self.residual[cluster], damping * change)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _marginalise(self, cluster: intp, received: intp, count: intp) -> cython.void:
        """Set ``fresh`` to the logarithm of the belief's marginal. A sum too small for a float is its largest term."""
        map_at = self.map_starts[received]
        entries = self.table_starts[cluster + 1] - self.table_starts[cluster]
        for entry in range(count):
            self.fresh[entry] = 0
        for entry in range(entries):
            self.fresh[self.maps[map_at + entry]] += self.linear[entry]
        vanished: bint = False
        for entry in range(count):
            vanished |= self.fresh[entry] == 0
            self.fresh[entry] = log(self.fresh[entry]) if self.fresh[entry] else _NOTHING
        for entry in range(entries if vanished else 0):
            target = self.maps[map_at + entry]
            self.fresh[target] = max(self.fresh[target], self.belief[entry] - self.top)

    def beliefs(self, count: intp) -> tuple[float, Floats]:
        """Return the Kikuchi estimate of log Z, and the normalised beliefs of the first ``count`` clusters."""
        shares: double[::1] = np.empty(self.table_starts[count])
        log_z: double = 0.0
        with cython.nogil:
            for cluster in range(self.residual.shape[0]):
                if not self._believe(cluster):
                    log_z = _NOTHING
                    break
                start, total = self.table_starts[cluster], cython.cast(double, 0)
                for entry in range(self.table_starts[cluster + 1] - start):
                    total += self.linear[entry]
                for entry in range(self.table_starts[cluster + 1] - start if cluster < count else 0):
                    shares[start + entry] = self.linear[entry] / total
                log_z += self.top + log(total)
            for edge in range(self.ends.shape[0] // 2 if log_z > _NOTHING else 0):
                log_z -= self._log_overlap(edge)
        return float(log_z), np.asarray(shares)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _log_overlap(self, edge: intp) -> double:
        one, other = self.message_starts[2 * edge], self.message_starts[2 * edge + 1]
        top = _NOTHING
        total: double = 0.0
        for entry in range(other - one):
            top = max(top, self.messages[one + entry] + self.messages[other + entry])
        if top == _NOTHING:
            return -_NOTHING  # the two sides have no state in common, which makes the estimate zero
        for entry in range(other - one):
            total += exp(self.messages[one + entry] + self.messages[other + entry] - top)
        return top + log(total)
