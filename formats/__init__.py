"""Files to models and back. One module a format; ``catalogue`` says which module takes which file.

Only the names below are for use outside this package. Those in ``_HOMES`` are imported on first use.
"""

from importlib import import_module
from typing import Any

from .catalogue import WRITABLE, models_under, read, writable_format, write
from .cells import csv_text
from .evidence import read_evidence, read_query
from .sink import whole_file
from .source import PathLike, extension_of, label_of

_HOMES = {
    "FormulaReader": "formula",
    "parse_formula": "formula",
    "parse_graph": "graph",
    "parse_question": "statements",
    "read_bif_pair": "credal_bif",
    "read_constraints": "dimacs",
    "read_data": "data",
    "read_function": "credal_function",
    "read_partition": "policies",
    "read_policy": "policies",
    "read_separation_queries": "separation_queries",
    "stream_data": "row_stream",
    "write_policy": "policies",
    "write_rows": "rows",
}
__all__ = [
    "WRITABLE",
    "PathLike",
    "csv_text",
    "extension_of",
    "label_of",
    "models_under",
    "read",
    "read_evidence",
    "read_query",
    "whole_file",
    "writable_format",
    "write",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
