"""What every kind of model has in gmtool's JSON. Each kind's module subclasses ``Document``."""

from typing import Literal

from msgspec import Struct

VERSION = 1


class Part(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """Any object of the format. A misspelt key is an error, not something to pass over."""


class Document(Part, tag_field="kind", kw_only=True):
    gmtool: Literal[1]  # the version of the format
    name: str = ""
    comment: str = ""  # JSON has no comments of its own
