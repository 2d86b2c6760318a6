import numpy as np
import pytest
from gmtool.formats.scanner_kernel import Scanner
from hypothesis import given, strategies as st

import gmtool
from gmtool.errors import GmtoolWarning

HEAD = """variable a { type discrete [ 2 ] { x, y }; }
variable b { type discrete [ 3 ] { p, q, r }; }
probability ( a ) { table 0.25, 0.75; }
"""
ROWS = "probability ( b | a ) {\n (x) 0.1, 0.2, 0.7;\n (y) 0.3, 0.3, 0.4;\n}\n"


@pytest.mark.parametrize(
    "text",
    [
        HEAD + ROWS,
        ROWS + HEAD,
        "\ufeff" + (HEAD + ROWS).replace("\n", "\r\n"),
        (HEAD + ROWS).replace(",", " ").replace("|", ""),
        (HEAD + ROWS).replace("variable", "VARIABLE").replace("}\n", "};\n"),
        HEAD + "probability(b|a){(y).3,3e-1,.4;default 0.1 0.2 0.7;}",
        HEAD + 'probability ( "b" "a" ) { property url = http://x.y ; \n table .1 .3 /* } */ .2 .3 .7 .4 ; }',
        'network "n" { property "a;}" ; } // {\n' + HEAD + ROWS,
    ],
)
def test_every_notation_gives_the_same_network(file, text):
    network = gmtool.read(file("m.bif", text))
    assert [variable[:2] for variable in network.variables] == [("a", ("x", "y")), ("b", ("p", "q", "r"))]
    np.testing.assert_allclose(network.factors[1].table, [[0.1, 0.2, 0.7], [0.3, 0.3, 0.4]], rtol=1e-15)


@pytest.mark.parametrize("state", ["<5", "12+", "Asy/Patch", "_0_2.5]", "part time", "f(x)", "table", '"a, \\"b\\";"'])
def test_awkward_states(file, state):
    network = gmtool.read(file("m.bif", (HEAD + ROWS).replace("(x)", f"({state})").replace("{ x,", f"{{ {state},")))
    assert network.variables[0].states[0] == ('a, "b";' if state[0] == '"' else state)
    assert network.factors[1].table[0, 0] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("0.4;", "0.1;", 6, r"row \(y\) of 'b' sums to 0.7"),
        ("0.3, 0.4;", "0.8, -0.1;", 6, "negative"),
        ("0.4;", "nan;", 6, "expected a number"),
        ("0.4;", "0.4, 0;", 6, "has 4 numbers, and needs 3"),
        ("0.4;", "1e-400;", 6, "range"),
        ("(y)", "(x)", 6, "given twice"),
        ("(y)", "(yy)", 6, "no state 'yy'; did you mean 'y'"),
        ("(y)", "(y, x)", 6, "names 2 states"),
        (" (y) 0.3, 0.3, 0.4;\n", "", 4, r"row \(y\) of 'b' is missing"),
        ("0.4;\n}\n", "0.", 6, "ends inside the table of 'b'"),
        (ROWS, "", 2, "no table for 'b'"),
        (ROWS, ROWS + ROWS, 8, "two tables"),
        (ROWS, "probability (b | a) { table .1 .2 .7 .3 .3 .4; }", 4, "transposed"),
        ("b | a", "b | c", 4, "'c' is not declared"),
        ("[ 3 ]", "[ 4 ]", 2, "4 states, but 3"),
        ("p, q", "p, p", 2, "state 'p' twice"),
        ("( a ) { table", "( a | b ) { default", 3, "cycle: a -> b -> a"),
    ],
)
def test_a_fault_is_named_with_its_line(file, old, new, line, message):
    with pytest.raises(gmtool.InputError, match=rf"m\.bif:{line}: .*{message}"):
        gmtool.read(file("m.bif", (HEAD + ROWS).replace(old, new)))


def test_rounded_rows_are_rescaled_with_a_warning(file):
    with pytest.warns(GmtoolWarning, match="0.999"):
        assert gmtool.read(file("m.bif", HEAD + ROWS.replace("0.4", "0.399"))).is_normalised


def test_a_stored_observation_is_reported(file):
    with pytest.warns(GmtoolWarning, match="'a' as observed"):
        gmtool.read(file("m.bif", HEAD.replace("y };", 'y }; property "observed x";') + ROWS))


def test_a_default_row_cannot_claim_a_huge_table(file):
    variables = "".join(f"variable v{i} {{ type discrete[2] {{a b}}; }}\n" for i in range(41))
    table = f"probability ({' '.join(f'v{i}' for i in range(41))}) {{ default .5 .5; }}"
    with pytest.raises(gmtool.InputError, match=r":42: .*2.2e\+12 entries"):
        gmtool.read(file("m.bif", variables + table))


@given(st.lists(st.tuples(st.floats(-1e300, 1e300), st.sampled_from(["", ".3f", ".15f", ".17g", ".25f", ".4E"]))))
def test_numbers_are_read_exactly_as_python_reads_them(numbers):
    texts = [format(*number) for number in numbers]
    assert Scanner(" ".join(texts)).all_numbers().tolist() == list(map(float, texts))


@pytest.mark.compiled
def test_long_decimals_are_rounded_correctly():
    random = np.random.default_rng(0)
    values = (random.random(100_000) * 10.0 ** random.integers(-9, 3, 100_000)).tolist()
    texts = [*map(repr, values), *(f"0.{digits}" for digits in random.integers(2**53, 10**17, 100_000))]
    texts += ["9007199254740993", "9007199254740995", "4503599627370497.5", "1e-5", "1E-22", "1e-23"]  # ties, and edges
    assert Scanner(" ".join(texts)).all_numbers().tolist() == list(map(float, texts))
