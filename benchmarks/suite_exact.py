"""Exact inference on competition instances and generated models: time, threads, growth and memory."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import generated
from corpus import competition_cases, infer_arguments, networks
from timing import ask, ask_with_peak, fastest, table

import gmtool


def run(corpus: Path, scratch: Path) -> None:
    table("Exact inference, as whole processes", ["Job", "One thread, s", "Two, s", "Ratio"], _threads(corpus, scratch))
    table("All marginals of a chain", ["Through", "10,000 variables, s", "100,000, s", "Ratio"], _chains(scratch))
    header = ["Network", "Limit", "Peak, MiB", "Seconds", "Largest difference"]
    table("All marginals under a memory limit", header, _memory(corpus, scratch))


def _on_one_and_two(arguments: list[object]) -> list[float]:
    one, two = fastest(*(partial(ask, *arguments, "--method=exact", "--threads", n) for n in (1, 2)), repeats=3)
    return [one, two, one / two]


def _threads(corpus: Path, scratch: Path) -> Iterator[list[object]]:
    cases = {case["id"]: infer_arguments(corpus, case) for case in competition_cases(corpus, exact=True)}
    times = {name: _on_one_and_two(arguments) for name, arguments in cases.items()}
    one, two, _ = map(sum, zip(*times.values(), strict=True))
    yield [f"the {len(cases)} competition cases together", one, two, one / two]
    for name in sorted(times, key=times.__getitem__, reverse=True)[:3]:
        yield [name, *times[name]]
    for side in (20, 26):
        yield [f"Z of a {side}x{side} grid", *_on_one_and_two(["infer", generated.grid(scratch, side), "--task=pr"])]


def _chains(scratch: Path) -> Iterator[list[object]]:
    paths = [generated.chain(scratch, length) for length in (10_000, 100_000)]
    for name, solve in (("the API", gmtool.infer), ("the command", partial(ask, "infer"))):
        short, long = fastest(*(partial(solve, path) for path in paths), repeats=3)
        yield [name, short, long, long / short]


def _memory(corpus: Path, scratch: Path) -> Iterator[list[object]]:
    evidence = scratch / "evidence.json"
    for name in ("munin1", "link"):
        evidence.write_text(json.dumps(networks(corpus)[name]["evidence"]))
        arguments = ["infer", corpus / f"networks/{name}.bif.gz", "--evidence-file", evidence, "--method=exact"]
        free = ask(*arguments)["marginals"]
        for limit in ("8G", "500M", "100M"):
            answer, peak = ask_with_peak(*arguments, "--memory-limit", limit)
            gap = max(abs(p - free[v][s]) for v, states in answer["marginals"].items() for s, p in states.items())
            yield [name, limit, peak, answer["seconds"], gap]
