"""Conditioning a 2-monotone capacity that is given as a table."""

import numpy as np

from gmtool.arrays import Floats, log
from gmtool.credal.belief.figures import Conditioning, ImpossibleCondition, conditional_envelope
from gmtool.model.capacity import ROUNDING


def conditional_bounds(lower: Floats, wanted: int, given: int, conditioning: Conditioning) -> tuple[float, float]:
    """Return the lower and the upper probability of one set given another. Sets are bits."""
    frame = len(lower) - 1

    def upper(bits: int) -> float:
        return 1 - lower[frame & ~bits] if lower[frame & ~bits] < 1 - ROUNDING else 0.0

    if not upper(given):
        raise ImpossibleCondition
    inside, outside = given & wanted, given & ~wanted
    if given == frame:
        return float(lower[inside]), float(upper(inside))
    if conditioning is Conditioning.DEMPSTER:
        return float(1 - upper(outside) / upper(given)), float(upper(inside) / upper(given))
    logs = log(np.array([lower[inside], upper(outside), lower[outside], upper(inside)]))
    return conditional_envelope(*logs.tolist())
