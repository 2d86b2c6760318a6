"""Models of sequences in gmtool's JSON: dynamic networks, their two short forms, and random fields."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from msgspec import structs

from gmtool.arrays import Floats
from gmtool.errors import InputError, quoted
from gmtool.model.circuit import Circuit
from gmtool.model.dynamic import BEFORE, DynamicNetwork, check_real_count, names_in, two_slices
from gmtool.model.hybrid import HybridNetwork
from gmtool.model.random_field import RandomField
from gmtool.model.state_space import Matrices, state_space
from gmtool.model.variables import Variable, Variables

from .json_document import Document
from .json_hybrid import HybridNode, entries_of, network_of, variables_of
from .json_networks import States, Table

Numbers = float | list[Any]


class Dynamic(Document, tag="dynamic-network", kw_only=True):
    """A parent NAME[t-1] is a variable at the step before. ``start`` holds what differs at the first step."""

    variables: dict[str, HybridNode]
    start: dict[str, HybridNode | Literal["diffuse"]] = {}
    constraints: list[str] = []
    observed: list[str] = []


class HiddenMarkov(Document, tag="hmm", kw_only=True):
    """The hidden variable is the first parent of each output, which so has numbers for each state."""

    variable: str = "state"
    states: States
    start: Table
    transition: Table
    outputs: dict[str, HybridNode]


class StateSpace(Document, tag="state-space", kw_only=True):
    """A covariance may be given by its diagonal. Without a ``start_covariance``, every state is diffuse."""

    states: list[str]
    outputs: list[str]
    transition: Numbers
    transition_offset: Numbers | None = None
    transition_covariance: Numbers
    observation: Numbers
    observation_offset: Numbers | None = None
    observation_covariance: Numbers
    start_mean: Numbers | None = None
    start_covariance: Numbers | None = None
    diffuse: list[str] = []


class Field(Document, tag="crf", kw_only=True):
    """An input has a weight for each label: for each of its texts or, if it is a number, for each unit of that."""

    variable: str = "label"
    states: States
    start: list[float]
    transition: list[list[float]]
    inputs: dict[str, dict[str, list[float]] | list[float]]


DOCUMENTS = Dynamic, HiddenMarkov, StateSpace, Field


def to_model(document: Dynamic | HiddenMarkov | StateSpace | Field) -> DynamicNetwork | RandomField:
    if isinstance(document, Dynamic):
        return _dynamic(document)
    if isinstance(document, HiddenMarkov):
        return _hidden_markov(document)
    return _state_space(document) if isinstance(document, StateSpace) else _field(document)


def _dynamic(document: Dynamic) -> DynamicNetwork:
    variables = Variables(one for name, node in document.variables.items() for one in variables_of(name, node))
    check_real_count(sum(not one.states for one in variables))
    copies = {
        one.name: HybridNode(states=States(one.states), table=[1, *[0] * (len(one.states) - 1)])
        if one.states
        else HybridNode(variance=0.0)
        for one in two_slices(variables)[len(variables) :]
    }
    step = network_of(document.variables | copies, document.constraints)
    entries, diffuse = _first_entries(document, variables)
    first = network_of(entries, [text for text in document.constraints if copies.keys().isdisjoint(names_in(text))])
    observed, flat = (tuple(sorted(set(map(variables.number, names)))) for names in (document.observed, diffuse))
    circuits = (_circuit(first), _circuit(step)) if document.constraints else None
    return DynamicNetwork(first, step, observed, flat, document.name, circuits=circuits)


def _first_entries(document: Dynamic, variables: Variables) -> tuple[dict[str, HybridNode], list[str]]:
    entries, diffuse = dict[str, HybridNode](), list[str]()
    for name in document.start.keys() - document.variables.keys():
        variables.number(name)
        raise InputError(f"in 'start', name the group of components that {quoted(name)} belongs to")
    for name, node in document.variables.items():
        if isinstance(own := document.start.get(name, node), str):
            if node.states:
                raise InputError(f"{quoted(name)} is discrete, and only a real variable can have a diffuse start")
            diffuse += node.components or [name]
            entries |= dict.fromkeys(node.components or [name], HybridNode(variance=0.0))
            continue
        if any(parent.endswith(BEFORE) for parent in (*own.parents, *own.weights)):
            raise InputError(f"the first step has none before it, so {quoted(name)} needs its own entry in 'start'")
        entries[name] = structs.replace(own, states=own.states or node.states, components=node.components)
        if variables_of(name, entries[name]) != variables_of(name, node):
            raise InputError(f"{quoted(name)} has other states in 'start'")
    return entries, diffuse


def _circuit(network: HybridNetwork) -> Circuit:
    from .formula import FormulaReader

    circuit = Circuit(network.discrete.factors.sizes.tolist())
    reader = FormulaReader(network.discrete.variables, circuit)
    for text in network.constraints:
        for part in reader.read(text):
            circuit.require(part)
    return circuit


def _hidden_markov(document: HiddenMarkov) -> DynamicNetwork:
    name, outputs = document.variable, document.outputs
    if name in outputs or not outputs:
        raise InputError(f"a hidden Markov model needs outputs, with other names than {quoted(name)}")
    variables = {name: HybridNode(states=document.states, parents=[name + BEFORE], table=document.transition)}
    for own, node in outputs.items():
        variables[own] = structs.replace(node, parents=[name, *(parent for parent in node.parents if parent != name)])
    observed = [one.name for own, node in outputs.items() for one in variables_of(own, node)]
    start: dict[str, Any] = {name: HybridNode(table=document.start)}
    model = _dynamic(Dynamic(gmtool=1, name=document.name, variables=variables, start=start, observed=observed))
    return replace(model, kind="hmm")


def _state_space(document: StateSpace) -> DynamicNetwork:
    size, seen = len(document.states), len(document.outputs)
    if not size or not seen:
        raise InputError("a state-space model needs states and outputs")
    check_real_count(size + seen)
    shapes = (size, size), (size,), (size, size), (seen, size), (seen,), (seen, seen), (size,), (size, size)
    numbers = [_array(getattr(document, key), own, key) for key, own in zip(Matrices._fields, shapes, strict=False)]
    if document.start_covariance is None and document.start_mean is not None:
        raise InputError("'start_mean' needs a 'start_covariance'; without either, the start is diffuse")
    states = Variables(Variable(name, ()) for name in document.states)
    is_diffuse = np.full(size, document.start_covariance is None)
    is_diffuse[list(map(states.number, document.diffuse))] = True
    return state_space(document.states, document.outputs, Matrices._make([*numbers, is_diffuse]), document.name)


def _array(given: Numbers | None, shape: tuple[int, ...], key: str) -> Floats:
    """Brackets round a single row or column may be left out."""
    try:
        values = np.zeros(shape) if given is None else np.array(given)
    except ValueError:
        raise InputError(f"{quoted(key)} has rows of different lengths") from None
    if values.dtype.kind not in "if" or not np.isfinite(values).all():
        raise InputError(f"{quoted(key)} must hold finite numbers")
    if key.endswith("covariance") and values.shape == shape[:1]:
        values = np.diag(values)
    if values.squeeze().shape != tuple(side for side in shape if side != 1):
        found, wanted = (" x ".join(map(str, sides)) or "1" for sides in (values.shape, shape))
        raise InputError(f"{quoted(key)} has {found} numbers, and needs {wanted}")
    return values.astype(np.float64).reshape(shape)


def _field(document: Field) -> RandomField:
    labels, variables, weights = len(document.states), [Variable(document.variable, (*map(str, document.states),))], []
    for name, own in document.inputs.items():
        rows = list(own.values()) if isinstance(own, dict) else [own]
        variables.append(Variable(name, tuple(own) if isinstance(own, dict) else ()))
        weights.append(_array(rows, (len(rows), labels), f"inputs: {name}:"))
    start, transition = (
        _array(document.start, (labels,), "start"),
        _array(document.transition, (labels,) * 2, "transition"),
    )
    return RandomField(Variables(variables), start, transition, weights, document.name)


def from_model(model: DynamicNetwork | RandomField) -> Document:
    names = list(model.variables.numbers)
    if isinstance(model, RandomField):
        inputs = {
            one.name: dict(zip(one.states, table.tolist(), strict=True)) if one.states else table[0].tolist()
            for one, table in zip(model.variables[1:], model.weights, strict=True)
        }
        chain = {"start": model.start.tolist(), "transition": model.transition.tolist(), "inputs": inputs}
        return Field(gmtool=1, name=model.name, variable=names[0], states=States(model.variables[0].states), **chain)
    if model.matrices is not None:
        return _matrices_of(model.matrices, names, model.name)
    first, step = entries_of(model.first), entries_of(model.step)
    if model.kind == "hmm":
        outputs = {name: structs.replace(first[name], parents=first[name].parents[1:]) for name in names[1:]}
        chain = {"start": first[names[0]].table, "transition": step[names[0]].table, "states": step[names[0]].states}
        return HiddenMarkov(gmtool=1, name=model.name, variable=names[0], outputs=outputs, **chain)
    start: dict[str, Any] = {
        own: structs.replace(node, states=None) for own, node in first.items() if node != step[own]
    }
    return Dynamic(
        gmtool=1,
        name=model.name,
        variables={name: step[name] for name in names},
        start=start | {names[variable]: "diffuse" for variable in model.diffuse},
        constraints=list(model.step.constraints),
        observed=[names[variable] for variable in model.observed],
    )


def _matrices_of(matrices: Matrices, names: list[str], name: str) -> StateSpace:
    *numbers, is_diffuse = matrices
    states, outputs = names[: len(is_diffuse)], names[len(is_diffuse) :]
    fields: dict[str, Any] = {
        key: values.tolist()
        for key, values in zip(Matrices._fields, numbers, strict=False)
        if (values.any() or not key.endswith("offset")) and not (key.startswith("start") and is_diffuse.all())
    }
    diffuse = [] if is_diffuse.all() else [states[at] for at in np.flatnonzero(is_diffuse)]
    return StateSpace(gmtool=1, name=name, states=states, outputs=outputs, diffuse=diffuse, **fields)
