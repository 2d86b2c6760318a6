"""``gmtool.infer``."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Unpack

from gmtool import formats, limits
from gmtool.api.conditions import Conditions, Likelihoods, Settings, beside
from gmtool.api.inference_answer import Inference, Question, named_answer
from gmtool.api.loading import label_of, loaded_network, path_of
from gmtool.errors import ImpossibleEvidence, InputError, UsageError, blaming, quoted, suggestion
from gmtool.formats import PathLike
from gmtool.inference.methods import Solver, solver_for
from gmtool.inference.problem import Problem, Solution, Task
from gmtool.inference.simplify import Simplified, simplify
from gmtool.model.base import Model
from gmtool.model.factors import Scope
from gmtool.model.network import Network
from gmtool.model.variables import Variables
from gmtool.stream.answer import Guarantee
from gmtool.stream.budget import Budget, Limits
from gmtool.stream.driver import drive
from gmtool.stream.job import Job


def infer(
    model: Model | PathLike,
    task: str = "mar",
    *,
    evidence: Settings | None = None,
    query: Iterable[str] | None = None,
    likelihood: Likelihoods | None = None,
    do: Settings | None = None,
    evidence_file: PathLike | None = None,
    query_file: PathLike | None = None,
    joint: bool = False,
    best: int = 1,
    method: str = "auto",
    encoding: str = "utf-8",
    **budget: Unpack[Limits],
) -> Inference:
    """Answer a question about a network, or about the file that holds one.

    ``task`` is ``mar`` (the posterior of each variable of ``query``, or of all of them together if ``joint``),
    ``pr`` (the probability of the evidence), ``mpe`` (the ``best`` most probable assignments of every variable) or
    ``mmap`` (those of ``query``, with the rest summed over). ``evidence`` and ``do`` map variables to states, and
    ``likelihood`` maps variables to a weight for each state.
    """
    if task not in tuple(Task):
        raise UsageError(f"there is no task {quoted(task)}{suggestion(task, Task)}")
    chosen, spending = Task(task), Budget(**budget)
    names = [query] if isinstance(query, str) else list(map(str, query or ()))
    _check_options(chosen, bool(names), joint, best)
    solver = solver_for(method, chosen)

    def solve(job: Job) -> Iterator[tuple[Question, Simplified | None, Solution]]:
        network, path = loaded_network(model, encoding, job), path_of(model)
        conditions = Conditions.of(network, path, evidence, evidence_file, likelihood, do)
        file = beside(path, ".query") if chosen is Task.MMAP and not names and query_file is None else query_file
        asked = _query(network, chosen, names, file, joint)
        question = Question(label_of(model), chosen, conditions, asked, label_of(file), joint, best)
        for simplified, solution in _solutions(question, solver, job):
            yield question, simplified, solution

    with blaming(label_of(model)):
        return drive(solve, spending, lambda latest: named_answer(*latest, spending))


def _check_options(task: Task, has_query: bool, joint: bool, best: int) -> None:
    if joint and task is not Task.MAR:
        raise UsageError("--joint goes with the task mar")
    if best != 1 and task not in (Task.MPE, Task.MMAP):
        raise UsageError("--best goes with the tasks mpe and mmap")
    if not 1 <= best <= limits.EXPLANATIONS:
        raise UsageError(f"--best must lie between 1 and {limits.EXPLANATIONS:,}")
    if has_query and task is Task.PR:
        raise UsageError("the task pr takes no query; give the event as evidence")
    if has_query and task is Task.MPE:
        raise UsageError("the task mpe assigns every variable; for the best states of a few, use the task mmap")


def _query(network: Network, task: Task, names: list[str], file: PathLike | None, joint: bool) -> Scope:
    variables = network.variables
    if task is Task.PR:
        return ()
    asked = [variables.number(name) for name in names]
    if file is not None and task is not Task.MPE:  # competition scripts pass a query file whatever the task
        with blaming(formats.label_of(file)):
            asked += [variables.number(name) for name in formats.read_query(file)]
    if not asked and (joint or (task is Task.MMAP and file is None)):
        raise UsageError(f"{'--joint' if joint else 'the task mmap'} needs a query: name its variables with -q")
    if not asked and task is not Task.MMAP:
        return tuple(variables.numbers.values())
    query = tuple(dict.fromkeys(asked))
    if joint:
        check_joint_size(variables, query)
    return query


def check_joint_size(variables: Variables, query: Scope) -> None:
    entries = math.prod(len(variables[variable].states) for variable in query)
    if entries > limits.JOINT_ENTRIES or len(query) > limits.TABLE_AXES:
        most = f"{limits.JOINT_ENTRIES:,} entries and {limits.TABLE_AXES} variables"
        raise InputError(f"the joint distribution of these {len(query)} variables is over the limit of {most}")


def _solutions(question: Question, solver: Solver, job: Job) -> Iterator[tuple[Simplified | None, Solution]]:
    conditions = question.conditions
    problem = Problem(conditions.factors, question.task, question.query, question.joint, question.best)
    job.begin("simplifying")
    try:
        simplified = simplify(problem.factors, conditions.observed, needed=problem.in_query)
        for solution in solver(replace(problem, factors=simplified.factors), job):
            yield simplified, solution
    except ImpossibleEvidence:
        if question.task is Task.PR:
            yield None, Solution("exact", Guarantee.EXACT, -math.inf, -math.inf, -math.inf)
        elif conditions.observed or conditions.likelihoods:
            raise
        else:
            raise ImpossibleEvidence("every assignment has weight zero, so the model is no distribution") from None
