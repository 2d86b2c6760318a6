"""Where results go, and in which format."""

import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from gmtool import formats
from gmtool.errors import UsageError
from gmtool.stream.answer import Answer, Report

Shown = TypeVar("Shown", bound=Report)
Answered = TypeVar("Answered", bound=Answer)
Rows = Iterable[Sequence[object]]  # the header first

_EXTENSIONS = {".json": "json", ".jsonl": "json", ".csv": "csv", ".txt": "table"}
_EXTENSIONS |= dict.fromkeys((".mar", ".pr", ".mpe", ".mmap", ".map"), "uai")


def asked_format(format: str | None, as_json: bool) -> str | None:
    if as_json and format not in (None, "json"):
        raise UsageError(f"--json and --format {format} do not go together")
    return "json" if as_json else format


@dataclass(frozen=True)
class Style:
    """What a terminal adds to a table."""

    bars: bool = False
    colour: bool = False


class Piece(NamedTuple):
    """A report as text. Its head is written only where it differs from that of the report before."""

    head: str
    body: str


@dataclass(frozen=True)
class Views(Generic[Shown]):
    """A command's ways of showing its report. JSON needs none."""

    table: Callable[[Shown, Style], Iterable[str]]
    csv: Callable[[Shown], Rows]
    others: Mapping[str, Callable[[Shown], str]] | None = None
    row: Callable[[Shown, Style], Piece | None] | None = None  # in place of the table, for one model among many

    @property
    def formats(self) -> tuple[str, ...]:
        return ("table", "json", "csv", *(self.others or ()))


@dataclass(frozen=True)
class Output:
    format: str
    path: str

    @classmethod
    def of(cls, choices: Sequence[str], format: str | None, as_json: bool, path: str) -> "Output":
        extension = formats.extension_of(path)
        chosen = asked_format(format, as_json) or (_EXTENSIONS.get(extension) if extension else choices[0])
        if chosen is None or chosen not in choices:
            known = ", ".join(extension for extension, format in _EXTENSIONS.items() if format in choices)
            raise UsageError(f"the extension {extension} names no format of this command; use --format, or {known}")
        return cls(chosen, path)

    @property
    def style(self) -> Style:
        on_terminal = self.path == "-" and sys.stdout.isatty()
        return Style(on_terminal, on_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb")

    def rendered(self, report: Shown, views: Views[Shown], style: Style, of_many: bool) -> Piece:
        if self.format == "json":
            return Piece("", json_line(report.as_dict()))
        if self.format == "table":
            row = views.row(report, style) if views.row and (of_many or getattr(report, "case", None)) else None
            return row or Piece("", "".join(f"{line}\n" for line in views.table(report, style)))
        if self.format == "csv":
            header, *rows = views.csv(report)
            if case := getattr(report, "case", None):
                header, rows = ("case", *header), [(case, *row) for row in rows]
            if of_many:
                header, rows = ("model", *header), [(report.model, *row) for row in rows]
            return Piece(formats.csv_text([header]), formats.csv_text(rows))
        if self.format not in (others := views.others or {}):
            raise UsageError(f"this kind of answer has no format {self.format}; use {', '.join(views.formats)}")
        return Piece("", others[self.format](report))


def with_guarantee(view: Callable[[Answered], Rows]) -> Callable[[Answered], Rows]:
    """Add the columns that end an answer's CSV table."""

    def rows(answer: Answered) -> Iterator[Sequence[object]]:
        how: Sequence[object] = "guarantee", "method", "seconds"
        for row in view(answer):
            yield (*row, *how)
            how = answer.guarantee, answer.method, answer.seconds

    return rows


def json_line(value: object) -> str:
    """Return strict JSON, in which a number that is not finite is null."""
    try:
        return json.dumps(value, allow_nan=False) + "\n"
    except ValueError:
        return json.dumps(_finite(value)) + "\n"


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
