"""Column generation, for graphs that are too wide to decompose: a world gets a column only once it would help.

An optimum needs no more worlds than there are rows. Under the dual prices, the world that helps most is the most
probable explanation of a Markov network, so annealing looks for some, and exact search proves when none is left.
Jaumard, Hansen and Poggi de Aragão (1991), "Column generation methods for probabilistic logic".
"""

from collections.abc import Sequence

import numpy as np

from gmtool.arrays import Floats, Ints, starts_of
from gmtool.credal.logic.program import TOLERANCE, Program, Row, Terms
from gmtool.inference.maxima import best_explanations
from gmtool.inference.optimising.annealing_kernel import Walker
from gmtool.inference.optimising.portfolio import Search, everything
from gmtool.inference.planning.planner import TooCostly
from gmtool.inference.simplify import simplify
from gmtool.model.circuit import Circuit, Truth
from gmtool.model.factors import Factor, Factors, Scope, factors_of_logs
from gmtool.stream.job import Job

_GAIN = 10 * TOLERANCE  # that a world must promise
_WALKS = 24  # in one round
_COOLINGS = [np.append(np.geomspace(1, 0.03, sweeps), [0.0, 0.0]) for sweeps in (10, 100)]
_AT_ONCE = 0.2  # predicted seconds for which elimination is preferred to search


class WorldProgram(Program):
    method = "column-generation"

    def __init__(self, rows: Sequence[Row], condition: Truth, circuit: Circuit, job: Job) -> None:
        super().__init__(rows, condition, job)
        self.circuit, self.random = circuit, np.random.default_rng(job.seed)
        self.worlds = self._with_gates(np.zeros((1, len(circuit.sizes)), np.intp))
        self.seen = {self.worlds.tobytes()}
        self.rows = _Tables(circuit, self.terms)
        self.noise = self.random.gumbel(size=sum(circuit.sizes) + (1 << 16))
        self.highs.addVar(0, np.inf)
        self.add_statements()

    def values(self, terms: Terms) -> tuple[Ints, Floats]:
        values = _Tables(self.circuit, [terms]).at(self.worlds)[:, 0]
        return len(self.misses) + np.flatnonzero(values), values[values != 0]

    def add_better_columns(self, costs: Terms) -> bool:
        if not costs and self.highs.getObjectiveValue() <= TOLERANCE:
            return False
        solution, cost = self.highs.getSolution(), _Tables(self.circuit, [costs])
        duals = np.array(solution.row_dual)
        gains = self.rows.weighted(duals) + cost.weighted(-np.ones(1))
        used = self.worlds[np.argsort(solution.col_value[len(self.misses) :])[-len(self.misses) :]]
        for cooling in (*_COOLINGS, None):
            worlds = self._searched(gains) if cooling is None else self._annealed(gains, used, cooling)
            worlds = np.unique(self._with_gates(worlds), axis=0)
            entries, prices = self.rows.at(worlds), cost.at(worlds)[:, 0]
            is_new = np.array([world.tobytes() not in self.seen for world in worlds])
            if (helps := is_new & (entries @ duals - prices > _GAIN)).any():
                self._add(worlds[helps], entries[helps], prices[helps])
                return True
        return False

    def _add(self, worlds: Ints, entries: Floats, prices: Floats) -> None:
        self.worlds = np.concatenate([self.worlds, worlds])
        self.seen.update(world.tobytes() for world in worlds)
        starts, rows = starts_of(np.count_nonzero(entries, axis=1))[:-1], np.nonzero(entries)[1]
        bounds = np.zeros(len(worlds)), np.full(len(worlds), np.inf)
        indices = starts.astype(np.int32), rows.astype(np.int32)
        self.highs.addCols(len(worlds), prices, *bounds, len(rows), *indices, entries[entries != 0])

    def _with_gates(self, worlds: Ints) -> Ints:
        """Set each gate to the truth of its formula. Then any states of the atoms make a world."""
        for (*inputs, gate), table in self.circuit.factors:
            worlds[:, gate] = table[(*worlds[:, inputs].T, 1)]
        return worlds

    def _annealed(self, gains: list[Factor], starts: Ints, cooling: Floats) -> Ints:
        scale = float(np.mean([np.ptp(table) for _, table in gains] or np.ones(1)))
        gates = [(scope, 2 * scale * table) for scope, table in self.circuit.factors]
        factors = Factors.of(self.circuit.sizes, [*gains, *gates])
        walker, found = Walker(factors, factors.values), []
        for start in starts[self.random.integers(len(starts), size=_WALKS)]:
            self.job.advance()
            walker.start(start, factors.entries_at(start))
            walker.walk(
                cooling * scale * self.random.uniform(0.1, 1),
                self.noise,
                self.random.integers(1 << 16, size=len(cooling)),
            )
            found.append(walker.present())
        return np.array(found)

    def _searched(self, gains: list[Factor]) -> Ints:
        """Return a world that gains if there is one, and else any."""
        tables = [factor for scope, table in gains for factor in factors_of_logs(scope, table)]
        simplified = simplify(Factors.of(self.circuit.sizes, [*tables, *self.circuit.factors]), {})
        try:
            best = best_explanations(simplified.factors, 1, self.job, _AT_ONCE)[0].assignment
        except TooCostly:
            for standing in Search(simplified.factors, everything(simplified.factors), self.job).improvements():
                is_new = simplified.original_states(best := standing.best).tobytes() not in self.seen
                if standing.upper <= _GAIN or (is_new and standing.value > _GAIN):
                    break
        return simplified.original_states(best)[None]


class _Tables:
    """Each row's terms as small tables, which give its entry for any world."""

    def __init__(self, circuit: Circuit, rows: Sequence[Terms]) -> None:
        self.count = len(rows)
        self.owners = np.array([row for row, terms in enumerate(rows) for _ in terms], np.intp)
        tables = ((truth.scope, np.where(truth.table, weight, 0.0)) for terms in rows for truth, weight in terms)
        self.factors = Factors.of(circuit.sizes, tables)

    def at(self, worlds: Ints) -> Floats:
        entries = (self.factors.values[self.factors.entries_at(world)] for world in worlds)
        return np.array([np.bincount(self.owners, values, self.count) for values in entries], np.float64)

    def weighted(self, weights: Floats) -> list[Factor]:
        """Return the tables of Σ weight·row, with those of one scope added up."""
        sums: dict[Scope, Floats] = {}
        for index in np.flatnonzero(weights[self.owners]).tolist():
            scope, table = self.factors[index]
            sums[scope] = sums.get(scope, 0) + weights[self.owners[index]] * table
        return [Factor(*pair) for pair in sums.items()]
