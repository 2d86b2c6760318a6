"""A decision, and a posterior's sensitivity, as tables and as CSV."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from gmtool.api.decision_answer import Decision, Rule, Sensitivity
from gmtool.api.sensitivity import PosteriorSensitivity
from gmtool.cli.messages import harmless
from gmtool.cli.output import Style, Views, with_guarantee
from gmtool.cli.text import bar_of, columns, evidence_lines, guarantee_line, probability, settings, styled, title_line

_MOST_ROWS = 40  # of one table; JSON and CSV have them all


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.7g}"


def _section(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]], style: Style, bar: bool = False
) -> Iterator[str]:
    yield ""
    yield harmless(title)
    yield from (f"  {line}" for line in columns(header, rows[:_MOST_ROWS], style, bar))
    if len(rows) > _MOST_ROWS:
        yield f"  ... and {len(rows) - _MOST_ROWS:,} more rows, which --json lists"


def _headline(answer: Decision) -> str:
    if answer.risk_tolerance:
        return f"Certainty equivalent at a risk tolerance of {answer.risk_tolerance:g}"
    if answer.method == "local-policy-search":
        return "Expected value of a local optimum, not proved best"
    names = {"expected-max": "Maximum expected utility", "expected-min": "Minimum expected cost"}
    return names.get(answer.rule, f"Value by the rule {answer.rule}")


def _policy(decision: str, rules: list[Rule], style: Style) -> Iterator[str]:
    first = rules[0]
    header = [*first["given"], "probability", "choose", *(f"if {option}" for option in first["options"])]
    rows = []
    for rule in rules:
        share = probability(round(rule["probability"], 14) or rule["probability"])
        values, admissible = map(_number, rule["options"].values()), ", ".join(rule.get("admissible", ()))
        rows.append([*rule["given"].values(), share, rule["choice"], *values, admissible])
    return _section(f"Decision {decision}", header + ["admissible"] * ("admissible" in first), rows, style)


def _sensitivity(rows: Sequence[Sensitivity], thresholds: bool, style: Style) -> Iterator[str]:
    header = ["entry", "value", "derivative", "moved over", "gives", *["policy changes below", "above"] * thresholds]
    cells = [
        [row["entry"], _number(row["value"]), f"{row['derivative']:.4g}"]
        + [" to ".join(f"{round(end, 8):.5g}" for end in ends) for ends in (row["range"], row["answers"])]
        + [_number(row["threshold_below"]), _number(row["threshold_above"])]
        for row in rows
    ]
    return _section("Sensitivity", header, cells, style)


def _table(answer: Decision, style: Style) -> Iterator[str]:
    memory = {"perfect": " (nothing is forgotten)", "limited": " (limited memory)"}.get(answer.memory or "", "")
    yield title_line(answer, "the best decisions", style)
    yield from evidence_lines(answer.evidence, answer.evidence_file)
    yield ""
    yield f"{_headline(answer)}: {styled(_number(answer.value), style, bold=True)}{memory}"
    if answer.lower is not None or answer.upper is not None:
        ends = [
            f"{word} {_number(end)}"
            for word, end in (("at least", answer.lower), ("at most", answer.upper))
            if end is not None
        ]
        yield f"The optimum is {' and '.join(ends)}"
    for decision, rules in groupby(answer.policy, lambda rule: rule["decision"]):
        yield from _policy(decision, list(rules), style)
    if answer.risk_profile is not None:
        rows = [
            [_number(row["utility"]), probability(row["probability"]), bar_of(row["probability"])]
            for row in answer.risk_profile
        ]
        rounding = (
            f", with outcomes rounded by up to {answer.risk_profile_error:.3g}" if answer.risk_profile_error else ""
        )
        yield from _section(f"Risk profile{rounding}", ["utility", "probability"], rows, style, bar=True)
    if answer.information is not None:
        rows = [[name, _number(gain)] for name, gain in answer.information.items()]
        yield from _section(f"Value of perfect information before {answer.before}", ["variable", "value"], rows, style)
    if answer.sensitivity is not None:
        yield from _sensitivity(answer.sensitivity, True, style)
    yield ""
    yield guarantee_line(answer, style)


def _sensitivity_csv(rows: Sequence[Sensitivity]) -> Iterator[Sequence[object]]:
    yield "entry", "value", "derivative", "low", "high", "at_low", "at_high", "threshold_below", "threshold_above"
    for row in rows:
        thresholds = row["threshold_below"], row["threshold_above"]
        yield row["entry"], row["value"], row["derivative"], *row["range"], *row["answers"], *thresholds


def _csv(answer: Decision) -> Iterator[Sequence[object]]:
    """A file holds one table: that of the analysis that was asked for, or else the policy."""
    if answer.sensitivity is not None:
        yield from _sensitivity_csv(answer.sensitivity)
    elif answer.information is not None:
        yield "variable", "before", "value"
        yield from ((name, answer.before, gain) for name, gain in answer.information.items())
    elif answer.risk_profile is not None:
        yield "utility", "probability"
        yield from ((row["utility"], row["probability"]) for row in answer.risk_profile)
    else:
        yield "decision", "given", "probability", "option", "value", "chosen", "admissible"
        for rule in answer.policy:
            given = ", ".join(f"{name}={state}" for name, state in rule["given"].items())
            for option, value in rule["options"].items():
                admissible = int(option in rule["admissible"]) if "admissible" in rule else None
                is_chosen = int(option == rule["choice"])
                yield rule["decision"], given, rule["probability"], option, value, is_chosen, admissible


def _posterior_table(answer: PosteriorSensitivity, style: Style) -> Iterator[str]:
    yield from (title_line(answer, "the sensitivity of a posterior", style), "")
    given = f" | {settings(answer.evidence)}" if answer.evidence else ""
    yield f"P({settings(answer.target)}{given}) = {styled(probability(answer.probability), style, bold=True)}"
    yield from _sensitivity(answer.sensitivity, False, style)
    yield ""
    yield guarantee_line(answer, style)


def _posterior_csv(answer: PosteriorSensitivity) -> Iterator[Sequence[object]]:
    return _sensitivity_csv(answer.sensitivity)


VIEWS = Views(_table, with_guarantee(_csv))
SENSITIVITY_VIEWS = Views(_posterior_table, with_guarantee(_posterior_csv))
