"""A POMDP as its solvers see it: rewards to maximise, and how beliefs and value vectors move by one step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, owners, row_sums, starts_of
from gmtool.decision.problem import Objective
from gmtool.model.credal_sets import CredalSets
from gmtool.model.mdp import POMDP, require_within_limit, sightings


class Outcomes(NamedTuple):
    """Each way that a step can go, in order of the state and action, and then of the observation."""

    starts: Ints  # by state and action
    observations: Ints
    arrivals: Ints
    probabilities: Floats


@dataclass(frozen=True, eq=False)
class Dynamics:
    transitions: CredalSets  # rows by state, then action
    emissions: CredalSets  # rows by the state arrived in, then action
    rewards: Floats  # [state, action]
    observations: int
    discount: float

    @classmethod
    def of(cls, model: POMDP, objective: Objective) -> "Dynamics":
        hidden, rewards = model.hidden, np.zeros(len(model.emissions))
        require_within_limit(len(hidden.states) * len(model.observations), "pairs of a state and an observation")
        if objective.reward is not None:
            rewards = hidden.rewards[objective.reward].expected(hidden.transitions).low
        table = (-rewards if objective.minimize else rewards).reshape(len(hidden.states), -1)
        return cls(hidden.transitions, model.emissions, table, len(model.observations), objective.discount)

    @property
    def states(self) -> int:
        return self.rewards.shape[0]

    @property
    def actions(self) -> int:
        return self.rewards.shape[1]

    @cached_property
    def outcomes(self) -> Outcomes:
        starts, seen = sightings(self.transitions, self.emissions, self.actions)
        steps, observations = owners(starts), self.emissions.columns[seen].astype(np.intp)
        order = np.argsort(owners(self.transitions.starts)[steps] * self.observations + observations, kind="stable")
        probabilities = self.transitions.floor[steps] * self.emissions.floor[seen]
        arrivals = self.transitions.columns[steps].astype(np.intp)
        order = order[probabilities[order] > 0]
        kept = starts_of((probabilities > 0).astype(np.intp))[starts[self.transitions.starts]]
        return Outcomes(kept, observations[order], arrivals[order], probabilities[order])

    @cached_property
    def _by_action(self) -> list[tuple[CredalSets, CredalSets]]:
        rows = [np.arange(self.states) * self.actions + action for action in range(self.actions)]
        return [(self.transitions.take(own), self.emissions.take(own)) for own in rows]

    def successors(self, belief: Floats, action: int) -> Floats:
        """Return P(observation, next state). A row, once normalised, is the belief after that observation."""
        moves, sights = self._by_action[action]
        arrival = np.bincount(moves.columns, moves.floor * belief[owners(moves.starts)], self.states)
        states, joint = owners(sights.starts), np.zeros((self.observations, self.states))
        joint[sights.columns, states] = sights.floor * arrival[states]
        return joint

    @cached_property
    def _matrices(self) -> list[tuple[Any, Any]]:
        from scipy import sparse

        def transposed(sets: CredalSets, width: int) -> Any:
            return sparse.csr_array((sets.floor, sets.columns, sets.starts), (self.states, width)).T.tocsr()

        return [
            (transposed(moves, self.states), transposed(seen, self.observations)) for moves, seen in self._by_action
        ]

    def updated(self, beliefs: Floats, actions: Ints, observations: Ints) -> Floats:
        """Return many beliefs, each after its own action and observation."""
        after = np.empty_like(beliefs)
        for action, (moves, sights) in enumerate(self._matrices):
            own = np.flatnonzero(actions == action)
            after[own] = (moves @ beliefs[own].T).T * sights[observations[own]].toarray()
        return after / after.sum(axis=1, keepdims=True).clip(1e-300)

    def backed_up(self, action: int, vectors: Floats, following: Ints) -> Floats:
        """Return the values of taking the action and then earning the vector that follows each observation."""
        moves, sights = self._by_action[action]
        onward = row_sums(sights.floor * vectors[following[sights.columns], owners(sights.starts)], sights.starts)
        return self.rewards[:, action] + self.discount * row_sums(moves.floor * onward[moves.columns], moves.starts)

    def projected(self, action: int, observation: int, vectors: Floats) -> Floats:
        """Return, for each vector, its discounted share of the values from before this action and observation."""
        moves, sights = self._by_action[action]
        likelihood = row_sums(sights.floor * (sights.columns == observation), sights.starts)
        terms = (vectors * likelihood)[:, moves.columns] * moves.floor
        return self.discount * np.add.reduceat(terms, moves.starts[:-1], axis=1)

    def unrolled(self, horizon: int) -> "Dynamics":
        """Return the process with a copy of the states for each step, and a last copy that earns nothing."""
        moves, layers = self.transitions, horizon + 1
        size = max(len(moves.columns), len(self.emissions.columns), self.states * self.observations)
        require_within_limit(layers * size, "transitions over all the steps")
        rows = np.tile(np.arange(len(moves)), layers)
        shifts = np.repeat(np.minimum(np.arange(layers) + 1, horizon) * self.states, len(moves.columns))
        transitions = moves.take(rows).with_columns(np.tile(moves.columns, layers) + shifts)
        rewards = np.vstack([np.tile(self.rewards, (horizon, 1)), np.zeros_like(self.rewards)])
        return Dynamics(transitions, self.emissions.take(rows), rewards, self.observations, self.discount)
