"""A picture as DOT text."""

import re
from collections.abc import Iterator
from html import escape

from gmtool.drawing.picture import Bar, Edge, Node, Picture

_BAR_POINTS = 70
_INK, _ACCENT, _MARK, _FAINT, _TRACK = "#2f3b4a", "#3d7dca", "#d1495b", "#a7b0ba", "#e6eaee"
_LOOSE = "#a9c6e8"  # the part of a bar between a lower and an upper probability
_FILL = {"plain": "#f7f9fb", "observed": "#ffe9b3", "marked": "#fbdde1"}
_SHAPE = {
    "oval": "shape=ellipse, style=filled",
    "box": "shape=box, style=filled",
    "diamond": "shape=diamond, style=filled",
    "dot": "shape=square, style=filled, width=0.14, fixedsize=true",
}
_LAYOUT = {"down": "rankdir=TB", "across": "rankdir=LR", "free": 'layout=neato, overlap=false, sep="+12", splines=true'}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LONGEST = 200  # characters of a name


def dot_text(picture: Picture) -> str:
    return "".join(f"{line}\n" for line in _lines(picture))


def _lines(picture: Picture) -> Iterator[str]:
    font = f'fontname="Helvetica,Arial,sans-serif", fontsize=11, fontcolor="{_INK}"'
    caption = f", label=<<br/>{_text(picture.caption, 1000)}>" if picture.caption else ""
    yield "digraph model {"
    yield f"  graph [{_LAYOUT[picture.layout]}, nodesep=0.35, ranksep=0.4, pad=0.2, {font}{caption}];"
    yield f'  node [{font}, color="{_INK}"];'
    yield f'  edge [{font}, color="{_INK}", arrowsize=0.7];'
    yield from (f"  n{number} [{_node(node)}];" for number, node in enumerate(picture.nodes))
    yield from (f"  n{edge.tail} -> n{edge.head}{_edge(edge)};" for edge in picture.edges)
    yield "}"


def _text(text: str, longest: int = _LONGEST) -> str:
    """Return a user's text for an HTML-like label, where Graphviz would also read a backslash as an escape."""
    shown = _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text[:longest]) + "…" * (len(text) > longest)
    return escape(shown).replace("\\", "\\\\") or " "


def _node(node: Node) -> str:
    if node.shape == "dot":
        return f'{_SHAPE["dot"]}, fillcolor="{_INK}", label=""'
    colours = f'fillcolor="{_FILL[node.tone]}"' + (f', color="{_MARK}", penwidth=2' if node.tone == "marked" else "")
    if not node.bars:
        note = f"<br/><b>{_text(node.note)}</b>" if node.note else ""
        return f"{_SHAPE[node.shape]}, {colours}, label=<{_text(node.title)}{note}>"
    title = f'<tr><td colspan="3"><b>{_text(node.title)}</b></td></tr>'
    table = f'<table border="0" cellspacing="2" cellpadding="0">{title}{"".join(map(_bar, node.bars))}</table>'
    return f'shape=box, style="filled,rounded", margin=0.08, {colours}, label=<{table}>'


def _bar(bar: Bar) -> str:
    low, high = (round(_BAR_POINTS * share) for share in (bar.low, bar.high))
    parts = ((low, _ACCENT), (high - low, _LOOSE), (_BAR_POINTS - high, _TRACK))
    cells = "".join(f'<td width="{w}" height="10" fixedsize="true" bgcolor="{c}"></td>' for w, c in parts if w > 0)
    figure = _percent(bar.low) if bar.low == bar.high else f"{_percent(bar.low)} to {_percent(bar.high)}"
    track = f'<table border="0" cellspacing="0" cellpadding="0"><tr>{cells}</tr></table>'
    return f'<tr><td align="right">{_text(bar.label)} </td><td>{track}</td><td align="right"> {figure}</td></tr>'


def _percent(share: float) -> str:
    """What is not exactly 0 or 1 never looks it."""
    return "&lt;0.1%" if 0 < share < 0.0005 else "&gt;99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def _edge(edge: Edge) -> str:
    settings = [] if edge.directed else ["dir=none"]
    settings += [f"label=< {_text(edge.label)} >"] if edge.label else []
    settings += {
        "plain": [],
        "faint": [f'color="{_FAINT}"', "style=dashed"],
        "marked": [f'color="{_MARK}"', "penwidth=2.5"],
    }[edge.tone]
    return f" [{', '.join(settings)}]" if settings else ""
