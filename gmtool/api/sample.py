"""``gmtool.sample``."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Unpack

import numpy as np

from gmtool import formats
from gmtool.api.asked import Asked
from gmtool.api.conditions import Constraints, Likelihoods, Settings
from gmtool.api.draws import DiscreteDraws, draws_from
from gmtool.api.loading import any_model, label_of, path_of
from gmtool.api.names import Names
from gmtool.errors import NoAnswer, UsageError, blaming, require_one_of, warn
from gmtool.formats import PathLike
from gmtool.inference.problem import Tuning
from gmtool.inference.sampling.sources import SOURCES
from gmtool.model.base import Model
from gmtool.model.data import Data, code_type
from gmtool.model.variables import Variables
from gmtool.stream.answer import Answer, Guarantee
from gmtool.stream.budget import Budget, Limits, in_bytes
from gmtool.stream.driver import drive
from gmtool.stream.job import Job

if TYPE_CHECKING:
    from gmtool.hybrid.draws import Draws

FORMATS = ("csv", "table", "json", "parquet")
_EXTENSIONS = {".csv": "csv", ".txt": "table", ".json": "json", ".parquet": "parquet", "": "csv"}
_BATCH_CELLS = 1 << 22
_MOST_ROWS = 1 << 16  # in a batch


@dataclass(frozen=True, kw_only=True)
class Samples(Answer):
    """``guarantee`` is exact where the rows are independent draws from the very distribution."""

    weighted: bool
    details: dict[str, float] | None = None
    data: Data | None = field(default=None, repr=False)  # unless the rows were written out


def sample(
    model: Model | PathLike,
    n: int = 10,
    *,
    evidence: Settings | None = None,
    evidence_file: PathLike | None = None,
    likelihood: Likelihoods | None = None,
    do: Settings | None = None,
    constraint: Constraints | None = None,
    constraint_file: PathLike | None = None,
    steps: int | None = None,
    columns: Names = None,
    missing: float = 0.0,
    method: str = "auto",
    ibound: int | None = None,
    cutset: int | None = None,
    iterations: int | None = None,
    output: PathLike | None = None,
    format: str | None = None,
    shown: Callable[[str], str] = str,
    encoding: str = "utf-8",
    **budget: Unpack[Limits],
) -> Samples:
    """Draw ``n`` rows from a network's distribution, given any evidence, interventions and constraints.

    The rows hold ``columns``, or every variable, with a share ``missing`` of the cells blanked at random. They are
    returned as ``data`` or, in constant memory, written to ``output``. Where exact sampling does not fit, they have
    weights, and a ``GmtoolWarning`` says so. From a model over time, ``n`` sequences of so many ``steps`` are drawn.
    """
    spending, tuning = Budget(**budget), Tuning(ibound=ibound, cutset=cutset, iterations=iterations)
    require_one_of(SOURCES, method, "method")
    if n < 0 or not 0 <= missing <= 1:
        raise UsageError("the number of rows must not be negative, and the share that is missing must lie in [0, 1]")
    if (format := format or _EXTENSIONS.get(formats.extension_of(output or ""))) not in FORMATS:
        raise UsageError(f"rows can be written as {', '.join(FORMATS)}; name one by the extension, or with --format")
    conditions: dict[str, Any] = {"evidence": evidence, "evidence_file": evidence_file, "likelihood": likelihood}
    conditions |= {"do": do, "constraint": constraint, "constraint_file": constraint_file}

    def solve(stream: BinaryIO | None, job: Job) -> Iterator[Samples]:
        found = any_model(model, encoding)
        if found.command == "track":
            from gmtool.api.sample_sequences import sequences

            Asked(**conditions, method=method, tuning=tuning).allow(found)
            source = _Rows(*sequences(found, n, steps, columns, missing, job))
        elif steps is not None:
            raise UsageError(f"--steps goes with a model over time, and this is {found.described}")
        else:
            draws = draws_from(found, path_of(model), conditions, columns, method, tuning, job)
            source = _Rows(
                draws.variables, _batches(draws, n, missing, job), draws.method, draws.is_weighted, draws.details
            )
        if source.is_weighted:
            warn(f"these rows are weighted ({source.method}): use each in proportion to its weight")
        elif source.method == "gibbs":
            warn(f"these rows come from Markov chains (R-hat {source.details['r_hat']:.3g}), so they are correlated")

        def described() -> Samples:
            is_exact = source.method in ("exact", "forward")
            return Samples(
                model=label_of(model),
                method=source.method,
                guarantee=Guarantee.EXACT if is_exact else Guarantee.ESTIMATE,
                seconds=spending.elapsed(),
                weighted=source.is_weighted,
                details=source.details or None,
            )

        if stream is None:
            data = _gathered(source, n * (steps or 1), job)
            yield replace(described(), data=data)
        else:
            formats.write_rows(
                stream,
                format,
                source.variables,
                source.is_weighted,
                source.batches,
                lambda: described().as_dict(),
                shown,
            )
            yield described()

    with blaming(label_of(model)), nullcontext() if output is None else formats.whole_file(output) as stream:
        return drive(lambda job: solve(stream, job), spending, lambda samples: samples)


class _Rows(NamedTuple):
    variables: Variables
    batches: Iterable[Data]
    method: str = "forward"
    is_weighted: bool = False
    details: dict[str, float] = {}


def _batches(draws: "DiscreteDraws | Draws", count: int, missing: float, job: Job) -> Iterator[Data]:
    at_once, done = min(max(_BATCH_CELLS // draws.count, 256), _MOST_ROWS), 0
    while done < count:
        batch = draws.draw(min(at_once, count - done))
        done += len(batch)
        job.begin("sampling", count)
        job.advance(done)
        yield batch.blanked(draws.random.random(batch.codes.shape, np.float32) < missing) if missing else batch


def _gathered(rows: _Rows, count: int, job: Job) -> Data:
    """``count`` is about how many rows there will be."""
    sizes = [len(variable.states) for variable in rows.variables]
    kind, reals = code_type(max(sizes)), sizes.count(0)
    if not job.has_room(size := 2 * count * (len(sizes) * np.dtype(kind).itemsize + 8 * (reals + rows.is_weighted))):
        raise NoAnswer(f"the rows need {in_bytes(size)}, which is over the memory limit; write them to a file")
    batches = list(rows.batches)
    codes = np.hstack([np.empty((len(sizes), 0), kind), *(batch.codes for batch in batches)])
    numbers = np.hstack([np.empty((reals, 0)), *(batch.reals for batch in batches if batch.reals is not None)])
    weights = np.hstack([np.empty(0), *(batch.row_weights for batch in batches)]) if rows.is_weighted else None
    return Data(rows.variables, codes, weights, numbers if reals else None)
