"""The answer of ``solve-mdp`` as a table and as CSV."""

import math
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from gmtool.api.mdp_answer import SolvedProcess, spelt
from gmtool.cli.messages import harmless
from gmtool.cli.output import Style, Views
from gmtool.cli.text import columns, guarantee_line, probability, settings, styled, title_line
from gmtool.decision.problem import Criterion
from gmtool.model.mdp import MDP, POMDP
from gmtool.model.policies import NOWHERE, Plans, Policy
from gmtool.stream.answer import Guarantee

_ROWS = 40
_DIGITS = 9
_QUANTITIES = {
    Criterion.DISCOUNTED: "discounted {}",
    Criterion.TOTAL: "total {}",
    Criterion.REACH: "probability of the goal",
    Criterion.AVERAGE: "average {} a step",
}


def _interval(lower: float, upper: float) -> str:
    """Round outwards, so that what is shown still holds."""
    sides = zip((lower, upper), (ROUND_FLOOR, ROUND_CEILING), strict=True)
    ends = (float(Context(_DIGITS, way).create_decimal(repr(float(end)))) for end, way in sides)
    return "[{:.9g}, {:.9g}]".format(*ends)


def _table(answer: SolvedProcess, style: Style) -> Iterator[str]:
    aim = "the policy's" if answer.policy_file else "the least" if answer.minimize else "the greatest"
    yield title_line(answer, f"{aim} {_QUANTITIES[answer.objective].format(answer.reward)}", style)
    terms = {key: getattr(answer, key) for key in ("discount", "horizon", "nature", "epsilon", "blocks")}
    terms["goal"] = " or ".join(answer.goal) if answer.goal else None
    if line := settings({key: value for key, value in terms.items() if value is not None}):
        yield line
    if answer.belief:
        likeliest = sorted(answer.belief.items(), key=lambda item: -item[1])
        yield f"belief: {settings({state: probability(share) for state, share in likeliest})}"
    yield ""
    policy = answer.numbered_policy
    yield from _states(answer, policy, style) if isinstance(policy, Policy) else _nodes(answer, policy, style)
    yield ""
    bounds = "" if answer.guarantee is Guarantee.EXACT else f", within {_interval(answer.lower, answer.upper)}"
    yield f"Value at the start: {answer.value:.7g}{bounds}"
    if answer.action is not None:
        yield f"First action: {harmless(answer.action)}"
    if answer.value_interval:
        yield f"Over all that nature may do: {_interval(*answer.value_interval)}"
    if answer.admissibility:
        yield f"Admissible actions are by {answer.admissibility}."
    if runs := answer.simulation:
        how = "confidence" if runs["guarantee"] is Guarantee.CONFIDENCE else "confidence, roughly"
        cut = f"; {runs['cut_short']:,} were cut short" if runs["cut_short"] else ""
        interval = f"[{runs['lower']:.5g}, {runs['upper']:.5g}] with {runs['confidence']:.0%} {how}"
        yield f"Mean of {runs['episodes']:,} episodes: {runs['mean']:.5g}, within {interval}{cut}"
    if not answer.converged:
        yield styled("Not converged: the run ended before it reached the tolerance.", style, colour="yellow")
    yield guarantee_line(answer, style)


def _states(answer: SolvedProcess, policy: Policy, style: Style) -> Iterator[str]:
    model = answer.process
    assert isinstance(model, MDP) and answer.state_bounds is not None
    rows, kept = [], answer.admissible_choices
    for state, action in enumerate(model.action_names(policy.stages[0][:_ROWS])):
        lower, upper = (bound[state] for bound in answer.state_bounds)
        is_close = math.isclose(lower, upper, rel_tol=1e-6, abs_tol=1e-6)
        rows.append(
            [model.states[state], action, f"{(lower + upper) / 2:.6g}" if is_close else _interval(lower, upper)]
        )
        if kept is not None:
            choices = np.arange(*model.choice_starts[state : state + 2])
            rows[-1].append(", ".join(model.action_names(choices[kept[choices]])))
    header = ["state", "action" if len(policy.stages) == 1 else "first action", "value"]
    yield from columns(header + ["admissible"] * (kept is not None), rows, style)
    if len(model.states) > _ROWS:
        yield f"and {len(model.states) - _ROWS:,} more states; --format csv lists them all"


def _nodes(answer: SolvedProcess, plans: Plans, style: Style) -> Iterator[str]:
    model = answer.process
    assert isinstance(model, POMDP)
    if plans.successors is None or len(plans.actions) > _ROWS:
        what = "alpha vectors" if plans.successors is None else "nodes in its graph; --save-policy writes it"
        yield f"The policy has {len(plans.actions):,} {what}."
        return
    rows = []
    for node, (action, row) in enumerate(zip(plans.actions, plans.successors, strict=True)):
        edges = {model.observations[seen]: other for seen, other in enumerate(row) if other != NOWHERE}
        rows.append([f"{node}{' (start)' * (node == plans.start)}", model.hidden.actions[action], settings(edges)])
    yield from columns(["node", "action", "next node"], rows, style)


def _csv(answer: SolvedProcess) -> Iterator[Sequence[object]]:
    how, how_header = (answer.guarantee, answer.converged, answer.method), ("guarantee", "converged", "method")
    model, policy = answer.process, answer.numbered_policy
    if isinstance(policy, Plans):
        yield ("action", "value", "lower", "upper", *how_header, "seconds")
        yield (answer.action, answer.value, answer.lower, answer.upper, *how, answer.seconds)
        return
    assert isinstance(model, MDP) and answer.state_bounds is not None
    bounds = [list(map(spelt, bound.tolist())) for bound in answer.state_bounds]
    extras = [[" ".join(actions) for actions in answer.admissible.values()]] if answer.admissible else []
    yield ("from_step", "state", "action", "lower", "upper", *["admissible"] * len(extras), *how_header)
    for step, stage in zip(policy.first_steps, policy.stages, strict=True):
        known = [[None] * len(stage) if step else column for column in (*bounds, *extras)]
        yield from ((step, *row, *how) for row in zip(model.states.all, model.action_names(stage), *known, strict=True))


VIEWS = Views(_table, _csv)
