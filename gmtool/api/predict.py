"""``gmtool.predict``."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from gmtool.api.loading import label_of, loaded
from gmtool.api.rows import Dialect, Names, Rows, label_of_rows, matched_rows, names_in, warn_of_unseen
from gmtool.arrays import Flags, Floats
from gmtool.errors import InputError, UsageError, blaming, warn
from gmtool.formats import PathLike
from gmtool.learning import row_inference
from gmtool.learning.assessment import accuracy_figures, most_probable
from gmtool.learning.coding import Cells
from gmtool.learning.credal_classifier import undominated_classes
from gmtool.model.base import Model
from gmtool.model.credal_network import CredalNetwork
from gmtool.model.data import Data
from gmtool.model.network import Network
from gmtool.model.sheet import Column
from gmtool.stream.answer import Answer, Guarantee
from gmtool.stream.budget import Budget
from gmtool.stream.driver import drive
from gmtool.stream.job import Job

Values = dict[str, list[Any]]  # a value for each row, under each key


@dataclass(frozen=True, kw_only=True)
class Predictions(Answer):
    """The results are arrays, with the rows first. ``rows`` gives them as the command's JSON does."""

    task: str  # posterior, classes, impute or likelihood
    target: str | None = None
    states: tuple[str, ...] | None = None  # of the target
    log_likelihood: float | None = None  # of all the rows together
    assessment: dict[str, Any] | None = None  # if the rows hold the target
    unseen: list[dict[str, Any]]
    count: int = field(repr=False)
    probabilities: Floats | None = field(default=None, repr=False)  # [row, state]
    chosen: Flags | None = field(default=None, repr=False)  # [row, state]: the label, or the set of labels
    log_likelihoods: Floats | None = field(default=None, repr=False)
    cells: list[Column] = field(default_factory=list, repr=False)  # imputed, or copied from the file

    @cached_property
    def labels(self) -> list[list[str]]:
        """The chosen states of each row: none if it cannot occur, and more than one only from a credal network."""
        assert self.chosen is not None and self.states is not None
        patterns, places = np.unique(self.chosen, axis=0, return_inverse=True)
        named = [[state for state, is_in in zip(self.states, flags, strict=True) if is_in] for flags in patterns]
        return [named[place] for place in places.ravel().tolist()]

    @cached_property
    def cell_texts(self) -> Values:
        return {column.name: np.array(column.texts, object)[column.codes].tolist() for column in self.cells}

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        values: Values = {"row": list(range(1, self.count + 1))}
        if self.cells:
            values["cells"] = _by_row(self.cell_texts)
        if self.probabilities is not None:
            shares = _by_row(dict(zip(self.states or (), self.probabilities.T.tolist(), strict=True)))
            values["label"] = [labels[0] if labels else None for labels in self.labels]
            values["probabilities"] = [own if labels else None for own, labels in zip(shares, self.labels, strict=True)]
        elif self.chosen is not None:
            values["labels"] = self.labels
        if self.log_likelihoods is not None:
            values["log_likelihood"] = self.log_likelihoods.tolist()
        return _by_row(values)

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {"rows": self.rows}


def _by_row(values: Values) -> list[dict[str, Any]]:
    return [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]


def predict(
    model: Model | PathLike,
    data: Rows,
    target: str | None = None,
    *,
    impute: bool = False,
    keep: Names = None,
    joint_prior: bool = False,
    **options: Any,
) -> Predictions:
    """Answer for each row, given whatever it observes: the posterior of ``target``, or with ``impute`` the most
    probable state of each missing cell, or else the log-likelihood. A credal classifier gives a set of labels.

    ``keep`` names columns to copy into the result. The other options are those of ``Dialect``, and the limits.
    """
    budget = Budget(**{limit.name: options.pop(limit.name) for limit in fields(Budget) if limit.name in options})
    dialect = Dialect(**options)
    if impute and (target is not None or keep):
        raise UsageError("--impute writes whole rows, so it takes neither --target nor --keep")

    def solve(job: Job) -> Iterator[dict[str, Any]]:
        with blaming(label_of(model)):
            network: Any = loaded(model, "utf-8", Network, CredalNetwork)
            _check(network, target, joint_prior)
            number = None if target is None else network.variables.number(target)
        with blaming(label_of_rows(data)):
            cells = dialect.cells(data, budget.threads)
            rows, unseen = matched_rows(cells, network.variables)
            copied = list(map(cells.sheet.column, names_in(keep, (column.name for column in cells.sheet.columns))))
        warn_of_unseen(unseen, label_of_rows(data))
        job.begin("predicting", len(rows))
        if impute:
            results = _imputed(network, rows, cells, job)
        else:
            results = (
                _likelihoods(network, rows, job)
                if number is None
                else _classes(network, rows, number, joint_prior, job)
            )
        reports = [{"row": row + 1, "variable": variable, "text": text} for row, variable, text in unseen]
        yield {"cells": copied, "unseen": reports, "count": len(rows)} | results

    def finish(results: dict[str, Any]) -> Predictions:
        how: dict[str, Any] = {"method": "exact", "guarantee": Guarantee.EXACT, "seconds": budget.elapsed()}
        return Predictions(model=label_of(model), **how, **results)

    with blaming(label_of(model)):
        return drive(solve, budget, finish)


def _check(network: Network | CredalNetwork, target: str | None, joint_prior: bool) -> None:
    if isinstance(network, CredalNetwork) and target is None:
        raise InputError("a credal network predicts sets of labels, so it needs --target")
    if isinstance(network, Network) and joint_prior:
        raise InputError(f"--joint-prior goes with a credal classifier, and this is {network.described}")


def _classes(network: Network | CredalNetwork, rows: Data, target: int, joint_prior: bool, job: Job) -> dict[str, Any]:
    name, states, _ = network.variables[target]
    if isinstance(network, Network):
        shares = row_inference.posteriors(network, rows, target, job)
        chosen = most_probable(shares)
    else:
        shares, chosen = None, undominated_classes(network, rows, target, joint_prior, job)
    _warn_of_impossible(chosen.sum(axis=1) == 0)
    figures = accuracy_figures(rows.codes[target], chosen, rows.row_weights, states, of_sets=shares is None)
    results = {"target": name, "states": states, "probabilities": shares, "chosen": chosen}
    return results | {"task": "classes" if shares is None else "posterior", "assessment": figures or None}


def _likelihoods(network: Network, rows: Data, job: Job) -> dict[str, Any]:
    logs, counts = row_inference.log_likelihoods(network, rows, job), rows.row_weights > 0
    _warn_of_impossible(logs == -np.inf)
    total = float(rows.row_weights[counts] @ logs[counts])
    return {"task": "likelihood", "log_likelihoods": logs, "log_likelihood": total}


def _imputed(network: Network, rows: Data, cells: Cells, job: Job) -> dict[str, Any]:
    """Keep what the file says, and fill the rest in. The variables that it has no column for come last."""
    filled, columns = row_inference.imputed(network, rows, job), {one.name: one for one in cells.sheet.columns}
    _warn_of_impossible(filled.codes.min(axis=0) < 0)
    for name, number in network.variables.numbers.items():
        _, texts, codes = columns.get(name) or Column(name, [""], np.zeros(len(rows), np.int8))
        is_filled = filled.codes[number] != rows.codes[number]
        codes = np.where(is_filled, filled.codes[number] + np.intp(len(texts)), codes)
        columns[name] = Column(name, [*texts, *network.variables[number].states], codes)
    return {"task": "impute", "cells": list(columns.values())}


def _warn_of_impossible(rows: Flags) -> None:
    if rows.any():
        others = f", as have {rows.sum() - 1:,} more" if rows.sum() > 1 else ""
        warn(f"row {rows.argmax() + 1} has probability zero under the model{others}")
