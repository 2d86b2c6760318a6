"""Reading and writing influence diagrams and decision trees."""

import json
from contextlib import suppress
from pathlib import Path

import diagram_oracles as oracles
import pytest
import strategies
from gmtool.formats.expression import Calculator
from hypothesis import given, strategies as st
from pytest import approx

import gmtool

SAMPLES = Path(__file__).parents[2] / "sample_models"
TRIPLE = {
    "m.uai": "ID 3  2 2 2  3  1 0  2 0 1  2 2 0   2 .3 .7   4 .9 .1 .2 .8   4 10 -5 0 0",
    "m.id": "3 C C D 3 P P U",
    "m.pvo": "3;\n3;\n0;\n2;\n1;\n",
}


@given(st.integers(0, 1 << 30), st.sampled_from(["bifxml", "net", "json"]))
def test_a_diagram_survives_writing_and_reading(file, seed, extension):
    document = oracles.random_diagram(seed)
    gmtool.convert(source := file("m.json", json.dumps(document)), target := file(f"out.{extension}", ""))
    assert gmtool.decide(target).value == approx(oracles.best_with_memory(document))
    assert set(gmtool.read(target).graph.arcs) == set(gmtool.read(source).graph.arcs)


@pytest.mark.parametrize("name", ["launch.json", "lawsuit.json", "picnic.json"])
def test_json_keeps_trees_and_intervals(tmp_path, name):
    gmtool.convert(SAMPLES / name, tmp_path / "out.json")
    old, new = gmtool.decide(SAMPLES / name), gmtool.decide(tmp_path / "out.json")
    assert (new.value, new.lower, new.upper) == approx((old.value, old.lower, old.upper))


def test_the_uai_triple_needs_its_three_files(file):
    with pytest.raises(gmtool.InputError, match=r"needs a \.id file"):
        gmtool.read(file("m.uai", TRIPLE["m.uai"]))
    path, *_ = (file(name, text) for name, text in TRIPLE.items())
    assert gmtool.decide(path).value == approx(0.27 * 10 - 0.14 * 5)


@given(st.sampled_from(list(TRIPLE)), st.data())
def test_a_damaged_triple_is_read_or_cleanly_refused(file, victim, data):
    path, *_ = (file(name, text) for name, text in TRIPLE.items())
    file(victim, data.draw(strategies.damaged(TRIPLE[victim].encode())))
    with suppress(gmtool.InputError):
        assert gmtool.read(path).kind


def test_a_weighted_sum_counts_in_place_of_its_parts(file):
    text = (SAMPLES / "vineyard.xdsl").read_text().replace("<weights>1 1", "<weights>0 2")
    assert gmtool.decide(file("m.xdsl", text)).value == approx(2 * 90.4)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("vineyard.xdsl", "<parents>forecast<", "<parents>frost<", "decisions 'buy' and 'protect' have no order"),
        ("vineyard.xdsl", "<parents>forecast<", "<parents>fee<", ":21: the utility node 'fee' is a parent"),
        (
            "vineyard.xdsl",
            'id="buy">',
            'id="buy"><parents>forecast</parents>',
            "'buy' observes its own descendant 'forecast'",
        ),
        ("vineyard.xdsl", "-3 0", "-3", "'fee' has 1 numbers, and needs 2"),
        ("vineyard.xdsl", "fee harvest", "fee frost", "'frost' is none"),
        ("lawsuit.json", "0.45", "0.4", "chance node 'verdict' after 'sue' sum to 0.95"),
        ("lawsuit.json", '"probability": 0.45,', "", "'lost' needs a probability"),
        ("launch.json", '"#"', '"1/2"', "chance node 'sales' after 'yes' sum to 0.9"),
        ("launch.json", '"-margin/4"', '"-margn/4"', "branch 'yes'.*did you mean 'margin'"),
        ("launch.json", '"demand": 0.4,', "", "no value of 'demand' is saved"),
        ("picnic.json", "0.25, 0.65", "0.35, 0.75", "'rain', the lower probabilities sum to 1.1"),
    ],
)
def test_a_fault_is_refused_by_name(file, name, old, new, message):
    with pytest.raises(gmtool.InputError, match=message):
        gmtool.decide(file(name, (SAMPLES / name).read_text().replace(old, new)))


@pytest.mark.parametrize(
    ("text", "value"),
    [("-2^2", -4), ("2^3^2", 512), ("1-2-3", -4), ("8/2/2", 2), ("e*2", 6), ("e > 3 ? 1/0 : round(2.5)", 3)],
)
def test_expressions_follow_the_rules_of_arithmetic(text, value):
    assert Calculator().value_of(text, {"e": 3.0}) == value


@pytest.mark.parametrize("text", ["print('a')", "a.b", "9^9^9^9", "1/0", "sqrt(-1)", "min()", "", "1,5"])
def test_what_is_not_arithmetic_is_refused(text):
    with pytest.raises(gmtool.InputError):
        Calculator().value_of(text, {"a": 1.0})
