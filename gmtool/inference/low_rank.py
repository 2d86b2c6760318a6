"""The method ``low-rank``: Z of a pairwise model, by a sweep whose front is held as a compressed chain of tables."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, log
from gmtool.errors import InputError
from gmtool.inference.problem import Problem, Solution
from gmtool.model.factors import Factors
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

_FIRST_RANK = 8
_NEGLIGIBLE = 1e-14  # a singular value, relative to the largest
_SETTLED = 1e-9
_LATTICE_SPAN = 3.0


class Move(NamedTuple):
    """One variable joins the front at a place, meets its earlier neighbours, and lets some variables leave."""

    variable: int
    place: int
    partners: list[tuple[int, Floats]]  # each one's place, and the logarithms of the table [partner, variable]
    leaving: list[int]  # places, from the right


class Sweep:
    """Takes the variables in their own order, which on a lattice is row by row.

    The function of the front is a matrix product state, whose inner dimensions are cut to a rank by singular value
    decomposition after each move. Cost: O(variables·span·(rank·states)³), whatever the width. Verstraete and Cirac
    (2004), "Renormalization algorithms for quantum-many body systems in two and higher dimensions".
    """

    def __init__(self, factors: Factors, backwards: bool = False) -> None:
        if backwards:
            factors = replace(factors, sizes=factors.sizes[::-1], members=len(factors.sizes) - 1 - factors.members)
        self.log_constant = 0.0
        self.own = {variable: np.zeros(size) for variable, size in enumerate(factors.sizes.tolist()) if size > 1}
        earlier: dict[int, dict[int, Floats]] = {variable: {} for variable in self.own}
        last_use = {variable: variable for variable in self.own}
        for scope, table in factors:
            if len(scope) == 2:
                first, second = sorted(scope)
                logs = log(table if scope[0] == first else table.T)
                earlier[second][first] = earlier[second].get(first, 0) + logs
                last_use[first] = max(last_use[first], second)
            elif scope:
                self.own[scope[0]] += log(table)
            else:
                self.log_constant += math.log(table)
        self.moves, front = list[Move](), list[int]()
        for variable, tables in earlier.items():
            anchor = min(tables, key=last_use.__getitem__, default=None)  # it takes the place of one that leaves
            front.insert(place := len(front) if anchor is None else front.index(anchor) + 1, variable)
            partners = [(front.index(other), logs) for other, logs in tables.items()]
            leaving = sorted((front.index(v) for v in (*tables, variable) if last_use[v] == variable), reverse=True)
            self.moves.append(Move(variable, place, partners, leaving))
            for gone in leaving:
                del front[gone]

    @property
    def mean_span(self) -> float:
        """How far apart on the front a factor's variables are. It is about 1.5 on a lattice."""
        spans = [abs(other - move.place) for move in self.moves for other, _ in move.partners]
        return sum(spans) / max(len(spans), 1)

    def log_z(self, rank: int, job: Job) -> float:
        """Return the estimate at this rank, or NaN if the cuts have left it no larger than zero."""
        chain = _Chain(rank)
        for variable, place, partners, leaving in self.moves:
            job.advance()
            chain.insert(place, self.own[variable])
            for other, logs in partners:
                chain.couple(min(other, place), max(other, place), logs if other < place else logs.T)
            for gone in leaving:
                chain.sum_out(gone)
        value = chain.sites[0].item()
        return float(self.log_constant + chain.log_scale + math.log(value)) if value > 0 else math.nan


class _Chain:
    """Tables [left, state, right]. All but the ``centre`` are orthonormal towards it, so a cut there is the best.

    The last table belongs to no variable, so that the chain is never empty.
    """

    def __init__(self, rank: int) -> None:
        self.rank, self.sites, self.centre, self.log_scale = rank, [np.ones((1, 1, 1))], 0, 0.0

    def _weights(self, logs: Floats) -> Floats:
        self.log_scale += logs.max()
        return np.exp(logs - logs.max())

    def insert(self, place: int, logs: Floats) -> None:
        weights = self._weights(logs)
        self.log_scale += math.log(norm := float(np.linalg.norm(weights)))
        self.sites.insert(place, np.einsum("ab,s->asb", np.eye(len(self.sites[place])), weights / norm))
        self.centre += place <= self.centre

    def couple(self, left: int, right: int, logs: Floats) -> None:
        """Multiply by a table over two places, carrying the left one's state along the chain, and cut back."""
        self._centre_on(min(max(self.centre, left), right))
        sites, same = self.sites, np.eye(len(logs))
        sites[left] = np.einsum("asb,st->asbt", sites[left], same).reshape(*sites[left].shape[:2], -1)
        for place in range(left + 1, right):
            sites[place] = np.einsum("asb,tu->atsbu", sites[place], same).reshape(
                len(sites[place]) * len(same), sites[place].shape[1], -1
            )
        sites[right] = np.einsum("asb,ts->atsb", sites[right], self._weights(logs)).reshape(-1, *sites[right].shape[1:])
        self.centre = right
        self._centre_on(left)
        for place in range(left, right):
            u, values, v = np.linalg.svd(sites[place].reshape(-1, sites[place].shape[2]), full_matrices=False)
            kept, top = max(min(self.rank, int((values > _NEGLIGIBLE * values[0]).sum())), 1), max(values[0], 1e-300)
            self.log_scale += math.log(top)
            sites[place] = u[:, :kept].reshape(*sites[place].shape[:2], kept)
            sites[place + 1] = np.tensordot(values[:kept, None] / top * v[:kept], sites[place + 1], 1)
        self.centre = right

    def sum_out(self, place: int) -> None:
        self._centre_on(min(max(self.centre, place), place + 1))
        matrix = self.sites.pop(place).sum(axis=1)
        self.log_scale += math.log(norm := max(float(np.linalg.norm(matrix)), 1e-300))
        self.sites[place], self.centre = np.tensordot(matrix / norm, self.sites[place], 1), place

    def _centre_on(self, place: int) -> None:
        sites = self.sites
        for at in range(self.centre, place):
            q, r = np.linalg.qr(sites[at].reshape(-1, sites[at].shape[2]))
            sites[at], sites[at + 1] = q.reshape(*sites[at].shape[:2], -1), np.tensordot(r, sites[at + 1], 1)
        for at in range(self.centre, place, -1):
            q, r = np.linalg.qr(sites[at].reshape(len(sites[at]), -1).T)
            sites[at], sites[at - 1] = q.T.reshape(-1, *sites[at].shape[1:]), sites[at - 1] @ r.T
        self.centre = place


def takes(factors: Factors) -> bool:
    return bool(np.diff(factors.scope_starts).max() <= 2 and factors.values.all())


def is_lattice(factors: Factors) -> bool:
    """Whether the variables' own order keeps neighbours close together on the front."""
    return takes(factors) and len(factors) < 20 * len(factors.sizes) < 1e6 and Sweep(factors).mean_span < _LATTICE_SPAN


def low_rank(problem: Problem, job: Job) -> Iterator[Solution]:
    """Sweep both ways at each doubling of the rank. ``change`` is the most by which the latest estimates of log10 Z
    differ. Strong couplings can make one sweep settle on a wrong value, since the front then spans more digits than a
    float has; the two directions then disagree.
    """
    factors, ibound = problem.factors, problem.tuning.ibound
    if not takes(factors):
        raise InputError(
            "the method low-rank needs a model with no zeros, whose factors are over two variables at most"
        )
    entries = 2.0**ibound if ibound else job.room_for(1 << 34) / 64 / math.sqrt(len(factors.sizes))
    highest = max(math.sqrt(entries / int(factors.sizes.max()) ** 3), 2)
    job.begin("compressing")
    job.keep_blas_serial()
    sweeps, rank, previous = (
        [Sweep(factors), Sweep(factors, backwards=True)],
        min(_FIRST_RANK, int(highest)),
        list[float](),
    )
    while rank <= highest:
        if any(map(math.isnan, both := [sweep.log_z(rank, job) for sweep in sweeps])):
            job.excuse = "the estimate of Z came out negative: the couplings are too strong for the method low-rank"
            return
        change = float(np.ptp([*both, *previous])) / math.log(10)
        yield Solution("low-rank", Guarantee.ESTIMATE, sum(both) / 2, details={"rank": rank, "change": change})
        if previous and change < _SETTLED:
            return
        rank, previous = 2 * rank, [sum(both) / 2]
