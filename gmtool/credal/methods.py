"""The table of credal methods. It feeds dispatch, ``--help`` and the tests; a new method is a function and a row."""

from collections.abc import Iterator
from enum import StrEnum
from importlib import import_module
from typing import NamedTuple

from gmtool.credal.ledger import Ledger
from gmtool.credal.problem import Problem
from gmtool.errors import UsageError, require_one_of
from gmtool.stream.job import Job


class Independence(StrEnum):
    STRONG = "strong"
    EPISTEMIC = "epistemic"


class Method(NamedTuple):
    solver: str  # as module:function, imported only when it is run
    summary: str
    independences: tuple[Independence, ...] = (Independence.STRONG,)


_BOTH, _EPISTEMIC = tuple(Independence), (Independence.EPISTEMIC,)
METHODS = {
    "auto": Method("auto:auto", "exact where it can be; else it narrows inner and outer bounds until time ends", _BOTH),
    "2u": Method("two_u:two_u", "exact, in linear time, on binary polytrees"),
    "elimination": Method("elimination:credal_elimination", "exact: variable elimination with convex-hull pruning"),
    "ccm": Method("selectors:cano_cano_moral", "exact: the Cano-Cano-Moral transformation, for few vertices"),
    "branch-and-bound": Method("branching:branch_and_bound", "exact in the end, with both bounds meanwhile"),
    "ar": Method("tessem:annihilation_reinforcement", "outer: Tessem's A/R, on polytrees"),
    "ar-plus": Method("elimination:ar_plus", "outer: A/R+, with exact local steps"),
    "relaxation": Method("relaxation:relaxation", "outer: elimination with intervals, on any network", _BOTH),
    "local-search": Method("local_search:local_search", "inner: climbing, with restarts and annealing", _BOTH),
    "gradient": Method("ascent:gradient_search", "inner: multilinear gradient search", _BOTH),
    "approx-lp": Method("ascent:approx_lp", "inner: linear programs, node by node", _BOTH),
    "epistemic-tree": Method("epistemic:epistemic_tree", "exact under epistemic irrelevance, on trees", _EPISTEMIC),
    "epistemic-lp": Method("epistemic:epistemic_program", "the same on any small network", _EPISTEMIC),
}


def check_method(name: str, independence: str) -> None:
    require_one_of(_BOTH, independence, "independence")
    require_one_of(METHODS, name, "method")
    if independence not in METHODS[name].independences:
        able = ", ".join(other for other, method in METHODS.items() if independence in method.independences)
        raise UsageError(f"the method {name} does not go with --independence {independence}; these do: {able}")


def running(name: str, problem: Problem, ledger: Ledger, job: Job, **options: object) -> Iterator[None]:
    """Run a method, a slice at a time, and credit it with what it finds."""
    module, function = METHODS[name].solver.split(":")
    slices = getattr(import_module(f"gmtool.credal.{module}"), function)(problem, ledger, job, **options)
    ledger.working = name
    for _ in slices:
        yield
        ledger.working = name
