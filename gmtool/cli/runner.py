"""Running a command on each of its models, and writing the results as they come."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from gmtool import formats
from gmtool.cli.group import INTERRUPTED
from gmtool.cli.messages import complain
from gmtool.cli.output import Output, Shown, Views, json_line
from gmtool.errors import GmtoolError, InputError, UsageError
from gmtool.stream.driver import Interrupted


class _NothingToWrite(Exception):
    """Abandons the output file, so that a failed run leaves the old one as it was."""


def for_each_model(paths: Sequence[str], answer: Callable[[str], Shown], views: Views[Shown], output: Output) -> int:
    """Show ``answer`` of each file, and of each model under each directory. A model that fails does so alone."""
    models = _models(paths)
    refuse_to_overwrite(output.path, models)
    of_many, status, answered = models != list(paths[:1]), 0, 0
    with suppress(_NothingToWrite), formats.whole_file(output.path) as stream:
        for model in models:
            report, failure = _attempt(answer, model)
            text = ""
            if report is not None:
                text = output.rendered(report, views, is_first=not answered, of_many=of_many)
                answered += 1
            if failure:
                complain(str(failure))
                status = failure.exit_status if failure.exit_status == INTERRUPTED else status or failure.exit_status
                if output.format == "json" and report is None:
                    text = json_line({"model": formats.label_of(model), "error": str(failure)})
            stream.write(text.encode(errors="backslashreplace"))
            stream.flush()
            if status == INTERRUPTED:
                break
        if not answered:
            raise _NothingToWrite
    return status


class _Interruption(GmtoolError):
    exit_status = INTERRUPTED


def _attempt(answer: Callable[[str], Shown], model: str) -> tuple[Shown | None, GmtoolError | None]:
    try:
        return answer(model), None
    except GmtoolError as error:
        return None, error
    except KeyboardInterrupt as interruption:
        report = interruption.answer if isinstance(interruption, Interrupted) else None
        cause = "interrupted; this is the best answer so far" if report else "interrupted before there was an answer"
        return report, _Interruption(cause, file=formats.label_of(model))


def _models(paths: Sequence[str]) -> list[str]:
    models = []
    for path in paths:
        found = list(map(str, formats.models_under(Path(path)))) if path != "-" and os.path.isdir(path) else [path]
        if not found:
            raise InputError("there is no model in this directory", file=path)
        models += found
    return models


def refuse_to_overwrite(output: str, inputs: Iterable[str]) -> None:
    if output != "-" and Path(output).is_file():
        for path in inputs:
            if os.path.exists(path) and Path(path).samefile(output):
                raise UsageError("the output would replace this input", file=path)
