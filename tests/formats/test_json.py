import json
from pathlib import Path

import numpy as np
import pytest
import strategies
from hypothesis import given, strategies as st

import gmtool
from gmtool import formats

LAWN = Path(__file__).parents[2].joinpath("sample_models/lawn.json").read_text()
ROWS = "[[1, 0], [0.1, 0.9], [0.2, 0.8], [0.02, 0.98]]"


@pytest.mark.parametrize(
    "table", ["[1, 0, 0.1, 0.9, 0.2, 0.8, 0.02, 0.98]", "[[[1, 0], [0.1, 0.9]], [[0.2, 0.8], [0.02, 0.98]]]"]
)
def test_a_table_may_be_flat_in_rows_or_nested(file, table):
    assert gmtool.read(file("m.json", LAWN.replace(ROWS, table))).factors[2].table[1, 0].tolist() == [0.2, 0.8]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"gmtool": 1', '"gmtool": 2', "version '2'"),
        ('"gmtool": 1,', "", "no model"),
        ("bayesian-network", "bayes-network", "did you mean 'bayesian-network'"),
        ('"hose": {', '"rain": {', "'rain' stands twice"),
        ('"parents": ["rain"]', '"parent": ["rain"]', "unknown field 'parent'"),
        ("[0.7, 0.3]", "[0.7, 0.3,]", ":6: this is not valid JSON"),
        ("[0.7, 0.3]", "[0.7, NaN]", "NaN"),
        ("[0.7, 0.3]", "[0.7, 0.2]", "'rain' sums to 0.9"),
        ("[1, 0]", '[1, "0"]', "'grass' must hold finite numbers"),
        ("[1, 0]", "[1]", "different lengths"),
        (ROWS, "[[1, 0.1, 0.2, 0.02], [0, 0.9, 0.8, 0.98]]", "2 x 4 numbers, and needs 4 x 2"),
    ],
)
def test_a_fault_is_named(file, old, new, message):
    with pytest.raises(gmtool.InputError, match=message):
        gmtool.read(file("m.json", LAWN.replace(old, new)))


@given(strategies.seeds, st.sampled_from([1.0, 1e200]))
def test_each_block_of_a_chain_graph_is_normalised_given_its_parents(file, seed, scale):
    random = np.random.default_rng(seed)
    scopes = [("", "a"), ("", "b"), ("a", "c"), ("b", "d"), ("", "cd"), ("ad", "e")]
    a, b, ac, bd, cd, ade = tables = [random.random([2] * len(given + own)) + 0.01 for given, own in scopes]
    factors = [
        {"given": list(given), "variables": list(own), "table": (scale * table).tolist()}
        for (given, own), table in zip(scopes, tables, strict=True)
    ]
    document = {"gmtool": 1, "kind": "chain-graph", "variables": dict.fromkeys("abcdef", (0, 1)), "factors": factors}
    block = np.einsum("ac,bd,cd->abcd", ac, bd, cd)
    conditionals = a / a.sum(), b / b.sum(), block / block.sum((2, 3), keepdims=True), ade / ade.sum(2, keepdims=True)
    joint = np.einsum("a,b,abcd,ade->be", *conditionals)

    answer = gmtool.infer(file("m.json", json.dumps(document)), evidence={"e": 1})

    assert list(answer.marginals["b"].values()) == pytest.approx(joint[:, 1] / joint[:, 1].sum())
    assert 10**answer.log10_z == pytest.approx(joint[:, 1].sum())


@pytest.mark.parametrize(
    "text",
    [
        "a->b;b->c-1\nb -- d",
        '"a" -> b -> c-1  # a comment\n\n d--b;',
        "a; b <- a; {c-1} <- b; b -- d",
        'strict digraph G {\n rankdir=LR; node [shape=box];\n a -> b -> "c-1" [color="red"]; b -> d [dir=none]\n}\n',
    ],
)
def test_every_way_to_type_a_graph(text):
    graph = formats.parse_graph(text)
    assert (graph.names, graph.arcs, graph.links) == (["a", "b", "c-1", "d"], [(0, 1), (1, 2)], [(1, 3)])


@given(strategies.damaged(b'digraph { a -> {b, c} [dir=back]; "d e" -- a }', ["->", "--", "dir"]))
def test_a_damaged_graph_is_read_or_cleanly_refused(file, data):
    try:
        assert gmtool.read(file("g.dot", data)).names
    except gmtool.InputError as error:
        assert error.cause
