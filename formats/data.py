"""Rows of data, from delimited text or Parquet. Cells are read as text, so ``None`` and ``TRUE`` stay as they are."""

import codecs
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa

from gmtool import limits
from gmtool.arrays import Flags, Ints
from gmtool.errors import InputError, UsageError, blaming, quoted, warn
from gmtool.model.data import code_type
from gmtool.model.sheet import Column, LineFinder, Sheet
from gmtool.model.variables import first_repeat

from .catalogue import EXTENSIONS
from .cells import from_cell
from .data_layout import Layout, Record, layout_of, records
from .source import PathLike, Source, extension_of, label_of, load

MOST_COLUMNS = 100_000
_HEAD_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 19  # fits the cache, since each column is a pass over the block; no row may be longer
_TEXT = pa.dictionary(pa.int32(), pa.string())
_ORDINARY = bytes(range(ord("!"), 128)).replace(b"'", b"")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_FOREIGN = {b"PK\x03\x04": "a workbook or a zip archive", b"\xd0\xcf\x11\xe0": "an old Excel workbook"}


def read_data(
    path: PathLike,
    *,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    threads: int | None = None,
) -> Sheet:
    """Read CSV, TSV or Parquet, gzipped or not. What is None is found from the file. Blank rows are left out."""
    separator = named_separator(separator)
    with blaming(label_of(path)):
        source = load(path, encoding)
        if extension_of(path) in EXTENSIONS:
            raise InputError("this is named as a model is, and rows are wanted; 'gmtool info' names a model's command")
        if kind := _FOREIGN.get(source.data[:4]):
            raise InputError(f"this is {kind}; save the sheet as CSV")
        if source.data[:4] == b"PAR1":
            sheet = _parquet(source.data, threads != 1)
        else:
            sheet = delimited(source, header, separator, threads != 1)
        if not sheet.columns or not len(sheet) or not len(sheet := _without_total(sheet)):
            raise InputError("the file has no rows of data")
        return sheet


def named_separator(separator: str | None) -> str | None:
    separator = {"tab": "\t", "\\t": "\t"}.get(separator or "", separator)
    if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise UsageError(f"the separator must be one ASCII character or 'tab', not {quoted(separator)}")
    return separator


def delimited(source: Source, header: bool | None, separator: str | None, use_threads: bool) -> Sheet:
    from pyarrow import csv

    data = source.data if source.encoding == "utf-8" and source.data.isascii() else source.text().encode()
    if b"\0" in data[:_HEAD_BYTES]:
        raise InputError("this is not text in this encoding; name its own with --encoding, such as utf-16")
    head = data[:_HEAD_BYTES] if len(data) <= _HEAD_BYTES else data[: data.rfind(b"\n", 0, _HEAD_BYTES)][:_HEAD_BYTES]
    layout = layout_of(codecs.decode(head, errors="ignore"), separator, header)
    _check_width(layout.width)
    keys = list(map(str, range(layout.width)))
    start = sum(map(len, head.splitlines(keepends=True)[: layout.skipped_lines]))
    if start >= len(data):
        raise InputError("the file has no rows of data")
    has_quotes = b'"' in data
    try:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[start:]),
            csv.ReadOptions(
                use_threads=use_threads, block_size=max(_BLOCK_BYTES, 400 * layout.width), column_names=keys
            ),
            csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=has_quotes,
                invalid_row_handler=lambda row: "error" if row.text.replace(layout.separator, "").strip() else "skip",
            ),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(keys, _TEXT)),
        )
    except pa.ArrowException as error:
        _check_rows(data, layout)
        raise InputError(f"cannot read the rows: {str(error)[:200]}") from None
    columns = _columns(layout.header or [""] * layout.width, table.columns)
    if has_quotes and any("\n" in text or "\r" in text for column in columns for text in column.texts):
        _check_rows(data, layout)  # a quote that is never closed would swallow the rows below it
    sheet = _tidied(columns, layout.header is not None, layout.separator, partial(_line_of, data, layout))
    return replace(sheet, blanks=partial(_blanks, data, start, layout))


def _parquet(data: bytes, use_threads: bool) -> Sheet:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        _check_width(file.metadata.num_columns)
        if file.metadata.num_rows * file.metadata.num_columns * 4 > limits.FILE_BYTES:
            raise InputError(f"the file has over {limits.FILE_BYTES // 4:,} cells, which is the limit")
        table = file.read(use_threads=use_threads)
        texts = [column.cast(pa.string()).fill_null("").dictionary_encode() for column in table.columns]
        columns = _columns(table.column_names, texts)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"cannot read this Parquet file as plain columns: {str(error)[:200]}") from None
    return _tidied(columns, True, None, lambda row: None)


def _check_width(width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(f"the file has {width:,} columns, and the limit is {MOST_COLUMNS:,}")


def _columns(names: Sequence[str], arrays: Sequence[pa.ChunkedArray]) -> list[Column]:
    columns = []
    for name, chunks in zip(names, arrays, strict=True):
        whole = chunks.combine_chunks()
        texts, codes = whole.dictionary.to_pylist(), np.asarray(np.from_dlpack(whole.indices), np.int32)
        if "".join(texts).encode().translate(None, _ORDINARY):  # most columns, of numbers above all, need no cleaning
            places: dict[str, int] = {}
            codes = np.array([places.setdefault(_plain(text), len(places)) for text in texts], np.int32).take(codes)
            texts = list(places)
        columns.append(Column(" ".join(_plain(name).splitlines()), texts, codes.astype(code_type(len(texts)))))
    return columns


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFC", from_cell(cell.strip()))


def _without_total(sheet: Sheet) -> Sheet:
    """Leave out a last row that starts with a word such as Total, if no other row has that word there."""
    last = [(column, column.texts[column.codes[-1]]) for column in sheet.columns]
    column, word = next((pair for pair in last if pair[1]), last[0])
    if len(last) == 1 or not _TOTAL.fullmatch(word) or column.first_row(word) < len(sheet) - 1:
        return sheet
    warn(f"the last row starts with {quoted(word)}, and is left out as a sum of the others")
    return sheet.rows(np.arange(len(sheet)) < len(sheet) - 1)


def _tidied(columns: list[Column], has_header: bool, separator: str | None, line_of: LineFinder) -> Sheet:
    """Name the nameless columns, and leave out blank rows, blank nameless columns, and repeats of the header."""
    columns = [column for column in columns if column.name or any(column.texts)]
    named = [column._replace(name=column.name or f"V{place}") for place, column in enumerate(columns)]
    if len(set(names := [column.name for column in named])) < len(names):
        raise InputError(f"there are two columns named {quoted(first_repeat(names))}")
    if not columns:
        return Sheet([])
    if (blank := _rows_that_hold(columns, [""] * len(columns))).any():
        named = Sheet(named).rows(~blank).columns
    sheet = Sheet(named, has_header, separator, line_of)
    repeats = _rows_that_hold(named, names)
    if len(named) > 1 and repeats.any() and not any(name.isdigit() for name in names):
        rest = sheet.rows(~repeats)
        if not any(column.counts()[column.texts.index(column.name)] for column in rest.columns):
            return rest
    return sheet


def _rows_that_hold(columns: list[Column], texts: list[str]) -> Flags:
    flags = np.ones(len(columns[0].codes), np.bool_)
    for column, text in zip(columns, texts, strict=True):
        if text not in column.texts:
            return np.zeros_like(flags)
        flags &= column.codes == column.texts.index(text)
    return flags


def _body(data: bytes, layout: Layout, strict: bool = False) -> Iterator[Record]:
    return (row for row in records(data.decode(), layout.separator, strict=strict) if row.line > layout.skipped_lines)


def _line_of(data: bytes, layout: Layout, row: int) -> int | None:
    return next((record.line for record in islice(_body(data, layout), row, None)), None)


def _blanks(data: bytes, start: int, layout: Layout) -> Ints | None:
    filler = b' \t"' + layout.separator.encode()
    body = data[max(start - 1, 0) :].replace(b"\r\n", b"\n").replace(b"\r", b"\n").translate(None, filler)
    if b"\n\n" not in body.rstrip():
        return None
    counts, above = [], layout.skipped_lines
    for row in _body(data, layout):
        counts += [row.line - above - 1] * (row.cells != layout.header)
        above = row.last_line
    return np.array(counts, np.intp)


def _check_rows(data: bytes, layout: Layout) -> None:
    for row in _body(data, layout, strict=True):
        if len(row.cells) != layout.width:
            others = "the header has" if layout.header else "the others have"
            raise InputError(f"this row has {len(row.cells)} cells, and {others} {layout.width}", line=row.line)
