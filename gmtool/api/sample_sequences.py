"""``gmtool.sample`` of a dynamic model."""

from collections.abc import Iterator

import numpy as np

from gmtool.api.names import Names, split_names
from gmtool.api.series import SEQUENCE_NAMES, unused_name
from gmtool.errors import InputError, UsageError, listed, warn
from gmtool.model.base import Model
from gmtool.model.data import MISSING, Data
from gmtool.model.dynamic import DynamicNetwork
from gmtool.model.variables import Variable, Variables
from gmtool.stream.job import Job
from gmtool.temporal.simulation import simulated

_DEFAULT_STEPS = 10
_MOST_ROWS = 1 << 53  # which a float can still number


def sequences(
    model: Model, count: int, steps: int | None, columns: Names, missing: float, job: Job
) -> tuple[Variables, Iterator[Data]]:
    """Return the columns, which start with the sequence's number and the step's, and the rows in batches."""
    if not isinstance(model, DynamicNetwork):
        raise InputError(f"{model.described} says nothing of its inputs, so it cannot be sampled")
    length, names = _DEFAULT_STEPS if steps is None else steps, model.variables.numbers
    if length < 1 or count * length > _MOST_ROWS:
        raise UsageError(f"--steps must be at least 1, and there may be {_MOST_ROWS:,} rows at most")
    if model.diffuse:
        warn(f"the start of {listed(model.variables[v].name for v in model.diffuse)} is diffuse, and is taken as 0")
    chosen = list(map(model.variables.number, split_names(columns, names))) or list(names.values())
    index = (Variable(unused_name(name, names), ()) for name in (SEQUENCE_NAMES[0], "step"))
    variables = Variables([*index, *(model.variables[variable] for variable in chosen)])
    is_real, random = np.array([not variable.states for variable in variables]), np.random.default_rng(job.seed)

    def batches() -> Iterator[Data]:
        job.begin("sampling", count * length)
        done = 0
        for batch in simulated(model, count, length, random, job):
            values = batch.T[chosen]
            if missing:
                values[random.random(values.shape, np.float32) < missing] = np.nan
            values = np.vstack([np.add(np.divmod(np.arange(done, done + len(batch)), length), 1), values])
            codes = np.where(is_real[:, None] | np.isnan(values), MISSING, values).astype(np.int32)
            done += len(batch)
            yield Data(variables, codes, None, values[is_real])

    return variables, batches()
