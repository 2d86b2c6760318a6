"""What every file of belief functions, logic, signs or ranks can do."""

import csv
import io
import warnings
from contextlib import suppress
from pathlib import Path

import pytest
import strategies
from click.testing import CliRunner
from hypothesis import given, settings, strategies as st

import gmtool
from gmtool.cli.group import group

NAMES = ["zadeh", "witnesses", "shipment", "faults", "houseplant", "damp", "lamp"]
PATHS = [Path("sample_models/birds.plog"), *(Path(f"sample_models/{name}.json") for name in NAMES)]
each_model = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)


def solved(model):
    answer = getattr(gmtool, model.command.replace("-", "_"))(model).as_dict()
    return answer | {"seconds": 0}


@each_model
def test_a_model_reads_back_unchanged(path, tmp_path):
    gmtool.convert(path, first := tmp_path / "first.json")
    gmtool.convert(first, back := tmp_path / f"back{path.suffix}")
    gmtool.convert(back, second := tmp_path / "second.json")
    assert first.read_text() == second.read_text()
    assert solved(gmtool.read(back)) == solved(gmtool.read(path))


@each_model
def test_a_model_is_described_and_drawn(path):
    model, facts = gmtool.read(path), gmtool.info(path).facts
    assert facts["variables"] >= 1
    if hasattr(model, "graph"):
        picture = gmtool.draw(path)
        assert all(name in picture for name in model.graph.names)
        one, other = model.graph.named([*model.graph.arcs, *model.graph.links][0])
        if model.kind.endswith("network"):
            assert not gmtool.dsep(path, one, other).separated
        else:
            with pytest.raises(gmtool.InputError, match="states no independence"):
                gmtool.dsep(path, one, other)


@each_model
def test_an_answer_is_a_table_of_csv(path, tmp_path):
    arguments = [gmtool.read(path).command, str(path), "-o", str(output := tmp_path / "answer.csv")]
    assert CliRunner().invoke(group, arguments).exception is None
    header, *rows = csv.reader(io.StringIO(output.read_text()))
    assert rows and {len(row) for row in rows} == {len(header)}


@each_model
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_a_damaged_model_is_solved_or_cleanly_refused(file, path, data):
    words = ["not ", " or ", '"*"', "0.5", '"inf"', '"?"', "P(", " in "]
    broken = file(path.name, data.draw(strategies.damaged(path.read_bytes(), words)))
    with warnings.catch_warnings(), suppress(gmtool.InputError):
        warnings.simplefilter("ignore", gmtool.GmtoolWarning)
        assert solved(gmtool.read(broken))["guarantee"] == "exact"


def test_a_picture_shows_signs_but_no_bars():
    assert "n3 -> n5 [label=< - >]" in gmtool.draw("sample_models/damp.json")
    with pytest.raises(gmtool.UsageError, match="no evidence and no bars"):
        gmtool.draw("sample_models/lamp.json", evidence={"lamp": "dark"})
