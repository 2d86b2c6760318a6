"""What ``learn`` answers, in names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from gmtool.api.learn_study import Study
from gmtool.graph.equivalence import differences, equivalence_class
from gmtool.learning.assessment import plain
from gmtool.learning.learner import Bootstrap, Learnt, free_parameters, graph_of
from gmtool.model.credal_network import CredalNetwork
from gmtool.model.factors import Factors
from gmtool.model.graph import Graph, Pair
from gmtool.model.network import Kind, Network
from gmtool.model.variables import Variables
from gmtool.stream.answer import Answer, Guarantee
from gmtool.stream.budget import Budget

Edge = tuple[str, str]
Reordered = TypeVar("Reordered", Network, CredalNetwork)


@dataclass(frozen=True, kw_only=True)
class Learned(Answer):
    """docs/learning.md explains the fields. ``model`` is the file of rows."""

    network: Network | CredalNetwork = field(repr=False)
    graph: Graph = field(repr=False)
    kind: str
    rows: int
    total_weight: float | None
    header: bool
    columns: list[dict[str, Any]]
    edges: list[Edge]
    reversible: list[Edge] | None
    pattern: list[tuple[str, str, str]] | None
    optimal: bool
    score_name: str | None
    score: float | None
    log_likelihood: float | None
    parameters: int | None
    fit: str
    iterations: int | None
    converged: bool
    holdout: dict[str, Any] | None
    cross_validation: dict[str, Any] | None
    resamples: int | None
    strengths: list[dict[str, Any]] | None
    distance: int | None
    differences: list[dict[str, Any]] | None


class Findings(NamedTuple):
    """A model, and what has been found out about it so far."""

    study: Study
    learnt: Learnt
    credal: CredalNetwork | None = None
    holdout: dict[str, Any] | None = None
    cross_validation: dict[str, Any] | None = None
    bootstrap: Bootstrap | None = None


def named_answer(label: str | None, findings: Findings, budget: Budget) -> Learned:
    study, (found, fit), credal = findings.study, findings.learnt, findings.credal
    names, is_directed = list(study.variables.numbers), found.links is None
    graph = graph_of(found, names)
    pattern = equivalence_class(graph)
    differing = None if study.compared is None else differences(pattern, equivalence_class(study.compared))
    order = [study.variables.number(reading.name) for reading in study.readings if reading.states]
    network = _reordered(credal, order) if credal else _reordered(fit.network, order)
    score = study.learner.score_of(study.data, findings.learnt)
    is_exact = (found.is_optimal or found.method == "given") and (fit.method == "counting" or credal is not None)
    return Learned(
        model=label,
        method=found.method,
        guarantee=Guarantee.EXACT if is_exact else Guarantee.ESTIMATE,
        network=network,
        graph=(network.skeleton if isinstance(network, CredalNetwork) else network).graph,
        kind=str(network.kind),
        rows=len(study.data),
        total_weight=None if study.data.weights is None else plain(study.data.total),
        header=study.cells.sheet.has_header,
        columns=[{key: value for key, value in one._asdict().items() if value is not None} for one in study.readings],
        edges=_named([*graph.arcs, *graph.links], names),
        reversible=_named(pattern.links, names) if is_directed else None,
        pattern=None if found.pattern is None else sorted((names[a], mark, names[b]) for a, b, mark in found.pattern),
        optimal=found.is_optimal,
        score_name=None if score is None else study.request.score,
        score=score,
        log_likelihood=None if credal else fit.log_likelihood,
        parameters=free_parameters(fit.network) if is_directed else None,
        fit="intervals" if credal else fit.method,
        iterations=None if credal else fit.iterations,
        converged=credal is not None or fit.is_converged,
        holdout=findings.holdout,
        cross_validation=findings.cross_validation,
        resamples=findings.bootstrap.resamples if findings.bootstrap else None,
        strengths=_strengths(findings.bootstrap, graph) if findings.bootstrap else None,
        distance=None if differing is None else len(differing),
        differences=None
        if differing is None
        else [{"between": (a, b), "here": x, "there": y} for a, b, x, y in differing],
        seconds=budget.elapsed(),
    )


def _named(edges: Sequence[Pair], names: list[str]) -> list[Edge]:
    return sorted((names[a], names[b]) for a, b in edges)


def _strengths(bootstrap: Bootstrap, graph: Graph) -> list[dict[str, Any]]:
    """List the edges of the graph and of any resample. Each points as it does in the graph, or as it mostly did."""
    own, halves = {*graph.arcs, *graph.links}, bootstrap.halves
    others = {(a, b) for a, b in halves if (b, a) not in own and (halves[a, b], b) > (halves[b, a], a)}
    entries: list[dict[str, Any]] = [
        {
            "edge": (graph.names[a], graph.names[b]),
            "strength": bootstrap.strength(a, b),
            "direction": bootstrap.direction(a, b),
            "learned": (a, b) in own,
        }
        for a, b in own | others
    ]
    return sorted(entries, key=lambda entry: (-entry["strength"], entry["edge"]))


def _reordered(model: Reordered, order: list[int]) -> Reordered:
    """Return the same model with its variables in this order."""
    variables, place = Variables(model.variables[old] for old in order), {old: new for new, old in enumerate(order)}
    if isinstance(model, CredalNetwork):
        parents = [tuple(place[parent] for parent in model.parents[old]) for old in order]
        return CredalNetwork(variables, parents, [model.tables[old] for old in order])
    factors = [model.factors[old] for old in order] if model.kind is Kind.BAYESIAN else model.factors
    renumbered = (([place[variable] for variable in scope], table) for scope, table in factors)
    return Network(model.kind, variables, Factors.of(model.factors.sizes[order], renumbered))
