"""Rows from standard input, handed over as soon as they have arrived."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from gmtool.errors import InputError, listed
from gmtool.model.sheet import LineFinder, Sheet

from .data import delimited, named_separator
from .data_layout import SEPARATORS, records
from .source import Source

_PIECE = 1 << 16
_LONGEST_WAIT = 1 << 20  # characters without the end of a row


def stream_data(
    names: Collection[str], *, header: bool | None, separator: str | None, encoding: str
) -> Iterator[Sheet]:
    """Yield the rows that have come so far. The header is the first line that holds one of the names."""
    separator, head, lines = named_separator(separator), "" if header is False else None, 0
    for text in _whole_rows(encoding, f' \t\n"{separator or SEPARATORS}'):
        if head is None:
            if (found := _header(text, names, separator)) is None:
                raise InputError(f"a stream must start with a header that names a variable, such as {listed(names, 3)}")
            end, separator = found
            head, lines, text = text[:end].splitlines(keepends=True)[-1], text.count("\n", 0, end), text[end:]
        if text.strip():
            shift = lines - bool(head)
            try:
                sheet = delimited(Source("", (head + text).encode(), "utf-8"), bool(head), separator, False)
            except InputError as error:
                raise InputError(error.cause, line=error.line and error.line + shift) from None
            separator = sheet.separator
            if sheet.columns and len(sheet):
                yield replace(sheet, line_of=partial(_shifted, sheet.line_of, shift))
        lines += text.count("\n")


def _shifted(line_of: LineFinder, shift: int, row: int) -> int | None:
    return (line := line_of(row)) and line + shift


def _header(text: str, names: Collection[str], separator: str | None) -> tuple[int, str] | None:
    """Return where the header ends, and its separator."""
    known = {name.casefold() for name in names}
    for line in re.finditer(r".*\n?", text):
        marks = separator or [mark for mark in SEPARATORS if mark in line[0]] or ","
        for mark in marks:
            if any(cell.casefold() in known for row in records(line[0], mark) for cell in row.cells):
                return line.end(), mark
    return None


def _whole_rows(encoding: str, filler: str) -> Iterator[str]:
    """Yield text that ends with the end of a row that is not blank."""
    waiting = ""
    for piece in _pieces(encoding):
        waiting += piece
        last = len(waiting[: waiting.rfind("\n") + 1].rstrip(filler))
        end = waiting.find("\n", last) + 1
        if last and not waiting.count('"', 0, end) % 2:
            yield waiting[:end]
            waiting = waiting[end:]
        elif len(waiting) > _LONGEST_WAIT:
            raise InputError(f"no row ends within {_LONGEST_WAIT:,} characters; is a quote left open?")
    if waiting.strip(filler):
        yield waiting + "\n"


def _pieces(encoding: str) -> Iterator[str]:
    # A reader of its own, since Python cannot exit while a thread waits on sys.stdin.
    raw = io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
    try:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(1)[:1] == b"\x1f" else raw
        name = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        "".encode(name)  # only a text encoding passes
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(name)(), translate=True)
        while data := stream.read1(_PIECE):
            yield decoder.decode(data)
        yield decoder.decode(b"", final=True)
    except UnicodeError:
        raise InputError(f"this is not {encoding} text; name its encoding with --encoding") from None
    except LookupError:
        raise InputError(f"there is no text encoding named {encoding!r}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read the stream: {error}") from None
