"""Answering several questions about one network, with the time going to those that are least settled."""

import heapq
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats
from gmtool.credal.auto import auto_epistemic
from gmtool.credal.ledger import Ledger
from gmtool.credal.methods import running
from gmtool.credal.problem import Conditioned, Node, Unsuited
from gmtool.errors import ImpossibleEvidence, InputError, NoAnswer
from gmtool.model.factors import Scope
from gmtool.stream.job import Job

ANYTIME_SECONDS = 20.0  # without a time limit
_LEAST_LOG = -600.0
_ZERO_SLICES = 4
_END = object()


class Question(NamedTuple):
    scope: Scope
    goals: Floats  # [goal, entry of a table over the scope], between -1 and 1
    conditional: bool = True


class Portfolio:
    """The ledgers are sound at every moment, so they can be read whenever time ends."""

    def __init__(self, conditioned: Conditioned, questions: Sequence[Question], job: Job) -> None:
        self.conditioned, self.questions, self.job = conditioned, questions, job
        self.ledgers = [
            Ledger(conditioned.fixed(question.scope, question.goals)[1], question.conditional) for question in questions
        ]
        self.evidence_can_fail: bool | None = None  # whether P(evidence) = 0 in some member; None if not known

    def run(self, method: str, with_members: bool) -> Iterator[None]:
        if self.conditioned.network.neighbourhood:
            yield from self._in_neighbourhood()
            return
        if not self._check_evidence():
            yield
            return
        may_propagate = method in ("2u", "auto") and self.conditioned.strong and not with_members
        if may_propagate:
            self._propagate()
        self.job.begin("bounding")
        yield
        runs = [self._run(method, number, may_propagate) for number in range(len(self.questions))]
        waiting = [(-math.inf, number, 1) for number, ledger in enumerate(self.ledgers) if ledger.open_goals]
        while waiting and not self._has_had_enough(method):
            _, number, turns = heapq.heappop(waiting)
            if next(runs[number], _END) is not _END and (gap := self.ledgers[number].widest_gap):
                heapq.heappush(waiting, (-min(gap, 2) / turns, number, turns + 1))
            else:
                runs[number] = iter(())  # frees its tables
            yield
        yield

    def _has_had_enough(self, method: str) -> bool:
        is_anytime = method in ("auto", "branch-and-bound")
        return is_anytime and self.job.time_limit == math.inf and self.job.budget.elapsed() > ANYTIME_SECONDS

    def _run(self, method: str, number: int, may_propagate: bool) -> Iterator[None]:
        problem, ledger = self.conditioned.problem(*self.questions[number]), self.ledgers[number]
        if not problem.nodes:  # all that it asks about is observed
            for goal, function in enumerate(problem.goals):
                ledger.settle(goal, float(function[0]), dict)
        elif method == "auto" and not self.conditioned.strong:
            yield from auto_epistemic(problem, ledger, self.job)
        else:
            if may_propagate:  # this question's part may be a binary polytree, though the whole was not
                with suppress(Unsuited):
                    yield from running("2u", problem, ledger, self.job)
            try:
                yield from running(method, problem, ledger, self.job)
            except Unsuited as error:
                raise NoAnswer(f"the method {method} cannot answer this: {error.cause}") from None

    def _propagate(self) -> None:
        """On a binary polytree, settle every question about one variable in a single run of 2U."""
        from gmtool.credal import two_u

        asked = {
            number: question.scope[0]
            for number, question in enumerate(self.questions)
            if len(question.scope) == 1 and question.conditional and question.scope[0] not in self.conditioned.observed
        }
        with suppress(Unsuited):
            odds = two_u.posterior_odds(self.conditioned.around(asked.values()), self.job)
            for number, variable in asked.items():
                self.ledgers[number].working = "2u"
                two_u.settle(self.ledgers[number], self.questions[number].goals, odds[variable])

    def _check_evidence(self) -> bool:
        """Return whether there is anything left to do, and find out whether some member rules the evidence out."""
        conditioned = self.conditioned
        witnessed = [conditioned.nodes[variable] for variable in conditioned.weights]
        only_its_probability = not any(question.conditional for question in self.questions)
        asks_its_probability = not all(question.conditional for question in self.questions)
        if all(map(_is_always_possible, witnessed)):
            self.evidence_can_fail = False
        if asks_its_probability or not all(node.is_ever_possible.all() for node in witnessed):
            log_central = self._log_central_evidence()
            if log_central == -math.inf and only_its_probability:
                for goal in range(len(self.questions[0].goals)):
                    self.ledgers[0].settle(goal, 0.0, dict)
                self.evidence_can_fail = True
                return False
            if log_central == -math.inf:
                raise ImpossibleEvidence(self._impossibility(witnessed))
            if asks_its_probability and log_central + min(conditioned.log_scale, 0) < _LEAST_LOG:
                raise InputError("the probability of the evidence is too small for floating point")
        if self.evidence_can_fail is None:
            self.evidence_can_fail = self._can_fail()
        return True

    def _log_central_evidence(self) -> float:
        from gmtool.credal.selectors import central_joint

        return central_joint(self.conditioned.problem((), np.ones((1, 1)), conditional=False), self.job)[0]

    def _impossibility(self, witnessed: list[Node]) -> str:
        cause = "the evidence has upper probability zero"
        for node in witnessed:
            if node.weights is not None and not node.weights.any():
                return f"{cause}: a likelihood gives no weight to any state that is left"
            if not node.is_ever_possible.any():
                return f"{cause}: {self.conditioned.rows_named(node)} rules it out"
        return f"{cause}: no member of the credal set allows all of it together"

    def _can_fail(self) -> bool | None:
        """Deciding this is NP-hard, so only a little is spent on it."""
        from gmtool.credal.relaxation import Relaxation

        problem = self.conditioned.problem((), -np.ones((1, 1)), conditional=False)
        is_negative, log_size = Relaxation(problem, self.job).upper_expectation(problem.goals[0])
        if is_negative and log_size > -math.inf:
            return False
        if not self.conditioned.strong and all(len(node.parents) <= 1 for node in problem.nodes.values()):
            return True
        ledger = Ledger(problem.goals, conditional=False)
        with suppress(Unsuited):
            list(islice(running("branch-and-bound", problem, ledger, self.job), _ZERO_SLICES))
        if ledger.inner[0] == 0:
            return True
        return False if ledger.outer[0] < 0 and self.conditioned.strong else None

    def _in_neighbourhood(self) -> Iterator[None]:
        from gmtool.credal import neighbourhoods

        least = Ledger(-np.ones((1, 1)), conditional=False)
        asked = [(Question((), -np.ones((1, 1))), least), *zip(self.questions, self.ledgers, strict=True)]
        for (scope, goals, _), ledger in asked:
            ledger.working = "neighbourhood"
            problem = self.conditioned.problem(scope, goals, conditional=False)
            neighbourhoods.settle(self.conditioned, problem, ledger, self.job)
        self.evidence_can_fail = least.inner[0] == 0
        yield


def _is_always_possible(node: Node) -> bool:
    assert node.weights is not None
    return bool(node.sets.lower_expectation(np.tile(node.weights, len(node.sets))).all())
