"""``gmtool.dsep``."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Unpack

from gmtool import formats, limits
from gmtool.api.loading import any_model, graph_with_constraints, label_of
from gmtool.api.names import Names, each_of, split_names
from gmtool.errors import InputError, UsageError, blaming, quoted, suggestion
from gmtool.formats import PathLike
from gmtool.graph import separation, separators, statements
from gmtool.model.base import Model
from gmtool.model.graph import Graph
from gmtool.stream.answer import Report
from gmtool.stream.budget import Budget, Limits
from gmtool.stream.driver import drive
from gmtool.stream.job import Job

# What can be found, and how many of X and Y it takes.
FINDS = {"separator": 2, "backdoor": 2, "blanket": 1, "separated": 1, "local": 0, "pairwise": 0}
_WITHOUT_INDEPENDENCE = "probabilistic-logic", "certainty-factors", "belief-hierarchy"


@dataclass(frozen=True, kw_only=True)
class Separation(Report):
    """The fields that the question does not fill are None. docs/graphs.md describes each."""

    x: list[str] | None = None
    y: list[str] | None = None
    given: list[str] | None = None
    separated: bool | None = None
    path: list[str] | None = None
    route: str | None = None
    reasons: list[str] | None = None
    test: dict[str, Any] | None = None
    find: str | None = None
    found: list[str] | None = None
    statements: list[dict[str, list[str]]] | None = None
    queries: "list[Separation] | None" = None

    def as_dict(self) -> dict[str, Any]:
        shown = super().as_dict()
        if self.queries is not None:
            shown["queries"] = [query.as_dict() for query in self.queries]
        if self.separated is not None:
            shown["path"] = self.path
        if self.find and self.statements is None:
            shown["found"] = self.found
        return shown


def dsep(
    model: Model | PathLike,
    x: Names = None,
    y: Names = None,
    *,
    given: Names = None,
    find: str | None = None,
    hidden: Names = None,
    test: bool = False,
    queries: PathLike | None = None,
    encoding: str = "utf-8",
    **budget: Unpack[Limits],
) -> Separation:
    """Say whether ``given`` separates ``x`` from ``y`` in a model's graph, or in a bare one such as ``"A -> B"``.

    With ``test``, also say whether the independence holds in the numbers. ``find`` asks instead for a minimal
    ``separator`` or ``backdoor`` set that avoids ``hidden``, the ``blanket`` of x, all that is ``separated`` from
    x, or the ``local`` or ``pairwise`` Markov statements. ``queries`` is a file of many questions.
    """
    _check_options(bool(x) + bool(y), find, bool(given), bool(hidden), test, queries is not None)

    def solve(job: Job) -> Iterator[Separation]:
        found = any_model(model, encoding)
        if found.command == "track":  # its graph is one step's, and a path may run through any other
            raise InputError(f"this is {found.described}; separation needs it unrolled, by 'gmtool convert --steps'")
        if found.kind in _WITHOUT_INDEPENDENCE:
            raise InputError(f"the graph of {found.described} states no independence; use 'gmtool {found.command}'")
        graph, held = graph_with_constraints(found)
        graph.check_acyclic()
        tested, known = found if test else None, [*each_of(given), *held]
        if held and find in ("local", "pairwise", "backdoor"):
            raise UsageError(f"--find {find} does not go with a model that has constraints")
        if queries is not None:
            yield Separation(model=label, queries=list(_many(graph, held, queries, encoding, tested, job)))
        elif find:
            yield Separation(model=label, find=find, **_find(graph, find, x, y, known, hidden, job))
        else:
            yield Separation(model=label, **_one(graph, x, y, known, tested, job))

    with blaming(label := label_of(model)):
        return drive(solve, Budget(**budget), lambda answer: answer)


def _check_options(sets: int, find: str | None, given: bool, hidden: bool, test: bool, many: bool) -> None:
    if find and find not in FINDS:
        raise UsageError(f"there is nothing to find named {quoted(find)}{suggestion(find, FINDS)}")
    if many and (sets or find or given):
        raise UsageError("with --queries, the variables come from the file alone")
    if not many and sets != (wanted := FINDS[find] if find else 2):
        needs = ("no variables", "one variable or set", "two variables or sets, X and Y")[wanted]
        raise UsageError(f"{f'--find {find}' if find else 'a separation query'} takes {needs}")
    if find and (test or (given and find in ("blanket", "local", "pairwise"))):
        raise UsageError(f"--find {find} does not go with {'--test' if test else '--given'}")
    if hidden and find not in ("separator", "backdoor"):
        raise UsageError("--hidden goes with --find separator and --find backdoor")


def disjoint_sets(graph: Graph, *sets: Names) -> list[list[int]]:
    """Return the nodes of each set of names, and refuse a node that is in two of them."""
    numbered, seen = [], set[int]()
    for names in sets:
        numbered.append(list(map(graph.number, split_names(names, graph.numbers))))
        if both := seen.intersection(numbered[-1]):
            raise InputError(f"{quoted(graph.names[min(both)])} is in two of the sets, which must not overlap")
        seen.update(numbered[-1])
    return numbered


def _one(graph: Graph, x: Names, y: Names, given: Names, tested: Model | None, job: Job) -> dict[str, Any]:
    xs, ys, zs = disjoint_sets(graph, x, y, given)
    route = separation.open_route(graph, xs, ys, zs)
    fields: dict[str, Any] = {"x": graph.named(xs), "y": graph.named(ys), "given": graph.named(zs)}
    if tested:
        from gmtool.api.independence import numeric_test

        fields["test"] = numeric_test(tested, fields["x"], fields["y"], fields["given"], job)
    if route:
        fields["path"], fields["route"] = graph.named(route.nodes), separation.written(graph, route)
        fields["reasons"] = separation.reasons(graph, route, set(zs))
    return fields | {"separated": route is None}


def _many(
    graph: Graph, held: list[str], file: PathLike, encoding: str, tested: Model | None, job: Job
) -> Iterator[Separation]:
    for x, y, given, line in formats.read_separation_queries(file, encoding):
        job.advance()
        try:
            yield Separation(**_one(graph, x, y, [*each_of(given), *held], tested, job))
        except InputError as error:
            raise InputError(error.cause, file=label_of(file), line=line) from None


def _find(graph: Graph, find: str, x: Names, y: Names, given: Names, hidden: Names, job: Job) -> dict[str, Any]:
    if find in ("local", "pairwise"):
        return {"statements": list(_statements(graph, find, job))}
    xs, ys, zs, barred = disjoint_sets(graph, x, y, given, hidden)
    if find == "backdoor" and graph.links:
        raise InputError("the back-door criterion needs a graph with arcs only")
    if find in ("separator", "backdoor"):
        found = (separators.minimal_separator if find == "separator" else separators.backdoor_set)(
            graph, xs, ys, zs, barred
        )
    else:
        found = separators.markov_blanket(graph, xs) if find == "blanket" else separation.separated_from(graph, xs, zs)
    names = {"x": graph.named(xs), "y": graph.named(ys) or None, "given": graph.named(zs)}
    return names | {"found": None if found is None else graph.named(found)}


def _statements(graph: Graph, find: str, job: Job) -> Iterator[dict[str, list[str]]]:
    listed = 0
    for statement in (statements.local_statements if find == "local" else statements.pairwise_statements)(graph):
        job.advance()
        if (listed := listed + sum(map(len, statement))) > limits.LISTED_NAMES:
            raise InputError(f"the {find} statements would list over {limits.LISTED_NAMES:,} names, the limit")
        yield dict(zip(("x", "y", "given"), map(graph.named, statement), strict=True))
