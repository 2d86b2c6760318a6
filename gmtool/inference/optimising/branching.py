"""Mini-bucket bounds on the best value, and branch and bound under them."""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import reduce
from itertools import chain

import numpy as np

from gmtool.arrays import Ints, starts_of
from gmtool.errors import ImpossibleEvidence
from gmtool.inference.contraction.algebras import MaxProduct
from gmtool.inference.contraction.table import Table
from gmtool.inference.optimising.beam import Beam
from gmtool.inference.optimising.branch_kernel import Brancher
from gmtool.inference.optimising.dual_kernel import Shifter
from gmtool.inference.optimising.standing import Standing
from gmtool.inference.propagation.buckets import Buckets, MiniBuckets
from gmtool.inference.propagation.ladder import sized
from gmtool.inference.sampling.guide import Guide, check_sizes
from gmtool.inference.simplify import Simplified
from gmtool.model.factors import Factors
from gmtool.stream.job import Job

_FIRST_ENTRIES, _GROWTH = 1 << 17, 6
_BYTES_PER_ENTRY = 40
_STEPS_PER_TURN = 200_000
_STEPS_PER_ENTRY = 0.5  # of search, before it is time for larger tables
_MOST_CACHE_SLOTS = 1 << 23
_LARGEST_RECORD = 1 << 25  # states, over all the subtrees' assignments
_NARROWEST, _WIDEST = 128, 1 << 15  # a beam
_SHIFT_VISITS = 3e7


def branch_and_bound(standing: Standing, random: np.random.Generator, job: Job, search: bool = True) -> Iterator[bool]:
    """Bound with ever larger mini-buckets, and search under each for about as long as it took to make."""
    view, entries = None, float(_FIRST_ENTRIES)
    while True:
        if view is not standing.view:
            view, reached = standing.view, 0.0
            check_sizes(view.factors.sizes)
            logs = _shifted(view.factors, job)
            buckets = Buckets.of(logs, job)
        structure = sized(buckets, None, entries, _BYTES_PER_ENTRY, job)
        is_last = not job.has_room(entries * _BYTES_PER_ENTRY)
        if structure.ibound > reached or is_last:
            reached, tree = structure.ibound, _SearchTree(logs, structure, job)
            standing.offer(view, tree.completed(None))
            standing.limit(tree.bound)
            yield False
            if search and not structure.is_exact:
                beam = Beam(Guide.of_messages(logs, structure, tree.messages), job)
                standing.offer(view, beam.best(int(min(max(entries / 2 / beam.visited, _NARROWEST), _WIDEST))))
                del beam
                yield False
            if search and tree.can_search:
                yield from _search(standing, view, tree, math.inf if is_last else entries * _STEPS_PER_ENTRY, job)
            del tree
        if is_last and view is standing.view:
            return
        entries *= _GROWTH if view is standing.view else 1


def _search(standing: Standing, view: Simplified, tree: "_SearchTree", steps: float, job: Job) -> Iterator[bool]:
    """Ask for values nearer and nearer the best one's. Each failure lowers the bound, and a success is optimal."""
    for share in (0.7, 0.45, 0.2, 0.0):
        gap = min(standing.upper - standing.value, 1e300)
        need = (
            standing.value + share * gap + standing.tolerance / 2 if standing.value > -math.inf else -math.inf
        ) - tree.bound
        tree.brancher.ask(need)
        while not tree.brancher.search(_STEPS_PER_TURN):
            job.advance()
            yield False
            if (steps := steps - _STEPS_PER_TURN) < 0 or (view is not standing.view and steps < math.inf):
                return
        regret, states = tree.brancher.outcome()
        if regret == -math.inf and standing.value == -math.inf:
            raise ImpossibleEvidence
        if regret > need:
            standing.offer(view, tree.completed(states))
        standing.limit(tree.bound + regret)
        yield False


def _shifted(factors: Factors, job: Job) -> Factors:
    """Return the logarithms after cost shifting, which tightens the mini-buckets too."""
    shifter = Shifter(factors)
    for _ in range(max(1, min(int(_SHIFT_VISITS / (len(factors.values) + 8 * len(factors.members))), 100))):
        job.advance()
        shifter.sweep(1)
    tables, unary = shifter.shifted()
    starts = factors.state_starts
    constant = float(unary[starts[:-1][factors.sizes == 1]].sum())
    own = [((v,), unary[starts[v] : starts[v + 1]]) for v in np.flatnonzero(factors.sizes > 1).tolist()]
    return replace(factors, values=tables).extended([*own, ((), np.array(constant))])


def bounding_messages(logs: Factors, structure: MiniBuckets, job: Job) -> list[Table]:
    """Return each mini-bucket's message: max Σᵣ fᵣ ≤ Σᵣ max fᵣ, after shifts that make the fᵣ's max-marginals equal.

    Ihler, Flerova, Dechter and Otten (2012), "Join-graph based cost-shifting schemes".
    """
    algebra, messages = MaxProduct(logs.sizes, job), list[Table]()
    starts = logs.table_starts.tolist()

    def product(tables: list[Table]) -> Table:
        ordered = sorted(tables, key=lambda table: len(table.values))
        return reduce(lambda one, other: algebra.contract(one, other, one.scope + other.scope), ordered)

    for own in structure.of_variable.values():
        minis = [structure.minis[number] for number in own]
        tables = [
            product(
                [
                    *(
                        Table(logs.scopes[n], logs.values[starts[n] : starts[n + 1]], logarithmic=True)
                        for n in mini.factors
                    ),
                    *(messages[s] for s in mini.senders),
                ]
            )
            for mini in minis
        ]
        shifts = [algebra.unit]
        if len(minis) > 1:
            shared = tuple(set.intersection(*(set(mini.scope) for mini in minis)))
            marginals = [algebra.contract(table, algebra.unit, shared) for table in tables]
            mean = product(marginals).powered(1 / len(minis))
            shifts = [product([mean, marginal.powered(-1)]) for marginal in marginals]
        messages += (
            algebra.contract(t, shift, mini.scope[1:]) for t, shift, mini in zip(tables, shifts, minis, strict=True)
        )
    return messages


class _SearchTree:
    """The pseudo tree without its exact subtrees, which need no search. Marinescu and Dechter (2009), "Memory
    intensive AND/OR search for combinatorial optimization in graphical models".
    """

    def __init__(self, logs: Factors, structure: MiniBuckets, job: Job) -> None:
        buckets, root, first = structure.buckets, len(logs.sizes), len(logs)
        messages = self.messages = [
            (message.scope, message.values) for message in bounding_messages(logs, structure, job)
        ]
        constants = [*(logs[number].table for number in buckets.constants), *(table for s, table in messages if not s)]
        self.bound = math.fsum(table.item() for table in constants)
        if self.bound == -math.inf:
            raise ImpossibleEvidence
        tables, contexts, children = ([list[int]() for _ in range(root + 1)] for _ in range(3))
        below, sent = np.zeros(root + 1, np.intp), np.zeros(root + 1, np.intp)
        for variable, own in structure.of_variable.items():
            arriving = [first + sender for number in own for sender in structure.minis[number].senders]
            tables[variable], sent[variable] = [*buckets.held[variable], *arriving, *(first + n for n in own)], len(own)
            if variable not in structure.exact_below:
                contexts[variable], below[variable] = buckets.contexts[variable], below[variable] + 1
                children[parent := [*contexts[variable][:1], root][0]].append(variable)
                below[parent] += below[variable]
        below[root] += 1
        for own_children in children:
            own_children.sort(key=below.__getitem__)
        self.can_search = below.sum() <= _LARGEST_RECORD
        self.preorder, self.top_down, self.exact_below = (
            list(_preorder(root, children))[1:],
            buckets.order[::-1],
            structure.exact_below,
        )
        slots = 1 << int(math.log2(min(max(structure.entries / 4, 1024), _MOST_CACHE_SLOTS)))
        everything = replace(logs, sizes=np.append(logs.sizes, 1)).extended(messages)
        records = starts_of(below * self.can_search)
        self.brancher = Brancher(
            everything, _ragged(tables), sent, _ragged(contexts), _ragged(children), records, slots
        )
        self.count = root

    def completed(self, states: Ints | None) -> Ints:
        """Return a whole assignment: the search's ``states``, if there are any, and the bounds' choice for the rest."""
        assignment, rest = np.zeros(self.count, np.intp), self.top_down
        if states is not None:
            assignment[self.preorder] = states[1:]
            rest = [variable for variable in rest if variable in self.exact_below]
        self.brancher.complete(assignment, np.array(rest, np.intp))
        return assignment


def _preorder(root: int, children: list[list[int]]) -> Generator[int, None, None]:
    waiting = [root]
    while waiting:
        yield (variable := waiting.pop())
        waiting += reversed(children[variable])


def _ragged(rows: list[list[int]]) -> tuple[Ints, Ints]:
    return starts_of(list(map(len, rows))), np.fromiter(chain.from_iterable(rows), np.intp)
