"""``gmtool.belief``."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Unpack

from gmtool.api.belief_answer import Beliefs, Certainties, Discounts, Firing, Request, as_number
from gmtool.api.belief_sources import combinations
from gmtool.api.conditions import Settings
from gmtool.api.loading import label_of, loaded
from gmtool.api.names import each_of, split_names
from gmtool.credal.belief.capacities import conditional_bounds
from gmtool.credal.belief.certainty import chained
from gmtool.credal.belief.figures import Conditioning, ImpossibleCondition, Rule, TotalConflict, conflict_of
from gmtool.credal.belief.hierarchy import combine
from gmtool.errors import UsageError, blaming, quoted, require_one_of
from gmtool.formats import PathLike
from gmtool.model.base import Model
from gmtool.model.belief import ANYTHING, Sources
from gmtool.model.capacity import Capacity
from gmtool.model.hierarchy import Hierarchy, Support
from gmtool.model.rule_base import RuleBase
from gmtool.stream.answer import Answer, Guarantee
from gmtool.stream.budget import Budget, Limits
from gmtool.stream.driver import drive
from gmtool.stream.job import Job

METHODS = ("auto", "exact", "monte-carlo")
_MOST_SAMPLES = 10**12


def belief(
    model: Model | PathLike,
    *,
    query: Iterable[str] | None = None,
    evidence: Settings | None = None,
    rule: str = "dempster",
    discount: Discounts | None = None,
    given: str | None = None,
    conditioning: str = "dempster",
    masses: int | None = None,
    method: str = "auto",
    samples: int | None = None,
    encoding: str = "utf-8",
    **budget: Unpack[Limits],
) -> Any:
    """Combine the sources of a model of belief functions, which gives ``Beliefs``, or chain a base of rules.

    Each ``query`` is a set of hypotheses such as ``"a, b"`` or, in a network, a variable or a formula. ``rule`` is
    ``dempster``, ``yager`` or ``unnormalised``. ``discount`` is a rate for every source, or a rate by source. The
    result is conditioned on the set ``given``, by ``dempster`` or ``bayes``. On one frame, the answer lists the
    largest ``masses``, by default 20. ``evidence`` is a network's observations, or the certainties of a rule base's
    facts; the answer for a rule base is ``Certainties``.
    """
    require_one_of(list(Rule), rule, "rule")
    require_one_of(list(Conditioning), conditioning, "conditioning")
    require_one_of(METHODS, method, "method")
    if conditioning != Conditioning.DEMPSTER and given is None:
        raise UsageError("--conditioning goes with --given")
    if samples is not None and (method == "exact" or not 1 <= samples <= _MOST_SAMPLES):
        raise UsageError(f"--samples must lie between 1 and {_MOST_SAMPLES:,}, and does not go with --method exact")
    if masses is not None and (masses < 0 or conditioning == Conditioning.BAYES):
        raise UsageError("--masses must not be negative, and does not go with --conditioning bayes")
    request = Request(
        query=each_of(query),
        evidence=evidence or None,
        rule=Rule(rule),
        discount=discount,
        given=given,
        conditioning=Conditioning(conditioning),
        masses=masses,
        method=method,
        samples=samples,
    )
    spending, label = Budget(**budget), label_of(model)

    def solve(job: Job) -> Iterator[Answer]:
        found = loaded(model, encoding, Sources, Capacity, Hierarchy, RuleBase)
        if isinstance(found, Sources):
            yield from combinations(found, request, job)
            return
        if method == "monte-carlo":
            raise UsageError(f"{found.described} is always solved exactly, so it needs no sampling")
        request.refuse(found, "masses", "samples")
        if isinstance(found, Hierarchy):
            yield _of_hierarchy(found, request, job)
        elif isinstance(found, Capacity):
            yield _of_capacity(found, request)
        elif isinstance(found, RuleBase):
            yield _of_rules(found, request, job)

    with blaming(label):
        return drive(solve, spending, lambda answer: replace(answer, model=label, seconds=spending.elapsed()))


def _of_hierarchy(model: Hierarchy, request: Request, job: Job) -> Beliefs:
    request.refuse(model, "evidence", "conditioning", *["rule"] * (request.given is not None))
    discounts = request.discounts(model.discounts, model.sources)
    names = split_names(request.query, model.graph.numbers)
    claims = {name: model.claim(name) for name in names} or {name: (n, True) for name, n in model.graph.numbers.items()}
    supports = [support.discounted(discounts.get(name, 0)) for name, support in model.supports.items()]
    job.begin("combining")
    log_agreement, masses = combine(model.graph, supports, job)
    if request.rule is Rule.DEMPSTER and log_agreement == -math.inf:
        raise TotalConflict
    if request.given is not None:
        hypothesis, holds = model.claim(request.given)
        log_weight, masses = combine(model.graph, [*supports, Support(hypothesis, holds, not holds, 0)], job)
        if log_weight == -math.inf:
            raise ImpossibleCondition
    if request.rule is not Rule.DEMPSTER:
        masses *= math.exp(min(log_agreement, 0))
    if request.rule is Rule.YAGER:
        masses += conflict_of(log_agreement) * combine(model.graph, [], job)[1]
    contra_and_pro, unknown = masses[1::-1].tolist(), masses[2].tolist()
    beliefs = {name: contra_and_pro[holds][number] for name, (number, holds) in claims.items()}
    plausibilities = {name: min(beliefs[name] + unknown[number], 1.0) for name, (number, _) in claims.items()}
    return Beliefs(
        method="shafer-logan",
        guarantee=Guarantee.EXACT,
        seconds=0,
        **request.echo(discounts),
        conflict=conflict_of(log_agreement),
        log10_agreement=min(log_agreement, 0) / math.log(10),
        belief=beliefs,
        plausibility=plausibilities,
    )


def _of_capacity(model: Capacity, request: Request) -> Beliefs:
    request.refuse(model, "evidence", "rule", "discount")
    subset, texts = model.frame.subset, request.query or model.frame.variable.states
    given = subset(ANYTHING if request.given is None else request.given)
    bounds = {text: conditional_bounds(model.lower, subset(text), given, request.conditioning) for text in texts}
    return Beliefs(
        method="capacity",
        guarantee=Guarantee.EXACT,
        seconds=0,
        **request.echo({}),
        conflict=0.0,
        log10_agreement=0.0,
        belief={text: lower for text, (lower, _) in bounds.items()},
        plausibility={text: upper for text, (_, upper) in bounds.items()},
    )


def _of_rules(model: RuleBase, request: Request, job: Job) -> Certainties:
    request.refuse(model, "rule", "discount", "given")
    base = replace(model, known={**model.known, **dict(_facts(model, request.evidence))}) if request.evidence else model
    names = base.graph.named(map(base.number, split_names(request.query, base.graph.numbers)))
    certainty, premises = chained(base, job)
    fired = [
        Firing(rule=index + 1, conclusion=rule.concluded, premise=premise, contribution=premise * rule.factor)
        for index, premise in premises.items()
        for rule in [base.rules[index]]
    ]
    return Certainties(
        method="forward-chaining",
        guarantee=Guarantee.EXACT,
        seconds=0,
        facts=dict(base.known),
        certainty={name: certainty[name] for name in names or certainty},
        fired=fired,
    )


def _facts(base: RuleBase, evidence: Settings | None) -> Iterator[tuple[str, float]]:
    """A text is ``PROPOSITION=CERTAINTY``, or a proposition alone, which is then certain."""
    if isinstance(evidence, Mapping):
        pairs = list(evidence.items())
    else:
        texts = each_of(evidence)
        pairs = [(t, 1) if t in base.graph.numbers or "=" not in t else t.rpartition("=")[::2] for t in texts]
    for name, certainty in pairs:
        base.number(name.strip())
        yield name.strip(), as_number(certainty, f"the certainty of {quoted(name)}")
