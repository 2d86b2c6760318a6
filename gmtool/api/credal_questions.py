"""What ``credal_bounds`` is asked, turned from names into functions to maximise."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gmtool import formats
from gmtool.api.conditions import named_values, query_of, state_of
from gmtool.arrays import Floats
from gmtool.credal.portfolio import Question
from gmtool.errors import InputError, UsageError, blaming, listed, quoted
from gmtool.formats import PathLike
from gmtool.model.factors import Scope
from gmtool.model.variables import Variables

Event = Mapping[str, object] | Iterable[str]  # {"air": "hot", "pump": ["clogged", "stopped"]}, or ["air=hot", ...]
Function = Mapping[str | tuple[str, ...], ArrayLike] | str  # {"pump": [0, 40, 300]}, or "pump=0,40,300"

MOST_FUNCTION_ENTRIES = 1 << 20
MOST_FUNCTION_VARIABLES = 20
MOST_GOAL_ENTRIES = 1 << 24  # over the functions for one variable's states


class Quantity(NamedTuple):
    """One number. Its question has two goals: the function divided by ``scale``, and the negative of that."""

    question: int
    scale: float = 1.0


@dataclass
class Asked:
    variables: Variables
    questions: list[Question] = field(default_factory=list)
    query: dict[int, int] = field(default_factory=dict)  # each variable's question
    comparisons: dict[int, int] = field(default_factory=dict)  # its question with a goal for each pair of states
    quantities: dict[str, Quantity] = field(default_factory=dict)  # by their names in the answer
    event: dict[str, list[str]] | None = None
    undominated: bool = False

    @classmethod
    def of(
        cls,
        variables: Variables,
        query: Iterable[str] | None,
        query_file: PathLike | None,
        event: Event | None,
        expect: Function | None,
        function_file: PathLike | None,
        of_evidence: bool,
        undominated: bool,
    ) -> "Asked":
        asked = cls(variables, undominated=undominated)
        if of_evidence:
            asked._add_quantity("evidence", (), np.ones(1), conditional=False)
        if event:
            asked._add_event(event)
        if expect is not None and function_file is not None:
            raise UsageError("give the function either with --expect or in a file")
        if expect is not None:
            asked._add_function(*_only_function(expect, variables))
        if function_file is not None:
            with blaming(formats.label_of(function_file)):
                asked._add_function(*formats.read_function(function_file))
        numbers = query_of(variables, query, query_file)
        if not numbers and (undominated or not asked.quantities):
            numbers = list(variables.numbers.values())
        for variable in numbers:
            asked._add_variable(variable)
        return asked

    def require_one_number(self) -> None:
        if len(self.quantities) != 1:
            raise UsageError("to attain a bound, ask for just one of --event, --expect and --of-evidence")

    def _add(self, question: Question) -> int:
        self.questions.append(question)
        return len(self.questions) - 1

    def _add_variable(self, variable: int) -> None:
        name, states, _ = self.variables[variable]
        if len(states) ** (3 if self.undominated else 2) > MOST_GOAL_ENTRIES / 2:
            raise InputError(f"{quoted(name)} has too many states to bound each; ask about an event or an expectation")
        self.query[variable] = self._add(Question((variable,), _state_goals(len(states))))
        if self.undominated and len(states) > 2:
            unit = np.eye(len(states))
            differences = np.array([one - other for one, other in permutations(unit, 2)])
            self.comparisons[variable] = self._add(Question((variable,), differences))

    def _add_quantity(self, name: str, scope: Scope, function: Floats, conditional: bool = True) -> None:
        scale = float(np.abs(function).max()) or 1.0
        goals = np.array([function.ravel(), -function.ravel()]) / scale
        self.quantities[name] = Quantity(self._add(Question(scope, goals, conditional)), scale)

    def _add_event(self, event: Event) -> None:
        """States of one variable are alternatives, and different variables must all agree."""
        allowed: dict[int, set[int]] = {}
        for name, given in named_values(event, self.variables):
            variable, states = self.variables.number(name), given if isinstance(given, list | tuple | set) else [given]
            allowed.setdefault(variable, set()).update(state_of(self.variables[variable], s) for s in states)
        indicator = np.zeros(self._shape(tuple(allowed)))
        indicator[np.ix_(*map(list, allowed.values()))] = 1
        self._add_quantity("event", tuple(allowed), indicator)
        self.event = {
            self.variables[v].name: [self.variables[v].states[state] for state in sorted(own)]
            for v, own in allowed.items()
        }

    def _add_function(self, names: list[str], values: object) -> None:
        scope = tuple(map(self.variables.number, names))
        if not scope or len(set(scope)) < len(scope):
            raise InputError("a function needs at least one variable, and none twice")
        shape = self._shape(scope)
        try:
            table = np.array(values.replace(",", " ").split() if isinstance(values, str) else values, np.float64)
        except (TypeError, ValueError, OverflowError):
            table = np.empty(0)
        if table.shape not in (shape, (math.prod(shape),)) or not np.isfinite(table).all():
            wanted = " x ".join(map(str, shape))
            raise InputError(f"the function of {listed(names)} needs {wanted} finite numbers, one for each state")
        self._add_quantity("expectation", scope, table)

    def _shape(self, scope: Scope) -> tuple[int, ...]:
        shape = tuple(len(self.variables[variable].states) for variable in scope)
        if len(shape) > MOST_FUNCTION_VARIABLES or math.prod(shape) > MOST_FUNCTION_ENTRIES:
            most = f"{MOST_FUNCTION_VARIABLES} variables and {MOST_FUNCTION_ENTRIES:,} combinations of states"
            raise InputError(f"an event or a function may be over at most {most}")
        return shape


@cache
def _state_goals(size: int) -> Floats:
    """Return each state's indicator, and then its negative. Of two states, each one's upper is the other's lower."""
    return np.eye(size) if size == 2 else np.concatenate([np.eye(size), -np.eye(size)])


def _only_function(expect: Function, variables: Variables) -> tuple[list[str], object]:
    pairs = named_values(expect, variables) if isinstance(expect, str) else list(expect.items())
    if len(pairs) != 1:
        raise UsageError("give one function; for one of several variables, make its key a tuple of their names")
    names, values = pairs[0]
    return list(map(str, names)) if isinstance(names, tuple) else [str(names)], values
