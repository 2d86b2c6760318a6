"""Writing BIF in bnlearn's layout, which pgmpy, pyAgrum and bnlearn all read: every row is labelled."""

from collections.abc import Iterator
from itertools import product

from gmtool.errors import listed, warn
from gmtool.model.network import Network

from .writing import IDENTIFIER, in_quotes, lines, number_rows, plain_variables

_KEYWORDS = {"network", "variable", "probability", "property", "type", "discrete", "default", "table"}


def dump(network: Network) -> Iterator[str]:
    variables = plain_variables(network, "bif")
    names = [_name(variable.name) for variable in variables]
    states = [[s if s.isascii() and s.isdigit() else _name(s) for s in variable.states] for variable in variables]
    if awkward := dict.fromkeys(text[1:-1] for texts in (names, *states) for text in texts if text.startswith('"')):
        warn(f"{listed(awkward, 3)} had to be put in quotes, which few other programs read; xmlbif travels better")
    elif len({name.casefold() for name in names}) < len(names) or min(map(len, states)) == 1:
        warn("other programs may refuse one-state variables, and names that differ in case only; xmlbif travels better")
    yield f"network {_name(network.name or 'unknown')} {{\n}}\n"
    for name, own in zip(names, states, strict=True):
        yield f"variable {name} {{\n  type discrete [ {len(own)} ] {{ {', '.join(own)} }};\n}}\n"
    for (*parents, child), table in network.factors:
        given = " | " + ", ".join(names[parent] for parent in parents) if parents else ""
        yield f"probability ( {names[child]}{given} ) {{\n"
        labels = (f"({', '.join(row)})" if row else "table" for row in product(*(states[p] for p in parents)))
        yield from lines(f"  {label} {row};" for label, row in zip(labels, number_rows(table, ", "), strict=True))
        yield "}\n"


def _name(text: str) -> str:
    return text if IDENTIFIER.fullmatch(text) and text.lower() not in _KEYWORDS else in_quotes(text)
