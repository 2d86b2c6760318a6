"""What to do in an MDP, and in a POMDP."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.errors import UsageError
from gmtool.model.mdp import MDP, POMDP

NOWHERE = -1  # in place of a successor: the observation cannot happen, or no step is left


@dataclass(frozen=True, eq=False)
class Policy:
    """A choice for each state, in stages. A stage holds from its first step until the next stage begins."""

    stages: tuple[Ints, ...]
    first_steps: tuple[int, ...] = (0,)

    def at(self, step: int) -> Ints:
        return self.stages[bisect_right(self.first_steps, step) - 1]


@dataclass(frozen=True, eq=False)
class Plans:
    """Nodes that each have an action, and then a successor for each observation, or a value in each state, or both.

    With successors they are a policy graph. With values alone they are alpha vectors, and a belief takes the action
    of its best vector. Values are always to be maximised, so costs are negated.
    """

    actions: Ints
    successors: Ints | None = None
    vectors: Floats | None = None  # those of the first nodes; with a horizon, later steps' nodes have none
    start: int | None = None

    def after(self, nodes: Ints, observations: Ints) -> Ints:
        """Follow the graph's edges. Where there is none, stay."""
        assert self.successors is not None
        following = self.successors[nodes, observations]
        return np.where(following == NOWHERE, nodes, following)


def reached(successors: Ints, start: int) -> Ints:
    """Return the nodes that a policy graph can come to, breadth first."""
    seen = np.zeros(len(successors) + 1, bool)
    seen[[start, NOWHERE]] = True
    layers = [np.array([start])]
    while len(layers[-1]):
        following = successors[layers[-1]].ravel()
        layers.append(np.unique(following[~seen[following]]))
        seen[layers[-1]] = True
    return np.concatenate(layers)


def renumbered(successors: Ints, kept: Ints) -> Ints:
    numbers = np.full(len(successors) + 1, NOWHERE)
    numbers[kept] = np.arange(len(kept))
    return numbers[successors[kept]]


def described(policy: Policy | Plans, model: MDP | POMDP) -> Any:
    """Return the policy in names, as its JSON holds it."""
    if isinstance(policy, Policy):
        assert isinstance(model, MDP)
        stages = [dict(zip(model.states.all, model.action_names(stage), strict=True)) for stage in policy.stages]
        staged = [{"from_step": step, "actions": own} for step, own in zip(policy.first_steps, stages, strict=True)]
        return staged if len(stages) > 1 else stages[0]
    assert isinstance(model, POMDP)
    if policy.successors is None:
        raise UsageError("alpha vectors are saved as .alpha")
    names = model.observations.all
    edges = [
        {names[seen]: node for seen, node in enumerate(row) if node != NOWHERE} for row in policy.successors.tolist()
    ]
    return {"start": policy.start, "actions": model.hidden.action_names(policy.actions), "next": edges}
