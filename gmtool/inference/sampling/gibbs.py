"""Blocked Gibbs sampling with several chains, and the diagnostics that say whether to believe it."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Floats
from gmtool.inference.contraction.algebras import SumProduct
from gmtool.inference.contraction.table import linear_tables
from gmtool.inference.elimination import collect
from gmtool.inference.planning.planner import Passes
from gmtool.inference.problem import Problem, Solution, Tuning
from gmtool.inference.sampling.cutset import Conditioner, w_cutset
from gmtool.inference.sampling.guide import check_sizes
from gmtool.inference.sampling.posterior import draw_along
from gmtool.model.factors import Factors
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

MIXED = 1.2  # the R-hat up to which chains count as agreeing
_WIDTH = 8
_GROWTH = 1.3


class Chains:
    """A step fixes a cutset, and draws all the other variables together, exactly, for every chain at once.

    A sweep takes several cutsets, so that each variable is drawn. Such blocks step over most of the zeros that stop
    one variable moving alone. Jensen, Kjærulff and Kong (1995), "Blocking Gibbs sampling in very large probabilistic
    expert systems". The chains start far apart, so that those which zeros have trapped disagree.
    """

    def __init__(self, factors: Factors, tuning: Tuning, job: Job) -> None:
        check_sizes(factors.sizes)
        self.factors, self.job, self.random = factors, job, np.random.default_rng([job.seed, 4])
        self.has_zeros = not factors.values.all()
        width = _WIDTH if tuning.cutset is None else tuning.cutset
        self.blocks, undrawn = list[Conditioner](), factors.sizes > 1
        while undrawn.any():
            job.advance()
            cutset = w_cutset(factors, width, self.random, undrawn)
            self.blocks.append(Conditioner(factors, np.flatnonzero(cutset).tolist(), width, job))
            undrawn &= cutset
        starts = self.random.integers(0, factors.sizes, (tuning.chains, len(factors.sizes)))
        if self.has_zeros:
            from gmtool.inference.satisfiability import Feasibility

            starts = np.array(list(map(Feasibility(factors, job).solution_near, starts)))
        self._codes = np.ascontiguousarray(np.vstack([starts.T, np.arange(tuning.chains)]), np.int16)
        self.codes = self._codes[:-1]  # the last row numbers the chains, for the batch axis

    def sweep(self) -> None:
        for block in self.blocks:
            batched = block.batched(self.codes, np.zeros(self.codes.shape[1]))
            plans = block.plans_for(batched, Passes.DECODE)
            tables, algebra = linear_tables(batched), SumProduct(plans.sizes, self.job)
            for plan in plans.plans:
                draw_along(plan, collect(plan, tables, algebra), algebra, self._codes, self.random)
        self.job.begin("sampling")

    def visits(self, sweeps: int) -> Floats:
        """Sweep on, and return the share of those sweeps that each chain spent in each state, as [state, chain]."""
        counts = np.zeros((self.factors.state_starts[-1], self.codes.shape[1]))
        for _ in range(sweeps):
            self.sweep()
            counts[self.factors.state_starts[:-1, None] + self.codes, self._codes[-1]] += 1
        return counts / sweeps

    def refusal(self, r_hat: float) -> str:
        """Say why the chains must not be used, if they must not."""
        if not self.has_zeros or r_hat <= MIXED:
            return ""
        return f"zeros keep the Gibbs chains from mixing (R-hat {r_hat:.3g}); try a larger --cutset, or samplesearch"


def diagnostics(halves: Floats, length: int) -> tuple[float, float]:
    """Return the worst split R-hat and effective sample size over the states, from the shares of [state, half-chain].

    Gelman and others (2013), "Bayesian Data Analysis", sections 11.4 and 11.5.
    """
    within = (halves * (1 - halves)).mean(axis=1) * length / max(length - 1, 1)
    between = halves.var(axis=1, ddof=1)
    if not (varies := between > 0).any():
        return 1.0, float(halves.shape[1] * length)
    pooled = ((length - 1) / length * within + between)[varies]
    r_hat = math.sqrt((pooled / within[varies]).max()) if within[varies].all() else math.inf
    return r_hat, halves.shape[1] * min(float((pooled / between[varies]).min()), length)


def gibbs(problem: Problem, job: Job) -> Iterator[Solution]:
    """Run in segments of growing length. An answer rests on the last six, and all before them is burn-in."""
    tuning = problem.tuning
    job.begin("planning")
    chains = Chains(problem.factors, tuning, job)
    wanted = tuning.iterations or (math.ceil(tuning.samples / tuning.chains) if tuning.samples else math.inf)
    chains.sweep()
    segments, length, kept = deque[tuple[int, Floats]](maxlen=6), 2.0, 0
    while kept < wanted:
        segments.extend((int(length), chains.visits(int(length))) for _ in range(2))
        lengths, shares = zip(*segments, strict=True)
        kept, length, middle = sum(lengths), length * _GROWTH**2, len(segments) // 2
        halves = [
            np.average(shares[part], axis=0, weights=lengths[part]) for part in (slice(middle), slice(middle, None))
        ]
        r_hat, effective = diagnostics(np.hstack(halves), kept // 2)
        job.excuse = chains.refusal(r_hat)
        if not job.excuse:
            details = {"samples": kept * tuning.chains, "effective_samples": effective, "r_hat": r_hat}
            marginals = np.average(shares, axis=0, weights=lengths).mean(axis=1)
            yield Solution("gibbs", Guarantee.ESTIMATE, marginals=marginals, details=details)
