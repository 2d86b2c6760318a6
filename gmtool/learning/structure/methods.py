"""The one table of ways to find a graph. It feeds dispatch, ``--help`` and the tests."""

from collections.abc import Iterator
from typing import NamedTuple

from gmtool.learning.structure import by_tests, greedy, trees
from gmtool.learning.structure.exact import ExactSearch, exact
from gmtool.learning.structure.orders import order_search
from gmtool.learning.structure.search import Found, Search, Searcher
from gmtool.stream.job import Job

# In steps of about a nanosecond.
_PROMPT_WORK = 3e8  # a proof this cheap is not worth guessing ahead of
_PROOF_WORK = 3e10


def auto(search: Search, job: Job) -> Iterator[Found]:
    """Search over orders, and then prove the optimum if that fits the memory and takes under a minute."""
    proof = ExactSearch(search)
    work, memory = proof.cost()
    fits = work < _PROOF_WORK * search.effort**2 and job.has_room(memory)
    if not fits or work > _PROMPT_WORK:
        yield from order_search(search, job)
    if fits:
        yield proof.solve(job)


class Method(NamedTuple):
    search: Searcher
    summary: str
    needs_whole_rows: bool = True  # then gaps call for structural EM
    needs_target: bool = False
    uses_tests: bool = False
    is_directed: bool = True
    takes_start: bool = False


METHODS = {
    "auto": Method(auto, "exact where that fits, and otherwise order-search", takes_start=True),
    "exact": Method(exact, "dynamic programming, which proves the optimum; up to 25 columns"),
    "order-search": Method(order_search, "annealing over orders, until it stops improving", takes_start=True),
    "hill-climbing": Method(greedy.hill_climbing, "add, drop or reverse arcs while that gains", takes_start=True),
    "tabu": Method(greedy.tabu, "hill climbing that goes on past a local optimum", takes_start=True),
    "pc": Method(by_tests.pc, "the stable PC algorithm, from tests of independence", False, uses_tests=True),
    "ic-star": Method(by_tests.ic_star, "as pc, and marks where there may be hidden causes", False, uses_tests=True),
    "chow-liu": Method(trees.chow_liu, "the tree of greatest likelihood", False),
    "naive-bayes": Method(trees.naive_bayes, "the target is the one parent of every other", False, needs_target=True),
    "tan": Method(trees.tree_augmented, "naive Bayes, and a tree among the others", False, needs_target=True),
    "neighbourhood": Method(greedy.neighbourhoods, "a Markov network, from the best predictors", is_directed=False),
}
