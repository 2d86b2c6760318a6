"""Which observations a decision needs, against d-separation."""

import random

import networkx as nx
import numpy as np
import pytest

from gmtool.decision.diagrams import relevance
from gmtool.decision.diagrams.problem import Problem
from gmtool.model.factors import Factor


def problem_of(parents, decisions, utilities, tolerance=None):
    tables = {v: Factor((*own, v), None) for v, own in enumerate(parents) if v not in decisions}
    sees = {decision: parents[decision] for decision in decisions}
    return Problem(np.full(len(parents), 2), tables, sees, [Factor(u, None) for u in utilities], {}, tolerance)


@pytest.mark.parametrize("tolerance", [None, 1.0])
def test_a_decision_needs_just_what_is_not_d_separated_from_its_utilities(tolerance):
    for seed in range(150):
        draw = random.Random(seed)
        parents = [tuple(draw.sample(range(v), min(v, draw.randint(0, 2)))) for v in range(10)]
        decisions = sorted(draw.sample(range(10), 4))
        utilities = {f"u{number}": tuple(draw.sample(range(10), 2)) for number in range(3)}
        graph = nx.DiGraph([(v, name) for name, scope in utilities.items() for v in scope])
        graph.add_nodes_from(range(10))
        graph.add_edges_from((v, child) for child, own in enumerate(parents) if child not in decisions for v in own)

        found = relevance.requisite_with_memory(problem_of(parents, decisions, utilities.values(), tolerance))

        for decision in reversed(decisions):
            known = {v for earlier in decisions if earlier <= decision for v in (*parents[earlier], earlier)}
            own = nx.descendants(graph, decision) & utilities.keys()
            given = known | (utilities.keys() - own if tolerance else set())
            needed = {v for v in known - {decision} if own and not nx.is_d_separator(graph, own, v, given - {v})}
            assert sorted(found[decision]) == sorted(needed)
            graph.add_edges_from((v, decision) for v in needed)


def test_the_ball_visits_each_node_of_a_chain_of_stages_once(monkeypatch):
    stages, visits, roll = 200, [], relevance._Ball.roll
    parents = [own for s in range(0, 2 * stages, 2) for own in ((s - 2, s - 1) if s else (), (s,))]
    decisions = range(1, 2 * stages, 2)
    monkeypatch.setattr(relevance._Ball, "roll", lambda *given: visits.extend(found := roll(*given)) or found)

    found = relevance.requisite_with_memory(problem_of(parents, decisions, [(d - 1, d) for d in decisions]))

    assert found == {decision: (decision - 1,) for decision in decisions}
    assert len(visits) == 3 * stages
