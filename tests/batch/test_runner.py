import os
import signal
import subprocess
import sys

import pytest
from commands import GMTOOL, refusal, run, strict_json
from processes import descendants, disk_of, is_gone, started, stuck_reader, until

pytestmark = pytest.mark.compiled
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def lines_of(text):
    return [strict_json(line) for line in text.splitlines()]


@pytest.fixture
def fifo(models):
    os.mkfifo(path := models / "pipe.uai")
    return path


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_corrupt_model_fails_alone_and_the_order_is_kept(models, jobs):
    (models / "m2.uai").write_text("MARKOV 2 2")
    done = run("infer", models, "--task=pr", "--json", "--jobs", jobs)
    answers = lines_of(done.stdout)
    assert done.returncode == 1
    assert [answer["model"] for answer in answers] == [str(models / f"m{seed}.uai") for seed in range(6)]
    assert "m2.uai" in answers.pop(2)["error"]
    for answer in answers:
        truth = (models / f"{answer['model']}.PR").read_text().split()[1]
        assert answer["log10_z"] == pytest.approx(float(truth))


def test_many_models_give_one_header_and_a_row_each(models):
    for format in ("table", "csv"):
        assert len(run("infer", models, "--task=pr", "-j2", "--format", format).stdout.splitlines()) == 7


@on_linux
@pytest.mark.parametrize(("number", "reason"), [(signal.SIGKILL, "killed by signal 9"), (signal.SIGSTOP, "hung")])
def test_a_killed_or_hanging_worker_costs_one_model(models, fifo, number, reason):
    paths = [models / "m0.uai", fifo, models / "m1.uai", models / "m2.uai"]
    with started("infer", *paths, "--json", "--time-limit=2") as process, stuck_reader(fifo, process) as worker:
        worker.send_signal(number)
        answers = lines_of(process.communicate(timeout=60)[0])
    assert process.returncode
    assert [answer["model"] for answer in answers] == list(map(str, paths))
    assert reason in answers.pop(1)["error"]
    assert all(answer["guarantee"] == "exact" for answer in answers)


@on_linux
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_the_command(models, fifo, number):
    with started("infer", models / "m0.uai", fifo, "--json") as process, stuck_reader(fifo, process):
        assert "marginals" in strict_json(process.stdout.readline())
        workers = descendants(process)
        process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=60)[1]
        until(lambda: all(map(is_gone, workers)))
    assert process.returncode == (130 if number == signal.SIGINT else -number)


def test_a_closed_pipe_ends_the_run_quietly(models):
    with started("infer", *[models] * 200, "--json", "-j2") as process:
        assert "marginals" in strict_json(process.stdout.readline())
        process.stdout.close()
        assert process.stderr.read() == ""
        assert process.wait(60) == 141


def test_a_full_disk_leaves_whole_lines_or_the_old_file(models, tmp_path):
    (target := tmp_path / "answers.json").write_text("old")
    done = run("infer", models, "-j2", "-o", target, preexec_fn=disk_of(1500))
    assert (done.returncode, target.read_text()) == (1, "old")
    with target.open("w") as file:
        command = [GMTOOL, "infer", models, "--json", "-j2"]
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, preexec_fn=disk_of(1500))
    assert done.returncode == 1 and b"cannot write" in done.stderr
    assert 0 < len(lines_of(target.read_text())) < 6


def test_commands_that_write_files_take_many_models(models, tmp_path):
    assert run("convert", models, tmp_path / "json/{name}.json", "-j2").returncode == 0
    assert run("draw", tmp_path / "json", "-o", f"{tmp_path}/dot/").returncode == 0
    assert run("sample", models, "-o", tmp_path / "dot", "-j2").returncode == 0
    assert len(list(tmp_path.glob("dot/m?.dot"))) == 6
    assert (tmp_path / "dot/m3.csv").read_text() == run("sample", models / "m3.uai").stdout
    assert "{name}" in refusal("sample", models, status=2)
    assert "would replace" in refusal("convert", models, models / "{name}.uai", status=2)
    assert "both" in refusal("draw", models, tmp_path / "json", "-o", tmp_path / "dot", status=2)


def test_separation_in_many_models(models):
    done = run("dsep", models / "m0.uai", "0", "5", "--also", models, "-j2", "--json")
    assert [answer["separated"] for answer in lines_of(done.stdout)] == [False] * 7


def test_one_model_loads_none_of_the_batch_machinery():
    imports = run("infer", "sample_models/grid.uai", "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "gmtool.stream.driver" in imports
    assert not any(name in imports for name in ("gmtool.batch", "multiprocessing", "concurrent", "gmtool.api.cases"))
