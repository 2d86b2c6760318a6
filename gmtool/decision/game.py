"""The one form that every MDP solver works on: the agent picks a choice, and nature a distribution from its set."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, owners, row_sums, starts_of
from gmtool.model.credal_sets import CredalSets, gathered
from gmtool.model.credal_sets_kernel import Adversary

_NOTHING = np.empty(0)


class Change(NamedTuple):
    least: float
    most: float
    total: float

    @property
    def size(self) -> float:
        return max(self.most, -self.least)


@dataclass(frozen=True, eq=False)
class Game:
    """Bellman's operator is (Tv)(s) = agentₐ natureₚ [r(s,a) + Σ p(t)·(bonus(s,a,t) + γ·v(t))].

    A vector of values has a place for each state, and then ``ends``: the values of the columns where play stops.
    """

    choice_starts: Ints
    sets: CredalSets
    rewards: Floats
    bonus: Floats | None = None
    discount: float = 1.0
    agent: float = 1.0  # 1 to maximise, -1 to minimise
    nature: float = -1.0
    ends: Floats = field(default_factory=lambda: _NOTHING)

    def __len__(self) -> int:
        return len(self.choice_starts) - 1

    @cached_property
    def choice_states(self) -> Ints:
        return owners(self.choice_starts)

    @cached_property
    def entry_states(self) -> Ints:
        return np.repeat(self.choice_states, np.diff(self.sets.starts))

    @cached_property
    def _adversary(self) -> Adversary:
        return Adversary(self.sets, self.bonus, self.discount)

    @cached_property
    def _roundoff(self) -> float:
        return 2.0**-53 * (4 + math.sqrt(np.diff(self.sets.starts).max()))

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        bonus = np.zeros(1) if self.bonus is None else self.bonus
        return float(self.rewards.min() + bonus.min()), float(self.rewards.max() + bonus.max())

    def noise(self, values: Floats) -> float:
        """Return the allowance for rounding in one sweep over these values."""
        own = values[: len(self)]
        largest_bonus = 0 if self.bonus is None else abs(self.bonus).max()
        return self._roundoff * float(max(own.max(), -own.min(), largest_bonus, 1e-200))

    def values(self, of_states: Floats | float) -> Floats:
        return np.concatenate([np.broadcast_to(of_states, len(self)), self.ends])

    def sweep(self, values: Floats, out: Floats, picks: Ints, toll: float = 0, backwards: bool = False) -> Change:
        """Put Tv − toll in ``out``, which may be ``values``, and the best choices in ``picks``."""
        starts, sign = self.choice_starts, -self.nature
        return Change(
            *self._adversary.sweep(starts, self.rewards, toll, sign, self.agent, values, out, picks, backwards)
        )

    def worths(self, values: Floats, chosen: Floats = _NOTHING) -> Floats:
        """Return each choice's worth under nature's best reply, which goes to ``chosen`` if that is given."""
        worths = np.empty(len(self.sets))
        self._adversary.respond(0, len(worths), values, -self.nature, worths, chosen)
        return worths + self.rewards

    def worths_under(self, values: Floats, chosen: Floats) -> Floats:
        gains = self.discount * values[self.sets.columns] + (0 if self.bonus is None else self.bonus)
        return self.rewards + row_sums(chosen * gains, self.sets.starts)

    def best_of(self, worths: Floats) -> Ints:
        """Return each state's first choice of the worth that is best for the agent."""
        signed = self.agent * worths
        tied = np.flatnonzero(signed == np.maximum.reduceat(signed, self.choice_starts[:-1])[self.choice_states])
        return tied[np.searchsorted(tied, self.choice_starts[:-1])]

    def taking(self, choices: Ints, choice_starts: Ints) -> "Game":
        bonus = None if self.bonus is None else self.bonus[gathered(self.sets.starts, choices)[1]]
        sets, rewards = self.sets.take(choices), self.rewards[choices]
        return replace(self, choice_starts=choice_starts, sets=sets, rewards=rewards, bonus=bonus)

    def following(self, picks: Ints) -> "Game":
        """Return the game in which the agent has only these choices."""
        return self.taking(picks, np.arange(len(self) + 1))

    def merged(self, choices: Ints, images: Ints, size: int, ends: Floats) -> tuple["Game", Ints]:
        """Return the game on ``size`` states in which each column becomes its image, and where its choices are from."""
        new_owners = images[self.choice_states[choices]]
        origins = choices[np.argsort(new_owners, kind="stable")]
        game = self.taking(origins, starts_of(np.bincount(new_owners, minlength=size)))
        return replace(game, sets=game.sets.with_columns(images[game.sets.columns]), ends=ends), origins

    def negated(self) -> "Game":
        """Return the game whose values are the negatives of this one's."""
        bonus = None if self.bonus is None else -self.bonus
        return replace(
            self, rewards=-self.rewards, bonus=bonus, agent=-self.agent, nature=-self.nature, ends=-self.ends
        )
