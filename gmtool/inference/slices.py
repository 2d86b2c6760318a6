"""Running a plan once for each combination of the states of its sliced variables."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, product

from gmtool.arrays import Ints
from gmtool.inference.contraction.table import Table
from gmtool.inference.elimination import Leaves
from gmtool.inference.planning.plan import Plan
from gmtool.inference.planning.planner import Schedule
from gmtool.model.factors import Scope

Share = tuple[int, int]  # (k, n) stands for every n-th slice, from the k-th on


def combinations(variables: Scope, sizes: Ints) -> Iterator[dict[int, int]]:
    for states in product(*(range(sizes[variable]) for variable in variables)):
        yield dict(zip(variables, states, strict=True))


def slices(
    plan: Plan, tables: list[Table], sizes: Ints, fixed: Mapping[int, int] | None = None, share: Share = (0, 1)
) -> Iterable[tuple[dict[int, int], Leaves[Table]]]:
    """Return each slice's states, the ``fixed`` ones among them, with the plan's factors cut down to those states."""
    if not plan.sliced and not fixed:
        return [({}, tables)]
    whole = {leaf: tables[leaf] for leaf in plan.leaves}
    cut = [leaf for leaf, table in whole.items() if not {*plan.sliced, *(fixed or ())}.isdisjoint(table.scope)]
    own = islice(combinations(plan.sliced, sizes), share[0], None, share[1])
    every = (states | dict(fixed or {}) for states in own)
    return ((states, whole | {leaf: whole[leaf].restricted(states, sizes) for leaf in cut}) for states in every)


def operations(schedule: Schedule, sizes: Ints, passes: float = 1) -> float:
    """Return about how many multiplications a schedule makes, for the progress bar."""
    total = 0.0
    for plan in schedule.plans:
        repeats = sizes[list(plan.sliced)].prod(dtype=float) if plan.sliced else 1
        total += plan.operations * repeats * (passes + (len(plan.segments) > 1))
    return float(total * sizes[list(schedule.conditioned)].prod(dtype=float))
