"""L-BFGS as a stream of answers."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gmtool.arrays import Floats

_FIRST_ROUND = 25  # iterations


class Point(NamedTuple):
    place: Floats
    iterations: int
    is_converged: bool


def descended(
    cost: Callable[[Floats], Any], start: Floats, iterations: int, gradient: bool | str, tolerance: float
) -> Iterator[Point]:
    """Yield the start, and a better point after each of some rounds that grow longer. ``gradient`` is True if ``cost``
    returns it as well, and else names SciPy's differences. The cost should be of the order of one, and the search ends
    when an iteration gains less than ``tolerance``.
    """
    from scipy.optimize import minimize

    yield (point := Point(start, 0, False))
    while point.iterations < iterations and not point.is_converged:
        most = min(max(3 * point.iterations, _FIRST_ROUND), iterations - point.iterations)
        settings = {"maxiter": most, "maxfun": 1 << 30, "ftol": tolerance, "gtol": 1e-7, "maxcor": 20}
        found = minimize(cost, point.place, jac=gradient, method="L-BFGS-B", options=settings)
        yield (point := Point(found.x, point.iterations + found.nit, found.nit < most))
