"""The method ``auto``, for one problem."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from gmtool.credal.ledger import Ledger
from gmtool.credal.methods import running
from gmtool.credal.problem import Problem, Unsuited
from gmtool.stream.job import Job

_SMALL_MESSAGE = 6  # entries, up to which hulls are cheap
_SMALL_SET = 1 << 19
_FIRST_SLICES = 1


def auto(problem: Problem, ledger: Ledger, job: Job) -> Iterator[None]:
    """Branch and bound is strong where evidence is near or absent, and hulls where messages are small, as on chains.

    What is too wide for both gets outer bounds from intervals, and inner ones from linear programs.
    """
    run = partial(running, problem=problem, ledger=ledger, job=job)
    search = run("branch-and-bound")
    with suppress(Unsuited):
        yield from islice(search, _FIRST_SLICES)
    from gmtool.credal.elimination import widest_message

    with suppress(Unsuited):
        if problem.is_precise:
            yield from run("ccm")
        elif widest_message(problem) <= _SMALL_MESSAGE:
            yield from run("elimination", most_entries=_SMALL_SET)
    yield from search
    for name in ("relaxation", "ar", "approx-lp"):
        with suppress(Unsuited):
            yield from run(name)


def auto_epistemic(problem: Problem, ledger: Ledger, job: Job) -> Iterator[None]:
    """Where neither exact method applies, the relaxation gives outer bounds, and strong members inner ones."""
    for name in ("epistemic-tree", "relaxation", "epistemic-lp", "approx-lp"):
        with suppress(Unsuited):
            yield from running(name, problem, ledger, job)
