"""Writing Hugin NET with fully nested ``data`` and no comments, which pgmpy, pyAgrum and bnlearn all read."""

import re
from collections.abc import Iterator
from itertools import accumulate
from operator import mul
from typing import TYPE_CHECKING

from gmtool.errors import listed, warn
from gmtool.model.network import Network

from .net import TRUE_NAME
from .writing import IDENTIFIER, distinct, in_quotes, number_rows, written_nodes

if TYPE_CHECKING:
    from gmtool.model.diagram import InfluenceDiagram

_KEYWORDS = {"net", "node", "potential", "class", "data", "states", "discrete", "continuous", "decision", "utility"}


def dump(model: "Network | InfluenceDiagram") -> Iterator[str]:
    title, nodes = written_nodes(model, "net")
    variables = [node.variable for node in nodes]
    names = distinct([variable.name for variable in variables], _identifier)
    if changed := [variable.name for variable, name in zip(variables, names, strict=True) if name != variable.name]:
        warn(f"a node's name must be an identifier, so other programs will see {listed(changed, 3)} under other names")
    yield f"net\n{{\n  name = {in_quotes(title)};\n}}\n"
    for name, (role, variable, _, _) in zip(names, nodes, strict=True):
        kept = [] if name == variable.name else ["label", TRUE_NAME]
        yield f"{'node' if role == 'nature' else role} {name}\n{{\n"
        if variable.states:
            yield f"  states = ( {' '.join(map(in_quotes, variable.states))} );\n"
        yield "".join(f"  {key} = {in_quotes(variable.name)};\n" for key in kept) + "}\n"
    for name, (_, _, parents, table) in zip(names, nodes, strict=True):
        given = " | " + " ".join(names[parent] for parent in parents) if parents else ""
        yield f"potential ( {name}{given} )\n{{\n"
        if table is None:
            yield "}\n"
            continue
        yield "  data ="
        spans = [1, *accumulate(reversed(table.shape[:-1]), mul)]  # how many rows each level of brackets holds
        for number, row in enumerate(number_rows(table)):
            opened, closed = (sum(at % span == 0 for span in spans) for at in (number, number + 1))
            yield ("\n    " if number else " ") + "(" * opened + row + ")" * closed
        yield ";\n}\n"


def _identifier(name: str) -> str:
    plain = re.sub("[^A-Za-z0-9_]", "_", name)
    return plain if IDENTIFIER.fullmatch(plain) and plain.lower() not in _KEYWORDS else f"n_{plain}"
