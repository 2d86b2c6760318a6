"""A million rows of alarm, beside pyAgrum."""

import sys
from functools import partial
from pathlib import Path

import pyagrum
from corpus import unpacked
from timing import GMTOOL, ask_with_peak, fastest, process, table

import gmtool

ROWS = 1_000_000
PEER = """
import pyagrum, sys
rows = pyagrum.BNDatabaseGenerator(network := pyagrum.loadBN(sys.argv[1]))
rows.drawSamples({})
rows.toCSV(sys.argv[2])
"""


def run(corpus: Path, scratch: Path) -> None:
    alarm, target = unpacked(corpus, "alarm", scratch), scratch / "rows.csv"
    ours, theirs = gmtool.read(alarm), pyagrum.loadBN(str(alarm))
    pairs = {
        "in memory, API": (
            partial(gmtool.sample, ours, ROWS, threads=1),
            lambda: pyagrum.BNDatabaseGenerator(theirs).drawSamples(ROWS),
        ),
        "to a CSV file, process": (
            partial(process, GMTOOL, "sample", alarm, "-n", ROWS, "-o", target, "--threads=1"),
            partial(process, sys.executable, "-c", PEER.format(ROWS), alarm, target),
        ),
    }
    times = {name: fastest(*pair, repeats=2) for name, pair in pairs.items()}
    rows = [[name, own, peer, peer / own] for name, (own, peer) in times.items()]
    table("A million rows of alarm", ["Job", "gmtool, s", "pyAgrum, s", "Ratio"], rows)
    peaks = [[n, ask_with_peak("sample", alarm, "-n", n, "-o", "/dev/null")[1]] for n in (ROWS // 10, ROWS)]
    table("Streaming rows of alarm", ["Rows", "Peak, MiB"], peaks)
