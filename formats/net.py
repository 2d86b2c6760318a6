"""Hugin's NET language, as Hugin, SamIam, UnBBayes, bnlearn and aGrUM write it.

    file      = { "net" block | ["discrete"] role name block | potential } | "class" name "{" { ... } "}"
    role      = "node" | "decision" | "utility"
    potential = "potential" "(" child ["|" parents] ")" block
    block     = "{" { name "=" value ";" } "}"

In ``data`` the child changes fastest, and the last parent next. Its brackets mean nothing, and it may hold counts.
"""

from itertools import pairwise
from typing import NamedTuple

from gmtool.arrays import Floats
from gmtool.errors import InputError, quoted
from gmtool.model.base import Model
from gmtool.model.variables import Variable

from .builder import Rows
from .diagram_builder import DiagramBuilder
from .scanner_kernel import Scanner
from .source import Source

TRUE_NAME = "gmtool_name"  # the attribute that keeps a name which is no identifier
_PUNCTUATION = '{}();=|",'
_UNREADABLE = {
    "continuous": "a continuous node",
    "function": "a function node",
    "instance": "a class instance",
    "temporal": "a temporal clone",
}


class _Block(NamedTuple):
    values: dict[str, list[str]]  # flattened
    data: Floats | None


def parse(source: Source) -> Model:
    return _Parser(source).model()


class _Parser:
    def __init__(self, source: Source) -> None:
        text = source.text()
        self.scanner = Scanner(text, "%", _PUNCTUATION)
        self.unbracketed = Scanner(text.replace("(", " ").replace(")", " "), "%", _PUNCTUATION)  # the same positions
        self.builder = DiagramBuilder[int](source.label, self.scanner.line_at)
        self.true_names: dict[str, str] = {}

    def model(self) -> Model:
        scanner, name, in_class, potentials = self.scanner, "", False, []
        while not scanner.accept("}") if in_class else scanner.remaining():
            place, word = scanner.mark(), scanner.word("'node' or 'potential'").lower()
            word = scanner.word("'node'").lower() if word == "discrete" else word
            if word in ("node", "decision", "utility"):
                self.node(word, place)
            elif word == "potential":
                potentials.append((place, *self.potential(place)))
            elif word == "net":
                name = "".join(self.block("the net block").values.get("name", ()))
            elif word == "class" and not in_class:
                name, in_class = scanner.word(), True
                scanner.expect("{")
            elif word in _UNREADABLE:
                culprit = scanner.word() if (first := scanner.word()).lower() == "node" else first
                raise self.builder.error(f"{quoted(culprit)} is {_UNREADABLE[word]}; gmtool cannot read that", place)
            elif in_class and scanner.accept("="):
                self.value()
            else:
                scanner.position = place
                raise scanner.unexpected("'node' or 'potential'")
        if scanner.remaining():
            raise scanner.unexpected("nothing after the class")
        for place, names, block in potentials:
            child, *parents = (self.true_names.get(name, name) for name in names)
            self.define(child, parents, block, place)
        return self.builder.model(name, Rows.COUNTS)

    def define(self, child: str, parents: list[str], block: _Block, place: int) -> None:
        if child in self.builder.decisions:  # any data is a policy that was saved
            self.builder.inform(child, parents, place)
        elif block.data is None:
            why = "is given by expressions (model_data) alone" if "model_data" in block.values else "has no data"
            raise self.builder.error(f"the table of {quoted(child)} {why}", place)
        elif child in self.builder.utilities:
            self.builder.value(child, parents, block.data, place)
        else:
            self.builder.define(self.builder.family(child, parents, place), block.data, place)

    def node(self, role: str, place: int) -> None:
        name = self.scanner.word("the node's name")
        values = self.block(f"the node {quoted(name)}").values
        states, numbers = values.get("states", []), values.get("state_values", [])
        if not any(states) and len(numbers) == len(states) + 1:  # Hugin leaves numbered and interval states unnamed
            states = [f"{low} - {high}" for low, high in pairwise(numbers)]
        elif not any(states) and len(numbers) == len(states):
            states = numbers
        if name in self.true_names:
            raise self.builder.error(f"{quoted(name)} is declared twice", place)
        self.true_names[name] = "".join(values.get(TRUE_NAME, name))
        if role == "utility":
            self.builder.declare_utility(self.true_names[name], place)
        else:
            declare = self.builder.declare_decision if role == "decision" else self.builder.declare
            declare(Variable(self.true_names[name], tuple(states)), place)

    def potential(self, place: int) -> tuple[list[str], _Block]:
        self.scanner.expect("(")
        child = self.scanner.word("the name of the potential's node")
        if self.scanner.accept("|"):
            parents = self.scanner.names(")")
        elif parents := self.scanner.names(")"):
            raise self.builder.error(f"expected '|' between {quoted(child)} and its parents", place)
        return [child, *parents], self.block(f"the table of {quoted(child)}")

    def block(self, title: str) -> _Block:
        scanner, values, data = self.scanner, dict[str, list[str]](), None
        try:
            scanner.expect("{")
            while not scanner.accept("}"):
                if (key := scanner.word("an attribute or '}'")) in values and key in ("data", "states"):
                    raise scanner.error(f"{key} is given twice")
                scanner.expect("=")
                if key == "data":
                    self.unbracketed.position = scanner.position
                    data = self.unbracketed.all_numbers()
                    scanner.position = self.unbracketed.mark()
                    if not scanner.accept(";"):
                        raise scanner.unexpected("a number or ';'")
                values[key] = [] if key == "data" else self.value()
        except InputError as error:
            raise InputError(f"in {title}, {error.cause}", line=error.line) from None
        return _Block(values, data)

    def value(self) -> list[str]:
        scanner, words = self.scanner, []
        while not scanner.accept(";"):
            if not (scanner.accept("(") or scanner.accept(")") or scanner.accept(",") or scanner.accept("=")):
                words.append(scanner.word("a value or ';'"))
        return words
