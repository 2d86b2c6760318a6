"""``learn`` and ``predict`` as a user runs them."""

import csv
import math

import pytest
from commands import ask, refusal, run

import gmtool

ORCHARD, NEW = "sample_models/orchard.csv", "sample_models/orchard-new.csv"
pytestmark = pytest.mark.compiled


@pytest.fixture(scope="module")
def model(tmp_path_factory, pytestconfig):
    path = tmp_path_factory.mktemp("learned") / "orchard.bif"
    return path, ask("learn", pytestconfig.rootpath / ORCHARD, "-o", path)


def test_the_saved_model_gives_the_raw_file_the_reported_likelihood(model):
    path, report = model
    answer = ask("predict", path, ORCHARD)
    assert answer["log_likelihood"] == pytest.approx(report["log_likelihood"])
    assert math.fsum(row["log_likelihood"] for row in answer["rows"]) == pytest.approx(report["log_likelihood"])
    assert report["score"] == pytest.approx(report["log_likelihood"] - report["parameters"] * math.log(400) / 2)


def test_a_posterior_is_that_of_infer(model):
    row = ask("predict", model[0], NEW, "--target", "grade", "--keep", "crate")["rows"][1]
    expected = gmtool.infer(model[0], evidence={"slope": "north", "sprayed": "FALSE"}).marginals["grade"]
    assert (row["row"], row["cells"], row["label"]) == (2, {"crate": "K402"}, "juice")
    assert row["probabilities"] == pytest.approx(expected)


def test_imputing_keeps_the_files_cells_and_fills_the_rest(model):
    rows = list(csv.DictReader(run("predict", model[0], NEW, "--impute", "--format", "csv").stdout.splitlines()))
    assert all(all(row.values()) for row in rows)
    assert [rows[1][name] for name in ("crate", "grams", "scab", "grade")] == ["K402", "244", "heavy", "juice"]


def test_an_impossible_row_gets_no_label_and_a_formula_stays_text(file, tmp_path):
    rows, model = file("rows.csv", "a,b,c\nx,p,=1+1\ny,q,no\nx,p,=1+1\n"), tmp_path / "model.json"
    ask("learn", rows, "--graph", "a -> b; a -> c", "--prior", 0, "-o", model)
    done = run("predict", model, file("new.csv", "a,b\nx,q\nx,p\n"), "--target", "c", "--format", "csv")
    assert done.stdout == "row,label,P(=1+1),P(no)\n1,,,\n2,'=1+1,1.0,0.0\n"
    assert "row 1 has probability zero" in done.stderr


def test_a_saved_credal_classifier_does_what_was_judged(tmp_path):
    options = "--method", "tan", "--target", "grade", "--imprecise", 2, "--holdout", ORCHARD
    judged = ask("learn", ORCHARD, *options, "-o", tmp_path / "credal.json")["holdout"]
    figures = ask("predict", tmp_path / "credal.json", ORCHARD, "--target", "grade")["assessment"]
    assert 0 < figures["determinacy"] < 1
    assert figures | {"rows": 400} == judged


def test_a_time_limit_gives_the_best_graph_so_far():
    answer = ask(
        "learn", ORCHARD, "--method", "order-search", "--effort", 1e6, "--drop", "sugar,scab", "--time-limit", 2
    )
    assert ["grams", "variety"] in map(sorted, answer["edges"])


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--drop", "sugr"], 1, "did you mean 'sugar'"),
        (["--method", "tan"], 2, "needs --target"),
        (["--require", "scab -> grade; grade -> scab"], 1, "cycle"),
        (["--require", "scab -> grade", "--tier", "grade", "--tier", "scab"], 1, "is forbidden"),
        (["--states", "slope=south"], 1, "'slope' has no state 'north'"),
        (["--weights", "slope"], 1, ":2: the weight"),
        (["--prior", "nan"], 2, "--prior must lie between"),
    ],
)
def test_a_wrong_option_is_named(options, status, message):
    assert message in refusal("learn", ORCHARD, *options, status=status)


def test_rows_that_share_no_column_with_the_model_are_refused():
    assert "none of the columns" in refusal("predict", "sample_models/greenhouse.bif", ORCHARD)
