"""Arithmetic expressions, worked out while they are parsed and never run as code. The grammar is in expression.lark."""

import math
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from gmtool.errors import InputError, quoted, suggestion

_CONSTANTS = {"pi": math.pi, "PI": math.pi, "e": math.e, "E": math.e}
_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": math.pow,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
}  # fmt: skip
_OF_MATH = (
    "exp", "log", "log2", "log10", "sqrt", "cbrt", "pow", "floor", "ceil",
    "sin", "cos", "tan", "asin", "acos", "atan", "tanh",
)  # fmt: skip
_FUNCTIONS: dict[str, Callable[..., float]] = {name: getattr(math, name) for name in _OF_MATH} | {
    "abs": abs,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "round": lambda value, digits=0: math.copysign(math.floor(abs(value) * 10.0**digits + 0.5) / 10.0**digits, value),
}


@v_args(inline=True)
class Calculator(Transformer[Token, float]):
    """What is undefined is NaN until the end, since a conditional may yet discard it."""

    def __init__(self) -> None:
        self._scope: Mapping[str, float] = {}
        self._parser = Lark.open("expression.lark", rel_to=__file__, parser="lalr", transformer=self)

    def value_of(self, text: str, scope: Mapping[str, float]) -> float:
        self._scope = scope
        try:
            value: float = self._parser.parse(text)  # type: ignore[assignment]
        except UnexpectedInput:
            raise InputError(f"cannot read the expression {quoted(text)}") from None
        if not math.isfinite(value):
            raise InputError(f"the expression {quoted(text)} has no finite value")
        return value

    def number(self, text: str) -> float:
        return float(text)

    def variable(self, name: str) -> float:
        if (value := self._scope.get(name, _CONSTANTS.get(name))) is None:
            raise InputError(f"the variable {quoted(str(name))} has no value{suggestion(name, self._scope)}")
        return value

    def unary(self, sign: str, value: float) -> float:
        return -value if sign == "-" else value

    def binary(self, left: float, symbol: str, right: float) -> float:
        return _applied(_OPERATORS[symbol], left, right)

    def conditional(self, condition: float, then: float, otherwise: float) -> float:
        return math.nan if math.isnan(condition) else then if condition else otherwise

    def call(self, name: str, *arguments: float) -> float:
        if name not in _FUNCTIONS:
            raise InputError(f"gmtool does not work out the function {quoted(str(name))}")
        return _applied(_FUNCTIONS[name], *arguments)


def _applied(function: Callable[..., float], *arguments: float) -> float:
    if not any(map(math.isnan, arguments)):
        with suppress(ArithmeticError, ValueError, TypeError):
            return float(function(*arguments))
    return math.nan
