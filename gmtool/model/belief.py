"""Independent sources of evidence, each a mass function: on one frame, or on some of a network's variables."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from gmtool.errors import InputError, quoted, suggestion
from gmtool.model.base import Model
from gmtool.model.factors import Scope
from gmtool.model.formula import Formula
from gmtool.model.graph import Graph
from gmtool.model.masses import Masses, as_integer
from gmtool.model.variables import Variable, Variables

Key = TypeVar("Key", bound=Hashable)

ANYTHING = "*"  # the whole frame, whose mass is ignorance
MOST_ELEMENTS = 1 << 20  # of a frame
MOST_BITS = 1 << 31  # over the focal sets of all the sources
_ROUNDING = 1e-6


class Source(NamedTuple):
    typed: Mapping[str, float]  # each focal set as it was written
    masses: Masses


@contextmanager
def within_source(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"in the source {quoted(name)}: {error.cause}") from None


def checked_masses(typed: Mapping[str, float], meaning: Callable[[str], Key]) -> dict[Key, float]:
    """Return the mass of what each text means."""
    masses: dict[Key, float] = {}
    for text, mass in typed.items():
        if not 0 <= mass <= 1:
            raise InputError(f"the mass of {quoted(text)} must lie between 0 and 1, and is {mass:g}")
        if (key := meaning(text)) in masses:
            raise InputError(f"{quoted(text)} is the same set as an earlier one")
        masses[key] = mass
    if abs((total := math.fsum(masses.values())) - 1) > _ROUNDING:
        advice = f'; give what is uncommitted to "{ANYTHING}"' if total < 1 else ""
        raise InputError(f"the masses sum to {total:.8g}, not 1{advice}")
    return masses


def check_discounts(discounts: Mapping[str, float], sources: Mapping[str, object]) -> None:
    for name, rate in discounts.items():
        if name not in sources:
            raise InputError(f"there is no source {quoted(name)} to discount{suggestion(name, sources)}")
        if not 0 <= rate <= 1:
            raise InputError(f"the discount of {quoted(name)} must lie between 0 and 1, and is {rate:g}")


def frame_size(variables: Variables, scope: Scope) -> int:
    if (size := math.prod(len(variables[v].states) for v in scope)) > MOST_ELEMENTS or len(scope) > 20:
        raise InputError(f"a frame may be over at most 20 variables, and have at most {MOST_ELEMENTS:,} elements")
    return size


@dataclass(frozen=True, eq=False, repr=False)
class Sources(Model):
    """What the two kinds below have in common."""

    command = "belief"

    variables: Variables
    sources: dict[str, Source] = field(default_factory=dict)
    discounts: Mapping[str, float] = field(default_factory=dict)  # the chance that a source is unreliable
    name: str = ""

    def __post_init__(self) -> None:
        self.variables.check()
        check_discounts(self.discounts, self.sources)

    def facts(self) -> dict[str, Any]:
        return {
            "variables": len(self.variables),
            "most_states": max((len(variable.states) for variable in self.variables), default=0),
            "sources": len(self.sources),
            "focal_sets": sum(len(source.masses.logs) for source in self.sources.values()),
        }

    def __repr__(self) -> str:
        return f"<{self.kind} of {len(self.sources)} sources>"


class Frame:
    """Named hypotheses, of which just one is true. A set of them is written with commas."""

    def __init__(self, hypotheses: Iterable[object]) -> None:
        self.variable = Variable("frame", tuple(map(str, hypotheses)))
        self.variable.check()
        self.size = frame_size(Variables([self.variable]), (0,))
        self._numbers = {name: number for number, name in enumerate(self.variable.states)}
        for name in self._numbers:
            if "," in name or name != name.strip() or name in ("", ANYTHING):
                rule = f'it must hold no comma, have no blank at either end, and not be "{ANYTHING}"'
                raise InputError(f"{quoted(name)} cannot name a hypothesis: {rule}")

    def subset(self, text: str) -> int:
        if text.strip() == ANYTHING:
            return (1 << self.size) - 1
        names = {name.strip(): None for name in text.split(",")}
        if (unknown := next((name for name in names if name not in self._numbers), None)) is not None:
            raise InputError(f"the frame has no hypothesis {quoted(unknown)}{suggestion(unknown, self._numbers)}")
        members = np.zeros(self.size, np.bool_)
        members[[self._numbers[name] for name in names]] = True
        return as_integer(members)


class BeliefFunctions(Sources):
    """Sources on one frame, which is the only variable."""

    kind = "belief-functions"

    @classmethod
    def of(
        cls,
        frame: Iterable[object],
        sources: Mapping[str, Mapping[Any, float]],
        discounts: Mapping[str, float] | None = None,
        name: str = "",
    ) -> Self:
        """Give each source's masses by focal set: a collection of hypotheses, a text such as ``"a, b"``, or ``"*"``."""
        own, read = Frame(frame), {}
        _check_bits(own.size * sum(map(len, sources.values())))
        for title, masses in sources.items():
            typed = {key if isinstance(key, str) else ", ".join(map(str, key)): mass for key, mass in masses.items()}
            with within_source(title):
                read[title] = Source(typed, Masses.of((0,), own.size, checked_masses(typed, own.subset)))
        return cls(Variables([own.variable]), read, discounts or {}, name)

    @cached_property
    def frame(self) -> Frame:
        return Frame(self.variables[0].states)

    @property
    def described(self) -> str:
        return "a set of belief functions"


class BeliefNetwork(Sources):
    """Each source's focal sets are formulas, and its frame is that of the variables which they mention."""

    kind = "belief-network"

    @classmethod
    def of(
        cls,
        states: Mapping[str, Sequence[str]],
        sources: Mapping[str, Mapping[str, float]],
        parse: Callable[[str], Formula],
        discounts: Mapping[str, float],
        name: str = "",
    ) -> Self:
        variables, read, bits = Variables(Variable(title, tuple(own)) for title, own in states.items()), {}, 0
        variables.check()
        if not variables:
            raise InputError("the file declares no variables")
        for title, typed in sources.items():
            with within_source(title):
                formulas = {text: parse(text) for text in typed if text.strip() != ANYTHING}
                scope = tuple(sorted({v for formula in formulas.values() for v in formula.scope(variables)}))
                _check_bits(bits := bits + frame_size(variables, scope) * len(typed))
                read[title] = Source(typed, _formula_masses(variables, scope, typed, formulas))
        return cls(variables, read, discounts, name)

    @cached_property
    def graph(self) -> Graph:
        scopes = (source.masses.scope for source in self.sources.values())
        links = dict.fromkeys(pair for scope in scopes for pair in combinations(scope, 2))
        return Graph(list(self.variables.numbers), links=list(links))


def _formula_masses(
    variables: Variables, scope: Scope, typed: Mapping[str, float], formulas: Mapping[str, Formula]
) -> Masses:
    size = frame_size(variables, scope)

    def subset(text: str) -> int:
        if not (bits := as_integer(formulas[text].table(variables, scope)) if text in formulas else (1 << size) - 1):
            raise InputError(f"{quoted(text)} can never hold, so it can have no mass")
        return bits

    return Masses.of(scope, size, checked_masses(typed, subset))


def _check_bits(bits: int) -> None:
    if bits > MOST_BITS:
        raise InputError(f"the focal sets, times the sizes of their frames, are over the limit of {MOST_BITS:,}")
