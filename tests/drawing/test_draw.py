import re
import shutil
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
import strategies
from hypothesis import given

import gmtool
from gmtool.inference.planning.cliques import junction_tree
from gmtool.model.graph import Graph

GREENHOUSE = "sample_models/greenhouse.bif"
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


@pytest.mark.parametrize(
    ("view", "nodes", "edges"), [("graph", 8, 10), ("moral", 8, 13), ("factor", 16, 18), ("junction-tree", 6, 5)]
)
def test_each_view_has_its_nodes_and_edges(view, nodes, edges):
    text = gmtool.draw(GREENHOUSE, view=view)
    assert (len(re.findall(r"^  n\d+ \[", text, re.M)), text.count(" -> ")) == (nodes, edges)


def test_nodes_show_the_posterior_and_the_evidence():
    share = gmtool.infer(GREENHOUSE, evidence={"leaves": "wilted"}).marginals["pump"]["clogged"]
    text = gmtool.draw(GREENHOUSE, evidence={"leaves": "wilted"})
    assert f"{share:.1%}" in text and "leaves<br/><b>wilted</b>" in text and "Exact" in text


def test_an_open_path_is_marked():
    assert gmtool.draw(GREENHOUSE, path=("heatwave", "vents"), given="alarm").count("penwidth=2.5") == 2
    assert "Separated" in gmtool.draw(GREENHOUSE, path=("heatwave", "vents"))


@needs_graphviz
def test_names_stay_text_in_svg(tmp_path):
    names = ["<script>x</script>", 'a\\N"]; b', "&amp;", "\\", "é\x07"]
    gmtool.draw(Graph(names, [(0, 1)]), tmp_path / "g.svg")
    texts = [element.text for element in ElementTree.parse(tmp_path / "g.svg").iterfind(".//{*}text")]
    assert sorted(texts) == sorted([*names[:-1], "é\\x07"])


@needs_graphviz
@pytest.mark.parametrize(("extension", "magic"), [("png", b"\x89PNG"), ("PDF", b"%PDF")])
def test_images(tmp_path, extension, magic):
    gmtool.draw("sample_models/neighbours.json", path := tmp_path / f"g.{extension}", bars=True)
    assert path.read_bytes().startswith(magic)


def test_without_graphviz_the_message_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(gmtool.InputError, match="needs Graphviz"):
        gmtool.draw(GREENHOUSE, tmp_path / "g.svg")


@given(strategies.seeds)
def test_a_junction_tree_covers_the_scopes_and_keeps_each_variable_connected(seed):
    random = np.random.default_rng(seed)
    scopes = strategies.markov_network(random, 9).factors.scopes
    cliques, edges = junction_tree(scopes, random.permutation(9).tolist())
    tree = nx.Graph(edges)
    tree.add_nodes_from(range(len(cliques)))
    assert nx.is_forest(tree) and all(any(set(scope) <= clique for clique in cliques) for scope in scopes)
    assert not any(one < other for one in cliques for other in cliques)
    assert all(nx.is_connected(tree.subgraph(n for n in tree if v in cliques[n])) for v in range(9))
