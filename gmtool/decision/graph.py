"""What follows from which transitions can happen, whatever their probabilities.

A transition is sure if its lower probability is above zero. Where all possible ones are sure, this is the graph
analysis of precise MDPs (Baier and Katoen, "Principles of model checking", 10.6). Otherwise nature is a player too.
"""

from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags, Floats, Ints
from gmtool.decision.game import Game
from gmtool.decision.graph_kernel import attract, predecessors, strong_components
from gmtool.model.credal_sets_kernel import Adversary
from gmtool.stream.job import Job

FORBIDDEN = 1e200  # stands in for infinity, which times a probability of zero would be no number


class Attractor(NamedTuple):
    inside: Flags
    picks: Ints  # for an agent that seeks the target, the choices that near it; for one that shuns it, those that don't
    chosen: Floats  # likewise nature's distributions, if it seeks the target


class Graph:
    """Whoever maximises in the game seeks the target, and whoever minimises shuns it."""

    def __init__(self, game: Game, job: Job) -> None:
        self.game, self.job, self.width = game, job, len(game) + len(game.ends)
        self.sure, self.possible = game.sets.lower > 0, game.sets.upper > 0
        self.has_vanishing_edges = not np.array_equal(self.sure, self.possible)
        self._adversary = Adversary(game.sets)
        self._predecessors = predecessors(game.sets.starts, game.sets.columns, self.sure.view(np.uint8), self.width)

    def attractor(self, target: Flags, allowed: Flags, usable: Flags | None = None) -> Attractor:
        """Return where the seeker can make the target possible while being sure to stay among the allowed columns."""
        game, size = self.game, len(self.game)
        missing = np.ones(size, np.intp) if game.agent > 0 else np.diff(game.choice_starts)
        untouched = (allowed & ~target)[game.choice_states] & (True if usable is None else usable)
        inside, picks = target.copy(), game.choice_starts[:-1].copy()
        worths, chosen = np.empty(len(game.sets)), np.empty(len(game.sets.columns))
        marks = np.where(inside, -1.0, np.where(allowed, 0.0, FORBIDDEN))
        self._adversary.respond(0, len(worths), marks, game.nature, worths, chosen)
        unsafe, reply = worths > 0, np.empty(len(chosen) * self.has_vanishing_edges)
        untouched &= ~unsafe
        while len(seeds := np.flatnonzero(untouched & (worths < 0))):
            attract(*self._predecessors, game.choice_states, seeds, untouched.view(np.uint8), missing, picks)
            inside[:size] |= missing <= 0
            if not self.has_vanishing_edges:
                break
            self.job.advance()
            marks[inside] = -1
            self._adversary.respond(0, len(worths), marks, game.nature, worths, reply)
            np.copyto(chosen, reply, where=self.entries_of(untouched & (worths < 0)))
        if game.agent < 0:
            picks = game.best_of(np.where(untouched | unsafe, -1.0, 0.0))
        return Attractor(inside, picks, chosen)

    def almost_sure(self, target: Flags) -> tuple[Flags, Ints]:
        """Return where the seeker can reach the target with probability one, and the agent's best choices."""
        allowed, picks = np.ones(self.width, bool), self.game.choice_starts[:-1].copy()
        while True:
            self.job.advance()
            found = self.attractor(target, allowed)
            np.copyto(picks, found.picks, where=allowed[: len(picks)])
            if np.array_equal(found.inside, allowed):
                return allowed, picks
            allowed = found.inside

    def end_components(self, usable: Flags) -> tuple[Ints, Flags]:
        """Return the largest sets that the agent can stay in and roam with usable choices, whatever nature does.

        Each state gets a member of its set, or itself if it is in none. The flags mark the choices that stay.
        """
        game, size = self.game, len(self.game)
        columns, starts = game.sets.columns, game.sets.starts
        staying = usable & ~self.choices_with(self.possible & (columns >= size))
        while True:
            self.job.advance()
            live = self.sure & self.entries_of(staying)
            components = strong_components(starts[game.choice_starts], columns, live.view(np.uint8))
            crossing = components.take(columns, mode="clip") != components[game.entry_states]
            leaving = np.flatnonzero(staying & self.choices_with(self.possible & crossing))
            if not len(leaving):
                return components, staying
            left = np.bincount(game.choice_states[staying], minlength=size)
            attract(*self._predecessors, game.choice_states, leaving, staying.view(np.uint8), left, np.empty_like(left))

    def entries_of(self, choices: Flags) -> Flags:
        return np.repeat(choices, np.diff(self.game.sets.starts))

    def choices_with(self, entries: Flags) -> Flags:
        return np.logical_or.reduceat(entries, self.game.sets.starts[:-1])
