import json
import random
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest
from commands import GMTOOL, ask, run, strict_json
from sequence_oracles import model_of

import gmtool

WEATHER, DAYS = "sample_models/weather.json", "sample_models/days.csv"
SAMPLES = Path(__file__).parents[2] / "sample_models"
DOCUMENTS = {name: json.loads((SAMPLES / f"{name}.json").read_text()) for name in ("weather", "reservoir", "driver")}
DOCUMENTS["field"] = {
    "kind": "crf",
    "states": ["N", "V"],
    "start": [0, 1],
    "transition": [[0, 1], [2, 0]],
    "inputs": {"umbrella": {"yes": [1, 0]}, "gauge": [0.5, 0]},
}
COLUMNS = {
    "umbrella": ["yes", None],
    "shoes": [None, "shoes"],
    "gauge": [1.0, 2],
    "gps_east": [1.0, 90],
    "gps_north": [0, 0],
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_model_reads_back_unchanged(file, tmp_path, name):
    model, one, two = model_of(file, **DOCUMENTS[name]), tmp_path / "one.json", tmp_path / "two.json"
    gmtool.write(model, one)
    gmtool.convert(one, two)
    assert one.read_text() == two.read_text()
    assert gmtool.track(two, COLUMNS).rows == gmtool.track(model, COLUMNS).rows


@pytest.mark.compiled
@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_damaged_model_is_answered_or_refused(file, name):
    chance, junk = random.Random(0), [None, 0, -1, 1e308, 1e140, "", "diffuse", "road[t-1]", [], [[]], [0, 0], {}, True]
    for _ in range(80):
        part = document = json.loads(json.dumps(DOCUMENTS[name]))
        while isinstance(
            inner := part[key := chance.choice(list(part) if isinstance(part, dict) else range(len(part)))], dict | list
        ):
            if chance.random() < 0.3:
                break
            part = inner
        part[key] = chance.choice(junk)
        if chance.random() < 0.2:
            del part[key]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", gmtool.GmtoolWarning)
            try:
                answer = gmtool.track(model_of(file, **document), COLUMNS, task="smooth", particles=20)
            except gmtool.GmtoolError:
                continue
        assert all(np.allclose(own.sum(axis=1), 1) for own in answer.probabilities.values())


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("reservoir", {"transition_covariance": [[1, 2], [2, 1]]}, "'transition_covariance' is not positive semi-def"),
        ("reservoir", {"observation": [1, 0, 0]}, "'observation' has 3 numbers, and needs 1 x 2"),
        ("driver", {"start": {}}, "'destination' needs its own entry in 'start'"),
        (
            "weather",
            {"outputs": {"x": {"sd": 1}, "y": {"states": [0], "parents": ["x"], "table": [1, 1]}}},
            "continuous parent 'x'",
        ),
    ],
)
def test_a_wrong_model_is_refused_by_name(file, name, changes, message):
    with pytest.raises(gmtool.InputError, match=message):
        model_of(file, **DOCUMENTS[name] | changes)


@pytest.mark.parametrize(
    "options", [{}, {"task": "smooth"}, {"task": "viterbi"}, {"task": "forecast"}, {"method": "particles"}]
)
def test_an_impossible_observation_is_refused_with_its_step(file, options):
    rows = file("rows.csv", "seq,weather,shoes\nA,sun,\nB,sun,\nB,rain,sandals\nA,rain,boots\n")
    with pytest.raises(gmtool.InputError, match=r"rows.csv:4: at step 2 of the sequence 'B'.*shoes=sandals.* zero"):
        gmtool.track(WEATHER, rows, columns="weather,shoes", **options)


def test_an_output_that_is_certain_in_one_hidden_state_is_refused(file):
    model = model_of(file, **DOCUMENTS["weather"] | {"outputs": {"rainfall": {"mean": [0, 5], "variance": [0, 4]}}})
    with pytest.raises(gmtool.InputError, match="'rainfall' is observed, and has no variance"):
        gmtool.track(model, {"rainfall": [0.0]})


def test_a_number_that_cannot_occur_is_refused(file):
    certain = {"transition_covariance": [0, 0], "observation_covariance": 0}
    with pytest.raises(gmtool.InputError, match=r"at step 4, the observation 'gauge=0.5'"):
        gmtool.track(model_of(file, **DOCUMENTS["reservoir"] | certain), {"gauge": [0.1, 0.2, 0.3, 0.5]})


@pytest.mark.parametrize("text", ["Gauge\n1\n\n3\n\n", 'gauge\r\n1\r\n""\r\n3\r\n'])
def test_a_blank_row_of_a_lone_column_is_a_gap(file, text):
    with pytest.warns(gmtool.GmtoolWarning, match="blank row"):
        answer = gmtool.track("sample_models/reservoir.json", file("rows.csv", text))
    assert answer.means["trend"][-1] == pytest.approx(1)


def test_rows_of_sequences_may_be_mixed(file):
    mixed = gmtool.track(WEATHER, file("mixed.csv", "id,umbrella,shoes\nb,no,\na,yes,\n\nb,yes,boots\n"), sequence="id")
    assert [(row["id"], row["step"]) for row in mixed.rows] == [("b", 1), ("b", 2), ("a", 1)]
    alone = gmtool.track(WEATHER, {"umbrella": ["no", "yes"], "shoes": [None, "boots"]})
    assert mixed.probabilities["weather"][:2] == pytest.approx(alone.probabilities["weather"])


@pytest.mark.compiled
def test_a_stream_is_answered_row_by_row():
    whole = ask("track", WEATHER, DAYS, "--keep", "day")
    header, *lines = Path(DAYS).read_text().splitlines(keepends=True)
    command = [GMTOOL, "track", WEATHER, "-", "--keep", "day", "--format", "jsonl", "--time-limit", "30"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.stdin.write(header)
        for line, row in zip(lines, whole["rows"], strict=True):
            print(line, end="", file=process.stdin, flush=True)
            assert strict_json(process.stdout.readline()) == pytest.approx(row)
        process.stdin.close()
        assert strict_json(process.stdout.read())["log_likelihood"] == pytest.approx(whole["log_likelihood"])


@pytest.mark.compiled
def test_a_stream_that_fails_names_its_line_and_leaves_whole_json():
    done = run("track", WEATHER, "-", "--json", input="umbrella;shoes\n" + "no;shoes\n" * 10_000 + "no;clogs\n")
    assert done.returncode == 1
    assert ":10002: at step 10,001, 'shoes' has no state 'clogs'" in strict_json(done.stdout.splitlines()[-1])["error"]
    assert strict_json(done.stdout.splitlines()[0])["rows"][0]["step"] == 1


def test_a_plot_keeps_names_as_text(file, tmp_path):
    document = DOCUMENTS["weather"] | {"states": ["$\\frac{", "_b$"], "outputs": {"$x^$": {"mean": [0, 1], "sd": 1}}}
    gmtool.track(model_of(file, **document), {"$x^$": [0.5, 2]}, task="forecast", plot=tmp_path / "plot.svg")
    assert "$x^$" in (tmp_path / "plot.svg").read_text()


def test_unrolling_renames_variables_but_not_states(file):
    variables = {"a": {"states": ["a", "b c"], "table": [0.5, 0.5]}, "b c": {"states": ["a", "x"], "table": [0.5, 0.5]}}
    model = model_of(file, variables=variables, constraints=["a[t-1]=a->'b c' in {a, x} and a != 'b c'"])
    assert model.unrolled(2).constraints == ("a_1=a->'b c_2' in {a, x} and a_2 != 'b c'",)
