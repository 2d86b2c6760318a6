"""Directories of models beside one pyAgrum script, the cost of a small model, two jobs, and the leaderboard."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import generated
from corpus import networks, unpacked
from timing import GMTOOL, fastest, process, table

import gmtool
from gmtool.batch.standings import Standing, shown

BEYOND_PYAGRUM = ("child", "link", "munin1")
SMALL_MODELS = 1000
LEADERBOARD_SECONDS = 2
_PYAGRUM = """
import json, pathlib, sys
sys.path.insert(0, sys.argv[1])
from peer_marginals import pyagrum
for path in sorted(pathlib.Path(sys.argv[2]).glob("*.bif")):
    print(json.dumps(pyagrum(path, {})))
"""


def run(corpus: Path, scratch: Path) -> None:
    header = ["Models", "One job, s", "Two jobs, s", "Ratio", "One job, ms a model"]
    table("Many models, on one thread a job", header, _jobs(corpus, scratch))
    header = ["Networks", "gmtool, s", "pyAgrum, s", "Ratio"]
    table("All marginals of a directory, on one thread", header, [_beside_pyagrum(scratch / "networks")])
    result = gmtool.bench(corpus / "uai", methods=["auto", "bp"], time_limit=LEADERBOARD_SECONDS, jobs=2)
    assert not result.failures, result.failures
    header = [field.replace("_", " ").capitalize() for field in Standing._fields]
    table(f"The leaderboard at {LEADERBOARD_SECONDS} s a run", header, ([*map(shown, s)] for s in result.leaderboard))


def _infer(folder: Path, jobs: int) -> str:
    return process(GMTOOL, "infer", folder, "--json", "--jobs", jobs, "--threads", jobs)


def _jobs(corpus: Path, scratch: Path) -> Iterator[list[object]]:
    folders = {name: scratch / name for name in ("networks", "small", "grids")}
    for folder in folders.values():
        folder.mkdir()
    for name in networks(corpus).keys() - BEYOND_PYAGRUM:
        unpacked(corpus, name, folders["networks"])
    small, grid = unpacked(corpus, "asia", scratch).read_bytes(), generated.grid(scratch, 18).read_bytes()
    for number in range(SMALL_MODELS):
        (folders["small"] / f"{number}.bif").write_bytes(small)
    for number in range(40):
        (folders["grids"] / f"{number}.uai").write_bytes(grid)
    for title, folder in zip(("networks", "copies of asia", "18x18 grids"), folders.values(), strict=True):
        count = len(list(folder.iterdir()))
        one, two = fastest(partial(_infer, folder, 1), partial(_infer, folder, 2), repeats=2)
        yield [f"{count:,} {title}", one, two, one / two, 1e3 * one / count]


def _beside_pyagrum(folder: Path) -> list[object]:
    answers = list(map(json.loads, _infer(folder, 1).splitlines()))
    assert all(answer["guarantee"] == "exact" for answer in answers)
    peer = partial(process, sys.executable, "-c", _PYAGRUM, Path(__file__).parent, folder)
    ours, theirs = fastest(partial(_infer, folder, 1), peer, repeats=2)
    return [len(answers), ours, theirs, theirs / ours]
