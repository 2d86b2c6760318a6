"""Writing XMLBIF 0.3 with no DTD, namespace or properties, each of which some other program fails on."""

import re
from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING

from gmtool.errors import listed, warn
from gmtool.model.network import Network

from .writing import distinct, lines, number_rows, written_nodes

if TYPE_CHECKING:
    from gmtool.model.diagram import InfluenceDiagram

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def dump(model: "Network | InfluenceDiagram") -> Iterator[str]:
    title, nodes = written_nodes(model, "xmlbif")
    variables = [node.variable for node in nodes]
    if lost := [text for variable in variables for text in (variable.name, *variable.states) if _NOT_XML.search(text)]:
        warn(f"XML cannot hold control characters, so they were replaced in {listed(lost, 3)}")
    names = distinct([variable.name for variable in variables], _mended)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n'
    yield _element("NAME", _mended(title)) + "\n"
    for name, node in zip(names, nodes, strict=True):
        outcomes = distinct(node.variable.states, _mended) or ["0"]  # a utility has one, which means nothing
        states = "".join(f"  {_element('OUTCOME', state)}\n" for state in outcomes)
        yield f'<VARIABLE TYPE="{node.role}">\n  {_element("NAME", name)}\n{states}</VARIABLE>\n'
    for name, (_, _, parents, table) in zip(names, nodes, strict=True):
        given = "".join(f"  {_element('GIVEN', names[parent])}\n" for parent in parents)
        yield f"<DEFINITION>\n  {_element('FOR', name)}\n{given}"
        if table is not None:
            yield "  <TABLE>\n"
            yield from lines(f"    {row}" for row in number_rows(table))
            yield "  </TABLE>\n"
        yield "</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"


def _mended(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


def _element(tag: str, text: str) -> str:
    attribute = "" if text == text.strip() else ' xml:space="preserve"'
    body = escape(text, quote=False).replace("\r", "&#13;")
    return f"<{tag}{attribute}>{body}</{tag}>"
