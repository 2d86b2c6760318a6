"""Writing a file whole or not at all."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from gmtool.errors import InputError

from .source import PathLike


@contextmanager
def whole_file(path: PathLike) -> Iterator[BinaryIO]:
    """Give a stream that becomes the file only if the block ends well. ``-`` is standard output; ``.gz`` is gzip."""
    if path == "-":
        yield sys.stdout.buffer
        return
    try:
        with _replacing(Path(path)) as file:
            if Path(path).suffix.lower() != ".gz":
                yield file
                return
            import gzip

            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                yield cast(BinaryIO, packed)
    except OSError as error:
        raise InputError(f"cannot write the file: {error.strerror}", file=os.fspath(path)) from None


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
