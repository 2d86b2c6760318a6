"""What a POMDP's solver answers."""

from collections.abc import Callable
from typing import NamedTuple

from gmtool.model.policies import Plans


class Outcome(NamedTuple):
    """Bounds on the start belief's value. The policy graph attains the lower one."""

    lower: float
    upper: float
    plans: Callable[[bool], Plans]  # built on demand, with vectors if asked, since most outcomes are soon replaced
    method: str
    exact: bool = False
