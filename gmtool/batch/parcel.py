"""Files for a machine that shares no file system with this one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from gmtool import limits
from gmtool.errors import GmtoolError, InputError


class Parcel(NamedTuple):
    folder: str  # the sender's working directory
    files: dict[str, bytes | None]  # by the path as it was typed; None where there is no such file yet

    @classmethod
    def of(cls, inputs: Iterable[str], outputs: Iterable[str] = ()) -> "Parcel":
        return cls(str(Path.cwd()), {path: contents(path) for path in inputs} | dict.fromkeys(outputs))

    @contextmanager
    def unpacked(self) -> Iterator["Mirror"]:
        """Work in a scratch copy of the sender's directories, so that relative paths hold as they are."""
        with TemporaryDirectory(prefix="gmtool-") as root:
            climbs = max((Path(path).parts.count("..") for path in self.files), default=0)
            mirror = Mirror(self, root + "/_" * climbs)  # no path climbs out of the scratch directory
            Path(mirror.root + self.folder).mkdir(parents=True, exist_ok=True)
            with chdir(mirror.root + self.folder):
                for path, data in self.files.items():
                    Path(mirror.path(path)).parent.mkdir(parents=True, exist_ok=True)
                    if data is not None:
                        Path(mirror.path(path)).write_bytes(data)
                yield mirror


class Mirror(NamedTuple):
    parcel: Parcel
    root: str

    def path(self, original: str) -> str:
        return self.root + original if original in self.parcel.files and Path(original).is_absolute() else original

    def restored(self, text: str) -> str:
        """Return text in which paths are the sender's again."""
        return text.replace(self.root, "")

    def restored_error(self, error: GmtoolError) -> GmtoolError:
        error.cause, error.file = self.restored(error.cause), error.file and self.restored(error.file)
        return error

    def written(self) -> dict[str, bytes]:
        now = ((path, contents(self.path(path))) for path in self.parcel.files)
        return {path: data for path, data in now if data is not None and data != self.parcel.files[path]}


def contents(path: str) -> bytes | None:
    """Return a file's bytes, or None if there is no such file."""
    try:
        if Path(path).stat().st_size > limits.FILE_BYTES:
            raise InputError(f"the file is larger than {limits.FILE_BYTES >> 30} GiB, which is the limit", file=path)
        return Path(path).read_bytes()
    except (FileNotFoundError, IsADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", file=path) from None


def companions(model: str) -> list[str]:
    """Return the files that a model's reader may look for beside it, such as X.uai.evid or X.lab."""
    folder, name = os.path.split(model)
    stem = Path(name.removesuffix(".gz")).stem + "."
    beside = _files_in(str(Path(folder).absolute())).get(name.partition(".")[0], [])
    return [model.removesuffix(name) + other for other in beside if other.startswith(stem)]


@lru_cache(maxsize=16)
def _files_in(folder: str) -> dict[str, list[str]]:
    by_start: dict[str, list[str]] = {}
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file():
                by_start.setdefault(entry.name.partition(".")[0], []).append(entry.name)
    return by_start
