"""Credal networks after the UAI preamble: CREMA's V-CREDAL and H-CREDAL, and INTERVAL.

V-CREDAL  for each row of each table, a count of numbers, then the row's vertices
H-CREDAL  for each table, a count and a matrix A as wide as the table, then a count and a vector b: A·p ≤ b
INTERVAL  for each table, a count of entries, then each entry's lower and upper bound
"""

import math
from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.errors import InputError
from gmtool.model.credal_network import CredalNetwork, Extensive, interval_rows, naming_rows, row_name, vertex_rows
from gmtool.model.credal_sets import BadRow, CredalSets
from gmtool.model.dag import Cycle
from gmtool.model.polytopes import Constraints, constrained_rows, vertices_of

from .scanner_kernel import Scanner
from .source import Source
from .uai import factors_by_child, numbered_variables, read_header, read_scopes, read_sizes, table_volumes


def parse(source: Source) -> CredalNetwork:
    return _Parser(source).network()


def crema_order(parent_sizes: list[int]) -> Ints:
    """Return the row, counted with the last parent fastest, that each of CREMA's blocks belongs to.

    CREMA applies the permutation between first-fastest and last-fastest order twice, where its inverse was needed
    once. With parents of equal sizes the result is the ordinary order.
    """
    rows = np.arange(math.prod(parent_sizes)).reshape(parent_sizes).ravel(order="F")
    return rows[rows]


class _Parser:
    def __init__(self, source: Source) -> None:
        self.scanner = scanner = Scanner(source.text(), line_comment="#", punctuation=",")
        self.header = read_header(scanner, "V-CREDAL", "H-CREDAL", "INTERVAL")
        self.sizes = read_sizes(scanner)
        self.variables = numbered_variables(self.sizes)
        self.scopes, self.places = read_scopes(scanner, len(self.sizes))
        table_volumes(scanner, self.sizes, self.scopes)
        self.row_places: dict[int, int] = {}

    def network(self) -> CredalNetwork:
        if (by_child := factors_by_child(self.scopes, len(self.sizes))) is None:
            raise self.scanner.error("each variable must be the last of exactly one scope")
        tables = [self.table(scope[:-1], scope[-1]) for scope in self.scopes]
        if self.scanner.remaining():
            raise self.scanner.unexpected("nothing after the last table")
        parents = [tuple(self.scopes[factor][:-1]) for factor in by_child]
        try:
            return CredalNetwork(self.variables, parents, [tables[factor] for factor in by_child])
        except Cycle as cycle:
            raise self.error(cycle.cause, self.places[by_child[cycle.nodes[0]]]) from None

    def error(self, cause: str, place: int) -> InputError:
        return InputError(cause, line=self.scanner.line_at(place))

    def table(self, parents: list[int], child: int) -> CredalSets:
        read = {"V-CREDAL": self.vertices, "H-CREDAL": self.constraints, "INTERVAL": self.intervals}[self.header]
        place, parent_sizes = self.scanner.mark(), [self.sizes[parent] for parent in parents]
        if math.prod(parent_sizes) > self.scanner.remaining():
            raise self.error(f"the file is too short for the table of variable {child}", place)
        self.row_places.clear()
        try:
            with naming_rows(self.variables, parents, child):
                return read(parent_sizes, child)
        except BadRow as error:
            raise self.error(error.cause, self.row_places.get(error.row, place)) from None

    def counted(self, child: int, each: int = 1) -> Floats:
        """Read a count, and then ``each`` times as many numbers."""
        scanner, place = self.scanner, self.scanner.mark()
        count = each * scanner.whole_number(f"a count in the table of variable {child}")
        if count > scanner.remaining():
            raise self.error(f"the file is too short for the {count:,} numbers that this count claims", place)
        numbers = np.empty(count)
        if (found := scanner.numbers(numbers, 0, count)) < count:
            raise scanner.unexpected(f"number {found + 1} of {count} in the table of variable {child}")
        return numbers

    def vertices(self, parent_sizes: list[int], child: int) -> CredalSets:
        rows, size = {}, self.sizes[child]
        for row in crema_order(parent_sizes).tolist():
            self.row_places[row] = self.scanner.mark()
            rows[row] = self.counted(child)
            if len(rows[row]) % size:
                raise BadRow(row, f"{len(rows[row])} numbers do not make vertices of {size} states each")
        return vertex_rows([rows[row] for row in range(len(rows))], size)

    def constraints(self, parent_sizes: list[int], child: int) -> CredalSets:
        place, order, size = self.scanner.mark(), crema_order(parent_sizes), self.sizes[child]
        matrix, bounds = self.counted(child), self.counted(child)
        if len(matrix) != len(bounds) * len(order) * size:
            wanted = f"{len(bounds)} constraints on {len(order) * size} probabilities"
            raise self.error(f"variable {child} has {len(matrix)} coefficients, which do not make {wanted}", place)
        blocks = matrix.reshape(len(bounds), len(order), size)
        touched = np.count_nonzero(blocks, axis=2) > 0
        if (spans := touched.sum(axis=1) > 1).any():
            raise self.error(f"constraint {spans.argmax() + 1} of variable {child} ties several rows together", place)
        if (absurd := ~touched.any(axis=1) & (bounds < 0)).any():
            raise self.error(f"constraint {absurd.argmax() + 1} of variable {child} can never hold", place)
        rows = [Constraints(blocks[touched[:, block], block], bounds[touched[:, block]]) for block in order.argsort()]
        return constrained_rows(rows, size)

    def intervals(self, parent_sizes: list[int], child: int) -> CredalSets:
        place, pairs = self.scanner.mark(), self.counted(child, each=2)
        if len(pairs) != 2 * (entries := math.prod(parent_sizes) * self.sizes[child]):
            cause = f"the table of variable {child} claims {len(pairs) // 2} intervals, but its scope gives {entries}"
            raise self.error(cause, place)
        return interval_rows(pairs[::2], pairs[1::2], self.sizes[child])


def dump(model: CredalNetwork) -> Iterator[str]:
    """Yield the network as V-CREDAL. Names are lost: variables and states go by their numbers."""
    if model.neighbourhood:
        raise InputError("V-CREDAL cannot hold a neighbourhood of the joint distribution; write JSON instead")
    sizes = [len(variable.states) for variable in model.variables]
    yield f"V-CREDAL\n{len(sizes)}\n{' '.join(map(str, sizes))}\n{len(sizes)}\n"
    for child, parents in enumerate(model.parents):
        yield " ".join(map(str, (len(parents) + 1, *parents, child))) + "\n"
    for child, (parents, local) in enumerate(zip(model.parents, model.tables, strict=True)):
        if isinstance(local, Extensive):
            tied = row_name(model.variables, (), child, 0)
            raise InputError(f"V-CREDAL has a set for each row, and {tied} ties its rows together; write JSON instead")
        rows = vertices_of(local, sizes[child]).rows()
        for row in crema_order([sizes[parent] for parent in parents]):
            points = dict.fromkeys(" ".join(map(repr, point)) for point in rows[row].tolist())
            yield f"\n{len(points) * sizes[child]}\n" + "".join(f"{point}\n" for point in points)
