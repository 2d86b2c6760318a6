"""Credal networks in BIF: aGrUM's pairs of files of lower and upper bounds, and JavaBayes' extensions."""

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import InputError, blaming, listed, quoted, suggestion
from gmtool.model.credal_network import (
    CredalNetwork,
    Extensive,
    Local,
    Neighbourhood,
    Shape,
    interval_rows,
    naming_rows,
    precise_rows,
    vertex_rows,
)
from gmtool.model.credal_sets import BadRow
from gmtool.model.network import Network

from .bif import Parser
from .builder import Rows
from .source import PathLike, label_of, load


def read_bif_pair(lower: PathLike, upper: PathLike, encoding: str = "utf-8") -> CredalNetwork:
    """Read two BIF files on one graph, with each probability's lower bound in one and its upper bound in the other.

    Variables, parents and states are matched by name, so their orders may differ.
    """
    (floor, parser), (ceiling, _) = _bounds(lower, encoding), _bounds(upper, encoding)
    with blaming(label_of(upper)):
        if strays := sorted(floor.variables.numbers.keys() ^ ceiling.variables.numbers.keys()):
            raise InputError(f"only one of the two files has {listed(strays)}")
        uppers = [_aligned(ceiling, floor, child) for child in range(len(floor.variables))]
    tables = []
    for child, ((scope, low), high) in enumerate(zip(floor.factors, uppers, strict=True)):
        try:
            with naming_rows(floor.variables, scope[:-1], child):
                tables.append(interval_rows(low, high, low.shape[-1]))
        except BadRow as error:
            line = parser.scanner.line_at(parser.row_places[child][error.row])
            cause = f"{error.cause}; the upper bounds are from {label_of(upper)}"
            raise InputError(cause, line=line, file=label_of(lower)) from None
    return CredalNetwork(floor.variables, floor.parents, tables, floor.name)


def _bounds(path: PathLike, encoding: str) -> tuple[Network, Parser]:
    with blaming(label_of(path)):
        parser = Parser(load(path, encoding))
        network = parser.network(Rows.AS_WRITTEN)
        if parser.further_tables or parser.credal_properties:
            raise InputError("this file has credal sets of its own, so it cannot be one of a pair")
        return network, parser


def _aligned(network: Network, pattern: Network, child: int) -> Floats:
    """Return the table in ``network`` of the pattern's variable ``child``, laid out as the pattern has it."""
    name = pattern.variables[child].name
    scope, table = network.factors[network.variables.number(name)]
    wanted = [pattern.variables[variable] for variable in pattern.factors.scopes[child]]
    numbers = [network.variables.number(variable.name) for variable in wanted]
    if set(numbers) != set(scope):
        raise InputError(f"{quoted(name)} has other parents here than in the file of lower bounds")
    table = table.transpose([scope.index(number) for number in numbers])
    for axis, (variable, number) in enumerate(zip(wanted, numbers, strict=True)):
        if (states := network.variables[number].states) == variable.states:
            continue
        if set(states) != set(variable.states):
            raise InputError(f"{quoted(variable.name)} has other states here than in the file of lower bounds")
        table = table.take([states.index(state) for state in variable.states], axis)
    return table


def javabayes_network(network: Network, parser: Parser) -> CredalNetwork:
    """Add what the parser set aside to the network of each variable's first table."""
    neighbourhood = _neighbourhood(parser)
    if neighbourhood and parser.further_tables:
        place = parser.credal_properties[0][1]
        parser.builder.warn("this neighbourhood lies around each variable's first table; the others are unused", place)
    tables = [_local(network, child, parser, not neighbourhood) for child in range(len(network.variables))]
    return CredalNetwork(network.variables, network.parents, tables, network.name, neighbourhood)


def _local(network: Network, child: int, parser: Parser, with_further: bool) -> Local:
    scope, first = network.factors[child]
    size, vertices = first.shape[-1], [first.ravel()]
    for table, place in parser.further_tables.get(child, ()) if with_further else ():
        try:
            with naming_rows(network.variables, scope[:-1], child):
                vertices.append(vertex_rows(list(table.reshape(-1, size)), size).floor)
        except BadRow as error:
            raise parser.builder.error(error.cause, place) from None
    if len(vertices) == 1:
        return precise_rows(first, size)
    tables = np.array(vertices).reshape(len(vertices), -1, size)
    if np.ptp(tables, axis=0).any(axis=1).sum() > 1:
        return Extensive(tables)
    return vertex_rows([np.unique(row, axis=0) for row in tables.swapaxes(0, 1)], size)  # one row varies: no tie


def _neighbourhood(parser: Parser) -> Neighbourhood | None:
    if not parser.credal_properties:
        return None
    words, place = parser.credal_properties[-1]
    try:
        if len(parser.credal_properties) > 1:
            raise InputError("the network has two credal-set properties")
        if len(words) != 2:
            raise InputError("expected a shape and a number, such as 'credal-set epsilon-contaminated 0.1'")
        if (shape := words[0].lower()) not in tuple(Shape):
            raise InputError(f"there is no neighbourhood {quoted(words[0])}{suggestion(shape, map(str, Shape))}")
        return Neighbourhood(Shape(shape), float(words[1]))
    except ValueError:
        raise parser.builder.error(f"expected a number, found {quoted(words[1])}", place) from None
    except InputError as error:
        raise parser.builder.error(error.cause, place) from None
