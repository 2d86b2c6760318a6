"""The stages of a run of ``solve_mdp``. Each yields the fields of an ever better ``SolvedProcess``."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gmtool import formats
from gmtool.arrays import Floats
from gmtool.decision import simulation
from gmtool.decision.aggregation import aggregated, covering
from gmtool.decision.methods import check_method
from gmtool.decision.partial import graphs, solve as partial
from gmtool.decision.partial.dynamics import Dynamics
from gmtool.decision.problem import Criterion, Effort, Objective, Solution
from gmtool.decision.simulation import Simulation
from gmtool.decision.solve import admissible, game_of, goal_of, solve, values_ahead
from gmtool.errors import ImpossibleEvidence, InputError, UsageError, quoted
from gmtool.formats import PathLike
from gmtool.model.mdp import MDP, POMDP
from gmtool.model.policies import Plans, Policy
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

Fields = dict[str, Any]
_EPISODES = 1000  # for alpha vectors, which only simulation can evaluate


class Request(NamedTuple):
    objective: Objective
    effort: Effort
    start: Floats
    policy: Policy | Plans | None
    episodes: int | None
    interval: bool
    admissible: bool
    partition: PathLike | None
    history: Sequence[str | tuple[str, str]] | None


def fully_observed(model: MDP, request: Request, job: Job) -> Iterator[Fields]:
    objective, policy = request.objective, request.policy
    assert not isinstance(policy, Plans)
    if policy is not None and len(policy.stages) > 1 and objective.horizon is None:
        raise UsageError("this policy changes with the step, so it needs --horizon")
    if request.admissible and (objective.criterion is Criterion.AVERAGE or request.partition is not None):
        raise UsageError("--admissible goes with neither the objective average nor --partition")
    if request.partition is None:
        stream = _solutions(model, request, job)
    else:
        stream = _by_blocks(model, request, request.partition, job)
    for solution, extras in stream:
        yield (fields := _state_fields(solution, request) | extras)
    if request.episodes:
        game, goal = game_of(model, objective), goal_of(model, objective)
        ahead = values_ahead(model, objective, solution, request.effort, job)
        batch = simulation.of_mdp(game, request.start, goal, solution, ahead, objective, job)
        for summary in simulation.simulate(batch, request.episodes, game.reward_range, objective, job):
            yield fields | {"simulation": _summary_fields(summary)}


def _solutions(model: MDP, request: Request, job: Job) -> Iterator[tuple[Solution, Fields]]:
    objective, policy = request.objective, request.policy
    assert not isinstance(policy, Plans)
    check_method(request.effort.method, "mdp" if model.transitions.is_precise else "imprecise-mdp")
    extras: Fields = {} if model.is_precise else {"nature": "best" if objective.nature_helps else "worst"}
    wants_both = request.interval or request.admissible
    for solution in solve(model, objective, request.effort, job, policy):
        yield solution, extras | ({"converged": False} if wants_both else {})
    if not wants_both:
        return
    opposite = replace(objective, nature_helps=not objective.nature_helps)
    for other in [solution] if model.is_precise else solve(model, opposite, request.effort, job, policy):
        lower, upper = np.minimum(solution.lower, other.lower), np.maximum(solution.upper, other.upper)
        extras = extras | {"value_interval": (_at(request.start, lower), _at(request.start, upper))}
        extras["converged"] = all(_is_within(one, request.effort.tolerance) for one in (solution, other))
        if request.admissible:
            worst, best = (other, solution) if objective.nature_helps else (solution, other)
            extras["admissible_choices"] = admissible(model, objective, worst, best)
            extras["admissibility"] = "interval dominance"
        yield solution, extras


def _by_blocks(model: MDP, request: Request, partition: PathLike, job: Job) -> Iterator[tuple[Solution, Fields]]:
    """Bound the model's own values by those of its blocks, with nature at its worst and then at its best."""
    names, blocks = formats.read_partition(partition, model)
    small, objective = aggregated(model, names, blocks), request.objective
    check_method(request.effort.method, "mdp" if small.transitions.is_precise else "imprecise-mdp")
    if objective.goal is not None:
        if (goal := covering(blocks, objective.goal)) is None:
            raise InputError("a block holds both goal states and others", file=formats.label_of(partition))
        objective = replace(objective, goal=goal)
    *_, hoped = solve(small, replace(objective, nature_helps=True), request.effort, job)
    for assured in solve(small, replace(objective, nature_helps=False), request.effort, job):
        low, high = (hoped, assured) if objective.minimize else (assured, hoped)
        stages = tuple(model.choices_of(small.choice_actions[stage][blocks]) for stage in assured.policy.stages)
        solution = Solution(
            low.lower[blocks], high.upper[blocks], replace(assured.policy, stages=stages), assured.method
        )
        converged = all(_is_within(one, request.effort.tolerance) for one in (hoped, assured))
        yield solution, {"blocks": len(names), "converged": converged}


def _at(start: Floats, values: Floats) -> float:
    return float(start[start > 0] @ values[start > 0]) + 0.0


def _is_within(solution: Solution, tolerance: float) -> bool:
    return bool((solution.upper <= solution.lower + tolerance).all())


def _state_fields(solution: Solution, request: Request) -> Fields:
    lower, upper = _at(request.start, solution.lower), _at(request.start, solution.upper)
    attained, is_close = upper if request.objective.minimize else lower, upper <= lower + request.effort.tolerance
    return {
        "method": solution.method,
        "guarantee": Guarantee.EXACT if solution.exact else Guarantee.BOUNDS,
        "value": (lower + upper) / 2 if is_close else attained,
        "lower": lower,
        "upper": upper,
        "converged": is_close and _is_within(solution, request.effort.tolerance),
        "state_bounds": (solution.lower, solution.upper),
        "make_policy": lambda _: solution.policy,
    }


def _summary_fields(summary: Simulation) -> Fields:
    fields = {key: value for key, value in summary._asdict().items() if key != "is_rigorous"}
    guarantee = Guarantee.CONFIDENCE if summary.is_rigorous else Guarantee.ESTIMATE
    return fields | {"guarantee": guarantee, "confidence": simulation.CONFIDENCE}


def partly_observed(model: POMDP, request: Request, job: Job) -> Iterator[Fields]:
    check_method(request.effort.method, model.kind)
    objective, plans, tolerance = request.objective, request.policy, request.effort.tolerance
    assert not isinstance(plans, Policy)
    dynamics, steps, belief = Dynamics.of(model, objective), _steps(model, request.history or ()), request.start
    for number, (action, observation) in enumerate(steps, start=1):
        if not (belief := dynamics.successors(belief, action)[observation]).any():
            raise ImpossibleEvidence(f"step {number} of the history has probability zero")
        belief = belief / belief.sum()
    if objective.horizon is not None:
        if objective.horizon <= len(steps):
            raise UsageError("the history uses up the whole horizon")
        objective = replace(objective, horizon=objective.horizon - len(steps))
    fields: Fields = {"start": belief}
    if steps:
        fields["belief"] = {model.hidden.states[state]: float(belief[state]) for state in np.flatnonzero(belief)}
    if plans is not None:
        plans = _resumed(plans, belief, steps)

    is_sampled = plans is not None and (plans.successors is None or not graphs.can_evaluate(dynamics, plans))
    if not is_sampled:
        if plans is None:
            outcomes = partial.solve(dynamics, belief, objective.horizon, request.effort, job)
        else:
            outcomes = graphs.evaluated(dynamics, belief, objective.horizon, plans, tolerance, job)
        for outcome in outcomes:
            lower, upper = (0 - outcome.upper, 0 - outcome.lower) if objective.minimize else outcome[:2]
            fields = fields | {"lower": lower, "upper": upper, "value": upper if objective.minimize else lower}
            fields["guarantee"] = Guarantee.EXACT if outcome.exact else Guarantee.BOUNDS
            fields |= {"method": outcome.method, "converged": upper - lower <= tolerance, "make_policy": outcome.plans}
            yield fields
            if request.episodes and job.seconds_left() < job.time_limit / 4:  # leave the episodes some time
                break
    if request.episodes or is_sampled:
        followed = plans if is_sampled and plans is not None else outcome.plans(False)
        yield from _simulated(dynamics, followed, objective, request.episodes or _EPISODES, fields, job)


def _simulated(
    dynamics: Dynamics, plans: Plans, objective: Objective, episodes: int, fields: Fields, job: Job
) -> Iterator[Fields]:
    """Add a simulation to the bounds, or let it stand in for them if there are none."""
    batch = simulation.of_pomdp(dynamics, fields["start"], plans, objective, job)
    rewards = -dynamics.rewards if objective.minimize else dynamics.rewards
    for summary in simulation.simulate(batch, episodes, (float(rewards.min()), float(rewards.max())), objective, job):
        sampled = _summary_fields(summary)
        alone = {key: sampled[key] for key in ("lower", "upper", "guarantee", "confidence") if "lower" not in fields}
        alone |= {"method": "simulation", "value": summary.mean, "converged": summary.episodes == episodes}
        yield alone | {"make_policy": lambda _: plans} | fields | {"simulation": sampled}


def _steps(model: POMDP, history: Sequence[str | tuple[str, str]]) -> list[tuple[int, int]]:
    pairs: list[Sequence[str]] = []
    for item in [history] if isinstance(history, str) else history:
        pairs += [re.split("[:=]", step) for step in item.split(",")] if isinstance(item, str) else [item]
    if wrong := [pair for pair in pairs if len(pair) != 2]:
        raise UsageError(f"a step of the history is ACTION:OBSERVATION, not {quoted(':'.join(wrong[0]))}")
    actions, observations = model.hidden.actions, model.observations
    return [(actions.number(str(did).strip()), observations.number(str(saw).strip())) for did, saw in pairs]


def _resumed(plans: Plans, belief: Floats, steps: list[tuple[int, int]]) -> Plans:
    """Return the policy as it stands after the history. A graph that the history left takes up its best node."""
    if plans.successors is None:
        assert plans.vectors is not None
        return replace(plans, start=int((plans.vectors @ belief).argmax()))
    node = plans.start
    for action, observation in steps:
        is_followed = node is not None and plans.actions[node] == action
        node = int(plans.after(np.array([node]), np.array([observation]))[0]) if is_followed else None
    return replace(plans, start=node)
