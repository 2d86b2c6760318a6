"""What the writers of Bayesian networks and influence diagrams share."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from gmtool.arrays import Floats
from gmtool.errors import InputError, listed, warn
from gmtool.model.network import Network
from gmtool.model.variables import Variable

if TYPE_CHECKING:
    from gmtool.model.diagram import InfluenceDiagram

IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_ROWS_AT_ONCE = 4096


class WrittenNode(NamedTuple):
    role: Literal["nature", "decision", "utility"]
    variable: Variable  # with no states for a utility
    parents: Sequence[int]
    table: Floats | None  # None for a decision


def written_nodes(model: "Network | InfluenceDiagram", format: str) -> tuple[str, list[WrittenNode]]:
    """Return the model's name and its nodes, for a format that holds both networks and diagrams."""
    network = model if isinstance(model, Network) else model.network
    families = zip(plain_variables(network, format), network.factors, strict=True)
    nodes = [WrittenNode("nature", variable, scope[:-1], table) for variable, (scope, table) in families]
    if not isinstance(model, Network):
        if not model.is_precise:
            raise InputError(f"the format {format} cannot hold intervals; use json")
        for decision, seen in model.observes.items():
            nodes[decision] = WrittenNode("decision", nodes[decision].variable, seen, None)
        nodes += [WrittenNode("utility", Variable(name, ()), scope, table) for name, scope, table, _ in model.utilities]
    return network.name or "unknown", nodes


def plain_variables(network: Network, format: str) -> list[Variable]:
    """Return the variables for a format that has proper distributions only, and no auxiliary variables."""
    if not network.is_normalised:
        raise InputError(f"some rows do not sum to one, which {format} cannot hold; use uai")
    warn_of_auxiliaries(network, format)
    names = distinct([variable.name for variable in network.variables], lambda name: name)
    return [Variable(name, variable.states) for name, variable in zip(names, network.variables, strict=True)]


def warn_of_auxiliaries(network: Network, format: str) -> None:
    if hidden := [variable.name for variable in network.variables if variable.auxiliary]:
        warn(f"{format} has no auxiliary variables, so {listed(hidden, 2)} become ordinary ones")


def distinct(names: Sequence[str], mend: Callable[[str], str]) -> list[str]:
    """Mend each name, and number those that would then clash. A name that needs no mending is kept."""
    mended = list(map(mend, names))
    sound = {name for name, new in zip(names, mended, strict=True) if name == new}
    result: dict[str, None] = {}
    for name, new in zip(names, mended, strict=True):
        candidate, count = new, 1
        while candidate in result or (candidate in sound and candidate != name):
            count += 1
            candidate = f"{new}_{count}"
        result[candidate] = None
    return list(result)


def in_quotes(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def number_rows(table: Floats, separator: str = " ") -> Iterator[str]:
    """Yield each row as text, with the fewest digits that read back as the same floats."""
    rows = table.reshape(-1, table.shape[-1] if table.ndim else 1)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        for row in rows[start : start + _ROWS_AT_ONCE].tolist():
            yield separator.join(map(repr, row))


def lines(texts: Iterable[str]) -> Iterator[str]:
    return (f"{text}\n" for text in texts)
