"""The approximate methods: expectation propagation, importance sampling that it guides, and the choice between them."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from gmtool.arrays import totals
from gmtool.errors import NoAnswer, quoted
from gmtool.hybrid.importance import Importance, Weighed
from gmtool.hybrid.propagation import Propagation
from gmtool.hybrid.questions import Estimate, Question
from gmtool.hybrid.regions import require_finite
from gmtool.inference.methods import ANYTIME_SECONDS
from gmtool.stream.answer import Guarantee
from gmtool.stream.budget import in_bytes
from gmtool.stream.job import Job

_IBOUND = 6
_SWEEPS = 30
_UNDAMPED_SWEEPS = 4
_SETTLED = 1e-5
_PILOTS = 32
_FIRST_SAMPLES = 1024
_SAMPLES = 1 << 17
_SAMPLE_CELLS = 1 << 24  # variables times samples, which are all kept for the quantiles
_BYTES_PER_CELL = 96
_TRUSTED = 10_000  # effective samples that are better than a propagation that has settled
_FEW = 100  # and than one that still moves by this much:
_RESTLESS = 0.02


class Estimator:
    def __init__(self, question: Question, job: Job, search: bool | None = None) -> None:
        self.question, self.job = question, job
        setting, row, query, joint, tuning = question
        self.sampler = Importance(setting, row, query, tuning, job, query if joint else (), search)
        self.propagation: Propagation | None = None

    def sweeps(self) -> Iterator[tuple[Propagation, dict[str, float]]]:
        """Propagate until that settles, and then let the result guide the sampler."""
        setting, row, _, _, tuning = self.question
        self.job.begin("propagating")
        ibound = tuning.ibound or _IBOUND
        try:
            with np.errstate(all="ignore"):
                propagation = Propagation(setting, row, self.sampler.relevant, self._frame(), ibound, self.job)
            for sweep in range(1, (tuning.iterations or _SWEEPS) + 1):
                damping = tuning.damping if tuning.damping is not None else 0.5 * (sweep > _UNDAMPED_SWEEPS)
                with np.errstate(all="ignore"):
                    change = propagation.sweep(1 - damping * (sweep > 1))
                    if not math.isfinite(propagation.log_density):
                        raise FloatingPointError
                self.propagation = propagation
                yield (
                    propagation,
                    {"ibound": ibound, "iterations": sweep, "change": change, "converged": change < _SETTLED},
                )
                if change < _SETTLED:
                    break
        except (np.linalg.LinAlgError, FloatingPointError):
            self.propagation = None
            raise NoAnswer("expectation propagation lost its precision; use the method rbis") from None

    def _frame(self) -> dict[int, tuple[float, float]]:
        """Find each real variable's centre and scale from a few samples of the discrete part."""
        row = self.question.row
        wanted = {v: (v,) for v in self.sampler.relevant if not row.sizes[v] and row.has_gaps[v]}
        pilot, frame = self.sampler.draw(_PILOTS, wanted), {}
        best = int(pilot.log_weights.argmax())
        for solved in pilot.solved:
            for variable, own in solved.posteriors.items():
                require_finite(own)
                frame[variable] = float(own[best, 0, 1]), float(np.abs(own[..., 0]).max() or np.ptp(own[..., 1]) or 1)
        return frame

    def propagated(self) -> Iterator[Estimate]:
        """Messages take a variance of zero as a small one, which would miscount evidence on an exact equation."""
        setting, row = self.question.setting, self.question.row
        for variable, gaussian in setting.network.gaussians.items():
            if not (row.has_gaps[variable] or gaussian.variances.all() or setting.is_held(variable, row)):
                name = quoted(setting.network.variables[variable].name)
                raise NoAnswer(f"{name} is observed and has a variance of zero, which ep cannot weigh; use rbis")
        for propagation, details in self.sweeps():
            marginals = {variable: propagation.marginal(variable) for variable in self.question.discrete}
            mixtures = [([variable], propagation.mixture(variable)) for variable in self.question.wanted]
            yield Estimate("ep", Guarantee.ESTIMATE, propagation.log_density, marginals, mixtures, None, details)

    def guide(self, most_seconds: float) -> None:
        """Let a propagation guide the sampler. Without one it draws from the prior, which is right but slow."""
        with suppress(NoAnswer):
            for _ in () if self.propagation else self.sweeps():
                if self.job.budget.elapsed() > most_seconds:
                    break
        if self.propagation:
            self.sampler.guide_by(self.propagation.guides())

    def sampled(self) -> Iterator[Estimate]:
        """Yield an estimate each time that the samples have doubled."""
        question, job = self.question, self.job
        cells = len(question.setting.factors.sizes) + len(question.query) ** 2 * question.joint
        usual = _SAMPLES if job.budget.time_limit is None else math.inf
        room = job.room_for(_BYTES_PER_CELL * cells * (question.tuning.samples or _SAMPLE_CELLS / cells))
        most = question.tuning.samples or max(int(min(usual, room / _BYTES_PER_CELL / cells)), 2)
        if room < (size := _BYTES_PER_CELL * cells * most) * (1 - 1e-9):
            raise NoAnswer(f"{most:,} samples need {in_bytes(size)}, which is over the memory limit")
        job.begin("sampling")
        batches, count, shown = list[Weighed](), 0, 0
        while count < most:
            batches.append(self.sampler.draw(min(max(2 * shown, _FIRST_SAMPLES), most) - count, question.wanted))
            count += batches[-1].cases.size
            if count >= min(max(2 * shown, _FIRST_SAMPLES), most):
                shown, job.excuse = count, f"all {count:,} samples had weight zero; the evidence may be impossible"
                if any(batch.ties.max() >= 0 for batch in batches):
                    yield self._estimate(batches)

    def _estimate(self, batches: list[Weighed]) -> Estimate:
        ties = np.concatenate([batch.ties for batch in batches])
        logs = np.where(ties == ties.max(), np.concatenate([batch.log_weights for batch in batches]), -np.inf)
        weights = np.exp(logs - logs.max())
        shares, sizes = weights / weights.sum(), self.question.setting.factors.sizes
        marginals = {
            variable: totals(np.concatenate([batch.codes[variable] for batch in batches]), shares, sizes[variable])
            for variable in self.question.discrete
        }
        marginals = {variable: own / own.sum() for variable, own in marginals.items()}  # so that a certainty is 1
        details = {"samples": len(logs), "effective_samples": float(1 / (shares @ shares))}
        estimate = Estimate(
            "rbis", Guarantee.ESTIMATE, float(logs.max() + np.log(weights.mean())), marginals, details=details
        )
        for parts in zip(*(batch.solved for batch in batches), strict=True):
            estimate.add(
                shares, {node: np.concatenate([one.posteriors[node] for one in parts]) for node in parts[0].posteriors}
            )
        return estimate


def _limited(question: Question, job: Job) -> Estimator:
    if not (question.tuning.samples or question.tuning.iterations):
        job.stop_by_default_after(job.budget.elapsed() + ANYTIME_SECONDS)
    return Estimator(question, job)


def propagated(question: Question, job: Job) -> Iterator[Estimate]:
    return _limited(question, job).propagated()


def sampled(question: Question, job: Job) -> Iterator[Estimate]:
    estimator = _limited(question, job)
    estimator.guide(job.time_limit / 2)
    return estimator.sampled()


def portfolio(question: Question, job: Job) -> Iterator[Estimate]:
    """Propagate, and then sample. The samples have the last word only if enough of them count."""
    estimator, needed = _limited(question, job), 0
    with suppress(NoAnswer):
        for estimate in () if question.joint else estimator.propagated():
            needed = _FEW if (estimate.details or {})["change"] > _RESTLESS else _TRUSTED
            yield estimate
            if job.budget.elapsed() > job.time_limit / 2:
                break
    estimator.guide(job.time_limit / 2)
    for estimate in estimator.sampled():
        if (estimate.details or {})["effective_samples"] >= needed:
            needed = 0
            yield estimate
