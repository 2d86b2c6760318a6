"""The answer of ``infer`` as a table, as CSV, and as the UAI competitions' result file."""

import math
from collections.abc import Iterator, Sequence

from gmtool.api.inference_answer import Inference, RankedAssignment
from gmtool.cli.messages import harmless
from gmtool.cli.output import Piece, Style, Views, with_guarantee
from gmtool.cli.text import (
    bar_of,
    columns,
    condition_lines,
    guarantee_line,
    power_of_ten,
    probability,
    styled,
    title_line,
)
from gmtool.inference.problem import Task
from gmtool.stream.budget import in_seconds

_TITLES = {
    Task.MAR: "posterior probabilities",
    Task.PR: "the weight of the evidence",
    Task.MPE: "the most probable explanation",
    Task.MMAP: "the most probable states of the query",
}


def _name(answer: Inference) -> str:
    return harmless(answer.model or "model") + (f", case {answer.case}" if answer.case else "")


def _row(answer: Inference, style: Style) -> Piece | None:
    """The other tasks' answers do not fit a row. The name comes last, since rows stream and its width is unknown."""
    if answer.task is not Task.PR:
        return None
    line = "{:>14}  {:>14}  {:>14}  {:10}  {:8}  {:>8}  {}".format
    head = line("log10 Z", "at least", "at most", "guarantee", "method", "time", "model")
    logs = ("" if log is None else f"{log:z.6f}" for log in (answer.log10_z, answer.log10_lower, answer.log10_upper))
    guarantee = answer.guarantee if answer.confidence is None else f"{answer.confidence:.4%}".replace(".0000", "")
    body = line(*logs, guarantee, answer.method, in_seconds(answer.seconds), _name(answer))
    return Piece(styled(head, style, bold=True) + "\n", body + "\n")


def _table(answer: Inference, style: Style) -> Iterator[str]:
    yield title_line(answer, _TITLES[answer.task], style)
    yield from _conditions(answer)
    yield ""
    if answer.joint is not None:
        rows = [
            [*entry["assignment"].values(), probability(entry["probability"]), bar_of(entry["probability"])]
            for entry in answer.joint
        ]
        yield from columns([*answer.joint[0]["assignment"], "probability"], rows, style, bar=True)
    elif answer.marginals is not None:
        header = ["variable", "state", "probability", *["between", "and"] * (answer.marginal_bounds is not None)]
        yield from columns(header, _marginal_rows(answer, len(header)), style, bar=True)
    elif answer.assignment is not None:
        ranked = _ranked(answer)
        header = ["variable", *([f"#{rank + 1}" for rank in range(len(ranked))] if answer.explanations else ["state"])]
        rows = [[name, *(one["assignment"][name] for one in ranked)] for name in answer.assignment]
        weights = ["P(states, evidence)" if answer.is_probability else "weight"]
        weights += [power_of_ten(one["log10_value"]) for one in ranked]
        yield from columns(header, [*rows, [""] * len(header), weights], style)
    if answer.task is not Task.PR:
        yield ""
    if answer.log10_z is not None and (
        answer.task is Task.PR or answer.evidence or answer.constraints or not answer.is_probability
    ):
        name = "P(evidence)" if answer.is_probability else "Z"
        sign = "=" if answer.guarantee == "exact" else "≈"
        yield f"{name} {sign} {power_of_ten(answer.log10_z)}   (log10: {answer.log10_z:.6f})"
    if answer.task is Task.PR and answer.guarantee != "exact" and answer.log10_lower is not None:
        upper = math.inf if answer.log10_upper is None else answer.log10_upper
        yield f"log10 between {answer.log10_lower:.6f} and {upper:.6f}"
    yield guarantee_line(answer, style)
    if answer.details:
        figures = (
            ("" if value else "not ") + key if isinstance(value, bool) else f"{key.replace('_', ' ')} {value:.6g}"
            for key, value in answer.details.items()
        )
        yield styled(", ".join(figures), style, dim=True)


def _conditions(answer: Inference) -> Iterator[str]:
    yield from condition_lines(answer)
    yield from (f"constraint: {harmless(text)}" for text in answer.constraints or ())
    if answer.query_file:
        yield f"query from {harmless(answer.query_file)}"


def _shares(answer: Inference) -> Iterator[tuple[str, str, list[float]]]:
    """Yield each variable and state, and last any formula, with its probability and then any bounds."""
    for name, states in (answer.marginals or {}).items():
        for state, share in states.items():
            yield name, state, [share, *(answer.marginal_bounds[name][state] if answer.marginal_bounds else ())]
    if answer.formula and answer.probability is not None:
        yield answer.formula, "true", [answer.probability, *(answer.probability_bounds or ())]


def _marginal_rows(answer: Inference, width: int) -> Iterator[list[str]]:
    fixed, previous = dict.fromkeys(answer.evidence, "observed") | dict.fromkeys(answer.do or (), "set"), None
    for name, state, shares in _shares(answer):
        if name not in fixed:
            yield ["" if name == previous else name, state, *map(probability, shares), bar_of(shares[0])]
        elif shares[0]:
            yield [name, state, fixed[name], *[""] * (width - 2)]
        previous = name


def _ranked(answer: Inference) -> list[RankedAssignment]:
    assert answer.assignment is not None and answer.log10_value is not None
    return answer.explanations or [RankedAssignment(assignment=answer.assignment, log10_value=answer.log10_value)]


def _csv(answer: Inference) -> Iterator[Sequence[object]]:
    if answer.joint is not None:
        yield (*answer.joint[0]["assignment"], "probability")
        yield from ((*entry["assignment"].values(), entry["probability"]) for entry in answer.joint)
    elif answer.marginals is not None:
        yield ("variable", "state", "probability", *["lower", "upper"] * (answer.marginal_bounds is not None))
        yield from ((name, state, *shares) for name, state, shares in _shares(answer))
    elif answer.assignment is not None:
        yield "rank", "variable", "state", "log10_value"
        for rank, one in enumerate(_ranked(answer), start=1):
            yield from ((rank, name, state, one["log10_value"]) for name, state in one["assignment"].items())
    else:
        yield "log10_z", "z", "log10_lower", "log10_upper"
        yield answer.log10_z, answer.z, answer.log10_lower, answer.log10_upper


def result_file(answer: Inference) -> str:
    variables = answer.variables
    numbers: list[object] = [answer.log10_z]
    if answer.marginals is not None:
        numbers = [len(answer.marginals)]
        for states in answer.marginals.values():
            numbers += [len(states), *states.values()]
    elif answer.assignment is not None:
        numbers = [len(answer.assignment)]
        for name, state in answer.assignment.items():
            variable = variables.number(name)
            numbers += [variable] * (answer.task is Task.MMAP) + [variables[variable].state_index(state)]
    return f"{answer.task.upper()}\n{' '.join(map(str, numbers))}\n"


VIEWS = Views(_table, with_guarantee(_csv), {"uai": result_file}, _row)
