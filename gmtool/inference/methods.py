"""The table of inference methods. It feeds dispatch, ``--help`` and the tests; a new method is a module and a row."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import NamedTuple

from gmtool.errors import UsageError, quoted, suggestion
from gmtool.inference.problem import Problem, Solution, Task
from gmtool.stream.job import Job

Solver = Callable[[Problem, Job], Iterator[Solution]]


class Method(NamedTuple):
    solver: str  # as module:function, imported only when it is run
    tasks: tuple[Task, ...]
    summary: str


METHODS = {
    "auto": Method("auto:auto", tuple(Task), "exact, if that is predicted to fit the limits"),
    "exact": Method(
        "exact:exact", tuple(Task), "variable elimination and its reverse pass, the junction tree algorithm"
    ),
}


def solver_for(name: str, task: Task) -> Solver:
    if name not in METHODS:
        raise UsageError(f"there is no method {quoted(name)}{suggestion(name, METHODS)}")
    if task not in METHODS[name].tasks:
        able = ", ".join(other for other, method in METHODS.items() if task in method.tasks)
        raise UsageError(f"the method {name} cannot do the task {task}; these can: {able}")
    module, function = METHODS[name].solver.split(":")
    solver: Solver = getattr(import_module(f"gmtool.inference.{module}"), function)
    return solver
