"""What every answer says about itself."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any


class Guarantee(StrEnum):
    EXACT = "exact"  # up to floating-point rounding
    BOUNDS = "bounds"  # the truth certainly lies between the bounds
    CONFIDENCE = "confidence"  # it does with the probability in `confidence`
    ESTIMATE = "estimate"  # nothing is promised


@dataclass(frozen=True, kw_only=True)
class Report:
    """The base of what every command returns."""

    model: str | None = None  # the file, if the model came from one

    def as_dict(self) -> dict[str, Any]:
        """Return the command's JSON object: the fields that are not None, and not hidden from ``repr``."""
        shown = {field.name: getattr(self, field.name) for field in fields(self) if field.repr}
        return {name: value for name, value in shown.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class Answer(Report):
    """A report that holds probabilities, values or a policy."""

    method: str
    guarantee: Guarantee
    seconds: float
    confidence: float | None = None
