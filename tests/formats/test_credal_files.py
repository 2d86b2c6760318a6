"""Credal networks in UAI, BIF and JSON."""

import json
from pathlib import Path

import numpy as np
import pytest
from credal_oracles import flat, random_case
from scipy.optimize import linprog

import gmtool
from gmtool import formats
from gmtool.model.credal_network import Extensive
from gmtool.model.polytopes import Constraints, constrained_rows, vertices_of

PREAMBLE = "2\n2 2\n2\n1 0\n2 0 1\n"
VARIABLES = "variable a { type discrete[2] {x, y}; }\nvariable b { type discrete[2] {u, v}; }\n"
LOWER = VARIABLES + "probability (a) { default 0.4 0.5; }\nprobability (b | a) {\n(x) 0.7 0.2;\n(y) 0.2 0.7; }"
UPPER = VARIABLES + "probability (a) { default 0.5 0.6; }\nprobability (b | a) {\n(x) 0.8 0.3;\n(y) 0.3 0.8; }"


@pytest.mark.parametrize("form", ["constraints", "intervals"])
def test_the_three_uai_forms_agree(form):
    one, other = (gmtool.credal_bounds(f"sample_models/relay-{f}.uai", evidence={1: 2}) for f in ("vertices", form))
    assert flat(one.bounds) == pytest.approx(flat(other.bounds), abs=1e-12)
    assert one.bounds["0"]["0"] == pytest.approx([0.03 / 0.59, 0.09 / 0.42])


def test_blocks_are_in_cremas_order(file):
    blocks = "".join(f"2 {block / 10} {1 - block / 10}\n" for block in range(6))
    network = gmtool.read(file("m.uai", f"V-CREDAL 3 2 3 2 3 1 0 1 1 3 0 1 2  2 1 0  3 1 0 0\n{blocks}"))
    table = network.skeleton.factors[2].table[..., 0]
    assert [table[row] for row in [(0, 0), (1, 1), (1, 0), (0, 2), (0, 1), (1, 2)]] == pytest.approx(np.arange(6) / 10)


@pytest.mark.parametrize("name", ["m.uai", "m.json"])
def test_writing_and_reading_keeps_the_sets(tmp_path, name):
    for seed in range(15):
        network = random_case(seed, extensive=name == "m.json").network
        if seed % 2 and name == "m.uai":
            network = network.contaminating(network, 0.1)
        formats.write(network, tmp_path / name)
        for one, other in zip(network.tables, gmtool.read(tmp_path / name).tables, strict=True):
            if isinstance(one, Extensive):
                assert other.tables == pytest.approx(one.tables)
            else:
                function = np.random.default_rng(seed).normal(size=one.width)
                assert other.lower_expectation(function) == pytest.approx(one.lower_expectation(function))


def test_v_credal_refuses_sets_that_it_would_widen(tmp_path):
    with pytest.raises(gmtool.InputError, match="ties its rows together"):
        formats.write(gmtool.read("sample_models/two-experts.bif"), tmp_path / "m.uai")


@pytest.mark.parametrize("scale", [1, 1e8])
def test_the_vertices_of_constraints_agree_with_a_linear_program(scale):
    random = np.random.default_rng(0)
    for size in (2, 3, 4, 5, 6) * 4:
        matrix = random.integers(-3, 4, (6, size)).astype(float)
        matrix[1] = -matrix[0]  # an equality, so that the set is flat
        bounds = matrix @ random.dirichlet(np.ones(size)) + np.r_[0, 0, random.random(4) / 3]
        points = vertices_of(constrained_rows([Constraints(matrix * scale, bounds * scale)], size), size).points
        for function in random.normal(size=(3, size)):
            least = linprog(function, matrix, bounds, np.ones((1, size)), [1]).fun
            assert (points @ function).min() == pytest.approx(least, abs=1e-7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"V-CREDAL {PREAMBLE}2 .5 .5\n2 .5 .5\n4 .5 .5 .5 .3", r":8: in the row \(1\) of '1', .* sum to 0.8"),
        (f"V-CREDAL {PREAMBLE}2 .5 .5\n0\n2 .5 .5", r":7: in the row \(0\) of '1', .* at least one"),
        (f"V-CREDAL {PREAMBLE}3 .5 .5 .5", "3 numbers do not make vertices"),
        (f"V-CREDAL {PREAMBLE}99999999999 .5", "too short"),
        ("V-CREDAL 2 2 2 2 1 0 1 0", "exactly one scope"),
        ("V-CREDAL 2 1 1 2 2 1 0 2 0 1  1 1  1 1", "cycle"),
        (f"H-CREDAL {PREAMBLE}4 1 0 -1 0 2 .3 -.4", "in the table of '0', no distribution meets"),
        (f"H-CREDAL {PREAMBLE}0 0 4 1 0 1 0 1 .5", "ties several rows"),
        (f"H-CREDAL {PREAMBLE}3 1 0 1 1 .5", "3 coefficients"),
        (f"INTERVAL {PREAMBLE}2 .4 .5 .5 .6\n4 .8 .7 .2 .3 0 1 0 1", r":7: in the row \(0\) of '1', .* is empty"),
        (f"INTERVAL {PREAMBLE}2 .6 .7 .5 .6", "sum to 1.1"),
    ],
)
def test_a_bad_uai_file_names_its_fault(file, text, message):
    with pytest.raises(gmtool.InputError, match=message):
        gmtool.read(file("m.uai", text))


def test_a_pair_is_matched_by_name(file):
    upper = "variable b\ntype discrete[2] {v, u}; }\nvariable a { type discrete[2] {y, x}; }\n"  # a brace is left out
    upper += "probability (a) { table 0.6 0.5; }\nprobability (b | a) { (x) 0.3 0.8; (y) 0.8 0.3; }"
    answer = gmtool.credal_bounds(file("min.bif", LOWER), upper=file("max.bif", upper), evidence={"b": "u"})
    assert answer.bounds["a"]["x"] == pytest.approx([14 / 23, 4 / 5])


@pytest.mark.parametrize(
    ("upper", "message"),
    [
        (UPPER.replace("0.3 0.8", "0.1 0.8"), r"min.bif:6: in the row \(y\) of 'b', the interval \[0.2, 0.1\]"),
        (UPPER.replace("u, v", "u, w"), "max.bif: 'b' has other states"),
        (VARIABLES + "probability (a) { table 1 1; } probability (b) { table 1 1; }", "'b' has other parents"),
        ("variable a { type discrete[2] {x, y}; } probability (a) { table 1 1; }", "only one of the two files has 'b'"),
    ],
)
def test_a_pair_that_does_not_fit_is_refused(file, upper, message):
    with pytest.raises(gmtool.InputError, match=message):
        formats.read_bif_pair(file("min.bif", LOWER), file("max.bif", upper))


def test_javabayes_tables_are_whole_vertices():
    answer = gmtool.credal_bounds("sample_models/two-experts.bif", evidence={"test": "positive"})
    assert answer.bounds["fault"]["present"] == pytest.approx([0.09 / 0.225, 0.15 / 0.19])


def with_property(file, text):
    tables = "probability (a) { table 0.4 0.6; } probability (b) { table 0.5 0.5; }"
    return file("m.bif", f'network n {{\nproperty "credal-set {text}"; }}\n{VARIABLES}{tables}')


def test_javabayes_neighbourhoods_survive_json(file, tmp_path):
    formats.write(gmtool.read(with_property(file, "total-variation 0.1")), tmp_path / "m.json")
    assert gmtool.credal_bounds(tmp_path / "m.json").bounds["a"]["x"] == pytest.approx([0.3, 0.5])


@pytest.mark.parametrize(
    "text", ["total-variation 2", "constant-density-ratio 0.5", "total 0.1", "total-variation x", ""]
)
def test_a_bad_neighbourhood_is_refused(file, text):
    with pytest.raises(gmtool.InputError, match=":2: "):
        gmtool.read(with_property(file, text))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("rain", {"table": [0.5, 0.5]}, "exactly one of"),
        ("rain", {"upper": [0.5, 0.4]}, r"in the table of 'rain', the interval \[0.6, 0.5\] is empty"),
        ("leak", {"vertices": [[[1, 0]]]}, "has 1 rows, and needs 2"),
        ("leak", {"vertices": [[[1, 0]], [[1, 0, 0]]]}, "needs 2 finite numbers"),
        ("smell", {"epsilon": 2}, "between 0 and 1"),
        ("meter", {"constraints": [[], [{"weights": [1, 1, 0], "at_least": 2}]]}, r"row \(yes\) of 'meter'"),
        ("meter", {"constraints": [[], [{"weights": [1, 1, 0]}]]}, "at_least or at_most"),
    ],
)
def test_bad_json_names_its_fault(file, name, change, message):
    document = json.loads(Path("sample_models/cellar.json").read_text())
    document["variables"][name] |= change
    with pytest.raises(gmtool.InputError, match=message):
        gmtool.read(file("m.json", json.dumps(document)))
