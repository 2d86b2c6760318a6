"""The Bayesian Interchange Format, versions 0.1 and 0.15, as JavaBayes, bnlearn, aGrUM and pgmpy write it.

    file        = { "network" name "{" {property} "}" | variable | probability }
    variable    = "variable" name "{" { "type" "discrete" "[" count "]" "{" names "}" ";" | property } "}"
    probability = "probability" "(" child ["|"] parents ")" "{" { entries | property } "}"
    entries     = ( "(" states ")" | "table" | "default" ) numbers ";"
    property    = "property" text ";"

Commas are optional everywhere. In a ``table`` the child changes slowest, and the last parent fastest.
JavaBayes makes a network credal in two ways: several ``table`` entries in one block are the vertices of a set of
tables, and the network's property ``credal-set SHAPE RADIUS`` puts a neighbourhood around the joint distribution.
"""

import math
from functools import cache

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.errors import InputError, quoted, suggestion
from gmtool.model.base import Model
from gmtool.model.network import Network
from gmtool.model.variables import Variable

from .builder import Family, NetworkBuilder, Rows
from .scanner_kernel import Scanner
from .source import Source


def parse(source: Source) -> Model:
    parser = Parser(source)
    network = parser.network()
    if not parser.further_tables and not parser.credal_properties:
        return network
    from .credal_bif import javabayes_network

    return javabayes_network(network, parser)


class Parser:
    def __init__(self, source: Source) -> None:
        self.scanner = Scanner(source.text(), line_comment="/", punctuation='{}()[];,|"')
        self.builder = NetworkBuilder[int](source.label, self.scanner.line_at)
        self.state_numbers = cache(lambda states: {state: number for number, state in enumerate(states)})
        self.row_places: dict[int, Ints] = {}  # by variable, as are the tables after its first, with their places
        self.further_tables: dict[int, list[tuple[Floats, int]]] = {}
        self.credal_properties: list[tuple[list[str], int]] = []  # the words after ``credal-set``, and the place

    def network(self, rows: Rows = Rows.PROBABILITIES) -> Network:
        """Read the variables first, since a table may stand before the variables that it mentions."""
        scanner, name, tables = self.scanner, "", []
        while scanner.remaining():
            place, keyword = scanner.position, self.keyword("variable", "probability", "network")
            if keyword == "variable":
                self.variable(place)
            elif keyword == "probability":
                tables.append(scanner.mark())
                scanner.expect("(")
                if not scanner.skip_past("}"):
                    scanner.position = tables[-1] + 1
                    child = scanner.word("the name of the table's variable")
                    scanner.skip_past("}")
                    raise scanner.error(f"the file ends inside the table of {quoted(child)}")
            else:
                name = " ".join(scanner.names("{"))
                while not scanner.accept("}"):
                    self.keyword("property")
                    start, words = scanner.mark(), self.property().rstrip(";").replace('"', " ").split()
                    if words and words[0].lower() == "credal-set":
                        self.credal_properties.append((words[1:], start))
            scanner.accept(";")
        for place in tables:
            self.probability(place)
        return self.builder.finish(name, rows)

    def keyword(self, *choices: str) -> str:
        place = self.scanner.mark()
        try:
            if (word := self.scanner.word().lower()) in choices:
                return word
        except InputError:
            pass  # the message below says what was wanted
        self.scanner.position = place
        raise self.scanner.unexpected(" or ".join(f"'{choice}'" for choice in choices))

    def property(self) -> str:
        start = self.scanner.position
        if not self.scanner.skip_past(";"):
            raise self.builder.error("this property has no closing ';'", start)
        return self.scanner.since(start)

    def variable(self, place: int) -> None:
        scanner, states, start = self.scanner, None, self.scanner.position
        if len(names := scanner.names("{", 1)) != 1:
            if names[1:2] != ["type"]:
                raise self.builder.error("expected one name between 'variable' and '{'", place)
            scanner.position = start  # aGrUM reads, and ships, files that leave this brace out
            scanner.word()
        while not scanner.accept("}"):
            if self.keyword("type", "property") == "property":
                self.builder.note_stored_observation(names[0], self.property(), place)
                continue
            if states is not None:
                raise scanner.error(f"{quoted(names[0])} has two types")
            self.keyword("discrete")
            scanner.expect("[")
            count = scanner.whole_number("the number of states")
            scanner.expect("]")
            scanner.expect("{")
            if len(states := scanner.names("}", count)) != count:
                cause = f"{quoted(names[0])} is said to have {count} states, but {len(states)} are listed"
                raise self.builder.error(cause, scanner.position)
            scanner.accept(";")
        self.builder.declare(Variable(names[0], tuple(states or ())), place)

    def family(self, place: int) -> Family:
        self.scanner.position = place + 1
        names = self.scanner.names(")")
        if not all(map(self.builder.__contains__, names)):  # bare names with blanks in them
            self.scanner.position = place + 1
            phrases = self.scanner.phrases(")")
            if any(name in self.builder and " " in name for name in phrases):
                names = phrases
        if not names:
            raise self.builder.error("this table names no variable", place)
        return self.builder.family(names[0], names[1:], place)

    def probability(self, place: int) -> None:
        scanner, builder = self.scanner, self.builder
        family = self.family(place)
        scanner.expect("{")
        states = [self.state_numbers(builder.variables[parent].states) for parent in family.scope[:-1]]
        table = np.empty(math.prod(family.shape))
        row_places = np.zeros(len(table) // family.shape[-1], np.intp)
        default, is_whole = None, False
        while True:
            scanner.labelled_rows(states, table, row_places)
            statement = scanner.position
            if scanner.accept("}"):
                break
            if scanner.accept("("):
                raise self.row_error(family, row_places, statement)
            keyword = self.keyword("table", "default", "property")
            if keyword == "property":
                self.property()
            elif keyword == "default":
                if default is not None:
                    raise builder.error(f"{family.title} has two default rows", statement)
                default = self.numbers(family.shape[-1], f"the default row of {quoted(family.name)}"), statement
            elif row_places.any() and not is_whole:
                raise builder.error(f"{family.title} is given twice", statement)
            else:
                whole = builder.child_fastest(family, self.numbers(len(table), family.title), statement)
                if is_whole:
                    self.further_tables.setdefault(family.scope[-1], []).append((whole, statement))
                else:
                    table[:], row_places[:], is_whole = whole, statement, True
        if np.count_nonzero(row_places) < len(row_places):
            unlisted = row_places == 0
            if default is None:
                raise builder.error(f"{builder.row_name(family, int(unlisted.argmax()))} is missing", place)
            table.reshape(-1, family.shape[-1])[unlisted], row_places[unlisted] = default
        builder.define(family, table, place, row_places)
        self.row_places[family.scope[-1]] = row_places

    def numbers(self, count: int, what: str) -> Floats:
        """Read exactly ``count`` numbers and their semicolon."""
        place, numbers = self.scanner.mark(), self.scanner.all_numbers()
        if not self.scanner.accept(";"):
            raise self.scanner.unexpected(f"a number or ';' in {what}")
        if len(numbers) != count:
            raise self.builder.error(f"{what} has {len(numbers)} numbers, and needs {count}", place)
        return numbers

    def row_error(self, family: Family, row_places: Ints, place: int) -> InputError:
        """Read again, slowly, the row at which the scanner stopped, to say what is wrong with it."""
        parents = [self.builder.variables[parent] for parent in family.scope[:-1]]
        labels = self.scanner.names(")", len(parents))
        if len(labels) != len(parents):
            cause = f"this row names {len(labels)} states, but {quoted(family.name)} has {len(parents)} parents"
            return self.builder.error(cause, place)
        row = 0
        for parent, label in zip(parents, labels, strict=True):
            if label not in parent.states:
                cause = f"in {family.title}, {quoted(parent.name)} has no state {quoted(label)}"
                return self.builder.error(cause + suggestion(label, parent.states), place)
            row = row * len(parent.states) + parent.states.index(label)
        if not row_places[row]:
            self.numbers(family.shape[-1], self.builder.row_name(family, row))
        return self.builder.error(f"{self.builder.row_name(family, row)} is given twice", place)
