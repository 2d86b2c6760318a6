"""Depth-first AND/OR search under mini-bucket bounds, on an explicit stack so that it can be paused."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double, short, ulonglong

from gmtool.arrays import Ints
from gmtool.model.factors import Factors

_NOTHING = cython.declare(double, -np.inf)
Ragged = tuple[Ints, Ints]  # starts, and items


@cython.final
@cython.cclass
class Brancher:
    """A subtree's regret is its best value less the mini-buckets' bound on it, and so at most zero.

    Each variable is asked whether its regret is above a ``need``. If it is, the answer is exact and comes with the
    subtree's assignment; if not, the answer is an upper bound. Either is cached by context. The last variable is a
    root with one state, above the real roots.
    """

    sizes: intp[::1]
    state_starts: intp[::1]
    scope_starts: intp[::1]
    members: intp[::1]
    strides: intp[::1]
    table_starts: intp[::1]
    logs: double[::1]
    # By variable: the tables of its bucket and then its own messages, its context, and its children that need search.
    table_list_starts: intp[::1]
    table_lists: intp[::1]
    messages_each: intp[::1]
    context_starts: intp[::1]
    contexts: intp[::1]
    child_starts: intp[::1]
    children: intp[::1]
    parent: intp[::1]
    solution_starts: intp[::1]
    solutions: short[::1]  # each subtree's best assignment so far, in preorder
    salt: ulonglong[::1]
    cache_keys: ulonglong[::1]
    cache_bounds: double[::1]
    # The stack, by variable:
    state: intp[::1]
    regret: double[::1]  # of each state not yet tried, in this bucket alone
    need: double[::1]
    bound: double[::1]  # the best over the states tried
    ceiling: double[::1]  # from the cache
    running: double[::1]  # over the present state and its children so far
    next_child: intp[::1]
    key: ulonglong[::1]
    current: intp
    root: intp

    def __init__(
        self,
        logs: Factors,
        tables: Ragged,
        messages_each: Ints,
        contexts: Ragged,
        children: Ragged,
        solution_starts: Ints,
        slots: int,
    ) -> None:
        self.sizes, self.state_starts, self.scope_starts = logs.sizes, logs.state_starts, logs.scope_starts
        self.members, self.strides, self.table_starts, self.logs = (
            logs.members,
            logs.strides,
            logs.table_starts,
            logs.values,
        )
        (self.table_list_starts, self.table_lists), self.messages_each = tables, messages_each
        (self.context_starts, self.contexts), (self.child_starts, self.children) = contexts, children
        count = len(logs.sizes)
        parent = np.full(count, -1, np.intp)
        parent[children[1]] = np.repeat(np.arange(count), np.diff(children[0]))
        self.parent, self.root, self.current = parent, count - 1, -1
        self.solution_starts, self.solutions = solution_starts, np.zeros(solution_starts[count], np.int16)
        self.salt = np.random.default_rng(0).integers(1, 2**64, logs.state_starts[count] + count, np.ulonglong)
        self.cache_keys, self.cache_bounds = np.zeros(slots, np.ulonglong), np.empty(slots)
        self.state, self.next_child = np.zeros((2, count), np.intp)
        self.need, self.bound, self.ceiling, self.running = np.zeros((4, count))
        self.regret, self.key = np.empty(logs.state_starts[count]), np.zeros(count, np.ulonglong)

    def ask(self, need: double) -> None:
        """Start the search for an assignment whose regret is above ``need``."""
        self.current = self.root
        self._enter(self.root, need)

    def search(self, steps: intp) -> bool:
        """Go on for so many steps, and return whether the search has ended."""
        with cython.nogil:
            while steps and self.current >= 0:
                self._step(self.current)
                steps -= 1
        return bool(self.current < 0)

    def outcome(self) -> tuple[float, Ints]:
        """Return the root's regret or a bound on it and, if it is above the need, the states in preorder."""
        start: intp = self.solution_starts[self.root]
        return float(self.bound[self.root]), np.array(self.solutions[start:], np.intp)

    def complete(self, assignment: Ints, variables: intp[::1]) -> None:
        """Give each of these variables in turn its state of least regret."""
        np.asarray(self.state)[: len(assignment)] = assignment
        with cython.nogil:
            for index in range(variables.shape[0]):
                self._weigh(variables[index])
                self.state[variables[index]] = self._best_untried(variables[index])
        assignment[:] = np.asarray(self.state)[: len(assignment)]

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _weigh(self, variable: intp) -> cython.void:
        start, size, last = self.state_starts[variable], self.sizes[variable], self.table_list_starts[variable + 1]
        self.state[variable] = 0
        for state in range(size):
            self.regret[start + state] = 0
        for slot in range(self.table_list_starts[variable], last):
            table = self.table_lists[slot]
            at = self.table_starts[table]
            stride: intp = 0
            for place in range(self.scope_starts[table], self.scope_starts[table + 1]):
                at += self.state[self.members[place]] * self.strides[place]
                stride += (self.members[place] == variable) * self.strides[place]
            is_message: bint = slot >= last - self.messages_each[variable]
            if is_message and self.logs[at] == _NOTHING:
                continue  # every state is then impossible already
            for state in range(size):
                self.regret[start + state] += -self.logs[at] if is_message else self.logs[at + state * stride]

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _best_untried(self, variable: intp) -> intp:
        start = self.state_starts[variable]
        best: intp = 0
        for state in range(1, self.sizes[variable]):
            if self.regret[start + state] > self.regret[start + best]:
                best = state
        return best

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _enter(self, variable: intp, need: double) -> cython.void:
        key = self.salt[self.regret.shape[0] + variable]
        for place in range(self.context_starts[variable], self.context_starts[variable + 1]):
            key ^= self.salt[self.state_starts[self.contexts[place]] + self.state[self.contexts[place]]]
        slot: intp = key & cython.cast(ulonglong, self.cache_keys.shape[0] - 1)
        self.key[variable], self.need[variable], self.next_child[variable] = key, need, -1
        self.ceiling[variable] = self.cache_bounds[slot] if self.cache_keys[slot] == key else 0
        self.bound[variable] = self.ceiling[variable] if self.ceiling[variable] <= need else _NOTHING
        if self.ceiling[variable] > need:
            self._weigh(variable)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _step(self, variable: intp) -> cython.void:
        """Try a variable's next state, or go on to its next child, or return to its parent."""
        wanted, child = max(self.need[variable], self.bound[variable]), self.next_child[variable]
        if child < 0 and self.bound[variable] < self.ceiling[variable]:
            state = self._best_untried(variable)
            regret = self.regret[self.state_starts[variable] + state]
            if regret > wanted:
                self.state[variable], self.running[variable] = state, regret
                self.regret[self.state_starts[variable] + state] = _NOTHING
                self.next_child[variable] = self.child_starts[variable]
                return
            self.bound[variable] = min(max(self.bound[variable], regret), self.ceiling[variable])
        if child < 0:
            self._leave(variable)
        elif child == self.child_starts[variable + 1]:
            self._record(variable)
            self.bound[variable], self.next_child[variable] = self.running[variable], -1
        else:
            self.current = self.children[child]
            self._enter(self.current, wanted - self.running[variable])

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _leave(self, variable: intp) -> cython.void:
        slot: intp = self.key[variable] & cython.cast(ulonglong, self.cache_keys.shape[0] - 1)
        self.cache_keys[slot], self.cache_bounds[slot] = self.key[variable], self.bound[variable]
        parent = self.current = self.parent[variable]
        if parent < 0:
            return
        self.running[parent] += self.bound[variable]
        if self.bound[variable] > self.need[variable]:
            self.next_child[parent] += 1
        else:  # the state has failed; rounding must not make it look as if it had succeeded
            failed = min(self.running[parent], max(self.need[parent], self.bound[parent]))
            self.bound[parent], self.next_child[parent] = max(self.bound[parent], failed), -1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _record(self, variable: intp) -> cython.void:
        at = self.solution_starts[variable]
        self.solutions[at] = self.state[variable]
        for child in range(self.child_starts[variable], self.child_starts[variable + 1]):
            for source in range(
                self.solution_starts[self.children[child]], self.solution_starts[self.children[child] + 1]
            ):
                at += 1
                self.solutions[at] = self.solutions[source]
