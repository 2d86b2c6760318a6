import csv
import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import strategies
from commands import GMTOOL, ask, refusal, run, strict_json

import gmtool
from gmtool.formats import csv_text

GREENHOUSE = "sample_models/greenhouse.bif"


def test_the_command_gives_what_the_function_gives():
    answer = ask("infer", GREENHOUSE, "-e", "leaves=wilted", "-q", "pump", "--do", "vents=stuck")
    expected = gmtool.infer(GREENHOUSE, evidence={"leaves": "wilted"}, query=["pump"], do={"vents": "stuck"}).as_dict()
    assert answer | {"seconds": 0} == expected | {"seconds": 0}


def test_json_is_strict_at_both_ends_of_the_range(file):
    impossible = ask("infer", GREENHOUSE, "--task", "pr", "-e", "power=off", "-e", "alarm=on")
    assert (impossible["z"], impossible["log10_z"]) == (0, None)
    tiny = ask("infer", file("m.uai", "MARKOV 1 1 2 1 0 1 0 1 1e-300 1 1e-300"), "--task", "pr")
    assert (tiny["z"], tiny["log10_z"]) == (None, pytest.approx(-600))


def test_csv_and_uai_output():
    rows = list(csv.DictReader(run("infer", GREENHOUSE, "-q", "heatwave", "--format", "csv").stdout.splitlines()))
    assert [(row["state"], float(row["probability"])) for row in rows] == [("no", 0.85), ("yes", pytest.approx(0.15))]
    results = {
        task: run("infer", "sample_models/grid.uai", "--task", task, "--format", "uai").stdout.split()
        for task in ("mar", "pr", "mpe", "mmap")
    }
    assert results["mar"][:3] == ["MAR", "9", "2"] and results["mar"][14:17] == ["2", "0.0", "1.0"]
    assert float(results["pr"][1]) == ask("infer", "sample_models/grid.uai", "--task", "pr")["log10_z"]
    assert results["mpe"][:2] == ["MPE", "9"] and len(results["mpe"]) == 11
    assert results["mmap"][:3] == ["MMAP", "2", "8"] and results["mmap"][4] == "0"


def test_a_bad_model_in_a_directory_fails_alone(tmp_path):
    (tmp_path / "deep").mkdir()
    shutil.copy(GREENHOUSE, tmp_path / "deep" / "good.BIF")
    (tmp_path / "bad.uai").write_text("MARKOV 1")
    done = run("infer", tmp_path, "--json")
    bad, good = map(strict_json, done.stdout.splitlines())
    assert done.returncode == 1 and bad["error"] in done.stderr and good["guarantee"] == "exact"


def test_exit_statuses(file):
    assert "No such file" in refusal("infer", "missing.bif")
    assert "--task" in refusal("infer", GREENHOUSE, "--task", "all", status=2)
    assert "memory limit" in refusal("infer", GREENHOUSE, "--memory-limit", "1M", "--method", "exact", status=3)
    assert "error" in strict_json(run("infer", GREENHOUSE, "--threads", "0", "--json").stdout)


def test_an_output_file_is_written_whole_or_not_at_all(file):
    path = file("answer.json", "old")
    refusal("infer", GREENHOUSE, "-e", "air=cold", "-o", path)
    assert path.read_text() == "old"
    assert run("infer", GREENHOUSE, "-o", path).stdout == ""
    assert strict_json(path.read_text())["task"] == "mar"
    model = file("model.bif", Path(GREENHOUSE).read_text())
    assert "would replace" in refusal("infer", model, "--json", "-o", model, status=2)


def test_a_model_can_come_from_standard_input():
    assert "heatwave" in run("infer", "-", input=Path(GREENHOUSE).read_text()).stdout


def on_a_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    subprocess.run([GMTOOL, *arguments], stdout=theirs, env=os.environ | {"TERM": "xterm"} | environment, check=True)
    return os.read(ours, 1 << 16).decode()


def test_bars_and_colour_appear_on_a_terminal_only():
    assert "█" not in run("infer", GREENHOUSE).stdout
    assert {"█", "\x1b"} <= set(on_a_terminal("infer", GREENHOUSE, NO_COLOR=""))
    assert "\x1b" not in on_a_terminal("infer", GREENHOUSE, NO_COLOR="1")


def test_names_cannot_steer_a_terminal_or_a_spreadsheet(file):
    path = file("m.bif", 'variable "=a\x1b[2J" {type discrete[1] {x};} probability ("=a\x1b[2J") {table 1;}')
    assert "=a\\x1b[2J" in run("infer", path).stdout
    assert "\n'=a" in run("infer", path, "--format", "csv").stdout
    assert csv_text([["a\r=1"]]) == '"a\r=1"\n'


def test_ctrl_c_ends_the_run_with_status_130(tmp_path):
    os.mkfifo(pipe := tmp_path / "model.uai")
    process = subprocess.Popen([GMTOOL, "infer", pipe], stderr=subprocess.PIPE, text=True)
    with pipe.open("w"):  # opens once the command is reading
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=30)
    assert (process.returncode, "interrupted" in errors, "Traceback" in errors) == (130, True, False)


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([GMTOOL, "infer", GREENHOUSE], stdout=writing, stderr=subprocess.PIPE)
    assert done.stderr == b""


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss has other units elsewhere")
def test_peak_memory_stays_under_the_limit(file):
    path = file("grid.uai", strategies.as_uai(strategies.grid(21, 21)))
    watch = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(r.RUSAGE_CHILDREN)[2])"
    command = [sys.executable, "-c", watch, GMTOOL, "infer", path, "--method=exact", "--memory-limit=100M", "--json"]
    answer, kibibytes = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    assert strict_json(answer)["log10_z"] == pytest.approx(ask("infer", path, "--task", "pr")["log10_z"])
    assert int(kibibytes) < 100 * 1024


def test_a_small_json_run_loads_no_library_that_it_does_not_use():
    loaded = run("infer", GREENHOUSE, "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.rpartition("|")[2].strip() for line in loaded.splitlines()}
    assert "numpy" in modules
    assert not modules & {"rich", "scipy", "networkx", "lark", "msgspec", "psutil", "numpy.random", "xml"}


def test_sensitivity_is_the_derivative_of_the_posterior():
    found = ask("infer", "sample_models/lawn.json", "--sensitivity", "hose=on", "--entries", 50)["sensitivity"]
    assert {one["entry"]: one["derivative"] for one in found}["P(rain=no)"] == pytest.approx(0.5 - 0.05)
    assert "--joint" in refusal("infer", GREENHOUSE, "--sensitivity", "air=hot", "--joint", status=2)


def test_no_output_replaces_a_file_that_is_read(file):
    evidence = file("seen.json", '{"leaves": "wilted"}')
    arguments = "sample_models/greenhouse.bif", "--evidence-file", evidence, "-o", evidence
    for command in ("infer", "sample", "credal-bounds"):
        assert "would replace this input" in refusal(command, *arguments, status=2)
    assert evidence.read_text() == '{"leaves": "wilted"}'


def test_names_may_come_with_commas_and_in_another_letter_case():
    model = "sample_models/greenhouse.bif"
    typed = ask("infer", model, "-e", "Leaves=WILTED, alarm=on", "-q", "Pump,vents")
    clean = ask("infer", model, "-e", "leaves=wilted", "-e", "alarm=on", "-q", "pump", "-q", "vents")
    assert (typed["evidence"], typed["marginals"]) == (clean["evidence"], clean["marginals"])
    assert "did you mean 'infer'" in refusal("inferr", status=2)
