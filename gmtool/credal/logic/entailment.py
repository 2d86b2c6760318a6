"""Tight bounds on conditional formulas, and the reason where there are none."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from gmtool.credal.logic.cliques import CliqueProgram, decomposition
from gmtool.credal.logic.program import Program, Row
from gmtool.errors import ImpossibleEvidence, InputError, listed, quoted
from gmtool.model.circuit import Circuit, Truth
from gmtool.model.formula import Formula
from gmtool.model.knowledge import KnowledgeBase, Statement
from gmtool.stream.job import Job

METHODS = ("auto", "decomposed-lp", "column-generation")
_FEW_COLUMNS, _COLUMNS_PER_VARIABLE = 8192, 512  # past these, generating columns is faster than decomposing
_MOST_COLUMNS = 1 << 22
_RARE = 1e-6


class Inconsistent(InputError):
    """No distribution meets all of ``statements``, though one does if any of them is left out."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        super().__init__(f"the statements are inconsistent; a minimal conflicting subset is {_cited(statements)}")
        self.statements = statements


def _cited(statements: Sequence[Statement]) -> str:
    runs: list[list[int]] = []
    for line in (statement.line for statement in statements):
        if runs and runs[-1][-1] == line - 1:
            runs[-1][1:] = [line]
        else:
            runs.append([line])
    lines = ", ".join("-".join(map(str, run)) for run in runs)
    return f"line{'s' * (len(statements) > 1)} {lines}: {listed(statement.text for statement in statements)}"


class Goal(NamedTuple):
    event: Formula
    condition: Formula | None


class Bound(NamedTuple):
    goal: int
    is_upper: bool
    value: float  # which some distribution attains
    is_proved: bool
    method: str


class Entailment:
    """Conditioning is by regular extension: distributions that give the condition no chance are ignored."""

    def __init__(self, base: KnowledgeBase, method: str, job: Job) -> None:
        self.base, self.method, self.job = base, method, job
        self.circuit = Circuit(len(variable.states) for variable in base.variables)
        self.rows: list[Row] = []
        self._least_chances: dict[Formula, float] = {}
        for number, (_, _, (_, event, condition), lower, upper) in enumerate(base.statements):
            job.advance()
            both = self._truth(event, self.circuit)
            given = self._truth(condition, self.circuit) if condition else Truth(both.scope, np.ones_like(both.table))
            both = self.circuit.combine(np.logical_and, [both, given]) if condition else both
            self.rows += [Row(number, [(both, 1.0), (given, -lower)])] * (lower > 0)
            self.rows += [Row(number, [(both, -1.0), (given, upper)])] * (upper < 1)

    def bounds(self, goals: Sequence[Goal]) -> Iterator[Bound]:
        """Goals about single variables under one condition share a program, and each starts from the last optimum."""
        groups: dict[object, list[int]] = {}
        for number, (event, condition) in enumerate(goals):
            scope = event.scope(self.base.variables)
            groups.setdefault((condition, scope if len(scope) > 1 else ()), []).append(number)
        self.job.begin("bounding", 2 * len(goals))
        for numbers in groups.values():
            condition = goals[numbers[0]].condition
            program, truths = self._program([goals[number].event for number in numbers], condition)
            if (culprits := program.enforce()) is not None:
                raise self._refusal(program, culprits, condition)
            for sign in (1, -1):
                for number, truth in zip(numbers, truths, strict=True):
                    value = program.extreme(truth, sign)
                    is_at_the_edge = value == (1 if sign < 0 else 0)
                    is_proved = is_at_the_edge or not (program.has_fading_prices() and self._may_be_rare(condition))
                    yield Bound(number, sign < 0, value, is_proved, program.method)
                    self.job.advance(1)

    def _may_be_rare(self, condition: Formula | None) -> bool:
        """The weights sum to 1 / P(condition). If that can be vast, a gain below the tolerance may still matter."""
        if condition is None:
            return False
        if condition not in self._least_chances:
            program, (truth,) = self._program([condition], None)
            self._least_chances[condition] = 0.0 if program.enforce() is not None else program.extreme(truth, 1)
        return self._least_chances[condition] < _RARE

    def _truth(self, formula: Formula, circuit: Circuit) -> Truth:
        return circuit.combine(np.logical_and, formula.conjuncts(self.base.variables, circuit))

    def _program(self, events: Sequence[Formula], condition: Formula | None) -> tuple[Program, list[Truth]]:
        """Return the program, and the truth of each event together with the condition."""
        circuit = copy(self.circuit)
        circuit.sizes, circuit.factors = [*circuit.sizes], [*circuit.factors]
        truths = [self._truth(event, circuit) for event in events]
        given = self._truth(condition, circuit) if condition else circuit.atom(0, range(circuit.sizes[0]))
        if condition:
            if len(given.scope) > 1 and len(events) > 1:  # one gate in every clique, rather than all its atoms
                given = circuit.atom(circuit.gate(given), [1])
            truths = [circuit.combine(np.logical_and, [truth, given]) for truth in truths]
        if self.method != "column-generation":
            tables = [given, *truths, *(truth for row in self.rows for truth, _ in row.terms)]
            scopes = dict.fromkeys([*(truth.scope for truth in tables), *(gate.scope for gate in circuit.factors)])
            most = _FEW_COLUMNS + _COLUMNS_PER_VARIABLE * len(circuit.sizes) if self.method == "auto" else _MOST_COLUMNS
            if tree := decomposition(circuit.sizes, list(scopes), most, self.job):
                return CliqueProgram(self.rows, given, circuit, tree, self.job), truths
            if self.method != "auto":
                raise InputError("the statements' graph is too wide to decompose; use the method column-generation")
        from gmtool.credal.logic.worlds import WorldProgram

        return WorldProgram(self.rows, given, circuit, self.job), truths

    def _refusal(self, program: Program, culprits: set[int], condition: Formula | None) -> InputError:
        self.job.begin("finding the conflict")
        self.job.excuse = "the statements, or the condition, cannot hold; time ran out before the reason was found"
        if condition is None:
            return Inconsistent(self._minimal(program, culprits))
        unconditional, _ = self._program([], None)
        if (conflicting := unconditional.enforce()) is not None:
            return Inconsistent(self._minimal(unconditional, conflicting))
        why = f"by {_cited(reasons)}" if (reasons := self._minimal(program, culprits)) else "whatever is stated"
        return ImpossibleEvidence(f"the condition {quoted(condition.text)} has probability zero, or below 1e-9, {why}")

    def _minimal(self, program: Program, culprits: set[int]) -> list[Statement]:
        """Leave out each statement in turn, for good if the rest still conflict. Chinneck and Dravnieks (1991)."""
        for suspect in sorted(culprits, reverse=True):
            if suspect in culprits and (fewer := program.culprits(culprits - {suspect})) is not None:
                culprits = fewer
        return [self.base.statements[number] for number in sorted(culprits)]
