"""Rolling a decision tree back (Raiffa, 1968, "Decision analysis"). Every pass is linear in the nodes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, totals
from gmtool.decision.diagrams.pairs import TIE
from gmtool.decision.diagrams.risk import Profile, outcomes
from gmtool.inference.sensitivity import STEP, Effect, Entry, effect, moved, probability_entries, ranked
from gmtool.model.decision_tree import RULES, DecisionTree
from gmtool.stream.job import Job


class RolledBack(NamedTuple):
    values: list[float]  # of each node, with the payoff of its own branch but none before that
    choices: dict[int, int]  # the child that each decision node takes


@dataclass(frozen=True, eq=False)
class TreeProblem:
    tree: DecisionTree
    payoffs: Sequence[float]
    probabilities: Sequence[float]
    sign: int  # 1 if decisions maximise, and −1 if they minimise
    nature: int  # likewise for chance nodes, or 0 for the expectation
    tolerance: float | None = None

    @classmethod
    def of(cls, tree: DecisionTree, rule: str, tolerance: float | None = None) -> "TreeProblem":
        payoffs, probabilities = [node.payoff for node in tree.nodes], [node.probability for node in tree.nodes]
        return cls(tree, payoffs, probabilities, *RULES[rule], tolerance)

    def rolled_back(self, fixed: Mapping[int, int] | None = None, epsilon: float = 0.0, side: int = 0) -> RolledBack:
        """With ``epsilon``, that share of each chance node goes to its least branch, or on ``side`` 1 its greatest."""
        values, choices = list(self.payoffs), {}
        for number in reversed(range(len(values))):
            if not (children := self.tree.children[number]):
                continue
            own = [values[child] for child in children]
            if self.tree.nodes[number].role == "decision":
                best = max(self.sign * value for value in own)
                tied = (child for child in children if self.sign * values[child] >= best - TIE * abs(best))
                choices[number] = fixed[number] if fixed else next(tied)
                values[number] += values[choices[number]]
            elif self.nature:
                values[number] += max(own) if self.nature > 0 else min(own)
            else:
                mean = self._mean(own, [self.probabilities[child] for child in children])
                values[number] += (1 - epsilon) * mean + epsilon * (max(own) if side else min(own))
        return RolledBack(values, choices)

    def _mean(self, values: list[float], shares: list[float]) -> float:
        """Return the expectation, or the certainty equivalent."""
        if self.tolerance is None:
            return math.fsum(share * value for share, value in zip(shares, values, strict=True))
        scale = -self.sign * self.tolerance
        logs = [math.log(share) + value / scale for share, value in zip(shares, values, strict=True) if share > 0]
        return scale * float(np.logaddexp.reduce(logs))

    def reached(self, choices: Mapping[int, int]) -> dict[int, tuple[float, float]]:
        """Return each node that the choices can lead to, with its probability and the payoffs before its branch."""
        found = {0: (1.0, 0.0)}
        for number, node in enumerate(self.tree.nodes):
            if number and node.parent in found and choices.get(node.parent, number) == number:
                share, earlier = found[node.parent]
                own = 1.0 if node.parent in choices else self.probabilities[number]
                found[number] = share * own, earlier + self.payoffs[node.parent]
        return found

    def risk_profile(self, choices: Mapping[int, int]) -> Profile:
        ends = [
            (p, earlier + self.payoffs[n])
            for n, (p, earlier) in self.reached(choices).items()
            if p and not self.tree.children[n]
        ]
        shares, values = np.array(ends).T
        levels, places = outcomes(values)
        return Profile(levels, totals(places, shares))

    def effects(self, solution: RolledBack, most: int, job: Job) -> list[Effect]:
        """An entry's node is a chance node for a probability, and the branch's own node for a payoff."""
        values, entries = solution.values, list[Entry]()
        span = max(self.payoffs) - min(self.payoffs)

        def tilt(total: float) -> float:
            """Return how much more than its probability an outcome weighs under risk aversion."""
            if self.tolerance is None:
                return 1.0
            return math.exp(min(self.sign * (values[0] - total) / self.tolerance, 600))

        for number, (share, earlier) in self.reached(solution.choices).items():
            if payoff := self.payoffs[number]:
                derivative = share * tilt(earlier + values[number])
                entries.append(Entry(number, 0, payoff, derivative, False, STEP * abs(payoff)))
            if self.tree.nodes[number].role == "chance":
                ends = [earlier + payoff + values[child] for child in self.tree.children[number]]
                partials = ends if self.tolerance is None else [-self.sign * self.tolerance * tilt(end) for end in ends]
                entries += probability_entries(number, self._row(number), share * np.array(partials), most)
        return [self._effect(entry, span, solution, job) for entry in ranked(entries, most)]

    def _row(self, number: int) -> Floats:
        return np.array([self.probabilities[child] for child in self.tree.children[number]])

    def _effect(self, entry: Entry, span: float, solution: RolledBack, job: Job) -> Effect:
        def rolled(at: float, fixed: Mapping[int, int] | None = None) -> tuple[float, dict[int, int]]:
            job.advance()
            payoffs, shares = list(self.payoffs), np.array(self.probabilities)
            if entry.is_probability:
                shares[self.tree.children[entry.node]] = moved(self._row(entry.node), entry, at)
            else:
                payoffs[entry.node] = at
            values, choices = replace(self, payoffs=payoffs, probabilities=shares.tolist()).rolled_back(fixed)
            return self.sign * values[0], choices

        found = effect(entry, span, solution.choices, rolled, lambda choices, at: rolled(at, choices)[0])
        return found._replace(values=(self.sign * found.values[0], self.sign * found.values[1]))
