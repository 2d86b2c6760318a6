"""How a Bayesian network's posterior moves with each entry of its tables, and tornado plots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Unpack

import numpy as np

from gmtool import formats
from gmtool.api.conditions import Conditions, Settings
from gmtool.api.decision_answer import Sensitivity, entry_name, sensitivity_row
from gmtool.api.loading import any_model, label_of, path_of, wrong_command
from gmtool.decision.diagrams.appraisal import appraised
from gmtool.decision.diagrams.gradients import telling_entries, with_entry
from gmtool.decision.diagrams.induction import Strategy
from gmtool.decision.diagrams.problem import Problem
from gmtool.errors import InputError, UsageError, blaming
from gmtool.formats import PathLike
from gmtool.inference.sensitivity import Effect
from gmtool.model.base import Model
from gmtool.model.factors import Factor
from gmtool.model.network import Network
from gmtool.stream.answer import Answer, Guarantee
from gmtool.stream.budget import Budget, Limits
from gmtool.stream.driver import drive
from gmtool.stream.job import Job

ENTRIES = 10
MOST_ENTRIES = 1000
_PLOTS = (".svg", ".png", ".pdf")


@dataclass(frozen=True, kw_only=True)
class PosteriorSensitivity(Answer):
    target: dict[str, str]
    evidence: dict[str, str]
    probability: float
    sensitivity: list[Sensitivity]


def posterior_sensitivity(
    model: Model | PathLike,
    target: Settings,
    *,
    evidence: Settings | None = None,
    evidence_file: PathLike | None = None,
    do: Settings | None = None,
    entries: int = ENTRIES,
    tornado: PathLike | None = None,
    encoding: str = "utf-8",
    **budget: Unpack[Limits],
) -> PosteriorSensitivity:
    """Rank the table entries by the derivative of P(target | evidence), where ``target`` is such as ``"lung=yes"``.

    A probability is the expected value of an indicator, so this is the analysis of a diagram with no decisions.
    """
    spending = Budget(**budget)
    check_entries(entries)
    check_plot(tornado)

    def solve(job: Job) -> Iterator[PosteriorSensitivity]:
        if (found := any_model(model, encoding)).command != "infer":
            raise wrong_command(found)
        if not (isinstance(network := found, Network) and network.is_normalised):
            raise InputError("sensitivity analysis needs a Bayesian network whose rows sum to one")
        conditions = Conditions.of(network, path_of(model), evidence, evidence_file, None, do)
        if len(event := Conditions.of(network, None, target, None, None, None).observed) != 1:
            raise UsageError("the target of a sensitivity analysis is one state of one variable, as in VAR=STATE")
        ((variable, state),), factors = event.items(), conditions.network.factors
        indicator = Factor((variable,), np.eye(1, factors.sizes[variable], state)[0])
        problem = Problem(factors.sizes, dict(enumerate(factors)), {}, [indicator], conditions.observed)
        value, rows = appraised(problem, job).value, []
        chance = [number for number in network.variables.numbers.values() if number not in conditions.settings]
        for entry in telling_entries(problem, Strategy(value, {}, value), chance, False, entries, job):
            low, high = (appraised(with_entry(problem, entry, end), job).value for end in entry.ends)
            name = entry_name([network.variables[v] for v in factors.scopes[entry.node]], entry.place)
            rows.append(sensitivity_row(name, Effect(entry, (low, high), (None, None))))
        yield PosteriorSensitivity(
            model=label_of(model),
            method="elimination",
            guarantee=Guarantee.EXACT,
            seconds=spending.elapsed(),
            target=conditions.named(event),
            evidence=conditions.named(conditions.observed),
            probability=value,
            sensitivity=rows,
        )

    with blaming(label_of(model)):
        answer = drive(solve, spending, lambda latest: latest)
    if tornado is not None:
        write_tornado(tornado, answer.sensitivity, answer.probability, "Posterior probability")
    return answer


def check_entries(entries: int) -> None:
    if not 1 <= entries <= MOST_ENTRIES:
        raise UsageError(f"--entries must lie between 1 and {MOST_ENTRIES:,}")


def check_plot(path: PathLike | None) -> None:
    if path is not None and formats.extension_of(path) not in _PLOTS:
        raise UsageError(f"a tornado plot's file must end in {', '.join(_PLOTS)}")
    if path is not None and find_spec("matplotlib") is None:
        raise UsageError("a tornado plot needs matplotlib: pip install matplotlib")


def write_tornado(path: PathLike, rows: Sequence[Sensitivity], base: float, axis: str) -> None:
    from gmtool.drawing.tornado import Swing, plot_tornado

    swings = [Swing(f"{row['entry']}: {row['range'][0]:.4g} to {row['range'][1]:.4g}", *row["answers"]) for row in rows]
    with formats.whole_file(path) as stream:
        plot_tornado(swings, base, axis, stream, formats.extension_of(path)[1:])
