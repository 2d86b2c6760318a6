"""What a question about a hybrid network is conditioned on, from names to numbers."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmtool import formats
from gmtool.api.conditions import Case, Conditions, Constraints, Likelihoods, Settings, named_values
from gmtool.api.loading import label_of
from gmtool.api.names import as_known, each_of
from gmtool.errors import InputError, blaming, quoted
from gmtool.formats import PathLike
from gmtool.hybrid.questions import Setting
from gmtool.model.circuit import Circuit
from gmtool.model.data import MISSING, Data
from gmtool.model.graph import Graph
from gmtool.model.hybrid import LARGEST, HybridNetwork


@dataclass(frozen=True, eq=False)
class HybridConditions:
    network: HybridNetwork  # after the interventions on real variables
    discrete: Conditions  # with the model's own constraints first
    observed: dict[int, float]
    settings: dict[int, float]

    @classmethod
    def of(
        cls,
        network: HybridNetwork,
        evidence: Settings | None = None,
        evidence_file: PathLike | None = None,
        likelihood: Likelihoods | None = None,
        do: Settings | None = None,
        constraint: Constraints | None = None,
        constraint_file: PathLike | None = None,
    ) -> "HybridConditions":
        variables, label = network.variables, label_of(evidence_file)
        observed, settings = dict[int, float](), dict[int, float]()
        with blaming(label):
            first, *others = [[]] if evidence_file is None else formats.read_evidence(evidence_file)
            if others:
                raise InputError(
                    f"the file holds {len(others) + 1} cases of evidence; for many rows, use 'gmtool predict'"
                )
            case = Case(label, _states_among(first, network, observed))
        states = _states_among(named_values(evidence, variables), network, observed)
        actions = _states_among(named_values(do, variables), network, settings)
        _states_among(named_values(do, variables), network, dict(observed))  # it must agree with the evidence
        for name, _ in named_values(likelihood, variables):
            if variables.number(name) in network.gaussians:
                raise InputError(
                    f"{quoted(name)} is real, so it takes no likelihood; give it a noisy child, and observe that"
                )
        texts, (seen, done) = (
            [*network.constraints, *each_of(constraint)],
            ([f"{n}={s}" for n, s in own] for own in (states, actions)),
        )
        discrete = Conditions.of(network.discrete, None, seen, case, likelihood, done, texts, constraint_file)
        return cls(network.intervened(settings), discrete, observed, settings)

    @property
    def setting(self) -> Setting:
        return Setting(self.network, self.discrete.factors)

    @property
    def row(self) -> Data:
        codes = np.full((len(self.network.variables), 1), MISSING)
        codes[list(self.discrete.observed), 0] = list(self.discrete.observed.values())
        known = self.observed | self.settings
        reals = np.array([known.get(variable, math.nan) for variable in self.network.gaussians])
        return Data(self.network.variables, codes, None, reals[:, None])

    def described(self) -> dict[str, Any]:
        """Return the fields with which an answer says what it is conditioned on."""
        fields, variables = self.discrete.described(), self.network.variables
        evidence, do = (
            {variables[v].name: value for v, value in own.items()} for own in (self.observed, self.settings)
        )
        fields |= {"evidence": fields["evidence"] | evidence, "do": (fields["do"] or {}) | do or None}
        return fields | {"constraints": self.discrete.constraints or None}


def constrained_graph(network: HybridNetwork) -> tuple[Graph, list[str]]:
    """Make each constraint a child of its variables, to be taken as observed (Mateescu and Dechter, 2008)."""
    count, arcs, texts = len(network.variables), list(network.graph.arcs), list(dict.fromkeys(network.constraints))
    if not texts:
        return network.graph, []
    circuit = Circuit(network.discrete.factors.sizes.tolist())
    reader = formats.FormulaReader(network.discrete.variables, circuit)
    for node, text in enumerate(texts, start=count):
        circuit.factors.clear()
        named = {variable for part in (*reader.read(text), *circuit.factors) for variable in part.scope}
        arcs += [(variable, node) for variable in sorted(named) if variable < count]
    names = [f"[{text}]" for text in texts]
    return Graph([*network.graph.names, *names], arcs), names


def _states_among(
    pairs: Iterable[tuple[str, object]], network: HybridNetwork, numbers: dict[int, float]
) -> list[tuple[str, str]]:
    """Return the pairs that name discrete variables, and put the others into ``numbers``."""
    states = []
    for name, given in pairs:
        variable = network.variables.number(as_known(name, network.variables.numbers))
        if variable not in network.gaussians:
            states.append((name, str(given)))
        elif not abs(value := number_of(given)) <= LARGEST:
            raise InputError(
                f"{quoted(name)} is real, so it needs a number within ±{LARGEST:g}, not {quoted(str(given))}"
            )
        elif numbers.setdefault(variable, value) != value:
            raise InputError(
                f"{quoted(name)} is given as both {numbers[variable]:g} and {value:g}, which has probability zero"
            )
    return states


def number_of(given: object) -> float:
    """Return NaN for what is no number."""
    with suppress(ValueError):
        return float(str(given).replace("−", "-"))
    return math.nan
