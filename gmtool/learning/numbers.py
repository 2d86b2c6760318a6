"""Numbers as spreadsheets write them, and the bins that they are cut into."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from gmtool.arrays import Floats, Ints

BINNINGS = ("quantile", "width")
_CURRENCY = "[$€£¥]?"


def _notation(mark: str, separators: str) -> re.Pattern[str]:
    whole = rf"(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{separators}'’ \xa0\u202f]\d{{3}})+)"  # 007 is a code, and no number
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d{{1,3}})?"
    return re.compile(rf"([+−-]?){_CURRENCY}\s?(-?)({digits})\s?{_CURRENCY}(%?)", re.ASCII)


_NOTATIONS = {".": _notation(".", ","), ",": _notation(",", ".")}
_GROUPING = {mark: str.maketrans(mark, ".", f"{other}'’ \xa0\u202f") for mark, other in (".,", ",.")}
_PLAIN = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d\d?)?$"
_MANY = 20_000  # texts, past which loading Arrow's functions pays
_FEW = 100  # texts, past which calling them pays
_BIN = re.compile(r"below_([mpe\d]+)|from_([mpe\d]+)(?:_to_([mpe\d]+))?")
_SPELT, _UNSPELT = str.maketrans("-.", "mp", "+"), str.maketrans("mp", "-.")


def number_in(text: str, mark: str) -> float:
    """Return the finite number that a cell holds if ``mark`` is the decimal mark, or else NaN."""
    if not (match := _NOTATIONS[mark].fullmatch(text.replace("\xa0", " "))):
        return math.nan
    value = float(match[3].translate(_GROUPING[mark])) / (100 if match[4] else 1)
    if math.isinf(value) or (value >= 2**53 and match[3].isdigit()):  # a long code would lose its last digits
        return math.nan
    return -value if match[2] or match[1] in ("-", "−") else value


def numbers_in(texts: Sequence[str], mark: str, columns: int = 1) -> Floats:
    """``columns`` is how many lists of about this length are to be read in all."""
    is_worth = len(texts) > max(_MANY / columns, _FEW)
    values = _plain_numbers(texts, mark) if is_worth else np.full(len(texts), np.nan)
    others = np.flatnonzero(np.isnan(values))
    values[others] = [number_in(texts[place], mark) for place in others.tolist()]
    return values


def _plain_numbers(texts: Sequence[str], mark: str) -> Floats:
    """Convert at once the texts that are digits with at most a sign, a mark and an exponent. The rest are NaN."""
    import pyarrow as pa
    from pyarrow import compute

    cells = pa.array(texts, pa.large_string())
    is_plain = compute.match_substring_regex(cells, _PLAIN.replace("\\.", f"[{mark}]"))
    plain = compute.replace_substring(compute.if_else(is_plain, cells, "nan"), mark, ".")
    return np.array(np.from_dlpack(plain.cast(pa.float64())))


def number_name(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def cuts_for(values: Floats, weights: Floats, bins: int, binning: str) -> list[float]:
    """Return up to ``bins`` − 1 short numbers that cut distinct, ascending values into bins of like weight or width."""
    if binning == "width":
        low, high = float(values[0]), float(values[-1])
        marks = [low * (1 - number / bins) + high * (number / bins) for number in range(1, bins)]
        slack = (high / bins - low / bins) / 1000
        return sorted({_shortest_within(mark - slack, mark + slack) for mark in marks if slack})
    below, cuts, start = np.cumsum(weights), [], 0
    for left in range(bins, 1, -1):  # a value that outweighs its share leaves the other bins to the other values
        if start >= len(values) - 1:
            break
        used = below[start - 1] if start else 0.0
        start += 1 + int(np.abs(below[start:-1] - used - (below[-1] - used) / left).argmin())
        cuts.append(_shortest_within(float(values[start - 1]), float(values[start])))
    return cuts


def _shortest_within(low: float, high: float) -> float:
    """Return a number with few digits that is above ``low`` and not above ``high``."""
    rounded = (float(f"{near:.{digits}g}") for digits in range(1, 17) for near in (low / 2 + high / 2, high))
    return next((value for value in rounded if low < value <= high), high)


def bin_names(cuts: Sequence[float]) -> tuple[str, ...]:
    """Return names that hold the cuts exactly and that every format takes: -1.5 is m1p5. A bin has its lower end."""
    ends = [number_name(cut).translate(_SPELT) for cut in cuts]
    return (f"below_{ends[0]}", *(f"from_{low}_to_{high}" for low, high in pairwise(ends)), f"from_{ends[-1]}")


def intervals_of(states: Iterable[str]) -> Floats | None:
    """Return each state's two ends, or None unless all are the names of bins."""
    ends = []
    for state in states:
        if not (match := _BIN.fullmatch(state)):
            return None
        low, high = match[2] or "-inf", match[1] or match[3] or "inf"
        try:
            ends.append((float(low.translate(_UNSPELT)), float(high.translate(_UNSPELT))))
        except ValueError:
            return None
    return np.array(ends).reshape(-1, 2)


def bins_holding(values: Floats, intervals: Floats) -> Ints:
    """Return each value's interval, or -1."""
    order = np.argsort(intervals[:, 0])
    nearest = order[np.searchsorted(intervals[order, 0], values, side="right") - 1]
    return np.where((intervals[nearest, 0] <= values) & (values < intervals[nearest, 1]), nearest, -1)
