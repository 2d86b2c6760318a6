"""What to draw. All text here is plain; ``dot`` escapes it."""

from typing import Literal, NamedTuple


class Bar(NamedTuple):
    label: str
    low: float
    high: float  # equal to ``low`` for a precise probability


class Node(NamedTuple):
    title: str
    shape: Literal["oval", "box", "diamond", "dot"] = "oval"
    note: str = ""  # a second line, such as an observed state
    bars: tuple[Bar, ...] = ()
    tone: Literal["plain", "observed", "marked"] = "plain"


class Edge(NamedTuple):
    tail: int  # an index of ``Picture.nodes``
    head: int
    directed: bool = True
    label: str = ""
    tone: Literal["plain", "faint", "marked"] = "plain"


class Picture(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]
    caption: str = ""
    layout: Literal["down", "across", "free"] = "down"
