"""The table of model formats, and finding a file's format. A new format is a module and a row here."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from gmtool.errors import InputError, UsageError, blaming, quoted, suggestion
from gmtool.model.base import Model

from .sink import whole_file
from .source import PathLike, Source, extension_of, label_of, load


class Format(NamedTuple):
    """Its modules are imported only when a file needs them."""

    name: str
    reader: str  # a module with parse(source)
    extensions: tuple[str, ...]
    opening: str  # a pattern for the start of the file, after blanks and comments
    writers: Mapping[str, str] = {}  # by the kind of model, or "*" for any: a module with dump(model)


_BAYESIAN = "bayesian-network"
_DIRECTED = _BAYESIAN, "influence-diagram"
_UAI_WRITERS = {
    **dict.fromkeys((_BAYESIAN, "markov-network", "factor-graph"), "uai_writer"),
    "credal-network": "credal_uai",
}
FORMATS = (
    Format("uai", "uai", (".uai",), r"(MARKOV|BAYES)\s", _UAI_WRITERS),
    Format("credal uai", "credal_uai", (".uai",), r"(V-CREDAL|H-CREDAL|INTERVAL)\s"),
    Format("uai diagram", "uai_diagram", (".uai", ".limid"), r"(ID|LIMID)\s+\d"),
    Format("bif", "bif", (".bif",), r"(network|variable|probability)\b(?!\s*[-<;])", {_BAYESIAN: "bif_writer"}),
    Format(
        "xmlbif",
        "xmlbif",
        (".xmlbif", ".bifxml", ".xbif", ".xml"),
        r"(?=<).*?<(BIF|NETWORK)\b",
        dict.fromkeys(_DIRECTED, "xmlbif_writer"),
    ),
    Format(
        "net",
        "net",
        (".net",),
        r"(net\s*\{|(class|node|decision|utility|discrete\s+node)\s+\S+\s*\{)",
        dict.fromkeys(_DIRECTED, "net_writer"),
    ),
    Format("xdsl", "xdsl", (".xdsl",), r"(?=<).*?<smile\b"),
    Format("json", "json_format", (".json",), r'\{\s*"', {"*": "json_format"}),
    Format("cnf", "dimacs", (".cnf", ".dimacs"), r"(c\b[^\n]*\s+)*+p\s+cnf\s"),
    Format("cassandra", "cassandra", (".mdp", ".pomdp"), r"(discount|values|states|actions|observations)\s*:"),
    Format("prism", "prism", (".tra",), r"(?!)"),  # its other files are found by its name
    Format("plog", "statements", (".plog",), r"(?:[\d.]+\s*<?=\s*)?P\s*\(", {"probabilistic-logic": "statements"}),
    Format("drn", "drn", (".drn",), r"@type\b"),
    Format(
        "dot", "graph", (".dot", ".gv", ".graph"), r"(strict\s+)?(di)?graph\b|[^\n<]*(->|--|<-)", {"graph": "graph"}
    ),
)
WRITABLE = tuple(format.name for format in FORMATS if format.writers)
EXTENSIONS = {extension for format in FORMATS for extension in format.extensions}
_OF_ROWS = (".csv", ".tsv", ".parquet")
_BLANKS_AND_COMMENTS = r"(?:\s+|\ufeff|(?://|[%#])[^\n]*|/\*.*?\*/)*+"
_HEAD_BYTES = 1 << 16


def read(path: PathLike, *, encoding: str = "utf-8") -> Model:
    """Read a model from a file, which may be gzipped, or from standard input if ``path`` is ``-``.

    ``encoding`` is for text formats; an XML file declares its own.
    """
    with blaming(label_of(path)):
        source = load(path, encoding)
        return import_module(f"{__package__}.{_format_of(source).reader}").parse(source)


def write(model: Model, path: PathLike, format: str | None = None) -> None:
    """Write a model whole or not at all, in the format given or else in the one that the extension names.

    What the format cannot keep is said in a ``GmtoolWarning``.
    """
    target = writable_format(path, format)
    if not (writer := target.writers.get(model.kind) or target.writers.get("*")):
        able = " or ".join(other.name for other in FORMATS if {model.kind, "*"} & set(other.writers))
        raise InputError(f"the format {target.name} cannot hold {model.described}; use {able}")
    with whole_file(path) as stream:
        for text in import_module(f"{__package__}.{writer}").dump(model):
            stream.write(text.encode(errors="backslashreplace"))


def writable_format(path: PathLike, name: str | None = None) -> Format:
    for format in FORMATS:
        if format.writers and (name.lower() == format.name if name else extension_of(path) in format.extensions):
            return format
    if name:
        raise UsageError(f"gmtool writes no format {quoted(name)}{suggestion(name, WRITABLE)}")
    known = ", ".join(format.extensions[0] for format in FORMATS if format.writers)
    raise UsageError(f"the extension names no format that gmtool writes; use one of {known}", file=str(path))


def _format_of(source: Source) -> Format:
    """Go by the content, since extensions are shared; try the extension's formats first, and fall back on them."""
    extension = extension_of(source.label)
    named = [format for format in FORMATS if extension in format.extensions]
    head = source._replace(data=source.data[:_HEAD_BYTES]).text(errors="replace")
    others = [format for format in FORMATS if not (named and format.name == "dot")]  # its pattern is too loose for that
    for format in (*named, *others):
        if re.match(f"{_BLANKS_AND_COMMENTS}(?:{format.opening})", head, re.IGNORECASE | re.DOTALL):
            return format
    if not source.data.strip():
        raise InputError("the file is empty")
    if named:
        return named[0]
    if extension in _OF_ROWS:
        raise InputError("this is a table of data, and a model is wanted; 'gmtool learn' makes one from it")
    raise InputError(f"this is in none of the formats that gmtool reads ({', '.join(f.name for f in FORMATS)})")


def models_under(folder: Path) -> Iterator[Path]:
    """Yield the files at any depth that have a model's extension, in order of their paths.

    Pictures and JSON files of evidence or results lie beside models, and are passed over.
    """
    extensions = {extension for format in FORMATS if format.name != "dot" for extension in format.extensions}
    files = (path for path in sorted(folder.rglob("*")) if extension_of(path) in extensions and path.is_file())
    return (path for path in files if extension_of(path) != ".json" or _may_be_a_json_model(path))


def _may_be_a_json_model(path: Path) -> bool:
    with suppress(InputError):  # a file that cannot be read is reported when its turn comes
        return re.search(b'"(gmtool|SilverDecisions|cpds)"', load(path).data) is not None
    return True
