"""XMLBIF. In version 0.3's ``DEFINITION`` the child changes fastest; in version 0.2's ``PROBABILITY``, slowest."""

from xml.etree.ElementTree import Element

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import InputError, quoted
from gmtool.model.base import Model
from gmtool.model.variables import Variable

from .builder import Family, NetworkBuilder
from .diagram_builder import DiagramBuilder
from .source import Source
from .xml_tree import XmlTree, text_of


def parse(source: Source) -> Model:
    tree = XmlTree(source)
    if tree.root.tag not in ("bif", "network"):
        raise tree.error(f"this is no XMLBIF file: it starts with <{tree.root.tag}>, not <BIF>", tree.root)
    network = tree.root if tree.root.tag == "network" else tree.only(tree.root, "network")
    builder = DiagramBuilder(source.label, tree.line_of)
    for element in network.findall("variable"):
        _declare(element, tree, builder)
    for element in network:
        if element.tag in ("definition", "probability"):
            _define(element, tree, builder)
    return builder.model(network.findtext("name", "").strip())


def _declare(element: Element, tree: XmlTree, builder: DiagramBuilder[Element]) -> None:
    name = text_of(tree.only(element, "name"))
    kind = (element.get("TYPE") or element.get("type") or element.findtext("type") or "nature").strip().lower()
    if kind == "utility":
        builder.declare_utility(name, element)
        return
    if kind not in ("nature", "chance", "discrete", "decision"):
        raise tree.error(f"{quoted(name)} has the type {quoted(kind)}; only discrete variables can be read", element)
    states = element.findall("outcome") or element.findall("value")
    declare = builder.declare_decision if kind == "decision" else builder.declare
    declare(Variable(name, tuple(map(text_of, states))), element)
    for note in element.findall("property"):
        builder.note_stored_observation(name, text_of(note), note)


def _define(element: Element, tree: XmlTree, builder: DiagramBuilder[Element]) -> None:
    name, parents = text_of(tree.only(element, "for")), [text_of(given) for given in element.findall("given")]
    if name in builder.decisions:
        builder.inform(name, parents, element)
    elif name in builder.utilities:
        builder.value(name, parents, tree.numbers(tree.only(element, "table")), element)
    elif element.find("entry") is not None or element.find("default") is not None:
        family = builder.family(name, parents, element)
        builder.define(family, _labelled_rows(element, family, tree, builder), element)
    else:
        family, place = builder.family(name, parents, element), tree.only(element, "table")
        table = tree.numbers(place)
        if element.tag == "probability":
            table = builder.child_fastest(family, table, place)
        builder.define(family, table, place)


def _labelled_rows(element: Element, family: Family, tree: XmlTree, builder: NetworkBuilder[Element]) -> Floats:
    """Read version 0.2's other notation: an ``ENTRY`` for each row, and a ``DEFAULT`` for the rest."""
    parents = [builder.variables[parent] for parent in family.scope[:-1]]
    table = np.full(family.shape, np.nan)

    def row_of(holder: Element) -> Floats:
        if len(row := tree.numbers(tree.only(holder, "table"))) != family.shape[-1]:
            raise tree.error(f"this row of {family.title} has {len(row)} numbers, and needs {family.shape[-1]}", holder)
        return row

    if element.find("table") is not None:
        raise tree.error(f"{family.title} is given both whole and by rows", element)
    for entry in element.findall("entry"):
        if len(labels := entry.findall("value")) != len(parents):
            raise tree.error(f"this row of {family.title} needs one <VALUE> for each parent", entry)
        try:
            states = tuple(parent.state_index(text_of(label)) for parent, label in zip(parents, labels, strict=True))
        except InputError as error:
            raise tree.error(error.cause, entry) from None
        if not np.isnan(table[states][0]):
            raise tree.error(f"this row of {family.title} is given twice", entry)
        table[states] = row_of(entry)
    rows = table.reshape(-1, family.shape[-1])
    if (unlisted := np.isnan(rows[:, 0])).any():
        if element.find("default") is None:
            raise tree.error(f"{builder.row_name(family, int(unlisted.argmax()))} is missing", element)
        rows[unlisted] = row_of(tree.only(element, "default"))
    return rows.ravel()
