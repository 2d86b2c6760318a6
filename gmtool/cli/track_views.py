"""Writing the rows of ``track``: all at once, or as a stream's answers come."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any, BinaryIO

from gmtool import formats
from gmtool.api.track_answer import Track
from gmtool.cli.messages import harmless
from gmtool.cli.output import Output, json_line
from gmtool.cli.runner import write_whole
from gmtool.cli.text import guarantee_line, probability, styled, title_line
from gmtool.errors import warn
from gmtool.formats import csv_text
from gmtool.model.data import Data
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

FORMATS = ("table", "json", "jsonl", "csv", "parquet")
_ROWS_AT_ONCE = 1 << 14
_NUMBER_WIDTH = 9
_TITLES = {
    "filter": "each step given the rows up to it",
    "smooth": "each step given later rows too",
    "viterbi": "the most probable path",
    "forecast": "the steps after the last row",
}


class Writer(AbstractContextManager["Writer"]):
    def __init__(self, stream: BinaryIO, format: str, path: str) -> None:
        self.stream, self.format, self.style = stream, format, Output(format, path).style
        self.widths: list[int] = []  # of a table's columns; empty until a row has been written
        self.is_open = False  # whether a JSON object awaits its end

    def whole(self, answer: Track, job: Job) -> None:
        def pieces() -> Iterator[slice]:
            for first in range(0, len(answer.columns[0][1]), _ROWS_AT_ONCE):
                job.advance()
                yield slice(first, first + _ROWS_AT_ONCE)

        if self.format in ("table", "jsonl"):
            for rows in pieces():
                self.rows(answer, rows)
            self.end(answer)
            return
        batches: Iterator[Data] = map(answer.data, pieces())
        formats.write_rows(self.stream, self.format, answer.data(slice(0)).variables, False, batches, answer.summary)
        self._warn_of_estimates(answer)

    def rows(self, answer: Track, rows: slice = slice(None)) -> None:
        names, is_first = [variable.name for variable, _ in answer.columns], not self.widths
        self.widths = self.widths or [
            max(map(len, map(harmless, (one.name, *one.states))), default=0)
            if one.states
            else max(len(one.name), _NUMBER_WIDTH * (values.dtype.kind == "f"))
            for one, values in answer.columns
        ]
        cells = zip(*answer.cells(rows), strict=True)
        if self.format == "csv":
            text = csv_text([names] * is_first) + csv_text(cells)
        elif self.format == "table":
            title = title_line(answer, _TITLES[answer.task], self.style)
            text = f"{title}\n\n{styled(self._line(names), self.style, bold=True)}\n" * is_first
            text += "".join(self._line(list(map(_shown, names, row))) + "\n" for row in cells)
        else:
            lines = [json_line(dict(zip(names, row, strict=True))) for row in cells]
            text, self.is_open = "".join(lines), self.format == "json"
            if self.is_open:
                text = ('{"rows": [' if is_first else ", ") + text[:-1].replace("\n", ", ")
        write_whole(self.stream, text, may_take_back=False)

    def end(self, answer: Track) -> None:
        text = {"json": f"], {json_line(answer.summary())[1:]}", "jsonl": json_line(answer.summary())}.get(
            self.format, ""
        )
        if self.format == "table":
            title = "Log-probability of the path" if answer.task == "viterbi" else "Log-likelihood"
            text = "\n" if answer.log_likelihood is None else f"\n{title}: {answer.log_likelihood:.4f}\n"
            text += guarantee_line(answer, self.style) + "\n"
        self.is_open = False
        write_whole(self.stream, text, may_take_back=False)
        self._warn_of_estimates(answer)

    def __exit__(self, *_: object) -> None:
        if self.is_open:  # a stream failed, and its error follows as an object of its own
            write_whole(self.stream, "]}\n", may_take_back=False)

    def _line(self, cells: list[str]) -> str:
        return "  ".join(harmless(cell).ljust(width) for cell, width in zip(cells, self.widths, strict=True)).rstrip()

    def _warn_of_estimates(self, answer: Track) -> None:
        if self.format in ("csv", "parquet") and answer.guarantee is not Guarantee.EXACT:
            warn("these rows are estimates by particles, with no guarantee")


def _shown(name: str, value: Any) -> str:
    if isinstance(value, float):
        return probability(value) if name.startswith("P(") else f"{value:.6g}"
    return "" if value is None else str(value)
