"""From the options of ``solve_mdp``, and what the file states, to an objective."""

from collections.abc import Sequence

import numpy as np

from gmtool.decision.problem import Criterion, Objective
from gmtool.errors import InputError, UsageError, listed, quoted, require_one_of, require_share, suggestion
from gmtool.model.mdp import MDP

MOST_STEPS = 10**9


def check_options(criterion: str | None, discount: float | None, horizon: int | None, nature: str) -> None:
    if criterion is not None:
        require_one_of(tuple(Criterion), criterion, "objective")
    if nature not in ("worst", "best"):
        raise UsageError(f"nature is worst or best, not {quoted(nature)}")
    require_share(discount, "--discount")
    if horizon is not None and not 1 <= horizon <= MOST_STEPS:
        raise UsageError(f"--horizon must lie between 1 and {MOST_STEPS:,}")
    if discount not in (None, 1) and criterion not in (None, Criterion.DISCOUNTED):
        raise UsageError(f"the objective {criterion} takes no --discount")


def objective_of(
    model: MDP,
    criterion: str | None,
    discount: float | None,
    horizon: int | None,
    goals: Sequence[str],
    reward: str | None,
    minimize: bool | None,
    nature: str,
) -> Objective:
    discount = model.discount if discount is None else discount
    if criterion is None and goals and discount is None and reward is None:
        criterion = Criterion.REACH
    chosen = Criterion(criterion or Criterion.DISCOUNTED)
    if chosen is Criterion.DISCOUNTED and discount in (None, 1):
        if horizon is None and (not goals or (criterion and discount is None)):
            cause = "the model states no discount" if discount is None else "with discount 1 the sum may never end"
            raise InputError(f"{cause}; give a --discount below 1, a --horizon, a --goal, or --objective average")
        chosen = Criterion.TOTAL
    if not goals and (chosen is Criterion.REACH or (chosen is Criterion.TOTAL and horizon is None)):
        known = f"; the labels are {listed(model.labels)}" if model.labels else ""
        raise UsageError(f"the objective {chosen} needs --goal, with a label or a state{known}")
    if chosen is Criterion.AVERAGE and (goals or horizon is not None):
        raise UsageError("the objective average takes no --goal and no --horizon")
    if chosen is Criterion.REACH and reward is not None:
        raise UsageError("the objective reach takes no --reward")
    return Objective(
        chosen,
        discount if chosen is Criterion.DISCOUNTED and discount is not None else 1.0,
        horizon,
        np.concatenate([model.states_of(goal) for goal in goals]) if goals else None,
        None if chosen is Criterion.REACH else _reward(model, reward),
        (model.minimize and chosen is not Criterion.REACH) if minimize is None else minimize,
        nature == "best",
    )


def _reward(model: MDP, name: str | None) -> str:
    if not model.rewards:
        raise InputError("the model has no rewards, so only --objective reach applies")
    if name is None and len(model.rewards) > 1:
        raise UsageError(f"the model has several rewards; give --reward, with one of {listed(model.rewards)}")
    if name is not None and name not in model.rewards:
        raise InputError(f"there is no reward {quoted(name)}{suggestion(name, model.rewards)}")
    return name or next(iter(model.rewards))
