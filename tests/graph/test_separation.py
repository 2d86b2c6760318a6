"""Separation and its relatives, against the moralisation criterion on networkx graphs."""

from itertools import combinations, pairwise

import networkx as nx
import numpy as np
import oracles
import pytest
import strategies
from hypothesis import given, strategies as st

import gmtool
from gmtool.model.graph import Graph


@st.composite
def questions(draw, kinds=("dag", "undirected", "chain")):
    """A graph, two sets X and Y, and a set that is given."""
    random, kind = np.random.default_rng(draw(strategies.seeds)), draw(st.sampled_from(kinds))
    names = random.permutation([f"n{i}" for i in range(random.integers(4, 9))]).tolist()
    level = {"dag": range(9), "undirected": [0] * 9, "chain": sorted(random.integers(0, 3, 9))}[kind]
    pairs = [pair for pair in combinations(range(len(names)), 2) if random.random() < 0.33]
    arcs, links = ([(names[a], names[b]) for a, b in pairs if (level[a] == level[b]) == same] for same in (False, True))
    graph = Graph.from_names(sorted(names), arcs, links)
    x, y, *rest = random.permutation(names).tolist()
    roles = random.choice(4, len(rest), p=[0.08, 0.08, 0.3, 0.54])
    xs, ys, zs = ([name for name, role in zip(rest, roles, strict=True) if role == wanted] for wanted in range(3))
    return graph, [x, *xs], [y, *ys], zs


def edges_of(graph):
    return [[tuple(graph.named(edge)) for edge in edges] for edges in (graph.arcs, graph.links)]


def is_separated(graph, xs, ys, zs):
    arcs, links = edges_of(graph)
    forwards, blocks = nx.DiGraph([*arcs, *links, *(link[::-1] for link in links)]), nx.Graph(links)
    forwards.add_nodes_from(graph.names)
    blocks.add_nodes_from(graph.names)
    above = {*xs, *ys, *zs}.union(*(nx.ancestors(forwards, name) for name in (*xs, *ys, *zs)))
    moral = nx.Graph(forwards.subgraph(above))
    for block in nx.connected_components(blocks.subgraph(above)):
        moral.add_edges_from(combinations({parent for parent, child in arcs if child in block}, 2))
    moral.remove_nodes_from(zs)
    return not any(nx.has_path(moral, x, y) for x in xs for y in ys)


def subsets(names):
    return (list(subset) for size in range(len(names) + 1) for subset in combinations(names, size))


@given(st.lists(questions(), min_size=5, max_size=5))
def test_separation_agrees_with_moralisation(several):
    for graph, xs, ys, zs in several:
        answer = gmtool.dsep(graph, xs, ys, given=zs)
        assert answer.separated == is_separated(graph, xs, ys, zs) == (answer.path is None)
        others = [name for name in graph.names if name not in (*xs, *zs)]
        expected = [name for name in others if is_separated(graph, xs, [name], zs)]
        assert gmtool.dsep(graph, xs, given=zs, find="separated").found == expected


@given(questions(kinds=["dag"]))
def test_the_path_in_a_dag_is_simple_and_open(question):
    graph, xs, ys, zs = question
    answer, dag = gmtool.dsep(graph, xs, ys, given=zs), nx.DiGraph(edges_of(graph)[0])
    if path := answer.path:
        assert path[0] in xs and path[-1] in ys and len(set(path)) == len(path) == len(answer.reasons) + 2
        assert all(dag.has_edge(a, b) or dag.has_edge(b, a) for a, b in pairwise(path))
        for a, b, c in zip(path, path[1:], path[2:], strict=False):
            is_collider = dag.has_edge(a, b) and dag.has_edge(c, b)
            assert bool({b, *nx.descendants(dag, b)} & set(zs)) if is_collider else b not in zs


@given(questions(), st.booleans())
def test_a_separator_is_minimal_and_is_found_whenever_one_exists(question, hide):
    graph, xs, ys, zs = question
    forced, hidden = ([], zs) if hide else (zs, [])
    found = gmtool.dsep(graph, xs, ys, given=forced, hidden=hidden, find="separator").found
    free = [name for name in graph.names if name not in (*xs, *ys, *zs)]
    separators = [{*subset, *forced} for subset in subsets(free) if is_separated(graph, xs, ys, [*subset, *forced])]
    assert (found is None) == (not separators)
    assert found is None or (set(found) in separators and not any(other < set(found) for other in separators))


@given(questions())
def test_the_blanket_is_what_cannot_be_separated_given_all_the_rest(question):
    graph, xs, *_ = question
    rest = [name for name in graph.names if name not in xs]
    expected = [
        name for name in rest if not is_separated(graph, xs, [name], [other for other in rest if other != name])
    ]
    assert gmtool.dsep(graph, xs, find="blanket").found == expected


@given(questions())
def test_markov_statements_hold_and_cover_every_missing_edge(question):
    graph = question[0]
    missing = set(map(frozenset, combinations(graph.names, 2))) - {frozenset(e) for es in edges_of(graph) for e in es}
    for find in ("local", "pairwise"):
        statements = gmtool.dsep(graph, find=find).statements
        assert all(is_separated(graph, *statement.values()) for statement in statements)
        assert {frozenset((s["x"][0], y)) for s in statements for y in s["y"]} == missing


@given(strategies.seeds)
def test_adjusting_for_a_backdoor_set_gives_the_effect_of_the_intervention(seed):
    network = strategies.bayesian_network(np.random.default_rng(seed), 6)
    cause, effect = (network.variables[network.order[place]] for place in (3, 5))
    found = gmtool.dsep(network, cause.name, effect.name, find="backdoor").found
    names, weights = [cause.name, effect.name, *found], oracles.worlds(network)
    joint, given_cause, strata = (oracles.summed_to(network, weights, n) for n in (names, [cause.name, *found], found))
    x, y = cause.states[0], effect.states[0]
    adjusted = sum(joint[x, y, *z] / given_cause[x, *z] * share for z, share in strata.items())
    assert gmtool.infer(network, do={cause.name: x}).marginals[effect.name][y] == pytest.approx(float(adjusted))


def test_a_hidden_confounder_leaves_no_backdoor_set():
    assert gmtool.dsep("u -> x -> y; u -> y", "x", "y", find="backdoor").found == ["u"]
    assert gmtool.dsep("u -> x -> y; u -> y", "x", "y", find="backdoor", hidden="u").as_dict()["found"] is None


@given(strategies.networks(kinds=["bayesian"]), st.data())
def test_separation_implies_independence(network, data):
    if len(names := data.draw(st.permutations(list(network.variables.numbers)))) > 1:
        answer = gmtool.dsep(network, names[0], names[1], given=names[2:4], test=True)
        assert answer.test["independent"] or not answer.separated


def test_the_numbers_can_hold_an_independence_that_the_graph_does_not():
    xor = [(["a"], [0.5, 0.5]), (["b"], [0.5, 0.5]), (["a", "b", "c"], [[[1, 0], [0, 1]], [[0, 1], [1, 0]]])]
    network = gmtool.Network.from_tables("bayesian-network", dict.fromkeys("abc", (0, 1)), xor)
    alone, together = gmtool.dsep(network, "a", "c", test=True), gmtool.dsep(network, "a,b", "c", test=True)
    assert (alone.separated, alone.test["independent"], together.test["independent"]) == (False, True, False)
    assert together.test["mutual_information"] == pytest.approx(np.log(2))


def test_a_file_of_queries(file):
    path = file("queries.txt", '# a comment\n\nA C | B\r\nA, C\n"A", B  C |\n')
    assert [query.separated for query in gmtool.dsep("A -> B -> C", queries=path).queries] == [True, False, False]
    with pytest.raises(gmtool.InputError, match=r"queries\.txt:2: there is no variable 'D'"):
        gmtool.dsep("A -> B -> C", queries=file("queries.txt", "A B\nA D"))


@pytest.mark.parametrize(
    ("graph", "message"),
    [("A -> B -> A", "cycle"), ("A -> B; B -- C; C -- A", "cycle"), ("A -> A; B", "itself"), ("A -> B, C -> D", "';'")],
)
def test_what_is_no_chain_graph_is_refused(graph, message):
    with pytest.raises(gmtool.InputError, match=message):
        gmtool.dsep(graph, "A", "B")


def test_a_long_chain_needs_no_recursion():
    graph = Graph([str(node) for node in range(30_000)], list(pairwise(range(30_000))))
    assert len(gmtool.dsep(graph, "0", "29999").path) == 30_000
