"""Every function takes a model or the path of one, so that reading can count against the time limit."""

from gmtool import formats
from gmtool.formats import PathLike
from gmtool.model.network import Network


def path_of(model: Network | PathLike) -> PathLike | None:
    return None if isinstance(model, Network) else model


def label_of(file: Network | PathLike | None) -> str | None:
    return None if file is None or isinstance(file, Network) else formats.label_of(file)


def loaded(model: Network | PathLike, encoding: str) -> Network:
    return model if isinstance(model, Network) else formats.read(model, encoding=encoding)
