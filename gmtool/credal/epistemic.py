"""Epistemic irrelevance: given its parents, a node's set is the same whatever its other non-descendants are.

Its distribution within that set may still change with them, so the bounds contain those of strong independence.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gmtool.credal.ledger import Ledger
from gmtool.credal.problem import Node, Problem, Unsuited, reached
from gmtool.credal.relaxation import Relaxation
from gmtool.stream.job import Job

MOST_WORLDS = 1 << 12
_LEAST_COEFFICIENT = 1e-7  # HiGHS takes what is much smaller for zero


def epistemic_tree(problem: Problem, ledger: Ledger, job: Job) -> Iterator[None]:
    """On a tree the relaxation is exact, in time linear in the nodes; ``relaxation.py`` gives the source."""
    if len(problem.scope) > 1 or any(len(node.parents) > 1 for node in problem.nodes.values()):
        raise Unsuited("it needs a tree, in which no node has two parents, and a question about one variable")
    relaxed = Relaxation(problem, job)
    for goal, function in enumerate(problem.goals):
        value = relaxed.bound(function)
        (ledger.bound if relaxed.has_rounded else ledger.settle)(goal, value)
        yield


def epistemic_program(problem: Problem, ledger: Ledger, job: Job) -> Iterator[None]:
    """Solve a linear program with an unknown for each joint state, so its size is exponential in the nodes.

    For each node and each state of its non-descendants, the joint's entries lie in the cone of that row's set.
    A posterior is a ratio, which is linear once the evidence is given weight one (Charnes and Cooper, 1962).
    Cozman (2000), "Credal networks", section 8.
    """
    everything = tuple(problem.nodes)
    if (worlds := problem.volume(everything)) > MOST_WORLDS or len(everything) > 32:
        raise Unsuited(f"the nodes that matter have over {MOST_WORLDS:,} joint states, which is the limit")
    from scipy import sparse
    from scipy.optimize import linprog

    weights = np.ones(worlds)
    for variable, node in problem.nodes.items():
        if node.weights is not None:
            weights *= problem.stretched(node.weights, (variable,), everything)
    coefficients = np.concatenate([weights, *(node.vertices.points for node in problem.nodes.values())], axis=None)
    if coefficients[coefficients > 0].min() < _LEAST_COEFFICIENT:
        raise Unsuited(f"a probability or a weight is below {_LEAST_COEFFICIENT:g}, too small for a linear program")
    sums, mixtures = zip(*(_cones(problem, node) for node in problem.nodes.values()), strict=True)
    total = sparse.csr_array((weights if problem.conditional else np.ones(worlds))[None])
    matrix = sparse.bmat([[total, None], [sparse.vstack(sums), -sparse.block_diag(mixtures)]])
    wanted = np.eye(1, matrix.shape[0])[0]
    options = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    for goal, function in enumerate(problem.goals):
        gains = np.zeros(matrix.shape[1])
        gains[:worlds] = weights * problem.stretched(function, problem.scope, everything)
        result = linprog(-gains, A_eq=matrix, b_eq=wanted, options=options)
        if not result.success:
            raise Unsuited(f"the linear program failed: {result.message}")
        ledger.settle(goal, -result.fun)
        yield


def _cones(problem: Problem, node: Node) -> tuple[Any, Any]:
    """Return S and M such that the node's constraints are S·joint = M·μ for some μ ≥ 0."""
    from scipy import sparse

    everything = tuple(problem.nodes)
    below = reached([node.variable], problem.children.__getitem__)
    context = tuple(variable for variable in everything if variable not in below)
    scope = (*context, node.variable)
    cells = problem.stretched(np.arange(problem.volume(scope)), scope, everything)
    sums = sparse.csr_array((np.ones(len(cells)), (cells, np.arange(len(cells)))))
    rows = problem.stretched(np.arange(len(node.sets)), node.parents, context)
    vertices = [sparse.coo_array(points.T) for points in node.vertices.rows()]
    return sums, sparse.block_diag([vertices[row] for row in rows])
