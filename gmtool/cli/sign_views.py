"""The signs that ``infer`` finds, as a table and as CSV."""

from collections.abc import Iterator, Sequence

from gmtool.api.infer_signs import Signs
from gmtool.cli.messages import harmless
from gmtool.cli.output import Style, Views
from gmtool.cli.text import columns, condition_lines, guarantee_line, styled

_KEY = "+ not less likely, - not more likely, 0 unchanged, ? the signs cannot tell"


def _table(answer: Signs, style: Style) -> Iterator[str]:
    title = styled(harmless(answer.model or "model"), style, bold=True)
    yield f"{title}: {'which way the evidence moves each variable' if answer.effects else 'influences and synergies'}"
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
    how = answer.guarantee, answer.method, answer.seconds
    yield "relation", "cause", "other_cause", "variable", "state", "sign", "guarantee", "method", "seconds"
    for name, sign in (answer.signs or {}).items():
        yield "together", "", "", name, answer.highest[name], words[sign], *how
    for effect in answer.effects or ():
        yield from (
            ("effect", effect["cause"], "", n, answer.highest[n], words[s], *how) for n, s in effect["signs"].items()
        )
    for one in answer.influences:
        yield "influence", one["parent"], "", one["child"], answer.highest[one["child"]], words[one["sign"]], *how
    for synergy in answer.synergies:
        names = *synergy["between"], synergy["child"]
        yield "additive", *names, answer.highest[synergy["child"]], words[synergy["additive"]], *how
        yield from (("product", *names, state, words[sign], *how) for state, sign in synergy["product"].items())


VIEWS = Views(_table, _csv)
