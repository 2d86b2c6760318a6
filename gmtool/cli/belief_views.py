"""The answers of ``belief`` as tables and as CSV."""

import math
from collections.abc import Iterator, Sequence

from gmtool.api.belief_answer import Beliefs, Certainties
from gmtool.api.credal_answer import Range
from gmtool.cli.credal_views import interval_bar
from gmtool.cli.messages import harmless
from gmtool.cli.output import Style, Views, with_guarantee
from gmtool.cli.text import (
    columns,
    evidence_lines,
    guarantee_line,
    power_of_ten,
    probability,
    settings,
    title_line,
)

_RULES = {"dempster": "Dempster's rule", "yager": "Yager's rule", "unnormalised": "the unnormalised rule"}
_CONDITIONINGS = {"dempster": "by Dempster's conditioning", "bayes": "by Bayes' rule on every compatible probability"}


def _entries(answer: Beliefs) -> Iterator[tuple[list[str], list[float]]]:
    """Yield a hypothesis, or a variable and a state, with its figures."""
    figures = [own for own in (answer.belief, answer.plausibility, answer.pignistic) if own]
    for name, value in answer.belief.items():
        if isinstance(value, dict):
            yield from (([name, state], [own[name][state] for own in figures]) for state in value)
        else:
            yield [name], [own[name] for own in figures]


def _header(answer: Beliefs) -> list[str]:
    names = ["variable", "state"] if len(next(_entries(answer))[0]) == 2 else ["hypothesis"]
    return [*names, "belief", "plausibility", *["pignistic"] * bool(answer.pignistic)]


def _rows(answer: Beliefs, style: Style) -> Iterator[list[str]]:
    last = None
    for (name, *state), figures in _entries(answer):
        bar = interval_bar(Range(bounds=figures[:2], attained=figures[:2])) if style.bars else ""
        yield ["" if name == last else name, *state, *map(probability, figures), bar]
        last = name


def _table(answer: Beliefs, style: Style) -> Iterator[str]:
    what = "a capacity" if answer.method == "capacity" else f"sources combined by {_RULES[answer.rule]}"
    yield title_line(answer, what, style)
    yield from evidence_lines(answer.evidence, None)
    if answer.discounts:
        yield f"discounts: {settings(answer.discounts)}"
    if answer.given and answer.conditioning:
        yield f"given: {harmless(answer.given)} ({_CONDITIONINGS[answer.conditioning]})"
    yield ""
    yield from columns(_header(answer), _rows(answer, style), style, bar=True)
    if answer.masses:
        rows = [[", ".join(focal["set"]) or "(empty)", probability(focal["mass"])] for focal in answer.masses]
        more = (answer.focal_sets or 0) - len(rows)
        yield ""
        yield from columns(["focal set", "mass"], rows + [[f"({more:,} more)", ""]] * (more > 0), style)
    is_near_total = -math.inf < answer.log10_agreement < math.log10(5e-5)
    yield ""
    yield "conflict: " + (
        f"1 - {power_of_ten(answer.log10_agreement)}" if is_near_total else probability(answer.conflict)
    )
    if answer.standard_error is not None:
        yield f"largest standard error: {answer.standard_error:.2g}, from {answer.samples:,} samples"
    yield guarantee_line(answer, style)


def _csv(answer: Beliefs) -> Iterator[Sequence[object]]:
    yield (*_header(answer), "conflict", "standard_error")
    yield from ((*names, *figures, answer.conflict, answer.standard_error) for names, figures in _entries(answer))


def _reasons(answer: Certainties) -> dict[str, str]:
    reasons = {name: ["fact"] for name in answer.facts}
    for firing in answer.fired:
        reasons.setdefault(firing["conclusion"], []).append(f"rule {firing['rule']} ({firing['contribution']:+.3g})")
    return {name: ", ".join(reasons.get(name, ())) for name in answer.certainty}


def _certainty_table(answer: Certainties, style: Style) -> Iterator[str]:
    yield title_line(answer, "certainty factors, from -1 to 1", style)
    yield ""
    rows = (
        [name, "-" * (answer.certainty[name] < 0) + probability(abs(answer.certainty[name])), reasons]
        for name, reasons in _reasons(answer).items()
    )
    yield from columns(["proposition", "certainty", "from"], rows, style)
    yield ""
    yield guarantee_line(answer, style)


def _certainty_csv(answer: Certainties) -> Iterator[Sequence[object]]:
    yield "proposition", "certainty", "from"
    for name, reasons in _reasons(answer).items():
        yield name, answer.certainty[name], reasons


VIEWS = Views(_table, with_guarantee(_csv))
CERTAINTY_VIEWS = Views(_certainty_table, with_guarantee(_certainty_csv))
