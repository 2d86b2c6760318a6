"""``gmtool.sample``."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import BinaryIO, Unpack

import numpy as np

from gmtool import formats
from gmtool.api.conditions import Conditions, Constraints, Likelihoods, Names, Settings, split_names
from gmtool.api.loading import label_of, loaded_network, path_of
from gmtool.arrays import Ints
from gmtool.errors import NoAnswer, UsageError, blaming, quoted, suggestion, warn
from gmtool.formats import PathLike
from gmtool.inference.problem import Tuning
from gmtool.inference.sampling.sources import SOURCES, ForwardSampler, Source
from gmtool.inference.simplify import simplify
from gmtool.model.base import Model
from gmtool.model.data import MISSING, Data, code_type
from gmtool.model.graph import reachable
from gmtool.model.variables import Variables
from gmtool.stream.answer import Answer, Guarantee
from gmtool.stream.budget import Budget, Limits, in_bytes
from gmtool.stream.driver import drive
from gmtool.stream.job import Job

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
    weights, and a ``GmtoolWarning`` says so.
    """
    spending, tuning = Budget(**budget), Tuning(ibound=ibound, cutset=cutset, iterations=iterations)
    if method not in SOURCES:
        raise UsageError(f"there is no method {quoted(method)}{suggestion(method, SOURCES)}")
    if n < 0 or not 0 <= missing <= 1:
        raise UsageError("the number of rows must not be negative, and the share that is missing must lie in [0, 1]")
    if (format := format or _EXTENSIONS.get(formats.extension_of(output or ""))) not in FORMATS:
        raise UsageError(f"rows can be written as {', '.join(FORMATS)}; name one by the extension, or with --format")

    def solve(stream: BinaryIO | None, job: Job) -> Iterator[Samples]:
        network = loaded_network(model, encoding, job)
        given = Conditions.of(
            network, path_of(model), evidence, evidence_file, likelihood, do, constraint, constraint_file
        )
        rows = _Rows(given, _columns(network.variables, columns), missing, method, tuning, job)
        batches, source = rows.batches(n), rows.source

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
            data = rows.gathered(n, batches)
            yield replace(described(), data=data)
        else:
            formats.write_rows(
                stream, format, rows.variables, source.is_weighted, batches, lambda: described().as_dict(), shown
            )
            yield described()

    with blaming(label_of(model)), nullcontext() if output is None else formats.whole_file(output) as stream:
        return drive(lambda job: solve(stream, job), spending, lambda samples: samples)


def _columns(variables: Variables, names: Names) -> list[int]:
    return list(map(variables.number, split_names(names, variables.numbers))) or list(variables.numbers.values())


class _Rows:
    """In a Bayesian network only the ancestors of the conditions need inference; the rest are drawn forwards."""

    def __init__(
        self, given: Conditions, columns: list[int], missing: float, method: str, tuning: Tuning, job: Job
    ) -> None:
        network, factors = given.network, given.factors
        self.columns, self.missing, self.job, self.random = columns, missing, job, np.random.default_rng(job.seed)
        self.variables = Variables(network.variables[column] for column in columns)
        self.code_type, self.count = code_type(int(factors.sizes.max(initial=1))), len(factors.sizes)
        needed, later = np.ones(self.count, np.bool_), []
        if network.is_normalised:
            extra = factors.members[len(network.factors.members) :]
            touched = [*given.observed, *extra[extra < len(network.variables)].tolist()]
            inferred = reachable(touched, network.parents)
            needed[list(set(network.order) - inferred)] = False
            wanted = reachable(columns, network.parents) - inferred
            later = [variable for variable in network.order if variable in wanted]
        self.forward = ForwardSampler(network.factors, later)
        self.states_left: dict[int, Ints] = {}
        self.source = Source("forward", lambda rows: (np.zeros((0, rows), np.int8), None))
        if needed.any():
            job.begin("simplifying")
            simplified = simplify(factors, given.observed, needed)
            self.states_left = {v: simplified.states_left(v) for v in np.flatnonzero(needed).tolist()}
            draw_from = SOURCES[method if (simplified.factors.sizes > 1).any() else "exact"]
            self.source = draw_from(simplified.factors, tuning, self.random, job)
        if self.source.is_weighted:
            warn(f"these rows are weighted ({self.source.method}): use each in proportion to its weight")
        elif self.source.method == "gibbs":
            warn(
                f"these rows come from Markov chains (R-hat {self.source.details['r_hat']:.3g}), so they are correlated"
            )

    def batches(self, count: int) -> Iterator[Data]:
        at_once = min(max(_BATCH_CELLS // self.count, 256), _MOST_ROWS)
        done = 0
        while done < count:
            drawn, weights = self.source.draw(min(at_once, count - done))
            codes = np.zeros((self.count, drawn.shape[1]), self.code_type)
            for variable, states in self.states_left.items():
                codes[variable] = states[drawn[variable]]
            self.forward.fill(codes, self.random, self.job)
            codes = codes[self.columns]
            if self.missing:
                codes[self.random.random(codes.shape, np.float32) < self.missing] = MISSING
            done += codes.shape[1]
            self.job.begin("sampling", count)
            self.job.advance(done)
            yield Data(self.variables, codes, weights)

    def gathered(self, count: int, batches: Iterable[Data]) -> Data:
        if self.job.room_for(size := count * (len(self.columns) * np.dtype(self.code_type).itemsize + 8)) < size:
            raise NoAnswer(f"the rows need {in_bytes(size)}, which is over the memory limit; write them to a file")
        codes = np.empty((len(self.columns), count), self.code_type)
        weights, done = np.empty(count) if self.source.is_weighted else None, 0
        for batch in batches:
            codes[:, done : done + len(batch)] = batch.codes
            if weights is not None:
                weights[done : done + len(batch)] = batch.weights
            done += len(batch)
        return Data(self.variables, codes, weights)
