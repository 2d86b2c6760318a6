"""Exact sums: the partition function, every variable's marginal, and tables over chosen variables."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from gmtool.arrays import Flags, Floats, Ints, normalised_rows, owners
from gmtool.errors import ImpossibleEvidence
from gmtool.inference.contraction.algebras import SumProduct
from gmtool.inference.contraction.table import Table, linear_tables
from gmtool.inference.elimination import collect, distribute, eliminate
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.plan import Plan, Step
from gmtool.inference.planning.planner import Passes, Schedule, schedule
from gmtool.inference.slices import Share, combinations, operations, slices
from gmtool.model.factors import Factors, Scope
from gmtool.stream.job import Job


def planned(factors: Factors, job: Job, passes: Passes, patience: float) -> Schedule:
    """Plan to sum over every variable: in this process, or in slices that suit the job's executor."""
    if job.budget.executor:
        from gmtool.inference.sharing import schedule_to_share

        return schedule_to_share(Hypergraph.of(factors), job, passes, patience)
    return schedule(Hypergraph.of(factors), job, passes, patience=patience)


def log_partition(factors: Factors, job: Job, patience: float = math.inf) -> float:
    """Return log Z = log Σₓ Πᵢ fᵢ(x)."""
    ((_, roots),) = summed_out(factors, planned(factors, job, Passes.FORWARD, patience), job)
    return math.fsum(root.log_value() for root in roots)


def summed_out(factors: Factors, plans: Schedule, job: Job) -> Iterator[tuple[dict[int, int], list[Table]]]:
    """Yield each plan's root, once for each combination of the schedule's conditioned variables."""
    tables, algebra = linear_tables(factors), SumProduct(plans.sizes, job)
    job.begin("summing", operations(plans, factors.sizes))

    def root(plan: Plan, fixed: dict[int, int]) -> Table:
        if plan.sliced and job.budget.executor:
            from gmtool.inference.sharing import shared_out

            work = partial(_root_of_share, plan, factors, plans.sizes, fixed)
            return _total(shared_out(work, plan, factors.sizes, job), plans.sizes)
        return _root(plan, tables, factors.sizes, fixed, algebra)

    for fixed in combinations(plans.conditioned, factors.sizes):
        yield fixed, [root(plan, fixed) for plan in plans.plans]


def _root(
    plan: Plan, tables: list[Table], sizes: Ints, fixed: dict[int, int], algebra: SumProduct, share: Share = (0, 1)
) -> Table:
    parts = (eliminate(plan, leaves, algebra) for _, leaves in slices(plan, tables, sizes, fixed, share))
    return _total(parts, algebra.sizes)


def _root_of_share(plan: Plan, factors: Factors, sizes: Ints, fixed: dict[int, int], share: Share, job: Job) -> Table:
    return _root(plan, linear_tables(factors), factors.sizes, fixed, SumProduct(sizes, job), share)


def _total(parts: Iterable[Table], sizes: Ints) -> Table:
    total = None
    for part in parts:
        total = part if total is None else _added(total, part, sizes)
    assert total is not None  # every variable has a state, so there is a slice
    return total


def _added(total: Table, part: Table, sizes: Ints) -> Table:
    total.make_plain_logarithms()
    part.make_plain_logarithms()
    into = total.ordered(total.values, total.scope, sizes)
    np.logaddexp(into, part.ordered(part.values, total.scope, sizes), out=into)
    return total


def joint(factors: Factors, variables: Scope, job: Job, patience: float = math.inf) -> tuple[float, Floats]:
    """Return log Z, and the posterior of some variables together, with an axis for each."""
    kept = np.zeros(len(factors.sizes), np.bool_)
    kept[list(variables)] = True
    plans = schedule(Hypergraph.of(factors), job, kept=kept, joined=True, patience=patience)
    axes = tuple(variable for variable in variables if factors.sizes[variable] > 1)
    logs = np.empty(factors.sizes[list(axes)])
    for fixed, (root,) in summed_out(factors, plans, job):
        index = tuple(slice(fixed[v], fixed[v] + 1) if v in fixed else slice(None) for v in axes)
        logs[index] = root.ordered(root.logs(), axes, plans.sizes)
    if (top := logs.max()) == -math.inf:
        raise ImpossibleEvidence
    weights = np.exp(logs - top)
    return top + math.log(weights.sum()), (weights / weights.sum()).reshape(factors.sizes[list(variables)])


def marginals(factors: Factors, wanted: Flags, job: Job, patience: float = math.inf) -> tuple[float, Floats]:
    """Return log Z, and a probability for each state of each variable; only the ``wanted`` variables' mean anything.

    A factor's belief is fᵢ·∂Z/∂fᵢ, and one reverse pass gives every such derivative for twice the cost of Z. It
    divides by nothing, so zeros need no care. Darwiche (2003), "A differential approach to inference".
    """
    plans = planned(factors, job, Passes.MARGINALS, patience)
    job.begin("summing", operations(plans, factors.sizes, Passes.MARGINALS.value))
    return marginals_along(plans, factors, wanted, job)


def marginals_along(plans: Schedule, factors: Factors, wanted: Flags, job: Job) -> tuple[float, Floats]:
    reader = _MarginalReader(factors, wanted, SumProduct(plans.sizes, job))
    logs = []
    for plan in plans.plans:
        logs.append(reader.gather(plan) if plan.sliced and job.budget.executor else reader.read(plan))
        if logs[-1] == -math.inf:
            raise ImpossibleEvidence
    return math.fsum(logs), normalised_rows(reader.weights, factors.state_starts)


def _weights_of_share(
    plan: Plan, factors: Factors, sizes: Ints, wanted: Flags, share: Share, job: Job
) -> tuple[float, Floats]:
    reader = _MarginalReader(factors, wanted, SumProduct(sizes, job))
    return reader.read(plan, share), reader.weights


class _MarginalReader:
    """Reads each wanted variable's marginal from the belief of the smallest factor that mentions it."""

    def __init__(self, factors: Factors, wanted: Flags, algebra: SumProduct) -> None:
        self.factors, self.algebra, self.tables = factors, algebra, linear_tables(factors)
        self.wanted = wanted
        self.starts: list[int] = factors.state_starts.tolist()
        self.weights = np.ones(self.starts[-1])
        owner = owners(factors.scope_starts)
        largest_first = np.argsort(-np.diff(factors.table_starts)[owner], kind="stable")
        smallest = dict(zip(factors.members[largest_first].tolist(), owner[largest_first].tolist(), strict=True))
        self.read_from: dict[int, list[int]] = {}
        for variable in np.flatnonzero(wanted & (factors.sizes > 1)).tolist():
            self.read_from.setdefault(smallest[variable], []).append(variable)
        self.reached = set(self.read_from)

    def gather(self, plan: Plan) -> float:
        """Do as ``read`` does, with the slices on the job's executor."""
        from gmtool.inference.sharing import shared_out

        work = partial(_weights_of_share, plan, self.factors, self.algebra.sizes, self.wanted)
        logs, weights = zip(*shared_out(work, plan, self.factors.sizes, self.algebra.job), strict=True)
        if (log_z := float(np.logaddexp.reduce(logs))) > -math.inf:
            mixed = np.exp(np.array(logs) - log_z) @ np.array(weights)
            for variable in (variable for leaf in plan.leaves for variable in self.read_from.get(leaf, ())):
                own = slice(self.starts[variable], self.starts[variable + 1])
                self.weights[own] = mixed[own]
        return log_z

    def read(self, plan: Plan, share: Share = (0, 1)) -> float:
        """Set the weights of the plan's variables, and return its log Z."""
        for node, left, right, _ in plan.steps:
            if left in self.reached or right in self.reached:
                self.reached.add(node)
        log_z = -math.inf
        for states, leaves in slices(plan, self.tables, self.factors.sizes, share=share):
            nodes = collect(plan, leaves, self.algebra)
            if (part := nodes[plan.root].log_value()) == -math.inf:
                continue
            earlier, log_z = log_z, float(np.logaddexp(log_z, part)) if states else part
            for leaf, table, derivative in distribute(plan, nodes, self.algebra, self._reverse, self.algebra.unit):
                for variable in self.read_from[leaf]:
                    belief = self.algebra.contract(table, derivative, (variable,)).proportions()
                    own = self.weights[self.starts[variable] : self.starts[variable + 1]]
                    if not states:
                        own[:] = belief
                        continue
                    own *= math.exp(earlier - log_z)
                    at = slice(states[variable], states[variable] + 1) if variable in states else slice(None)
                    own[at] += belief / belief.sum() * math.exp(part - log_z)
        return log_z

    def _reverse(self, step: Step, message: Table, left: Table, right: Table) -> tuple[Table | None, Table | None]:
        contract = self.algebra.contract
        return (
            contract(message, right, left.scope) if step[1] in self.reached else None,
            contract(message, left, right.scope) if step[2] in self.reached else None,
        )
