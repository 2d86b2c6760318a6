"""``gmtool.learn`` of a dynamic network: two static networks, one of which is learned from pairs of steps.

Friedman, Murphy and Russell (1998), "Learning the structure of dynamic probabilistic networks".
"""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from gmtool import formats
from gmtool.api.learn_request import MODELS, Arcs, Request
from gmtool.api.learn_sequences import COLUMN_OPTIONS, LearnedSequences, Material, as_data
from gmtool.api.loading import any_model, graph_of
from gmtool.api.series import Columns
from gmtool.errors import InputError, UsageError
from gmtool.model.data import Data
from gmtool.model.dynamic import BEFORE, DynamicNetwork, check_real_count, renumbered, two_slices
from gmtool.model.graph import Graph
from gmtool.model.hybrid import Node
from gmtool.model.variables import Variables
from gmtool.stream.budget import Budget
from gmtool.stream.driver import Interrupted, drive
from gmtool.stream.job import Job
from gmtool.temporal.engines import Choice, engine_for, gapless, tracked
from gmtool.temporal.steps import Steps

Arc = tuple[str, str]
_PASSED_ON = "method", "score", "max_parents", "effort", "prior", "iterations"
_MANY_SEQUENCES = 30  # with fewer, the first step's network is learned from every step
_MOST_COLUMNS = 500
_UNQUOTED = re.compile(rf'"[^"]*"|((?:(?!->|--)[^\s"{{}}<>;,\[])+{re.escape(BEFORE)})')


def learned(rows: Columns, request: Request, budget: Budget) -> LearnedSequences:
    request.allow(*COLUMN_OPTIONS, *_PASSED_ON, "graph", "require", "forbid")
    material, variables, steps = drive(lambda job: _read(rows, request, job), budget, lambda last: last)
    data, fresh = as_data(variables, steps), steps.fresh[:-1]
    if fresh.all():
        raise InputError("no sequence has two steps")
    now, before = data.rows(~fresh), data.rows(~steps.fresh[1:])
    reals = None if now.reals is None or before.reals is None else np.vstack([now.reals, before.reals])
    pairs = Data(two_slices(variables), np.vstack([now.codes, before.codes]), None, reals)
    try:
        first, _ = _nodes(
            data.rows(fresh) if fresh.sum() >= _MANY_SEQUENCES else data, variables, request, budget, 0.25
        )
        step, found = _nodes(pairs, variables, request, budget, 0.9)
    except Interrupted:
        raise Interrupted(None) from None
    model = DynamicNetwork.of(variables, first, step)
    rows_of_tables = sum(
        math.prod(node.table.shape[:-1]) for node, one in zip(step, variables, strict=True) if one.states
    )
    parameters = model.first.free_parameters + sum(node.table.size for node in step) - rows_of_tables
    fit: dict[str, Any] = {"method": found.method, "iterations": found.iterations, "converged": found.converged}

    def answers(job: Job) -> Iterator[LearnedSequences]:
        yield material.answer(model, None, parameters, **fit)
        everything = range(len(variables))
        engine = engine_for(model, Choice([], everything, gapless(steps, variables, everything)), job)
        if engine.method != "particles":
            yield material.answer(model, float(tracked(engine, "filter", steps, job).logs.sum()), parameters, **fit)

    return drive(answers, budget, lambda last: last)


def _read(rows: Columns, request: Request, job: Job) -> Iterator[tuple[Material, Variables, Steps]]:
    material = Material(rows, request, job)
    variables = Variables(material.variables(material.chosen))
    if len(variables) > _MOST_COLUMNS:
        raise InputError(f"a dynamic network is learned from {_MOST_COLUMNS} columns at most")
    check_real_count(sum(not variable.states for variable in variables))
    yield material, variables, material.steps(variables)


def _nodes(data: Data, variables: Variables, request: Request, budget: Budget, share: float) -> tuple[list[Node], Any]:
    """Learn a static network in which no arc leads to the step before, and return its nodes for the variables."""
    names, both = data.variables.numbers, two_slices(variables)

    def within(given: Arcs | Graph) -> list[Arc]:
        arcs = _arcs(given)
        for name in (name for arc in arcs for name in arc):
            both.number(name)
        return [arc for arc in arcs if arc[0] in names and arc[1] in names]

    options: dict[str, Any] = {name: getattr(request, name) for name in _PASSED_ON}
    if request.graph is None:
        arcs = within(request.require)
    elif isinstance(request.graph, str) and re.search("->|<-", request.graph):
        arcs = within(request.graph)
    else:
        arcs = within(graph_of(any_model(request.graph, "utf-8")))
    if any(child.endswith(BEFORE) for _, child in arcs):
        raise UsageError("no arc can lead to the step before")
    if request.graph is None:
        backwards = [
            (parent, child) for child in names if child.endswith(BEFORE) for parent in names if parent != child
        ]
        options |= {"require": arcs, "forbid": [*within(request.forbid), *backwards]}
    else:
        options["graph"] = Graph.from_names(list(names), arcs)
    static = Request(model="network" if data.reals is None else "hybrid", **options)
    part = replace(
        budget, time_limit=budget.time_limit and budget.elapsed() + share * max(budget.time_limit - budget.elapsed(), 0)
    )
    found = import_module(f"gmtool.api.{MODELS[static.model].module}").learned(data, static, part)
    if found.kind not in ("bayesian-network", "hybrid-network"):
        raise UsageError(f"the method {request.method} gives no directions, which a dynamic network needs")
    network = found.network
    nodes, places = getattr(network, "nodes", None) or network.factors, [names[one.name] for one in network.variables]
    return [renumbered(nodes[network.variables.number(one.name)], places) for one in variables], found


def _arcs(given: Arcs | Graph) -> list[Arc]:
    """In text, NAME[t-1] needs no quotes. A link stands for both directions."""
    arcs: list[Arc] = []
    for one in [given] if isinstance(given, str | Graph) else given or ():
        graph = (
            formats.parse_graph(_UNQUOTED.sub(lambda name: f'"{name[1]}"' if name[1] else name[0], one))
            if isinstance(one, str)
            else one
        )
        if not isinstance(graph, Graph):
            arcs.append(graph)
            continue
        arcs += [
            (graph.names[a], graph.names[b])
            for a, b in (*graph.arcs, *graph.links, *(link[::-1] for link in graph.links))
        ]
    return arcs
