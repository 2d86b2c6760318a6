"""Where the rows of ``sample`` come from: exact wherever that fits, and otherwise weighted or from a Markov chain."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import NoAnswer
from gmtool.inference.problem import Problem, Task, Tuning
from gmtool.inference.sampling import rows_kernel
from gmtool.model.data import Codes
from gmtool.model.factors import Factors
from gmtool.stream.job import Job

_EXACT_SECONDS = 60.0
_BURN_IN = 50  # sweeps
_TRIAL_ROWS = 256
_FEW_ALIVE = 0.05


class Source(NamedTuple):
    method: str
    draw: Callable[[int], tuple[Codes, Floats | None]]  # up to so many rows, and their weights if they have any
    is_weighted: bool = False
    details: dict[str, float] = {}


class ForwardSampler:
    """Draws some of a Bayesian network's variables, parents first, given the rest (Henrion, 1988)."""

    def __init__(self, factors: Factors, variables: Sequence[int]) -> None:
        self.sizes, self.tables = factors.sizes, list[tuple[Codes, Floats]]()
        for scope, table in map(factors.__getitem__, variables):
            cumulative = table.cumsum(axis=-1)
            self.tables.append((np.array(scope, np.intp), (cumulative / cumulative[..., -1:]).ravel()))

    def fill(self, codes: Codes, random: np.random.Generator, job: Job) -> None:
        uniform = np.empty(codes.shape[1])
        for scope, cumulative in self.tables:
            job.advance()
            rows_kernel.forward(codes, scope, self.sizes, cumulative, random.random(out=uniform))


def automatic(factors: Factors, tuning: Tuning, random: np.random.Generator, job: Job) -> Source:
    try:
        return exact(factors, tuning, random, job, min(_EXACT_SECONDS, job.seconds_left() / 3))
    except NoAnswer:
        return weighted(factors, tuning, random, job, search=None)


def exact(factors: Factors, tuning: Tuning, random: np.random.Generator, job: Job, patience: float = 86_400) -> Source:
    from gmtool.inference.sampling.posterior import PosteriorSampler

    sampler = PosteriorSampler(factors, job, patience)
    return Source("exact", lambda rows: (sampler.draw(rows, random), None))


class Proposal(NamedTuple):
    method: str
    draw: Callable[[int], tuple[Codes, Floats]]  # about so many rows, and log f / q of each, which may be -inf
    ibound: float


def proposal(factors: Factors, tuning: Tuning, random: np.random.Generator, job: Job, search: bool | None) -> Proposal:
    """With ``search`` None, SampleSearch is used if most samples would have weight zero."""
    from gmtool.inference.propagation.buckets import Buckets
    from gmtool.inference.sampling.importance import draw_batch, largest_batch
    from gmtool.inference.sampling.proposals import default_guide
    from gmtool.inference.sampling.sample_search import Searcher

    guide, ibound = default_guide(Problem(factors, Task.MAR, (), tuning=tuning), Buckets.of(factors, job), job)
    most = largest_batch(guide, job)
    if not search:
        alive = np.isfinite(draw_batch(guide, _TRIAL_ROWS, random, job).log_weights(guide)).mean()
        if not alive and search is not None:
            raise NoAnswer(f"all {_TRIAL_ROWS} trial samples had weight zero; the method samplesearch avoids that")
        search = search is None and alive < _FEW_ALIVE
    chooser = Searcher(factors, guide, job, exact=True) if search else None

    def draw(rows: int) -> tuple[Codes, Floats]:
        batch = draw_batch(guide, min(rows if search else max(rows, _TRIAL_ROWS), most), random, job, chooser)
        return batch.codes, batch.log_weights(guide)

    return Proposal("samplesearch" if search else "is-wmb", draw, ibound)


def weighted(
    factors: Factors, tuning: Tuning, random: np.random.Generator, job: Job, search: bool | None = False
) -> Source:
    """Importance samples, without those of weight zero."""
    proposed, log_scale = proposal(factors, tuning, random, job, search), list[float]()

    def draw(rows: int) -> tuple[Codes, Floats]:
        codes, log_weights = proposed.draw(rows)
        alive = np.flatnonzero(log_weights > -math.inf)[:rows]
        if len(alive) and not log_scale:
            log_scale.append(float(log_weights[alive].max()))  # the first batch's, so that all share one scale
        return codes[:, alive], np.exp(np.clip(log_weights[alive] - sum(log_scale), -740, 700))

    return Source(proposed.method, draw, is_weighted=True, details={"ibound": proposed.ibound})


def searched(factors: Factors, tuning: Tuning, random: np.random.Generator, job: Job) -> Source:
    return weighted(factors, tuning, random, job, search=True)


def markov_chains(factors: Factors, tuning: Tuning, random: np.random.Generator, job: Job) -> Source:
    """The chains' states after each sweep, once a burn-in has shown that zeros have not trapped them."""
    from gmtool.inference.sampling.gibbs import Chains, diagnostics

    chains, length = Chains(factors, tuning, job), max((tuning.iterations or _BURN_IN) // 3, 2)
    r_hat, _ = diagnostics(np.hstack([chains.visits(length) for _ in range(3)][1:]), length)
    if refusal := chains.refusal(r_hat):
        raise NoAnswer(refusal)

    def draw(rows: int) -> tuple[Codes, None]:
        sweeps = []
        for _ in range(math.ceil(rows / tuning.chains)):
            chains.sweep()
            sweeps.append(chains.codes.copy())
        return np.hstack(sweeps)[:, :rows], None

    return Source("gibbs", draw, details={"r_hat": r_hat})


SOURCES: dict[str, Callable[[Factors, Tuning, np.random.Generator, Job], Source]] = {
    "auto": automatic,
    "exact": exact,
    "is-wmb": weighted,
    "samplesearch": searched,
    "gibbs": markov_chains,
}
