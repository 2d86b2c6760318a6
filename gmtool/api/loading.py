"""Every function takes a model or the path of one, so that reading can count against the time limit."""

from typing import TypeVar

from gmtool import formats
from gmtool.errors import InputError
from gmtool.formats import PathLike
from gmtool.model.base import Model

Wanted = TypeVar("Wanted", bound=Model)


def path_of(model: Model | PathLike) -> PathLike | None:
    return None if isinstance(model, Model) else model


def label_of(file: Model | PathLike | None) -> str | None:
    return None if file is None or isinstance(file, Model) else formats.label_of(file)


def loaded(model: Model | PathLike, encoding: str, *kinds: type[Wanted]) -> Wanted:
    """Return the model, read if need be. If it is of none of these kinds, say which command takes it."""
    found = model if isinstance(model, Model) else formats.read(model, encoding=encoding)
    if not isinstance(found, kinds):
        raise InputError(f"this is {found.described}; the command for it is 'gmtool {found.command}'")
    return found
