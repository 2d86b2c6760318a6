"""``gmtool.track``."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gmtool import formats
from gmtool.api.loading import label_of, loaded
from gmtool.api.names import Names, split_names
from gmtool.api.series import BLANK_ROWS, Columns, Series, cells_of, label_of_columns, renamed
from gmtool.api.track_answer import Track
from gmtool.api.track_question import Question
from gmtool.arrays import Ints
from gmtool.errors import GmtoolError, InputError, NoAnswer, UsageError, blaming, listed, quoted, warn
from gmtool.formats import PathLike
from gmtool.hybrid.cells import RealCells
from gmtool.model.base import Model
from gmtool.model.dynamic import DynamicNetwork
from gmtool.model.random_field import RandomField
from gmtool.model.variables import Variables
from gmtool.stream.answer import Guarantee
from gmtool.stream.budget import Budget
from gmtool.stream.driver import drive
from gmtool.stream.job import Job
from gmtool.temporal.engines import Choice, engine_for, gapless, tracked
from gmtool.temporal.slices import outputs_of
from gmtool.temporal.steps import Beliefs, Engine, Impossible, Steps, require_room

_FEW_PARTICLES = 10  # effective ones, below which an estimate deserves a warning
_REMEMBERED = 10_000  # sequences of a stream


def track(
    model: Model | PathLike, data: Columns, *, on_rows: Callable[[Track], None] | None = None, **options: Any
) -> Track:
    """Follow the hidden variables of sequences: in a file, a ``Data``, or a mapping from names to columns.

    The options are the command's, and ``Question`` lists them; the limits are as for ``infer``. To filter standard
    input in constant memory, give ``"-"`` and ``on_rows``, which is handed the answers as their rows arrive.
    """
    budget = Budget.taken_from(options)
    question = Question(**options)
    if on_rows and not question.streams(data):
        raise UsageError("on_rows goes with filtering standard input")

    def solve(job: Job) -> Iterator[Track]:
        with blaming(label_of(model)):
            tracker = _Tracker(loaded(model, "utf-8", DynamicNetwork, RandomField), label_of(model), question, job)  # type: ignore[arg-type]
        with blaming(label_of_columns(data)):
            yield tracker.streamed(on_rows) if on_rows else tracker.whole(data)

    answer = drive(solve, budget, lambda last: last)
    if answer.details and (fewest := answer.details["fewest_effective_particles"]) < _FEW_PARTICLES:
        warn(f"at one step only {fewest:.1f} particles counted, so this may be far off; raise --particles")
    return answer


class _Tracker:
    def __init__(self, model: DynamicNetwork | RandomField, label: str | None, question: Question, job: Job) -> None:
        self.model, self.label, self.question, self.job = model, label, question, job
        self.names, self.horizon = (
            list(model.variables.numbers),
            (question.horizon or 10) * (question.task == "forecast"),
        )
        self.named, self.query = self._numbers(question.columns), self._numbers(question.query)
        if isinstance(model, RandomField):
            if self.horizon or question.method == "particles" or question.particles or question.lag:
                raise UsageError("a conditional random field has neither forecasts nor particles")
            if 0 in self.named or any(self.query):
                raise UsageError(f"a conditional random field observes its inputs, and tracks {quoted(self.names[0])}")
        self.engine: Engine | None = None

    def _numbers(self, names: Names) -> list[int]:
        return list(map(self.model.variables.number, split_names(names, self.names)))

    def whole(self, data: Columns) -> Track:
        question, variables = self.question, self.model.variables
        texts = {one.name for one in variables if one.states} | {question.sequence, *split_names(question.keep, ())}
        cells = cells_of(data, question, self.job.threads, texts, {one.name for one in variables if not one.states})  # type: ignore[arg-type]
        series = Series(renamed(cells, self.names), question.sequence, self.names)
        if series.has_blanks:
            warn(BLANK_ROWS)
        return self._answer(series, is_stream=False)

    def streamed(self, on_rows: Callable[[Track], None]) -> Track:
        question, after, labels = self.question, None, dict[str, None]()
        steps, sequences, total, has_warned = 0, 0, 0.0, False
        layout = {"header": question.header, "separator": question.separator, "encoding": question.encoding}
        for sheet in formats.stream_data(self.names, **layout):
            cells = renamed(RealCells.of(question.cells(sheet, 1)), self.names)
            series = Series(cells, question.sequence, self.names, is_stream=True, after=after)
            for start, label in zip(series.starts.tolist(), series.labels, strict=True):
                if series.fresh[start] and label in labels:
                    cause = (
                        f"the sequence {quoted(label)} comes again; in a stream, a sequence's rows must stand together"
                    )
                    raise InputError(cause, line=series.line_of(start))
                labels[label] = None
                if len(labels) > _REMEMBERED:
                    del labels[next(iter(labels))]
            if series.has_blanks and not has_warned:
                has_warned = True
                warn(BLANK_ROWS)
            on_rows(part := self._answer(series, is_stream=True))
            after, steps, sequences = series.end, steps + part.steps, sequences + part.sequences
            total += part.log_likelihood or 0.0
            self.job.excuse = f"a limit was reached after {steps:,} steps, before the stream ended"
        if after is None:
            raise InputError("the stream has no rows of data")
        known = None if part.log_likelihood is None else total
        nothing: dict[str, Any] = {"probabilities": {}, "means": {}, "variances": {}, "log_likelihoods": None}
        return replace(part, steps=steps, sequences=sequences, log_likelihood=known, series=None, **nothing)

    def _seen(self, series: Series) -> list[int]:
        columns = [column.name for column in series.cells.sheet.columns]
        for variable in self.named:
            series.cells.sheet.column(self.names[variable])
        meant = self.named or self.model.observed or range(len(self.names))
        if not (seen := [variable for variable in meant if self.names[variable] in columns]):
            wanted = listed((self.names[variable] for variable in meant), 4)
            raise InputError(f"none of the columns ({listed(columns, 4)}) is one that the model observes ({wanted})")
        if self.engine is None and self.model.observed and len(seen) < len(meant):
            warn(
                f"there is no column for {listed(self.names[v] for v in meant if v not in seen)}, which counts as a gap"
            )
        return seen

    def _wanted(self, seen: list[int]) -> list[int]:
        model, everything = self.model, range(len(self.names))
        if isinstance(model, RandomField):
            return [0]
        summed = outputs_of(model, seen) if self.question.task == "viterbi" else []
        if unplaced := [self.names[variable] for variable in self.query if variable in summed]:
            raise UsageError(f"{quoted(unplaced[0])} is an output, and so is not on the path; try --task smooth")
        hidden = [v for v in everything if v not in seen and v not in summed and not self.horizon]
        return self.query or hidden or [variable for variable in everything if variable not in summed]

    def _answer(self, series: Series, is_stream: bool) -> Track:
        question, model, seen = self.question, self.model, self._seen(series)
        steps = series.steps(model.variables, [self.names[v] for v in seen], isinstance(model, DynamicNetwork))
        kept = split_names(question.keep, [column.name for column in series.cells.sheet.columns])
        for name in kept:
            series.cells.sheet.column(name)
        wanted, given = self._wanted(seen), None
        if self.horizon:
            given = np.arange(series.length) + self.horizon * series.sequence_of
            length = series.length + self.horizon * len(series.starts)
            require_room(16 * length * len(self.names), self.job)
            steps = steps.spread(given, length)
        if self.engine is None:
            tuning = {name: value for name in ("particles", "lag") if (value := getattr(question, name))}
            always = [] if is_stream else gapless(steps, model.variables, seen)
            choice = Choice(wanted, seen, always, question.task == "viterbi", question.method, **tuning)
            self.engine = engine_for(model, choice, self.job)
            if tuning and self.engine.method != "particles":
                warn("this model is tracked exactly, so no particles are used; --method particles would use them")
        require_room(16 * steps.length * sum(len(model.variables[v].states) or 2 for v in wanted), self.job)
        try:
            beliefs = tracked(self.engine, "filter" if self.horizon else question.task, steps, self.job)
        except Impossible as error:
            raise self._refusal(error, series, steps, given) from None
        if question.plot is not None:
            from gmtool.api.track_plot import write_plot

            write_plot(question.plot, question.task, model, wanted, series, steps, beliefs, self.horizon)
        return self._named(self.engine, beliefs, series, wanted, kept, given)

    def _refusal(self, error: Impossible, series: Series, steps: Steps, given: Ints | None) -> GmtoolError:
        step = error.step if given is None else int(np.searchsorted(given, error.step, side="right")) - 1
        later = 0 if given is None else error.step - int(given[step])
        numbers, observed = iter(steps.values[error.step].tolist()), []
        for (name, states, _), code in zip(self.model.variables, steps.codes[:, error.step].tolist(), strict=True):
            if (code >= 0) if states else (value := next(numbers)) == value:
                observed.append(f"{name}={states[code] if states else value}")
        what = f"the observation {listed(observed, 4)}" if observed else "meeting the constraints"
        place, line = series.place_of(step, later), None if later else series.line_of(step)
        if error.is_certain:
            return InputError(f"at {place}, {what} is impossible: it has probability zero under the model", line=line)
        return NoAnswer(
            f"at {place}, no particle allows {what}: it is impossible, or needs more --particles", line=line
        )

    def _named(
        self, engine: Engine, beliefs: Beliefs, series: Series, wanted: list[int], kept: list[str], given: Ints | None
    ) -> Track:
        rows, logs, task = slice(None), beliefs.logs, self.question.task
        if given is not None:
            rows, logs = np.delete(np.arange(len(logs)), given), logs[given]  # type: ignore[assignment]

        def by_name(arrays: dict[int, Any]) -> dict[str, Any]:
            return {self.names[variable]: arrays[variable][rows] for variable in wanted if variable in arrays}

        means, variances = by_name(beliefs.means), by_name(beliefs.variances)
        for name, own in variances.items():
            means[name][own == np.inf] = np.nan
        has_likelihood, fewest = (
            isinstance(self.model, DynamicNetwork) or task == "viterbi",
            getattr(engine, "fewest", None),
        )
        is_chain = engine.method == "forward-backward"
        return Track(
            model=self.label,
            method={"smooth": engine.method, "viterbi": task}.get(task, "forward") if is_chain else engine.method,
            guarantee=Guarantee.EXACT if fewest is None else Guarantee.ESTIMATE,
            seconds=self.job.budget.elapsed(),
            task=task,
            steps=series.length,
            sequences=len(series.starts) - bool(series.earlier),
            log_likelihood=float(logs.sum()) if has_likelihood else None,
            details=None if fewest is None else {"particles": engine.count, "fewest_effective_particles": fewest},  # type: ignore[attr-defined]
            variables=Variables(self.model.variables[variable] for variable in wanted),
            probabilities=by_name(beliefs.shares),
            path=by_name(beliefs.states),
            means=means,
            variances=variances,
            log_likelihoods=logs if has_likelihood and task != "viterbi" else None,
            series=series,
            kept=kept,
            horizon=self.horizon,
        )
