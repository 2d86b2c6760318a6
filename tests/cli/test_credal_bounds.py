import csv

import pytest
from commands import ask, refusal, run

from gmtool.cli.credal_views import interval_bar

CELLAR = "credal-bounds", "sample_models/cellar.json"


def test_json_and_csv_hold_the_same_bounds():
    asked = *CELLAR, "-e", "smell=musty", "-q", "wall", "--undominated", "--of-evidence"
    answer, rows = ask(*asked), list(csv.DictReader(run(*asked, "--format", "csv").stdout.splitlines()))
    assert answer["guarantee"] == "exact" and answer["bounds"] == answer["attained"]
    wanted = [*answer["bounds"]["wall"].values(), answer["evidence_probability"]["bounds"]]
    assert [[float(row["lower"]), float(row["upper"])] for row in rows] == wanted
    assert [row["state"] for row in rows if row["maximality"] == "True"] == answer["undominated"]["wall"]["maximality"]


def test_the_attaining_network_is_an_ordinary_one(tmp_path):
    answer = ask(*CELLAR, "-e", "smell=musty", "--event", "leak=yes", "--attaining", "lower", tmp_path / "low.bif")
    precise = ask("infer", tmp_path / "low.bif", "-e", "smell=musty")
    assert precise["marginals"]["leak"]["yes"] == pytest.approx(answer["event_probability"]["bounds"][0])


def test_a_function_of_several_variables_comes_from_a_file(file):
    function = file("f.json", '{"variables": ["rain", "leak"], "values": [[0, 0], [0, 10]]}')
    assert ask(*CELLAR, "--function-file", function)["expectation"]["bounds"] == pytest.approx([0.5, 1.4])


def test_the_table_tells_of_regular_extension_and_of_what_is_not_exact(file):
    model = file("m.uai", "V-CREDAL 2 2 2 2 1 0 2 0 1  2 .5 .5  4 0 1 .4 .6  2 0 1")
    table = run("credal-bounds", model, "-e", "1=0", "--method", "relaxation").stdout
    assert "regular extension" in table and "Approximate" in table and "attained" in table and "█" not in table


def test_a_bar_is_solid_where_attained_and_shaded_where_open():
    assert interval_bar({"bounds": [0.25, 0.74], "attained": [0.5, 0.74]}) == 8 * "·" + 8 * "▒" + 8 * "█" + 8 * "·"
    assert interval_bar({"bounds": [1, 1], "attained": None}) == 31 * "·" + "▒"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--method", "2u"], 3, "two states"),
        (["--method", "ar", "--independence", "epistemic"], 2, "does not go with"),
        (["--attaining", "upper", "unwritten.bif"], 2, "just one of"),
        (["--epsilon", "nan"], 2, "between 0 and 1"),
        (["--expect", "wall=1,2"], 1, "needs 3 finite numbers"),
    ],
)
def test_what_cannot_be_answered_says_why(arguments, status, message):
    assert message in refusal(*CELLAR, *arguments, status=status)
