"""A benchmark's report, as one HTML page that needs no other file and no script."""

import io
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.util import find_spec
from itertools import cycle
from typing import Any

import numpy as np

from gmtool.arrays import Floats
from gmtool.batch.standings import SOLVED_HELLINGER, SOLVED_LOG10, Scored, Standing, run_rows, shown
from gmtool.errors import warn
from gmtool.stream.budget import in_bytes

Curves = dict[str, tuple[Floats, Floats]]

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; color: #1b1f24 }
table { border-collapse: collapse; margin: 1rem 0; display: block; overflow-x: auto }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #d8dee4; text-align: left; white-space: nowrap }
.number { text-align: right; font-variant-numeric: tabular-nums }
.plots { display: flex; flex-wrap: wrap; gap: 1rem }
figure { margin: 0; flex: 1 1 22rem } figure img { width: 100% } figcaption { color: #57606a }
"""
_TITLES = {"pr": "PR: log Z", "mar": "MAR: marginals", "mpe": "MPE: best assignment", "mmap": "MMAP: marginal MAP"}
_EARLIEST = 0.01  # seconds


def page(runs: Sequence[Scored], standings: Sequence[Standing]) -> str:
    if not (can_plot := find_spec("matplotlib") is not None):
        warn("the report has no plots; for them, pip install matplotlib and run the same command again")
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>gmtool bench</title>',
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">',
        f"<style>{_STYLE}</style><h1>gmtool bench</h1>",
        f"<p>{len(runs):,} runs, each within {runs[0].run.time_limit:g} s and {in_bytes(runs[0].run.memory_limit)}.",
        "A run scores 100 with no error, and 0 with no answer or a trivial solver's error.",
        f"It counts as solved within {SOLVED_LOG10} in log10, or {SOLVED_HELLINGER} in Hellinger distance.</p>",
    ]
    solvers = list(dict.fromkeys(one.run.solver for one in runs))
    for task in dict.fromkeys(standing.task for standing in standings):
        rows = [standing[1:] for standing in standings if standing.task == task]
        parts += [f"<h2>{_TITLES[task]}</h2>", _table(Standing._fields[1:], rows)]
        judged = [one for one in runs if one.run.task == task and one.reference is not None]
        if can_plot and judged:
            parts += ['<div class="plots">', *_figures(judged, solvers), "</div>"]
    machines = {tuple(one.run.machine.items()): one.run.machine for one in runs}.values()
    versions = dict.fromkeys((one.run.solver, one.run.version) for one in runs)
    header, *every = run_rows(runs)
    parts += ["<h2>Solvers and machines</h2>", _table(["solver", "version"], versions)]
    parts += [_table(list(runs[0].run.machine), [list(machine.values()) for machine in machines])]
    parts += ["<h2>Every run</h2>", _table(header, every), "</html>"]
    return "\n".join(parts)


def _table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    body = list(rows)
    are_numbers = [any(isinstance(row[at], int | float) for row in body) for at in range(len(header))]

    def line(tag: str, cells: Iterable[object]) -> str:
        opened = (f'<{tag} class="number">' if is_number else f"<{tag}>" for is_number in are_numbers)
        return "<tr>" + "".join(f"{o}{escape(shown(cell))}</{tag}>" for o, cell in zip(opened, cells, strict=True))

    names = (str(name).replace("_", " ") for name in header)
    return "\n".join(["<table>", line("th", names), *(line("td", row) for row in body), "</table>"])


def _figures(runs: Sequence[Scored], solvers: list[str]) -> Iterator[str]:
    limit = runs[0].run.time_limit
    end = max(limit, *(one.run.seconds for one in runs))
    first = min((one.run.trace[0][0] for one in runs if one.run.trace), default=limit)
    times = np.geomspace(max(min(first, limit) / 2, min(_EARLIEST, limit / 2)), end + 1e-3, 200)
    cactus: Curves = {}
    errors: Curves = {}
    for solver in solvers:
        if own := [one for one in runs if one.run.solver == solver]:
            solved = np.sort([one.solved_after for one in own if one.solved_after is not None])
            cactus[solver] = times, np.searchsorted(solved, times, "right").astype(np.float64)
            errors[solver] = times, np.mean([_relative_errors(one, times) for one in own], axis=0)
    yield _figure(cactus, solvers, "runs solved", "Cactus plot: how many runs were solved within each time.")
    caption = "Error over time: the mean share of a trivial solver's error. A run with no answer yet counts as 1."
    yield _figure(errors, solvers, "relative error", caption)


def _relative_errors(one: Scored, times: Floats) -> Floats:
    shares = [1.0, *(1 - (one.score_of(value) or 0) / 100 for _, value in one.run.trace)]
    return np.array(shares)[np.searchsorted([seconds for seconds, _ in one.run.trace], times, "right")]


def _figure(curves: Curves, solvers: list[str], measure: str, caption: str) -> str:
    from base64 import b64encode

    from matplotlib.figure import Figure

    figure = Figure((5.6, 3.6), layout="constrained")
    axes: Any = figure.add_subplot(xscale="log", xlabel="seconds", ylabel=measure)
    looks = zip(solvers, cycle(range(10)), cycle(["-", "--", "-.", ":"]), strict=False)
    lines = [
        axes.step(*curves[solver], where="post", color=f"C{colour}", linestyle=dashes, linewidth=2)[0]
        for solver, colour, dashes in looks
        if solver in curves
    ]
    for label in axes.legend(lines, list(curves), frameon=False).get_texts():
        label.set_parse_math(False)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(lambda seconds, _: f"{seconds:g}" if f"{seconds:.0e}"[0] in "25" else "")
    axes.yaxis.get_major_locator().set_params(integer=measure == "runs solved")
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(picture := io.BytesIO(), format="svg", metadata={"Date": None})
    source = "data:image/svg+xml;base64," + b64encode(picture.getvalue()).decode()
    return f'<figure><img alt="{measure} against time" src="{source}"><figcaption>{caption}</figcaption></figure>'
