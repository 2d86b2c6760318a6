"""Writing batches of rows as they come, as CSV, JSON, an aligned table or Parquet."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import BinaryIO

import numpy as np

from gmtool.model.data import Data
from gmtool.model.variables import Variables

from .cells import as_cell
from .rows_kernel import joined
from .writing import distinct

WEIGHT = "weight"
_BYTES_AT_ONCE = 1 << 23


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
        _write_text(stream, cells, keys[-1] * weighted, "}", batches, skip=len(", "))
        stream.write(f"], {json.dumps(describe())[1:]}\n".encode())
        return
    columns = [[name, "", *own] for name, own in zip(names, states, strict=False)]
    gap = "," if format == "csv" else "  "
    if format == "csv":
        columns = [[_csv_cell(text, len(names) == 1) for text in column] for column in columns]
    else:
        columns = [_padded([shown(text) for text in column]) for column in columns]
    columns = [[gap * bool(number) + text for text in column] for number, column in enumerate(columns)]
    stream.write(
        ("".join(column[0] for column in columns) + (gap + names[-1]) * weighted + "\n").encode(errors="replace")
    )
    _write_text(stream, [column[1:] for column in columns], gap * weighted, "\n", batches)


def _csv_cell(text: str, is_alone: bool) -> str:
    """An empty cell needs quotes only where it would leave the line empty."""
    if not text and not is_alone:
        return ""
    line = io.StringIO()
    csv.writer(line, lineterminator="\r\n").writerow([as_cell(text)])
    return line.getvalue()[:-2]


def _padded(texts: list[str]) -> list[str]:
    width = max(map(len, texts))
    return [text.ljust(width) for text in texts]


def _write_text(
    stream: BinaryIO, cells: list[list[str]], before_weight: str, ending: str, batches: Iterable[Data], skip: int = 0
) -> None:
    """``cells`` holds each column's text for a missing cell and then for each state. ``skip`` bytes are left out."""
    if not before_weight:
        cells[-1] = [text + ending for text in cells[-1]]
    labels = [[text.encode(errors="replace") for text in column] for column in cells]
    at_once = max(_BYTES_AT_ONCE // sum(max(map(len, column)) for column in labels), 1)
    for batch in batches:
        for start in range(0, len(batch), at_once):
            codes, extra = batch.codes[:, start : start + at_once], []
            if batch.weights is not None:
                weights = batch.weights[start : start + at_once].tolist()
                extra = [[b"", *(f"{before_weight}{weight!r}{ending}".encode() for weight in weights)]]
                codes = np.vstack([codes, np.arange(len(weights))], dtype=np.intc)
            stream.write(joined(np.ascontiguousarray(codes), labels + extra)[skip:])
            skip = 0


def _write_parquet(
    stream: BinaryIO, names: list[str], states: Sequence[Sequence[str]], batches: Iterable[Data]
) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    types = [pa.dictionary(pa.int32(), pa.string())] * len(states) + [pa.float64()]
    dictionaries, schema = [pa.array(own, pa.string()) for own in states], pa.schema(zip(names, types, strict=False))
    with parquet.ParquetWriter(stream, schema) as writer:
        for batch in batches:
            indices = (pa.array(codes, pa.int32(), mask=codes < 0) for codes in batch.codes)
            columns = list(map(pa.DictionaryArray.from_arrays, indices, dictionaries))
            writer.write_batch(
                pa.record_batch(columns + ([] if batch.weights is None else [batch.weights]), schema=schema)
            )
