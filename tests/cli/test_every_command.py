"""What holds across all the commands, and all the kinds of model."""

import inspect
import os
import re
import warnings
from pathlib import Path

import click
import pytest
from commands import run, strict_json
from gmtool.formats.json_format import KINDS

import gmtool
from gmtool import formats
from gmtool.cli.group import COMMANDS, group, run as run_here


def one_of_each_kind():
    with warnings.catch_warnings(action="ignore"):
        paths = formats.models_under(Path(__file__).parents[2] / "sample_models")
        return {gmtool.read(path).kind: str(path) for path in paths} | {"graph": "a -> b"}


MODELS = one_of_each_kind()
ROWS = "sample_models/orchard.csv"
AFTER_THE_MODEL = {"dsep": ["--find", "local"], "predict": [ROWS], "track": [ROWS], "convert": ["-", "--format=json"]}
FOR_EVERY_KIND = ("info", "convert")


def test_every_kind_has_a_sample_model():
    assert set(MODELS) == set(KINDS)


@pytest.mark.compiled
@pytest.mark.parametrize("command", [name for name in COMMANDS if name not in ("learn", "bench")])
def test_a_command_answers_or_says_in_one_line_why_not(command, capsys):
    for kind, model in MODELS.items():
        status = run_here([command, model, *AFTER_THE_MODEL.get(command, ())])
        lines = [line for line in capsys.readouterr().err.splitlines() if not line.startswith("gmtool: warning")]
        assert len(lines) == (status != 0), (kind, lines)
        assert status == 0 or command not in FOR_EVERY_KIND, (kind, lines)
        assert f"the command for it is 'gmtool {command}'" not in "".join(lines), kind


def test_rows_and_models_are_told_apart(capsys):
    assert run_here(["learn", MODELS["bayesian-network"]]) == run_here(["infer", ROWS, "--json"]) == 1
    output, errors = capsys.readouterr()
    assert "rows are wanted" in errors and "'gmtool learn'" in strict_json(output)["error"]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_its_function_and_the_shared_options(name):
    assert inspect.getdoc(getattr(gmtool, name.replace("-", "_")))
    options = {flag for parameter in group.get_command(click.Context(group), name).params for flag in parameter.opts}
    assert name == "convert" or {"--time-limit", "--memory-limit", "--output", "--format"} <= options
    assert name in ("convert", "draw") or "--json" in options


HEAVY = {"scipy", "networkx", "rich", "lark", "pyarrow", "msgspec", "psutil", "highspy", "pysat", "matplotlib"}


@pytest.mark.parametrize(
    ("line", "needed"),
    [
        ("infer greenhouse.bif", set()),
        ("sample greenhouse.bif", set()),
        ("dsep greenhouse.bif pump vents", set()),
        ("info greenhouse.bif", set()),
        ("draw greenhouse.bif", set()),
        ("convert greenhouse.bif - --format xmlbif", set()),
        ("credal-bounds relay-vertices.uai", set()),
        ("solve-mdp press.mdp", set()),
        ("decide vineyard.xdsl", set()),
        ("learn orchard.csv", {"pyarrow"}),
        ("track weather.json days.csv", {"pyarrow", "msgspec"}),
        ("belief zadeh.json", {"msgspec"}),
    ],
)
def test_a_command_loads_no_library_that_it_does_not_use(line, needed):
    done = run(*line.split(), cwd="sample_models", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0
    assert HEAVY & set(re.findall(r"^import time:.*\| +(\w+)$", done.stderr, re.MULTILINE)) == needed
