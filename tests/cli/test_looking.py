"""The commands that look into a model: dsep, info, convert, and completion."""

import os
import shutil

import pytest
import strategies
from commands import ask, refusal, run

import gmtool

GREENHOUSE = "sample_models/greenhouse.bif"


def test_dsep_gives_a_path_or_null():
    assert ask("dsep", GREENHOUSE, "heatwave", "vents")["path"] is None
    assert ask("dsep", GREENHOUSE, "heatwave", "vents", "-g", "alarm,pump")["path"] == ["heatwave", "air", "vents"]
    assert "two variables" in refusal("dsep", GREENHOUSE, "air", status=2)
    assert "overlap" in refusal("dsep", GREENHOUSE, "air", "soil", "--given", "air")


def test_info_counts():
    facts = ask("info", GREENHOUSE)
    expected = {"kind": "bayesian-network", "variables": 8, "factors": 8, "free_parameters": 26, "width": 2}
    assert facts.items() >= (expected | {"zero_share": 4 / 50, "components": 1, "shape": "loopy"}).items()
    assert facts["predicted_seconds"] > 0 and facts["predicted_bytes"] > 0


@pytest.mark.parametrize(
    ("graph", "shape"), [("a -> {b c}", "tree"), ("{a b} -> c", "polytree"), ("a -- b; c", "forest")]
)
def test_info_names_the_shape(graph, shape):
    assert gmtool.info(graph).facts["shape"] == shape


@pytest.mark.compiled
def test_info_finds_the_width_of_a_grid():
    assert gmtool.info(strategies.grid(12, 30)).facts["width"] == 12


def test_info_validates_a_directory(tmp_path):
    shutil.copy(GREENHOUSE, tmp_path)
    (tmp_path / "evidence.json").write_text('{"air": "hot"}')
    assert run("info", tmp_path, "--check").returncode == 0
    (tmp_path / "cut.net").write_text("node a {")
    done = run("info", tmp_path, "--check")
    assert (done.returncode, "cut.net:1:" in done.stderr, "greenhouse" in done.stdout) == (1, True, True)


def test_convert_warns_on_standard_error(tmp_path):
    done = run("convert", GREENHOUSE, tmp_path / "m.uai")
    assert (done.returncode, done.stdout, "warning: uai keeps no names" in done.stderr) == (0, "", True)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("gmtool con", ["convert"]),
        (f"gmtool infer {GREENHOUSE} -q p", ["power", "pump"]),
        (f"gmtool infer {GREENHOUSE} -e ai", ["air=mild", "air=hot"]),
        (f"gmtool dsep {GREENHOUSE} so", ["soil"]),
    ],
)
def test_shell_completion(line, expected):
    environment = {"_GMTOOL_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
    assert run(env=os.environ | environment).stdout.split() == [f"plain,{word}" for word in expected]
