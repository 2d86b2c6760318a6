"""A function of some variables, in JSON: ``{"variables": ["a", "b"], "values": [[1, 0], [0, 1]]}``."""

from typing import Any

from gmtool.errors import InputError, blaming

from .json_format import load_json
from .source import PathLike, label_of, load


def read_function(path: PathLike) -> tuple[list[str], list[Any]]:
    """Return the variables' names, and the values as written: flat, or nested with a level for each variable."""
    with blaming(label_of(path)):
        match load_json(load(path).text()):
            case {"variables": list(names), "values": list(values), **others} if not others:
                return list(map(str, names)), values
        raise InputError('a function is one JSON object with two lists, "variables" and "values"')
