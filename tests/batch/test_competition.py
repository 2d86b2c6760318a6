import os
import random
import subprocess
import time

import pytest
import strategies
from commands import GMTOOL, run
from processes import started, until

pytestmark = pytest.mark.compiled
PROGRAM = GMTOOL + "-uai"


def enter(*arguments, cwd, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run([PROGRAM, *arguments], cwd=cwd, env=environment, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("task", ["PR", "MAR", "MPE", "MMAP"])
def test_both_conventions_write_what_infer_does(task, tmp_path, request):
    model = request.config.rootpath / "sample_models/grid.uai"
    expected = run("infer", model, "--task", task, "--format=uai").stdout
    files = model, f"{model}.evid", f"{model}.query"
    enter(*files, task, cwd=tmp_path, INF_TIME=20, INF_MEMORY=4)
    paths = dict(zip(("MODEL", "EVID", "QUERY"), files, strict=True))
    enter(task, cwd=tmp_path, **paths, RESULT="out", TIMESEC=20, MEMKB=8_000_000)
    assert (tmp_path / f"grid.uai.{task}").read_text() == (tmp_path / "out").read_text() == expected


def test_a_wrong_call_is_refused(tmp_path):
    assert enter("PR", cwd=tmp_path).returncode == 2
    assert "INF_TIME" in enter("a", "b", "c", "PR", cwd=tmp_path, INF_TIME="soon").stderr
    assert not list(tmp_path.iterdir())


def test_a_kill_at_any_moment_leaves_a_whole_answer(file, tmp_path):
    model, result = file("hard.uai", strategies.as_uai(strategies.grid(32, 32))), tmp_path / "result"
    environment = os.environ | {"MODEL": str(model), "RESULT": str(result), "TIMESEC": "600"}
    for pause in random.Random(0).sample(range(500), 3):
        result.unlink(missing_ok=True)
        with started("MAR", "--method=is-wmb", "--ibound=2", program=PROGRAM, env=environment) as process:
            until(result.exists)
            stop = time.monotonic() + pause / 1000
            while time.monotonic() < stop:
                assert len(result.read_text().split()) == 2 + 3 * 32 * 32
            assert process.poll() is None
        assert len(result.read_text().split()) == 2 + 3 * 32 * 32
