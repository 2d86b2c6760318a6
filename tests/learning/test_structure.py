"""Scores, tests and searches, against enumeration."""

import math
from collections import Counter, defaultdict
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from learning_cases import best_score, drawn, every_dag, family_score, random_rows, weighted_rows

import gmtool
from gmtool.graph.equivalence import PartialDag, differences, equivalence_class
from gmtool.learning import independence
from gmtool.learning.scores import SCORES, Score, Scorer
from gmtool.learning.structure.methods import METHODS
from gmtool.model.data import Data
from gmtool.model.graph import Graph
from gmtool.model.network import Network

QUICK = {"effort": 0.2, "threads": 1}


def numbered(data, edges):
    numbers = data.variables.numbers
    return [tuple(sorted(numbers[a] for a, b in edges if b == name)) for name in numbers]


def graph_score(data, edges, score):
    return sum(family_score(data, child, own, score) for child, own in enumerate(numbered(data, edges)))


def noisy(arcs, count=4000, hidden="", gaps=0.0):
    """Return rows in which each variable is a noisy OR of its parents."""
    graph, tables = nx.DiGraph([tuple(arc) for arc in arcs.split()]), []
    for child in graph:
        parents = list(graph.predecessors(child))
        off = 0.9 * 0.2 ** np.indices([2] * len(parents)).sum(axis=0) if parents else np.array(0.6)
        tables.append(([*parents, child], np.stack([off, 1 - off], axis=-1)))
    network = Network.from_tables("bayesian-network", dict.fromkeys(graph, ("off", "on")), tables)
    data = drawn(network, count, np.random.default_rng(1), gaps)
    return data.columns([number for name, number in data.variables.numbers.items() if name not in hidden])


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("seed", range(4))
def test_every_extension_of_a_family_has_its_textbook_score(score, seed):
    _, data = random_rows(seed, 5, weighted=seed % 2)
    scorer = Scorer(data, Score(score, 2.5))
    for child, parents in [(0, ()), (1, (3,)), (4, (0, 2))]:
        assert scorer.family(child, parents) == pytest.approx(family_score(data, child, parents, score, 2.5))
        for added, found in enumerate(scorer.extensions(child, parents)):
            if added in (child, *parents) or 1 in data.sizes[[child, added]]:
                assert found == -math.inf
            else:
                assert found == pytest.approx(family_score(data, child, (*parents, added), score, 2.5))


@pytest.mark.parametrize("method", ["exact", pytest.param("order-search", marks=pytest.mark.compiled)])
@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("seed", range(5))
def test_the_best_graph_is_found(method, score, seed):
    _, data = random_rows(seed, 5, weighted=seed % 2)
    answer = gmtool.learn(data, method=method, score=score, **QUICK)
    assert answer.score == pytest.approx(best_score(data, score), abs=1e-6)
    assert answer.score == pytest.approx(graph_score(data, answer.edges, score))
    assert answer.optimal == (answer.guarantee == "exact") == (method == "exact")


@pytest.mark.compiled
def test_the_exact_search_agrees_with_order_search_across_its_blocks():
    data = noisy("AC BC CD DE AE EF FG BG GH HI DI IJ JK KL FL LM MN", 800)
    exact, searched = (gmtool.learn(data, method=method) for method in ("exact", "order-search"))
    assert exact.score == pytest.approx(searched.score, abs=1e-6)
    assert exact.score >= gmtool.learn(data, method="tabu").score >= gmtool.learn(data, method="hill-climbing").score


@pytest.mark.parametrize("seed", range(8))
def test_the_constrained_optimum_is_found(seed):
    _, data = random_rows(seed, 5)
    a, b, c, d, _ = data.variables.numbers

    def is_allowed(child, parents):
        return len(parents) <= 2 and (child != 0 or 3 in parents) and not (child == 2 and {0, 1} & set(parents))

    steering = {"require": [(d, a)], "forbid": [(b, c)], "tiers": [[c], [a]], "max_parents": 2}
    answer = gmtool.learn(data, method="exact", score="aic", **steering)
    assert answer.score == pytest.approx(best_score(data, "aic", is_allowed))


@pytest.mark.compiled
@pytest.mark.parametrize("gaps", [0.0, 0.1])
@pytest.mark.parametrize("method", sorted(set(METHODS) - {"naive-bayes", "neighbourhood"}))
def test_constraints_hold_and_column_order_does_not_matter(method, gaps):
    data = noisy("AC BC CD DE BF", 500, gaps=gaps)
    options = {"method": method, "require": "F -> E", "forbid": "C -- D", "tiers": ["C", "A"], "target": "B"} | QUICK
    answer = gmtool.learn(data, **options)
    assert ("F", "E") in answer.edges
    assert not {("C", "D"), ("D", "C"), ("A", "C")} & set(answer.edges)
    shuffled = gmtool.learn(data.columns([3, 5, 0, 2, 4, 1]).rows(np.arange(500)[::-1]), **options)
    assert (shuffled.edges, shuffled.score) == (answer.edges, answer.score)


@pytest.mark.parametrize("seed", range(5))
def test_hill_climbing_ends_where_no_one_change_gains(seed):
    _, data = random_rows(seed, 4, 300)
    edges = set(gmtool.learn(data, method="hill-climbing").edges)
    for a, b in combinations(data.variables.numbers, 2):
        for put in (set(), {(a, b)}, {(b, a)}):
            other = edges - {(a, b), (b, a)} | put
            if nx.is_directed_acyclic_graph(nx.DiGraph(list(other))):
                assert graph_score(data, other, "bic") <= graph_score(data, edges, "bic") + 1e-6


@pytest.mark.parametrize("seed", range(5))
def test_no_tree_is_more_likely_than_chow_lius(seed):
    _, data = random_rows(seed, 4)
    trees = [dag for dag in every_dag(4) if max(Counter(child for _, child in dag).values(), default=0) <= 1]
    names, likelihoods = list(data.variables.numbers), []
    for tree in trees:
        graph = Graph(names, sorted(tree))
        likelihoods.append(gmtool.learn(data, graph=graph, prior=0).log_likelihood)
    assert gmtool.learn(data, method="chow-liu", prior=0).log_likelihood == pytest.approx(max(likelihoods))


@pytest.mark.parametrize("test", independence.TESTS)
@pytest.mark.parametrize("seed", range(6))
def test_a_test_of_independence_is_scipys_on_the_rows_that_it_can_use(test, seed):
    from scipy.stats import chi2_contingency

    _, data = random_rows(seed, 5, 80, gaps=0.1)
    outcome = independence.Tester(data, test).against(0, np.array([1, 4]), (2, 3))
    for place, other in enumerate((1, 4)):
        tables, statistic, freedom = defaultdict(lambda: np.zeros((3, 3))), 0, 0
        for row, weight in weighted_rows(data):
            if min(row[0], row[other], row[2], row[3]) >= 0:
                tables[row[2:4]][row[0], row[other]] += weight
        for table in tables.values():
            result = chi2_contingency(table[table.any(axis=1)][:, table.any(axis=0)], False, int(test == "chi2"))
            statistic, freedom = statistic + result.statistic, freedom + result.dof
        assert (outcome.statistics[place], outcome.freedom[place]) == pytest.approx((statistic, freedom), abs=1e-9)


@pytest.mark.compiled
@pytest.mark.parametrize(("method", "gaps"), [("pc", 0), ("pc", 0.2), ("auto", 0.25), ("tabu", 0)])
def test_the_true_equivalence_class_is_recovered(method, gaps):
    data = noisy("AC BC CD DE BF", gaps=gaps)
    answer = gmtool.learn(data, method=method, compare="A -> C; B -> C; C -> D; D -> E; F -> B")
    assert (answer.distance, answer.reversible) == (0, [("B", "F")])


@pytest.mark.compiled
def test_ic_star_tells_a_hidden_cause_from_a_genuine_one():
    answer = gmtool.learn(noisy("AB HB HC DC CE", 20_000, hidden="H"), method="ic-star")
    assert answer.pattern == [("A", "o->", "B"), ("B", "<->", "C"), ("C", "->", "E"), ("D", "o->", "C")]


@pytest.mark.compiled
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_neighbourhoods_recover_a_ring(gaps):
    links = [("A", "B"), ("A", "D"), ("B", "C"), ("C", "D")]
    tables = [(link, [[3, 1], [1, 3]]) for link in links]
    ring = Network.from_tables("markov-network", dict.fromkeys("ABCD", "01"), tables)
    answer = gmtool.learn(drawn(ring, 3000, np.random.default_rng(0), gaps), method="neighbourhood")
    assert (answer.edges, answer.kind) == (links, "markov-network")


@pytest.mark.compiled
def test_the_bootstrap_is_sure_of_true_edges_alone():
    strengths = gmtool.learn(noisy("AC BC DE", 1500), bootstrap=20).strengths
    sure = {frozenset(entry["edge"]): entry["direction"] for entry in strengths if entry["strength"] > 0.5}
    assert sure == pytest.approx({frozenset("AC"): 1, frozenset("BC"): 1, frozenset("DE"): 0.5}, abs=0.15)


def test_an_equivalence_class_keeps_the_arcs_that_all_its_members_share():
    classes = defaultdict(list)
    for dag in every_dag(4):
        skeleton = frozenset(map(frozenset, dag))
        colliders = {(a, b, c) for a, b in dag for c, d in dag if b == d and a != c and {a, c} not in skeleton}
        classes[skeleton, frozenset(colliders)].append(dag)
    assert len(classes) == 185
    for members in classes.values():
        for dag in members:
            pattern = equivalence_class(Graph("abcd", sorted(dag)))
            assert set(pattern.arcs) == frozenset.intersection(*members)
        partial = PartialDag(4, dag)
        for arc in pattern.arcs:
            partial.direct(*arc)
        assert frozenset(partial.extension()) in members


def test_differences_name_each_pair_once():
    first = Graph.from_names(arcs=[("b", "a"), ("b", "c")])
    second = Graph.from_names(arcs=[("b", "c")], links=[("a", "b"), ("d", "c")])
    assert differences(first, second) == [("a", "b", "<-", "--"), ("c", "d", None, "--")]


def test_a_weight_counts_as_so_many_rows():
    _, data = random_rows(3, 4, 40)
    copies = np.arange(40) % 4
    weighted = gmtool.learn(Data(data.variables, data.codes, copies.astype(float)))
    repeated = gmtool.learn(data.rows(np.repeat(np.arange(40), copies)))
    assert (weighted.edges, weighted.score) == (repeated.edges, pytest.approx(repeated.score))
