"""``gmtool.draw``."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Unpack, cast

import numpy as np

import gmtool
from gmtool import formats, limits
from gmtool.api.conditions import Settings
from gmtool.api.dsep import disjoint_sets
from gmtool.api.loading import any_model, graph_with_constraints, label_of, loaded
from gmtool.api.names import Names
from gmtool.drawing import views
from gmtool.drawing.dot import dot_text
from gmtool.drawing.graphviz import IMAGE_FORMATS, rendered
from gmtool.drawing.picture import Bar, Node, Picture
from gmtool.errors import InputError, UsageError, blaming, quoted, require_one_of
from gmtool.formats import PathLike
from gmtool.graph.separation import open_route, written
from gmtool.inference.difficulty import narrowest_order
from gmtool.model.base import Model
from gmtool.model.factors import Scope
from gmtool.model.graph import Graph
from gmtool.model.network import Kind, Network
from gmtool.stream.budget import Budget, Limits
from gmtool.stream.job import Job

VIEWS = ("graph", "moral", "factor", "junction-tree")
FORMATS = ("dot", *IMAGE_FORMATS)
_WITHOUT_POSTERIORS = "probabilistic-logic", "qualitative-network", "ranking-network"
_MOST_BARS = 12  # a variable with more states shows its likeliest


class _Wishes(NamedTuple):
    """The options for a model that is drawn as a graph of variables."""

    view: str
    bars: bool | None
    evidence: Settings | None
    evidence_file: PathLike | None
    path: tuple[Names, Names] | None
    given: Names

    @property
    def needs_posteriors(self) -> bool:
        return bool(self.evidence or self.evidence_file or self.bars)

    def refuse_any(self, model: Model) -> None:
        if self.needs_posteriors or self.path or self.view != "graph":
            raise UsageError(f"{model.described} has one picture, with no views, paths, evidence or bars")


def draw(
    model: Model | PathLike,
    output: PathLike | None = None,
    *,
    view: str = "graph",
    bars: bool | None = None,
    evidence: Settings | None = None,
    evidence_file: PathLike | None = None,
    path: tuple[Names, Names] | None = None,
    given: Names = None,
    policy: PathLike | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    **budget: Unpack[Limits],
) -> str:
    """Return a picture of a model as DOT text, and write it to ``output`` as DOT, SVG, PNG or PDF.

    ``view`` is ``graph``, ``moral``, ``factor`` or ``junction-tree``. The nodes show posterior ``bars``, by default
    if there is evidence. ``path`` is a pair of variables, between which a path that is open ``given`` others is
    marked. For a decision process, ``policy`` is a saved policy to show. A decision tree shows its rolled-back values.
    """
    spending = Budget(**budget)
    format = _format_of(output, format)
    require_one_of(VIEWS, view, "view")
    if (given and not path) or (path and view != "graph"):
        raise UsageError("--given goes with --path, and --path with the view graph")
    with blaming(label_of(model)):
        found = any_model(model, encoding)
        picture = _picture(found, _Wishes(view, bars, evidence, evidence_file, path, given), policy, budget)
        text = dot_text(picture)
        if output is not None:
            left = spending.time_limit and max(spending.time_limit - spending.elapsed(), 0.01)
            content = text.encode() if format == "dot" else rendered(text, format, left)
            with formats.whole_file(output) as stream:
                stream.write(content)
    return text


def _format_of(output: PathLike | None, format: str | None) -> str:
    name = format or formats.extension_of(output or "").removeprefix(".").replace("gv", "dot") or "dot"
    if name not in FORMATS:
        raise UsageError(f"a picture cannot be {quoted(name)}; use {', '.join(FORMATS)}")
    return name


def _picture(model: Model, wishes: _Wishes, policy: PathLike | None, budget: Limits) -> Picture:
    """Each kind's code is imported only for a model of that kind."""
    if policy is not None and model.command != "solve-mdp":
        raise UsageError(f"--policy goes with a decision process, and this is {model.described}")
    match model.kind:
        case "mdp" | "imprecise-mdp" | "pomdp":
            from gmtool.decision.portrait import picture
            from gmtool.model.mdp import MDP, POMDP

            wishes.refuse_any(model)
            process = cast(MDP | POMDP, model)
            return picture(process, None if policy is None else formats.read_policy(policy, process))
        case "decision-tree":
            from gmtool.decision.diagrams.portrait import tree_picture
            from gmtool.model.decision_tree import DecisionTree

            wishes.refuse_any(model)
            _check_size(len((tree := loaded(model, "", DecisionTree)).nodes), "nodes")
            return tree_picture(tree)
        case "influence-diagram":
            from gmtool.decision.diagrams.portrait import diagram_picture
            from gmtool.model.diagram import InfluenceDiagram

            if wishes.needs_posteriors:
                raise UsageError("a picture of an influence diagram shows no evidence and no bars")
            plain = _graph_picture(model, wishes, budget)
            return (
                plain if wishes.view == "junction-tree" else diagram_picture(loaded(model, "", InfluenceDiagram), plain)
            )
    return _graph_picture(model, wishes, budget)


def _check_size(count: int, things: str) -> None:
    if count > limits.DRAWN_NODES:
        raise InputError(f"there are {count:,} {things}; the limit is {limits.DRAWN_NODES:,}")


def _graph_picture(model: Model, wishes: _Wishes, budget: Limits) -> Picture:
    view, bars, evidence, evidence_file, path, given = wishes
    graph, held = graph_with_constraints(model)
    _check_size(len(graph.names), "variables")
    nodes, caption = [Node(name) for name in graph.names], ""
    if wishes.needs_posteriors and (model.command == "belief" or model.kind in _WITHOUT_POSTERIORS):
        raise UsageError(f"a picture of {model.described} shows no evidence and no bars")
    if wishes.needs_posteriors:
        nodes, caption = _posteriors(model, graph, bars is not False, evidence, evidence_file, budget)
    nodes[len(nodes) - len(held) :] = [Node(name, note="holds", tone="observed") for name in held]
    picture = _marked(graph, nodes, path, given) if path else _view(model, graph, nodes, view)
    if view in ("graph", "moral") and (labels := getattr(model, "arc_labels", None)):
        picture = picture._replace(edges=[edge._replace(label=labels.get(edge[:2], "")) for edge in picture.edges])
    return picture._replace(caption=". ".join(filter(None, (picture.caption, caption))))


def _posteriors(
    model: Model, graph: Graph, bars: bool, evidence: Settings | None, evidence_file: PathLike | None, budget: Limits
) -> tuple[list[Node], str]:
    """Return the variables' nodes, and a caption that gives the guarantee."""
    is_credal = model.command == "credal-bounds"
    half: Limits = {**budget, "time_limit": limit / 2} if (limit := budget.get("time_limit")) else budget
    answer: Any = (gmtool.credal_bounds if is_credal else gmtool.infer)(
        model, evidence=evidence, evidence_file=evidence_file, **half
    )
    shares = answer.bounds if is_credal else answer.marginals
    means = getattr(answer, "means", {})  # of real variables
    nodes = [
        Node(name, note=str(answer.evidence[name]), tone="observed")
        if name in answer.evidence
        else Node(name, note=f"{means[name]:.5g} ± {answer.variances[name] ** 0.5:.3g}" * bars)
        if name in means
        else Node(name, bars=_bars(shares.get(name, {})) if bars else ())
        for name in graph.names
    ]
    how = {"exact": "Exact", "bounds": "Bounds on the" if is_credal else "Approximate"}.get(
        answer.guarantee, "Estimated"
    )
    return nodes, f"{how} probabilities{' given the evidence' * bool(answer.evidence)}" * bars


def _bars(shares: Mapping[str, Any]) -> tuple[Bar, ...]:
    bars = [
        Bar(state, *share) if isinstance(share, Sequence) else Bar(state, share, share)
        for state, share in shares.items()
    ]
    likeliest = set(sorted(bars, key=lambda bar: -bar.high)[:_MOST_BARS])
    return tuple(bar for bar in bars if bar in likeliest)


def _marked(graph: Graph, nodes: list[Node], path: tuple[Names, Names], given: Names) -> Picture:
    graph.check_acyclic()
    xs, ys, zs = disjoint_sets(graph, *path, given)
    zs += [node for node in range(len(nodes)) if nodes[node].tone == "observed" and node not in (*xs, *ys, *zs)]
    route = open_route(graph, xs, ys, zs)
    for node in route.nodes if route else (*xs, *ys):
        nodes[node] = nodes[node]._replace(tone="marked")
    for node in zs:
        nodes[node] = nodes[node]._replace(tone="observed", note=nodes[node].note or "given")
    caption = f"Open path: {written(graph, route)}" if route else "Separated: no path is open"
    return views.graph_view(graph, nodes, route.nodes if route else ())._replace(caption=caption)


def _view(model: Model, graph: Graph, nodes: list[Node], view: str) -> Picture:
    if view == "graph":
        return views.graph_view(graph, nodes)
    if view == "moral":
        return views.moral_view(graph, nodes)
    scopes = list(_scopes(model, graph))
    if view == "factor":
        return views.factor_view(scopes, nodes)
    order = narrowest_order(np.full(len(nodes), 2), scopes, Job())
    return views.junction_tree_view(scopes, order.variables.tolist(), nodes)


def _scopes(model: Model, graph: Graph) -> Iterator[Scope]:
    """Yield the factors' scopes, or for a model that has no factors of its own, those that its graph implies."""
    tables = getattr(model, "potentials", model)
    if isinstance(tables, Network) and tables.kind is not Kind.BAYESIAN and len(tables.variables) == len(graph.names):
        yield from tables.factors.scopes
    else:
        yield from (
            (*parents, child) for child, parents in enumerate(graph.parents) if parents or not graph.neighbours[child]
        )
        yield from graph.links
    yield from (
        tuple(parents) for node, parents in enumerate(graph.block_parents) if parents and graph.neighbours[node]
    )
