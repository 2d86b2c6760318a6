"""``gmtool.predict``."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, repeat
from typing import Any, cast

import numpy as np

from gmtool.api.loading import label_of, loaded
from gmtool.api.names import Names, split_names
from gmtool.api.rows import Dialect, Rows, label_of_rows, matched_rows, warn_of_unseen
from gmtool.arrays import Flags, Floats
from gmtool.errors import InputError, UsageError, blaming, require_share, warn
from gmtool.formats import PathLike
from gmtool.learning import row_inference
from gmtool.learning.assessment import accuracy_figures, most_probable
from gmtool.learning.coding import Cells
from gmtool.learning.credal_classifier import undominated_classes
from gmtool.learning.numbers import number_name
from gmtool.model.base import Model
from gmtool.model.credal_network import CredalNetwork
from gmtool.model.data import Data
from gmtool.model.hybrid import HybridNetwork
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

    task: str  # posterior, classes, regression, impute or likelihood
    target: str | None = None
    states: tuple[str, ...] | None = None  # of the target
    log_likelihood: float | None = None  # of all the rows together
    assessment: dict[str, Any] | None = None  # if the rows hold the target
    unseen: list[dict[str, Any]]
    count: int = field(repr=False)
    probabilities: Floats | None = field(default=None, repr=False)  # [row, state]
    chosen: Flags | None = field(default=None, repr=False)  # [row, state]: the label, or the set of labels
    log_likelihoods: Floats | None = field(default=None, repr=False)
    means: Floats | None = field(default=None, repr=False)  # of a real target; NaN in a row that cannot occur
    variances: Floats | None = field(default=None, repr=False)
    quantiles: dict[str, Floats] = field(default_factory=dict, repr=False)  # by the level, as text
    cells: list[Column] = field(default_factory=list, repr=False)  # imputed, or copied from the file

    @cached_property
    def labels(self) -> list[list[str]]:
        """The chosen states of each row: none if it cannot occur, and more than one only from a credal network."""
        assert self.chosen is not None and self.states is not None
        packed = np.ascontiguousarray(np.packbits(self.chosen, axis=1))
        _, firsts, places = np.unique(packed.view(f"S{packed.shape[1]}"), return_index=True, return_inverse=True)
        named = [list(compress(self.states, flags)) for flags in self.chosen[firsts]]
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
        if self.means is not None and self.variances is not None:
            values |= {"mean": self.means.tolist(), "variance": self.variances.tolist()}
        if self.quantiles:
            values["quantiles"] = _by_row({level: own.tolist() for level, own in self.quantiles.items()})
        if self.log_likelihoods is not None:
            values["log_likelihood"] = self.log_likelihoods.tolist()
        return _by_row(values)

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {"rows": self.rows}


def _by_row(values: Values) -> list[dict[str, Any]]:
    return list(map(dict, map(zip, repeat(tuple(values)), zip(*values.values(), strict=True))))


def predict(
    model: Model | PathLike,
    data: Rows,
    target: str | None = None,
    *,
    impute: bool = False,
    keep: Names = None,
    joint_prior: bool = False,
    epsilon: float | None = None,
    quantile: Sequence[float] | None = None,
    **options: Any,
) -> Predictions:
    """Answer for each row, given whatever it observes: the posterior of ``target``, or with ``impute`` the most
    probable state of each missing cell, or else the log-likelihood. A credal classifier gives a set of labels,
    and so does a network whose rows are contaminated by ``epsilon``.
    A real target gets its mean, its variance and each ``quantile``, and a real cell is imputed by its mean.

    ``keep`` names columns to copy into the result. The other options are those of ``Dialect``, and the limits.
    """
    budget = Budget.taken_from(options)
    dialect = Dialect(**options)
    require_share(epsilon, "--epsilon")
    if impute and (target is not None or keep):
        raise UsageError("--impute writes whole rows, so it takes neither --target nor --keep")

    def solve(job: Job) -> Iterator[dict[str, Any]]:
        with blaming(label_of(model)):
            network: Any = loaded(model, "utf-8", Network, CredalNetwork, HybridNetwork)
            if epsilon is not None:
                if isinstance(network, HybridNetwork):
                    raise UsageError(f"--epsilon does not go with {network.described}")
                network = CredalNetwork.contaminating(network, epsilon)
            number = None if target is None else network.variables.number(target)
            _check(network, number, joint_prior, quantile)
        engine: Any = row_inference  # or the module with the same functions for a hybrid network
        variables, read = network.variables, cast(Any, Dialect.cells)
        if isinstance(network, HybridNetwork):
            from gmtool.api import hybrid_rows
            from gmtool.hybrid import prediction

            network, engine, read = hybrid_rows.setting_of(network), prediction, hybrid_rows.real_cells
        with blaming(label_of_rows(data)):
            cells = read(dialect, data, budget.threads)
            rows, unseen = matched_rows(cells, variables)
            copied = list(map(cells.sheet.column, split_names(keep, [column.name for column in cells.sheet.columns])))
        warn_of_unseen(unseen, label_of_rows(data))
        job.begin("predicting", len(rows))
        if impute:
            results = _imputed(engine.imputed(network, rows, job), rows, cells)
        elif number is None:
            results = _likelihoods(engine.log_likelihoods(network, rows, job), rows)
        elif variables[number].states:
            results = _classes(engine, network, rows, number, joint_prior, job)
        else:
            results = hybrid_rows.regression(network, rows, number, quantile or (), job)
            _warn_of_impossible(np.isnan(results["means"]))
        reports = [{"row": row + 1, "variable": variable, "text": text} for row, variable, text in unseen]
        yield {"cells": copied, "unseen": reports, "count": len(rows)} | results

    def finish(results: dict[str, Any]) -> Predictions:
        how: dict[str, Any] = {"method": "exact", "guarantee": Guarantee.EXACT, "seconds": budget.elapsed()}
        return Predictions(model=label_of(model), **how, **results)

    with blaming(label_of(model)):
        return drive(solve, budget, finish)


def _check(network: Any, target: int | None, joint_prior: bool, quantile: Sequence[float] | None) -> None:
    if quantile and (target is None or network.variables[target].states):
        raise UsageError("--quantile goes with a --target that is real")
    if isinstance(network, CredalNetwork) and target is None:
        raise InputError("a credal network predicts sets of labels, so it needs --target")
    if not isinstance(network, CredalNetwork) and joint_prior:
        raise InputError(f"--joint-prior goes with a credal classifier, and this is {network.described}")


def _classes(engine: Any, network: Any, rows: Data, target: int, joint_prior: bool, job: Job) -> dict[str, Any]:
    name, states, _ = rows.variables[target]
    if not isinstance(network, CredalNetwork):
        shares = engine.posteriors(network, rows, target, job)
        chosen = most_probable(shares)
    else:
        shares, chosen = None, undominated_classes(network, rows, target, joint_prior, job)
    _warn_of_impossible(chosen.sum(axis=1) == 0)
    figures = accuracy_figures(rows.codes[target], chosen, rows.row_weights, states, of_sets=shares is None)
    results = {"target": name, "states": states, "probabilities": shares, "chosen": chosen}
    return results | {"task": "classes" if shares is None else "posterior", "assessment": figures or None}


def _likelihoods(logs: Floats, rows: Data) -> dict[str, Any]:
    counts = rows.row_weights > 0
    _warn_of_impossible(logs == -np.inf)
    total = float(rows.row_weights[counts] @ logs[counts])
    return {"task": "likelihood", "log_likelihoods": logs, "log_likelihood": total}


def _imputed(filled: Data, rows: Data, cells: Cells) -> dict[str, Any]:
    """Keep what the file says, and fill the rest in. The variables that it has no column for come last."""
    columns, is_left = {one.name: one for one in cells.sheet.columns}, np.zeros(len(rows), np.bool_)
    for name, number in rows.variables.numbers.items():
        _, texts, codes = columns.get(name) or Column(name, [""], np.zeros(len(rows), np.int8))
        labels, before, after = list(rows.variables[number].states), rows.codes[number], filled.codes[number]
        if not labels:
            values = filled.values([number])[0]
            is_new = np.isnan(rows.values([number])[0]) | (name in getattr(cells, "ready", ()))
            is_new &= ~np.isnan(values)
            labels, after = (
                list(map(number_name, values[is_new].tolist())),
                np.where(is_new, is_new.cumsum() - 1, before),
            )
        is_left |= after < 0 if rows.sizes[number] else np.isnan(values)
        columns[name] = Column(name, [*texts, *labels], np.where(after != before, after + np.intp(len(texts)), codes))
    _warn_of_impossible(is_left)
    return {"task": "impute", "cells": list(columns.values())}


def _warn_of_impossible(rows: Flags) -> None:
    if rows.any():
        others = f", as have {rows.sum() - 1:,} more" if rows.sum() > 1 else ""
        warn(f"row {rows.argmax() + 1} has probability zero under the model{others}")
