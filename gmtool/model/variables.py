"""Variables, and looking them and their states up by name."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from gmtool.errors import InputError, listed, quoted, suggestion

_TRUTH_VALUES = (
    ("0", "1"),
    ("false", "true"),
    ("f", "t"),
    ("no", "yes"),
    ("n", "y"),
    ("off", "on"),
    ("absent", "present"),
)


class Variable(NamedTuple):
    name: str
    states: tuple[str, ...]
    auxiliary: bool = False  # made by a reader to keep a table small: always summed over, and never shown

    def state_index(self, state: str) -> int:
        if state not in self.states:
            raise InputError(f"{quoted(self.name)} has no state {quoted(state)}{suggestion(state, self.states)}")
        return self.states.index(state)

    def true_state(self) -> int:
        """Return the state that a formula or a CNF means by true. It goes by the states' names, never by a guess."""
        for false, true in _TRUTH_VALUES:
            if sorted(folded := [state.casefold() for state in self.states]) == sorted((false, true)):
                return folded.index(true)
        cause = f"{quoted(self.name)} has the states {listed(self.states, 3)}, of which none is plainly true"
        raise InputError(f"{cause}; name the state in a formula, as in {self.name}={self.states[-1]}")

    def check(self) -> None:
        if not self.states:
            raise InputError(f"{quoted(self.name)} has no states")
        if len(set(self.states)) < len(self.states):
            raise InputError(f"{quoted(self.name)} has the state {quoted(first_repeat(self.states))} twice")


class Variables(tuple[Variable, ...]):
    """A model's variables in order. A variable's index here is its number in every scope."""

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {variable.name: number for number, variable in enumerate(self) if not variable.auxiliary}

    def number(self, name: str) -> int:
        if name not in self.numbers:
            raise InputError(f"there is no variable {quoted(name)}{suggestion(name, self.numbers)}")
        return self.numbers[name]

    def check(self) -> None:
        shown = [variable.name for variable in self if not variable.auxiliary]
        if len(self.numbers) < len(shown):
            raise InputError(f"there are two variables named {quoted(first_repeat(shown))}")
        for variable in {id(variable.states): variable for variable in self}.values():  # many share their states
            variable.check()


def first_repeat(names: Iterable[str]) -> str:
    return next(name for name, count in Counter(names).items() if count > 1)
