"""MDPs beside QuantEcon, mdpsolver and stormpy, and POMDPs beside SARSOP's recorded gaps."""

import importlib.util
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from corpus import tsv
from scipy import sparse
from timing import ask_with_peak, fastest, table

import gmtool
from gmtool.model.credal_sets import CredalSets
from gmtool.model.mdp import MDP, Names, Reward

DISCOUNT, TOLERANCE = 0.99, 1e-6
POMDPS = ("hallway.pomdp", "hallway2.pomdp", "tag.pomdp.gz", "rocksample_5_4.pomdp.gz")


class Case(NamedTuple):
    moves: sparse.csr_array  # a row for each state and action
    rewards: np.ndarray  # [state, action]


def run(corpus: Path, scratch: Path, side: int = 300, states: int = 100_000, large_side: int = 1000) -> None:
    cases = {f"grid{side}": grid(side), f"random, {states:,} states": scattered(states)}
    header = ["Model", "gmtool, s", "QuantEcon, s", "stormpy, s", "mdpsolver, s", "Ratio to the fastest"]
    table("Discounted MDPs to 1e-6, in process", header, (_precise(*pair, scratch) for pair in cases.items()))
    header = ["Model", "gmtool, s", "stormpy, s", "Ratio", "stormpy's error"]
    table("Interval MDPs, max-min, in process", header, (_imprecise(*pair, scratch) for pair in cases.items()))
    header = ["States", "File, MiB", "Reading, s", "stormpy, s", "Whole process, s", "Peak, MiB", "Converged"]
    table("A large DRN file", header, [_large(large_side, scratch)])
    table("POMDPs", ["Model", "Gap at 1 s", "Gap at 5 s", "SARSOP's at 10 s, as recorded"], _pomdps(corpus))


def _case(successors: np.ndarray, weights: np.ndarray, rewards: np.ndarray) -> Case:
    rows = np.repeat(np.arange(rewards.size), successors.shape[-1])
    return Case(sparse.csr_array((weights.ravel(), (rows, successors.ravel())), (rewards.size, len(rewards))), rewards)


def grid(side: int) -> Case:
    """Moves go as meant with probability 0.8, and else to one side. Each step costs 1 until the last cell."""
    row, column = np.divmod(np.arange(side * side), side)
    steps = [(-1, 0), (0, 1), (1, 0), (0, -1)]
    ahead = np.stack([(row + r).clip(0, side - 1) * side + (column + c).clip(0, side - 1) for r, c in steps], axis=1)
    successors, rewards = np.stack([np.roll(ahead, turn, axis=1) for turn in (0, 1, -1)], axis=2), -np.ones(ahead.shape)
    successors[-1], rewards[-1] = side * side - 1, 0
    return _case(successors, np.broadcast_to([0.8, 0.1, 0.1], successors.shape), rewards)


def scattered(states: int) -> Case:
    random = np.random.default_rng(0)
    successors, weights = random.integers(0, states, (states, 5, 5)), random.random((states, 5, 5))
    return _case(successors, weights / weights.sum(axis=2, keepdims=True), random.random((states, 5)))


def model_of(case: Case, width: float) -> MDP:
    (states, actions), moves, rewards = case.rewards.shape, case.moves, case.rewards.ravel()
    bounds = (1 - width) * moves.data, np.minimum(1, (1 + width) * moves.data)
    sets = CredalSets.from_intervals(moves.indptr, moves.indices, *bounds)
    choices = np.arange(states + 1) * actions, np.tile(np.arange(actions, dtype=np.int32), states)
    start, reward = np.eye(1, states)[0], {"r": Reward(rewards, rewards)}
    return MDP(Names("state", states), Names("action", actions), *choices, sets, start, reward, discount=DISCOUNT)


def _drn(case: Case, width: float, scratch: Path, kept: float = DISCOUNT) -> Path:
    """Write the case for Storm, with the discount as a chance of stopping and the rewards made positive."""
    (states, actions), path = case.rewards.shape, scratch / "model.drn"
    starts, rewards = case.moves.indptr.tolist(), abs(case.rewards).ravel().tolist()
    form = (lambda p: f"[{kept * (1 - width) * p!r}, {kept * min(1, (1 + width) * p)!r}]") if width else None
    stop = "" if kept == 1 else f"{states} : " + (f"[{1 - kept!r}, {1 - kept!r}]\n" if width else f"{1 - kept!r}\n")
    with path.open("w") as file:
        file.write(f"@type: MDP\n@value_type: double{'-interval' * bool(width)}\n@parameters\n\n@reward_models\nr\n")
        file.write(f"@nr_states\n{states + 1}\n@nr_choices\n{len(rewards) + 1}\n@model\n")
        entries = zip(case.moves.indices.tolist(), case.moves.data.tolist(), strict=True)
        for row, reward in enumerate(rewards):
            if not row % actions:
                file.write(f"state {row // actions} [0]{' init' * (not row)}\n")
            own = (next(entries) for _ in range(starts[row], starts[row + 1]))
            lines = "".join(f"{target} : {form(p) if form else kept * p}\n" for target, p in own)
            file.write(f"action {row % actions} [{reward}]\n{lines}{stop}")
        file.write(f"state {states} [0] stop\naction 0 [0]\n{states} : {'[1, 1]' if width else 1}\n")
    return path


def _once(task: Callable[[], object]) -> tuple[float, object]:
    started = time.perf_counter()
    result = task()
    return time.perf_counter() - started, result


def _storm(case: Case, width: float, scratch: Path) -> tuple[float, float]:
    import stormpy

    path, are_costs = str(_drn(case, width, scratch)), case.rewards.max() <= 0
    question = stormpy.parse_property(f'R{"min" if are_costs else "max"}=? [F "stop"]')
    options = {"environment": stormpy.Environment() if width else stormpy.environments.sound()}
    if width:
        options["uncertainty_resolution_mode"] = stormpy.UncertaintyResolutionMode.ROBUST
    read = stormpy.build_model_from_drn[stormpy.Interval] if width else stormpy.build_model_from_drn
    seconds, result = _once(partial(stormpy.model_checking, read(path), question, **options))
    return seconds, float(result.get_value(0)) * (-1 if are_costs else 1)


def _quantecon(case: Case) -> tuple[float, float]:
    from quantecon.markov import DiscreteDP

    pairs = np.divmod(np.arange(case.rewards.size), case.rewards.shape[1])
    problem = DiscreteDP(case.rewards.ravel(), sparse.csr_matrix(case.moves), DISCOUNT, *pairs)
    solve = partial(problem.solve, "modified_policy_iteration", epsilon=TOLERANCE, max_iter=10_000)
    return fastest(solve, repeats=4)[0], solve().v[0]


def _mdpsolver(case: Case) -> tuple[float, float]:
    import mdpsolver

    def nested(items: np.ndarray) -> list[list[list[float]]]:
        rows, actions = [row.tolist() for row in np.split(items, case.moves.indptr[1:-1])], case.rewards.shape[1]
        return [rows[first : first + actions] for first in range(0, len(rows), actions)]

    problem, matrix = mdpsolver.model(), {"tranMatProbs": case.moves.data, "tranMatColumns": case.moves.indices}
    problem.mdp(discount=DISCOUNT, rewards=case.rewards.tolist(), **{key: nested(own) for key, own in matrix.items()})
    return _once(partial(problem.solve, algorithm="vi", tolerance=TOLERANCE, parallel=False))[0], problem.getValue(0)


def _ours(case: Case, width: float) -> tuple[float, float]:
    solve = partial(gmtool.solve_mdp, model_of(case, width), tolerance=TOLERANCE, threads=1)
    answer = solve()
    assert answer.converged
    return fastest(solve, repeats=3)[0], answer.value


def _precise(name: str, case: Case, scratch: Path) -> list[object]:
    peers = {"quantecon": _quantecon, "stormpy": lambda case: _storm(case, 0, scratch), "mdpsolver": _mdpsolver}
    (ours, value), times = _ours(case, 0), []
    for module, peer in peers.items():
        seconds, theirs = peer(case) if importlib.util.find_spec(module) else (np.inf, value)
        np.testing.assert_allclose(theirs, value, atol=1e-4, rtol=0)
        times.append(seconds)
    return [name, ours, *times, min(times) / ours]


def _imprecise(name: str, case: Case, scratch: Path) -> list[object]:
    (ours, value), (seconds, theirs) = _ours(case, 0.2), _storm(case, 0.2, scratch)
    return [name, ours, seconds, seconds / ours, abs(theirs - value)]


def _large(side: int, scratch: Path) -> list[object]:
    import stormpy

    path = _drn(grid(side), 0, scratch, kept=1)
    ours, theirs = fastest(partial(gmtool.read, path), partial(stormpy.build_model_from_drn, str(path)), repeats=1)
    seconds, (answer, peak) = _once(partial(ask_with_peak, "solve-mdp", path, f"--discount={DISCOUNT}", "--minimize"))
    return [side * side, path.stat().st_size / 2**20, ours, theirs, seconds, peak, answer["converged"]]


def _pomdps(corpus: Path) -> Iterator[list[object]]:
    recorded = {row["model"]: row for row in tsv(corpus / "decisions/peers.tsv") if row["peer"] == "SARSOP"}
    for name in POMDPS:
        answers = (gmtool.solve_mdp(corpus / "decisions/pomdp" / name, time_limit=limit) for limit in (1, 5))
        theirs = recorded[f"pomdp/{name}"]
        gaps = [answer.upper - answer.lower for answer in answers]
        yield [name.split(".")[0], *gaps, float(theirs["upper"]) - float(theirs["lower"])]
