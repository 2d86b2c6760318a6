"""Merging states into blocks gives an interval MDP whose values bound those of the original."""

import numpy as np

from gmtool.arrays import Floats, Ints, owners, starts_of, totals
from gmtool.errors import InputError, quoted
from gmtool.model.credal_sets import CredalSets
from gmtool.model.mdp import MDP, Names, Reward


def aggregated(model: MDP, names: Names, blocks: Ints) -> MDP:
    """Return the MDP whose intervals hold, for each block and action, the numbers of every state in the block.

    Each state's optimal value then lies between its block's values when nature is worst and when it is best.
    Only labels that split no block are kept.
    Givan, Leach and Dean (2000), "Bounded-parameter Markov decision processes".
    """
    sets, sizes, actions = model.transitions, np.bincount(blocks, minlength=len(names)), len(model.actions)
    pairs, rows, shared = np.unique(
        blocks[model.choice_states] * actions + model.choice_actions, return_inverse=True, return_counts=True
    )
    row_blocks, row_actions = np.divmod(pairs, actions)
    if (partial := np.flatnonzero(shared < sizes[row_blocks])).size:
        block, action = names[row_blocks[partial[0]]], model.actions[row_actions[partial[0]]]
        raise InputError(f"only some states of the block {quoted(block)} have the action {quoted(action)}")

    steps, entries = np.unique(owners(sets.starts) * len(names) + blocks[sets.columns], return_inverse=True)
    cells, places, counts = np.unique(
        rows[steps // len(names)] * len(names) + steps % len(names), return_inverse=True, return_counts=True
    )
    cell_rows, columns = np.divmod(cells, len(names))
    lower, upper = _range(totals(entries, sets.lower), totals(entries, sets.upper), places, len(cells))
    lower[counts < shared[cell_rows]] = 0  # some state of the block never goes there
    transitions = CredalSets.from_intervals(
        starts_of(np.bincount(cell_rows)), columns, lower.clip(max=1), upper.clip(max=1)
    )

    rewards = {}
    for name, reward in model.rewards.items():
        low, high = _range(*reward.expected(sets)[:2], rows, len(pairs))
        rewards[name] = Reward(low, low if np.array_equal(low, high) else high)
    labels = {name: whole for name, states in model.labels.items() if (whole := covering(blocks, states)) is not None}
    start = totals(blocks, model.start)
    choices = starts_of(np.bincount(row_blocks)), row_actions.astype(np.int32)
    return MDP(names, model.actions, *choices, transitions, start, rewards, labels, model.discount, model.minimize)


def covering(blocks: Ints, states: Ints) -> Ints | None:
    """Return the blocks that make up exactly these states, if there are such."""
    met = np.unique(blocks[states])
    return met if np.isin(blocks, met).sum() == len(np.unique(states)) else None


def _range(low: Floats, high: Floats, groups: Ints, count: int) -> tuple[Floats, Floats]:
    least, most = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(least, groups, low)
    np.maximum.at(most, groups, high)
    return least, most
