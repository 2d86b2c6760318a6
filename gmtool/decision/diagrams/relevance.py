"""What a diagram's graph says about which observations matter.

Shachter (1998), "Bayes-ball: the rational pastime".
"""

from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import replace

from gmtool.decision.diagrams.problem import Problem
from gmtool.model.factors import Scope
from gmtool.model.graph import reachable


class Arcs:
    """A problem's graph, with arcs into only those decisions that ``inform`` has been told of.

    Utility j is the node after the variables' plus j.
    """

    def __init__(self, problem: Problem, sees: Mapping[int, Scope]) -> None:
        self.problem, self.first_utility = problem, len(problem.sizes)
        self.parents: list[Scope] = [()] * (self.first_utility + len(problem.utilities))
        self.children: list[list[int]] = [[] for _ in self.parents]
        for variable, (scope, _) in problem.tables.items():
            self.inform(variable, scope[:-1])
        for node, (scope, _) in enumerate(problem.utilities, start=self.first_utility):
            self.inform(node, scope)
        for decision, seen in sees.items():
            self.inform(decision, seen)

    def inform(self, node: int, parents: Scope) -> None:
        for parent in self.parents[node]:
            self.children[parent].remove(node)
        self.parents[node] = parents
        for parent in parents:
            self.children[parent].append(node)

    def utilities_below(self, decision: int) -> set[int]:
        return {node for node in reachable([decision], self.children) if node >= self.first_utility}

    def relevant(self, decision: int, known: Collection[int]) -> tuple[set[int], set[int]]:
        """Return the nodes whose states, and the nodes whose tables, can change which option is best."""
        ball = _Ball(self)
        ball.roll([node for node in ball.descend(decision) if node >= self.first_utility], {decision, *known})
        return ball.visited, ball.went_up


class _Ball:
    """The marks that Bayes-ball leaves, on its way from the utilities below some decisions."""

    def __init__(self, arcs: Arcs) -> None:
        self.arcs = arcs
        self.below: set[int] = set()  # the decisions and their descendants
        self.visited: set[int] = set()
        self.went_up: set[int] = set()
        self.went_down: set[int] = set()

    def descend(self, decision: int) -> list[int]:
        """Take in a decision, and return it with those of its descendants that are new."""
        found = [decision]
        self.below.add(decision)
        for node in found:  # grows as it is read
            fresh = [child for child in self.arcs.children[node] if child not in self.below]
            self.below.update(fresh)
            found += fresh
        return found

    def roll(self, sources: Iterable[int], known: Container[int]) -> list[int]:
        """Start at each source as if from a child, and return the nodes that are visited for the first time.

        Under exponential utility the other utilities multiply, and so weigh the states as evidence would.
        """
        arcs, problem = self.arcs, self.arcs.problem
        found, waiting = [], [(node, True) for node in sources]
        while waiting:
            node, from_child = waiting.pop()
            if node not in self.visited:
                self.visited.add(node)
                found.append(node)
            if node >= arcs.first_utility:
                is_given = problem.tolerance is not None and node not in self.below
            else:
                is_given = node in problem.observed or node in known
            if from_child != is_given and node not in self.went_up:
                self.went_up.add(node)
                waiting += [(parent, True) for parent in arcs.parents[node]]
            if not is_given and node not in self.went_down:
                self.went_down.add(node)
                waiting += [(child, False) for child in arcs.children[node]]
        return found


def requisite_with_memory(problem: Problem) -> dict[int, Scope]:
    """Return what each decision needs of all that was seen or decided before it, earliest decision first.

    From the last decision back, that is what the ball reaches of the known variables. If a decision sways the next,
    its ball would leave all the marks of the next one's, so it only adds to them; otherwise it starts afresh.
    Cost: O(nodes + arcs) for each run of decisions that sway the next, and so linear on a chain of stages.
    """
    history = dict.fromkeys(variable for decision, seen in problem.sees.items() for variable in (*seen, decision))
    known = {variable: place for place, variable in enumerate(history)}
    arcs = Arcs(problem, {})  # an arc from one known variable to another blocks no path and opens none
    ball, needed = _Ball(arcs), list[int]()
    for decision in reversed(list(problem.sees)):
        while next(reversed(known)) != decision:
            known.popitem()
        fresh = ball.descend(decision)
        if set(needed).isdisjoint(fresh):
            ball, needed = _Ball(arcs), []
            fresh = ball.descend(decision)
        reached = needed + ball.roll([*needed, *(node for node in fresh if node >= arcs.first_utility)], known)
        needed = sorted((v for v in reached if v != decision and v in known), key=known.__getitem__)
        arcs.inform(decision, tuple(needed))
    return {decision: arcs.parents[decision] for decision in problem.sees}


def reduced(problem: Problem) -> Problem:
    """Drop the arcs into decisions that cannot matter when nothing is remembered (Lauritzen and Nilsson, 2001)."""
    arcs, changed = Arcs(problem, problem.sees), True
    while changed:
        changed = False
        for decision in reversed(list(problem.sees)):
            visited, _ = arcs.relevant(decision, seen := arcs.parents[decision])
            if not visited.issuperset(seen):
                arcs.inform(decision, tuple(variable for variable in seen if variable in visited))
                changed = True
    return replace(problem, sees={decision: arcs.parents[decision] for decision in problem.sees})
