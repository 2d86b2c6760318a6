"""A proposal distribution, which is drawn from one variable at a time against an elimination order."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gmtool.arrays import Floats, Ints
from gmtool.errors import InputError
from gmtool.inference.propagation.buckets import Buckets, MiniBuckets
from gmtool.inference.propagation.loopy import Propagation
from gmtool.inference.propagation.weighted import WeightedMiniBuckets
from gmtool.inference.sampling.rows_kernel import MOST_STATES, LogTables
from gmtool.model.factors import Factors, Scope

Codes = NDArray[np.int16]  # [variable, row]


def check_sizes(sizes: Ints) -> None:
    if sizes.max(initial=1) > MOST_STATES:
        raise InputError(f"this way of sampling takes variables of up to {MOST_STATES:,} states")


class Guide:
    """q(x | context) is proportional to the product of a variable's ``proposal`` tables.

    The tables are numbered on from the model's factors. For mini-buckets the proposal is a bucket's own factors
    times the messages that reach it, so it looks ahead as far as those do.
    """

    def __init__(self, factors: Factors, buckets: Buckets, more: Iterable[tuple[Scope, Floats]]) -> None:
        """Both the factors and the further tables hold logarithms."""
        check_sizes(factors.sizes)
        self.sizes, self.buckets, self.logs = factors.sizes, buckets, factors.extended(more)
        self.tables = LogTables(self.logs)
        self.target = {v: [number for number in held if number < len(factors)] for v, held in buckets.held.items()}
        self.proposal: dict[int, list[int]] = {}
        self.sent: dict[int, list[int]] = {}  # each bucket's messages: its guess at the sum over its subtree
        self.exact_below: set[int] = set()
        self.log_bound = math.inf  # no sample weighs more
        self.log_constant = math.fsum(float(self.logs[n].table) for n in buckets.constants if n < len(factors))

    @classmethod
    def of_mini_buckets(cls, buckets: WeightedMiniBuckets) -> "Guide":
        """Hölder's inequality holds at every step of a sample, so no weight is above the bound on Z.

        Liu, Fisher and Ihler (2015), "Probabilistic variational bounds for graphical models".
        """
        guide = cls.of_messages(
            buckets.factors.logarithms(), buckets.structure, [(m.scope, m.logs()) for m in buckets.messages]
        )
        guide.log_bound = buckets.bound
        return guide

    @classmethod
    def of_join_graph(cls, factors: Factors, structure: MiniBuckets, propagation: Propagation) -> "Guide":
        """Gogate and Dechter (2005), "Approximate inference algorithms for hybrid Bayesian networks"."""
        messages = [(mini.scope[1:], propagation.message(number)) for number, mini in enumerate(structure.minis)]
        return cls.of_messages(factors.logarithms(), structure, messages)

    @classmethod
    def of_messages(cls, factors: Factors, structure: MiniBuckets, messages: list[tuple[Scope, Floats]]) -> "Guide":
        guide, first = cls(factors, structure.buckets, messages), len(factors)
        for variable, own in structure.of_variable.items():
            arriving = [first + sender for number in own for sender in structure.minis[number].senders]
            guide.proposal[variable] = guide.target[variable] + arriving
            guide.sent[variable] = [first + number for number in own]
        guide.exact_below = structure.exact_below
        return guide

    @cached_property
    def identity(self) -> Ints:
        return np.arange(len(self.sizes))

    def scores(self, variable: int, codes: Codes, row_of: Ints | None = None) -> Floats:
        """Return log q up to a constant, as [row, state]. ``row_of`` finds a variable in the codes."""
        scores = np.zeros((codes.shape[1], self.sizes[variable]))
        self.tables.add_to(
            scores, self.proposal[variable], 1, variable, codes, self.identity if row_of is None else row_of
        )
        return scores

    def log_target(self, variable: int, codes: Codes) -> Floats:
        """Return the logarithm of the factors that this variable is the last to be drawn for."""
        logs = np.zeros((codes.shape[1], 1))
        self.tables.add_to(logs, self.target[variable], 1, -1, codes, self.identity)
        return logs[:, 0]
