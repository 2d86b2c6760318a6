"""Bare graphs as text. The grammar is in graph.lark."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from gmtool import limits
from gmtool.errors import InputError, quoted
from gmtool.model.graph import Graph

from .source import Source
from .writing import in_quotes, lines

_DOT_DEFAULTS = ("node", "edge", "graph")


@cache
def _parser() -> Lark:
    return Lark.open("graph.lark", rel_to=__file__, parser="lalr")


def parse(source: Source) -> Graph:
    return parse_graph(source.text())


def parse_graph(text: str) -> Graph:
    try:
        statements = _parser().parse(text).children
    except UnexpectedInput as error:
        at = max(error.pos_in_stream or 0, 0)
        hint = "write edges as A -> B or A -- B, one a line or with ';' between, and quote names that have blanks"
        raise InputError(f"cannot read the graph at {quoted(text[at:], 20)}: {hint}", line=error.line) from None
    names: list[str] = []
    edges: dict[str, list[tuple[str, str]]] = {"->": [], "--": []}
    for chain in (statement for statement in statements if isinstance(statement, Tree) and statement.data == "chain"):
        parts: list[Any] = list(chain.children)
        settings = [list(map(_plain, s.children)) for s in parts.pop().children] if len(parts) % 2 == 0 else None
        if settings is not None and len(parts) == 1 and parts[0].children[0] in _DOT_DEFAULTS:
            continue
        ends = [list(map(_plain, part.children)) for part in parts[::2]]
        names += (name for end in ends for name in end)
        for tails, arrow, heads in zip(ends, parts[1::2], ends[1:], strict=False):
            direction = dict(settings or ()).get("dir", {"->": "forward", "<-": "back", "--": "none"}[arrow])
            if direction not in ("forward", "back", "none"):
                raise InputError("an edge may have one arrowhead or none", line=arrow.line)
            if sum(map(len, edges.values())) + len(tails) * len(heads) > limits.EDGES:
                raise InputError(f"the graph has over {limits.EDGES:,} edges, which is the limit", line=arrow.line)
            pairs = product(heads, tails) if direction == "back" else product(tails, heads)
            edges["--" if direction == "none" else "->"] += pairs
    return Graph.from_names(names, edges["->"], edges["--"])


def _plain(name: Token) -> str:
    return re.sub(r'\\(["\\])', r"\1", name[1:-1]) if name.startswith('"') else str(name)


def dump(graph: Graph) -> Iterator[str]:
    names = list(map(in_quotes, graph.names))
    yield "digraph {\n"
    yield from lines(f"  {name};" for name in names)
    yield from lines(f"  {names[parent]} -> {names[child]};" for parent, child in graph.arcs)
    yield from lines(f"  {names[one]} -> {names[other]} [dir=none];" for one, other in graph.links)
    yield "}\n"
