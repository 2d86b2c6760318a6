"""``credal_bounds`` on statements in probabilistic logic."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

from gmtool import formats
from gmtool.api.conditions import Settings, named_values
from gmtool.api.credal_answer import CredalBounds
from gmtool.api.loading import loaded
from gmtool.api.names import each_of
from gmtool.credal.logic.entailment import METHODS, Bound, Entailment, Goal
from gmtool.errors import require_one_of
from gmtool.model.base import Model
from gmtool.model.formula import Atom, Formula
from gmtool.model.knowledge import TRUTH, Conditional, KnowledgeBase
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

_SECONDS = 60.0  # unless there is a time limit

Key = tuple[str, str]  # a variable and a state, or a formula and "true"


@dataclass(frozen=True, kw_only=True)
class LogicBounds(CredalBounds):
    """``bounds`` holds a formula as a variable with the states false and true."""


def answers(
    model: Model, query: Iterable[str] | None, evidence: Settings | None, method: str, label: str | None, job: Job
) -> Iterator[Callable[[], LogicBounds]]:
    require_one_of(METHODS, method, "method for probabilistic logic")
    base = loaded(model, "", KnowledgeBase)
    job.stop_by_default_after(_SECONDS)
    observed = [(name, str(state)) for name, state in named_values(evidence, base.variables)]
    premises = [_has(*pair) for pair in observed]
    goals = dict(_goals(base, each_of(query), premises))
    found: list[Bound] = []
    latest = partial(_named, list(goals), found, dict(observed), label, job)
    for bound in Entailment(base, method, job).bounds(list(goals.values())):
        found.append(bound)
        yield latest


def _has(name: str, state: str) -> Formula:
    return Formula(f"{name}={state}", (Atom(name, (state,)),))


def _goals(base: KnowledgeBase, query: Sequence[str], premises: list[Formula]) -> Iterator[tuple[Key, Goal]]:
    """With no query, the file's questions are asked or, if it has none, every variable."""
    variables = base.variables

    def conditional(text: str) -> Conditional:
        return (
            Conditional(text, Formula(text, (Atom(text),)))
            if text in variables.numbers
            else formats.parse_question(text)
        )

    for text, event, condition in [*map(conditional, query)] or base.questions or map(conditional, variables.numbers):
        conditions = [*filter(None, [condition]), *premises]
        given = reduce(Formula.both, conditions) if conditions else None
        name, chosen = event.atoms[0]
        if len(event.steps) == 1 and not chosen and (states := variables[variables.number(name)].states) != TRUTH:
            yield from (((text, state), Goal(_has(name, state), given)) for state in states)
        else:
            yield (text, "true"), Goal(event, given)


def _named(keys: list[Key], found: list[Bound], evidence: dict[str, str], label: str | None, job: Job) -> LogicBounds:
    """An end that has not been proved stands at 0 or 1."""
    ends, reached = [[0.0, 1.0] for _ in keys], [list[float]() for _ in keys]
    for goal, is_upper, value, is_proved, _ in (found := found.copy()):
        ends[goal][is_upper] = value if is_proved else float(is_upper)
        reached[goal].append(value)
    bounds: dict[str, dict[str, list[float]]] = {}
    attained: dict[str, dict[str, list[float] | None]] = {}
    for (title, state), own, values in zip(keys, ends, reached, strict=True):
        bounds.setdefault(title, {})[state] = sorted(own)
        attained.setdefault(title, {})[state] = [min(values), max(values)] if values else None
    for title in [title for title, states in bounds.items() if len(states) == 1]:
        inner = attained[title]["true"]
        bounds[title] = {"false": _complement(bounds[title]["true"])} | bounds[title]
        attained[title] = {"false": inner and _complement(inner)} | attained[title]
    gaps = (
        max(min(values) - own[0], own[1] - max(values), 0) if values else math.inf
        for own, values in zip(ends, reached, strict=True)
    )
    is_exact = sum(bound.is_proved for bound in found) == 2 * len(keys)
    return LogicBounds(
        model=label,
        method="+".join(dict.fromkeys(bound.method for bound in found)),
        guarantee=Guarantee.EXACT if is_exact else Guarantee.BOUNDS,
        seconds=job.budget.elapsed(),
        independence=None,
        evidence=evidence,
        bounds=bounds,
        attained=attained,
        gap=0.0 if is_exact else max(gaps),
    )


def _complement(ends: list[float]) -> list[float]:
    return [round(1 - end, 10) for end in reversed(ends)]
