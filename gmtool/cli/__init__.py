"""The command line: one thin module a command. Nothing outside this package prints."""

import gc
import os
import sys
import time
from typing import NoReturn

_INTERPRETER_START = 0.03  # seconds, about, before this module is reached
_process_started: list[float] = []


def started() -> float:
    """Return when the current model's time limit began to run: for the first model, when the process did."""
    return _process_started.pop() if _process_started else time.monotonic()


def collect_seldom() -> None:
    gc.set_threshold(200_000, 50, 50)  # models are millions of objects with no cycles among them


def competition_main() -> NoReturn:
    main("gmtool-uai")


def main(program: str = "gmtool") -> NoReturn:
    _process_started.append(time.monotonic() - _INTERPRETER_START)
    collect_seldom()
    from gmtool.stream.job import BLAS_THREAD_VARIABLES

    os.environ.update(dict.fromkeys(BLAS_THREAD_VARIABLES, "1"))
    from gmtool.cli.group import run

    status = run(sys.argv[1:], program)
    # All is written. Tearing the interpreter down would only wait for a solver that has been told to stop.
    os._exit(status)
