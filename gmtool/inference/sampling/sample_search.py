"""SampleSearch: importance sampling that searches its way past zeros, so that every sample has weight."""

from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.inference.problem import Problem, Solution
from gmtool.inference.propagation.buckets import Buckets
from gmtool.inference.sampling import rows_kernel
from gmtool.inference.sampling.guide import Codes, Guide
from gmtool.inference.sampling.importance import draw_states, estimates
from gmtool.inference.sampling.proposals import default_guide
from gmtool.inference.satisfiability import Feasibility
from gmtool.model.factors import Factors
from gmtool.stream.job import Job

_FIRST_ROWS = 4  # a sample may take thousands of searches
_UNKNOWN, _ALIVE, _DEAD = range(3)
_BYTES_PER_NODE = 200  # of a dictionary entry with its two objects, before their contents
_MOST_TRACE_BYTES = 2 << 30


class Searcher:
    """Draws each variable from q with the states that lead to no solution struck out: the backtrack-free q.

    The traces of the searches are kept in one AND/OR graph, with a node for each variable and context, so samples
    share what is known. With ``exact`` every state of a node is settled, and the weights are unbiased. Without it
    only the states drawn are, and the others count as alive, so the weights are too high until the graph fills in.
    Gogate and Dechter (2011), "SampleSearch: importance sampling in presence of determinism".
    """

    def __init__(self, factors: Factors, guide: Guide, job: Job, *, exact: bool) -> None:
        self.guide, self.exact, self.random = guide, exact, np.random.default_rng([job.seed, 3])
        self.feasibility = Feasibility(factors, job)
        self.traces: dict[int, dict[bytes, bytearray]] = {}
        self.room = job.room_for(2 * _MOST_TRACE_BYTES) / 2

    def __call__(self, variable: int, codes: Codes, weights: Floats) -> Ints:
        constrained = self.feasibility.encoding.constrained
        if variable not in constrained or variable in self.guide.exact_below:  # then q's zeros are all that there are
            return draw_states(weights, self.random)
        context = np.array([v for v in self.guide.buckets.contexts[variable] if v in constrained], np.intp)
        numbers, firsts = rows_kernel.group(codes, context)
        keys = codes[context][:, firsts].T
        possible = np.isfinite(self.guide.scores(variable, np.ascontiguousarray(codes[:, firsts])))
        nodes = [self._node(variable, key.tobytes(), own) for key, own in zip(keys, possible, strict=True)]
        weights += 1e-300 * possible[numbers]  # a state that is merely far less likely may turn out to be the only one
        states, pending = np.zeros(len(numbers), np.intp), np.arange(len(numbers))
        if self.exact:
            for node, state in np.argwhere(_statuses(nodes) == _UNKNOWN).tolist():
                self._settle(nodes[node], variable, state, context, keys[node])
        while len(pending):
            weights *= (_statuses(nodes) != _DEAD)[numbers]
            states[pending] = draw_states(weights[pending], self.random)
            for node, state in sorted(set(zip(numbers[pending].tolist(), states[pending].tolist(), strict=True))):
                self._settle(nodes[node], variable, state, context, keys[node])
            pending = np.flatnonzero(_statuses(nodes)[numbers, states] == _DEAD)
        return states

    def _node(self, variable: int, key: bytes, possible: Ints) -> bytearray:
        """Return the status of each state in a context. Once the memory is used up, new nodes are not kept."""
        traces = self.traces.setdefault(variable, {})
        if (node := traces.get(key)) is None:
            node = bytearray(_UNKNOWN if is_possible else _DEAD for is_possible in possible.tolist())
            self.room -= _BYTES_PER_NODE + len(key) + len(node)
            if self.room > 0:
                traces[key] = node
        return node

    def _settle(self, node: bytearray, variable: int, state: int, context: Ints, key: Ints) -> None:
        """A context that was reached has a solution, so its last state that is not dead needs no search."""
        if node[state] == _UNKNOWN:
            if node.count(_DEAD) == len(node) - 1:
                node[state] = _ALIVE
            else:
                assumed = [
                    *self.feasibility.literals(context, key).tolist(),
                    self.feasibility.encoding.literals[variable][state],
                ]
                node[state] = _ALIVE if self.feasibility.holds(assumed) else _DEAD


def _statuses(nodes: list[bytearray]) -> Ints:
    return np.frombuffer(b"".join(nodes), np.uint8).reshape(len(nodes), -1)  # type: ignore[return-value]


def searched_estimates(problem: Problem, guide: Guide, job: Job, exact: bool, **details: float) -> Iterator[Solution]:
    method, chooser = (
        "samplesearch" if exact else "samplesearch-traces",
        Searcher(problem.factors, guide, job, exact=exact),
    )
    return estimates(
        method,
        problem,
        guide,
        job,
        chooser=chooser,
        is_unbiased=exact,
        first_rows=_FIRST_ROWS,
        conditioner=None,
        **details,
    )


def sample_search(problem: Problem, job: Job, exact: bool = True) -> Iterator[Solution]:
    guide, ibound = default_guide(problem, Buckets.of(problem.factors, job), job)
    yield from searched_estimates(problem, guide, job, exact, ibound=ibound)


def sample_search_by_traces(problem: Problem, job: Job) -> Iterator[Solution]:
    return sample_search(problem, job, exact=False)
