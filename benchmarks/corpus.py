"""Reading the corpus's lists of cases."""

import csv
import gzip
import json
from pathlib import Path
from typing import Any

import numpy as np

EXACT_UP_TO = 28  # log2 of the largest table


def networks(corpus: Path) -> dict[str, dict[str, Any]]:
    cases = map(json.loads, (corpus / "networks/cases.jsonl").read_text().splitlines())
    return {case["model"].split(".")[0]: case for case in cases}


def unpacked(corpus: Path, name: str, scratch: Path) -> Path:
    """Return a network as a plain file, since the peers read no gzip."""
    path = scratch / f"{name}.bif"
    path.write_bytes(gzip.decompress((corpus / f"networks/{name}.bif.gz").read_bytes()))
    return path


def tsv(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))


def competition_cases(corpus: Path, *, exact: bool) -> list[dict[str, str]]:
    return [case for case in tsv(corpus / "uai/cases.tsv") if (float(case["log2_table"]) <= EXACT_UP_TO) == exact]


def infer_arguments(corpus: Path, case: dict[str, str]) -> list[object]:
    files = [f"--{kind}-file={corpus / 'uai' / case[kind]}" for kind in ("evidence", "query") if case[kind] != "-"]
    return ["infer", corpus / "uai" / case["model"], "--task", case["task"].lower(), *files]


def error(corpus: Path, case: dict[str, str], answer: dict[str, Any]) -> float:
    """The competition's measure: the error in log10, or the mean Hellinger distance of the unobserved variables."""
    if case["task"] == "PR":
        return abs(answer["log10_z"] - float(case["reference"]))
    if case["task"] != "MAR":
        return float(case["reference"]) - answer["log10_value"]
    numbers = iter(gzip.decompress((corpus / "uai" / case["reference"]).read_bytes()).split()[1:])
    truth = {str(v): [float(next(numbers)) for _ in range(int(next(numbers)))] for v in range(int(next(numbers)))}
    roots = (
        (np.sqrt(list(answer["marginals"][name].values())), np.sqrt(shares))
        for name, shares in truth.items()
        if name not in answer["evidence"]
    )
    return float(np.mean([np.sqrt(((ours - theirs) ** 2).sum() / 2) for ours, theirs in roots]))
