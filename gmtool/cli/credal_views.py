"""The answer of ``credal-bounds`` as a table and as CSV."""

from collections.abc import Callable, Iterator, Sequence

from gmtool.api.credal_answer import CredalBounds, Range
from gmtool.cli.messages import harmless
from gmtool.cli.output import Style, Views, with_guarantee
from gmtool.cli.text import columns, condition_lines, guarantee_line, probability, title_line
from gmtool.stream.answer import Guarantee

_BAR_CELLS = 32
_TITLES = {"strong": "strong independence", "epistemic": "epistemic irrelevance", None: "a joint neighbourhood"}
_CONDITIONING = {
    "zero": "Some members give the evidence probability zero. They are ignored (regular extension).",
    "unknown": "Some members may give the evidence probability zero. They are ignored (regular extension).",
}


def interval_bar(one: Range) -> str:
    """Draw the scale from 0 to 1, solid where the interval is attained, and shaded where it is only not ruled out."""

    def cells(ends: Sequence[float] | None) -> range:
        first, last = (min(int(end * _BAR_CELLS), _BAR_CELLS - 1) for end in ends or (1, 0))
        return range(first, last + 1)

    solid, shaded = cells(one["attained"]), cells(one["bounds"])
    return "".join("█" if cell in solid else "▒" if cell in shaded else "·" for cell in range(_BAR_CELLS))


def _logic_rows(answer: CredalBounds) -> Iterator[list[str]]:
    for text, states in answer.bounds.items():
        for state in ["true"] if list(states) == ["false", "true"] else states:
            event, bar, condition = text.partition(" | ")
            one = Range(bounds=states[state], attained=answer.attained[text][state])
            reached = [_interval(one["attained"], probability)] * (answer.guarantee is not Guarantee.EXACT)
            title = f"P({text})" if list(states) == ["false", "true"] else f"P({event}={state}{bar}{condition})"
            yield [title, *map(probability, one["bounds"]), *reached, interval_bar(one)]


def _logic_table(answer: CredalBounds, style: Style) -> Iterator[str]:
    yield title_line(answer, "the bounds that the statements entail", style)
    yield from condition_lines(answer)
    yield ""
    header = ["probability", "lower", "upper", *["attained"] * (answer.guarantee is not Guarantee.EXACT)]
    yield from columns(header, _logic_rows(answer), style, bar=True)
    yield ""
    yield guarantee_line(answer, style)


def _table(answer: CredalBounds, style: Style) -> Iterator[str]:
    yield title_line(answer, f"lower and upper probabilities under {_TITLES[answer.independence]}", style)
    yield from condition_lines(answer)
    yield ""
    is_exact = answer.guarantee is Guarantee.EXACT
    if answer.bounds:
        header = ["variable", "state", "lower", "upper", *["attained"] * (not is_exact)]
        yield from columns([*header, *["undominated"] * bool(answer.undominated)], _rows(answer), style, bar=True)
        yield ""
    event = " and ".join(f"{name} = {' or '.join(states)}" for name, states in (answer.event or {}).items())
    for name, one in _quantities(answer, f"P({harmless(event)})", "expectation", "P(evidence)"):
        reached = "" if is_exact else f"; attained: {_interval(one['attained'], '{:.6g}'.format)}"
        yield f"{name} in {_interval(one['bounds'], '{:.6g}'.format)}{reached}"
    if answer.evidence_lower_probability in _CONDITIONING:
        yield _CONDITIONING[answer.evidence_lower_probability]
    yield guarantee_line(answer, style)


def _rows(answer: CredalBounds) -> Iterator[list[str]]:
    fixed = dict.fromkeys(answer.evidence, "observed") | dict.fromkeys(answer.do or (), "set")
    for name, states in answer.bounds.items():
        for number, (state, bounds) in enumerate(states.items()):
            if name in fixed and not bounds[1]:
                continue
            one = Range(bounds=bounds, attained=answer.attained[name][state])
            row = [name, state, fixed[name], ""] if name in fixed else ["" if number else name, state]
            if name not in fixed:
                row += map(probability, bounds)
            if answer.guarantee is not Guarantee.EXACT:
                row.append("" if name in fixed else _interval(one["attained"], probability))
            if answer.undominated:
                maximal, overlapping = _standing(answer, name, state)
                row.append("yes" if maximal else "by intervals only" if overlapping else "")
            yield [*row, "" if name in fixed else interval_bar(one)]


def _standing(answer: CredalBounds, name: str, state: str) -> tuple[bool, ...]:
    if not answer.undominated:
        return ()
    return state in answer.undominated[name]["maximality"], state in answer.undominated[name]["interval_dominance"]


def _interval(ends: Sequence[float] | None, written: Callable[[float], str]) -> str:
    return "none" if ends is None else f"[{written(ends[0])}, {written(ends[1])}]"


def _quantities(answer: CredalBounds, *names: str) -> Iterator[tuple[str, Range]]:
    ranges = answer.event_probability, answer.expectation, answer.evidence_probability
    return ((name, one) for name, one in zip(names, ranges, strict=True) if one)


def _csv(answer: CredalBounds) -> Iterator[Sequence[object]]:
    criteria = ("maximality", "interval_dominance") if answer.undominated else ()
    ends = "lower", "upper", "attained_lower", "attained_upper"
    yield ("quantity", "variable", "state", *ends, *criteria)
    for name, states in answer.bounds.items():
        for state, bounds in states.items():
            attained = answer.attained[name][state] or (None, None)
            yield ("state", name, state, *bounds, *attained, *_standing(answer, name, state))
    for name, one in _quantities(answer, "event", "expectation", "evidence"):
        yield (name, "", "", *one["bounds"], *(one["attained"] or (None, None)), *[None] * len(criteria))


VIEWS = Views(_table, with_guarantee(_csv))
LOGIC_VIEWS = Views(_logic_table, with_guarantee(_csv))
