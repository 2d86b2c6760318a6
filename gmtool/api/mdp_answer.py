"""The answer of ``solve_mdp``."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gmtool import formats
from gmtool.arrays import Flags, Floats, rows_of
from gmtool.decision.problem import Criterion
from gmtool.formats import PathLike
from gmtool.model.mdp import MDP, POMDP
from gmtool.model.policies import Plans, Policy, described
from gmtool.stream.answer import Answer

LISTED_NODES = 1000  # a larger policy graph is only summed up in the answer


@dataclass(frozen=True, kw_only=True)
class SolvedProcess(Answer):
    """The value at the start, and a policy that attains it. docs/mdp.md describes each field."""

    objective: Criterion
    minimize: bool
    discount: float | None = None
    horizon: int | None = None
    goal: list[str] | None = None
    reward: str | None = None
    nature: str | None = None
    epsilon: float | None = None
    blocks: int | None = None
    policy_file: str | None = None
    value: float
    lower: float
    upper: float
    converged: bool
    value_interval: tuple[float, float] | None = None
    admissibility: str | None = None
    belief: dict[str, float] | None = None
    simulation: dict[str, Any] | None = None
    process: MDP | POMDP = field(repr=False)
    start: Floats = field(repr=False)
    state_bounds: tuple[Floats, Floats] | None = field(default=None, repr=False)  # for an MDP: lower and upper
    admissible_choices: Flags | None = field(default=None, repr=False)
    make_policy: Callable[[bool], Policy | Plans] = field(repr=False)  # with alpha vectors, if asked

    @cached_property
    def numbered_policy(self) -> Policy | Plans:
        return self.make_policy(False)

    @cached_property
    def policy(self) -> Any:
        """The policy in names. It is built on first use, which for a large model takes longer than solving it."""
        policy = self.numbered_policy
        if isinstance(policy, Policy):
            return described(policy, self.process)
        is_listed = policy.successors is not None and len(policy.actions) <= LISTED_NODES
        return {"nodes": len(policy.actions), **(described(policy, self.process) if is_listed else {})}

    @property
    def action(self) -> str | None:
        """What to do first, unless that depends on which state an MDP starts in."""
        policy, process = self.numbered_policy, self.process
        if isinstance(policy, Plans):
            assert isinstance(process, POMDP)
            return process.hidden.actions[policy.actions[policy.start or 0]]
        assert isinstance(process, MDP)
        actions = np.unique(process.choice_actions[policy.stages[0][self.start > 0]])
        return process.actions[actions[0]] if len(actions) == 1 else None

    @cached_property
    def admissible(self) -> dict[str, list[str]] | None:
        if self.admissible_choices is None or not isinstance(model := self.process, MDP):
            return None
        kept = np.flatnonzero(self.admissible_choices)
        rows = rows_of(np.array(model.action_names(kept), object), np.searchsorted(kept, model.choice_starts))
        return dict(zip(model.states.all, rows, strict=True))

    def save_policy(self, path: PathLike) -> None:
        policy = self.make_policy(True) if formats.extension_of(path) == ".alpha" else self.numbered_policy
        formats.write_policy(policy, self.process, path)

    def as_dict(self) -> dict[str, Any]:
        shown = {key: spelt(value) for key, value in super().as_dict().items()}
        derived = {"action": self.action, "admissible": self.admissible, "policy": self.policy}
        return shown | {key: value for key, value in derived.items() if value is not None}


def spelt(value: Any) -> Any:
    """Return the value with infinities as text, which JSON has no number for."""
    if isinstance(value, tuple):
        return list(map(spelt, value))
    return str(value) if isinstance(value, float) and math.isinf(value) else value
