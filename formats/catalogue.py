"""The table of model formats, and finding a file's format. A new format is a module and a row here."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from gmtool.errors import InputError, blaming
from gmtool.model.base import Model

from .source import PathLike, Source, extension_of, label_of, load


class Format(NamedTuple):
    module: str  # has parse(source), and is imported only when a file needs it
    title: str
    extensions: tuple[str, ...]
    opening: str  # a pattern for the start of the file, after blanks and comments


FORMATS = (
    Format("uai", "UAI", (".uai",), r"(MARKOV|BAYES)\s"),
    Format("bif", "BIF", (".bif",), r"(network|variable|probability)\b"),
    Format("xmlbif", "XMLBIF", (".xmlbif", ".bifxml", ".xbif", ".xml"), r"(?=<).*?<(BIF|NETWORK)\b"),
    Format("credal_uai", "credal UAI", (".uai",), r"(V-CREDAL|H-CREDAL|INTERVAL)\s"),
    Format("cassandra", "Cassandra", (".mdp", ".pomdp"), r"(discount|values|states|actions|observations)\s*:"),
    Format("prism", "PRISM explicit", (".tra",), r"(?!)"),  # its other files are found by its name
    Format("drn", "DRN", (".drn",), r"@type\b"),
)
_BLANKS_AND_COMMENTS = r"(?:\s+|\ufeff|(?://|[%#])[^\n]*|/\*.*?\*/)*+"
_HEAD_BYTES = 1 << 16


def read(path: PathLike, *, encoding: str = "utf-8") -> Model:
    """Read a model from a file, which may be gzipped, or from standard input if ``path`` is ``-``.

    ``encoding`` is for text formats; an XML file declares its own.
    """
    with blaming(label_of(path)):
        source = load(path, encoding)
        model: Model = import_module(f"{__package__}.{_format_of(source).module}").parse(source)
        return model


def _format_of(source: Source) -> Format:
    """Go by the content, since extensions are shared; try the extension's formats first, and fall back on them."""
    named = [format for format in FORMATS if extension_of(source.label) in format.extensions]
    head = source._replace(data=source.data[:_HEAD_BYTES]).text(errors="replace")
    for format in (*named, *FORMATS):
        if re.match(_BLANKS_AND_COMMENTS + format.opening, head, re.IGNORECASE | re.DOTALL):
            return format
    if not source.data.strip():
        raise InputError("the file is empty")
    if named:
        return named[0]
    raise InputError(f"this is in none of the formats that gmtool reads ({', '.join(f.title for f in FORMATS)})")


def models_under(folder: Path) -> Iterator[Path]:
    """Yield the files at any depth that have a model's extension, in order of their paths."""
    extensions = {extension for format in FORMATS for extension in format.extensions}
    return (path for path in sorted(folder.rglob("*")) if extension_of(path) in extensions and path.is_file())
