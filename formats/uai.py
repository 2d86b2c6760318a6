"""The UAI competitions' model format: a kind, the variables' sizes, the scopes, then the tables.

In a table the last variable of the scope changes fastest. Under ``BAYES`` that variable is the child. Entries are
taken as written, even where rows do not sum to one, since the published pedigrees rely on that.
"""

import math
from functools import cache

import numpy as np

from gmtool import limits
from gmtool.arrays import starts_of
from gmtool.errors import InputError, warn
from gmtool.model.dag import Cycle
from gmtool.model.factors import Factors
from gmtool.model.network import Kind, Network
from gmtool.model.variables import Variable, Variables

from .scanner_kernel import Scanner
from .source import Source


def parse(source: Source) -> Network:
    scanner = Scanner(source.text(), line_comment="#", punctuation=",")
    header = read_header(scanner, "MARKOV", "BAYES")
    sizes = read_sizes(scanner)
    scopes, places = read_scopes(scanner, len(sizes))
    factors = _read_tables(scanner, sizes, scopes)
    if scanner.remaining():
        raise scanner.unexpected("nothing after the last table")
    variables = numbered_variables(sizes)
    if header == "MARKOV":
        return Network(Kind.MARKOV, variables, factors)
    if (by_child := factors_by_child(scopes, len(sizes))) is None:
        warn(f"{source.label}: BAYES needs one table for each variable, so this file is read as MARKOV")
        return Network(Kind.MARKOV, variables, factors)
    if by_child != list(range(len(scopes))):
        factors = Factors.of(sizes, (factors[factor] for factor in by_child))
    try:
        return Network(Kind.BAYESIAN, variables, factors)
    except Cycle as cycle:
        raise InputError(cycle.cause, line=scanner.line_at(places[by_child[cycle.nodes[0]]])) from None


def read_header(scanner: Scanner, *choices: str) -> str:
    wanted = " or ".join(choices)
    if (header := scanner.word(wanted).upper()) not in choices:
        scanner.position = 0
        raise scanner.unexpected(wanted)
    return header


def numbered_variables(sizes: list[int]) -> Variables:
    states = cache(lambda size: tuple(map(str, range(size))))
    return Variables([Variable(str(number), states(size)) for number, size in enumerate(sizes)])


def read_sizes(scanner: Scanner) -> list[int]:
    sizes, total = [], 0
    for variable in range(_count(scanner, "variables")):
        place, size = scanner.mark(), scanner.whole_number("a variable's number of states")
        total += size
        if size == 0 or total > limits.STATES:
            cause = f"variable {variable} has {size:,} states; a variable needs one, and a model may have "
            raise InputError(f"{cause}{limits.STATES:,} in all", line=scanner.line_at(place))
        sizes.append(size)
    return sizes


def read_scopes(scanner: Scanner, variables: int) -> tuple[list[list[int]], list[int]]:
    """Return the scopes, and where each stands in the text."""
    scopes, places = [], []
    for factor in range(_count(scanner, "factors")):
        places.append(scanner.mark())
        arity, cause = scanner.whole_number("a factor's number of variables"), None
        scope = [scanner.whole_number("a variable's number") for _ in range(arity if arity <= limits.TABLE_AXES else 0)]
        if arity > limits.TABLE_AXES:
            cause = f"is over {arity:,} variables; the limit is {limits.TABLE_AXES}"
        elif max(scope, default=-1) >= variables:
            cause = f"mentions variable {max(scope)}, but the variables are 0 to {variables - 1}"
        elif len(set(scope)) < arity:
            cause = "mentions a variable twice"
        if cause:
            raise InputError(f"factor {factor} {cause}", line=scanner.line_at(places[-1]))
        scopes.append(scope)
    return scopes, places


def factors_by_child(scopes: list[list[int]], variables: int) -> list[int] | None:
    """Return the factor whose scope ends with each variable, or None unless each has just one and none is left."""
    order = sorted(range(len(scopes)), key=lambda factor: scopes[factor][-1:])
    return order if [scopes[factor][-1:] for factor in order] == [[child] for child in range(variables)] else None


def _count(scanner: Scanner, things: str) -> int:
    place, count = scanner.mark(), scanner.whole_number(f"the number of {things}")
    if count > scanner.remaining():
        raise InputError(f"the file is too short for the {count:,} {things} it claims", line=scanner.line_at(place))
    return count


def table_volumes(scanner: Scanner, sizes: list[int], scopes: list[list[int]]) -> list[int]:
    """Return each table's number of entries, unless together they are over the limit."""
    volumes = [math.prod([sizes[variable] for variable in scope]) for scope in scopes]
    if (total := sum(volumes)) > limits.TABLE_ENTRIES:
        raise scanner.error(f"the tables would have {total:.3g} entries; the limit is {limits.TABLE_ENTRIES:,}")
    return volumes


def _read_tables(scanner: Scanner, sizes: list[int], scopes: list[list[int]]) -> Factors:
    volumes = table_volumes(scanner, sizes, scopes)
    values, start, places = np.empty(sum(volumes)), 0, []
    for factor, volume in enumerate(volumes):
        places.append(scanner.mark())
        if (claimed := scanner.whole_number("a table's number of entries")) != volume:
            cause = f"the table of factor {factor} claims {claimed:,} entries, but its scope gives {volume:,}"
            raise InputError(cause, line=scanner.line_at(places[-1]))
        if (found := scanner.numbers(values, start, start + volume)) < volume:
            raise scanner.unexpected(f"entry {found + 1} of {volume} in the table of factor {factor}")
        start += volume
    table_starts = starts_of(volumes)
    if values.min(initial=0) < 0:
        entry = int(np.argmax(values < 0))
        factor = int(np.searchsorted(table_starts, entry, side="right")) - 1
        cause = f"the table of factor {factor} has the negative entry {values[entry]:g}; entries are not logarithms"
        raise InputError(cause, line=scanner.line_at(places[factor]))
    members = np.array([variable for scope in scopes for variable in scope], np.intp)
    return Factors(np.array(sizes, np.intp), starts_of(list(map(len, scopes))), members, table_starts, values)
