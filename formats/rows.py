"""Writing batches of rows as they come, as CSV, JSON, an aligned table or Parquet."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import BinaryIO

import numpy as np

from gmtool.arrays import Floats, Ints, starts_of
from gmtool.model.data import Data
from gmtool.model.variables import Variables

from .cells import csv_text
from .rows_kernel import joined
from .writing import distinct

WEIGHT = "weight"
_BYTES_AT_ONCE = 1 << 23
_NUMBER_WIDTH = 12  # in a table, which shows six digits
_NUMBER_BYTES = 100  # while a number is being written


def write_rows(
    stream: BinaryIO,
    format: str,
    variables: Variables,
    weighted: bool,
    batches: Iterable[Data],
    describe: Callable[[], Mapping[str, object]],
    shown: Callable[[str], str] = str,
) -> None:
    """``describe`` gives the keys that follow the rows in JSON; ``shown`` makes a name safe for a terminal."""
    names = distinct([*(variable.name for variable in variables), *[WEIGHT] * weighted], str)
    states = [variable.states for variable in variables]
    if format == "parquet":
        _write_parquet(stream, names, states, batches)
        return
    if format == "json":
        keys = [f"{', ' if column else ', {'}{json.dumps(name)}: " for column, name in enumerate(names)]
        cells = [[key + json.dumps(state) for state in (None, *own)] for key, own in zip(keys, states, strict=False)]
        stream.write(b'{"rows": [')
        _write_text(stream, cells, keys, "}", batches, skip=len(", "))
        stream.write(f"], {json.dumps(describe())[1:]}\n".encode())
        return
    columns = [[name, "", *own] for name, own in zip(names, states, strict=False)]
    gap = "," if format == "csv" else "  "
    if format == "csv":
        columns = [[_csv_cell(text, len(names) == 1) for text in column] for column in columns]
    else:
        columns = [_padded([shown(text) for text in column], _NUMBER_WIDTH * (len(column) == 2)) for column in columns]
    columns = [[gap * bool(number) + text for text in column] for number, column in enumerate(columns)]
    stream.write(
        ("".join(column[0] for column in columns) + (gap + names[-1]) * weighted + "\n").encode(errors="replace")
    )
    leads = [gap * bool(number) for number in range(len(names))]
    widths = [len(column[1]) - len(lead) for column, lead in zip(columns, leads, strict=False)] * (format == "table")
    _write_text(stream, [column[1:] for column in columns], leads, "\n", batches, widths=widths)


def _csv_cell(text: str, is_alone: bool) -> str:
    """An empty cell needs quotes only where it would leave the line empty."""
    return csv_text([[text]])[:-1] if text or is_alone else ""


def _padded(texts: list[str], least: int) -> list[str]:
    width = max(least, *map(len, texts))
    return [text.ljust(width) for text in texts]


def _write_text(
    stream: BinaryIO,
    cells: list[list[str]],
    leads: list[str],
    ending: str,
    batches: Iterable[Data],
    skip: int = 0,
    widths: Sequence[int] = (),
) -> None:
    """``cells`` holds each column's text for a missing cell and then for each state. A number follows its column's
    lead, padded to its width if there are any. The first ``skip`` bytes are left out.
    """
    last = len(leads) - 1
    tails = [ending * (column == last) for column in range(len(leads))]
    labels = [[(text + tail).encode(errors="replace") for text in own] for own, tail in zip(cells, tails, strict=False)]
    labels += [[b""]] * (len(leads) - len(cells))
    at_once = max(_BYTES_AT_ONCE // sum(max(map(len, own)) + _NUMBER_BYTES * (len(own) == 1) for own in labels), 1)
    named = [(b"".join(own), np.array(list(map(len, own)), np.intp)) for own in labels]
    for batch in batches:
        for start in range(0, len(batch), at_once):
            rows, columns = slice(start, start + at_once), list(named)
            codes = batch.codes[:, rows]
            numbers = {} if batch.reals is None else dict(zip(batch.real_places, batch.reals[:, rows], strict=True))
            if batch.weights is not None:
                numbers[last], codes = batch.weights[rows], np.vstack([codes, codes[:1]])
            codes = np.ascontiguousarray(codes, np.intc if numbers else None)
            for column, values in numbers.items():
                width = widths[column] if column < len(widths) else 0
                text, lengths = _number_texts(values, leads[column], tails[column], width)
                columns[column] = labels[column][0] + text, np.append(len(labels[column][0]), lengths)
                codes[column] = np.where(np.isnan(values), -1, np.arange(len(values)))
            texts, sizes = zip(*columns, strict=True)
            firsts = starts_of(list(map(len, sizes)))
            stream.write(joined(codes, b"".join(texts), firsts, starts_of(np.concatenate(sizes)))[skip:])
            skip = 0


def _number_texts(values: Floats, lead: str, tail: str, width: int) -> tuple[bytes, Ints]:
    """Return the texts end to end, and their lengths. msgspec finds the shortest digits ten times as fast as repr."""
    import msgspec

    if width:
        listing = ",".join([f"{value:<{width}.6g}" for value in values.tolist()]).encode()
    else:
        listing = (msgspec.json.encode(values.tolist())[1:-1] + b",").replace(b".0,", b",")[:-1]
    before, after = lead.encode(errors="replace"), tail.encode()
    ends = np.flatnonzero(np.frombuffer(listing + b",", np.uint8) == ord(","))
    lengths = np.diff(ends, prepend=-1) - 1 + len(before) + len(after)
    return before + listing.replace(b",", after + before) + after, lengths


def _write_parquet(
    stream: BinaryIO, names: list[str], states: Sequence[Sequence[str]], batches: Iterable[Data]
) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    types = [pa.dictionary(pa.int32(), pa.string()) if own else pa.float64() for own in (*states, ())]
    dictionaries, schema = [pa.array(own, pa.string()) for own in states], pa.schema(zip(names, types, strict=False))
    with parquet.ParquetWriter(stream, schema) as writer:
        for batch in batches:
            indices = (pa.array(codes, pa.int32(), mask=codes < 0) for codes in batch.codes)
            columns = list(map(pa.DictionaryArray.from_arrays, indices, dictionaries))
            for variable in batch.real_places:
                columns[variable] = pa.array(batch.values([variable])[0], from_pandas=True)  # NaN becomes null
            writer.write_batch(
                pa.record_batch(columns + ([] if batch.weights is None else [batch.weights]), schema=schema)
            )
