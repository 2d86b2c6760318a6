"""``gmtool.infer``."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from gmtool import limits
from gmtool.api.asked import Asked, Intervals
from gmtool.api.conditions import Conditions, Constraints, Likelihoods, ManyCases, Settings, beside, query_of
from gmtool.api.inference_answer import Question, named_answer
from gmtool.api.loading import any_model, label_of, loaded_network, path_of
from gmtool.api.names import each_of
from gmtool.errors import ImpossibleEvidence, InputError, UsageError, blaming, require_one_of
from gmtool.formats import PathLike
from gmtool.inference.methods import Method, method_for
from gmtool.inference.problem import Problem, Solution, Task, Tuning, TuningOptions
from gmtool.inference.simplify import Simplified, simplify
from gmtool.model.base import Model
from gmtool.model.factors import Factor, Scope
from gmtool.model.network import Kind, Network
from gmtool.model.variables import Variables
from gmtool.stream.answer import Answer, Guarantee
from gmtool.stream.budget import Budget, Limits, Progress
from gmtool.stream.driver import drive
from gmtool.stream.job import Job

if TYPE_CHECKING:
    from gmtool.api.cases import Turn

# The module api/infer_NAME.py answers for these kinds, through its ``answers(model, asked, job)``.
_CALCULI = {"hybrid-network": "hybrid", "qualitative-network": "signs", "ranking-network": "ranks"}


class Options(Limits, TuningOptions):
    """The limits of a run, and the approximate methods' settings."""


def infer(
    model: Model | PathLike,
    task: str = "mar",
    *,
    evidence: Settings | None = None,
    query: Iterable[str] | None = None,
    likelihood: Likelihoods | None = None,
    do: Settings | None = None,
    constraint: Constraints | None = None,
    formula: str | None = None,
    evidence_file: PathLike | None = None,
    constraint_file: PathLike | None = None,
    query_file: PathLike | None = None,
    joint: bool = False,
    best: int = 1,
    method: str = "auto",
    quantile: Sequence[float] | None = None,
    interval: Intervals | None = None,
    signs: bool = False,
    epsilon: float | None = None,
    encoding: str = "utf-8",
    on_answer: Callable[[Any], None] | None = None,
    _turn: "Turn | None" = None,
    **options: Unpack[Options],
) -> Any:
    """Answer a question about a network, or about the file that holds one.

    ``task`` is ``mar`` (the posterior of each variable of ``query``, or of all of them together if ``joint``),
    ``pr`` (the probability of the evidence), ``mpe`` (the ``best`` most probable assignments of every variable) or
    ``mmap`` (those of ``query``, with the rest summed over). ``evidence`` and ``do`` map variables to states, and
    ``likelihood`` maps variables to a weight for each state. Each ``constraint`` must hold, and a ``formula`` gets its
    posterior ``probability``. ``on_answer`` is shown the improving answers of a long run.

    The answer is an ``Inference``, except where the question is in another calculus: real-valued variables, with their
    ``quantile`` and ``interval``; the ``signs`` of influences; or ranks, which are powers of ``epsilon``.
    """
    require_one_of(tuple(Task), task, "task")
    settings: dict[str, Any] = dict(options)
    asked = Asked(
        task=Task(task),
        evidence=evidence,
        query=each_of(query),
        likelihood=likelihood,
        do=do,
        constraint=constraint,
        formula=formula,
        evidence_file=evidence_file,
        constraint_file=constraint_file,
        query_file=query_file,
        joint=joint,
        best=best,
        method=method,
        quantile=None if quantile is None else list(quantile),
        interval=interval,
        signs=signs,
        epsilon=epsilon,
        tuning=Tuning(**{key: settings.pop(key) for key in TuningOptions.__optional_keys__ & settings.keys()}),
        label=label_of(model),
    )
    spending = Budget(**settings)

    def solve(job: Job) -> Iterator[Callable[[], Answer]]:
        """Naming an answer takes time, so it is put off until the answer is wanted."""
        found = _turn.series.network if _turn else any_model(model, encoding)
        if calculus := "signs" if signs else "ranks" if epsilon is not None else _CALCULI.get(found.kind):
            for answer in import_module(f"gmtool.api.infer_{calculus}").answers(found, asked, job):
                yield partial(_timed, answer, spending)
            return
        network = loaded_network(found, encoding, job)
        asked.refuse(found, "quantile", "interval")
        solver, question = method_for(method, asked.task, joint), _question(network, path_of(model), asked, _turn)
        for simplified, solution in _solutions(question, solver, asked.tuning, job, _turn):
            yield partial(named_answer, question, simplified, solution, spending)

    with blaming(asked.label):
        return drive(solve, spending, lambda latest: latest(), on_answer)


def infer_cases(
    model: Model | PathLike,
    task: str = "mar",
    *,
    watch: Callable[[], AbstractContextManager[Callable[[Progress], None] | None]] = nullcontext,
    **asked: Any,
) -> Iterator[Any]:
    """Yield the answer of ``infer`` for each case of the evidence file, or the error of a case that has none.

    The model is read once and, for exact sums, planned once. Each case has the whole time limit, and ``watch`` gives
    each its ``on_progress``.
    """

    def ask(turn: "Turn | None") -> Any:
        with watch() as on_progress:
            settings: dict[str, Any] = {"on_progress": on_progress} | asked
            return infer(model, task, **settings, _turn=turn)

    try:
        yield ask(None)
    except ManyCases as many:
        from gmtool.api.cases import Series

        asked.pop("started", None)
        yield from Series(many.network, many.cases).answers(ask)


def _timed(answer: Answer, budget: Budget) -> Answer:
    return replace(answer, seconds=budget.elapsed())


def _question(network: Network, path: PathLike | None, asked: Asked, turn: "Turn | None") -> Question:
    task, names, formula, file = asked.task, asked.query, asked.formula, asked.query_file
    observed = turn.case if turn else asked.evidence_file
    conditions = Conditions.of(
        network, path, asked.evidence, observed, asked.likelihood, asked.do, asked.constraint, asked.constraint_file
    )
    if task is Task.MMAP and not names and file is None:
        file = beside(path, ".query")
    query = _query(network, task, names, file, asked.joint) if names or file or not formula else ()
    event = (formula, conditions.gate_for(formula)) if formula else None
    case = turn.number if turn else None
    return Question(asked.label, task, conditions, query, label_of(file), asked.joint, asked.best, event, case)


def _query(network: Network, task: Task, names: list[str], file: PathLike | None, joint: bool) -> Scope:
    variables = network.variables
    if task is Task.PR:
        return ()
    asked = query_of(variables, names, None if task is Task.MPE else file)  # competition scripts always pass a file
    if not asked and (joint or (task is Task.MMAP and file is None)):
        raise UsageError(f"{'--joint' if joint else 'the task mmap'} needs a query: name its variables with -q")
    if not asked and task is not Task.MMAP:
        return tuple(variables.numbers.values())
    query = tuple(asked)
    if joint:
        check_joint_size(variables, query)
    return query


def check_joint_size(variables: Variables, query: Scope) -> None:
    entries = math.prod(len(variables[variable].states) for variable in query)
    if entries > limits.JOINT_ENTRIES or len(query) > limits.TABLE_AXES:
        most = f"{limits.JOINT_ENTRIES:,} entries and {limits.TABLE_AXES} variables"
        raise InputError(f"the joint distribution of these {len(query)} variables is over the limit of {most}")


def _solutions(
    question: Question, method: Method, tuning: Tuning, job: Job, turn: "Turn | None"
) -> Iterator[tuple[Simplified | None, Solution]]:
    conditions, query = question.conditions, question.query
    if question.formula:
        query += (question.formula[1],)
    if question.task is Task.MPE:  # the rest of an assignment fixes the constraints' gates, so they need no summing
        query += tuple(range(len(conditions.network.variables), len(conditions.circuit.sizes)))
    problem = Problem(conditions.factors, question.task, query, question.joint, question.best, tuning)
    job.begin("simplifying")
    try:
        if turn and not method.is_anytime and (shared := turn.series.solution(problem, conditions.observed, job)):
            yield shared
            return
        simplified = simplify(problem.factors, conditions.observed, needed=problem.in_query)
        tables = partial(_conditionals, conditions, simplified) if conditions.network.kind is Kind.BAYESIAN else None
        for solution in method.solutions(replace(problem, factors=simplified.factors, conditionals=tables), job):
            yield simplified, solution
    except ImpossibleEvidence:
        if question.task is Task.PR:
            yield None, Solution("exact", Guarantee.EXACT, -math.inf, -math.inf, -math.inf)
        elif conditions.are_any:
            raise
        else:
            raise ImpossibleEvidence("every assignment has weight zero, so the model is no distribution") from None


def _conditionals(conditions: Conditions, simplified: Simplified) -> list[Factor]:
    """Return the table of each variable and gate that is still free, over the states that are left, parents first."""
    network, sizes = conditions.network, simplified.factors.sizes
    gates = {scope[-1]: Factor(scope, t) for scope, t in reversed(conditions.circuit.factors) if scope}
    own = [
        *map(network.factors.__getitem__, network.order),
        *map(gates.__getitem__, range(len(network.order), len(sizes))),
    ]
    return [
        Factor(tuple(v for v in scope if sizes[v] > 1), table[np.ix_(*map(simplified.states_left, scope))].squeeze())
        for scope, table in own
        if sizes[scope[-1]] > 1
    ]
