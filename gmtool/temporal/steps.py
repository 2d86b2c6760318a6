"""What every engine takes and gives: steps of sequences, and beliefs about them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from gmtool.arrays import Flags, Floats, Ints
from gmtool.errors import ImpossibleEvidence, NoAnswer
from gmtool.model.data import MISSING, Codes
from gmtool.stream.budget import in_bytes
from gmtool.stream.job import Job

_WORK_AT_ONCE = 1 << 23  # operations between two chances to stop


class Steps(NamedTuple):
    """What is observed, sequence after sequence."""

    codes: Codes  # [variable, step]; a real variable's are MISSING
    values: Floats  # [step, real variable], with NaN for a gap
    fresh: Flags  # whether each step begins a sequence; one more entry says whether the last step ends one

    @property
    def length(self) -> int:
        return len(self.values)

    def between(self, first: int, stop: int) -> "Steps":
        return Steps(self.codes[:, first:stop], self.values[first:stop], self.fresh[first : stop + 1])

    def spread(self, places: Ints, length: int) -> "Steps":
        """Move each step to its place among more, the rest of which observe nothing."""
        codes = np.full((len(self.codes), length), MISSING, self.codes.dtype)
        values, fresh = np.full((length, self.values.shape[1]), np.nan), np.zeros(length + 1, np.bool_)
        codes[:, places], values[places], fresh[places], fresh[-1] = (
            self.codes,
            self.values,
            self.fresh[:-1],
            self.fresh[-1],
        )
        return Steps(codes, values, fresh)

    def pieces(self, size: int, whole_sequences: bool) -> Iterator[tuple[int, int]]:
        """Yield ranges of about this many steps."""
        cuts = np.append(np.arange(0, self.length, max(size, 1)), self.length)
        if whole_sequences:
            starts = np.flatnonzero(self.fresh)
            cuts = np.unique(starts[np.searchsorted(starts, cuts)])
        return zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True)


@dataclass(eq=False)
class Beliefs:
    """Each array has an entry for each step."""

    logs: Floats  # their sum over a sequence is its log-likelihood or, after ``viterbi``, that of it with the path
    shares: dict[int, Floats] = field(default_factory=dict)  # of each discrete variable, [step, state]
    states: dict[int, Ints] = field(default_factory=dict)  # along the best path
    means: dict[int, Floats] = field(default_factory=dict)
    variances: dict[int, Floats] = field(default_factory=dict)  # infinite while a diffuse start leaves it unknown

    @classmethod
    def joined(cls, parts: Sequence["Beliefs"]) -> "Beliefs":
        def whole(name: str) -> dict[int, Any]:
            return {v: np.concatenate([getattr(part, name)[v] for part in parts]) for v in getattr(parts[0], name)}

        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([part.logs for part in parts]), *map(whole, ("shares", "states", "means", "variances"))
        )

    def mix(self, reals: Sequence[int], weights: Floats, means: Floats, variances: Floats) -> None:
        """Note the moments of mixtures, from weights [step, part] and moments [step, part, variable]."""
        counts = (weights > 0)[..., None]
        mean = np.einsum("sp,spv->sv", weights, np.where(counts, means, 0.0))
        with np.errstate(over="ignore"):
            variance = np.einsum("sp,spv->sv", weights, np.where(counts, variances + (means - mean[:, None]) ** 2, 0.0))
        self.means |= zip(reals, mean.T, strict=True)
        self.variances |= zip(reals, variance.T, strict=True)


class Engine(Protocol):
    """``filter`` goes on from where it stopped. The others take whole sequences."""

    method: str
    step_bytes: int  # that a step takes while it is worked on

    def filter(self, steps: Steps) -> Beliefs: ...
    def smooth(self, steps: Steps) -> Beliefs: ...
    def viterbi(self, steps: Steps) -> Beliefs: ...


class Impossible(ImpossibleEvidence):
    """What a step observes cannot follow from the steps before it."""

    def __init__(self, step: int, is_certain: bool = True) -> None:
        super().__init__()
        self.step, self.is_certain = step, is_certain


def spans(length: int, work: float, job: Job, backwards: bool = False) -> Iterator[tuple[int, int]]:
    """Cut steps of this much work each into ranges, between which the job can be stopped."""
    size = max(int(_WORK_AT_ONCE / (work + 20)), 1)
    for first in range(0, length, size)[:: -1 if backwards else 1]:
        job.advance()
        yield first, min(first + size, length)


def require_room(size: float, job: Job) -> None:
    if not job.has_room(size):
        raise NoAnswer(
            f"these steps need {in_bytes(size)}, which is over the memory limit; filtering a stream does not"
        )
