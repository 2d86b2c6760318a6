"""Time the installed gmtool beside its peers, and print the tables of docs/benchmarks.md.

    python benchmarks CORPUS [SUITE ...]

docs/benchmarks.md says what CORPUS holds. Run nothing else meanwhile.
"""

import argparse
import os
import platform
import tempfile
from importlib import import_module
from pathlib import Path

SUITES = sorted(path.stem.removeprefix("suite_") for path in Path(__file__).parent.glob("suite_*.py"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; all by default")
    options = parser.parse_args()
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # one thread each, unless a suite asks for more
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for suite in options.suites or SUITES:
        with tempfile.TemporaryDirectory() as scratch:
            import_module(f"suite_{suite}").run(options.corpus, Path(scratch))


main()
