"""What a question is conditioned on: evidence, likelihoods and interventions, from names to numbers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gmtool import formats
from gmtool.api.loading import label_of
from gmtool.api.names import Names, as_known, each_of, split_names
from gmtool.arrays import Floats
from gmtool.errors import InputError, UsageError, blaming, quoted, suggestion
from gmtool.formats import PathLike
from gmtool.model.circuit import Circuit
from gmtool.model.factors import Factors
from gmtool.model.network import Network
from gmtool.model.variables import Variable, Variables

Settings = Mapping[str, object] | Iterable[str]  # {"smoke": "yes"}, or ["smoke=yes"]
Likelihoods = Mapping[str, Sequence[float]] | Iterable[str]  # {"xray": [0.8, 0.2]}, or ["xray=0.8,0.2"]
Constraints = str | Iterable[str]  # formulas, such as "smoke=yes or not lung=no"


class Case(NamedTuple):
    """One case of an evidence file that has been read."""

    file: str | None
    pairs: list[tuple[str, str]]


class ManyCases(InputError):
    """Holds what has been read, so that a caller who can answer each case need not read it again."""

    network: Network
    cases: list[Case]


@dataclass(frozen=True, eq=False)
class Conditions:
    network: Network  # after the interventions
    observed: dict[int, int]
    likelihoods: list[tuple[int, Floats]]
    settings: dict[int, int]
    evidence_file: str | None
    circuit: Circuit  # the constraints
    constraints: list[str]  # their text, or their file

    @classmethod
    def of(
        cls,
        network: Network,
        path: PathLike | None,
        evidence: Settings | None,
        evidence_file: PathLike | Case | None,
        likelihood: Likelihoods | None,
        do: Settings | None,
        constraint: Constraints | None = None,
        constraint_file: PathLike | None = None,
    ) -> "Conditions":
        """Resolve the names. With no evidence given, that beside the model's ``path`` is used, if there is any."""
        variables = network.variables
        if evidence is None and evidence_file is None:
            evidence_file = beside(path, ".evid")
        case = evidence_file if isinstance(evidence_file, Case) else _only_case(network, evidence_file)
        label = case.file
        observed: dict[int, int] = {}
        with blaming(label):
            _add_states(observed, variables, case.pairs)
        _add_states(observed, variables, named_values(evidence, variables))
        settings = _add_states({}, variables, named_values(do, variables))
        _add_states(dict(observed), variables, named_values(do, variables))  # it must agree with the evidence
        likelihoods = [_likelihood(variables, name, weights) for name, weights in named_values(likelihood, variables)]
        circuit = Circuit(network.factors.sizes.tolist())
        if texts := each_of(constraint):
            reader = formats.FormulaReader(variables, circuit)
            for part in [part for text in texts for part in reader.read(text)]:
                circuit.require(part)
        if constraint_file is not None:
            formats.read_constraints(constraint_file, variables, circuit)
            texts.append(formats.label_of(constraint_file))
        return cls(network.intervened(settings), observed, likelihoods, settings, label, circuit, texts)

    def gate_for(self, formula: str) -> int:
        """Add a variable whose state 1 is the formula's truth, and return its number."""
        parts = formats.FormulaReader(self.network.variables, self.circuit).read(formula)
        return self.circuit.gate(self.circuit.combine(np.logical_and, parts))

    @property
    def factors(self) -> Factors:
        """The network's factors, the likelihoods and the constraints with their gates, but not the evidence."""
        factors = self.network.factors
        if len(self.circuit.sizes) > len(factors.sizes):
            factors = replace(factors, sizes=np.array(self.circuit.sizes, np.intp))
        return factors.extended([*(((v,), weights) for v, weights in self.likelihoods), *self.circuit.factors])

    @property
    def are_any(self) -> bool:
        """Whether anything is conditioned on."""
        return bool(self.observed or self.likelihoods or self.constraints)

    @property
    def is_certain(self) -> bool:
        """Whether Z = 1 with nothing to work out."""
        return not self.are_any and self.network.is_normalised

    def described(self) -> dict[str, Any]:
        """Return the fields with which an answer says what it is conditioned on."""
        soft = [{"variable": self.network.variables[v].name, "weights": w.tolist()} for v, w in self.likelihoods]
        hard = {"evidence": self.named(self.observed), "evidence_file": self.evidence_file}
        return hard | {"likelihood": soft or None, "do": self.named(self.settings) or None}

    def named(self, states: Mapping[int, int]) -> dict[str, str]:
        variables = self.network.variables
        return {variables[number].name: variables[number].states[state] for number, state in states.items()}


def _only_case(network: Network, file: PathLike | None) -> Case:
    cases = [Case(label_of(file), pairs) for pairs in ([[]] if file is None else formats.read_evidence(file))]
    if len(cases) != 1:
        many = ManyCases(f"the file holds {len(cases)} cases of evidence, and one is needed", file=label_of(file))
        many.network, many.cases = network, cases
        raise many
    return cases[0]


def query_of(variables: Variables, names: Names, file: PathLike | None) -> list[int]:
    """Return the distinct variables that are named, or listed in the file."""
    numbers = list(map(variables.number, split_names(names, variables.numbers)))
    if file is not None:
        with blaming(formats.label_of(file)):
            numbers += (variables.number(as_known(name, variables.numbers)) for name in formats.read_query(file))
    return list(dict.fromkeys(numbers))


def beside(path: PathLike | None, suffix: str) -> Path | None:
    """Return ``X.uai`` + suffix, if the model is ``X.uai`` or ``X.uai.gz`` and that file exists."""
    if path is None or formats.extension_of(path) != ".uai":
        return None
    model = Path(path).with_suffix("") if Path(path).suffix.lower() == ".gz" else Path(path)
    names = (model.name + suffix, model.name + suffix.upper(), model.name + suffix + ".gz")
    return next((model.with_name(name) for name in names if model.with_name(name).is_file()), None)


def named_values(given: Settings | Likelihoods | None, variables: Variables) -> list[tuple[str, object]]:
    if isinstance(given, Mapping):
        return [(as_known(str(name), variables.numbers), value) for name, value in given.items()]
    return [pair for text in each_of(given) for pair in _settings(text, variables)]


def _settings(text: str, variables: Variables) -> list[tuple[str, object]]:
    """Read ``A=x``, or ``A=x,B=y``, where a comma that is part of a state's name separates nothing."""
    name, value = _split(text, variables)
    if value not in variables[variables.number(name)].states:
        for comma in re.finditer(r",(?=\s*([^,=]*?)\s*=)", value):
            if as_known(comma[1], variables.numbers) in variables.numbers:
                return [(name, value[: comma.start()].strip()), *_settings(value[comma.end() :], variables)]
    return [(name, value)]


def _split(text: str, variables: Variables) -> tuple[str, str]:
    """Split ``VAR=VALUE`` at the first ``=`` that follows a variable's name, since names may hold ``=`` too."""
    splits = [(text[:at], text[at + 1 :]) for at, character in enumerate(text) if character == "="]
    if not splits:
        raise UsageError(f"expected VARIABLE=VALUE, found {quoted(text)}")
    for name, value in splits:
        if name in variables.numbers:
            return name, value
    for name, value in splits:
        if (name := as_known(name, variables.numbers)) in variables.numbers:
            return name, value.strip()
    raise InputError(f"there is no variable {quoted(splits[0][0])}{suggestion(splits[0][0], variables.numbers)}")


def state_of(variable: Variable, value: object) -> int:
    """Return the state of this name or, if the states are the bins that ``learn`` made, the one with this number."""
    if (text := as_known(str(value), variable.states)) not in variable.states:
        from gmtool.learning.numbers import bins_holding, intervals_of, numbers_in

        intervals = intervals_of(variable.states)
        if intervals is not None and (state := int(bins_holding(numbers_in([text], "."), intervals)[0])) >= 0:
            return state
    return variable.state_index(text)


def _add_states(states: dict[int, int], variables: Variables, pairs: Iterable[tuple[str, object]]) -> dict[int, int]:
    for name, value in pairs:
        number = variables.number(as_known(name, variables.numbers))
        state = state_of(variables[number], value)
        if states.setdefault(number, state) != state:
            both = f"{quoted(variables[number].states[states[number]])} and {quoted(str(value))}"
            raise InputError(f"{quoted(name)} is given as both {both}, which has probability zero")
    return states


def _likelihood(variables: Variables, name: str, given: object) -> tuple[int, Floats]:
    number = variables.number(name)
    size = len(variables[number].states)
    try:
        weights = np.array(given.replace(",", " ").split() if isinstance(given, str) else given, np.float64)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if weights.shape != (size,) or not (np.isfinite(weights).all() and weights.min() >= 0):
        raise InputError(f"the likelihood of {quoted(name)} needs {size} numbers, one for each state, none negative")
    return number, weights
