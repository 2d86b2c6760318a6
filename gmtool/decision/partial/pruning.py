"""The exact value of every belief over a finite horizon, as the upper envelope of a set of vectors.

Each step sums, over the observations, one projected vector of the step after, and prunes after every sum. The sets may
grow exponentially. Cassandra, Littman and Zhang (1997), "Incremental pruning".
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, starts_of
from gmtool.decision.partial.dynamics import Dynamics
from gmtool.decision.partial.outcome import Outcome
from gmtool.errors import NoAnswer
from gmtool.model.mdp import MOST_ENTRIES
from gmtool.model.policies import NOWHERE, Plans
from gmtool.stream.job import Job

_MARGIN = 1e-11  # a vector that leads by less than this share of the values' range leads only by rounding
_NEGLIGIBLE = 1e-8


class TooLarge(NoAnswer):
    def __init__(self) -> None:
        super().__init__("the exact solution has too many vectors; use --method point-based")


class _Stage(NamedTuple):
    vectors: Floats
    links: Ints  # for each vector its action, and then the vector of the next step for each observation so far


def incremental_pruning(
    dynamics: Dynamics, start: Floats, horizon: int, job: Job, most_work: float = math.inf
) -> Iterator[Outcome]:
    """Yield the solution once. ``most_work`` bounds the numbers held by all the vectors that are ever compared."""
    job.begin("pruning", horizon)
    pruner, stages, vectors = _Pruner(job, most_work), list[_Stage](), np.zeros((1, dynamics.states))
    for _ in range(horizon):
        parts = [_for_action(dynamics, action, vectors, pruner) for action in range(dynamics.actions)]
        stages.append(pruner.pruned(_Stage(*map(np.concatenate, zip(*parts, strict=True)))))
        vectors = stages[-1].vectors
        job.advance(1)
    stages.reverse()
    offsets = starts_of([len(stage.links) for stage in stages])
    successors = np.concatenate([stage.links[:, 1:] + after for stage, after in zip(stages, offsets[1:], strict=True)])
    successors[offsets[-2] :] = NOWHERE
    actions, values = np.concatenate([stage.links[:, 0] for stage in stages]), vectors @ start
    plans = Plans(actions, successors, vectors, int(values.argmax()))
    value, exact = float(values.max()), pruner.loss <= _NEGLIGIBLE * max(1.0, abs(vectors).max())
    yield Outcome(value, value + pruner.loss, lambda _: plans, "exact", bool(exact))


def _for_action(dynamics: Dynamics, action: int, vectors: Floats, pruner: "_Pruner") -> _Stage:
    sums = _Stage(dynamics.rewards[None, :, action], np.array([[action]]))
    for observation in range(dynamics.observations):
        pruner.spend(len(vectors) * len(dynamics.transitions.columns) / dynamics.actions)
        terms = pruner.pruned(
            _Stage(dynamics.projected(action, observation, vectors), np.arange(len(vectors))[:, None])
        )
        pruner.spend(len(sums.vectors) * terms.vectors.size)
        left, right = np.divmod(np.arange(len(sums.vectors) * len(terms.vectors)), len(terms.vectors))
        crossed = _Stage(sums.vectors[left] + terms.vectors[right], np.hstack([sums.links[left], terms.links[right]]))
        sums = crossed if min(len(sums.vectors), len(terms.vectors)) == 1 else pruner.pruned(crossed)
    return sums


class _Pruner:
    def __init__(self, job: Job, most_work: float) -> None:
        self.job, self.work_left = job, most_work
        self.loss = 0.0  # the most that the dropped vectors could have added to any value

    def spend(self, numbers: float) -> None:
        self.job.advance()
        self.work_left -= numbers
        if self.work_left < 0 or numbers > MOST_ENTRIES:
            raise TooLarge

    def pruned(self, stage: _Stage) -> _Stage:
        """Keep the vectors that are best somewhere, by Lark's filter: seek a belief where each beats those kept."""
        spread = np.ptp(stage.vectors, axis=0)
        telling = spread > 1e-15 * abs(stage.vectors).max()
        if not telling.any():
            return _Stage(stage.vectors[:1], stage.links[:1])
        vectors = (stage.vectors - stage.vectors.min(axis=0))[:, telling] / spread.max()
        waiting, kept, program = np.lexsort(vectors.T)[::-1], list[int](), None
        corners, lead = list(range(vectors.shape[1])), 0.0
        while len(waiting):
            if corners:
                scores = vectors[:, corners.pop()]
                if kept and scores[waiting].max() <= scores[kept].max():
                    continue
            else:
                self.spend(500 + len(kept) * vectors.shape[1] / 10)
                program = program or _WitnessProgram(vectors.shape[1])
                belief, mixture = program.solved(vectors[waiting[0]], vectors[kept])
                scores = vectors @ belief
                if scores[waiting[0]] <= scores[kept].max() + _MARGIN:
                    lead = max(lead, float((vectors[waiting[0]] - mixture @ vectors[kept]).max()))
                    waiting = waiting[1:]
                    continue
            kept.append(int(waiting[scores[waiting].argmax()]))
            waiting = waiting[(vectors[waiting] > vectors[kept[-1]] + _MARGIN).any(axis=1)]
        self.loss += (lead + _MARGIN) * float(spread.max())
        return _Stage(stage.vectors[kept], stage.links[kept])


class _WitnessProgram:
    """Maximise b·α − v over beliefs b, where v ≥ b·β for each kept β. Only α changes, so HiGHS starts warm."""

    def __init__(self, states: int) -> None:
        import highspy

        self.highs = highspy.Highs()  # type: ignore[no-untyped-call]
        self.rivals, self.columns = 0, np.arange(states + 1, dtype=np.int32)
        self._optimal = highspy.HighsModelStatus.kOptimal
        self.highs.setOptionValue("output_flag", False)
        self.highs.setOptionValue("presolve", "off")
        self.highs.setOptionValue("small_matrix_value", 1e-12)
        for side in ("primal", "dual"):
            self.highs.setOptionValue(f"{side}_feasibility_tolerance", 1e-10)
        self.highs.addVars(states + 1, np.append(np.zeros(states), -np.inf), np.full(states + 1, np.inf))
        self.highs.addRow(1, 1, states, self.columns[:-1], np.ones(states))

    def solved(self, vector: Floats, rivals: Floats) -> tuple[Floats, Floats]:
        """Return the belief, and the dual's mixture of the rivals, which bounds the lead whatever HiGHS rounded."""
        highs, columns = self.highs, self.columns
        for rival in rivals[self.rivals :]:
            highs.addRow(-np.inf, 0, len(columns), columns, np.append(rival, -1))
        self.rivals = len(rivals)
        highs.changeColsCost(len(columns), columns, np.append(-vector, 1))
        for _ in range(2):
            highs.run()
            solution = highs.getSolution()
            belief, mixture = np.clip(solution.col_value[:-1], 0, None), np.abs(solution.row_dual[1:])
            if highs.getModelStatus() == self._optimal:
                break
            highs.clearSolver()  # a cold start may succeed where a warm one lost its way
        if not (belief.sum() > 0 and mixture.sum() > 0):
            return np.ones(len(vector)) / len(vector), np.ones(len(rivals)) / len(rivals)
        return belief / belief.sum(), mixture / mixture.sum()
