"""``gmtool.solve_mdp``."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from gmtool import formats
from gmtool.api.loading import label_of, loaded
from gmtool.api.mdp_answer import SolvedProcess
from gmtool.api.mdp_runs import Fields, Request, fully_observed, partly_observed
from gmtool.api.names import each_of
from gmtool.api.objectives import check_options, objective_of
from gmtool.decision.methods import check_method
from gmtool.decision.problem import Criterion, Effort
from gmtool.decision.simulation import MOST_EPISODES
from gmtool.errors import UsageError, blaming, require_share
from gmtool.formats import PathLike
from gmtool.model.base import Model
from gmtool.model.mdp import MDP, POMDP
from gmtool.stream.budget import Budget, Limits
from gmtool.stream.driver import drive
from gmtool.stream.job import Job

_TOLERANCE = {MDP: 1e-6, POMDP: 1e-3}
_SECONDS = {MDP: 60, POMDP: 20}  # of solving, if no time limit is given
_SECONDS_TO_NAME_A_STATE = 1e-6


def solve_mdp(
    model: Model | PathLike,
    objective: str | None = None,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    goal: str | Sequence[str] | None = None,
    reward: str | None = None,
    minimize: bool | None = None,
    start: str | None = None,
    nature: str = "worst",
    epsilon: float | None = None,
    interval: bool = False,
    admissible: bool = False,
    partition: PathLike | None = None,
    history: Sequence[str | tuple[str, str]] | None = None,
    policy: PathLike | None = None,
    simulate: int | None = None,
    tolerance: float | None = None,
    method: str = "auto",
    encoding: str = "utf-8",
    **budget: Unpack[Limits],
) -> SolvedProcess:
    """Find a best policy for an MDP, an imprecise MDP or a POMDP, with certain bounds on its value.

    ``objective`` is ``discounted``, ``total``, ``reach`` or ``average``; what the model states is the default. With
    ``policy``, the policy in that file is evaluated instead. docs/mdp.md describes the other options.
    """
    spending, goals = Budget(**budget), each_of(goal)
    check_options(objective, discount, horizon, nature)
    check_method(method)
    _check_amounts(tolerance, epsilon, simulate)
    if policy is not None and (admissible or partition is not None):
        raise UsageError("--policy goes with neither --admissible nor --partition")

    def solve(job: Job) -> Iterator[Fields]:
        found: MDP | POMDP = loaded(model, encoding, MDP, POMDP)  # type: ignore[assignment]
        hidden = found.hidden if isinstance(found, POMDP) else found
        if isinstance(found, POMDP):
            options = {"goal": goals, "epsilon": epsilon, "interval": interval, "admissible": admissible}
            _refuse_for(found, options | {"partition": partition, "objective average": objective == Criterion.AVERAGE})
        else:
            _refuse_for(found, {"history": history})
            if epsilon:
                found = replace(found, transitions=found.transitions.contaminated(epsilon))
        aim = objective_of(hidden, objective, discount, horizon, goals, reward, minimize, nature)
        effort = Effort(method, tolerance or _TOLERANCE[type(found)])
        saved = None if policy is None else formats.read_policy(policy, found)
        belief = hidden.start if start is None else _uniform_over(hidden, start)
        request = Request(aim, effort, belief, saved, simulate, interval, admissible, partition, history)
        asked = {
            "objective": aim.criterion,
            "minimize": aim.minimize,
            "discount": aim.discount if aim.criterion is Criterion.DISCOUNTED else None,
            "horizon": horizon,
            "goal": goals or None,
            "reward": aim.reward,
            "epsilon": epsilon or None,
            "policy_file": label_of(policy),
            "process": found,
            "start": belief,
        }
        runs = partly_observed(found, request, job) if isinstance(found, POMDP) else fully_observed(found, request, job)
        for number, fields in enumerate(runs):
            if not number:  # the default limit never leaves a run with no answer
                deadline = spending.time_limit or spending.elapsed() + _SECONDS[type(found)]
                job.time_limit = deadline - _SECONDS_TO_NAME_A_STATE * len(hidden.states)
            yield asked | fields

    with blaming(label_of(model)):
        return drive(
            solve, spending, lambda fields: SolvedProcess(model=label_of(model), seconds=spending.elapsed(), **fields)
        )


def _check_amounts(tolerance: float | None, epsilon: float | None, episodes: int | None) -> None:
    if tolerance is not None and not 0 < tolerance < math.inf:
        raise UsageError(f"--tolerance must be above zero, not {tolerance:g}")
    require_share(epsilon, "--epsilon")
    if episodes is not None and not 2 <= episodes <= MOST_EPISODES:
        raise UsageError(f"--simulate takes between 2 and {MOST_EPISODES:,} episodes")


def _refuse_for(model: Model, options: dict[str, Any]) -> None:
    if given := [name for name, value in options.items() if value]:
        raise UsageError(f"--{given[0]} does not apply to {model.described}")


def _uniform_over(model: MDP, name: str) -> Any:
    members = np.isin(np.arange(len(model.states)), model.states_of(str(name)))
    if not members.any():
        raise UsageError("--start names a label that no state has")
    return members / members.sum()
