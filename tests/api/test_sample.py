import csv
import io

import numpy as np
import oracles
import pytest
import strategies
from commands import refusal, run, strict_json
from hypothesis import given, settings

import gmtool
from gmtool.errors import GmtoolWarning
from gmtool.inference.planning.planner import TooCostly

GREENHOUSE = "sample_models/greenhouse.bif"


def assert_follows(data, weights, tolerance=None):
    """Every world's share of the rows is near its probability, and no impossible world occurs."""
    total, shares = sum(weights.values()), dict.fromkeys(weights, 0.0)
    for row, weight in zip(data.codes.T.tolist(), data.row_weights / data.total, strict=True):
        shares[tuple(variable.states[state] for variable, state in zip(data.variables, row, strict=True))] += weight
    for world, weight in weights.items():
        p = float(weight / total)
        slack = tolerance or 5 * np.sqrt(p * (1 - p) / len(data)) + 3 / len(data)
        assert abs(shares[world] - p) <= slack and (weight or not shares[world])


@settings(max_examples=settings().max_examples // 2)
@given(strategies.cases(most=5), strategies.seeds)
def test_exact_samples_follow_the_joint_posterior(case, seed):
    network, evidence = case
    if not any((weights := oracles.worlds(network, evidence)).values()):
        with pytest.raises(gmtool.ImpossibleEvidence):
            gmtool.sample(network, evidence=evidence)
        return
    with strategies.cramped(seed):
        samples = gmtool.sample(network, 1500, evidence=evidence, seed=seed)
    assert (samples.guarantee, samples.weighted, len(samples.data)) == ("exact", False, 1500)
    assert_follows(samples.data, weights)


@pytest.mark.compiled
@pytest.mark.parametrize("method", ["auto", "samplesearch", "gibbs"])
def test_other_samples_are_marked_and_follow_the_posterior_too(monkeypatch, method):
    def too_costly(*_, **__):
        raise TooCostly("no")

    monkeypatch.setattr("gmtool.inference.sampling.posterior.schedule", too_costly)
    network, evidence = gmtool.read(GREENHOUSE), {"leaves": "wilted", "alarm": "off"}
    with pytest.warns(GmtoolWarning, match="correlated" if method == "gibbs" else "weighted"):
        samples = gmtool.sample(network, 8000, evidence=evidence, method=method, ibound=2)
    assert (samples.guarantee, samples.weighted) == ("estimate", method != "gibbs")
    assert_follows(samples.data, oracles.worlds(network, evidence), 0.03)


def test_interventions_constraints_columns_and_blanks():
    options = {"do": ["pump=stopped"], "constraint": "soil=dry or air=hot", "columns": "soil,air,power,pump"}
    soil, air, power, pump = gmtool.sample(GREENHOUSE, 3000, **options).data.codes
    assert ((soil == 1) | (air == 1)).all() and (pump == 2).all() and power.mean() < 0.1
    assert (gmtool.sample(GREENHOUSE, 3000, missing=0.3).data.codes < 0).mean() == pytest.approx(0.3, abs=0.02)


def test_a_cnf_is_sampled_uniformly():
    assert_follows(
        gmtool.sample("sample_models/rota.cnf", 2000).data, oracles.worlds(gmtool.read("sample_models/rota.cnf"))
    )


@pytest.mark.filterwarnings("ignore:these rows are weighted")
@pytest.mark.parametrize("method", ["exact", "is-wmb"])
def test_every_format_holds_the_same_rows(tmp_path, method):
    from pyarrow import parquet

    states = {"weight": ["a,b", 'q"', "a much longer state"], "é": ["x\ny", "z"]}
    network = gmtool.Network.from_tables("markov-network", states, [(list(states), [[1, 2], [3, 4], [5, 6]])])
    options = {"n": 50, "missing": 0.2, "method": method}
    data = gmtool.sample(network, **options).data
    expected = [
        [None if code < 0 else v.states[code] for v, code in zip(data.variables, row, strict=True)]
        for row in data.codes.T
    ]
    for extension in ("csv", "json", "parquet"):
        gmtool.sample(network, output=tmp_path / f"rows.{extension}", **options)
    header, *rows = csv.reader(io.StringIO((tmp_path / "rows.csv").read_bytes().decode(), newline=""))
    assert header == ["weight", "é", "weight_2"][: 2 + (method != "exact")]
    assert [[cell or None for cell in row[:2]] for row in rows] == expected
    for records in (
        strict_json((tmp_path / "rows.json").read_text())["rows"],
        parquet.read_table(tmp_path / "rows.parquet").to_pylist(),
    ):
        assert [list(record.values())[:2] for record in records] == expected
        assert [record.get("weight_2", 1) for record in records] == data.row_weights.tolist()


def test_the_command_writes_csv_when_piped_and_repeats_itself():
    one, again, other = (run("sample", GREENHOUSE, "-n", 20, "--seed", seed).stdout for seed in (1, 1, 2))
    assert one == again != other and one.startswith("heatwave,power,") and len(one.splitlines()) == 21


def test_a_failed_run_leaves_no_file(tmp_path):
    assert "zero" in refusal("sample", GREENHOUSE, "-e", "power=off", "-e", "alarm=on", "-o", tmp_path / "rows.csv")
    assert "time limit" in refusal(
        "sample", GREENHOUSE, "-n", 10**12, "--time-limit", 0.5, "-o", tmp_path / "a.csv", status=3
    )
    assert not list(tmp_path.iterdir())
