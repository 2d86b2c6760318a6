"""A mass function, held sparsely: only its focal sets are stored, each as a row of bits."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmtool.arrays import Flags, Floats
from gmtool.model.factors import Scope

Bits = NDArray[np.uint64]  # [set, word]; bit i stands for element i of the frame


class Masses(NamedTuple):
    """m(A) = exp(log_weight + logs[A]). The frame is all combinations of the scope's states, the last fastest.

    The masses are logarithms since a few hundred sources take them below the smallest float.
    """

    scope: Scope
    sets: Bits  # distinct, and none empty
    logs: Floats  # of masses that sum to one, unless there are none
    log_weight: float = 0.0  # after a combination, log(1 − conflict)

    @classmethod
    def of(cls, scope: Scope, size: int, masses: Mapping[int, float]) -> "Masses":
        """Take each set as an integer, with a bit for each element."""
        focal, length = {bits: mass for bits, mass in masses.items() if mass}, 8 * words_for(size)
        sets = np.frombuffer(bytearray().join(bits.to_bytes(length, "little") for bits in focal), np.uint64)
        return cls(scope, sets.reshape(len(focal), -1), np.log(np.array([*focal.values()]) / math.fsum(focal.values())))


def words_for(size: int) -> int:
    return -(-size // 64)


def as_integer(members: Flags) -> int:
    return int.from_bytes(np.packbits(members, bitorder="little").tobytes(), "little")


def packed(members: Flags) -> Bits:
    """Turn flags by [set, element] into bits."""
    octets = np.zeros((len(members), 8 * words_for(members.shape[1])), np.uint8)
    octets[:, : -(-members.shape[1] // 8)] = np.packbits(members, axis=1, bitorder="little")
    return octets.view(np.uint64)


def unpacked(sets: Bits, size: int) -> Flags:
    return np.unpackbits(sets.view(np.uint8), axis=1, count=size, bitorder="little").view(np.bool_)


def cardinalities(sets: Bits) -> Floats:
    return np.bitwise_count(sets).sum(axis=1, dtype=np.float64)
