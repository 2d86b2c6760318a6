"""What the strategies share: the best assignment, the best bound, and the model that is left to search."""

import math
import threading
from dataclasses import replace

import numpy as np

from gmtool.arrays import Flags, Ints, log, starts_of
from gmtool.inference.simplify import Simplified, restricted
from gmtool.model.factors import Factor, Factors, factors_of_logs


class Standing:
    """Assignments here are in the states of ``factors``. Strategies on several threads may report at once."""

    def __init__(self, factors: Factors) -> None:
        self.factors = factors
        self.best, self.value, self.upper = np.zeros(len(factors.sizes), np.intp), -math.inf, math.inf
        self.anchor = self.best  # an assignment within the view
        whole = Simplified(factors, np.ones(factors.state_starts[-1], np.bool_), factors.state_starts)
        self.view = replace(whole, factors=merged(factors))  # holds an optimal assignment, and shrinks
        self._lock = threading.Lock()

    @property
    def tolerance(self) -> float:
        """Values this close are the same but for rounding."""
        return 1e-10 * (10 + abs(self.value)) if self.value > -math.inf else 0.0

    @property
    def is_proved(self) -> bool:
        return self.upper <= self.value + self.tolerance and self.value > -math.inf

    def offer(self, view: Simplified, assignment: Ints) -> bool:
        """Take an assignment in a view's states, if it is no worse than the best, and return whether it is better."""
        value = self.factors.log_value(original := view.original_states(assignment))
        with self._lock:
            is_better = value > self.value + self.tolerance
            if value >= self.value:
                self.best, self.value = original, value
            return is_better

    def limit(self, upper: float) -> None:
        """Take an upper bound on what is in a view. What was left out of it is no better than the best."""
        with self._lock:
            self.upper = min(self.upper, max(upper, self.value))

    def best_in(self, view: Simplified) -> Ints:
        """Return the best assignment in a view's states. A state that the view lacks is dominated by the anchor's."""
        starts, best = self.factors.state_starts[:-1], self.best
        states = starts + np.where(view.alive[starts + best], best, self.anchor)
        return (
            np.maximum(starts_of(view.alive.astype(np.intp))[states] - view.factors.state_starts[:-1], 0)
            % view.factors.sizes
        )

    def shrink(self, view: Simplified, keep: Flags, anchor: Ints) -> None:
        """Search only these of a view's states from now on. They must hold ``anchor``, and an optimal assignment."""
        narrower = restricted(view.factors, keep)
        alive = view.alive.copy()
        alive[view.alive] = narrower.alive
        self.anchor = view.original_states(anchor)
        self.view = Simplified(merged(narrower.factors), alive, view.original_starts)


def merged(factors: Factors) -> Factors:
    """Multiply together the factors over the same variables, which bounds would otherwise treat apart."""
    by_scope: dict[tuple[int, ...], list[int]] = {}
    for number, scope in enumerate(factors.scopes):
        by_scope.setdefault(tuple(sorted(scope)), []).append(number)
    if len(by_scope) > 0.95 * len(factors):
        return factors
    logs, starts, sizes = log(factors.values), factors.table_starts.tolist(), factors.sizes.tolist()
    products = list[Factor]()
    for scope, numbers in by_scope.items():
        if len(numbers) == 1:
            products.append(
                Factor(factors.scopes[numbers[0]], factors.values[starts[numbers[0]] : starts[numbers[0] + 1]])
            )
            continue
        total = np.zeros([sizes[variable] for variable in scope])
        for number in numbers:
            own = factors.scopes[number]
            table = logs[starts[number] : starts[number + 1]].reshape([sizes[variable] for variable in own])
            total += table if own == scope else table.transpose([own.index(variable) for variable in scope])
        products += factors_of_logs(scope, total)
    return Factors.of(factors.sizes, products)
