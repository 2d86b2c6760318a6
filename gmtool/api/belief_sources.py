"""``belief`` on one frame or on a network: exactly where the focal sets allow it, and else by Monte Carlo."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmtool import formats
from gmtool.api.belief_answer import Beliefs, Figures, FocalSet, Request
from gmtool.api.conditions import named_values
from gmtool.arrays import Floats
from gmtool.credal.belief.algebra import Explosion, MassAlgebra
from gmtool.credal.belief.figures import Conditioning, Question, Reading, Rule, conflict_of
from gmtool.credal.belief.propagation import Propagation
from gmtool.errors import ImpossibleEvidence, NoAnswer, quoted
from gmtool.model.belief import BeliefFunctions, Sources, frame_size
from gmtool.model.masses import Masses, as_integer, packed, unpacked
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

_LISTED = 20
_SAMPLES = 1 << 18
_PATIENCE = 10.0  # seconds of exact work after which ``auto`` turns to sampling
_PAIRS_PER_SECOND = 2e7
_MOST_BYTES = 320 << 20  # for the focal sets of one step, after which it does so too


class _Topic(NamedTuple):
    title: str | None  # None on one frame, where the answer is flat
    labels: Sequence[str]
    question: Question


def combinations(model: Sources, request: Request, job: Job) -> Iterator[Beliefs]:
    request.refuse(model, "evidence" if isinstance(model, BeliefFunctions) else "masses")
    combiner = _Combiner(model, request, job)
    if request.method != "monte-carlo":
        effort = _PAIRS_PER_SECOND * min(_PATIENCE, job.time_limit / 10)
        limits = (effort, _MOST_BYTES) if request.method == "auto" else (math.inf, math.inf)
        try:
            yield combiner.exact(MassAlgebra(combiner.algebra.sizes, job, *limits))
            return
        except Explosion:
            if request.method == "exact":
                raise
    yield from combiner.estimates()


class _Combiner:
    def __init__(self, model: Sources, request: Request, job: Job) -> None:
        self.model, self.request, variables = model, request, model.variables
        self.algebra = algebra = MassAlgebra([len(variable.states) for variable in variables], job)
        self.discounts = request.discounts(model.discounts, model.sources)
        self.sources = [
            algebra.discounted(source.masses, self.discounts.get(name, 0))
            for name, source in model.sources.items()
            if source.masses.scope
        ]
        self.evidence: dict[str, str] = {}
        for name, state in named_values(request.evidence, variables):
            if self.evidence.setdefault(name, str(state)) != str(state):
                raise ImpossibleEvidence(f"{quoted(name)} is given in two states, which has plausibility zero")
            number = variables.number(name)
            bit = 1 << variables[number].state_index(str(state))
            self.sources.append(Masses.of((number,), algebra.sizes[number], {bit: 1}))
        given = None if request.given is None else self._certain(request.given)
        self.reading = Reading(algebra, request.rule, given, request.conditioning)
        self.topics = list(self._topics())
        wanted = list(dict.fromkeys(self.reading.scope_for(topic.question) for topic in self.topics))
        self.propagation = Propagation(algebra, [source.scope for source in self.sources], wanted)

    def _certain(self, text: str) -> Masses:
        """Return the mass function that is sure of a set of hypotheses, or of a formula."""
        if isinstance(self.model, BeliefFunctions):
            return Masses.of((0,), self.model.frame.size, {self.model.frame.subset(text): 1})
        variables, formula = self.model.variables, formats.parse_formula(text)
        size = frame_size(variables, scope := formula.scope(variables))
        return Masses.of(scope, size, {as_integer(formula.table(variables, scope)): 1})

    def _topics(self) -> Iterator[_Topic]:
        variables, query = self.model.variables, self.request.query
        if isinstance(self.model, BeliefFunctions):
            sets = np.concatenate([self._certain(text).sets for text in query]) if query else None
            yield _Topic(None, query or variables[0].states, Question((0,), sets))
            return
        for text in query or variables.numbers:
            if (number := variables.numbers.get(text)) is not None:
                yield _Topic(text, variables[number].states, Question((number,)))
                continue
            scope, sets, *_ = self._certain(text)
            complement = packed(~unpacked(sets, self.algebra.size(scope)))
            yield _Topic(text, ("false", "true"), Question(scope, np.concatenate([complement, sets])))

    def exact(self, algebra: MassAlgebra) -> Beliefs:
        self.algebra.job.begin("combining")
        marginals = self.propagation.marginals(self.sources, algebra)
        return self._answer(marginals, "exact" if isinstance(self.model, BeliefFunctions) else "shenoy-shafer")

    def estimates(self) -> Iterator[Beliefs]:
        from gmtool.credal.belief.sampling import estimates

        job, is_answered = self.algebra.job, False
        job.stop_by_default_after(math.inf if self.request.samples else 20 + job.budget.elapsed())
        for count, pooled, groups in estimates(
            self.sources, self.propagation, self.algebra, self.request.samples or _SAMPLES
        ):
            try:
                answer = self._answer(pooled, "monte-carlo")
                numbers = np.array([self._numbers(group) for group in groups])
            except ImpossibleEvidence:
                job.excuse = f"too few of {count:,} samples are free of conflict, and agree with what is given"
                continue
            spread = np.nan_to_num(numbers.std(axis=0, ddof=1)).max() / math.sqrt(len(groups))
            error, is_answered = max(float(spread), 1 / count), True
            yield replace(answer, guarantee=Guarantee.ESTIMATE, focal_sets=None, samples=count, standard_error=error)
        if not is_answered:
            raise NoAnswer(f"{job.excuse}; raise --samples, or use --method exact")

    def _figures(self, marginals: list[Masses]) -> Iterator[tuple[Masses, Floats]]:
        by_scope = dict(zip(self.propagation.wanted, marginals, strict=True))
        for _, _, question in self.topics:
            self.algebra.job.advance()
            settled = self.reading.settled(by_scope[self.reading.scope_for(question)], question.scope)
            yield settled, self.reading.figures(settled, question)

    def _numbers(self, marginals: list[Masses]) -> Floats:
        figures = [own for _, own in self._figures(marginals)]
        return np.concatenate([[math.exp(marginals[0].log_weight)], *figures], axis=None)

    def _answer(self, marginals: list[Masses], method: str) -> Beliefs:
        found, named = list(self._figures(marginals)), list[Figures]([{}, {}, {}])
        for (title, labels, _), (_, figures) in zip(self.topics, found, strict=True):
            for into, row in zip(named, figures.tolist(), strict=True):
                values = dict(zip(labels, row, strict=True))
                into.update(values if title is None else {title: values})
        settled, figures = found[0]
        has_masses = self.topics[0].title is None and self.request.conditioning is Conditioning.DEMPSTER
        return Beliefs(
            method=method,
            guarantee=Guarantee.EXACT,
            seconds=0,
            **self.request.echo(self.discounts),
            evidence=self.evidence or None,
            conflict=conflict_of(marginals[0].log_weight),
            log10_agreement=min(marginals[0].log_weight, 0) / math.log(10),
            belief=named[0],
            plausibility=named[1],
            pignistic=None if np.isnan(figures[2]).any() else named[2],
            focal_sets=len(settled.sets) + self._keeps_conflict(settled) if has_masses else None,
            masses=self._largest(settled) if has_masses else None,
        )

    def _keeps_conflict(self, settled: Masses) -> bool:
        return self.request.rule is Rule.UNNORMALISED and settled.log_weight < 0

    def _largest(self, settled: Masses) -> list[FocalSet]:
        count, names = _LISTED if self.request.masses is None else self.request.masses, self.model.variables[0].states
        rows = np.argpartition(-settled.logs, count)[:count] if count < len(settled.logs) else slice(None)
        members, masses = unpacked(settled.sets[rows], len(names)), np.exp(settled.logs[rows] + settled.log_weight)
        listed = [
            FocalSet(set=[names[element] for element in np.flatnonzero(own).tolist()], mass=mass)
            for own, mass in zip(members, masses.tolist(), strict=True)
        ]
        listed += [FocalSet(set=[], mass=conflict_of(settled.log_weight))] * self._keeps_conflict(settled)
        return sorted(listed, key=lambda focal: -focal["mass"])[:count]
