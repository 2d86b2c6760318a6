"""A request applied to its rows: from names to numbers.

The variables are numbered in order of their names, so that the order of the columns cannot change a result.
"""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from gmtool import formats
from gmtool.api.learn_request import Arcs, GivenGraph, PerColumn, Request
from gmtool.api.loading import label_of, loaded
from gmtool.api.names import each_of, split_names
from gmtool.api.rows import Rows
from gmtool.arrays import Floats
from gmtool.errors import InputError, UsageError, blaming, listed, quoted, suggestion, warn
from gmtool.graph.equivalence import PartialDag
from gmtool.learning import limits
from gmtool.learning.coding import folded
from gmtool.learning.columns import Reading, Recipe, reading_of
from gmtool.learning.learner import Learner
from gmtool.learning.numbers import number_in
from gmtool.learning.scores import Score
from gmtool.learning.structure.search import Arc, Constraints, Found, parents_of
from gmtool.model.data import Data
from gmtool.model.graph import Graph
from gmtool.model.network import Kind, Network
from gmtool.model.variables import Variables, first_repeat


class Study:
    def __init__(self, rows: Rows, request: Request, threads: int | None) -> None:
        self.request, self.cells = request, request.cells(rows, threads)
        self.given = None if request.graph is None else graph_or_network(request.graph)
        self.recipe = self._recipe(rows)
        self.readings = self._readings()  # in the file's order
        self.variables = Variables(sorted(reading.variable for reading in self.readings if reading.states))
        self.data = self._coded(self.variables)
        self.target = None if request.target is None else self.variables.number(request.target)
        self.compared = None if request.compare is None else self._known(request.compare)

    def refolded(self, learnt_from: Floats) -> Data:
        """Return all the rows, with cuts that follow only the given weights. The classes stay as they are."""
        sheet, refitted = self.cells.sheet, {one.name for one in self.readings if one.type == "binned"}
        if not (refitted := refitted - {self.request.target}):
            return self.data
        variables = (
            reading_of(sheet.column(one.name), self.cells, self.recipe, learnt_from).variable
            if one.name in refitted
            else one
            for one in self.variables
        )
        return self._coded(Variables(variables))

    def _recipe(self, rows: Rows) -> Recipe:
        request, known = self.request, [column.name for column in self.cells.sheet.columns]
        numeric, categorical = split_names(request.numeric, known), split_names(request.categorical, known)
        cuts = {name: _cuts(name, own) for name, own in _per_column(request.cuts).items()}
        states = _per_column(request.states)
        kept = [*split_names(request.columns, known), *numeric, *categorical, *cuts, *states, *each_of(request.target)]
        for name in (*kept, *split_names(request.drop, known)):
            self.cells.sheet.column(name)
        for source in (self.given, rows):
            if isinstance(source, Network | Data):
                states = {one.name: list(one.states) for one in source.variables if not one.auxiliary} | states
        kept += as_graph(self.given).names if self.given else ()
        return Recipe(request.bins, request.binning, numeric, categorical, cuts, states, kept)

    def _readings(self) -> list[Reading]:
        request, sheet, readings = self.request, self.cells.sheet, list[Reading]()
        known = [column.name for column in sheet.columns]
        chosen = set(split_names(request.columns, known) or known) | {request.target}
        chosen -= {*split_names(request.drop, known), request.weights}
        hidden = {name: _hidden_states(name, own) for name, own in _per_column(request.hidden).items()}
        if isinstance(self.given, Network):
            absent = self.given.variables.numbers.keys() - chosen
            hidden = {one.name: one.states for one in self.given.variables if one.name in absent} | hidden
            chosen &= self.given.variables.numbers.keys()
        for column in sheet.columns:
            if column.name in chosen:
                readings.append(reading_of(column, self.cells, self.recipe))
                _warn_of_doubts(readings[-1], is_declared=column.name in self.recipe.states)
        if not any(reading.states for reading in readings):
            raise InputError("no column is left to learn from")
        if readings[-1].name == known[-1] == "weight" and readings[-1].name not in self.recipe.kept:
            warn(
                "the column 'weight' is taken as a variable; if it says how much each row counts, use --weights weight"
            )
        return readings + [Reading(name, "hidden", states, len(sheet)) for name, states in hidden.items()]

    def _coded(self, variables: Variables) -> Data:
        hidden = {reading.name for reading in self.readings if reading.type == "hidden"}
        data, unseen = self.cells.coded(variables, hidden)
        if unseen:
            _, name, text = unseen[0]
            cause = f"{quoted(name)} has no state {quoted(text)}"
            states = variables[variables.number(name)].states
            raise self.cells.error(cause + suggestion(text, states), self.cells.sheet.column(name), text)
        return data

    @cached_property
    def learner(self) -> Learner:
        request = self.request
        learner = Learner(
            request.method,
            Score(request.score, request.ess),
            target=self.target,
            test=request.test,
            alpha=request.alpha,
            prior=request.prior,
            objective=request.objective,
            iterations=request.iterations,
            restarts=request.restarts,
            effort=request.effort,
        )
        learner = self._searching(learner) if self.given is None else self._fitting(learner, self.given)
        if request.imprecise is not None and not learner.is_directed:
            raise UsageError("--imprecise needs a directed graph")
        if request.objective != "auto" and learner.is_directed:
            raise UsageError("--objective goes with a Markov network")
        return learner

    def _searching(self, learner: Learner) -> Learner:
        request, variables = self.request, self.variables
        if hidden := [reading.name for reading in self.readings if reading.type == "hidden"]:
            if len(hidden) > 1:
                raise UsageError("several hidden variables need --graph, to say where they stand")
            learner = replace(learner, method="naive-bayes", target=variables.number(hidden[0]))
        tiers = [list(map(variables.number, split_names(tier, variables.numbers))) for tier in request.tiers or ()]
        required, forbidden = self._arcs(request.require), self._arcs(request.forbid)
        constraints = Constraints.of(variables, required, forbidden, tiers, request.max_parents)
        if request.start is None:
            return replace(learner, constraints=constraints)
        start = parents_of([*required, *self._directed(self._known(request.start))], len(variables))
        constraints.check(start, variables, "starting")
        return replace(learner, constraints=constraints, start=start)

    def _fitting(self, learner: Learner, given: Graph | Network) -> Learner:
        graph, count = self._known(given), len(self.variables)
        is_markov = given.kind is not Kind.BAYESIAN if isinstance(given, Network) else graph.links and not graph.arcs
        if not is_markov:
            return replace(learner, given=Found("given", parents_of(self._directed(graph), count)))
        links, scopes = sorted((min(link), max(link)) for link in self._numbered(graph, graph.links)), None
        if isinstance(given, Network):
            numbers = [self.variables.number(variable.name) for variable in given.variables]
            scopes = [tuple(numbers[variable] for variable in scope) for scope in given.factors.scopes if scope]
        return replace(learner, given=Found("given", [()] * count, links=links), scopes=scopes)

    def _known(self, given: GivenGraph) -> Graph:
        """Return a graph, all of whose nodes must be variables."""
        graph = as_graph(graph_or_network(given))
        for name in graph.names:
            self.variables.number(name)
        return graph

    def _numbered(self, graph: Graph, edges: Iterable[Arc]) -> list[Arc]:
        return [(self.variables.number(graph.names[a]), self.variables.number(graph.names[b])) for a, b in edges]

    def _directed(self, graph: Graph) -> list[Arc]:
        """Return a graph's arcs. If it has links too, it stands for an equivalence class, and one member is taken."""
        Graph(graph.names, graph.arcs).check_acyclic()
        if not graph.links:
            return self._numbered(graph, graph.arcs)
        pattern = PartialDag(len(graph.names), [*graph.arcs, *graph.links])
        for arc in graph.arcs:
            pattern.direct(*arc)
        return self._numbered(graph, pattern.extension())

    def _arcs(self, given: Arcs) -> list[Arc]:
        """Read ``A -> B``. A link, ``A -- B``, stands for both directions."""
        arcs: list[Arc] = []
        for one in [given] if isinstance(given, str) else given or ():
            graph = formats.parse_graph(one) if isinstance(one, str) else Graph.from_names(arcs=[one])
            if not graph.arcs and not graph.links:
                raise UsageError(f"expected an arc such as 'A -> B', found {quoted(str(one))}")
            arcs += self._numbered(graph, [*graph.arcs, *graph.links, *(link[::-1] for link in graph.links)])
        return arcs


def _warn_of_doubts(reading: Reading, is_declared: bool) -> None:
    name, keys = quoted(reading.name), list(map(folded, reading.states))
    if reading.reason:
        warn(f"the column {name} is left out, since {reading.reason}")
    elif len(set(keys)) < len(keys) and not is_declared:
        twice = first_repeat(keys)
        alike = (state for state, key in zip(reading.states, keys, strict=True) if key == twice)
        warn(f"{name} has states that differ only in their spelling, and are kept apart: {listed(alike)}")


def graph_or_network(given: GivenGraph) -> Graph | Network:
    if isinstance(given, str) and ("->" in given or "--" in given or "<-" in given) and not os.path.lexists(given):
        return formats.parse_graph(given)
    with blaming(label_of(given)):
        found: Graph | Network = loaded(given, "utf-8", Graph, Network)  # type: ignore[assignment]
        return found


def as_graph(given: Graph | Network) -> Graph:
    return given if isinstance(given, Graph) else given.graph


def _per_column(given: PerColumn) -> dict[str, list[str]]:
    if isinstance(given, Mapping):
        return {str(name): list(map(str, np.atleast_1d(np.asarray(own, object)))) for name, own in given.items()}
    parts = [text.rpartition("=") for text in each_of(given)]
    if wrong := next((part for part in parts if not part[0] or not part[2]), None):
        raise UsageError(f"expected COLUMN=VALUES, found {quoted(''.join(wrong))}")
    if len({name for name, _, _ in parts}) < len(parts):
        raise UsageError(f"{quoted(first_repeat(name for name, _, _ in parts))} is named twice in one option")
    return {name.strip(): list(map(str.strip, values.split(","))) for name, _, values in parts}


def _cuts(name: str, texts: list[str]) -> list[float]:
    cuts = sorted({number_in(text, ".") for text in texts})
    if not cuts or any(map(math.isnan, cuts)):
        raise UsageError(f"the cuts of {quoted(name)} must be numbers with commas between them, such as 0.5,18,65")
    return cuts


def _hidden_states(name: str, texts: list[str]) -> tuple[str, ...]:
    if len(texts) != 1 or not texts[0].isdecimal() or not 2 <= float(texts[0]) <= limits.STATES:
        raise UsageError(f"the hidden variable {quoted(name)} needs a number of states from 2 to {limits.STATES:,}")
    return tuple(f"c{state + 1}" for state in range(int(texts[0])))
