"""The bytes of a file, of standard input, or of either after gzip."""

import io
import os
import sys
from pathlib import Path
from typing import BinaryIO, NamedTuple

from gmtool import limits
from gmtool.errors import InputError

PathLike = str | os.PathLike[str]
_GZIP_MAGIC = b"\x1f\x8b"
_PIECE = 16 << 20


class Source(NamedTuple):
    label: str  # how messages name the file
    data: bytes
    encoding: str

    def text(self, errors: str = "strict") -> str:
        try:
            return self.data.decode(self.encoding, errors).removeprefix("\ufeff")
        except UnicodeError as error:
            line = self.data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            cause = f"this is not {self.encoding} text; name its encoding with --encoding, such as cp1252 or utf-16"
            raise InputError(cause, line=line) from None
        except LookupError:
            raise InputError(f"there is no text encoding named {self.encoding!r}") from None


def label_of(path: PathLike) -> str:
    return "<stdin>" if path == "-" else os.fspath(path)


def extension_of(path: PathLike) -> str:
    """Return the extension in lower case, looking through a final ``.gz``."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def load(path: PathLike, encoding: str = "utf-8") -> Source:
    try:
        if path == "-":
            data = _within_limit(sys.stdin.buffer)
        else:
            with Path(path).open("rb") as file:
                data = _within_limit(file)
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from None
    return Source(label_of(path), _unzipped(data) if data.startswith(_GZIP_MAGIC) else data, encoding)


def _within_limit(file: BinaryIO) -> bytes:
    size = os.fstat(file.fileno()).st_size  # zero for a pipe, whose size shows only as it is read
    pieces, total = list[bytes](), 0
    while max(size, total) <= limits.FILE_BYTES:
        if not (piece := file.read(size or _PIECE)):
            return b"".join(pieces)
        pieces.append(piece)
        total += len(piece)
    raise InputError(f"the file is larger than {limits.FILE_BYTES >> 30} GiB, which is the limit")


def _unzipped(data: bytes) -> bytes:
    import gzip
    import zlib

    packed, unpacked = io.BytesIO(data), io.BytesIO()
    try:
        with gzip.open(packed) as file:
            while piece := file.read(_PIECE):
                unpacked.write(piece)
                allowed = min(limits.FILE_BYTES, max(limits.GZIP_FREE_BYTES, limits.GZIP_RATIO * packed.tell()))
                if unpacked.tell() > allowed:
                    raise InputError(f"the file unpacks to over {allowed >> 20} MiB, which is the limit for its size")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the gzip file is damaged or cut short: {error}") from None
    return unpacked.getvalue()
