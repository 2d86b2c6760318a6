"""The signs that ``infer`` finds, as a table and as CSV."""

from collections.abc import Iterator, Sequence

from gmtool.api.infer_signs import Signs
from gmtool.cli.output import Style, Views, with_guarantee
from gmtool.cli.text import columns, condition_lines, guarantee_line, title_line

_KEY = "+ not less likely, - not more likely, 0 unchanged, ? the signs cannot tell"


def _table(answer: Signs, style: Style) -> Iterator[str]:
    yield title_line(
        answer, "which way the evidence moves each variable" if answer.effects else "influences and synergies", style
    )
    yield from condition_lines(answer)
    yield ""
    yield from (_effects if answer.effects else _structure)(answer, style)
    yield ""
    yield guarantee_line(answer, style)


def _effects(answer: Signs, style: Style) -> Iterator[str]:
    steps = {"then " * bool(at) + effect["cause"]: effect["signs"] for at, effect in enumerate(answer.effects or ())}
    if len(steps) > 1:
        steps["together"] = answer.signs or {}
    rows = ([name, answer.highest[name], *(signs[name] for signs in steps.values())] for name in answer.signs or ())
    yield from columns(["variable", "towards", *steps], rows, style)
    yield ""
    yield _KEY


def _structure(answer: Signs, style: Style) -> Iterator[str]:
    def raised(name: str) -> str:
        return f"{name} ({answer.highest[name]})"

    influences = ([raised(one["parent"]), raised(one["child"]), one["sign"]] for one in answer.influences)
    yield from columns(["parent (highest state)", "child (highest state)", "influence"], influences, style)
    if answer.synergies:
        synergies = (
            [
                ", ".join(one["between"]),
                one["child"],
                one["additive"],
                ", ".join(map(": ".join, one["product"].items())),
            ]
            for one in answer.synergies
        )
        yield ""
        yield from columns(["parents", "child", "additive synergy", "product synergy"], synergies, style)


def _csv(answer: Signs) -> Iterator[Sequence[object]]:
    """Signs are words here, since a spreadsheet takes + and - for the start of a formula."""
    words = {"+": "positive", "-": "negative", "0": "zero", "?": "ambiguous"}
    yield "relation", "cause", "other_cause", "variable", "state", "sign"
    for name, sign in (answer.signs or {}).items():
        yield "together", "", "", name, answer.highest[name], words[sign]
    for effect in answer.effects or ():
        yield from (("effect", effect["cause"], "", n, answer.highest[n], words[s]) for n, s in effect["signs"].items())
    for one in answer.influences:
        yield "influence", one["parent"], "", one["child"], answer.highest[one["child"]], words[one["sign"]]
    for synergy in answer.synergies:
        names = *synergy["between"], synergy["child"]
        yield "additive", *names, answer.highest[synergy["child"]], words[synergy["additive"]]
        yield from (("product", *names, state, words[sign]) for state, sign in synergy["product"].items())


VIEWS = Views(_table, with_guarantee(_csv))
