import contextlib
import csv
import json

import numpy as np
import pytest
from hybrid_oracles import document, model, random_variables
from hypothesis import given, strategies as st

import gmtool
from gmtool.errors import GmtoolError, InputError

COIN, NORMAL = {"states": ["a", "b"], "table": [0.5, 0.5]}, {"variance": 1}
PGMPY = {
    "nodes": ["y", "x"],
    "arcs": [["x", "y"]],
    "cpds": {
        "x": {"coefficients": {"(Intercept)": [1]}, "variance": [4], "parents": []},
        "y": {"coefficients": {"(Intercept)": [-5], "x": [0.5]}, "variance": [16], "parents": ["x"]},
    },
}


def group(covariance):
    return {"components": [f"x{at}" for at in range(len(covariance))], "covariance": covariance}


@pytest.mark.parametrize("seed", range(5))
def test_writing_and_reading_changes_nothing(file, tmp_path, seed):
    network = model(file, random_variables(np.random.default_rng(seed)), constraints=["d0=a or d1=a"])
    gmtool.write(network, tmp_path / "again.json")
    again = gmtool.read(tmp_path / "again.json")
    assert (again.variables, again.parents, again.constraints) == (
        network.variables,
        network.parents,
        network.constraints,
    )
    assert all(np.array_equal(one.table, other.table) for one, other in zip(again.nodes, network.nodes, strict=True))


@pytest.mark.parametrize("rank", [1, 2, 4])
def test_a_covariance_is_kept_even_if_it_is_singular(file, rank):
    root = np.random.default_rng(rank).normal(size=(4, rank)) * [[1e-4], [1], [1e4], [1]]
    block = group((root @ root.T).tolist()) | {"intercept": [1, 2, 3, 4], "weights": {"z": [0, 1, 0, -1]}}
    network = model(file, {"z": NORMAL, "x": block})
    answer = gmtool.infer(network, evidence={"z": 2}, query=block["components"], joint=True)
    assert list(answer.means.values()) == pytest.approx([1, 4, 3, 2])
    assert [list(row.values()) for row in answer.covariance.values()] == pytest.approx(root @ root.T, rel=1e-7)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"v": group([[1, 2], [2, 1]])}, "covariance of 'v' is not positive semi-definite"),
        ({"v": group([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]])}, "not positive semi-definite"),
        ({"v": group([[0, 1e-9], [1e-9, 1]])}, "not positive semi-definite"),
        ({"v": group([[1, 0.5], [0.4, 1]])}, "not symmetric"),
        ({"x": {"variance": -1}}, "variance of 'x' is negative"),
        ({"x": NORMAL, "d": COIN | {"parents": ["x"]}}, "discrete variable 'd' has the continuous parent 'x'"),
        ({"x": NORMAL, "y": NORMAL | {"parents": ["x"]}}, "no weight for its real parent 'x'"),
        ({"x": NORMAL, "y": NORMAL | {"weights": {"x": 1}, "mean": 2}}, "takes an 'intercept'"),
        ({"d": COIN, "y": NORMAL | {"weights": {"d": 1}}}, "weight for the discrete variable 'd'"),
        ({"d": COIN, "y": {"parents": ["d"], "sd": [1, 2, 3]}}, "each of the 2 combinations"),
        ({"x": NORMAL | {"weights": {"x": 1}}}, "cycle"),
        ({"x": NORMAL | {"sd": 1}}, "one of 'variance' and 'sd'"),
        ({"x": {"sd": 1e200}}, "the limit"),
        ({**{f"d{n}": COIN for n in range(40)}, "x": NORMAL | {"parents": [f"d{n}" for n in range(40)]}}, "limit"),
    ],
)
def test_refusals(file, variables, words):
    with pytest.raises(InputError, match=words):
        model(file, variables)


def test_pgmpys_networks(file):
    answer = gmtool.infer(file("pair.json", json.dumps(PGMPY)))
    assert (answer.means, answer.variances) == (pytest.approx({"y": -4.5, "x": 1}), pytest.approx({"y": 17, "x": 4}))
    with pytest.raises(InputError, match="disagree about 'x -> y'"):
        gmtool.read(file("pair.json", json.dumps(PGMPY | {"arcs": []})))


def paths(value, path=()):
    yield path
    for key, part in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from paths(part, (*path, key))


JUNK = st.sampled_from(
    [None, True, "x", "d", 0, -1, 1e308, 1e-320, 10**400, [], {}, [[]], [1, [2]], ["x"], [1, 2], {"x": 1}]
)
MIXED = {
    "d": COIN,
    "x": {"parents": ["d"], "mean": [0, 1], "sd": 2},
    "v": group([[1, 0.5], [0.5, 1]]) | {"weights": {"x": [1, 2]}},
}


@given(st.sampled_from([json.dumps(PGMPY), document(MIXED, constraints=["d=a"])]), st.data())
def test_a_damaged_file_gives_an_answer_or_a_clean_error(tmp_path_factory, text, data):
    value = holder = json.loads(text)
    *way, last = data.draw(st.sampled_from(list(paths(value))[1:]))
    for key in way:
        holder = holder[key]
    holder[last] = data.draw(JUNK)
    (path := tmp_path_factory.getbasetemp() / "damaged.json").write_text(json.dumps(value))
    with contextlib.suppress(GmtoolError):
        assert np.isfinite(list(gmtool.infer(path).variances.values())).all()


@pytest.mark.parametrize("extension", ["csv", "json", "parquet"])
def test_written_numbers_keep_every_digit_and_every_gap(tmp_path, extension):
    options, path = {"missing": 0.3, "columns": "heat,fuel,shrinkage"}, tmp_path / f"rows.{extension}"
    gmtool.sample("sample_models/kiln.json", 40, output=path, **options)
    if extension == "parquet":
        from pyarrow import parquet

        rows = parquet.read_table(path).to_pylist()
    else:
        text = path.read_text()
        rows = json.loads(text)["rows"] if extension == "json" else list(csv.DictReader(text.splitlines()))
    written = [[float(row[name] or "nan") for row in rows] for name in ("heat", "shrinkage")]
    assert np.array_equal(written, gmtool.sample("sample_models/kiln.json", 40, **options).data.reals, equal_nan=True)
