"""Sign propagation: which way one more observation moves every variable.

Signs multiply along each open trail from the observation, and add over the trails. At an observed child, a trail
passes between two parents with the sign of their product synergy, which is explaining away.
Druzdzel and Henrion (1993), "Efficient reasoning in qualitative probabilistic networks".
"""

from collections import deque
from collections.abc import Iterator, Mapping

from gmtool.model.graph import Graph, reachable
from gmtool.model.qualitative import QualitativeNetwork, Sign, sign_of, sign_sum
from gmtool.stream.job import Job

_Visit = tuple[int, bool, bool]  # a variable, whether the trail came from a parent of it, and whether it rises
_TURNS = {"+": (False,), "-": (True,), "?": (False, True), "0": ()}


class Propagation:
    """Takes interventions first, and then observations. Each has its effect given those before it."""

    def __init__(self, network: QualitativeNetwork, job: Job) -> None:
        self.network, self.job = network, job
        self.influences = [dict(family.influences) for family in network.families]
        self.graph: Graph = network.graph
        self.known: dict[int, int] = {}
        self.above_known: set[int] = set()  # the observed variables and their ancestors

    def intervene(self, variable: int, state: int) -> list[Sign]:
        self.influences[variable] = {}
        self.graph = Graph(self.graph.names, [arc for arc in self.graph.arcs if arc[1] != variable])
        return self.observe(variable, state)

    def observe(self, variable: int, state: int) -> list[Sign]:
        """Return the sign of the change in each variable's chance of being at or above any one of its states."""
        highest = len(self.network.variables[variable].states) - 1
        starts = [(variable, False, rises) for rises in (False, True) if (state > 0 if rises else state < highest)]
        signs: list[Sign] = ["0"] * len(self.influences)
        for node, _, rises in self._visits(starts):
            signs[node] = sign_sum(signs[node], sign_of(rises, not rises))
        self.known[variable] = state
        self.above_known |= reachable([variable], self.graph.parents)
        return signs

    def _visits(self, starts: list[_Visit]) -> Mapping[_Visit, int]:
        """Return all that trails may reach, each with the variables that every trail to it passes, as bits.

        A trail never comes back to a variable, so none goes on to one of those. Unlike marking the first trail alone,
        that misses no trail whatever the order of the messages. A visit is repeated only if its set has shrunk.
        """
        passed, waiting = {start: 1 << start[0] for start in starts}, deque(starts)
        while waiting:
            self.job.advance()
            node, from_parent, rises = visit = waiting.popleft()
            for other, downwards, sign in self._moves(node, from_parent):
                if other in self.known or passed[visit] >> other & 1:
                    continue
                trail = passed[visit] | 1 << other
                for reached in ((other, downwards, rises != turns) for turns in _TURNS[sign]):
                    if (common := trail & passed.get(reached, trail)) != passed.get(reached):
                        passed[reached] = common
                        waiting.append(reached)
        return passed

    def _moves(self, node: int, from_parent: bool) -> Iterator[tuple[int, bool, Sign]]:
        if not from_parent:
            yield from ((parent, False, self._influence(parent, node)) for parent in self.influences[node])
        for child in self.graph.children[node]:
            yield child, True, self._influence(node, child)
            if child in self.above_known:
                others = (other for other in self.influences[child] if other != node)
                yield from ((other, False, self._intercausal(node, other, child)) for other in others)

    def _influence(self, parent: int, child: int) -> Sign:
        """Dominance over three or more states does not survive their reweighting by evidence from below."""
        sign = self.influences[child][parent]
        is_unsure = child in self.above_known and len(self.network.variables[child].states) > 2
        return "?" if is_unsure and sign != "0" else sign

    def _intercausal(self, one: int, other: int, child: int) -> Sign:
        """A product synergy says nothing where the child is known only through its descendants."""
        if "0" in (self.influences[child][one], self.influences[child][other]):
            return "0"
        synergy = self.network.families[child].synergies.get((min(one, other), max(one, other)))
        return synergy.product.get(self.known[child], "?") if synergy and child in self.known else "?"
