import csv
import re

import pytest
from commands import ask, refusal, run
from pytest import approx

import gmtool
from gmtool.api.sensitivity import posterior_sensitivity
from gmtool.cli.decide_views import SENSITIVITY_VIEWS
from gmtool.cli.output import Style

VINEYARD, LAWSUIT = "sample_models/vineyard.xdsl", "sample_models/lawsuit.json"


def test_json_has_the_value_the_policy_and_the_value_of_information():
    answer = ask("decide", VINEYARD, "--voi", "frost", "--before", "buy")
    assert (answer["value"], answer["voi"], answer["guarantee"]) == (approx(87.4), approx(94 - 87.4), "exact")
    rules = [(rule["given"], rule["choice"]) for rule in answer["policy"]]
    assert rules == [({}, "yes"), ({"forecast": "cold"}, "heat"), ({"forecast": "mild"}, "wait")]


def test_csv_has_a_row_for_each_option():
    rows = list(csv.DictReader(run("decide", VINEYARD, "-e", "buy=no", "--format", "csv").stdout.splitlines()))
    assert [(row["option"], float(row["value"]), row["chosen"]) for row in rows] == [
        ("heat", approx(78), "0"),
        ("wait", approx(82), "1"),
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([VINEYARD, "-e", "forecast=cold"], 1, "depends on the decision 'buy'"),
        ([VINEYARD, "-e", "forecast=cold", "-e", "buy=no"], 1, "zero"),
        ([VINEYARD, "--voi", "forecast"], 1, "cannot be observed before 'buy'"),
        ([VINEYARD, "--rule", "maximin"], 2, "is for decision trees"),
        ([LAWSUIT, "--rank-information"], 2, "need an influence diagram"),
        (["sample_models/greenhouse.bif"], 1, "gmtool infer"),
    ],
)
def test_a_question_without_an_answer_is_refused(arguments, status, message):
    assert message in refusal("decide", *arguments, status=status)


def test_a_tornado_plot_is_written(tmp_path):
    pytest.importorskip("matplotlib")
    gmtool.decide(VINEYARD, tornado=tmp_path / "plot.svg")
    assert "P(frost=yes): 0.1 to 0.3" in (tmp_path / "plot.svg").read_text()


def test_a_posterior_s_sensitivity_shows_as_a_table_and_as_csv():
    answer = posterior_sensitivity("sample_models/greenhouse.bif", "leaves=wilted", evidence=["alarm=on"], entries=3)
    assert list(SENSITIVITY_VIEWS.table(answer, Style()))[2].startswith("P(leaves = wilted | alarm = on) = 0.")
    assert [row[0] for row in SENSITIVITY_VIEWS.csv(answer)] == ["entry", *(row["entry"] for row in answer.sensitivity)]


def test_info_and_dsep_take_diagrams():
    assert gmtool.info(VINEYARD).facts["decisions"] == ["buy", "protect"]
    assert gmtool.info(LAWSUIT).facts["depth"] == 4
    assert gmtool.dsep(VINEYARD, "fee", "frost").separated
    assert not gmtool.dsep(VINEYARD, "fee", "frost", given="protect").separated


def test_pictures_show_the_kinds_of_node_and_the_best_branches():
    diagram, tree = gmtool.draw(VINEYARD), gmtool.draw(LAWSUIT)
    assert [diagram.count(part) for part in ("shape=box", "shape=diamond", "style=dashed")] == [2, 2, 1]
    assert re.findall(r"label=< (\w+).*penwidth", tree) == ["sue", "won", "lost", "appeal", "won", "lost"]
    assert "offer<br/><b>112</b>" in tree


def test_info_and_draw_take_credal_networks():
    assert gmtool.info("sample_models/relay-intervals.uai").facts["arcs"] > 0
    assert "% to " in gmtool.draw("sample_models/relay-intervals.uai", bars=True)


@pytest.mark.parametrize("path", ["sample_models/press.mdp", "sample_models/leak.pomdp", "sample_models/ferry.drn"])
def test_info_and_draw_take_decision_processes(path):
    assert 0 < gmtool.info(path).facts["states"] <= gmtool.draw(path).count("shape=ellipse")
    with pytest.raises(gmtool.UsageError, match="one picture"):
        gmtool.draw(path, view="moral")


def test_draw_marks_a_saved_policy(file):
    policy = file("policy.json", run("solve-mdp", "sample_models/press.mdp", "--json").stdout)
    assert "penwidth" in gmtool.draw("sample_models/press.mdp", policy=policy)
    assert "penwidth" not in gmtool.draw("sample_models/press.mdp")
