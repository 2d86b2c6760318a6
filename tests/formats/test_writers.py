"""Writing and then reading changes nothing."""

import json
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import strategies
from gmtool.formats.json_format import schema
from hypothesis import given, strategies as st

import gmtool
from gmtool.errors import GmtoolWarning
from gmtool.model.graph import Graph
from gmtool.model.variables import Variable, Variables

AWKWARD = [
    "a b",
    " a",
    "",
    '"',
    "\\",
    "a\\",
    "table",
    "node",
    "0",
    "1.5",
    "é",
    "日本",
    "<&>",
    "a,b",
    "//",
    "/*",
    "%",
    "(x)",
]
names = st.sampled_from([*AWKWARD, "a", "A", "a_b", "n_0", "{", ";", "a\nb", "a\r", "|", "]]>"]) | st.text(
    st.characters(exclude_categories=["Cc", "Cs", "Cn"]), max_size=5
)


def distinct_names(count):
    return st.lists(names, min_size=count, max_size=count, unique=True)


@st.composite
def awkwardly_named(draw, kinds):
    network = draw(strategies.networks(kinds=kinds))
    labels = zip(draw(distinct_names(len(network.variables))), network.factors.sizes.tolist(), strict=True)
    return replace(network, variables=Variables(Variable(n, tuple(draw(distinct_names(size)))) for n, size in labels))


def rewritten(model, path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", GmtoolWarning)
        gmtool.write(model, path)
    return gmtool.read(path)


@pytest.mark.parametrize("extension", ["bif", "xmlbif", "net", "json", "uai", "BIF.gz"])
@given(data=st.data())
def test_a_network_survives(tmp_path, extension, data):
    network = data.draw(awkwardly_named(["bayesian", "markov"] if extension in ("json", "uai") else ["bayesian"]))
    copy = rewritten(network, tmp_path / f"m.{extension}")
    assert copy.variables == network.variables or extension == "uai"
    assert (copy.kind, copy.factors.scopes) == (network.kind, network.factors.scopes)
    assert np.array_equal(copy.factors.values, network.factors.values)


@pytest.mark.parametrize("extension", ["dot", "json"])
@given(labels=distinct_names(4))
def test_a_graph_survives(tmp_path, extension, labels):
    copy = rewritten(Graph(labels, [(2, 0)], [(1, 2)]), tmp_path / f"g.{extension}")
    assert (copy.names, copy.arcs, copy.links) == (labels, [(2, 0)], [(1, 2)])


def test_a_chain_graph_survives_json_and_keeps_its_distribution_in_uai(tmp_path):
    chain = gmtool.read("sample_models/neighbours.json")
    assert rewritten(chain, tmp_path / "m.json").graph.arcs == chain.graph.arcs
    with pytest.warns(GmtoolWarning, match="same distribution|no names"):
        gmtool.convert(chain, tmp_path / "m.uai")
    flat, named = gmtool.infer(tmp_path / "m.uai").marginals["2"], gmtool.infer(chain).marginals["vote_a"]
    assert list(flat.values()) == pytest.approx(list(named.values()))


@pytest.mark.parametrize(
    ("extension", "message"),
    [("bif", "put in quotes"), ("net", "other names"), ("uai", "no names"), ("dot", "graph alone")],
)
def test_what_a_format_cannot_keep_is_said(tmp_path, extension, message):
    with pytest.warns(GmtoolWarning, match=message):
        gmtool.convert("sample_models/commute.xmlbif", tmp_path / f"m.{extension}")


def test_what_a_format_cannot_hold_is_refused_and_nothing_is_written(file, tmp_path):
    with pytest.raises(gmtool.InputError, match="cannot hold a Markov network; use uai or json"):
        gmtool.convert("sample_models/grid.uai", tmp_path / "m.bif")
    with pytest.raises(gmtool.InputError, match="do not sum to one"):
        gmtool.convert(file("m.uai", "BAYES 1 2 1 1 0 2 .2 .2"), tmp_path / "m.bif")
    with pytest.raises(gmtool.UsageError, match="extension"):
        gmtool.convert("sample_models/grid.uai", tmp_path / "m.xyz")
    assert [path.name for path in tmp_path.iterdir()] == ["m.uai"]


def test_the_published_schema_is_current_and_admits_the_samples():
    import jsonschema

    published = json.loads(Path("docs/gmtool.schema.json").read_text())
    assert published == json.loads(json.dumps(schema())), "run `make schema`"
    for path in gmtool.formats.models_under(Path("sample_models")):
        if path.suffix == ".json" and '"gmtool"' in path.read_text():
            jsonschema.validate(json.loads(path.read_text()), published)
