"""Sending a command's models to workers. What travels is the command's name and its parameters, never code."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

import click

from gmtool import formats
from gmtool.batch.executors import executor_for
from gmtool.batch.parcel import Mirror, Parcel, companions
from gmtool.batch.worker import heartbeat
from gmtool.cli import collect_seldom, options, progress, started
from gmtool.cli.group import INTERRUPTED, group
from gmtool.cli.output import Piece, Style
from gmtool.cli.runner import IN_WORKER, Errand, Outcome
from gmtool.errors import GmtoolError, GmtoolWarning, warn
from gmtool.stream.budget import Budget
from gmtool.stream.executor import Executor

_GRACE_SHARE, _GRACE_SECONDS = 0.1, 3.0  # past the time limit, before a worker counts as hung


class _Call(NamedTuple):
    command: str
    parameters: dict[str, Any]
    style: Style
    of_many: bool
    shows_progress: bool


class _Reply(NamedTuple):
    outcomes: list[Outcome]
    warnings: list[str]
    files: dict[str, bytes]


def executor_of_command(most_jobs: int | None = None) -> Executor:
    parameters, batch = click.get_current_context().params, options.batch()
    budget = Budget(memory_limit=parameters.get("memory_limit"), threads=parameters.get("threads"))
    return executor_for(min(batch.jobs, most_jobs or batch.jobs), batch.cluster, budget)


def dispatched(calls: Sequence[tuple[str, dict[str, str]]], style: Style, of_many: bool) -> Iterator[Outcome]:
    """Yield the outcomes in the models' order. Each call is a model, and the parameters that differ for it."""
    context = click.get_current_context()
    limit = context.params.get("time_limit")
    started()  # each model's time runs from when a worker takes it up
    finished: dict[int, Future[_Reply]] = {}
    turn = 0
    with executor_of_command(len(calls)) as executor:
        tasks = (_task(context, executor, model, own, style, of_many) for model, own in calls)
        seconds = limit * (1 + _GRACE_SHARE) + _GRACE_SECONDS if limit and limit < 1e6 else None
        try:
            for index, future in executor.completed(enumerate(tasks), seconds):
                finished[index] = future
                while turn in finished:
                    turn += 1
                    yield from _received(calls[turn - 1][0], finished.pop(turn - 1))
        except KeyboardInterrupt:
            for index in sorted(finished):
                yield from _received(calls[index][0], finished[index])
            if left := len(calls) - turn - len(finished):
                warn(f"interrupted, with {left:,} of the {len(calls):,} models not run")
            yield Outcome("", status=INTERRUPTED)


def _task(
    context: click.Context, executor: Executor, model: str, own: dict[str, str], style: Style, of_many: bool
) -> Callable[[], _Reply]:
    argument = next(parameter for parameter in context.command.params if isinstance(parameter, click.Argument))
    parameters = context.params | own | {str(argument.name): (model,) if argument.nargs == -1 else model}
    is_alone = executor.shares_files and executor.slots == 1
    if "threads" in parameters and not is_alone:
        parameters |= {"threads": executor.threads, "memory_limit": executor.memory}
    call = _Call(str(context.command.name), parameters, style, of_many, is_alone)
    if executor.shares_files:
        return partial(_run, call)
    inputs, outputs = (options.files_among(context.command, parameters, written=flag) for flag in (False, True))
    try:
        return partial(_run_abroad, call, Parcel.of([*inputs, *companions(model)], set(outputs) - {"-"}))
    except GmtoolError as error:
        return partial(_Reply, [Outcome.of_failure(model, error)], [], {})


def _received(model: str, future: Future[_Reply]) -> Iterator[Outcome]:
    try:
        reply = future.result()
        for message in reply.warnings:
            warn(message if model in message else f"{model}: {message}")
        for path, data in reply.files.items():
            with formats.whole_file(path) as stream:
                # The worker has already packed a .gz file, and whole_file would do so again.
                stream.write(_unpacked(data) if path.lower().endswith(".gz") else data)
    except GmtoolError as error:
        error.file = error.file or model
        yield Outcome.of_failure(model, error)
    else:
        yield from reply.outcomes


def _unpacked(data: bytes) -> bytes:
    import gzip

    return gzip.decompress(data)


def _run(call: _Call) -> _Reply:
    """In a worker: call the command, whose runner finds the errand and answers through it."""
    outcomes: list[Outcome] = []

    def deliver(outcome: Outcome) -> None:
        if outcomes:
            heartbeat()  # each case of a file has a time limit of its own
        outcomes.append(outcome)

    started()  # a forked worker has inherited the start of its parent
    collect_seldom()
    progress.is_wanted = call.shows_progress
    with click.Context(group) as context, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", GmtoolWarning)
        command = group.get_command(context, call.command)
        assert command and command.callback
        context.meta[IN_WORKER] = Errand(call.style, call.of_many, deliver)
        command.callback(**call.parameters)
    return _Reply(outcomes, [str(warning.message) for warning in caught], {})


def _run_abroad(call: _Call, parcel: Parcel) -> _Reply:
    with parcel.unpacked() as mirror:
        command = group.get_command(click.Context(group), call.command)
        assert command
        paths = {parameter.name for parameter in command.params if options.takes_files(parameter)}
        moved = {name: _moved(value, mirror) for name, value in call.parameters.items() if name in paths}
        try:
            reply = _run(call._replace(parameters=call.parameters | moved))
        except GmtoolError as error:
            raise mirror.restored_error(error) from None
        outcomes = [
            outcome._replace(
                model=mirror.restored(outcome.model),
                piece=outcome.piece and Piece(*map(mirror.restored, outcome.piece)),
                error=outcome.error and mirror.restored(outcome.error),
            )
            for outcome in reply.outcomes
        ]
        return _Reply(outcomes, list(map(mirror.restored, reply.warnings)), mirror.written())


def _moved(value: Any, mirror: Mirror) -> Any:
    if isinstance(value, tuple):
        return tuple(_moved(item, mirror) for item in value)
    return mirror.path(value) if isinstance(value, str) else value
