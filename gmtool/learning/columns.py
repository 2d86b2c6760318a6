"""Deciding what each column of a sheet is: states, numbers to bin, or nothing to learn from."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.errors import InputError, listed, quoted, warn
from gmtool.learning import limits
from gmtool.learning.coding import Cells, folded
from gmtool.learning.numbers import bin_names, cuts_for, intervals_of, number_name
from gmtool.model.sheet import Column
from gmtool.model.variables import Variable

_FEW_NUMBERS = 10  # a column with no more distinct numbers keeps them as its states
_FEW_TEXTS = 20  # a column with no more distinct texts is never an identifier
_CODE = re.compile(r"(?!no$|ok$)\w\w?|((\w)\W?\2\W?)+")  # a letter or two, or a genotype
_INITIALS = ({"y", "n"}, {"t", "f"}, {"m", "f"})
_NAME_OF_AN_IDENTIFIER = re.compile(r"(?i:(^|[^a-z])(id|index|row|key)$)|[a-z](Id|ID)$")


@dataclass(frozen=True)
class Recipe:
    """What the user says of the columns. Whatever it names is kept."""

    bins: int = 4
    binning: str = "quantile"
    numeric: Collection[str] = ()
    categorical: Collection[str] = ()
    cuts: Mapping[str, Sequence[float]] = field(default_factory=dict)
    states: Mapping[str, Sequence[str]] = field(default_factory=dict)
    kept: Collection[str] = ()


class Reading(NamedTuple):
    """What was understood of a column."""

    name: str
    type: str  # categorical, constant, binned, hidden, or dropped
    states: tuple[str, ...]
    missing: int
    reason: str | None = None  # why it was dropped

    @property
    def variable(self) -> Variable:
        return Variable(self.name, self.states)


def reading_of(column: Column, cells: Cells, recipe: Recipe, learnt_from: Floats | None = None) -> Reading:
    """Decide on a column. The cuts follow the rows' weights in ``learnt_from``, so that a fold can hold some out."""
    name, counts = column.name, column.counts()
    declared = tuple(recipe.states.get(name, ()))
    is_gap = cells.gaps(column)
    is_gap[is_gap] = [text not in declared for text in compress(column.texts, is_gap.tolist())]
    is_present, missing = (counts > 0) & ~is_gap, int(counts[is_gap].sum())
    texts = list(compress(column.texts, is_present.tolist()))

    def reading(type: str, states: Sequence[str] = (), reason: str | None = None) -> Reading:
        if len(states) > limits.STATES:
            raise InputError(f"{quoted(name)} has {len(states):,} states, and the limit is {limits.STATES:,}")
        if reason and name in recipe.kept:
            raise InputError(f"{quoted(name)} cannot be used: {reason}")
        return Reading(name, "constant" if len(states) == 1 else type, tuple(states), missing, reason)

    if declared:
        return reading("categorical", declared)
    if not texts:
        return reading("dropped", reason="it is empty")
    if name in recipe.categorical:
        return reading("categorical", _sorted(texts))
    values, wants_bins = cells.numbers(column), name in recipe.numeric or name in recipe.cuts
    is_number = is_present & ~np.isnan(values)
    distinct, places = np.unique(values[is_number], return_inverse=True)
    if is_number.sum() < len(texts):
        if wants_bins or (len(distinct) > _FEW_NUMBERS and len(distinct) >= 0.9 * len(texts)):
            raise _stray_text(column, cells, column.texts[int((is_present & ~is_number).argmax())])
        if name not in recipe.kept and len(texts) > min(limits.STATES, max(_FEW_TEXTS, counts[is_present].sum() / 2)):
            return reading("dropped", reason=f"its {len(texts):,} different texts look like identifiers")
        return reading("categorical", _sorted(_one_spelling_each(name, texts, counts[is_present])))
    if not wants_bins and len(distinct) <= _FEW_NUMBERS:
        return reading("categorical", list(map(number_name, distinct)))
    if not wants_bins and name not in recipe.kept and _numbers_the_rows(name, distinct, len(column.codes)):
        return reading("dropped", reason="it numbers the rows")
    by_text = np.bincount(column.codes, cells.weights if learnt_from is None else learnt_from, len(counts))
    weights = np.bincount(places, by_text[is_number]).astype(np.float64)
    cuts = recipe.cuts.get(name)
    if cuts is None and weights.any():
        cuts = cuts_for(distinct[weights > 0], weights[weights > 0], recipe.bins, recipe.binning)
    return reading("binned", bin_names(cuts or [distinct[0]]))


def _one_spelling_each(name: str, texts: list[str], counts: Ints) -> list[str]:
    """Keep the commonest spelling of each word, unless the column holds codes, such as Aa, whose case may matter."""
    spellings: dict[str, list[str]] = {}
    for _, text in sorted(zip(-counts, texts, strict=True)):
        spellings.setdefault(folded(text), []).append(text)
    if not (varied := {key: own for key, own in spellings.items() if len(own) > 1}):
        return texts
    if any(map(_CODE.fullmatch, varied)) and set(spellings) not in _INITIALS:
        return texts
    example = listed(next(iter(varied.values())))
    warn(f"in {quoted(name)}, spellings such as {example} count as one state; --categorical keeps them apart")
    return [own[0] for own in spellings.values()]


def _stray_text(column: Column, cells: Cells, text: str) -> InputError:
    cause = f"{quoted(column.name)} holds numbers, but also {quoted(text)}"
    return cells.error(f"{cause}; name that with --missing, or the column with --categorical or --drop", column, text)


def _numbers_the_rows(name: str, distinct: Floats, rows: int) -> bool:
    if len(distinct) < rows or (distinct % 1).any():
        return False
    return distinct[-1] - distinct[0] < 1.5 * rows or bool(_NAME_OF_AN_IDENTIFIER.search(name))


def _sorted(texts: list[str]) -> list[str]:
    """Sort by name, with runs of digits by their value, and bins from low to high."""
    if (intervals := intervals_of(texts)) is not None:
        return [text for _, text in sorted(zip(intervals.tolist(), texts, strict=True))]
    return sorted(texts, key=lambda text: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), text), text))
