import re
from pathlib import Path

import numpy as np
import pytest

import gmtool

SAMPLE = Path(__file__).parents[2].joinpath("sample_models/commute.xmlbif").read_text()
TRAVEL = "<TABLE>0.9 0.1 0.3 0.7 0.05 0.95</TABLE>"
ENTRIES = "<DEFAULT><TABLE>.3 .7</TABLE></DEFAULT>" + "".join(
    f"<ENTRY><VALUE>{state}</VALUE><TABLE>{row}</TABLE></ENTRY>"
    for state, row in (("snow", ".05 .95"), ("dry", ".9 .1"))
)


def version_two(text):
    text = text.replace(TRAVEL, "<TABLE>0.9 0.3 0.05 0.1 0.7 0.95</TABLE>").replace("OUTCOME", "VALUE")
    text = re.sub(r"<TABLE>\n.*?</TABLE>", "<TABLE>.95 .9 .8 .75 .3 .5 .05 .1 .2 .25 .7 .5</TABLE>", text, flags=re.S)
    return re.sub(r"<\?xml.*?>", '<?XML VERSION="1.0"?>', text).replace("DEFINITION", "PROBABILITY")


@pytest.mark.parametrize(
    "text",
    [
        "\n  " + SAMPLE,
        SAMPLE.replace("<BIF ", '<BIF xmlns="urn:example" '),
        SAMPLE.replace("<BIF ", '<!DOCTYPE BIF SYSTEM "missing.dtd"><BIF '),
        re.sub("</?BIF.*?>", "", SAMPLE),
        SAMPLE.replace("0.3 0.7", "0.3 <!-- 5 --> 0.7"),
        SAMPLE.replace("UTF-8", "UTF-16").encode("utf-16"),
        SAMPLE.replace(TRAVEL, ENTRIES),
        version_two(SAMPLE),
    ],
    ids=range(8),
)
def test_every_dialect_gives_the_same_network(file, text):
    network, clean = gmtool.read(file("m.XML", text)), gmtool.read("sample_models/commute.xmlbif")
    assert network.variables == clean.variables
    np.testing.assert_allclose(network.factors.values, clean.factors.values)
    assert network.factors[2].table[2, 0].tolist() == [0.3, 0.7]


def test_the_declared_encoding_is_obeyed(file):
    text = SAMPLE.replace("UTF-8", "ISO-8859-1").replace("weather", "météo")
    assert gmtool.read(file("m.xml", text.encode("latin-1"))).variables[0].name == "météo"


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("0.6 0.3 0.1", "0.6 0.4", 9, "has 2 numbers, and needs 3"),
        ("0.75", "O.75", 15, "expected a number, found 'O.75'"),
        ("</BIF>", "", 21, "not well-formed"),
        ('"nature"><NAME>arrival', '"continuous"><NAME>arrival', 8, "only discrete"),
        ("<BIF ", '<!DOCTYPE BIF [<!ENTITY a "aaaa">]><BIF ', 3, "entity"),
        ("<BIF ", '<!DOCTYPE BIF [<!ENTITY a SYSTEM "secret.txt">]><BIF ', 3, "entity"),
    ],
)
def test_a_fault_is_named_with_its_line(file, old, new, line, message):
    with pytest.raises(gmtool.InputError, match=f":{line}: .*{message}"):
        gmtool.read(file("m.xml", SAMPLE.replace(old, new)))
