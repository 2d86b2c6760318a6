"""The options that commands share, each declared once."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import click

from gmtool.cli.completion import complete_names
from gmtool.errors import UsageError
from gmtool.stream.budget import parse_bytes

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Command], Command]


def together(*options: Decorator[Any]) -> Decorator[Any]:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def _none_if_empty(_: click.Context, __: click.Parameter, values: Sequence[str]) -> Sequence[str] | None:
    return values or None


def repeated(*names: str, metavar: str, help: str, type: Any = None) -> Decorator[Any]:
    completer = complete_names if metavar.startswith("VAR") else None
    return click.option(
        *names,
        type=type,
        multiple=True,
        callback=_none_if_empty,
        metavar=metavar,
        help=f"{help} Repeatable.",
        shell_complete=completer,
    )


def _size(_: click.Context, __: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else parse_bytes(text)
    except UsageError as error:
        raise click.BadParameter(error.cause) from None


FILE = click.Path(allow_dash=True, readable=False)  # the readers word their own errors
NEW_FILE = click.Path(allow_dash=True, readable=False)  # one that the command writes
encoding_option = click.option("--encoding", default="utf-8", metavar="NAME", help="Of a text model. [default: utf-8]")
BATCH = "gmtool.batch"  # the key of the batch options in the context's ``meta``


class Batch(NamedTuple):
    jobs: int = 1
    cluster: str | None = None


def batch() -> Batch:
    """Return the current command's batch options. They are the runner's, so its function is not passed them."""
    return Batch(**click.get_current_context().meta.get(BATCH, {}))


def _keep_for_the_runner(context: click.Context, parameter: click.Parameter, value: object) -> None:
    kept = context.meta.setdefault(BATCH, {})
    if value is not None:
        kept[parameter.name] = value
    if len(kept) > 1:
        raise UsageError("--jobs and --cluster do not go together, since a cluster runs a job on each of its threads")


def _batch_option(*names: str, **settings: Any) -> Decorator[Any]:
    return click.option(*names, expose_value=False, callback=_keep_for_the_runner, **settings)


def require_one_model(models: Sequence[str], option: str) -> None:
    """Refuse an option that names one file, where several models would each write or need it."""
    if len(models) > 1 or os.path.isdir(models[0]):
        raise UsageError(f"{option} goes with one model")


def _kinds(parameter: click.Parameter) -> Sequence[object]:
    return getattr(parameter.type, "types", [parameter.type])


def takes_files(parameter: click.Parameter) -> bool:
    return parameter.metavar == "FILE" or any(isinstance(kind, click.Path) for kind in _kinds(parameter))


def files_among(command: click.Command, values: Mapping[str, Any], *, written: bool = False) -> list[str]:
    """Return the paths that these values of a command's parameters name for reading, or else for writing."""
    paths: list[str] = []
    for parameter in command.params:
        value = values.get(str(parameter.name))
        if value and takes_files(parameter) and (NEW_FILE in _kinds(parameter)) == written:
            paths += value[len(_kinds(parameter)) - 1 :] if isinstance(value, tuple) else [value]
    return paths


def reads_a_stream() -> bool:
    context = click.get_current_context()
    return "-" in files_among(context.command, context.params)


batch_options = together(
    _batch_option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Worker processes. [default: 1]"),
    _batch_option("--cluster", metavar="ADDRESS", help="Work on the Dask cluster whose scheduler is at this address."),
)
models_argument = together(click.argument("models", nargs=-1, required=True, type=FILE), encoding_option, batch_options)

observation_options = together(
    repeated("-e", "--evidence", metavar="VAR=STATE", help="An observation."),
    click.option("--evidence-file", type=FILE, help="Observations, as a UAI .evid file or a JSON object."),
)
evidence_options = together(
    observation_options,
    repeated("--likelihood", metavar="VAR=W1,W2,...", help="Soft evidence: a weight for each state."),
    repeated("--do", metavar="VAR=STATE", help="An intervention, which cuts the variable off from its parents."),
)

constraint_options = together(
    repeated("--constraint", metavar="FORMULA", help="Must hold, such as 'A=yes or not B=no'."),
    click.option("--constraint-file", type=FILE, help="DIMACS CNF that must hold; its variable k is the model's k-th."),
)
table_size_options = together(
    click.option("--ibound", type=int, metavar="I", help="An approximation's tables may have 2^I entries."),
    click.option("--cutset", type=int, metavar="W", help="Sample a cutset, and sum the rest in tables of 2^W entries."),
)

budget_options = together(
    click.option("--time-limit", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="Wall time a model."),
    click.option("--memory-limit", callback=_size, metavar="SIZE", help="Such as 4G. [default: 80% of the machine's]"),
    click.option("--threads", type=click.IntRange(1), metavar="N", help="[default: every core]"),
    click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="For all that is random. [default: 0]"),
)


def format_options(formats: Sequence[str], help: str = "") -> Decorator[Any]:
    choice = click.Choice(formats, case_sensitive=False)
    return together(
        click.option("--format", type=choice, help=f"{help} [default: {formats[0]}]".strip()),
        click.option("--json", "as_json", is_flag=True, help="Short for --format json."),
    )


def output_options(*formats: str) -> Decorator[Any]:
    """Add ``--format``, ``--json`` and ``-o``, which arrive as ``format``, ``as_json`` and ``output``."""
    return together(
        format_options(formats),
        click.option("-o", "--output", type=NEW_FILE, default="-", help="Write here, in the format of the extension."),
    )
