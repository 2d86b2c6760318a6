"""DIMACS CNF: the header ``p cnf VARIABLES CLAUSES``, then clauses of signed variable numbers, each ended by 0.

Lines that start with ``c`` are comments, but for the model counting competition's ``c p weight LITERAL WEIGHT 0``.
"""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gmtool import limits
from gmtool.errors import InputError, blaming, quoted
from gmtool.model.circuit import Circuit
from gmtool.model.factors import Factor, Factors
from gmtool.model.network import Kind, Network
from gmtool.model.variables import Variable, Variables

from .source import PathLike, Source, label_of, load

_HEADER = re.compile(r"p\s+cnf\s+([0-9]{1,18})\s+([0-9]{1,18})", re.IGNORECASE)
_LITERAL = re.compile(r"-?[0-9]{1,18}")


class Cnf(NamedTuple):
    variables: int
    clauses: list[list[int]]
    weights: dict[int, float]  # by literal

    def impose(self, circuit: Circuit, variables: Sequence[tuple[int, int]]) -> None:
        """Add the clauses and weights, given for each DIMACS variable a binary one and its state that is true."""
        pair = {
            sign * n: (v, true if sign > 0 else 1 - true)
            for n, (v, true) in enumerate(variables, 1)
            for sign in (1, -1)
        }
        for clause in self.clauses:
            circuit.require_some(map(pair.__getitem__, clause))
        for literal, weight in self.weights.items():
            variable, state = pair[literal]
            circuit.factors.append(Factor((variable,), np.where(np.arange(2) == state, weight, 1.0)))


def parse(source: Source) -> Network:
    """Return the factor graph whose Z is the number of solutions. Its variables keep their numbers as names."""
    cnf = _cnf(source.text().splitlines())
    circuit = Circuit([2] * cnf.variables)
    cnf.impose(circuit, [(variable, 1) for variable in range(cnf.variables)])
    variables = (Variable(str(n + 1), ("0", "1"), auxiliary=n >= cnf.variables) for n in range(len(circuit.sizes)))
    return Network(Kind.FACTOR_GRAPH, Variables(variables), Factors.of(circuit.sizes, circuit.factors))


def read_constraints(path: PathLike, variables: Variables, circuit: Circuit, encoding: str = "utf-8") -> None:
    """Add a CNF to a model's circuit. DIMACS variable k is the model's k-th variable."""
    with blaming(label_of(path)):
        cnf, shown = _cnf(load(path, encoding).text().splitlines()), list(variables.numbers.values())
        if cnf.variables > len(shown):
            raise InputError(f"the file has {cnf.variables} variables, and the model only {len(shown)}")
        used = {abs(literal) for literals in (*cnf.clauses, cnf.weights) for literal in literals}
        cnf.impose(circuit, [(v, variables[v].true_state() if n in used else 1) for n, v in enumerate(shown, start=1)])


def _cnf(lines: Iterable[str]) -> Cnf:
    header, clauses, clause, weights = None, list[list[int]](), list[int](), dict[int, float]()
    for number, line in enumerate(map(str.strip, lines), start=1):
        words = line.split()
        try:
            if line.startswith("%"):  # SATLIB's files end so, with a stray 0 after
                break
            if words[:3] == ["c", "p", "show"]:
                raise InputError("the file asks for a projected count (c p show), which gmtool does not make")
            if not words or (line[0] in "cC" and words[:3] != ["c", "p", "weight"]):
                continue
            if header is None:
                header = _header(line)
            elif line[0] == "c":
                weights[_literal(" ".join(words[3:4]), header[0]) or _literal("?", 0)] = _weight(" ".join(words[4:5]))
            else:
                for literal in (_literal(word, header[0]) for word in words):
                    clause += [literal] if literal else []
                    if not literal:
                        clauses.append(clause)
                        clause = []
        except InputError as error:
            raise InputError(error.cause, line=number) from None
    if header is None:
        raise InputError("there is no line 'p cnf VARIABLES CLAUSES'")
    if clause or len(clauses) != header[1]:
        ending = ", and one with no closing 0" if clause else ""
        raise InputError(f"the header announces {header[1]:,} clauses, but there are {len(clauses):,}{ending}")
    if lone := next((literal for literal in weights if -literal not in weights), None):
        raise InputError(f"the literal {lone} has a weight and {-lone} has none; programs differ on what that means")
    return Cnf(header[0], clauses, weights)


def _header(line: str) -> tuple[int, int]:
    if not (match := _HEADER.fullmatch(line)):
        raise InputError(f"expected 'p cnf VARIABLES CLAUSES', found {quoted(line)}")
    if not 0 < 2 * int(match[1]) <= limits.STATES:
        raise InputError(f"there must be between 1 and {limits.STATES // 2:,} variables")
    return int(match[1]), int(match[2])


def _literal(word: str, variables: int) -> int:
    if not _LITERAL.fullmatch(word) or abs(int(word)) > variables:
        raise InputError(f"expected a variable's number, up to {variables}, found {quoted(word)}")
    return int(word)


def _weight(word: str) -> float:
    try:
        if 0 <= (weight := float(word)) < math.inf:
            return weight
    except ValueError:
        pass
    raise InputError(f"expected a weight that is not negative, found {quoted(word)}")
