"""The answers of ``belief``, and all that a call of it asks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from gmtool.api.conditions import Settings
from gmtool.credal.belief.figures import Conditioning, Rule
from gmtool.errors import UsageError, quoted
from gmtool.model.base import Model
from gmtool.model.belief import check_discounts
from gmtool.stream.answer import Answer

Discounts = float | Mapping[str, float] | Iterable[str]  # 0.1 for every source, {"witness": 0.1}, or ["witness=0.1"]
Figures = dict[str, Any]  # by hypothesis; in a network by variable, and then by state


class FocalSet(TypedDict):
    set: list[str]
    mass: float


class Firing(TypedDict):
    rule: int  # counted from 1
    conclusion: str
    premise: float
    contribution: float


@dataclass(frozen=True, kw_only=True)
class Beliefs(Answer):
    """The fields that do not apply are None. docs/belief.md describes each."""

    rule: Rule
    evidence: dict[str, str] | None = None
    discounts: dict[str, float] | None = None
    given: str | None = None
    conditioning: Conditioning | None = None
    conflict: float
    log10_agreement: float  # of 1 − conflict, which may be too small to show in the conflict
    belief: Figures
    plausibility: Figures
    pignistic: Figures | None = None
    focal_sets: int | None = None
    masses: list[FocalSet] | None = None  # the largest
    samples: int | None = None
    standard_error: float | None = None  # the largest, over the conflict and the figures


@dataclass(frozen=True, kw_only=True)
class Certainties(Answer):
    facts: dict[str, float]
    certainty: dict[str, float]
    fired: list[Firing]


@dataclass(frozen=True, kw_only=True)
class Request:
    """Each field is the argument of ``belief`` of that name."""

    query: list[str] = field(default_factory=list)
    evidence: Settings | None = None
    rule: Rule = Rule.DEMPSTER
    discount: Discounts | None = None
    given: str | None = None
    conditioning: Conditioning = Conditioning.DEMPSTER
    masses: int | None = None
    method: str = "auto"
    samples: int | None = None

    def refuse(self, model: Model, *names: str) -> None:
        for name in names:
            if getattr(self, name) != getattr(Request(), name):
                raise UsageError(f"--{name} does not go with {model.described}")

    def discounts(self, stated: Mapping[str, float], sources: Mapping[str, object]) -> dict[str, float]:
        """Return the rates of the model, replaced by a rate for all sources, and those by the rates for named ones."""
        given = self.discount
        if isinstance(given, Mapping):
            pairs: list[tuple[str, Any]] = list(given.items())
        else:
            texts = [str(given)] if isinstance(given, str | int | float) else map(str, given or ())
            pairs = [(name, rate) for name, _, rate in (text.rpartition("=") for text in texts)]
        rates = dict(stated)
        for name, rate in sorted(pairs, key=lambda pair: bool(pair[0])):
            rates |= dict.fromkeys([name] if name else sources, as_number(rate, "a discount"))
        check_discounts(rates, sources)
        return {name: rate for name, rate in rates.items() if rate}

    def echo(self, discounts: dict[str, float]) -> dict[str, Any]:
        """Return the fields of ``Beliefs`` that say what was asked."""
        conditioning = None if self.given is None else self.conditioning
        return {"rule": self.rule, "discounts": discounts or None, "given": self.given, "conditioning": conditioning}


def as_number(value: Any, what: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise UsageError(f"{what} must be a number, and is {quoted(str(value))}") from None
