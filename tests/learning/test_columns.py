"""What is made of a column, and how raw cells find their states again."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

import gmtool
from gmtool.errors import GmtoolWarning
from gmtool.learning.numbers import BINNINGS, bin_names, bins_holding, cuts_for, intervals_of, number_in, numbers_in


@pytest.fixture
def understood(file):
    def column(cells, name="x", **options):
        text = f"{name}\tother\n" + "".join(f"{cell}\ta\n" for cell in cells)
        return gmtool.learn(file("rows.tsv", text), header=True, **options).columns[0]

    return column


@pytest.mark.parametrize(
    ("cells", "options", "states", "missing"),
    [
        (["None", "TRUE", "1", "", "?", "NA"], {}, ("1", "None", "TRUE"), 3),
        (["NA", "EU", "-", ""], {"missing": "-"}, ("EU", "NA"), 2),
        (["10", "2.0", "2", "-1"], {}, ("-1", "2", "10"), 0),
        (["007", "7"], {}, ("007", "7"), 0),
        (["s10", "s9"], {}, ("s9", "s10"), 0),
        (["low", "?"], {"states": {"x": ["low", "high", "?"]}}, ("low", "high", "?"), 0),
        (["1", "2", "3"], {"cuts": ["x=2.5,-1"]}, ("below_m1", "from_m1_to_2p5", "from_2p5"), 0),
        ([*range(20)] * 2, {"bins": 2}, ("below_10", "from_10"), 0),
        ([0] * 90 + [*range(1, 13)], {"bins": 3}, ("below_0p5", "from_0p5_to_7", "from_7"), 0),
        ([0, 0, *range(10), 100], {"bins": 2, "binning": "width"}, ("below_50", "from_50"), 0),
    ],
)
def test_a_columns_states(understood, cells, options, states, missing):
    column = understood(cells, **options)
    assert (column["states"], column["missing"]) == (states, missing)


@pytest.mark.parametrize(
    ("cells", "name"), [(range(30), "n"), (range(0, 3000, 100), "OrderId"), ([f"p{n}" for n in range(30)], "who")]
)
def test_an_identifier_is_dropped_with_a_word_unless_it_is_asked_for(understood, cells, name):
    with pytest.warns(GmtoolWarning, match=f"'{name}' is left out"):
        assert understood(cells, name)["type"] == "dropped"
    assert understood(cells, name, columns=name)["type"] != "dropped"


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("-$3", ".", -3),
        ("1 000,5 €", ",", 1000.5),
        ("5%", ".", 0.05),
    ],
)
def test_numbers_as_spreadsheets_show_them(text, mark, value):
    assert number_in(text, mark) == value


@pytest.mark.parametrize("text", ["nan", "inf", "1e999", "1,5", "1_0", "12345678901234567890", "2024-01-02", "."])
def test_what_is_no_number(text):
    assert math.isnan(number_in(text, "."))


@given(st.sets(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=20), st.sampled_from(BINNINGS))
def test_the_names_of_bins_hold_their_cuts_exactly(numbers, binning):
    values = np.array(sorted(numbers))
    cuts = cuts_for(values, np.ones(len(values)), 4, binning) or [0.0]
    names = bin_names(cuts)
    assert all(name.isidentifier() for name in names)
    assert bins_holding(values, intervals_of(names)).tolist() == [sum(x >= cut for cut in cuts) for x in values]


def test_raw_cells_find_their_states_and_an_unseen_one_is_reported(file):
    rows = file("rows.csv", "n,flag,size\n1,True,3\n2,False,8\n1,False,9\n")
    network = gmtool.learn(rows, cuts={"size": [5]}).network
    with pytest.warns(GmtoolWarning, match="row 3: 'flag' has no state 'maybe'"):
        answer = gmtool.predict(
            network, file("new.csv", "size;flag;n\nbelow_5;True;1\n-4,5;TRUE;1,0\n0;maybe;1\n0;;1\n")
        )
    first, second, third, fourth = answer.log_likelihoods
    assert first == second < third == fourth
    assert answer.unseen == [{"row": 3, "variable": "flag", "text": "maybe"}]


def test_a_fold_learns_its_cuts_from_its_own_rows(file):
    # Even rows hold 1 to 4, and odd rows 101 to 104, so that all held-out rows fall into one outer bin.
    text = "x,c\n" + "".join(f"{x + 100 * odd},{'ab'[x > 2]}\n" for x in (1, 2, 3, 4) for odd in (0, 1))
    options = {"numeric": "x", "bins": 2, "method": "naive-bayes", "target": "c", "prior": 0.01}
    figures = gmtool.learn(file("rows.csv", text), folds=2, **options).cross_validation
    assert figures["confusion"] == {"a": {"a": 2, "b": 2}, "b": {"a": 2, "b": 2}}


def test_one_letter_in_two_unicode_forms_is_one_state_and_another_case_is_doubted(understood):
    with pytest.warns(GmtoolWarning, match="differ only in their spelling"):
        assert understood(["\xe9", "e\u0301", "\xc9"])["states"] == ("\xc9", "\xe9")


@pytest.mark.parametrize(
    ("cells", "states"), [(["yes", "Yes", "yes", "no", "NO", "no"], ("no", "yes")), (["Y", "y", "Y", "N"], ("N", "Y"))]
)
def test_a_word_in_another_letter_case_is_the_same_state(understood, cells, states):
    with pytest.warns(GmtoolWarning, match="count as one state"):
        assert understood(cells)["states"] == states


def test_genotypes_stay_apart(understood):
    with pytest.warns(GmtoolWarning, match="kept apart"):
        assert understood(["AABB", "aabb", "AaBb"])["states"] == ("AABB", "AaBb", "aabb")


@pytest.mark.parametrize("mark", ".,")
def test_many_numbers_are_read_as_each_one_is(mark):
    odd = ["", "NA", "007", "1e400", "+3", "5%", "$4", "12345678901234567890", "1.234,5", "1,234.5", "-0", "1e5", "2\n"]
    texts = odd + [repr(x).replace(".", mark) for x in np.random.default_rng(0).standard_cauchy(25_000).tolist()]
    np.testing.assert_array_equal(numbers_in(texts, mark), [number_in(text, mark) for text in texts])
