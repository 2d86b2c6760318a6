"""The table of methods. It feeds the check of ``--method``, ``--help`` and the tests."""

from typing import NamedTuple

from gmtool.errors import UsageError, require_one_of


class Method(NamedTuple):
    kinds: tuple[str, ...]
    summary: str


METHODS = {
    "auto": Method(("mdp", "imprecise-mdp", "pomdp"), "whichever of those below suits the model"),
    "vi": Method(("mdp", "imprecise-mdp"), "value iteration"),
    "pi": Method(("mdp", "imprecise-mdp"), "policy iteration"),
    "mpi": Method(("mdp", "imprecise-mdp"), "modified policy iteration"),
    "lp": Method(("mdp",), "linear programming, for precise MDPs"),
    "point-based": Method(("pomdp",), "POMDPs: anytime search from the start belief, with both bounds"),
    "exact": Method(("pomdp",), "POMDPs with a horizon: incremental pruning, for every belief"),
}


def check_method(name: str, kind: str | None = None) -> None:
    require_one_of(METHODS, name, "method")
    if kind is not None and kind not in METHODS[name].kinds:
        able = ", ".join(other for other, method in METHODS.items() if kind in method.kinds)
        raise UsageError(f"the method {name} cannot solve this kind of model; these can: {able}")
