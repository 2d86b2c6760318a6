"""The value of perfect information (Howard, 1966, "Information value theory")."""

from collections.abc import Callable
from dataclasses import replace

from gmtool.decision.diagrams.induction import Strategy
from gmtool.decision.diagrams.problem import Problem
from gmtool.decision.diagrams.relevance import Arcs
from gmtool.model.graph import reachable

Solver = Callable[[Problem], Strategy]


def observable(problem: Problem, decision: int, has_memory: bool) -> list[int]:
    """Return the chance variables that could be known when the decision is made."""
    barred = reachable(_from_on(problem, decision, has_memory), Arcs(problem, problem.sees).children)
    return [variable for variable in problem.tables if variable not in barred]


def information_value(
    problem: Problem, base: Strategy, variable: int, decision: int, solve: Solver
) -> tuple[float, bool]:
    """Return the most that is worth paying to see a variable before a decision, and whether that is proved.

    It is the difference of two values, which holds for exponential utility too, since a price shifts every outcome.
    """
    if variable in problem.observed or variable in problem.sees[decision]:
        return 0.0, True
    sees = {**problem.sees, decision: (*problem.sees[decision], variable)}
    arcs = Arcs(problem, sees)
    earlier = reachable([decision], arcs.parents)  # without memory, the new arc may change the decisions' order
    turn = (turns := list(sees)).index(decision)
    moved = [later for later in turns[turn + 1 :] if later in earlier]
    order = dict.fromkeys([*turns[:turn], *moved, *turns[turn:]])
    informed = solve(replace(problem, sees={d: sees[d] for d in order}))
    gain = informed.value - base.value
    return (gain if gain > 1e-12 * abs(base.value) else 0.0), informed.upper == informed.value


def _from_on(problem: Problem, decision: int, has_memory: bool) -> list[int]:
    turns = list(problem.sees)
    return turns[turns.index(decision) :] if has_memory else [decision]
