from pathlib import Path

import numpy as np
import pytest

import gmtool
from gmtool.errors import GmtoolWarning

SAMPLE = Path(__file__).parents[2].joinpath("sample_models/battery.net").read_text()


@pytest.mark.parametrize(
    "text",
    [
        SAMPLE.replace("node bulb", "discrete node bulb").replace("\n", "\r\n"),
        SAMPLE.replace('("good" "blown")', "(good blown )").replace("(0 0 1)", "0 0 1"),
        SAMPLE.replace('"Battery"', '"a \\" ; } % (1)"; position = ((1 2) (3 4))'),
        SAMPLE.replace("(0.95 0.05);", "(0.95 0.05); experience = (7 8);"),
        SAMPLE.replace('net\n{\n    name = "battery";\n}', "class battery { inputs = ();") + "}",
    ],
    ids=range(5),
)
def test_every_dialect_gives_the_same_network(file, text):
    network, clean = gmtool.read(file("m.net", text)), gmtool.read("sample_models/battery.net")
    assert network.variables == clean.variables
    assert np.array_equal(network.factors.values, clean.factors.values)
    assert network.factors[2].table[1, 0].tolist() == [0.3, 0.65, 0.05]


def test_counts_are_rescaled_with_a_warning(file):
    with pytest.warns(GmtoolWarning, match="rescaled"):
        assert gmtool.read(file("m.net", SAMPLE.replace("0.95 0.05", "30 10"))).factors[1].table.tolist() == [
            0.75,
            0.25,
        ]


def test_unnamed_interval_states_are_named_after_their_bounds(file):
    text = SAMPLE.replace('("good" "blown");', '("" ""); subtype = interval; state_values = (0 1.5 infinity);')
    assert gmtool.read(file("m.net", text)).variables[1].states == ("0 - 1.5", "1.5 - infinity")


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("node bulb", "continuous node bulb", 11, "'bulb' is a continuous node"),
        ("node bulb", "function bulb", 11, "a function node"),
        ("node bulb", "instance bulb : lamp", 11, "class instance"),
        ("data = (0.95 0.05);", "model_data = (Distribution (1, 2));", 20, "expressions"),
        ("0.95 0.05", "0 0", 20, "'bulb' sums to 0"),
        ("0.95 0.05", "0.95", 20, "has 1 numbers, and needs 2"),
        ("0.65", "x", 24, "in the table of 'light', expected a number"),
        (SAMPLE[SAMPLE.index("0.65") :], "", 24, "in the table of 'light', the file ends"),
        (SAMPLE[SAMPLE.index("potential (light") :], "", 15, "no table for 'light'"),
    ],
)
def test_a_fault_is_named_with_its_line(file, old, new, line, message):
    with pytest.raises(gmtool.InputError, match=f":{line}: .*{message}"):
        gmtool.read(file("m.net", SAMPLE.replace(old, new)))
