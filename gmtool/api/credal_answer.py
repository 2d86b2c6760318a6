"""The answer of ``credal_bounds``: the ledgers, put into names."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Any, NamedTuple, TypedDict

from gmtool.api.conditions import Conditions
from gmtool.api.credal_questions import Asked
from gmtool.credal.ledger import Ledger
from gmtool.credal.methods import Independence
from gmtool.credal.portfolio import Portfolio
from gmtool.errors import NoAnswer
from gmtool.model.network import Network
from gmtool.stream.answer import Answer, Guarantee
from gmtool.stream.budget import Budget

_TIE = 1e-9  # a state is dominated only by more than rounding


class Range(TypedDict):
    bounds: list[float]  # certain to contain the true interval
    attained: list[float] | None  # reached by members; None if none has been evaluated


class Undominated(TypedDict):
    """The states that are not shown to be dominated. If the answer is exact, just those that are not."""

    maximality: list[str]
    interval_dominance: list[str]


@dataclass(frozen=True, kw_only=True)
class CredalBounds(Answer):
    """The fields that were not asked for are None. docs/credal.md describes each."""

    independence: Independence | None
    conditioning: str = "regular-extension"
    evidence: dict[str, str]
    likelihood: list[dict[str, Any]] | None = None
    do: dict[str, str] | None = None
    evidence_file: str | None = None
    evidence_lower_probability: str | None = None  # "positive", "zero" or "unknown"
    bounds: dict[str, dict[str, list[float]]]
    attained: dict[str, dict[str, list[float] | None]]
    gap: float  # the largest distance between a bound and what is attained; infinite if nothing is
    undominated: dict[str, Undominated] | None = None
    event: dict[str, list[str]] | None = None
    event_probability: Range | None = None
    expectation: Range | None = None
    evidence_probability: Range | None = None
    attaining: Network | None = field(default=None, repr=False)


class _Maximum(NamedTuple):
    inner: float
    outer: float


def named_answer(
    model: str | None,
    conditions: Conditions,
    asked: Asked,
    portfolio: Portfolio,
    method: str,
    attain: str | None,
    budget: Budget,
) -> CredalBounds:
    ledgers, conditioned, variables = portfolio.ledgers, portfolio.conditioned, asked.variables
    attaining = _attaining(asked, portfolio, attain) if attain else None
    maxima = list(map(_maxima, ledgers))
    states = {
        variable: _state_ranges(variables[variable].states, maxima[question])
        for variable, question in asked.query.items()
    }
    likelihood_scale = math.exp(min(conditioned.log_scale, 700))
    quantities = {
        name: _range(maxima[question][0], maxima[question][1], scale * (1 if name != "evidence" else likelihood_scale))
        for name, (question, scale) in asked.quantities.items()
    }
    ranges = [*quantities.values(), *(one for own in states.values() for one in own.values())]
    used = {name: None for ledger in ledgers for name in list(ledger.methods) if name not in ("", "auto")}
    is_exact = all(inner == outer for own in maxima for inner, outer in own)
    independence = Independence.STRONG if conditioned.strong else Independence.EPISTEMIC
    lower_evidence = {True: "zero", False: "positive", None: "unknown"}[portfolio.evidence_can_fail]
    undominated = {
        variables[v].name: _undominated(own, maxima[asked.comparisons[v]] if v in asked.comparisons else None)
        for v, own in (states.items() if asked.undominated else ())
    }
    return CredalBounds(
        model=model,
        method="+".join(used) or method,
        guarantee=Guarantee.EXACT if is_exact else Guarantee.BOUNDS,
        seconds=budget.elapsed(),
        independence=None if conditioned.network.neighbourhood else independence,
        **conditions.described(),
        evidence_lower_probability=lower_evidence if conditioned.weights else None,
        bounds={variables[v].name: {s: one["bounds"] for s, one in own.items()} for v, own in states.items()},
        attained={variables[v].name: {s: one["attained"] for s, one in own.items()} for v, own in states.items()},
        gap=max(map(_gap, ranges), default=0.0),
        undominated=undominated or None,
        event=asked.event,
        event_probability=quantities.get("event"),
        expectation=quantities.get("expectation"),
        evidence_probability=quantities.get("evidence"),
        attaining=attaining,
    )


def _maxima(ledger: Ledger) -> list[_Maximum]:
    """Read each goal once, since the solver may still be finishing a step."""
    closed = [not ledger.gap(goal) for goal in range(len(ledger.inner))]
    found = []
    for inner, outer, ceiling, is_closed in zip(ledger.inner, ledger.outer, ledger.ceilings, closed, strict=True):
        reached = min(inner, ceiling)
        found.append(_Maximum(reached, reached if is_closed else max(outer, reached)))
    return found


def _range(highest: _Maximum, negated: _Maximum, scale: float = 1) -> Range:
    """A member that was found for one end lies within the interval, so it also counts for the other."""
    found = [scale * value + 0.0 for value in (-negated.inner, highest.inner) if math.isfinite(value)]
    bounds = sorted([0.0 - scale * negated.outer, scale * highest.outer + 0.0])
    return Range(bounds=bounds, attained=[min(found), max(found)] if found else None)


def _state_ranges(states: Sequence[str], maxima: list[_Maximum]) -> dict[str, Range]:
    negated = maxima[len(states) :] or [_Maximum(inner - 1, outer - 1) for inner, outer in reversed(maxima)]
    return dict(zip(states, map(_range, maxima, negated), strict=True))


def _gap(one: Range) -> float:
    if one["attained"] is None:
        return math.inf
    return max(abs(bound - reached) for bound, reached in zip(one["bounds"], one["attained"], strict=True))


def _undominated(states: dict[str, Range], differences: list[_Maximum] | None) -> Undominated:
    """A state is maximal unless one other is more probable in every member (Walley, 1991, section 3.9)."""
    surest = max(one["bounds"][0] for one in states.values())
    overlapping = [state for state, one in states.items() if one["bounds"][1] >= surest * (1 - _TIE)]
    pairs = zip(permutations(states, 2), differences or (), strict=False)
    beaten = {state for (state, _), lead in pairs if lead.outer < -_TIE}
    return Undominated(
        maximality=[state for state in overlapping if state not in beaten], interval_dominance=overlapping
    )


def _attaining(asked: Asked, portfolio: Portfolio, end: str) -> Network:
    (quantity,) = asked.quantities.values()
    if (member := portfolio.ledgers[quantity.question].members[end == "lower"]) is None:
        raise NoAnswer("no member of the credal set was found within the limits")
    return replace(portfolio.conditioned.network.skeleton, factors=portfolio.conditioned.whole_member(member()))
