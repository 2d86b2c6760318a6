"""Files to models and back. One module a format; ``catalogue`` says which module takes which file."""

from .catalogue import models_under, read
from .cells import as_cell
from .evidence import read_evidence, read_query
from .sink import whole_file
from .source import PathLike, extension_of, label_of

__all__ = [
    "PathLike",
    "as_cell",
    "extension_of",
    "label_of",
    "models_under",
    "read",
    "read_evidence",
    "read_query",
    "whole_file",
]
