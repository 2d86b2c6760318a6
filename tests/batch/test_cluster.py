"""A real Dask scheduler and two workers, on loopback."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest
import strategies
from commands import ask, run, strict_json
from processes import started, until

import gmtool
from gmtool.batch.executors import executor_for
from gmtool.stream.budget import Budget

pytestmark = pytest.mark.compiled
pytest.importorskip("distributed")
LOOPBACK = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    contact, log = folder / "scheduler.json", folder / "log"
    with ExitStack() as stack:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": stack.enter_context(log.open("w")), "cwd": folder}

        def dask(*arguments):
            return stack.enter_context(started("-m", "dask", *arguments, *LOOPBACK, program=sys.executable, **quiet))

        dask("scheduler", "--port=0", "--scheduler-file", contact)
        options = "--scheduler-file", contact, "--nthreads=1", "--no-nanny", "--local-directory", folder
        workers = [dask("worker", *options) for _ in range(2)]
        until(lambda: log.read_text().count("Registered to") == 2)
        yield json.loads(contact.read_text())["address"], workers


def untimed(text):
    return re.sub(r'"seconds": [\d.e-]+', "", text)


def test_files_travel_both_ways(cluster, models, tmp_path):
    done = run("convert", "../models", "out/{name}.json.gz", "--cluster", cluster[0], cwd=models)
    assert done.returncode == 0, done.stderr
    assert ask("infer", models / "out/m4.json.gz")["log10_z"] == pytest.approx(
        ask("infer", models / "m4.uai", "--evidence-file=/dev/null")["log10_z"]
    )
    arguments = "bench", models, "--task=pr", "--solver=s=echo PR 1", "--format=csv"
    there, here = (run(*arguments, *extra).stdout.rpartition(",")[0] for extra in (["--cluster", cluster[0]], []))
    assert there == here != ""


def test_the_slices_of_one_sum_travel(cluster, monkeypatch):
    network = strategies.grid(16, 16)
    with executor_for(1, cluster[0], Budget(memory_limit="4M")) as executor:
        tasks, submit = [], executor.submit
        monkeypatch.setattr(executor, "submit", lambda *task: tasks.append(task) or submit(*task))
        sliced = gmtool.infer(network, "pr", method="exact", executor=executor)
    assert len(tasks) > 1
    assert sliced.log10_z == pytest.approx(gmtool.infer(network, "pr").log10_z)


def test_a_worker_killed_in_mid_run_changes_no_answer(cluster, models):
    address, workers = cluster
    (models / "m2.uai").write_text("MARKOV 2 2")
    arguments = "infer", *[models] * 10, "--json"
    with started(*arguments, "--cluster", address) as process:
        first = process.stdout.readline()
        workers[0].kill()
        assert process.poll() is None and "marginals" in strict_json(first)
        rest = process.stdout.read()
        assert process.wait(60) == 1
    assert untimed(first + rest) == untimed(run(*arguments).stdout)
