"""Reading speed beside pyAgrum, and whether the peers get our marginals from the files that we write."""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import peer_marginals
import pyagrum
from corpus import unpacked
from timing import ask_with_peak, fastest, table

import gmtool

LARGEST = ("diabetes", "mildew", "barley", "pathfinder", "munin")
EXTENSIONS = ("bif", "bifxml", "net", "uai", "xdsl")
SHARED = ("asia", "alarm", "insurance", "hailfinder", "win95pts")


def run(corpus: Path, scratch: Path) -> None:
    warnings.simplefilter("ignore")
    header = ["Network", *(f"{extension}, ms (times faster than pyAgrum)" for extension in EXTENSIONS)]
    table("Reading", header, _reading(corpus, scratch))
    answer, peak = ask_with_peak("infer", path := _twenty_parents(scratch), "-q", "child")
    row = [path.stat().st_size / 1e6, answer["seconds"], peak]
    table("A node with 20 binary parents, as BIF rows", ["File, MB", "Reading and inference, s", "Peak, MiB"], [row])
    header = ["Format", "pyAgrum", "pgmpy"]
    table(f"Largest difference in the peers' marginals over {len(SHARED)} files", header, _shared(corpus, scratch))


def _reading(corpus: Path, scratch: Path) -> Iterator[list[object]]:
    for name in LARGEST:
        original, cells = unpacked(corpus, name, scratch), []
        for path in (original.with_suffix(f".{extension}") for extension in EXTENSIONS):
            if path.suffix == ".xdsl":
                pyagrum.saveBN(pyagrum.loadBN(str(original)), str(path))
            elif path != original:
                gmtool.convert(original, path)
            ours, theirs = fastest(partial(gmtool.read, path), partial(pyagrum.loadBN, str(path)), repeats=3)
            cells.append(f"{1e3 * ours:.0f} ({theirs / ours:.1f})")
        yield [name, *cells]


def _twenty_parents(scratch: Path) -> Path:
    parents = [f"p{number}" for number in range(20)]
    shares = np.random.default_rng(0).integers(1, 10**4, 2**20) / 10**4
    with (path := scratch / "wide.bif").open("w") as file:
        file.writelines(f"variable {name} {{ type discrete [ 2 ] {{ no, yes }}; }}\n" for name in (*parents, "child"))
        file.writelines(f"probability ( {name} ) {{ table 0.5, 0.5; }}\n" for name in parents)
        file.write(f"probability ( child | {', '.join(parents)} ) {{\n")
        rows = zip(product(("no", "yes"), repeat=20), shares, strict=True)
        file.writelines(f"  ({', '.join(states)}) {share:.4f}, {1 - share:.4f};\n" for states, share in rows)
        file.write("}\n")
    return path


def _shared(corpus: Path, scratch: Path) -> Iterator[list[object]]:
    for extension in ("bif", "bifxml", "net"):
        gaps = {peer_marginals.pyagrum: 0.0, peer_marginals.pgmpy: 0.0}
        for name in SHARED:
            gmtool.convert(corpus / f"networks/{name}.bif.gz", path := scratch / f"ours.{extension}")
            ours = gmtool.infer(path).marginals
            for peer in gaps:
                theirs = peer(path, {})
                gap = max(np.abs(np.subtract(list(ours[name].values()), theirs[name])).max() for name in ours)
                gaps[peer] = max(gaps[peer], float(gap))
        yield [extension, *gaps.values()]
