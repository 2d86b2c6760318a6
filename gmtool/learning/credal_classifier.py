"""Naive and tree-augmented credal classifiers. A class is ruled out if another is more probable in every member."""

import numpy as np

from gmtool.arrays import Flags, Floats, Ints, log
from gmtool.errors import InputError, quoted
from gmtool.model.credal_network import CredalNetwork
from gmtool.model.credal_sets import CredalSets
from gmtool.model.data import Data
from gmtool.stream.job import Job

_TIE = 1e-9  # in a logarithm: so small a lead is rounding
_BATCH_ENTRIES = 1 << 20
_BISECTIONS = 50


def undominated_classes(network: CredalNetwork, data: Data, target: int, joint_prior: bool, job: Job) -> Flags:
    """Return [row, class]. A missing cell is summed over. A row that no member allows has no class."""
    tables = _tables(network, target, 0 if joint_prior else 1)
    merged, places = data.without(target).merged()
    classify = _JointPrior(tables, target) if joint_prior else _SeparatePriors(network, tables, target)
    entries = max(len(table.columns) for table in tables) + len(tables) * int(data.sizes[target]) ** 2
    step, parts = max(_BATCH_ENTRIES // entries, 1), []
    for start in range(0, len(merged), step):
        job.advance()
        parts.append(classify(merged.codes[:, start : start + step].astype(np.intp)))
    return np.concatenate(parts)[places]


def _tables(network: CredalNetwork, target: int, other_parents: int) -> list[CredalSets]:
    tables = [table for table in network.tables if isinstance(table, CredalSets)]
    features = [parents for child, parents in enumerate(network.parents) if child != target]
    is_classifier = all(target in parents and len(parents) <= 1 + other_parents for parents in features)
    if not is_classifier or len(tables) < len(network.tables) or network.neighbourhood:
        kind, name = "naive or tree-augmented" if other_parents else "naive", quoted(network.variables[target].name)
        raise InputError(f"this is no {kind} credal classifier of {name}; 'gmtool credal-bounds' takes any network")
    return tables


class _SeparatePriors:
    """Each row of each table varies alone, so c dominates d if min P(c) · min P(e | c) > max P(d) · max P(e | d).

    Given the class the features form a forest, on which one pass from the leaves gives those bounds exactly.
    Zaffalon and Fagiuoli (2003), "Tree-based credal networks for classification".
    """

    def __init__(self, network: CredalNetwork, tables: list[CredalSets], target: int) -> None:
        self.network, self.tables, self.target = network, tables, target
        self.classes = len(network.variables[target].states)

    def __call__(self, codes: Ints) -> Flags:
        prior = self.tables[self.target]
        lower = log(prior.lower) + self._log_evidence(codes, upper=False)
        upper = log(prior.upper) + self._log_evidence(codes, upper=True)
        return (upper + _TIE >= lower.max(axis=1, keepdims=True)) & (upper > -np.inf)

    def _log_evidence(self, codes: Ints, upper: bool) -> Floats:
        total, below = np.zeros((codes.shape[1], self.classes)), dict[int, Floats]()
        for feature in reversed(self.network.skeleton.order):
            if feature != self.target:
                message = self._message(feature, codes[feature], below.pop(feature, None), upper)
                if others := [parent for parent in self.network.parents[feature] if parent != self.target]:
                    below[others[0]] = below.get(others[0], 0.0) + message
                else:
                    total += message[..., 0]
        return total

    def _message(self, feature: int, states: Ints, below: Floats | None, upper: bool) -> Floats:
        """Return a bound on ln P(the evidence at and below the feature), as [row, class, state of its other parent]."""
        sets, size = self.tables[feature], len(self.network.variables[feature].states)
        numbers: Ints = np.arange(len(sets))
        is_first = self.network.parents[feature][0] == self.target
        numbers = numbers.reshape(self.classes, -1) if is_first else numbers.reshape(-1, self.classes).T
        message = log(sets.upper if upper else sets.lower).reshape(-1, size).T[:, numbers][states]
        gaps = np.flatnonzero(states < 0)
        if below is None:
            message[gaps] = 0.0
            return message
        message += below[np.arange(len(states)), :, states][..., None]
        if len(gaps):
            peaks = below[gaps].max(axis=2, keepdims=True).clip(-1e300)
            function = np.exp(below[gaps] - peaks)
            columns = np.repeat(np.arange(function.size).reshape(-1, size), numbers.shape[1], axis=0)
            batch = sets.take(np.tile(numbers.ravel(), len(gaps))).with_columns(columns.ravel())
            bounds = (batch.upper_expectation if upper else batch.lower_expectation)(function.ravel())
            message[gaps] = log(bounds.clip(0)).reshape(len(gaps), *numbers.shape) + peaks
        return message


class _JointPrior:
    """One imprecise Dirichlet model over the joint. In units of s, c dominates d if for all 0 < x < 1

        (n(c) + 1 − x) / (n(d) + x) · Π [n(f, c) / (N(c) + 1 − x)] / [(n(f, d) + x) / (N(d) + x)] > 1,

    where N counts the rows of a class that observe the feature. The logarithm is convex in x.
    Zaffalon (2002), "The naive credal classifier".
    """

    def __init__(self, tables: list[CredalSets], target: int) -> None:
        self.prior = _counts(tables[target], 1)[0]
        self.counts = {f: _counts(table, len(self.prior)) for f, table in enumerate(tables) if f != target}
        self.counts = {feature: counts for feature, counts in self.counts.items() if counts.shape[1] > 1}

    def __call__(self, codes: Ints) -> Flags:
        shape = (len(self.counts), codes.shape[1], len(self.prior))
        seen = (codes[list(self.counts)] >= 0)[..., None, None]
        joint = np.reshape([counts.T[codes[feature]] for feature, counts in self.counts.items()], shape)
        totals = np.reshape([counts.sum(axis=1) for counts in self.counts.values()], (shape[0], 1, shape[2]))
        # Axes are [feature, row, c, d].
        n_c, n_d, f_d = self.prior[:, None], self.prior, joint[:, :, None]
        all_c, all_d = totals[..., None], totals[:, :, None]
        low, high = np.full((*shape[1:], shape[2]), 1e-15), np.full((*shape[1:], shape[2]), 1 - 1e-15)
        for _ in range(_BISECTIONS):
            x = (low + high) / 2
            terms = 1 / (all_c + 1 - x) - 1 / (f_d + x) + 1 / (all_d + x)
            is_falling = (seen * terms).sum(axis=0) < 1 / (n_c + 1 - x) + 1 / (n_d + x)
            low, high = np.where(is_falling, x, low), np.where(is_falling, high, x)
        terms = log(joint[..., None] * (all_d + x) / ((all_c + 1 - x) * (f_d + x)))
        least = np.where(seen, terms, 0.0).sum(axis=0) + np.log((n_c + 1 - x) / (n_d + x))
        return ~((least > _TIE) & ~np.eye(shape[2], dtype=np.bool_)).any(axis=1)


def _counts(sets: CredalSets, rows: int) -> Floats:
    """Return n / s, which is an interval's lower end over its width."""
    lower, widths = sets.lower.reshape(rows, -1), (sets.upper - sets.lower).reshape(rows, -1)
    if lower.shape[1] == 1:
        return lower
    if widths.min() <= 0 or not np.allclose(widths, 1 - lower.sum(axis=1, keepdims=True), 1e-6, 0):
        raise InputError("--joint-prior needs the intervals of an imprecise Dirichlet model, learnt with --ignore-gaps")
    return lower / widths
