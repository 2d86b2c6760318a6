"""Influence diagrams in the two dialects of the UAI format. Variables are named by their numbers.

The triple is X.uai, headed ``ID`` or ``LIMID``; X.id, with a letter for each variable (C or D) and each function
(P or U); and X.pvo, with blocks of variables from the latest to the earliest. Mauá's ``.limid`` is one file.
"""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np

from gmtool import limits
from gmtool.arrays import Floats
from gmtool.errors import InputError, blaming
from gmtool.model.base import Model

from .diagram_builder import DiagramBuilder
from .scanner_kernel import Scanner
from .source import Source, extension_of, load
from .uai import numbered_variables, read_header, read_scopes, read_sizes, table_volumes

Content = TypeVar("Content")


def parse(source: Source) -> Model:
    text = re.sub(r"\A\s*/\*.*?\*/", lambda comment: "\n" * comment[0].count("\n"), source.text(), flags=re.DOTALL)
    scanner = Scanner(text, line_comment="#", punctuation=",")
    builder = DiagramBuilder[int](source.label, scanner.line_at)
    header = read_header(scanner, "ID", "LIMID")
    if header == "LIMID" and extension_of(source.label) != ".uai" and _companion(source, ".id") is None:
        _read_limid(scanner, builder)
    else:
        _read_triple(source, scanner, builder, has_memory=header == "ID")
    if scanner.remaining():
        raise scanner.unexpected("nothing after the last table")
    return builder.model()


def _read_triple(source: Source, scanner: Scanner, builder: DiagramBuilder[int], has_memory: bool) -> None:
    sizes = read_sizes(scanner)
    scopes, places = read_scopes(scanner, len(sizes))
    roles, kinds = _beside(
        source, ".id", lambda own: (_letters(own, len(sizes), "CD"), _letters(own, len(scopes), "PU"))
    )
    for variable, role in zip(numbered_variables(sizes), roles, strict=True):
        (builder.declare_decision if role == "D" else builder.declare)(variable, 0)
    for number, volume in enumerate(table_volumes(scanner, sizes, scopes)):
        names, place, table = list(map(str, scopes[number])), scanner.mark(), _table(scanner, volume)
        if kinds[number] == "U":
            builder.declare_utility(name := f"u{len(builder.utilities)}", places[number])
            builder.value(name, names, table, place)
        elif not names or names[-1] in builder.decisions:
            raise builder.error(
                f"function {number} is a probability, so it must end with a chance variable", places[number]
            )
        else:
            builder.define(builder.family(names[-1], names[:-1], places[number]), table, place)
    known: list[str] = []
    for block in reversed(_beside(source, ".pvo", lambda own: list(_blocks(own, roles)))):
        for name in block[::-1]:
            if name in builder.decisions:
                builder.inform(name, [*known], 0)
                known += [name] * has_memory
        known = list(dict.fromkeys([*known, *block])) if has_memory else block


def _companion(source: Source, extension: str) -> Path | None:
    path = Path(source.label)
    stem = Path(path.stem if path.suffix.lower() == ".gz" else path.name).stem
    names = (stem + extension, stem + extension.upper(), stem + extension + ".gz")
    return next((path.with_name(name) for name in names if path.with_name(name).is_file()), None)


def _beside(source: Source, extension: str, read: Callable[[Scanner], Content]) -> Content:
    if (path := _companion(source, extension)) is None:
        raise InputError(f"an influence diagram in the UAI format needs a {extension} file of the same name beside it")
    with blaming(str(path)):
        return read(Scanner(load(path, source.encoding).text(), line_comment="#", punctuation=";"))


def _letters(scanner: Scanner, count: int, choices: str) -> list[str]:
    _expect_count(scanner, count, f"letters {' or '.join(choices)}")
    letters = []
    for _ in range(count):
        place = scanner.mark()
        letters.append(scanner.word(" or ".join(choices)).upper())
        if letters[-1] not in tuple(choices):
            scanner.position = place
            raise scanner.unexpected(" or ".join(choices))
    return letters


def _expect_count(scanner: Scanner, count: int, things: str) -> None:
    place = scanner.mark()
    if (claimed := scanner.whole_number(f"the number of {things}")) != count:
        raise InputError(
            f"the file claims {claimed:,} {things}, and the model needs {count:,}", line=scanner.line_at(place)
        )


def _blocks(scanner: Scanner, roles: list[str]) -> Iterator[list[str]]:
    _expect_count(scanner, len(roles), "variables")
    scanner.expect(";")
    blocks, left = scanner.whole_number("the number of blocks"), set(range(len(roles)))
    scanner.expect(";")
    for _ in range(blocks):
        block = []
        while not scanner.accept(";"):
            block.append(scanner.whole_number("a variable's number or ';'"))
            if block[-1] not in left:
                raise scanner.error(f"variable {block[-1]} is listed twice, or does not exist")
            left.remove(block[-1])
        if len({roles[variable] for variable in block}) > 1:
            raise scanner.error("a block holds both decisions and chance variables, so their order is unknown")
        yield list(map(str, block))
    if left:
        raise scanner.error(f"variable {min(left)} is in none of the {blocks} blocks")


def _table(scanner: Scanner, volume: int) -> Floats:
    _expect_count(scanner, volume, "entries")
    if volume > scanner.remaining():
        raise scanner.error(f"the file is too short for a table of {volume:,} entries")
    if (found := scanner.numbers(table := np.empty(volume), 0, volume)) < volume:
        raise scanner.unexpected(f"entry {found + 1} of {volume}")
    return table


def _read_limid(scanner: Scanner, builder: DiagramBuilder[int]) -> None:
    """Nodes are numbered chance first, then decisions, then utilities. In a table the first parent changes fastest."""
    chance, decisions, utilities = (
        scanner.whole_number(f"the number of {own} nodes") for own in ("chance", "decision", "utility")
    )
    sizes = [scanner.whole_number("a variable's number of states") for _ in range(chance + decisions)]
    if sum(sizes) > limits.STATES:
        raise scanner.error(f"a model may have {limits.STATES:,} states in all")
    for number, variable in enumerate(numbered_variables(sizes)):
        (builder.declare if number < chance else builder.declare_decision)(variable, 0)
    families = []
    for number in range(len(sizes) + utilities):
        place, count = scanner.mark(), scanner.whole_number("a node's number of parents")
        parents = [str(scanner.whole_number("a parent's number")) for _ in range(count)]
        families.append((str(number), parents[::-1], place))
        if number >= len(sizes):
            builder.declare_utility(str(number), place)
    for name, parents, place in families:
        if name in builder.decisions:
            builder.inform(name, parents[::-1], place)
        elif name in builder.utilities:
            volume = math.prod(sizes[parent] for parent in builder.scope(name, parents, place))
            builder.value(name, parents, _table(scanner, volume), place)
        else:
            family, place = builder.family(name, parents, place), scanner.mark()
            builder.define(family, _table(scanner, math.prod(family.shape)), place)
