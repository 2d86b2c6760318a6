"""Formulas over names. The grammar is in formula.lark."""

import re
from functools import cache

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from gmtool.errors import InputError, quoted
from gmtool.model.circuit import Circuit
from gmtool.model.formula import Atom, Conjunction, Formula
from gmtool.model.variables import Variables

Steps = list[Atom | str]

QUOTED = r""""[^"]*"|'[^']*'"""
_FOREIGN = re.compile(rf"{QUOTED}|<?->|!=|(?P<sign>[&|!~^¬∧∨→↔<>+*;]|(?<![^\s(])-)")


class FormulaReader:
    """Reads formulas about known variables into a circuit."""

    def __init__(self, variables: Variables, circuit: Circuit) -> None:
        self.variables, self.circuit = variables, circuit

    def read(self, text: str) -> Conjunction:
        return parse_formula(text).conjuncts(self.variables, self.circuit)


def parse_formula(text: str) -> Formula:
    try:
        return Formula(text.strip(), tuple(_parser().parse(text)))  # type: ignore[arg-type]
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        where = "it ends too soon" if ended else f"at {quoted(text[error.pos_in_stream :], 20)}"
        raise InputError(f"cannot read the formula {quoted(text)}: {where}; write it as A=x or not B=y") from None


def parse_open_formula(text: str) -> Formula:
    """Read a formula whose atoms need no declaring. There ``a&b`` or ``true`` must not pass for one more atom."""
    if sign := next((match["sign"] for match in _FOREIGN.finditer(text) if match["sign"]), None):
        advice = "write not, and, or, xor, -> and <->, and put a name that holds the sign in quotes"
        raise InputError(f"{quoted(sign)} is no connective, in {quoted(text.strip())}; {advice}")
    formula = parse_formula(text)
    for name, _ in formula.atoms:
        if name.casefold() in ("", "true", "false", "not", "and", "or", "xor", "implies", "iff"):
            raise InputError(f"{quoted(name)} cannot be an atom, in {quoted(formula.text)}")
    return formula


@cache
def _parser() -> Lark:
    return Lark.open("formula.lark", rel_to=__file__, parser="lalr", transformer=_Postfix())


@v_args(inline=True)
class _Postfix(Transformer[Token, Steps]):
    """Runs during the parse, so nesting needs no recursion."""

    def has(self, name: str, *states: str) -> Steps:
        return [Atom(_plain(name), tuple(map(_plain, states)))]

    def lacks(self, name: str, state: str) -> Steps:
        return self.negation(self.has(name, state))

    def negation(self, steps: Steps) -> Steps:
        steps.append("not")
        return steps

    def joined(self, steps: Steps, connective: Token, other: Steps) -> Steps:
        steps += [*other, connective.type.lower()]
        return steps


def _plain(name: str) -> str:
    return name[1:-1] if name[0] in "\"'" else str(name)
