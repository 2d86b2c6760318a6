"""Single steps, large enough for tiles, BLAS and threads, against einsum."""

import numpy as np
import pytest
import strategies
from hypothesis import given, strategies as st

from gmtool.inference.contraction.algebras import MaxProduct, SumProduct
from gmtool.inference.contraction.table import Table
from gmtool.stream.budget import Budget
from gmtool.stream.job import Job


def random_step(seed, volume):
    random = np.random.default_rng(seed)
    sizes = random.choice([1, 2, 2, 2, 2, 3, 5, 17], 30)
    sizes = sizes[np.cumprod(sizes, dtype=float) <= volume]
    # Each variable is in the left input, the right, or both, and is kept or not.
    side, kept = random.choice(3, len(sizes), p=random.dirichlet([3, 3, 3])), random.random(len(sizes))
    scopes = [tuple(random.permutation(np.flatnonzero(side != other)).tolist()) for other in (1, 0)]
    keep = tuple(np.flatnonzero(kept < np.where(side == 2, 0.3, random.choice([0.1, 0.95]))).tolist())
    return sizes, [(scope, random.random(sizes[list(scope)])) for scope in scopes], keep


@pytest.mark.parametrize("volume", [20_000, pytest.param(5_000_000, marks=pytest.mark.compiled)])
@given(seed=strategies.seeds, threads=st.integers(1, 3), maximise=st.booleans())
def test_a_step_agrees_with_einsum(volume, seed, threads, maximise):
    sizes, ((left, a), (right, b)), keep = random_step(seed, volume)
    everything = [*keep, *(variable for variable in range(len(sizes)) if variable not in keep)]
    product = np.einsum(a, left, b, right, everything).reshape([*sizes[list(keep)], -1])
    inputs = [Table(left, np.array(a).ravel()), Table(right, np.array(b).ravel())]
    for table in inputs * maximise:
        table.make_logarithmic()

    with Job(Budget(threads=threads)) as job:
        result = (MaxProduct if maximise else SumProduct)(sizes, job).contract(*inputs, keep)

    expected = product.max(axis=-1) if maximise else product.sum(axis=-1)
    np.testing.assert_allclose(np.exp(result.ordered(result.logs(), keep, sizes)), expected, rtol=1e-9)
