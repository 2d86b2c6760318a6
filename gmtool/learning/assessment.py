"""How well a model does on rows that it was not learnt from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gmtool.arrays import Flags, Floats, Ints
from gmtool.learning.credal_classifier import undominated_classes
from gmtool.learning.row_inference import log_likelihoods, posteriors
from gmtool.model.credal_network import CredalNetwork
from gmtool.model.data import Data
from gmtool.model.network import Network
from gmtool.stream.job import Job


@dataclass
class Assessment:
    """Collects the results on one or more batches of rows."""

    target: int | None = None
    joint_prior: bool = False
    rows: float = 0.0
    log_likelihoods: list[float] = field(default_factory=list)
    classified: list[tuple[Ints, Flags, Floats]] = field(default_factory=list)  # the truth, the answer, the weight

    def add(self, model: Network | CredalNetwork, data: Data, job: Job) -> None:
        self.rows += data.total
        if isinstance(model, Network):
            counts = data.row_weights > 0
            self.log_likelihoods.append(float(data.row_weights[counts] @ log_likelihoods(model, data, job)[counts]))
        if self.target is not None:
            if isinstance(model, Network):
                chosen = most_probable(posteriors(model, data, self.target, job))
            else:
                chosen = undominated_classes(model, data, self.target, self.joint_prior, job)
            self.classified.append((data.codes[self.target], chosen, data.row_weights))

    def summary(self, classes: tuple[str, ...]) -> dict[str, Any]:
        figures: dict[str, Any] = {"rows": plain(self.rows)}
        if self.log_likelihoods and self.rows:
            figures["log_likelihood_per_row"] = sum(self.log_likelihoods) / self.rows
        if self.classified:
            truth, chosen, weights = map(np.concatenate, zip(*self.classified, strict=True))
            figures |= accuracy_figures(truth, chosen, weights, classes, of_sets=not self.log_likelihoods)
        return figures


def most_probable(shares: Floats) -> Flags:
    """Flag each row's first class of greatest probability, and none in a row that cannot occur."""
    return (np.arange(shares.shape[1]) == shares.argmax(axis=1)[:, None]) & (shares > 0)


def accuracy_figures(
    truth: Ints, chosen: Flags, weights: Floats, classes: tuple[str, ...], *, of_sets: bool
) -> dict[str, Any]:
    """Judge the rows whose class is known. The confusion matrix is [true class][answer], over single answers.

    A right set of k classes earns u65 = 1.6/k − 0.6/k² or u80 = 2.2/k − 1.2/k² (Zaffalon, Corani and Mauá, 2012).
    """
    known = (truth >= 0) & (weights > 0)
    if not known.any():
        return {}
    truth, chosen, weights = truth[known], chosen[known], weights[known]
    sizes, is_right = chosen.sum(axis=1), chosen[np.arange(len(truth)), truth]
    is_single, discounted = sizes == 1, is_right / sizes.clip(1)

    def mean(values: Floats | Flags | Ints, among: Flags | bool = True) -> float | None:
        return float((weights * among) @ values / (weights * among).sum()) if np.any(among) else None

    confusion = np.zeros((len(classes), len(classes)))
    np.add.at(confusion, (truth, chosen.argmax(axis=1)), weights * is_single)
    figures: dict[str, Any] = {"accuracy": mean(is_right)}
    if of_sets:
        figures = {
            "determinacy": mean(is_single),
            "single_accuracy": mean(is_right, is_single),
            "set_accuracy": mean(is_right, sizes > 1),
            "set_size": mean(sizes, sizes > 1),
            "u65": mean(1.6 * discounted - 0.6 * discounted**2),
            "u80": mean(2.2 * discounted - 1.2 * discounted**2),
        }
    lines = (dict(zip(classes, map(plain, line), strict=True)) for line in confusion.tolist())
    return figures | {"confusion": dict(zip(classes, lines, strict=True))}


def plain(weight: float) -> float:
    """Return a whole number as an integer."""
    return int(weight) if weight % 1 == 0 and weight < 2**53 else weight
