"""What ``gmtool.decide`` is asked, and what it answers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from gmtool.decision.diagrams.risk import Profile
from gmtool.inference.sensitivity import Effect
from gmtool.model.variables import Variable
from gmtool.stream.answer import Answer

Fields = dict[str, Any]  # of a ``Decision``


class Request(NamedTuple):
    rule: str | None
    limited_memory: bool
    risk_tolerance: float | None
    risk_profile: bool
    voi: str | None
    rank_information: bool
    before: str | None
    entries: int  # to report the sensitivity to
    epsilon: float


class Rule(TypedDict):
    """What to do in one situation that can arise."""

    decision: str
    given: dict[str, str]
    probability: float  # of the situation
    choice: str
    options: dict[str, float]  # the value of each, when later decisions follow the policy
    admissible: NotRequired[list[str]]


class Sensitivity(TypedDict):
    """The effect of one entry of a table."""

    entry: str
    value: float
    derivative: float
    range: list[float]  # the entry, moved each way
    answers: list[float]  # at the ends of that range
    threshold_below: float | None
    threshold_above: float | None


@dataclass(frozen=True, kw_only=True)
class Decision(Answer):
    """The fields that were not asked for are None. docs/decide.md describes each."""

    value: float
    rule: str
    memory: str | None = None
    lower: float | None = None
    upper: float | None = None
    evidence: dict[str, str] | None = None
    evidence_file: str | None = None
    risk_tolerance: float | None = None
    epsilon: float | None = None
    risk_profile: list[dict[str, float]] | None = None
    risk_profile_error: float | None = None
    before: str | None = None
    voi: float | None = None
    information: dict[str, float] | None = None
    sensitivity: list[Sensitivity] | None = None
    rules: Callable[[], list[Rule]] = field(repr=False)  # a large policy is put into words only if it is read

    @cached_property
    def policy(self) -> list[Rule]:
        return self.rules()

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {"policy": self.policy}


def profile_fields(profile: Profile, sign: int = 1) -> Fields:
    pairs = sorted(zip((sign * profile.utilities + 0.0).tolist(), profile.probabilities.tolist(), strict=True))
    return {"risk_profile": [{"utility": u, "probability": p} for u, p in pairs], "risk_profile_error": profile.error}


def bounds_fields(lower: float, upper: float, sign: int = 1) -> Fields:
    ends = sorted((sign * lower, sign * upper))
    return {key: end if math.isfinite(end) else None for key, end in zip(("lower", "upper"), ends, strict=True)}


def entry_name(variables: Sequence[Variable], place: int, utility: str | None = None) -> str:
    """Name an entry of a table over these variables: a probability of the last one, unless it is a utility's."""
    states = np.unravel_index(place, [len(variable.states) for variable in variables]) if variables else ()
    settings = [f"{variable.name}={variable.states[state]}" for variable, state in zip(variables, states, strict=True)]
    if utility is not None:
        return f"{utility}({', '.join(settings)})"
    return f"P({settings[-1]}{' | ' * (len(settings) > 1)}{', '.join(settings[:-1])})"


def sensitivity_row(name: str, effect: Effect, sign: int = 1) -> Sensitivity:
    """With ``sign`` −1, the solver saw the negated utilities."""
    entry, own = effect.entry, 1 if effect.entry.is_probability else sign
    below, above = (None if at is None else own * at for at in effect.thresholds[::own])
    return Sensitivity(
        entry=name,
        value=own * entry.value,
        derivative=own * sign * entry.derivative,
        range=[own * end for end in entry.ends[::own]],
        answers=[sign * value for value in effect.values[::own]],
        threshold_below=below,
        threshold_above=above,
    )
