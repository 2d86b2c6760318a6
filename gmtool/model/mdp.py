"""Markov decision processes: precise, imprecise and partially observed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from gmtool.arrays import Floats, Ints, owners, row_sums
from gmtool.errors import InputError, quoted, suggestion
from gmtool.model.base import Model
from gmtool.model.credal_sets import TOLERANCE, CredalSets, gathered
from gmtool.model.variables import first_repeat

MOST_STATES = 1 << 24
MOST_ENTRIES = 1 << 27  # transitions, or transitions paired with the observations that may follow them
LARGEST_REWARD = 1e100  # sums of these cannot overflow


@dataclass(frozen=True)
class Names:
    """The names of states, actions or observations. A number from zero always stands for one too."""

    what: str
    count: int
    given: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not 1 <= self.count <= MOST_STATES:
            raise InputError(f"the number of {self.what}s must lie between 1 and {MOST_STATES:,}, not {self.count:,}")
        if len(self._numbers) < len(self.given):
            raise InputError(f"there are two {self.what}s named {quoted(first_repeat(self.given))}")

    @classmethod
    def of(cls, what: str, names: int | list[str]) -> "Names":
        return cls(what, names) if isinstance(names, int) else cls(what, len(names), tuple(names))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.given)}

    @cached_property
    def all(self) -> tuple[str, ...]:
        return self.given or tuple(map(str, range(self.count)))

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, number: SupportsIndex) -> str:
        return self.given[number] if self.given else str(number)

    def find(self, name: str) -> int | None:
        if name in self._numbers:
            return self._numbers[name]
        return int(name) if name.isdecimal() and len(name) < 18 and int(name) < self.count else None

    def number(self, name: str) -> int:
        if (number := self.find(name)) is None:
            numbered = f"; they are numbered from 0 to {self.count - 1}"
            hint = suggestion(name, self.given[:10_000]) if self.given and not name.isdecimal() else numbered
            raise InputError(f"there is no {self.what} {quoted(name)}{hint}")
        return number


class Reward(NamedTuple):
    """A step earns an amount between ``low`` and ``high`` for its choice, plus that of the transition taken."""

    low: Floats
    high: Floats  # the same array as ``low`` if the reward is precise
    by_transition: Floats | None = None

    @classmethod
    def of_transitions(cls, amounts: Floats, starts: Ints) -> "Reward":
        """Return the reward of an amount for each transition. A choice whose amounts agree has it as its own."""
        least = np.minimum.reduceat(amounts, starts[:-1])
        common = np.where(least == np.maximum.reduceat(amounts, starts[:-1]), least, 0.0)
        rest = amounts - np.repeat(common, np.diff(starts))
        return cls(common, common, rest if rest.any() else None)

    def expected(self, transitions: CredalSets) -> "Reward":
        """Return the reward with the least and greatest expectation of the transitions' part folded in."""
        if self.by_transition is None:
            return self
        if transitions.is_precise and self.high is self.low:
            total = self.low + row_sums(transitions.floor * self.by_transition, transitions.starts)
            return Reward(total, total)
        own = transitions.with_columns(np.arange(len(self.by_transition)))
        least, most = own.lower_expectation(self.by_transition), own.upper_expectation(self.by_transition)
        return Reward(self.low + least, self.high + most)


@dataclass(frozen=True, eq=False)
class MDP(Model):
    """Each state offers some choices, and each choice is a row of ``transitions``: a set of distributions.

    ``discount`` and ``minimize`` are what the file says of the objective.
    """

    command = "solve-mdp"

    states: Names
    actions: Names
    choice_starts: Ints  # where each state's choices start
    choice_actions: NDArray[np.int32]  # the action of each choice; a state has no action twice
    transitions: CredalSets
    start: Floats
    rewards: Mapping[str, Reward] = field(default_factory=dict)
    labels: Mapping[str, Ints] = field(default_factory=dict)
    discount: float | None = None
    minimize: bool = False

    def __post_init__(self) -> None:
        count, choices = len(self.states), len(self.transitions)
        ends = self.choice_starts[[0, -1]].tolist() if len(self.choice_starts) == count + 1 else None
        if ends != [0, choices] or len(self.choice_actions) != choices or len(self.start) != count:
            raise InputError("the model's arrays do not fit each other")
        if np.diff(self.choice_starts).min() < 1:
            raise InputError(f"state {quoted(self.states[int(np.diff(self.choice_starts).argmin())])} has no action")
        if self.transitions.width > count:
            raise InputError(f"a transition leads to state {self.transitions.width - 1}, of {count} numbered from 0")
        if not (self.start.min() >= 0 and abs(self.start.sum() - 1) <= TOLERANCE):
            raise InputError(f"the start is no distribution: its probabilities sum to {self.start.sum():.9g}")
        object.__setattr__(self, "start", self.start / self.start.sum())
        if self.discount is not None and not 0 <= self.discount <= 1:
            raise InputError(f"the discount must lie between 0 and 1, not {self.discount:g}")
        for reward in self.rewards.values():
            self._check(reward)

    def _check(self, reward: Reward) -> None:
        sizes = len(self.transitions), len(self.transitions), len(self.transitions.columns)
        for part, size in zip(reward, sizes, strict=True):
            if part is not None and not (len(part) == size and abs(part).max() <= LARGEST_REWARD):
                raise InputError(f"each step needs a reward no larger than {LARGEST_REWARD:g}")
        if (reward.low > reward.high).any():
            raise InputError(f"{self.choice_name(int((reward.low > reward.high).argmax()))}: the reward is empty")

    @property
    def kind(self) -> str:  # type: ignore[override]
        return "mdp" if self.is_precise else "imprecise-mdp"

    @property
    def is_precise(self) -> bool:
        return self.transitions.is_precise and all(reward.high is reward.low for reward in self.rewards.values())

    @cached_property
    def choice_states(self) -> Ints:
        return owners(self.choice_starts)

    def choice_name(self, choice: int) -> str:
        return choice_name(self.states[self.choice_states[choice]], self.actions[self.choice_actions[choice]])

    def action_names(self, choices: Ints) -> list[str]:
        return np.array(self.actions.all, object)[self.choice_actions[choices]].tolist()

    def choices_of(self, actions: Ints) -> Ints:
        """Return the choice by which each state takes its action."""
        found = np.flatnonzero(self.choice_actions == actions[self.choice_states])
        if len(found) < len(self.states):
            state = int(np.setdiff1d(np.arange(len(self.states)), self.choice_states[found])[0])
            raise InputError(f"state {quoted(self.states[state])} has no action {quoted(self.actions[actions[state]])}")
        return found

    def states_of(self, name: str) -> Ints:
        """Return the states with this label, or else the one state with this name."""
        if name in self.labels:
            return self.labels[name]
        if (state := self.states.find(name)) is None:
            known = [*self.labels, *self.states.given[:10_000]]
            raise InputError(f"there is no label or state {quoted(name)}{suggestion(name, known)}")
        return np.array([state])


@dataclass(frozen=True, eq=False)
class POMDP(Model):
    """A precise MDP in which every state has every action, in order, and only observations are seen."""

    kind = "pomdp"
    command = "solve-mdp"

    hidden: MDP
    observations: Names
    emissions: CredalSets  # a row for each state arrived in and action taken, numbered like the choices

    def __post_init__(self) -> None:
        hidden = self.hidden
        if not np.array_equal(hidden.choice_actions, np.tile(np.arange(len(hidden.actions)), len(hidden.states))):
            raise InputError("in a POMDP every state must have every action")
        if not (hidden.is_precise and self.emissions.is_precise):
            raise InputError("a POMDP's probabilities and rewards must be precise")
        if len(self.emissions) != len(hidden.transitions) or self.emissions.width > len(self.observations):
            raise InputError("the model's arrays do not fit each other")


def choice_name(state: str, action: str) -> str:
    return f"state {quoted(state)}, action {quoted(action)}"


def require_within_limit(entries: float, what: str) -> None:
    if entries > MOST_ENTRIES:
        raise InputError(f"there would be {entries:,.0f} {what}, and the limit is {MOST_ENTRIES:,}")


def sightings(transitions: CredalSets, emissions: CredalSets, actions: int) -> tuple[Ints, Ints]:
    """Pair each transition with each observation that may follow it.

    Return a ragged array with a row for each entry of ``transitions``, whose items are entries of ``emissions``.
    """
    rows = transitions.columns.astype(np.intp) * actions + owners(transitions.starts) % actions
    require_within_limit(np.diff(emissions.starts)[rows].sum(), "pairs of a transition and an observation")
    return gathered(emissions.starts, rows)
