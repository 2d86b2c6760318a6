"""A logical formula over names, and its truth tables."""

from collections.abc import Callable, Mapping
from functools import partial
from operator import iadd
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gmtool.arrays import Flags
from gmtool.model.circuit import Circuit, Connective, Truth
from gmtool.model.factors import Scope
from gmtool.model.variables import Variables

Value = TypeVar("Value")
Conjunction = list[Truth]  # kept apart for as long as possible, so that each can be a small factor of its own

_CONNECTIVES: dict[str, Connective] = {
    "and": np.logical_and,
    "or": np.logical_or,
    "xor": np.logical_xor,
    "implies": np.less_equal,
    "iff": np.equal,
}


class Atom(NamedTuple):
    """That a variable has one of these states or, if none is named, that it is true."""

    name: str
    states: tuple[str, ...] = ()

    def resolved(self, variables: Variables) -> tuple[int, list[int]]:
        variable = variables[number := variables.number(self.name)]
        return number, [variable.state_index(state) for state in self.states] or [variable.true_state()]


class Formula(NamedTuple):
    text: str
    steps: tuple[Atom | str, ...]  # atoms and connectives in postfix order, so that nesting needs no recursion

    @property
    def atoms(self) -> list[Atom]:
        return [step for step in self.steps if isinstance(step, Atom)]

    def both(self, other: "Formula") -> "Formula":
        return Formula(f"({self.text}) and ({other.text})", (*self.steps, *other.steps, "and"))

    def value(
        self,
        of_atom: Callable[[Atom], Value],
        negated: Callable[[Value], Value],
        connectives: Mapping[str, Callable[[Value, Value], Value]],
    ) -> Value:
        """Evaluate the formula in any logic."""
        stack: list[Value] = []
        for step in self.steps:
            if isinstance(step, Atom):
                stack.append(of_atom(step))
            elif step == "not":
                stack[-1] = negated(stack[-1])
            else:
                stack[-2:] = [connectives[step](*stack[-2:])]
        return stack[0]

    def scope(self, variables: Variables) -> Scope:
        return tuple(sorted({variables.number(atom.name) for atom in self.atoms}))

    def table(self, variables: Variables, scope: Scope) -> Flags:
        """Return the whole truth table, with an axis for each variable of a scope that covers the formula's."""
        shape = [len(variables[variable].states) for variable in scope]
        axes = dict(zip(scope, np.indices(shape, sparse=True), strict=True))

        def of_atom(atom: Atom) -> Flags:
            variable, states = atom.resolved(variables)
            return np.isin(axes[variable], states)

        return np.broadcast_to(self.value(of_atom, lambda truth: ~truth, _CONNECTIVES), shape)

    def conjuncts(self, variables: Variables, circuit: Circuit) -> Conjunction:
        """Return small tables that all hold just where the formula does. They may add gates to the circuit."""
        whole = partial(circuit.combine, np.logical_and)

        def joined(connective: Connective, one: Conjunction, other: Conjunction) -> Conjunction:
            return [circuit.combine(connective, [whole(one), whole(other)])]

        def of_atom(atom: Atom) -> Conjunction:
            return [circuit.atom(*atom.resolved(variables))]

        def negated(parts: Conjunction) -> Conjunction:
            return [whole(parts).negated()]

        connectives: dict[str, Any] = {name: partial(joined, own) for name, own in _CONNECTIVES.items()}
        return self.value(of_atom, negated, connectives | {"and": iadd})
