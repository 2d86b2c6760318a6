"""Running a command on each of its models, and writing the results as they come."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import click

from gmtool import formats
from gmtool.cli import options
from gmtool.cli.group import INTERRUPTED
from gmtool.cli.messages import complain
from gmtool.cli.output import Output, Piece, Shown, Style, Views, json_line
from gmtool.errors import GmtoolError, InputError, UsageError
from gmtool.stream.driver import Interrupted

IN_WORKER = "gmtool.worker"  # the key of an ``Errand`` in the context's ``meta``
_NAME = "{name}"

# One report, or for a file of many cases, each case's report or failure.
Answers = Callable[[str], Shown | Iterator[Shown | GmtoolError]]


class Outcome(NamedTuple):
    """A report as text, or a failure, or after Ctrl-C both."""

    model: str
    piece: Piece | None = None
    error: str | None = None
    status: int = 0
    case: int | None = None

    @classmethod
    def of_failure(cls, model: str, error: GmtoolError, piece: Piece | None = None) -> "Outcome":
        return cls(formats.label_of(model), piece, str(error), error.exit_status, getattr(error, "case", None))


class Errand(NamedTuple):
    """In a worker, a command runs on one model, and hands its outcomes over instead of writing them."""

    style: Style
    of_many: bool
    deliver: Callable[[Outcome], None]


class _Interruption(GmtoolError):
    exit_status = INTERRUPTED


class _NothingToWrite(Exception):
    """Abandons the output file, so that a failed run leaves the old one as it was."""


def for_each_model(
    paths: Sequence[str],
    answer: Answers[Shown],
    views: Views[Shown] | Callable[[Shown], Views[Any]],
    output: Output,
    *,
    stay_here: bool = False,
) -> int:
    """Show ``answer`` of each file, and of each model under each directory. A model that fails does so alone.

    ``views`` may depend on the report.
    If the command has the batch options, a worker calls it anew for each model, with that as its first argument.
    """
    errand: Errand | None = _meta().get(IN_WORKER)
    models = list(paths[:1] if errand else _models(paths))
    style, of_many = (errand.style, errand.of_many) if errand else (output.style, models != list(paths[:1]))

    def rendered(report: Shown) -> Piece:
        return output.rendered(report, views if isinstance(views, Views) else views(report), style, of_many)

    def here(model: str) -> Iterator[Outcome]:
        return _outcomes(model, answer, rendered)

    if errand:
        for outcome in here(models[0]):
            errand.deliver(outcome)
        return 0
    protect_inputs(models)
    with closing(_all_outcomes([(model, {}) for model in models], here, style, of_many, stay_here)) as outcomes:
        return _write(outcomes, output)


def for_each_file(paths: Sequence[str], target: str, extension: str | None, write: Callable[[str, str], object]) -> int:
    """Call ``write(model, file)`` for each model. For many, the target is a directory or a name with ``{name}`` in it.

    The command's parameter for the target must be called ``output``.
    """
    if IN_WORKER in _meta():
        write(paths[0], target)
        return 0
    files = _targets(paths, target, extension)

    def here(model: str) -> Iterator[Outcome]:
        return _outcomes(model, lambda _: write(model, files[model]), lambda _: Piece("", ""))

    if files == {paths[0]: target} and not options.batch().cluster:
        write(paths[0], target)
        return 0
    calls = [(model, {"output": file}) for model, file in files.items()]
    with closing(_all_outcomes(calls, here, Style(), True, stay_here=target == "-")) as outcomes:
        return _write(outcomes, Output("csv", "-"))


def _meta() -> dict[str, Any]:
    return context.meta if (context := click.get_current_context(silent=True)) else {}


def _all_outcomes(
    calls: Sequence[tuple[str, dict[str, str]]],
    here: Callable[[str], Iterator[Outcome]],
    style: Style,
    of_many: bool,
    stay_here: bool,
) -> Generator[Outcome, None, None]:
    is_batch = options.BATCH in _meta() and (len(calls) > 1 or options.batch().cluster)
    if is_batch and not stay_here and not options.reads_a_stream():
        from gmtool.cli.dispatch import dispatched

        yield from dispatched(calls, style, of_many)
        return
    if is_batch and not stay_here and options.batch() != options.Batch():
        raise UsageError("--jobs and --cluster need files, since workers cannot share standard input")
    for model, _ in calls:
        for outcome in here(model):
            yield outcome
            if outcome.status == INTERRUPTED:
                return


def _outcomes(model: str, answer: Callable[[str], Any], rendered: Callable[[Any], Piece]) -> Iterator[Outcome]:
    label = formats.label_of(model)
    try:
        found = answer(model)
        for one in found if isinstance(found, Iterator) else [found]:
            yield Outcome.of_failure(model, one) if isinstance(one, GmtoolError) else Outcome(label, rendered(one))
    except GmtoolError as error:
        yield Outcome.of_failure(model, error)
    except KeyboardInterrupt as interruption:
        report = interruption.answer if isinstance(interruption, Interrupted) else None
        cause = "interrupted; this is the best answer so far" if report else "interrupted before there was an answer"
        yield Outcome.of_failure(model, _Interruption(cause, file=label), rendered(report) if report else None)


def _write(outcomes: Iterable[Outcome], output: Output) -> int:
    status, head = 0, None
    with suppress(_NothingToWrite), formats.whole_file(output.path) as stream:
        for outcome in outcomes:
            text, status = "", outcome.status if outcome.status == INTERRUPTED else status or outcome.status
            if piece := outcome.piece:
                is_apart = head is not None and (piece.head != head or (output.format == "table" and not head))
                text, head = "\n" * is_apart + piece.head * (piece.head != head) + piece.body, piece.head
            if outcome.error:
                complain(outcome.error)
                if output.format == "json" and not piece:
                    case = {"case": outcome.case} if outcome.case else {}
                    text = json_line({"model": outcome.model, **case, "error": outcome.error})
            write_whole(stream, text, may_take_back=output.path == "-")
        if head is None:
            raise _NothingToWrite
    return status


def write_whole(stream: BinaryIO, text: str, may_take_back: bool = True) -> None:
    """Write and flush. If the stream is a file on a disk that fills, take back the part that fitted."""
    size = None
    with suppress(OSError):
        size = os.fstat(stream.fileno()).st_size if may_take_back else None
    try:
        rest = memoryview(text.encode(errors="backslashreplace"))
        while rest:  # an unbuffered stream may take only a part
            rest = rest[stream.write(rest) :]
        stream.flush()
    except OSError:
        if size is not None:
            with suppress(OSError):
                os.ftruncate(stream.fileno(), size)
        raise


def _models(paths: Sequence[str]) -> list[str]:
    return [model for path in paths for model in _models_at(path)]


def _models_at(path: str) -> list[str]:
    found = list(map(str, formats.models_under(Path(path)))) if path != "-" and os.path.isdir(path) else [path]
    if not found:
        raise InputError("there is no model in this directory", file=path)
    return found


def _targets(paths: Sequence[str], target: str, extension: str | None) -> dict[str, str]:
    """Return each model's file. ``{name}`` is its path below the directory that was named, without the extension."""
    if _NAME not in target and (target.endswith("/") or os.path.isdir(target)):
        if extension is None:
            raise UsageError(f"to write into a directory, give --format, or a name such as '{Path(target, _NAME)}.bif'")
        target = f"{Path(target, _NAME)}.{extension}"
    if _NAME not in target:
        if len(paths) > 1 or os.path.isdir(paths[0]):
            raise UsageError(f"for many models, the output must be a directory/ or a name with {_NAME} in it")
        protect_inputs(paths)
        return {paths[0]: target}
    sources: dict[str, str] = {}
    for path in paths:
        for model in _models_at(path):
            below = Path(model).name if model == path else str(Path(model).relative_to(path))
            file = target.replace(_NAME, str(Path(below.removesuffix(".gz")).with_suffix("")))
            if sources.setdefault(file, model) != model:
                raise UsageError(f"{sources[file]} and {model} would both be written to {file}")
    inputs = {Path(model).resolve(): model for model in sources.values()}
    for file in sources:
        if replaced := inputs.get(Path(file).resolve()):
            raise UsageError("the output would replace this input", file=replaced)
    for folder in {Path(file).parent for file in sources}:
        folder.mkdir(parents=True, exist_ok=True)
    return {model: file for file, model in sources.items()}


def protect_inputs(models: Iterable[str] = ()) -> None:
    """Refuse to write over a file that the current command reads, or to write one file twice."""
    context = click.get_current_context()
    inputs = [*models, *options.files_among(context.command, context.params)]
    outputs = [path for path in options.files_among(context.command, context.params, written=True) if path != "-"]
    for output in outputs:
        refuse_to_overwrite(output, inputs)
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise UsageError("two of the outputs are the same file")


def refuse_to_overwrite(output: str, inputs: Iterable[str]) -> None:
    if output != "-" and Path(output).is_file():
        for path in inputs:
            if os.path.exists(path) and Path(path).samefile(output):
                raise UsageError("the output would replace this input", file=path)
