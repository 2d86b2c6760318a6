"""Choosing the engine for a model, and running it over steps a piece at a time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from gmtool.errors import InputError, NoAnswer, quoted
from gmtool.model.dynamic import DynamicNetwork
from gmtool.model.random_field import RandomField
from gmtool.model.variables import Variables
from gmtool.stream.job import Job
from gmtool.temporal.joint_states import ChainEngine, FieldEngine, are_plain, core_of
from gmtool.temporal.linear import KalmanEngine
from gmtool.temporal.slices import Slices
from gmtool.temporal.steps import Beliefs, Engine, Impossible, Steps, require_room

METHODS = ("auto", "exact", "particles")
_JOINT_STATES = 1024  # beyond which a step is cheaper by elimination
_STEP_WORK = 1 << 22  # of elimination, beyond which particles are the default
_PIECE_BYTES = 1 << 24


@dataclass(frozen=True)
class Choice:
    wanted: Sequence[int]
    seen: Collection[int]  # the variables that are ever observed
    always: Collection[int]  # those that are known to have no gap
    maximise: bool = False
    method: str = "auto"
    particles: int = 2000
    lag: int = 20


def gapless(steps: Steps, variables: Variables, seen: Collection[int]) -> list[int]:
    reals = [variable for variable, one in enumerate(variables) if not one.states]
    return [
        v
        for v in seen
        if (not np.isnan(steps.values[:, reals.index(v)]).any() if v in reals else steps.codes[v].min() >= 0)
    ]


def engine_for(model: DynamicNetwork | RandomField, choice: Choice, job: Job) -> Engine:
    if isinstance(model, RandomField):
        return FieldEngine(model, job)
    slices = Slices(model, choice.seen, job, choice.maximise)

    def is_hidden(scope: Sequence[int]) -> bool:
        return any(variable % slices.count not in choice.always for variable in scope)

    for variable, node in (*model.first.gaussians.items(), *model.step.gaussians.items()):
        if variable in choice.seen and not node.variances.all() and is_hidden(node.switches):
            cause = f"{quoted(model.variables[variable].name)} is observed, and has no variance in some hidden state"
            raise InputError(f"{cause}, so it has no density to weigh the states by; give it a small variance")
    if choice.method != "particles" and (engine := _exact(slices, choice)):
        return engine
    if choice.method == "exact":
        raise NoAnswer("hidden states switch real variables over time, so there is no exact method; use particles")
    from gmtool.temporal.particles import ParticleEngine

    sums = Slices(model, choice.seen, job) if choice.maximise else slices  # a proposal always sums
    return ParticleEngine(sums, choice.wanted, choice.particles, choice.lag, choice.maximise)


def _exact(slices: Slices, choice: Choice) -> Engine | None:
    model, count, always = slices.model, slices.count, set(choice.always)
    if always.issuperset(slices.discrete) and len(slices.sizes) == 2 * count:
        return KalmanEngine(model, choice.wanted, slices.job)
    core, size = core_of(slices)
    switches = [switch for node in model.step.gaussians.values() for switch in node.switches]
    forgets = (
        not model.diffuse and always.issuperset(set(model.carried) - set(core)) and max(switches, default=0) < count
    )
    if forgets and (size <= _JOINT_STATES or len(core) == 1):
        require_room(64 * size**2, slices.job)
        return ChainEngine(slices, choice.wanted)
    if not are_plain(model):
        return None
    from gmtool.temporal.frontier import FrontierEngine

    engine = FrontierEngine(slices, choice.wanted)
    work = engine.work(np.array([0 if variable in always else -1 for variable in range(count)]))
    if work == np.inf and choice.method == "exact":
        raise NoAnswer("a step is too wide for exact inference; use --method particles")
    return engine if work <= _STEP_WORK or choice.method == "exact" else None


def tracked(engine: Engine, task: str, steps: Steps, job: Job) -> Beliefs:
    """``task`` is filter, smooth or viterbi."""
    job.begin("tracking", steps.length)
    parts = []
    for first, stop in steps.pieces(_PIECE_BYTES // engine.step_bytes, whole_sequences=task != "filter"):
        require_room((stop - first) * engine.step_bytes, job)
        try:
            parts.append(getattr(engine, task)(steps.between(first, stop)))
        except Impossible as error:
            raise Impossible(first + error.step, error.is_certain) from None
        job.advance(stop - first)
    return Beliefs.joined(parts)
