"""Whether some states can be extended to an assignment of weight above zero."""

import math

import numpy as np
from pysat.solvers import Glucose4

from gmtool.arrays import Ints
from gmtool.errors import ImpossibleEvidence, NoAnswer
from gmtool.inference.clauses import Clauses
from gmtool.model.factors import Factors
from gmtool.stream.job import Job

_CONFLICTS_AT_ONCE = 500


class Feasibility:
    """Conflict-driven search with unit propagation, which keeps what it learns from one question to the next."""

    def __init__(self, factors: Factors, job: Job, most_conflicts: float = math.inf) -> None:
        """Past ``most_conflicts`` in all, a question raises ``NoAnswer``."""
        self._conflicts_left = most_conflicts
        self.job, self.encoding = job, Clauses(factors)
        self._solver = job.enter_context(Glucose4(bootstrap_with=self.encoding.clauses))
        self._literals = np.concatenate(self.encoding.literals)
        self._starts = factors.state_starts
        if not self.holds([]):
            raise ImpossibleEvidence

    def literals(self, variables: Ints, states: Ints) -> Ints:
        return self._literals[self._starts[variables] + states]

    def holds(self, literals: list[int]) -> bool:
        while True:
            self.job.advance()
            self._solver.conf_budget(_CONFLICTS_AT_ONCE)
            if (verdict := self._solver.solve_limited(literals)) is not None:
                return bool(verdict)
            self._conflicts_left -= _CONFLICTS_AT_ONCE
            if self._conflicts_left <= 0:
                raise NoAnswer("the search for an assignment of weight above zero gave up")

    def solution_near(self, states: Ints) -> Ints:
        """Return an assignment of weight above zero, found by trying these states first."""
        variables = np.array(sorted(self.encoding.constrained), np.intp)
        self._solver.set_phases(self.literals(variables, states[variables]).tolist())
        self.holds([])
        true, found = set(self._solver.get_model()), states.copy()
        for variable in variables.tolist():
            found[variable] = next(s for s, literal in enumerate(self.encoding.literals[variable]) if literal in true)
        return found
