"""Answering each case of an evidence file that holds many."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gmtool.api.conditions import Case
from gmtool.api.inference_answer import Inference
from gmtool.errors import GmtoolError, ImpossibleEvidence, NoAnswer, UsageError
from gmtool.inference.one_plan import OnePlan
from gmtool.inference.problem import Problem, Solution, Task
from gmtool.inference.simplify import Simplified
from gmtool.model.network import Network
from gmtool.stream.job import Job


class CaseFailed(GmtoolError):
    case: int


class Turn(NamedTuple):
    series: "Series"
    number: int  # counted from 1
    case: Case


class Series:
    def __init__(self, network: Network, cases: list[Case]) -> None:
        self.network, self.cases = network, cases
        self._plan: OnePlan | None = None
        self._has_planned = False

    def answers(self, ask: Callable[[Turn], Inference]) -> Iterator[Inference | GmtoolError]:
        for number, case in enumerate(self.cases, start=1):
            try:
                yield ask(Turn(self, number, case))
            except UsageError:
                raise
            except GmtoolError as error:
                failure = CaseFailed(f"case {number}: {error.cause}", line=error.line, file=error.file)
                failure.case, failure.exit_status = number, error.exit_status
                yield failure

    def solution(self, problem: Problem, observed: Mapping[int, int], job: Job) -> tuple[Simplified, Solution] | None:
        """Answer from the common plan, which the first case makes, or return None if there is none worth using."""
        if problem.task not in (Task.MAR, Task.PR) or problem.joint:
            return None
        if not self._has_planned:
            self._has_planned = True
            with suppress(NoAnswer, ImpossibleEvidence):
                self._plan = self._planned(problem, observed, job)
        return self._plan.solution(problem, observed, job) if self._plan else None

    def _planned(self, problem: Problem, observed: Mapping[int, int], job: Job) -> OnePlan | None:
        variables = self.network.variables
        counts = np.zeros(len(problem.factors.sizes), np.intp)
        for name, count in Counter(name for case in self.cases for name in dict(case.pairs)).items():
            with suppress(GmtoolError):  # a case with an unknown name fails in its turn
                counts[variables.number(name)] = count
        given_apart = [variable for variable in observed if not counts[variable]]
        counts[given_apart] = len(self.cases)
        plan = OnePlan(problem, counts == len(self.cases), counts > 0, job)
        return plan if plan.is_worthwhile(problem, observed, job) else None
