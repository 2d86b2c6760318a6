"""Probabilistic logic in gmtool's JSON, which holds the lines of the text format."""

from gmtool.model.knowledge import KnowledgeBase

from .json_document import Document
from .statements import from_lines, to_lines


class ProbabilisticLogic(Document, tag="probabilistic-logic", kw_only=True):
    statements: list[str]


DOCUMENTS = (ProbabilisticLogic,)


def to_model(document: ProbabilisticLogic) -> KnowledgeBase:
    return from_lines((" ".join(text.splitlines()) for text in document.statements), document.name)


def from_model(model: KnowledgeBase) -> Document:
    return ProbabilisticLogic(gmtool=1, name=model.name, statements=list(to_lines(model)))
