"""Formulas over names. The grammar is in formula.lark."""

import numpy as np
from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from gmtool.errors import InputError, quoted
from gmtool.model.circuit import Circuit, Connective, Truth
from gmtool.model.variables import Variables

Conjunction = list[Truth]  # kept apart for as long as possible, so that each can be a small factor of its own


class FormulaReader:
    """Reads formulas into a circuit. Their tables are built during the parse, so nesting needs no recursion."""

    def __init__(self, variables: Variables, circuit: Circuit) -> None:
        self._parser = Lark.open(
            "formula.lark", rel_to=__file__, parser="lalr", transformer=_Tables(variables, circuit)
        )

    def read(self, text: str) -> Conjunction:
        try:
            return self._parser.parse(text)  # type: ignore[return-value]
        except UnexpectedInput as error:
            ended = getattr(getattr(error, "token", None), "type", "") == "$END"
            where = "it ends too soon" if ended else f"at {quoted(text[error.pos_in_stream :], 20)}"
            raise InputError(f"cannot read the formula {quoted(text)}: {where}; write it as A=x or not B=y") from None


@v_args(inline=True)
class _Tables(Transformer[Token, Conjunction]):
    def __init__(self, variables: Variables, circuit: Circuit) -> None:
        self.variables, self.circuit = variables, circuit

    def has(self, name: str, *states: str) -> Conjunction:
        number = self.variables.number(_plain(name))
        return [self.circuit.atom(number, [self.variables[number].state_index(_plain(state)) for state in states])]

    def lacks(self, name: str, state: str) -> Conjunction:
        return self.negation(self.has(name, state))

    def holds(self, name: str) -> Conjunction:
        number = self.variables.number(_plain(name))
        return [self.circuit.atom(number, [self.variables[number].true_state()])]

    def negation(self, formula: Conjunction) -> Conjunction:
        return [self._whole(formula).negated()]

    def both(self, one: Conjunction, other: Conjunction) -> Conjunction:
        one += other
        return one

    def either(self, one: Conjunction, other: Conjunction) -> Conjunction:
        return self._joined(np.logical_or, one, other)

    def just_one(self, one: Conjunction, other: Conjunction) -> Conjunction:
        return self._joined(np.logical_xor, one, other)

    def implies(self, one: Conjunction, other: Conjunction) -> Conjunction:
        return self._joined(np.less_equal, one, other)

    def iff(self, one: Conjunction, other: Conjunction) -> Conjunction:
        return self._joined(np.equal, one, other)

    def _whole(self, formula: Conjunction) -> Truth:
        return self.circuit.combine(np.logical_and, formula)

    def _joined(self, connective: Connective, one: Conjunction, other: Conjunction) -> Conjunction:
        return [self.circuit.combine(connective, [self._whole(one), self._whole(other)])]


def _plain(name: str) -> str:
    return name[1:-1] if name[0] in "\"'" else str(name)
