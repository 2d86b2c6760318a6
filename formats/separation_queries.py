"""A file of separation queries: one a line, as ``X Y | GIVEN ...``, where X and Y may be sets such as ``a,b``."""

import re
from typing import NamedTuple

from gmtool.errors import InputError, blaming

from .source import PathLike, label_of, load

_TOKEN = re.compile(r'"[^"]*"|#.*|[|,"]|[^\s|,"]+')


class SeparationQuery(NamedTuple):
    x: list[str]
    y: list[str]
    given: list[str]
    line: int


def read_separation_queries(path: PathLike, encoding: str = "utf-8") -> list[SeparationQuery]:
    with blaming(label_of(path)):
        lines = load(path, encoding).text().splitlines()
        tokens = ([token for token in _TOKEN.findall(line) if not token.startswith("#")] for line in lines)
        return [_query(own, number) for number, own in enumerate(tokens, start=1) if own]


def _query(tokens: list[str], line: int) -> SeparationQuery:
    bar = tokens.index("|") if "|" in tokens else len(tokens)
    sets: list[list[str]] = []
    for before, token in zip(["", *tokens], tokens[:bar], strict=False):
        if token == ",":
            continue
        if before != "," or not sets:
            sets.append([])
        sets[-1].append(token.strip('"'))
    if len(sets) == 1 and len(sets[0]) == 2:  # "a, b | c" can mean only one thing
        sets = [[name] for name in sets[0]]
    if len(sets) != 2 or '"' in tokens or "|" in tokens[bar + 1 :]:
        raise InputError("expected two variables or sets, and then any that are given, as in: a,b c | d e", line=line)
    return SeparationQuery(sets[0], sets[1], [token.strip('"') for token in tokens[bar + 1 :] if token != ","], line)
