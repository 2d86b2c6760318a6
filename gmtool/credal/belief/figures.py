"""From a combination to its figures: the rule for conflict, conditioning, and belief, plausibility and pignistic."""

import math
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, log_sum
from gmtool.credal.belief.algebra import MassAlgebra
from gmtool.errors import ImpossibleEvidence
from gmtool.model.factors import Scope
from gmtool.model.masses import Bits, Masses, cardinalities, packed

_BITS_OF_OCTET = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.float64)


class Rule(StrEnum):
    """What becomes of the mass that falls on the empty set."""

    DEMPSTER = "dempster"  # it is shared out in proportion
    YAGER = "yager"  # it goes to the whole frame, once all the sources are combined
    UNNORMALISED = "unnormalised"  # it stays, as in Smets' transferable belief model


class Conditioning(StrEnum):
    DEMPSTER = "dempster"  # combination with a source that is certain
    BAYES = "bayes"  # the envelope of the conditionals of all the compatible probabilities


class TotalConflict(ImpossibleEvidence):
    def __init__(self) -> None:
        advice = "discount a source, or use --rule yager"
        super().__init__(f"the sources are in total conflict, so Dempster's rule would divide by zero; {advice}")


class ImpossibleCondition(ImpossibleEvidence):
    def __init__(self) -> None:
        super().__init__("what is given has plausibility zero")


class Question(NamedTuple):
    scope: Scope
    sets: Bits | None = None  # None for each element of the scope's frame


def conflict_of(log_agreement: float) -> float:
    return 0.0 - math.expm1(min(log_agreement, 0.0))


def conditional_envelope(low: float, high_of_rest: float, low_of_rest: float, high: float) -> tuple[float, float]:
    """Bound P(A | B), given the logarithms of the lower and upper probabilities of A ∩ B and of the rest of B.

    The least is P̲(A ∩ B) / (P̲(A ∩ B) + P̅(Aᶜ ∩ B)), and the greatest its mirror image. They are tight for every
    2-monotone capacity. Probabilities that give B no chance are ignored.
    Walley (1981), "Coherent lower (and upper) probabilities"; Fagin and Halpern (1991).
    """
    lower = math.exp(low - np.logaddexp(low, high_of_rest)) if high_of_rest > -math.inf else 1.0
    return lower, math.exp(high - np.logaddexp(high, low_of_rest)) if high > -math.inf else 0.0


class Reading(NamedTuple):
    """How a combination is to be read. The rule comes first, and then the conditioning."""

    algebra: MassAlgebra
    rule: Rule
    given: Masses | None
    conditioning: Conditioning

    def scope_for(self, question: Question) -> Scope:
        return self.algebra.union(question.scope, self.given.scope if self.given else ())

    def settled(self, combined: Masses, scope: Scope) -> Masses:
        """Return the masses under the rule and Dempster's conditioning. Their weight is below one if unnormalised."""
        algebra, masses = self.algebra, combined._replace(log_weight=min(combined.log_weight, 0.0))
        if self.rule is Rule.DEMPSTER and not len(masses.sets):
            raise TotalConflict
        if self.rule is Rule.YAGER and (conflict := conflict_of(masses.log_weight)):
            masses = algebra.summed([masses, algebra.vacuous(masses.scope)._replace(log_weight=math.log(conflict))])
        if self.given and self.conditioning is Conditioning.DEMPSTER:
            masses = algebra.contract(masses, self.given, scope)
            if not len(masses.sets) and self.rule is not Rule.UNNORMALISED:
                raise ImpossibleCondition
        return masses if self.rule is Rule.UNNORMALISED else masses._replace(log_weight=0.0)

    def figures(self, settled: Masses, question: Question) -> Floats:
        """Return belief, plausibility and pignistic probability by [figure, set]. What is undefined is NaN."""
        size = self.algebra.size(question.scope)
        if self.given and self.conditioning is Conditioning.BAYES:
            return self._envelopes(settled, question, self.algebra.extended(self.given, settled.scope)[0])
        if not len(settled.sets):
            return np.tile([[0.0], [0.0], [math.nan]], size if question.sets is None else len(question.sets))
        masses, sizes = np.exp(settled.logs), cardinalities(settled.sets)
        if question.sets is None:
            found = _of_elements(settled.sets, masses, sizes, size)
        else:
            found = np.transpose([_of_set(cardinalities(settled.sets & own) / sizes, masses) for own in question.sets])
        found[:2] *= math.exp(settled.log_weight)
        return found

    def _envelopes(self, masses: Masses, question: Question, given: Bits) -> Floats:
        if not (masses.sets & given).any():
            raise ImpossibleCondition

        def belief_and_doubt(inside: Bits) -> tuple[float, float]:
            within, meet_the_rest = ~(masses.sets & ~(inside & given)).any(1), (masses.sets & ~inside & given).any(1)
            return log_sum(masses.logs[within]), log_sum(masses.logs[meet_the_rest])

        elements = np.arange(self.algebra.size(question.scope))
        found = []
        for own in (packed(elements[None] == e)[0] for e in elements) if question.sets is None else question.sets:
            self.algebra.job.advance()
            inside = self.algebra.extended(Masses(question.scope, own[None], np.zeros(1)), masses.scope)[0]
            found.append((*conditional_envelope(*belief_and_doubt(inside), *belief_and_doubt(~inside)), math.nan))
        return np.transpose(found)


def _of_set(shares: Floats, masses: Floats) -> Floats:
    """``shares`` says how much of each focal set lies within the set."""
    parts = np.array([shares == 1, shares > 0, shares], np.float64)
    return _ratio(parts @ masses, (1 - parts) @ masses)


def _of_elements(sets: Bits, masses: Floats, sizes: Floats, size: int) -> Floats:
    """Total the masses by each octet's value, so that a pass over the sets serves eight elements."""
    alone, found = sizes == 1, np.empty((3, size))
    weighings = masses * alone, masses, masses / sizes
    for first in range(0, size, 8):
        octets = sets.view(np.uint8)[:, first // 8].astype(np.intp)
        by_value = np.array([np.bincount(octets, weights, 256) for weights in weighings])
        inside = by_value @ _BITS_OF_OCTET
        outside = by_value[1] @ (1 - _BITS_OF_OCTET) + np.maximum(inside[1] - inside, 0)
        found[:, first : first + 8] = _ratio(inside, outside)[:, : size - first]
    return found


def _ratio(inside: Floats, outside: Floats) -> Floats:
    """Dividing by the sum makes what is certain exactly one."""
    return inside / (inside + outside)
