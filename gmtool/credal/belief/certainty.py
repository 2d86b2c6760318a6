"""Chaining certainty factors forward. Shortliffe and Buchanan (1975), with van Melle's (1980) combining function."""

import math
from collections.abc import Sequence

from gmtool.errors import InputError, quoted
from gmtool.model.formula import Atom
from gmtool.model.rule_base import RuleBase, propositions
from gmtool.stream.job import Job

_ROUNDING = 1e-12  # a premise that is at the threshold but for this does not pass it


def chained(base: RuleBase, job: Job) -> tuple[dict[str, float], dict[int, float]]:
    """Return each proposition's certainty, and by its index the certainty of the premise of each rule that fired.

    A rule is tried once, after all that bears on its premise, so the order of the rules does not matter.
    """
    certainty, fired, concluding = dict[str, float](), dict[int, float](), dict[str, list[int]]()
    for index, rule in enumerate(base.rules):
        concluding.setdefault(rule.concluded, []).append(index)

    def of_atom(atom: Atom) -> float:
        return max(certainty[name] for name in propositions(atom))

    for name in base.graph.named(base.order):
        job.advance()
        factors = [base.known.get(name, 0.0)]
        for index in concluding.get(name, ()):
            premise = base.rules[index].premise.value(of_atom, float.__neg__, {"and": min, "or": max})
            if premise > base.threshold + _ROUNDING:
                fired[index] = premise
                factors.append(premise * base.rules[index].factor)
        certainty[name] = _combined(name, [factor for factor in factors if factor])
    return certainty, fired


def _combined(name: str, factors: Sequence[float]) -> float:
    """x + y − xy for two in favour, its mirror image for two against, and else (x + y) / (1 − min(|x|, |y|)).

    That adds the weights ±log(1 / (1 − |x|)), and adding them as such keeps many strong factors from rounding to one.
    """
    if len(certain := {factor for factor in factors if abs(factor) == 1}) == 2:
        raise InputError(f"{quoted(name)} is both certainly true and certainly false, which is total conflict")
    if certain or len(factors) == 1:
        return float(certain.pop() if certain else factors[0])
    weight = math.fsum(math.copysign(math.log1p(-abs(factor)), factor) for factor in factors)
    return math.copysign(min(-math.expm1(-abs(weight)), math.nextafter(1, 0)), weight)
