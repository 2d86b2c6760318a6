"""The answer of ``infer`` on a hybrid network, as a table and as CSV."""

import math
from collections.abc import Iterator, Sequence

from gmtool.api.infer_hybrid import HybridInference
from gmtool.cli.messages import harmless
from gmtool.cli.output import Style, Views, with_guarantee
from gmtool.cli.text import bar_of, columns, condition_lines, guarantee_line, power_of_ten, probability, title_line
from gmtool.inference.problem import Task


def number(value: float, spread: float = math.inf) -> str:
    """Six digits, and more where it takes more to show what a spread of this size does."""
    extra = math.log10(abs(value) / spread) - 2 if value and 0 < spread < abs(value) else 0 if spread else 6
    return f"{value:.{6 + int(min(max(extra, 0), 10))}g}"


def _table(answer: HybridInference, style: Style) -> Iterator[str]:
    yield title_line(
        answer, "the weight of the evidence" if answer.task is Task.PR else "posterior distributions", style
    )
    yield from condition_lines(answer)
    yield from (f"constraint: {harmless(text)}" for text in answer.constraints or ())
    fixed = dict.fromkeys(answer.evidence, "observed") | dict.fromkeys(answer.do or (), "set")
    if answer.marginals:
        yield from ("", *columns(["variable", "state", "probability"], _state_rows(answer, fixed), style, bar=True))
    if answer.means:
        levels = next(iter(answer.quantiles.values())) if answer.quantiles else {}
        header = ["variable", "mean", "sd", *(f"{100 * float(level):.10g}%" for level in levels)]
        yield from ("", *columns(header, _number_rows(answer, fixed), style))
    if answer.covariance:
        rows = ([name, *map(number, row.values())] for name, row in answer.covariance.items())
        yield from ("", *columns(["covariance", *answer.covariance], rows, style))
    yield ""
    for one in answer.intervals or ():
        low, high = (
            f"{one['low']:.15g} ≤ " * math.isfinite(one["low"]),
            f" ≤ {one['high']:.15g}" * math.isfinite(one["high"]),
        )
        yield f"P({low}{harmless(one['variable'])}{high}) = {probability(one['probability'])}"
    if answer.probability is not None:
        yield f"P({harmless(answer.formula or '')}) = {probability(answer.probability)}"
    if answer.task is Task.PR or answer.evidence:
        name = "Density" if any(isinstance(value, float) for value in answer.evidence.values()) else "Probability"
        sign = "=" if answer.guarantee == "exact" else "≈"
        what = f"{name} of the evidence{' and the constraints' * bool(answer.constraints)}"
        yield f"{what} {sign} {power_of_ten(answer.log10_z)}   (log10: {answer.log10_z:.6f})"
    if details := answer.details:
        yield _work(details)
    yield guarantee_line(answer, style)


def _work(details: dict[str, float]) -> str:
    if "samples" in details:
        return f"{details['samples']:,} samples, worth {details['effective_samples']:,.0f} independent ones"
    return f"The messages had {'' if details['converged'] else 'not '}settled by sweep {details['iterations']}"


def _state_rows(answer: HybridInference, fixed: dict[str, str]) -> Iterator[list[str]]:
    for name, shares in (answer.marginals or {}).items():
        for at, (state, share) in enumerate(shares.items()):
            if name not in fixed:
                yield ["" if at else name, state, probability(share), bar_of(share)]
            elif share:
                yield [name, state, fixed[name], ""]


def _number_rows(answer: HybridInference, fixed: dict[str, str]) -> Iterator[list[str]]:
    for name, mean in (answer.means or {}).items():
        spread, quantiles = math.sqrt((answer.variances or {})[name]), (answer.quantiles or {}).get(name, {})
        shown = ("" if name in fixed else number(value, spread) for value in quantiles.values())
        yield [name, number(mean, spread), fixed.get(name) or number(spread), *shown]


def _csv(answer: HybridInference) -> Iterator[Sequence[object]]:
    yield "variable", "statistic", "of", "value"
    if answer.task is Task.PR:
        yield "", "log10_z", "", answer.log10_z
    for name, mean in (answer.means or {}).items():
        yield from ((name, "mean", "", mean), (name, "variance", "", (answer.variances or {})[name]))
    for statistic, table in (
        ("probability", answer.marginals),
        ("quantile", answer.quantiles),
        ("covariance", answer.covariance),
    ):
        yield from ((name, statistic, key, value) for name, own in (table or {}).items() for key, value in own.items())
    for one in answer.intervals or ():
        yield one["variable"], "interval", f"[{one['low']!r}, {one['high']!r}]", one["probability"]
    if answer.formula:
        yield "", "formula", answer.formula, answer.probability


VIEWS = Views(_table, with_guarantee(_csv))
